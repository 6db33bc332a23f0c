"""Noticing that a store was restored or made anew under a process that goes on using it."""

import hashlib
import mmap
import struct

from .._errors import StoreError
from .protocol import Transaction

_PLACE = struct.Struct("q32s")


class Bookmark:
    """The last event that was seen. A log only grows, so one that lacks it is another store's.

    It is kept in memory that forks share, so that each wrapper of a `work` knows what the others have seen.
    """

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _PLACE.size)

    def check(self, transaction: Transaction) -> None:
        number, digest = _PLACE.unpack_from(self._memory)
        rows = transaction.query("SELECT record FROM events WHERE number = ?", (number,))
        if number and [_digest(record) for (record,) in rows] != [digest]:
            raise StoreError(
                "store_replaced",
                f"The store was restored or made anew: it lacks the event {number}, which it had. "
                "Record the work that it has missed, and then start this command again.",
            )

    def advance(self, transaction: Transaction) -> None:
        self.check(transaction)
        self.move_to(last_place(transaction))

    def move_to(self, place: bytes) -> None:
        """Only once its event is committed, and by one process at a time."""
        self._memory[:] = place


def last_place(transaction: Transaction) -> bytes:
    rows = transaction.query("SELECT number, record FROM events ORDER BY number DESC LIMIT 1")
    number, record = rows[0] if rows else (0, None)
    return _PLACE.pack(number, _digest(record))


def _digest(record: object) -> bytes:
    return hashlib.sha256(repr(record).encode()).digest()
