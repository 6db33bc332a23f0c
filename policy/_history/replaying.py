"""The same history under other limits, beside what was recorded."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from attrs import field, frozen

from .._config import Config, PoolLimit
from .._pools import misfit, pool_limits
from .._wire import UNWRITTEN, Versioned
from .history import Basis, History, basis_of
from .intervals import (
    NEVER,
    Interval,
    Spread,
    TimedRun,
    TimedTask,
    in_flight,
    in_integration,
    instant,
    lengths,
    peak,
    per_day,
    spread,
    those_started,
    ticks,
    timed_runs,
    timed_tasks,
)
from .pressure import Moment, timeline
from .run_replay import WAITERS_SEEN_MAX, replay_runs
from .task_replay import ReplayedTasks, replay_tasks

ASSUMPTIONS = (
    "Arrivals and durations stay as they were. If less work in flight makes reviews faster, replay does not show it.",
    "A task starts earlier than it did only while the limits then in force held it back.",
    "What has not ended yet keeps its slot; what never started has no known duration, and takes none.",
    f"In a pool, only the first {WAITERS_SEEN_MAX} waiters can pass those ahead of them.",
)


@frozen(kw_only=True, unsafe_hash=False)
class Figures:
    """`wait` is None where arrivals are not known. `held_by` counts each by the reason that first held it back.

    Throughput is of what ends within the history's window.
    """

    started: int
    never_started: int
    wait: Spread | None
    time_in_flight: Spread | None
    throughput_per_day: float | None
    peak: int
    peak_integration: int | None = None
    held_by: Mapping[str, int] | None


@frozen(unsafe_hash=False)
class Comparison:
    """`delayed` and `hastened` count those that start later, or earlier, than they did."""

    recorded: Figures
    replayed: Figures
    delayed: int
    hastened: int


@frozen(kw_only=True, unsafe_hash=False)
class Replay(Versioned):
    """`limits` are the ones tried. `starts` has each task that starts, with its new time; it is not on the wire."""

    basis: Basis
    assumptions: tuple[str, ...] = ASSUMPTIONS
    limits: Config
    tasks: Comparison | None
    pools: Mapping[str, Comparison]
    recorded_timeline: tuple[Moment, ...]
    replayed_timeline: tuple[Moment, ...]
    _started: Sequence[TimedTask] = field(default=(), repr=False, metadata=UNWRITTEN)

    @property
    def starts(self) -> list[tuple[str, datetime]]:
        return [(task.name, instant(task.started)) for task in self._started]


def replay(history: History, config: Config) -> Replay:
    """Run the history through the real rules under `config`. Its pools have their default limits if it names none."""
    tasks, until, sees = timed_tasks(history), ticks(history.until), history.sees_integration
    in_force = [(ticks(since), each.backpressure) for since, each in history.configs]
    again = replay_tasks(tasks, in_force, config.backpressure)
    moved = [again.started.get(index) or task.moved_to(NEVER) for index, task in enumerate(tasks)]
    limits = pool_limits(config)
    return Replay(
        basis=basis_of(history),
        limits=Config(backpressure=config.backpressure, executor=config.executor, pools=config.pools),
        tasks=_tasks(history, tasks, again, until) if tasks else None,
        pools={pool: _pool(pool, runs, limits, until) for pool, runs in timed_runs(history.runs).items()},
        recorded_timeline=timeline(tasks, until, sees_integration=sees),
        replayed_timeline=timeline(moved, until, sees_integration=sees),
        started=list(again.started.values()),
    )


def _tasks(history: History, tasks: Sequence[TimedTask], again: ReplayedTasks, until: int) -> Comparison:
    window = (min(task.admitted for task in tasks), until)

    def figures(side: Collection[TimedTask], held: Counter[str] | None, *, waits_known: bool) -> Figures:
        waits = [task.started - task.admitted for task in side] if waits_known else []
        top = peak(in_integration(side)) if history.sees_integration else None
        return _figures(in_flight(side), len(history.tasks), waits, held, window, top)

    sees_admissions = any(span.admitted_at for span in history.tasks)
    return _compared(
        figures(tasks, again.held_then if history.configs else None, waits_known=sees_admissions),
        figures(again.started.values(), again.held_now, waits_known=True),
        [task.started - tasks[index].started for index, task in again.started.items()],
    )


def _pool(pool: str, runs: Sequence[TimedRun], limits: Mapping[str, PoolLimit], until: int) -> Comparison:
    def figures(side: Collection[TimedRun], held: Counter[str] | None) -> Figures:
        waits = [timed.wait for timed in side]
        return _figures([timed.interval for timed in side], len(runs), waits, held, (runs[0].arrived, until), None)

    refusals = [misfit(limits, timed.run) for timed in runs]
    fitting = [timed for timed, refusal in zip(runs, refusals, strict=True) if refusal is None]
    started, held = replay_runs(fitting, limits[pool]) if fitting else ({}, Counter())
    held.update(refusal.code for refusal in refusals if refusal)
    shifts = [timed.started - fitting[index].started for index, timed in started.items()]
    return _compared(figures(those_started(runs), None), figures(started.values(), held), shifts)


def _compared(recorded: Figures, replayed: Figures, shifts: Sequence[int]) -> Comparison:
    """What no longer starts at all is delayed too."""
    delayed = sum(shift > 0 for shift in shifts) + recorded.started - replayed.started
    return Comparison(recorded, replayed, delayed, sum(shift < 0 for shift in shifts))


def _figures(
    intervals: Sequence[Interval],
    total: int,
    waits: Sequence[int],
    held: Counter[str] | None,
    window: tuple[int, int],
    peak_integration: int | None,
) -> Figures:
    since, until = window
    return Figures(
        started=len(intervals),
        never_started=total - len(intervals),
        wait=spread(waits),
        time_in_flight=spread(lengths(intervals)),
        throughput_per_day=per_day(sum(interval.end <= until for interval in intervals), until - since),
        peak=peak(intervals),
        peak_integration=peak_integration,
        held_by=None if held is None else {str(reason): count for reason, count in held.most_common()},
    )
