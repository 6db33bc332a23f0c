"""The table of what is known beside the tasks: shared holds, capacity exceptions, quota, executors and breakers."""

from functools import lru_cache
from typing import Any, TypeVar

from wipgate.policy._readiness import Breaker, ExecutorRecord, Reading
from wipgate.policy._tasks import Allowance, Hold

from .protocol import Query, Transaction
from .records import damaged, decode, encode

T = TypeVar("T")

KINDS: dict[type, str] = {
    Hold: "hold",
    Allowance: "allowance",
    Reading: "quota",
    ExecutorRecord: "executor",
    Breaker: "breaker",
}

ALL: Query = ("SELECT kind, name, record FROM notes", ())


class Notes:
    """The whole table, which is small, from one query."""

    def __init__(self, transaction: Transaction) -> None:
        self._rows = transaction.query(*ALL)
        # A hold whose key is garbled must not pass for no hold.
        if not all(kind in KINDS.values() and isinstance(name, str) for kind, name, _ in self._rows):
            raise damaged("a hold, a quota or an executor")

    def all(self, cls: type[T]) -> dict[str, T]:
        return {name: _read(kind, name, text) for kind, name, text in self._rows if kind == KINDS[cls]}


def put(transaction: Transaction, name: str, value: object) -> None:
    transaction.execute(
        "INSERT INTO notes (kind, name, record) VALUES (?, ?, ?) "
        "ON CONFLICT (kind, name) DO UPDATE SET record = excluded.record",
        (KINDS[type(value)], name, encode(value)),
    )


def remove(transaction: Transaction, name: str, cls: type) -> None:
    transaction.execute("DELETE FROM notes WHERE kind = ? AND name = ?", (KINDS[cls], name))


@lru_cache(maxsize=4096)
def _read(kind: str, name: str, text: str) -> Any:
    return decode(text, next(cls for cls in KINDS if KINDS[cls] == kind), f"the {kind} {name!r}")
