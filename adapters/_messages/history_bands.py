"""The counts of a history, joined into few enough bands to read."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from wipgate.policy._history import Level, Pressure

BANDS_MAX = 10
# A rate from fewer ends is mostly chance.
ENDED_MIN = 8


class Band(NamedTuple):
    least: int
    most: int
    share_of_time: float
    ended: int
    throughput_per_day: float | None
    mean_seconds: float | None


def bands(pressure: Pressure) -> list[Band]:
    width = math.ceil(len(pressure.levels) / BANDS_MAX)
    groups: list[list[Level]] = []
    for level in pressure.levels:
        if not groups or (len(groups[-1]) >= width and _ended(groups[-1]) >= ENDED_MIN):
            groups.append([])
        groups[-1].append(level)
    if len(groups) > 1 and _ended(groups[-1]) < ENDED_MIN:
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
