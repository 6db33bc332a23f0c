from collections.abc import Callable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from wipgate.policy._config import DEFAULT_BUILD, Build
from wipgate.policy._pools import DEFAULT_LIMITS, Run, Subject, check_run, classify
from wipgate.policy._time import check_timeout, require_zone

from .._errors import accepted
from .._store import revisions
from .._store.location import StoreClient
from .._store.protocol import Transaction
from .slot import Slot
from .ticket import arrive

if TYPE_CHECKING:
    from wipgate.policy._explain import RunExplanation

    from .._files.config import Source
    from .cancel import Cancellation


class Pools(StoreClient):
    """Slots for builds, reviews and other runs. Any number of processes and threads share them, with no daemon."""

    def slot(
        self,
        pool: str,
        *,
        repository: str,
        lane: str | None = None,
        weight: int = 1,
        head: str | None = None,
        timeout: float | None = None,
    ) -> Slot:
        """A slot in a pool, for `with` or `async with`. After `timeout` seconds of waiting it raises MustWait."""
        subject = Subject(head=head)
        run = accepted(check_run(pool, repository, lane, weight, subject))
        return self._slot(lambda _: (run, subject), timeout, create=run.pool in DEFAULT_LIMITS)

    def build(
        self,
        name: str,
        *,
        repository: str,
        branch: str | None = None,
        pull_request: int | str | None = None,
        weight: int = 1,
        head: str | None = None,
        repo_config: "Source | None" = None,
        timeout: float | None = None,
    ) -> Slot:
        """A slot for a defined build: a review if it targets pull requests and runs for one, else CI.

        `pull_request` is a number, or else the head branch. `repo_config` may define builds, and sets no limit; for a
        review it must be the base's copy.
        """
        own: Mapping[str, Build] = {}
        if repo_config is not None:
            from .._files.config import load_builds

            own = load_builds(repo_config)
        number, named = (None, pull_request) if isinstance(pull_request, str) else (pull_request, None)
        subject = Subject(build=name, branch=branch or named, pull_request=number, head=head)

        def place(builds: Mapping[str, Build] | None) -> tuple[Run, Subject]:
            placed = accepted(classify({**(builds or {}), **own}, name, branch=branch, pull_request=pull_request))
            return accepted(check_run(placed.pool, repository, placed.lane, weight, subject)), subject

        known = name in own or name == DEFAULT_BUILD
        return self._slot(lambda transaction: place(revisions.current(transaction).builds), timeout, create=known)

    def cancel(self, run: str) -> "Cancellation":
        """Take a run out of its queue, or end its command. A holder that runs no command is asked to end."""
        from .cancel import cancel

        return cancel(self._store, run)

    def explain(self, run: str, *, now: datetime | None = None) -> "RunExplanation":
        """Every obstacle of a waiting run, and the smallest ways out. It writes nothing."""
        from .explain import read_run_explanation

        return read_run_explanation(self._store, run, None if now is None else require_zone(now))

    def _slot(
        self, place: Callable[[Transaction], tuple[Run, Subject]], timeout: float | None, *, create: bool
    ) -> Slot:
        check_timeout(timeout)
        return Slot(lambda: arrive(self._store, place, create=create), timeout)
