from collections.abc import Callable, Mapping
from datetime import datetime

from wipgate.policy._config import DEFAULT_BUILD, Build
from wipgate.policy._explain import RunExplanation, explain_run
from wipgate.policy._pools import DEFAULT_LIMITS, Run, Subject, check_run, classify
from wipgate.policy._time import age_seconds, check_timeout, require_zone

from .._errors import accepted
from .._files.config import Source, load_builds
from .._store import revisions, runs
from .._store.location import StoreClient
from .._store.protocol import Transaction
from .grants import Cancellation, cancel, limits_in_force
from .slot import Slot
from .ticket import arrive


class Pools(StoreClient):
    """Slots for builds, reviews and other runs. Any number of processes and threads share them, with no daemon.

    Example:
        >>> with Pools.open("gate-store") as pools, pools.slot("ci", repository="acme/api", lane="main"):
        ...     print("build")
        build
    """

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
        """A slot in a pool, for `with` or `async with`. The run joins the queue when the block is entered.

        Args:
            pool: `ci`, `review`, or a pool that the configuration declares.
            repository: The run's repository, as OWNER/NAME.
            lane: Runs in one lane of one pool and repository go one after the other.
            weight: How many slots it takes.
            head: The whole id of the commit that it is for.
            timeout: Seconds to wait before the block raises MustWait. 0 only tries, and None waits for ever.

        Raises:
            InputError: If a name is malformed. `Slot` says what the block raises.
        """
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
        repo_config: Source | None = None,
        timeout: float | None = None,
    ) -> Slot:
        """A slot for a defined build: a review if it targets pull requests and runs for one, else CI.

        Args:
            name: The build's definition. `default` is always known.
            repository: The run's repository, as OWNER/NAME.
            branch: The lane of a CI build.
            pull_request: The request's number or, if that is not known, its head branch.
            weight: How many slots it takes.
            head: The whole id of the commit that it is for.
            repo_config: More definitions, which win over the store's. It sets no limit. For a review, give the base's
                copy: the head's is written by the request's author.
            timeout: As for `slot`.

        Raises:
            InputError: If `repo_config` cannot be read. `Slot` says what the block raises.
        """
        own = {} if repo_config is None else load_builds(repo_config)
        number, named = (None, pull_request) if isinstance(pull_request, str) else (pull_request, None)
        subject = Subject(build=name, branch=branch or named, pull_request=number, head=head)

        def place(builds: Mapping[str, Build] | None) -> tuple[Run, Subject]:
            placed = accepted(classify({**(builds or {}), **own}, name, branch=branch, pull_request=pull_request))
            return accepted(check_run(placed.pool, repository, placed.lane, weight, subject)), subject

        known = name in own or name == DEFAULT_BUILD
        return self._slot(lambda transaction: place(revisions.current(transaction).builds), timeout, create=known)

    def cancel(self, run: str) -> Cancellation:
        """Take a run out of its queue, or end its command. A holder that runs no command is asked to end.

        Args:
            run: Its id, such as `r-12`. Cancelling a run that has ended changes nothing.

        Raises:
            InputError: If the store has no such run.
        """
        return cancel(self._store, run)

    def explain(self, run: str, *, now: datetime | None = None) -> RunExplanation:
        """Every obstacle of a waiting run, and the smallest ways out. It writes nothing.

        Args:
            run: Its id, such as `r-12`.
            now: The time to count ages from, with a zone; by default the store's.

        Raises:
            InputError: If the store has no such run.
        """
        now = None if now is None else require_zone(now)
        with self._store.read() as transaction:
            asked = runs.known(transaction, run)[0].run
            limits, now = limits_in_force(transaction), now or transaction.now()
            in_pool = [found for found in runs.unfinished(transaction) if found[0].run.pool == asked.pool]
            living = runs.taking_part(transaction, in_pool)
        ages = {each.run.id: age_seconds(each.started_at or each.arrived_at, now) for each in living}
        holders = sorted((each.run for each in living if each.started_at), key=lambda each: -ages[each.id])
        return explain_run(asked, limits, holders, [each.run for each in living if not each.started_at], ages=ages)

    def _slot(
        self, place: Callable[[Transaction], tuple[Run, Subject]], timeout: float | None, *, create: bool
    ) -> Slot:
        check_timeout(timeout)
        return Slot(lambda: arrive(self._store, place, create=create), timeout)
