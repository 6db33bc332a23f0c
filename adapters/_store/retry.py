"""The one way to outlast a store that fails: call again, for as long as the caller's patience says."""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import NamedTuple, TypeVar

from .._errors import StoreError, WipgateError
from .._system.background import deadline_after
from .protocol import CANNOT_LEASE, LOCK_WAIT_SECONDS_MAX, LOOK_AGAIN_SECONDS, OUTCOME_UNKNOWN, UNREACHABLE

T = TypeVar("T")
# Is given the fault, and spends the seconds until the next call.
Rest = Callable[[WipgateError, float], object]

RETRY_SECONDS = 0.1
_HOPELESS = ("store_too_new", "store_needs_migration", "store_replaced", CANNOT_LEASE)
# Of a store that has worked, these say that it has been moved or replaced.
_MISLAID = ("not_configured", "invalid_store")

_STANDS_BACK = ContextVar("stands_back", default=False)


class Crowded(StoreError):
    """The server runs, but has no connection to spare. Every patience outlasts that."""


class Patience(NamedTuple):
    """Which faults are outlasted. Unless it is `endless`, one outage may last as long as a wait for the owner lock."""

    outlasts: Callable[[WipgateError], bool]
    endless: bool = False


def _codes(*codes: str) -> Callable[[WipgateError], bool]:
    return lambda error: error.code in codes


def _may_mend(error: WipgateError) -> bool:
    return (isinstance(error, StoreError) and error.code not in _HOPELESS) or error.code in _MISLAID


# A server that is away from the first is more likely a wrong address than an outage.
AT_FIRST = Patience(_codes())
WHILE_WAITING = Patience(_codes(UNREACHABLE))
# For a write that does no harm if it is made twice.
REPEATABLE = Patience(_codes(UNREACHABLE, OUTCOME_UNKNOWN))
# A job's end is worth waiting for, however long the store is away. So is the next job of `work`.
WHILE_AWAY = Patience(_codes(UNREACHABLE, OUTCOME_UNKNOWN, "store_busy"), endless=True)
# Likewise, where nobody is there to be told: a store that has worked may come back from a full disk too.
WHATEVER_FAILS = Patience(_may_mend, endless=True)


def just_sleep(_: WipgateError, seconds: float) -> None:
    time.sleep(seconds)


def retrying(
    call: Callable[[], T],
    patience: Patience,
    deadline: float = math.inf,
    *,
    unless: Callable[[], bool] = lambda: False,
    rest: Rest = just_sleep,
) -> T:
    """The pauses grow up to a waiter's usual look. At the deadline, or once `unless` holds, the fault is raised."""
    context = copy_context()
    context.run(_STANDS_BACK.set, not patience.endless)
    pause, bearable_until = RETRY_SECONDS, deadline_after(LOCK_WAIT_SECONDS_MAX)
    while True:
        try:
            return context.run(call)
        except WipgateError as error:
            if isinstance(error, Crowded):
                pause, bearable_until = LOOK_AGAIN_SECONDS, deadline_after(LOCK_WAIT_SECONDS_MAX)
            elif not patience.outlasts(error) or (not patience.endless and time.monotonic() > bearable_until):
                raise
            if unless() or (left := deadline - time.monotonic()) <= 0:
                raise
            rest(error, min(left, jittered(pause)))
        pause = min(2 * pause, LOOK_AGAIN_SECONDS)


def stands_back() -> bool:
    """Whether the caller will try again anyway, and can leave a full server's next free connection to others."""
    return _STANDS_BACK.get()


def jittered(seconds: float) -> float:
    """From half of it to all of it, so that those who began together do not come back together."""
    import random

    return random.SystemRandom().uniform(seconds / 2, seconds)
