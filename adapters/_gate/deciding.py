"""The view of capacity. It stands apart from the other views, so that asking for it imports few rules."""

from datetime import datetime
from functools import partial

from wipgate.policy import Decision, decide_capacity
from wipgate.policy._tasks import Allowance, Task, place, revision_of, standing, with_allowance

from .._errors import accepted
from .._store import counts, notes, revisions
from .._store.protocol import Store
from .lookup import in_force, stored_task, unknown_task


def read_decision(store: Store, name: str, repository: str | None, now: datetime | None) -> Decision:
    with store.read() as transaction:
        revision = in_force(store, transaction)
        task = accepted(place(stored_task(transaction, name) or Task(name), repository))
        if task.repository is None and not standing(task):
            raise unknown_task(name)
        limits = revisions.load(transaction, revision_of(task, revision)).backpressure
        limits = with_allowance(limits, notes.Notes(transaction).all(Allowance).get(name))
        when = now or transaction.now()
        decide = partial(decide_capacity, backpressure=limits, task=name, repository=task.repository, now=when)
        (in_flight := counts.Reader(transaction)).load(task, decide)
        return decide(in_flight.snapshot)
