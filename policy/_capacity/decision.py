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
    """The most tasks in flight, and the most in integration. New tasks wait once either count has reached it."""

    in_flight: int
    integration: int


@frozen
class CapacityException:
    """Leave for one task to start past the limits until a time, which is kept as it was written."""

    until: str
    reason: str


@frozen
class Backpressure:
    """The limits on tasks, as `parse_config` gives them.

    Attributes:
        global_: The limit over all repositories.
        repositories: Limits by lower-case name. "*" is for each repository that has none of its own.
        exceptions: The capacity exceptions, by task.
        rationale: Why the limits are what they are.
    """

    global_: Limit
    repositories: Mapping[str, Limit] = field(hash=False)
    exceptions: Mapping[str, CapacityException] = field(hash=False)
    rationale: str

    def limit_for(self, repository: str | None) -> Limit | None:
        """The repository's own limit, else that of "*", else None."""
        if repository is None:
            return None
        return self.repositories.get(repository.lower()) or self.repositories.get(ANY_REPOSITORY)


class CapacityReason(StrEnum):
    """Why capacity lets a task start (the first three members), or makes it wait."""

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
    """The counts behind a `Decision`. The last two are None when no repository's limit was checked.

    Attributes:
        global_: Over all repositories.
        repository: In the task's repository.
        unverified_repositories: The number of tasks in flight whose repository is not known.
    """

    global_: Counts
    repository: Counts | None
    unverified_repositories: int | None


@frozen
class ScopedLimits:
    """The limits behind a `Decision`: over all, and for the task's repository. None is no limit."""

    global_: Limit | None
    repository: Limit | None


@frozen
class BlockingTasks:
    """The tasks that fill the limits: their `total`, up to three names in `items`, and how many are `omitted`."""

    total: int
    items: tuple[str, ...]
    omitted: int


@frozen
class CapacityExceptionStatus:
    """The task's capacity exception, in a `Decision`. It is `active` if `until` has not yet come."""

    until: str
    reason: str
    active: bool


@frozen
class Decision:
    """Whether capacity lets a task start; true if it does. It reserves nothing.

    Attributes:
        allowed: Whether the task may start.
        reason: Why it may, or else the first of `conditions`.
        conditions: Everything that holds new tasks back, even where a capacity exception lets this one pass.
        counts: The tasks in flight and in integration.
        limits: What the counts were compared with.
        blocking_tasks: The tasks behind `conditions`.
        exception: The task's capacity exception, if it has one and a condition holds.
    """

    allowed: bool
    reason: CapacityReason
    conditions: tuple[CapacityReason, ...]
    counts: ScopedCounts
    limits: ScopedLimits
    blocking_tasks: BlockingTasks
    exception: CapacityExceptionStatus | None

    def __bool__(self) -> bool:
        return self.allowed

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {"schema_version": 1, **fields, "authorizes_progression": False}


_NO_BLOCKERS = BlockingTasks(0, (), 0)


def decide_capacity(
    snapshot: Snapshot, backpressure: Backpressure | None, *, task: str, repository: str | None, now: datetime
) -> Decision:
    """Decide whether a task may start. One that is in flight always may go on.

    Args:
        snapshot: The tasks in flight.
        backpressure: The limits, from `Config.backpressure`. None sets no limit.
        task: The task's name.
        repository: As owner/name. It may be None only for a task that is in flight.
        now: The time, with a zone, by which capacity exceptions expire.

    Raises:
        ValueError: `now` has no zone, `task` is not text, or the repository is malformed or missing.

    Example:
        >>> from datetime import UTC, datetime
        >>> from wipgate.policy import Snapshot, decide_capacity, parse_config
        >>> limits = {"schema_version": 1, "global": {"in_flight": 1, "integration": 1},
        ...           "repositories": {}, "exceptions": [], "rationale": "One at a time."}
        >>> config = parse_config({"schema_version": 9, "backpressure": limits}).unwrap()
        >>> snapshot = Snapshot.of([("t-1", "acme/api", False)])
        >>> now = datetime.now(UTC)
        >>> decision = decide_capacity(snapshot, config.backpressure, task="t-2", repository="acme/api", now=now)
        >>> print(decision.allowed, decision.reason, decision.blocking_tasks.items)
        False global_in_flight_limit ('t-1',)
    """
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

    conditions = tuple(condition for condition, _, _ in held)
    blocking = _blocking(held, overall)
    exception = backpressure.exceptions.get(task)
    if exception is None:
        return Decision(False, conditions[0], conditions, counts, limits, blocking, None)
    active = (until := parse_instant(exception.until)) is not None and now < until
    reason = CapacityReason.EXPLICIT_CAPACITY_EXCEPTION if active else conditions[0]
    shown = CapacityExceptionStatus(exception.until, exception.reason, active)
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
