"""The knee of one stage: the count past which more work only waits longer.

Up to the knee a stay takes its own time, whatever else is there. Past it, the stage finishes work at a fixed rate, so
a stay's time grows in step with the count that it met. That hinge is fitted by gamma likelihood. A stay's length cannot
have caused the count at its own begin, so batches and uneven arrivals make no false knee.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from .stays import NEVER, Stay, counts_met

# Twice the log-likelihood by which a hinge must beat a flat line. Neighbours share their luck, so this is strict.
EVIDENCE_MIN = 20.0
# Stays must take this much longer than they would with no queue.
SLOWDOWN_MIN = 1.15
# The same, for the knees that are about as likely as the best: the one to plan for, and the 95 % interval.
CAUTION = 2.0
INTERVAL = 3.84
PRIOR_STAYS = 4
GRID_STEP = 1.03


class Stage(NamedTuple):
    """`time` is a stay's mean with no queue. `servers` is the knee, or infinite."""

    time: float
    servers: float = math.inf

    @property
    def rate(self) -> float:
        return self.servers / self.time


class Fit(NamedTuple):
    """Each is the same stage if there is no knee."""

    cautious: Stage
    best: Stage
    low: Stage
    high: Stage

    @property
    def has_knee(self) -> bool:
        return self.cautious.servers < math.inf


def fit(stays: Sequence[Stay], until: int) -> Fit:
    """A stay that is still open adds its time so far, or the longest ones would be missed."""
    met = [(count, max(1, min(stay.end, until) - stay.begin), stay.end < NEVER) for stay, count in counts_met(stays)]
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
        return [
            stage for stage, likelihood in likelihoods.items() if likelihoods[best] - likelihood <= distance * scale
        ]

    return Fit(within(CAUTION)[-1], best, within(INTERVAL)[0], within(INTERVAL)[-1])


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
    # All knees below the lowest count that was met fit alike, and would claim a time that no stay could have had.
    lowest, highest = (math.ceil(math.log(count, GRID_STEP)) for count in (counts[0], counts[-1]))
    for step in range(lowest, highest + 1):
        knee = GRID_STEP**step
        below = bisect_right(counts, knee)
        unqueued = (times[below] + knee * (shares[-1] - shares[below])) / ended
        stretch = logs[-1] - logs[below] - (ended - ends[below]) * math.log(knee)
        likelihoods[Stage(unqueued, knee)] = -ended * math.log(unqueued) - stretch
    return likelihoods


def _dispersion(met: Sequence[tuple[int, int, bool]], stage: Stage) -> float:
    """The squared scatter about the hinge. The knee rests on the stays near it, and those scatter most."""
    errors = sorted(
        (count, (time / (stage.time * max(1.0, count / stage.servers)) - 1) ** 2)
        for count, time, is_over in met
        if is_over
    )
    near = errors[: max(10, bisect_right(errors, (2 * stage.servers, math.inf)))]
    # A few lucky stays must not pass for a steady process, so they are pulled toward an exponential's scatter.
    return max((PRIOR_STAYS + sum(error for _, error in each)) / (PRIOR_STAYS + len(each)) for each in (errors, near))
