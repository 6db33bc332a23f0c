"""What was merged, failed and spent over the last day and week."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from attrs import frozen

from .._amounts import billionths, from_billionths
from .._log import Event, EventKind
from .._queue import FAILURES
from .._tasks import Outcome

HOUR, DAY, WEEK = timedelta(hours=1), timedelta(days=1), timedelta(days=7)
COUNTED_KINDS = (EventKind.CLOSED, EventKind.REOPENED, EventKind.JOB_ENDED, EventKind.SPENT)


@frozen
class Period:
    """What happened in the hour, day or week that ends at `until`.

    Attributes:
        merged: The tasks that were last closed then, as merged.
        abandoned: Likewise, as abandoned.
        failed: The jobs that failed, timed out or were lost.
        cost: The totals of the jobs that last reported their spending then. None if none gave a figure.
        tokens: Likewise.
    """

    until: datetime
    merged: int
    abandoned: int
    failed: int
    cost: Decimal | None
    tokens: int | None


@frozen
class Activity:
    """The last `day` and `week`, and the same by `hours` and by `days`, oldest first.

    Attributes:
        known_since: None if the whole week was read. Else the log was too long, and what is older is not counted.
    """

    day: Period
    week: Period
    hours: tuple[Period, ...]
    days: tuple[Period, ...]
    known_since: datetime | None


def activity_of(newest_first: Iterable[Event], now: datetime, known_since: datetime | None = None) -> Activity:
    counted = [(now - event.at, event) for event in _counted(_standing(e for e in newest_first if e.at <= now))]

    def periods(length: timedelta, count: int) -> tuple[Period, ...]:
        slots: list[list[Event]] = [[] for _ in range(count)]
        for age, event in counted:
            if age < length * count:
                slots[age // length].append(event)
        return tuple(_period(_earlier(now, length * back), slots[back]) for back in reversed(range(count)))

    days = periods(DAY, 7)
    return Activity(days[-1], periods(WEEK, 1)[0], periods(HOUR, 24), days, known_since)


def _standing(newest_first: Iterable[Event]) -> Iterator[Event]:
    """Without the closures that a sync has taken back."""
    withdrawn = set()
    for event in newest_first:
        if event.kind is EventKind.REOPENED and event.detail.get("corrected"):
            withdrawn.add(event.task)
        elif event.kind is EventKind.CLOSED and event.task in withdrawn:
            withdrawn.remove(event.task)
        else:
            yield event


def _counted(newest_first: Iterable[Event]) -> Iterator[Event]:
    """A closure corrects the one before it, and a `spent` event has its job's totals. So only the last counts."""
    seen = set()
    for event in newest_first:
        if event.kind in COUNTED_KINDS and (key := (event.kind, event.task, event.dispatch)) not in seen:
            seen.add(key)
            yield event


def _period(until: datetime, events: Sequence[Event]) -> Period:
    def told(kind: EventKind, key: str) -> list[Any]:
        return [value for each in events if each.kind is kind and (value := each.detail.get(key)) is not None]

    closures, costs, tokens = (
        told(EventKind.CLOSED, "outcome"),
        told(EventKind.SPENT, "cost"),
        told(EventKind.SPENT, "tokens"),
    )
    return Period(
        until,
        merged=closures.count(Outcome.MERGED),
        abandoned=closures.count(Outcome.ABANDONED),
        failed=sum(outcome in FAILURES for outcome in told(EventKind.JOB_ENDED, "outcome")),
        cost=from_billionths(sum(billionths(Decimal(cost)) for cost in costs)) if costs else None,
        tokens=sum(tokens) if tokens else None,
    )


def _earlier(now: datetime, span: timedelta) -> datetime:
    """In UTC, where every day has 24 hours. A time beyond the calendar is taken at its end."""
    first, last = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    return first + min(max(now - first - span, timedelta()), last - first)
