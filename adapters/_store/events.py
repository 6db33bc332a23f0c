"""The log. An event's number is given in the turn of its commit, so a reader never sees one before a lower one."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from attrs import evolve

from wipgate.policy._log import Event, News

from .protocol import Transaction
from .records import decode, encode

BATCH = 2000

_APPEND = """INSERT INTO events (number, at, task, repository, record)
    VALUES ((SELECT coalesce(max(number), 0) + 1 FROM events), ?, ?, ?, ?)"""


def append(transaction: Transaction, news: Iterable[News], actor: str) -> None:
    now = transaction.now()
    transaction.take_turn()
    for each in news:
        transaction.execute(_APPEND, row_of(each.event(now, actor)))
    transaction.announce()


def row_of(event: Event) -> tuple[str, str | None, str | None, str]:
    """All but its number."""
    return _sortable(event.at), event.task, event.repository, encode(event)


def page(
    transaction: Transaction,
    limit: int,
    *,
    after: int | None = None,
    task: str | None = None,
    repository: str | None = None,
    since: datetime | None = None,
) -> list[Event]:
    """The first past `after` or, without it, the last. Oldest first."""
    wanted = {"number >": after or 0, "task =": task, "repository =": repository, "at >=": since and _sortable(since)}
    given = {test: value for test, value in wanted.items() if value is not None}
    where, order = " AND ".join(f"{test} ?" for test in given), "DESC" if after is None else "ASC"
    sql = f"SELECT number, record FROM events WHERE {where} ORDER BY number {order} LIMIT ?"
    rows = sorted(transaction.query(sql, (*given.values(), limit)))
    return [evolve(decode(record, Event, f"the event {number}"), seq=number) for number, record in rows]


def last_number(transaction: Transaction) -> int:
    ((number,),) = transaction.query("SELECT max(number) FROM events")
    return int(number or 0)


def history(transaction: Transaction) -> Iterator[Event]:
    after = 0
    while found := page(transaction, BATCH, after=after):
        yield from found
        after = found[-1].seq


def _sortable(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds")
