"""One look at the pull requests of one repository."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any

from attrs import define, field, frozen

from wipgate.policy._sync import PullRequest

from .._lazy import lazy_property
from .http import Http
from .replies import says_open, structured, unusable


@frozen
class _Default:
    default_branch: str


@frozen
class PullRow:
    """What every forge says of a pull request in the same words."""

    number: int
    state: str
    title: str
    created_at: datetime

    def is_closed(self) -> bool:
        return not says_open(self.state, "its")


@define
class Known:
    """What has been read of a repository, and which lists are whole in it."""

    requests: dict[int, PullRequest] = field(factory=dict)
    default_branch: str | None = None
    has_open: bool = False
    has_closed_since: datetime | None = None

    def note(self, requests: Iterable[PullRequest]) -> None:
        """One that changes between two lists is in both, and the later word stands."""
        for each in requests:
            if each.updated_at >= self.requests.get(each.number, each).updated_at:
                self.requests[each.number] = each


class PullRequests(ABC):
    """It asks each thing once, so take a new one to see what has changed."""

    def __init__(self, http: Http, path: str, deadline: float) -> None:
        self._http, self._path, self._deadline = http, path, deadline
        self._whole: dict[int, Any] = {}

    @lazy_property
    def _known(self) -> Known:
        return Known()

    def default_branch(self) -> str:
        known = self._known
        if known.default_branch is None:
            known.default_branch = structured(self._get(""), _Default).default_branch
        return known.default_branch

    def expect(self, numbers: Collection[int]) -> None:  # noqa: B027
        """These will be asked for."""

    def numbered(self, number: int) -> PullRequest:
        known = self._known
        if number not in known.requests:
            known.note([self.fresh(number)])
        return known.requests[number]

    def fresh(self, number: int) -> PullRequest:
        """As its `row` has it."""
        if (found := self._read(self.row(number))).number != number:
            raise unusable(f"it gave the pull request {found.number} for {number}")
        return found

    def row(self, number: int) -> Any:
        """All that the forge says of it, which may be more than a list has."""
        if number not in self._whole:
            self._whole[number] = self._http.get(f"{self._path}/pulls/{number}", deadline=self._deadline, remember=True)
        return self._whole[number]

    def current(self, since: datetime) -> list[PullRequest]:
        """The open ones, and those that changed at `since` or later. Closing a request changes it."""
        known = self._known
        if not known.has_open:
            known.note(self._open())
            known.has_open = True
        if known.has_closed_since is None or since < known.has_closed_since:
            known.note(self._closed_since(since))
            known.has_closed_since = since
        return [each for each in known.requests.values() if each.closed_at is None or each.updated_at >= since]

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
