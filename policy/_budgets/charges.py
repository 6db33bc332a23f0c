"""What a task is charged: once for its start, and once for each job that may have been sent."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from .._amounts import billionths
from .._capacity import ANY_REPOSITORY
from .._config import Budget, Measure
from .._names import role_of
from .._tasks import REVIEW_LABEL, Delivery, Dispatch, JobOutcome, Task
from .._time import FOR_EVER, instant

# A shell's status for a command that a signal has ended.
_KILLED = range(129, 160)


class Charge(NamedTuple):
    """A job, or the start of a task, as budgets see it.

    Attributes:
        id: The job's, or the task's name with the number of its life.
        role: For a start, that of its first work.
        kind: None for work that was dispatched elsewhere.
        until: When it ended. For a job that is `out`, when it will be taken to have ended, or `FOR_EVER`.
        lease: If given, the job lasts past `until` for as long as this is held.
        cost: As reported, in billionths.
        final: Whether its figures stand, even if they are below the estimate.
    """

    id: str
    task: str
    repository: str | None
    role: str
    kind: str | None
    until: int
    is_start: bool = False
    out: bool = False
    lease: str | None = None
    cost: int | None = None
    tokens: int | None = None
    final: bool = False


def charges_of(task: Task) -> Iterator[Charge]:
    for number, life in enumerate(task.lives, 1):
        sent = [job for job in life.dispatches if job.status is not Delivery.NOT_SENT]
        firsts: list[tuple[datetime, str, str | None]] = [(job.at, job.role, job.kind) for job in sent[:1]]
        firsts += [(work.at, work.role, None) for work in life.work[:1]]
        firsts += [(at, REVIEW_LABEL, None) for at in [life.landing.review_since] if at]
        if firsts:
            at, role, kind = min(firsts, key=lambda first: instant(first[0]))
            yield Charge(f"{task.name} {number}", task.name, life.repository, role, kind, instant(at), is_start=True)
        yield from (_of_job(life, job, is_current=life is task) for job in sent)


def since_opened(task: Task) -> list[Charge]:
    """Those of its jobs since it was last closed. A closure that `sync` has withdrawn renews no budget."""
    closed = max((instant(each.at) for each in task.closures if each.withdrawn_at is None), default=-FOR_EVER)
    jobs = (job for job in task.dispatches if job.status is not Delivery.NOT_SENT and instant(job.at) > closed)
    return [_of_job(task, job, is_current=True) for job in jobs]


def _of_job(life: Task, job: Dispatch, *, is_current: bool) -> Charge:
    ends = [
        job.report.at if job.report else None,
        job.lost_at,
        *(each.at for each in life.closures if each.at > job.at),
    ]
    if not job.tracked and life.inputs.profile is None:
        ends.append(job.at)
    over, lease = min(map(instant, filter(None, ends)), default=FOR_EVER), None
    if job.end:
        until, out = instant(job.end.at), False
    elif attended := job.attended:
        # The queue records the end of each job of its own. Any other may lose its wrapper, and never get one.
        until, out = FOR_EVER if attended.queued and is_current else over, True
        lease = attended.lease if until < FOR_EVER else None
    else:
        until, out = min(over, instant(job.deadline) if job.deadline else FOR_EVER), over == FOR_EVER
    cost, tokens = None if job.cost is None else billionths(job.cost), job.tokens
    if job.end and job.end.outcome is JobOutcome.DEFERRED and not cost and not tokens and not job.partial:
        cost = tokens = 0
    about = (job.id, life.name, life.repository, job.role, job.kind)
    return Charge(*about, until, False, out, lease, cost, tokens, not out and not job.partial and _ended_by_itself(job))


def _ended_by_itself(job: Dispatch) -> bool:
    """One that was cut short may have used more than it could report."""
    if job.end is None:
        return job.report is not None
    is_cut_short = job.end.outcome is JobOutcome.FAILED and job.end.exit_status in _KILLED
    return job.end.outcome in (JobOutcome.SUCCEEDED, JobOutcome.FAILED, JobOutcome.DEFERRED) and not is_cut_short


def still_running(charge: Charge) -> Charge:
    """For one whose lease is not known to be free."""
    return charge if charge.lease is None else charge._replace(until=FOR_EVER)


def matches(budget: Budget, repository: str | None, role: str, kind: str | None) -> bool:
    return (
        budget.repository in (None, ANY_REPOSITORY, repository)
        and budget.role in (None, role, role_of(role))
        and budget.worker_kind in (None, kind)
    )


def scope_of(budget: Budget, repository: str | None) -> str:
    """The repository whose jobs count together, or the empty text for all."""
    return (repository or "") if budget.repository == ANY_REPOSITORY else budget.repository or ""


def lacks_figure(budget: Budget, scope: str, charge: Charge) -> bool:
    """Whether it has ended, and only the estimate stands for what it has used."""
    figure = {Measure.COST: charge.cost, Measure.TOKENS: charge.tokens}.get(budget.measure, 0)
    return figure is None and not charge.out and weight(budget, scope, charge) > 0


def weight(budget: Budget, scope: str, charge: Charge) -> int:
    """How much of the budget it takes while it is in the window, in `units`."""
    if charge.is_start != (budget.measure is Measure.STARTS) or scope_of(budget, charge.repository) != scope:
        return 0
    if not matches(budget, charge.repository, charge.role, charge.kind):
        return 0
    if budget.measure in (Measure.STARTS, Measure.JOBS):
        return int(charge.is_start or charge.out)
    if (figure := charge.cost if budget.measure is Measure.COST else charge.tokens) is None:
        return budget._estimate_units
    return figure if charge.final else max(figure, budget._estimate_units)
