"""Whoever is waiting anyway outlasts a restart of the server, and a time when it is full."""

import time
from collections.abc import Callable, Collection
from contextvars import ContextVar, copy_context
from typing import TypeVar

from .._errors import StoreError
from .protocol import LOCK_WAIT_SECONDS_MAX, LOOK_AGAIN_SECONDS

T = TypeVar("T")

RETRY_SECONDS = 0.1
CROWD = 40

_RETRYING = ContextVar("retrying", default=False)


class Crowded(StoreError):
    """The server runs, but has no connection to spare."""


def retrying(
    call: Callable[[], T], codes: Collection[str], deadline: float, *, unless: Callable[[], bool] = lambda: False
) -> T:
    """Call again after the faults with these codes, for a bounded time, and while it is crowded, until the deadline."""
    context = copy_context()
    context.run(_RETRYING.set, True)
    patience = time.monotonic() + LOCK_WAIT_SECONDS_MAX
    while True:
        try:
            return context.run(call)
        except Crowded:
            if unless() or (left := deadline - time.monotonic()) <= 0:
                raise
            time.sleep(min(left, jittered(LOOK_AGAIN_SECONDS)))
            patience = time.monotonic() + LOCK_WAIT_SECONDS_MAX
        except StoreError as error:
            if error.code not in codes or unless() or time.monotonic() > min(deadline, patience):
                raise
            time.sleep(RETRY_SECONDS)


def is_retrying() -> bool:
    """Whether this runs under `retrying`."""
    return _RETRYING.get()


def in_crowd(seconds: float, others: int) -> float:
    """The time between a waiter's looks. Among many each looks less often, and someone always soon."""
    return seconds if others <= CROWD else jittered(seconds * others / CROWD)


def jittered(seconds: float) -> float:
    """From half of it to all of it, so that those who began together do not come back together."""
    import random

    return random.SystemRandom().uniform(seconds / 2, seconds)
