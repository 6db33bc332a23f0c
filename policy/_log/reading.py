"""Which events a person is shown, and which of them are problems."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from .._readiness import Reason
from .._tasks import REVIEW_LABEL, Delivery, JobOutcome, LandingStatus, Outcome, Verdict
from .event import Event, EventKind

K, L = EventKind, LandingStatus

# What an `updated` event may have that a person has set. The rest is wipgate's own bookkeeping.
SETTINGS_TOLD = ("repository", "link", "priority", "lane", "brief")

_ALWAYS_PROBLEMS = frozenset(
    {K.ESCALATED, K.STUCK, K.OBSTRUCTED, K.BREAKER_OPENED, K.TROUBLE, K.MERGE_REFUSED, K.WORK_KEPT}
)
PROBLEM_KINDS = _ALWAYS_PROBLEMS | {K.JOB_ENDED, K.SETTLED, K.CLOSED, K.QUOTA, K.LANDING}
_CHOSEN = frozenset(
    {K.REGISTERED, K.ADMITTED, K.CLOSED, K.HELD, K.RESUMED, K.ALLOWED, K.REVOKED, K.CONFIGURED, K.CANCELLED}
    | {K.EVIDENCE, K.READBACK, K.ENROLLED, K.RESOLVED, K.RETRIED, K.QUOTA, K.BREAKER_CLOSED}
)
_BAD_LANDINGS = frozenset({L.CONFLICT, L.CHANGES_REQUESTED, L.CHECKS_FAILED, L.BASE_FAILING, L.UNKNOWN})


class Wanted(NamedTuple):
    """A part of the log. A span counts back from now. What is `for_person` is told, and has a repository's pauses."""

    tasks: Collection[str] | None = None
    repositories: Collection[str] | None = None
    since: datetime | timedelta | None = None
    until: datetime | timedelta | None = None
    problems: bool = False
    for_person: bool = False

    def keeps(self, event: Event) -> bool:
        """By all but its time, which only the store's clock can judge."""
        if self.tasks is not None and event.task not in self.tasks:
            return False
        if self.repositories is not None and event.repository not in self.repositories:
            is_general = event.task is None and event.repository is None
            if not (self.for_person and self.repositories and is_general and _pauses(event, self.repositories)):
                return False
        return (not self.for_person or is_told(event)) and (not self.problems or is_problem(event))


def is_told(event: Event) -> bool:
    """False if it is bookkeeping, or if another event tells of the same thing, as of a job's start."""
    told = event.detail
    match event.kind:
        case K.LAUNCHED | K.AWAITS_PERSON:
            return False
        case K.SETTLED:
            return bool(told["status"] != Delivery.APPLIED)
        case K.UPDATED:
            return any(name in told for name in SETTINGS_TOLD)
        case K.RECORDED:
            return bool(told["role"] != REVIEW_LABEL)
        case K.STUCK:
            return bool(told["reason"] != Reason.TASK_EXCEPTION)
    return True


def is_chosen(event: Event) -> bool:
    """Whether someone may have decided it, so that its actor is worth naming. The rest is the course of the work."""
    if event.kind is K.UPDATED:
        return any(name in event.detail for name in SETTINGS_TOLD if name != "link")
    return event.kind in _CHOSEN and not (event.kind is K.CLOSED and "cause" in event.detail)


def is_problem(event: Event) -> bool:
    """A hold is someone's choice, and so is none."""
    told = event.detail
    match event.kind:
        case K.JOB_ENDED:
            return bool(told["outcome"] != JobOutcome.SUCCEEDED or told.get("verdict") == Verdict.BLOCKING)
        case K.SETTLED:
            return bool(told["status"] != Delivery.APPLIED)
        case K.CLOSED:
            return bool(told["outcome"] == Outcome.ABANDONED or told.get("did_not_land"))
        case K.QUOTA:
            return bool(told["remaining"] <= 0)
        case K.LANDING:
            return told["status"] in _BAD_LANDINGS
    return event.kind in _ALWAYS_PROBLEMS


def _pauses(event: Event, repositories: Collection[str]) -> bool:
    """Whether an event that names no task or repository stops the work in these, or lets it go on."""
    if event.kind in (K.TROUBLE, K.TROUBLE_ENDED):
        return event.detail["cause"] != "forge" or event.detail["subject"] in repositories
    return event.kind in (K.HELD, K.RESUMED, K.BREAKER_OPENED, K.BREAKER_CLOSED) or is_problem(event)
