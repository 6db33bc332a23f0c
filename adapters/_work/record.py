"""The record of one `work`, and the process that keeps it and holds its lease for as long as the loop lives."""

from collections.abc import Mapping
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection
from typing import NamedTuple

from attrs import evolve

from wipgate.policy._leases import ProcessId
from wipgate.policy._queue import Selection, TroubleCause, WorkRecord, has_room, replaced, superseded, with_troubles

from .._errors import WipgateError
from .._gate.facts import Stored
from .._gate.lookup import in_force, new_id
from .._gate.queueing import callers_selection
from .._probes.inputs import Probes
from .._probes.works import count_jobs, probe_works
from .._store import notes
from .._store.protocol import LOOK_AGAIN_SECONDS, Store, Transaction
from .._system.host import host_name
from .._system.leases import Lease

# Another `work` takes the record away if it finds the lease free, as just after a server's restart.
CHECK_SECONDS = 30


class Identity(NamedTuple):
    """What the loop knows of itself without a store."""

    name: str
    process: ProcessId
    selection: Selection
    jobs_max: int


class Troubles(NamedTuple):
    """All that there are now of this cause: each message, by its subject."""

    cause: TroubleCause
    messages: Mapping[str, str]


class Leaving(Enum):
    DRAINING = auto()
    STOPPED = auto()


class OwnRecord:
    """This `work`, as any of its processes finds it in the store."""

    def __init__(self, store: Store, identity: Identity) -> None:
        self._store, self._identity, self._probes = store, identity, Probes(shared=store.shared)
        self._probes.read([])
        self._first: WorkRecord | None = None

    def record(self, transaction: Transaction) -> WorkRecord:
        """As it is stored, or else as it will be."""
        name, process, selection, jobs_max = self._identity
        if self._first is None:
            stored = Stored(transaction, in_force(self._store, transaction), None, counted=True)
            self._first = WorkRecord(
                name=name,
                host=host_name(),
                process=process,
                lease="",
                selection=callers_selection(transaction, stored, selection, self._probes),
                jobs_max=jobs_max,
                started_at=transaction.now(),
            )
        return notes.Notes(transaction).all(WorkRecord).get(name, self._first)

    def has_room(self, transaction: Transaction) -> bool:
        works = probe_works(transaction)
        # The loop counts its own jobs. Only those that another has left need the store.
        if not any(each.has_ended and each.jobs and each.record.name != self._identity.name for each in works):
            return True
        return has_room(self.record(transaction), count_jobs(transaction, self._identity.name), works)


class _RecordKeeper:
    """It writes only when there is news, so an idle `work` leaves the disk alone."""

    def __init__(self, store: Store, identity: Identity) -> None:
        self._store, self._own = store, OwnRecord(store, identity)
        self._troubles: dict[TroubleCause, Mapping[str, str]] = {}
        self._leaving: Leaving | None = None
        self._lease: Lease | None = None
        self._lease_name = ""
        self._written: WorkRecord | None = None

    def run(self, pipe: Connection) -> None:
        try:
            with suppress(EOFError):
                while True:
                    is_kept = self._keep()
                    if self._leaving is Leaving.STOPPED:
                        return
                    pipe.poll(CHECK_SECONDS if is_kept else LOOK_AGAIN_SECONDS)
                    self._hear(pipe)
        finally:
            if self._lease is not None:
                self._lease.release()

    def _hear(self, pipe: Connection) -> None:
        while self._leaving is not Leaving.STOPPED and pipe.poll():
            if isinstance(news := pipe.recv(), Troubles):
                self._troubles[news.cause] = news.messages
            else:
                self._leaving = news

    def _keep(self) -> bool:
        """The wrappers tell of a store that fails."""
        try:
            with self._store.write() as transaction:
                self._write(transaction)
        except (WipgateError, OSError):
            return False
        finally:
            # Only the lease needs a connection meanwhile.
            self._store.close()
        return True

    def _write(self, transaction: Transaction) -> None:
        before, now = self._own.record(transaction), transaction.now()
        if self._lease is None:
            self._lease_name = new_id("x")
            self._lease = self._store.lease(self._lease_name)
            works = probe_works(transaction)
            # This work is among them if its last keeper was killed.
            for lease in (seen.record.lease for seen in works if seen.has_ended):
                transaction.forget_lease(lease)
            for each in superseded(works):
                notes.remove(transaction, each.name, WorkRecord)
            for each in replaced(works):
                notes.put(transaction, each.name, each)
        self._written = evolve(
            with_troubles(self._written or before, self._troubles, now),
            lease=self._lease_name,
            draining=self._leaving is not None,
            stopped_at=now if self._leaving is Leaving.STOPPED else None,
        )
        if self._written != before:
            notes.put(transaction, before.name, self._written)


def keep_record(identity: Identity, store: Store, pipe: Connection) -> None:
    _RecordKeeper(store, identity).run(pipe)
