"""The table of what is known beside the tasks: the hold on all, quota readings and executors."""

from typing import TypeVar

from .protocol import Query, Transaction
from .records import damaged, decode, encode

T = TypeVar("T")

HOLD = "hold"
QUOTA = "quota"
EXECUTOR = "executor"

ALL: Query = ("SELECT kind, name, record FROM notes", ())


class Notes:
    """The whole table, which is small, from one query."""

    def __init__(self, transaction: Transaction) -> None:
        self._rows = transaction.query(*ALL)
        # A hold whose key is garbled must not pass for no hold.
        if not all(kind in (HOLD, QUOTA, EXECUTOR) and isinstance(name, str) for kind, name, _ in self._rows):
            raise damaged("a hold, a quota or an executor")

    def all(self, kind: str, cls: type[T]) -> dict[str, T]:
        return {name: decode(text, cls, f"the {kind} {name!r}") for each, name, text in self._rows if each == kind}


def put(transaction: Transaction, kind: str, name: str, value: object) -> None:
    """None removes it."""
    if value is None:
        transaction.execute("DELETE FROM notes WHERE kind = ? AND name = ?", (kind, name))
        return
    transaction.execute(
        "INSERT INTO notes (kind, name, record) VALUES (?, ?, ?) "
        "ON CONFLICT (kind, name) DO UPDATE SET record = excluded.record",
        (kind, name, encode(value)),
    )
