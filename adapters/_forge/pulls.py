"""Reading pull requests. A `deadline` is a reading of `time.monotonic()`."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain, takewhile
from typing import Any

from wipgate.policy._tasks import PullRequest
from wipgate.policy._time import parse_instant

from .._errors import WipgateError
from .client import PAGE, member, repository_path, unusable
from .http import Http

# Older servers have no `draft` field, and mark a draft by its title alone.
_DRAFT_TITLES = ("wip:", "[wip]")


def all_pull_requests(http: Http, repository: str, *, deadline: float) -> Iterator[PullRequest]:
    """Oldest first, so that one opened meanwhile shifts no page. Pages are read as they are needed."""
    return map(_pull_request, _rows(http, repository, "all", "oldest", deadline))


def current_pull_requests(http: Http, repository: str, *, since: datetime, deadline: float) -> dict[int, PullRequest]:
    """By number: the open ones, and at least those that ended at `since` or later."""
    # Closing a request updates it, so none that ended later comes after the first that was last updated earlier.
    closed = _rows(http, repository, "closed", "recentupdate", deadline)
    recent = takewhile(lambda row: _time(row, "updated_at") >= since, closed)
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
            raise WipgateError(
                "http_bad_reply",
                f"The forge could not load one of the pull requests of {repository}. Its log says which.",
            )
        yield row


def _pull_request(row: Any) -> PullRequest:
    if (state := member(row, "state", str)) not in ("open", "closed"):
        raise unusable("its state is neither open nor closed")
    head, base = member(row, "head", dict), member(row, "base", dict)
    # Once the branch is deleted, `ref` is refs/pull/N/head and only `label` has its name.
    ref = member(head, "ref", str)
    branch = member(head, "label", str) if ref.startswith("refs/pull/") else ref
    merged_at = _time(row, "merged_at") if member(row, "merged", bool) else None
    return PullRequest(
        number=member(row, "number", int),
        branch=branch or None,
        # Ids outlast a rename. A deleted fork has no `repo`, and the id -1.
        fork=member(head, "repo_id", int) != member(base, "repo_id", int),
        draft=row.get("draft") is True or member(row, "title", str).lower().startswith(_DRAFT_TITLES),
        created_at=_time(row, "created_at"),
        merged_at=merged_at,
        closed_at=merged_at or (_time(row, "closed_at") if state == "closed" else None),
    )


def _time(row: Any, key: str) -> datetime:
    if (time := parse_instant(member(row, key, str))) is None:
        raise unusable(f"its {key} is no time with an offset")
    return time
