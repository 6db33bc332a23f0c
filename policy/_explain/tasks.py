"""Why a task cannot start, and which steps would let it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from attrs import evolve

from .._budgets import least_amount
from .._config import Config, Measure, write_budget
from .._readiness import OF_BUDGETS, Facts, Reason, assess, books_of, exhausting, judge
from .._tasks import Cause, Claim, Delivery, JobState, Task, is_closed, is_lost, job_state
from .answers import WRONG_CALLER, Action, Answer, Obstacle, Remedy, TaskExplanation, WayOut
from .capacity import finishing, ways_past_capacity
from .obstacles import findings, queue_notes
from .trial import Trial

# These are ways to start, so they come after all else.
_STARTS = (Action.REPLAN, Action.START_FROM_EXECUTOR)


def explain_task(
    task: Task, facts: Facts, *, in_flight: Iterable[Task] = (), in_force: Config | None = None
) -> TaskExplanation:
    """Find every obstacle to the task's next job, and the ways out that `assess` confirms.

    Args:
        task: The task to explain.
        facts: The same as for `assess`.
        in_flight: The tasks of the snapshot, for their ages and what frees their slots.
        in_force: The newest configuration, if the task runs under an older one. It applies once a step takes the
            task out of flight.
    """
    others = {**facts.dependencies, **{each.name: each for each in in_flight}}
    trial = Trial(task, facts, others, in_force or facts.in_force or facts.config)
    case = trial.case
    obstacles, notes = findings(case)
    ways, unresolved = _ways_out(trial, obstacles) if obstacles else ((), ())
    return TaskExplanation(
        answer=Answer.MAY_START if judge(case) else Answer.MUST_WAIT if case.role else Answer.NOTHING_TO_START,
        obstacles=obstacles,
        ways_out=ways,
        task=task.name,
        repository=task.repository,
        phase=case.phase,
        notes=(*queue_notes(case), *notes),
        unresolved=unresolved,
        capacity=case.capacity,
        unused=frozenset(_unused(facts)),
    )


def _unused(facts: Facts) -> Iterator[str]:
    if not facts.quota and not (facts.config and facts.config.worker_kinds):
        yield Reason.MEASUREMENT_REQUIRED
    if not facts.executors:
        yield Reason.EXECUTOR_HEALTH_UNVERIFIED


def _ways_out(trial: Trial, obstacles: tuple[Obstacle, ...]) -> tuple[tuple[WayOut, ...], tuple[Obstacle, ...]]:
    """The proved ways or, if there is none, the obstacles that are left."""
    shared: list[Remedy] = []
    cleared = trial
    # A step may uncover another obstacle, or make another step possible, so look again after each.
    while found := _next_steps(cleared, shared):
        steps, cleared = found
        shared += steps
    case = cleared.case
    of_capacity = case.capacity.conditions if case.capacity is not None else ()
    left, _ = findings(case)
    if unresolved := tuple(each for each in left if each.reason not in of_capacity):
        return (), unresolved
    ways = [sorted([*shared, *own], key=lambda step: step.action in _STARTS) for own in ways_past_capacity(cleared)]
    proved = tuple(WayOut(_needed(trial, steps, shared)) for steps in ways if _allows(trial, steps))
    return proved, () if proved else obstacles


def _needed(trial: Trial, steps: list[Remedy], shared: list[Remedy]) -> tuple[Remedy, ...]:
    """A later step may do an earlier one's work too, as a new round ends an escalation. None merges a dependency."""
    for step in (each for each in shared if each.action is not Action.MERGE_DEPENDENCY):
        if _allows(trial, fewer := [other for other in steps if other is not step]):
            steps = fewer
    return tuple(steps)


def _allows(trial: Trial, steps: list[Remedy]) -> bool:
    """Only the sender knows what became of a dispatch, so a way must hold either way."""
    ends = (evolve(trial, settled_as=status).after(steps) for status in (Delivery.APPLIED, Delivery.NOT_SENT))
    return all(end is not None and assess(end.task, end.facts) for end in ends)


def _next_steps(trial: Trial, taken: list[Remedy]) -> tuple[list[Remedy], Trial] | None:
    case = trial.case
    # To admit a closed task again would reopen it, and nothing else gives it a job.
    if is_closed(case.task):
        return None
    for obstacle in findings(case)[0]:
        proposed = _REMEDIES[obstacle.reason](trial, obstacle) if obstacle.reason in _REMEDIES else []
        if (steps := [step for step in proposed if step not in taken]) and (after := trial.after(steps)):
            return steps, after
    return None


def _once(action: Action, trial: Trial, _: Obstacle) -> list[Remedy]:
    return [Remedy(action, trial.task.name)]


def _for_each(action: Action, _: Trial, obstacle: Obstacle) -> list[Remedy]:
    return [Remedy(action, subject) for subject in obstacle.subjects]


def _lift(trial: Trial, hold: Obstacle) -> list[Remedy]:
    return [Remedy(Action.RESUME if hold.subjects else Action.RESUME_ALL, *hold.subjects, hold=hold.hold)]


