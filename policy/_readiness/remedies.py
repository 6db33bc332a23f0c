"""The remedies that the rows name. Other tasks' records are looked up in `facts.dependencies`."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from attrs import evolve
from returns.pipeline import is_successful

from .._budgets import least_amount
from .._config import Measure, write_budget
from .._sync import last_seen
from .._tasks import (
    TRANSITIONS,
    WORKER_BLOCKED,
    Cause,
    Claim,
    Delivery,
    Dispatch,
    JobState,
    PhaseEnd,
    Task,
    Verdict,
    holder_of,
    is_closed,
    is_lost,
    job_state,
    open_feedback,
    retry,
    started_at,
    summarize,
)
from .._time import age_seconds
from .facts import Case, books_of, exhausting, known_refill
from .rows import Action, Obstacle, Remedies, Remedy
from .workers import is_exhausted


def for_task(action: Action) -> Remedies:
    return lambda case, _: [Remedy(action, case.task.name)]


def for_each(action: Action) -> Remedies:
    """For each of the obstacle's subjects."""
    return lambda _, obstacle: [Remedy(action, subject) for subject in obstacle.subjects]


def admit(case: Case, _: object) -> list[Remedy]:
    return [Remedy(Action.ADMIT if case.task.repository else Action.NAME_REPOSITORY, case.task.name)]


def start(case: Case, action: Action = Action.START) -> list[Remedy]:
    """A bare `start` would reserve a job of the queue, which `work` would then pass over and nobody would run."""
    task = case.task
    was_queued = any(job.attendance and job.attendance.queued for job in task.dispatches)
    is_queued = was_queued or task.brief or open_feedback(task, task.round)
    if task.workspace:
        return [Remedy(Action.RUN_IN_WORKSPACE, task.name)]
    return [Remedy(Action.RUN_QUEUE if is_queued else action, task.name)]


def other_kind(case: Case, _: object) -> list[Remedy]:
    return [] if _all_exhausted(case) else start(case, Action.REPLAN)


def replan(case: Case, _: object) -> list[Remedy]:
    """A new plan needs a kind with quota."""
    is_short = case.eligible and _all_exhausted(case)
    return [*(refill(case, case.eligible) if is_short else ()), *start(case, Action.REPLAN)]


def _all_exhausted(case: Case) -> bool:
    return all(is_exhausted(case.headroom[kind]) for kind in case.eligible)


def lift(_: Case, hold: Obstacle) -> list[Remedy]:
    return [Remedy(Action.RESUME if hold.subjects else Action.RESUME_ALL, *hold.subjects, hold=hold.hold)]


def land(case: Case, _: object = None) -> list[Remedy]:
    """For a task with nothing more to start."""
    task = case.task
    if is_closed(task):
        return [Remedy(Action.RESOLVE, each.id) for each in task.active_enrollments]
    if (case.phase, PhaseEnd.READ_BACK) in TRANSITIONS:
        return [Remedy(Action.READ_BACK, str(case.phase), task=task.name)]
    # `sync` closes a task whose request it reads. Of any other, only a person can know that it is merged.
    if seen := last_seen(task):
        return [Remedy(Action.MERGE_REQUEST, task.name, request=seen)]
    merging = [Remedy(Action.MERGE_REQUEST, task.name, request=task.link)] if task.link else []
    return [*merging, Remedy(Action.CLOSE_MERGED, task.name)]


def new_round(case: Case, _: object) -> list[Remedy]:
    can = is_successful(retry(case.task, now=case.facts.now, new_round=True))
    return [Remedy(Action.NEW_ROUND, case.task.name)] if can else []


def publish(case: Case, _: object) -> list[Remedy]:
    return [Remedy(Action.PUBLISH, holder_of(case.task) or "any host", task=case.task.name)]


def other_host(case: Case, obstacle: object) -> list[Remedy]:
    """If the host that has the work is gone for good, another can do it again."""
    return new_round(case, obstacle) if holder_of(case.task) else []


def answer(case: Case, _: object) -> list[Remedy]:
    """After a blocking report. A plain retry would leave the worker with the same question."""
    task = case.task
    is_asked = any(job.report and job.report.verdict is Verdict.BLOCKING for job in task.dispatches[-1:])
    can = is_asked and is_successful(retry(task, now=case.facts.now, feedback="any"))
    return [Remedy(Action.GIVE_FEEDBACK, task.name)] if can else []


def go_on(case: Case, obstacle: object) -> list[Remedy]:
    """A bare retry would pay for the same question again."""
    answers = answer(case, obstacle) if case.task.exception == WORKER_BLOCKED else []
    return answers or [Remedy(Action.RETRY, case.task.name)]


def prepare_again(case: Case, obstacle: Obstacle) -> list[Remedy]:
    """A new round brings back neither a checkout nor a specialist's report."""
    is_gone = case.task.inputs.checkout and case.facts.worktree is None
    return [] if is_gone or case.unreadable(each.file for each in case.task.evidence) else new_round(case, obstacle)


def bind_evidence(case: Case, obstacle: Obstacle) -> list[Remedy]:
    return [Remedy(Action.BIND_EVIDENCE, domain, task=case.task.name) for domain in obstacle.subjects]


