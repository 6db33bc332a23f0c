"""The one ordered table of checks. The view, `start` and `launch` all take the first row that applies."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple

from .._config import Config
from .._tasks import (
    TRANSITIONS,
    Delivery,
    Outcome,
    Phase,
    PhaseEnd,
    accepted_head,
    earlier_roles,
    outcome,
    prerequisites,
)
from .executor import ExecutorState, identities
from .facts import Case, checkout_to_read
from .workers import headroom, is_exhausted, roster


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
    RECORDED_PLAN_INVALID = auto()
    QUOTA_EXHAUSTED = auto()
    WORKER_SELECTION_FAILED = auto()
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


def eligible_kinds(case: Case) -> list[str]:
    return [kind for kind in case.headroom if kind not in case.task.inputs.exclude_kinds]


def exhausting(case: Case, kind: str) -> list[str]:
    """The kinds whose readings each exhaust the account of `kind`."""
    kinds, now = roster(case.facts.config or Config()), case.facts.now
    return sorted({each.kind for each in case.facts.quota if is_exhausted(headroom(kinds, [each], now)[kind])})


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
    return case.kind is None and bool(eligible_kinds(case))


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
    Check(R.PENDING_INTENT, F, F, lambda c: any(job.is_pending and job != c.launching for job in c.task.dispatches)),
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
    Check(R.RECORDED_PLAN_INVALID, T, F, lambda c: c.planned_kind and c.planned_kind not in c.headroom),
    Check(R.QUOTA_EXHAUSTED, T, F, _quota_exhausted),
    Check(R.WORKER_SELECTION_FAILED, T, F, lambda c: not eligible_kinds(c)),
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

# When time alone ends a reason, if it does.
_ENDS: Mapping[Reason | None, Callable[[Case], datetime | None]] = {
    R.OPERATOR_HOLD: lambda c: _latest([hold.until for hold in c.holds]),
}


def _latest(times: list[datetime | None]) -> datetime | None:
    return None if None in times else max(filter(None, times))


def applying(case: Case) -> Iterator[Check]:
    return (check for check in CHECKS if (case.probed or check.reason not in PROBED) and check.applies(case))


def obstacles(case: Case) -> Iterator[Check]:
    return (check for check in applying(case) if not goes_ahead(check.ready, check.dispatchable))


def retry_at(case: Case) -> datetime | None:
    """When the first obstacle ends, if time alone will end it."""
    first = next(obstacles(case), None)
    return _ENDS[first.reason](case) if first and first.reason in _ENDS else None
