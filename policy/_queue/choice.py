"""Which job the queue takes: the first, in its order, that a start would reserve."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from attrs import evolve
from returns.result import Result, Success

from .._readiness import PROBED, Case, Facts, FailedAttempt, judge, obstacles, reserve, retry_at, waiting_step
from .._refusal import Refusal, refuse, shown
from .._tasks import Attendance, CloseOn, Delivery, Phase, Step, StepStatus, Task, attend, deadline_of, standing
from .._time import instant
from .._update import Update
from .attempts import begin_trial, is_last_chance, is_to_blame
from .backlog import Backlog, Listed, in_turn
from .changes import Changes, with_breaker
from .endings import check_close_on
from .order import NEVER_STARTED, after_start
from .selection import Selection, can_go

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


class Unread(NamedTuple):
    """No choice can be made until the files and checkouts of these tasks are read."""

    tasks: list[Task]


class Choice(NamedTuple):
    """The `job` that goes next or, as a `Step`, why none does.

    `passed` has the jobs that were judged on the way. `noted` has what their tasks met in their files and checkouts,
    or no longer meet, so that `status` can show it.
    """

    job: Case | Step
    passed: list[Case]
    noted: list[Update[Task]]

    @property
    def obstructed(self) -> list[str]:
        return [each.name for each in self.noted if each.after and each.after.obstacle]

    @property
    def due_times(self) -> list[datetime | None]:
        """When time alone may give another answer."""
        return [self.job.retry_at, *map(retry_at, self.passed)] if isinstance(self.job, Step) else []


class Terms(NamedTuple):
    """How the caller will run the job. With no `attendance` it is only reserved, and nothing is heard of its end."""

    seconds_max: float | None = None
    attendance: Attendance | None = None
    status: Delivery = Delivery.RESERVED


def choose(backlog: Backlog, selection: Selection, resting: Collection[str] = ()) -> Choice | Unread:
    """The scheduler. `resting` are tasks whose files or checkout failed so lately that they need no second look."""
    passed: list[Case] = []
    examined: dict[str, Case] = {}
    unread: list[Task] = []

    def judged() -> Iterator[Case]:
        """It stops at tasks that must be read first: the more have failed, the more are asked for at once."""
        for each in in_turn(backlog, selection, narrow=True):
            if each.task.obstacle and each.task.name in resting:
                continue
            if not each.probed:
                if any(map(can_go, cases := each.jobs_at_best(selection))):
                    unread.append(each.task)
                else:
                    passed.extend(cases)
                if len(unread) > len(passed):
                    return
            elif unread:
                return
            else:
                for case in each.jobs(selection):
                    passed.append(case)
                    # What cannot be seen from this host is left to the host that can.
                    if each.in_sight:
                        examined[each.task.name] = case
                    yield case

    chosen = _first_to_go(judged())
    if unread:
        return Unread(unread)
    noted = [_noted(case) for name, case in examined.items() if chosen is None or name != chosen.task.name]
    if chosen is not None:
        return Choice(chosen, passed, noted)
    waiting = (case for each in in_turn(backlog, selection, narrow=False) for case in each.jobs(selection))
    return Choice(next((waiting_step(case, judge(case)) for case in waiting), NO_JOB), passed, noted)


def take(
    case: Case, backlog: Backlog, dispatch: str, revision: int, terms: Terms
) -> Result[tuple[Changes, Step], Refusal]:
    """Reserve the job that was chosen. If its kind's breaker is open, it is the trial."""
    facts, kind, breakers = case.facts, str(case.kind), case.facts.breakers
    if is_trial(case):
        lease = terms.attendance.lease if terms.attendance else None
        breakers = with_breaker(facts, kind, begin_trial(breakers[kind], lease, facts.now))
    if not standing(case.task):
        case = evolve(case, task=after_start(case.task, max(backlog.last_starts().values(), default=NEVER_STARTED)))

    def taken(reserved: Task, step: Step) -> tuple[Changes, Step]:
        task = attend(reserved, terms.attendance, deadline_of(terms.seconds_max, facts.now), terms.status)
        return Changes({task.name: task}, breakers, facts.quota), step

    return reserve(case, dispatch, revision).map(lambda reserved: taken(*reserved))


