"""The end of a job that wipgate runs: its last state, and what follows for its task and its worker kind."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

from attrs import evolve, field, frozen
from returns.pipeline import is_successful
from returns.result import Result

from .. import _tasks as tasks
from .._config import MAX_ROUNDS, QueueSettings
from .._names import role_of
from .._readiness import INDEPENDENT_ROLES, Breaker
from .._refusal import Refusal
from .._tasks import Attendance, CloseOn, Dispatch, JobEnd, JobEvent, JobOutcome, Outcome, Task, Verdict, is_closed
from .._workspace import Accepted, Fault, Rejected
from .attempts import (
    DEFERRAL_LIMIT,
    TRIAL_LIMIT,
    Ended,
    abandoned,
    deferred,
    escalated,
    failed,
    interrupted,
    is_to_blame,
    suspecting,
    use_attempt,
)
from .result import JobResult, RefusedResult
from .spending import charged

# The codes that the queue escalates with.
CANCELLED = "cancelled"
AGENT_DID_NOT_EXIT = "agent_did_not_exit"

FAILURES = frozenset({JobOutcome.FAILED, JobOutcome.TIMED_OUT, JobOutcome.LOST})


def _outcome(name: JobOutcome | str) -> JobOutcome:
    return JobOutcome(name)


@frozen
class Ending:
    """How a job has ended, as the one who ran it saw it.

    Attributes:
        outcome: "succeeded", "failed", "timed_out", "lost", "deferred" or "cancelled".
        exit_status: Its command's, if it had one.
        problem: In words, how it failed.
        result: What it said of itself.
        head: The commit that its task's checkout is at, if it has one.
        rejected: Whether it failed only by a check of what it left or needed, which says nothing against its kind.
        did_not_exit: Whether its agent gave a successful final event, and then had to be ended.
    """

    outcome: JobOutcome = field(converter=_outcome)
    exit_status: int | None = field(default=None, kw_only=True)
    problem: str | None = field(default=None, kw_only=True)
    result: JobResult = field(factory=JobResult, kw_only=True)
    head: str | None = field(default=None, kw_only=True)
    rejected: bool = field(default=False, kw_only=True)
    did_not_exit: bool = field(default=False, kw_only=True)
    # Its agent's last words, which are the report of a success that has given none.
    _last_message: str = field(default="", kw_only=True, repr=False)


def check_close_on(close_on: CloseOn | None) -> CloseOn | None:
    if close_on not in (None, "failure", "exit"):
        raise ValueError(f"close_on must be 'failure' or 'exit', not {close_on!r}.")
    return close_on


def ending_of(outcome: JobOutcome, exit_status: int, result: Result[JobResult, Refusal]) -> Ending:
    """A result that cannot be read may have held a blocking verdict, so it never passes."""
    if is_successful(result):
        return Ending(outcome, exit_status=exit_status, result=result.unwrap())
    refusal = result.failure()
    return Ending(
        JobOutcome.FAILED if outcome is JobOutcome.SUCCEEDED else outcome,
        exit_status=exit_status,
        problem=refusal.message,
        result=refusal.figures if isinstance(refusal, RefusedResult) else JobResult(),
        rejected=outcome is JobOutcome.SUCCEEDED,
    )


def with_default_report(ending: Ending, job: Dispatch | None) -> Ending:
    attended = job.attended if job else None
    has_none = attended and attended.queued and not attended.handed_in and not ending.result.report
    if has_none and ending._last_message and ending.outcome is JobOutcome.SUCCEEDED:
        return evolve(ending, result=evolve(ending.result, report=ending._last_message))
    return ending


def unless_quota_is_spent(ending: Ending) -> Ending:
    """A failure for want of quota is none of the job's."""
    if ending.result.quota_spent and ending.outcome in FAILURES:
        problem = f"Its worker's quota is used up. {ending.problem or ''}".rstrip()
        return evolve(ending, outcome=JobOutcome.DEFERRED, problem=problem)
    return ending


