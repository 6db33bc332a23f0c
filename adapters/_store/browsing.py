"""The reads that only the views and the alerts make: all tasks by name, and the events of some kinds."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from wipgate.policy._log import Event, EventKind
from wipgate.policy._status import Described, Listed
from wipgate.policy._tasks import Task

from . import events, tasks, texts
from .protocol import Transaction
from .records import damaged, unseal

EVENTS_READ_MAX = 100_000
BRIEFS_AT_ONCE = 100


def listed(transaction: Transaction, outcome: str | None) -> list[Listed]:
    """With an `outcome`, only the tasks whose record has that word, and their last event is their closure."""
    of_kind, patterns = events.of_kinds([EventKind.CLOSED]) if outcome else ("1 = 1", [])
    last = f"SELECT max(number) FROM events WHERE task = name AND {of_kind}"
    sql = f"SELECT name, repository, standing > 0, open > 0, coalesce(({last}), 0) FROM tasks"
    if outcome:
        sql, patterns = f"{sql} WHERE record LIKE ?", [*patterns, f'%"{outcome}"%']
    rows = transaction.query(sql, patterns)
    return [Listed(name, place, bool(flying), bool(is_open), event) for name, place, flying, is_open, event in rows]


def described(transaction: Transaction) -> Iterator[Described]:
    """Every task. To decode a whole history would take several times as long as to pick these from its wire form."""
    rows = ((name, repository, _wire(name, record)) for name, repository, *_, record in tasks.all_rows(transaction))
    while batch := list(islice(rows, BRIEFS_AT_ONCE)):
        briefs = texts.read_all(transaction, {wire["brief"] for *_, wire in batch if wire.get("brief")})
        for name, repository, wire in batch:
            link, issue = wire.get("link") or {}, wire.get("issue") or {}
            numbers = [each for each in (link.get("pull_request"), issue.get("number")) if each]
            yield Described(name, repository, link.get("branch"), numbers, briefs.get(wire.get("brief"), ""))


def _wire(name: str, record: str) -> Any:
    try:
        return unseal(record)
    except ValueError as error:
        raise damaged(f"the task {name!r}") from error


def named(transaction: Transaction, names: Sequence[str]) -> list[Task]:
    sql = f"SELECT name, record FROM tasks WHERE name IN ({', '.join('?' * len(names))})"
    records = dict(transaction.query(sql, names)) if names else {}
    return [tasks.read(name, records.get(name, "")) for name in names]


def latest_events(
    transaction: Transaction, kinds: Collection[EventKind], span: timedelta, now: datetime
) -> tuple[Iterator[Event], datetime | None]:
    """Those of the span, and a few more, newest first. If the limit came first, also the time that was reached."""
    of_kinds, patterns = events.of_kinds(kinds)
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
    of_kinds, patterns = events.of_kinds(kinds)
    sql = f"SELECT number, record FROM events WHERE number > ? AND ({of_kinds}) ORDER BY number LIMIT ?"
    return [events.read(*row) for row in transaction.query(sql, (after, *patterns, limit))]


def last_numbers(transaction: Transaction, kinds: Collection[EventKind], names: Sequence[str]) -> dict[str, int]:
    """For each of these tasks that has such an event, the number of the last."""
    (of_kinds, patterns), found = events.of_kinds(kinds), dict[str, int]()
    for start in range(0, len(names), tasks.BATCH):
        marks = ", ".join("?" * len(batch := names[start : start + tasks.BATCH]))
        sql = f"SELECT task, max(number) FROM events WHERE task IN ({marks}) AND ({of_kinds}) GROUP BY task"
        found.update(transaction.query(sql, (*batch, *patterns)))
    return found


def _time_of(transaction: Transaction, number: int) -> datetime:
    if not (found := events.page(transaction, 1, after=number - 1)):
        raise damaged(f"the event {number}")
    return found[0].at
