"""The REST API of GitHub and of its Enterprise Server."""

import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import takewhile
from threading import Lock
from typing import Any, NamedTuple
from urllib.parse import quote

from attrs import frozen

from wipgate.policy._issues import Issue, Wording
from wipgate.policy._sync import PullRequest

from .._lazy import lazy_property
from .client import ApiForge, Repository
from .http import Http, HttpError, Page
from .pulls import Known, PullRequests, PullRow
from .replies import structured, unusable
from .transport import Reply, retry_after

# A change that does not show among the last changed requests is seen after this long at the latest.
TRUST_SECONDS = 3600.0
KEPT_REQUESTS_MAX = 50_000
# What GitHub asks for when it names no wait.
LIMIT_SECONDS = 60.0

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_PAGE = "per_page=100"
# `sort=updated` alone ascends.
_LAST_CHANGED = f"sort=updated&direction=desc&{_PAGE}"
_OLDEST = f"sort=created&direction=asc&{_PAGE}"


@frozen
class _Repository:
    full_name: str
    default_branch: str
    archived: bool


@frozen
class _Object:
    sha: str


@frozen
class _Reference:
    object: _Object


@frozen
class _Home:
    id: int
    default_branch: str | None = None


@frozen
class _Base:
    ref: str
    repo: _Home


@frozen
class _Head:
    ref: str
    # None once a fork is deleted.
    repo: _Home | None


@frozen
class _Pull(PullRow):
    head: _Head
    base: _Base
    updated_at: datetime
    # A list's rows have no `merged`.
    merged_at: datetime | None
    closed_at: datetime | None
    draft: bool | None = None


class _Kept(NamedTuple):
    tag: str
    read_at: float
    known: Known


class _Memory:
    """What is known of each repository, with the ETag under which it holds. The one unused longest goes first."""

    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}
        self._lock = Lock()

    def recall(self, path: str) -> _Kept | None:
        kept = self._kept.get(path)
        return kept if kept and time.monotonic() - kept.read_at < TRUST_SECONDS else None

    def keep(self, path: str, kept: _Kept) -> None:
        with self._lock:
            self._kept.pop(path, None)
            self._kept[path] = kept
            size = sum(1 + len(each.known.requests) for each in self._kept.values())
            while size > KEPT_REQUESTS_MAX:
                size -= 1 + len(self._kept.pop(next(iter(self._kept))).known.requests)


class GitHub(ApiForge):
    page = _PAGE
    rights = "write access to contents and pull requests"

    def __init__(self, base: str, api_base: str, token: str | None, *, borrowed: bool) -> None:
        http = Http(api_base, token=token, scheme="Bearer", headers=_HEADERS, rate_limit=rate_limit)
        super().__init__(base, http, token, borrowed=borrowed)
        self._memory = _Memory()
        self.wordings: dict[Issue, Wording] = {}

    def pull_requests(self, repository: str, deadline: float) -> PullRequests:
        return _Pulls(self.http, self.path(repository), deadline, self._memory)

    def statuses(self, repository: str, commit: str, context: str, deadline: float) -> dict[int, str]:
        posted = self._statuses(f"{self.path(repository)}/commits/{quote(commit, safe='')}/statuses", deadline)
        return {each.id: each.description or "" for each in posted if each.context.lower() == context.lower()}

    def git_authorization(self) -> str | None:
        return self.token and f"Basic {b64encode(f'x-access-token:{self.token}'.encode()).decode()}"

    def _repository_rows(self, owner: str, deadline: float) -> Iterator[Any]:
        """A user's own list has only the public ones, so those that the token reaches are added."""
        name, query = quote(owner, safe=""), f"sort=full_name&{_PAGE}"
        if (rows := self._rows_unless(404, f"/orgs/{name}/repos?{query}", deadline)) is not None:
            yield from rows
            return
        yield from self.http.pages(f"/users/{name}/repos?{query}", deadline=deadline)
        if not self.token:
            return
        # An app's token, such as that of Actions, stands for no user.
        if (rows := self._rows_unless(403, f"/user/repos?affiliation=owner,collaborator&{query}", deadline)) is None:
            rows = list(self.http.pages(f"/installation/repositories?{_PAGE}", deadline=deadline, key="repositories"))
        yield from (row for row in rows if self._read_repository(row).name.startswith(f"{owner.lower()}/"))

    def _rows_unless(self, status: int, path: str, deadline: float) -> list[Any] | None:
        rows: list[Any] = []
        try:
            rows.extend(self.http.pages(path, deadline=deadline))
        except HttpError as error:
            if rows or error.status != status:
                raise
            return None
        return rows

    def _read_repository(self, row: object) -> Repository:
        found = structured(row, _Repository)
        return Repository(found.full_name, found.default_branch, None, found.archived)

    def _commit(self, repository: str, branch: str, deadline: float) -> str | None:
        try:
            found = self.http.get(f"{self.path(repository)}/git/ref/heads/{quote(branch)}", deadline=deadline)
        except HttpError as error:
            # 409 also stands for a repository that is unavailable for now.
            if error.status == 409 and "repository is empty" in str(error).lower():
                return None
            raise
        return structured(found, _Reference).object.sha


