"""Why a task cannot start, and which steps would let it."""

from collections.abc import Iterable, Iterator

from attrs import evolve

from .._config import Config
from .._readiness import (
    ROWS,
    Action,
    Case,
    Facts,
    Obstacle,
    Reason,
    Remedy,
    assess,
    case_of,
    judge,
    remedies_for,
    situation,
    why_of,
)
from .._sync import landing_of
from .._tasks import Delivery, Task, is_closed
from .answers import Answer, TaskExplanation, WayOut
from .capacity import ways_past_capacity
from .obstacles import findings, queue_notes
from .trial import Trial

# These are ways to start, so they come after all else.
_STARTS = (Action.REPLAN, Action.RUN_QUEUE, Action.RUN_IN_WORKSPACE, Action.START_FROM_EXECUTOR)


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
    case, queued = trial.case, case_of(task, facts, queued=True)
    obstacles, notes = findings(case)
    ways, unresolved = _ways_out(trial, obstacles) if obstacles else ((), ())
    return TaskExplanation(
        answer=Answer.MAY_START if judge(case) else Answer.MUST_WAIT if case.role else Answer.NOTHING_TO_START,
        obstacles=_with_remedies(trial, case, obstacles),
        ways_out=ways,
        task=task.name,
        repository=task.repository,
        phase=case.phase,
        notes=(*_with_remedies(trial, queued, queue_notes(queued)), *notes),
        unresolved=unresolved,
        capacity=case.capacity,
        landing=landing_of(task),
        why=why_of(queued, situation(queued)),
        unused=frozenset(_unused(facts)),
    )


def _with_remedies(trial: Trial, case: Case, obstacles: Iterable[Obstacle]) -> tuple[Obstacle, ...]:
    informed = trial.informed(case)
    return tuple(evolve(each, remedies=remedies_for(informed, each)) for each in obstacles)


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
        return (), _with_remedies(cleared, case, unresolved)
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
    informed = trial.informed(case)
    # Capacity has ways of its own.
    for obstacle in (each for each in findings(case)[0] if ROWS[each.reason].reason):
        proposed = ROWS[obstacle.reason].remedy(informed, obstacle)
        if (steps := [step for step in proposed if step not in taken]) and (after := trial.after(steps)):
            return steps, after
    return None
