"""Limits proposed from measured pressure. Nothing here applies them."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from attrs import evolve, frozen

from .._capacity import Backpressure, Limit
from .._config import EXECUTOR_KEYS, Config, PoolLimit
from .._pools import pool_limits
from .._wire import Versioned
from .doubts import Doubt, aged, recent_doubts, unfit
from .estimate import Estimate, try_runs, try_tasks
from .history import Basis, History, basis_of, last_in_force
from .intervals import Spread, spread, ticks
from .pressure import Moment, Pressure, measure, timeline
from .proposals import Ground, Proposed, TaskLimits, pool_limit, queues_of, still_needed, task_limits
from .timed import TimedRun, in_flight, in_integration, lead_time, those_started, timed_runs, timed_tasks

_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"))
_UNKNOWN = "unknown"


@frozen(kw_only=True, unsafe_hash=False)
class TaskAdvice:
    """What `advise` found for tasks.

    Attributes:
        pressure: The measurements of tasks in flight.
        integration_pressure: Those of integration, or None if the source cannot see it.
        needs: How many more tasks must close before limits are proposed.
        global_: The limits proposed over all tasks. None while `needs` is above 0, or if the history is unfit.
        repositories: The limits for each repository that has a bottleneck of its own.
        in_force: The global limits last in force, if there are any and the source knows them.
        timeline: The counts over time.
        lead_time: The times from admission to closure, or None if none closed.
        estimate: What to expect under the proposal, or None if it has no limits for tasks.
    """

    pressure: Pressure
    integration_pressure: Pressure | None
    needs: int
    global_: TaskLimits | None
    repositories: Mapping[str, TaskLimits]
    in_force: Limit | None
    timeline: tuple[Moment, ...]
    lead_time: Spread | None
    estimate: Estimate | None = None


@frozen(kw_only=True)
class PoolAdvice:
    """What `advise` found for one pool. Its limit per repository is not measured, and stays as it is.

    Attributes:
        pressure: The measurements of its slots in use.
        wait: How long runs waited for their slots, or None if none started.
        lead_time: The times from arrival to end, or None if none ended.
        needs: How many more runs must end before a limit is proposed.
        global_: The number of slots proposed. None while `needs` is above 0, or if the history is unfit.
        estimate: What to expect under the proposal, or None if it has no limit for this pool.
    """

    pressure: Pressure
    wait: Spread | None
    lead_time: Spread | None
    needs: int
    global_: Proposed | None
    estimate: Estimate | None = None


@frozen(kw_only=True, unsafe_hash=False)
class Advice(Versioned):
    """What `advise` measured and proposes. It is true if there is a proposal.

    Attributes:
        basis: The history that it was made from, and that history's gaps.
        tasks: The findings for tasks.
        pools: The findings for each pool that had runs.
        proposal: The configuration last in force with the proposed limits in it, or None with too little history.
        doubts: Why the history may not speak for today. One that is `stale` or `mostly_unseen` is unfit, and gets no
            proposal; `old`, `recent_differs` and `recent_thin` only warn.
    """

    basis: Basis
    tasks: TaskAdvice
    pools: Mapping[str, PoolAdvice]
    proposal: Config | None
    doubts: tuple[Doubt, ...]

    def __bool__(self) -> bool:
        return self.proposal is not None


def advise(history: History) -> Advice:
    """Propose limits from the queue pressure in a history. Nothing is applied.

    Args:
        history: Past tasks and runs. A proposal takes 30 closed tasks, or for a pool 30 ended runs.

    Returns:
        The measurements and the proposal. With too little history it is false, and `needs` says what is missing.
        It is false too if the history is stale or mostly unseen, and `doubts` says which.

    Example:
        >>> from datetime import UTC, datetime
        >>> advice = advise(History.of([], until=datetime.now(UTC)))
        >>> advice.proposal, advice.tasks.needs
        (None, 30)
    """
    current, until, doubts = last_in_force(history) or Config(), ticks(history.until), unfit(history)
    tasks = _task_advice(history, current, until, trusted=not doubts)
    runs = timed_runs(history.runs)
    pools = {pool: _pool_advice(those_started(own), until, trusted=not doubts) for pool, own in runs.items()}
    proposal = None
    if tasks.global_ or any(pool.global_ for pool in pools.values()):
        proposal = _with_pools(_with_tasks(current, tasks), pools)
        for pool, limit in pool_limits(proposal).items():
            if pool in pools and pools[pool].global_:
                pools[pool] = evolve(pools[pool], estimate=try_runs(runs[pool], limit, until)[1])
        doubts = aged(history)
    if tasks.global_ and not doubts:
        doubts = recent_doubts(history, tasks.global_.in_flight)
    return Advice(basis=basis_of(history), tasks=tasks, pools=pools, proposal=proposal, doubts=doubts)


def _task_advice(history: History, current: Config, until: int, *, trusted: bool) -> TaskAdvice:
    tasks = timed_tasks(history)
    intervals = in_flight(tasks)
    needs = still_needed(intervals)
    queues = queues_of(tasks, until) if trusted and not needs else []
    overall, repositories = task_limits(queues, until) if queues else (None, {})
    advice = TaskAdvice(
        pressure=measure(intervals, until),
        integration_pressure=measure(in_integration(tasks), until) if history.sees_integration else None,
        needs=needs,
        global_=overall,
        repositories=repositories,
        in_force=current.backpressure.global_ if current.backpressure else None,
        timeline=timeline(tasks, until, sees_integration=history.sees_integration),
        lead_time=lead_time(tasks, until),
    )
    if not queues:
        return advice
    return evolve(advice, estimate=try_tasks(history, tasks, queues, _with_tasks(current, advice).backpressure)[1])


def _pool_advice(started: Sequence[TimedRun], until: int, *, trusted: bool) -> PoolAdvice:
    intervals = [timed.interval for timed in started]
    needs = still_needed(intervals)
    return PoolAdvice(
        pressure=measure(intervals, until),
        wait=spread(timed.wait for timed in started),
        lead_time=lead_time(started, until),
        needs=needs,
        global_=pool_limit(started, until) if trusted and not needs else None,
    )


def _with_tasks(config: Config, advice: TaskAdvice) -> Config:
    """Capacity exceptions stay. So does a repository's limit if none is proposed: it may have another reason."""

    def limit(found: TaskLimits) -> Limit:
        return Limit(found.in_flight.limit, found.integration.limit)

    if advice.global_ is None:
        return config
    before = config.backpressure
    repositories = {name: limit(found) for name, found in advice.repositories.items()}
    backpressure = Backpressure(
        limit(advice.global_),
        {**(before.repositories if before else {}), **repositories},
        before.exceptions if before else {},
        rationale(advice.global_, advice.pressure, advice.timeline[0].at, advice.timeline[-1].at),
    )
    return evolve(config, backpressure=backpressure)


