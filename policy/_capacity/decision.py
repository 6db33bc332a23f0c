"""Finish first: a new task waits while too much is unfinished, and a started one always goes on."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any

from attrs import field, frozen

from .._names import no_task_name, require_repository
from .._time import parse_instant, require_zone
from .snapshot import NAMES_SHOWN, Counts, Snapshot, Tally

ANY_REPOSITORY = "*"


@frozen
class Limit:
    """Two thresholds. Each holds new tasks back once its count has reached it."""

    in_flight: int
    integration: int


@frozen
class CapacityException:
    """Leave for one task to start past the limits until a time, which is kept as it was written."""

    until: str
    reason: str


@frozen
class Backpressure:
    """The declared limits, as `parse_config` gives them. Repositories are in lower case; exceptions are by task."""

    global_: Limit
    repositories: Mapping[str, Limit] = field(hash=False)
    exceptions: Mapping[str, CapacityException] = field(hash=False)
    rationale: str

    def limit_for(self, repository: str | None) -> Limit | None:
        if repository is None:
            return None
        return self.repositories.get(repository.lower()) or self.repositories.get(ANY_REPOSITORY)


class CapacityReason(StrEnum):
    DRAIN_EXISTING_TASK = "drain_existing_task"
    CAPACITY_AVAILABLE = "capacity_available"
    EXPLICIT_CAPACITY_EXCEPTION = "explicit_capacity_exception"
    GLOBAL_IN_FLIGHT_LIMIT = "global_in_flight_limit"
    GLOBAL_INTEGRATION_LIMIT = "global_integration_limit"
    REPOSITORY_SCOPE_UNVERIFIED = "repository_scope_unverified"
    REPOSITORY_IN_FLIGHT_LIMIT = "repository_in_flight_limit"
    REPOSITORY_INTEGRATION_LIMIT = "repository_integration_limit"


@frozen
class ScopedCounts:
    """The last two are None when no repository check was made."""

    global_: Counts
    repository: Counts | None
    unverified_repositories: int | None


@frozen
class ScopedLimits:
    global_: Limit | None
    repository: Limit | None


@frozen
class BlockingTasks:
    total: int
    items: tuple[str, ...]
    omitted: int


@frozen
class ShownException:
    until: str
    reason: str
    active: bool


@frozen
class Decision:
    """An observation, true when the task may start. It holds nothing: only a reservation does."""

    allowed: bool
    reason: CapacityReason
    conditions: tuple[CapacityReason, ...]
    counts: ScopedCounts
    limits: ScopedLimits
    blocking_tasks: BlockingTasks
    exception: ShownException | None

    def __bool__(self) -> bool:
        return self.allowed

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {"schema_version": 1, **fields, "authorizes_progression": False}


_NO_BLOCKERS = BlockingTasks(0, (), 0)


def decide_capacity(
    snapshot: Snapshot, backpressure: Backpressure | None, *, task: str, repository: str | None, now: datetime
) -> Decision:
    """May `task` start in `repository`? The repository may be None only for a task that is in flight."""
    require_zone(now)
    if not isinstance(task, str):
        raise no_task_name(task)
    draining = task in snapshot
    if repository is not None:
        repository = require_repository(repository)
    elif not draining:
        raise ValueError(f"The task {task!r} is not in flight, so its repository is needed.")

    overall = snapshot._overall
    if backpressure is None:
        limits = ScopedLimits(None, None)
    else:
        limits = ScopedLimits(backpressure.global_, backpressure.limit_for(repository))
    if draining or backpressure is None:
        reason = CapacityReason.DRAIN_EXISTING_TASK if draining else CapacityReason.CAPACITY_AVAILABLE
        return Decision(True, reason, (), ScopedCounts(overall.counts, None, None), limits, _NO_BLOCKERS, None)

    # Each condition that holds, with its scope and whether all of that scope blocks or only its integration.
    held: list[tuple[CapacityReason, Tally, bool]] = []
    if overall.counts.in_flight >= backpressure.global_.in_flight:
        held.append((CapacityReason.GLOBAL_IN_FLIGHT_LIMIT, overall, True))
    if overall.counts.integration >= backpressure.global_.integration:
        held.append((CapacityReason.GLOBAL_INTEGRATION_LIMIT, overall, False))
    if limits.repository is None:
        counts = ScopedCounts(overall.counts, None, None)
    else:
        unverified, here = snapshot._tally(None), snapshot._tally(repository)
        counts = ScopedCounts(overall.counts, here.counts, unverified.counts.in_flight)
        if unverified.counts.in_flight:
            held.append((CapacityReason.REPOSITORY_SCOPE_UNVERIFIED, unverified, True))
        if here.counts.in_flight >= limits.repository.in_flight:
            held.append((CapacityReason.REPOSITORY_IN_FLIGHT_LIMIT, here, True))
        if here.counts.integration >= limits.repository.integration:
            held.append((CapacityReason.REPOSITORY_INTEGRATION_LIMIT, here, False))
    if not held:
        return Decision(True, CapacityReason.CAPACITY_AVAILABLE, (), counts, limits, _NO_BLOCKERS, None)

    conditions = tuple([condition for condition, _, _ in held])
    blocking = _blocking(held, overall)
    exception = backpressure.exceptions.get(task)
    if exception is None:
        return Decision(False, conditions[0], conditions, counts, limits, blocking, None)
    active = (until := parse_instant(exception.until)) is not None and now < until
    reason = CapacityReason.EXPLICIT_CAPACITY_EXCEPTION if active else conditions[0]
    shown = ShownException(exception.until, exception.reason, active)
    return Decision(active, reason, conditions, counts, limits, blocking, shown)


def _blocking(held: list[tuple[CapacityReason, Tally, bool]], overall: Tally) -> BlockingTasks:
    """The union of the blocking tasks, from the counts alone. Wider conditions come before those that they contain."""
    total = 0
    names: set[str] = set()
    all_integration = False
    previous = None
    for _, tally, whole in held:
        if tally is previous:
            continue
        previous = tally
        blockers = tally.counts.in_flight if whole else tally.counts.integration
        total += blockers - tally.counts.integration if all_integration else blockers
        names.update(tally.first_in_flight if whole else tally.first_in_integration)
        if tally is overall:
            if whole:
                break
            all_integration = True
    items = tuple(sorted(names)[:NAMES_SHOWN])
    return BlockingTasks(total, items, total - len(items))
