"""Checks, reviews and merges on Gitea and Forgejo."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from urllib.parse import quote

from attrs import frozen

from wipgate.policy._config import MergeMethod
from wipgate.policy._landing import CheckRun, CheckState, Comment, Review, ReviewState

from .._lazy import lazy_property
from .http import HttpError
from .landing import (
    CHECKS_MAX,
    COMMENTS_MAX,
    REVIEWS_MAX,
    Account,
    CommentRow,
    LandingLook,
    Said,
    at_most,
    too_many,
)
from .replies import structured

# The server takes any word, and any other is no verdict.
_STATES = {
    **dict.fromkeys(("success", "warning", "skipped"), CheckState.PASSED),
    **dict.fromkeys(("failure", "error"), CheckState.FAILED),
    "pending": CheckState.RUNNING,
}
# The other rows are reviews that were only asked for, or are not yet submitted.
_VERDICTS = {
    "APPROVED": ReviewState.APPROVED,
    "REQUEST_CHANGES": ReviewState.CHANGES_REQUESTED,
    "COMMENT": ReviewState.COMMENTED,
}
_WRITING = ("write", "admin", "owner")


@frozen
class _Pull:
    mergeable: bool


@frozen
class _Status:
    context: str
    status: str
    description: str | None = None
    target_url: str | None = None


@frozen
class _Numbered:
    id: int
    html_url: str


@frozen(kw_only=True)
class _Review(Said):
    state: str
    commit_id: str
    dismissed: bool
    official: bool
    comments_count: int
    submitted_at: datetime


@frozen(kw_only=True)
class _OnFile(CommentRow):
    path: str
    # Its line in the new file, or else in the old one.
    position: int
    original_position: int
    resolver: Account | None


@frozen
class _Team:
    id: int
    permission: str
    units_map: dict[str, str] | None = None

    @property
    def may_push(self) -> bool:
        return self.permission in ("admin", "owner") or (self.units_map or {}).get("repo.code") in _WRITING


@frozen
class _Access:
    permission: str


class GiteaLanding(LandingLook):
    page_path = "pulls"

    def _conflict(self, row: object) -> bool | None:
        """What is not mergeable may also be a draft, or still being looked at."""
        return False if structured(row, _Pull).mergeable else None

    def _checks(self, commit: str) -> Iterator[CheckRun]:
        for each in at_most(CHECKS_MAX, "checks", self.pages(f"/commits/{commit}/status", "statuses"), _Status):
            _, of_actions, page = (each.target_url or "").partition("/actions/runs/")
            log = f"{commit} {self._name(page)}" if of_actions else None
            yield self._check(each.context, _STATES.get(each.status, CheckState.NO_VERDICT), each.description, log)

    def _job(self, check: CheckRun) -> int | None:
        """A status has only the address of its job's page. Anyone who posts one chooses that, so it is not fetched."""
        if not check.log:
            return None
        commit, _, page = check.log.partition(" ")
        runs = self.pages("/actions/runs", "workflow_runs", f"head_sha={commit}&")
        for run in at_most(CHECKS_MAX, "runs", runs, _Numbered):
            if run.html_url.endswith(f"/actions/runs/{page.partition('/')[0]}"):
                jobs = at_most(CHECKS_MAX, "jobs", self.pages(f"/actions/runs/{run.id}/jobs", "jobs"), _Numbered)
                return next((each.id for each in jobs if each.html_url.endswith(f"/actions/runs/{page}")), None)
        return None

    def _reviews(self, number: int) -> Iterator[Review]:
        for each in self._submitted(number):
            state = ReviewState.DISMISSED if each.dismissed and each.state != "COMMENT" else _VERDICTS[each.state]
            yield Review(**self._said(each), state=state, head=each.commit_id or None, at=each.submitted_at)

    def _on_files(self, number: int) -> Iterator[Comment]:
        reviews = [each for each in self._submitted(number) if each.comments_count]
        if sum(each.comments_count for each in reviews) > COMMENTS_MAX:
            raise too_many(COMMENTS_MAX, "comments on files")
        for review in reviews:
            for each in self._once(f"/pulls/{number}/reviews/{review.id}/comments", COMMENTS_MAX, "comments", _OnFile):
                yield Comment(
                    **self._said(each),
                    at=each.created_at,
                    path=self._name(each.path),
                    line=each.position or each.original_position or None,
                    review=str(review.id),
                    resolved=each.resolver is not None,
                )

    def _submitted(self, number: int) -> list[_Review]:
        rows = self._once(f"/pulls/{number}/reviews", REVIEWS_MAX, "reviews", _Review)
        submitted = [each for each in rows if each.state in _VERDICTS]
        for each in submitted:
            if each.official and each.user and each.user.login in self._assignees:
                self._writers[each.user.login] = True
        return submitted

    def _may_push(self, login: str) -> bool:
        """Only administrators may ask that outright. The assignees are the writers, and some teams that only read."""
        if login not in self._assignees:
            return False
        if all(team.may_push for team in self._teams):
            return True
        # The repository's own word leaves out a team's rights to the code.
        access = self._access(login)
        writing = [self._members(team) for team in self._teams if team.may_push]
        reading = [self._members(team) for team in self._teams if not team.may_push]
        if access in _WRITING or any(login in (members or ()) for members in writing):
            return True
        if all(members is not None and login not in members for members in reading):
            return True
        if access is not None and None not in writing:
            return False
        way_out = "Use the token of an owner of the organization, with the scope read:organization."
        raise HttpError("http_status", f"The forge does not say whether {self._name(login)} may push. {way_out}")

    def _access(self, login: str) -> str | None:
        path = f"{self._path}/collaborators/{quote(login, safe='')}/permission"
        with _unless_hidden():
            return structured(self._http.get(path, deadline=self._deadline), _Access).permission
        return None

    def _members(self, team: _Team) -> set[str] | None:
        """They are shown only to each other, and to the owners."""
        path = f"{self._forge.api}/teams/{team.id}/members?{self._forge.page}&page=1"
        with _unless_hidden():
            rows = self._http.pages(path, deadline=self._deadline, counted=True)
            return {structured(row, Account).login for row in rows}
        return None

    @lazy_property
    def _assignees(self) -> set[str]:
        return {structured(row, Account).login for row in self.pages("/assignees")}

    @lazy_property
    def _teams(self) -> list[_Team]:
        try:
            return [structured(row, _Team) for row in self.pages("/teams")]
        except HttpError as error:
            # A user's repository has none.
            if error.status != 405:
                raise
            return []

    def _merge(self, number: int, head: str, method: MergeMethod) -> None:
        path, wanted = f"{self._path}/pulls/{number}/merge", {"Do": method, "head_commit_id": head}
        self._http.post(path, wanted, deadline=self._deadline, accept=(200,), retry=False)

    def pages(self, path: str, key: str | None = None, query: str = "") -> Iterator[Any]:
        whole = f"{self._path}{path}?{query}{self._forge.page}&page=1"
        return self._http.pages(whole, deadline=self._deadline, key=key, counted=True)


@contextmanager
def _unless_hidden() -> Iterator[None]:
    try:
        yield
    except HttpError as error:
        if error.status not in (403, 404):
            raise
