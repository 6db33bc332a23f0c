"""Each count against its limit, under one colour rule."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum, auto

from attrs import field, frozen

from .._budgets import BudgetUse
from .._pools import PoolReason
from .._sync import NotAdmitted
from .._wire import Versioned
from .activity import Activity
from .freshness import FreshnessStatus
from .pools import FinishedRun, PoolStatus
from .quota import QuotaStatus
from .recap import Recap
from .tasks import TaskStatus, Usage

WARNING_PERCENT = 80
CRITICAL_PERCENT = 90


class Level(StrEnum):
    """How near a count is to its limit: `warning` from 80 %, and `critical` from 90 %."""

    NO_LIMIT = auto()
    OK = auto()
    WARNING = auto()
    CRITICAL = auto()


class Measure(StrEnum):
    """What a `Tile` counts: a pool's slots, the tasks in flight, or those in integration."""

    POOL = auto()
    IN_FLIGHT = auto()
    INTEGRATION = auto()


@frozen
class Tile:
    """One count against its limit.

    Attributes:
        pool: The pool's name; None for a count of tasks.
        waiting: The runs in its queue; None for a count of tasks.
        room_kept: Whether free slots are kept for an earlier run that needs more of them.
    """

    measure: Measure
    pool: str | None
    count: int
    limit: int | None
    level: Level
    waiting: int | None
    room_kept: bool


def level(count: int, limit: int | None) -> Level:
    if limit is None:
        return Level.NO_LIMIT
    if 100 * count >= CRITICAL_PERCENT * limit:
        return Level.CRITICAL
    return Level.WARNING if 100 * count >= WARNING_PERCENT * limit else Level.OK


def is_room_kept(pool: PoolStatus) -> bool:
    """Whether slots are free but no run may take them, since an earlier one waits for more."""
    return any(run.reason is PoolReason.GLOBAL_POOL_LIMIT for run in pool.queue) and (
        pool.limits is not None and pool.used < pool.limits.global_
    )


def tiles(pools: Sequence[PoolStatus], tasks: Usage) -> tuple[Tile, ...]:
    counts, limits = tasks.counts, tasks.limits
    return (
        *(_tile(Measure.POOL, pool.used, pool.limits.global_ if pool.limits else None, pool) for pool in pools),
        _tile(Measure.IN_FLIGHT, counts.in_flight, limits.in_flight if limits else None),
        _tile(Measure.INTEGRATION, counts.integration, limits.integration if limits else None),
    )


def _tile(measure: Measure, count: int, limit: int | None, pool: PoolStatus | None = None) -> Tile:
    name, waiting = (pool.name, len(pool.queue)) if pool else (None, None)
    return Tile(measure, name, count, limit, level(count, limit), waiting, pool is not None and is_room_kept(pool))


@frozen
class Status(Versioned):
    """What the whole factory is doing at one moment, as `Gate.status` returns it.

    Attributes:
        revision: The number of the configuration in force; 0 if there is none.
        tiles: The main counts against their limits.
        pools: What runs and what waits, by pool.
        recent_runs: The runs that ended last.
        tasks: The tasks in flight, and those that wait.
        freshness: None where there are no receipts.
        budgets: The use of each entry of `task_budgets`.
        quota: That of each worker kind with a reading in force.
        activity: What was merged, failed and spent lately. None if there is no store.
        not_admitted: The labelled issues that have no task, and why.
        recap: The story of the period, if one was asked for with `since`.
    """

    observed_at: datetime
    revision: int
    tiles: tuple[Tile, ...]
    pools: tuple[PoolStatus, ...]
    recent_runs: tuple[FinishedRun, ...]
    tasks: TaskStatus
    freshness: FreshnessStatus | None
    budgets: tuple[BudgetUse, ...] = field(default=(), kw_only=True)
    quota: tuple[QuotaStatus, ...] = field(default=(), kw_only=True)
    activity: Activity | None = field(default=None, kw_only=True)
    not_admitted: tuple[NotAdmitted, ...] = field(default=(), kw_only=True)
    recap: Recap | None = field(default=None, kw_only=True)


def pools_in_use(status: Status) -> set[str]:
    """Those with a run now, or among the recent ones. Most factories use no pool, and every store has two."""
    return {pool.name for pool in status.pools if pool.current or pool.queue} | {run.pool for run in status.recent_runs}
