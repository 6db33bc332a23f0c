"""What to expect under other limits: a replay in which, past a knee, durations follow the count."""

import math
from collections.abc import Iterable, Sequence

from attrs import frozen

from .._capacity import Backpressure
from .._config import PoolLimit
from .history import History
from .intervals import NEVER, Interval, cut_at, lengths, per_day, spread, ticks
from .knee import fit
from .pace import Pace, StagedPace, TaskPace, WholePace
from .proposals import Queue
from .run_replay import replay_runs
from .task_replay import limits_in_force, replay_tasks
from .timed import TimedRun, TimedTask, in_flight, those_started

# A range allows for this many standard errors of a count of independent ends.
ERRORS = 2.0


@frozen
class Likely:
    """An expected figure, with the range that the knee's 95 % interval and chance give it.

    Attributes:
        value: The figure at the likeliest knee.
        low: The range's lower end.
        high: Its upper end.
    """

    value: float
    low: float
    high: float


@frozen(kw_only=True)
class Estimate:
    """What the history's work would have done under other limits, by the history's end.

    Attributes:
        throughput_per_day: How many end a day.
        median_seconds: The median time from start to end. The wait before a start is not in it.
        uses_knee: Whether durations follow the count. With no knee they stay as recorded.
    """

    throughput_per_day: Likely
    median_seconds: Likely
    uses_knee: bool


def estimate_tasks(
    history: History, tasks: Sequence[TimedTask], queues: Sequence[Queue], limits: Backpressure | None
) -> Estimate | None:
    until, in_force = ticks(history.until), limits_in_force(history)
    uses_knee = any(queue.fits for queue in queues)

    def rerun(choice: str) -> list[Interval]:
        paces: dict[int, TaskPace] = {}
        for queue in (each for each in queues if each.fits):
            homes = {task.repository for task in queue.tasks}
            own = {index: task for index, task in enumerate(tasks) if task.repository in homes}
            stages = [getattr(found, choice) for found in queue.fits]
            pace = StagedPace(own, stages, until) if len(stages) > 1 else WholePace(own, stages[0], until)
            paces |= dict.fromkeys(own, pace)
        return in_flight(replay_tasks(tasks, in_force, limits, paces).started.values())

    return _estimate(map(rerun, _choices(uses_knee)), min(task.admitted for task in tasks), until, uses_knee)


def estimate_runs(runs: Sequence[TimedRun], limit: PoolLimit, until: int) -> Estimate | None:
    found = fit([timed.interval for timed in those_started(runs)], until)
    recorded = {index: timed.interval for index, timed in enumerate(runs) if timed.started < NEVER}

    def rerun(choice: str) -> list[Interval]:
        pace = Pace(recorded, getattr(found, choice), until) if found.has_knee else None
        return [timed.interval for timed in replay_runs(runs, limit, pace)[0].values()]

    return _estimate(map(rerun, _choices(found.has_knee)), runs[0].arrived, until, found.has_knee)


def _choices(uses_knee: bool) -> tuple[str, ...]:
    """The stages of a `Fit` to try, the likeliest first."""
    return ("best", "low", "high") if uses_knee else ("best",)


def _estimate(reruns: Iterable[list[Interval]], since: int, until: int, uses_knee: bool) -> Estimate | None:
    """None if a rerun ends nothing."""
    rates, medians, counts = [], [], []
    for intervals in reruns:
        times = spread(lengths(cut_at(intervals, until)))
        if times is None or (rate := per_day(times.count, until - since)) is None:
            return None
        rates.append(rate)
        medians.append(times.median)
        counts.append(times.count)
    chance = 1 + ERRORS / math.sqrt(min(counts))

    def likely(values: list[float]) -> Likely:
        return Likely(values[0], min(values) / chance, max(values) * chance)

    return Estimate(throughput_per_day=likely(rates), median_seconds=likely(medians), uses_knee=uses_knee)