class _Pulls(PullRequests):
    def __init__(self, http: Http, path: str, deadline: float, memory: _Memory) -> None:
        super().__init__(http, path, deadline)
        self._memory = memory

    @lazy_property
    def _known(self) -> Known:
        """A request that changes comes first among the last changed. While their ETag holds, so does all else."""
        kept, path = self._memory.recall(self._path), f"{self._path}/pulls?state=all&{_LAST_CHANGED}"
        page = self._http.first_page(path, deadline=self._deadline, unless=kept.tag if kept else None)
        if page is not None:
            kept = _Kept(page.tag, time.monotonic(), self._known_from(page))
        assert kept is not None
        self._memory.keep(self._path, kept)
        return kept.known

    def _known_from(self, page: Page) -> Known:
        known = Known()
        known.note(requests := list(map(self._read, page.rows)))
        if page.is_last:
            known.has_open, known.has_closed_since = True, datetime.min.replace(tzinfo=UTC)
        elif requests:
            # The next page may have more of the same second.
            known.has_closed_since = requests[-1].updated_at + timedelta(seconds=1)
        if page.rows:
            known.default_branch = structured(page.rows[0], _Pull).base.repo.default_branch
        return known

    def all(self) -> Iterator[PullRequest]:
        return map(self._read, self._pages(f"/pulls?state=all&{_OLDEST}"))

    def _open(self) -> Iterator[PullRequest]:
        return map(self._read, self._pages(f"/pulls?state=open&{_OLDEST}"))

    def _closed_since(self, since: datetime) -> Iterator[PullRequest]:
        closed = map(self._read, self._pages(f"/pulls?state=closed&{_LAST_CHANGED}"))
        return takewhile(lambda each: each.updated_at >= since, closed)

    def _read(self, row: object) -> PullRequest:
        pull = structured(row, _Pull)
        closed = pull.is_closed()
        if closed and pull.closed_at is None:
            raise unusable("it is closed, but has no closed_at")
        return PullRequest(
            number=pull.number,
            branch=pull.head.ref,
            base=pull.base.ref,
            fork=pull.head.repo is None or pull.head.repo.id != pull.base.repo.id,
            draft=pull.draft,
            title=pull.title,
            created_at=pull.created_at,
            updated_at=pull.updated_at,
            merged_at=pull.merged_at,
            closed_at=pull.merged_at or (pull.closed_at if closed else None),
        )


def rate_limit(reply: Reply, repeats: int = 0) -> float | None:
    """The seconds until the limit ends, if the reply is a refusal for one. Any other 403 is a lack of rights."""
    if reply.status not in (403, 429):
        return None
    if "Retry-After" in reply.headers:
        return retry_after(reply.headers["Retry-After"]) or LIMIT_SECONDS
    if reply.headers.get("X-RateLimit-Remaining") == "0":
        with suppress(ValueError, OverflowError):
            return int(reply.headers.get("X-RateLimit-Reset", "")) - _server_time(reply)
        return LIMIT_SECONDS
    # Where it names no wait, GitHub asks for ever longer ones.
    return (
        LIMIT_SECONDS * 2.0 ** min(repeats, 10) if reply.status == 429 or b"rate limit" in reply.body.lower() else None
    )


def _server_time(reply: Reply) -> float:
    """Our own clock may be wrong."""
    with suppress(ValueError):
        return parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
    return time.time()