def _first_to_go(cases: Iterable[Case]) -> Case | None:
    """`cases` are in the queue's order. Where a kind is in doubt, the job goes that will say most about it.

    That is a task with a clean record. Failing that, it is the one tried longest ago, and those to blame come last.
    """
    startable = filter(can_go, cases)
    if (first := next(startable, None)) is None or not _is_in_doubt(first):
        return first
    doubted = []
    for case in chain([first], startable):
        if case.kind == first.kind:
            if not _is_in_doubt(case):
                return case
            doubted.append(case)
    return min(doubted, key=lambda case: (is_to_blame(case.task, case.role), instant(case.task.dispatches[-1].at)))


def _is_in_doubt(case: Case) -> bool:
    """Whether its failure now could as well be its own as its kind's, and so would tell nothing."""
    if (breaker := case.facts.breakers.get(str(case.kind))) is None or not case.task.dispatches:
        return False
    own = FailedAttempt(case.task.name, str(case.role))
    if is_trial(case) or own in breaker.suspects:
        return True
    if is_to_blame(case.task, case.role):
        return bool(breaker.suspects)
    # A breaker that opens later gives back attempts, but reopens no task.
    return own in breaker.failures and is_last_chance(case.task, own.role, case.settings)


def is_trial(case: Case) -> bool:
    return (breaker := case.facts.breakers.get(str(case.kind))) is not None and breaker.paused_at is not None


def _noted(case: Case) -> Update[Task]:
    return Update(case.task.name, case.task, evolve(case.task, obstacle=outside_obstacle(case)))


def outside_obstacle(case: Case) -> str | None:
    return next((str(check.reason) for check in obstacles(case) if check.reason in PROBED), None)


def take_next(
    tasks: Iterable[Task],
    facts: Facts,
    *,
    dispatch: str,
    selection: Selection | None = None,
    close_on: CloseOn | None = None,
    revision: int = 1,
) -> Result[tuple[Changes, Step], Refusal]:
    """Take the first job of the queue that can start. One that cannot is passed over, and keeps its place.

    The job counts as running until you tell `record_end` how it has ended.

    Args:
        tasks: All open tasks. Add the closed ones that others come after, and each repository's that started last.
        facts: As for `assess`. Its `dependencies` and `lanes` are taken from `tasks`.
        dispatch: A new id for the job.
        selection: The jobs to choose among; by default all of the executor `default`.
        close_on: As for `Gate.job`. By default a task stays open until you close it.
        revision: The number of `facts.config`.

    Returns:
        The `Changes` to save, and a `Step` that is true. Else no change, and a step that says why the first job must
        wait, or has the reason `queue_empty`. Or a refusal: `duplicate_dispatch` or `wrong_caller`.

    Example:
        >>> from datetime import UTC, datetime
        >>> from wipgate.policy import Config, Snapshot
        >>> from wipgate.policy.queue import take_next
        >>> from wipgate.policy.readiness import Facts
        >>> from wipgate.policy.tasks import Task, admit, arrange
        >>> now = datetime.now(UTC)
        >>> old, new = (admit(Task(name), repository="acme/api", now=now).unwrap() for name in ("docs", "outage"))
        >>> facts = Facts(now=now, snapshot=Snapshot.of(), config=Config())
        >>> changes, step = take_next([old, arrange(new, priority=5).unwrap()], facts, dispatch="d-1").unwrap()
        >>> step.task, step.role
        ('outage', 'developer')
    """
    backlog = Listed(tasks, facts)
    attendance = Attendance(lease=dispatch, wrapper=None, queued=True, close_on=check_close_on(close_on))
    if owner := next((task for task in backlog.tasks.values() if task.dispatch(dispatch)), None):
        return refuse("duplicate_dispatch", f"{shown(owner.name)} has a dispatch {shown(dispatch)}; use a new id.")
    choice = choose(backlog, selection or Selection())
    assert isinstance(choice, Choice), "A listed task lacks no facts."
    if isinstance(choice.job, Step):
        return Success((Changes({}, facts.breakers, facts.quota), choice.job))
    return take(choice.job, backlog, dispatch, revision, Terms(None, attendance, Delivery.APPLIED))
