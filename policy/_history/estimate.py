"""What to expect under other limits: the replay, in which durations follow the count past a knee, and its range."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from statistics import median

from attrs import frozen

from .._capacity import Backpressure
from .._config import PoolLimit
from .history import History
from .intervals import NEVER, SECOND, Interval, cut_at, lengths, per_day, spread, ticks
from .knee import fit
from .pace import Pace, StagedPace, TaskPace, WholePace
from .proposals import Queue
from .run_replay import ReplayedRuns, replay_runs
from .task_replay import ReplayedTasks, limits_in_force, replay_tasks
from .timed import Passage, TimedRun, TimedTask, those_started

# A range allows for this many standard errors of a count of independent ends.
ERRORS = 2.0
# A history of over twice this many is replayed only once. The knee's interval is tried on a stretch of this many.
STRETCH = 500

# Replays the work at some places of the history, at one stage of each `Fit`. The work at the other places is not
# replayed: it only makes up the counts that were met.
_Rerun = Callable[[Sequence[int], Sequence[int], str], Mapping[int, TimedTask | TimedRun]]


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
        median_lead_seconds: The median time from admission to closure, or for a run from its arrival to its end.
        uses_knee: Whether durations follow the count. With no knee they stay as recorded.
    """

    throughput_per_day: Likely
    median_seconds: Likely
    median_lead_seconds: Likely
    uses_knee: bool


def try_tasks(
    history: History, tasks: Sequence[TimedTask], queues: Sequence[Queue], limits: Backpressure | None
) -> tuple[ReplayedTasks, Estimate | None]:
    """The replay, and the estimate that sums it up. With no `queues`, durations stay and nothing is estimated."""
    until, in_force = ticks(history.until), limits_in_force(history)
    bottlenecks = [(queue, {task.repository for task in queue.tasks}) for queue in queues if queue.fits]

    def rerun(places: Sequence[int], others: Sequence[int], choice: str) -> ReplayedTasks:
        known = [tasks[place] for place in (*places, *others)]
        paces: dict[int, TaskPace] = {}
        for queue, homes in bottlenecks:
            own = {index: task for index, task in enumerate(known) if task.repository in homes}
            stages = [getattr(found, choice) for found in queue.fits]
            pace = StagedPace(own, stages, until) if len(stages) > 1 else WholePace(own, stages[0], until)
            paces |= dict.fromkeys(own, pace)
        return replay_tasks(known[: len(places)], in_force, limits, paces)

    best = rerun(range(len(tasks)), (), "best")
    if not queues:
        return best, None
    return best, _estimate(tasks, best.started, lambda *how: rerun(*how).started, until, bool(bottlenecks))


def try_runs(
    runs: Sequence[TimedRun], limit: PoolLimit, until: int, *, trusted: bool = True
) -> tuple[ReplayedRuns, Estimate | None]:
    """The same for a pool. Unless the runs are `trusted`, durations stay and nothing is estimated."""
    if not trusted:
        return replay_runs(runs, limit), None
    found = fit([timed.interval for timed in those_started(runs)], until)

    def rerun(places: Sequence[int], others: Sequence[int], choice: str) -> ReplayedRuns:
        known = [runs[place] for place in (*places, *others)]
        recorded = {index: timed.interval for index, timed in enumerate(known) if timed.started < NEVER}
        pace = Pace(recorded, getattr(found, choice), until) if found.has_knee else None
        return replay_runs(known[: len(places)], limit, pace)

    best = rerun(range(len(runs)), (), "best")
    return best, _estimate(runs, best.started, lambda *how: rerun(*how).started, until, found.has_knee)


def _estimate(
    work: Sequence[TimedTask | TimedRun],
    best: Mapping[int, TimedTask | TimedRun],
    rerun: _Rerun,
    until: int,
    uses_knee: bool,
) -> Estimate | None:
    """None if a replay ends nothing."""
    recorded = [each.passage for each in work]
    since = min(each.arrived for each in recorded)
    shifts = _shifts(rerun, [each.interval for each in work]) if uses_knee and len(work) > 2 * STRETCH else []
    choices = ("low", "high") if uses_knee and not shifts else ()
    rates, medians, counts = [], [], []
    for started in chain([best], (rerun(range(len(work)), (), choice) for choice in choices)):
        times = spread(lengths(cut_at((each.interval for each in started.values()), until)))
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

    throughput, time = likely(rates), likely(medians)
    queued = list(_queued(recorded, best, until))

    def lead(rate: float, seconds: float) -> float:
        """A queue that is served faster has reached later arrivals by the same time, and they have waited less."""
        faster, longer = rate / throughput.value - 1, seconds / time.value if time.value else 1
        return median(max(0, wait - faster * behind) + longer * took for wait, behind, took in queued) / SECOND

    ends = lead(throughput.high, time.low), lead(throughput.low, time.high)
    return Estimate(
        throughput_per_day=throughput,
        median_seconds=time,
        median_lead_seconds=Likely(lead(throughput.value, time.value), *ends),
        uses_knee=uses_knee,
    )


def _queued(
    recorded: Sequence[Passage], started: Mapping[int, TimedTask | TimedRun], until: int
) -> Iterator[tuple[int, int, int]]:
    """For each that has ended: its wait, how long after the head of its queue it arrived, and its time from its start.

    A queue's head is the last arrival that the limits did not move.
    """
    head = None
    for (arrived, begin, end), place in sorted((each.passage, place) for place, each in started.items()):
        if head is None or begin in (arrived, recorded[place].begin):
            head = arrived
        if end <= until:
            yield begin - arrived, arrived - head, end - begin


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
        again = (each.interval for each in rerun(places, others, choice).values())
        if not (ended := [each for each in again if each.begin < each.end < NEVER]):
            return []
        took = max(each.end for each in ended) - min(each.begin for each in ended)
        figures.append((len(ended) / took, median(lengths(ended))))
    (rate, time), *ends = figures
    return [(other_rate / rate, other_time / time) for other_rate, other_time in ends]
