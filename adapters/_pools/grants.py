"""What is done to a pool from outside its runs: a change of limits, and cancelling."""

from collections.abc import Mapping

from attrs import frozen

from wipgate.policy import _pools as rules
from wipgate.policy._config import Config, PoolLimit
from wipgate.policy._pools import Pool, RunOutcome
from wipgate.policy._readiness import Liveness, ProcessId
from wipgate.policy._wire import Versioned

from .._store import revisions, runs
from .._store.protocol import Store, Transaction
from .._store.records import decode

_last: tuple[Config, Mapping[str, PoolLimit]] | None = None


@frozen
class Cancellation(Versioned):
    """What `Pools.cancel` did.

    Attributes:
        run: The run's id.
        outcome: How it ended; None while it has only been asked to end, and still holds its slot.
    """

    run: str
    outcome: RunOutcome | None


@frozen
class Processes:
    """A run's command, and the `wipgate run` around it."""

    wrapper: ProcessId
    command: ProcessId


def limits_in_force(transaction: Transaction) -> Mapping[str, PoolLimit]:
    """A revision is parsed once, so its limits need be worked out only once too: each slot asks twice."""
    global _last
    config, known = revisions.current(transaction), _last
    if known is None or known[0] is not config:
        _last = known = config, rules.pool_limits(config)
    return known[1]


def read_pool(transaction: Transaction, name: str, *, whole: bool = True) -> Pool:
    return runs.read_pool(transaction, name, limits_in_force(transaction), whole=whole)


def apply_limits(transaction: Transaction) -> None:
    for name in runs.busy_pools(transaction):
        runs.apply(transaction, rules.change_limits(read_pool(transaction, name)))


def cancel(store: Store, id: str) -> Cancellation:
    number = runs.run_number(id)
    with store.write(durable=False) as transaction:
        record, lease = runs.known(transaction, id)
        runs.apply(transaction, rules.cancel(read_pool(transaction, record.run.pool), lease))
        _, outcome, _ = runs.state(transaction, number, lease)
        noted = runs.processes(transaction, number)
    if outcome is None and noted is not None and _end_orphan(decode(noted, Processes, f"the run {id}")):
        with store.write(durable=False) as transaction:
            runs.apply(transaction, rules.end_gone(read_pool(transaction, record.run.pool), lease))
            _, outcome, _ = runs.state(transaction, number, lease)
    return Cancellation(record.run.id, outcome)


def _end_orphan(processes: Processes) -> bool:
    """A wrapper ends its own command. If it was killed, nobody else would.

    True once the command is gone, even if something that it left behind still has the lease.
    """
    from .._system.processes import end_tree, liveness

    if liveness(processes.wrapper) is not Liveness.GONE or (command := liveness(processes.command)) is None:
        return False
    return command is Liveness.GONE or end_tree(processes.command.pid)
