"""What was merged, failed and spent over the last day and week."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from attrs import define, frozen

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


@define
class _Sums:
    merged: int = 0
    abandoned: int = 0
    failed: int = 0
    billionths: int | None = None
    tokens: int | None = None

    def add(self, event: Event) -> None:
        told = event.detail.get
        if event.kind is EventKind.CLOSED:
            self.merged += told("outcome") == Outcome.MERGED
            self.abandoned += told("outcome") == Outcome.ABANDONED
        elif event.kind is EventKind.JOB_ENDED:
            self.failed += told("outcome") in FAILURES
        elif event.kind is EventKind.SPENT:
            if (cost := told("cost")) is not None:
                self.billionths = (self.billionths or 0) + billionths(Decimal(cost))
            if (tokens := told("tokens")) is not None:
                self.tokens = (self.tokens or 0) + tokens

    def period(self, until: datetime) -> Period:
        cost = None if self.billionths is None else from_billionths(self.billionths)
        return Period(until, self.merged, self.abandoned, self.failed, cost, self.tokens)


def activity_of(newest_first: Iterable[Event], now: datetime, known_since: datetime | None = None) -> Activity:
    """It keeps no event, since a busy week has tens of thousands."""
    sums = {length: [_Sums() for _ in range(count)] for length, count in ((HOUR, 24), (DAY, 7), (WEEK, 1))}
    for event in _counted(_standing(each for each in newest_first if each.at <= now)):
        for length, slots in sums.items():
            if (back := (now - event.at) // length) < len(slots):
                slots[back].add(event)
    hours, days, (week,) = (
        tuple(slots[back].period(_earlier(now, length * back)) for back in reversed(range(len(slots))))
        for length, slots in sums.items()
    )
    return Activity(days[-1], week, hours, days, known_since)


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


def _earlier(now: datetime, span: timedelta) -> datetime:
    """In UTC, where every day has 24 hours. A time beyond the calendar is taken at its end."""
    first, last = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    return first + min(max(now - first - span, timedelta()), last - first)
