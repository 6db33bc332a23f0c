"""All that a sentence needs in order to say why a task is stuck or waits."""

from datetime import datetime

from attrs import frozen

from .._capacity import Decision
from .._tasks import Dispatch, JobOutcome, Verdict, started_at
from .checks import Reason
from .facts import Case
from .limits import CAPACITY
from .moving import ROWS, obstacles_in
from .rows import Obstacle
from .state import Situation


@frozen(kw_only=True)
class Why:
    """A task's reason, with what is behind it.

    Attributes:
        reason: None if nothing is in its way.
        obstacles: Those of that reason. There are none if they lie in files that were not looked at.
        capacity: The decision, if that is the reason.
        job: If it is escalated or sits out a delay, its last job that did not pass.
        failures: How many attempts that job's role has used.
        escalated_at: When it was escalated, if that is the reason.
        has_started: Whether its age counts from its start, and not from when it became known.
    """

    reason: str | None = None
    obstacles: tuple[Obstacle, ...] = ()
    capacity: Decision | None = None
    job: Dispatch | None = None
    failures: int = 0
    escalated_at: datetime | None = None
    has_started: bool = False


def why_of(case: Case, found: Situation) -> Why:
    task, row = case.task, ROWS.get(found.reason or "")
    is_escalated = found.reason == Reason.TASK_EXCEPTION
    jobs = task.dispatches if is_escalated or found.reason == Reason.RETRY_DELAY else ()
    job = next(filter(_did_not_pass, reversed(jobs)), None)
    setback = task.setback(job.role) if job else None
    return Why(
        reason=found.reason,
        obstacles=tuple(obstacles_in(case, found)) if row and (case.probed or not row.probed) else (),
        capacity=case.capacity if row is CAPACITY else None,
        job=job,
        failures=setback.failures if setback else 0,
        escalated_at=task.moves[-1].at if is_escalated and task.moves else None,
        has_started=started_at(task) is not None,
    )


def _did_not_pass(job: Dispatch) -> bool:
    if job.report:
        return job.report.verdict is Verdict.BLOCKING
    return job.lost_at is not None or (job.end is not None and job.end.outcome is not JobOutcome.SUCCEEDED)
