"""The one ordered table of checks. The view, `start` and `launch` all take the first row that applies."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from enum import StrEnum, auto
from functools import partial

from .._budgets import BudgetUse
from .._config import PER_TASK, Measure
from .._tasks import (
    TRANSITIONS,
    WAIT_SECONDS_MAX,
    BoundFile,
    Delivery,
    Outcome,
    Phase,
    PhaseEnd,
    accepted_head,
    earlier_roles,
    outcome,
    phase_roles,
    prerequisites,
    unended_jobs,
    unpublished,
)
from .._time import age_seconds
from . import remedies
from .backoff import delayed_until, next_trial_at
from .executor import ExecutorState, identities, is_wrong_caller
from .facts import Case, checkout_to_read, failing_kinds, is_spent, known_refill, quota_back_at
from .limits import CAPACITY
from .remedies import for_each, for_task
from .rows import Action, Obstacle, Remedy, Row, always, never
from .workers import is_exhausted


class Reason(StrEnum):
    """Why a task can or cannot take a worker. When capacity says wait, the reason is a `CapacityReason` instead."""

    TASK_NOT_REGISTERED = auto()
    TASK_NOT_ADMITTED = auto()
    POLICY_CHANGED = auto()
    BINDING_CHANGED = auto()
    OPERATOR_HOLD = auto()
    CONTRACT_CHANGED = auto()
    GENERATION_CHANGED = auto()
    ENROLLMENT_OWNER_UNVERIFIED = auto()
    CONFIGURATION_UNREADABLE = auto()
    WORKFLOW_INPUTS_UNVERIFIED = auto()
    TASK_EXCEPTION = auto()
    TASK_COMPLETE = auto()
    PENDING_INTENT = auto()
    RELEASE_READBACK_REQUIRED = auto()
    CURRENT_JOBS_REQUIRE_OBSERVATION = auto()
    SPECIALIST_EVIDENCE_REQUIRED = auto()
    DEPENDENCY_UNFINISHED = auto()
    DEPENDENCY_UNVERIFIED = auto()
    CURRENT_HEAD_CHANGED = auto()
    PREREQUISITE_DELIVERY_UNCONFIRMED = auto()
    PREREQUISITE_CHANGED = auto()
    PREPARATION_UNVERIFIED = auto()
    PUBLISH_PENDING = auto()
    LANE_BUSY = auto()
    RECORDED_PLAN_INVALID = auto()
    QUOTA_EXHAUSTED = auto()
    WORKER_SELECTION_FAILED = auto()
    TASK_BUDGET_EXHAUSTED = auto()
    BUDGET_EXHAUSTED = auto()
    START_RATE_LIMIT = auto()
    JOB_LIMIT = auto()
    EARLIER_JOB_RUNNING = auto()
    WORKER_KIND_FAILING = auto()
    RETRY_DELAY = auto()
    MEASUREMENT_REQUIRED = auto()
    QUOTA_UNMEASURED = auto()
    EXECUTOR_HEALTH_UNVERIFIED = auto()
    NATIVE_FOREMAN_UNVERIFIED = auto()
    PREPARATION_READY = auto()


def goes_ahead(ready: bool | None, dispatchable: bool | None) -> bool:
    """A start goes ahead on unknown headroom, and its caller is the executor. It never does on unknown readiness."""
    return ready is True and dispatchable is not False


def missing_evidence(case: Case) -> list[str]:
    bound = {evidence.domain for evidence in case.task.evidence}
    return [domain for domain in case.task.inputs.specialists if domain not in bound]


def unfinished_dependencies(case: Case) -> list[str]:
    known = case.facts.dependencies
    return [name for name in case.task.inputs.after if name in known and outcome(known[name]) is not Outcome.MERGED]


def unknown_dependencies(case: Case) -> list[str]:
    return [name for name in case.task.inputs.after if name not in case.facts.dependencies]


def ownerless_enrollments(case: Case) -> list[str]:
    jobs = ((each.id, each.dispatch and case.task.dispatch(each.dispatch)) for each in case.task.active_enrollments)
    return [enrollment for enrollment, job in jobs if not job or job.status is Delivery.NOT_SENT]


def lane_holders(case: Case) -> Sequence[str]:
    """A task that is in flight goes on, even if it was put into a busy lane since."""
    task = case.task
    if task.lane is None or task.name in case.facts.snapshot:
        return ()
    return case.facts.lanes.get((str(task.repository), task.lane), ())


def earlier_jobs_running(case: Case) -> list[str]:
    """A command under `start` may report, and still go on."""
    beside = [role for role in phase_roles(case.task) if role != case.role]
    return [
        job.id
        for job in case.task.live
        if (attended := job.attended) and attended.lease and attended.lease not in case.facts.free_leases
        if job.fix_round != case.fix_round or job.role not in beside
    ]


def _next_attempt(case: Case) -> datetime | None:
    """While that lies ahead."""
    setback = case.task.setback(case.role)
    return delayed_until(setback, case.settings, case.facts.now) if setback else None


def _next_trial(case: Case) -> datetime | None:
    breakers = [case.facts.breakers[kind] for kind in failing_kinds(case.facts) if kind in case.eligible]
    ends = [end for each in breakers if (end := next_trial_at(each, case.settings)) and case.facts.now < end]
    return min(ends, default=None)


def short_of(case: Case, reason: Reason | None) -> list[BudgetUse]:
    """The budgets behind that reason."""
    by_measure = {Measure.STARTS: Reason.START_RATE_LIMIT, Measure.JOBS: Reason.JOB_LIMIT}
    return [
        each
        for each in case.short
        if reason
        is (
            Reason.TASK_BUDGET_EXHAUSTED
            if each.per == PER_TASK
            else by_measure.get(each.measure, Reason.BUDGET_EXHAUSTED)
        )
    ]


def _room_again(case: Case) -> datetime | None:
    """When all budgets have room, for the kind that has it first."""
    kinds = (
        kind
        for kind in case.shortages
        if kind == case.kind or (kind in case.eligible and not is_exhausted(case.headroom[kind]))
    )
    return min(
        filter(None, (_latest([each.relief_at for each in case.shortages[kind]]) for kind in kinds)), default=None
    )


def _generation_changed(case: Case) -> bool:
    claimed = [case.facts.generation, *(move.generation for move in case.task.moves[-1:])]
    return any(each not in (None, case.task.generation) for each in claimed)


def _must_be_as_accepted(case: Case) -> bool:
    """A developer may do as it likes with the checkout; those who judge and release may not."""
    return checkout_to_read(case.task) is not None and case.task.stage is not Phase.IMPLEMENT


def _head_changed(case: Case) -> bool:
    tree = case.facts.worktree
    if tree is None or not _must_be_as_accepted(case):
        return False
    return not (tree.clean or tree.in_doubt) or accepted_head(case.task) not in (None, tree.head)


def unreported_roles(case: Case) -> list[str]:
    roles = [] if case.phase is Phase.EXCEPTION else earlier_roles(case.task)
    return [role for role in roles if (job := case.task.job(role, case.task.round)) is None or job.report is None]


def _preparation_unverified(case: Case) -> bool:
    tree = case.facts.worktree
    if checkout_to_read(case.task) and tree is None:
        return True
    if _must_be_as_accepted(case) and (accepted_head(case.task) is None or (tree and tree.in_doubt)):
        return True
    return case.unreadable(prerequisites(case.task))


def awaits_publishing(case: Case) -> bool:
    """A developer goes on from what is unpublished. All others are to judge what is on the forge."""
    return case.task.workspace is not None and case.role != "developer" and unpublished(case.task) is not None


def is_publishing_overdue(case: Case) -> bool:
    passed = [job.report.at for job in case.task.dispatches if job.role == "developer" and job.report]
    return bool(passed) and age_seconds(passed[-1], case.facts.now) >= WAIT_SECONDS_MAX


def publishing_problem(case: Case) -> str | None:
    return case.task.workspace.problem if case.task.workspace else None


def _quota_exhausted(case: Case) -> bool:
    if case.planned_kind is not None:
        return is_exhausted(case.headroom.get(case.planned_kind))
    return case.kind is None and bool(case.eligible)


def _changed(case: Case, files: Iterable[BoundFile | None]) -> list[str]:
    return [file.path for file in files if file and case.changed([file])]


def _unreadable(case: Case, files: Iterable[BoundFile]) -> list[str]:
    return [file.path for file in files if case.unreadable([file])]


def _checkout(case: Case) -> list[str]:
    return [checkout.path] if (checkout := checkout_to_read(case.task)) else []


def _abandoned(case: Case) -> str | None:
    names = [name for name in unfinished_dependencies(case) if outcome(case.facts.dependencies[name])]
    return f"{', '.join(names)} {'were' if names[1:] else 'was'} abandoned" if names else None


def _ended_jobs(case: Case) -> str | None:
    return None if unended_jobs(case.task) else "it has ended, and is no longer out"


def _unprepared(case: Case) -> list[str]:
    return [*(_checkout(case) if case.facts.worktree is None else []), *_unreadable(case, prerequisites(case.task))]


def _executor(case: Case) -> list[str]:
    return [case.task.inputs.executor]


def _holds(case: Case) -> Iterator[Obstacle]:
    for task, hold in case.scoped_holds:
        special = hold if hold.name or hold.repository or hold.until else None
        yield Obstacle(str(Reason.OPERATOR_HOLD), () if task is None else (task,), detail=hold.reason, hold=special)


def _kinds_wanted(case: Case) -> Sequence[str]:
    return [case.planned_kind] if case.planned_kind else case.eligible


def _spent_quota(case: Case) -> list[Obstacle]:
    kinds = _kinds_wanted(case)
    return [Obstacle(str(Reason.QUOTA_EXHAUSTED), tuple(kinds), retry_at=known_refill(case, kinds))]


def _budgets(reason: Reason, case: Case) -> Iterator[Obstacle]:
    for use in short_of(case, reason):
        jobs = tuple(each.id for each in use._jobs) if reason is Reason.JOB_LIMIT else ()
        yield Obstacle(str(reason), jobs, budget=use, retry_at=use.relief_at)


def _has_spent_its_budget(case: Case) -> bool:
    return all(is_spent(case.shortages.get(kind, ())) for kind in case.eligible)


def _budget_row(reason: Reason, needs_person: Callable[[Case], bool] = never) -> Row:
    return Row(
        reason, *WAITS, when=lambda c: c.shortages and short_of(c, reason), split=partial(_budgets, reason),
        ends=_room_again, remedy=remedies.make_room, needs_person=needs_person,
    )  # fmt: skip


def _latest(times: list[datetime | None]) -> datetime | None:
    return None if None in times else max(filter(None, times))


R, A = Reason, Action
# Ready, and dispatchable.
REFUSES, UNKNOWN, WAITS, IN_DOUBT = (False, False), (None, None), (True, False), (True, None)
_RESTORE = for_each(A.RESTORE)

# fmt: off
ESCALATED = Row(
    R.TASK_EXCEPTION, *REFUSES, when=lambda c: c.phase is Phase.EXCEPTION, subjects=lambda c: [c.task.exception],
    remedy=remedies.go_on, otherwise=remedies.answer, needs_person=always,
    hides={R.CURRENT_JOBS_REQUIRE_OBSERVATION},
)

CHECKS = (
    Row(R.TASK_NOT_REGISTERED, *UNKNOWN, when=lambda c: not c.task.admissions and not c.task.registered_at,
        remedy=remedies.admit, hides={R.WORKFLOW_INPUTS_UNVERIFIED}),
    Row(R.TASK_NOT_ADMITTED, *UNKNOWN, when=lambda c: not c.task.admissions and c.task.registered_at,
        remedy=remedies.admit, hides={R.WORKFLOW_INPUTS_UNVERIFIED}),
    Row(R.POLICY_CHANGED, *REFUSES, subjects=lambda c: _changed(c, c.task.inputs.policies),
        remedy=for_task(A.ADMIT_AGAIN), otherwise=_RESTORE, needs_person=always, probed=True),
    Row(R.BINDING_CHANGED, *REFUSES, when=lambda c: c.probe and c.probe.record.binding != c.binding,
        subjects=_executor, remedy=for_task(A.ADMIT_AGAIN), needs_person=always),
    Row(R.OPERATOR_HOLD, *REFUSES, when=lambda c: c.holds, split=_holds,
        ends=lambda c: _latest([hold.until for hold in c.holds]), remedy=remedies.lift),
    Row(R.CONTRACT_CHANGED, *REFUSES, subjects=lambda c: _changed(c, [c.task.inputs.contract]),
        remedy=for_task(A.ADMIT_AGAIN), otherwise=_RESTORE, needs_person=always, probed=True),
    Row(R.GENERATION_CHANGED, *REFUSES, when=_generation_changed),
    Row(R.ENROLLMENT_OWNER_UNVERIFIED, *REFUSES, subjects=ownerless_enrollments, remedy=for_each(A.RESOLVE)),
    Row(R.CONFIGURATION_UNREADABLE, *UNKNOWN, when=lambda c: c.facts.config is None,
        remedy=lambda *_: [Remedy(A.CHECK_STORE)], needs_person=always,
        hides={R.RECORDED_PLAN_INVALID, R.WORKER_SELECTION_FAILED, R.MEASUREMENT_REQUIRED, R.QUOTA_UNMEASURED}),
    Row(R.WORKFLOW_INPUTS_UNVERIFIED, *UNKNOWN,
        when=lambda c: c.unreadable(c.task.inputs.files) or not c.task.repository,
        subjects=lambda c: _unreadable(c, c.task.inputs.files), remedy=for_each(A.MAKE_READABLE), probed=True),
    ESCALATED,
    Row(R.TASK_COMPLETE, *REFUSES, when=lambda c: c.phase is Phase.COMPLETE, detail=lambda c: str(outcome(c.task)),
        remedy=remedies.land, is_last=True),
    Row(R.PENDING_INTENT, *REFUSES, when=lambda c: any(job.is_pending and job != c.launching for job in c.task.live),
        subjects=lambda c: [job.id for job in c.task.live if job.is_pending], remedy=remedies.settle,
        hides={R.CURRENT_JOBS_REQUIRE_OBSERVATION}),
    Row(R.RELEASE_READBACK_REQUIRED, None, False, when=lambda c: (c.phase, PhaseEnd.READ_BACK) in TRANSITIONS,
        remedy=remedies.land, is_last=True),
    Row(R.CURRENT_JOBS_REQUIRE_OBSERVATION, *REFUSES, when=lambda c: c.role is None,
        subjects=lambda c: [job.id for job in unended_jobs(c.task)], detail=_ended_jobs, remedy=remedies.await_jobs),
    Row(R.SPECIALIST_EVIDENCE_REQUIRED, *REFUSES, subjects=missing_evidence, remedy=remedies.bind_evidence),
    Row(R.DEPENDENCY_UNFINISHED, *REFUSES, subjects=unfinished_dependencies, detail=_abandoned,
        remedy=remedies.merge_each),
    Row(R.DEPENDENCY_UNVERIFIED, *UNKNOWN, subjects=unknown_dependencies, remedy=for_each(A.REGISTER),
        otherwise=remedies.drop_dependencies),
    Row(R.CURRENT_HEAD_CHANGED, *REFUSES, when=_head_changed, subjects=_checkout,
        remedy=remedies.new_round, otherwise=_RESTORE, needs_person=always, probed=True),
    Row(R.PREREQUISITE_DELIVERY_UNCONFIRMED, *REFUSES, subjects=unreported_roles,
        remedy=remedies.new_round, needs_person=always),
    Row(R.PREREQUISITE_CHANGED, *REFUSES, subjects=lambda c: _changed(c, prerequisites(c.task)),
        remedy=remedies.replace_reports, otherwise=_RESTORE, needs_person=always, probed=True),
    Row(R.PREPARATION_UNVERIFIED, *UNKNOWN, when=_preparation_unverified, subjects=_unprepared,
        remedy=for_each(A.MAKE_READABLE), otherwise=remedies.prepare_again, probed=True),
    Row(R.PUBLISH_PENDING, *WAITS, when=awaits_publishing, detail=publishing_problem, remedy=remedies.publish,
        otherwise=remedies.other_host, needs_person=is_publishing_overdue, queue_only=True),
    CAPACITY,
    Row(R.LANE_BUSY, *WAITS, subjects=lane_holders, detail=lambda c: c.task.lane,
        remedy=remedies.finish_each, otherwise=for_task(A.LEAVE_LANE)),
    Row(R.RECORDED_PLAN_INVALID, *WAITS, when=lambda c: c.planned_kind and c.planned_kind not in c.headroom,
        subjects=lambda c: [c.planned_kind], remedy=remedies.replan, hides={R.QUOTA_UNMEASURED}),
    Row(R.QUOTA_EXHAUSTED, *WAITS, when=_quota_exhausted, split=_spent_quota,
        ends=lambda c: quota_back_at(c, _kinds_wanted(c)),
        remedy=lambda c, spent: remedies.refill(c, spent.subjects), otherwise=remedies.other_kind),
    Row(R.WORKER_SELECTION_FAILED, *WAITS, when=lambda c: not c.eligible,
        subjects=lambda c: c.task.inputs.exclude_kinds, remedy=for_task(A.DROP_EXCLUSIONS), needs_person=always),
    _budget_row(R.TASK_BUDGET_EXHAUSTED, needs_person=_has_spent_its_budget),
    _budget_row(R.BUDGET_EXHAUSTED),
    _budget_row(R.START_RATE_LIMIT),
    _budget_row(R.JOB_LIMIT),
    Row(R.EARLIER_JOB_RUNNING, *WAITS, subjects=earlier_jobs_running, remedy=for_each(A.CANCEL_JOB), queue_only=True),
    Row(R.WORKER_KIND_FAILING, *WAITS, when=lambda c: c.kind in failing_kinds(c.facts), subjects=lambda c: [c.kind],
        ends=_next_trial, remedy=for_each(A.RESUME_KIND), queue_only=True),
    Row(R.RETRY_DELAY, *WAITS, when=_next_attempt, ends=_next_attempt,
        remedy=lambda c, _: [Remedy(A.WAIT, until=_next_attempt(c))], queue_only=True),
    Row(R.MEASUREMENT_REQUIRED, *IN_DOUBT, when=lambda c: all(left is None for left in c.headroom.values()),
        hides={R.QUOTA_UNMEASURED}),
    Row(R.QUOTA_UNMEASURED, *IN_DOUBT, when=lambda c: c.kind and c.headroom.get(c.kind) is None,
        subjects=lambda c: [c.kind]),
    Row(R.EXECUTOR_HEALTH_UNVERIFIED, *IN_DOUBT, when=lambda c: c.executor is not ExecutorState.LIVE,
        subjects=_executor, detail=lambda c: str(c.executor), hides={R.NATIVE_FOREMAN_UNVERIFIED}),
    Row(R.NATIVE_FOREMAN_UNVERIFIED, *IN_DOUBT,
        when=lambda c: c.binding not in identities(c.facts.executors, c.facts.session), subjects=_executor),
    Row(R.PREPARATION_READY, True, True, when=always),
)

# It is about who asks, and not about the task, so it is no check.
OTHER_CALLER = Row(
    "wrong_caller", *WAITS, subjects=_executor, hides={R.NATIVE_FOREMAN_UNVERIFIED},
    when=lambda c: is_wrong_caller(c.binding, c.probe, c.facts.executors, c.facts.session, c.facts.now),
    remedy=lambda c, _: [Remedy(A.START_FROM_EXECUTOR, c.task.inputs.executor, task=c.task.name)],
)
# fmt: on

PROBED = frozenset(row.reason for row in CHECKS if row.probed)
OF_BUDGETS = frozenset(row.reason for row in CHECKS if row.remedy is remedies.make_room)


def applying(case: Case) -> Iterator[Row]:
    """Where nothing outside the store was looked at, what was last met there stands in."""
    if case.probed:
        return (row for row in CHECKS if row.applies(case))
    return (row for row in CHECKS if (row.reason == case.task.obstacle if row.probed else row.applies(case)))


def obstacles(case: Case) -> Iterator[Row]:
    return (row for row in applying(case) if not goes_ahead(row.ready, row.dispatchable))


def retry_at(case: Case) -> datetime | None:
    """When the first obstacle ends, if time alone will end it."""
    return next((first.ends(case) for first in obstacles(case)), None)
