"""How far each address has been told of the log. Its place moves only once a message has arrived."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from attrs import evolve, field, frozen

from .._log import Event, EventKind
from .._readiness import is_within
from .._time import age_seconds
from .._wire import OPTIONAL

ALERT_KINDS = (EventKind.STUCK, EventKind.TROUBLE, EventKind.AWAITS_PERSON)
JOIN_SECONDS = 60
RETRY_SECONDS_MIN, RETRY_SECONDS_MAX = 5, 300
# An address that fails, and that nobody has tried for so long, is no longer in use.
FORGET_SECONDS = 7 * 86_400


@frozen
class FailedSending:
    problem: str
    since: datetime
    at: datetime


@frozen
class Outlet:
    """One address. It has had all up to the event `after`. Whoever holds `lease` is sending to it."""

    after: int
    lease: str | None = field(default=None, metadata=OPTIONAL)
    failure: FailedSending | None = field(default=None, metadata=OPTIONAL)


@frozen
class Outlets:
    """By a key from which the address cannot be told."""

    by_key: Mapping[str, Outlet] = field(factory=dict, hash=False)

    def having(self, key: str, outlet: Outlet) -> "Outlets":
        return Outlets({**self.by_key, key: outlet})


@frozen
class Alerted:
    """What one call of `Gate.alert` has done.

    Attributes:
        logged: How many events it has added to the log.
        sent: How many messages have arrived, at all addresses together.
        problems: For each address that fails, by its place and its service, what is wrong. It is tried again.
    """

    logged: int
    sent: int
    problems: Mapping[str, str] = field(hash=False)


def with_outlets(before: Outlets, keys: Collection[str], last_event: int, now: datetime) -> Outlets:
    """A new address gets no history. But it may be the mended form of one that fails, so it gets what that missed."""
    kept = {
        key: each
        for key, each in before.by_key.items()
        if key in keys or each.failure is None or age_seconds(each.failure.at, now) < FORGET_SECONDS
    }
    start = min((each.after for key, each in kept.items() if each.failure and key not in keys), default=last_event)
    return Outlets({key: Outlet(start) for key in keys} | kept)


def is_due(outlet: Outlet, oldest: Event, now: datetime, *, flush: bool) -> bool:
    """An alert waits for those of its minute. After a failure, the next try waits as long as failures have lasted."""
    if flush:
        return True
    if failure := outlet.failure:
        seconds = min(max(age_seconds(failure.since, failure.at), RETRY_SECONDS_MIN), RETRY_SECONDS_MAX)
        return not is_within(failure.at, failure.at + timedelta(seconds=seconds), now)
    return not is_within(oldest.at, oldest.at + timedelta(seconds=JOIN_SECONDS), now)


def claimed(outlet: Outlet, after: int, lease: str, *, is_leased: bool | None) -> Outlet | None:
    """None if another is sending, or has sent what follows `after`. `is_leased` is about the outlet's own lease."""
    is_free = outlet.lease is None or is_leased is False
    return evolve(outlet, lease=lease) if is_free and outlet.after == after else None


def after_sending(outlet: Outlet, last_event: int) -> Outlet:
    return Outlet(max(outlet.after, last_event))


def after_failure(outlet: Outlet, problem: str, now: datetime) -> Outlet:
    return Outlet(outlet.after, failure=FailedSending(problem, outlet.failure.since if outlet.failure else now, now))
