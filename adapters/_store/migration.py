"""Bringing an older store to the present format, within one write. Each kind of store changes its own tables."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from wipgate.policy._leases import ProcessId
from wipgate.policy._log import rebuilt_events
from wipgate.policy._readiness import Liveness
from wipgate.policy._tasks import Task

from .._errors import StoreError
from .._messages.text import first_few
from .._system.processes import liveness
from . import events, indexes, queue, runs, tasks
from .protocol import Transaction
from .schema import LATER_TABLES, insertion, outdated_in

NAMES_SHOWN = 10

# A job or a run in words, its lease, and its process if that is noted.
_Unended = tuple[str, str, ProcessId | None]


def require_nothing_alive(transaction: Transaction, version: int, location: str) -> None:
    """The older release cannot write to the new format, so the end of a job or a run of its own would be lost."""
    alive = []
    for name, lease, process in (*(_jobs(transaction) if version > 1 else ()), *_runs(transaction)):
        # On a server, a command may outlast the connection that holds its lease.
        if process and liveness(process) in (Liveness.RUNNING, Liveness.SUSPENDED):
            alive.append(f"{name} (process {process.pid})")
        elif transaction.is_leased(lease) is not False:
            alive.append(name)
    if alive:
        raise StoreError(
            "store_in_use",
            f"The store {location} must be migrated before this version can write to it, but an older wipgate still "
            f"runs {first_few(alive, NAMES_SHOWN)}. Let them end, or end their processes, and try again. One Ctrl-C or "
            "SIGTERM makes `wipgate work` finish its jobs and take no more; a second stops them.",
        )


def _jobs(transaction: Transaction) -> Iterator[_Unended]:
    for job in sorted(queue.attended(transaction)):
        process = None
        with suppress(StoreError):
            task = tasks.find(transaction, job.task)
            if task and (dispatch := task.dispatch(job.dispatch)) and (attendance := dispatch.attendance):
                process = attendance.command or attendance.wrapper
        yield f"the job {job.dispatch} of {job.task}", job.lease, process


def _runs(transaction: Transaction) -> Iterator[_Unended]:
    for record, lease in runs.unfinished(transaction):
        run, noted = record.run, runs.processes(transaction, record.run.id)
        yield f"the run {run.id} of {run.repository} in the pool {run.pool}", lease, noted.command if noted else None


def fill_new_tables(transaction: Transaction, version: int) -> None:
    """Format 1 had no log, and few indexes. Both follow from the tasks' records."""
    refill(transaction, {*outdated_in(version), *(LATER_TABLES if version == 1 else ())})
    if version > 1:
        return
    past = (event for task in _readable_tasks(transaction) for event in rebuilt_events(task))
    # The sort is stable, so the same records always give the same numbers.
    log = sorted((events.row_of(event, event.at, None) for event in past), key=lambda row: row[0])
    for number, row in enumerate(log, 1):
        transaction.execute(insertion("events"), (number, *row))


def refill(transaction: Transaction, tables: Collection[str]) -> dict[str, int]:
    """Work out the indexes among these tables anew, and give the count of each one's rows."""
    derived = indexes.derive(_readable_tasks(transaction)) if tables else {}
    counts = {table: len(rows) for table, rows in derived.items() if table in tables}
    for table in counts:
        transaction.execute(f"DELETE FROM {table}")
        for row in derived[table]:
            transaction.execute(insertion(table), row)
    return counts


def _readable_tasks(transaction: Transaction) -> Iterator[Task]:
    """One damaged record must not shut the whole store. `check` goes on naming it."""
    for name, *_, record in tasks.all_rows(transaction):
        with suppress(StoreError):
            yield tasks.read(name, record)
