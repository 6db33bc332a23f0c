"""Intervals of ticks, and counts over them. A tick is a microsecond, so sums are exact."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import NamedTuple

from attrs import frozen

from .._time import FOR_EVER, instant

SECOND = 1_000_000
DAY = 86_400 * SECOND
# The end of what has not ended.
NEVER = FOR_EVER
USUAL_SHARE = 0.95


class Interval(NamedTuple):
    """A time during which a task or a run adds its `weight` to a count."""

    begin: int
    end: int
    weight: int = 1


@frozen
class Spread:
    """How a set of durations is distributed, in seconds.

    Attributes:
        count: How many durations there are.
        median: The middle one.
        p90: The 90th percentile.
        mean: The average.
        most: The longest.
    """

    count: int
    median: float
    p90: float
    mean: float
    most: float


def ticks(time: datetime | None) -> int:
    return NEVER if time is None else instant(time)


def spread(lengths: Iterable[int]) -> Spread | None:
    if not (ordered := sorted(lengths)):
        return None
    count = len(ordered)
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    figures = (median, ordered[math.ceil(0.9 * count) - 1], sum(ordered) / count, ordered[-1])
    return Spread(count, *(each / SECOND for each in figures))


def lengths(intervals: Iterable[Interval]) -> Iterator[int]:
    """The lengths of those that have ended."""
    return (interval.end - interval.begin for interval in intervals if interval.end < NEVER)


def cut_at(intervals: Iterable[Interval], until: int) -> list[Interval]:
    """As they stood at `until`: what begins later is gone, and what ends later is open."""
    return [each if each.end <= until else each._replace(end=NEVER) for each in intervals if each.begin <= until]


def count_ended(intervals: Iterable[Interval]) -> int:
    return sum(interval.end < NEVER for interval in intervals)


def per_day(count: int, length: int) -> float | None:
    """A daily rate, or None for a `length` under a second."""
    return count * DAY / length if length >= SECOND else None


def steps(intervals: Sequence[Interval]) -> list[tuple[int, int]]:
    """Each time at which the count changes, with the count from then on."""
    changes: Counter[int] = Counter()
    for begin, end, weight in intervals:
        changes[begin] += weight
        changes[end] -= weight
    times = sorted(time for time in changes if time < NEVER)
    return list(zip(times, accumulate(changes[time] for time in times), strict=True))


def peak(intervals: Sequence[Interval]) -> int:
    return max((count for _, count in steps(intervals)), default=0)


def time_at_count(intervals: Sequence[Interval], until: int) -> Counter[int]:
    """How long each count lasted, from the first interval's begin to `until`."""
    spent: Counter[int] = Counter()
    for (time, count), (following, _) in pairwise([*steps(intervals), (until, 0)]):
        spent[count] += following - time
    return spent


def usual_count(spent: Counter[int]) -> int:
    """The highest count, leaving out the most crowded 5 % of the time in which there was any work."""
    counts = sorted(spent.keys() - {0})
    busy = list(accumulate(spent[count] for count in counts))
    return counts[bisect_left(busy, USUAL_SHARE * busy[-1])] if counts else 0


def counts_met(intervals: Sequence[Interval]) -> Iterator[tuple[Interval, int]]:
    """Each interval with the count at its begin, itself included."""
    ends = sorted((interval for interval in intervals if interval.end > interval.begin), key=itemgetter(1))
    count = ended = 0
    for interval in sorted(intervals, key=itemgetter(0)):
        while ended < len(ends) and ends[ended].end <= interval.begin:
            count -= ends[ended].weight
            ended += 1
        yield interval, count + interval.weight
        if interval.end > interval.begin:
            count += interval.weight
