"""A run's record, from its arrival to its end."""

from datetime import datetime
from enum import StrEnum, auto

from attrs import field, frozen
from returns.result import Result

from .._names import branch_problem, commit_problem, label_problem, name_problem, repository_name
from .._refusal import Refusal, refuse, shown
from .._wire import OPTIONAL
from .rule import Run

LANE_BYTES_MAX = 2048


class RunOutcome(StrEnum):
    SUCCEEDED = auto()
    FAILED = auto()
    # Its command ran past --max-seconds.
    TIMED_OUT = auto()
    CANCELLED = auto()
    # It waited as long as it would.
    GAVE_UP = auto()
    # The limits changed, and it can no longer fit.
    REFUSED = auto()
    # Its process died.
    LOST = auto()


@frozen(kw_only=True)
class Subject:
    """What a run is about. It keeps the head that it was queued for."""

    build: str | None = field(default=None, metadata=OPTIONAL)
    branch: str | None = field(default=None, metadata=OPTIONAL)
    pull_request: int | None = field(default=None, metadata=OPTIONAL)
    head: str | None = field(default=None, metadata=OPTIONAL)


@frozen(kw_only=True)
class RunRecord:
    run: Run
    subject: Subject
    arrived_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None
    outcome: RunOutcome | None = None
    exit_status: int | None = None
    cancelling: bool = False


def check_run(pool: str, repository: str, lane: str | None, weight: int, subject: Subject) -> Result[Run, Refusal]:
    """The run that a caller asks for, still without an id."""
    for kind, name, problem_of in (
        ("pool", pool, label_problem),
        ("lane", lane, _lane_problem),
        ("branch", subject.branch, branch_problem),
        ("head", subject.head, commit_problem),
    ):
        if (name is not None or kind == "pool") and (problem := problem_of(name)):
            return refuse(f"invalid_{kind}", f"The {kind} {shown(name)} {problem}.")
    return repository_name(repository).map(lambda name: Run("", pool, name, lane=lane, weight=weight))


def _lane_problem(lane: object) -> str | None:
    return name_problem(lane, LANE_BYTES_MAX)


def outcome_of_gone(*, cancelling: bool) -> RunOutcome:
    """How a run ends whose process is gone. One that was asked to end has done so."""
    return RunOutcome.CANCELLED if cancelling else RunOutcome.LOST
