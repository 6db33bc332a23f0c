"""How many tasks each repository has open, in flight and in integration, counted from the indexes of `tasks`."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice
from typing import Any

from wipgate.policy import CapacityReason, Decision, Snapshot
from wipgate.policy._capacity import NAMES_SHOWN, Standing, can_be_shown, counted
from wipgate.policy._tasks import Task, standing

from .protocol import Query, Transaction
from .records import damaged

Row = tuple[Any, ...]

_INTEGRATION = f"standing = {Standing.INTEGRATION:d}"
IN_FLIGHT: Query = (
    f"SELECT repository, count(*), count(CASE WHEN {_INTEGRATION} THEN 1 END) FROM tasks WHERE standing > 0 "
    "GROUP BY repository",
    (),
)
_NAMES = f"SELECT name, repository, {_INTEGRATION} AS integration FROM tasks WHERE standing > 0"
# Who is behind each condition. A repository's index has the names of each standing in order.
_SCOPES = {
    CapacityReason.GLOBAL_IN_FLIGHT_LIMIT: ["TRUE"],
    CapacityReason.GLOBAL_INTEGRATION_LIMIT: [_INTEGRATION],
    CapacityReason.REPOSITORY_SCOPE_UNVERIFIED: ["repository IS NULL"],
    CapacityReason.REPOSITORY_IN_FLIGHT_LIMIT: [f"repository = ? AND standing = {each:d}" for each in Standing if each],
    CapacityReason.REPOSITORY_INTEGRATION_LIMIT: [f"repository = ? AND {_INTEGRATION}"],
}


def count_open(transaction: Transaction) -> int:
    ((total,),) = transaction.query("SELECT count(*) FROM tasks WHERE open > 0")
    return int(total)


def whole_snapshot(transaction: Transaction) -> Snapshot:
    """With every name, which takes time in proportion."""
    return _snapshot(transaction.query(_NAMES))


class Reader:
    """A `snapshot` from the counts. It can answer for a task only once that was loaded."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._counts = transaction.query(*IN_FLIGHT)
        if not all(isinstance(repository, str | None) for repository, *_ in self._counts):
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
