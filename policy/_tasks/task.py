"""One task's canonical record. Every transition takes a `Task` and gives a new one."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

from attrs import evolve, field, frozen

from .. import _capacity as capacity
from .._time import require_zone
from .._wire import OPTIONAL
from .dispatch import Delivery, Dispatch
from .inputs import NO_INPUTS, BoundFile, Inputs
from .issue import FromIssue
from .landing import Landing
from .older import upgraded
from .workspace import Workspace


class Phase(StrEnum):
    """Where a task stands. Only a task with a profile goes past `implement`.

    A task in `exception` is escalated: it gets no job until it is retried. A closed task is `complete`.
    """

    IMPLEMENT = "implement"
    VERIFY = "verify"
    RELEASE = "release"
    MERGE = "merge"
    PUBLISH = "publish"
    CLEANUP = "cleanup"
    EXCEPTION = "exception"
    COMPLETE = "complete"


class Outcome(StrEnum):
    """How a task ended: its work has landed, or it was given up."""

    MERGED = "merged"
    ABANDONED = "abandoned"


class ClosureCause(StrEnum):
    """Why a task was abandoned, though nobody asked for that."""

    REQUEST_CLOSED = "request_closed"
    ISSUE_CLOSED = "issue_closed"
    LABEL_REMOVED = "label_removed"
    JOB_FAILED = "job_failed"


class RoundCause(StrEnum):
    """Why a round began: a job's report blocked the one before, a person sent the task back, or it is a repair.

    A repair answers all that stands in the way of a merge, and is named for the first of the last three.
    """

    BLOCKING_REPORT = "blocking_report"
    RETRY = "retry"
    CONFLICT = "conflict"
    CHANGES_REQUESTED = "changes_requested"
    CHECKS_FAILED = "checks_failed"


# What a caller may pass for each: the member, or its text.
OutcomeName = Outcome | Literal["merged", "abandoned"]
ReadbackPhase = Phase | Literal["merge", "publish", "cleanup"]


@frozen
class Admission:
    generation: int
    at: datetime
    revision: int
    inputs: Inputs = field(default=NO_INPUTS, metadata=OPTIONAL)


@frozen
class Move:
    """The entry into a phase, or into the same one again.

    Attributes:
        code: Why, if the phase is `exception`.
        cause: Why, if a round begins with it.
        feedback: The digest of a text that the jobs which follow must get.
    """

    phase: Phase
    round: int
    generation: int
    at: datetime
    code: str | None = field(default=None, metadata=OPTIONAL)
    cause: RoundCause | None = field(default=None, metadata=OPTIONAL)
    feedback: str | None = field(default=None, metadata=OPTIONAL)


@frozen
class PlannedJob:
    """The worker kind and alias that are planned for one role."""

    role: str
    fix_round: int
    kind: str
    alias: str


@frozen
class Evidence:
    domain: str
    file: BoundFile


@frozen
class Readback:
    phase: Phase
    evidence: str


@frozen
class Hold:
    """A pause on new jobs. Jobs that are out go on.

    Attributes:
        reason: Why, in one line.
        at: When it was put on.
        name: Holds with different names stand side by side. None is one name more.
        until: When it ends by itself.
        repository: The repository whose tasks it holds. None is one task's hold, or the hold on all.
    """

    reason: str
    at: datetime
    name: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    until: datetime | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    repository: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)


@frozen(kw_only=True)
class Setback:
    """What one role has met since its last success: the attempts used, and the `delays`, which deferrals raise too.

    It is `to_blame` once another job has succeeded on a worker kind on which it had failed.
    """

    role: str
    failures: int
    delays: int
    at: datetime
    deferred_since: datetime | None = field(default=None, metadata=OPTIONAL)
    to_blame: bool = field(default=False, metadata=OPTIONAL)


@frozen
class Work:
    """A job that was dispatched elsewhere."""

    role: str
    fix_round: int
    at: datetime

    @property
    def status(self) -> Delivery:
        return Delivery.APPLIED


@frozen
class Enrollment:
    id: str
    dispatch: str | None
    at: datetime
    resolved_at: datetime | None = field(default=None, metadata=OPTIONAL)


@frozen
class Closure:
    """A `provisional` one is `sync`'s own verdict, which it may withdraw. It has a `cause` if nobody asked for it."""

    outcome: Outcome
    at: datetime
    provisional: bool = field(default=False, metadata=OPTIONAL)
    withdrawn_at: datetime | None = field(default=None, metadata=OPTIONAL)
    cause: ClosureCause | None = field(default=None, kw_only=True, metadata=OPTIONAL)


@frozen
class Link:
    """Where a task's work lands, for `sync` to follow.

    Attributes:
        branch: The head branch of its pull request.
        pull_request: The request's number. If it is known, it decides.
    """

    branch: str | None = None
    pull_request: int | None = None


