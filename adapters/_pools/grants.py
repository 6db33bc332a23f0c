"""What is done to a pool from outside its runs: a change of limits, and cancelling."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from attrs import frozen

from wipgate.policy import _pools as rules
from wipgate.policy._config import PoolLimit
from wipgate.policy._leases import ProcessId
from wipgate.policy._log import EventKind, News
from wipgate.policy._pools import Pool, Run, RunOutcome
from wipgate.policy._readiness import Liveness
from wipgate.policy._wire import Versioned

from .._errors import StoreError
from .._store import events, revisions, runs
from .._store.protocol import Store, Transaction
from .._store.runs import Processes


@frozen
class Cancellation(Versioned):
    """What `Pools.cancel` did.

    Attributes:
        run: The run's id.
        outcome: How it ended; None while it has only been asked to end, and still holds its slot.
    """

    run: str
    outcome: RunOutcome | None


# Stands in a waiter's record until it wakes and claims its slot.
UNCLAIMED = Processes(ProcessId("", 0, 0.0), ProcessId("", 0, 0.0))
_STAND_IN = "-cancel"


def limits_in_force(transaction: Transaction) -> Mapping[str, PoolLimit]:
    return rules.pool_limits(revisions.current(transaction))


def read_pool(transaction: Transaction, name: str, *, whole: bool = True) -> Pool:
    return runs.read_pool(transaction, name, limits_in_force(transaction), whole=whole)


def apply_limits(transaction: Transaction) -> None:
    for name in runs.busy_pools(transaction):
        runs.apply(transaction, rules.change_limits(read_pool(transaction, name)))


def cancel(store: Store, id: str) -> Cancellation:
    number = runs.run_number(id)
    with store.write() as transaction:
        record, lease = runs.known(transaction, id)
        if record.outcome is None and not record.cancelling:
            news = News(
                EventKind.CANCELLED, {"run": record.run.id, "pool": record.run.pool}, repository=record.run.repository
            )
            events.append(transaction, [news], store.actor.label())
        noted = None if record.outcome else runs.processes(transaction, id)
        pool = read_pool(transaction, record.run.pool)
        runs.apply(transaction, rules.cancel(pool, lease, claimed=noted != UNCLAIMED))
        _, outcome, _ = runs.state(transaction, number, lease)
    if outcome is None and noted is not None and _STAND_IN not in lease:
        outcome = _end_unattended(store, record.run, lease, noted)
    return Cancellation(record.run.id, outcome)


def _end_unattended(store: Store, run: Run, lease: str, processes: Processes) -> RunOutcome | None:
    """A wrapper ends its own command. If it was killed or is stopped, nobody else would."""
    from .._system.processes import end_all, liveness

    if (wrapper := liveness(processes.wrapper)) not in (Liveness.GONE, Liveness.SUSPENDED):
        return None
    number, all_gone = runs.run_number(run.id), None
    with ExitStack() as stack:
        # The run's lease may go before the last of its processes does, so one of ours holds the slot meanwhile.
        if wrapper is Liveness.GONE:
            stand_in = f"{lease}{_STAND_IN}{os.urandom(4).hex()}"
            with suppress(StoreError), store.write(durable=False) as transaction:
                stack.callback(store.lease(stand_in).release)
                runs.set_lease(transaction, number, stand_in)
        try:
            all_gone = end_all(processes.command, lease)
        finally:
            with store.write(durable=False) as transaction:
                runs.set_lease(transaction, number, lease)
                if all_gone:
                    runs.apply(transaction, rules.end_gone(read_pool(transaction, run.pool), lease))
                _, outcome, _ = runs.state(transaction, number, lease)
    return outcome
