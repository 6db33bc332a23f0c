"""What an explanation is made of."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from attrs import field, frozen

from .._budgets import BudgetUse
from .._capacity import Decision
from .._tasks import Claim, Hold, Phase
from .._wire import OPTIONAL, UNWRITTEN, Versioned

WRONG_CALLER = "wrong_caller"


class Answer(StrEnum):
    """The gist of an explanation. With `nothing_to_start`, waiting does not help: the job is out, or all is over."""

    MAY_START = auto()
    MUST_WAIT = auto()
    NOTHING_TO_START = auto()


class Action(StrEnum):
    """What a `Remedy` asks for. `add_exception` means a capacity exception, and `retry` ends an escalation."""

    RESUME = auto()
    RESUME_ALL = auto()
    SETTLE = auto()
    SETTLE_NOT_SENT = auto()
    RESOLVE = auto()
    ADMIT_AGAIN = auto()
    DROP_EXCLUSIONS = auto()
    RETRY = auto()
    NEW_ROUND = auto()
    BIND_EVIDENCE = auto()
    RECORD_QUOTA = auto()
    WAIT = auto()
    FINISH_JOB = auto()
    RAISE_BUDGET = auto()
    MERGE_DEPENDENCY = auto()
    FINISH_TASK = auto()
    FINISH_RUN = auto()
    CANCEL_RUN = auto()
    RAISE_LIMITS = auto()
    ADD_EXCEPTION = auto()
    REPLAN = auto()
    START_FROM_EXECUTOR = auto()
    GIVE_UP = auto()


class Place(StrEnum):
    """Where a run is. One that is `absent` has ended, or has lost its process."""

    QUEUED = auto()
    RUNNING = auto()
    ABSENT = auto()


@frozen
class Obstacle:
    """One thing that stands in the way of a start.

    Attributes:
        reason: A `Reason`, `CapacityReason` or `PoolReason`, "wrong_caller", or the code of a pool's refusal.
        subjects: The files, jobs, tasks or runs behind it.
        detail: More words, such as the reason of a hold.
        count: What has reached `limit`, if the obstacle is a limit.
        hold: The hold, if the obstacle is one that has a name, an end or a repository.
        budget: The budget, if the obstacle is one.
        retry_at: When it ends, if it is a budget or a quota and time alone will end it.
    """

    reason: str
    subjects: tuple[str, ...] = ()
    detail: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    count: int | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    limit: int | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    hold: Hold | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    budget: BudgetUse | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    retry_at: datetime | None = field(default=None, kw_only=True, metadata=OPTIONAL)


@frozen
class Setting:
    """A limit to raise, by the `path` of its keys in the configuration. `before` may be a default."""

    path: tuple[str, ...]
    before: int
    after: int


@frozen
class Remedy:
    """One step of a `WayOut`.

    Attributes:
        action: What to do.
        subject: The task, job, run or other thing to do it to.
        age_seconds: How long that task or run has been in flight, running or waiting.
        claims: What keeps that task in flight. A job to finish has one if wipgate runs it.
        settings: The limits to raise.
        exception: A capacity exception, as an entry for `backpressure.exceptions`.
        hold: The hold to lift, if it has a name, an end or a repository.
        until: The time to wait for.
        budget: The entry of `task_budgets` to put at the place `subject`, counted from 0.
    """

    action: Action
    subject: str | None = None
    age_seconds: float | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    claims: tuple[Claim, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    settings: tuple[Setting, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    exception: Mapping[str, str] | None = field(default=None, kw_only=True, hash=False, metadata=OPTIONAL)
    hold: Hold | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    until: datetime | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    budget: Mapping[str, Any] | None = field(default=None, kw_only=True, hash=False, metadata=OPTIONAL)


@frozen
class WayOut:
    """Steps that together allow the start. That was proved by taking them on a copy, and deciding again."""

    steps: tuple[Remedy, ...]


@frozen(kw_only=True)
class _Explanation(Versioned):
    answer: Answer
    obstacles: tuple[Obstacle, ...] = ()
    ways_out: tuple[WayOut, ...] = ()

    def __bool__(self) -> bool:
        return self.answer is Answer.MAY_START


@frozen(kw_only=True)
class TaskExplanation(_Explanation):
    """Why a task may or may not start; true if it may.

    Attributes:
        answer: The gist.
        obstacles: All that stops it, in the order of the checks.
        ways_out: Alternatives, each of which clears every obstacle.
        notes: Unknowns that stop nothing.
        unresolved: What would still stop it after every known step. There is then no way out.
        capacity: None if there are no limits, or its repository is not known.
    """

    task: str
    repository: str | None
    phase: Phase
    notes: tuple[Obstacle, ...]
    unresolved: tuple[Obstacle, ...]
    capacity: Decision | None
    # The reasons of the notes on what this factory does not use: quota, or executors.
    _unused: frozenset[str] = field(default=frozenset(), eq=False, repr=False, metadata=UNWRITTEN)


@frozen(kw_only=True)
class RunExplanation(_Explanation):
    """Why a run waits; true if it is due its slot.

    Attributes:
        answer: The gist.
        obstacles: The lanes, limits and earlier runs that hold it back.
        ways_out: Alternatives, each of which gives it its slot.
        place: Whether it is queued, running or absent.
    """

    run: str
    pool: str
    repository: str
    place: Place