def _with_pools(config: Config, pools: Mapping[str, PoolAdvice]) -> Config:
    """A pool that has since been removed is not brought back."""
    for pool, advice in pools.items():
        if advice.global_ is None:
            continue
        limit, named = advice.global_.limit, config.pools or {}
        if pool in EXECUTOR_KEYS:
            config = evolve(config, executor={**(config.executor or {}), EXECUTOR_KEYS[pool][0]: limit})
        elif pool in named:
            config = evolve(config, pools={**named, pool: PoolLimit(limit, per_repository=named[pool].per_repository)})
    return config


def rationale(found: TaskLimits, pressure: Pressure, since: datetime, until: datetime) -> str:
    """Why these limits, in the words that go into the configuration."""
    overall = found.in_flight
    median = _duration(pressure.time_in_flight.median) if pressure.time_in_flight else _UNKNOWN
    words = [
        f"From {since:%F} to {until:%F}, {pressure.ended:,} tasks closed "
        f"({_figure(pressure.throughput_per_day)} a day), with {_figure(pressure.mean_count)} in flight on average, "
        f"each for a median of {median}."
    ]
    if overall.knee:
        words.append(
            f"With no queue one takes {_duration(overall.knee.unqueued_seconds)}, and past {overall.knee.count:g} they "
            f"only wait; {overall.limit} (likely {overall.low} to {overall.high}) leaves slack."
        )
    elif overall.ground is Ground.SUM:
        words.append(
            f"Repositories with a bottleneck of their own have their own limits; all add up to {overall.limit}."
        )
    else:
        words.append(f"No knee shows, so {overall.limit}, the usual highest count, is a first try.")
    if found.integration.ground is Ground.UNMEASURED:
        words.append("Integration is not measured, so its limit holds nothing back.")
    return " ".join(words)


def _figure(value: float | None) -> str:
    return _UNKNOWN if value is None else f"{value:,.1f}"


def _duration(seconds: float) -> str:
    size, unit = next((each for each in _UNITS if seconds >= 2 * each[0]), (1, "s"))
    return f"{seconds / size:.1f} {unit}"
