"""A run that is asked for by the command of another."""

import os

from wipgate.policy._pools import Entry, waits_for_ancestors

from .._store.protocol import Transaction
from .._system.marks import marks_in
from .grants import UNCLAIMED, noted_processes, read_pool


def blocking_ancestors(transaction: Transaction, run: Entry) -> list[str] | None:
    """The ids of the holders around this process, if only they could end the run's wait. None if there are none."""
    pool = read_pool(transaction, run.pool, whole=False)
    if not (ancestors := {each.lease for each in pool.holders if _contains_caller(transaction, each)}):
        return None
    return [each.id for each in waits_for_ancestors(pool, run.lease, ancestors)]


def _contains_caller(transaction: Transaction, holder: Entry) -> bool:
    """The tree decides, since a command does not wait for what it has detached. Without one, the mark does."""
    if (noted := noted_processes(transaction, holder.id)) and noted != UNCLAIMED:
        from .._system.processes import contains_caller

        if (contains := contains_caller(noted.command)) is not None:
            return contains
    return holder.lease in marks_in(os.environ)
