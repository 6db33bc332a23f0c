"""Reserving and launching: read files and git, then decide and write under the owner lock."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from returns.result import Result, Success

from wipgate.policy import Refusal
from wipgate.policy import _readiness as readiness
from wipgate.policy import _tasks as rules
from wipgate.policy._readiness import Facts
from wipgate.policy._tasks import Attendance, Delivery, Link, Step, Task, confirm, link
from wipgate.policy._update import Update

from .._errors import MustWait, NothingToStart, accepted
from .._probes.inputs import Probes
from .._store.protocol import OneTask, Query, Store, Transaction
from .._store.waiting import Seen, ask, seconds_until
from .capturing import task_to_start
from .facts import FACT_QUERIES, Stored
from .lookup import in_force, new_id, owner_of, owner_query, task_query
from .writing import change_owner, save

LATE_SECONDS = 0.1


def start(
    store: Store,
    name: str,
    repository: str | None,
    generation: int | None,
    linked: Link,
    seconds_max: float | None,
    attend: Callable[[], Attendance] | None = None,
    **job: Any,
) -> Step:
    """`job` has the role, the round and `replan`, as the rule takes them. `attend` is called if one is reserved."""

    def find(transaction: Transaction, revision: int, now: datetime) -> tuple[Task | None, Task]:
        return task_to_start(transaction, name, repository, revision, now)

    def rule(task: Task, facts: Facts, revision: int) -> Result[tuple[Task, Step], Refusal]:
        task = accepted(link(task, branch=linked.branch, pull_request=linked.pull_request))
        task, step = accepted(readiness.start(task, facts, dispatch=new_id("d"), revision=revision, **job))
        if step and (attend or seconds_max is not None):
            deadline = rules.deadline_of(seconds_max, facts.now)
            task = rules.attend(task, attend() if attend else None, deadline, Delivery.RESERVED)
        return Success((task, step))

    return _decide(store, Probes(shared=store.shared), task_query(name), find, rule, generation)


def launch(store: Store, dispatch: str | None, *, worker: str | None) -> Step:
    def find(transaction: Transaction, *_: object) -> tuple[Task, Task]:
        task = owner_of(transaction, dispatch, "dispatch")
        return task, task

    def rule(task: Task, facts: Facts, _: int) -> Result[tuple[Task, Step], Refusal]:
        return readiness.launch(task, facts, str(dispatch), worker=worker)

    return _decide(store, Probes(shared=store.shared, ask_controller=False), owner_query(dispatch), find, rule, None)


def prepared(step: Step) -> Step:
    """The step, if it has a job to send."""
    if step:
        return step
    from .._messages.tasks import describe_refusal

    raise (MustWait if step.must_wait else NothingToStart)(str(step.reason), describe_refusal(step), step)


def confirm_sent(store: Store, dispatch: str) -> None:
    change_owner(store, dispatch, lambda task, at: confirm(task, dispatch, now=at.now), winding_down=True)


def look_at(attempt: Callable[[], Step]) -> Seen[Step]:
    """An attempt to start, as the look of one who may wait."""
    if not (step := attempt()).must_wait:
        return Seen(step)
    # The store's clock may be behind ours, or stand still in a test.
    return Seen(step, seconds_until([step.retry_at], datetime.now(UTC)) or LATE_SECONDS, rules.waits_for(step))


def keep_trying(store: Store, attempt: Callable[[], Step], timeout: float | None) -> Step:
    return ask(store, partial(look_at, attempt), wait=True, timeout=timeout)


def _decide(
    store: Store,
    probes: Probes,
    query: Query,
    find: Callable[[Transaction, int, datetime], tuple[Task | None, Task]],
    rule: Callable[[Task, Facts, int], Result[tuple[Task, Step], Refusal]],
    generation: int | None,
) -> Step:
    """A hung git must not hold up every other writer, so the lock is let go whenever the task needs more read."""
    while True:
        with store.write(reading=FACT_QUERIES, only=OneTask(query)) as transaction:
            revision, now = in_force(store, transaction), transaction.now()
            before, task = find(transaction, revision, now)
            if probes.covers(task):
                facts = Stored(transaction, revision, now, counted=True).load([task]).facts(task, probes, generation)
                after, step = accepted(rule(task, facts, revision))
                save(store, transaction, Update(after.name, before, after))
                return step
        probes.read([task])
