"""One look at the pull requests of one repository."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from attrs import frozen

from wipgate.policy._tasks import PullRequest

from .http import Http
from .replies import structured, unusable


@frozen
class _Default:
    default_branch: str


class PullRequests(ABC):
    """It remembers what it has read, so take a new one to see what has changed."""

    def __init__(self, http: Http, path: str, deadline: float) -> None:
        self._http, self._path, self._deadline = http, path, deadline
        self._seen: dict[int, PullRequest] = {}
        self._default_branch: str | None = None
        self._has_open = False
        self._has_closed_since: datetime | None = None

    def default_branch(self) -> str:
        if self._default_branch is None:
            self._default_branch = structured(self._get(""), _Default).default_branch
        return self._default_branch

    def numbered(self, number: int) -> PullRequest:
        if number not in self._seen:
            if (found := self._read(self._get(f"/pulls/{number}"))).number != number:
                raise unusable(f"it gave the pull request {found.number} for {number}")
            self._note([found])
        return self._seen[number]

    def open(self) -> list[PullRequest]:
        if not self._has_open:
            self._note(self._open())
            self._has_open = True
        return [each for each in self._seen.values() if each.closed_at is None]

    def current(self, since: datetime) -> list[PullRequest]:
        """The open ones, and those that changed at `since` or later. Closing a request changes it."""
        # One that ends between the two lists is in both, and the later word stands.
        self.open()
        if self._has_closed_since is None or since < self._has_closed_since:
            self._note(self._closed_since(since))
            self._has_closed_since = since
        return [each for each in self._seen.values() if each.closed_at is None or each.updated_at >= since]

    def changed_since(self, since: datetime) -> list[PullRequest]:
        return [each for each in self.current(since) if each.updated_at >= since]

    def from_branch(self, branch: str, since: datetime) -> list[PullRequest]:
        return [each for each in self.current(since) if each.branch == branch and not each.fork]

    @abstractmethod
    def all(self) -> Iterator[PullRequest]:
        """Oldest first, so that one opened meanwhile shifts no page. It goes on after a row that raises."""

    @abstractmethod
    def _open(self) -> Iterator[PullRequest]: ...

    @abstractmethod
    def _closed_since(self, since: datetime) -> Iterator[PullRequest]:
        """At least the closed ones that changed at `since` or later."""

    @abstractmethod
    def _read(self, row: object) -> PullRequest: ...

    def _get(self, path: str) -> Any:
        return self._http.get(self._path + path, deadline=self._deadline)

    def _pages(self, path: str) -> Iterator[Any]:
        return self._http.pages(self._path + path, deadline=self._deadline)

    def _note(self, requests: Iterable[PullRequest]) -> None:
        self._seen |= {each.number: each for each in requests}


def is_closed(state: str) -> bool:
    if state not in ("open", "closed"):
        raise unusable("its state is neither open nor closed")
    return state == "closed"
