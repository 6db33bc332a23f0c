"""One fire: which repositories it takes in which order, when it stops, and what it did."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import Any

from attrs import evolve, field, frozen
from returns.result import Result, Success

from .._names import repository_problem
from .._refusal import Refusal, refuse
from .._time import require_zone, since_epoch
from .attempt import Finding
from .ledger import Ledger
from .receipt import NOT_PRIMARY, Outcome, Receipt

SURVEY_SECONDS_MAX = 60.0


@frozen
class Candidate:
    """An active repository, with what is known of its age. `rank` uses the first of the three times that is set.

    Attributes:
        repository: Its name, as `owner/name`.
        attempted_at: When its last attempt ended, whatever the outcome.
        backing_synced_at: When the target last synced its data, by the repository's snapshot.
        last_state_synced_at: When the target last synced its state, by the list of repositories.
    """

    repository: str
    attempted_at: datetime | None = field(default=None, kw_only=True)
    backing_synced_at: datetime | None = field(default=None, kw_only=True)
    last_state_synced_at: datetime | None = field(default=None, kw_only=True)


def rank(candidates: Iterable[Candidate], *, now: datetime, redo: Collection[str] = ()) -> list[str]:
    """Order repositories for refreshing, stalest first.

    Those that were never attempted come before the rest. A failure counts as an attempt, or a few broken repositories
    would take every fire. Ties go by name.

    Args:
        candidates: The active repositories.
        now: The present. An attempt dated after it counts as the oldest.
        redo: Names to put first, whatever their age.

    Returns:
        The name of every candidate.

    Raises:
        ValueError: A time has no time zone.

    Example:
        >>> from datetime import UTC, datetime
        >>> now = datetime(2026, 1, 1, tzinfo=UTC)
        >>> rank([Candidate("acme/api", attempted_at=now), Candidate("acme/web")], now=now)
        ['acme/web', 'acme/api']
    """
    present = since_epoch(require_zone(now))
    again = {name.lower() for name in redo}

    def place(candidate: Candidate) -> tuple[bool, bool, timedelta, str]:
        name = candidate.repository.lower()
        time = candidate.attempted_at or candidate.backing_synced_at or candidate.last_state_synced_at
        since = timedelta.min if time is None else since_epoch(require_zone(time))
        # An attempt dated by a clock that ran ahead has no known age, and must not wait for that date.
        if candidate.attempted_at and since > present:
            since = timedelta.min
        return name not in again, candidate.attempted_at is not None, since, name

    return [candidate.repository for candidate in sorted(candidates, key=place)]


def check_redo(redo: Collection[str], active: Collection[str]) -> Result[None, Refusal]:
    if unknown := set(redo).difference(active):
        return refuse("unknown_repository", f"{min(unknown)} cannot be redone: it is not an active repository.")
    return Success(None)


def never_attempted(active: Iterable[str], ledger: Ledger) -> list[str]:
    """Those whose age only the target can tell, and whose names are safe to ask it about."""
    return [name for name in active if name not in ledger.trails and not repository_problem(name)]


def dated(active: Sequence[Candidate], ledger: Ledger, backing: Mapping[str, datetime]) -> list[Candidate]:
    """Each with its last attempt or, if it has none, with the target's own time."""
    return [
        evolve(each, attempted_at=trail.last.finished_at)
        if (trail := ledger.trails.get(each.repository))
        else evolve(each, backing_synced_at=backing.get(each.repository))
        for each in active
    ]


class StopReason(StrEnum):
    """Why a fire ended before its plan did.

    Attributes:
        LIMIT: It had reconciled as many repositories as it may.
        DEADLINE: Too little time was left for another.
        ABORTED: A signal ended it.
        PRIMARY_LOST: The target no longer answered as the verified primary.
        RATE_LIMITED: The forge takes no request until after the deadline.
    """

    LIMIT = auto()
    DEADLINE = auto()
    ABORTED = auto()
    PRIMARY_LOST = auto()
    RATE_LIMITED = auto()


@frozen
class Budget:
    """At most `checks` heads are read, and of those repositories at most `limit` are reconciled."""

    limit: int
    checks: int
    max_seconds: float

    @property
    def survey_seconds(self) -> float:
        """For asking the target how old its repositories are."""
        return min(self.max_seconds / 4, SURVEY_SECONDS_MAX)


@frozen
class Spent:
    attempts: int = 0
    reconciled: int = 0
    longest_seconds: float = 0.0

    def plus(self, seconds: float, *, reconciled: bool) -> "Spent":
        return Spent(self.attempts + 1, self.reconciled + reconciled, max(self.longest_seconds, seconds))


def must_stop(budget: Budget, spent: Spent, seconds_left: float) -> StopReason | None:
    """The first is always attempted. A later one begins only if the longest so far would still fit."""
    if spent.reconciled >= budget.limit:
        return StopReason.LIMIT
    return StopReason.DEADLINE if spent.attempts and seconds_left < spent.longest_seconds else None


def stop_after(finding: Finding, *, interrupted: bool) -> StopReason | None:
    if interrupted:
        return StopReason.ABORTED
    if finding.reason == "http_rate_limited":
        return StopReason.RATE_LIMITED
    return StopReason.PRIMARY_LOST if finding.reason == NOT_PRIMARY else None


@frozen(kw_only=True)
class Fire:
    """What one fire, a bounded run of the freshness job, did. It is true unless an attempt failed or it was aborted.

    Attributes:
        fire_id: Its name in the receipts.
        definition_id: The job's name.
        instance_label: The label of the verified target.
        dry_run: Whether it only planned, and wrote nothing.
        overlap: Whether another fire of the job was still running, so that this one did nothing.
        active: How many repositories are active. None after an overlap.
        plan: In a dry run, what it found for each repository that it looked at.
        receipts: Otherwise, the receipt of each attempt, in order.
        not_reached: The repositories that were planned, but not looked at.
        stopped_by: Why it ended early, if it did.
        seconds: How long it took.
    """

    fire_id: str
    definition_id: str
    instance_label: str
    dry_run: bool
    overlap: bool = False
    active: int | None = None
    plan: tuple[Finding, ...] = ()
    receipts: tuple[Receipt, ...] = ()
    not_reached: tuple[str, ...] = ()
    stopped_by: StopReason | None = None
    seconds: float = 0.0

    def __bool__(self) -> bool:
        outcomes = [*(each.outcome for each in self.plan), *(each.outcome for each in self.receipts)]
        return Outcome.FAILED not in outcomes and self.stopped_by is not StopReason.ABORTED

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        outcomes = [each.outcome for each in self.receipts]
        counts = {str(each): outcomes.count(each) for each in Outcome}
        return {"schema_version": 1, "ok": bool(self), **fields, "counts": counts}
