"""A task's state and its reason. Every view shows these, and none has words of its own for them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from .._capacity import Snapshot, Standing
from .._sync import NOTHING_TO_LAND
from .._tasks import (
    Dispatch,
    Outcome,
    Phase,
    Task,
    awaited,
    is_closed,
    is_lost,
    is_overdue,
    outcome,
    reachable,
    revived_at,
    standing,
    unended_jobs,
)
from .._time import age_seconds
from .checks import Reason, earlier_jobs_running, lane_holders, obstacles, unfinished_dependencies
from .executor import SILENCE_SECONDS_MAX, ExecutorState
from .facts import Case, Facts, capacity_of, failing_kinds, is_spent

_DEAD = frozenset({ExecutorState.STOPPED, ExecutorState.PROCESS_LOST, ExecutorState.LEASE_FREE})


class State(StrEnum):
    """What a task is doing: the first of these that is true of it.

    Attributes:
        MERGED: It is closed as merged, and no longer in flight.
        ABANDONED: It is closed as abandoned, and no longer in flight.
        STUCK: It will not move without a person.
        RUNNING: It has a job out.
        LANDING: It is in flight with nothing more to start: it awaits a merge, a readback or `close`.
        WAITING: It has a job to start.
    """

    MERGED = auto()
    ABANDONED = auto()
    STUCK = auto()
    RUNNING = auto()
    LANDING = auto()
    WAITING = auto()


class StuckReason(StrEnum):
    """Why a task needs a person, where no `Reason` of the checks says it."""

    WORKER_LOST = auto()
    WORKER_OVERDUE = auto()
    EXECUTOR_LOST = auto()
    DEPENDENCY_CYCLE = auto()
    DEPENDENCY_ABANDONED = auto()
    DEPENDENCY_NEEDS_SLOT = auto()
    DEPENDENCY_NEEDS_LANE = auto()
    NOTHING_TO_LAND = auto()


class Situation(NamedTuple):
    """`subjects` are the jobs or tasks behind a `StuckReason`."""

    state: State
    reason: str | None = None
    subjects: tuple[str, ...] = ()


class Look(NamedTuple):
    """`awaited` are the unfinished dependencies, if they are in the way of a job."""

    case: Case
    out: Sequence[Dispatch]
    awaited: Sequence[str]
    cycles: Collection[str]


def situation(case: Case, cycles: Collection[str] = ()) -> Situation:
    """`cycles` has the tasks that come after themselves."""
    task = case.task
    in_flight = task.name in case.facts.snapshot
    if case.phase is Phase.COMPLETE and not in_flight:
        return Situation(State(str(outcome(task))))
    # One that has reported has done its part, and nobody will record its end if its wrapper has died.
    out = [job for job in jobs_out(task) if not (job.report and is_lost(job, case.facts.free_leases))]
    # Work that was only recorded is done elsewhere.
    has_job = case.role is not None and (bool(task.admissions) or not in_flight)
    reasons = [check.reason_in(case) for check in obstacles(case)] if has_job and not out else []
    look = Look(case, out, unfinished_dependencies(case) if reasons else (), cycles)
    for reason, applies in NEEDS_A_PERSON.items():
        if found := applies(look) if applies else reason in reasons:
            return Situation(State.STUCK, str(reason), tuple(found) if isinstance(found, list) else ())
    if out:
        is_behind = has_job and earlier_jobs_running(case)
        return Situation(State.RUNNING, str(Reason.EARLIER_JOB_RUNNING) if is_behind else None)
    if in_flight and not has_job:
        return Situation(State.LANDING)
    return Situation(State.WAITING, reasons[0] if reasons else None)


def is_stalled(cases: Sequence[Case], found: Mapping[str, Situation]) -> bool:
    """Whether tasks wait, and only stuck ones or an open breaker are in their way. A held task does not count."""
    halted = {name for name, each in found.items() if each.state is State.STUCK}
    admitted = (case for case in cases if case.task.admissions and not case.holds)
    waiting = [case for case in admitted if found[case.task.name].state is State.WAITING]
    if not waiting or any(found[case.task.name].reason is None for case in waiting):
        return False
    # A task that waits for a halted one is halted too, and so may halt others.
    while waiting:
        rows = waiting[0].facts.snapshot._tasks
        snapshot = Snapshot.of((name, *rows[name]) for name in halted if name in rows)
        left = []
        for case in waiting:
            if _is_halted(case, halted, snapshot):
                halted.add(case.task.name)
            else:
                left.append(case)
        if len(left) == len(waiting):
            return False
        waiting = left
    return True


def _is_halted(case: Case, halted: Collection[str], snapshot: Snapshot) -> bool:
    ahead = (*unfinished_dependencies(case), *lane_holders(case))
    if any(name in halted for name in ahead) or case.kind in failing_kinds(case.facts):
        return True
    is_new = case.task.name not in case.facts.snapshot
    capacity = capacity_of(case.task, case.facts, snapshot, case.facts.config) if is_new else None
    return capacity is not None and not capacity


def jobs_out(task: Task) -> list[Dispatch]:
    """Closing a task ends the jobs that it was sent, unless a worker is still enrolled for one."""
    # With a profile, a command that has exited may have only sent its job on: the phase awaits the report.
    unreported = unended_jobs(task) if task.inputs.profile else ()
    out = [job for job in task.dispatches if job.is_out or job in unreported]
    if not out or not ((revived := revived_at(task)) or is_closed(task)):
        return out
    enrolled = {enrollment.dispatch for enrollment in task.active_enrollments}
    later = {job.id for job in out if revived and job.at > revived}
    return [job for job in out if not job.is_settled or job.runs_from_queue or job.id in enrolled | later]


def _lost_jobs(look: Look) -> list[str]:
    return [job.id for job in look.out if is_lost(job, look.case.facts.free_leases)]


def _orphaned_jobs(look: Look) -> list[str]:
    """The jobs that a dead executor left unsettled. One that was reserved after its end is someone else's."""
    case = look.case
    if case.probe is None or case.executor not in _DEAD:
        return []
    last = case.probe.record
    silence = 0 if last.stopped else SILENCE_SECONDS_MAX
    return [job.id for job in case.task.unsettled if not job.attended and age_seconds(last.beat_at, job.at) <= silence]


