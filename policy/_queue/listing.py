"""The whole queue, for those who only look."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime

from attrs import field, frozen

from .._capacity import CapacityReason, Snapshot
from .._readiness import OF_BUDGETS, Facts, Reason, Situation, State, Why, obstacles, retry_at, why_of
from .._tasks import Task
from .._wire import UNWRITTEN, Versioned
from .backlog import Candidate, Listed
from .order import NEW, in_order
from .selection import Selection, can_go, selected_roles

# A job that waits only for these takes its repository's turn in the end.
_FOR_ROOM = frozenset({None, *CapacityReason, *OF_BUDGETS, Reason.QUOTA_EXHAUSTED, Reason.WORKER_KIND_FAILING})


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
    _why: Why = field(factory=Why, kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)

    @property
    def _is_next(self) -> bool:
        """Whether it goes as soon as there is room, and waits for no other task, hold or person."""
        return self.reason in _FOR_ROOM


@frozen
class QueueOrder(Versioned):
    """The front of the queue: its `jobs` in the order in which they would be taken, of `total` in all."""

    jobs: tuple[QueuedJob, ...]
    total: int


def queue_order(tasks: Iterable[Task], facts: Facts, *, selection: Selection | None = None) -> QueueOrder:
    """Every job of the queue, in the order in which they would be taken as room appears.

    The arguments are those of `take_next`.
    """
    backlog = Listed(tasks, facts)
    known, starts, wanted = backlog.tasks.values(), backlog.last_starts(), selection or Selection()
    return front(known, facts.snapshot, starts, wanted, lambda task, _: backlog.candidate(task.name), None)


def front(
    tasks: Collection[Task],
    snapshot: Snapshot,
    starts: Mapping[str, int],
    selection: Selection,
    candidate: Callable[[Task, bool], Candidate],
    limit: int | None,
    left_out: Collection[str] = (),
) -> QueueOrder:
    """Only as many tasks are judged as the front needs.

    As in a choice, `candidate` is asked to probe only those that might go, and none after the first that can.
    """
    if limit is not None and (type(limit) is not int or limit < 0):
        raise ValueError(f"limit must be a whole number from 0, not {limit!r}.")
    known = {task.name: task for task in tasks}
    listed: list[QueuedJob] = []
    going: set[str] = set()
    found = False
    for entry in (entries := in_order(tasks, snapshot, starts, lambda entry: entry.task in going)):
        if entry.task in left_out:
            continue
        priority = -entry.urgency if entry.stage == NEW else known[entry.task].priority
        each = candidate(known[entry.task], False)
        if not (each.probed or found) and any(map(can_go, each.jobs_at_best(selection))):
            each = candidate(each.task, True)
        for case in each.jobs(selection):
            reason = next((check.reason_in(case) for check in obstacles(case)), None)
            about = (entry.task, entry.repository, str(case.role), entry.stage < NEW, priority)
            listed.append(QueuedJob(*about, reason, retry_at(case), why=why_of(case, Situation(State.WAITING, reason))))
            found = found or reason is None
            if reason in _FOR_ROOM:
                going.add(entry.task)
        if limit is not None and len(listed) >= limit:
            break
    rest = sum(len(selected_roles(known[entry.task], selection)) for entry in entries if entry.task not in left_out)
    return QueueOrder(tuple(listed[:limit]), len(listed) + rest)
