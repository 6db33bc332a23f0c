"""Who counts: from one task's records to its standing."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from enum import IntEnum

from attrs import field, frozen

from .._names import role_of
from .._time import since_epoch
from .._wire import OPTIONAL

INTEGRATION_ROLES = frozenset({"reviewer", "tester", "release", "judge"})
LATE_PHASES = frozenset({"verify", "release", "merge", "publish", "cleanup"})
SETTLED = frozenset({"applied", "not_sent"})
NO_WORK = frozenset({"sent_but_not_started", "maintenance"})


class Standing(IntEnum):
    UNCOUNTED = 0
    IN_FLIGHT = 1
    INTEGRATION = 2


@frozen
class AssignmentRecord:
    """Work that was given to someone.

    Attributes:
        role: Such as "developer" or "reviewer#api".
        status: Every status counts as work, but "sent_but_not_started" and "maintenance".
        fix_round: The round. Any above 0 puts the task in integration.
        at: When it was given; None if that is missing or invalid.
    """

    role: str
    status: str
    fix_round: int = field(default=0, kw_only=True)
    at: datetime | None = field(default=None, kw_only=True)


@frozen
class DispatchRecord:
    """An attempt to send a job. It keeps its task in flight until its `status` is "applied" or "not_sent"."""

    id: str
    role: str
    status: str
    fix_round: int = field(default=0, kw_only=True)


@frozen
class ProgressRecord:
    """Where a task is in its phases, and the ids of the jobs that it names."""

    phase: str
    round: int = field(default=0, kw_only=True)
    jobs: Sequence[str] = field(default=(), kw_only=True)


@frozen
class TaskRecords:
    """All that is known of one task, from which `Snapshot.from_records` works out whether it counts.

    Attributes:
        repository: As owner/name; None if it is not known.
        closures: The time of each closing; None where that is missing or invalid.
        enrolled: Whether a worker is attached, which keeps even a closed task in flight.
        in_review: Whether it has had an open pull request, which counts as a start and as integration.
    """

    task: str
    repository: str | None = field(default=None, kw_only=True)
    assignments: Sequence[AssignmentRecord] = field(default=(), kw_only=True)
    dispatches: Sequence[DispatchRecord] = field(default=(), kw_only=True)
    closures: Sequence[datetime | None] = field(default=(), kw_only=True)
    progress: ProgressRecord | None = field(default=None, kw_only=True)
    enrolled: bool = field(default=False, kw_only=True)
    in_review: bool = field(default=False, kw_only=True, metadata=OPTIONAL)


def standing(records: TaskRecords) -> Standing:
    if not is_in_flight(records):
        return Standing.UNCOUNTED
    return Standing.INTEGRATION if _in_integration(records) else Standing.IN_FLIGHT


def is_in_flight(records: TaskRecords) -> bool:
    if records.enrolled or not SETTLED.issuperset([dispatch.status for dispatch in records.dispatches]):
        return True
    return not is_closed(records) and has_started(records)


def has_started(records: TaskRecords) -> bool:
    if records.enrolled or records.in_review or any(_work(records)):
        return True
    if records.progress is None:
        return False
    recorded = {dispatch.id for dispatch in records.dispatches}
    return _is_late(records.progress) or not recorded.issuperset(records.progress.jobs)


def is_closed(records: TaskRecords) -> bool:
    """Ambiguous evidence never closes a task."""
    closed = _newest(records.closures) if records.closures else None
    if closed is None:
        return False
    times = [work.at for work in records.assignments if work.status == "applied" and role_of(work.role) == "developer"]
    if not times:
        return True
    developed = _newest(times)
    return developed is not None and closed > developed


def integrates(role: str, fix_round: int) -> bool:
    return fix_round > 0 or role_of(role) in INTEGRATION_ROLES


def _newest(times: Sequence[datetime | None]) -> timedelta | None:
    """The one newest instant; None if a time is unknown, or two tie for newest."""
    instants = []
    for time in times:
        if time is None or time.tzinfo is None:
            return None
        instants.append(since_epoch(time))
    newest = max(instants)
    return newest if instants.count(newest) == 1 else None


def _work(records: TaskRecords) -> Iterator[AssignmentRecord | DispatchRecord]:
    yield from (dispatch for dispatch in records.dispatches if dispatch.status != "not_sent")
    yield from (assignment for assignment in records.assignments if assignment.status not in NO_WORK)


def _is_late(progress: ProgressRecord) -> bool:
    return progress.phase in LATE_PHASES or progress.round > 0


def _in_integration(records: TaskRecords) -> bool:
    if records.in_review or (records.progress is not None and _is_late(records.progress)):
        return True
    return any(integrates(work.role, work.fix_round) for work in _work(records))
