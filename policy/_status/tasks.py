"""The tasks' part of the status: counts against limits, who holds a slot, and who waits."""

from collections.abc import Sequence
from datetime import datetime

from attrs import frozen

from .._capacity import ANY_REPOSITORY, Backpressure, Counts, Decision, Limit, Snapshot, decide_capacity
from .._tasks import Claim, Hold, Link, Phase, Task, records, summarize
from .._time import age_seconds


@frozen
class Usage:
    """The counts of tasks over all repositories, and their limits if there are any."""

    counts: Counts
    limits: Limit | None


@frozen
class RepositoryUsage:
    """One repository's counts and limits. `repository` is None for the tasks whose repository is not known."""

    repository: str | None
    counts: Counts
    limits: Limit | None


@frozen
class TaskHolder:
    """A task in flight. Its `claims` say why it counts, and `age_seconds` is that of the oldest."""

    task: str
    repository: str | None
    phase: Phase
    integration: bool
    age_seconds: float
    claims: tuple[Claim, ...]
    link: Link | None


@frozen
class UnstartedTask:
    """An admitted task that is not in flight: how long ago it was admitted, and what `capacity` says now."""

    task: str
    repository: str
    age_seconds: float
    capacity: Decision


@frozen
class HoldStatus:
    """A hold that is in force. `task` is None for the hold on all tasks."""

    task: str | None
    reason: str
    age_seconds: float


@frozen
class TaskStatus:
    """The tasks' part of a `Status`.

    Attributes:
        rationale: The configuration's reason for its limits; None if it has none.
        global_: The counts and limits over all `repositories`.
        holders: The tasks in flight, oldest first.
        unstarted: The first of the `unstarted_total` open tasks that are not in flight.
        holds: The hold on all tasks, and those on the tasks listed here.
    """

    rationale: str | None
    global_: Usage
    repositories: tuple[RepositoryUsage, ...]
    holders: tuple[TaskHolder, ...]
    unstarted: tuple[UnstartedTask, ...]
    unstarted_total: int
    holds: tuple[HoldStatus, ...]


def task_status(
    in_flight: Sequence[Task],
    unstarted: Sequence[Task],
    unstarted_total: int,
    limits: Backpressure | None,
    hold_on_all: Hold | None,
    now: datetime,
) -> TaskStatus:
    """`unstarted` is the first of the `unstarted_total` open tasks that hold no slot."""
    snapshot = Snapshot.from_records(map(records, in_flight))
    names = {task.repository for task in in_flight} | set(limits.repositories if limits else ())
    holds = [(None, hold_on_all), *((task.name, task.hold) for task in (*in_flight, *unstarted))]
    return TaskStatus(
        limits.rationale if limits else None,
        Usage(snapshot.counts(), limits.global_ if limits else None),
        tuple(
            RepositoryUsage(name, snapshot._tally(name).counts, limits.limit_for(name) if limits else None)
            for name in sorted(names - {ANY_REPOSITORY}, key=lambda name: (name is None, name))
        ),
        tuple(
            sorted((_holder(task, now) for task in in_flight), key=lambda holder: (-holder.age_seconds, holder.task))
        ),
        tuple(
            UnstartedTask(
                task.name,
                task.repository,
                age_seconds(task.admissions[-1].at, now),
                decide_capacity(snapshot, limits, task=task.name, repository=task.repository, now=now),
            )
            for task in unstarted
            if task.admissions and task.repository
        ),
        unstarted_total,
        tuple(HoldStatus(name, hold.reason, age_seconds(hold.at, now)) for name, hold in holds if hold),
    )


def _holder(task: Task, now: datetime) -> TaskHolder:
    summary = summarize(task)
    age = age_seconds(min((claim.since for claim in summary.claims if claim.since), default=now), now)
    return TaskHolder(task.name, task.repository, summary.phase, summary.integration, age, summary.claims, task.link)
