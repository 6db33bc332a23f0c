"""Posting a run as a commit status. The forge holds up no slot, and what it refuses is only a warning."""

import time
from collections.abc import Callable
from threading import Thread
from urllib.parse import quote

from attrs import frozen

from wipgate.policy._names import checked, label_problem
from wipgate.policy._pools import CommitStatus, RunOutcome, final_status, later_run, pending_status

from .._errors import WipgateError, accepted
from .._system.background import in_background
from .http import HttpError
from .kinds import open_forge
from .replies import structured

POST_SECONDS = 10.0


@frozen
class _Posted:
    id: int
    context: str
    description: str


class CommitStatuses:
    def __init__(
        self, base: str, token_file: str | None, repository: str, head: str, context: str, warn: Callable[[str], None]
    ) -> None:
        self._context = accepted(checked("context", context, label_problem(context)))
        self._warn = warn
        self._forge = open_forge(base, token_file)
        self._http = self._forge.http
        self._path = f"{self._forge.api}/repos/{quote(repository)}/statuses/{quote(head, safe='')}"
        self._begun: tuple[str, Thread] | None = None
        self._pending_id: int | None = None

    def begin(self, run_id: str) -> None:
        def post_pending() -> None:
            match self._post(pending_status(run_id)):
                case {"id": int(id)}:
                    self._pending_id = id

        self._begun = run_id, in_background(post_pending, "wipgate-status")

    def end(self, outcome: RunOutcome, status: int | None) -> None:
        with self._http:
            if self._begun:
                run_id, posting = self._begun
                # The forge shows the status that came last.
                posting.join()
                if later := self._later_run(run_id):
                    self._warn(f"{run_id}: its result is not posted, since the later run {later} has the status")
                else:
                    self._post(final_status(run_id, outcome, status))

    def _later_run(self, run_id: str) -> str | None:
        """If that cannot be learnt there is none, or the status would stay pending for ever."""
        if self._pending_id is None:
            return None
        try:
            rows = self._http.pages(f"{self._path}?{self._forge.page}", deadline=time.monotonic() + POST_SECONDS)
            posted = [each for each in (structured(row, _Posted) for row in rows) if each.context == self._context]
        except WipgateError as error:
            self._warn(f"warning: the result may replace that of a later run. {error}")
            return None
        before = [each.description for each in posted if each.id < self._pending_id]
        return later_run(run_id, before, [each.description for each in posted if each.id > self._pending_id])

    def _post(self, status: CommitStatus) -> object:
        body = {"state": status.state, "context": self._context, "description": status.description}
        try:
            return self._http.post(self._path, body, deadline=time.monotonic() + POST_SECONDS)[1]
        except HttpError as error:
            self._warn(f"warning: the commit status {status.state} was not posted. {error}")
            return None
