"""Spans as whole microseconds, which add up exactly, and what can be measured of them."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import NamedTuple

from attrs import frozen

from .._time import since_epoch

SECOND = 1_000_000
DAY = 86_400 * SECOND
# The end of what has not ended.
NEVER = 2**62
USUAL_SHARE = 0.95

_TICK = timedelta(microseconds=1)
_EPOCH = datetime.fromtimestamp(0, UTC)


class Stay(NamedTuple):
    """A time during which something counts."""

    begin: int
    end: int
    weight: int = 1


@frozen
class Spread:
    """In seconds."""

    count: int
    median: float
    p90: float
    mean: float
    most: float


def ticks(time: datetime | None) -> int:
    return NEVER if time is None else since_epoch(time) // _TICK


def instant(tick: int) -> datetime:
    return _EPOCH + tick * _TICK


def spread(lengths: Iterable[int]) -> Spread | None:
    if not (ordered := sorted(lengths)):
        return None
    count = len(ordered)
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    figures = (median, ordered[math.ceil(0.9 * count) - 1], sum(ordered) / count, ordered[-1])
    return Spread(count, *(each / SECOND for each in figures))


def lengths(stays: Iterable[Stay]) -> Iterator[int]:
    """Of those that have ended."""
    return (stay.end - stay.begin for stay in stays if stay.end < NEVER)


def count_ended(stays: Iterable[Stay]) -> int:
    return sum(stay.end < NEVER for stay in stays)


def per_day(count: int, length: int) -> float | None:
    """Less than a second says nothing of a day."""
    return count * DAY / length if length >= SECOND else None


def steps(stays: Sequence[Stay]) -> list[tuple[int, int]]:
    """Each time at which the count changes, with the count from then on."""
    changes = [(stay.begin, stay.weight) for stay in stays if stay.begin < NEVER]
    changes += [(stay.end, -stay.weight) for stay in stays if stay.end < NEVER]
    changes.sort(key=itemgetter(0))
    found: list[tuple[int, int]] = []
    count = 0
    for time, change in changes:
        count += change
        if found and found[-1][0] == time:
            found.pop()
        found.append((time, count))
    return found


def peak(stays: Sequence[Stay]) -> int:
    return max((count for _, count in steps(stays)), default=0)


def time_at_count(stays: Sequence[Stay], until: int) -> Counter[int]:
    """From the first begin on."""
    spent: Counter[int] = Counter()
    for (time, count), (following, _) in pairwise([*steps(stays), (until, 0)]):
        spent[count] += following - time
    return spent


def usual_count(spent: Counter[int]) -> int:
    """The count that was not passed for `USUAL_SHARE` of the time in which there was any work."""
    counts = sorted(spent.keys() - {0})
    busy = list(accumulate(spent[count] for count in counts))
    return counts[bisect_left(busy, USUAL_SHARE * busy[-1])] if counts else 0


def counts_met(stays: Sequence[Stay]) -> Iterator[tuple[Stay, int]]:
    """Each stay with the count at its begin, itself included."""
    ends = sorted((stay for stay in stays if stay.end > stay.begin), key=itemgetter(1))
    count = ended = 0
    for stay in sorted(stays, key=itemgetter(0)):
        while ended < len(ends) and ends[ended].end <= stay.begin:
            count -= ends[ended].weight
            ended += 1
        yield stay, count + stay.weight
        if stay.end > stay.begin:
            count += stay.weight
