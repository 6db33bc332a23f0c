from collections.abc import Iterator, Mapping
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from attrs import field, frozen
from returns.result import Result, Success

from .._refusal import Refusal, refuse, shown
from .._wire import OPTIONAL, Versioned

LIMIT_DEFAULT = 100
LIMIT_MAX = 100_000
SEQ_MAX = 2**63 - 1


class EventKind(StrEnum):
    """What an event tells of. The manual's page on the log has the `detail` of each; later versions may add kinds."""

    REGISTERED = auto()
    ADMITTED = auto()
    UPDATED = auto()
    RESERVED = auto()
    LAUNCHED = auto()
    SETTLED = auto()
    REPORTED = auto()
    SPENT = auto()
    JOB_ENDED = auto()
    RECORDED = auto()
    ENROLLED = auto()
    RESOLVED = auto()
    EVIDENCE = auto()
    READBACK = auto()
    OBSTRUCTED = auto()
    MOVED = auto()
    ESCALATED = auto()
    RETRIED = auto()
    CLOSED = auto()
    REOPENED = auto()
    HELD = auto()
    RESUMED = auto()
    ALLOWED = auto()
    REVOKED = auto()
    QUOTA = auto()
    BREAKER_OPENED = auto()
    BREAKER_CLOSED = auto()
    CONFIGURED = auto()
    CANCELLED = auto()
    PUSHED = auto()
    REQUESTED = auto()
    WORKSPACE_REMOVED = auto()
    WORK_KEPT = auto()
    LANDING = auto()
    BASE_MERGED = auto()
    MERGE_REFUSED = auto()
    REPORT_POSTED = auto()
    STUCK = auto()
    AWAITS_PERSON = auto()
    TROUBLE = auto()
    TROUBLE_ENDED = auto()


@frozen(kw_only=True)
class Event:
    """One change, as the log keeps it.

    Attributes:
        seq: Its place in the log. It only grows.
        at: The store's time.
        kind: What happened.
        task: The task that it happened to, if there is one.
        repository: Likewise, the repository.
        dispatch: Likewise, the job.
        actor: Who did it: a label, not a proof. None if the event was rebuilt from an older store's records.
        detail: What that kind has, such as a hold's `reason` or a closure's `outcome`.
    """

    seq: int
    at: datetime
    kind: EventKind
    task: str | None
    repository: str | None
    dispatch: str | None
    actor: str | None
    detail: Mapping[str, Any] = field(hash=False)


@frozen
class Events(Versioned):
    """A page of the log, oldest first. Iterate over it for its events.

    Attributes:
        events: The events.
        next_after: The `after` with which to ask for those that follow.
        cut: Whether the limit has left events out: earlier ones or, with `after`, later ones.
    """

    events: tuple[Event, ...]
    next_after: int
    cut: bool = field(default=False, kw_only=True, metadata=OPTIONAL)

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)


def page_size(after: int | None, limit: int | None, *, has_since: bool) -> Result[int, Refusal]:
    """Whoever asks what has happened since a time, and names no limit, gets all of it."""
    if after is not None and (type(after) is not int or not 0 <= after <= SEQ_MAX):
        return refuse("invalid_after", f"The event to go on after is a number from 0, not {shown(after)}.")
    if limit is None:
        return Success(SEQ_MAX - 1 if has_since else LIMIT_DEFAULT)
    if type(limit) is not int or not 1 <= limit <= LIMIT_MAX:
        return refuse("invalid_limit", f"The limit must be from 1 to {LIMIT_MAX:,}, not {shown(limit)}.")
    return Success(limit)
