"""`check`: compare every index with the records."""

from wipgate.policy._readiness import ExecutorRecord, Reading
from wipgate.policy._tasks import Audit, Hold, task_problems

from .._errors import StoreError
from .._store import notes, revisions, runs, tasks
from .._store.protocol import Store, Transaction


def audit(store: Store) -> Audit:
    problems = [f"the database: {line}" for line in store.verify()]
    count = 0
    with store.read() as transaction:
        numbers = revisions.numbers(transaction)
        unreadable = [number for number in numbers if revisions.find(transaction, number) is None]
        problems += [f"configuration revision {number}: it cannot be read" for number in unreadable]
        handles = tasks.all_handles(transaction)
        for name, repository, standing, is_open, record in tasks.all_rows(transaction):
            count += 1
            found_by = handles.pop(name, [])
            try:
                task = tasks.read(name, record)
            except StoreError:
                found = ["its record cannot be read"]
            else:
                found = list(task_problems(task, (name, repository, standing, bool(is_open)), found_by, numbers))
            problems += [f"task {name!r}: {problem}" for problem in found]
        for read in (_read_notes, _read_runs):
            try:
                read(transaction)
            except StoreError as error:
                problems.append(str(error))
    problems += [f"task {name!r}: it has dispatches or enrollments, but no record" for name in handles]
    return Audit(count, tuple(problems))


def _read_notes(transaction: Transaction) -> None:
    noted = notes.Notes(transaction)
    for kind, cls in ((notes.HOLD, Hold), (notes.QUOTA, Reading), (notes.EXECUTOR, ExecutorRecord)):
        noted.all(kind, cls)


def _read_runs(transaction: Transaction) -> None:
    for _ in runs.history(transaction):
        pass
