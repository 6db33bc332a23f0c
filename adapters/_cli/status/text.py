"""The status, for a terminal."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from wipgate.policy._capacity import Counts, Limit
from wipgate.policy._pools import PoolReason
from wipgate.policy._status import (
    CurrentRun,
    FreshnessStatus,
    Level,
    PoolStatus,
    QueuedRun,
    Status,
    TaskHolder,
    TaskStatus,
    UnstartedTask,
    is_room_kept,
    level,
)
from wipgate.policy._time import age_seconds

from ..._messages.pools import describe_fill, describe_pool, describe_progress, describe_subject, describe_wait
from ..._messages.tasks import describe_claim, describe_decision
from ..._messages.text import duration, plural
from ..output import Cell, say, table

QUEUED_SHOWN = 50
UNKNOWN = "(unknown)"
_STYLES = {Level.WARNING: "yellow", Level.CRITICAL: "bold red"}


def show_status(status: Status) -> None:
    if status.revision:
        say(f"Revision {status.revision}: {status.tasks.rationale or 'no limits on tasks are declared.'}")
    else:
        say("This store has no configuration: no task can start, and the pools have their default limits.")
    _show_tasks(status.tasks, status.observed_at)
    _show_pools(status.pools)
    if status.freshness:
        _show_freshness(status.freshness)


def _show_tasks(tasks: TaskStatus, now: datetime) -> None:
    for hold in tasks.holds:
        say(f"Held for {duration(hold.age_seconds)}: {hold.task or 'all tasks'} ({hold.reason})", style="bold")
    scopes = [_scope_row("all", tasks.global_.counts, tasks.global_.limits)]
    scopes += [_scope_row(each.repository or UNKNOWN, each.counts, each.limits) for each in tasks.repositories]
    _section(["scope", "in flight", "integration"], scopes)
    holders = (_holder_row(each, now) for each in tasks.holders)
    _section(["in flight", "repository", "stage", "age", "counts because"], holders)
    _section(["not started", "repository", "age", "capacity"], map(_unstarted_row, tasks.unstarted))
    _more(tasks.unstarted_total - len(tasks.unstarted), " that have not started")


def _show_pools(pools: Sequence[PoolStatus]) -> None:
    _section(["pool", "slots", "waiting"], map(_pool_row, pools))
    current = (run for pool in pools for run in pool.current)
    _section(["running", "pool", "repository", "what", "state"], map(_current_row, current))
    for pool in pools:
        queued = map(_queued_row, pool.queue[:QUEUED_SHOWN])
        _section([f"{pool.name} queue", "repository", "what", "waited", "why"], queued)
        _more(len(pool.queue) - QUEUED_SHOWN, " that wait; --json lists all")


def _show_freshness(freshness: FreshnessStatus) -> None:
    from ..._messages.freshness import describe_age, describe_kills, describe_share

    say()
    if (found := freshness.coverage) is None:
        say(f"Freshness is unknown: {freshness.problem}", style="bold")
        return
    job = f" of {found.definition_id} on {found.instance_label}" if found.instance_label else ""
    say(f"Freshness{job}: {describe_share(found)}")
    for name, meaning in describe_kills(found).items():
        say(f"Kill criterion met ({name}): {meaning}.", style="bold")
    if found.damaged_lines:
        say(f"Skipped: {plural(found.damaged_lines, 'damaged line')}.")
    for title, named, total in [
        ("behind", found.behind, found.counted - found.covered),
        ("hole", found.holes, found.states["refused"]),
    ]:
        _section([title, "age", "why"], ([each.repository, describe_age(each), each.reason or ""] for each in named))
        _more(total - len(named), "; wipgate freshness coverage lists all")


def _section(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    if listed := list(rows):
        say()
        table(headers, listed)


def _more(count: int, words: str) -> None:
    if count > 0:
        say(f"and {count:,} more{words}")


def _scope_row(scope: str, counts: Counts, limit: Limit | None) -> list[Cell]:
    in_flight, integration = (limit.in_flight, limit.integration) if limit else (None, None)
    return [scope, _fill(counts.in_flight, in_flight), _fill(counts.integration, integration)]


def _holder_row(holder: TaskHolder, now: datetime) -> list[Cell]:
    stage = "integration" if holder.integration else "development"
    claims = (
        describe_claim(claim) + (f" ({duration(age_seconds(claim.since, now))})" if claim.id and claim.since else "")
        for claim in holder.claims
    )
    return [holder.task, holder.repository or UNKNOWN, stage, duration(holder.age_seconds), "\n".join(claims)]


def _unstarted_row(task: UnstartedTask) -> list[Cell]:
    capacity = f"{task.capacity.reason}: {describe_decision(task.capacity)}"
    return [task.task, task.repository, duration(task.age_seconds), capacity]


def _pool_row(pool: PoolStatus) -> list[Cell]:
    slots = _fill(pool.used, pool.limits.global_ if pool.limits else None, kept=is_room_kept(pool))
    return [describe_pool(pool.name), slots, str(len(pool.queue))]


def _current_row(run: CurrentRun) -> list[Cell]:
    pool = run.pool + (" (PR target)" if run.pull_request_target else "")
    return [run.id, pool, run.repository, describe_subject(run), describe_progress(run)]


def _queued_row(run: QueuedRun) -> list[Cell]:
    fill = f"{run.count} of {run.limit}; " if run.reason is PoolReason.LANE_BUSY else ""
    why = f"{run.reason}: {fill}{describe_wait(run)}"
    return [run.id, run.repository, describe_subject(run), duration(run.waited_seconds), why]


def _fill(count: int, most: int | None, *, kept: bool = False) -> Cell:
    if most is None:
        return str(count)
    if (style := _STYLES.get(level(count, most), "")) or kept:
        return f"{count} of {most} ({describe_fill(count, most, kept=kept)})", style
    return f"{count} of {most}"
