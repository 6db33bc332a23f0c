"""The end of a job from the queue: its report, or one more attempt, and what it says of its worker kind."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from attrs import Factory, evolve, frozen
from returns.pipeline import is_successful
from returns.result import Result

from .. import _tasks as tasks
from .._config import QueueSettings
from .._names import role_of
from .._readiness import INDEPENDENT_ROLES, Breaker, FailedAttempt
from .._refusal import Refusal
from .._tasks import Attendance, Dispatch, JobEnd, JobOutcome, Outcome, Setback, Task, Verdict, is_closed
from .._time import age_seconds
from .result import JobResult

DEFERRAL_SECONDS_MAX = 86_400

# The codes that the queue escalates with.
ATTEMPT_LIMIT = "attempt_limit"
DEFERRAL_LIMIT = "deferral_limit"
WORKER_BLOCKED = "worker_blocked"
CANCELLED = "cancelled"

FAILURES = frozenset({JobOutcome.FAILED, JobOutcome.TIMED_OUT, JobOutcome.LOST})
_NO_ATTEMPT = frozenset({JobOutcome.DEFERRED, JobOutcome.CANCELLED})


@frozen
class Ending:
    """How an attempt ended, as its wrapper saw it. `head` is the commit that the task's checkout is at."""

    outcome: JobOutcome
    exit_status: int | None = None
    problem: str | None = None
    result: JobResult = Factory(JobResult)
    head: str | None = None


class Ended(NamedTuple):
    """`breaker` is None if its kind has no failure left. `refunds` are the attempts that are to be given back."""

    task: Task
    breaker: Breaker | None
    refunds: Sequence[FailedAttempt] = ()


def ending_of(outcome: JobOutcome, exit_status: int, result: Result[JobResult, Refusal], head: str | None) -> Ending:
    """A result that cannot be read may have held a blocking verdict, so it never passes."""
    if is_successful(result):
        return Ending(outcome, exit_status, None, result.unwrap(), head)
    return Ending(
        JobOutcome.FAILED if outcome is JobOutcome.SUCCEEDED else outcome, exit_status, result.failure().message
    )


def unless_quota_is_spent(ending: Ending) -> Ending:
    """A failure for want of quota is none of the job's."""
    if ending.result.quota_spent and ending.outcome in FAILURES:
        problem = f"Its worker's quota is used up. {ending.problem or ''}".rstrip()
        return evolve(ending, outcome=JobOutcome.DEFERRED, problem=problem)
    return ending


def end_job(
    task: Task, job: Dispatch, ending: Ending, breaker: Breaker | None, settings: QueueSettings, now: datetime
) -> Ended:
    """A job that has ended already, as one that was given up, has no say but in what it has cost."""
    task = tasks.spend(task, job.id, cost=ending.result.cost, tokens=ending.result.tokens).value_or(task)
    if (attended := (job := task.dispatch(job.id) or job).attended) is None:
        return Ended(task, breaker)
    task = tasks.link(task, branch=ending.result.branch, pull_request=ending.result.pull_request).unwrap()
    is_trial = breaker is not None and breaker.trial == attended.lease
    if breaker is not None and is_trial:
        breaker = evolve(breaker, trial=None)
    if has_worked := ending.outcome is JobOutcome.SUCCEEDED:
        verdict = _verdict(attended, ending)
        if (problem := _against_success(task, job, verdict, ending.head)) is None:
            return Ended(_succeeded(task, job, attended, ending, verdict or Verdict.PASS, now), None)
        ending = evolve(ending, outcome=JobOutcome.FAILED, problem=problem)
    ending = unless_quota_is_spent(ending)
    task = _dropped(task, job, ending, now)
    # Also one that failed before it heard of its cancellation must not be tried again.
    if attended.cancelling:
        return Ended(_escalated(task, CANCELLED, now), breaker)
    if ending.outcome is JobOutcome.CANCELLED:
        return Ended(task, breaker)
    if has_worked and ending.outcome is JobOutcome.FAILED:
        # This failure says nothing against its kind.
        return Ended(_use_attempt(task, job, settings, now), breaker)
    if ending.outcome is JobOutcome.DEFERRED:
        # A spent quota pauses the whole kind, for days perhaps, so the task needs no delay and no limit of its own.
        task = task if ending.result.quota_spent and settings.breaker_seconds else _deferred(task, job, now)
        return Ended(task, evolve(breaker, paused_at=now) if breaker and is_trial else breaker)
    if breaker is not None and breaker.paused_at is not None:
        longer = evolve(breaker, paused_at=now, failed_trials=breaker.failed_trials + 1)
        return Ended(task, longer if is_trial else breaker)
    failures = (*(breaker.failures if breaker else ()), FailedAttempt(task.name, job.role))
    if len({each.task for each in failures}) < settings.breaker_tasks:
        return Ended(_use_attempt(task, job, settings, now), Breaker(kind=job.kind, failures=failures))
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


