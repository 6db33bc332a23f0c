"""`check`: compare every index with the records."""

from collections.abc import Iterator

from wipgate.policy._tasks import Audit, task_problems

from .._errors import StoreError
from .._store import events, indexes, notes, revisions, runs, tasks
from .._store.protocol import Store, Transaction
from .._store.schema import LAYOUT


def audit(store: Store) -> Audit:
    problems = [f"the database: {line}" for line in store.verify()]
    with store.read() as transaction:
        numbers = revisions.numbers(transaction)
        unreadable = [number for number in numbers if revisions.find(transaction, number) is None]
        problems += [f"configuration revision {number}: it cannot be read" for number in unreadable]
        count, found = _check_tasks(transaction, numbers)
        problems += found
        for check in (_check_notes, _check_runs, _check_log):
            try:
                problems += check(transaction)
            except StoreError as error:
                problems.append(str(error))
    return Audit(count, tuple(problems))


def _check_tasks(transaction: Transaction, revisions: list[int]) -> tuple[int, list[str]]:
    count, problems, damaged = 0, [], set()
    differing = {table: indexes.all_rows(transaction, table) for table in indexes.ROWS}
    for name, repository, standing, is_open, record in tasks.all_rows(transaction):
        count += 1
        try:
            task = tasks.read(name, record)
        except StoreError:
            damaged.add(name)
            found = ["its record cannot be read"]
        else:
            found = list(task_problems(task, (name, repository, standing, bool(is_open)), revisions))
            for table, rows in differing.items():
                rows ^= set(indexes.ROWS[table](task))
        problems += [f"task {name!r}: {problem}" for problem in found]
    for table, rows in differing.items():
        names = {row[LAYOUT[table].columns.index("task")] for row in rows} - damaged
        problems += [
            f"task {name!r}: the index of its {table} differs from its history" for name in sorted(names, key=str)
        ]
    return count, problems


def _check_notes(transaction: Transaction) -> list[str]:
    for cls in notes.KINDS:
        notes.Notes(transaction).all(cls)
    return []


def _check_runs(transaction: Transaction) -> list[str]:
    for _ in runs.history(transaction):
        pass
    return []


def _check_log(transaction: Transaction) -> Iterator[str]:
    last = 0
    for event in events.history(transaction):
        if event.seq != last + 1:
            yield f"the log: the events from {last + 1} to {event.seq - 1} are missing"
        last = event.seq
