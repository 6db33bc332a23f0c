"""A read and a write, as `with` blocks. Every command pays for these lines, so they are kept flat."""

import os
import sqlite3

from wipgate.policy._tasks import Topics

from ..._errors import StoreError
from ..._system.blocks import Block
from ..._system.doorbell import ring
from ..._system.leases import BELL
from ..._system.locks import FileLock, StayedLocked, release_if_mine
from ..._system.waiters import ring_folder
from ..protocol import FORMAT_READABLE, FORMAT_VERSION, LOCK_WAIT_SECONDS_MAX, Transaction, needs_migration
from ..schema import UPGRADES
from . import forks
from .connection import Connection
from .creation import create_database
from .faults import explain
from .folder import Folder


class Read(Block[Transaction]):
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._connections: list[Connection] = []
        self._sound = True

    def _begin(self) -> Transaction:
        connection = self._start()
        if (version := connection.check_format()) < FORMAT_VERSION:
            self._on_older_format(connection, version)
        return connection

    def _on_older_format(self, connection: Connection, version: int) -> None:
        if version < FORMAT_READABLE:
            raise needs_migration(str(self._folder.path))

    def _start(self) -> Connection:
        connection = self._connect()
        connection.begin("BEGIN")
        return connection

    def _connect(self) -> Connection:
        forks.begin_use(self, self._folder.name)
        self._connections.append(self._folder.connection())
        return self._connections[0]

    def _end(self, error: BaseException | None) -> None:
        if error is not None:
            self._sound = not isinstance(error, sqlite3.Error | StoreError)
            explain(self._folder.path, error)

    def _release(self) -> None:
        self._roll_back()
        self._disconnect()

    def _roll_back(self) -> None:
        try:
            for connection in self._connections:
                connection.sqlite.rollback()
        except sqlite3.Error:
            # Closing it ends the transaction too.
            self._sound = False

    def _disconnect(self) -> None:
        if self._connections and self._sound:
            self._folder.keep(self._connections.pop())
        elif self._connections:
            self._connections[0].sqlite.close()
        forks.end_use(self)


class Write(Read):
    def __init__(self, folder: Folder, *, create: bool, durable: bool) -> None:
        super().__init__(folder)
        self._create, self._durable = create, durable
        self._turn = folder.turn()
        self._owner = FileLock(folder.owner_lock, LOCK_WAIT_SECONDS_MAX)
        self._changes = 0
        self._announced: list[str] = []
        self._topics = Topics()

    def _start(self) -> Connection:
        if self._create and not os.path.exists(self._folder.database):
            create_database(self._folder.database, self._folder.owner_lock)
        if not self._turn.acquire(timeout=LOCK_WAIT_SECONDS_MAX):
            raise StayedLocked
        connection = self._connect()
        connection.make_durable(self._durable)
        self._owner.take()
        connection.begin("BEGIN IMMEDIATE")
        self._changes = connection.sqlite.total_changes
        return connection

    def _on_older_format(self, connection: Connection, version: int) -> None:
        from ..migration import fill_new_tables, require_nothing_alive

        require_nothing_alive(connection, version, str(self._folder.path))
        for statement in (*UPGRADES[version], f"PRAGMA user_version = {FORMAT_VERSION}"):
            connection.execute(statement)
        fill_new_tables(connection, version)
        connection.format = FORMAT_VERSION

    def _end(self, error: BaseException | None) -> None:
        if error is not None:
            super()._end(error)
            return
        (connection,) = self._connections
        try:
            connection.commit(counts=self._durable and connection.sqlite.total_changes != self._changes)
        except sqlite3.Error as failure:
            super()._end(failure)
            raise
        self._announced, self._topics = connection.announced, Topics(connection.topics)

    def _release(self) -> None:
        self._roll_back()
        self._owner.release()
        self._disconnect()
        release_if_mine(self._turn)
        for lease in dict.fromkeys(self._announced):
            ring(os.path.join(self._folder.leases, lease + BELL))
        ring_folder(self._folder.bells, self._topics)
