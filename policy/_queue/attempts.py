"""Whose fault a failure is: its task's, which uses an attempt, or its worker kind's, which is paused.

One failure cannot tell. So each kind's breaker remembers the tasks that have failed since its last success. If enough
of them gather, the kind is taken to be down and they are excused. If a success comes, it works, and they are to blame.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from attrs import evolve

from .. import _tasks as tasks
from .._config import MAX_ROUNDS, QueueSettings
from .._readiness import Breaker, FailedAttempt
from .._tasks import ClosureCause, Dispatch, Outcome, Setback, Task, is_closed
from .._time import age_seconds

# How long a job may go on ending in ways that use no attempt.
FREE_SECONDS_MAX = 86_400
# So many interruptions in a row may be chance, however far apart.
INTERRUPTIONS_BY_CHANCE = 3

# The codes that the queue escalates with.
ATTEMPT_LIMIT = "attempt_limit"
DEFERRAL_LIMIT = "deferral_limit"
TRIAL_LIMIT = "trial_limit"


class Ended(NamedTuple):
    """`breaker` is None if its kind has no failure left. `refunds` get an attempt back, and `blamed` are to blame."""

    task: Task
    breaker: Breaker | None
    refunds: Sequence[FailedAttempt] = ()
    blamed: Sequence[FailedAttempt] = ()


def failed(
    task: Task, job: Dispatch, breaker: Breaker | None, settings: QueueSettings, now: datetime, *, is_trial: bool
) -> Ended:
    breaker = breaker or Breaker(kind=job.kind)
    if is_trial:
        breaker = evolve(breaker, paused_at=now, failed_trials=breaker.failed_trials + 1)
    if is_to_blame(task, job.role):
        return Ended(use_attempt(task, job, settings, now), suspecting(breaker, task, job))
    if breaker.paused_at is not None:
        return Ended(deferred(task, job, now, TRIAL_LIMIT), suspecting(breaker, task, job))
    failures = (*breaker.failures, FailedAttempt(task.name, job.role))
    if len({each.task for each in failures}) < settings.breaker_tasks:
        return Ended(use_attempt(task, job, settings, now), evolve(breaker, failures=failures))
    opened = Breaker(kind=job.kind, paused_at=now, suspects=evolve(breaker, failures=failures).everyone)
    return Ended(_set_back(task, job, _next_setback(task, job, now)), opened, breaker.failures)


def suspecting(breaker: Breaker | None, task: Task, job: Dispatch) -> Breaker:
    breaker, suspect = breaker or Breaker(kind=job.kind), FailedAttempt(task.name, job.role)
    return breaker if suspect in breaker.suspects else evolve(breaker, suspects=(*breaker.suspects, suspect))


def is_to_blame(task: Task, role: str | None) -> bool:
    return (setback := task.setback(role)) is not None and setback.to_blame


def blame(task: Task, role: str, now: datetime, max_rounds: int = MAX_ROUNDS) -> Task:
    """Its kind works. One that was escalated while that was in doubt goes on, and from now on uses its attempts."""
    # One that has used its attempts must be marked too, or another kind's breaker could give it one back.
    awaits_a_person = task.exception not in (None, TRIAL_LIMIT, ATTEMPT_LIMIT)
    if is_closed(task) or awaits_a_person or (setback := task.setback(role)) is None or setback.to_blame:
        return task
    blamed = tasks.with_setback(task, role, evolve(setback, to_blame=True, deferred_since=None))
    return tasks.release(blamed, now, max_rounds) if task.exception == TRIAL_LIMIT else blamed


def refund(task: Task, role: str, now: datetime, max_rounds: int = MAX_ROUNDS) -> Task:
    """Give one attempt back, and with it the task, if that was its last."""
    if is_closed(task) or (setback := task.setback(role)) is None or not setback.failures or setback.to_blame:
        return task
    less = evolve(setback, failures=setback.failures - 1, delays=setback.delays - 1)
    refunded = tasks.with_setback(task, role, less)
    # The limit may have been reached by the role beside it.
    if task.exception != ATTEMPT_LIMIT or any(each.failures > less.failures for each in refunded.setbacks):
        return refunded
    return tasks.release(refunded, now, max_rounds)


def begin_trial(breaker: Breaker, lease: str | None, now: datetime) -> Breaker:
    """Of a job that is not attended no end will be heard, so the next trial comes after another pause."""
    return evolve(breaker, trial=lease) if lease else evolve(breaker, paused_at=now)


def resumed(breaker: Breaker | None) -> Breaker | None:
    """Closed by a person. Its suspects still wait for a success."""
    return Breaker(kind=breaker.kind, suspects=breaker.suspects) if breaker and breaker.suspects else None


def attempt_of(task: Task, role: str) -> int:
    return 1 + (setback.failures if (setback := task.setback(role)) else 0)


def is_last_chance(task: Task, role: str, settings: QueueSettings) -> bool:
    """Whether one more failure like its last would close it as abandoned."""
    attendance = next((each.attendance for each in reversed(task.dispatches) if each.role == role), None)
    return attendance is not None and bool(attendance.close_on) and attempt_of(task, role) >= settings.max_attempts


def use_attempt(task: Task, job: Dispatch, settings: QueueSettings, now: datetime) -> Task:
    if _has_gone_on(task, job):
        return task
    setback = evolve(_next_setback(task, job, now), failures=attempt_of(task, job.role), deferred_since=None)
    task = _set_back(task, job, setback)
    if setback.failures < settings.max_attempts:
        return task
    if job.attendance and job.attendance.close_on:
        return abandoned(task, now)
    return escalated(task, ATTEMPT_LIMIT, now)


def deferred(task: Task, job: Dispatch, now: datetime, code: str = DEFERRAL_LIMIT) -> Task:
    """An end that uses no attempt still has a delay, and after a day of such ends the task is escalated."""
    if _has_gone_on(task, job):
        return task
    setback = _next_setback(task, job, now)
    since = min(setback.deferred_since or now, now)
    task = _set_back(task, job, evolve(setback, deferred_since=since))
    return escalated(task, code, now) if age_seconds(since, now) >= FREE_SECONDS_MAX else task


def interrupted(task: Task, job: Dispatch, now: datetime, code: str) -> Task:
    """By a stop or a spent quota. The first has no delay, and only one that keeps coming counts as a deferral."""
    setback = _next_setback(task, job, now)
    if setback.delays >= INTERRUPTIONS_BY_CHANCE:
        return deferred(task, job, now, code)
    return _set_back(task, job, setback if task.setback(job.role) else evolve(setback, delays=0))


def abandoned(task: Task, now: datetime) -> Task:
    """An open task, whose job was to close it by failing."""
    return tasks.with_closure(task, Outcome.ABANDONED, now, cause=ClosureCause.JOB_FAILED)


def escalated(task: Task, code: str, now: datetime) -> Task:
    """One that is closed, or escalated already, stays as it is."""
    return task if task.exception else tasks.escalate(task, code=code, now=now).value_or(task)


def _next_setback(task: Task, job: Dispatch, now: datetime) -> Setback:
    had = task.setback(job.role) or Setback(role=job.role, failures=0, delays=0, at=now)
    return evolve(had, delays=had.delays + 1, at=now)


def _set_back(task: Task, job: Dispatch, setback: Setback) -> Task:
    return task if _has_gone_on(task, job) else tasks.with_setback(task, job.role, setback)


def _has_gone_on(task: Task, job: Dispatch) -> bool:
    return is_closed(task) or task.round != job.fix_round
