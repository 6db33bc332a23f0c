"""The status, for a terminal."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from textwrap import shorten
from typing import TypeVar

from wipgate.policy._budgets import BudgetUse
from wipgate.policy._pools import PoolReason
from wipgate.policy._readiness import State, Why
from wipgate.policy._status import (
    Activity,
    CurrentRun,
    ExecutorStatus,
    FreshnessStatus,
    GrantedException,
    Level,
    OpenBreaker,
    PoolStatus,
    QueuedRun,
    QuotaStatus,
    RepositoryUsage,
    Status,
    StuckTask,
    TaskHolder,
    TaskStatus,
    UnstartedTask,
    Usage,
    WorkerStatus,
    is_room_kept,
    level,
    pools_in_use,
)
from wipgate.policy._sync import LandingDetails
from wipgate.policy._tasks import LandingStatus
from wipgate.policy._time import age_seconds

from ..._gate.status import ROWS_MAX
from ..._messages import budgets
from ..._messages.commands import addressed
from ..._messages.landing import describe_status
from ..._messages.pools import describe_fill, describe_pool, describe_progress, describe_subject, describe_wait
from ..._messages.remedies import for_store, in_a_line, offers
from ..._messages.rows import age, sentence
from ..._messages.status import describe_findings, describe_period, describe_remaining
from ..._messages.tasks import dead_executors, describe_claim, describe_hold, hold_scope
from ..._messages.text import duration, moment, plural, with_more
from ..._messages.workers import describe_selection, describe_trouble, describe_worker_state, name_worker
from ..output import Cell, say, table
from .recap import describe_recap

T = TypeVar("T")
LastWords = Callable[[Why], str | None]

ROWS_SHOWN = 10
ADVISED = 3
DETAIL_SHOWN = 200
CLAIMS_SHOWN = 3
FRONT_SHOWN = 5
UNKNOWN = "(unknown)"
_STYLES = {Level.WARNING: "yellow", Level.CRITICAL: "bold red"}


def show_status(status: Status, store: str | None, last_words: LastWords, *, every_row: bool) -> None:
    """`store` is for the commands, where they must name it."""
    rows = None if every_row else ROWS_SHOWN
    for finding in describe_findings(status, store):
        say(f"{finding.headline}. {finding.detail}", style="bold")
        if finding.command:
            say(f"  {finding.command}")
    _show_attention(status.tasks, store, partial(_stuck_row, status.observed_at, last_words), rows)
    if status.revision:
        say(f"Revision {status.revision}: {status.tasks.rationale or 'no limits on tasks are declared.'}")
    else:
        say("This store has no configuration: no task can start, and the pools have their default limits.")
    _show_tasks(status.tasks, status.observed_at, rows)
    _section(["issue not admitted", "why"], status.not_admitted, lambda each: [each.issue, each.detail], rows)
    used = pools_in_use(status)
    _show_pools([pool for pool in status.pools if every_row or pool.name in used], rows)
    _section(["budget", "used", "room", "next relief"], status.budgets, _budget_row, rows)
    _section(["quota", "remaining", "read at", "back at"], status.quota, _quota_row, rows)
    if status.activity:
        _show_activity(status.activity)
    if status.freshness:
        _show_freshness(status.freshness)
    if status.recap:
        say()
        for line in describe_recap(status.recap):
            say(line)


def _show_attention(
    tasks: TaskStatus, store: str | None, stuck_row: Callable[[StuckTask], list[Cell]], rows: int | None
) -> None:
    dead = dead_executors(tasks)
    troubles = [
        f"Work on {name_worker(each)}: {describe_trouble(one)}" for each in tasks.workers for one in each.troubles
    ]
    for line in troubles[:rows]:
        say(line, style="bold")
    _more(len(troubles) - len(troubles[:rows]))
    if tasks.breakers:
        say(f"To end a worker kind's pause: {addressed('wipgate resume --kind KIND', store)}")
    if dead:
        say(f"Not alive: {plural(len(dead), 'executor')}.", style="bold")
    _section(["stuck", "repository", "age", "why"], tasks.attention, stuck_row, rows)
    # Below the table, where a command is not wrapped and can be copied.
    if advised := tasks.attention[: rows and ADVISED]:
        say()
    for stuck in advised:
        for offer in for_store(offers(stuck._remedies), store):
            say(f"{stuck.task}: {in_a_line(offer)}")
    if len(advised) < len(tasks.attention):
        say(f"For the others: {addressed('wipgate show TASK', store)}")
    _section(["paused worker kind", "failed trials", "next trial"], tasks.breakers, _breaker_row, rows)
    _section(["executor", "state", "last seen"], dead, _executor_row, rows)
    say()


def _show_tasks(tasks: TaskStatus, now: datetime, rows: int | None) -> None:
    if counted := [f"{count:,} {state}" for state, count in tasks.states.items() if count]:
        say(f"Open tasks: {', '.join(counted)}.")
    if front := [job.task for job in tasks._unstuck.jobs if job._is_next][:FRONT_SHOWN]:
        say(f"Next in the queue: {', '.join(front)}.")
    for hold in tasks.holds[:rows]:
        say(f"Held for {duration(hold.age_seconds)}: {hold_scope(hold)} ({describe_hold(hold)})", style="bold")
    _more(len(tasks.holds) - len(tasks.holds[:rows]))
    scopes: list[Usage | RepositoryUsage] = [tasks.global_]
    scopes += sorted(tasks.repositories, key=lambda each: -each.counts.in_flight)
    _section(["scope", "in flight", "integration"], scopes, _scope_row, rows)
    headers = ["in flight", "repository", "state", "for", "details"]
    _section(headers, tasks.holders, partial(_holder_row, now), rows, tasks.global_.counts.in_flight)
    requests = [(each.task, each.landing) for each in tasks.holders if each.landing]
    headers = ["landing", "request", "for", "status"]
    _section(headers, requests, lambda each: _landing_row(now, *each), rows, sum(tasks.requests.values()))
    # Tasks that were never admitted are counted, and have no row.
    is_cut = rows is not None and len(tasks.unstarted) == ROWS_MAX
    total = tasks.unstarted_total if is_cut else len(tasks.unstarted)
    _section(["not started", "repository", "state", "admitted", "why"], tasks.unstarted, _unstarted_row, rows, total)
    if unadmitted := tasks.unstarted_total - total:
        say(f"Not admitted: {plural(unadmitted, 'task')}; wipgate ready names each.")
    _section(["work", "takes", "jobs", "state"], tasks.workers, _worker_row, rows)
    _section(["capacity exception", "until", "from", "why"], tasks.exceptions, _exception_row, rows)


def _show_pools(pools: Sequence[PoolStatus], rows: int | None) -> None:
    _section(["pool", "slots", "waiting"], pools, _pool_row, rows)
    current = [run for pool in pools for run in pool.current]
    _section(["running", "pool", "repository", "what", "state"], current, _current_row, rows)
    for pool in pools:
        _section([f"{pool.name} queue", "repository", "what", "waited", "why"], pool.queue, _queued_row, rows)


def _show_activity(activity: Activity) -> None:
    if week := describe_period(activity.week):
        day = describe_period(activity.day)
        span = f"Since {moment(activity.known_since)}" if activity.known_since else "Last 7 days"
        say()
        say(f"Last 24 hours: {day or 'nothing merged, failed or spent'}.")
        if week != day or activity.known_since:
            say(f"{span}: {week}.")
    if activity.abandoned:
        names = [each.task for each in activity.abandoned[:ROWS_SHOWN]]
        say(f"Abandoned in the last 24 hours: {with_more(names, activity.day.abandoned - len(names))}.")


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
        _section([title, "age", "why"], named, lambda each: [each.repository, describe_age(each), each.reason or ""])
        _more(total - len(named), "wipgate freshness coverage")


def _section(
    headers: Sequence[str],
    items: Sequence[T],
    row: Callable[[T], Sequence[Cell]],
    most: int | None = None,
    total: int = 0,
) -> None:
    if shown := items[:most]:
        say()
        table(headers, map(row, shown))
        _more(max(total, len(items)) - len(shown))


def _more(count: int, where: str = "--all") -> None:
    if count > 0:
        say(f"and {count:,} more; {where} lists all")


def _stuck_row(now: datetime, last_words: LastWords, task: StuckTask) -> list[Cell]:
    return [task.task, task.repository or UNKNOWN, age(task, now), (sentence(task, last_words(task._why)), "red")]


def _budget_row(use: BudgetUse) -> list[Cell]:
    room: Cell = "yes" if use.has_room else ("no", "red")
    return [budgets.budget_name(use), budgets.describe_fill(use), room, moment(use.relief_at) if use.relief_at else ""]


def _quota_row(quota: QuotaStatus) -> list[Cell]:
    left: Cell = ("used up", "red") if quota.relief_at else describe_remaining(quota.remaining)
    return [quota.worker_kind, left, moment(quota.read_at), moment(quota.relief_at) if quota.relief_at else ""]


def _breaker_row(breaker: OpenBreaker) -> list[Cell]:
    return [(breaker.worker_kind, "red"), str(breaker.failed_trials), moment(breaker.next_trial_at)]


def _executor_row(executor: ExecutorStatus) -> list[Cell]:
    return [executor.name, executor.state.replace("_", " "), f"{duration(executor.silent_seconds)} ago"]


def _worker_row(worker: WorkerStatus) -> list[Cell]:
    jobs = f"{worker.jobs:,}/{worker.jobs_max:,}"
    return [name_worker(worker), describe_selection(worker), jobs, describe_worker_state(worker)]


def _scope_row(usage: Usage | RepositoryUsage) -> list[Cell]:
    scope = "all" if isinstance(usage, Usage) else usage.repository or UNKNOWN
    in_flight, integration = (usage.limits.in_flight, usage.limits.integration) if usage.limits else (None, None)
    return [scope, _fill(usage.counts.in_flight, in_flight), _fill(usage.counts.integration, integration)]


def _holder_row(now: datetime, holder: TaskHolder) -> list[Cell]:
    state = holder.state + (", in integration" * holder.integration)
    claims = [
        describe_claim(claim) + (f" ({duration(age_seconds(claim.since, now))})" if claim.since else "")
        for claim in holder.claims
        if claim.id
    ]
    more = [f"and {len(claims) - CLAIMS_SHOWN:,} more"] * (len(claims) > CLAIMS_SHOWN)
    # A stuck one has its sentence above.
    why = [sentence(holder)] if holder.reason and holder.state is not State.STUCK else []
    lines = "\n".join(claims[:CLAIMS_SHOWN] + more + why)
    return [holder.task, holder.repository or UNKNOWN, state, duration(holder.age_seconds), lines]


def _landing_row(now: datetime, task: str, landing: LandingDetails) -> list[Cell]:
    number = f"#{landing.pull_request}" if landing.pull_request else "its branch"
    status = describe_status(landing)
    if landing.status is LandingStatus.CHECKS_PENDING and landing.detail:
        # With no CI, or a mistyped name in `checks`, only this tells that nothing runs.
        status += f". {shorten(landing.detail, DETAIL_SHOWN, placeholder='...')}"
    return [task, number, duration(age_seconds(landing.since, now)), status]


def _unstarted_row(task: UnstartedTask) -> list[Cell]:
    return [
        task.task,
        task.repository,
        task.state,
        f"{duration(task.age_seconds)} ago",
        sentence(task) or "It can start.",
    ]


def _exception_row(each: GrantedException) -> list[Cell]:
    return [each.task, each.until + ("" if each.active else " (expired)"), each.source, each.reason]


def _pool_row(pool: PoolStatus) -> list[Cell]:
    slots = _fill(pool.used, pool.limits.global_ if pool.limits else None, kept=is_room_kept(pool))
    return [describe_pool(pool.name), slots, str(len(pool.queue))]


def _current_row(run: CurrentRun) -> list[Cell]:
    pool = run.pool + (" (PR target)" if run.pull_request_target else "")
    return [run.id, pool, run.repository, describe_subject(run), describe_progress(run)]


def _queued_row(run: QueuedRun) -> list[Cell]:
    fill = f"{run.count} of {run.limit}; " if run.reason is PoolReason.LANE_BUSY else ""
    why = f"{fill}{describe_wait(run)}"
    return [run.id, run.repository, describe_subject(run), duration(run.waited_seconds), why]


def _fill(count: int, most: int | None, *, kept: bool = False) -> Cell:
    if most is None:
        return str(count)
    if (style := _STYLES.get(level(count, most), "")) or kept:
        return f"{count} of {most} ({describe_fill(count, most, kept=kept)})", style
    return f"{count} of {most}"
