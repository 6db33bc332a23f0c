"""The store as a schema in PostgreSQL, for many hosts. A transaction-level advisory lock is the owner lock."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import Any, NamedTuple

from wipgate.policy._leases import GRACE_SECONDS

from ..._errors import InputError, StoreError, not_configured
from ..._system.blocks import Block
from ..actor import Actor
from ..protocol import (
    FORMAT_READABLE,
    FORMAT_VERSION,
    LOCK_WAIT_SECONDS_MAX,
    OUTCOME_UNKNOWN,
    OneTask,
    Query,
    Transaction,
    busy,
    needs_migration,
    too_new,
)
from . import tables
from .address import Address, parse_address
from .connections import Connections, Line, Turn
from .faults import CORRUPT, LOCK_NOT_AVAILABLE, MISSING, Broken, Refused, store_error
from .seats import Seat, SeatBell
from .session import Session, SessionBell, SessionLease
from .transaction import PostgresTransaction
from .wire import Statement, Wire

READERS_MAX = 4

_READ: Statement = ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", ())
# Each statement after a lock must see what its last holder committed, whatever the role's default is.
_WRITE: Statement = ("BEGIN ISOLATION LEVEL READ COMMITTED", ())
_LOCK, _SHARE = "SELECT pg_advisory_xact_lock(?)", "SELECT pg_advisory_xact_lock_shared(?)"
# Of several who share the owner lock, the one who waits for nobody.
_HOLDER = """SELECT application_name, usename::text, host(client_addr), pid
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND datname = current_database()
    AND (classid::bigint << 32) | objid::bigint = ?
    ORDER BY cardinality(pg_blocking_pids(pid)), xact_start LIMIT 1"""

_Answers = dict[Query, list[Any]]


class _Intent(NamedTuple):
    writes: bool
    create: bool = False
    reading: Sequence[Query] = ()
    only: OneTask | None = None


class _Local:
    """One process's share. A connection must not be used across a fork."""

    def __init__(self, address: Address, begin_write: Sequence[Statement]) -> None:
        self.connections = Connections(address)
        self.session = Session(address, self.connections, begin_write)
        self.seat = Seat(address, self.connections)
        self.writers, self.readers = Line(1), Line(READERS_MAX)


class _Visit(Block[Transaction]):
    """One transaction, from its place in the line to the return of its connection."""

    def __init__(self, store: "PostgresStore", intent: _Intent) -> None:
        self._store, self._intent, self._local = store, intent, store._local
        self._line = self._local.writers if intent.writes else self._local.readers
        self._turn = Turn()
        self._wire: Wire | None = None

    def _begin(self) -> Transaction:
        if not self._line.join(self._turn, LOCK_WAIT_SECONDS_MAX):
            raise busy(self._store.location, f"another thread of this process ({os.getpid()})")
        self._transaction = self._open(self._local.connections)
        return self._transaction

    def _open(self, connections: Connections) -> PostgresTransaction:
        self._wire = connections.take_idle()
        if self._wire is not None:
            # An idle connection may have ended long ago, and nothing has been done on it yet.
            with suppress(Broken):
                return self._store._open(self._wire, self._intent)
            connections.close_idle()
        self._wire = connections.open()
        return self._store._open(self._wire, self._intent)

    def _end(self, error: BaseException | None) -> None:
        try:
            if error is None:
                self._store._commit(self._transaction)
        except (Broken, Refused) as fault:
            error = fault
        if isinstance(error, Broken | Refused):
            raise store_error(self._store._address, error) from None

    def _release(self) -> None:
        if (wire := self._wire) is not None:
            wire.roll_back()
            self._wire = None
            self._local.connections.put_back(wire)
        self._line.leave(self._turn)


