"""Putting together what the checks know of a task."""

from collections.abc import Iterable
from datetime import datetime

from wipgate.policy import Config
from wipgate.policy._readiness import Facts, Reading
from wipgate.policy._tasks import Hold, Task, revision_of

from .._probes.executors import probe_executors
from .._probes.inputs import Probes
from .._store import notes, revisions, tasks
from .._store.protocol import Transaction

FACT_QUERIES = (notes.ALL, tasks.SNAPSHOT, revisions.NEWEST)


class Stored:
    """The store's side of the facts about some tasks, from one transaction."""

    def __init__(self, transaction: Transaction, about: Iterable[Task], in_force: int, now: datetime | None) -> None:
        noted = notes.Notes(transaction)
        # Read after the notes, so that nothing noted lies in its future.
        self.now = now or transaction.now()
        self.executors = probe_executors(transaction, noted)
        self._in_force = in_force
        self._snapshot = tasks.snapshot(transaction)
        self._hold = noted.all(notes.HOLD, Hold).get("")
        self._quota = list(noted.all(notes.QUOTA, Reading).values())
        self._configs: dict[int, Config | None] = {in_force: revisions.find_in_force(transaction)}
        self._dependencies: dict[str, Task] = {}
        for task in about:
            if (number := revision_of(task, in_force)) not in self._configs:
                self._configs[number] = revisions.find(transaction, number)
            for name in task.inputs.after:
                if name not in self._dependencies and (dependency := tasks.find(transaction, name)):
                    self._dependencies[name] = dependency

    def facts(self, task: Task, probes: Probes, generation: int | None = None) -> Facts:
        return Facts(
            now=self.now,
            snapshot=self._snapshot,
            config=self._configs[revision_of(task, self._in_force)],
            digests=probes.digests(task),
            worktree=probes.worktree(task),
            dependencies=self._dependencies,
            quota=self._quota,
            hold=self._hold,
            generation=generation,
            executors=self.executors,
            session=probes.session,
        )
