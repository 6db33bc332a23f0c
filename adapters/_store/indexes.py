"""The tables that index the tasks. `derive` works them out from the records, for `check` and for a migration."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from wipgate.policy._queue import entry_of, held_until, last_starts, priorities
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
}


def _edges(task: Task, priority: int) -> list[Row]:
    return [(task.name, name, priority if awaited(task) else None) for name in task.inputs.after]


def _queued(task: Task, priority: int, unmet: Callable[[], int] = int) -> list[Row]:
    if (entry := entry_of(task, priority)) is None:
        return []
    return [(task.name, *entry[:4], entry.repository, task.inputs.executor, task.lane, held_until(task), unmet())]


def derive(tasks: Iterable[Task]) -> dict[str, set[Row]]:
    rows: dict[str, set[Row]] = {table: set() for table in (*_OWN_ROWS, "dependencies", "queue")}
    starts: dict[str, int] = {}
    merged, still_open = set(), []
    for task in tasks:
        for table, rows_of in _OWN_ROWS.items():
            rows[table].update(rows_of(task))
        starts |= {name: max(at, starts.get(name, at)) for name, at in last_starts([task]).items()}
        if not is_closed(task):
            still_open.append(task)
            continue
        rows["dependencies"].update(_edges(task, 0))
        if outcome(task) is Outcome.MERGED:
            merged.add(task.name)
    inherited = priorities(still_open)
    for task in still_open:
        rows["dependencies"].update(_edges(task, inherited[task.name]))
        rows["queue"].update(_queued(task, inherited[task.name], partial(len, set(task.inputs.after) - merged)))
    return rows | {"repositories": set(starts.items())}


class Marks(NamedTuple):
    """All that the indexes take from one record. `columns` are its repository, standing and openness in `tasks`."""

    columns: Row
    rows: Mapping[str, list[Row]]
    starts: Mapping[str, int]
    merged: bool
    queued: list[Row]
    edges: list[Row]


_UNKNOWN = Marks((), {table: [] for table in _OWN_ROWS}, {}, False, [], [])
# The task that one write saves is mostly the one that the next replaces.
_last_marked: tuple[Task | None, Marks] = (None, _UNKNOWN)


def marks_of(task: Task | None) -> Marks:
    global _last_marked
    if task is None:
        return _UNKNOWN
    last, marks = _last_marked
    if task is not last:
        counted, is_open = markers(task)
        marks = Marks(
            (task.repository, int(counted), int(is_open)),
            {table: rows_of(task) for table, rows_of in _OWN_ROWS.items()},
            last_starts([task]),
            outcome(task) is Outcome.MERGED,
            _queued(task, task.priority) if is_open else [],
            _edges(task, task.priority),
        )
        _last_marked = task, marks
    return marks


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
    if (was.queued, was.edges) != (now.queued, now.edges):
        _replace(transaction, "queue", was.queued, [])
        for row in now.queued and _queued(after, _priority(transaction, after), partial(_count_unmet, after, find)):
            transaction.execute(insertion("queue"), row)
    if was.edges != now.edges:
        _replace(transaction, "dependencies", was.edges, [])
        _replace(transaction, "dependencies", [], _edges(after, _priority(transaction, after)))
        _hand_on(transaction, {name for _, name, _ in was.edges + now.edges}, find)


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


def _priority(transaction: Transaction, task: Task) -> int:
    ((inherited,),) = transaction.query("SELECT max(priority) FROM dependencies WHERE after = ?", (task.name,))
    return task.priority if inherited is None else max(task.priority, int(inherited))


def _hand_on(transaction: Transaction, names: set[str], find: Find) -> None:
    """These tasks may inherit another priority now, and so may those that they come after."""
    while names:
        if (task := find(names.pop())) is None or is_closed(task):
            continue
        priority = _priority(transaction, task)
        if entry := entry_of(task, priority):
            transaction.execute("UPDATE queue SET urgency = ? WHERE task = ?", (entry.urgency, task.name))
        if transaction.query(
            "SELECT 1 FROM dependencies WHERE task = ? AND priority <> ? LIMIT 1", (task.name, priority)
        ):
            transaction.execute("UPDATE dependencies SET priority = ? WHERE task = ?", (priority, task.name))
            names.update(task.inputs.after)


def all_rows(transaction: Transaction, table: str) -> set[Row]:
    return set(transaction.query(f"SELECT {', '.join(LAYOUT[table].columns)} FROM {table}"))


def dependants(transaction: Transaction, name: str, *, open_only: bool = True) -> list[str]:
    rows = transaction.query("SELECT task, priority FROM dependencies WHERE after = ?", (name,))
    return sorted(task for task, priority in rows if priority is not None or not open_only)


def lane_holders(transaction: Transaction, repository: str, lane: str) -> list[str]:
    rows = transaction.query("SELECT task FROM lanes WHERE repository = ? AND lane = ?", (repository, lane))
    return sorted(task for (task,) in rows)


def closed_but_followed(transaction: Transaction, now: datetime) -> list[str]:
    rows = transaction.query("SELECT task FROM links WHERE until >= ? AND until < ?", (instant(now), FOR_EVER))
    return sorted(task for (task,) in rows)


def branch_owners(transaction: Transaction, repository: str, branch: str, since: datetime) -> list[str]:
    sql = "SELECT task FROM links WHERE repository = ? AND branch = ? AND until >= ?"
    return sorted(task for (task,) in transaction.query(sql, (repository, branch, instant(since))))
