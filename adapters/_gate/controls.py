"""What an operator sets: the configuration, holds, retries, capacity exceptions, quota and spending."""

from collections.abc import Sequence
from datetime import timedelta

from returns.result import Result

from wipgate.policy import Config, Refusal
from wipgate.policy import _tasks as rules
from wipgate.policy._amounts import Money
from wipgate.policy._config import Revision, revise
from wipgate.policy._names import repository_name, task_name
from wipgate.policy._queue import check_feedback, resumed
from wipgate.policy._readiness import Breaker, Reading, check_kind, new_reading
from wipgate.policy._status import HoldStatus, hold_statuses
from wipgate.policy._tasks import Allowance, Hold, Task, TaskSummary, Until
from wipgate.policy._update import Update

from .._errors import InputError, accepted
from .._files.config import Source, load_together
from .._pools.grants import apply_limits
from .._store import notes, revisions, texts
from .._store.protocol import Store, Transaction
from .lookup import in_force, known_task
from .writing import Context, change_known, change_owner, save

# An expired capacity exception is still shown for this long.
EXPIRED_SHOWN = timedelta(days=7)


def configure(store: Store, sources: Sequence[Source], *, allow_removal: bool) -> Revision:
    config = load_together(sources)
    with store.write(create=True) as transaction:
        number, current = _current(transaction)
        revision = accepted(revise(number, current, config, allow_removal=allow_removal))
        if revision.revision != number:
            save(store, transaction, Update(str(revision.revision), current, config))
            apply_limits(transaction)
    return revision


def preview(store: Store, sources: Sequence[Source], *, allow_removal: bool) -> Revision:
    config = load_together(sources)
    try:
        with store.read() as transaction:
            number, current = _current(transaction)
    except InputError as error:
        if error.code != "not_configured":
            raise
        number, current = 0, None
    return accepted(revise(number, current, config, allow_removal=allow_removal))


def configuration(store: Store) -> Config:
    with store.read() as transaction:
        return revisions.load(transaction, in_force(store, transaction))


def _current(transaction: Transaction) -> tuple[int, Config | None]:
    number = revisions.in_force(transaction)
    return number, revisions.load(transaction, number) if number else None


def hold(
    store: Store, task: str | None, repository: str | None, reason: str, name: str | None, until: Until | None
) -> None:
    repository = _scope(task, repository)
    if task is not None:
        change_known(
            store, task, lambda known, at: rules.hold(known, reason=reason, now=at.now, name=name, until=until)
        )
        return
    with store.write() as transaction:
        in_force(store, transaction)
        new = accepted(rules.new_hold(reason, transaction.now(), name=name, until=until, repository=repository))
        before = notes.Notes(transaction).all(Hold)
        _save_holds(store, transaction, before, accepted(rules.with_hold(list(before.values()), new)))


def resume(store: Store, task: str | None, repository: str | None, name: str | None) -> None:
    repository = _scope(task, repository)
    if task is not None:
        change_known(store, task, lambda known, _: rules.resume(known, name=name))
        return
    with store.write() as transaction:
        in_force(store, transaction)
        before = notes.Notes(transaction).all(Hold)
        after = rules.without_hold(before.values(), accepted(rules.check_hold_name(name)), repository)
        _save_holds(store, transaction, before, after)


def resume_kind(store: Store, kind: str) -> None:
    with store.write() as transaction:
        in_force(store, transaction)
        accepted(check_kind(kind, revisions.newest_first(transaction)))
        breaker = notes.Notes(transaction).all(Breaker).get(kind)
        save(store, transaction, Update(kind, breaker, resumed(breaker)))


def holds(store: Store, task: str | None, repository: str | None) -> tuple[HoldStatus, ...]:
    repository = _scope(task, repository)
    with store.read() as transaction:
        in_force(store, transaction)
        known = Task("", repository=repository) if task is None else known_task(transaction, task)
        shared = rules.holds_on(known.repository, notes.Notes(transaction).all(Hold).values())
        now = transaction.now()
    return (*hold_statuses(task, known.holds, now), *hold_statuses(None, shared, now))


def _scope(task: str | None, repository: str | None) -> str | None:
    if task is not None and repository is not None:
        raise InputError("invalid_hold", "A hold is on a task, on a repository or on all tasks. Name at most one.")
    return None if repository is None else accepted(repository_name(repository))


def _save_holds(store: Store, transaction: Transaction, before: dict[str, Hold], holds: Sequence[Hold]) -> None:
    # The hold on all that has no name keeps the empty key of format 1.
    after = {(hold.repository or "") + (f"#{hold.name}" if hold.name else ""): hold for hold in holds}
    for key in before | after:
        save(store, transaction, Update(key, before.get(key), after.get(key)))


def retry(store: Store, task: str, new_round: bool, feedback: str | None) -> TaskSummary:
    text = None if feedback is None else accepted(check_feedback(feedback))

    def rule(known: Task, at: Context) -> Result[Task, Refusal]:
        return rules.retry(known, now=at.now, new_round=new_round, feedback=text and texts.put(at.transaction, text))

    return change_known(store, task, rule)


def allow(store: Store, task: str, until: Until, reason: str) -> Allowance:
    with store.write() as transaction:
        in_force(store, transaction)
        now, granted = transaction.now(), notes.Notes(transaction).all(Allowance)
        for name in [name for name, each in granted.items() if each.until + EXPIRED_SHOWN < now]:
            notes.remove(transaction, granted.pop(name).task, Allowance)
        new = accepted(rules.new_allowance(task, until, reason, now, others=len(granted.keys() - {task})))
        save(store, transaction, Update(task, granted.get(task), new))
    return new


def revoke(store: Store, task: str) -> Allowance | None:
    with store.write() as transaction:
        in_force(store, transaction)
        granted = notes.Notes(transaction).all(Allowance).get(accepted(task_name(task)))
        save(store, transaction, Update(task, granted, None))
    return granted


def note_quota(store: Store, kind: str, remaining: float, until: Until | None) -> Reading:
    with store.write() as transaction:
        in_force(store, transaction)
        # A started task may still run under an earlier roster.
        accepted(check_kind(kind, revisions.newest_first(transaction)))
        reading = accepted(new_reading(kind, remaining, transaction.now(), until))
        save(store, transaction, Update(kind, notes.Notes(transaction).all(Reading).get(kind), reading))
    return reading


def note_spending(store: Store, dispatch: str | None, cost: Money | None, tokens: int | None) -> TaskSummary:
    if cost is None and tokens is None:
        raise InputError("invalid_spending", "Give a cost, a number of tokens, or both.")
    return change_owner(store, dispatch, lambda task, _: rules.spend(task, str(dispatch), cost=cost, tokens=tokens))
