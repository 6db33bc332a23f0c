"""Posting a run as a commit status. The forge holds up no slot, and what it refuses is only a warning."""

import time
from collections.abc import Callable
from threading import Thread
from urllib.parse import quote

from wipgate.policy._names import checked, label_problem
from wipgate.policy._pools import CommitStatus, RunOutcome, final_status, pending_status

from .._errors import accepted
from .._system.background import in_background
from .http import Http, HttpError
from .token import read_token

POST_SECONDS = 10.0


class CommitStatuses:
    def __init__(
        self, base: str, token_file: str | None, repository: str, head: str, context: str, warn: Callable[[str], None]
    ) -> None:
        self._context = accepted(checked("context", context, label_problem(context)))
        self._path = f"/api/v1/repos/{quote(repository)}/statuses/{quote(head, safe='')}"
        self._warn = warn
        self._http = Http(base, token=read_token(token_file))
        self._begun: tuple[str, Thread] | None = None

    def begin(self, run_id: str) -> None:
        self._begun = run_id, in_background(lambda: self._post(pending_status(run_id)), "wipgate-status")

    def end(self, outcome: RunOutcome, status: int | None) -> None:
        with self._http:
            if self._begun:
                run_id, posting = self._begun
                # The forge shows the status that came last.
                posting.join()
                self._post(final_status(run_id, outcome, status))

    def _post(self, status: CommitStatus) -> None:
        body = {"state": status.state, "context": self._context, "description": status.description}
        try:
            self._http.post(self._path, body, deadline=time.monotonic() + POST_SECONDS)
        except HttpError as error:
            self._warn(f"warning: the commit status {status.state} was not posted. {error}")
