"""Keeping file descriptors for the runs that a process has already, so that only a newcomer fails for lack of them."""

import os
import resource
import threading
from contextlib import AbstractContextManager
from functools import cache

from .._errors import StoreError

# A waiter opens these once it has arrived: its doorbell, and the lease that it watches.
WAITER_OPENS = 2
READERS_MAX = 4
# For the connections of the readers and a writer, their probes, and the owner lock.
SPARE = 24

# Each run of this process, by its lease, with how many it has yet to open.
to_open: dict[str, int] = {}


def require_room() -> None:
    if not to_open:
        return
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = limit - SPARE - sum(to_open.copy().values())
    # The lowest free number is always given out, so there is seldom a need to count.
    if limit != resource.RLIM_INFINITY and _is_open(max(most, 0)) and len(os.listdir("/dev/fd")) > most:
        raise StoreError(
            "store_unavailable",
            f"Too many open files: this process may have {limit}, and keeps the rest for the {len(to_open)} runs "
            "that it has already. Raise its limit (ulimit -n), or queue fewer at once.",
        )


@cache
def readers(_process: int, _store: str, _line: int) -> AbstractContextManager[object]:
    """Waiters that wake together take turns, or each would open a connection. An interrupt could leak a semaphore."""
    return threading.Lock()


def _is_open(descriptor: int) -> bool:
    try:
        os.get_inheritable(descriptor)
    except OSError:
        return False
    return True
