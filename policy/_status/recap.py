"""The story of a period: what has ended, what awaits a person, and what held the factory up."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal

from attrs import evolve, frozen

from .._alerts import Cause, awaiting_person
from .._amounts import billionths, from_billionths
from .._log import Event, EventKind
from .._readiness import Case, Reading, is_exhausted, lapses_at, situation
from .._tasks import Delivery, JobOutcome, LandingStatus, Link, Outcome, Task, outcome
from .._time import parse_instant

K = EventKind
PAUSE_KINDS = (K.HELD, K.RESUMED, K.BREAKER_OPENED, K.BREAKER_CLOSED, K.QUOTA, K.TROUBLE, K.TROUBLE_ENDED)
HOLD = "hold"


@frozen(kw_only=True)
class RecapTask:
    """A task in a `Recap`.

    Attributes:
        at: When it was closed, or since when its request has waited.
        status: What its request waits for; None once it is closed.
        pull_request: The number of its request, if that is known.
        url: The page of that request, or else of its issue.
        cause: Why it was abandoned, if nobody asked for that.
        cost: Of all its jobs, also those before the period. None if none gave a figure.
        jobs_without_cost: How many gave no cost, or only a part of it.
    """

    task: str
    repository: str | None
    at: datetime
    status: LandingStatus | None
    pull_request: int | None
    url: str | None
    cause: str | None
    cost: Decimal | None
    jobs_without_cost: int


@frozen
class Pause:
    """A time in which some work could not go on.

    Attributes:
        cause: `hold`, `breaker`, `quota`, `budget`, `forge` or `disk`.
        subject: The task, repository, worker kind or folder. None is all work that the cause concerns.
        reason: A hold's reason, or the words of a fault.
        since: When it began, which may be before the period.
        until: When it ended; None while it lasts.
    """

    cause: str
    subject: str | None
    reason: str | None
    since: datetime
    until: datetime | None


@frozen(kw_only=True)
class Recap:
    """What has happened since a time. Each list has the oldest first.

    Attributes:
        since: The start of the period.
        known_since: None if the log was read back that far. Else it was too long, and what is older is left out.
        merged: The tasks that were closed in the period, as merged.
        abandoned: Likewise, as abandoned.
        awaiting: The tasks whose requests await a person's review or merge now, however long they have.
        pauses: Those that reach into the period.
    """

    since: datetime
    known_since: datetime | None
    merged: tuple[RecapTask, ...]
    abandoned: tuple[RecapTask, ...]
    awaiting: tuple[RecapTask, ...]
    pauses: tuple[Pause, ...]


def recap_of(
    closed: Iterable[Task],
    cases: Sequence[Case],
    events: Sequence[Event],
    since: datetime,
    now: datetime,
    known_since: datetime | None = None,
) -> Recap:
    """`closed` has the tasks that were closed lately, `cases` the open ones, and `events` the `PAUSE_KINDS`."""
    ended = [
        (outcome(life), _told(life, life.closures[-1].at, None))
        for task in closed
        for life in task.lives
        if outcome(life) and since <= life.closures[-1].at <= now
    ]
    awaiting = (
        _told(case.task, seen.since, seen.status)
        for case in cases
        if case.task.landing.seen and (seen := awaiting_person(case.task, situation(case)))
    )
    names = {case.task.name for case in cases}
    pauses = (each for each in _pauses(events, names, now) if each.until is None or each.until > since)
    return Recap(
        since=since,
        known_since=known_since,
        merged=_in_order(task for how, task in ended if how is Outcome.MERGED),
        abandoned=_in_order(task for how, task in ended if how is Outcome.ABANDONED),
        awaiting=_in_order(awaiting),
        pauses=tuple(sorted(pauses, key=lambda each: each.since)),
    )


def _in_order(tasks: Iterable[RecapTask]) -> tuple[RecapTask, ...]:
    return tuple(sorted(tasks, key=lambda each: (each.at, each.task)))


def _told(task: Task, at: datetime, status: LandingStatus | None) -> RecapTask:
    number, seen = (task.link or Link()).pull_request, task.landing.seen
    if seen and number not in (None, seen.pull_request):
        seen = None
    costs = [billionths(job.cost) for job in task.dispatches if job.cost is not None]
    # One that was deferred with no word of spending has used nothing.
    silent = (job for job in task.dispatches if job.cost is None and job.status is Delivery.APPLIED)
    without = sum(not (job.end and job.end.outcome is JobOutcome.DEFERRED) for job in silent)
    return RecapTask(
        task=task.name,
        repository=task.repository,
        at=at,
        status=status,
        pull_request=seen.pull_request if seen else number,
        url=(seen.url if seen else task.landing.merged_url) or (task.issue.url if task.issue else None),
        cause=None if status else task.closures[-1].cause,
        cost=from_billionths(sum(costs)) if costs else None,
        jobs_without_cost=without + sum(job.partial for job in task.dispatches if job.cost is not None),
    )


def _pauses(events: Sequence[Event], open_tasks: Collection[str], now: datetime) -> Iterator[Pause]:
    """One that is renewed while it lasts is one pause."""
    lasting: dict[object, tuple[Pause, str | None]] = {}
    for event in sorted((each for each in events if each.at <= now), key=lambda each: each.seq):
        key, begun = _change(event)
        if key in lasting:
            last, _ = lasting.pop(key)
            if last.until is not None and last.until <= event.at:
                yield last
            elif begun is None:
                yield evolve(last, until=event.at)
            else:
                begun = evolve(begun, since=last.since)
        if begun:
            lasting[key] = begun, event.task
    for each, task in lasting.values():
        if each.until and each.until <= now:
            yield each
        # A task may be closed under its hold, and then nothing waits.
        elif task is None or task in open_tasks:
            yield evolve(each, until=None)


def _change(event: Event) -> tuple[object, Pause | None]:
    """Which pause it is about, and that pause if it begins or goes on."""
    told, at = event.detail.get, event.at
    if event.kind in (K.HELD, K.RESUMED):
        hold = Pause(HOLD, event.task or event.repository, told("reason"), at, parse_instant(told("until")))
        return (HOLD, event.task, hold.subject, told("name")), hold if event.kind is K.HELD else None
    if event.kind is K.QUOTA:
        reading = Reading(event.detail["kind"], event.detail["remaining"], at, until=parse_instant(told("until")))
        spent = Pause(Cause.QUOTA, reading.kind, None, at, lapses_at(reading))
        return (Cause.QUOTA, reading.kind), spent if is_exhausted(reading.remaining) else None
    if event.kind in (K.BREAKER_OPENED, K.BREAKER_CLOSED):
        paused = Pause(Cause.BREAKER, told("worker_kind"), None, at, None)
        return (Cause.BREAKER, paused.subject), paused if event.kind is K.BREAKER_OPENED else None
    # A breaker and a quota have their own events, which are logged with no `work` too.
    if event.detail["cause"] in (Cause.BREAKER, Cause.QUOTA):
        return None, None
    trouble = Pause(event.detail["cause"], told("subject"), told("problem"), parse_instant(told("since")) or at, None)
    return (trouble.cause, trouble.subject), trouble if event.kind is K.TROUBLE else None