def _settle(trial: Trial, obstacle: Obstacle) -> list[Remedy]:
    """If the phase has no other job to give, only one that never went out can be started."""
    action = Action.SETTLE if trial.case.role else Action.SETTLE_NOT_SENT
    return _give_up(trial, obstacle) or _for_each(action, trial, obstacle)


def _give_up(trial: Trial, obstacle: Obstacle) -> list[Remedy]:
    """Only a job that is lost, or that went out unattended and is overdue. Any other may be at work."""
    free, now = trial.facts.free_leases, trial.facts.now
    return [
        Remedy(Action.GIVE_UP, job.id)
        for job in trial.task.dispatches
        if job.id in obstacle.subjects and job.status is not Delivery.RESERVED
        if is_lost(job, free) or job_state(job, free, now)[0] is JobState.OVERDUE
    ]


def _merge(trial: Trial, obstacle: Obstacle) -> list[Remedy]:
    """An abandoned task cannot be closed as merged."""
    still_open = (name for name in obstacle.subjects if not is_closed(trial.facts.dependencies[name]))
    return [finishing(trial, name, Action.MERGE_DEPENDENCY) for name in still_open]


def _replace_reports(trial: Trial, obstacle: Obstacle) -> list[Remedy]:
    domains = [each.domain for each in trial.task.evidence if each.file.path in obstacle.subjects]
    return [Remedy(Action.BIND_EVIDENCE, domain) for domain in domains] or [Remedy(Action.NEW_ROUND, trial.task.name)]


def _refill(trial: Trial, obstacle: Obstacle) -> list[Remedy]:
    if obstacle.retry_at:
        return [Remedy(Action.WAIT, until=obstacle.retry_at)]
    readings = min((exhausting(trial.case, kind) for kind in obstacle.subjects), key=len)
    return [Remedy(Action.RECORD_QUOTA, kind) for kind in dict.fromkeys(each.kind for each in readings)]


def _make_room(trial: Trial, obstacle: Obstacle) -> list[Remedy]:
    """A budget is raised only where neither time nor the end of a job is sure to help."""
    if (use := obstacle.budget) is None or (amount := least_amount(use)) is None:
        return []
    if use.measure is Measure.JOBS:
        return [_ending(trial, job.task, job.id) for job in use._jobs[int(use.amount) - 1 :]]
    if use.relief_at:
        return [Remedy(Action.WAIT, until=use.relief_at)]
    raised = evolve(books_of(trial.facts).budgets[use.entry], amount=amount)
    return [Remedy(Action.RAISE_BUDGET, str(use.entry), budget=write_budget(raised))]


def _ending(trial: Trial, task: str, dispatch: str) -> Remedy:
    """Only a lost job is given up: any other may be at work. One that wipgate runs can be cancelled."""
    job = (trial.task if task == trial.task.name else trial.other(task)).dispatch(dispatch)
    if job and is_lost(job, trial.facts.free_leases):
        return Remedy(Action.GIVE_UP, dispatch)
    claims = (Claim(Cause.RUNNING_JOB, dispatch, None, None),) if job is None or job.attended else ()
    return Remedy(Action.FINISH_JOB, dispatch, claims=claims)


_REMEDIES: Mapping[str, Callable[[Trial, Obstacle], list[Remedy]]] = {
    Reason.POLICY_CHANGED: partial(_once, Action.ADMIT_AGAIN),
    Reason.BINDING_CHANGED: partial(_once, Action.ADMIT_AGAIN),
    Reason.OPERATOR_HOLD: _lift,
    Reason.CONTRACT_CHANGED: partial(_once, Action.ADMIT_AGAIN),
    Reason.ENROLLMENT_OWNER_UNVERIFIED: partial(_for_each, Action.RESOLVE),
    Reason.TASK_EXCEPTION: partial(_once, Action.RETRY),
    Reason.PENDING_INTENT: _settle,
    Reason.CURRENT_JOBS_REQUIRE_OBSERVATION: _give_up,
    Reason.SPECIALIST_EVIDENCE_REQUIRED: partial(_for_each, Action.BIND_EVIDENCE),
    Reason.DEPENDENCY_UNFINISHED: _merge,
    Reason.CURRENT_HEAD_CHANGED: partial(_once, Action.NEW_ROUND),
    Reason.PREREQUISITE_CHANGED: _replace_reports,
    Reason.LANE_BUSY: lambda trial, lane: [finishing(trial, name) for name in lane.subjects],
    Reason.RECORDED_PLAN_INVALID: partial(_once, Action.REPLAN),
    Reason.QUOTA_EXHAUSTED: _refill,
    Reason.WORKER_SELECTION_FAILED: partial(_once, Action.DROP_EXCLUSIONS),
    **dict.fromkeys(OF_BUDGETS, _make_room),
    WRONG_CALLER: partial(_for_each, Action.START_FROM_EXECUTOR),
}
