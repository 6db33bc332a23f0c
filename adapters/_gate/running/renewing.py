"""Keeping the store up to date with a running job's output, and with what its agent has used."""

import time
from datetime import timedelta

from wipgate.policy._queue import charged
from wipgate.policy._tasks import note_output
from wipgate.policy._update import Update

from ..._store import tasks, texts
from ..._store.protocol import OneTask, Store
from ..lookup import owner_of, owner_query
from ..writing import save
from .listening import Listener

RENEW_SECONDS = 2.0


class Renewer:
    """A job that is quick, or has said nothing new, costs no write."""

    def __init__(self, store: Store, dispatch: str, listener: Listener) -> None:
        self._store, self._dispatch, self._listener = store, dispatch, listener
        self._changes, self._due_at = 0, time.monotonic() + RENEW_SECONDS

    def renew_if_due(self) -> None:
        store, listener = self._store, self._listener
        if (changes := listener.changes) == self._changes or time.monotonic() < self._due_at:
            return
        self._due_at = time.monotonic() + RENEW_SECONDS
        output, used, last = listener.output(), listener.heard.result, listener.output_at
        with store.write(durable=False, only=OneTask(owner_query(self._dispatch))) as transaction:
            task = owner_of(transaction, self._dispatch, "dispatch")
            at = None if last is None else transaction.now() - timedelta(seconds=time.monotonic() - last)
            others = tasks.sharing_sessions(transaction, used._metering).values()
            noted = note_output(task, self._dispatch, at, charged(task, self._dispatch, used, others))
            texts.keep(transaction, self._dispatch, output)
            save(store, transaction, Update(task.name, task, noted), quietly=True)
        self._changes = changes
