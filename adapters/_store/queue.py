"""Reading the queue's index, in order, and no further than the caller goes."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from wipgate.policy._queue import Demand, Entry, Selection
from wipgate.policy._time import instant

from .protocol import Query, Transaction
from .schema import CLEAR, STARTED, UNSTARTED, UNSTARTED_AND_CLEAR

BATCH = 50
NAMES_AT_ONCE = 500

ATTENDED: Query = ("SELECT lease, dispatch, task, queued, due FROM attended", ())

_ENTRY = "stage, urgency, since, arrival, task, repository"
_ORDER = "urgency, since, arrival, task"
_NOW = "held_until <= ?"
_LANE_IS_FREE = """(lane IS NULL
    OR NOT EXISTS (SELECT 1 FROM lanes WHERE lanes.repository = queue.repository AND lanes.lane = queue.lane))"""
_ALLOWS_KIND = "NOT EXISTS (SELECT 1 FROM exclusions WHERE exclusions.task = queue.task AND kind = ?)"
_CAN_START = f"{UNSTARTED_AND_CLEAR} AND {_NOW} AND {_LANE_IS_FREE}"

# The tasks that one of a higher priority may come after. A new task's own is in the queue.
_ASKED = f"""SELECT after, highest FROM (
        SELECT after, max(priority) AS highest FROM dependencies WHERE priority IS NOT NULL GROUP BY after
    ) AS awaited WHERE NOT EXISTS (SELECT 1 FROM queue WHERE task = after AND {UNSTARTED} AND -urgency >= highest)"""
_BEFORE_THE_ASKED = f"""WITH RECURSIVE reached (task) AS (
        SELECT after FROM ({_ASKED}) AS asked
        UNION SELECT after FROM reached JOIN dependencies USING (task) WHERE priority IS NOT NULL
    ) SELECT task, after FROM reached JOIN dependencies USING (task) WHERE priority IS NOT NULL"""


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


def demand(transaction: Transaction) -> Demand:
    asked, after = dict(transaction.query(_ASKED)), dict[str, list[str]]()
    for task, name in transaction.query(_BEFORE_THE_ASKED) if asked else ():
        after.setdefault(task, []).append(name)
    return Demand(asked, after)


class Reader:
    """The index of a selection's executor and kinds.

    If `narrow`, it leaves out the tasks that a hold of their own, a dependency or a lane keeps back.
    """

    def __init__(self, transaction: Transaction, selection: Selection, *, narrow: bool) -> None:
        self._transaction = transaction
        kinds = " OR ".join([_ALLOWS_KIND] * len(selection.kinds))
        own = f"executor = ? AND ({kinds})" if kinds else "executor = ?"
        self._values = (selection.executor, *selection.kinds, *([instant(transaction.now())] if narrow else []))
        self._started = f"{own} AND {STARTED}" + f" AND {CLEAR} AND {_NOW}" * narrow
        self._new = f"{own} AND {_CAN_START if narrow else UNSTARTED}"

    def started(self) -> Iterator[Entry]:
        return self._pages(self._started, self._values, f"stage, {_ORDER}", None)

    def heads(self) -> list[Entry]:
        first = f"SELECT task FROM queue WHERE {self._new} AND repository = name ORDER BY {_ORDER} LIMIT 1"
        sql = f"SELECT {_ENTRY} FROM repositories CROSS JOIN queue AS head WHERE head.task = ({first})"
        return [Entry(*row) for row in self._transaction.query(sql, self._values)]

    def behind(self, head: Entry) -> Iterator[Entry]:
        return self._pages(f"{self._new} AND repository = ?", (*self._values, head.repository), _ORDER, head)

    def named(self, names: Collection[str]) -> Iterator[Entry]:
        rest = iter(names)
        while some := list(islice(rest, NAMES_AT_ONCE)):
            # The limit keeps the two conditions apart, or SQLite would walk the whole index of the second.
            found = f"SELECT * FROM queue WHERE task IN ({', '.join('?' * len(some))}) LIMIT {NAMES_AT_ONCE}"
            sql = f"SELECT {_ENTRY} FROM ({found}) AS queue WHERE {self._new}"
            yield from (Entry(*row) for row in self._transaction.query(sql, (*some, *self._values)))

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
