"""The tables that index the tasks. Each task gives its own rows, so `check` and a migration can work them out."""

from collections.abc import Callable, Mapping
from typing import Any

from wipgate.policy._tasks import Task, awaited, handles

from .protocol import Transaction
from .schema import LAYOUT, insertion

Row = tuple[Any, ...]

ROWS: Mapping[str, Callable[[Task], list[Row]]] = {
    "handles": lambda task: [(id, task.name) for id in handles(task)],
    "dependencies": lambda task: _edges(task) if task.inputs.after else [],
}


def _edges(task: Task) -> list[Row]:
    is_open = int(bool(awaited(task)))
    return [(task.name, name, is_open) for name in task.inputs.after]


def update(transaction: Transaction, before: Task | None, after: Task) -> None:
    for table, rows_of in ROWS.items():
        if (old := rows_of(before) if before else []) == (new := rows_of(after)):
            continue
        columns, width = LAYOUT[table]
        key = " AND ".join(f"{column} = ?" for column in columns[:width])
        for row in set(old).difference(new):
            transaction.execute(f"DELETE FROM {table} WHERE {key}", row[:width])
        for row in set(new).difference(old):
            transaction.execute(insertion(table), row)


def all_rows(transaction: Transaction, table: str) -> set[Row]:
    return set(transaction.query(f"SELECT {', '.join(LAYOUT[table].columns)} FROM {table}"))


def dependants(transaction: Transaction, name: str, *, open_only: bool = True) -> list[str]:
    sql = "SELECT task FROM dependencies WHERE after = ? AND open >= ?"
    return sorted(task for (task,) in transaction.query(sql, (name, int(open_only))))
