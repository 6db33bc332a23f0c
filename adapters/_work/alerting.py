"""The process of `work` that logs when a person is needed. Each address has a thread, so one that hangs delays none."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection

from wipgate.policy._queue import TroubleCause

from .._errors import WipgateError
from .._gate.alerts.notifiers import Notifier
from .._gate.alerts.sending import enlist, problems_of, send_due
from .._gate.alerts.watching import log_concerns
from .._store.protocol import Store
from .record import Leaving, Troubles

LOOK_SECONDS = 5.0
# A look reads every open task. With very many, it rests so many times as long as it took.
REST_FACTOR = 20


def keep_alerting(notifiers: Sequence[Notifier], named: str | None, store: Store, pipe: Connection) -> None:
    """When `work` ends in good order it looks once more, and sends what waits. The wrappers tell of a failing store."""
    threads, sending = ThreadPoolExecutor(len(notifiers) or 1), dict[Notifier, Future[int]]()

    def look(*, flush: bool) -> None:
        enlist(store, notifiers)
        _despite_the_store(lambda: log_concerns(store))
        for each in [each for each, future in sending.items() if future.done()]:
            _despite_the_store(sending.pop(each).result)
        for each in notifiers:
            if each not in sending:
                sending[each] = threads.submit(send_due, store, named, each, flush=flush)
        wait(sending.values(), None if flush else 1)
        if notifiers:
            pipe.send(Troubles(TroubleCause.NOTIFIER, problems_of(store, notifiers)))

    try:
        while True:
            began = time.process_time()
            _despite_the_store(lambda: look(flush=False))
            if all(each.done() for each in sending.values()):
                store.close()
            if pipe.poll(max(LOOK_SECONDS, REST_FACTOR * (time.process_time() - began))):
                break
        with suppress(EOFError):
            if pipe.recv() is Leaving.STOPPED:
                wait(sending.values())
                _despite_the_store(lambda: look(flush=True))
    finally:
        # A message that is on its way is seen out, or it would be repeated.
        threads.shutdown()


def _despite_the_store(call: Callable[[], object]) -> None:
    with suppress(WipgateError, OSError):
        call()
