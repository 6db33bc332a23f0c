"""The one way by which tasks, holds, capacity exceptions, quota and the configuration are written."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from attrs import evolve
from returns.result import Result

from wipgate.policy import Config, Refusal
from wipgate.policy._budgets import budgets_of
from wipgate.policy._config import max_rounds_of
from wipgate.policy._tasks import Task, TaskSummary, must_stop, summarize
from wipgate.policy._update import Update

from .._errors import accepted
from .._store import charges, events, notes, revisions, tasks
from .._store.protocol import OneTask, Store, Transaction
from .lookup import in_force, known_task, owner_of, owner_query, stored_task, task_query


class Context(NamedTuple):
    """What a rule may need beside the task. `revision` is the one in force."""

    now: datetime
    revision: int
    transaction: Transaction

    def max_rounds(self, task: Task) -> int:
        return max_rounds_of(revisions.find_in_force(self.transaction), task.repository)


Rule = Callable[[Task, Context], Result[Task, Refusal]]


def save(store: Store, transaction: Transaction, update: Update[object], *, quietly: bool = False) -> None:
    """Write what a rule has decided, with its events, and wake those who wait. A repeat does none of that.

    What a running job streams is saved `quietly`: with no event, and so with no waking. Its end tells the sum.
    """
    if update.before == update.after:
        return
    transaction.take_turn()
    match update:
        case Update(_, Task() | None as before, Task() as after):
            tasks.put(transaction, before, after)
            if budgets_of(revisions.find_in_force(transaction)):
                charges.update(transaction, before, after)
            _tell_wrappers(transaction, before, after)
        case Update(number, Config() | None as replaced, Config() as config):
            revisions.add(transaction, int(number), config)
            if bool(budgets_of(replaced)) != bool(budgets_of(config)):
                history = (tasks.read(name, record) for name, *_, record in tasks.all_rows(transaction))
                charges.replace_all(transaction, history if budgets_of(config) else ())
        case Update(name, before, None):
            notes.remove(transaction, name, type(before))
        case Update(name, _, after):
            notes.put(transaction, name, after)
    if not quietly:
        events.tell(transaction, update, store.actor)


def _tell_wrappers(transaction: Transaction, before: Task | None, after: Task) -> None:
    for was in before.live if before else ():
        if (attended := was.attended) and attended.lease and must_stop(after, after.dispatch(was.id) or was):
            transaction.announce(attended.lease)


def rewrite(
    store: Store, name: str, change: Callable[[Task, Transaction], Task], *, quietly: bool = False
) -> tuple[Task, Task]:
    """The task before and after a change that cannot be refused. That may read other tasks, so all are locked."""
    with store.write() as transaction:
        after = change(before := known_task(transaction, name), transaction)
        save(store, transaction, Update(name, before, after), quietly=quietly)
    return before, after


def with_arrival(transaction: Transaction, before: Task, after: Task) -> Task:
    """A task that has begun a life joins the end of the queue."""
    is_new = after.admissions[:1] != before.admissions[:1]
    return evolve(after, arrival=events.last_number(transaction) + 1) if is_new else after


def change_known(store: Store, name: str, rule: Rule, *, winding_down: bool = False) -> TaskSummary:
    """With `winding_down`, the rule must raise no count, since a start may be counting at the same moment."""
    only = OneTask(task_query(name), winding_down)
    return _change(store, only, lambda transaction: known_task(transaction, name), rule)


def change_owner(
    store: Store, id: str | None, rule: Rule, kind: str = "dispatch", *, winding_down: bool = False
) -> TaskSummary:
    """Change the task that has this dispatch or enrollment."""
    only = OneTask(owner_query(id), winding_down)
    return _change(store, only, lambda transaction: owner_of(transaction, id, kind), rule)


def change_or_add(store: Store, name: str, rule: Rule) -> TaskSummary:
    only = OneTask(task_query(name))
    return _change(store, only, lambda transaction: stored_task(transaction, name), rule, new_name=name)


def _change(
    store: Store, only: OneTask, find: Callable[[Transaction], Task | None], rule: Rule, *, new_name: str = ""
) -> TaskSummary:
    with store.write(reading=[revisions.NEWEST], only=only) as transaction:
        revision = in_force(store, transaction)
        before = find(transaction)
        after = accepted(rule(before or Task(new_name), Context(transaction.now(), revision, transaction)))
        save(store, transaction, Update(after.name, before, after))
    return summarize(after)
