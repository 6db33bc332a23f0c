from attrs import frozen

from wipgate.policy._leases import Presence
from wipgate.policy._pools import RunOutcome
from wipgate.policy._readiness import ProcessId
from wipgate.policy._wire import Versioned

from .._store import runs
from .._store.protocol import Store
from .._store.records import decode
from .grants import limits_in_force, serve


@frozen
class Cancellation(Versioned):
    """`outcome` is None while the run, which has been asked to end, still holds its slot."""

    run: str
    outcome: RunOutcome | None


@frozen
class Processes:
    """A run's command, and the `wipgate run` around it."""

    wrapper: ProcessId
    command: ProcessId


def cancel(store: Store, id: str) -> Cancellation:
    number = runs.run_number(id)
    with store.write(durable=False) as transaction:
        record, lease = runs.known(transaction, id)
        now = transaction.now().isoformat()
        if record.started_at is None:
            runs.end(transaction, lease, number, RunOutcome.CANCELLED, now)
        elif record.ended_at is None and transaction.presence(lease) is not Presence.GONE:
            runs.ask_to_cancel(transaction, number)
        transaction.announce(lease)
        serve(transaction, record.run.pool, limits_in_force(transaction), now)
        _, outcome, _ = runs.state(transaction, number, lease)
        noted = runs.processes(transaction, number)
    if outcome is None and noted is not None and _end_orphan(decode(noted, Processes, f"the run {id}")):
        with store.write(durable=False) as transaction:
            now = transaction.now().isoformat()
            runs.end(transaction, lease, number, RunOutcome.CANCELLED, now)
            transaction.forget_lease(lease)
            serve(transaction, record.run.pool, limits_in_force(transaction), now)
            _, outcome, _ = runs.state(transaction, number, lease)
    return Cancellation(record.run.id, None if outcome is None else RunOutcome(outcome))


def _end_orphan(processes: Processes) -> bool:
    """A wrapper ends its own command. If it was killed, nobody else would.

    True once the command is gone, even if something that it left behind still has the lease.
    """
    from wipgate.policy._readiness import Liveness

    from .._system.processes import end_tree, liveness

    if liveness(processes.wrapper) is not Liveness.GONE or (command := liveness(processes.command)) is None:
        return False
    return command is Liveness.GONE or end_tree(processes.command.pid)
