from collections.abc import Iterator
from datetime import datetime

from attrs import frozen

from .._config import Config, roster_of
from .._readiness import Facts, headroom, is_exhausted, lapses_at


@frozen
class QuotaStatus:
    """The quota of a worker kind whose account has a reading in force.

    Attributes:
        remaining: The lowest such reading.
        read_at: When that was taken.
        relief_at: When the kind can be used again. None unless it is exhausted.
    """

    worker_kind: str
    remaining: float
    read_at: datetime
    relief_at: datetime | None


def quota_statuses(facts: Facts) -> Iterator[QuotaStatus]:
    kinds = roster_of(facts.config or Config())
    reach = [(reading, headroom(kinds, [reading], facts.now)) for reading in facts.quota]
    for kind in kinds:
        if readings := [reading for reading, room in reach if room[kind.name] is not None]:
            lowest = min(readings, key=lambda each: each.remaining)
            relief = max((lapses_at(each) for each in readings if is_exhausted(each.remaining)), default=None)
            yield QuotaStatus(kind.name, lowest.remaining, lowest.at, relief)
