"""The shape of a reason's row, and the values that every view gets from it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from attrs import field, frozen

from .._budgets import BudgetUse
from .._tasks import Claim, Hold, Link, Seen
from .._wire import OPTIONAL, UNWRITTEN
from .facts import Case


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
    GIVE_FEEDBACK = auto()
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
    REGISTER = auto()
    ADMIT = auto()
    NAME_REPOSITORY = auto()
    REOPEN = auto()
    DROP_DEPENDENCIES = auto()
    LEAVE_LANE = auto()
    ALLOW = auto()
    RESTORE = auto()
    MAKE_READABLE = auto()
    CHECK_STORE = auto()
    RESUME_KIND = auto()
    START = auto()
    RUN_QUEUE = auto()
    RUN_IN_WORKSPACE = auto()
    CANCEL_JOB = auto()
    READ_BACK = auto()
    PUBLISH = auto()
    OPEN_REQUEST = auto()
    PUSH_AGAIN = auto()
    RESOLVE_CONFLICT = auto()
    ANSWER_REVIEW = auto()
    MEND_CHECKS = auto()
    MEND_BASE = auto()
    FINISH_CHECKS = auto()
    MEND_READING = auto()
    MERGE_REQUEST = auto()
    MERGE_BY_HAND = auto()
    WAIT_LONGER = auto()
    CLOSE_MERGED = auto()
    ABANDON = auto()
    SHOW = auto()


FOR_OTHER_TASKS = frozenset({Action.FINISH_TASK, Action.MERGE_DEPENDENCY})


@frozen
class Setting:
    """A limit to raise, by the `path` of its keys in the configuration. `before` may be a default."""

    path: tuple[str, ...]
    before: int
    after: int


@frozen
class Remedy:
    """One thing to do about an obstacle, such as a step of a `WayOut`.

    Attributes:
        action: What to do.
        subject: The task, job, run or other thing to do it to.
        task: The task that it is done for, where its command names that beside the subject.
        file: The report to bind, if that is known.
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
    task: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    file: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    age_seconds: float | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    claims: tuple[Claim, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    settings: tuple[Setting, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    exception: Mapping[str, str] | None = field(default=None, kw_only=True, hash=False, metadata=OPTIONAL)
    hold: Hold | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    until: datetime | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    budget: Mapping[str, Any] | None = field(default=None, kw_only=True, hash=False, metadata=OPTIONAL)
    # The dependencies that stay, where some are dropped.
    _kept: tuple[str, ...] = field(default=(), kw_only=True, repr=False, metadata=UNWRITTEN)
    # The request to merge: as it was last read or, if it never was, its link.
    _request: Seen | Link | None = field(default=None, kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)
    # Whether it is a second choice, and no further step.
    _instead: bool = field(default=False, kw_only=True, repr=False, metadata=UNWRITTEN)
    # Where another task must finish: that one's own remedies, if they were looked up.
    _through: "tuple[Remedy, ...]" = field(default=(), kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)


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
    _remedies: tuple[Remedy, ...] = field(default=(), kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)


@frozen
class Offer:
    """A remedy in words.

    Attributes:
        action: What to do.
        subject: The task, job or other thing to do it to.
        text: The same in words. If the command records a fact, they say when that is true.
        command: What to type, if wipgate has a command for it.
        pasteable: False if a part must be filled in first, or if it is only a second choice.
    """

    action: Action
    subject: str | None
    text: str
    command: str | None
    pasteable: bool
    # The request's page, where the text has one.
    _url: str | None = field(default=None, kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)


Remedies = Callable[[Case, Obstacle], Iterable[Remedy]]


def always(_: Case) -> bool:
    return True


def never(_: Case) -> bool:
    return False


def _none(*_: object) -> tuple[()]:
    return ()


def _unknown(_: Case) -> None:
    return None


@frozen(eq=False)
class Row:
    """All that is known of one reason, but for its words.

    Attributes:
        reason: None in the row of capacity, which gives its own.
        ready: What it says of the task itself. None is unknown.
        dispatchable: What it says of all else that a start needs.
        subjects: The files, jobs or tasks behind it.
        when: Whether it applies. By default it does if it has subjects.
        detail: More words for its obstacle.
        split: Its obstacles, where there is one for each hold, budget or limit. They replace `subjects` and `detail`.
        ends: When time alone ends it, if it does.
        remedy: What to do about one of its obstacles, in order.
        otherwise: A second choice. No way out of `explain` takes it.
        needs_person: Whether it makes the task stuck. A hold is someone's choice, and quota comes back.
        probed: Whether it looks at files or at the checkout.
        queue_only: Whether `start` ignores it.
        hides: The later reasons that only follow from it.
        is_last: Whether the task takes no worker after it, so that no later row matters.
    """

    reason: str | None
    ready: bool | None = False
    dispatchable: bool | None = False
    subjects: Callable[[Case], Collection[str | None]] = field(default=_none, kw_only=True)
    when: Callable[[Case], object] | None = field(default=None, kw_only=True)
    detail: Callable[[Case], str | None] = field(default=_unknown, kw_only=True)
    split: Callable[[Case], Iterable[Obstacle]] | None = field(default=None, kw_only=True)
    ends: Callable[[Case], datetime | None] = field(default=_unknown, kw_only=True)
    remedy: Remedies = field(default=_none, kw_only=True)
    otherwise: Remedies = field(default=_none, kw_only=True)
    needs_person: Callable[[Case], bool] = field(default=never, kw_only=True)
    probed: bool = field(default=False, kw_only=True)
    queue_only: bool = field(default=False, kw_only=True)
    hides: Collection[str] = field(default=(), kw_only=True)
    is_last: bool = field(default=False, kw_only=True)
    applies: Callable[[Case], object] = field(init=False)

    @applies.default
    def _applies(self) -> Callable[[Case], object]:
        test = self.when or self.subjects
        return (lambda case: case.queued and test(case)) if self.queue_only else test

    def reason_in(self, case: Case) -> str:
        return str(self.reason or (case.capacity is not None and case.capacity.reason))

    def obstacles(self, case: Case) -> Iterable[Obstacle]:
        if self.split:
            return self.split(case)
        named = dict.fromkeys(filter(None, self.subjects(case)))
        return [Obstacle(str(self.reason), tuple(named), detail=self.detail(case))]
