"""The tables that index the tasks. `derive` works them out from the records, for `check` and for a migration."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from wipgate.policy._queue import entry_of, held_until, last_starts
from wipgate.policy._sync import followed_until
from wipgate.policy._tasks import (
    Dispatch,
    Outcome,
    Task,
    awaited,
    handles,
    is_closed,
    markers,
    must_stop,
    outcome,
    standing,
)
from wipgate.policy._time import FOR_EVER, instant

from .protocol import Transaction
from .schema import LAYOUT, insertion

Row = tuple[Any, ...]
Find = Callable[[str], Task | None]


def _attended(task: Task) -> list[Row]:
    jobs = ((job, by) for job in task.live if (by := job.attended) and by.lease)
    return [(by.lease, job.id, task.name, int(by.queued), _due(task, job)) for job, by in jobs]


def _due(task: Task, job: Dispatch) -> int:
    """When its command must be ended."""
    return 0 if must_stop(task, job) else instant(job.deadline) if job.deadline else FOR_EVER


def _linked(task: Task) -> list[Row]:
    if task.link is None:
        return []
    until = followed_until(task)
    return [(task.name, task.repository, task.link.branch, instant(until) if until else FOR_EVER)]


# The tables whose rows depend on no other task.
_OWN_ROWS: Mapping[str, Callable[[Task], list[Row]]] = {
    "handles": lambda task: list(zip(handles(task), repeat(task.name))),
    "lanes": lambda task: [(task.name, task.repository, task.lane)] if task.lane and standing(task) else [],
    "links": _linked,
    "attended": _attended,
    "exclusions": lambda task: [] if is_closed(task) else [(task.name, kind) for kind in task.inputs.exclude_kinds],
    "dependencies": lambda task: [
        (task.name, name, task.priority if awaited(task) else None) for name in task.inputs.after
    ],
}


def _queued(task: Task, unmet: Callable[[], int] = int) -> list[Row]:
    if (entry := entry_of(task)) is None:
        return []
    place = (task.name, *entry[:4], entry.repository, task.inputs.executor, task.lane)
    return [(*place, held_until(task), unmet())]


def derive(tasks: Iterable[Task]) -> dict[str, set[Row]]:
    rows: dict[str, set[Row]] = {table: set() for table in (*_OWN_ROWS, "queue")}
    starts: dict[str, int] = {}
    merged, still_open = set(), []
    for task in tasks:
        for table, rows_of in _OWN_ROWS.items():
            rows[table].update(rows_of(task))
        starts |= {name: max(at, starts.get(name, at)) for name, at in last_starts([task]).items()}
        if not is_closed(task):
            still_open.append(task)
        elif outcome(task) is Outcome.MERGED:
            merged.add(task.name)
    for task in still_open:
        rows["queue"].update(_queued(task, partial(len, set(task.inputs.after) - merged)))
    return rows | {"repositories": set(starts.items())}


class Marks(NamedTuple):
    """All that the indexes take from one record. `columns` are its repository, standing and openness in `tasks`."""

    columns: Row
    rows: Mapping[str, list[Row]]
    starts: Mapping[str, int]
    merged: bool
    queued: list[Row]


def marks_of(task: Task | None) -> Marks:
    if task is None:
        return Marks((), {table: [] for table in _OWN_ROWS}, {}, False, [])
    counted, is_open = markers(task)
    return Marks(
        (task.repository, int(counted), int(is_open)),
        {table: rows_of(task) for table, rows_of in _OWN_ROWS.items()},
        last_starts([task]),
        outcome(task) is Outcome.MERGED,
        _queued(task) if is_open else [],
    )


def update(transaction: Transaction, was: Marks, now: Marks, after: Task, find: Find) -> None:
    """Keep them as `derive` would give them. The write has its turn, so no other changes the rows of other tasks."""
    for table in _OWN_ROWS:
        _replace(transaction, table, was.rows[table], now.rows[table])
    for name, at in now.starts.items() - was.starts.items():
        transaction.execute(
            "INSERT INTO repositories (name, last_start) VALUES (?, ?) ON CONFLICT (name) "
            "DO UPDATE SET last_start = excluded.last_start WHERE excluded.last_start > repositories.last_start",
            (name, at),
        )
    if change := was.merged - now.merged:
        waiting = "SELECT task FROM dependencies WHERE after = ?"
        transaction.execute(f"UPDATE queue SET unmet = unmet + ? WHERE task IN ({waiting})", (change, after.name))
    if (was.queued, was.rows["dependencies"]) != (now.queued, now.rows["dependencies"]):
        _replace(transaction, "queue", was.queued, [])
        _replace(transaction, "queue", [], now.queued and _queued(after, partial(_count_unmet, after, find)))


def _replace(transaction: Transaction, table: str, old: list[Row], new: list[Row]) -> None:
    # Rows are mostly only added, and a long task has many.
    if old == new[: len(old)]:
        old, new = [], new[len(old) :]
    if not old and not new:
        return
    columns, width = LAYOUT[table]
    key = " AND ".join(f"{column} = ?" for column in columns[:width])
    for row in set(old).difference(new):
        transaction.execute(f"DELETE FROM {table} WHERE {key}", row[:width])
    for row in set(new).difference(old):
        transaction.execute(insertion(table), row)


def _count_unmet(task: Task, find: Find) -> int:
    return sum(outcome(find(name) or Task(name)) is not Outcome.MERGED for name in set(task.inputs.after))


def all_rows(transaction: Transaction, table: str) -> set[Row]:
    return set(transaction.query(f"SELECT {', '.join(LAYOUT[table].columns)} FROM {table}"))


def dependants(transaction: Transaction, name: str, *, open_only: bool = True) -> list[str]:
    rows = transaction.query("SELECT task, priority FROM dependencies WHERE after = ?", (name,))
    return sorted(task for task, priority in rows if priority is not None or not open_only)


def lane_holders(transaction: Transaction, repository: str, lane: str) -> list[str]:
    rows = transaction.query("SELECT task FROM lanes WHERE repository = ? AND lane = ?", (repository, lane))
    return sorted(task for (task,) in rows)


def closed_but_followed(transaction: Transaction, now: datetime, repository: str | None = None) -> list[str]:
    # With the repository in the query, the store would walk that one's whole history.
    sql = "SELECT task, repository FROM links WHERE until >= ? AND until < ?"
    return sorted(task for task, its in transaction.query(sql, (instant(now), FOR_EVER)) if repository in (None, its))


def branch_owners(transaction: Transaction, repository: str, branch: str, since: datetime) -> list[str]:
    sql = "SELECT task FROM links WHERE repository = ? AND branch = ? AND until >= ?"
    return sorted(task for (task,) in transaction.query(sql, (repository, branch, instant(since))))