def feedback_for(task: Task, job: Dispatch) -> tuple[list[Dispatch], JobEnd | None]:
    """The jobs whose blocking reports this one must answer, and the end of its last attempt, if that failed."""
    blocking = [
        each
        for each in task.dispatches
        if each.report and each.report.verdict is Verdict.BLOCKING
        if each.fix_round == job.fix_round - 1 or (each.fix_round == job.fix_round and each.is_dropped)
    ]
    same = (each for each in reversed(task.dispatches) if (each.role, each.fix_round) == (job.role, job.fix_round))
    last = next((each.end for each in same if each.end and each.end.outcome not in _NO_ATTEMPT), None)
    return blocking, last if last and last.outcome in FAILURES else None


def _verdict(attended: Attendance, ending: Ending) -> Verdict | None:
    """If the result file and a report from inside disagree, the one that blocks holds."""
    said = {ending.result.verdict, attended.handed_in.verdict if attended.handed_in else None}
    return next((each for each in (Verdict.BLOCKING, Verdict.PASS) if each in said), None)


def _against_success(task: Task, job: Dispatch, verdict: Verdict | None, head: str | None) -> str | None:
    if verdict is None and role_of(job.role) in INDEPENDENT_ROLES:
        return f"A {job.role} must give a verdict, and it gave none."
    if head is None and tasks.needs_head(task, job.id, verdict or Verdict.PASS):
        return "It passed, but git cannot read the head of its checkout."
    return None


def _succeeded(
    task: Task, job: Dispatch, attended: Attendance, ending: Ending, verdict: Verdict, now: datetime
) -> Task:
    text, handed_in = ending.result.report, attended.handed_in
    file = handed_in.file if handed_in and text is None else tasks.stored_text(text or "")
    task = tasks.with_dispatch(task, _with_end(task, job, ending, now))
    task = tasks.report(task, job.id, file, verdict=verdict, now=now, head=ending.head).unwrap()
    if task.inputs.profile is not None or is_closed(task):
        return task
    if verdict is Verdict.BLOCKING:
        # With no profile there is no next round, so a retry runs this job again.
        return _escalated(tasks.drop(task, task.dispatch(job.id) or job, now), WORKER_BLOCKED, now)
    if attended.close_on == "exit" and task.link is None:
        return tasks.close(task, outcome=Outcome.MERGED, now=now).unwrap()
    return task


def _with_end(task: Task, job: Dispatch, ending: Ending, now: datetime) -> Dispatch:
    return evolve(job, end=JobEnd(ending.outcome, tasks.next_time(task, now), ending.exit_status, ending.problem))


def _dropped(task: Task, job: Dispatch, ending: Ending, now: datetime) -> Task:
    return tasks.drop(task, _with_end(task, job, ending, now), now)


def _use_attempt(task: Task, job: Dispatch, settings: QueueSettings, now: datetime) -> Task:
    if is_closed(task) or task.round != job.fix_round:
        return task
    had = task.setback(job.role)
    setback = Setback(role=job.role, failures=attempt_of(task, job.role), delays=had.delays + 1 if had else 1, at=now)
    task = tasks.with_setback(task, job.role, setback)
    if setback.failures < settings.max_attempts:
        return task
    if job.attendance and job.attendance.close_on:
        return tasks.close(task, outcome=Outcome.ABANDONED, now=now).unwrap()
    return _escalated(task, ATTEMPT_LIMIT, now)


def _deferred(task: Task, job: Dispatch, now: datetime) -> Task:
    if is_closed(task) or task.round != job.fix_round:
        return task
    had = task.setback(job.role) or Setback(role=job.role, failures=0, delays=0, at=now)
    since = had.deferred_since or now
    task = tasks.with_setback(task, job.role, evolve(had, delays=had.delays + 1, at=now, deferred_since=since))
    return _escalated(task, DEFERRAL_LIMIT, now) if age_seconds(since, now) >= DEFERRAL_SECONDS_MAX else task


def _escalated(task: Task, code: str, now: datetime) -> Task:
    """One that is closed, or escalated already, stays as it is."""
    return task if task.exception else tasks.escalate(task, code=code, now=now).value_or(task)