def replace_reports(case: Case, obstacle: Obstacle) -> list[Remedy]:
    return [
        Remedy(Action.BIND_EVIDENCE, each.domain, task=case.task.name, file=each.file.path)
        for each in case.task.evidence
        if each.file.path in obstacle.subjects
    ] or new_round(case, obstacle)


def settle(case: Case, obstacle: Obstacle) -> list[Remedy]:
    """If the phase has no other job to give, only one that never went out can be started."""
    action = Action.SETTLE if case.role else Action.SETTLE_NOT_SENT
    gone = [job for job in _jobs(case, obstacle) if _is_gone(case, job)]
    return [Remedy(Action.GIVE_UP, job.id) for job in gone] or [Remedy(action, id) for id in obstacle.subjects]


def await_jobs(case: Case, obstacle: Obstacle) -> list[Remedy]:
    return [end_of(case, job) for job in _jobs(case, obstacle)] or land(case)


def drop_jobs(case: Case, obstacle: Obstacle) -> Iterator[Remedy]:
    for job in _jobs(case, obstacle):
        if job.status is Delivery.RESERVED:
            yield Remedy(Action.SETTLE_NOT_SENT, job.id)
        elif job_state(job, case.facts.free_leases, case.facts.now)[0] is JobState.RUNNING:
            yield Remedy(Action.CANCEL_JOB, job.id)
        else:
            yield Remedy(Action.GIVE_UP, job.id)


def end_of(case: Case, job: Dispatch) -> Remedy:
    """A job that may be at work is not given up. One that wipgate runs can be cancelled."""
    return Remedy(Action.GIVE_UP, job.id) if _is_gone(case, job) else _finish_job(job.id, attended=bool(job.attended))


def _finish_job(id: str, *, attended: bool) -> Remedy:
    return Remedy(Action.FINISH_JOB, id, claims=(Claim(Cause.RUNNING_JOB, id, None, None),) if attended else ())


def _jobs(case: Case, obstacle: Obstacle) -> list[Dispatch]:
    return [job for job in case.task.dispatches if job.id in obstacle.subjects]


def _is_gone(case: Case, job: Dispatch) -> bool:
    """Whether it is lost, or went out unattended and is overdue."""
    free, now = case.facts.free_leases, case.facts.now
    is_late = job_state(job, free, now)[0] is JobState.OVERDUE
    return job.status is not Delivery.RESERVED and (is_lost(job, free) or is_late)


def finishing(task: Task, now: datetime, action: Action = Action.FINISH_TASK) -> Remedy:
    """Without the task's record, its age is unknown and closing it is all that can be said."""
    claims, since = summarize(task).claims, started_at(task)
    if not is_closed(task) and not any(claim.cause is Cause.NOT_CLOSED for claim in claims):
        claims = (Claim(Cause.NOT_CLOSED, None, None, None), *claims)
    age, request = age_seconds(since, now) if since else None, None if is_closed(task) else task.link
    return Remedy(action, task.name, age_seconds=age, claims=claims, request=request)


def finish_each(case: Case, obstacle: Obstacle) -> list[Remedy]:
    return [finishing(_other(case, name), case.facts.now) for name in obstacle.subjects]


def merge_each(case: Case, obstacle: Obstacle) -> list[Remedy]:
    """An abandoned task cannot be closed as merged."""
    now = case.facts.now
    return [
        Remedy(Action.REOPEN, task.name) if is_closed(task) else finishing(task, now, Action.MERGE_DEPENDENCY)
        for task in (_other(case, name) for name in obstacle.subjects)
    ]


def drop_dependencies(case: Case, obstacle: Obstacle) -> list[Remedy]:
    kept = tuple(name for name in case.task.inputs.after if name not in obstacle.subjects)
    return [Remedy(Action.DROP_DEPENDENCIES, case.task.name, kept=kept)]


def _other(case: Case, name: str) -> Task:
    return case.task if name == case.task.name else case.facts.dependencies.get(name) or Task(name)


def refill(case: Case, kinds: Sequence[str]) -> list[Remedy]:
    """Nobody should record quota that is known not to be there."""
    if back := known_refill(case, kinds):
        return [Remedy(Action.WAIT, until=back)]
    readings = min((exhausting(case, kind) for kind in kinds), key=len)
    return [Remedy(Action.RECORD_QUOTA, kind) for kind in dict.fromkeys(each.kind for each in readings)]


def make_room(case: Case, obstacle: Obstacle) -> list[Remedy]:
    """A budget is raised only where neither time nor the end of a job is sure to help."""
    if (use := obstacle.budget) is None or (amount := least_amount(use)) is None:
        return []
    if use.measure is Measure.JOBS:
        jobs = ((each.id, _other(case, each.task).dispatch(each.id)) for each in use._jobs[int(use.amount) - 1 :])
        return [end_of(case, job) if job else _finish_job(id, attended=True) for id, job in jobs]
    if use.relief_at:
        return [Remedy(Action.WAIT, until=use.relief_at)]
    raised = evolve(books_of(case.facts).budgets[use.entry], amount=amount)
    return [Remedy(Action.RAISE_BUDGET, str(use.entry), budget=write_budget(raised))]
