"""What a sync says of issues and questions, and what it remembers of the issues that it has not admitted."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum, auto

from attrs import field, frozen

from .._time import age_seconds
from .._wire import OPTIONAL

SHOWN_SECONDS = 24 * 3600


class IssueReason(StrEnum):
    """Why an issue that has the label is not admitted."""

    LABELLED_BY_OUTSIDER = auto()
    CHANGED_SINCE_LABELLED = auto()
    BLOCKED = auto()
    TOO_LONG = auto()
    TASK_CLOSED = auto()
    TASK_IN_THE_WAY = auto()
    UNREADABLE = auto()


@frozen(kw_only=True)
class NotAdmitted:
    """An open issue that has the label, and no open task with its text.

    Attributes:
        issue: Its name, which its task would have.
        url: Its page.
        reason: Why.
        detail: The same in words, with the way out.
        updated_at: Its last change, by the forge's clock.
        since: When it was first found so, after that change.
        checked_at: When it was last looked into.
    """

    issue: str
    url: str
    reason: IssueReason
    detail: str
    updated_at: datetime
    since: datetime
    checked_at: datetime


@frozen
class PassedOver:
    """Those of one repository and label, oldest first."""

    issues: tuple[NotAdmitted, ...]


class IssueChange(StrEnum):
    """What a sync has done about a task's issue, or its developer's question."""

    ADMITTED = auto()
    EDITED = auto()
    ABANDONED = auto()
    NOT_ADMITTED = auto()
    ASKED = auto()
    ANSWERED = auto()


@frozen
class IssueNews:
    """What became of one issue or question in a sync.

    Attributes:
        task: The task's name or, if the issues could not be listed, the repository's.
        change: What was done, or would be in a dry run. None with a `problem`.
        detail: Why, in words.
        problem: What could not be read or written. The next sync tries again.
    """

    task: str
    change: IssueChange | None
    detail: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    problem: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)


def not_admitted(known: Iterable[PassedOver], now: datetime) -> tuple[NotAdmitted, ...]:
    """For a view. What no sync has looked into for a day may no longer be so."""
    return tuple(one for each in known for one in each.issues if age_seconds(one.checked_at, now) < SHOWN_SECONDS)
