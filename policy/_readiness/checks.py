"""The one ordered table of checks. The view, `start` and `launch` all take the first row that applies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple

from .._budgets import BudgetUse
from .._config import PER_TASK, Config, Measure, roster_of
from .._tasks import (
    TRANSITIONS,
    Delivery,
    Outcome,
    Phase,
    PhaseEnd,
    accepted_head,
    earlier_roles,
    outcome,
    phase_roles,
    prerequisites,
)
from .backoff import next_attempt_at, next_trial_at
from .executor import ExecutorState, identities
from .facts import Case, checkout_to_read, failing_kinds
from .workers import Reading, headroom, is_exhausted, lapses_at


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


class Check(NamedTuple):
    """`reason` is None in the row of capacity, which gives its own."""

    reason: Reason | None
    ready: bool | None
    dispatchable: bool | None
    applies: Callable[[Case], object]

    def reason_in(self, case: Case) -> str:
        return str(self.reason or (case.capacity is not None and case.capacity.reason))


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
    return due if setback and case.facts.now < (due := next_attempt_at(setback, case.settings)) else None


def _next_trial(case: Case) -> datetime | None:
    breakers = [case.facts.breakers[kind] for kind in failing_kinds(case.facts) if kind in case.eligible]
    ends = [end for each in breakers if (end := next_trial_at(each, case.settings)) and case.facts.now < end]
    return min(ends, default=None)


def exhausting(case: Case, kind: str) -> list[Reading]:
    """The readings that each exhaust the account of `kind`."""
    kinds, now = roster_of(case.facts.config or Config()), case.facts.now
    found = (each for each in case.facts.quota if is_exhausted(headroom(kinds, [each], now)[kind]))
    return sorted(found, key=lambda each: each.kind)


def quota_back_at(case: Case) -> datetime:
    kinds = [case.planned_kind] if case.planned_kind else case.eligible
    return min(max(map(lapses_at, exhausting(case, kind))) for kind in kinds)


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


def _quota_exhausted(case: Case) -> bool:
    if case.planned_kind is not None:
        return is_exhausted(case.headroom.get(case.planned_kind))
    return case.kind is None and bool(case.eligible)


T, F, U = True, False, None
R = Reason

CHECKS = (
    Check(R.TASK_NOT_REGISTERED, U, U, lambda c: not c.task.admissions and not c.task.registered_at),
    Check(R.TASK_NOT_ADMITTED, U, U, lambda c: not c.task.admissions and c.task.registered_at),
    Check(R.POLICY_CHANGED, F, F, lambda c: c.changed(c.task.inputs.policies)),
    Check(R.BINDING_CHANGED, F, F, lambda c: c.probe and c.probe.record.binding != c.binding),
    Check(R.OPERATOR_HOLD, F, F, lambda c: c.holds),
    Check(R.CONTRACT_CHANGED, F, F, lambda c: c.task.inputs.contract and c.changed([c.task.inputs.contract])),
    Check(R.GENERATION_CHANGED, F, F, _generation_changed),
    Check(R.ENROLLMENT_OWNER_UNVERIFIED, F, F, ownerless_enrollments),
    Check(R.CONFIGURATION_UNREADABLE, U, U, lambda c: c.facts.config is None),
    Check(R.WORKFLOW_INPUTS_UNVERIFIED, U, U, lambda c: c.unreadable(c.task.inputs.files) or not c.task.repository),
    Check(R.TASK_EXCEPTION, F, F, lambda c: c.phase is Phase.EXCEPTION),
    Check(R.TASK_COMPLETE, F, F, lambda c: c.phase is Phase.COMPLETE),
    Check(R.PENDING_INTENT, F, F, lambda c: any(job.is_pending and job != c.launching for job in c.task.live)),
    Check(R.RELEASE_READBACK_REQUIRED, U, F, lambda c: (c.phase, PhaseEnd.READ_BACK) in TRANSITIONS),
    Check(R.CURRENT_JOBS_REQUIRE_OBSERVATION, F, F, lambda c: c.role is None),
    Check(R.SPECIALIST_EVIDENCE_REQUIRED, F, F, missing_evidence),
    Check(R.DEPENDENCY_UNFINISHED, F, F, unfinished_dependencies),
    Check(R.DEPENDENCY_UNVERIFIED, U, U, unknown_dependencies),
    Check(R.CURRENT_HEAD_CHANGED, F, F, _head_changed),
    Check(R.PREREQUISITE_DELIVERY_UNCONFIRMED, F, F, unreported_roles),
    Check(R.PREREQUISITE_CHANGED, F, F, lambda c: c.changed(prerequisites(c.task))),
    Check(R.PREPARATION_UNVERIFIED, U, U, _preparation_unverified),
    Check(None, T, F, lambda c: c.capacity is not None and not c.capacity.allowed),
    Check(R.LANE_BUSY, T, F, lane_holders),
    Check(R.RECORDED_PLAN_INVALID, T, F, lambda c: c.planned_kind and c.planned_kind not in c.headroom),
    Check(R.QUOTA_EXHAUSTED, T, F, _quota_exhausted),
    Check(R.WORKER_SELECTION_FAILED, T, F, lambda c: not c.eligible),
    Check(R.TASK_BUDGET_EXHAUSTED, T, F, lambda c: c.shortages and short_of(c, R.TASK_BUDGET_EXHAUSTED)),
    Check(R.BUDGET_EXHAUSTED, T, F, lambda c: c.shortages and short_of(c, R.BUDGET_EXHAUSTED)),
    Check(R.START_RATE_LIMIT, T, F, lambda c: c.shortages and short_of(c, R.START_RATE_LIMIT)),
    Check(R.JOB_LIMIT, T, F, lambda c: c.shortages and short_of(c, R.JOB_LIMIT)),
    Check(R.EARLIER_JOB_RUNNING, T, F, lambda c: c.queued and earlier_jobs_running(c)),
    Check(R.WORKER_KIND_FAILING, T, F, lambda c: c.queued and c.kind in failing_kinds(c.facts)),
    Check(R.RETRY_DELAY, T, F, lambda c: c.queued and _next_attempt(c)),
    Check(R.MEASUREMENT_REQUIRED, T, U, lambda c: all(left is None for left in c.headroom.values())),
    Check(R.QUOTA_UNMEASURED, T, U, lambda c: c.kind and c.headroom.get(c.kind) is None),
    Check(R.EXECUTOR_HEALTH_UNVERIFIED, T, U, lambda c: c.executor is not ExecutorState.LIVE),
    Check(R.NATIVE_FOREMAN_UNVERIFIED, T, U, lambda c: c.binding not in identities(c.facts.executors, c.facts.session)),
    Check(R.PREPARATION_READY, T, T, lambda c: True),
)


# The checks that look at files or at the checkout.
PROBED = frozenset(
    {
        *(R.POLICY_CHANGED, R.CONTRACT_CHANGED, R.WORKFLOW_INPUTS_UNVERIFIED),
        *(R.CURRENT_HEAD_CHANGED, R.PREREQUISITE_CHANGED, R.PREPARATION_UNVERIFIED),
    }
)

OF_BUDGETS = frozenset({R.TASK_BUDGET_EXHAUSTED, R.BUDGET_EXHAUSTED, R.START_RATE_LIMIT, R.JOB_LIMIT})
QUEUE_ONLY = frozenset({R.EARLIER_JOB_RUNNING, R.WORKER_KIND_FAILING, R.RETRY_DELAY})

# When time alone ends a reason, if it does.
_ENDS: Mapping[Reason | None, Callable[[Case], datetime | None]] = {
    R.OPERATOR_HOLD: lambda c: _latest([hold.until for hold in c.holds]),
    R.QUOTA_EXHAUSTED: quota_back_at,
    **dict.fromkeys(OF_BUDGETS, _room_again),
    R.WORKER_KIND_FAILING: _next_trial,
    R.RETRY_DELAY: _next_attempt,
}


def _latest(times: list[datetime | None]) -> datetime | None:
    return None if None in times else max(filter(None, times))


def applying(case: Case) -> Iterator[Check]:
    """Where nothing outside the store was looked at, what was last met there stands in."""
    if case.probed:
        return (check for check in CHECKS if check.applies(case))
    met = case.task.obstacle
    return (check for check in CHECKS if (check.reason == met if check.reason in PROBED else check.applies(case)))


def obstacles(case: Case) -> Iterator[Check]:
    return (check for check in applying(case) if not goes_ahead(check.ready, check.dispatchable))


def retry_at(case: Case) -> datetime | None:
    """When the first obstacle ends, if time alone will end it."""
    return next((ends_at(first, case) for first in obstacles(case)), None)


def ends_at(check: Check, case: Case) -> datetime | None:
    return _ENDS[check.reason](case) if check.reason in _ENDS else None
