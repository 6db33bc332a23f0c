"""The tools: what each takes, and which call of the gate answers it."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

from attrs import frozen

from wipgate.policy import to_wire
from wipgate.policy._amounts import MONEY_MAX, TOKENS_MAX
from wipgate.policy._excerpt import ITEMS_MAX, Wire, excerpt, excerpt_of_part
from wipgate.policy._log import SEQ_MAX
from wipgate.policy._names import REPOSITORY_BYTES_MAX, TASK_BYTES_MAX
from wipgate.policy._queue import REPORT_BYTES_MAX
from wipgate.policy._readiness import LIMIT_MAX, OFFSET_MAX
from wipgate.policy._time import parse_instant, parse_span

from .._errors import InputError, accepted
from .._gate.gate import Gate
from .._messages.explain import wire_with_commands
from .._messages.remedies import with_store
from .._pools.pools import Pools

WORD_LETTERS_MAX = 64
PART_LETTERS_MAX = 256


@frozen
class Tool:
    """`takes` has the JSON Schema of each argument."""

    description: str
    answer: Callable[..., Wire]
    takes: Mapping[str, Wire]
    needs: tuple[str, ...] = ()
    read_only: bool = True

    @property
    def schema(self) -> Wire:
        return {"type": "object", "properties": self.takes, "required": [*self.needs], "additionalProperties": False}


def _text(description: str, letters_max: int) -> Wire:
    return {"description": description, "type": "string", "maxLength": letters_max}


def _number(description: str, least: int, most: int) -> Wire:
    return {"description": description, "type": "integer", "minimum": least, "maximum": most}


_TASK = _text("The task's name.", TASK_BYTES_MAX)
_REPOSITORY = _text("A repository, as owner/name.", REPOSITORY_BYTES_MAX)
_PAGING = {
    "part": _text("Give only this list or text: a part that left_out names, such as /brief.", PART_LETTERS_MAX),
    "offset": _number("With part: skip this many items or characters.", 0, OFFSET_MAX),
}


def reading_tools(gate: Gate, pools: Pools, store: str | None = None) -> dict[str, Tool]:
    """`store` is for the commands that they offer, where those must name it."""

    def status(since: str | None = None, **paging: Any) -> Wire:
        return _page(to_wire(gate.status(all_tasks=True, since=None if since is None else _since(since))), **paging)

    def ready(**request: Any) -> Wire:
        return _page(to_wire(gate.ready(**request)))

    def explain(task: str | None = None, repository: str | None = None, run: str | None = None, **paging: Any) -> Wire:
        if task is not None and run is None:
            return _page(wire_with_commands(gate.explain(task, repository=repository), store), **paging)
        if run is not None and task is None and repository is None:
            return _page(wire_with_commands(pools.explain(run), store), **paging)
        raise InputError("bad_usage", "Give either a task, or a run alone.")

    def show(task: str, **paging: Any) -> Wire:
        return _page(to_wire(with_store(gate.show(task), store)), latest=("/jobs", "/reports", "/events"), **paging)

    def log(since: str | None = None, part: str | None = None, offset: int | None = None, **wanted: Any) -> Wire:
        wire = to_wire(gate.events(since=None if since is None else _since(since), **wanted))
        page = _page(wire, part, offset, latest=() if "after" in wanted else ("/events",))
        # The reader goes on from the last event that it got. That number is no longer, so the page still fits.
        return page | {"next_after": page["events"][-1]["seq"]} if page.get("events") else page

    return {
        "status": Tool(
            "How the whole factory is doing: what needs a person, counts against limits, budgets, who runs and waits.",
            status,
            {"since": _text("Add the recap since this time, or of a span such as 12h.", WORD_LETTERS_MAX), **_PAGING},
        ),
        "ready": Tool(
            "Which open tasks could take a worker now, in order of name. Go on from pagination.next_offset.",
            ready,
            {
                "task": _TASK,
                "offset": _number("Skip this many tasks.", 0, OFFSET_MAX),
                "limit": _number("How many tasks to look at.", 1, LIMIT_MAX),
            },
        ),
        "explain": Tool(
            "Whether a task or a pool's run may start, every obstacle, and the smallest ways out. Give a task or a "
            "run. A task that is not known yet needs its repository.",
            explain,
            {"task": _TASK, "repository": _REPOSITORY, "run": _text("A run, such as r-12.", WORD_LETTERS_MAX)}
            | _PAGING,
        ),
        "show": Tool(
            "One task's whole story: its state and why, what keeps its pull request from a merge, its brief, jobs, "
            "reports, holds and events.",
            show,
            {"task": _TASK} | _PAGING,
            needs=("task",),
        ),
        "log": Tool(
            "What has happened, oldest first: the last events or, with after, the next ones. Go on from next_after.",
            log,
            {
                "task": _TASK,
                "repository": _REPOSITORY,
                "since": _text("An ISO-8601 time with an offset, or a span such as 12h or 7d.", WORD_LETTERS_MAX),
                "after": _number("The seq of the last event that you have; 0 for the beginning.", 0, SEQ_MAX),
                "limit": _number("How many events at most.", 1, ITEMS_MAX),
            }
            | _PAGING,
        ),
    }


def job_tools(gate: Gate, dispatch: str) -> dict[str, Tool]:
    """No argument names a job, so they reach no other."""
    cost = _text('In the currency of the budgets, such as "2.50".', WORD_LETTERS_MAX)
    return {
        "report": Tool(
            "Hand in the report on your own job, once its work is done.",
            lambda **report: _page(to_wire(gate.report(dispatch, **report))),
            {
                "verdict": {"description": "blocking if the work must not go on.", "enum": ["pass", "blocking"]},
                "text": _text("The report, at most 1 MiB in UTF-8.", REPORT_BYTES_MAX),
            },
            needs=("verdict", "text"),
            read_only=False,
        ),
        "spend": Tool(
            "Set what your own job has used so far. Give its totals, not what it has added.",
            lambda **totals: _page(to_wire(gate.spend(dispatch, **totals))),
            {
                "cost": cost | {"type": ["string", "number"], "minimum": 0, "maximum": MONEY_MAX},
                "tokens": _number("Input, output and cache writes, without cache reads.", 0, TOKENS_MAX),
            },
            read_only=False,
        ),
    }


def _page(wire: Wire, part: str | None = None, offset: int | None = None, *, latest: Collection[str] = ()) -> Wire:
    if part is not None:
        return accepted(excerpt_of_part(wire, part, offset or 0))
    if offset:
        raise InputError("bad_usage", "An offset needs a part. Take one from left_out.")
    return accepted(excerpt(wire, latest=latest))


def _since(text: str) -> datetime | timedelta:
    if (seconds := parse_span(text)) is not None:
        return timedelta(seconds=seconds)
    if (time := parse_instant(text)) is None:
        raise InputError("bad_usage", "since must be an ISO-8601 time with an offset, or a span such as 12h or 7d.")
    return time
