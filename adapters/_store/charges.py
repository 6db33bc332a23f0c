"""The table behind the budgets. It is kept only while there are budgets, and can be worked out from the tasks."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from wipgate.policy._budgets import (
    Charge,
    Ledger,
    Window,
    charges_of,
    lacks_figure,
    scope_of,
    still_running,
    weight,
    window_of,
    window_start,
    windowed,
)
from wipgate.policy._capacity import ANY_REPOSITORY
from wipgate.policy._config import Budget
from wipgate.policy._tasks import Task

from .protocol import Query, Transaction
from .records import damaged
from .schema import LAYOUT, insertion

FIRST_BATCH = 16

_CHARGES = f"SELECT {', '.join(LAYOUT['charges'].columns)} FROM charges"
# All that an ended charge's weight depends on.
_ALIKE = "repository, role, kind, is_start, cost, tokens, final"


class Reader:
    """`ledger` gets the windows of each repository that is loaded. With `relief`, also of budgets that have room."""

    def __init__(self, transaction: Transaction, budgets: Sequence[Budget], now: datetime, *, relief: bool) -> None:
        self._transaction, self._budgets, self._now, self._relief = transaction, windowed(budgets), now, relief
        # These come first. If one ends meanwhile, in a write that overlaps, it is counted twice and never missed.
        out = map(_charge, transaction.query(f"{_CHARGES} WHERE is_out = 1 ORDER BY until, id"))
        self._out = [
            each if each.lease and transaction.is_leased(each.lease) is False else still_running(each) for each in out
        ]
        self._windows: dict[tuple[str, str], Window] = {}
        self._alike: dict[tuple[str, int], list[tuple[Charge, int]]] = {}
        self._loaded: set[str | None] = set()
        self.ledger = Ledger(self._out, self._windows)

    def load(self, repository: str | None) -> None:
        if repository in self._loaded:
            return
        self._loaded.add(repository)
        for budget in self._budgets:
            if (budget._key, scope := scope_of(budget, repository)) not in self._windows:
                self._windows[budget._key, scope] = self._window(budget, scope)

    def _window(self, budget: Budget, scope: str) -> Window:
        span = scope, window_start(budget, self._now)
        if span not in self._alike:
            self._alike[span] = list(_alike(self._transaction, *span))
        total = sum(count * weight(budget, scope, each) for each, count in self._alike[span])
        window = window_of(budget, scope, total, self._out, _oldest_first(self._transaction, *span), self._relief)
        unknown = sum(count for each, count in self._alike[span] if lacks_figure(budget, scope, each))
        return window._replace(without_figure=unknown)


def _ended(scope: str, start: int) -> Query:
    where = "WHERE is_out = 0 AND until > ?"
    return (f"{where} AND repository = ?", (start, scope)) if scope else (where, (start,))


def _alike(transaction: Transaction, scope: str, start: int) -> Iterator[tuple[Charge, int]]:
    """The charges that ended after `start`: one of each sort, and how many there are of it."""
    where, parameters = _ended(scope, start)
    rows = transaction.query(f"SELECT {_ALIKE}, count(*) FROM charges {where} GROUP BY {_ALIKE}", parameters)
    for repository, role, kind, is_start, cost, tokens, final, count in rows:
        yield _charge(("", "", repository, role, kind, start, is_start, False, None, cost, tokens, final)), count


def _oldest_first(transaction: Transaction, scope: str, start: int) -> Iterator[Charge]:
    (where, parameters), offset, size = _ended(scope, start), 0, FIRST_BATCH
    sql = f"{_CHARGES} {where} ORDER BY until, id LIMIT ? OFFSET ?"
    while rows := transaction.query(sql, (*parameters, size, offset)):
        yield from map(_charge, rows)
        offset, size = offset + size, 4 * size


def update(transaction: Transaction, before: Task | None, after: Task) -> None:
    old, new = set(charges_of(before) if before else ()), set(charges_of(after))
    for each in old - new:
        transaction.execute("DELETE FROM charges WHERE id = ?", (each.id,))
    for each in new - old:
        transaction.execute(insertion("charges"), _row(each))


def replace_all(transaction: Transaction, tasks: Iterable[Task]) -> None:
    transaction.execute("DELETE FROM charges")
    for task in tasks:
        update(transaction, None, task)


def repositories(transaction: Transaction, budgets: Sequence[Budget], now: datetime) -> set[str]:
    """Those that are charged to a budget which holds for each repository apart."""
    starts = [window_start(each, now) for each in budgets if each.repository == ANY_REPOSITORY]
    sql = "SELECT DISTINCT repository FROM charges WHERE is_out = 1 OR (is_out = 0 AND until > ?)"
    return {name for (name,) in transaction.query(sql, (min(starts),)) if name} if starts else set()


def problems(transaction: Transaction, derived: set[Charge]) -> Iterator[str]:
    stored = {_charge(row) for row in transaction.query(_CHARGES)}
    for name in sorted({each.task for each in stored ^ derived}):
        yield f"task {name!r}: its rows in the index charges differ from its history"


def _row(charge: Charge) -> tuple[object, ...]:
    # Money can be larger than a database's integers.
    fields = charge._asdict() | {"cost": None if charge.cost is None else str(charge.cost)}
    return tuple(int(each) if isinstance(each, bool) else each for each in fields.values())


def _charge(row: Sequence[Any]) -> Charge:
    id, task, repository, role, kind, until, is_start, out, lease, cost, tokens, final = row
    figures = (None if cost is None else _number(cost), None if tokens is None else _number(tokens))
    return Charge(
        id, task, repository, role, kind, _number(until), bool(is_start), bool(out), lease, *figures, bool(final)
    )


def _number(stored: Any) -> int:
    try:
        return int(stored)
    except (TypeError, ValueError) as error:
        raise damaged("a charge to the budgets") from error
