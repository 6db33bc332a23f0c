"""Putting together what the checks know of a task."""

from collections.abc import Iterable
from datetime import datetime

from attrs import evolve

from wipgate.policy import Config
from wipgate.policy._budgets import budgets_of
from wipgate.policy._readiness import Breaker, Case, Facts, Reading, capacity_of, case_of, tasks_in_the_way
from wipgate.policy._tasks import Allowance, Hold, Task, awaited, revision_of

from .._probes.executors import probe_executors
from .._probes.inputs import Probes
from .._store import charges, counts, indexes, notes, queue, revisions, tasks
from .._store.protocol import Store, Transaction

FACT_QUERIES = (notes.ALL, counts.IN_FLIGHT, revisions.NEWEST)


class Stored:
    """The store's side of the facts. `shared` has those of every task, and `load` adds what some tasks need.

    If `counted`, the snapshot knows only the loaded tasks by name. That is enough to decide, but not to explain.
    """

    def __init__(
        self,
        transaction: Transaction,
        in_force: int,
        now: datetime | None,
        *,
        relief: bool = False,
        counted: bool = False,
    ) -> None:
        self._transaction, self._in_force = transaction, in_force
        self._known: dict[str, Task] = {}
        self._configs: dict[int, Config | None] = {in_force: revisions.find_in_force(transaction)}
        self._lanes: dict[tuple[str, str], list[str]] = {}
        self._free_leases: set[str] = set()
        noted = notes.Notes(transaction)
        # Read after the notes, so that nothing noted lies in its future.
        now, budgets = now or transaction.now(), budgets_of(self._configs[in_force])
        self._charges = charges.Reader(transaction, budgets, now, relief=relief) if budgets else None
        self._counts = counts.Reader(transaction) if counted else None
        self.shared = Facts(
            now=now,
            ledger=self._charges.ledger if self._charges else None,
            snapshot=self._counts.snapshot if self._counts else counts.whole_snapshot(transaction),
            config=self._configs[in_force],
            in_force=self._configs[in_force],
            dependencies=self._known,
            quota=list(noted.all(Reading).values()),
            holds=list(noted.all(Hold).values()),
            allowances=noted.all(Allowance),
            lanes=self._lanes,
            breakers=noted.all(Breaker),
            free_leases=self._free_leases,
            executors=probe_executors(transaction, noted),
        )
        self._probe(each.trial for each in self.shared.breakers.values())

    def load(self, about: Iterable[Task], *, indirect: bool = False) -> "Stored":
        """Their configurations, lanes, leases and dependencies; with `indirect`, also those of open dependencies."""
        pending = list(about)
        self._known |= {task.name: task for task in pending}
        self.load_budgets({task.repository for task in pending})
        for task in pending:
            if (number := self._revision(task)) not in self._configs:
                self._configs[number] = revisions.find(self._transaction, number)
            if self._counts:
                self._count(self._counts, task, self._configs[number])
            if task.lane is not None and (lane := (str(task.repository), task.lane)) not in self._lanes:
                self._lanes[lane] = indexes.lane_holders(self._transaction, *lane)
            self._probe(attended.lease for job in task.live if (attended := job.attended))
            for name in task.inputs.after:
                if name not in self._known and (dependency := tasks.find(self._transaction, name)):
                    self._known[name] = dependency
                    pending += [dependency] if indirect and awaited(dependency) else []
        return self

    def load_for_remedies(self, task: Task) -> "Stored":
        """The task, and all that it waits for: by a dependency, in its lane or under a limit on jobs."""
        names = tasks_in_the_way(self.load([task], indirect=True).case(task))
        return self.load(filter(None, (tasks.find(self._transaction, name) for name in names)), indirect=True)

    def load_budgets(self, repositories: Iterable[str | None]) -> None:
        if self._charges:
            for repository in repositories:
                self._charges.load(repository)

    def confirm(self, store: Store) -> None:
        """After a read. A job that has ended since its snapshot has let go of its lease, and was not lost."""
        if self._free_leases:
            with store.read() as transaction:
                unended = {job.lease for job in queue.attended(transaction)}
            self._free_leases &= unended | {each.trial for each in self.shared.breakers.values()}

    def facts(self, task: Task, probes: Probes | None = None, generation: int | None = None) -> Facts:
        config = self._configs.get(self._revision(task), self.shared.config)
        if probes is None:
            return self.shared if config is self.shared.config else evolve(self.shared, config=config)
        digests, worktree = probes.digests(task), probes.worktree(task)
        return evolve(
            self.shared,
            config=config,
            generation=generation,
            digests=digests,
            worktree=worktree,
            session=probes.session,
        )

    def case(self, task: Task) -> Case:
        """As far as the store can tell, and as the queue would see it."""
        return case_of(task, self.facts(task), probed=False, queued=True)

    def _count(self, reader: counts.Reader, task: Task, config: Config | None) -> None:
        reader.load(task, lambda snapshot: capacity_of(task, self.shared, snapshot, config))
        if reader.snapshot is not self.shared.snapshot:
            self.shared = evolve(self.shared, snapshot=reader.snapshot)

    def _probe(self, leases: Iterable[str | None]) -> None:
        self._free_leases.update(name for name in leases if name and self._transaction.is_leased(name) is False)

    def _revision(self, task: Task) -> int:
        return self._in_force if task.started_under in (None, self._in_force) else revision_of(task, self._in_force)
