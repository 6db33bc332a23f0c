from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from attrs import field, frozen

from .._time import require_zone, since_epoch


@frozen
class Candidate:
    """An active repository. `attempted_at` is the end of its last receipt, whatever the outcome.

    The other two times are the target's own, and count only while there is no receipt.
    """

    repository: str
    attempted_at: datetime | None = field(default=None, kw_only=True)
    backing_synced_at: datetime | None = field(default=None, kw_only=True)
    last_state_synced_at: datetime | None = field(default=None, kw_only=True)


def rank(candidates: Iterable[Candidate], *, now: datetime, redo: Collection[str] = ()) -> list[str]:
    """The repositories, stalest first. A failure is an attempt too, or a few broken ones would take every fire."""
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
