"""An explanation as lines of text. A line that starts with `$` is a command."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from wipgate.policy import to_wire
from wipgate.policy._explain import Place, RunExplanation, TaskExplanation, WayOut
from wipgate.policy._pools import PoolReason
from wipgate.policy._readiness import FOR_OTHER_TASKS, Action, Obstacle, Reason, Remedy

from .commands import addressed
from .decision import describe_decision
from .landing import describe_landing
from .reasons import meaning_of, next_step
from .remedies import commands_of, edits_of, for_store, in_a_line, offers, words_of
from .rows import describe_obstacle, describe_why
from .text import as_sentence, first_few, moment, plural

NAMES_SHOWN = 8

_TITLES = {
    Action.WAIT: "wait",
    Action.RAISE_BUDGET: "raise a budget",
    Action.RAISE_LIMITS: "raise limits",
    Action.ADD_EXCEPTION: "add a capacity exception",
}
_ENDINGS = {Action.FINISH_TASK: "finish {}", Action.FINISH_RUN: "finish {}", Action.CANCEL_RUN: "cancel {}"}
_NOUNS = {Action.FINISH_TASK: "task", Action.FINISH_RUN: "run", Action.CANCEL_RUN: "waiting run"}
_PLACES = {Place.RUNNING: "it is running", Place.ABSENT: "it has ended, or has lost its process"}
_WAITS: dict[str, str] = {
    PoolReason.LANE_BUSY: "its lane {detail} is taken by {runs}",
    PoolReason.REPOSITORY_POOL_LIMIT: "{count} of {limit} slots in this repository are held by {runs}",
    PoolReason.GLOBAL_POOL_LIMIT: "{count} of {limit} slots in the pool are held by {runs}",
    PoolReason.BEHIND_EARLIER_RUN: "the next slots in {scope} are kept for {runs}",
}


def describe_task(found: TaskExplanation, store: str | None, said: str | None = None) -> Iterator[str]:
    def lines(obstacles: Iterable[Obstacle]) -> list[str]:
        return [line for each in obstacles for line in _obstacle(each, found, store, said)]

    yield f"{found.task}: {found.answer.replace('_', ' ')}"
    yield from _section("Landing", list(describe_landing(found.landing)))
    # That its last job has ended is no news beside that.
    is_told = found.landing is not None and _is_only_done(found.obstacles)
    yield from _section("Obstacles", [] if is_told else lines(found.obstacles))
    notes = lines(each for each in found.notes if each.reason not in found._unused)
    if found.capacity is not None and found.capacity.exception:
        notes.append(f"Capacity: {describe_decision(found.capacity)}.")
    yield from _section("Notes, which stop no start", notes)
    yield from _ways(found.ways_out, store)
    if found.unresolved and not is_told and not _is_only_at_work(found.unresolved):
        reasons = "; ".join(dict.fromkeys(meaning_of(each.reason) for each in found.unresolved))
        yield from ("", f"No way out is offered, since no step can be proved to clear this: {reasons}.")
        hidden = [each for each in found.unresolved if each not in found.obstacles]
        yield from _section("Behind the obstacles above", lines(hidden))


def _is_only_done(obstacles: Iterable[Obstacle]) -> bool:
    return [(each.reason, each.subjects) for each in obstacles] == [(Reason.CURRENT_JOBS_REQUIRE_OBSERVATION, ())]


def _is_only_at_work(obstacles: Iterable[Obstacle]) -> bool:
    """A job that is out is no dead end."""
    return all(each.reason == Reason.CURRENT_JOBS_REQUIRE_OBSERVATION and each.subjects for each in obstacles)


def describe_run(found: RunExplanation, store: str | None) -> Iterator[str]:
    why = f": {_PLACES[found.place]}" if found.place in _PLACES else ""
    yield f"{found.run} ({found.repository}, pool {found.pool}): {found.answer.replace('_', ' ')}{why}"
    yield from _section("Obstacles", [as_sentence(_wait(each)) for each in found.obstacles])
    yield from _ways(found.ways_out, store)


def wire_with_commands(found: TaskExplanation | RunExplanation, store: str | None = None) -> dict[str, Any]:
    wire: dict[str, Any] = to_wire(found)
    for way, written in zip(found.ways_out, wire["ways_out"], strict=True):
        for step, fields in zip(way.steps, written["steps"], strict=True):
            fields["commands"] = _commands(step, store)
    return wire


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from ("", title)
        yield from (f"  {line}" for line in lines)


def _names(names: Sequence[str]) -> str:
    return first_few(names, NAMES_SHOWN)


def _wait(each: Obstacle) -> str:
    return _WAITS.get(each.reason, "{detail}").format(
        detail=each.detail,
        scope=each.detail or "the pool",
        count=each.count,
        limit=each.limit,
        runs=_names(each.subjects),
    )


def _obstacle(each: Obstacle, found: TaskExplanation, store: str | None, said: str | None) -> Iterator[str]:
    until = each.retry_at or (each.hold and each.hold.until)
    is_of_job = found._why.job and each.reason == found._why.reason
    words = describe_why(found._why, said) if is_of_job else describe_obstacle(each, found.capacity)
    yield as_sentence(words) + (f" That ends at {moment(until)}." if until else "")
    steps = list(map(in_a_line, for_store(offers(each._remedies), store)))
    yield from (f"  next: {step}" for step in steps or [addressed(next_step(each.reason, found.task), store)])


def _ways(ways: Sequence[WayOut], store: str | None) -> Iterator[str]:
    for number, way in enumerate(ways, 1):
        title = f"Way out {number} of {len(ways)}" if len(ways) > 1 else "Way out"
        actions = [step.action for step in way.steps]
        gist = [words.format(plural(n, _NOUNS[each])) for each, words in _ENDINGS.items() if (n := actions.count(each))]
        gist += [words for each, words in _TITLES.items() if each in actions]
        lines = [line for step in way.steps for line in _step(step, store)]
        yield from _section(f"{title}: {' and '.join(gist)}" if gist else title, lines)


def _step(step: Remedy, store: str | None) -> Iterator[str]:
    yield words_of(step)
    yield from (f"  {each}" for each in edits_of(step))
    if step.action in FOR_OTHER_TASKS and step._request:
        yield f"  {words_of(Remedy(Action.MERGE_REQUEST, step.subject, request=step._request))}; sync then closes it"
    if step.action in FOR_OTHER_TASKS and commands_of(step):
        yield "  only once that has happened, record it:"
    yield from (f"  $ {each}" for each in _commands(step, store))
    if step.exception:
        yield f"or, with no edit of a file: {_commands(Remedy(Action.ALLOW, step.exception['task']), store)[0]}"


def _commands(step: Remedy, store: str | None) -> list[str]:
    return [addressed(each, store) for each in commands_of(step)]
