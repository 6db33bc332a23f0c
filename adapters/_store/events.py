"""The log. An event's number is given in the turn of its commit, so a reader never sees one before a lower one."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

from attrs import evolve

from wipgate.policy._log import PROBLEM_KINDS, SEQ_MAX, Event, EventKind, News, Wanted, news_of
from wipgate.policy._tasks import OTHER, Topics, topics_of
from wipgate.policy._time import require_zone, since_epoch
from wipgate.policy._update import Update

from .actor import Actor
from .protocol import Transaction
from .records import decode, encode

BATCH = 2000
NAMES_MAX = 500
ALL = Wanted()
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
    transaction: Transaction, limit: int, wanted: Wanted = ALL, *, after: int | None = None, before: int | None = None
) -> list[Event]:
    """The first past `after` or, without it, the last. Oldest first."""
    tests, values = _narrowed(wanted, transaction)
    where, order = " AND ".join(["number > ?", "number < ?", *tests]), "DESC" if after is None else "ASC"
    sql = f"SELECT number, record FROM events WHERE {where} ORDER BY number {order} LIMIT ?"
    found, size, low, high = list[Event](), limit, after or 0, SEQ_MAX if before is None else before
    while len(found) < limit:
        rows = transaction.query(sql, (low, high, *values, size))
        found += islice(filter(wanted.keeps, (read(*row) for row in rows)), limit - len(found))
        if len(rows) < size:
            break
        low, high = (low, rows[-1][0]) if after is None else (rows[-1][0], high)
        size = BATCH
    return sorted(found, key=lambda event: event.seq)


def _narrowed(wanted: Wanted, transaction: Transaction) -> tuple[list[str], list[str]]:
    """Tests and their values, which spare reading most events that are not wanted."""
    tests, values = [], []
    for test, time in (("at >= ?", wanted.since), ("at < ?", wanted.until)):
        if time is not None:
            tests.append(test)
            values.append(_sortable(start_of(time, transaction.now())))
    for column, names in (("task", wanted.tasks), ("repository", wanted.repositories)):
        if names is not None and len(names) <= NAMES_MAX:
            general = " OR repository IS NULL" if column == "repository" and wanted.for_person else ""
            tests.append(f"({column} IN ({', '.join('?' * len(names)) or 'NULL'}){general})")
            values += names
    if wanted.problems:
        test, patterns = of_kinds(PROBLEM_KINDS)
        tests.append(f"({test})")
        values += patterns
    return tests, values


def of_kinds(kinds: Collection[EventKind]) -> tuple[str, list[str]]:
    """The kind has no column. A name cannot pass for this text, since its quotes are escaped."""
    return " OR ".join(["record LIKE ?"] * len(kinds)), [f'%"kind":"{kind}","task":%' for kind in kinds]


def repositories(transaction: Transaction) -> list[str]:
    return [name for (name,) in transaction.query("SELECT DISTINCT repository FROM events") if name]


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
