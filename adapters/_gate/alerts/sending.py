"""From the log to each address. No lock is held while a message is on its way."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from wipgate.policy._alerts import (
    ALERT_KINDS,
    Alerted,
    Outlet,
    Outlets,
    after_failure,
    after_sending,
    claimed,
    is_due,
    with_outlets,
)
from wipgate.policy._log import Event

from ..._errors import StoreError
from ..._messages.alerts import describe_alert, joined
from ..._store import browsing, events, texts
from ..._store.protocol import Store, Transaction
from ..._store.retry import REPEATABLE, retrying
from ..lookup import in_force, make_readable, new_id
from ..story import read_details
from .notifiers import Notifier
from .watching import log_concerns

JOINED_MAX = 100


def alert(store: Store, notifiers: Sequence[Notifier], *, flush: bool) -> Alerted:
    enlist(store, notifiers)
    logged = log_concerns(store)
    with ThreadPoolExecutor(len(notifiers) or 1) as threads:
        sent = sum(threads.map(partial(send_due, store, None, flush=flush), notifiers))
    return Alerted(logged, sent, problems_of(store, notifiers))


def enlist(store: Store, notifiers: Sequence[Notifier]) -> None:
    """Before the first look, so that what that finds is sent."""
    make_readable(store)
    if not (keys := [each.key for each in notifiers]):
        return

    def wanted(transaction: Transaction) -> Outlets:
        in_force(store, transaction)
        return with_outlets(texts.value(transaction, Outlets), keys, events.last_number(transaction), transaction.now())

    with store.read() as transaction:
        if wanted(transaction) == texts.value(transaction, Outlets):
            return
    with store.write() as transaction:
        texts.put_value(transaction, wanted(transaction))


def problems_of(store: Store, notifiers: Sequence[Notifier]) -> dict[str, str]:
    with store.read() as transaction:
        outlets = texts.value(transaction, Outlets).by_key
    return {each.name: failure.problem for each in notifiers if (failure := outlets.get(each.key, Outlet(0)).failure)}


def send_due(store: Store, named: str | None, notifier: Notifier, *, flush: bool) -> int:
    """Gives how many messages have arrived. `named` is the store that their commands must name."""
    sent = 0
    while _send_next(store, named, notifier, flush=flush):
        sent += 1
    return sent


def _send_next(store: Store, named: str | None, notifier: Notifier, *, flush: bool) -> bool:
    with store.read() as transaction:
        if (outlet := texts.value(transaction, Outlets).by_key.get(notifier.key)) is None:
            return False
        waiting = browsing.first_events(transaction, ALERT_KINDS, outlet.after, JOINED_MAX)
        now, last = transaction.now(), events.last_number(transaction)
    change = partial(_change, store, notifier.key)
    # So that a quiet month is not searched again at each look.
    if not waiting and last - outlet.after > events.BATCH:
        change(lambda known, _: after_sending(known, last))
    if not (waiting and is_due(outlet, waiting[0], now, flush=flush)):
        return False
    title, body, count = joined((_words(store, named, each) for each in waiting), notifier.letters_max)
    lease = store.lease(name := new_id("x"))
    try:
        if not change(partial(_claim, outlet.after, name)):
            return False
        problem = notifier.send(title, body)

        def record(known: Outlet, transaction: Transaction) -> Outlet:
            if problem:
                return after_failure(known, problem, transaction.now())
            return after_sending(known, waiting[count - 1].seq)

        retrying(partial(change, record), REPEATABLE)
        return problem is None
    finally:
        lease.release()


def _claim(after: int, lease: str, outlet: Outlet, transaction: Transaction) -> Outlet | None:
    is_leased = transaction.is_leased(outlet.lease) if outlet.lease else False
    if (ours := claimed(outlet, after, lease, is_leased=is_leased)) and outlet.lease:
        transaction.forget_lease(outlet.lease)
    return ours


def _change(store: Store, key: str, rule: Callable[[Outlet, Transaction], Outlet | None]) -> bool:
    with store.write() as transaction:
        outlets = texts.value(transaction, Outlets)
        if changed := key in outlets.by_key and rule(outlets.by_key[key], transaction):
            texts.put_value(transaction, outlets.having(key, changed))
    return bool(changed)


def _words(store: Store, named: str | None, event: Event) -> tuple[str, str]:
    """A task whose record is damaged must not keep the others' alerts back."""
    try:
        found = read_details(store, event.task, None) if event.task else None
    except StoreError as error:
        if error.code != "store_damaged":
            raise
        found = None
    return describe_alert(event, found, named)
