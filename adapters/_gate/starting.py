"""Reserving and launching: read files and git, then decide and write under the owner lock."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from returns.result import Result, Success

from wipgate.policy import Refusal
from wipgate.policy import _readiness as readiness
from wipgate.policy import _tasks as rules
from wipgate.policy._readiness import Facts
from wipgate.policy._tasks import Attendance, Delivery, Link, Step, Task, confirm, link
from wipgate.policy._time import age_seconds
from wipgate.policy._update import Update

from .._errors import MustWait, NothingToStart, accepted
from .._probes.inputs import Probes
from .._store.protocol import LOOK_AGAIN_SECONDS, UNREACHABLE, OneTask, Query, Store, Transaction
from .._store.retry import in_crowd, retrying
from .._system.background import deadline_after
from .._system.waiters import TaskBell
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


def keep_trying(store: Store, attempt: Callable[[], Step], timeout: float | None) -> Step:
    deadline = deadline_after(timeout)
    # A server that is away from the first is more likely a wrong address than an outage.
    if not (step := retrying(attempt, (), deadline)).must_wait:
        return step
    with closing(store.listen_for_tasks()) as bell:
        # It listens first and then looks, so that no change falls between the two.
        bell.ring()
        while step.must_wait and (now := time.monotonic()) < deadline:
            bell.aim(topics := rules.waits_for(step))
            sleep_in_line(bell, min(deadline, now + due_seconds(step)), for_room=bool(rules.passed_on(topics)))
            step = retrying(attempt, (UNREACHABLE,), deadline)
    return step


def sleep_in_line(bell: TaskBell, until: float, *, for_room: bool) -> None:
    """Until a ring or the next look. While a line for room moves, that could only take a slot from one ahead."""
    crowd = bell.crowd()
    while not bell.wait(seconds_to_sleep(until - time.monotonic(), crowd)):
        before, crowd = crowd, bell.crowd()
        if not for_room or crowd >= before or time.monotonic() >= until:
            return


def due_seconds(step: Step) -> float:
    """The store's clock may be behind ours, or stand still in a test."""
    return seconds_until([step.retry_at], datetime.now(UTC)) or LATE_SECONDS


def seconds_until(times: Iterable[datetime | None], now: datetime) -> float:
    return min((age_seconds(now, time) for time in times if time), default=math.inf)


def seconds_to_sleep(due: float, crowd: int) -> float:
    """Until a known time is `due`, or the next look."""
    return min(due, in_crowd(LOOK_AGAIN_SECONDS, crowd))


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
