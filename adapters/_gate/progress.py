"""Reports, and what an operator notes: the hold on all tasks, and quota."""

from wipgate.policy import _tasks as rules
from wipgate.policy._readiness import Reading, check_kind, new_reading
from wipgate.policy._tasks import TaskSummary, needs_head, new_hold

from .._errors import accepted
from .._files.paths import File
from .._probes.inputs import Outside, bind_file
from .._store import notes, revisions
from .._store.protocol import Store
from .changes import change_owner
from .lookup import in_force, owner_of


def report(store: Store, dispatch: str, file: File, verdict: str) -> TaskSummary:
    with store.read() as transaction:
        task = owner_of(transaction, dispatch, "dispatch")
    bound, checkout, head = bind_file(file), task.inputs.checkout, None
    if checkout and needs_head(task, dispatch, verdict) and Outside(shared=store.shared).is_here(checkout):
        from .._probes.worktree import read_worktree

        head = tree.head if (tree := read_worktree(checkout.path)) else None
    return change_owner(
        store, dispatch, lambda known, at: rules.report(known, dispatch, bound, verdict=verdict, now=at.now, head=head)
    )


def hold_all(store: Store, reason: str) -> None:
    with store.write() as transaction:
        in_force(store, transaction)
        notes.put(transaction, notes.HOLD, "", accepted(new_hold(reason, transaction.now())))


def resume_all(store: Store) -> None:
    with store.write() as transaction:
        in_force(store, transaction)
        notes.remove(transaction, notes.HOLD, "")
        transaction.announce()


def note_quota(store: Store, kind: str, remaining: float) -> Reading:
    with store.write() as transaction:
        in_force(store, transaction)
        # A started task may still run under an earlier roster.
        accepted(check_kind(kind, revisions.newest_first(transaction)))
        reading = accepted(new_reading(kind, remaining, transaction.now()))
        notes.put(transaction, notes.QUOTA, kind, reading)
        transaction.announce()
    return reading
