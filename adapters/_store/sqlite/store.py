"""The store as a folder: a SQLite database in WAL mode, the owner lock, and the waiters' doorbells."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from ..._system.doorbell import FifoDoorbell
from ..._system.leases import BELL, FileLease
from ..._system.ownership import make_file, make_folder
from ..._system.waiters import FolderBell
from ..actor import Actor
from ..protocol import OneTask, Query
from ..schema import definitions_of
from .faults import FAILED, explain, explaining, store_error
from .folder import Folder
from .transactions import Read, Write

# For INSERT ... ON CONFLICT. An older one would call it a syntax error, which reads as damage.
SQLITE_MIN = (3, 24)


class SqliteStore:
    def __init__(self, folder: Path, clock: Callable[[], datetime] | None) -> None:
        self.location = self.full_location = str(folder)
        if sqlite3.sqlite_version_info < SQLITE_MIN:
            raise store_error(folder, FAILED, "it needs a Python with SQLite {}.{} or later".format(*SQLITE_MIN))
        self.actor = Actor()
        self._folder = Folder(folder, clock)
        self._shared_mark = str(folder / "from-many-hosts")

    @property
    def shared(self) -> bool:
        return os.access(self._shared_mark, os.F_OK)

    def mark_shared(self) -> None:
        make_file(self._shared_mark)

    def read(self) -> Read:
        return Read(self._folder)

    def write(
        self, *, create: bool = False, durable: bool = True, reading: Sequence[Query] = (), only: OneTask | None = None
    ) -> Write:
        return Write(self._folder, create=create, durable=durable)

    def listen(self, lease: str) -> FifoDoorbell:
        leases = Path(self._folder.leases)
        with explaining(self._folder.path):
            return FifoDoorbell(leases / (lease + BELL), leases)

    def listen_for_tasks(self) -> FolderBell:
        with explaining(self._folder.path):
            make_folder(bells := Path(self._folder.bells))
            return FolderBell(bells, Path(self._folder.leases))

    def lease(self, name: str) -> FileLease:
        try:
            return FileLease(os.path.join(self._folder.leases, name))
        except OSError as error:
            explain(self._folder.path, error)
            raise

    def verify(self) -> list[str]:
        with self.read() as transaction:
            faults = [line for (line,) in transaction.query("PRAGMA integrity_check(20)") if line != "ok"]
            found = {sql for (sql,) in transaction.query("SELECT sql FROM sqlite_master")}
            expected = definitions_of(transaction.format)
        return faults + [f"{each.split()[2]} is missing or altered" for each in expected if each not in found]

    def close(self) -> None:
        self._folder.close()
