"""Events, and a task's story, as lines of text."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from wipgate.policy import to_wire
from wipgate.policy._log import Event, is_told
from wipgate.policy._status import JobDetails, TaskDetails
from wipgate.policy._tasks import Cause, Delivery, Inputs, JobOutcome, Link, Phase, Verdict

from .budgets import money
from .commands import addressed
from .events import ENDS, ROUND_CAUSES, actor_of, describe_blocking, tell
from .landing import describe_landing
from .reasons import next_step
from .remedies import describe_offers
from .rows import last_words, sentence
from .tasks import describe_claim, describe_hold, hold_scope
from .text import duration, first_few, moment, plural, times

EVENTS_SHOWN = 20
NAMES_SHOWN = 10
VALUE_LETTERS_MAX = 200


def describe_event(event: Event, *, named: bool = True) -> str:
    subject = f"{event.task}: " if named and event.task else ""
    by = f"  by {actor}" if (actor := actor_of(event)) else ""
    return f"{event.seq:>5}  {moment(event.at)}  {subject}{tell(event)}{by}"


def describe_task(found: TaskDetails, store: str | None = None) -> Iterator[str]:
    place = f" ({found.repository})" if found.repository else ""
    yield f"{found.task}{place} is {found.state}. {sentence(found, last_words(found))}".rstrip()
    if found.retry_at:
        yield f"That ends at {moment(found.retry_at)}."
    if found.workspace and found.workspace.problem:
        yield from _lines(found.workspace.problem)
    yield from _section("Next", [*describe_offers(found.offers), *advice(found, store)])
    yield from _section("Landing", list(describe_landing(found.landing)))
    yield from _section("Task", list(_facts(found)))
    yield from _section("Workspace", list(_workspace(found)))
    holds = [f"{hold_scope(each)}, for {duration(each.age_seconds)}: {describe_hold(each)}" for each in found.holds]
    yield from _section("Holds", holds)
    yield from _section("Jobs", [line for each in found.jobs for line in _job(each)])
    yield from _section(
        "Reports",
        [
            f"{each.dispatch or each.domain}: {each.path or _value(each.text or 'kept in the store')}"
            for each in found.reports
            if each.text != ""
        ],
    )
    told = list(filter(is_told, found.events))
    events = [describe_event(each, named=False) for each in told[-EVENTS_SHOWN:]]
    yield from _section("Events" if len(events) == len(told) else "The last events; wipgate log has all", events)


def advice(found: TaskDetails, store: str | None = None) -> list[str]:
    """Where its reason has no remedy."""
    return [addressed(next_step(found.reason, found.task), store)] if found.reason and not found.offers else []


def describe_inputs(inputs: Inputs, link: Link | None = None) -> Iterator[tuple[str, str]]:
    for key, value in (to_wire(inputs) | (to_wire(link) or {})).items():
        if value is not None and key not in ("after", "binding"):
            yield key.replace("_", " "), _value(value)


def describe_standing(found: TaskDetails) -> Iterator[tuple[str, str]]:
    """Only what its state does not say, and what is not so for every task."""
    if found.phase not in (Phase.IMPLEMENT, Phase.EXCEPTION, Phase.COMPLETE):
        yield "phase", found.phase
    if found.correction:
        cause = f" (after {ROUND_CAUSES[found.round_cause]})" if found.round_cause else ""
        yield "round", f"{found.correction}{cause}"
    if (found.generation or 0) > 1:
        yield "admitted", f"{times(found.generation or 0)}, so this is generation {found.generation}"
    if found.priority:
        yield "priority", str(found.priority)
    if found.lane:
        yield "lane", found.lane
    for claim in found.claims:
        yield "holds a slot", "until it is closed" if claim.cause is Cause.NOT_CLOSED else describe_claim(claim)


def _facts(found: TaskDetails) -> Iterator[str]:
    yield from (f"{title}: {value}" for title, value in describe_standing(found))
    if found.cost is not None:
        yield f"cost: {'at least ' * found.partial}{money(found.cost)}"
    if found.issue_url:
        yield f"issue: {found.issue_url}"
    if found.brief:
        yield f"brief: {_value(found.brief)}"
    yield from (f"feedback: {_value(text)}" for text in found.feedback)
    yield from (f"{key}: {value}" for key, value in describe_inputs(found.inputs, found.link))
    after = [f"{each.task} ({each.outcome or ('open' if each.known else 'unknown')})" for each in found.dependencies]
    for title, names in (("comes after", after), ("comes before", found.dependants)):
        if names:
            yield f"{title}: {first_few(names, NAMES_SHOWN)}"
    for each in found.capacity_exceptions:
        yield f"capacity exception {'until' if each.active else 'expired at'} {each.until}: {each.reason}"


def _workspace(found: TaskDetails) -> Iterator[str]:
    if known := found.workspace:
        unpublished = "; its latest work is not published" if known.unpublished else ""
        yield f"{known.path} on {known.host}{unpublished}" if known.path else "removed"
        yield f"base: {known.base}"
        if known.published:
            yield f"published: {known.published}"
    yield from (f"kept on {each.host}; get it back with: {each.command}" for each in found.kept)


def describe_ending(job: JobDetails) -> str:
    ended = ENDS[job.outcome] if job.outcome else job.state
    if job.verdict is Verdict.BLOCKING and job.outcome is JobOutcome.SUCCEEDED:
        ended = describe_blocking(job.role)
    how = [ended, job.exit_status and f"exit {job.exit_status}"]
    how += [job.status] if job.status is not Delivery.APPLIED else []
    return ", ".join(map(str, filter(None, how))).replace("_", " ")


def describe_spending(job: JobDetails) -> Iterator[str]:
    least = "at least " if job.partial else ""
    if job.cost is not None:
        yield f"cost {least}{money(job.cost)}"
    if job.tokens is not None:
        yield least + plural(job.tokens, "token")


def _job(job: JobDetails) -> Iterator[str]:
    who = f"{job.role}{f', round {job.fix_round}' if job.fix_round else ''}, on {job.worker_kind}"
    span = f"from {moment(job.reserved_at)}" + (f" to {moment(job.ended_at)}" if job.ended_at else "")
    due = f", due {moment(job.deadline)}" if job.deadline and not job.outcome else ""
    yield f"{job.dispatch}: {who}; {', '.join([describe_ending(job), *describe_spending(job)])}; {span}{due}"
    yield from (f"  {line}" for line in (job.problem, job.log and f"output: {job.log} on {job.host}") if line)
    if job.denied_tools:
        yield f"  denied tools: {', '.join(job.denied_tools)}"
    if job.last_output_at:
        yield f"  last output at {moment(job.last_output_at)}"
    if job.report:
        yield f"  report: {_value(job.report)}"
    yield from (f"  | {line}" for line in _lines(job.last_lines or ""))


def describe_output(found: TaskDetails) -> Iterator[str]:
    for job in found.jobs:
        if job.output:
            yield f"== {job.dispatch}: {job.role}; {describe_ending(job)}"
            yield from _lines(job.output)


def _lines(output: str) -> list[str]:
    return output.expandtabs().removesuffix("\n").split("\n") if output else []


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from ("", title)
        yield from (f"  {line}" for line in lines)


def _value(value: Any) -> str:
    if isinstance(value, list):
        return first_few([_value(each) for each in value], NAMES_SHOWN)
    if isinstance(value, dict) and "path" in value:
        return str(value["path"])
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= VALUE_LETTERS_MAX else f"{text[:VALUE_LETTERS_MAX]}..."
