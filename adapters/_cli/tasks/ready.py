"""The readiness view."""

from collections.abc import Iterable
from typing import Any

import click

from wipgate.policy._readiness import LIMIT_DEFAULT, LIMIT_MAX, Item, Page

from ..._messages.decision import describe_decision
from ..._messages.reasons import REASONS, next_step
from ..._messages.tasks import describe_dependencies
from ..._messages.text import plural
from ..opening import open_gate
from ..options import command, generation_option, now_option, stacked
from ..output import Cell, say, show, table

_ANSWERS: dict[bool | None, Cell] = {True: ("yes", "green"), False: ("no", "red"), None: ("unknown", "yellow")}

_view_options = stacked(
    click.option("--task", metavar="TASK", help="Look at this task alone."),
    click.option("--limit", type=int, default=LIMIT_DEFAULT, metavar="N", help=f"Tasks on the page, 1 to {LIMIT_MAX}."),
    click.option("--offset", type=int, default=0, metavar="N", help="Skip this many, in order of name."),
    generation_option,
    now_option,
)


@command()
@_view_options
def ready(**request: Any) -> None:
    """Show which open tasks could take a worker now.

    It runs the checks of `start`, and claims, saves and sends nothing.
    """
    show(open_gate().ready(**request), _show_page)


@command("workflow-readiness", always_json=True)
@_view_options
def workflow_readiness(**request: Any) -> None:
    """The same as ready --json."""
    show(open_gate().ready(**request), _show_page)


def _show_page(page: Page) -> None:
    counts, pages = page.counts, page.pagination
    if page.items:
        table(["task", "phase", "ready", "start", "reason"], map(_row, page.items))
        say()
        _show_next_steps(page.items)
        say()
        proved = f" ({counts.dispatchable} proved dispatchable)" if counts.ready else ""
        say(f"{counts.ready} ready{proved}, {counts.not_ready} not ready, {counts.readiness_unmeasured} unknown.")
    elif not pages.total:
        say("No task is open.")
    if pages.omitted:
        more = "" if pages.next_offset is None else f" The next page is at --offset {pages.next_offset}."
        say(f"This page is partial: {pages.returned} of {plural(pages.total, 'open task')}.{more}")
        say("It cannot show that no work is ready.")


def _row(item: Item) -> list[Cell]:
    start: Cell = ("goes ahead", "bold green" if item.dispatchable else "green") if item else "refuses"
    return [item.task, item.phase or "", _ANSWERS[item.ready], start, _reason(item)]


def _reason(item: Item) -> str:
    return "wrong_caller" if item.wrong_caller else item.reason


def _show_next_steps(items: Iterable[Item]) -> None:
    """Below the table, where a command has a whole line and can be copied. What tasks share is said once."""
    advice: dict[str, dict[str, list[str]]] = {}
    for item in items:
        meaning, step = _advice(item)
        advice.setdefault(f"{_reason(item)}: {meaning}", {}).setdefault(step, []).append(item.task)
    for heading, steps in advice.items():
        say(heading, style="bold")
        for step, tasks in steps.items():
            say(f"  {', '.join(tasks)}: {step}")


def _advice(item: Item) -> tuple[str, str]:
    if item.wrong_caller:
        return REASONS[_reason(item)]
    step = next_step(item.reason, item.task, item.phase)
    if item.capacity is not None and not item.capacity:
        return describe_decision(item.capacity), step
    meaning = REASONS[item.reason].meaning
    step += describe_dependencies(item.dependencies)
    if item.executor is not None:
        meaning += f" ({item.executor})"
    if item.worker_kind is not None:
        step += f"  # {item.responsibility} on {item.worker_kind}"
    return meaning, step
