"""One task's answer: the first check that applies to it."""

from datetime import datetime

from attrs import evolve, field, frozen

from .._capacity import BlockingTasks, Decision
from .._tasks import Phase, Task
from .._wire import OPTIONAL, UNWRITTEN
from .checks import OTHER_CALLER, Reason, applying, goes_ahead
from .executor import ExecutorState
from .facts import Case, Facts, case_of
from .moving import ROWS, remedies_for
from .rows import Remedy
from .state import Situation, State
from .why import Why, why_of

_OF_DEPENDENCIES = (Reason.DEPENDENCY_UNFINISHED, Reason.DEPENDENCY_UNVERIFIED)


@frozen(kw_only=True)
class Item:
    """Whether one task could take a worker; true if a start by this caller would go ahead.

    Attributes:
        ready: Whether the task itself is prepared. None is unknown, never no.
        dispatchable: Whether capacity, quota and the executor allow it too. None is unknown.
        reason: The first check that applies: a `Reason`, or a `CapacityReason`.
        responsibility: The role of its next job.
        worker_kind: The kind that would take the job, once every check has passed.
        executor: The executor's state, if that is the reason.
        wrong_caller: Whether the task belongs to an executor that the caller is proved not to be.
        capacity: The decision, if that is the reason or every check has passed.
        dependencies: The tasks that it must come after and that are unfinished or unknown, if that is the reason.
        retry_at: When the reason ends, if time alone will end it.
    """

    task: str
    ready: bool | None
    dispatchable: bool | None
    reason: str
    generation: int | None = field(default=None, metadata=OPTIONAL)
    phase: Phase | None = field(default=None, metadata=OPTIONAL)
    repository: str | None = field(default=None, metadata=OPTIONAL)
    responsibility: str | None = field(default=None, metadata=OPTIONAL)
    worker_kind: str | None = field(default=None, metadata=OPTIONAL)
    executor: ExecutorState | None = field(default=None, metadata=OPTIONAL)
    wrong_caller: bool = field(default=False, metadata=OPTIONAL)
    capacity: Decision | None = field(default=None, metadata=OPTIONAL)
    dependencies: BlockingTasks | None = field(default=None, metadata=OPTIONAL)
    retry_at: datetime | None = field(default=None, metadata=OPTIONAL)
    _remedies: tuple[Remedy, ...] = field(default=(), eq=False, repr=False, metadata=UNWRITTEN)
    _why: Why = field(factory=Why, eq=False, repr=False, metadata=UNWRITTEN)

    def __bool__(self) -> bool:
        return goes_ahead(self.ready, self.dispatchable) and not self.wrong_caller


def assess(task: Task, facts: Facts) -> Item:
    """Say whether a task could take a worker now and, if not, why. This reserves nothing.

    Example:
        >>> from datetime import UTC, datetime
        >>> from wipgate.policy import Snapshot, parse_config
        >>> from wipgate.policy.readiness import Facts, assess
        >>> from wipgate.policy.tasks import Task, admit
        >>> now = datetime.now(UTC)
        >>> task = admit(Task("t-1"), repository="acme/api", now=now).unwrap()
        >>> item = assess(task, Facts(now=now, snapshot=Snapshot.of(), config=parse_config({}).unwrap()))
        >>> item.ready, item.dispatchable, item.reason
        (True, None, 'measurement_required')
    """
    item = judge(case := case_of(task, facts))
    # The decision says more of capacity than its row could without the records of all tasks in flight.
    obstacles = row.obstacles(case) if (row := ROWS[item.reason]).reason else ()
    remedies = tuple(step for each in obstacles for step in remedies_for(case, each))
    return evolve(item, remedies=remedies, why=why_of(case, Situation(State.WAITING, item.reason)))


def judge(case: Case) -> Item:
    task, check = case.task, next(applying(case))
    admitted, prepared = bool(task.admissions), check.reason is Reason.PREPARATION_READY
    ahead = goes_ahead(check.ready, check.dispatchable)
    return Item(
        task=task.name,
        ready=check.ready,
        dispatchable=check.dispatchable,
        reason=check.reason_in(case),
        generation=task.generation,
        phase=case.phase if admitted else None,
        repository=task.repository,
        responsibility=case.role if admitted else None,
        worker_kind=case.kind if prepared else None,
        executor=case.executor if check.reason is Reason.EXECUTOR_HEALTH_UNVERIFIED else None,
        wrong_caller=ahead and bool(OTHER_CALLER.applies(case)),
        capacity=case.capacity if prepared or check.reason is None else None,
        dependencies=_first([*filter(None, check.subjects(case))]) if check.reason in _OF_DEPENDENCIES else None,
        retry_at=check.ends(case),
    )


def _first(names: list[str]) -> BlockingTasks:
    """So few that an item fits a page, however long they are."""
    return BlockingTasks(len(names), tuple(names[:3]), len(names[3:]))
