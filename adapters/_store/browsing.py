"""The reads that only the views and the alerts make: all tasks by name, and the events of some kinds."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta

from wipgate.policy._log import Event, EventKind
from wipgate.policy._status import Listed
from wipgate.policy._tasks import Task

from . import events, tasks
from .protocol import Transaction
from .records import damaged

EVENTS_READ_MAX = 100_000


def listed(transaction: Transaction, outcome: str | None) -> list[Listed]:
    """With an `outcome`, only the tasks whose record has that word, so that the others need not be decoded."""
    sql = "SELECT name, repository, standing > 0, open > 0 FROM tasks"
    rows = transaction.query(f"{sql} WHERE record LIKE ?", (f'%"{outcome}"%',)) if outcome else transaction.query(sql)
    return [Listed(name, repository, bool(flying), bool(is_open)) for name, repository, flying, is_open in rows]


def named(transaction: Transaction, names: Sequence[str]) -> list[Task]:
    sql = f"SELECT name, record FROM tasks WHERE name IN ({', '.join('?' * len(names))})"
    records = dict(transaction.query(sql, names)) if names else {}
    return [tasks.read(name, records.get(name, "")) for name in names]


def latest_events(
    transaction: Transaction, kinds: Collection[EventKind], span: timedelta, now: datetime
) -> tuple[Iterator[Event], datetime | None]:
    """Those of the span, and a few more, newest first. If the limit came first, also the time that was reached."""
    of_kinds, patterns = _of_kinds(kinds)
    sql = f"SELECT number, record FROM events WHERE number BETWEEN ? AND ? AND ({of_kinds}) ORDER BY number DESC"
    batches, reached, end = [], None, events.last_number(transaction)
    for last in range(end, max(0, end - EVENTS_READ_MAX), -events.BATCH):
        batches.append((first := last - events.BATCH + 1, last))
        if first <= 1 or now - (reached := _time_of(transaction, first)) >= span:
            reached = None
            break
    rows = (row for batch in batches for row in transaction.query(sql, (*batch, *patterns)))
    return (events.read(*row) for row in rows), reached


def first_events(transaction: Transaction, kinds: Collection[EventKind], after: int, limit: int) -> list[Event]:
    of_kinds, patterns = _of_kinds(kinds)
    sql = f"SELECT number, record FROM events WHERE number > ? AND ({of_kinds}) ORDER BY number LIMIT ?"
    return [events.read(*row) for row in transaction.query(sql, (after, *patterns, limit))]


def last_numbers(transaction: Transaction, kinds: Collection[EventKind], names: Sequence[str]) -> dict[str, int]:
    """For each of these tasks that has such an event, the number of the last."""
    (of_kinds, patterns), found = _of_kinds(kinds), dict[str, int]()
    for start in range(0, len(names), tasks.BATCH):
        marks = ", ".join("?" * len(batch := names[start : start + tasks.BATCH]))
        sql = f"SELECT task, max(number) FROM events WHERE task IN ({marks}) AND ({of_kinds}) GROUP BY task"
        found.update(transaction.query(sql, (*batch, *patterns)))
    return found


def _of_kinds(kinds: Collection[EventKind]) -> tuple[str, list[str]]:
    """The kind has no column. A name cannot pass for this text, since its quotes are escaped."""
    return " OR ".join(["record LIKE ?"] * len(kinds)), [f'%"kind":"{kind}","task":%' for kind in kinds]


def _time_of(transaction: Transaction, number: int) -> datetime:
    if not (found := events.page(transaction, 1, after=number - 1)):
        raise damaged(f"the event {number}")
    return found[0].at