def _cyclic_dependencies(look: Look) -> list[str]:
    return [name for name in look.awaited if name in look.cycles and look.case.task.name in look.cycles]


def _abandoned_dependencies(look: Look) -> list[str]:
    return [name for name in look.awaited if outcome(look.case.facts.dependencies[name]) is Outcome.ABANDONED]


def _dependencies_without_room(look: Look) -> list[str]:
    """Those that could not start even if this task were the only one in flight."""
    task, facts = look.case.task, look.case.facts
    if not look.awaited or task.name not in facts.snapshot:
        return []
    alone = Snapshot.of([(task.name, task.repository, standing(task) is Standing.INTEGRATION)])
    config = facts.in_force or facts.config
    return [
        each.name
        for each in unstarted_dependencies(task, facts)
        if (decision := capacity_of(each, facts, alone, config)) is not None and not decision
    ]


def _dependencies_in_lane(look: Look) -> list[str]:
    task, facts = look.case.task, look.case.facts
    if not look.awaited or task.lane is None or task.name not in facts.snapshot:
        return []
    ahead = unstarted_dependencies(task, facts)
    return [each.name for each in ahead if (each.repository, each.lane) == (task.repository, task.lane)]


def _has_spent_its_budget(look: Look) -> bool:
    """A job that is out may yet end below its estimate."""
    case = look.case
    return (
        bool(case.shortages) and not look.out and all(is_spent(case.shortages.get(kind, ())) for kind in case.eligible)
    )


def unstarted_dependencies(task: Task, facts: Facts) -> list[Task]:
    """The open tasks that it comes after, however indirectly, and that are not in flight."""
    known = facts.dependencies
    ahead = reachable(task.name, lambda name: awaited(task if name == task.name else known.get(name, Task(name))))
    return [
        known[name] for name in ahead if name in known and name not in facts.snapshot and not is_closed(known[name])
    ]


# The reasons that need a person, in order; no other does. A hold is someone's choice, and quota comes back.
# Each has what finds it, or None if it is the check of that name, in the way of the task's next job.
NEEDS_A_PERSON: Mapping[str, Callable[[Look], list[str] | bool] | None] = {
    Reason.TASK_EXCEPTION: lambda look: look.case.phase is Phase.EXCEPTION,
    StuckReason.WORKER_LOST: _lost_jobs,
    StuckReason.WORKER_OVERDUE: lambda look: [job.id for job in look.out if is_overdue(job, look.case.facts.now)],
    StuckReason.EXECUTOR_LOST: _orphaned_jobs,
    StuckReason.DEPENDENCY_CYCLE: _cyclic_dependencies,
    StuckReason.DEPENDENCY_ABANDONED: _abandoned_dependencies,
    StuckReason.DEPENDENCY_NEEDS_SLOT: _dependencies_without_room,
    StuckReason.DEPENDENCY_NEEDS_LANE: _dependencies_in_lane,
    StuckReason.NOTHING_TO_LAND: lambda look: look.case.task.obstacle == NOTHING_TO_LAND and not look.out,
    Reason.POLICY_CHANGED: None,
    Reason.BINDING_CHANGED: None,
    Reason.CONTRACT_CHANGED: None,
    Reason.CONFIGURATION_UNREADABLE: None,
    Reason.CURRENT_HEAD_CHANGED: None,
    Reason.PREREQUISITE_DELIVERY_UNCONFIRMED: None,
    Reason.PREREQUISITE_CHANGED: None,
    Reason.WORKER_SELECTION_FAILED: None,
    Reason.TASK_BUDGET_EXHAUSTED: _has_spent_its_budget,
}
