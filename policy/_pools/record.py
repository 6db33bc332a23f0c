"""A run's record, from its arrival to its end."""

from datetime import datetime

from attrs import field, frozen
from returns.result import Result

from .._names import branch_problem, commit_problem, label_problem, name_problem, repository_name
from .._refusal import Refusal, refuse, shown
from .._wire import OPTIONAL
from .outcomes import RunOutcome
from .rule import Run

LANE_BYTES_MAX = 2048


@frozen(kw_only=True)
class Subject:
    """What a run is about. Each part is None where it was not given.

    Attributes:
        build: The name of its build's definition.
        branch: The branch that it builds.
        pull_request: The number of the pull request that it is for.
        head: The commit that it was queued for, even if the branch has moved since.
    """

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
