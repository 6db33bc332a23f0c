"""How many tasks each repository has open, in flight and in integration, so that a start need not count them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice
from typing import Any

from wipgate.policy import CapacityReason, Decision, Snapshot
from wipgate.policy._capacity import NAMES_SHOWN, Standing, can_be_shown, counted
from wipgate.policy._tasks import Task, standing

from .protocol import Query, Transaction
from .records import damaged

Row = tuple[Any, ...]

# A key cannot be null, so the tasks whose repository is not known are counted under no name.
IN_FLIGHT: Query = ("SELECT nullif(repository, ''), in_flight, integration FROM counts WHERE in_flight <> 0", ())

_ADD = """INSERT INTO counts (repository, open, in_flight, integration) VALUES (?, ?, ?, ?) ON CONFLICT (repository)
    DO UPDATE SET open = counts.open + excluded.open, in_flight = counts.in_flight + excluded.in_flight,
    integration = counts.integration + excluded.integration"""
_INTEGRATION = f"standing = {Standing.INTEGRATION:d}"
_NAMES = f"SELECT name, repository, {_INTEGRATION} AS integration FROM tasks WHERE standing > 0"
# Who is behind each condition. A repository's index has the names of each standing in order.
_SCOPES = {
    CapacityReason.GLOBAL_IN_FLIGHT_LIMIT: ["TRUE"],
    CapacityReason.GLOBAL_INTEGRATION_LIMIT: [_INTEGRATION],
    CapacityReason.REPOSITORY_SCOPE_UNVERIFIED: ["repository IS NULL"],
    CapacityReason.REPOSITORY_IN_FLIGHT_LIMIT: [f"repository = ? AND standing = {each:d}" for each in Standing if each],
    CapacityReason.REPOSITORY_INTEGRATION_LIMIT: [f"repository = ? AND {_INTEGRATION}"],
}


def update(transaction: Transaction, was: Row, now: Row) -> None:
    """Each has a task's repository, standing and openness. `was` is empty for a new task."""
    old, new = _share(*was or (now[0], 0, 0)), _share(*now)
    if old[0] != new[0]:
        transaction.execute(_ADD, (old[0], -old[1], -old[2], -old[3]))
        transaction.execute(_ADD, new)
    elif old != new:
        transaction.execute(_ADD, (new[0], new[1] - old[1], new[2] - old[2], new[3] - old[3]))


def _share(repository: str | None, standing: int, is_open: int) -> Row:
    return repository or "", is_open, int(standing > 0), int(standing == Standing.INTEGRATION)


def derive(transaction: Transaction) -> set[Row]:
    """From the columns of `tasks`, so that a task whose record is damaged still counts."""
    sql = f"""SELECT coalesce(repository, ''), count(*), count(nullif(standing, 0)),
        count(CASE WHEN {_INTEGRATION} THEN 1 END) FROM tasks WHERE open > 0 GROUP BY repository"""
    return set(transaction.query(sql))


def problems(transaction: Transaction) -> list[str]:
    kept = transaction.query("SELECT repository, open, in_flight, integration FROM counts")
    wrong = {row[0] for row in derive(transaction) ^ {row for row in kept if row[1:] != (0, 0, 0)}}
    return sorted(f"repository {name or '(none)'}: its counts differ from its tasks" for name in wrong)


def count_open(transaction: Transaction) -> int:
    ((total,),) = transaction.query("SELECT sum(open) FROM counts")
    return int(total or 0)


def whole_snapshot(transaction: Transaction) -> Snapshot:
    """With every name, which takes time in proportion."""
    return _snapshot(transaction.query(_NAMES))


class Reader:
    """A `snapshot` from the counts. It can answer for a task only once that was loaded."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._counts = transaction.query(*IN_FLIGHT)
        if not all(type(every) is type(late) is int and 0 <= late <= every for _, every, late in self._counts):
            raise damaged("the tasks in flight")
        self._members: dict[str, tuple[str | None, bool]] = {}
        self._first: dict[Query, list[Row]] = {}
        self.snapshot = counted(self._counts, self._members)

    def load(self, task: Task, decide: Callable[[Snapshot], Decision | None]) -> None:
        """Names are read only for the limits that hold this task back."""
        if found := standing(task):
            self._members[task.name] = (task.repository, found is Standing.INTEGRATION)
        elif (decision := decide(self.snapshot)) is not None:
            scopes = (scope for condition in decision.conditions for scope in _SCOPES[condition])
            if unread := {(scope, (task.repository,) * scope.count("?")) for scope in scopes} - self._first.keys():
                self._first |= {scope: list(islice(self._in_order(*scope), NAMES_SHOWN)) for scope in unread}
                self.snapshot = counted(self._counts, self._members, _snapshot(chain(*self._first.values())))

    def _in_order(self, scope: str, values: tuple[object, ...]) -> Iterator[Row]:
        sql = f"{_NAMES} AND {scope} ORDER BY name LIMIT {NAMES_SHOWN} OFFSET ?"
        for offset in count(0, NAMES_SHOWN):
            rows = self._transaction.query(sql, (*values, offset))
            yield from (row for row in rows if can_be_shown(str(row[0])))
            if len(rows) < NAMES_SHOWN:
                return


def _snapshot(rows: Iterable[Row]) -> Snapshot:
    try:
        return Snapshot.of(rows)
    except (TypeError, ValueError) as error:
        raise damaged("the tasks in flight") from error
