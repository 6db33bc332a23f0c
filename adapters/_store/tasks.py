"""The table of tasks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from wipgate.policy import Snapshot
from wipgate.policy._capacity import Standing
from wipgate.policy._tasks import Task, markers

from . import indexes
from .protocol import Query, Transaction
from .records import damaged, decode, encode

BATCH = 500

SNAPSHOT: Query = (f"SELECT name, repository, standing = {Standing.INTEGRATION:d} FROM tasks WHERE standing > 0", ())

# A process that saved a task mostly wants it next. It is found by its whole row, so it cannot be out of date.
_last_saved: dict[tuple[str, str], Task] = {}


def by_name(name: str) -> Query:
    return "SELECT name, record FROM tasks WHERE name = ?", (name,)


def by_handle(id: str) -> Query:
    return "SELECT name, record FROM handles JOIN tasks ON name = task WHERE id = ?", (id,)


def find(transaction: Transaction, name: str) -> Task | None:
    return _found(transaction.query(*by_name(name)))


def find_by_handle(transaction: Transaction, id: str) -> Task | None:
    return _found(transaction.query(*by_handle(id)))


def _found(rows: list[Any]) -> Task | None:
    return (_last_saved.get(rows[0]) or read(*rows[0])) if rows else None


def read(name: str, record: str) -> Task:
    task = decode(record, Task, f"the task {name!r}")
    if task.name != name:
        raise damaged(f"the task {name!r}")
    return task


def put(transaction: Transaction, before: Task | None, after: Task) -> None:
    standing, is_open = markers(after)
    record = encode(after)
    _last_saved.clear()
    _last_saved[after.name, record] = after
    row = (after.repository, int(standing), int(is_open), record, after.name)
    if before is None:
        transaction.execute("INSERT INTO tasks (repository, standing, open, record, name) VALUES (?, ?, ?, ?, ?)", row)
    else:
        transaction.execute("UPDATE tasks SET repository = ?, standing = ?, open = ?, record = ? WHERE name = ?", row)
    indexes.update(transaction, before or Task(after.name), after, partial(find, transaction))


def snapshot(transaction: Transaction) -> Snapshot:
    rows = transaction.query(*SNAPSHOT)
    try:
        return Snapshot.of(rows)
    except (TypeError, ValueError) as error:
        raise damaged("the tasks in flight") from error


def in_flight(transaction: Transaction) -> list[Task]:
    return [read(*row) for row in transaction.query("SELECT name, record FROM tasks WHERE standing > 0")]


def all_open(transaction: Transaction) -> list[Task]:
    return [read(*row) for row in transaction.query("SELECT name, record FROM tasks WHERE open > 0 ORDER BY name")]


def open_page(transaction: Transaction, offset: int, limit: int) -> list[Task]:
    # The index alone finds the page's first name, so the rows before it are not read.
    first = "SELECT name FROM tasks WHERE open > 0 ORDER BY name LIMIT 1 OFFSET ?"
    sql = f"SELECT name, record FROM tasks WHERE open > 0 AND name >= ({first}) ORDER BY name LIMIT ?"
    return [read(*row) for row in transaction.query(sql, (offset, limit))]


def count_open(transaction: Transaction) -> int:
    ((count,),) = transaction.query("SELECT count(*) FROM tasks WHERE open > 0")
    return int(count)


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
