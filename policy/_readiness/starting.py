"""Reserving a job, and the last check before it is sent."""

from enum import StrEnum
from typing import Any

from attrs import evolve
from returns.result import Result, Success

from .._config import max_rounds_of
from .._names import role_name, role_of
from .._refusal import Refusal, refuse, shown
from .._tasks import (
    Delivery,
    Dispatch,
    DispatchState,
    JobEvent,
    Phase,
    PlannedJob,
    Step,
    StepStatus,
    Task,
    check_job,
    find_dispatch,
    is_closed,
    next_time,
    phase,
    phase_roles,
    revision_of,
    settle,
    standing,
    with_dispatch,
)
from .checks import goes_ahead, retry_at
from .facts import Case, Facts, case_of
from .item import Item, judge
from .workers import best_kind, check_worker, is_independent


class LaunchReason(StrEnum):
    """Why a launch refuses, beside the checks."""

    DISPATCH_NOT_RESERVED = "dispatch_not_reserved"
    WORKER_NOT_INDEPENDENT = "worker_not_independent"


_STATUSES = {Phase.COMPLETE: StepStatus.COMPLETE, Phase.EXCEPTION: StepStatus.EXCEPTION}


def start(
    task: Task,
    facts: Facts,
    *,
    dispatch: str,
    role: str | None = None,
    fix_round: int = 0,
    replan: bool = False,
    revision: int = 1,
) -> Result[tuple[Task, Step], Refusal]:
    """Reserve a job of the task, exactly when `assess` says that a start would go ahead.

    Args:
        task: An admitted task.
        facts: The same as for `assess`.
        dispatch: A new id for the job.
        role: The job's role, for a task with no profile. By default it is the phase's next.
        fix_round: The job's round, for a task with no profile. 0 is the round that the task is in.
        replan: Choose the worker kinds anew.
        revision: The number of `facts.config`, which the task keeps while it is in flight.

    Returns:
        The task to save and the `Step`, which is true if the job was reserved. Or a refusal: "duplicate_dispatch",
        "wrong_caller", "role_refused", "task_not_started", "has_workspace", or that of a malformed role or round.
    """
    if task.workspace and not is_closed(task):
        words = "has a workspace, so only the queue gives out its jobs: to a worker that has workspaces."
        return refuse("has_workspace", f"{shown(task.name)} {words}")
    if replan:
        task = evolve(task, plan=())
    return _asked(task, role, fix_round).bind(
        lambda asked: reserve(case_of(task, facts, asked), dispatch, revision, whole_phase=asked is None)
    )


def reserve(
    case: Case, dispatch: str, revision: int, *, whole_phase: bool = True
) -> Result[tuple[Task, Step], Refusal]:
    task, item = case.task, judge(case)
    if task.dispatch(dispatch):
        return refuse("duplicate_dispatch", f"{shown(task.name)} has a dispatch {shown(dispatch)}; use a new id.")
    if item.wrong_caller:
        return refuse(
            "wrong_caller",
            f"{shown(task.name)} belongs to the executor {shown(task.inputs.executor)}, and this process is not "
            "that executor. Start it from there, or move it to another executor.",
        )
    if not item:
        return Success((task, waiting_step(case, item)))
    plan = _plan(case, dispatch, whole_phase=whole_phase)
    planned = next(each for each in plan if (each.role, each.fix_round) == (case.role, case.fix_round))
    at = next_time(task, case.facts.now)
    job = Dispatch(
        dispatch, planned.role, planned.fix_round, DispatchState.RESERVED, at, planned.kind, planned.alias, tracked=True
    )
    jobs = (*task.dispatches, job)
    started = evolve(
        task, started_under=revision_of(task, revision), dispatches=jobs, plan=plan, obstacle=None, last_at=at
    )
    return Success((started, _prepared(started, job, capacity=case.capacity)))


def waiting_step(case: Case, item: Item) -> Step:
    causes = {"capacity": case.capacity if item.ready else None, "dependencies": item.dependencies}
    return _refused(case.task, item.reason, job_out=case.role is None, retry_at=retry_at(case), **causes)


