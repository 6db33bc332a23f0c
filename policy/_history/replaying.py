"""The same history under other limits, beside what was recorded."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from functools import partial

from attrs import evolve, field, frozen

from .._config import Config, PoolLimit
from .._pools import misfit, pool_limits
from .._time import time_of
from .._wire import UNWRITTEN, Versioned
from .doubts import Doubt, aged, unfit
from .estimate import Estimate, try_runs, try_tasks
from .history import Basis, History, basis_of
from .intervals import NEVER, Spread, cut_at, lengths, peak, per_day, spread, ticks
from .pressure import Moment, timeline
from .proposals import queues_of, still_needed
from .run_replay import WAITERS_SEEN_MAX, ReplayedRuns
from .task_replay import ReplayedTasks
from .timed import TimedRun, TimedTask, in_flight, in_integration, lead_time, those_started, timed_runs, timed_tasks

BUDGETS_LEFT_OUT = "Budgets (task_budgets) and quota are left out, so they may hold back more than is shown."
ASSUMPTIONS = (
    "Arrivals stay as they were. So do durations, except past a knee, where they follow the count.",
    "A task starts earlier than it did only while the limits then in force held it back.",
    "Work that has not ended keeps its slot: with a knee, for the usual time or as long as it has had.",
    "Work that never started takes no slot, since its duration is not known.",
    "Each pool is replayed by itself: fewer tasks bring it no fewer runs.",
    f"In a pool, only the first {WAITERS_SEEN_MAX} waiters may overtake a run that is blocked.",
    BUDGETS_LEFT_OUT,
)


@frozen(kw_only=True, unsafe_hash=False)
class Figures:
    """How the tasks, or one pool's runs, fared on one side of a `Comparison`.

    Attributes:
        started: How many started.
        never_started: How many did not.
        wait: The waits before a start, or None if arrivals are not known.
        time_in_flight: The times from start to end, or None if none ended.
        lead_time: The times from admission to closure, or for runs from arrival to end. None if none ended.
        throughput_per_day: How many a day ended before the history's `until`.
        peak: The most tasks in flight, or slots in use.
        peak_integration: The most tasks in integration. None for a pool, or if the source cannot see it.
        held_by: How many each reason was the first to hold back, commonest first. None if that is not known.
    """

    started: int
    never_started: int
    wait: Spread | None
    time_in_flight: Spread | None
    lead_time: Spread | None
    throughput_per_day: float | None
    peak: int
    peak_integration: int | None = None
    held_by: Mapping[str, int] | None


@frozen(unsafe_hash=False)
class Comparison:
    """What was recorded, beside what the other limits would have done.

    Attributes:
        recorded: The figures as they were.
        replayed: The figures under the other limits, with the replay run on until nothing more can start or end.
        delayed: How many start later than they did, or never.
        hastened: How many start earlier.
        replayed_in_period: The same replay up to the history's `until`, where `recorded` and the timelines stop.
        estimate: The main figures of `replayed_in_period`, each with its range. None with a short, stale or mostly
            unseen history.
    """

    recorded: Figures
    replayed: Figures
    delayed: int
    hastened: int
    replayed_in_period: Figures
    estimate: Estimate | None


@frozen(kw_only=True, unsafe_hash=False)
class Replay(Versioned):
    """What `replay` found.

    Attributes:
        basis: The history that it was made from, and that history's gaps.
        assumptions: What a replay takes for granted, in sentences.
        limits: The limits that were tried.
        tasks: The comparison for tasks, or None if none had started.
        pools: The comparison for each pool that had runs.
        recorded_timeline: The counts of tasks over time, as they were.
        replayed_timeline: The same under the limits tried.
        doubts: Why the history may not speak for today: it is `stale` or `mostly_unseen`, or only `old`.
    """

    basis: Basis
    assumptions: tuple[str, ...] = ASSUMPTIONS
    limits: Config
    tasks: Comparison | None
    pools: Mapping[str, Comparison]
    recorded_timeline: tuple[Moment, ...]
    replayed_timeline: tuple[Moment, ...]
    doubts: tuple[Doubt, ...]
    _started: Sequence[TimedTask] = field(default=(), repr=False, metadata=UNWRITTEN)

    @property
    def starts(self) -> list[tuple[str, datetime]]:
        """Each task that starts in the replay, with its new time, earliest first. The JSON leaves this out."""
        return [(task.name, time_of(task.started)) for task in self._started]


def replay(history: History, config: Config) -> Replay:
    """Show what other limits would have held back, by putting a history to the real rules.

    Where the history shows a knee, durations follow the count. Elsewhere each stays as recorded, which shows what
    a limit costs and not what it may gain. Budgets are left out.

    Args:
        history: Past tasks and runs.
        config: The limits to try. Without `backpressure` tasks have none, and without `executor` the built-in
            pools have their defaults. Runs of a pool that it does not declare are refused.

    Example:
        >>> from datetime import UTC, datetime, timedelta
        >>> from wipgate.policy import parse_config
        >>> now = datetime.now(UTC)
        >>> spans = [TaskSpan(task=name, started_at=now - timedelta(hours=5), closed_at=now) for name in "ab"]
        >>> limits = {"schema_version": 1, "global": {"in_flight": 1, "integration": 1},
        ...           "repositories": {}, "exceptions": [], "rationale": "One at a time."}
        >>> config = parse_config({"schema_version": 9, "backpressure": limits}).unwrap()
        >>> replay(History.of(spans, until=now), config).tasks.delayed
        1
    """
    tasks, until, sees = timed_tasks(history), ticks(history.until), history.sees_integration
    basis, limits, doubts = basis_of(history), pool_limits(config), unfit(history)
    queues = [] if doubts or still_needed(in_flight(tasks)) else queues_of(tasks, until)
    again, estimate = try_tasks(history, tasks, queues, config.backpressure)
    moved = [again.started.get(index) or task.moved_to(NEVER) for index, task in enumerate(tasks)]
    pools = {
        pool: _pool(pool, runs, limits, until, trusted=not doubts) for pool, runs in timed_runs(history.runs).items()
    }
    return Replay(
        basis=basis,
        limits=Config(backpressure=config.backpressure, executor=config.executor, pools=config.pools),
        tasks=_tasks(history, basis, tasks, again, estimate) if tasks else None,
        pools=pools,
        recorded_timeline=timeline(tasks, until, sees_integration=sees),
        replayed_timeline=timeline(moved, until, sees_integration=sees),
        doubts=doubts or aged(history),
        started=list(again.started.values()),
    )


def _tasks(
    history: History, basis: Basis, tasks: Sequence[TimedTask], again: ReplayedTasks, estimate: Estimate | None
) -> Comparison:
    since, until = min(task.admitted for task in tasks), ticks(history.until)

    def figures(side: Collection[TimedTask], held: Counter[str] | None, end: int) -> Figures:
        top = peak(cut_at(in_integration(side), end)) if history.sees_integration else None
        return evolve(_figures(len(history.tasks), (since, until), side, held, end), peak_integration=top)

    recorded = figures(tasks, again.held_then if history.configs else None, until)
    return _compared(
        recorded if basis.sees_admissions else evolve(recorded, wait=None),
        partial(figures, again.started.values(), again.held_now),
        [task.started - tasks[index].started for index, task in again.started.items()],
        until,
        estimate,
    )


def _pool(
    pool: str, runs: Sequence[TimedRun], limits: Mapping[str, PoolLimit], until: int, *, trusted: bool
) -> Comparison:
    figures = partial(_figures, len(runs), (runs[0].arrived, until))
    refusals = [misfit(limits, timed.run) for timed in runs]
    fitting = [timed for timed, refusal in zip(runs, refusals, strict=True) if refusal is None]
    # Without the runs that are refused, the counts that the others met would be wrong.
    known = trusted and not any(refusals) and not still_needed([timed.interval for timed in those_started(runs)])
    (started, held), estimate = (
        try_runs(fitting, limits[pool], until, trusted=known) if fitting else (ReplayedRuns({}, Counter()), None)
    )
    held.update(refusal.code for refusal in refusals if refusal)
    shifts = [timed.started - fitting[index].started for index, timed in started.items()]
    recorded = figures(those_started(runs), None, until)
    return _compared(recorded, partial(figures, started.values(), held), shifts, until, estimate)


def _compared(
    recorded: Figures, up_to: Callable[[int], Figures], shifts: Sequence[int], until: int, estimate: Estimate | None
) -> Comparison:
    """`up_to` gives the replay's figures up to a time. One that no longer starts at all counts as delayed."""
    replayed = up_to(NEVER)
    delayed = sum(shift > 0 for shift in shifts) + recorded.started - replayed.started
    return Comparison(recorded, replayed, delayed, sum(shift < 0 for shift in shifts), up_to(until), estimate)


def _figures(
    total: int, window: tuple[int, int], side: Collection[TimedTask | TimedRun], held: Counter[str] | None, end: int
) -> Figures:
    """Those of the work that starts, as they stand at `end`."""
    since, until = window
    intervals = cut_at((each.interval for each in side), end)
    return Figures(
        started=len(intervals),
        never_started=total - len(intervals),
        wait=spread(begin - arrived for arrived, begin, _ in (each.passage for each in side) if begin <= end),
        time_in_flight=spread(lengths(intervals)),
        lead_time=lead_time(side, end),
        throughput_per_day=per_day(sum(interval.end <= until for interval in intervals), until - since),
        peak=peak(intervals),
        held_by=None if held is None else {str(reason): count for reason, count in held.most_common()},
    )
