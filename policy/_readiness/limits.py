"""The row of capacity, which has an obstacle for each of its conditions."""

from collections.abc import Iterator

from .._capacity import CapacityReason, Decision
from .facts import Case
from .rows import Action, Obstacle, Remedy, Row

# Each condition of capacity that has a limit, as its scope and measure.
LIMITS = {
    CapacityReason.GLOBAL_IN_FLIGHT_LIMIT: ("global_", "in_flight"),
    CapacityReason.GLOBAL_INTEGRATION_LIMIT: ("global_", "integration"),
    CapacityReason.REPOSITORY_IN_FLIGHT_LIMIT: ("repository", "in_flight"),
    CapacityReason.REPOSITORY_INTEGRATION_LIMIT: ("repository", "integration"),
}


def count_and_limit(decision: Decision, scope: str, measure: str) -> tuple[int, int]:
    return getattr(getattr(decision.counts, scope), measure), getattr(getattr(decision.limits, scope), measure)


def unplaced(case: Case) -> list[str]:
    """The tasks in flight whose repository is not known."""
    return sorted(name for name, (repository, _) in case.facts.snapshot._tasks.items() if repository is None)


def _conditions(case: Case) -> Iterator[Obstacle]:
    if (decision := case.capacity) is None:
        return
    for condition in decision.conditions:
        if condition in LIMITS:
            count, limit = count_and_limit(decision, *LIMITS[condition])
            yield Obstacle(str(condition), count=count, limit=limit)
        else:
            yield Obstacle(str(condition), tuple(unplaced(case)))


def _make_room(case: Case, obstacle: Obstacle) -> list[Remedy]:
    placing = [Remedy(Action.NAME_REPOSITORY, name) for name in obstacle.subjects]
    return placing or [Remedy(Action.ALLOW, case.task.name)]


CAPACITY = Row(
    None,
    True,
    False,
    when=lambda case: case.capacity is not None and not case.capacity.allowed,
    split=_conditions,
    remedy=_make_room,
    otherwise=lambda case, obstacle: [Remedy(Action.ALLOW, case.task.name)] if obstacle.subjects else [],
)