def unless_task_is_to_blame(task: Task, job: Dispatch, ending: Ending, now: datetime) -> Ending:
    """Where others succeed, a spent quota that names no reset is the task's own failure, as for too long a context."""
    is_doubted = job.runs_from_queue and ending.outcome is not JobOutcome.SUCCEEDED and not _knows_reset(ending, now)
    if ending.result.quota_spent and is_doubted and is_to_blame(task, job.role):
        return evolve(ending, result=evolve(ending.result, quota_spent=False, quota_until=None))
    return ending


def _knows_reset(ending: Ending, now: datetime) -> bool:
    return ending.result.quota_until is not None and now < ending.result.quota_until


def end_job(
    task: Task,
    job: Dispatch,
    ending: Ending,
    breaker: Breaker | None,
    settings: QueueSettings,
    now: datetime,
    others: Iterable[Task] = (),
    max_rounds: int = MAX_ROUNDS,
) -> Ended:
    """A job that has ended already, as one that was given up, has no say but in what it has cost."""
    task = charged(task, job.id, ending.result, others)
    if (attended := (job := task.dispatch(job.id) or job).attended) is None or job not in task.dispatches:
        return Ended(task, breaker)
    if task.workspace is None:
        task = tasks.link(task, branch=ending.result.branch, pull_request=ending.result.pull_request).unwrap()
    ending = unless_quota_is_spent(_judged(task, job, attended, ending))
    task = _ended(task, job, attended, ending, now, max_rounds)
    if not attended.queued:
        # Whoever asked for the job by name tries it again, or not.
        return Ended(_closed_on(task, attended, ending, now), breaker)
    is_trial = breaker is not None and breaker.trial == attended.lease
    if breaker is not None and is_trial:
        breaker = evolve(breaker, trial=None)
    match ending.outcome:
        case JobOutcome.SUCCEEDED:
            blamed = breaker.everyone if breaker else ()
            return Ended(_followed_up(task, job, attended, ending, now), None, blamed=blamed)
        case _ if attended.cancelling:
            # Also one that failed before it heard of its cancellation must not be tried again.
            return Ended(escalated(task, CANCELLED, now), breaker)
        case JobOutcome.TIMED_OUT if ending.did_not_exit:
            # Its work may be done, and must not be paid for again.
            return Ended(escalated(task, AGENT_DID_NOT_EXIT, now), breaker)
        case JobOutcome.CANCELLED:
            return Ended(interrupted(task, job, now, DEFERRAL_LIMIT), breaker)
        case JobOutcome.DEFERRED:
            breaker = evolve(breaker, paused_at=now) if breaker and is_trial else breaker
            if not ending.result.quota_spent:
                return Ended(deferred(task, job, now), breaker)
            # A reset that is named is believed once. After that, as with none, another task tries first.
            is_believed = _knows_reset(ending, now) and task.setback(job.role) is None
            breaker = breaker if is_believed else suspecting(breaker, task, job)
            return Ended(interrupted(task, job, now, TRIAL_LIMIT), breaker)
        case _ if ending.rejected:
            return Ended(use_attempt(task, job, settings, now), breaker)
    return failed(task, job, breaker, settings, now, is_trial=is_trial)


def _verdict(attended: Attendance, ending: Ending) -> Verdict | None:
    """If the result file and a report from inside disagree, the one that blocks holds."""
    said = {ending.result.verdict, attended.handed_in.verdict if attended.handed_in else None}
    return next((each for each in (Verdict.BLOCKING, Verdict.PASS) if each in said), None)


def passes(job: Dispatch, ending: Ending) -> bool:
    """Whether a developer's job, as the record has it now, is about to pass."""
    attended = job.attended
    return ending.outcome is JobOutcome.SUCCEEDED and bool(attended and _verdict(attended, ending) != Verdict.BLOCKING)


