"""The work of a task: dispatches, work recorded from elsewhere, and the workers attached to it."""

from collections.abc import Mapping
from datetime import datetime

from attrs import evolve
from returns.result import Result, Success

from .._amounts import Money, money_problem, parse_money, tokens_problem
from .._config import MAX_ROUNDS
from .._names import checked, role_name, role_problem
from .._refusal import Refusal, refuse, shown
from .admission import place
from .dispatch import Delivery, Dispatch, JobEnd, JobEvent, JobOutcome, Settlement
from .phases import advance
from .summary import starting_under
from .task import Enrollment, Task, Work, next_time

FIX_ROUND_MAX = 1_000_000

_SETTLEMENTS: Mapping[str, JobEvent] = {
    Delivery.SENT_BUT_NOT_STARTED: JobEvent.STALL,
    Delivery.APPLIED: JobEvent.APPLY,
    Delivery.NOT_SENT: JobEvent.WITHDRAW,
}


def check_job(role: str, fix_round: int) -> Result[str, Refusal]:
    if type(fix_round) is not int or not 0 <= fix_round <= FIX_ROUND_MAX:
        return refuse("invalid_fix_round", f"A round is from 0 to {FIX_ROUND_MAX:,}, not {shown(fix_round)}.")
    return checked("role", role, role_problem(role))


def find_dispatch(task: Task, id: str) -> Result[Dispatch, Refusal]:
    if dispatch := task.dispatch(id):
        return Success(dispatch)
    return refuse("unknown_dispatch", f"{shown(task.name)} has no dispatch {shown(id)}.")


def with_dispatch(task: Task, changed: Dispatch) -> Task:
    return evolve(task, dispatches=tuple([changed if job.id == changed.id else job for job in task.dispatches]))


def settle(
    task: Task, dispatch: str, status: Settlement, *, now: datetime, max_rounds: int = MAX_ROUNDS
) -> Result[Task, Refusal]:
    """Record what became of a dispatch. This checks no limit, since it has happened. A repeat changes nothing.

    Args:
        task: The task.
        dispatch: The dispatch's id.
        status: `applied` (the worker has it), `not_sent` (the job may be started again) or `sent_but_not_started`.
        now: The time, with a zone.
        max_rounds: That of `task_landing`, should a blocking report now begin a round.

    Returns:
        The task, or a refusal: `unknown_dispatch`, `invalid_status` or `dispatch_final`.
    """
    if status not in tuple(_SETTLEMENTS):
        return refuse(
            "invalid_status", f"The status must be applied, not_sent or sent_but_not_started, not {shown(status)}."
        )

    def change(job: Dispatch) -> Result[Task, Refusal]:
        if job.status == status:
            return Success(task)
        if not job.can(event := _SETTLEMENTS[status]):
            return refuse("dispatch_final", f"The dispatch {job.id} is {job.status}, which is final.")
        # Its command may have exited while it was not yet started.
        job = job.after(event)
        settled = with_dispatch(task, job.after(JobEvent.EXIT) if job.end and job.can(JobEvent.EXIT) else job)
        return Success(_dropped(settled, job, now, max_rounds) if status == Delivery.NOT_SENT else settled)

    return find_dispatch(task, dispatch).bind(change)


def confirm(task: Task, dispatch: str, *, now: datetime) -> Result[Task, Refusal]:
    """A job that is being sent has gone out. What its sender has recorded meanwhile stands."""
    return find_dispatch(task, dispatch).bind(
        lambda job: settle(task, dispatch, "applied", now=now) if job.status is Delivery.SENDING else Success(task)
    )


def give_up(task: Task, dispatch: str, *, now: datetime, max_rounds: int = MAX_ROUNDS) -> Result[Task, Refusal]:
    """Drop a job whose worker died, so that it can be started again. It may have run, so the task keeps its slot.

    Args:
        task: The task.
        dispatch: The job's dispatch id.
        now: The time, with a zone.
        max_rounds: That of `task_landing`, should a blocking report now begin a round.

    Returns:
        The task, or a refusal: `unknown_dispatch` or `already_reported`.
    """

    def lose(job: Dispatch) -> Result[Task, Refusal]:
        if job.report is not None and not job.attended:
            return refuse("already_reported", f"The job {job.id} has ended with its report, so it is not lost.")
        if job.is_dropped or job not in task.dispatches:
            return Success(task)
        if job.attended:
            job = evolve(job, end=JobEnd(JobOutcome.LOST, next_time(task, now)))
        return Success(with_dispatch(task, job) if job.report else drop(task, job, now, max_rounds))

    return find_dispatch(task, dispatch).bind(lose)


