"""The limit on a pool that its runs call for."""

from collections.abc import Sequence

from .findings import Ground, Proposed, knee_of
from .knee import fit
from .stays import count_ended, lengths, time_at_count, usual_count
from .turns import Turn


def pool_limit(started: Sequence[Turn], until: int) -> Proposed:
    """A pool's waiters hold nothing, so it needs no slack: its knee is where runs begin to slow each other down."""
    stays, heaviest = [turn.stay for turn in started], max(turn.run.weight for turn in started)
    if (found := fit(stays, until)).has_knee:
        limit, _, low, high = (max(heaviest, round(stage.servers)) for stage in found)
        return Proposed(limit=limit, ground=Ground.KNEE, low=low, high=high, knee=knee_of([found.best]))
    crowded = sum(turn.wait for turn in started) / len(started) > sum(lengths(stays)) / count_ended(stays) / 2
    return Proposed(limit=max(heaviest, usual_count(time_at_count(stays, until)) + crowded), ground=Ground.TRIAL)
