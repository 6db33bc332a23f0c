"""Whoever is waiting anyway outlasts a restart of the server."""

import time
from collections.abc import Callable, Collection
from typing import TypeVar

from .._errors import StoreError
from .protocol import LOCK_WAIT_SECONDS_MAX

T = TypeVar("T")

RETRY_SECONDS = 0.1


def retrying(
    call: Callable[[], T], codes: Collection[str], deadline: float, *, unless: Callable[[], bool] = lambda: False
) -> T:
    """Call again after the faults with these codes, for a bounded time."""
    deadline = min(deadline, time.monotonic() + LOCK_WAIT_SECONDS_MAX)
    while True:
        try:
            return call()
        except StoreError as error:
            if error.code not in codes or unless() or time.monotonic() > deadline:
                raise
        time.sleep(RETRY_SECONDS)
