"""Runs that hold or wait for real slots, on real leases, without a thread or a process for each."""

from contextlib import contextmanager

from wipgate.adapters._pools.ticket import arrive
from wipgate.adapters._store.location import open_store
from wipgate.policy._pools.outcomes import RunOutcome
from wipgate.policy._pools.record import Subject
from wipgate.policy.pools import Run


@contextmanager
def arrivals(location, clock=None):
    """Gives `join(pool, repository, ...)`, which returns a ticket. `end(ticket)` ends one early."""
    store, tickets = open_store(location, clock), []

    def join(pool, repository, lane=None, weight=1, **subject):
        run = Run("", pool, repository, lane=lane or subject.get("branch"), weight=weight)
        tickets.append(arrive(store, lambda _: (run, Subject(**subject)), create=True))
        return tickets[-1]

    def end(ticket, outcome="succeeded", status=None):
        tickets.remove(ticket)
        ticket.leave(RunOutcome(outcome), status)

    try:
        yield join, end
    finally:
        for ticket in tickets:
            ticket.lease.release()
        store.close()
