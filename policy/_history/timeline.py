"""Counts over time, thinned to what a picture can show."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime

from attrs import frozen

from .lives import Life, in_flight, in_integration
from .stays import Stay, instant, steps

MOMENTS = 200


@frozen
class Moment:
    """The first four are running totals. The last two are the highest counts since the moment before.

    `integrated` has all that have left development. Where integration cannot be seen, its two are None.
    """

    at: datetime
    admitted: int
    started: int
    integrated: int | None
    closed: int
    in_flight: int
    integration: int | None


def timeline(lives: Sequence[Life], until: int, *, sees_integration: bool) -> tuple[Moment, ...]:
    """From the first admission on."""
    if not lives:
        return ()
    since = min(life.admitted for life in lives)
    times = sorted({since + (until - since) * step // MOMENTS for step in range(MOMENTS + 1)})

    def totals(events: list[int]) -> list[int]:
        events.sort()
        return [bisect_right(events, time) for time in times]

    unseen = [None] * len(times)
    return tuple(
        map(
            Moment,
            map(instant, times),
            totals([life.admitted for life in lives]),
            totals([life.started for life in lives]),
            totals([min(life.integration, life.closed) for life in lives]) if sees_integration else unseen,
            totals([life.closed for life in lives]),
            _highs(in_flight(lives), times),
            _highs(in_integration(lives), times) if sees_integration else unseen,
        )
    )


def _highs(stays: Sequence[Stay], times: Sequence[int]) -> list[int]:
    changes, highs, position, count = steps(stays), [], 0, 0
    for time in times:
        high = count
        while position < len(changes) and changes[position][0] <= time:
            count = changes[position][1]
            high = max(high, count)
            position += 1
        highs.append(high)
    return highs
