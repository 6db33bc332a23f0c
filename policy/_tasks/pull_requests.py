"""Following pull requests: which one is a task's, and what it means for the task."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any

from attrs import evolve, frozen

from .._time import age_seconds, since_epoch
from .admission import close
from .jobs import record
from .phases import phase_roles
from .summary import Claim, is_closed, started_at, summarize
from .task import Link, Task

# An open request is review work done elsewhere: it counts as integration, and is no job or phase of the task.
REVIEW_ROLE = "reviewer#pull-request"

NOTHING_TO_LAND = "nothing_to_land"
LANDING_SECONDS = 15 * 60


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


class Found(StrEnum):
    """What `sync` found of a task's pull request.

    `outdated` means that the task changed while the forge was read, so it was left as it is.
    """

    NONE = "none"
    DRAFT = "draft"
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"
    AMBIGUOUS = "ambiguous"
    UNREADABLE = "unreadable"
    OUTDATED = "outdated"


@frozen
class Finding:
    found: Found
    pull_requests: tuple[int, ...] = ()
    problem: str | None = None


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
        changed: Whether its record changed, or would have in a dry run.
        claims: What still keeps it in flight.
    """

    task: str
    repository: str | None
    link: Link
    found: Found
    pull_requests: tuple[int, ...]
    problem: str | None
    changed: bool
    claims: tuple[Claim, ...]


@frozen
class Sync:
    """The result of `sync`. It is true when no task has a problem.

    Attributes:
        dry_run: Whether nothing was written.
        tasks: Each task that was followed, by name.
        unlinked: The open tasks in flight that name neither a branch nor a pull request.
    """

    dry_run: bool
    tasks: tuple[Followed, ...]
    unlinked: tuple[str, ...]

    def __bool__(self) -> bool:
        return all(each.problem is None for each in self.tasks)

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {"schema_version": 1, "ok": bool(self), **fields}


def watch(task: Task) -> Watch | None:
    """Only a linked task that is in flight and not closed is followed."""
    if task.link is None or is_closed(task) or (since := started_at(task)) is None:
        return None
    return Watch(task.name, len(task.earlier), task.repository, task.link, since)


def match(watched: Watch, requests: Iterable[PullRequest]) -> Finding:
    """`requests` are those of the task's repository, each once."""
    own = sorted((each for each in requests if _is_own(watched, each)), key=lambda each: each.number)
    numbers = tuple(each.number for each in own)
    if len(own) > 1:
        listed = ", ".join(f"#{number}" for number in numbers)
        return Finding(
            Found.AMBIGUOUS, numbers, f"Its branch matches {listed}. Admit it with the number of the right one."
        )
    return Finding(_state(own[0]), numbers) if own else Finding(Found.NONE)


def follow_up(task: Task, watched: Watch, finding: Finding, *, now: datetime) -> tuple[Task, Followed]:
    """Apply a finding to the task as it is now, which may not be as it was when the forge was asked."""
    if watch(task) != watched:
        finding = Finding(Found.OUTDATED)
    after = task
    if finding.found in (Found.MERGED, Found.CLOSED):
        after = close(task, outcome="merged" if finding.found is Found.MERGED else "abandoned", now=now).unwrap()
    elif finding.found is Found.OPEN and not any(work.role == REVIEW_ROLE for work in task.work):
        after = record(task, role=REVIEW_ROLE, now=now).unwrap()
    if finding.found is Found.NONE and _should_have_landed(task, now):
        after = evolve(task, obstacle=NOTHING_TO_LAND)
    elif finding.pull_requests and task.obstacle == NOTHING_TO_LAND:
        after = evolve(after, obstacle=None)
    return after, Followed(
        task.name,
        watched.repository,
        watched.link,
        finding.found,
        finding.pull_requests,
        finding.problem,
        after != task,
        summarize(after).claims,
    )


def _should_have_landed(task: Task, now: datetime) -> bool:
    """Whether its last job was from the queue, and passed long enough ago."""
    last = task.dispatches[-1] if task.dispatches else None
    if not (last and last.end and last.attendance and last.attendance.queued) or last.is_dropped:
        return False
    done = all((job := task.job(role, task.round)) and not job.is_out for role in phase_roles(task))
    return done and age_seconds(last.end.at, now) >= LANDING_SECONDS


def _is_own(watched: Watch, request: PullRequest) -> bool:
    if watched.link.pull_request is not None:
        return request.number == watched.link.pull_request
    ended_before = request.closed_at is not None and since_epoch(request.closed_at) < since_epoch(watched.since)
    return request.branch == watched.link.branch and not request.fork and not ended_before


def _state(request: PullRequest) -> Found:
    if request.merged_at is not None:
        return Found.MERGED
    if request.closed_at is not None:
        return Found.CLOSED
    return Found.DRAFT if request.draft or request.title.lower().startswith(("wip:", "[wip]")) else Found.OPEN