@frozen
class Task:
    """All that is recorded of one task. It is immutable: each transition gives a new one.

    `Task(name)` is a task of which nothing is known yet. Read one with `summarize`, and store it with `to_wire`.

    Attributes:
        name: Its name, which is unique in a store. Letter case matters.
        repository: `owner/name` in lower case, once it is known.
        hold: The hold on this task that has no name, if there is one.

    Example:
        >>> from datetime import UTC, datetime
        >>> from wipgate.policy.tasks import Task, admit, summarize
        >>> task = admit(Task("fix-12"), repository="acme/api", now=datetime.now(UTC)).unwrap()
        >>> summarize(task).in_flight
        False
    """

    name: str
    repository: str | None = field(default=None, kw_only=True)
    admissions: tuple[Admission, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    dispatches: tuple[Dispatch, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    work: tuple[Work, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    enrollments: tuple[Enrollment, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    closures: tuple[Closure, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    moves: tuple[Move, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    plan: tuple[PlannedJob, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    evidence: tuple[Evidence, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    readbacks: tuple[Readback, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    hold: Hold | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    named_holds: tuple[Hold, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    registered_at: datetime | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    started_under: int | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    last_at: datetime | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    # What a closed task was, each time before it was admitted again.
    earlier: "tuple[Task, ...]" = field(default=(), kw_only=True, metadata=OPTIONAL)
    link: Link | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    landing: Landing = field(default=Landing(), kw_only=True, metadata=OPTIONAL)
    issue: FromIssue | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    workspace: Workspace | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    priority: int = field(default=0, kw_only=True, metadata=OPTIONAL)
    lane: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    # The digest under which the store keeps its text.
    brief: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    # It orders the tasks that were admitted in the same instant.
    arrival: int = field(default=0, kw_only=True, metadata=OPTIONAL)
    setbacks: tuple[Setback, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    # The reason that the queue last met in its files or checkout, for the views that look only inside.
    obstacle: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)

    _unwrap = staticmethod(upgraded)

    @property
    def generation(self) -> int | None:
        """How often it has been admitted; None before the first time."""
        return self.admissions[-1].generation if self.admissions else None

    @property
    def inputs(self) -> Inputs:
        """What its latest admission captured."""
        return self.admissions[-1].inputs if self.admissions else NO_INPUTS

    @property
    def stage(self) -> Phase:
        """The phase that it last entered. A closed task's phase is `complete`, wherever it stood."""
        return self.moves[-1].phase if self.moves else Phase.IMPLEMENT

    @property
    def round(self) -> int:
        return self.moves[-1].round if self.moves else 0

    @property
    def round_cause(self) -> RoundCause | None:
        """None in the first round."""
        return next((each.cause for each in reversed(self.moves) if each.cause), None)

    @property
    def exception(self) -> str | None:
        return self.moves[-1].code if self.moves else None

    @property
    def holds(self) -> tuple[Hold, ...]:
        return self.named_holds if self.hold is None else (self.hold, *self.named_holds)

    @property
    def lives(self) -> "tuple[Task, ...]":
        return (*self.earlier, self)

    @property
    def active_enrollments(self) -> list[Enrollment]:
        return [enrollment for enrollment in self.enrollments if enrollment.resolved_at is None]

    @property
    def unsettled(self) -> list[Dispatch]:
        return [job for job in self.live if not job.is_settled]

    @cached_property
    def live(self) -> tuple[Dispatch, ...]:
        """The jobs that are unsettled or attended. They are few, however long the task's history."""
        return tuple([job for job in self.dispatches if not job.is_settled or job.attended])

    @cached_property
    def account(self) -> tuple[capacity.Standing, bool]:
        """Its standing, and whether it is closed. Most rules ask, so it is worked out once."""
        return capacity.standing(known := as_records(self)), capacity.is_closed(known)

    def job(self, role: str, fix_round: int) -> Dispatch | None:
        """Each role and round is reserved once, unless its job is dropped."""
        jobs = (job for job in self.dispatches if job.fix_round == fix_round and job.role == role)
        return next((job for job in jobs if not job.is_dropped), None)

    def setback(self, role: str | None) -> Setback | None:
        return next((each for each in self.setbacks if each.role == role), None)

    def dispatch(self, id: str) -> Dispatch | None:
        return next((job for life in self.lives for job in reversed(life.dispatches) if job.id == id), None)


def as_records(task: Task) -> capacity.TaskRecords:
    """Jobs and work have the fields that accounting reads, so they stand in for its records."""
    applied = Delivery.APPLIED
    jobs: Any = task.dispatches
    return capacity.TaskRecords(
        task.name,
        repository=task.repository,
        assignments=[job for job in jobs if job.status is applied] + [*task.work],
        dispatches=jobs,
        closures=[closure.at for closure in task.closures if closure.withdrawn_at is None],
        progress=capacity.ProgressRecord(task.stage, round=task.round) if task.moves else None,
        enrolled=bool(task.active_enrollments) or any(job.runs_from_queue for job in task.live),
        in_review=task.landing.review_since is not None,
    )


def next_time(task: Task, now: datetime) -> datetime:
    """The time of a task's next record: after all its others, even if the clock has stepped back."""
    now = require_zone(now).astimezone(UTC)
    return now if task.last_at is None else max(now, task.last_at + timedelta(microseconds=1))


def with_closure(
    task: Task, outcome: Outcome, now: datetime, *, provisional: bool = False, cause: ClosureCause | None = None
) -> Task:
    at = next_time(task, now)
    return evolve(task, closures=(*task.closures, Closure(outcome, at, provisional, cause=cause)), last_at=at)
