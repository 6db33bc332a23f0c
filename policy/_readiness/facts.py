"""One task, its facts and the job in question, with what the checks derive from them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from attrs import Factory, field, frozen

from .._capacity import Decision, Snapshot, decide_capacity
from .._config import Config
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
    phase,
    phase_roles,
    prerequisites,
    with_allowance,
)
from .._time import require_zone
from .executor import ExecutorState, Probe, Session, executor_state
from .workers import Headroom, Reading, best_kind, headroom, roster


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
    generation: int | None = None
    executors: Mapping[str, Probe] = Factory(dict)
    session: Session | None = None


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
) -> Case:
    """For the job being launched; else for the role and round `asked`; else for the phase's next role."""
    current = phase(task)
    role: str | None
    planned: str | None
    if launching:
        role, fix_round, planned = launching.role, launching.fix_round, launching.kind
    else:
        roles, fix_round = ([asked[0]], asked[1]) if asked else (list(phase_roles(task)), task.round)
        open_roles = (each for each in roles if current is not Phase.COMPLETE and not task.job(each, fix_round))
        role = next(open_roles, None)
        planned = next((each.kind for each in task.plan if (each.role, each.fix_round) == (role, fix_round)), None)

    capacity = capacity_of(task, facts, facts.snapshot, facts.config)
    room = {} if facts.config is None else headroom(roster(facts.config), facts.quota, facts.now)
    kind = planned or best_kind(room, task.inputs.exclude_kinds)
    probe = facts.executors.get(task.inputs.executor)
    binding = task.inputs.binding or (probe.record.first_binding if probe else None)
    state = executor_state(probe, facts.now)
    return Case(
        task, facts, current, role, fix_round, launching, capacity, room, planned, kind, probe, state, binding, probed
    )


def capacity_of(task: Task, facts: Facts, snapshot: Snapshot, config: Config | None) -> Decision | None:
    """None where there are no limits, or the task's repository is not known."""
    if config is None or config.backpressure is None or task.repository is None:
        return None
    limits = with_allowance(config.backpressure, facts.allowances.get(task.name))
    return decide_capacity(snapshot, limits, task=task.name, repository=task.repository, now=facts.now)
