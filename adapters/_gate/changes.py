"""One rule applied to one task, in one transaction."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from returns.result import Result

from wipgate.policy import Refusal
from wipgate.policy._tasks import Task, TaskSummary, summarize

from .._errors import accepted
from .._store import revisions, tasks
from .._store.protocol import OneTask, Store, Transaction
from .lookup import in_force, known_task, owner_of, owner_query, stored_task, task_query


class Occasion(NamedTuple):
    """What a rule may need beside the task. `revision` is the one in force."""

    now: datetime
    revision: int
    transaction: Transaction


Rule = Callable[[Task, Occasion], Result[Task, Refusal]]


def change_known(store: Store, name: str, rule: Rule, *, winding_down: bool = False) -> TaskSummary:
    """With `winding_down`, the rule must raise no count, since a start may be counting at the same moment."""
    only = OneTask(task_query(name), winding_down)
    return _change(store, only, lambda transaction: known_task(transaction, name), rule)


def change_owner(
    store: Store, id: str, rule: Rule, kind: str = "dispatch", *, winding_down: bool = False
) -> TaskSummary:
    only = OneTask(owner_query(id), winding_down)
    return _change(store, only, lambda transaction: owner_of(transaction, id, kind), rule)


def change_or_add(store: Store, name: str, rule: Rule) -> TaskSummary:
    only = OneTask(task_query(name))
    return _change(store, only, lambda transaction: stored_task(transaction, name), rule, new_name=name)


def _change(
    store: Store, only: OneTask, find: Callable[[Transaction], Task | None], rule: Rule, *, new_name: str = ""
) -> TaskSummary:
    with store.write(reading=[revisions.IN_FORCE], only=only) as transaction:
        revision = in_force(store, transaction)
        before = find(transaction)
        after = accepted(rule(before or Task(new_name), Occasion(transaction.now(), revision, transaction)))
        tasks.save(transaction, before, after)
    return summarize(after)
