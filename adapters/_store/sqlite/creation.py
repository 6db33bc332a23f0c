import sqlite3
from contextlib import closing
from pathlib import Path

from ..._system.flush import flush_folder
from ..._system.locks import locked
from ..._system.ownership import make_file, make_folder
from ..protocol import FORMAT_VERSION, LOCK_WAIT_SECONDS_MAX
from ..schema import TABLES
from . import commit_counter, forks
from .connection import APPLICATION_ID
from .faults import DAMAGED, store_error


def create_database(database: Path, owner_lock: str) -> None:
    """The database gets its name only when it is whole, so an empty or partial one is always damage."""
    folder = database.parent
    make_folder(folder, parents=True)
    with locked(owner_lock, LOCK_WAIT_SECONDS_MAX):
        if database.exists():
            return
        if Path(f"{database}-wal").exists():
            raise store_error(folder, DAMAGED, "its log is there, but the database file is missing")
        draft = folder / "draft.sqlite3"
        try:
            _remove(draft)
            (folder / commit_counter.FILE).unlink(missing_ok=True)
            # SQLite gives its own files the owner and the mode of the database.
            make_file(draft)
            with forks.Using(str(folder)), closing(sqlite3.connect(draft, isolation_level=None)) as sqlite:
                marks = f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT_VERSION}"
                for statement in (
                    "BEGIN",
                    *marks,
                    *TABLES,
                    *commit_counter.TABLE,
                    "COMMIT",
                    "PRAGMA journal_mode = WAL",
                ):
                    sqlite.execute(statement)
            draft.rename(database)
        finally:
            _remove(draft)
        flush_folder(folder)


def _remove(database: Path) -> None:
    for suffix in ("", "-journal", "-wal", "-shm"):
        Path(f"{database}{suffix}").unlink(missing_ok=True)
