"""A proposed limit, what it stands on, and how much history it takes."""

from collections.abc import Sequence
from enum import StrEnum, auto

from attrs import frozen

from .knee import Stage
from .stays import DAY, SECOND, Stay, lengths

ENDED_MIN = 30


class Ground(StrEnum):
    """What a proposed limit stands on."""

    KNEE = auto()
    # No knee shows, so it is a trial near the usual count.
    TRIAL = auto()
    # Repositories have bottlenecks of their own, and this is what they need together.
    SUM = auto()
    # It is set so that it does not bind.
    UNMEASURED = auto()


@frozen(kw_only=True)
class Knee:
    """At `count`, work that never waited would just fill the bottleneck. A limit needs slack above it."""

    count: float
    unqueued_seconds: float
    capacity_per_day: float


@frozen(kw_only=True)
class Proposed:
    """`low` to `high` is the limit over the 95 % interval of the knee."""

    limit: int
    ground: Ground
    low: int | None = None
    high: int | None = None
    knee: Knee | None = None


def still_needed(stays: Sequence[Stay]) -> int:
    """How many more must end. One that took no time never counted, and so shows nothing of any count."""
    return max(0, ENDED_MIN - sum(length > 0 for length in lengths(stays)))


def knee_of(stages: Sequence[Stage]) -> Knee:
    """Of stages that work passes one after the other."""
    time, rate = sum(stage.time for stage in stages), min(stage.rate for stage in stages)
    return Knee(count=round(rate * time, 1), unqueued_seconds=time / SECOND, capacity_per_day=rate * DAY)