class PostgresStore:
    shared = True

    def __init__(self, url: str, clock: Callable[[], datetime] | None) -> None:
        self._address = address = parse_address(url)
        self.location, self.full_location = address.shown, url
        self.actor, self._clock = Actor(), clock
        self._locals: dict[int, _Local] = {}
        # The owner lock in its three strengths. With the two weaker, the task's row is locked too.
        self._write: list[Statement] = [_WRITE, (_LOCK, (address.key(""),))]
        self._wind_down: list[Statement] = [_WRITE, (_SHARE, (address.key(""),))]
        self._write_one: list[Statement] = [*self._wind_down, (_LOCK, (address.key("counts"),))]
        # With its schema named, a missing right does not pass for a missing store.
        self._format: Query = (
            f'SELECT version, grace_seconds, clock_timestamp() FROM "{address.schema}".format',
            (),
        )

    def mark_shared(self) -> None:
        """It always is."""

    def read(self) -> AbstractContextManager[Transaction]:
        return _Visit(self, _Intent(writes=False))

    def write(
        self, *, create: bool = False, durable: bool = True, reading: Sequence[Query] = (), only: OneTask | None = None
    ) -> AbstractContextManager[Transaction]:
        return _Visit(self, _Intent(writes=True, create=create, reading=reading, only=only))

    def listen(self, lease: str) -> SessionBell:
        return self._local.session.listen(self._address.channel(lease))

    def listen_for_tasks(self) -> SeatBell:
        return self._local.seat.listen()

    def lease(self, name: str) -> SessionLease:
        return self._local.session.lease(name)

    def verify(self) -> list[str]:
        with self.read() as transaction:
            sql = "SELECT relname::text FROM pg_class WHERE relnamespace = current_schema()::regnamespace"
            found = {name for (name,) in transaction.query(sql)}
            names = [each.split()[2] for each in tables.definitions(transaction.format)]
        return [f"{name} is missing" for name in names if name not in found]

    def close(self) -> None:
        if local := self._locals.pop(os.getpid(), None):
            local.session.close()
            local.connections.close_idle()

    @property
    def _local(self) -> _Local:
        if (local := self._locals.get(pid := os.getpid())) is None:
            local = self._locals.setdefault(pid, _Local(self._address, self._write))
        return local

    def _open(self, wire: Wire, intent: _Intent) -> PostgresTransaction:
        transaction = self._begin(wire, intent)
        if intent.writes and transaction.format < FORMAT_VERSION:
            wire.roll_back()
            # Another may have migrated it by the time that we have the whole lock.
            if (transaction := self._begin(wire, _Intent(writes=True))).format < FORMAT_VERSION:
                tables.migrate(transaction, self.location)
            self._commit(transaction)
            return self._begin(wire, intent)
        if transaction.format < FORMAT_READABLE:
            raise needs_migration(self.location)
        return transaction

    def _begin(self, wire: Wire, intent: _Intent) -> PostgresTransaction:
        answered = self._enter(wire, intent)
        version, now, grace = self._check_format(answered[self._format])
        self._local.session.grace_seconds = grace
        return PostgresTransaction(
            wire, self._address, now, grace, self._clock, format=version, writes=intent.writes, answered=answered
        )

    def _enter(self, wire: Wire, intent: _Intent) -> _Answers:
        deadline, creating = time.monotonic() + LOCK_WAIT_SECONDS_MAX, False
        while True:
            try:
                if creating:
                    self._create(wire)
                return self._lock_and_read(wire, intent)
            except Refused as refusal:
                wire.send([("ROLLBACK", ())])
                # Only the format's own table tells a missing store from a damaged or a newer one.
                if (intent.reading or intent.only) and refusal.state != LOCK_NOT_AVAILABLE:
                    return self._enter(wire, intent._replace(reading=(), only=None))
                if refusal.state in MISSING and not intent.create:
                    raise not_configured(self.location) from None
                if refusal.state in MISSING and not creating:
                    creating = True
                elif refusal.state != LOCK_NOT_AVAILABLE:
                    raise
                elif time.monotonic() >= deadline:
                    raise busy(self.location, self._holder(wire)) from None

    def _holder(self, wire: Wire) -> str | None:
        """Of another role's session, the server hides the address."""
        for name, role, address, backend in wire.send([(_HOLDER, (self._address.key(""),))]):
            origin = f" from {address}" if address else ""
            return f"{name or 'a client'} (role {role}{origin}, server process {backend})"
        return None

    def _lock_and_read(self, wire: Wire, intent: _Intent) -> _Answers:
        """The time is read last, so it is later than that of every record that these queries see."""
        queries = [*intent.reading, self._format]
        if intent.only is None:
            statements = [*(self._write if intent.writes else [_READ]), *queries]
        else:
            sql, parameters = query = intent.only.query
            locks = self._wind_down if intent.only.winding_down else self._write_one
            statements, queries = [*locks, (f"{sql} FOR UPDATE OF tasks", parameters), *queries], [query, *queries]
        return dict(zip(queries, wire.send_all(statements)[-len(queries) :], strict=True))

    def _create(self, wire: Wire) -> None:
        """Under the owner lock, so that of several first users one creates it and the others find it."""
        schema = self._address.schema
        sql = """SELECT relname::text FROM pg_namespace
            LEFT JOIN pg_class ON relnamespace = pg_namespace.oid AND relname = 'format' WHERE nspname = ?"""
        found = wire.send([*self._write, (sql, (schema,))])
        statements: list[Statement] = [] if found else [(f'CREATE SCHEMA "{schema}"', ())]
        if found != [("format",)]:
            row = (FORMAT_VERSION, self._address.grace_seconds or GRACE_SECONDS)
            statements += [*((table, ()) for table in tables.definitions()), ("INSERT INTO format VALUES (?, ?)", row)]
        wire.send([*statements, ("COMMIT", ())])

    def _check_format(self, rows: list[tuple[int, int, datetime]]) -> tuple[int, datetime, int]:
        if len(rows) != 1 or rows[0][0] < 1:
            raise Refused(CORRUPT, "it has no format version")
        ((version, grace_seconds, now),) = rows
        if version > FORMAT_VERSION:
            raise too_new(self.location, version)
        if self._address.grace_seconds not in (None, grace_seconds):
            words = f"was made with grace_seconds={grace_seconds}, which all hosts must share. Drop it from the URL"
            raise InputError("invalid_store", f"The store {self.location} {words}.")
        return version, now, grace_seconds

    def _commit(self, transaction: PostgresTransaction) -> None:
        """One that changed nothing has the same result whether or not its commit arrives."""
        if transaction.changed:
            transaction.wait_without_limit()
        try:
            transaction.query("COMMIT")
        except Broken as error:
            if transaction.changed:
                words = "lost the connection during a commit, which may or may not have happened. A repeat is safe"
                raise StoreError(OUTCOME_UNKNOWN, f"The store {self.location} {words}.") from error
