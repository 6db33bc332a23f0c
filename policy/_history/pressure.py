"""Queue pressure as measured: the counts, and what each count did to throughput and time."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence

from attrs import frozen

from .stays import NEVER, SECOND, Spread, Stay, counts_met, lengths, per_day, spread, steps, time_at_count, usual_count

LEVELS_MAX = 40


@frozen(kw_only=True)
class Level:
    """The counts from `least` to `most`: what `ended` while they held, and the time of what began at them."""

    least: int
    most: int
    share_of_time: float
    ended: int
    throughput_per_day: float | None
    time_in_flight: Spread | None


@frozen(kw_only=True)
class Pressure:
    """`usual_count` was not passed for 95 % of the busy time.

    By Little's law `little_count`, throughput times mean time, is the mean count, less what is still open.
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


def measure(stays: Sequence[Stay], until: int) -> Pressure:
    spent, times = time_at_count(stays, until), spread(lengths(stays))
    window, ended = sum(spent.values()), times.count if times else 0
    return Pressure(
        ended=ended,
        open=len(stays) - ended,
        throughput_per_day=per_day(ended, window),
        time_in_flight=times,
        mean_count=sum(count * time for count, time in spent.items()) / window if window else None,
        little_count=ended * times.mean * SECOND / window if window and times else None,
        usual_count=usual_count(spent),
        peak=max(spent, default=0),
        levels=_levels(stays, spent),
    )


def _levels(stays: Sequence[Stay], spent: Counter[int]) -> tuple[Level, ...]:
    width = max(1, math.ceil(max(spent, default=0) / LEVELS_MAX))
    changes, window = steps(stays), sum(spent.values())
    held: Counter[int] = Counter()
    ended: Counter[int] = Counter()
    took: dict[int, list[int]] = defaultdict(list)
    for count, time in spent.items():
        held[(count - 1) // width] += time
    for stay, count in counts_met(stays):
        if stay.end < NEVER:
            took[(count - 1) // width].append(stay.end - stay.begin)
        if stay.begin < stay.end < NEVER:
            ended[(changes[bisect_left(changes, (stay.end,)) - 1][1] - 1) // width] += 1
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
