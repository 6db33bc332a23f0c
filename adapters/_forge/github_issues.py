"""Issues on GitHub. Every read is conditional, but that of an edit's time, which only GraphQL has."""

from collections.abc import Iterator
from datetime import datetime

from attrs import frozen

from wipgate.policy._issues import Issue, Wording

from .._errors import WipgateError
from .github import GitHub
from .issues import BLOCKERS_MAX, EVENTS_MAX, IssueLook, LabelEvent, Named
from .landing import Account, at_most
from .replies import structured

WORDINGS_MAX = 1000

# Beside /api/v3 on an Enterprise Server, and else at the root.
_GRAPHQL = "/../graphql"
_WORDING = """query($id: ID!) { node(id: $id) { ... on Issue {
  title body made: createdAt edited: lastEditedAt
  renamed: timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) {
    nodes { ... on RenamedTitleEvent { at: createdAt } }
  }
} } }"""


@frozen
class _Event:
    id: int
    event: str
    actor: Account | None
    created_at: datetime
    label: Named | None = None


@frozen
class _Summary:
    # The open ones.
    blocked_by: int


@frozen
class _Issue:
    number: int
    node_id: str
    state: str
    repository_url: str
    issue_dependencies_summary: _Summary | None = None

    @property
    def repository(self) -> str:
        return self.repository_url.partition("/repos/")[2]


@frozen
class _Home:
    full_name: str


@frozen
class _Rename:
    at: datetime


@frozen
class _Renames:
    nodes: list[_Rename]


@frozen
class _Text:
    title: str
    body: str
    made: datetime
    edited: datetime | None
    renamed: _Renames


class GitHubIssues(IssueLook):
    _forge: GitHub
    query = "state=open&sort=created&direction=asc"

    def blockers(self, number: int) -> tuple[str, ...]:
        rows = at_most(BLOCKERS_MAX, "blockers", self._pages(f"/issues/{number}/dependencies/blocked_by"), _Issue)
        found = tuple(
            f"{self._forge.cleaned(each.repository)}#{each.number}" for each in rows if each.state != "closed"
        )
        summary = structured(self._rows[number], _Issue).issue_dependencies_summary if number in self._rows else None
        if not found and summary and summary.blocked_by:
            raise WipgateError("forge_silent", "It depends on an issue that the token may not see.")
        return found

    def _label_events(self, number: int) -> Iterator[LabelEvent]:
        for each in at_most(EVENTS_MAX, "events", self._pages(f"/issues/{number}/events"), _Event):
            if each.event in ("labeled", "unlabeled") and each.label:
                yield LabelEvent(each.id, each.label.name, each.event == "labeled", each.actor, each.created_at)

    def _wording(self, issue: Issue) -> Wording:
        """GraphQL has no ETags, so it is asked again only once the issue has changed."""
        kept = self._forge.wordings
        if (found := kept.get(issue)) is None:
            if len(kept) >= WORDINGS_MAX:
                kept.clear()
            found = kept[issue] = self._asked(structured(self._rows[issue.number], _Issue).node_id)
        return found

    def _asked(self, node: str) -> Wording:
        question = {"query": _WORDING, "variables": {"id": node}}
        match self._http.post(_GRAPHQL, question, deadline=self._deadline, accept=(200,))[1]:
            # Beside an error, a field that failed is null, as if there had been no edit.
            case {"data": {"node": dict(row)}, **rest} if not rest.get("errors"):
                text, cleaned = structured(row, _Text), self._forge.cleaned
                since = max(text.made, text.edited or text.made, *(each.at for each in text.renamed.nodes))
                return Wording(title=cleaned(text.title), body=cleaned(text.body), since=since)
        raise WipgateError("forge_silent", "The forge does not say when it was last edited.")

    def _has_moved(self, row: object, number: int) -> bool:
        """A redirect leads to an issue that was transferred, and to one whose repository was renamed."""
        home = structured(row, _Issue).repository.lower()
        is_here = home == self._repository.lower() or home == structured(self._get(""), _Home).full_name.lower()
        return not is_here or super()._has_moved(row, number)
