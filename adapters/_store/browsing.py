"""The reads that only the views make: all tasks by name, and the log's last week."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta

from wipgate.policy._log import Event, EventKind
from wipgate.policy._status import Listed
from wipgate.policy._tasks import Task

from . import events, tasks
from .protocol import Transaction
from .records import damaged, decode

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
    # The kind has no column. A name cannot pass for this text, since its quotes are escaped.
    patterns = [f'%"kind":"{kind}"%' for kind in kinds]
    of_kinds = " OR ".join(["record LIKE ?"] * len(patterns))
    sql = f"SELECT number, record FROM events WHERE number BETWEEN ? AND ? AND ({of_kinds}) ORDER BY number DESC"
    batches, reached, end = [], None, events.last_number(transaction)
    for last in range(end, max(0, end - EVENTS_READ_MAX), -events.BATCH):
        batches.append((first := last - events.BATCH + 1, last))
        if first <= 1 or now - (reached := _time_of(transaction, first)) >= span:
            reached = None
            break
    rows = (row for batch in batches for row in transaction.query(sql, (*batch, *patterns)))
    return (decode(record, Event, f"the event {number}") for number, record in rows), reached


def _time_of(transaction: Transaction, number: int) -> datetime:
    if not (found := events.page(transaction, 1, after=number - 1)):
        raise damaged(f"the event {number}")
    return found[0].at
