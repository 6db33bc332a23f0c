"""The ways past capacity: finish the fewest tasks, raise limits by the least, or add a capacity exception."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from .._capacity import Backpressure, CapacityReason, Decision
from .._readiness import LIMITS, Action, Remedy, Setting, count_and_limit, finishing, unplaced
from .trial import Trial

EXCEPTION_SPAN = timedelta(days=1)
EXCEPTION_REASON = "Say why it cannot wait."


def ways_past_capacity(trial: Trial) -> Iterator[list[Remedy]]:
    case = trial.case
    if case.capacity is None or case.capacity or not (case.facts.config and case.facts.config.backpressure):
        yield []
        return
    # No limit is high enough while a task might be in any repository.
    unverified = CapacityReason.REPOSITORY_SCOPE_UNVERIFIED in case.capacity.conditions
    forced = [finishing(trial.other(name), trial.facts.now) for name in unplaced(case) if unverified]
    rest = trial.after(forced)
    if rest is None or (decision := rest.case.capacity) is None or decision:
        yield _oldest_first(forced)
    else:
        yield _oldest_first([*forced, *_fewest(rest, decision)])
        settings = _raised(decision, case.facts.config.backpressure, str(case.task.repository))
        yield [*_oldest_first(forced), Remedy(Action.RAISE_LIMITS, settings=settings)]
    with suppress(OverflowError):
        until = (case.facts.now + EXCEPTION_SPAN).isoformat(timespec="seconds")
        entry = {"task": case.task.name, "until": until, "reason": EXCEPTION_REASON}
        yield [Remedy(Action.ADD_EXCEPTION, exception=entry)]


def _oldest_first(steps: list[Remedy]) -> list[Remedy]:
    return sorted(steps, key=lambda step: (step.age_seconds is None, -(step.age_seconds or 0), step.subject))


def _excess(decision: Decision, condition: CapacityReason) -> int:
    if condition not in decision.conditions:
        return 0
    count, limit = count_and_limit(decision, *LIMITS[condition])
    return count - limit + 1


def _fewest(trial: Trial, decision: Decision) -> Iterator[Remedy]:
    """Of the smallest sets, the one with the oldest tasks: a task is taken if a smallest set can still have it."""
    rows, repository = trial.facts.snapshot._tasks, trial.task.repository
    excess = [_excess(decision, condition) for condition in LIMITS]
    versatile = sum(row == (repository, True) for row in rows.values())
    for step in _oldest_first([finishing(trial.other(name), trial.facts.now) for name in rows]):
        if not (size := _smallest_size(excess, versatile)):
            return
        place, integration = rows[str(step.subject)]
        here = place == repository
        versatile -= here and integration
        relieves = (True, integration, here, here and integration)
        left = [max(0, each - relief) for each, relief in zip(excess, relieves, strict=True)]
        if _smallest_size(left, versatile) < size:
            excess = left
            yield step


def _smallest_size(excess: list[int], versatile: int) -> int:
    """Only the `versatile` tasks, this repository's in integration, count both as its own and as integration."""
    _, integration, here, _ = excess
    return max(*excess, integration + here - versatile)


def _raised(decision: Decision, limits: Backpressure, repository: str) -> tuple[Setting, ...]:
    """A repository under "*" gets an entry of its own, which needs both numbers, so that no other's limit moves."""
    reached = {LIMITS[condition][0] for condition in decision.conditions}
    new_entry = "repository" in reached and repository not in limits.repositories
    settings = []
    for condition, (scope, measure) in LIMITS.items():
        if (excess := _excess(decision, condition)) or (new_entry and scope == "repository"):
            _, limit = count_and_limit(decision, scope, measure)
            keys = ("repositories", repository) if scope == "repository" else ("global",)
            settings.append(Setting(("backpressure", *keys, measure), limit, limit + excess))
    return tuple(settings)
