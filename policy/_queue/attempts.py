"""What a failure costs: one of its task's attempts, or a pause of its worker kind."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from attrs import evolve

from .. import _tasks as tasks
from .._config import QueueSettings
from .._readiness import Breaker, FailedAttempt
from .._tasks import Dispatch, Outcome, Setback, Task, is_closed
from .._time import age_seconds

DEFERRAL_SECONDS_MAX = 86_400

# The codes that the queue escalates with.
ATTEMPT_LIMIT = "attempt_limit"
DEFERRAL_LIMIT = "deferral_limit"


class Ended(NamedTuple):
    """`breaker` is None if its kind has no failure left. `refunds` are the attempts that are to be given back."""

    task: Task
    breaker: Breaker | None
    refunds: Sequence[FailedAttempt] = ()


def failed(
    task: Task, job: Dispatch, breaker: Breaker | None, settings: QueueSettings, now: datetime, *, is_trial: bool
) -> Ended:
    if breaker is not None and breaker.paused_at is not None:
        longer = evolve(breaker, paused_at=now, failed_trials=breaker.failed_trials + 1)
        return Ended(task, longer if is_trial else breaker)
    failures = (*(breaker.failures if breaker else ()), FailedAttempt(task.name, job.role))
    if len({each.task for each in failures}) < settings.breaker_tasks:
        return Ended(use_attempt(task, job, settings, now), Breaker(kind=job.kind, failures=failures))
    return Ended(task, Breaker(kind=job.kind, paused_at=now), failures[:-1])


def refund(task: Task, role: str, now: datetime) -> Task:
    """Give one attempt back, and with it the task, if that was its last."""
    if is_closed(task) or (setback := task.setback(role)) is None or not setback.failures:
        return task
    less = evolve(setback, failures=setback.failures - 1, delays=setback.delays - 1)
    refunded = tasks.with_setback(task, role, less if less.delays else None)
    # The limit may have been reached by the role beside it.
    if task.exception != ATTEMPT_LIMIT or any(each.failures > less.failures for each in refunded.setbacks):
        return refunded
    return evolve(tasks.retry(refunded, now=now).unwrap(), setbacks=refunded.setbacks)


def begin_trial(breaker: Breaker, lease: str | None, now: datetime) -> Breaker:
    """Of a job that is not attended no end will be heard, so the next trial comes after another pause."""
    return evolve(breaker, trial=lease) if lease else evolve(breaker, paused_at=now)


def attempt_of(task: Task, role: str) -> int:
    return 1 + (setback.failures if (setback := task.setback(role)) else 0)


def use_attempt(task: Task, job: Dispatch, settings: QueueSettings, now: datetime) -> Task:
    if is_closed(task) or task.round != job.fix_round:
        return task
    had = task.setback(job.role)
    setback = Setback(role=job.role, failures=attempt_of(task, job.role), delays=had.delays + 1 if had else 1, at=now)
    task = tasks.with_setback(task, job.role, setback)
    if setback.failures < settings.max_attempts:
        return task
    if job.attendance and job.attendance.close_on:
        return tasks.close(task, outcome=Outcome.ABANDONED, now=now).unwrap()
    return escalated(task, ATTEMPT_LIMIT, now)


def deferred(task: Task, job: Dispatch, now: datetime) -> Task:
    if is_closed(task) or task.round != job.fix_round:
        return task
    had = task.setback(job.role) or Setback(role=job.role, failures=0, delays=0, at=now)
    since = had.deferred_since or now
    task = tasks.with_setback(task, job.role, evolve(had, delays=had.delays + 1, at=now, deferred_since=since))
    return escalated(task, DEFERRAL_LIMIT, now) if age_seconds(since, now) >= DEFERRAL_SECONDS_MAX else task


def escalated(task: Task, code: str, now: datetime) -> Task:
    """One that is closed, or escalated already, stays as it is."""
    return task if task.exception else tasks.escalate(task, code=code, now=now).value_or(task)
