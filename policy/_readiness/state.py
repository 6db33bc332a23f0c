"""A task's state and its reason. Every view shows these, and none has words of its own for them."""

from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from attrs import evolve

from .._capacity import Snapshot
from .._tasks import Phase, in_cycles, outcome
from .checks import (
    Reason,
    awaits_publishing,
    earlier_jobs_running,
    is_publishing_overdue,
    lane_holders,
    obstacles,
    unfinished_dependencies,
)
from .facts import Case, capacity_of, failing_kinds
from .stuck import STUCK, STUCK_REASONS, TURN, has_job, jobs_at_work, turn_awaited


class State(StrEnum):
    """What a task is doing: the first of these that is true of it.

    Attributes:
        MERGED: It is closed as merged, and no longer in flight.
        ABANDONED: It is closed as abandoned, and no longer in flight.
        STUCK: It will not move without a person.
        RUNNING: It has a job out.
        LANDING: It is in flight with nothing more to start: it awaits a merge, a readback or `close`.
        WAITING: It has a job to start, or work to publish.
    """

    MERGED = auto()
    ABANDONED = auto()
    STUCK = auto()
    RUNNING = auto()
    LANDING = auto()
    WAITING = auto()


class Situation(NamedTuple):
    """`subjects` are the jobs or tasks behind one of the `STUCK_REASONS`."""

    state: State
    reason: str | None = None
    subjects: tuple[str, ...] = ()


def situation(case: Case, cycles: Collection[str] = ()) -> Situation:
    """`cycles` has the tasks that come after themselves."""
    task = case.task
    in_flight = task.name in case.facts.snapshot
    if case.phase is Phase.COMPLETE and not in_flight:
        return Situation(State(str(outcome(task))))
    case = evolve(case, cycles=cycles) if task.name in cycles else case
    if row := next((row for row in STUCK if row.applies(case) and row.needs_person(case)), None):
        subjects = filter(None, row.subjects(case)) if row.reason in STUCK_REASONS else ()
        return Situation(State.STUCK, str(row.reason), tuple(subjects))
    if jobs_at_work(case):
        is_behind = has_job(case) and earlier_jobs_running(case)
        return Situation(State.RUNNING, str(Reason.EARLIER_JOB_RUNNING) if is_behind else None)
    if not has_job(case) and awaits_publishing(case):
        return Situation(State.STUCK if is_publishing_overdue(case) else State.WAITING, str(Reason.PUBLISH_PENDING))
    if ahead := turn_awaited(case):
        return Situation(State.LANDING, TURN.reason, tuple(ahead))
    if not has_job(case):
        return Situation(State.LANDING if in_flight else State.WAITING)
    met = list(obstacles(case))
    if row := next((row for row in met if row.needs_person(case)), None):
        return Situation(State.STUCK, row.reason_in(case))
    return Situation(State.WAITING, met[0].reason_in(case) if met else None)


def situations(cases: Sequence[Case]) -> dict[str, Situation]:
    """By name. `cases` are those of all open tasks."""
    cycles = in_cycles({case.task.name: case.task for case in cases})
    return {case.task.name: situation(case, cycles) for case in cases}


def is_stalled(cases: Sequence[Case], found: Mapping[str, Situation]) -> bool:
    """Whether tasks wait, and only stuck ones or an open breaker are in their way. A held task does not count."""
    waiting = _waiting(cases, found)
    if not waiting or any(found[case.task.name].reason is None for case in waiting):
        return False
    stuck = {name for name, each in found.items() if each.state is State.STUCK}
    return len(halted_by(waiting, found, stuck)) == len(waiting)


def halted_by(cases: Sequence[Case], found: Mapping[str, Situation], standing: Collection[str]) -> list[Case]:
    """The tasks that would go on waiting if all others ended, but for those that are `standing`."""
    halted, cut_off = set(standing), list[Case]()
    waiting = [case for case in _waiting(cases, found) if found[case.task.name].reason]
    # A task that waits for a halted one is halted too, and so may halt others.
    while waiting:
        rows = waiting[0].facts.snapshot._tasks
        snapshot = Snapshot.of((name, *rows[name]) for name in halted if name in rows)
        left = []
        for case in waiting:
            if _is_halted(case, halted, snapshot):
                halted.add(case.task.name)
                cut_off.append(case)
            else:
                left.append(case)
        if len(left) == len(waiting):
            break
        waiting = left
    return cut_off


def _waiting(cases: Sequence[Case], found: Mapping[str, Situation]) -> list[Case]:
    admitted = (case for case in cases if case.task.admissions and not case.holds)
    return [case for case in admitted if found[case.task.name].state is State.WAITING]


def _is_halted(case: Case, halted: Collection[str], snapshot: Snapshot) -> bool:
    ahead = (*unfinished_dependencies(case), *lane_holders(case))
    if any(name in halted for name in ahead) or case.kind in failing_kinds(case.facts):
        return True
    is_new = case.task.name not in case.facts.snapshot
    capacity = capacity_of(case.task, case.facts, snapshot, case.facts.config) if is_new else None
    return capacity is not None and not capacity
