"""The pools' part of the status: what runs, what waits, and why."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from attrs import field, frozen

from .._config import REVIEW, PoolLimit
from .._pools import PoolReason, RunOutcome, RunRecord, Subject, grant, misfit
from .._time import age_seconds

HOLDERS_SHOWN = 5


class RunState(StrEnum):
    """How far a current run is. One that is `starting` is due a slot, which its process has not yet taken."""

    STARTING = auto()
    RUNNING = auto()
    CANCELLING = auto()


@frozen(kw_only=True)
class ShownRun:
    id: str
    pool: str
    pull_request_target: bool = field(metadata={"wire": "pullRequestTarget"})
    repository: str
    lane: str | None
    weight: int
    subject: Subject
    arrived_at: datetime
    waited_seconds: float


@frozen(kw_only=True)
class CurrentRun(ShownRun):
    """A run that holds a slot, or is about to. `ran_seconds` is None until it has started."""

    state: RunState
    ran_seconds: float | None


@frozen(kw_only=True)
class FinishedRun(ShownRun):
    """A run that has ended. `ran_seconds` is None if it never started."""

    ended_at: datetime
    ran_seconds: float | None
    outcome: RunOutcome | None
    exit_status: int | None


@frozen(kw_only=True)
class QueuedRun(ShownRun):
    """A run that waits for a slot.

    Attributes:
        reason: Why it waits.
        count: The slots in use in what holds it back: its lane, its repository or the pool.
        limit: The slots that there are in the same.
        holders: The ids of the first runs that it waits for; `holders_omitted` counts the rest.
    """

    reason: PoolReason
    count: int
    limit: int
    holders: tuple[str, ...]
    holders_omitted: int


@frozen(kw_only=True)
class PoolStatus:
    """One pool, with its `current` runs and its `queue` in order of arrival.

    Attributes:
        used: The slots in use, by weight.
        limits: None for a pool that was removed while runs still hold it.
    """

    name: str
    used: int
    limits: PoolLimit | None
    current: tuple[CurrentRun, ...]
    queue: tuple[QueuedRun, ...]


def pool_statuses(
    limits: Mapping[str, PoolLimit], unfinished: Sequence[RunRecord], now: datetime
) -> tuple[PoolStatus, ...]:
    """`unfinished` has the living runs, in order of arrival."""
    queues: dict[str, list[QueuedRun]] = defaultdict(list)
    for queued in queued_runs(limits, unfinished, now):
        queues[queued.pool].append(queued)
    waiting = {queued.id for queue in queues.values() for queued in queue}
    current: dict[str, list[CurrentRun]] = defaultdict(list)
    for record in unfinished:
        if record.started_at or not (record.run.id in waiting or misfit(limits, record.run)):
            current[record.run.pool].append(_current_run(record, now))
    return tuple(
        PoolStatus(
            name=name,
            used=sum(run.weight for run in current[name]),
            limits=limits.get(name),
            current=tuple(current[name]),
            queue=tuple(queues[name]),
        )
        for name in dict.fromkeys([*limits, *current])
    )


def finished_runs(records: Sequence[RunRecord]) -> tuple[FinishedRun, ...]:
    return tuple(
        FinishedRun(
            **_run_fields(record, record.ended_at),
            ended_at=record.ended_at,
            ran_seconds=_ran_seconds(record, record.ended_at),
            outcome=record.outcome,
            exit_status=record.exit_status,
        )
        for record in records
        if record.ended_at
    )


def queued_runs(limits: Mapping[str, PoolLimit], unfinished: Sequence[RunRecord], now: datetime) -> list[QueuedRun]:
    """Each waiter that must go on waiting. `unfinished` is in order of arrival."""
    holders = [record.run for record in unfinished if record.started_at]
    waiters = [record for record in unfinished if not record.started_at]
    grants = grant(limits, holders, [record.run for record in waiters])
    holders += [record.run for record in waiters if record.run.id in grants.started]

    # By scope: (pool,), (pool, repository) or (pool, repository, lane).
    holding: dict[tuple[str | None, ...], list[str]] = defaultdict(list)
    used: dict[tuple[str | None, ...], int] = defaultdict(int)
    first_held: dict[tuple[str | None, ...], str] = {}
    for run in holders:
        for depth in (1, 2, 3):
            holding[(run.pool, run.repository, run.lane)[:depth]].append(run.id)
            used[(run.pool, run.repository, run.lane)[:depth]] += run.weight

    queued = []
    for record in waiters:
        run = record.run
        if (reason := grants.waiting.get(run.id)) is None:
            continue
        limit = limits[run.pool]
        pool, repository, lane = (run.pool,), (run.pool, run.repository), (run.pool, run.repository, run.lane)
        scope: tuple[str | None, ...]
        if reason is PoolReason.LANE_BUSY:
            scope, count, most = lane, 1, 1
        elif reason is PoolReason.REPOSITORY_POOL_LIMIT or repository in first_held:
            scope, count, most = repository, used[repository], limit.per_repository or limit.global_
        else:
            scope, count, most = pool, used[pool], limit.global_
        behind = reason is PoolReason.BEHIND_EARLIER_RUN or not holding[scope]
        ahead = [first_held[scope]] if behind else holding[scope]
        first_held.setdefault(scope, run.id)
        first_held.setdefault(lane, run.id)
        queued.append(
            QueuedRun(
                **_run_fields(record, now),
                reason=reason,
                count=count,
                limit=most,
                holders=tuple(ahead[:HOLDERS_SHOWN]),
                holders_omitted=max(0, len(ahead) - HOLDERS_SHOWN),
            )
        )
    return queued


def _current_run(record: RunRecord, now: datetime) -> CurrentRun:
    state = RunState.CANCELLING if record.cancelling else RunState.RUNNING if record.started_at else RunState.STARTING
    return CurrentRun(**_run_fields(record, now), state=state, ran_seconds=_ran_seconds(record, now))


def _ran_seconds(record: RunRecord, until: datetime) -> float | None:
    return age_seconds(record.started_at, until) if record.started_at else None


def _run_fields(record: RunRecord, until: datetime) -> dict[str, Any]:
    """The fields of a `ShownRun`."""
    run = record.run
    return {
        "id": run.id,
        "pool": run.pool,
        "pull_request_target": run.pool == REVIEW,
        "repository": run.repository,
        "lane": run.lane,
        "weight": run.weight,
        "subject": record.subject,
        "arrived_at": record.arrived_at,
        "waited_seconds": age_seconds(record.arrived_at, record.started_at or until),
    }
