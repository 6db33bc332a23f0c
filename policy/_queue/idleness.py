"""When a worker that finds no job may end, and what it then has to say."""

from collections.abc import Callable, Sequence
from enum import StrEnum, auto

from .._readiness import Case, Facts, Reason, State, obstacles, situation
from .._tasks import JobState, Task, in_cycles, job_state, unpublished
from .selection import Selection, is_selected


class Idleness(StrEnum):
    # A job runs, or one will start by itself soon.
    BUSY = auto()
    # A task is stuck, or a breaker is open.
    TROUBLED = auto()
    WAITING = auto()
    DONE = auto()


def has_running_job(task: Task, facts: Facts, selection: Selection) -> bool:
    return is_selected(task, selection) and any(
        job_state(job, facts.free_leases, facts.now)[0] is JobState.RUNNING
        for job in task.dispatches
        if job.role in (selection.roles or [job.role]) and job.kind in (selection.kinds or [job.kind])
    )


def idleness(
    cases: Sequence[Case], jobs: Callable[[Task], Sequence[Case]], facts: Facts, selection: Selection
) -> Idleness:
    """`cases` are those of all open tasks, and `jobs` gives a task's jobs of the selection."""
    own = [case for case in cases if is_selected(case.task, selection)]
    waiting = [job for case in own for job in jobs(case.task)]
    if any(has_running_job(case.task, facts, selection) for case in own) or any(map(_goes_soon, waiting)):
        return Idleness.BUSY
    cycles = in_cycles({case.task.name: case.task for case in cases})
    paused = (kind for kind, breaker in facts.breakers.items() if breaker.paused_at)
    if any(kind in (selection.kinds or [kind]) for kind in paused):
        return Idleness.TROUBLED
    if any(situation(case, cycles).state is State.STUCK for case in own):
        return Idleness.TROUBLED
    return Idleness.WAITING if waiting or any(unpublished(case.task) for case in own) else Idleness.DONE


def _goes_soon(case: Case) -> bool:
    """Nothing is in its way but a retry's delay, or a breaker's first pause."""
    breakers = [case.facts.breakers.get(kind) for kind in case.eligible]
    first_pause = any(each and each.paused_at and not each.failed_trials for each in breakers)
    passing = (Reason.RETRY_DELAY, Reason.WORKER_KIND_FAILING) if first_pause else (Reason.RETRY_DELAY,)
    return all(check.reason in passing for check in obstacles(case))
