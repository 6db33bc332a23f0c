"""What a task's record comes to: whether it counts, why, and what frees its slot."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from itertools import islice

from attrs import evolve, field, frozen

from .._capacity import AssignmentRecord, DispatchRecord, Standing, TaskRecords
from .._wire import OPTIONAL, Versioned
from .dispatch import Delivery
from .stuck import StuckReason
from .task import Link, Outcome, Phase, Task, as_records


def records(task: Task) -> TaskRecords:
    """A task's record in the form that `Snapshot.from_records` counts."""
    known = as_records(task)
    return evolve(
        known,
        assignments=[
            AssignmentRecord(each.role, "applied", fix_round=each.fix_round, at=each.at) for each in known.assignments
        ],
        dispatches=[DispatchRecord(job.id, job.role, job.status, fix_round=job.fix_round) for job in known.dispatches],
    )


def standing(task: Task) -> Standing:
    return task.account[0]


def is_closed(task: Task) -> bool:
    return bool(task.closures) and task.account[1]


def revived_at(task: Task) -> datetime | None:
    """When `sync` withdrew its closure, unless it has been admitted again or moved since."""
    if not task.closures or (at := task.closures[-1].withdrawn_at) is None:
        return None
    later = [each.at for each in task.admissions[-1:]] + [each.at for each in task.moves[-1:]]
    return None if any(time > at for time in later) else at


def has_nothing_to_land(task: Task) -> bool:
    """Whether `sync` has missed its pull request, and nothing has happened to it since."""
    return task.landing.missed_at is not None and task.landing.missed_at == task.last_at


def why_nothing_to_land(task: Task) -> str | None:
    if not has_nothing_to_land(task):
        return None
    was_seen = task.landing.head and task.link and task.landing.branch == task.link.branch
    return str(StuckReason.BRANCH_DELETED if was_seen else StuckReason.NOTHING_TO_LAND)


def phase(task: Task) -> Phase:
    return Phase.COMPLETE if is_closed(task) else task.stage


def outcome(task: Task) -> Outcome | None:
    return task.closures[-1].outcome if is_closed(task) else None


def markers(task: Task) -> tuple[Standing, bool]:
    """What a store may index a task by: its standing, and whether it is open (not closed, or still in flight)."""
    return standing(task), bool(standing(task)) or not is_closed(task)


def revision_of(task: Task, in_force: int) -> int:
    """A started task keeps the revision that it started under; every other follows the one in force."""
    return task.started_under if task.started_under is not None and standing(task) else in_force


def starting_under(task: Task, in_force: int) -> Task:
    """The task, about to get work."""
    return evolve(task, started_under=revision_of(task, in_force))


class Cause(StrEnum):
    """Why a task is in flight: it is not closed, a dispatch is unsettled, a worker is enrolled, or a job runs."""

    NOT_CLOSED = "not_closed"
    UNSETTLED_DISPATCH = "unsettled_dispatch"
    ACTIVE_ENROLLMENT = "active_enrollment"
    RUNNING_JOB = "running_job"


@frozen
class Claim:
    """One thing that keeps a task in flight.

    Attributes:
        cause: What kind of thing it is.
        id: The id of the dispatch or enrollment, if it is one.
        status: The dispatch's status.
        since: When it began, if that is known.
    """

    cause: Cause
    id: str | None
    status: Delivery | None
    since: datetime | None


@frozen
class TaskSummary(Versioned):
    """A task in brief, as most calls that change one return it.

    Attributes:
        task: Its name.
        repository: Its repository, if that is known.
        generation: How often it has been admitted.
        phase: Its phase.
        correction: Its round; 0 is the first.
        outcome: How it ended, once it is closed.
        in_flight: Whether it holds a slot.
        integration: Whether it also counts as in integration.
        claims: What keeps it in flight.
        link: The branch or pull request that `sync` follows.
        running: The jobs that wipgate runs for it, and whose end is not recorded.
    """

    task: str
    repository: str | None
    generation: int | None
    phase: Phase
    correction: int
    outcome: Outcome | None
    in_flight: bool
    integration: bool
    claims: tuple[Claim, ...]
    link: Link | None = field(default=None, metadata=OPTIONAL)
    running: tuple[str, ...] = field(default=(), metadata=OPTIONAL)


def summarize(task: Task) -> TaskSummary:
    """A task in brief: its phase, whether it holds a slot, and what would free that."""
    found = standing(task)
    return TaskSummary(
        task.name,
        task.repository,
        task.generation,
        phase(task),
        task.round,
        outcome(task),
        bool(found),
        found is Standing.INTEGRATION,
        tuple(claims_of(task)),
        task.link,
        tuple(job.id for job in task.live if job.attended),
    )


def started_at(task: Task) -> datetime | None:
    """The time of the first record that makes the task count as started."""
    # Jobs are in the order of their times.
    times = [*islice((job.at for job in task.dispatches if job.status is not Delivery.NOT_SENT), 1)]
    times += [work.at for work in task.work] + [enrollment.at for enrollment in task.active_enrollments]
    times += filter(None, [task.landing.review_since])
    return min(times + [move.at for move in task.moves if move.round], default=None)


def claims_of(task: Task) -> Iterator[Claim]:
    if not is_closed(task) and (since := started_at(task)):
        yield Claim(Cause.NOT_CLOSED, None, None, since)
    for job in task.live:
        if job.runs_from_queue:
            yield Claim(Cause.RUNNING_JOB, job.id, None, job.at)
        elif not job.is_settled:
            yield Claim(Cause.UNSETTLED_DISPATCH, job.id, job.status, job.at)
    for enrollment in task.active_enrollments:
        yield Claim(Cause.ACTIVE_ENROLLMENT, enrollment.id, None, enrollment.at)
