"""What the views tell of a task's open request. It all comes from the record, so none of them asks the forge."""

from collections.abc import Mapping
from datetime import datetime

from attrs import field, frozen

from .._tasks import LandingStatus, Seen, Task, is_closed


@frozen(kw_only=True)
class LandingDetails:
    """What stood between a task's open request and its merge, when `sync` last read it.

    Attributes:
        status: The first thing in its way.
        pull_request: Its number. Plain git has none.
        url: Its page.
        head: The commit that was judged, if one could be read.
        read_at: When it was read.
        since: Since when that head has had this status.
        failing_checks: Those that have failed on the head, also those that do not count.
        conflicts: The files that conflict with the base, if git has named them.
        waits_for: The task whose turn it is, to be repaired or merged.
        detail: What the status leaves unsaid, such as the forge's own words.
        checks: The `CheckState` of each check on the head, by name; of over 100, the worst. None if they were not read.
        reviews: `approved` or `changes_requested`, by each reviewer whose word counts. Likewise.
    """

    status: LandingStatus
    pull_request: int | None
    url: str | None
    head: str | None
    read_at: datetime
    since: datetime
    failing_checks: tuple[str, ...]
    conflicts: tuple[str, ...]
    waits_for: str | None
    detail: str | None
    checks: Mapping[str, str] | None = field(default=None, hash=False)
    reviews: Mapping[str, str] | None = field(default=None, hash=False)


def last_seen(task: Task) -> Seen | None:
    """None once the task is closed, or linked to another request."""
    if (seen := task.landing.seen) is None or task.link is None or is_closed(task):
        return None
    return seen if task.link.pull_request in (None, seen.pull_request) else None


def still_seen(task: Task) -> Seen | None:
    """None also if a job has reported since, which may have mended what was seen."""
    if (seen := last_seen(task)) is None:
        return None
    return None if any(job.report and job.report.at > seen.read_at for job in task.dispatches) else seen


def landing_of(task: Task) -> LandingDetails | None:
    if (seen := last_seen(task)) is None:
        return None
    return LandingDetails(
        status=seen.status,
        pull_request=seen.pull_request,
        url=seen.url,
        head=seen.head,
        read_at=seen.read_at,
        since=seen.since,
        failing_checks=seen.failing,
        conflicts=seen.conflicts,
        waits_for=seen.waits_for,
        detail=seen.detail,
        checks=seen.checks,
        reviews=seen.reviews,
    )
