"""Finding what a call names, or saying clearly that it is not there."""

import os
import time
from collections.abc import Sequence

from wipgate.policy._names import name_problem, task_name
from wipgate.policy._refusal import shown
from wipgate.policy._tasks import Task

from .._errors import InputError, StoreError, accepted, not_configured
from .._store import revisions, tasks
from .._store.protocol import NEEDS_MIGRATION, Query, Store, Transaction


def new_id(prefix: str) -> str:
    """Unique without coordination, and in rough order of time, which keeps an index of them compact."""
    return f"{prefix}-{int(time.time()):x}{os.urandom(6).hex()}"


def make_readable(store: Store) -> None:
    """For a write that begins with a read. It migrates a store that is too old to be read, as any other write does."""
    try:
        with store.read():
            pass
    except StoreError as error:
        if error.code != NEEDS_MIGRATION:
            raise
        with store.write():
            pass


def in_force(store: Store, transaction: Transaction) -> int:
    """The revision in force. A store with none is refused, so that a mistyped path never means "no limits"."""
    if not (number := revisions.in_force(transaction)):
        raise not_configured(store.location)
    return number


def task_query(name: str) -> Query:
    return tasks.by_name(accepted(task_name(name)))


def owner_query(id: str | None) -> Query:
    return tasks.by_handle("" if name_problem(id) else str(id))


def stored_task(transaction: Transaction, name: str) -> Task | None:
    return tasks.find(transaction, accepted(task_name(name)))


def known_task(transaction: Transaction, name: str) -> Task:
    if (task := stored_task(transaction, name)) is None:
        raise unknown_task(name, "Check its name, or admit it first.")
    return task


def unknown_among(store: Store, names: Sequence[str]) -> list[str]:
    with store.read() as transaction:
        return [name for name in dict.fromkeys(names) if stored_task(transaction, name) is None]


def unknown_task(name: str, way_out: str = "Name its repository.") -> InputError:
    return InputError("unknown_task", f"The task {shown(name)} is not known. {way_out}")


def owner_of(transaction: Transaction, id: str | None, kind: str) -> Task:
    """The task of a dispatch or an enrollment."""
    if name_problem(id) or (task := tasks.find_by_handle(transaction, str(id))) is None:
        raise InputError(
            f"unknown_{kind}", f"There is no {kind} {shown(id)} in this store. wipgate show TASK lists a task's."
        )
    return task
