"""The table of what is known beside the tasks: shared holds, capacity exceptions, quota, executors and breakers."""

from functools import lru_cache
from typing import Any, TypeVar

from .._lazy import lazy_modules
from .protocol import Query, Transaction
from .records import damaged, decode, encode

T = TypeVar("T")

# By the name of its class, so that to read one kind imports no other: its word in the table, and its part.
_tasks, _readiness = lazy_modules("wipgate.policy", "_tasks _readiness")
_CLASSES = {
    "Hold": ("hold", _tasks),
    "Allowance": ("allowance", _tasks),
    "Reading": ("quota", _readiness),
    "ExecutorRecord": ("executor", _readiness),
    "Breaker": ("breaker", _readiness),
}
_KINDS = {name: kind for name, (kind, _) in _CLASSES.items()}

ALL: Query = ("SELECT kind, name, record FROM notes", ())


class Notes:
    """The whole table, which is small, from one query."""

    def __init__(self, transaction: Transaction) -> None:
        self._rows = transaction.query(*ALL)
        # A hold whose key is garbled must not pass for no hold.
        if not all(kind in _KINDS.values() and isinstance(name, str) for kind, name, _ in self._rows):
            raise damaged("a hold, a quota or an executor")

    def all(self, cls: type[T]) -> dict[str, T]:
        wanted = _KINDS[cls.__name__]
        return {name: _read(cls.__name__, name, text) for kind, name, text in self._rows if kind == wanted}


def classes() -> list[type]:
    return [getattr(part, name) for name, (_, part) in _CLASSES.items()]


def put(transaction: Transaction, name: str, value: object) -> None:
    transaction.execute(
        "INSERT INTO notes (kind, name, record) VALUES (?, ?, ?) "
        "ON CONFLICT (kind, name) DO UPDATE SET record = excluded.record",
        (_KINDS[type(value).__name__], name, encode(value)),
    )


def remove(transaction: Transaction, name: str, cls: type) -> None:
    transaction.execute("DELETE FROM notes WHERE kind = ? AND name = ?", (_KINDS[cls.__name__], name))


def _read(class_name: str, name: str, text: str) -> Any:
    kind, part = _CLASSES[class_name]
    last = _last_read(class_name, name)
    if (known := last[0])[0] != text:
        last[0] = known = (text, decode(text, getattr(part, class_name), f"the {kind} {name!r}"))
    return known[1]


@lru_cache(maxsize=4096)
def _last_read(class_name: str, name: str) -> list[tuple[str | None, Any]]:
    """One version of each note. A breaker has a new one at each failure, and the old ones would pile up."""
    return [(None, None)]
