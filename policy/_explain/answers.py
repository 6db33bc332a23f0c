"""What an explanation is made of."""

from enum import StrEnum, auto

from attrs import field, frozen

from .._capacity import Decision
from .._readiness import Obstacle, Remedy, Why
from .._sync import LandingDetails
from .._tasks import Phase
from .._wire import OPTIONAL, UNWRITTEN, Versioned


class Answer(StrEnum):
    """The gist of an explanation. With `nothing_to_start`, waiting does not help: the job is out, or all is over."""

    MAY_START = auto()
    MUST_WAIT = auto()
    NOTHING_TO_START = auto()


class Place(StrEnum):
    """Where a run is. One that is `absent` has ended, or has lost its process."""

    QUEUED = auto()
    RUNNING = auto()
    ABSENT = auto()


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
        landing: What stands between its open request and the merge, if it has one.
    """

    task: str
    repository: str | None
    phase: Phase
    notes: tuple[Obstacle, ...]
    unresolved: tuple[Obstacle, ...]
    capacity: Decision | None
    landing: LandingDetails | None = field(default=None, metadata=OPTIONAL)
    # The reasons of the notes on what this factory does not use: quota, or executors.
    _unused: frozenset[str] = field(default=frozenset(), eq=False, repr=False, metadata=UNWRITTEN)
    _why: Why = field(factory=Why, kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)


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
