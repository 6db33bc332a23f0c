"""Following pull requests: what a finding means for a task, and for how long `sync` may think again."""

from collections.abc import Collection
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from attrs import evolve, field, frozen

from .._tasks import (
    Claim,
    ClosureCause,
    Dispatch,
    JobState,
    Link,
    Outcome,
    Phase,
    RoundCause,
    Sighting,
    Task,
    has_nothing_to_land,
    is_closed,
    is_from_old_brief,
    job_state,
    next_time,
    open_roles,
    phase_roles,
    standing,
    started_at,
    starting_under,
    summarize,
    unended_jobs,
    unpublished,
    with_closure,
)
from .._time import age_seconds, since_epoch
from .._wire import OPTIONAL, UNWRITTEN
from .issues import IssueNews
from .seeing import LandingDetails, landing_of

LANDING_SECONDS = 15 * 60
CORRECTION_TIME = timedelta(days=7)


@frozen(kw_only=True)
class PullRequest:
    """`closed_at` is None while it is open. `branch` is its head. What the server does not say is None."""

    number: int
    branch: str | None
    base: str | None
    fork: bool
    draft: bool | None
    title: str
    created_at: datetime
    updated_at: datetime
    merged_at: datetime | None
    closed_at: datetime | None


@frozen
class Watch:
    """What a look-up is made for. Its answer holds only while the task gives the same watch."""

    task: str
    life: int
    repository: str | None
    link: Link
    since: datetime
    abandoned: bool = False
    jobs_ended: int = field(default=0, eq=False)


class Found(StrEnum):
    """What `sync` found of a task's pull request.

    `stacked` means that it was merged into a branch that has not landed yet. `outdated` means that the task changed
    while the forge was read, so it was left as it is. `deleted` means that a branch on plain git is gone, and its
    work has not landed.
    """

    NONE = "none"
    DRAFT = "draft"
    OPEN = "open"
    STACKED = "stacked"
    MERGED = "merged"
    CLOSED = "closed"
    AMBIGUOUS = "ambiguous"
    UNREADABLE = "unreadable"
    OUTDATED = "outdated"
    DELETED = "deleted"


_NOT_OPEN = frozenset(Found) - {Found.DRAFT, Found.OPEN, Found.UNREADABLE, Found.OUTDATED}


@frozen
class Finding:
    """On plain git it has no `pull_requests`, but the `head` of a branch that has not landed."""

    found: Found
    pull_requests: tuple[int, ...] = ()
    problem: str | None = None
    stacked_on: str | None = None
    sightings: tuple[Sighting, ...] = field(default=(), eq=False)
    merged_at: datetime | None = field(default=None, eq=False)
    head: str | None = None

    @property
    def is_there(self) -> bool:
        return bool(self.pull_requests) or self.found in (Found.DRAFT, Found.OPEN)


@frozen
class Followed:
    """One task after a sync.

    Attributes:
        task: Its name.
        repository: Its repository, if that is known.
        link: The branch or number that was looked up.
        found: What the forge said.
        pull_requests: The numbers of the requests that matched.
        problem: Why it could not be followed, if so. It then stays counted.
        changed: Whether that changed how it stands, or would have in a dry run.
        claims: What still keeps it in flight.
        stacked_on: The branch that its request was merged into, if it shares the fate of that branch.
        corrected: Whether an earlier sync had abandoned it, and this one takes that back.
        landing: What stands between its open request and the merge.
        repair: Why this sync has begun a round, if it has.
        stuck: Why its request needs a person: the reason, or `correction_limit` if this sync has escalated it.
    """

    task: str
    repository: str | None
    link: Link
    found: Found
    pull_requests: tuple[int, ...]
    problem: str | None
    changed: bool
    claims: tuple[Claim, ...]
    stacked_on: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    corrected: bool = field(default=False, kw_only=True, metadata=OPTIONAL)
    landing: LandingDetails | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    repair: RoundCause | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    stuck: str | None = field(default=None, kw_only=True, metadata=OPTIONAL)
    # Whether it has `changed` by what was seen of its request alone.
    _only_landing: bool = field(default=False, kw_only=True, eq=False, repr=False, metadata=UNWRITTEN)


@frozen
class Sync:
    """The result of `sync`. It is true when no task has a problem.

    Attributes:
        dry_run: Whether nothing was written.
        tasks: Each task in flight that was followed, and each that was corrected, by name.
        unlinked: The open tasks in flight that name neither a branch nor a pull request.
        issues: What has become of issues and questions.
    """

    dry_run: bool
    tasks: tuple[Followed, ...]
    unlinked: tuple[str, ...]
    issues: tuple[IssueNews, ...] = field(default=(), kw_only=True, metadata=OPTIONAL)

    def __bool__(self) -> bool:
        return all(each.problem is None for each in self.tasks) and all(each.problem is None for each in self.issues)

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {"schema_version": 1, "ok": bool(self), **fields}


def is_settled(task: Task) -> bool:
    """Whether it is closed for good: as merged, or by anyone but `sync`."""
    return is_closed(task) and not task.closures[-1].provisional


def followed_until(task: Task) -> datetime | None:
    """None while it is open."""
    if not is_closed(task):
        return None
    return task.closures[-1].at + (timedelta() if is_settled(task) else CORRECTION_TIME)


def since(task: Task) -> datetime | None:
    """A request that ended before this is not the task's. None if it has not started."""
    if task.issue and task.issue.goes_on_from:
        return task.issue.goes_on_from
    return started_at(task) or next((each.at for each in task.enrollments if is_closed(task)), None)


