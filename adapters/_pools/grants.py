"""Applying the rule. Whoever changes a pool runs it, commits the grants, and then rings those concerned."""

from collections.abc import Iterable, Mapping
from itertools import filterfalse, tee

from wipgate.policy._config import PoolLimit
from wipgate.policy._leases import Presence, takes_part
from wipgate.policy._pools import RunOutcome, misfit, outcome_of_gone, pool_limits, verdicts

from .._store import revisions, runs
from .._store.protocol import Transaction
from .._store.runs import LEASE, NUMBER, STARTED, Row, run_of


def limits_in_force(transaction: Transaction) -> Mapping[str, PoolLimit]:
    return pool_limits(revisions.current(transaction))


def apply_limits(transaction: Transaction) -> None:
    """A new limit holds at once: it starts whom it can, and ends the waiters that can no longer fit."""
    limits, now = limits_in_force(transaction), transaction.now().isoformat()
    for pool in runs.busy_pools(transaction):
        for row in runs.queue(transaction, pool):
            if not row[STARTED] and misfit(limits, run_of(row)):
                runs.end(transaction, row[LEASE], row[NUMBER], RunOutcome.REFUSED, now)
                transaction.announce(row[LEASE])
        serve_thoroughly(transaction, pool, limits, now)


def serve(transaction: Transaction, pool: str, limits: Mapping[str, PoolLimit], now: str) -> bool:
    """Start whom the rule starts, and say whether any slot is held. It probes holders and those about to start."""
    holders, waiters = runs.front(transaction, pool)
    holders = [row for row in holders if not _drops_out(transaction, row, now)]
    started, _ = _grant(transaction, limits.get(pool), holders, waiters, now)
    return bool(holders or started)


def serve_thoroughly(transaction: Transaction, pool: str, limits: Mapping[str, PoolLimit], now: str) -> list[Row]:
    """Clear a pool of all its dead, start whom the rule starts, and give what is left of its queue."""
    rows = [row for row in runs.queue(transaction, pool) if not _drops_out(transaction, row, now)]
    holders, waiters = [row for row in rows if row[STARTED]], [row for row in rows if not row[STARTED]]
    started, left = _grant(transaction, limits.get(pool), holders, waiters, now)
    return holders + [(*row[:STARTED], now) if row[NUMBER] in started else row for row in left]


def is_overdue(transaction: Transaction, pool: str) -> bool:
    """Whether a waiter could start: one that was passed over while it was away, and is back."""
    starting = _starting(limits_in_force(transaction).get(pool), *runs.front(transaction, pool))
    return any(transaction.presence(row[LEASE]) is not Presence.AWAY for row in starting)


def _grant(
    transaction: Transaction, limit: PoolLimit | None, holders: list[Row], waiters: Iterable[Row], now: str
) -> tuple[set[int], Iterable[Row]]:
    """The numbers of the runs that it has started, and the waiters that it did not find dead."""
    while True:
        waiters, judged = tee(waiters)
        if not (starting := _starting(limit, holders, judged)):
            return set(), waiters
        if not (dead := {row for row in starting if _drops_out(transaction, row, now)}):
            break
        waiters = filterfalse(dead.__contains__, waiters)
    for row in starting:
        runs.start(transaction, row[NUMBER], now)
        transaction.announce(row[LEASE])
    started = {row[NUMBER] for row in starting}
    waiters, rung = tee(waiters)
    _ring_new_watchers(transaction, rung, started)
    return started, waiters


def _starting(limit: PoolLimit | None, holders: list[Row], waiters: Iterable[Row]) -> list[Row]:
    if limit is None:
        return []
    judged, rows = tee(waiters)
    found = verdicts(limit, map(run_of, holders), map(run_of, judged), until_blocked=True)
    return [row for (_, reason), row in zip(found, rows, strict=False) if reason is None]


def _drops_out(transaction: Transaction, row: Row, now: str) -> bool:
    """Whether the rule leaves it out. One that is gone for good is ended."""
    if (presence := transaction.presence(row[LEASE])) is Presence.GONE:
        *_, cancelling = runs.state(transaction, row[NUMBER], row[LEASE])
        runs.end(transaction, row[LEASE], row[NUMBER], outcome_of_gone(cancelling=cancelling), now)
        transaction.forget_lease(row[LEASE])
    return not takes_part(presence, holds=bool(row[STARTED]))


def _ring_new_watchers(transaction: Transaction, waiters: Iterable[Row], started: set[int]) -> None:
    """The first waiter watches the holders, and every other its predecessor. Tell those for whom that has changed."""
    changed, left = True, len(started)
    for row in waiters:
        if row[NUMBER] in started:
            changed, left = True, left - 1
        elif changed:
            transaction.announce(row[LEASE])
            changed = False
            if not left:
                return
