"""One look at the issues of one repository. Whatever the forge does not say raises."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Any, NamedTuple
from urllib.parse import quote

from attrs import frozen

from wipgate.policy._issues import Issue, Labelling, Wording, is_among
from wipgate.policy._landing import Comment
from wipgate.policy._refusal import shown

from .._errors import InputError, WipgateError
from .client import ApiForge
from .http import HttpError
from .landing import Account, LandingLook, too_many
from .replies import says_open, structured

ISSUES_MAX = 10_000
EVENTS_MAX = 10_000
BLOCKERS_MAX = 1000


@frozen
class Named:
    name: str


@frozen
class _Issue:
    number: int
    state: str
    title: str
    user: Account | None
    updated_at: datetime
    labels: list[Named] | None
    body: str | None = None
    pull_request: Any = None
    # Gitea gives an issue that was copied from another forge to whoever copied it.
    original_author: str | None = None

    def is_open(self) -> bool:
        return says_open(self.state, "an issue's")


@frozen
class _Tracker:
    has_issues: bool


class LabelEvent(NamedTuple):
    id: int
    label: str
    is_given: bool
    by: Account | None
    at: datetime


class IssueLook(ABC):
    """Take a new one to see what has changed. Writers and comments are as landing has them."""

    # It asks for the open issues.
    query: str

    def __init__(self, forge: ApiForge, repository: str, landing: LandingLook, deadline: float) -> None:
        self._forge, self._repository, self._landing, self._deadline = forge, repository, landing, deadline
        self._http, self._path = forge.http, forge.path(repository)
        self._rows: dict[int, Any] = {}

    def labelled(self, label: str) -> tuple[Issue, ...]:
        """The open ones, oldest first. Gitea answers a name that it does not know with every issue."""
        # A comma would part two names.
        wanted = "" if "," in label else f"labels={quote(label, safe='')}&"
        found: dict[int, Issue] = {}
        for row in self._pages("/issues", f"{self.query}&{wanted}"):
            if structured(row, _Issue).pull_request is None:
                issue = self._read(row)
                if issue.open and is_among(label, issue.labels):
                    found[issue.number] = issue
            if len(found) > ISSUES_MAX:
                raise too_many(ISSUES_MAX, "issues with the label")
        return tuple(found[number] for number in sorted(found))

    def issue(self, number: int) -> Issue:
        try:
            row = self._get(f"/issues/{number}")
        except HttpError as error:
            if error.status not in (404, 410):
                raise
            # A forge that hides them all says the same.
            self._require_issues()
            return self._gone(number)
        return self._gone(number) if self._has_moved(row, number) else self._read(row)

    def labelling(self, number: int, label: str) -> Labelling:
        events = [each for each in self._label_events(number) if is_among(label, [each.label])]
        if not events or not (last := max(events, key=lambda each: (each.at, each.id))).is_given:
            raise WipgateError("forge_silent", "The forge does not say who gave it the label. Label it anew.")
        by = self._forge.cleaned(last.by.login) if last.by else "ghost"
        return Labelling(id=str(last.id), by=by, writer=self._landing.is_writer(last.by), at=last.at)

    def wording(self, number: int) -> Wording:
        """Its text is read anew, together with the time."""
        if not (issue := self.issue(number)).open:
            raise WipgateError("issue_closed", "It is no longer open.")
        return self._wording(issue)

    @abstractmethod
    def blockers(self, number: int) -> tuple[str, ...]:
        """The open ones, each as `owner/name#12`."""

    def comments(self, number: int) -> tuple[Comment, ...]:
        return tuple(self._landing.comments(number))

    def may_push(self, login: str) -> bool:
        return self._landing.is_writer(Account(login))

    def comment_once(self, number: int, marker: str, text: str) -> None:
        self._landing.comment_once(number, marker, text)

    def close(self, number: int) -> None:
        path, closed = f"{self._path}/issues/{number}", {"state": "closed"}
        self._http.post(path, closed, deadline=self._deadline, accept=(200, 201), method="PATCH")

    def require_label(self, label: str) -> None:
        """Raises `InputError` if the repository has no issues, or no such label."""
        self._require_issues()
        names = [structured(row, Named).name for row in self._pages("/labels")]
        if is_among(label, names) or is_among(label, (shared := self._shared_labels()) or ()):
            return
        near = get_close_matches(label, [*names, *(shared or ())], 1)
        way_out = f"Did you mean {shown(self._forge.cleaned(near[0]))}?" if near else "Create it there first."
        if shared is None:
            way_out += " If it is an organization's, give the token the scope read:organization."
        raise InputError("unknown_label", f"{self._repository} has no label {shown(label)}. {way_out}")

    @abstractmethod
    def _label_events(self, number: int) -> Iterator[LabelEvent]: ...

    @abstractmethod
    def _wording(self, issue: Issue) -> Wording: ...

    def _shared_labels(self) -> list[str] | None:
        """Those that the repository has from its owner. None if the token may not see them."""
        return []

    def _has_moved(self, row: object, number: int) -> bool:
        return structured(row, _Issue).number != number

    def _require_issues(self) -> None:
        if not structured(self._get(""), _Tracker).has_issues:
            raise InputError("issues_off", f"{self._repository} has issues turned off. Turn them on, or leave it out.")
        self._get(f"/issues?{self.query}")

    def _read(self, row: object) -> Issue:
        found, cleaned = structured(row, _Issue), self._forge.cleaned
        self._rows[found.number] = row
        author = None if found.original_author else found.user
        return Issue(
            number=found.number,
            url=self._url(found.number),
            author=cleaned(author.login) if author and author.type != "Bot" else None,
            title=cleaned(found.title),
            body=cleaned(found.body or ""),
            open=found.is_open(),
            labels=tuple(cleaned(each.name) for each in found.labels or ()),
            updated_at=found.updated_at,
        )

    def _gone(self, number: int) -> Issue:
        url, now = self._url(number), datetime.now(UTC)
        return Issue(number=number, url=url, author=None, title="", body="", open=False, labels=(), updated_at=now)

    def _url(self, number: int) -> str:
        return f"{self._forge.base}/{self._repository}/issues/{number}"

    def _get(self, path: str) -> Any:
        return self._http.get(self._path + path, deadline=self._deadline, remember=True)

    def _pages(self, path: str, query: str = "") -> Iterator[Any]:
        return self._landing.pages(path, query=query)
