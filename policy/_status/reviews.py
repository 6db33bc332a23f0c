"""The work that awaits a person's review or merge, and the tasks that wait behind it."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from attrs import frozen

from .._alerts import awaiting_person
from .._readiness import LIMITS, Case, Situation, State, halted_by, tasks_in_the_way
from .._sync import LandingDetails, landing_of
from .._tasks import Link, Task

_SCOPES = {str(reason): scope for reason, (scope, _) in LIMITS.items()}


@frozen
class AwaitedReview:
    """A task whose work is done, so that only a person's review or merge is missing.

    Attributes:
        landing: What `sync` has read of its request, if anything.
        since: Since when it has waited.
        holds_up: Whether other tasks wait for its merge, or for its slot.
    """

    task: str
    repository: str | None
    link: Link | None
    landing: LandingDetails | None
    since: datetime
    holds_up: bool


def awaited_reviews(cases: Sequence[Case], found: Mapping[str, Situation]) -> tuple[tuple[AwaitedReview, ...], int]:
    """First those that hold others up, and then the oldest. Also how many tasks only their merges would free."""
    if not (awaited := [case for case in cases if _awaits_person(case.task, found[case.task.name])]):
        return (), 0
    stuck = {name for name, each in found.items() if each.state is State.STUCK}
    halted = halted_by(cases, found, stuck | {case.task.name for case in awaited})
    anyway = {case.task.name for case in halted_by(halted, found, stuck)}
    behind = [case for case in halted if case.task.name not in anyway]
    named = {name for case in behind for name in (*case.task.inputs.after, *tasks_in_the_way(case))}
    full = {(_SCOPES.get(str(found[case.task.name].reason)), case.task.repository) for case in behind}
    is_all_full = any(scope == "global_" for scope, _ in full)

    def review(case: Case) -> AwaitedReview:
        task, landing = case.task, landing_of(case.task)
        holds_up = is_all_full or task.name in named or ("repository", task.repository) in full
        since = landing.since if landing else task.last_at or case.facts.now
        return AwaitedReview(task.name, task.repository, task.link, landing, since, holds_up)

    return tuple(sorted(map(review, awaited), key=lambda each: (not each.holds_up, each.since))), len(behind)


def _awaits_person(task: Task, found: Situation) -> bool:
    """Where `sync` has read no request, wipgate will neither repair nor merge one."""
    return found.state is State.LANDING and (landing_of(task) is None or awaiting_person(task, found) is not None)
