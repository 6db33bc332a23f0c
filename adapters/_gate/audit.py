"""`check`: compare every index with the records."""

from collections.abc import Iterator

from wipgate.policy import Config
from wipgate.policy._budgets import Charge, budgets_of, charges_of
from wipgate.policy._tasks import Audit, Task, task_problems

from .._errors import StoreError
from .._store import charges, events, indexes, notes, queue, revisions, runs, tasks
from .._store.protocol import Store, Transaction
from .._store.schema import LAYOUT, outdated_in

_UNREADABLE = "its record cannot be read"


def audit(store: Store) -> Audit:
    problems = [f"the database: {line}" for line in store.verify()]
    with store.read() as transaction:
        numbers = revisions.numbers(transaction)
        unreadable = [number for number in numbers if revisions.find(transaction, number) is None]
        problems += [f"configuration revision {number}: it cannot be read" for number in unreadable]
        count, found = _check_tasks(transaction, numbers, revisions.find_in_force(transaction))
        problems += found
        for check in (_check_notes, _check_runs, _check_log):
            try:
                problems += check(transaction)
            except StoreError as error:
                problems.append(str(error))
    return Audit(count, tuple(problems))


def _check_tasks(transaction: Transaction, revisions: list[int], config: Config | None) -> tuple[int, list[str]]:
    found: dict[str, list[str]] = {}
    budgets, charged = budgets_of(config), set[Charge]()

    def readable() -> Iterator[Task]:
        for name, repository, standing, is_open, record in tasks.all_rows(transaction):
            try:
                yield (task := tasks.read(name, record))
            except StoreError:
                found[name] = [_UNREADABLE]
            else:
                charged.update(charges_of(task) if budgets else ())
                found[name] = list(task_problems(task, (name, repository, standing, bool(is_open)), revisions))

    derived = indexes.derive(readable())
    count, starts = len(found), queue.last_starts(transaction)
    # A task that has moved away leaves its repository's last start behind.
    late = sorted(name for name, at in derived.pop("repositories") if name not in starts or starts[name] < at)
    for table, rows in derived.items():
        if table in outdated_in(transaction.format):
            continue
        for name in {row[LAYOUT[table].columns.index("task")] for row in rows ^ indexes.all_rows(transaction, table)}:
            if _UNREADABLE not in found.setdefault(name, []):
                found[name].append(f"its rows in the index {table} differ from its history")
    problems = [f"task {name!r}: {problem}" for name, of_task in found.items() for problem in of_task]
    try:
        problems += charges.problems(transaction, charged)
    except StoreError as error:
        problems.append(str(error))
    return count, problems + [f"repository {name}: its last start is not noted" for name in late]


def _check_notes(transaction: Transaction) -> list[str]:
    for cls in notes.classes():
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
