"""The tables behind the budgets. They are kept only while there are budgets, and can be worked out from the tasks.

A tally is the weight of the ended charges after its `since`. So a window's total is its tally, less the few charges
that have left the window since the tally was written. Where there is no tally, the whole window is added up.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from wipgate.policy._budgets import (
    Charge,
    Ledger,
    Window,
    charges_of,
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
from wipgate.policy._time import FOR_EVER

from .protocol import Transaction
from .records import damaged
from .schema import LAYOUT, insertion

FIRST_BATCH = 16
PASSED_MAX = 4

_CHARGES = f"SELECT {', '.join(LAYOUT['charges'].columns)} FROM charges"
_ENDED = f"{_CHARGES} WHERE is_out = 0 AND until > ? AND until <= ?"
_RENEWAL = (
    f"{insertion('tallies')} ON CONFLICT (scope, budget) DO UPDATE SET since = excluded.since, total = excluded.total"
)

Tallies = dict[str, tuple[int, int]]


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
        self._loaded: set[str | None] = set()
        self.ledger = Ledger(self._out, self._windows)

    def load(self, repository: str | None) -> None:
        if repository in self._loaded:
            return
        self._loaded.add(repository)
        transaction, known = self._transaction, {each.id for each in self._out}
        tallies = _Tallies(transaction)
        for budget in self._budgets:
            if (budget._key, scope := scope_of(budget, repository)) not in self._windows:
                start = window_start(budget, self._now)
                total, ended = tallies.total(budget, scope, start, known), _oldest_first(transaction, scope, start)
                self._windows[budget._key, scope] = window_of(budget, scope, total, self._out, ended, self._relief)


class _Tallies:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._by_scope: dict[str, Tallies] = {}
        self._read: dict[tuple[str, int, int], list[Charge]] = {}

    def total(self, budget: Budget, scope: str, start: int, but: Container[str] = ()) -> int:
        """Of the charges that ended after `start`. That is before `since` if the clock has stepped back."""
        since, total = self._stored(budget, scope)
        difference = sum(
            weight(budget, scope, each) for each in self._passed(budget, scope, start) if each.id not in but
        )
        return total + difference if start < since else total - difference

    def renew(self, budget: Budget, scope: str, start: int, changes: Sequence[tuple[int, int]] = ()) -> None:
        """`changes` are the ends and signed weights of charges that are about to be written.

        A tally that nothing changes is moved on too, or each read would pass over more of the history.
        """
        if any(change for _, change in changes) or len(self._passed(budget, scope, start)) > PASSED_MAX:
            total = self.total(budget, scope, start) + sum(change for until, change in changes if until > start)
            self._transaction.execute(_RENEWAL, (scope, budget._key, start, str(total)))

    def _stored(self, budget: Budget, scope: str) -> tuple[int, int]:
        if scope not in self._by_scope:
            rows = self._transaction.query("SELECT budget, since, total FROM tallies WHERE scope = ?", (scope,))
            self._by_scope[scope] = {key: (_number(since), _number(total)) for key, since, total in rows}
        return self._by_scope[scope].get(budget._key, (FOR_EVER, 0))

    def _passed(self, budget: Budget, scope: str, start: int) -> list[Charge]:
        """The charges that ended between the tally's `since` and `start`."""
        since, _ = self._stored(budget, scope)
        if (span := (scope, min(since, start), max(since, start))) not in self._read:
            self._read[span] = list(map(_charge, self._transaction.query(*_between(*span))))
        return self._read[span]


def _between(scope: str, after: int, until: int) -> tuple[str, tuple[object, ...]]:
    return (f"{_ENDED} AND repository = ?", (after, until, scope)) if scope else (_ENDED, (after, until))


def _oldest_first(transaction: Transaction, scope: str, start: int) -> Iterator[Charge]:
    (sql, parameters), offset, size = _between(scope, start, FOR_EVER), 0, FIRST_BATCH
    while rows := transaction.query(f"{sql} ORDER BY until, id LIMIT ? OFFSET ?", (*parameters, size, offset)):
        yield from map(_charge, rows)
        offset, size = offset + size, 4 * size


def update(transaction: Transaction, budgets: Sequence[Budget], before: Task | None, after: Task) -> None:
    """The write has its turn, so no other changes a tally."""
    old, new = set(charges_of(before) if before else ()), set(charges_of(after))
    signed = [(-1, each) for each in old - new] + [(1, each) for each in new - old]
    ended, tallies, now = (
        [(sign, each) for sign, each in signed if not each.out],
        _Tallies(transaction),
        transaction.now(),
    )
    for budget in windowed(budgets) if ended else ():
        start = window_start(budget, now)
        for scope in {scope_of(budget, each.repository) for _, each in ended}:
            changes = [(each.until, sign * weight(budget, scope, each)) for sign, each in ended]
            tallies.renew(budget, scope, start, changes)
    for sign, each in signed:
        if sign < 0:
            transaction.execute("DELETE FROM charges WHERE id = ?", (each.id,))
        else:
            transaction.execute(insertion("charges"), _row(each))


def restart(transaction: Transaction, before: Sequence[Budget], after: Sequence[Budget], tasks: Iterable[Task]) -> None:
    """The budgets have changed. `tasks` is the whole history, and is read only for the first budgets."""
    transaction.execute("DELETE FROM tallies")
    if not (before and after):
        transaction.execute("DELETE FROM charges")
        for charge in (each for task in (tasks if after else ()) for each in charges_of(task)):
            transaction.execute(insertion("charges"), _row(charge))
    # Under a full budget nothing is written, so each waiter would add up the whole window at every look.
    tallies, now = _Tallies(transaction), transaction.now()
    charged = [None, *repositories(transaction, after, now)]
    for budget in windowed(after):
        for scope in {scope_of(budget, name) for name in charged}:
            tallies.renew(budget, scope, window_start(budget, now))


def repositories(transaction: Transaction, budgets: Sequence[Budget], now: datetime) -> set[str]:
    """Those that are charged to a budget which holds for each repository apart."""
    starts = [window_start(each, now) for each in budgets if each.repository == ANY_REPOSITORY]
    sql = "SELECT DISTINCT repository FROM charges WHERE is_out = 1 OR (is_out = 0 AND until > ?)"
    return {name for (name,) in transaction.query(sql, (min(starts),)) if name} if starts else set()


def problems(transaction: Transaction, budgets: Sequence[Budget], derived: set[Charge]) -> Iterator[str]:
    stored = {_charge(row) for row in transaction.query(_CHARGES)}
    for name in sorted({each.task for each in stored ^ derived}):
        yield f"task {name!r}: its rows in the index charges differ from its history"
    by_key, ended = {each._key: each for each in budgets}, [each for each in derived if not each.out]
    for scope, key, since, total in transaction.query("SELECT scope, budget, since, total FROM tallies"):
        counted = (weight(by_key[key], scope, each) for each in ended if each.until > _number(since))
        if key not in by_key or sum(counted) != _number(total):
            yield f"the budget {key.strip()!r}: its tally for {scope or 'all repositories'} is not the jobs' sum"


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
