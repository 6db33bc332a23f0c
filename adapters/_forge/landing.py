"""What landing reads of one repository on a forge, and the two things that it writes: a merge and a comment."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from attrs import evolve, frozen

from wipgate.policy._config import MergeMethod
from wipgate.policy._landing import CheckRun, CheckState, Comment, Request, Review, Unreadable
from wipgate.policy._names import branch_problem, commit_problem

from .._errors import WipgateError
from .._files.text import MIB
from .client import ApiForge
from .forge import away_or_refused
from .http import HttpError
from .pulls import PullRequests
from .replies import structured, unusable

T = TypeVar("T")

# A longer list is unknown, since the rest might have a failure or an objection.
CHECKS_MAX = 1000
REVIEWS_MAX = 500
COMMENTS_MAX = 1000
# Longer texts are cut. Of a log, the end is kept.
TEXT_LETTERS_MAX = 32_000
NAME_LETTERS_MAX = 1000
LOG_BYTES_MAX = 8 * MIB
LOG_SECONDS = 20.0


@frozen
class Account:
    login: str
    type: str = "User"


@frozen(kw_only=True)
class Said:
    """A review or a comment, as every forge gives it. GitHub has no `user` for an account that was deleted."""

    id: int
    user: Account | None
    body: str | None = None


@frozen(kw_only=True)
class CommentRow(Said):
    created_at: datetime


@frozen
class _Head:
    sha: str


@frozen
class _Open:
    head: _Head
    comments: int | None = None


class LandingLook(ABC):
    """It asks each thing once, so take a new one to see what has changed."""

    # What comes before the number in the address of a request's page.
    page_path: str

    def __init__(self, forge: ApiForge, repository: str, requests: PullRequests, deadline: float) -> None:
        self.requests = requests
        self._forge, self._repository, self._deadline = forge, repository, deadline
        self._http, self._path = forge.http, forge.path(repository)
        self._writers: dict[str, bool] = {}
        self._lists: dict[str, list[Any]] = {}

    def request(self, number: int) -> Request:
        """It does not raise: what cannot be read is None, and `problem` says why."""
        url, problems = f"{self._forge.base}/{self._repository}/{self.page_path}/{number}", []

        def known(what: str, read: Callable[[], T]) -> T | None:
            try:
                return read()
            except WipgateError as error:
                problems.append(f"Its {what} could not be read. {error}")
                return None

        found = known("head", lambda: self._open(number)) or Request(number=number)
        if head := found.head:
            found = evolve(
                found,
                checks=known("checks", lambda: tuple(self._checks(head))),
                reviews=known("reviews", lambda: tuple(self._reviews(number))),
                comments=known("comments", lambda: (*self._conversation(number), *self._on_files(number))),
            )
        return evolve(found, url=url, problem=problems[0] if problems else None)

    def checks(self, commit: str) -> tuple[CheckRun, ...] | Unreadable:
        try:
            return tuple(self._checks(_commit(commit)))
        except WipgateError as error:
            return Unreadable(str(error))

    def log(self, check: CheckRun) -> str | Unreadable:
        try:
            if (job := self._job(check)) is None:
                return Unreadable("The forge keeps no log of it.")
            deadline = min(self._deadline, time.monotonic() + LOG_SECONDS)
            end = self._http.download(
                f"{self._path}/actions/jobs/{job}/logs", deadline=deadline, last=LOG_BYTES_MAX + 1
            )
        except WipgateError as error:
            return Unreadable(str(error))
        if len(end) > LOG_BYTES_MAX:
            # A part of a line may have a part of a secret, which no mask would find.
            end = b"[The start of the log was cut.]\n" + end.partition(b"\n")[2]
        return self._forge.redacted(end.decode("utf-8-sig", errors="replace"))

    def is_writer(self, user: Account | None) -> bool:
        """Whether that account may push to the repository. It raises if the forge does not say."""
        if user is None or user.type == "Bot":
            return False
        if user.login not in self._writers:
            self._writers[user.login] = self._may_push(user.login)
        return self._writers[user.login]

    def merge(self, number: int, head: str, method: MergeMethod) -> bool:
        """Whether the request is merged now. It is not if its head has moved, or if it was closed.

        Raises only `ForgeAway` and `ForgeRefused`.
        """
        with away_or_refused():
            try:
                self._merge(number, head, method)
            except WipgateError:
                # The status and the words have many causes, and a reply may have been lost.
                again = self._forge.pull_requests(self._repository, self._deadline)
                if (pull := again.fresh(number)).closed_at:
                    return pull.merged_at is not None
                if structured(again.row(number), _Open).head.sha != head:
                    return False
                raise
        return True

    def comments(self, number: int) -> Iterator[Comment]:
        """The conversation of a request or an issue. It raises if the forge does not give it whole."""
        for each in at_most(COMMENTS_MAX, "comments", self.pages(f"/issues/{number}/comments"), CommentRow):
            yield Comment(**self._said(each), at=each.created_at)

    def comment_once(self, number: int, marker: str, text: str) -> None:
        """On a request or an issue, unless the marker is there. Raises only `ForgeAway` and `ForgeRefused`."""
        path = f"/issues/{number}/comments"
        with away_or_refused():
            posted = (structured(row, Said) for row in self.pages(path))
            if not any(marker in (each.body or "").splitlines() and self._may_be_us(each.user) for each in posted):
                self._http.post(self._path + path, {"body": f"{marker}\n{text}"}, deadline=self._deadline, retry=False)

    @abstractmethod
    def _conflict(self, row: object) -> bool | None: ...

    @abstractmethod
    def _checks(self, commit: str) -> Iterator[CheckRun]: ...

    @abstractmethod
    def _job(self, check: CheckRun) -> int | None:
        """The job of the forge's own Actions that made the check."""

    @abstractmethod
    def _reviews(self, number: int) -> Iterator[Review]: ...

    @abstractmethod
    def _on_files(self, number: int) -> Iterator[Comment]: ...

    @abstractmethod
    def _may_push(self, login: str) -> bool: ...

    @abstractmethod
    def _merge(self, number: int, head: str, method: MergeMethod) -> None: ...

    @abstractmethod
    def pages(self, path: str, key: str | None = None, query: str = "") -> Iterator[Any]:
        """The rows of one of the repository's lists. A `query` ends with `&`."""

    def _open(self, number: int) -> Request:
        pull, row = self.requests.fresh(number), self.requests.row(number)
        if pull.closed_at:
            raise WipgateError("request_closed", "It is no longer open.")
        if pull.base is None or branch_problem(pull.base):
            raise unusable("its base is no branch")
        head = _commit(structured(row, _Open).head.sha)
        self._forge.refuse_echo(head, pull.base)
        conflict = self._conflict(row)
        return Request(
            number=number, head=head, base=pull.base, draft=bool(pull.draft), fork=pull.fork, conflict=conflict
        )

    def _conversation(self, number: int) -> Iterator[Comment]:
        if structured(self.requests.row(number), _Open).comments != 0:
            yield from self.comments(number)

    def _once(self, path: str, limit: int, what: str, cls: type[T]) -> list[T]:
        if path not in self._lists:
            self._lists[path] = at_most(limit, what, self.pages(path), cls)
        return self._lists[path]

    def _said(self, row: Said) -> dict[str, Any]:
        """What reviews and comments have in common."""
        author = self._name(row.user.login) if row.user else "ghost"
        return {"id": str(row.id), "author": author, "writer": self.is_writer(row.user), "body": self._text(row.body)}

    def _check(self, name: str, state: CheckState, summary: str | None, log: str | None = None) -> CheckRun:
        return CheckRun(self._name(name), state, log=log, summary=self._text(summary))

    def _may_be_us(self, user: Account | None) -> bool:
        """Anyone can copy a marker."""
        with suppress(HttpError):
            return user is not None and (user.type == "Bot" or self.is_writer(user))
        return True

    def _name(self, text: str) -> str:
        return self._text(text, NAME_LETTERS_MAX, "…")

    def _text(self, text: str | None, most: int = TEXT_LETTERS_MAX, mark: str = "\n[The rest was cut.]") -> str:
        whole = self._forge.cleaned(text or "")
        return whole if len(whole) <= most else whole[:most] + mark


def at_most(limit: int, what: str, rows: Iterable[object], cls: type[T]) -> list[T]:
    if len(taken := list(islice(rows, limit + 1))) > limit:
        raise too_many(limit, what)
    return [structured(each, cls) for each in taken]


def too_many(limit: int, what: str) -> WipgateError:
    return WipgateError("http_too_large", f"There are more than {limit:,} {what}, and wipgate reads no more.")


def _commit(text: str) -> str:
    if problem := commit_problem(text):
        raise unusable(f"its commit {problem}")
    return text
