"""What a job's result, or its stream so far, adds to its figures."""

from collections.abc import Iterable

from attrs import evolve

from .._tasks import Delivery, Task, with_dispatch
from .._usage import Usage
from .result import JobResult


def charged(task: Task, dispatch: str, result: JobResult, others: Iterable[Task] = ()) -> Task:
    """No figure falls. What other jobs, of this task or of `others`, have counted of a session is left out."""
    if (job := task.dispatch(dispatch)) is None or job.status is Delivery.NOT_SENT:
        return task
    used = Usage(cost=result.cost, tokens=result.tokens)
    if metering := result._metering:
        jobs = (each for one in (task, *others) for life in one.lives for each in life.dispatches)
        counted = [session for each in jobs if each.id != dispatch for session in each.sessions]
        tallies = [each.after(counted) for each in metering.tallies]
        for alone, tally in zip(metering.tallies, tallies, strict=True):
            used -= alone.used - tally.used
        used, sessions = used.at_least(metering.reported), tuple(each.session for each in tallies)
        job = evolve(job, sessions=sessions, partial=metering.partial, denied=metering.denied)
    used = used.at_least(Usage(cost=job.cost, tokens=job.tokens))
    job = evolve(job, cost=used.cost, tokens=used.tokens)
    return evolve(with_dispatch(task, job), earlier=tuple(with_dispatch(each, job) for each in task.earlier))
