"""Checks, reviews and merges on GitHub. Every read is conditional, so one that finds no change is not counted."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

from attrs import frozen

from wipgate.policy._config import MergeMethod
from wipgate.policy._landing import CheckRun, CheckState, Comment, Review, ReviewState

from .._errors import InputError, WipgateError
from .http import HttpError
from .landing import CHECKS_MAX, COMMENTS_MAX, REVIEWS_MAX, CommentRow, LandingLook, Said, at_most
from .replies import structured, unusable

# Of check runs and of commit statuses. Any other word is no verdict.
_STATES = {
    **dict.fromkeys(("success", "neutral", "skipped"), CheckState.PASSED),
    **dict.fromkeys(("failure", "timed_out", "error"), CheckState.FAILED),
    "pending": CheckState.RUNNING,
}
_VERDICTS = {
    "APPROVED": ReviewState.APPROVED,
    "CHANGES_REQUESTED": ReviewState.CHANGES_REQUESTED,
    "DISMISSED": ReviewState.DISMISSED,
    "COMMENTED": ReviewState.COMMENTED,
}
_PROTECTED = {"blocked": "a required review or check is missing", "behind": "it lacks the base's newest commit"}


@frozen
class _Pull:
    mergeable: bool | None
    mergeable_state: str
    review_comments: int


@frozen
class _Text:
    title: str
    body: str | None = None


@frozen
class _App:
    slug: str | None = None


@frozen
class _Output:
    title: str | None
    summary: str | None


@frozen
class _Run:
    id: int
    name: str
    status: str
    conclusion: str | None
    app: _App | None
    output: _Output


@frozen
class _Status:
    context: str
    state: str
    description: str | None


@frozen(kw_only=True)
class _Review(Said):
    state: str
    commit_id: str | None
    submitted_at: datetime | None = None


@frozen(kw_only=True)
class _OnFile(CommentRow):
    path: str
    pull_request_review_id: int | None
    # None once the line has changed.
    line: int | None = None
    original_line: int | None = None


@frozen
class _Access:
    permission: str


@frozen
class _Merged:
    merged: bool


class GitHubLanding(LandingLook):
    page_path = "pull"

    def _conflict(self, row: object) -> bool | None:
        pull = structured(row, _Pull)
        return True if pull.mergeable_state == "dirty" else False if pull.mergeable else None

    def _checks(self, commit: str) -> Iterator[CheckRun]:
        rows = self.pages(f"/commits/{commit}/check-runs", "check_runs", "filter=latest&")
        runs = sorted(at_most(CHECKS_MAX, "checks", rows, _Run), key=lambda each: each.id)
        newest = {each.name: each for each in runs}
        for each in runs:
            ended = each.status == "completed"
            state = _STATES.get(str(each.conclusion), CheckState.NO_VERDICT) if ended else CheckState.RUNNING
            # `latest` is for each suite. One that was cancelled in favour of a later suite would never end.
            if state is not CheckState.NO_VERDICT or each is newest[each.name]:
                summary = "\n".join(filter(None, (each.output.title, each.output.summary)))
                job = str(each.id) if each.app == _App("github-actions") else None
                yield self._check(each.name, state, summary, job)
        for status in at_most(CHECKS_MAX, "checks", self.pages(f"/commits/{commit}/status", "statuses"), _Status):
            yield self._check(status.context, _STATES.get(status.state, CheckState.NO_VERDICT), status.description)

    def _job(self, check: CheckRun) -> int | None:
        return int(check.log) if check.log else None

    def _reviews(self, number: int) -> Iterator[Review]:
        for each in self._review_rows(number):
            if each.state != "PENDING":
                if each.state not in _VERDICTS or each.submitted_at is None:
                    raise unusable("a review has no verdict or no time")
                yield Review(**self._said(each), state=_VERDICTS[each.state], head=each.commit_id, at=each.submitted_at)

    def _on_files(self, number: int) -> Iterator[Comment]:
        if not structured(self.requests.row(number), _Pull).review_comments:
            return
        # The token's own account may be writing a review.
        unsent = {each.id for each in self._review_rows(number) if each.state == "PENDING"}
        for each in at_most(COMMENTS_MAX, "comments on files", self.pages(f"/pulls/{number}/comments"), _OnFile):
            if (review := each.pull_request_review_id) not in unsent:
                yield Comment(
                    **self._said(each),
                    at=each.created_at,
                    path=self._name(each.path),
                    line=each.line or each.original_line,
                    review=None if review is None else str(review),
                )

    def _review_rows(self, number: int) -> list[_Review]:
        return self._once(f"/pulls/{number}/reviews", REVIEWS_MAX, "reviews", _Review)

    def _may_push(self, login: str) -> bool:
        """Triage shows as `read`, and maintain as `write`."""
        path = f"{self._path}/collaborators/{quote(login, safe='')}/permission"
        try:
            found = self._http.get(path, deadline=self._deadline, remember=True)
        except HttpError as error:
            if error.status == 404:
                return False
            raise
        return structured(found, _Access).permission in ("admin", "write")

    def _merge(self, number: int, head: str, method: MergeMethod) -> None:
        """GitHub lets an administrator's token pass a protection unasked, so that is looked at first."""
        pull = structured(self.requests.row(number), _Pull)
        if cause := _PROTECTED.get(pull.mergeable_state):
            raise InputError("forge_refused", f"The base's protection forbids the merge, as when {cause}.")
        if pull.mergeable is None or pull.mergeable_state == "unknown":
            raise WipgateError("forge_away", "The forge has not yet found out whether it can be merged.")
        path, wanted = f"{self._path}/pulls/{number}/merge", {"sha": head, "merge_method": method}
        if method is MergeMethod.SQUASH:
            # By default it is made of the commits' messages, where an agent's "Fixes #4" would close that issue.
            text = structured(self.requests.row(number), _Text)
            wanted |= {"commit_title": f"{text.title} (#{number})", "commit_message": text.body or ""}
        _, reply = self._http.post(path, wanted, deadline=self._deadline, accept=(200,), retry=False, method="PUT")
        if not structured(reply, _Merged).merged:
            raise unusable("it neither merged nor refused")

    def pages(self, path: str, key: str | None = None, query: str = "") -> Iterator[Any]:
        whole = f"{self._path}{path}?{query}{self._forge.page}"
        return self._http.pages(whole, deadline=self._deadline, key=key, remember=True)
