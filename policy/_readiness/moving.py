"""What moves a task on: the remedies in the row of its reason or, where it has none, those of its state."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import count

from attrs import evolve

from .._budgets import budgets_of
from .._capacity import CapacityReason
from .._tasks import Task, retry
from . import remedies
from .checks import CHECKS, OTHER_CALLER, Reason, lane_holders
from .facts import Case, case_of
from .limits import CAPACITY, LIMITS
from .rows import FOR_OTHER_TASKS, Action, Obstacle, Remedy, Row
from .state import Situation, State, situation
from .stuck import STUCK, TURN, jobs_at_work, turn_awaited

# Of the tasks that one waits for, so many are followed in all, and so many named at each step.
FOLLOWED_MAX = 20
BRANCHES_MAX = 5

_RETRIES = frozenset({Action.RETRY, Action.NEW_ROUND, Action.GIVE_FEEDBACK})
# These say what has become of a task. Whoever looks at another task cannot know that, and is sent to this one.
_FATES = frozenset({Action.CLOSE_MERGED, Action.READ_BACK, Action.ABANDON})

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
    first, second = list(row.remedy(case, obstacle)), list(row.otherwise(case, obstacle))
    others = [step for step in first if step.action in FOR_OTHER_TASKS][:BRANCHES_MAX]
    first = [*others, *(step for step in first if step.action not in FOR_OTHER_TASKS)]
    first, second = ([each for step in steps for each in _workable(case, step)] for steps in (first, second))
    return (*first, *(evolve(step, instead=bool(first)) for step in second if step not in first))


def _workable(case: Case, step: Remedy) -> list[Remedy]:
    """No retry is offered that would be refused. If its job would find the task's budget spent, that comes first."""
    if step.action not in _RETRIES:
        return [step]
    feedback = "any" if step.action is Action.GIVE_FEEDBACK else None
    tried = retry(case.task, now=case.facts.now, new_round=step.action is Action.NEW_ROUND, feedback=feedback)
    if (task := tried.value_or(None)) is None:
        return []
    if not budgets_of(case.facts.in_force or case.facts.config):
        return [step]
    ahead, spent = case_of(task, case.facts, probed=False, queued=True), ROWS[Reason.TASK_BUDGET_EXHAUSTED]
    if spent.applies(ahead) and spent.needs_person(ahead):
        return [each for obstacle in spent.obstacles(ahead) for each in spent.remedy(ahead, obstacle)]
    return [step]


def sending_back(case: Case, found: Situation) -> list[Remedy]:
    """Nothing asks for it, but a person may want more of a task that is landing."""
    return _workable(case, Remedy(Action.GIVE_FEEDBACK, case.task.name)) if found.state is State.LANDING else []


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


def next_steps(case: Case, found: Situation, case_for: Callable[[Task], Case], cycles: Collection[str]) -> list[Remedy]:
    """Its remedies. A task that waits for others moves when they do, so theirs are looked up too."""
    looks = count(1)

    def of(case: Case, found: Situation) -> list[Remedy]:
        return [followed(each, case) if each.action in FOR_OTHER_TASKS else each for each in remedies_of(case, found)]

    def followed(step: Remedy, behind: Case) -> Remedy:
        if not (task := behind.facts.dependencies.get(str(step.subject))) or next(looks) >= FOLLOWED_MAX:
            return step
        ahead = case_for(task)
        theirs = of(ahead, situation(ahead, cycles))
        return evolve(step, through=tuple(each for each in theirs if each.action not in _FATES))

    return of(case, found)


def tasks_in_the_way(case: Case) -> list[str]:
    """Those beside its dependencies whose records its remedies need."""
    spending = (job.task for use in case.short for job in use._jobs)
    return list(dict.fromkeys([*lane_holders(case), *turn_awaited(case), *spending]))
