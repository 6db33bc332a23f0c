"""What an operator sets for the whole factory: the configuration, the hold on all tasks, and quota."""

from collections.abc import Sequence

from wipgate.policy._config import Revision, revise
from wipgate.policy._readiness import Reading, check_kind, new_reading
from wipgate.policy._tasks import Hold, new_hold
from wipgate.policy._update import Update

from .._errors import accepted
from .._files.config import Source, load_together
from .._pools.grants import apply_limits
from .._store import notes, revisions
from .._store.protocol import Store, Transaction
from .lookup import in_force
from .writing import save


def configure(store: Store, sources: Sequence[Source], *, allow_removal: bool) -> Revision:
    config = load_together(sources)
    with store.write(create=True) as transaction:
        number = revisions.in_force(transaction)
        current = revisions.load(transaction, number) if number else None
        revision = accepted(revise(number, current, config, allow_removal=allow_removal))
        if revision.revision != number:
            save(transaction, Update(str(revision.revision), current, config))
            apply_limits(transaction)
    return revision


def hold_all(store: Store, reason: str) -> None:
    with store.write() as transaction:
        in_force(store, transaction)
        save(transaction, Update("", _hold_on_all(transaction), accepted(new_hold(reason, transaction.now()))))


def resume_all(store: Store) -> None:
    with store.write() as transaction:
        in_force(store, transaction)
        save(transaction, Update("", _hold_on_all(transaction), None))


def _hold_on_all(transaction: Transaction) -> Hold | None:
    return notes.Notes(transaction).all(notes.HOLD, Hold).get("")


def note_quota(store: Store, kind: str, remaining: float) -> Reading:
    with store.write() as transaction:
        in_force(store, transaction)
        # A started task may still run under an earlier roster.
        accepted(check_kind(kind, revisions.newest_first(transaction)))
        reading = accepted(new_reading(kind, remaining, transaction.now()))
        save(transaction, Update(kind, None, reading))
    return reading
