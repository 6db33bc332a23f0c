"""Copying a whole store into an empty one, of either kind."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import field, frozen

from wipgate.policy._leases import Presence
from wipgate.policy._pools import reap
from wipgate.policy._wire import OPTIONAL, Versioned

from .._errors import InputError, StoreError, not_configured
from .._messages.text import first_few
from . import queue, runs
from .migration import refill
from .protocol import Store, Transaction
from .schema import LAYOUT, insertion, outdated_in

BATCH = 500
NAMES_SHOWN = 10


@frozen(unsafe_hash=False)
class Copy(Versioned):
    """`rows` has the count for each table. `running` has the task of each job whose end the copy will miss."""

    source: str
    destination: str
    rows: Mapping[str, int]
    running: Mapping[str, str] = field(factory=dict, metadata=OPTIONAL)


def copy_store(source: Store, destination: Store) -> Copy:
    """One snapshot, written in one transaction that commits only if it reads back the same."""
    with source.read() as original:
        # Such as what a failed copy left. It must not pass for a backup.
        if _is_empty(original):
            raise not_configured(source.location)
        unfinished = runs.unfinished(original)
        if live := [record.run.id for record, lease in unfinished if original.presence(lease) is not Presence.GONE]:
            names = first_few(live, NAMES_SHOWN)
            way_out = "Let them end, or cancel them. A holder that has vanished counts until its grace time is over"
            raise InputError("store_in_use", f"Runs hold or await slots in {source.location}: {names}. {way_out}.")
        with destination.write(create=True) as copied:
            if not _is_empty(copied):
                raise InputError("store_not_empty", f"The store {destination.location} is not empty. Name a new one.")
            if source.shared:
                destination.mark_shared()
            outdated = outdated_in(original.format)
            counts = {table: _copy_table(original, copied, table) for table in LAYOUT if table not in outdated}
            counts |= refill(copied, outdated)
            running = {job.dispatch: job.task for job in sorted(queue.attended(copied), key=lambda job: job.task)}
            # They are dead, and a store with a grace time would keep their slots for them.
            for name in runs.busy_pools(copied):
                runs.apply(copied, reap(runs.read_pool(copied, name, {})._replace(presence=lambda _: Presence.GONE)))
    return Copy(source.location, destination.location, counts, running)


def _is_empty(transaction: Transaction) -> bool:
    tables = (table for table in LAYOUT if table not in outdated_in(transaction.format))
    return not any(transaction.query(f"SELECT 1 FROM {table} LIMIT 1") for table in tables)


def _copy_table(original: Transaction, copied: Transaction, table: str) -> int:
    insert = insertion(table)
    count, written, found = 0, hashlib.sha256(), hashlib.sha256()
    for rows in _batches(original, table):
        count += len(rows)
        written.update(repr(rows).encode())
        for row in rows:
            copied.execute(insert, row)
        # PostgreSQL ends a transaction that stays idle.
        original.query("SELECT 1")
    for rows in _batches(copied, table):
        found.update(repr(rows).encode())
        original.query("SELECT 1")
    if written.digest() != found.digest():
        raise StoreError("copy_differs", f"The copy of the table {table} differs from its original, so none is kept.")
    return count


def _batches(transaction: Transaction, table: str) -> Iterator[list[Any]]:
    columns, width = LAYOUT[table]
    key = ", ".join(columns[:width])
    where, last = "", ()
    while rows := transaction.query(
        f"SELECT {', '.join(columns)} FROM {table} {where} ORDER BY {key} LIMIT {BATCH}", last
    ):
        yield rows
        where, last = f"WHERE ({key}) > ({', '.join('?' * width)})", rows[-1][:width]
