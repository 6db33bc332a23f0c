"""The table of tasks."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from wipgate.policy._tasks import Task
from wipgate.policy._usage import Metering

from .._errors import StoreError
from .._lazy import lazy_modules
from .protocol import Query, Transaction
from .records import damaged, decode, encode

# Only a write needs it, and it brings all the rules of the queue with it.
if TYPE_CHECKING:
    from . import indexes
else:
    (indexes,) = lazy_modules(__package__, "indexes")

BATCH = 500
SESSION_JOBS_MAX = 10


def by_name(name: str) -> Query:
    return "SELECT name, record FROM tasks WHERE name = ?", (name,)


def by_handle(id: str) -> Query:
    return "SELECT name, record FROM handles JOIN tasks ON name = task WHERE id = ?", (id,)


def find(transaction: Transaction, name: str) -> Task | None:
    return _found(transaction.query(*by_name(name)))


def find_by_handle(transaction: Transaction, id: str) -> Task | None:
    return _found(transaction.query(*by_handle(id)))


def sharing_sessions(transaction: Transaction, metering: Metering | None) -> dict[str, Task]:
    """The tasks of the last jobs in each of these sessions. A damaged one is left out, which can only charge more."""
    sql = "SELECT task FROM handles WHERE id > ? AND id < ? ORDER BY id DESC LIMIT ?"
    starts = [each.session.handle for each in metering.tallies] if metering else []
    names = {name for start in starts for (name,) in transaction.query(sql, (start, f"{start}~", SESSION_JOBS_MAX))}
    found = {}
    for name in names:
        with suppress(StoreError):
            if task := find(transaction, name):
                found[name] = task
    return found


def _found(rows: list[Any]) -> Task | None:
    return read(*rows[0]) if rows else None


def read(name: str, record: str) -> Task:
    task = decode(record, Task, f"the task {name!r}")
    if task.name != name:
        raise damaged(f"the task {name!r}")
    return task


def put(transaction: Transaction, before: Task | None, after: Task) -> None:
    record = encode(after)
    was, now = indexes.marks_of(before), indexes.marks_of(after)
    row = (*now.columns, record, after.name)
    if before is None:
        transaction.execute("INSERT INTO tasks (repository, standing, open, record, name) VALUES (?, ?, ?, ?, ?)", row)
    elif was.columns == now.columns:
        # To set a column, even to what it is, rewrites a page of each index that has it.
        transaction.execute("UPDATE tasks SET record = ? WHERE name = ?", (record, after.name))
    else:
        transaction.execute("UPDATE tasks SET repository = ?, standing = ?, open = ?, record = ? WHERE name = ?", row)
    indexes.update(transaction, was, now, after, partial(find, transaction))


def in_flight(transaction: Transaction) -> list[Task]:
    return [read(*row) for row in transaction.query("SELECT name, record FROM tasks WHERE standing > 0")]


def in_flight_in(transaction: Transaction, repository: str) -> list[Task]:
    sql = "SELECT name, record FROM tasks WHERE standing > 0 AND repository = ? ORDER BY name"
    return [read(*row) for row in transaction.query(sql, (repository,))]


def open_in(transaction: Transaction, repository: str) -> list[Task]:
    sql = "SELECT name, record FROM tasks WHERE open > 0 AND repository = ?"
    return [read(*row) for row in transaction.query(sql, (repository,))]


def all_open(transaction: Transaction) -> list[Task]:
    return [read(*row) for row in transaction.query("SELECT name, record FROM tasks WHERE open > 0 ORDER BY name")]


def open_page(transaction: Transaction, offset: int, limit: int) -> list[Task]:
    # The index alone finds the page's first name, so the rows before it are not read.
    first = "SELECT name FROM tasks WHERE open > 0 ORDER BY name LIMIT 1 OFFSET ?"
    sql = f"SELECT name, record FROM tasks WHERE open > 0 AND name >= ({first}) ORDER BY name LIMIT ?"
    return [read(*row) for row in transaction.query(sql, (offset, limit))]


def all_rows(transaction: Transaction) -> Iterator[Any]:
    """(name, repository, standing, open, record) of the whole history, a batch at a time."""
    sql = "SELECT name, repository, standing, open, record FROM tasks {} ORDER BY name LIMIT ?"
    rows = transaction.query(sql.format(""), (BATCH,))
    while rows:
        yield from rows
        # A garbled index could give the same batch for ever.
        if len(rows) < BATCH:
            return
        rows = transaction.query(sql.format("WHERE name > ?"), (rows[-1][0], BATCH))
