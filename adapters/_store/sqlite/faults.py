"""What goes wrong with a folder, in words that name the way out."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..._errors import InputError, StoreError
from ..._system.locks import StayedLocked, holder_of
from ..protocol import busy

DATABASE = "wipgate.sqlite3"
OWNER_LOCK = "owner.lock"

_FULL = ("store_full", "has run out of space. Free some and try again")
READ_ONLY = ("store_read_only", "cannot be written. Check its owner and permissions")
DAMAGED = ("store_damaged", "is damaged. Restore it from a backup")
_DISK = ("store_unavailable", "met a disk error. Check that the disk is sound and has space")
_CANNOT_OPEN = ("store_unavailable", "cannot open its files. Check the space, and the limit on open files")
FAILED = ("store_unavailable", "cannot be used")
# SQLite quotes a garbled schema in its message, which Python then fails to decode.
GARBLED = "its schema is garbled"
_SQLITE_FAULTS = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: READ_ONLY,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_ERROR: DAMAGED,
    sqlite3.SQLITE_CONSTRAINT: DAMAGED,
    sqlite3.SQLITE_IOERR: _DISK,
}
_SYSTEM_FAULTS = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EIO: _DISK,
    errno.EACCES: READ_ONLY,
    errno.EPERM: READ_ONLY,
    errno.EROFS: READ_ONLY,
}


@contextmanager
def explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        explain(folder, error)
        raise


def explain(folder: Path, error: BaseException) -> None:
    """Raise our own error for a fault of the store. Anything else, such as an alarm's TimeoutError, is the caller's."""
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise busy(str(folder), holder_of(folder / f"{DATABASE}-shm") or holder_of(folder / DATABASE)) from error
        if code == sqlite3.SQLITE_CANTOPEN and _is_writable(folder):
            raise store_error(folder, _CANNOT_OPEN, error) from error
        raise store_error(folder, _SQLITE_FAULTS.get(code, FAILED), error) from error
    if isinstance(error, StayedLocked):
        raise busy(str(folder), holder_of(folder / OWNER_LOCK)) from error
    if isinstance(error, NotADirectoryError | FileExistsError):
        raise InputError("invalid_store", f"A store is a folder, and {folder} is not one.") from error
    if isinstance(error, OSError) and error.errno is not None:
        raise store_error(folder, _SYSTEM_FAULTS.get(error.errno, FAILED), error.strerror) from error


def _is_writable(folder: Path) -> bool:
    """The folder is not listed, since that takes a descriptor, and there may be none left."""
    paths = (folder, *filter(os.path.exists, (folder / f"{DATABASE}{end}" for end in ("", "-wal", "-shm"))))
    return all(os.access(path, os.R_OK | os.W_OK, effective_ids=True) for path in paths)


def store_error(folder: Path, fault: tuple[str, str], cause: object) -> StoreError:
    code, words = fault
    return StoreError(code, f"The store {folder} {words}{f' ({cause})' if cause else ''}.")