def launch(task: Task, facts: Facts, dispatch: str, *, worker: str | None = None) -> Result[tuple[Task, Step], Refusal]:
    """Check a reserved job again, just before it is sent.

    Args:
        task: The task that has the job.
        facts: The same as for `assess`.
        dispatch: The job's id.
        worker: Who takes it, in place of the planned alias. A reviewer or tester must be independent.

    Returns:
        The task to save and the `Step`. If that is true, the job is `sending`: send it. A reserved job that may no
        longer go is `not_sent`. Or the refusal "unknown_dispatch" or "invalid_worker".
    """

    def send(job: Dispatch) -> tuple[Task, Step]:
        if not job.can(JobEvent.LAUNCH):
            return task, _refused(task, LaunchReason.DISPATCH_NOT_RESERVED.value, job_out=True)
        item = judge(case_of(task, facts, launching=job))
        if not goes_ahead(item.ready, item.dispatchable):
            return _drop(task, job, item.reason, facts, dependencies=item.dependencies)
        sending = job.after(JobEvent.LAUNCH, worker=worker or job.worker)
        if not is_independent(task, job, sending.worker):
            return _drop(task, job, LaunchReason.WORKER_NOT_INDEPENDENT.value, facts)
        sent = with_dispatch(task, sending)
        return sent, _prepared(sent, sending)

    return check_worker(worker).bind(lambda _: find_dispatch(task, dispatch)).map(send)


def _asked(task: Task, role: str | None, fix_round: int) -> Result[tuple[str, int] | None, Refusal]:
    """The job that the caller names, or None for the phase's next."""
    if role is None and fix_round == 0:
        return Success(None)
    if task.inputs.profile is not None:
        return refuse("role_refused", f"{shown(task.name)} has a profile, so its phase names each job. Give no role.")
    asked = ("developer" if role is None else role_name(role), fix_round)
    if asked != ("developer", 0) and not is_closed(task) and not standing(task):
        return refuse("task_not_started", f"{shown(task.name)} has not started, so start it without a role first.")
    return check_job(*asked).map(lambda _: (asked[0], fix_round or task.round))


def _plan(case: Case, dispatch: str, *, whole_phase: bool) -> tuple[PlannedJob, ...]:
    """What is left of the recorded plan, with a kind and a fresh alias for each role that has none."""
    task, fix_round, own = case.task, case.fix_round, (case.role, case.fix_round)
    left = (each for each in task.plan if not _is_delivered(task, each))
    kept = tuple(each for each in left if case.planned_kind or (each.role, each.fix_round) != own)
    planned = {each.role for each in kept if each.fix_round == fix_round}
    kind = (case.planned_kind and best_kind(case.headroom, case.eligible)) or str(case.kind)
    return kept + tuple(
        PlannedJob(role, fix_round, kind, f"{role_of(role)}-{dispatch.removeprefix('d-')}")
        for role in (phase_roles(task) if whole_phase else [str(case.role)])
        if role not in planned and not task.job(role, fix_round)
    )


def _is_delivered(task: Task, planned: PlannedJob) -> bool:
    return (job := task.job(planned.role, planned.fix_round)) is not None and job.status is Delivery.APPLIED


def _drop(task: Task, job: Dispatch, reason: str, facts: Facts, **more: Any) -> tuple[Task, Step]:
    max_rounds = max_rounds_of(facts.in_force or facts.config, task.repository)
    dropped = settle(task, job.id, Delivery.NOT_SENT, now=facts.now, max_rounds=max_rounds).unwrap()
    return dropped, _refused(dropped, reason, **more)


def _prepared(task: Task, job: Dispatch, **more: Any) -> Step:
    return _step(
        task, StepStatus.PREPARED, None, dispatch=job.id, role=job.role, worker_kind=job.kind, worker=job.worker, **more
    )


def _refused(task: Task, reason: str, *, job_out: bool = False, **more: Any) -> Step:
    status = _STATUSES.get(phase(task), StepStatus.WAITING)
    return _step(task, status, reason, job_out=job_out and status is StepStatus.WAITING, **more)


def _step(task: Task, status: StepStatus, reason: str | None, **more: Any) -> Step:
    fix_round = task.round
    return Step(
        task=task.name,
        generation=task.generation,
        status=status,
        phase=phase(task),
        correction=fix_round,
        jobs={job.role: job.id for job in task.dispatches if job.fix_round >= fix_round and not job.is_dropped},
        pending_intent=next((job.id for job in task.live if job.is_pending), None),
        reason=reason,
        exception=task.exception if status is StepStatus.EXCEPTION else None,
        _repository=task.repository,
        **more,
    )