def spend(task: Task, dispatch: str, *, cost: Money | None = None, tokens: int | None = None) -> Result[Task, Refusal]:
    """Set what a job has used so far, in all. A figure that is left out stays as it was.

    Args:
        task: The task.
        dispatch: The job's dispatch id. The job may have ended long ago.
        cost: In the one currency of your budgets.
        tokens: Input, output and cache writes, without cache reads.

    Returns:
        The task, or a refusal: `unknown_dispatch`, `invalid_spending`, or `dispatch_final` if it was never sent.
    """
    if cost is not None and (problem := money_problem(cost)):
        return refuse("invalid_spending", f"The cost {problem}.")
    if tokens is not None and (problem := tokens_problem(tokens)):
        return refuse("invalid_spending", f"The tokens {problem}.")

    def note(job: Dispatch) -> Result[Task, Refusal]:
        if job.status is Delivery.NOT_SENT:
            return refuse("dispatch_final", f"The job {job.id} was never sent, so it has used nothing.")
        if job.end and (cost is not None or job.cost is None) and (tokens is not None or job.tokens is None):
            job = evolve(job, partial=False)
        job = evolve(
            job, cost=job.cost if cost is None else parse_money(cost), tokens=job.tokens if tokens is None else tokens
        )
        return Success(
            evolve(with_dispatch(task, job), earlier=tuple(with_dispatch(each, job) for each in task.earlier))
        )

    return find_dispatch(task, dispatch).bind(note)


def drop(task: Task, job: Dispatch, now: datetime, max_rounds: int = MAX_ROUNDS) -> Task:
    """The job was sent, and may be reserved again."""
    at = next_time(task, now)
    # Its alias went to its worker, so the next one is planned afresh.
    plan = tuple(each for each in task.plan if (each.role, each.fix_round) != (job.role, job.fix_round))
    lost = with_dispatch(evolve(task, plan=plan, last_at=at), job.after(JobEvent.DROP, lost_at=at))
    return _dropped(lost, job, now, max_rounds)


def _dropped(task: Task, job: Dispatch, now: datetime, max_rounds: int) -> Task:
    """A blocking verdict may have been waiting for this job to end."""
    return advance(end_enrollments(task, job.id, now), now, max_rounds)


def record(
    task: Task,
    *,
    role: str,
    now: datetime,
    repository: str | None = None,
    fix_round: int = 0,
    revision: int = 1,
    max_rounds: int = MAX_ROUNDS,
) -> Result[Task, Refusal]:
    """Note work that was dispatched elsewhere. It is counted, and never refused for capacity.

    Args:
        task: The task; `Task(name)` for a new one.
        role: Such as `developer` or `reviewer`.
        now: The time, with a zone.
        repository: Its `owner/name`, if that is known.
        fix_round: The round that the work belongs to; 0 is the first.
        revision: The number of the configuration in force.
        max_rounds: That of `task_landing`, should a blocking report now begin a round.

    Returns:
        The task, or a refusal of a bad role, round or repository.
    """
    at = next_time(task, now)
    return (
        check_job(role, fix_round)
        .bind(lambda _: place(starting_under(task, revision), repository))
        .map(lambda placed: evolve(placed, work=(*task.work, Work(role_name(role), fix_round, at)), last_at=at))
        # A developer's work reopens a closed task, and the reports that came in meanwhile then count.
        .map(lambda recorded: advance(recorded, now, max_rounds))
    )


def enroll(
    task: Task, enrollment: str, *, now: datetime, dispatch: str | None = None, revision: int = 1
) -> Result[Task, Refusal]:
    """Attach a worker. The task is in flight until the enrollment is resolved, even if it is closed.

    Args:
        task: The task.
        enrollment: A new id for the enrollment.
        now: The time, with a zone.
        dispatch: The job that the worker does.
        revision: The number of the configuration in force.

    Returns:
        The task, or the refusal `unknown_dispatch`.
    """
    at = next_time(task, now)
    enrollments = (*task.enrollments, Enrollment(enrollment, dispatch, at))
    enrolled = evolve(starting_under(task, revision), enrollments=enrollments, last_at=at)
    return Success(enrolled) if dispatch is None else find_dispatch(task, dispatch).map(lambda _: enrolled)


def resolve(task: Task, enrollment: str, *, now: datetime) -> Result[Task, Refusal]:
    """End an enrollment. A repeat changes nothing.

    Args:
        task: The task.
        enrollment: The enrollment's id.
        now: The time, with a zone.

    Returns:
        The task, or the refusal `unknown_enrollment`.
    """
    if not any(known.id == enrollment for life in task.lives for known in life.enrollments):
        return refuse("unknown_enrollment", f"{shown(task.name)} has no enrollment {shown(enrollment)}.")
    return Success(_end(task, [active for active in task.active_enrollments if active.id == enrollment], now))


def end_enrollments(task: Task, dispatch: str, now: datetime) -> Task:
    return _end(task, [active for active in task.active_enrollments if active.dispatch == dispatch], now)


def _end(task: Task, ending: list[Enrollment], now: datetime) -> Task:
    if not ending:
        return task
    at = next_time(task, now)
    enrollments = tuple(evolve(each, resolved_at=at) if each in ending else each for each in task.enrollments)
    return evolve(task, enrollments=enrollments, last_at=at)
