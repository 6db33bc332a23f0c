"""The number of durable commits, in the database and beside it.

SQLite takes a log that is cut or garbled for one that a crash tore, and drops the rest of it without a word. The file
is written after the commit and never flushed, so it may lag, but is ahead only if commits were lost.
"""

import os
from contextlib import suppress

from ..._system.ownership import open_or_make
from ..protocol import Transaction

FILE = "commits"
TABLE = ("CREATE TABLE commits (count INTEGER NOT NULL)", "INSERT INTO commits VALUES (0)")
DIGITS = 20


def counted(transaction: Transaction) -> int:
    ((count,),) = transaction.query("SELECT CAST(total(count) AS INTEGER) FROM commits")
    return int(count)


def count_one(transaction: Transaction) -> int:
    transaction.execute("UPDATE commits SET count = count + 1")
    return counted(transaction)


def seen(path: str) -> int:
    with suppress(OSError, ValueError), open(path, "rb") as file:
        return int(file.read(DIGITS))
    return 0


def note(path: str, count: int) -> None:
    """The commit stands whether or not this works."""
    with suppress(OSError):
        # Kept open, it would need a stat to show that it was removed, and on Linux a write after a stat is slow.
        descriptor = open_or_make(path, os.O_WRONLY)
        try:
            os.pwrite(descriptor, b"%0*d\n" % (DIGITS, count), 0)
        finally:
            os.close(descriptor)