def watch(task: Task, now: datetime) -> Watch | None:
    """A linked task is followed from its start until it is closed, and for a week more if `sync` abandoned it."""
    if task.link is None or is_settled(task) or (start := since(task)) is None:
        return None
    if (until := followed_until(task)) and since_epoch(now) > since_epoch(until):
        return None
    return Watch(task.name, len(task.earlier), task.repository, task.link, start, is_closed(task), _jobs_ended(task))


def follow_up(
    task: Task, watched: Watch, finding: Finding, *, now: datetime, revision: int = 1, free_leases: Collection[str] = ()
) -> tuple[Task, Followed]:
    """Apply a finding to the task as it is now, which may not be as it was when the forge was asked."""
    # A job that has ended meanwhile may have opened another request.
    if watch(task, now) != watched or (finding.found is Found.CLOSED and _jobs_ended(task) != watched.jobs_ended):
        finding = Finding(Found.OUTDATED)
    after = task
    if finding.found is Found.MERGED:
        url = seen.url if (seen := task.landing.seen) and seen.pull_request in finding.pull_requests else None
        after = _knowing(with_closure(task, Outcome.MERGED, now), merged_at=finding.merged_at, merged_url=url)
    elif finding.found is Found.CLOSED:
        if not (watched.abandoned or any(_may_run(job, free_leases, now) for job in task.dispatches)):
            after = with_closure(task, Outcome.ABANDONED, now, provisional=True, cause=ClosureCause.REQUEST_CLOSED)
    elif finding.is_there and not (task.issue and task.issue.dropped_at):
        after = _revived(task, now, revision) if watched.abandoned else task
        is_in_review = finding.found in (Found.OPEN, Found.STACKED) or not standing(after)
        if is_in_review and after.landing.review_since is None:
            at = next_time(after, now)
            after = _knowing(evolve(starting_under(after, revision), last_at=at), review_since=at)
    elif not watched.abandoned and _is_missed(task, finding.found, now):
        at = next_time(task, now)
        after = task if has_nothing_to_land(task) else _knowing(evolve(task, last_at=at), missed_at=at)
    if finding.is_there and has_nothing_to_land(task):
        after = _knowing(after, missed_at=None)
    followed = Followed(
        task.name,
        watched.repository,
        watched.link,
        finding.found,
        finding.pull_requests,
        finding.problem,
        after != task,
        summarize(after).claims,
        stacked_on=finding.stacked_on,
        corrected=watched.abandoned and after != task,
    )
    if finding.found in _NOT_OPEN and after.landing.seen:
        after = _knowing(after, seen=None)
    if finding.head:
        after = _knowing(after, branch=watched.link.branch, head=finding.head)
    return _knowing(after, sightings=finding.sightings) if finding.pull_requests else after, followed


def with_landing(followed: Followed, before: Task, after: Task, now: datetime) -> Followed:
    """Add what the landing rule has made of the task."""
    seen, has_moved = after.landing.seen, len(after.moves) > len(before.moves)
    is_news = has_moved or _gist(before) != _gist(after)
    return evolve(
        followed,
        changed=followed.changed or is_news,
        landing=landing_of(after),
        repair=after.round_cause if after.round > before.round else None,
        stuck=after.exception if has_moved else seen.why_stuck(now) if seen and not is_unfinished(after, now) else None,
        only_landing=followed._only_landing or not followed.changed,
    )


def _gist(task: Task) -> object:
    return (seen := task.landing.seen) and (seen.status, seen.stuck, seen.waits_for)


def _knowing(task: Task, **found: Any) -> Task:
    return evolve(task, landing=evolve(task.landing, **found))


def _revived(task: Task, now: datetime, revision: int) -> Task:
    """Its request is live after all. That has happened, so no limit is asked."""
    at = next_time(task, now)
    closures = (*task.closures[:-1], evolve(task.closures[-1], withdrawn_at=at))
    return evolve(starting_under(task, revision), closures=closures, last_at=at)


def _may_run(job: Dispatch, free_leases: Collection[str], now: datetime) -> bool:
    """A job with neither a wrapper nor a deadline may never be heard of again, and would hold its slot for ever."""
    state, _ = job_state(job, free_leases, now)
    return state is JobState.RUNNING or (state is JobState.UNATTENDED and bool(job.attended or job.deadline))


def _jobs_ended(task: Task) -> int:
    return sum(job.end is not None for job in task.dispatches)


def is_unfinished(task: Task, now: datetime) -> bool:
    """Whether more is to come before its work is offered for a merge."""
    if any(_may_run(job, (), now) for job in task.dispatches) or (task.inputs.profile and unended_jobs(task)):
        return True
    needs_person = task.stage is Phase.EXCEPTION or is_from_old_brief(task)
    return needs_person or bool(unpublished(task) or set(open_roles(task)) - {"release"})


def _is_missed(task: Task, found: Found, now: datetime) -> bool:
    if found is Found.DELETED:
        return not is_unfinished(task, now)
    return found is Found.NONE and _should_have_landed(task, now)


def _should_have_landed(task: Task, now: datetime) -> bool:
    """Whether its last job was from the queue, and passed long enough ago."""
    last = task.dispatches[-1] if task.dispatches else None
    if not (last and last.end and last.attendance and last.attendance.queued) or last.is_dropped:
        return False
    done = all((job := task.job(role, task.round)) and not job.is_out for role in phase_roles(task))
    return done and not unpublished(task) and age_seconds(last.end.at, now) >= LANDING_SECONDS
