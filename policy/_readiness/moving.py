"""What moves a task on: the remedies in the row of its reason or, where it has none, those of its state."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import count

from attrs import evolve

from .._capacity import CapacityReason
from .._tasks import Task
from . import remedies
from .checks import CHECKS, OTHER_CALLER, lane_holders
from .facts import Case
from .limits import CAPACITY, LIMITS
from .rows import FOR_OTHER_TASKS, Action, Obstacle, Remedy, Row
from .state import Situation, State, situation
from .stuck import STUCK, TURN, jobs_at_work, turn_awaited

# Of the tasks that one waits for, so many are followed in all, and so many named at each step.
FOLLOWED_MAX = 20
BRANCHES_MAX = 5

ROWS: Mapping[str, Row] = {
    **{str(row.reason): row for row in (*CHECKS, *STUCK, TURN, OTHER_CALLER) if row.reason},
    **{str(reason): CAPACITY for reason in (*LIMITS, CapacityReason.REPOSITORY_SCOPE_UNVERIFIED)},
}


def obstacles_in(case: Case, found: Situation) -> list[Obstacle]:
    if found.reason is None:
        return []
    if found.subjects:
        return [Obstacle(found.reason, found.subjects, detail=ROWS[found.reason].detail(case))]
    return [each for each in ROWS[found.reason].obstacles(case) if each.reason == found.reason]


def remedies_for(case: Case, obstacle: Obstacle) -> tuple[Remedy, ...]:
    """All views get theirs here. Without a look at the files, it is not known what would mend them."""
    row = ROWS[obstacle.reason]
    if row.probed and not case.probed:
        return (Remedy(Action.SHOW, case.task.name),)
    first = list(row.remedy(case, obstacle))
    others = [step for step in first if step.action in FOR_OTHER_TASKS][:BRANCHES_MAX]
    first = [*others, *(step for step in first if step.action not in FOR_OTHER_TASKS)]
    return (*first, *(evolve(step, instead=True) for step in row.otherwise(case, obstacle)))


def remedies_of(case: Case, found: Situation) -> list[Remedy]:
    if found.reason:
        return [step for each in obstacles_in(case, found) for step in remedies_for(case, each)]
    if found.state is State.RUNNING:
        return list(_of_jobs(case))
    if found.state is State.LANDING:
        return remedies.land(case)
    return remedies.start(case) if found.state is State.WAITING else []


def _of_jobs(case: Case) -> Iterator[Remedy]:
    for job in jobs_at_work(case):
        if not job.attended and not job.is_settled:
            yield Remedy(Action.SETTLE, job.id)
        yield remedies.end_of(case, job)


def next_steps(case: Case, found: Situation, case_of: Callable[[Task], Case], cycles: Collection[str]) -> list[Remedy]:
    """Its remedies. A task that waits for others moves when they do, so theirs are looked up too."""
    looks = count(1)

    def of(case: Case, found: Situation) -> list[Remedy]:
        return [followed(each, case) if each.action in FOR_OTHER_TASKS else each for each in remedies_of(case, found)]

    def followed(step: Remedy, behind: Case) -> Remedy:
        if not (task := behind.facts.dependencies.get(str(step.subject))) or next(looks) >= FOLLOWED_MAX:
            return step
        ahead = case_of(task)
        there = situation(ahead, cycles)
        # Nobody need report a job with no profile, so the task's work may be done.
        if there.state is State.RUNNING and task.inputs.profile is None and not task.live:
            return evolve(step, through=tuple(remedies.land(ahead)))
        return evolve(step, through=tuple(of(ahead, there)))

    return of(case, found)


def tasks_in_the_way(case: Case) -> list[str]:
    """Those beside its dependencies whose records its remedies need."""
    spending = (job.task for use in case.short for job in use._jobs)
    return list(dict.fromkeys([*lane_holders(case), *turn_awaited(case), *spending]))
