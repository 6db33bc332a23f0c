"""Spans from a store's or a foreman's records, by asking of each past time whether the task counted then."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import NamedTuple

from attrs import evolve

from .. import _capacity as capacity
from .._capacity import NO_WORK, Standing, TaskRecords
from .._names import role_of
from .._tasks import Delivery, Landing, Task, standing
from .history import TaskSpan, Unusable

TASK_BLIND_SPOTS = (
    "The store does not record when a dispatch was settled. One that was not sent is left out, and a task ends at "
    "its closure even if a dispatch was still unsettled.",
    "A task that left integration and entered it again is in integration from its last entry.",
)
RUN_BLIND_SPOTS = ("A run whose process died ends when the pool noticed that, and until then has no known end.",)
FOREMAN_BLIND_SPOTS = (
    "The foreman's files date only assignments and closures. Admissions, waits, runs and the limits that were in "
    "force are unseen, and so is how long a dispatch or an enrollment kept a closed task in flight.",
    "A task enters integration with its first assignment for it. If only its phase or a dispatch shows integration, "
    "that time is unseen.",
)


class _Stretch(NamedTuple):
    """A time in flight with no break."""

    started: datetime
    integration: datetime | None = None
    closed: datetime | None = None


def spans_of_task(task: Task) -> Iterator[TaskSpan | Unusable]:
    """A span for each time that the task was in flight, before and after any reopening, or one if it only waited."""
    for life in (*task.earlier, task):
        span = partial(TaskSpan, task=task.name, repository=life.repository)
        admitted = life.admissions[0].at if life.admissions else None
        stretches = _stretches((time, standing(_as_of(life, time))) for time in _times(life))
        for index, (started, integration, closed) in enumerate(stretches):
            yield span(
                admitted_at=admitted if index == 0 and admitted and admitted <= started else None,
                started_at=started,
                integration_at=integration,
                closed_at=closed,
                gated=_passed_the_gate(life, started),
            )
        if not stretches and admitted:
            closed = life.closures[-1].at if life.closures else None
            yield span(admitted_at=admitted, closed_at=closed and max(closed, admitted))
        elif not stretches:
            yield Unusable(task.name, "it was neither admitted nor started")


def spans_of_foreman_task(records: TaskRecords) -> Iterator[TaskSpan | Unusable]:
    if problem := _foreman_problem(records):
        yield Unusable(records.task, problem)
        return

    def standing_at(time: datetime) -> Standing:
        work = [each for each in records.assignments if each.at and each.at <= time]
        closures = [each for each in records.closures if each and each <= time]
        return capacity.standing(TaskRecords(records.task, assignments=work, closures=closures))

    times = _in_order([*(each.at for each in records.assignments), *records.closures])
    stretches = _stretches((time, standing_at(time)) for time in times)
    if not stretches:
        yield Unusable(records.task, "it was closed before any assignment")
    elif capacity.is_in_flight(records):
        stretches[-1] = stretches[-1]._replace(closed=None)
    span = partial(TaskSpan, task=records.task, repository=records.repository and records.repository.lower())
    for started, integration, closed in stretches:
        yield span(started_at=started, integration_at=integration, closed_at=closed)


def _stretches(standings: Iterable[tuple[datetime, Standing]]) -> list[_Stretch]:
    stretches: list[_Stretch] = []
    before = Standing.UNCOUNTED
    for time, now in standings:
        if now is before:
            continue
        if not before:
            stretches.append(_Stretch(time))
        if now:
            stretches[-1] = stretches[-1]._replace(integration=time if now is Standing.INTEGRATION else None)
        else:
            stretches[-1] = stretches[-1]._replace(closed=time)
        before = now
    return stretches


def _in_order(times: Iterable[datetime | None]) -> list[datetime]:
    return sorted(set(filter(None, times)))


def _times(life: Task) -> list[datetime]:
    dated = (life.dispatches, life.work, life.enrollments, life.closures, life.moves)
    ends = [each.resolved_at for each in life.enrollments] + [each.withdrawn_at for each in life.closures]
    return _in_order([*(each.at for kind in dated for each in kind), *ends, life.landing.review_since])


def _as_of(life: Task, time: datetime) -> Task:
    """The task as it stood at `time`. A dispatch has its final status throughout, so nothing counts for too long."""
    review = life.landing.review_since
    return Task(
        life.name,
        landing=Landing(review_since=review if review and review <= time else None),
        dispatches=tuple(each for each in life.dispatches if each.at <= time),
        work=tuple(each for each in life.work if each.at <= time),
        enrollments=tuple(
            evolve(each, resolved_at=None) if each.resolved_at and each.resolved_at > time else each
            for each in life.enrollments
            if each.at <= time
        ),
        closures=tuple(
            evolve(each, withdrawn_at=None) if each.withdrawn_at and each.withdrawn_at > time else each
            for each in life.closures
            if each.at <= time
        ),
        moves=tuple(each for each in life.moves if each.at <= time),
    )


def _passed_the_gate(life: Task, started: datetime) -> bool:
    """Whether its start was checked for capacity. An unsent job for another role may have held the slot already."""
    if (first := next((job for job in life.dispatches if job.at == started), None)) is None:
        return False
    before = (job for job in life.dispatches if job.status is Delivery.NOT_SENT and job.at < started)
    return all((job.role, job.fix_round) == (first.role, first.fix_round) for job in before)


def _foreman_problem(records: TaskRecords) -> str | None:
    work = [each for each in records.assignments if each.status not in NO_WORK]
    if not work:
        return "it has no assignment to date its start" if capacity.has_started(records) else "it never started"
    if not all(each.at for each in work):
        return "an assignment of the task has a missing, invalid or zone-less time"
    if not all(records.closures):
        return "a closure of the task has a missing, invalid or zone-less time"
    if not records.closures or capacity.is_closed(records):
        return None
    closed = _in_order(records.closures)[-1]
    developed = (each.at for each in work if each.status == "applied" and role_of(each.role) == "developer")
    reopened = any(time and time > closed for time in developed)
    return None if reopened else "whether it is closed is ambiguous: its newest closures or developer assignments tie"
