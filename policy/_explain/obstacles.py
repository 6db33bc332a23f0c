"""Every row of the checks that applies to a task, with what is behind it."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from attrs import evolve

from .._capacity import CapacityReason, Decision
from .._readiness import (
    OF_BUDGETS,
    QUEUE_ONLY,
    Case,
    Reason,
    StuckReason,
    applying,
    case_of,
    checkout_to_read,
    earlier_jobs_running,
    ends_at,
    exhausting,
    goes_ahead,
    is_wrong_caller,
    lane_holders,
    missing_evidence,
    ownerless_enrollments,
    quota_back_at,
    short_of,
    situation,
    unfinished_dependencies,
    unknown_dependencies,
    unreported_roles,
)
from .._tasks import BoundFile, in_cycles, outcome, prerequisites, unended_jobs
from .answers import WRONG_CALLER, Obstacle

R = Reason

# Each condition of capacity that has a limit, as its scope and measure.
LIMITS = {
    CapacityReason.GLOBAL_IN_FLIGHT_LIMIT: ("global_", "in_flight"),
    CapacityReason.GLOBAL_INTEGRATION_LIMIT: ("global_", "integration"),
    CapacityReason.REPOSITORY_IN_FLIGHT_LIMIT: ("repository", "in_flight"),
    CapacityReason.REPOSITORY_INTEGRATION_LIMIT: ("repository", "integration"),
}

# After these the task takes no worker again, so no later row matters.
_LAST = frozenset({R.TASK_COMPLETE, R.RELEASE_READBACK_REQUIRED})
_OF_WORKERS = {R.RECORDED_PLAN_INVALID, R.WORKER_SELECTION_FAILED, R.MEASUREMENT_REQUIRED, R.QUOTA_UNMEASURED}
# The later rows that only follow from a row.
_CONSEQUENCES: Mapping[Reason | None, set[Reason]] = {
    R.TASK_NOT_REGISTERED: {R.WORKFLOW_INPUTS_UNVERIFIED},
    R.TASK_NOT_ADMITTED: {R.WORKFLOW_INPUTS_UNVERIFIED},
    R.CONFIGURATION_UNREADABLE: _OF_WORKERS,
    R.TASK_EXCEPTION: {R.CURRENT_JOBS_REQUIRE_OBSERVATION},
    R.PENDING_INTENT: {R.CURRENT_JOBS_REQUIRE_OBSERVATION},
    R.RECORDED_PLAN_INVALID: {R.QUOTA_UNMEASURED},
    R.MEASUREMENT_REQUIRED: {R.QUOTA_UNMEASURED},
    R.EXECUTOR_HEALTH_UNVERIFIED: {R.NATIVE_FOREMAN_UNVERIFIED},
}


def _changed(case: Case, files: Iterable[BoundFile | None]) -> list[str]:
    return [file.path for file in files if file and case.changed([file])]


def _unreadable(case: Case, files: Iterable[BoundFile]) -> list[str]:
    return [file.path for file in files if case.unreadable([file])]


def _checkout(case: Case) -> list[str]:
    return [checkout.path] if (checkout := checkout_to_read(case.task)) else []


_SUBJECTS: Mapping[Reason | None, Callable[[Case], Iterable[str | None]]] = {
    R.POLICY_CHANGED: lambda c: _changed(c, c.task.inputs.policies),
    R.BINDING_CHANGED: lambda c: [c.task.inputs.executor],
    R.CONTRACT_CHANGED: lambda c: _changed(c, [c.task.inputs.contract]),
    R.ENROLLMENT_OWNER_UNVERIFIED: ownerless_enrollments,
    R.WORKFLOW_INPUTS_UNVERIFIED: lambda c: _unreadable(c, c.task.inputs.files),
    R.TASK_EXCEPTION: lambda c: [c.task.exception],
    R.PENDING_INTENT: lambda c: [job.id for job in c.task.live if job.is_pending],
    R.CURRENT_JOBS_REQUIRE_OBSERVATION: lambda c: [job.id for job in unended_jobs(c.task)],
    R.SPECIALIST_EVIDENCE_REQUIRED: missing_evidence,
    R.DEPENDENCY_UNFINISHED: unfinished_dependencies,
    R.DEPENDENCY_UNVERIFIED: unknown_dependencies,
    R.CURRENT_HEAD_CHANGED: _checkout,
    R.PREREQUISITE_DELIVERY_UNCONFIRMED: unreported_roles,
    R.PREREQUISITE_CHANGED: lambda c: _changed(c, prerequisites(c.task)),
    R.PREPARATION_UNVERIFIED: lambda c: [
        *(_checkout(c) if c.facts.worktree is None else []),
        *_unreadable(c, prerequisites(c.task)),
    ],
    R.LANE_BUSY: lane_holders,
    R.EARLIER_JOB_RUNNING: earlier_jobs_running,
    R.WORKER_KIND_FAILING: lambda c: [c.kind],
    R.RECORDED_PLAN_INVALID: lambda c: [c.planned_kind],
    R.WORKER_SELECTION_FAILED: lambda c: c.task.inputs.exclude_kinds,
    R.QUOTA_UNMEASURED: lambda c: [c.kind],
    R.EXECUTOR_HEALTH_UNVERIFIED: lambda c: [c.task.inputs.executor],
    R.NATIVE_FOREMAN_UNVERIFIED: lambda c: [c.task.inputs.executor],
}


def _abandoned(case: Case) -> str | None:
    names = [name for name in unfinished_dependencies(case) if outcome(case.facts.dependencies[name])]
    return f"abandoned: {', '.join(names)}" if names else None


def _ended_jobs(case: Case) -> str | None:
    return None if unended_jobs(case.task) else "it has ended, and is no longer out"


_DETAILS: Mapping[Reason | None, Callable[[Case], str | None]] = {
    R.TASK_COMPLETE: lambda c: str(outcome(c.task)),
    R.CURRENT_JOBS_REQUIRE_OBSERVATION: _ended_jobs,
    R.DEPENDENCY_UNFINISHED: _abandoned,
    R.LANE_BUSY: lambda c: c.task.lane,
    R.EXECUTOR_HEALTH_UNVERIFIED: lambda c: str(c.executor),
}


def findings(case: Case) -> tuple[tuple[Obstacle, ...], tuple[Obstacle, ...]]:
    """What stops a start, and the unknowns that do not, both in the order of the checks."""
    obstacles: list[Obstacle] = []
    notes: list[Obstacle] = []
    left_out = {R.PREPARATION_READY}
    for check in applying(case):
        if check.reason in left_out:
            continue
        left_out |= _CONSEQUENCES.get(check.reason, set())
        (notes if goes_ahead(check.ready, check.dispatchable) else obstacles).extend(_of_row(check.reason, case))
        if check.reason in _LAST:
            return tuple(obstacles), ()
    facts = case.facts
    if is_wrong_caller(case.binding, case.probe, facts.executors, facts.session, facts.now):
        obstacles.append(Obstacle(WRONG_CALLER, (case.task.inputs.executor,)))
        notes = [note for note in notes if note.reason != R.NATIVE_FOREMAN_UNVERIFIED]
    return tuple(obstacles), tuple(notes)


def queue_notes(case: Case) -> Iterator[Obstacle]:
    """What stops no `start`, but keeps the queue from the task or leaves it stuck."""
    queued = case_of(case.task, case.facts, queued=True)
    if (found := situation(queued, in_cycles(case.facts.dependencies))).reason in tuple(StuckReason):
        yield Obstacle(str(found.reason), found.subjects)
    for check in applying(queued) if queued.role else ():
        if check.reason in QUEUE_ONLY:
            end = ends_at(check, queued)
            yield from (
                evolve(each, detail=f"until {end.isoformat(timespec='seconds')}" if end else None)
                for each in _of_row(check.reason, queued)
            )


def count_and_limit(decision: Decision, scope: str, measure: str) -> tuple[int, int]:
    return getattr(getattr(decision.counts, scope), measure), getattr(getattr(decision.limits, scope), measure)


def unplaced(case: Case) -> list[str]:
    """The tasks in flight whose repository is not known."""
    return sorted(name for name, (repository, _) in case.facts.snapshot._tasks.items() if repository is None)


def _of_row(reason: Reason | None, case: Case) -> Iterator[Obstacle]:
    if reason is R.OPERATOR_HOLD:
        for task, hold in case.scoped_holds:
            subjects = () if task is None else (task,)
            yield Obstacle(
                str(reason),
                subjects,
                detail=hold.reason,
                hold=hold if hold.name or hold.repository or hold.until else None,
            )
    elif reason in OF_BUDGETS:
        for use in short_of(case, reason):
            jobs = tuple(each.id for each in use._jobs) if reason is R.JOB_LIMIT else ()
            yield Obstacle(str(reason), jobs, budget=use, retry_at=use.relief_at)
    elif reason is R.QUOTA_EXHAUSTED:
        kinds = [case.planned_kind] if case.planned_kind else case.eligible
        is_known = all(each.until for kind in kinds for each in exhausting(case, kind))
        yield Obstacle(str(reason), tuple(kinds), retry_at=quota_back_at(case) if is_known else None)
    elif reason is None and case.capacity is not None:
        for condition in case.capacity.conditions:
            if condition in LIMITS:
                count, limit = count_and_limit(case.capacity, *LIMITS[condition])
                yield Obstacle(str(condition), count=count, limit=limit)
            else:
                yield Obstacle(str(condition), tuple(unplaced(case)))
    else:
        named = _SUBJECTS[reason](case) if reason in _SUBJECTS else ()
        detail = _DETAILS[reason](case) if reason in _DETAILS else None
        yield Obstacle(str(reason), tuple(dict.fromkeys(filter(None, named))), detail=detail)
