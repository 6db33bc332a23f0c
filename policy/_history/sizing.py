"""From two stages to limits, by the closed queueing network in which a fixed number of tasks circulate."""

import math
from bisect import bisect_left
from itertools import accumulate

from .knee import Stage

THROUGHPUT_KEPT = 0.99
# How rarely the limit on integration should be what holds a task back.
INTEGRATION_BINDS = 0.02


def split(whole: Stage) -> tuple[Stage, Stage]:
    """Where the stages cannot be seen: a delay, and one server at the knee's rate, which needs the most slack."""
    return Stage(max(1.0, whole.time - 1 / whole.rate)), Stage(1 / whole.rate, 1.0)


def in_flight_limit(first: Stage, second: Stage, most: int) -> int:
    """The lowest count, up to `most`, that keeps nearly all of the slower stage's rate."""
    wanted = math.log(THROUGHPUT_KEPT * min(first.rate, second.rate))

    def suffices(count: int) -> bool:
        return _log_sum(_weights(first, second, count - 1)) - _log_sum(_weights(first, second, count)) >= wanted

    return 1 + bisect_left(range(1, most), True, key=suffices)


def integration_limit(first: Stage, second: Stage, in_flight: int) -> int:
    """The count in the second stage that a start seldom meets, with the other tasks in flight."""
    weights = _weights(first, second, in_flight - 1)
    whole = _log_sum(weights)
    shares = list(accumulate(math.exp(weight - whole) for weight in weights))
    return min(in_flight, 1 + bisect_left(shares, 1 - INTEGRATION_BINDS))


def _weights(first: Stage, second: Stage, count: int) -> list[float]:
    """The logarithm of how likely it is that 0, 1, ... of `count` tasks are in the second stage, up to a constant."""
    ones, twos = (
        [0.0, *accumulate(math.log(stage.time / min(present, stage.servers)) for present in range(1, count + 1))]
        for stage in (first, second)
    )
    return [one + two for one, two in zip(reversed(ones), twos, strict=True)]


def _log_sum(logarithms: list[float]) -> float:
    top = max(logarithms)
    return top + math.log(sum(math.exp(each - top) for each in logarithms))
