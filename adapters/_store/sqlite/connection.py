import os
import sqlite3
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from wipgate.policy._leases import Presence
from wipgate.policy._tasks import Topics

from ..._system.leases import is_held, remove_lease
from ..context import WithContext
from ..protocol import FORMAT_VERSION, LOCK_WAIT_SECONDS_MAX, too_new
from . import commit_counter, forks
from .faults import DAMAGED, GARBLED, store_error

LEASES = "leases"
APPLICATION_ID = int.from_bytes(b"wipg")


class Connection(WithContext):
    """One connection, and the transaction that runs on it. It serves one thread at a time."""

    def __init__(self, database: Path, identity: tuple[int, ...], clock: Callable[[], datetime] | None) -> None:
        self.sqlite = sqlite3.connect(
            f"{database.as_uri()}?mode=rw",
            uri=True,
            timeout=LOCK_WAIT_SECONDS_MAX,
            isolation_level=None,
            check_same_thread=False,
            factory=forks.ClosedAtFork,
        )
        self.sqlite.belong_to(str(database.parent))
        self._folder, self._counter_file = database.parent, os.path.join(database.parent, commit_counter.FILE)
        self._leases = os.path.join(database.parent, LEASES)
        self.identity = identity
        self._checked, self.format = False, FORMAT_VERSION
        self.durable: bool | None = True
        self.announced: list[str] = []
        self.topics: set[str] = set()
        self._clock = clock

    def begin(self, statement: str) -> None:
        self.announced, self.topics = [], set()
        self.begin_context(self._clock)
        self.execute(statement)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        try:
            return self.sqlite.execute(sql, parameters).fetchall()
        except UnicodeDecodeError as error:
            raise sqlite3.DatabaseError(GARBLED) from error

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        self.query(sql, parameters)

    def is_leased(self, name: str) -> bool | None:
        return is_held(os.path.join(self._leases, name))

    def presence(self, name: str) -> Presence:
        return Presence.GONE if self.is_leased(name) is False else Presence.HERE

    def forget_lease(self, name: str) -> None:
        remove_lease(os.path.join(self._leases, name))

    def sweep_leases(self, prefix: str, in_use: Callable[[], Collection[str]]) -> None:
        with suppress(FileNotFoundError):
            names = {name.partition(".")[0] for name in os.listdir(self._leases) if name.startswith(prefix)}
            # One of them is the caller's own.
            for name in names.difference(in_use()) if len(names) > 1 else ():
                if self.is_leased(name) is False:
                    self.forget_lease(name)

    def take_turn(self) -> None:
        """Writes never overlap here."""

    def announce(self, lease: str) -> None:
        self.announced.append(lease)

    def wake(self, topics: Topics) -> None:
        self.topics |= topics

    def make_durable(self, durable: bool) -> None:
        if durable != self.durable:
            # After an interrupt, the next write must not trust the old setting.
            self.durable = None
            self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self.durable = durable

    def commit(self, *, counts: bool) -> None:
        count = commit_counter.count_one(self) if counts else None
        try:
            self.execute("COMMIT")
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_IOERR_FSYNC:
                self._undo_unflushed()
            raise
        if count is not None:
            commit_counter.note(self._counter_file, count)

    def check_format(self) -> int:
        # Read before the transaction's first query, or another's commit could put it ahead.
        seen = 0 if self._checked else commit_counter.seen(self._counter_file)
        if not self._checked and self.query("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise store_error(self._folder, DAMAGED, "the database is not one of wipgate's")
        # Asked in every transaction: a newer wipgate may migrate the store under a running one.
        ((version,),) = self.query("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise too_new(str(self._folder), version)
        if version < 1:
            raise store_error(self._folder, DAMAGED, "it has no format version")
        if seen and (lost := seen - commit_counter.counted(self)) > 0:
            way_out = f"to go on with what is left, remove {self._counter_file}"
            raise store_error(
                self._folder, DAMAGED, f"it lacks the last {lost:,} of its acknowledged writes; {way_out}"
            )
        self._checked, self.format = True, version
        return int(version)

    def _undo_unflushed(self) -> None:
        """A commit whose flush failed is whole in the log, and would come back when the log is next recovered.

        A repeat would then find its work done, and acknowledge what never reached the disk. So write over it.
        """
        with suppress(sqlite3.Error):
            self.sqlite.rollback()
            self.execute("PRAGMA wal_autocheckpoint = 0")
            self.execute("PRAGMA synchronous = OFF")
            try:
                self.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            finally:
                self.execute("PRAGMA synchronous = FULL")
