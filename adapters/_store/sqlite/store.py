"""The store as a folder: a SQLite database in WAL mode, the owner lock, and the waiters' doorbells."""

import os
import sqlite3
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from ..._errors import StoreError, not_configured
from ..._system.doorbell import FifoDoorbell, ring, ring_all
from ..._system.host import network_file_system
from ..._system.leases import BELL, FileLease
from ..._system.locks import lock, unlock
from ..protocol import LOCK_WAIT_SECONDS_MAX, OneTask, Query, Transaction
from ..schema import TABLES
from . import forks
from .connection import LEASES, Connection
from .creation import create_database
from .faults import DAMAGED, FAILED, READ_ONLY, explaining, store_error

# For INSERT ... ON CONFLICT. An older one would call it a syntax error, which reads as damage.
SQLITE_MIN = (3, 24)


class SqliteStore:
    def __init__(self, folder: Path, clock: Callable[[], datetime] | None) -> None:
        self.location = self.full_location = str(folder)
        if sqlite3.sqlite_version_info < SQLITE_MIN:
            raise store_error(folder, FAILED, "it needs a Python with SQLite {}.{} or later".format(*SQLITE_MIN))
        self._folder = folder
        self._database = folder / "wipgate.sqlite3"
        self._owner_lock = str(folder / "owner.lock")
        self._bells = str(folder / "bells")
        self._leases = str(folder / LEASES)
        self._shared_mark = str(folder / "from-many-hosts")
        self._clock = clock
        self._writers: dict[int, threading.Lock] = {}
        self._idle: dict[int, list[Connection]] = {}

    @property
    def shared(self) -> bool:
        return os.access(self._shared_mark, os.F_OK)

    def mark_shared(self) -> None:
        Path(self._shared_mark).touch(mode=0o600)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with explaining(self._folder), forks.using(self.location), self._connection() as connection:
            connection.execute("BEGIN")
            connection.check_format()
            yield connection

    @contextmanager
    def write(
        self, *, create: bool = False, durable: bool = True, reading: Sequence[Query] = (), only: OneTask | None = None
    ) -> Iterator[Transaction]:
        with explaining(self._folder):
            if create and not os.path.exists(self._database):
                create_database(self._database, self._owner_lock)
            with self._turn(), forks.using(self.location), self._connection() as connection:
                connection.announced = []
                connection.make_durable(durable)
                owner = lock(self._owner_lock, LOCK_WAIT_SECONDS_MAX)
                try:
                    connection.execute("BEGIN IMMEDIATE")
                    connection.check_format()
                    changes = connection.sqlite.total_changes
                    yield connection
                    connection.commit(counts=durable and connection.sqlite.total_changes != changes)
                finally:
                    try:
                        connection.sqlite.rollback()
                    finally:
                        unlock(owner)
                announced = dict.fromkeys(connection.announced)
        for lease in announced:
            if lease is None:
                ring_all(self._bells)
            else:
                ring(os.path.join(self._leases, lease + BELL))

    def listen(self, lease: str | None = None) -> FifoDoorbell:
        with explaining(self._folder):
            if lease is not None:
                return FifoDoorbell(Path(self._leases, lease + BELL), Path(self._leases))
            Path(self._bells).mkdir(mode=0o700, exist_ok=True)
            return FifoDoorbell(Path(self._bells, os.urandom(8).hex()), Path(self._leases))

    def lease(self, name: str) -> FileLease:
        with explaining(self._folder):
            return FileLease(os.path.join(self._leases, name))

    def verify(self) -> list[str]:
        with self.read() as transaction:
            faults = [line for (line,) in transaction.query("PRAGMA integrity_check(20)") if line != "ok"]
            found = {sql for (sql,) in transaction.query("SELECT sql FROM sqlite_master")}
        return faults + [f"{each.split()[2]} is missing or altered" for each in TABLES if each not in found]

    def close(self) -> None:
        with forks.using(self.location):
            for connection in self._idle.pop(os.getpid(), []):
                connection.sqlite.close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Threads queue here, or each would hold a connection and wait at the lock with a thread of its own."""
        writers = self._writers.setdefault(os.getpid(), threading.Lock())
        if not writers.acquire(timeout=LOCK_WAIT_SECONDS_MAX):
            raise TimeoutError
        try:
            yield
        finally:
            writers.release()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        # Kept by process, because a connection must not be used, or closed, across a fork.
        idle = self._idle.setdefault(os.getpid(), [])
        connection = self._take(idle)
        try:
            yield connection
        except (sqlite3.Error, StoreError):
            connection.sqlite.close()
            raise
        except BaseException:
            connection.sqlite.rollback()
            idle.append(connection)
            raise
        connection.sqlite.rollback()
        idle.append(connection)

    def _take(self, idle: list[Connection]) -> Connection:
        if forks.is_inherited(self.location):
            raise store_error(
                self._folder, FAILED, "this process was forked in the middle of a transaction; start a new one"
            )
        try:
            file = os.stat(self._database)
        except FileNotFoundError:
            raise not_configured(self.location) from None
        if file.st_size == 0:
            raise store_error(self._folder, DAMAGED, "the database file is empty")
        identity = (file.st_dev, file.st_ino)
        while True:
            try:
                connection = idle.pop()
            except IndexError:
                break
            # After a restore, an older connection would write to a file that nobody else sees.
            if connection.identity == identity and not connection.sqlite.closed:
                return connection
            connection.sqlite.close()
        # SQLite would leave read-only files beside it, which go on refusing writes after the database is mended.
        if not os.access(self._database, os.W_OK, effective_ids=True):
            raise store_error(self._folder, READ_ONLY, "even a reader needs the right to write")
        if kind := network_file_system(self.location):
            warnings.warn(
                f"The store {self.location} is on a network file system ({kind}), where its locks and its log are not "
                "safe. Use a local disk or, for several hosts, PostgreSQL: see docs/postgresql.md.",
                stacklevel=1,
            )
        connection = Connection(self._database, identity, self._clock)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")
        except BaseException:
            connection.sqlite.close()
            raise
        return connection
