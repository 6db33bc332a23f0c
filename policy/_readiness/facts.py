"""One task, its facts and the job in question, with what the checks derive from them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from attrs import Factory, field, frozen

from .._budgets import Books, BudgetUse, Ledger, budgets_of
from .._capacity import Decision, Snapshot, decide_capacity
from .._config import PER_TASK, Config, QueueSettings, WorkerKind, roster_of
from .._tasks import (
    Allowance,
    Binding,
    BoundFile,
    Checkout,
    Dispatch,
    Hold,
    Phase,
    Task,
    holding,
    holds_on,
    open_roles,
    phase,
    phase_roles,
    prerequisites,
    with_allowance,
)
from .._time import require_zone
from .backoff import Breaker, is_paused
from .executor import ExecutorState, Probe, Session, executor_state
from .workers import Headroom, Reading, best_kind, headroom, is_exhausted, lapses_at


@frozen
class Worktree:
    """What git says of a checkout: the commit at its `head`, and whether it is `clean`.

    It is `in_doubt`, and so not known to be dirty, if it differs only in files whose clean filter was not run.
    """

    head: str
    clean: bool
    in_doubt: bool = field(default=False, kw_only=True)


@frozen(kw_only=True, unsafe_hash=False)
class Facts:
    """All that the checks know beside the task itself. Whatever is left out, or None, is unknown.

    Attributes:
        now: The time. One without a zone raises `ValueError`.
        snapshot: The tasks in flight.
        config: The configuration that the task runs under; None if it could not be read.
        in_force: The newest configuration, if the task runs under an older one.
        digests: The SHA-256 that each bound file has now, by its path.
        worktree: The state of the task's checkout.
        dependencies: The tasks that this one comes after, by name.
        quota: The readings of the worker kinds' quota.
        hold: A hold on all tasks.
        holds: Further holds, on all tasks or on those of one repository.
        allowances: The capacity exceptions that are in no configuration, by task.
        lanes: The tasks in flight that have a lane, by its repository and name.
        breakers: The worker kinds whose last jobs have failed, by kind.
        free_leases: The leases of attended jobs that nobody holds any longer.
        ledger: What is charged to the budgets. Without it, only a budget for each task has room.
        generation: The generation that the caller expects the task to have.
        executors: What was seen of each executor, by name.
        session: None outside a Herdr pane.
    """

    now: datetime = field(converter=require_zone)
    snapshot: Snapshot
    config: Config | None
    in_force: Config | None = None
    digests: Mapping[str, str | None] = Factory(dict)
    worktree: Worktree | None = None
    dependencies: Mapping[str, Task] = Factory(dict)
    quota: Sequence[Reading] = ()
    hold: Hold | None = None
    holds: Sequence[Hold] = ()
    allowances: Mapping[str, Allowance] = Factory(dict)
    lanes: Mapping[tuple[str, str], Sequence[str]] = Factory(dict)
    breakers: Mapping[str, Breaker] = Factory(dict)
    free_leases: Collection[str] = frozenset()
    ledger: Ledger | None = None
    generation: int | None = None
    executors: Mapping[str, Probe] = Factory(dict)
    session: Session | None = None


_DEFAULT_SETTINGS = QueueSettings()


def queue_settings(config: Config | None) -> QueueSettings:
    return (config.task_queue if config else None) or _DEFAULT_SETTINGS


def books_of(facts: Facts) -> Books:
    return Books(budgets_of(facts.in_force or facts.config), facts.ledger, facts.now)


def failing_kinds(facts: Facts) -> list[str]:
    settings = queue_settings(facts.in_force or facts.config)
    return [kind for kind, each in facts.breakers.items() if is_paused(each, settings, facts.free_leases, facts.now)]


def shared_holds(facts: Facts, repository: str | None) -> list[Hold]:
    """The holds on all tasks, and on those of this repository, that are in force."""
    holds = facts.holds if facts.hold is None else (facts.hold, *facts.holds)
    return holding(holds_on(repository, holds), facts.now)


def files_to_read(task: Task) -> list[BoundFile]:
    return [*task.inputs.files, *prerequisites(task)]


def checkout_to_read(task: Task) -> Checkout | None:
    """Only a phase with workers needs it. It may be gone by the clean-up."""
    return task.inputs.checkout if phase_roles(task) else None


@frozen
class Case:
    """`role` is None when the phase has no job left to give. `launching` is the job itself, once it is reserved."""

    task: Task
    facts: Facts
    phase: Phase
    role: str | None
    fix_round: int
    launching: Dispatch | None
    capacity: Decision | None
    headroom: Headroom
    planned_kind: str | None
    kind: str | None
    probe: Probe | None
    executor: ExecutorState
    binding: Binding | None
    # False where no file and no checkout was looked at, as in `status`.
    probed: bool
    # Whether the queue asks. A `start` is an explicit request, and heeds neither delay nor breaker.
    queued: bool
    eligible: Sequence[str]
    # The kinds that some budget has no room for.
    shortages: Mapping[str, Sequence[BudgetUse]]
    # The tasks that come after themselves. Only a stuck reason asks.
    cycles: Collection[str] = ()

    @property
    def short(self) -> Sequence[BudgetUse]:
        """Where no kind has quota, those of the kind that comes nearest."""
        kinds = [self.kind] if self.kind else _nearest(self.eligible, self.shortages)
        return self.shortages.get(kinds[0], ()) if kinds else ()

    @property
    def settings(self) -> QueueSettings:
        return queue_settings(self.facts.in_force or self.facts.config)

    @property
    def holds(self) -> list[Hold]:
        return holding(self.task.holds, self.facts.now) + shared_holds(self.facts, self.task.repository)

    @property
    def scoped_holds(self) -> list[tuple[str | None, Hold]]:
        """Each with the task's name if it is the task's own. It may be equal to one on all tasks."""
        own = len(holding(self.task.holds, self.facts.now))
        return [(self.task.name if place < own else None, hold) for place, hold in enumerate(self.holds)]

    def changed(self, files: Iterable[BoundFile]) -> bool:
        return any(self.facts.digests.get(file.path) not in (None, file.sha256) for file in files)

    def unreadable(self, files: Iterable[BoundFile]) -> bool:
        return any(self.facts.digests.get(file.path) is None for file in files)


def case_of(
    task: Task,
    facts: Facts,
    asked: tuple[str, int] | None = None,
    launching: Dispatch | None = None,
    *,
    probed: bool = True,
    queued: bool = False,
    kinds: Collection[str] | None = None,
) -> Case:
    """For the job being launched; else for the role and round `asked`; else for the phase's next role.

    With `kinds` it plans only among those, or among all if there are none, and drops a plan that cannot go now.
    """
    current = phase(task)
    role: str | None
    planned: str | None
    if launching:
        role, fix_round, planned = launching.role, launching.fix_round, launching.kind
    else:
        role, fix_round = asked or (next(iter(open_roles(task, by_name=not queued)), None), task.round)
        if asked and (current is Phase.COMPLETE or task.job(*asked)):
            role = None
        planned = next((each.kind for each in task.plan if (each.role, each.fix_round) == (role, fix_round)), None)

    room = headroom(_roster(facts, launching, queued=queued), facts.quota, facts.now)
    eligible = [kind for kind in room if kind not in task.inputs.exclude_kinds and (not kinds or kind in kinds)]
    usable = [kind for kind in eligible if not is_exhausted(room[kind])]
    barred = failing_kinds(facts) if queued and facts.breakers else ()
    # A job that is being launched was charged when it was reserved.
    shortages = {} if launching else _shortages(task, facts, role, [*eligible, planned] if planned else eligible)
    free = [kind for kind in usable if kind not in barred and kind not in shortages]
    # A plan that a named `start` would refuse is kept, so that the views say so.
    is_gone = planned not in room and any(kind.name == planned for kind in _roster(facts, launching, queued=False))
    if planned not in free and (kinds is not None or is_gone or (free and planned in (*barred, *shortages))):
        planned = None
    probe = facts.executors.get(task.inputs.executor)
    return Case(
        task=task,
        facts=facts,
        phase=current,
        role=role,
        fix_round=fix_round,
        launching=launching,
        capacity=capacity_of(task, facts, facts.snapshot, facts.config),
        headroom=room,
        planned_kind=planned,
        kind=planned or best_kind(room, free or _nearest(usable, shortages)),
        probe=probe,
        executor=executor_state(probe, facts.now),
        binding=task.inputs.binding or (probe.record.first_binding if probe else None),
        probed=probed,
        queued=queued,
        eligible=eligible,
        shortages=shortages,
    )


def _roster(facts: Facts, launching: Dispatch | None, *, queued: bool) -> Sequence[WorkerKind]:
    """A task keeps the kinds that it started under, but the queue plans among those in force, which its workers are."""
    if facts.config is None:
        return ()
    own = roster_of(facts.config)
    is_newer = launching is not None and all(kind.name != launching.kind for kind in own)
    return roster_of(facts.in_force) if facts.in_force and (queued or is_newer) else own


def _shortages(task: Task, facts: Facts, role: str | None, kinds: Iterable[str]) -> dict[str, list[BudgetUse]]:
    if role is None or not budgets_of(facts.in_force or facts.config):
        return {}
    books, starts = books_of(facts), task.name not in facts.snapshot
    return {kind: found for kind in kinds if (found := books.shortages(task, role, kind, starts=starts))}


def _nearest(kinds: Sequence[str], shortages: Mapping[str, Sequence[BudgetUse]]) -> list[str]:
    """Where no kind can take the job, those with the least in their way."""
    distances = {kind: (is_spent(short := shortages.get(kind, ())), len(short)) for kind in kinds}
    return [kind for kind in kinds if distances[kind] == min(distances.values())]


def is_spent(short: Iterable[BudgetUse]) -> bool:
    """Whether one of these is the task's own budget, which time does not refill."""
    return any(each.per == PER_TASK for each in short)


def capacity_of(task: Task, facts: Facts, snapshot: Snapshot, config: Config | None) -> Decision | None:
    """None where there are no limits, or the task's repository is not known."""
    if config is None or config.backpressure is None or task.repository is None:
        return None
    limits = with_allowance(config.backpressure, facts.allowances.get(task.name))
    return decide_capacity(snapshot, limits, task=task.name, repository=task.repository, now=facts.now)


def exhausting(case: Case, kind: str) -> list[Reading]:
    """The readings that each exhaust the account of `kind`."""
    kinds, now = _roster(case.facts, case.launching, queued=case.queued), case.facts.now
    found = (each for each in case.facts.quota if is_exhausted(headroom(kinds, [each], now)[kind]))
    return sorted(found, key=lambda each: each.kind)


def quota_back_at(case: Case, kinds: Iterable[str]) -> datetime:
    """When the first of these exhausted kinds is tried again."""
    return min(max(map(lapses_at, exhausting(case, kind))) for kind in kinds)


def known_refill(case: Case, kinds: Sequence[str]) -> datetime | None:
    """The same, if every reading says when it ends."""
    is_known = all(each.until for kind in kinds for each in exhausting(case, kind))
    return quota_back_at(case, kinds) if is_known else None
