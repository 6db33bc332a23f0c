"""Being an executor: a lease, a record and a beat."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from attrs import evolve

from wipgate.policy._readiness import BEAT_SECONDS, LOCAL, ExecutorRecord, new_executor
from wipgate.policy._tasks import Binding

from .._errors import WipgateError, accepted
from .._probes.executors import probe_executors, read_session
from .._store import notes
from .._store.protocol import Store
from .._system.background import in_background
from .._system.blocks import Finally, holding
from .._system.host import host_name, user_name
from .._system.leases import Lease
from .._system.processes import identify, this_process
from .lookup import in_force, new_id


@holding
def supervising(store: Store, name: str) -> Iterator[Callable[[int], None]]:
    """Yields a call that names the process of the foreman, for a wrapper around one."""
    process, session, lease = this_process(), read_session(), new_id("x")
    local = Binding(LOCAL, (host_name(), user_name(), name))
    stop, outer = threading.Event(), store.actor.executor
    held: Lease | None = None

    def beat() -> None:
        while not stop.wait(BEAT_SECONDS):
            _update(store, name, lease)

    def let_go() -> None:
        if os.getpid() == process.pid:
            stop.set()
        store.actor.executor = outer
        if held is not None:
            held.release()

    with Finally(let_go):
        with store.write() as transaction:
            in_force(store, transaction)
            last = probe_executors(transaction, notes.Notes(transaction)).get(name)
            record = accepted(new_executor(name, process, lease, local, session, last, transaction.now()))
            held = store.lease(lease)
            notes.put(transaction, name, record)
            if last is not None:
                transaction.forget_lease(last.record.lease)
        store.actor.executor = name
        beating = in_background(beat, "wipgate-beat")
        try:
            yield lambda pid: _update(store, name, lease, foreman=identify(pid))
        finally:
            if os.getpid() == process.pid:
                stop.set()
                beating.join()
                _update(store, name, lease, stopped=True)


def _update(store: Store, name: str, lease: str, **changes: Any) -> None:
    # Silence is safe: it reads as unresponsive, or as a free lease, and never as live.
    with suppress(WipgateError), store.write() as transaction:
        record = notes.Notes(transaction).all(ExecutorRecord).get(name)
        if record is not None and record.lease == lease:
            notes.put(transaction, name, evolve(record, beat_at=transaction.now(), **changes))