def rejected(ending: Ending, problem: str) -> Ending:
    return evolve(ending, outcome=JobOutcome.FAILED, problem=problem, rejected=True)


def after_commit(job: Dispatch, ending: Ending, found: Accepted | Rejected) -> Ending:
    """Of a developer who has passed, once git has looked at its files."""
    if isinstance(found, Accepted):
        return evolve(ending, head=found.head)
    if found.fault is not Fault.NOTHING:
        return rejected(ending, found.feedback)
    # In a later round the developer may disagree with what it was asked for, which a person must settle.
    if job.fix_round:
        return evolve(ending, problem="It changed nothing.", result=evolve(ending.result, verdict=Verdict.BLOCKING))
    return rejected(ending, "It passed, but changed nothing.")


def unprepared(problem: str, *, may_pass: bool) -> Ending:
    """Of a job whose command was not run. What `may_pass` with time, as a forge's outage, uses no attempt."""
    free = Ending(JobOutcome.DEFERRED, problem=problem, result=JobResult(cost=Decimal(0), tokens=0))
    return free if may_pass else rejected(free, problem)


def _judged(task: Task, job: Dispatch, attended: Attendance, ending: Ending) -> Ending:
    """The end of a job from the queue is its report too, so a success must have what a report needs."""
    if ending.outcome is not JobOutcome.SUCCEEDED or not attended.queued:
        return ending
    if (verdict := _verdict(attended, ending)) is None and role_of(job.role) in INDEPENDENT_ROLES:
        problem = f"A {job.role} must give a verdict, and it gave none."
    elif ending.head is None and tasks.needs_head(task, job.id, verdict or Verdict.PASS):
        problem = "It passed, but git cannot read the head of its checkout."
    else:
        return ending
    return rejected(ending, problem)


def _ended(task: Task, job: Dispatch, attended: Attendance, ending: Ending, now: datetime, max_rounds: int) -> Task:
    """The job in its last state. One that has reported while its command went on keeps that."""
    job = evolve(job, end=JobEnd(ending.outcome, at := tasks.next_time(task, now), ending.exit_status, ending.problem))
    if ending.outcome is JobOutcome.SUCCEEDED and attended.queued:
        text, handed_in = ending.result.report, attended.handed_in
        file = handed_in.file if handed_in and text is None else tasks.stored_text(text or "")
        verdict = _verdict(attended, ending) or Verdict.PASS
        task = tasks.with_dispatch(task, job)
        return tasks.report(
            task, job.id, file, verdict=verdict, now=now, head=ending.head, max_rounds=max_rounds
        ).unwrap()
    if ending.outcome is not JobOutcome.SUCCEEDED and job.report is None:
        return tasks.drop(task, job, now, max_rounds)
    return tasks.with_dispatch(evolve(task, last_at=at), job.after(JobEvent.EXIT) if job.can(JobEvent.EXIT) else job)


def _followed_up(task: Task, job: Dispatch, attended: Attendance, ending: Ending, now: datetime) -> Task:
    """After a success. A task with a profile has moved on by its report."""
    if is_closed(task) or (task.inputs.profile is not None and not tasks.awaits_landing(task)):
        return task
    if _verdict(attended, ending) is Verdict.BLOCKING:
        # With no profile there is no next round, so a retry runs this job again.
        return escalated(tasks.drop(task, task.dispatch(job.id) or job, now), tasks.WORKER_BLOCKED, now)
    return task if task.link else _closed_on(task, attended, ending, now)


def _closed_on(task: Task, attended: Attendance, ending: Ending, now: datetime) -> Task:
    has_failed = ending.outcome is not JobOutcome.SUCCEEDED
    if is_closed(task) or attended.close_on not in (("failure", "exit") if has_failed else ("exit",)):
        return task
    return abandoned(task, now) if has_failed else tasks.with_closure(task, Outcome.MERGED, now)
