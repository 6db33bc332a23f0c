"""Clearing away the logs of closed tasks."""

import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from wipgate.policy._tasks import markers
from wipgate.policy._time import age_seconds

from .._errors import WipgateError
from .._store import tasks
from .._store.protocol import LOOK_AGAIN_SECONDS, Store

PASS_SECONDS = 60


def keep_clearing(folder: str, seconds: float, store: Store, pipe: Connection) -> None:
    while True:
        with suppress(OSError):
            for log in Path(folder).glob("*.log"):
                with suppress(WipgateError, OSError):
                    if time.time() - log.stat().st_mtime >= seconds and _is_done_with(store, log, seconds):
                        log.unlink()
        store.close()
        pipe.send(None)
        if pipe.poll(min(PASS_SECONDS, max(seconds, LOOK_AGAIN_SECONDS))):
            return


def _is_done_with(store: Store, log: Path, seconds: float) -> bool:
    """A file that is named for no job of this store is someone else's."""
    if not (log.stem.isascii() and log.stem.isprintable()):
        return False
    with store.read() as transaction:
        task, now = tasks.find_by_handle(transaction, log.stem), transaction.now()
    if task is None or markers(task)[1]:
        return False
    return age_seconds(task.closures[-1].at, now) >= seconds
