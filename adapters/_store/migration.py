"""From format 1 to format 2. A writer migrates the store; a reader is given what a migration would write."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, cast
from weakref import finalize

from wipgate.policy._log import rebuilt_events
from wipgate.policy._tasks import Task

from .._errors import StoreError
from . import counts, events, indexes, tasks
from .protocol import Transaction
from .schema import FORMAT_2, insertion

_NEW_TABLE = re.compile(rf"\b(?:FROM|JOIN) ({'|'.join(FORMAT_2)})\b")


def fill_new_tables(transaction: Transaction) -> None:
    rows_of = _NewRows(transaction)
    for table in FORMAT_2:
        for row in rows_of(table):
            transaction.execute(insertion(table), row)


def as_migrated(transaction: Transaction) -> Transaction:
    return cast(Transaction, _AsMigrated(transaction))


class _AsMigrated:
    """A reading transaction on format 1. A query of the new tables goes to a database in memory, filled on demand."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._memory = sqlite3.connect(":memory:", check_same_thread=False)
        self._rows_of = _NewRows(transaction)
        self._filled: set[str] = set()
        finalize(self, self._memory.close)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        if not (tables := set(_NEW_TABLE.findall(sql))):
            return self._transaction.query(sql, parameters)
        for table in tables - self._filled:
            self._memory.executescript(";".join(FORMAT_2[table]))
            self._memory.executemany(insertion(table), self._rows_of(table))
            self._filled.add(table)
        return self._memory.execute(sql, parameters).fetchall()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transaction, name)


class _NewRows:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def __call__(self, table: str) -> Iterable[indexes.Row]:
        if table == "counts":
            return sorted(counts.derive(self._transaction))
        if table != "events":
            return self._indexes.get(table, ())
        # The sort is stable, so the same records always give the same numbers.
        rows = [events.row_of(event) for task in _readable_tasks(self._transaction) for event in rebuilt_events(task)]
        return ((number, *row) for number, row in enumerate(sorted(rows, key=lambda row: row[0]), 1))

    @cached_property
    def _indexes(self) -> dict[str, set[indexes.Row]]:
        return indexes.derive(_readable_tasks(self._transaction))


def _readable_tasks(transaction: Transaction) -> Iterator[Task]:
    """One damaged record must not shut the whole store. `check` goes on naming it."""
    for name, *_, record in tasks.all_rows(transaction):
        with suppress(StoreError):
            yield tasks.read(name, record)
