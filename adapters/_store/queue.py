"""Reading the queue's index, in order, and no further than the caller goes."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from wipgate.policy._queue import Entry
from wipgate.policy._time import instant

from .protocol import Query, Transaction
from .schema import CLEAR, STARTED, UNSTARTED, UNSTARTED_AND_CLEAR

BATCH = 50

ATTENDED: Query = ("SELECT lease, dispatch, task, queued, due FROM attended", ())

_ENTRY = "stage, urgency, since, arrival, task, repository"
_ORDER = "urgency, since, arrival, task"
_NOW = "held_until <= ?"
_LANE_IS_FREE = """(lane IS NULL
    OR NOT EXISTS (SELECT 1 FROM lanes WHERE lanes.repository = queue.repository AND lanes.lane = queue.lane))"""
_CAN_START = f"{UNSTARTED_AND_CLEAR} AND {_NOW} AND {_LANE_IS_FREE}"


class AttendedJob(NamedTuple):
    lease: str
    dispatch: str
    task: str
    queued: int
    due: int


def attended(transaction: Transaction) -> list[AttendedJob]:
    return [AttendedJob(*row) for row in transaction.query(*ATTENDED)]


def last_starts(transaction: Transaction) -> dict[str, int]:
    return dict(transaction.query("SELECT name, last_start FROM repositories"))


class Reader:
    """One executor's entries. If `narrow`, not those that a hold of their own, a dependency or a lane keeps back."""

    def __init__(self, transaction: Transaction, executor: str, *, narrow: bool) -> None:
        self._transaction = transaction
        self._values = (executor, instant(transaction.now())) if narrow else (executor,)
        self._started = f"executor = ? AND {STARTED}" + f" AND {CLEAR} AND {_NOW}" * narrow
        self._new = f"executor = ? AND {_CAN_START if narrow else UNSTARTED}"

    def started(self) -> Iterator[Entry]:
        return self._pages(self._started, self._values, f"stage, {_ORDER}", None)

    def heads(self) -> list[tuple[Entry, int]]:
        """Each repository's first new task, and its last start."""
        first = f"SELECT task FROM queue WHERE {self._new} AND repository = name ORDER BY {_ORDER} LIMIT 1"
        sql = f"SELECT {_ENTRY}, last_start FROM repositories CROSS JOIN queue AS head WHERE head.task = ({first})"
        return [(Entry(*row[:-1]), row[-1]) for row in self._transaction.query(sql, self._values)]

    def behind(self, head: Entry) -> Iterator[Entry]:
        return self._pages(f"{self._new} AND repository = ?", (*self._values, head.repository), _ORDER, head)

    def named(self, names: Collection[str]) -> Iterator[Entry]:
        for name in names:
            sql = f"SELECT {_ENTRY} FROM queue WHERE {self._new} AND task = ?"
            yield from (Entry(*row) for row in self._transaction.query(sql, (*self._values, name)))

    def _pages(self, where: str, values: tuple[object, ...], order: str, last: Entry | None) -> Iterator[Entry]:
        keys = order.split(", ")
        while True:
            past = f" AND ({order}) > ({', '.join('?' * len(keys))})" if last else ""
            sql = f"SELECT {_ENTRY} FROM queue WHERE {where}{past} ORDER BY {order} LIMIT {BATCH}"
            rows = self._transaction.query(sql, (*values, *(getattr(last, key) for key in keys if last)))
            yield from (Entry(*row) for row in rows)
            if len(rows) < BATCH:
                return
            last = Entry(*rows[-1])
