"""Issues on Gitea and Forgejo."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from attrs import frozen

from wipgate.policy._issues import Issue, Wording

from .._errors import WipgateError
from .http import HttpError
from .issues import BLOCKERS_MAX, EVENTS_MAX, IssueLook, LabelEvent, Named
from .landing import Account, at_most, too_many
from .replies import structured, unusable


@frozen
class _Event:
    id: int
    type: str
    body: str
    user: Account | None
    created_at: datetime
    label: Named | None = None


@frozen
class _Home:
    full_name: str


@frozen
class _Blocker:
    """All is empty if the token may not see it."""

    number: int
    state: str
    repository: _Home | None


class GiteaIssues(IssueLook):
    query = "type=issues&state=open"

    def blockers(self, number: int) -> tuple[str, ...]:
        """This list has neither links nor a length. It is read until a page is empty or has an open one."""
        count, page = 0, 1
        while rows := self._blockers(number, page):
            if (count := count + len(rows)) > BLOCKERS_MAX:
                raise too_many(BLOCKERS_MAX, "blockers")
            if found := tuple(self._name(each) for each in rows if each.state != "closed"):
                return found
            page += 1
        return ()

    def _blockers(self, number: int, page: int) -> list[_Blocker]:
        try:
            rows = self._list(f"/issues/{number}/dependencies?{self._forge.page}&page={page}")
        except HttpError as error:
            if error.status == 404 and self._has_dependencies_off():
                return []
            raise
        return [structured(row, _Blocker) for row in rows]

    def _has_dependencies_off(self) -> bool:
        match self._get(""):
            case {"internal_tracker": {"enable_issue_dependencies": False}}:
                return True
        return False

    def _name(self, blocker: _Blocker) -> str:
        if blocker.repository is None:
            raise WipgateError("forge_silent", "It depends on an issue that the token may not see.")
        return f"{self._forge.cleaned(blocker.repository.full_name)}#{blocker.number}"

    def _label_events(self, number: int) -> Iterator[LabelEvent]:
        """With no page named, the timeline comes whole. A page of it does not say whether another follows."""
        for each in at_most(EVENTS_MAX, "events", self._list(f"/issues/{number}/timeline"), _Event):
            if each.type == "label" and each.label:
                yield LabelEvent(each.id, each.label.name, each.body == "1", each.user, each.created_at)

    def _wording(self, issue: Issue) -> Wording:
        """An edit of the body leaves no trace but `updated_at`, so any later change may hide one."""
        return Wording(title=issue.title, body=issue.body, since=issue.updated_at)

    def _shared_labels(self) -> list[str] | None:
        path = f"{self._forge.api}/orgs/{self._repository.partition('/')[0]}/labels?{self._forge.page}&page=1"
        try:
            return [
                structured(row, Named).name for row in self._http.pages(path, deadline=self._deadline, counted=True)
            ]
        except HttpError as error:
            if error.status not in (403, 404):
                raise
            # A user has none.
            return [] if error.status == 404 else None

    def _list(self, path: str) -> list[Any]:
        if not isinstance(rows := self._get(path), list | None):
            raise unusable("it is no list")
        return rows or []
