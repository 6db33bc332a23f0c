from collections.abc import Mapping
from enum import StrEnum, auto

from attrs import field, frozen

from .._capacity import Decision
from .._tasks import Claim, Phase
from .._wire import OPTIONAL, Versioned

WRONG_CALLER = "wrong_caller"


class Answer(StrEnum):
    MAY_START = auto()
    MUST_WAIT = auto()
    NOTHING_TO_START = auto()


class Action(StrEnum):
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
    MERGE_DEPENDENCY = auto()
    FINISH_TASK = auto()
    FINISH_RUN = auto()
    CANCEL_RUN = auto()
    RAISE_LIMITS = auto()
    ADD_EXCEPTION = auto()
    REPLAN = auto()
    START_FROM_EXECUTOR = auto()


class Place(StrEnum):
    """Where a run is. One that is `absent` has ended, or has lost its process."""

    QUEUED = auto()
    RUNNING = auto()
    ABSENT = auto()


@frozen
class Obstacle:
    """`subjects` are the files, jobs, tasks or runs behind the reason. `detail` is such as the reason of a hold."""

    reason: str
    subjects: tuple[str, ...] = ()
    detail: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    count: int | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    limit: int | None = field(default=None, kw_only=True, metadata=OPTIONAL)


@frozen
class Setting:
    """A limit, by its keys in a configuration file. `before` is what holds now, be it written there or not."""

    path: tuple[str, ...]
    before: int
    after: int


@frozen
class Remedy:
    """One step. `claims` keep a task in flight, and `exception` is an entry for `backpressure.exceptions`."""

    action: Action
    subject: str | None = None
    age_seconds: float | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    claims: tuple[Claim, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    settings: tuple[Setting, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)
    exception: Mapping[str, str] | None = field(default=None, kw_only=True, hash=False, metadata=OPTIONAL)


@frozen
class WayOut:
    """Steps that together allow the start."""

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
    """True when the task may start. `notes` stop nothing; `unresolved` would stop it after every known step."""

    task: str
    repository: str | None
    phase: Phase
    notes: tuple[Obstacle, ...]
    unresolved: tuple[Obstacle, ...]
    capacity: Decision | None


@frozen(kw_only=True)
class RunExplanation(_Explanation):
    """True when the rule gives the run its slot."""

    run: str
    pool: str
    repository: str
    place: Place
