"""The tasks' part of the status: counts against limits, who holds a slot, and who waits."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice

from attrs import field, frozen

from .._capacity import ANY_REPOSITORY, Backpressure, Counts, Decision, Limit, decide_capacity
from .._queue import QueuedJob, QueueOrder, SeenWork, remembered
from .._readiness import (
    Case,
    ExecutorState,
    Facts,
    Remedy,
    Situation,
    State,
    Why,
    executor_state,
    is_stalled,
    next_trial_at,
    queue_settings,
    remedies_of,
    situations,
    why_of,
)
from .._sync import LandingDetails, landing_of
from .._tasks import (
    Claim,
    Hold,
    LandingStatus,
    Link,
    Phase,
    Task,
    claims_of,
    holding,
    jobs_out,
    started_at,
    summarize,
)
from .._time import age_seconds, parse_instant
from .._wire import UNWRITTEN
from .jobs import JobDetails, job_details
from .reviews import AwaitedReview, awaited_reviews
from .workers import Unserved, WorkerStatus, unserved, worker_status

OPEN_STATES = (State.STUCK, State.RUNNING, State.LANDING, State.WAITING)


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
    """A task in flight. Its `claims` say why it counts, and `age_seconds` is that of the oldest.

    Its `jobs` are out, and `landing` says what stands between its open request and the merge.
    """

    task: str
    repository: str | None
    phase: Phase
    integration: bool
    age_seconds: float
    claims: tuple[Claim, ...]
    link: Link | None
    state: State
    reason: str | None
    jobs: tuple[JobDetails, ...]
    landing: LandingDetails | None = field(default=None, kw_only=True)
    _why: Why = field(factory=Why, kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)


@frozen
class UnstartedTask:
    """An admitted task that is not in flight: how long ago it was admitted, and what is in its way.

    `capacity` is what capacity alone says; `state` and `reason` take everything into account.
    """

    task: str
    repository: str
    age_seconds: float
    capacity: Decision
    state: State
    reason: str | None
    _why: Why = field(factory=Why, kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)


@frozen
class HoldStatus:
    """A hold that is in force. With neither a `task` nor a `repository`, it is on all tasks."""

    task: str | None
    reason: str
    age_seconds: float
    repository: str | None
    name: str | None
    until: datetime | None


@frozen
class StuckTask:
    """A task that needs a person. `age_seconds` counts from its start, or else from when it became known."""

    task: str
    reason: str
    repository: str | None
    age_seconds: float
    _remedies: tuple[Remedy, ...] = field(default=(), eq=False, repr=False, metadata=UNWRITTEN)
    _why: Why = field(factory=Why, kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)


@frozen
class ExecutorStatus:
    """An executor that has run on this store, and how long ago it last gave a sign of life."""

    name: str
    state: ExecutorState
    silent_seconds: float


@frozen
class OpenBreaker:
    """A worker kind that the queue has paused, since its jobs fail. After `next_trial_at` it gets one job."""

    worker_kind: str
    failed_trials: int
    next_trial_at: datetime


@frozen
class GrantedException:
    """A capacity exception. Its `source` is `configuration` or `allow`, and it is `active` until its time."""

    task: str
    until: str
    reason: str
    active: bool
    source: str


@frozen
class TaskStatus:
    """The tasks' part of a `Status`.

    Attributes:
        rationale: The configuration's reason for its limits; None if it has none.
        global_: The counts and limits over all `repositories`.
        holders: The tasks in flight, oldest first.
        unstarted: The first of the `unstarted_total` open tasks that are not in flight.
        holds: Every hold in force on open tasks.
        states: How many open tasks are in each state.
        attention: The stuck tasks, oldest first.
        stalled: Whether tasks wait, and only stuck ones or an open breaker are in their way; or `needs_worker`.
        executors: Every executor, dead ones too.
        exceptions: The capacity exceptions, of both sources.
        queue: The first of the `queue_total` jobs in the queue.
        breakers: The worker kinds that are paused.
        workers: Each `work`, oldest first.
        needs_worker: Whether a `work` has run here, a job could start, and none that lives would take it. If
            that one is lost, a job that sits out a pause counts too.
        requests: How many open requests have each `LandingStatus`.
        unserved: If it `needs_worker`: for which task, since when, and which one is missed.
        awaiting_review: The landing tasks that wait for a person, first those that hold others up.
        behind_review: How many tasks cannot start until some of those are merged.
    """

    rationale: str | None
    global_: Usage
    repositories: tuple[RepositoryUsage, ...]
    holders: tuple[TaskHolder, ...]
    unstarted: tuple[UnstartedTask, ...]
    unstarted_total: int
    holds: tuple[HoldStatus, ...]
    states: Mapping[str, int] = field(hash=False)
    attention: tuple[StuckTask, ...]
    stalled: bool
    executors: tuple[ExecutorStatus, ...]
    exceptions: tuple[GrantedException, ...]
    queue: tuple[QueuedJob, ...]
    queue_total: int
    breakers: tuple[OpenBreaker, ...]
    workers: tuple[WorkerStatus, ...] = field(default=(), kw_only=True)
    needs_worker: bool = field(default=False, kw_only=True)
    requests: Mapping[str, int] = field(factory=dict, kw_only=True, hash=False)
    unserved: Unserved | None = field(default=None, kw_only=True)
    awaiting_review: tuple[AwaitedReview, ...] = field(default=(), kw_only=True)
    behind_review: int = field(default=0, kw_only=True)
    # The queue that a person is shown. A stuck task is among those that need one, and not here too.
    _unstuck: QueueOrder = field(default=QueueOrder((), 0), kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)


def task_status(
    cases: Sequence[Case],
    facts: Facts,
    queue: QueueOrder,
    unstarted_max: int | None,
    holders_max: int | None = None,
    works: Iterable[SeenWork] = (),
    found: Mapping[str, Situation] | None = None,
    last_job_at: datetime | None = None,
) -> TaskStatus:
    """`cases` are those of all open tasks, by name. `facts` are the ones that they share, under the newest limits."""
    now, snapshot, limits = facts.now, facts.snapshot, facts.config.backpressure if facts.config else None
    found, by_name = found or situations(cases), {case.task.name: case for case in cases}
    in_flight = [case.task for case in cases if case.task.name in snapshot]
    unstarted = (case for case in cases if case.task.name not in snapshot and case.task.admissions)
    repositories = {task.repository for task in in_flight} | set(limits.repositories if limits else ())
    oldest = sorted(((_held_for(task, now), task) for task in in_flight), key=lambda each: -each[0])[:holders_max]
    stuck = [_stuck(case, found[case.task.name]) for case in cases if found[case.task.name].state is State.STUCK]
    counted = Counter(each.state for each in found.values())
    requests = Counter(landing.status for task in in_flight if (landing := landing_of(task)))
    works = remembered(works, now)
    left = unserved(cases, found, works, last_job_at)
    awaited, behind = awaited_reviews(cases, found)
    return TaskStatus(
        rationale=limits.rationale if limits else None,
        global_=Usage(snapshot.counts(), limits.global_ if limits else None),
        repositories=tuple(
            RepositoryUsage(name, snapshot._tally(name).counts, limits.limit_for(name) if limits else None)
            for name in sorted(repositories - {ANY_REPOSITORY}, key=lambda name: (name is None, name))
        ),
        holders=tuple(_holder(by_name[task.name], age, found[task.name]) for age, task in oldest),
        unstarted=tuple(_unstarted(case, found[case.task.name]) for case in islice(unstarted, unstarted_max)),
        unstarted_total=len(cases) - len(in_flight),
        holds=(
            *hold_statuses(None, facts.holds, now),
            *(each for case in cases for each in hold_statuses(case.task.name, case.task.holds, now)),
        ),
        states={str(state): counted[state] for state in OPEN_STATES},
        attention=tuple(sorted(stuck, key=lambda each: -each.age_seconds)),
        stalled=left is not None or is_stalled(cases, found),
        executors=tuple(
            ExecutorStatus(name, executor_state(probe, now), age_seconds(probe.record.beat_at, now))
            for name, probe in sorted(facts.executors.items())
        ),
        exceptions=tuple(granted_exceptions(limits, facts)),
        queue=queue.jobs,
        queue_total=queue.total,
        unstuck=queue,
        breakers=open_breakers(facts),
        workers=tuple(map(worker_status, works)),
        needs_worker=left is not None,
        unserved=left,
        awaiting_review=awaited,
        behind_review=behind,
        requests={str(status): requests[status] for status in LandingStatus},
    )


def open_breakers(facts: Facts) -> tuple[OpenBreaker, ...]:
    settings = queue_settings(facts.in_force or facts.config)
    return tuple(
        OpenBreaker(kind, each.failed_trials, due)
        for kind, each in sorted(facts.breakers.items())
        if (due := next_trial_at(each, settings))
    )


def hold_statuses(task: str | None, holds: Iterable[Hold], now: datetime) -> list[HoldStatus]:
    return [
        HoldStatus(task, hold.reason, age_seconds(hold.at, now), hold.repository, hold.name, hold.until)
        for hold in holding(holds, now)
    ]


def granted_exceptions(limits: Backpressure | None, facts: Facts) -> Iterator[GrantedException]:
    for task, each in limits.exceptions.items() if limits else ():
        active = (until := parse_instant(each.until)) is not None and facts.now < until
        yield GrantedException(task, each.until, each.reason, active, "configuration")
    for task, given in sorted(facts.allowances.items()):
        yield GrantedException(task, given.until.isoformat(), given.reason, facts.now < given.until, "allow")


def age_of(task: Task, now: datetime) -> float:
    known_at = task.admissions[0].at if task.admissions else task.registered_at
    return age_seconds(started_at(task) or known_at or now, now)


def _held_for(task: Task, now: datetime) -> float:
    return age_seconds(min((claim.since for claim in claims_of(task) if claim.since), default=now), now)


def _holder(case: Case, age: float, found: Situation) -> TaskHolder:
    task, facts, summary = case.task, case.facts, summarize(case.task)
    about = (task.name, task.repository, summary.phase, summary.integration, age, summary.claims, task.link)
    jobs = tuple(job_details(job, facts) for job in jobs_out(task))
    return TaskHolder(
        *about,
        found.state,
        found.reason,
        jobs,
        landing=landing_of(task),
        why=why_of(case, found) if found.reason else Why(),
    )


def _stuck(case: Case, found: Situation) -> StuckTask:
    task, remedies = case.task, tuple(remedies_of(case, found))
    return StuckTask(
        task.name, str(found.reason), task.repository, age_of(task, case.facts.now), remedies, why=why_of(case, found)
    )


def _unstarted(case: Case, found: Situation) -> UnstartedTask:
    task, facts, capacity = case.task, case.facts, case.capacity
    if capacity is None:
        capacity = decide_capacity(facts.snapshot, None, task=task.name, repository=task.repository, now=facts.now)
    age = age_seconds(task.admissions[-1].at, facts.now)
    return UnstartedTask(task.name, str(task.repository), age, capacity, *found[:2], why=why_of(case, found))
