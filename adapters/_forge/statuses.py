"""Posting a run as a commit status. The forge holds up no slot, and what it refuses is only a warning."""

import time
from collections.abc import Callable
from threading import Thread

from wipgate.policy._names import checked, label_problem
from wipgate.policy._pools import CommitStatus, RunOutcome, final_status, later_run, pending_status

from .._errors import WipgateError, accepted
from .._system.background import in_background
from .client import ApiForge

POST_SECONDS = 10.0


class CommitStatuses:
    """It closes the forge at the end."""

    def __init__(self, forge: ApiForge, repository: str, head: str, context: str, warn: Callable[[str], None]) -> None:
        self._context = accepted(checked("context", context, label_problem(context)))
        self._forge, self._repository, self._head, self._warn = forge, repository, head, warn
        self._begun: tuple[str, Thread] | None = None
        self._pending_id: int | None = None

    def begin(self, run_id: str) -> None:
        def post_pending() -> None:
            match self._post(pending_status(run_id)):
                case {"id": int(id)}:
                    self._pending_id = id

        self._begun = run_id, in_background(post_pending, "wipgate-status")

    def end(self, outcome: RunOutcome, status: int | None) -> None:
        with self._forge:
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
            posted = self._forge.statuses(self._repository, self._head, self._context, time.monotonic() + POST_SECONDS)
        except WipgateError as error:
            self._warn(f"warning: the result may replace that of a later run. {error}")
            return None
        before = [words for id, words in posted.items() if id < self._pending_id]
        return later_run(run_id, before, [words for id, words in posted.items() if id > self._pending_id])

    def _post(self, status: CommitStatus) -> object:
        body = {"state": status.state, "context": self._context, "description": status.description}
        try:
            return self._forge.post_status(self._repository, self._head, body, time.monotonic() + POST_SECONDS)
        except WipgateError as error:
            self._warn(f"warning: the commit status {status.state} was not posted. {error}")
            return None
