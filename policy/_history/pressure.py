"""What is measured of a history: throughput and time at each count, and the counts over time."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from attrs import frozen

from .._time import time_of
from .intervals import (
    NEVER,
    SECOND,
    Interval,
    Spread,
    counts_met,
    lengths,
    per_day,
    spread,
    steps,
    time_at_count,
    usual_count,
)
from .timed import TimedTask, in_flight, in_integration

LEVELS_MAX = 40

BANDS_MAX = 10
# A rate from fewer ends is mostly chance.
BAND_ENDED_MIN = 8

MOMENTS = 200


@frozen(kw_only=True)
class Level:
    """What happened while the count (tasks in flight, or slots in use) was within one range.

    Attributes:
        least: The range's lowest count.
        most: Its highest count.
        share_of_time: How much of the history was spent in it, from 0 to 1.
        ended: How many tasks or runs ended in that time.
        throughput_per_day: The same as a rate, or None if the time is too short.
        time_in_flight: How long those took that began at such a count, or None if none has ended.
    """

    least: int
    most: int
    share_of_time: float
    ended: int
    throughput_per_day: float | None
    time_in_flight: Spread | None


@frozen(kw_only=True)
class Pressure:
    """How crowded the tasks, or one pool, were. A figure is None if there is too little to measure it.

    Attributes:
        ended: How many have ended.
        open: How many have started and not ended.
        throughput_per_day: How many ended a day.
        time_in_flight: How long the ended ones took.
        mean_count: The count, averaged over time.
        little_count: Throughput times mean time. By Little's law it is `mean_count`, less what is still open.
        usual_count: The highest count, leaving out the most crowded 5 % of the busy time.
        peak: The highest count.
        levels: The figures for each range of counts, lowest first.
    """

    ended: int
    open: int
    throughput_per_day: float | None
    time_in_flight: Spread | None
    mean_count: float | None
    little_count: float | None
    usual_count: int
    peak: int
    levels: tuple[Level, ...]


def measure(intervals: Sequence[Interval], until: int) -> Pressure:
    spent, times = time_at_count(intervals, until), spread(lengths(intervals))
    window, ended = sum(spent.values()), times.count if times else 0
    return Pressure(
        ended=ended,
        open=len(intervals) - ended,
        throughput_per_day=per_day(ended, window),
        time_in_flight=times,
        mean_count=sum(count * time for count, time in spent.items()) / window if window else None,
        little_count=ended * times.mean * SECOND / window if window and times else None,
        usual_count=usual_count(spent),
        peak=max(spent, default=0),
        levels=_levels(intervals, spent),
    )


def _levels(intervals: Sequence[Interval], spent: Counter[int]) -> tuple[Level, ...]:
    width = max(1, math.ceil(max(spent, default=0) / LEVELS_MAX))
    changes, window = steps(intervals), sum(spent.values())
    held: Counter[int] = Counter()
    ended: Counter[int] = Counter()
    took: dict[int, list[int]] = defaultdict(list)
    for count, time in spent.items():
        held[(count - 1) // width] += time
    for interval, count in counts_met(intervals):
        if interval.end < NEVER:
            took[(count - 1) // width].append(interval.end - interval.begin)
        if interval.begin < interval.end < NEVER:
            ended[(changes[bisect_left(changes, (interval.end,)) - 1][1] - 1) // width] += 1
    return tuple(
        Level(
            least=level * width + 1,
            most=(level + 1) * width,
            share_of_time=held[level] / window if window else 0.0,
            ended=ended[level],
            throughput_per_day=per_day(ended[level], held[level]),
            time_in_flight=spread(took[level]),
        )
        for level in sorted((held.keys() | took.keys()) - {-1})
    )


class Band(NamedTuple):
    """Neighbouring levels, taken together."""

    least: int
    most: int
    share_of_time: float
    ended: int
    throughput_per_day: float | None
    mean_seconds: float | None


def bands(pressure: Pressure) -> list[Band]:
    """The levels, joined until they are few enough to read and each has enough ends for a rate."""
    width = math.ceil(len(pressure.levels) / BANDS_MAX)
    groups: list[list[Level]] = []
    for level in pressure.levels:
        if not groups or (len(groups[-1]) >= width and _ended(groups[-1]) >= BAND_ENDED_MIN):
            groups.append([])
        groups[-1].append(level)
    if len(groups) > 1 and _ended(groups[-1]) < BAND_ENDED_MIN:
        groups[-2:] = [groups[-2] + groups[-1]]
    return [
        Band(
            group[0].least,
            group[-1].most,
            sum(level.share_of_time for level in group),
            _ended(group),
            _mean([(level.throughput_per_day, level.share_of_time) for level in group]),
            _mean([(times.mean, times.count) for level in group if (times := level.time_in_flight)]),
        )
        for group in groups
    ]


def _ended(group: Sequence[Level]) -> int:
    return sum(level.ended for level in group)


def _mean(weighted: Sequence[tuple[float | None, float]]) -> float | None:
    known = [(value, weight) for value, weight in weighted if value is not None and weight]
    return sum(value * weight for value, weight in known) / sum(weight for _, weight in known) if known else None


@frozen
class Moment:
    """One point of a timeline.

    Attributes:
        at: Its time.
        admitted: How many tasks were admitted by then.
        started: How many had started.
        integrated: How many had left development, or None if the source cannot see integration.
        closed: How many had closed.
        in_flight: The highest count in flight since the point before.
        integration: The highest count in integration since then, or None as for `integrated`.
    """

    at: datetime
    admitted: int
    started: int
    integrated: int | None
    closed: int
    in_flight: int
    integration: int | None


def timeline(tasks: Sequence[TimedTask], until: int, *, sees_integration: bool) -> tuple[Moment, ...]:
    """Evenly spaced moments from the first admission to `until`, few enough to draw."""
    if not tasks:
        return ()
    since = min(task.admitted for task in tasks)
    times = sorted({since + (until - since) * step // MOMENTS for step in range(MOMENTS + 1)})

    def totals(events: list[int]) -> list[int]:
        events.sort()
        return [bisect_right(events, time) for time in times]

    unseen = [None] * len(times)
    admitted, started = totals([task.admitted for task in tasks]), totals([task.started for task in tasks])
    integrated = totals([min(task.integration, task.closed) for task in tasks]) if sees_integration else unseen
    closed, flying = totals([task.closed for task in tasks]), _highs(in_flight(tasks), times)
    integrating = _highs(in_integration(tasks), times) if sees_integration else unseen
    return tuple(map(Moment, map(time_of, times), admitted, started, integrated, closed, flying, integrating))


def _highs(intervals: Sequence[Interval], times: Sequence[int]) -> list[int]:
    """The highest count up to each of `times`, since the one before."""
    changes = steps(intervals)
    counts = [0, *(count for _, count in changes)]
    places = [0, *(bisect_right(changes, (time, math.inf)) for time in times)]
    return [max(counts[first : last + 1]) for first, last in pairwise(places)]
