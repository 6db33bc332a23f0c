"""A run that is asked for within another's command or block."""

import os
from collections.abc import Collection

from wipgate.policy._pools import Entry, waits_for_ancestors

from .._store import runs
from .._store.protocol import Transaction
from .._system.marks import marks_in
from .grants import UNCLAIMED, read_pool


def blocking_ancestors(transaction: Transaction, run: Entry, enclosing: Collection[str]) -> list[str] | None:
    """The ids of the holders around the caller, if only they could end the run's wait. None if there are none."""
    pool = read_pool(transaction, run.pool, whole=False)
    ancestors = {each.lease for each in pool.holders if each.lease in enclosing or _contains_caller(transaction, each)}
    if not ancestors:
        return None
    return [each.id for each in waits_for_ancestors(pool, run.lease, ancestors)]


def _contains_caller(transaction: Transaction, holder: Entry) -> bool:
    """The tree decides, since a command does not wait for what it has detached. Without one, the mark does."""
    if (noted := runs.processes(transaction, holder.id)) and noted != UNCLAIMED:
        from .._system.processes import contains_caller

        if (contains := contains_caller(noted.command)) is not None:
            return contains
    return holder.lease in marks_in(os.environ)
