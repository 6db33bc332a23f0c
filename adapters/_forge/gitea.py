"""Gitea's API, which is Forgejo's too."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice, takewhile
from typing import Any
from urllib.parse import quote

from attrs import frozen

from wipgate.policy._sync import PullRequest
from wipgate.policy._time import parse_instant

from .._errors import WipgateError
from .client import ApiForge, Repository
from .http import Http
from .pulls import PullRequests, PullRow
from .replies import structured

_PAGE_ROWS = 50


@frozen
class _Repository:
    full_name: str
    default_branch: str
    empty: bool
    archived: bool


@frozen
class _Commit:
    id: str


@frozen
class _Branch:
    commit: _Commit


@frozen
class _Head:
    # Ids outlast a rename. A deleted fork has the id -1.
    repo_id: int
    ref: str


@frozen
class _Base:
    repo_id: int
    ref: str = ""


@frozen
class _Pull(PullRow):
    head: _Head
    base: _Base
    merged: bool
    updated_at: Any = None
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


class Gitea(ApiForge):
    api = "/api/v1"
    page = f"limit={_PAGE_ROWS}"
    rights = "the scopes write:repository and write:issue"

    def __init__(self, base: str, token: str | None) -> None:
        super().__init__(base, Http(base, token=token), token)

    def pull_requests(self, repository: str, deadline: float) -> PullRequests:
        return _Pulls(self.http, self.path(repository), deadline)

    def statuses(self, repository: str, commit: str, context: str, deadline: float) -> dict[int, str]:
        posted = self._statuses(f"{self.path(repository)}/statuses/{quote(commit, safe='')}", deadline)
        return {each.id: each.description or "" for each in posted if each.context == context}

    def git_authorization(self) -> str | None:
        return self.token and f"token {self.token}"

    def _repository_rows(self, owner: str, deadline: float) -> Iterator[Any]:
        return self.http.pages(f"{self.api}/users/{quote(owner, safe='')}/repos?{self.page}", deadline=deadline)

    def _read_repository(self, row: object) -> Repository:
        found = structured(row, _Repository)
        return Repository(found.full_name, found.default_branch, found.empty, found.archived)

    def _obstacle(self, row: object) -> str | None:
        """Gitea lets any reader begin a push, so git's trial does not tell."""
        match row:
            case {"permissions": {"push": False}}:
                return "lets the token's account only read. Give that write access"
            case {"mirror": True}:
                return "is a mirror. Make it a regular one"
            case {"has_pull_requests": False}:
                return "has pull requests turned off. Turn them on"
        return None

    def _try_requests(self, repository: str, deadline: float) -> None:
        """An empty request or comment makes nothing, and is called invalid only if the token has the scope."""
        super()._try_requests(repository, deadline)
        for each in ("pulls", "issues/0/comments"):
            self.http.post(f"{self.path(repository)}/{each}", {}, deadline=deadline, accept=(422,))

    def _commit(self, repository: str, branch: str, deadline: float) -> str:
        path = f"{self.path(repository)}/branches/{quote(branch)}"
        return structured(self.http.get(path, deadline=deadline), _Branch).commit.id


class _Pulls(PullRequests):
    def all(self) -> Iterator[PullRequest]:
        return map(self._read, self._rows("all", "oldest"))

    def expect(self, numbers: Collection[int]) -> None:
        """A list's rows are whole, so one page of the last changed may spare a call for each."""
        if len(set(numbers) - self._whole.keys()) > 1:
            with suppress(WipgateError):
                for row in islice(self._rows("open", "recentupdate"), _PAGE_ROWS):
                    self._whole.setdefault(structured(row, PullRow).number, row)

    def _open(self) -> Iterator[PullRequest]:
        for row in self._rows("open", "oldest"):
            yield (found := self._read(row))
            self._whole[found.number] = row

    def _closed_since(self, since: datetime) -> Iterator[PullRequest]:
        closed = self._rows("closed", "recentupdate")
        return map(self._read, takewhile(lambda row: structured(row, _Updated).updated_at >= since, closed))

    def _rows(self, state: str, order: str) -> Iterator[Any]:
        for row in self._pages(f"/pulls?state={state}&sort={order}&{Gitea.page}"):
            # Forgejo lists what it fails to load as null. It may be any task's request, so it cannot be passed over.
            if row is None:
                which = f"one of the pull requests of {self._path.partition('/repos/')[2]}"
                raise WipgateError("http_bad_reply", f"The forge could not load {which}. Its log says which.")
            yield row

    def _read(self, row: object) -> PullRequest:
        return read_pull_request(row)


def read_pull_request(row: object) -> PullRequest:
    pull = structured(row, _Pull)
    closed = pull.is_closed()
    # Once the branch is deleted, `ref` is refs/pull/N/head and only `label` has its name.
    branch = structured(row, _BranchDeleted).head.label if pull.head.ref.startswith("refs/pull/") else pull.head.ref
    merged_at = structured(row, _Merged).merged_at if pull.merged else None
    closed_at = merged_at or (structured(row, _Closed).closed_at if closed else None)
    return PullRequest(
        number=pull.number,
        branch=branch or None,
        base=pull.base.ref or None,
        fork=pull.head.repo_id != pull.base.repo_id,
        draft=pull.draft if isinstance(pull.draft, bool) else None,
        title=pull.title,
        created_at=pull.created_at,
        updated_at=parse_instant(pull.updated_at) or closed_at or pull.created_at,
        merged_at=merged_at,
        closed_at=closed_at,
    )
