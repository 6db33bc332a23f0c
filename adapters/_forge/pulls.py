"""Reading pull requests. A `deadline` is a reading of `time.monotonic()`."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain, takewhile
from typing import Any

from attrs import frozen

from wipgate.policy._tasks import PullRequest

from .._errors import WipgateError
from .client import PAGE, repository_path
from .http import Http
from .replies import structured, unusable

# Older servers have no `draft` field, and mark a draft by its title alone.
_DRAFT_TITLES = ("wip:", "[wip]")


@frozen
class _Base:
    # Ids outlast a rename. A deleted fork has the id -1.
    repo_id: int


@frozen
class _Head(_Base):
    ref: str


@frozen
class _Pull:
    number: int
    state: str
    title: str
    head: _Head
    base: _Base
    merged: bool
    created_at: datetime
    draft: Any = None


# Each of the rest is read only from a row that needs it, so that a placeholder in any other does no harm.
@frozen
class _Merged:
    merged_at: datetime


@frozen
class _Closed:
    closed_at: datetime


@frozen
class _Label:
    label: str


@frozen
class _BranchDeleted:
    head: _Label


@frozen
class _Updated:
    updated_at: datetime


def all_pull_requests(http: Http, repository: str, *, deadline: float) -> Iterator[PullRequest]:
    """Oldest first, so that one opened meanwhile shifts no page. Pages are read as they are needed."""
    return map(_pull_request, _rows(http, repository, "all", "oldest", deadline))


def current_pull_requests(http: Http, repository: str, *, since: datetime, deadline: float) -> dict[int, PullRequest]:
    """By number: the open ones, and at least those that ended at `since` or later."""
    # Closing a request updates it, so none that ended later comes after the first that was last updated earlier.
    closed = _rows(http, repository, "closed", "recentupdate", deadline)
    recent = takewhile(lambda row: structured(row, _Updated).updated_at >= since, closed)
    # One that ends between the two lists is in both, and the later word stands.
    rows = chain(_rows(http, repository, "open", "oldest", deadline), recent)
    return {each.number: each for each in map(_pull_request, rows)}


def pull_request(http: Http, repository: str, number: int, *, deadline: float) -> PullRequest:
    found = _pull_request(http.get(f"{repository_path(repository)}/pulls/{number}", deadline=deadline))
    if found.number != number:
        raise unusable(f"it gave the pull request {found.number} for {number}")
    return found


def _rows(http: Http, repository: str, state: str, order: str, deadline: float) -> Iterator[Any]:
    for row in http.pages(f"{repository_path(repository)}/pulls?state={state}&sort={order}&{PAGE}", deadline=deadline):
        # Forgejo lists what it fails to load as null. It may be any task's request, so it cannot be passed over.
        if row is None:
            message = f"The forge could not load one of the pull requests of {repository}. Its log says which."
            raise WipgateError("http_bad_reply", message)
        yield row


def _pull_request(row: object) -> PullRequest:
    pull = structured(row, _Pull)
    if pull.state not in ("open", "closed"):
        raise unusable("its state is neither open nor closed")
    # Once the branch is deleted, `ref` is refs/pull/N/head and only `label` has its name.
    branch = structured(row, _BranchDeleted).head.label if pull.head.ref.startswith("refs/pull/") else pull.head.ref
    merged_at = structured(row, _Merged).merged_at if pull.merged else None
    return PullRequest(
        number=pull.number,
        branch=branch or None,
        fork=pull.head.repo_id != pull.base.repo_id,
        draft=pull.draft is True or pull.title.lower().startswith(_DRAFT_TITLES),
        created_at=pull.created_at,
        merged_at=merged_at,
        closed_at=merged_at or (structured(row, _Closed).closed_at if pull.state == "closed" else None),
    )
