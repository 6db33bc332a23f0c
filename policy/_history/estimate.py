"""What to expect under other limits: a replay in which, past a knee, durations follow the count."""

import math
from collections.abc import Callable, Sequence
from statistics import median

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
# A history of over twice this many is replayed only once. The knee's interval is tried on a stretch of this many.
STRETCH = 500

# Replays the work at some places of the history, at one stage of each `Fit`. The work at the other places is not
# replayed: it only makes up the counts that were met.
_Rerun = Callable[[Sequence[int], Sequence[int], str], list[Interval]]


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
    bottlenecks = [(queue, {task.repository for task in queue.tasks}) for queue in queues if queue.fits]

    def rerun(places: Sequence[int], others: Sequence[int], choice: str) -> list[Interval]:
        known = [tasks[place] for place in (*places, *others)]
        paces: dict[int, TaskPace] = {}
        for queue, homes in bottlenecks:
            own = {index: task for index, task in enumerate(known) if task.repository in homes}
            stages = [getattr(found, choice) for found in queue.fits]
            pace = StagedPace(own, stages, until) if len(stages) > 1 else WholePace(own, stages[0], until)
            paces |= dict.fromkeys(own, pace)
        return in_flight(replay_tasks(known[: len(places)], in_force, limits, paces).started.values())

    return _estimate(rerun, in_flight(tasks), min(task.admitted for task in tasks), until, bool(bottlenecks))


def estimate_runs(runs: Sequence[TimedRun], limit: PoolLimit, until: int) -> Estimate | None:
    found = fit([timed.interval for timed in those_started(runs)], until)

    def rerun(places: Sequence[int], others: Sequence[int], choice: str) -> list[Interval]:
        known = [runs[place] for place in (*places, *others)]
        recorded = {index: timed.interval for index, timed in enumerate(known) if timed.started < NEVER}
        pace = Pace(recorded, getattr(found, choice), until) if found.has_knee else None
        return [timed.interval for timed in replay_runs(known[: len(places)], limit, pace)[0].values()]

    return _estimate(rerun, [timed.interval for timed in runs], runs[0].arrived, until, found.has_knee)


def _estimate(rerun: _Rerun, recorded: Sequence[Interval], since: int, until: int, uses_knee: bool) -> Estimate | None:
    """None if a rerun ends nothing."""
    shifts = _shifts(rerun, recorded) if uses_knee and len(recorded) > 2 * STRETCH else []
    rates, medians, counts = [], [], []
    for choice in ("best", "low", "high") if uses_knee and not shifts else ("best",):
        times = spread(lengths(cut_at(rerun(range(len(recorded)), (), choice), until)))
        if times is None or (rate := per_day(times.count, until - since)) is None:
            return None
        rates.append(rate)
        medians.append(times.median)
        counts.append(times.count)
    for faster, longer in shifts:
        rates.append(rates[0] * faster)
        medians.append(medians[0] * longer)
    chance = 1 + ERRORS / math.sqrt(min(counts))

    def likely(values: list[float]) -> Likely:
        return Likely(values[0], min(values) / chance, max(values) * chance)

    return Estimate(throughput_per_day=likely(rates), median_seconds=likely(medians), uses_knee=uses_knee)


def _shifts(rerun: _Rerun, recorded: Sequence[Interval]) -> list[tuple[float, float]]:
    """By what factors each end of the knee's interval changes the throughput and the median time.

    They are those of the slowest stretch, where the knee matters most. There are none if that cannot tell.
    """
    stretches = (range(first, first + STRETCH) for first in range(0, len(recorded) - STRETCH + 1, STRETCH))
    places = max(stretches, key=lambda each: sum(lengths(recorded[each.start : each.stop])))
    own = recorded[places.start : places.stop]
    begin, end = min(each.begin for each in own), max((each.end for each in own if each.end < NEVER), default=0)
    others = [at for at, each in enumerate(recorded) if each.begin < end and each.end > begin and at not in places]
    figures = []
    for choice in ("best", "low", "high"):
        if not (ended := [each for each in rerun(places, others, choice) if each.begin < each.end < NEVER]):
            return []
        took = max(each.end for each in ended) - min(each.begin for each in ended)
        figures.append((len(ended) / took, median(lengths(ended))))
    (rate, time), *ends = figures
    return [(other_rate / rate, other_time / time) for other_rate, other_time in ends]
