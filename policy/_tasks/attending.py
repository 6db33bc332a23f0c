"""Jobs that wipgate runs itself: what can be known of them, when they must stop, and how they end."""

from collections.abc import Collection
from datetime import datetime, timedelta
from enum import StrEnum, auto

from attrs import evolve
from returns.result import Result, Success

from .._leases import ProcessId, Stop
from .._refusal import Refusal, refuse
from .._time import age_seconds
from .dispatch import Attendance, Delivery, Dispatch, JobEvent, JobOutcome
from .jobs import confirm, find_dispatch, with_dispatch
from .summary import outcome
from .task import Outcome, Task

DEFER_STATUS = 75
# A wrapper needs a moment to end its command. Only after this is it taken not to be doing so.
ENDING_SECONDS = 60
# A longer time limit is as good as none, and would not fit a date.
SECONDS_MAX = 1e9


class JobState(StrEnum):
    """What is known of a job.

    Attributes:
        RUNNING: Its lease is held.
        UNATTENDED: It was sent by other means, and nobody knows.
        OVERDUE: It is unattended, and past its deadline.
        ENDED: It has an outcome.
    """

    RUNNING = auto()
    UNATTENDED = auto()
    OVERDUE = auto()
    ENDED = auto()


def job_state(job: Dispatch, free_leases: Collection[str], now: datetime) -> tuple[JobState, JobOutcome | None]:
    if job.end:
        return JobState.ENDED, job.end.outcome
    if (attended := job.attended) and attended.lease is not None:
        return (JobState.ENDED, JobOutcome.LOST) if attended.lease in free_leases else (JobState.RUNNING, None)
    if job.report:
        return JobState.ENDED, JobOutcome.SUCCEEDED
    if job.is_dropped:
        return JobState.ENDED, JobOutcome.CANCELLED if job.status is Delivery.NOT_SENT else JobOutcome.LOST
    return JobState.OVERDUE if job.deadline and now > job.deadline else JobState.UNATTENDED, None


def is_lost(job: Dispatch, free_leases: Collection[str]) -> bool:
    return (attended := job.attended) is not None and attended.lease in free_leases


def is_overdue(job: Dispatch, now: datetime) -> bool:
    """A job that wipgate runs is overdue only if nobody has ended it, as when its wrapper was killed."""
    return job.deadline is not None and age_seconds(job.deadline, now) > (ENDING_SECONDS if job.attended else 0)


def must_stop(task: Task, job: Dispatch) -> bool:
    """Whether the command of an attended job must be ended."""
    if job.attendance is None:
        return False
    # One that was given up may be started again, and two must not run at once.
    unwanted = job.is_dropped or outcome(task) is Outcome.ABANDONED or is_too_late(task, job)
    return job.attendance.cancelling or (job.attendance.queued and unwanted)


def is_too_late(task: Task, job: Dispatch) -> bool:
    """Whether a developer was at work on a request that was merged without it.

    The job that opens a request may merge it too, and so is never too late.
    """
    if job.attendance is None or job.role != "developer" or outcome(task) is not Outcome.MERGED:
        return False
    in_review = task.landing.review_since
    corrects = job.fix_round > 0 or (in_review is not None and in_review < job.at)
    return corrects and (job.end is None or job.end.at > (task.landing.merged_at or task.closures[-1].at))


def outcome_of_command(stop: Stop | None, exit_status: int, *, queued: bool, told_to_end: bool = False) -> JobOutcome:
    """If its wrapper was `told_to_end` and passed that on, a failure is not the command's own."""
    if stop is not None:
        return JobOutcome.TIMED_OUT if stop is Stop.DEADLINE else JobOutcome.CANCELLED
    if exit_status and told_to_end:
        return JobOutcome.CANCELLED
    if exit_status == DEFER_STATUS and queued:
        return JobOutcome.DEFERRED
    return JobOutcome.FAILED if exit_status else JobOutcome.SUCCEEDED


def outcome_of_orphan(task: Task, job: Dispatch, now: datetime, *, lease_is_free: bool) -> JobOutcome:
    """Of a job that another has ended, after its wrapper's death."""
    if must_stop(task, job):
        return JobOutcome.CANCELLED
    ran_too_long = not lease_is_free and job.deadline is not None and now >= job.deadline
    return JobOutcome.TIMED_OUT if ran_too_long else JobOutcome.LOST


def deadline_of(seconds_max: float | None, now: datetime) -> datetime | None:
    return None if seconds_max is None else now + timedelta(seconds=min(seconds_max, SECONDS_MAX))


def attend(task: Task, attendance: Attendance | None, deadline: datetime | None, status: Delivery) -> Task:
    """Complete the job that has just been reserved, which is the task's last."""
    job = evolve(task.dispatches[-1], attendance=attendance, deadline=deadline)
    if status is not Delivery.RESERVED:
        job = job.after(JobEvent.LAUNCH if status is Delivery.SENDING else JobEvent.APPLY)
    return evolve(task, dispatches=(*task.dispatches[:-1], job))


def note_spawn(task: Task, dispatch: str, command: ProcessId | None, *, now: datetime) -> Result[Task, Refusal]:
    """The job has gone out. With its process noted, others can end it after the wrapper's death."""
    if (job := task.dispatch(dispatch)) and (attended := job.attended) and job in task.dispatches:
        task = with_dispatch(task, evolve(job, attendance=evolve(attended, command=command)))
    return confirm(task, dispatch, now=now)


def cancel(task: Task, dispatch: str) -> Result[Task, Refusal]:
    """Ask an attended job to end. One that has ended stays as it is."""

    def ask(job: Dispatch) -> Result[Task, Refusal]:
        if (attended := job.attended) and job in task.dispatches:
            return Success(with_dispatch(task, evolve(job, attendance=evolve(attended, cancelling=True))))
        if not job.is_out:
            return Success(task)
        return refuse("job_unattended", f"wipgate does not run the job {job.id}. End its worker, and give it up.")

    return find_dispatch(task, dispatch).bind(ask)
