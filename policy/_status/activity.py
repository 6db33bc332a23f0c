"""What was merged, failed and spent over the last day and week."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from attrs import Factory, define, field, frozen

from .._amounts import billionths, from_billionths
from .._log import Event, EventKind
from .._queue import FAILURES
from .._tasks import JobOutcome

HOUR, DAY, WEEK = timedelta(hours=1), timedelta(days=1), timedelta(days=7)
COUNTED_KINDS = (EventKind.CLOSED, EventKind.REOPENED, EventKind.JOB_ENDED, EventKind.SPENT)
ABANDONED_MAX = 50
_MEASURES = ("cost", "tokens")

# For each job, the measures of which it gave its whole figure.
_Given = dict[str | None, tuple[str, ...]]


class Figure(NamedTuple):
    """A sum of the last `day` or `week`: what was `merged`, `abandoned`, `failed` or `spent`."""

    measure: str
    period: str

    @property
    def span(self) -> timedelta:
        return DAY if self.period == "day" else WEEK

    def __str__(self) -> str:
        return "-".join(self)


FIGURES = {
    f"{measure}-{period}": Figure(measure, period)
    for measure in ("merged", "abandoned", "failed", "spent")
    for period in ("day", "week")
}


@frozen
class AbandonedTask:
    """A task that was given up: when, and by which `actor` of the log or, if nobody asked, for which `cause`."""

    task: str
    repository: str | None
    at: datetime
    actor: str | None
    cause: str | None


@frozen
class Period:
    """What happened in the hour, day or week that ends at `until`.

    Attributes:
        merged: The tasks that were last closed then, as merged.
        abandoned: Likewise, as abandoned.
        failed: The jobs that failed, timed out or were lost.
        cost: The totals of the jobs that last reported their spending then. None if none gave a figure.
        tokens: Likewise.
        jobs_without_cost: How many of the jobs that ended then gave no cost, or only a part of it.
        jobs_without_tokens: Likewise.
    """

    until: datetime
    merged: int
    abandoned: int
    failed: int
    cost: Decimal | None
    tokens: int | None
    jobs_without_cost: int = 0
    jobs_without_tokens: int = 0


@frozen
class Activity:
    """The last `day` and `week`, and the same by `hours` and by `days`, oldest first.

    Attributes:
        known_since: None if the whole week was read. Else the log was too long, and what is older is not counted.
        abandoned: The last 50 of the tasks that `day` counts as abandoned, newest first.
    """

    day: Period
    week: Period
    hours: tuple[Period, ...]
    days: tuple[Period, ...]
    known_since: datetime | None
    abandoned: tuple[AbandonedTask, ...] = field(default=(), kw_only=True)


@define
class _Sums:
    merged: int = 0
    abandoned: int = 0
    failed: int = 0
    billionths: int | None = None
    tokens: int | None = None
    # The jobs that ended, and whether each was deferred.
    ended: dict[str | None, bool] = Factory(dict)

    def add(self, event: Event) -> None:
        told, measure = event.detail.get, _measure(event)
        self.merged += measure == "merged"
        self.abandoned += measure == "abandoned"
        self.failed += measure == "failed"
        if event.kind is EventKind.JOB_ENDED:
            self.ended[event.dispatch] = told("outcome") == JobOutcome.DEFERRED
        elif event.kind is EventKind.SPENT:
            if (cost := told("cost")) is not None:
                self.billionths = (self.billionths or 0) + billionths(Decimal(cost))
            if (tokens := told("tokens")) is not None:
                self.tokens = (self.tokens or 0) + tokens

    def period(self, until: datetime, given: _Given) -> Period:
        cost = None if self.billionths is None else from_billionths(self.billionths)
        # A job that was deferred with no word of spending has used nothing.
        used = [given.get(job, ()) for job, is_deferred in self.ended.items() if job in given or not is_deferred]
        without = (sum(measure not in each for each in used) for measure in _MEASURES)
        return Period(until, self.merged, self.abandoned, self.failed, cost, self.tokens, *without)


def activity_of(newest_first: Iterable[Event], now: datetime, known_since: datetime | None = None) -> Activity:
    """It keeps no event, since a busy week has tens of thousands."""
    sums = {length: [_Sums() for _ in range(count)] for length, count in ((HOUR, 24), (DAY, 7), (WEEK, 1))}
    given: _Given = {}
    abandoned: list[AbandonedTask] = []
    for event in _counted(newest_first, now):
        if _measure(event) == "abandoned" and now - event.at < DAY and len(abandoned) < ABANDONED_MAX:
            abandoned.append(
                AbandonedTask(str(event.task), event.repository, event.at, event.actor, event.detail.get("cause"))
            )
        if event.kind is EventKind.SPENT:
            told = event.detail.get
            given[event.dispatch] = () if told("partial") else tuple(key for key in _MEASURES if told(key) is not None)
        for length, slots in sums.items():
            if (back := (now - event.at) // length) < len(slots):
                slots[back].add(event)
    hours, days, (week,) = (
        tuple(slots[back].period(_earlier(now, length * back), given) for back in reversed(range(len(slots))))
        for length, slots in sums.items()
    )
    return Activity(days[-1], week, hours, days, known_since, abandoned=tuple(abandoned))


def tasks_behind(figure: Figure, newest_first: Iterable[Event], now: datetime) -> dict[str, int]:
    """Those that it counts, each with the number of its last event that does."""
    found: dict[str, int] = {}
    for event in _counted(newest_first, now):
        if _measure(event) == figure.measure and now - event.at < figure.span:
            found.setdefault(str(event.task), event.seq)
    return found


def _measure(event: Event) -> str | None:
    if event.kind is EventKind.JOB_ENDED:
        return "failed" if event.detail.get("outcome") in FAILURES else None
    if event.kind is EventKind.CLOSED:
        return event.detail.get("outcome")
    return "spent" if event.kind is EventKind.SPENT else None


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


def _counted(newest_first: Iterable[Event], now: datetime) -> Iterator[Event]:
    """A closure corrects the one before it, and a `spent` event has its job's totals. So only the last counts."""
    seen = set()
    for event in _standing(each for each in newest_first if each.at <= now):
        if event.kind in COUNTED_KINDS and (key := (event.kind, event.task, event.dispatch)) not in seen:
            seen.add(key)
            yield event


def _earlier(now: datetime, span: timedelta) -> datetime:
    """In UTC, where every day has 24 hours. A time beyond the calendar is taken at its end."""
    first, last = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    return first + min(max(now - first - span, timedelta()), last - first)
