"""The knee of a stage, past which more work only waits longer, and the limits that follow from it.

Up to the knee, a task takes the same time whatever else is there. Past it, the stage finishes work at a fixed rate, so
a task's time grows in step with the count at its begin. `fit` fits that hinge by gamma likelihood. A task's length
cannot have caused the count at its own begin, so batches and uneven arrivals make no false knee.

The limits come from a closed queueing network, in which a fixed number of tasks circulate through two stages.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from .intervals import NEVER, Interval, counts_met

# Twice the log-likelihood by which a hinge must beat a flat line. It is high, since times are correlated.
EVIDENCE_MIN = 20.0
# A knee counts only if work takes this many times as long as it would with no queue.
SLOWDOWN_MIN = 1.15
# Twice the log-likelihood by which a knee may trail the best: the one to plan for, and those in the 95 % interval.
CAUTION = 2.0
CONFIDENCE = 3.84
PRIOR_COUNT = 4
GRID_STEP = 1.03

THROUGHPUT_KEPT = 0.99
# How rarely the limit on integration should be what holds a task back.
INTEGRATION_BINDS = 0.02


class Stage(NamedTuple):
    """Development, integration or a pool. `time` is the mean with no queue; `servers` is the knee, or infinite."""

    time: float
    servers: float = math.inf

    @property
    def rate(self) -> float:
        return self.servers / self.time


class Fit(NamedTuple):
    """The stage to plan for, the likeliest, and the ends of the 95 % interval. With no knee, all four are equal."""

    cautious: Stage
    best: Stage
    low: Stage
    high: Stage

    @property
    def has_knee(self) -> bool:
        return self.cautious.servers < math.inf


def fit(intervals: Sequence[Interval], until: int) -> Fit:
    """Look for a knee. An open interval counts with its time so far, or the longest ones would be missed."""
    met = [
        (count, max(1, min(interval.end, until) - interval.begin), interval.end < NEVER)
        for interval, count in counts_met(intervals)
    ]
    ended = sum(is_over for _, _, is_over in met)
    flat = Stage(max(1, sum(time for _, time, _ in met)) / max(1, ended))
    if ended < 2:
        return Fit(flat, flat, flat, flat)
    likelihoods = _likelihoods(met, ended)
    best = max(likelihoods, key=likelihoods.__getitem__)
    scale = _dispersion(met, best) / 2
    evidence = (likelihoods[best] + ended * math.log(flat.time)) / scale
    if evidence < EVIDENCE_MIN or flat.time < SLOWDOWN_MIN * best.time:
        return Fit(flat, flat, flat, flat)

    def within(distance: float) -> list[Stage]:
        return [stage for stage in likelihoods if likelihoods[best] - likelihoods[stage] <= distance * scale]

    return Fit(within(CAUTION)[-1], best, within(CONFIDENCE)[0], within(CONFIDENCE)[-1])


def _likelihoods(met: Sequence[tuple[int, int, bool]], ended: int) -> dict[Stage, float]:
    """For each knee on a grid, from the lowest, the stage that fits best and its log-likelihood, less a constant."""
    time_at: Counter[int] = Counter()
    ended_at: Counter[int] = Counter()
    for count, time, is_over in met:
        time_at[count] += time
        ended_at[count] += is_over
    counts = sorted(time_at)
    times = [0, *accumulate(time_at[count] for count in counts)]
    shares = [0.0, *accumulate(time_at[count] / count for count in counts)]
    ends = [0, *accumulate(ended_at[count] for count in counts)]
    logs = [0.0, *accumulate(ended_at[count] * math.log(count) for count in counts)]

    likelihoods = {}
    # All knees below the lowest count that was met fit alike, and would claim a time that no task could have had.
    lowest, highest = (math.ceil(math.log(count, GRID_STEP)) for count in (counts[0], counts[-1]))
    for step in range(lowest, highest + 1):
        knee = GRID_STEP**step
        below = bisect_right(counts, knee)
        unqueued = (times[below] + knee * (shares[-1] - shares[below])) / ended
        stretch = logs[-1] - logs[below] - (ended - ends[below]) * math.log(knee)
        likelihoods[Stage(unqueued, knee)] = -ended * math.log(unqueued) - stretch
    return likelihoods


def _dispersion(met: Sequence[tuple[int, int, bool]], stage: Stage) -> float:
    """The squared relative error about the hinge: over all, or near the knee if that is greater."""
    errors = sorted(
        (count, (time / (stage.time * max(1.0, count / stage.servers)) - 1) ** 2)
        for count, time, is_over in met
        if is_over
    )
    near = errors[: max(10, bisect_right(errors, (2 * stage.servers, math.inf)))]
    # A few similar times must not pass for a steady process, so the estimate is pulled toward an exponential's, 1.
    return max((PRIOR_COUNT + sum(error for _, error in each)) / (PRIOR_COUNT + len(each)) for each in (errors, near))


def split(whole: Stage) -> tuple[Stage, Stage]:
    """Two stages for a source that sees only one: a delay, then a single server, which needs the most slack."""
    return Stage(max(1.0, whole.time - 1 / whole.rate)), Stage(1 / whole.rate, 1.0)


def in_flight_limit(first: Stage, second: Stage, most: int) -> int:
    """The lowest count, up to `most`, that keeps nearly all of the slower stage's rate."""
    wanted = math.log(THROUGHPUT_KEPT * min(first.rate, second.rate))

    def suffices(count: int) -> bool:
        return _log_sum(_weights(first, second, count - 1)) - _log_sum(_weights(first, second, count)) >= wanted

    return 1 + bisect_left(range(1, most), True, key=suffices)


def integration_limit(first: Stage, second: Stage, in_flight: int) -> int:
    """The lowest limit on the second stage that seldom holds a start back, given the limit in flight."""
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
