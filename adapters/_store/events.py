"""The log. An event's number is given in the turn of its commit, so a reader never sees one before a lower one."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from attrs import evolve

from wipgate.policy._log import Event, News, news_of
from wipgate.policy._tasks import OTHER, Topics, topics_of
from wipgate.policy._time import require_zone, since_epoch
from wipgate.policy._update import Update

from .actor import Actor
from .protocol import Transaction
from .records import decode, encode

BATCH = 2000
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)

_APPEND = """INSERT INTO events (number, at, task, repository, record)
    VALUES ((SELECT coalesce(max(number), 0) + 1 FROM events), ?, ?, ?, ?)"""


def tell(transaction: Transaction, update: Update[object], actor: Actor) -> None:
    """Append the events of this change, if it has any."""
    if news := news_of(update, transaction.now()):
        append(transaction, news, actor.label(), topics_of(update))


def append(transaction: Transaction, news: Iterable[News], actor: str, topics: Topics = OTHER) -> None:
    now = transaction.now()
    transaction.take_turn()
    for each in news:
        transaction.execute(_APPEND, row_of(_placed(transaction, each), now, actor))
    transaction.wake(topics)


def _placed(transaction: Transaction, news: News) -> News:
    """A capacity exception names its task alone, and must still show among its repository's events."""
    if news.task is None or news.repository is not None:
        return news
    rows = transaction.query("SELECT repository FROM tasks WHERE name = ?", (news.task,))
    return news._replace(repository=rows[0][0]) if rows else news


def row_of(news: News | Event, at: datetime, actor: str | None) -> tuple[str, str | None, str | None, str]:
    """All but its number. The record is the wire form of an `Event`."""
    about = {"kind": news.kind, "task": news.task, "repository": news.repository, "dispatch": news.dispatch}
    record = encode({"seq": 0, "at": at.isoformat(), **about, "actor": actor, "detail": news.detail})
    return _sortable(at), news.task, news.repository, record


def page(
    transaction: Transaction,
    limit: int,
    *,
    after: int | None = None,
    before: int | None = None,
    task: str | None = None,
    repository: str | None = None,
    since: datetime | timedelta | None = None,
) -> list[Event]:
    """The first past `after` or, without it, the last. Oldest first."""
    start = None if since is None else _sortable(start_of(since, transaction.now()))
    wanted = {"number >": after or 0, "number <": before, "task =": task, "repository =": repository, "at >=": start}
    given = {test: value for test, value in wanted.items() if value is not None}
    where, order = " AND ".join(f"{test} ?" for test in given), "DESC" if after is None else "ASC"
    sql = f"SELECT number, record FROM events WHERE {where} ORDER BY number {order} LIMIT ?"
    rows = sorted(transaction.query(sql, (*given.values(), limit)))
    return [read(*row) for row in rows]


def read(number: int, record: str) -> Event:
    return evolve(decode(record, Event, f"the event {number}"), seq=number)


def last_number(transaction: Transaction) -> int:
    ((number,),) = transaction.query("SELECT max(number) FROM events")
    return int(number or 0)


def history(transaction: Transaction) -> Iterator[Event]:
    after = 0
    while found := page(transaction, BATCH, after=after):
        yield from found
        after = found[-1].seq


def start_of(since: datetime | timedelta, now: datetime) -> datetime:
    """One that lies beyond the calendar is taken at its end."""
    offset = since_epoch(now) - since if isinstance(since, timedelta) else since_epoch(require_zone(since))
    return _FIRST + (min(max(offset, since_epoch(_FIRST)), since_epoch(_LAST)) - since_epoch(_FIRST))


def _sortable(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds")
