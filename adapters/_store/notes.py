"""The table of what is known beside the tasks: shared holds, capacity exceptions, quota, executors, breakers,
each `work`, and the issues that are not admitted."""

from typing import TypeVar

from .._lazy import lazy_modules
from .protocol import Query, Transaction
from .records import damaged, decode, encode

T = TypeVar("T")

# By the name of its class, so that to read one kind imports no other: its word in the table, and its part.
_tasks, _readiness, _queue, _sync = lazy_modules("wipgate.policy", "_tasks _readiness _queue _sync")
_CLASSES = {
    "Hold": ("hold", _tasks),
    "Allowance": ("allowance", _tasks),
    "Reading": ("quota", _readiness),
    "ExecutorRecord": ("executor", _readiness),
    "Breaker": ("breaker", _readiness),
    "PassedOver": ("issues", _sync),
    "WorkRecord": ("work", _queue),
}
_KINDS = {name: kind for name, (kind, _) in _CLASSES.items()}

ALL: Query = ("SELECT kind, name, record FROM notes", ())


class Notes:
    """The whole table, which is small. A transaction reads it once, and again only if it has changed it."""

    def __init__(self, transaction: Transaction) -> None:
        self._rows = transaction.once(ALL)
        # A hold whose key is garbled must not pass for no hold.
        if not all(kind in _KINDS.values() and isinstance(name, str) for kind, name, _ in self._rows):
            raise damaged("a hold, a quota or an executor")

    def all(self, cls: type[T]) -> dict[str, T]:
        wanted = _KINDS[cls.__name__]
        return {name: decode(text, cls, f"the {kind} {name!r}") for kind, name, text in self._rows if kind == wanted}


def classes() -> list[type]:
    return [getattr(part, name) for name, (_, part) in _CLASSES.items()]


def put(transaction: Transaction, name: str, value: object) -> None:
    transaction.execute(
        "INSERT INTO notes (kind, name, record) VALUES (?, ?, ?) "
        "ON CONFLICT (kind, name) DO UPDATE SET record = excluded.record",
        (_KINDS[type(value).__name__], name, encode(value)),
    )
    transaction.outdate(ALL)


def remove(transaction: Transaction, name: str, cls: type) -> None:
    transaction.execute("DELETE FROM notes WHERE kind = ? AND name = ?", (_KINDS[cls.__name__], name))
    transaction.outdate(ALL)
