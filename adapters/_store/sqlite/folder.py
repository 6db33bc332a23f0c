"""A store's files, and this process's connections to its database."""

import os
import threading
import warnings
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from ..._errors import not_configured
from ..._system.host import network_file_system
from . import forks
from .connection import LEASES, Connection
from .faults import DAMAGED, DATABASE, FAILED, OWNER_LOCK, READ_ONLY, store_error


class Folder:
    def __init__(self, path: Path, clock: Callable[[], datetime] | None) -> None:
        self.path, self.name = path, str(path)
        self.database = path / DATABASE
        self.owner_lock = str(path / OWNER_LOCK)
        self.bells = str(path / "bells")
        self.leases = str(path / LEASES)
        self._clock = clock
        # Kept by process, because neither may be used, or a connection closed, across a fork.
        self._turns: dict[int, threading.RLock] = {}
        self._idle: dict[int, list[Connection]] = {}

    def turn(self) -> threading.RLock:
        """Writers queue here, or each would hold a connection and wait at the owner lock with a thread of its own."""
        return self._turns.get(os.getpid()) or self._turns.setdefault(os.getpid(), threading.RLock())

    def connection(self) -> Connection:
        if forks.is_inherited(self.name):
            raise store_error(
                self.path, FAILED, "this process was forked in the middle of a transaction; start a new one"
            )
        try:
            file = os.stat(self.database)
        except FileNotFoundError:
            raise not_configured(self.name) from None
        if file.st_size == 0:
            raise store_error(self.path, DAMAGED, "the database file is empty")
        identity = (file.st_dev, file.st_ino)
        idle = self._idle.get(os.getpid(), [])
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
        if not os.access(self.database, os.W_OK, effective_ids=True):
            raise store_error(self.path, READ_ONLY, "even a reader needs the right to write")
        if kind := network_file_system(self.name):
            warnings.warn(
                f"The store {self.name} is on a network file system ({kind}), where its locks and its log are not "
                "safe. Use a local disk or, for several hosts, PostgreSQL: see docs/postgresql.md.",
                stacklevel=1,
            )
        connection = Connection(self.database, identity, self._clock)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")
        except BaseException:
            connection.sqlite.close()
            raise
        return connection

    def keep(self, connection: Connection) -> None:
        self._idle.setdefault(os.getpid(), []).append(connection)

    def close(self) -> None:
        with forks.Using(self.name):
            for connection in self._idle.pop(os.getpid(), []):
                connection.sqlite.close()
