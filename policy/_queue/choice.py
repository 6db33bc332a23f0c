"""Which job the queue takes: the first, in its order, that a start would reserve."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain

from attrs import evolve, field, frozen
from returns.pipeline import is_successful
from returns.result import Result, Success

from .._capacity import CapacityReason, Snapshot, decide_capacity
from .._config import Config
from .._names import checked, repository_name, several
from .._readiness import (
    OF_BUDGETS,
    PROBED,
    Case,
    Facts,
    Reason,
    case_of,
    check_kind,
    judge,
    obstacles,
    open_roles,
    reserve,
    retry_at,
    waiting_step,
)
from .._refusal import Refusal, failure
from .._tasks import DEFAULT_EXECUTOR, ROLES, Admission, Phase, Profile, Step, StepStatus, Task
from .._time import instant, parse_instant
from .._wire import Versioned
from .order import NEW, in_order, last_starts

QUEUE_EMPTY = "queue_empty"
NO_JOB = Step(
    task="",
    generation=None,
    status=StepStatus.COMPLETE,
    phase=Phase.COMPLETE,
    correction=0,
    jobs={},
    pending_intent=None,
    reason=QUEUE_EMPTY,
)
# A job that waits only for these takes its repository's turn in the end.
_FOR_ROOM = frozenset({None, *CapacityReason, *OF_BUDGETS, Reason.QUOTA_EXHAUSTED, Reason.WORKER_KIND_FAILING})


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return several(names)


@frozen(kw_only=True)
class Selection:
    """The jobs that a caller takes. An empty list leaves nothing out.

    Attributes:
        repositories: Only tasks of these, in lower case.
        roles: Only jobs of these roles.
        kinds: Plan only among these worker kinds.
        executor: Only this executor's tasks; None for those of all.
    """

    repositories: tuple[str, ...] = field(default=(), converter=_names)
    roles: tuple[str, ...] = field(default=(), converter=_names)
    kinds: tuple[str, ...] = field(default=(), converter=_names)
    executor: str | None = DEFAULT_EXECUTOR


@frozen
class QueuedJob:
    """A job in the queue.

    Attributes:
        task: Its task's name.
        repository: Its task's repository.
        role: Its role.
        in_flight: Whether its task has started, and so goes before all new ones.
        priority: Its task's or, for a new one, the higher one that it inherits.
        reason: The first obstacle that it waits for; None if it could start now.
        retry_at: When that obstacle ends, if time alone will end it.
    """

    task: str
    repository: str
    role: str
    in_flight: bool
    priority: int
    reason: str | None
    retry_at: datetime | None


@frozen
class QueueOrder(Versioned):
    """The front of the queue: its `jobs` in the order in which they would be taken, of `total` in all."""

    jobs: tuple[QueuedJob, ...]
    total: int


def is_selected(task: Task, selection: Selection) -> bool:
    """Whatever its jobs are."""
    kinds = not selection.kinds or not set(selection.kinds) <= set(task.inputs.exclude_kinds)
    place = not selection.repositories or task.repository in selection.repositories
    return kinds and place and selection.executor in (None, task.inputs.executor)


def selected_roles(task: Task, selection: Selection) -> list[str]:
    """Reviewer and tester may run side by side, so one that must wait does not hold up the other."""
    roles = open_roles(task) if is_selected(task, selection) else []
    return [role for role in roles if not selection.roles or role in selection.roles]


def jobs_of(task: Task, facts: Facts, selection: Selection, *, probed: bool = True) -> list[Case]:
    return [
        case_of(task, facts, (role, task.round), probed=probed, queued=True, kinds=selection.kinds)
        for role in selected_roles(task, selection)
    ]


def can_go(case: Case) -> bool:
    return next(obstacles(case), None) is None


def takes_new_tasks(selection: Selection) -> bool:
    return not selection.roles or any(role in selection.roles for role in open_roles(Task("")))


def outside_obstacle(case: Case) -> str | None:
    """What the queue records of a task that it has passed over, so that `status` can show it."""
    return next((str(check.reason) for check in obstacles(case) if check.reason in PROBED), None)


def check_selection(selection: Selection, configs: Callable[[], Iterable[Config]]) -> Result[Selection, Refusal]:
    """A mistyped filter would wait for ever. `configs` gives the revisions, newest first."""
    checks = [
        *map(repository_name, selection.repositories),
        *(checked("role", role, _role_problem(role)) for role in selection.roles),
        *(check_kind(kind, configs()) for kind in selection.kinds),
    ]
    if refused := [check for check in checks if not is_successful(check)]:
        return failure(refused[0].failure())
    return Success(evolve(selection, repositories=[name.lower() for name in selection.repositories]))


def _role_problem(role: str) -> str | None:
    """The queue has jobs only of the roles that a phase names."""
    known = list(chain.from_iterable(ROLES[Profile.FULL].values()))
    return None if role in known else f"must be one of {', '.join(known)}"


def is_full(repository: str, facts: Facts) -> bool:
    """Whether capacity alone keeps out its new tasks, but for those with an exception. That is far quicker to tell."""
    limits = facts.config.backpressure if facts.config else None
    return not decide_capacity(facts.snapshot, limits, task="", repository=repository, now=facts.now)


def has_room_for_new(repository: str, facts: Facts, selection: Selection) -> bool:
    """If not, none of its new tasks need be looked at, but for those with a capacity exception."""
    nameless = Task("", repository=repository, admissions=(Admission(1, facts.now, 0),))
    unbound = evolve(facts, executors={}) if facts.executors else facts
    return any(map(can_go, jobs_of(nameless, unbound, evolve(selection, executor=None), probed=False)))


def excepted(facts: Facts) -> set[str]:
    """The tasks whose capacity exception is active."""
    declared = facts.config.backpressure.exceptions if facts.config and facts.config.backpressure else {}
    ends = [(task, parse_instant(each.until)) for task, each in declared.items()]
    ends += [(task, each.until) for task, each in facts.allowances.items()]
    return {task for task, until in ends if until and facts.now < until}


def first_to_go(cases: Iterable[Case]) -> Case | None:
    """`cases` are in the queue's order. A breaker's trial goes to the task that was tried longest ago, or never."""
    startable = filter(can_go, cases)
    if (first := next(startable, None)) is None or not is_trial(first):
        return first
    tried = []
    for case in chain([first], startable):
        if case.kind == first.kind:
            if not case.task.dispatches:
                return case
            tried.append(case)
    return min(tried, key=lambda case: instant(case.task.dispatches[-1].at))


def is_trial(case: Case) -> bool:
    return (breaker := case.facts.breakers.get(str(case.kind))) is not None and breaker.paused_at is not None


def no_start(cases: Iterable[Case]) -> Step:
    """The answer when none of them can go: why the first must wait."""
    return next((waiting_step(case, judge(case)) for case in cases), NO_JOB)


def take_next(
    tasks: Iterable[Task], facts: Facts, *, dispatch: str, selection: Selection | None = None, revision: int = 1
) -> Result[tuple[Task | None, Step], Refusal]:
    """Reserve the first job of the queue that can start. One that cannot is passed over, and keeps its place.

    Args:
        tasks: All open tasks. Add the closed ones that others come after, and each repository's that started last.
        facts: As for `assess`. Its `dependencies` and `lanes` are taken from `tasks`.
        dispatch: A new id for the job.
        selection: The jobs to choose among; by default all of the executor `default`.
        revision: The number of `facts.config`.

    Returns:
        The task to save, and a `Step` that is true. Else None, and a step that says why the first job must wait, or
        has the reason `queue_empty`.

    Example:
        >>> from datetime import UTC, datetime
        >>> from wipgate.policy import Config, Snapshot
        >>> from wipgate.policy.queue import take_next
        >>> from wipgate.policy.readiness import Facts
        >>> from wipgate.policy.tasks import Task, admit, arrange
        >>> now = datetime.now(UTC)
        >>> old, new = (admit(Task(name), repository="acme/api", now=now).unwrap() for name in ("docs", "outage"))
        >>> facts = Facts(now=now, snapshot=Snapshot.of(), config=Config())
        >>> task, step = take_next([old, arrange(new, priority=5).unwrap()], facts, dispatch="d-1").unwrap()
        >>> step.task, step.role
        ('outage', 'developer')
    """
    known, facts = _with_tasks(tasks, facts)
    entries = list(in_order(known.values(), facts.snapshot, last_starts(known.values())))

    def cases() -> Iterator[Case]:
        return (case for entry in entries for case in jobs_of(known[entry.task], facts, selection or Selection()))

    if (chosen := first_to_go(cases())) is None:
        return Success((None, no_start(cases())))
    return reserve(chosen, dispatch, revision)


def queue_order(tasks: Iterable[Task], facts: Facts, *, selection: Selection | None = None) -> QueueOrder:
    """Every job of the queue, in the order in which they would be taken as room appears.

    The arguments are those of `take_next`.
    """
    known, facts = _with_tasks(tasks, facts)
    wanted, starts = selection or Selection(), last_starts(known.values())
    return front(known.values(), facts.snapshot, starts, wanted, lambda task: jobs_of(task, facts, wanted), None)


def front(
    tasks: Collection[Task],
    snapshot: Snapshot,
    starts: Mapping[str, int],
    selection: Selection,
    jobs: Callable[[Task], Sequence[Case]],
    limit: int | None,
) -> QueueOrder:
    """`jobs` gives a task's jobs of the selection. Only as many tasks are judged as the front needs."""
    if limit is not None and (type(limit) is not int or limit < 0):
        raise ValueError(f"limit must be a whole number from 0, not {limit!r}.")
    known = {task.name: task for task in tasks}
    listed: list[QueuedJob] = []
    going: set[str] = set()
    for entry in (entries := in_order(tasks, snapshot, starts, lambda entry: entry.task in going)):
        priority = -entry.urgency if entry.stage == NEW else known[entry.task].priority
        for case in jobs(known[entry.task]):
            reason = next((check.reason_in(case) for check in obstacles(case)), None)
            about = (entry.task, entry.repository, str(case.role), entry.stage < NEW, priority)
            listed.append(QueuedJob(*about, reason, retry_at(case)))
            if reason in _FOR_ROOM:
                going.add(entry.task)
        if limit is not None and len(listed) >= limit:
            break
    rest = sum(len(selected_roles(known[entry.task], selection)) for entry in entries)
    return QueueOrder(tuple(listed[:limit]), len(listed) + rest)


def _with_tasks(tasks: Iterable[Task], facts: Facts) -> tuple[dict[str, Task], Facts]:
    known = {task.name: task for task in tasks}
    lanes: dict[tuple[str, str], list[str]] = {}
    for task in known.values():
        if task.lane is not None and task.name in facts.snapshot:
            lanes.setdefault((str(task.repository), task.lane), []).append(task.name)
    return known, evolve(facts, dependencies={**facts.dependencies, **known}, lanes={**facts.lanes, **lanes})
