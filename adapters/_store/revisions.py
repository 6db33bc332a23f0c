"""The table of configurations. The one with the highest number is in force."""

from collections.abc import Iterator
from functools import lru_cache

from wipgate.policy import Config, parse_config

from .protocol import Query, Transaction
from .records import damaged, encode, unseal

NEWEST: Query = ("SELECT number, document FROM revisions ORDER BY number DESC LIMIT 1", ())


def in_force(transaction: Transaction) -> int:
    """0 when none was ever selected."""
    rows = transaction.once(NEWEST)
    return int(rows[0][0]) if rows else 0


def find(transaction: Transaction, number: int) -> Config | None:
    """None if that revision is missing or cannot be read."""
    rows = transaction.query("SELECT document FROM revisions WHERE number = ?", (number,))
    return _parse(rows[0][0]) if rows else None


def find_in_force(transaction: Transaction) -> Config | None:
    return next((_parse(document) for _, document in transaction.once(NEWEST)), None)


def load(transaction: Transaction, number: int) -> Config:
    if (config := find(transaction, number)) is None:
        raise damaged(f"configuration revision {number}")
    return config


def current(transaction: Transaction) -> Config:
    """The one in force. The pools have default limits, so they run with none."""
    for number, document in transaction.once(NEWEST):
        if (config := _parse(document)) is None:
            raise damaged(f"configuration revision {number}")
        return config
    return Config()


def numbers(transaction: Transaction) -> list[int]:
    return [number for (number,) in transaction.query("SELECT number FROM revisions ORDER BY number")]


def newest_first(transaction: Transaction) -> Iterator[Config]:
    return (config for number in reversed(numbers(transaction)) if (config := find(transaction, number)))


def add(transaction: Transaction, number: int, config: Config) -> None:
    row = (number, transaction.now().isoformat(), encode(config))
    transaction.execute("INSERT INTO revisions (number, selected_at, document) VALUES (?, ?, ?)", row)
    transaction.outdate(NEWEST)


# A revision never changes. To parse one is to validate it, which for a large one takes far longer than a write.
@lru_cache(maxsize=16)
def _parse(document: str) -> Config | None:
    try:
        return parse_config(unseal(document)).value_or(None)
    except (TypeError, ValueError):
        return None
