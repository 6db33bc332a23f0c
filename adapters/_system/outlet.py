"""Writing to a reader who may be slow, stalled or gone, none of which is the writer's concern."""

import os
import select
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from .background import in_background

BACKLOG_BYTES_MAX = 16 * 1024 * 1024
# A reader who takes nothing for so long has stalled.
STALL_SECONDS = 5.0
# Even after a job was stopped, a reader has this long to take the last of its output.
LAST_CALL_SECONDS = 1.0
# Small enough that a slow reader is seen to get on.
_WRITE_BYTES = 16 * 1024
_LOOK_SECONDS = 0.1
_GAP = b"\n[wipgate: output is left out here, since nobody read it]\n"


class Outlet:
    """What its reader has not taken waits in a backlog. If that is full and the reader stalls, more is left out."""

    def __init__(self, target: int) -> None:
        self._target, self._backlog, self._changed = target, bytearray(), threading.Condition()
        self._moved_at = 0.0

    @property
    def is_stalled(self) -> bool:
        return bool(self._backlog) and time.monotonic() > self._moved_at + STALL_SECONDS

    @property
    def holds_up(self) -> bool:
        """Whether a writer should wait, as it would for any pipe."""
        return len(self._backlog) >= BACKLOG_BYTES_MAX and not self.is_stalled

    def write(self, chunk: bytes) -> None:
        with self._changed:
            if not self._backlog:
                self._moved_at = time.monotonic()
                in_background(self._pass_on, "wipgate-outlet")
            if len(self._backlog) < BACKLOG_BYTES_MAX or not self.is_stalled:
                self._backlog += chunk
            elif not self._backlog.endswith(_GAP):
                self._backlog += _GAP

    def flush(self, is_in_a_hurry: Callable[[], bool]) -> None:
        """Wait until the reader has taken it all."""
        last_call = time.monotonic() + (0 if self.is_stalled else LAST_CALL_SECONDS)
        with self._changed:
            while self._backlog and (time.monotonic() < last_call or not is_in_a_hurry()):
                self._changed.wait(_LOOK_SECONDS)

    def _pass_on(self) -> None:
        while True:
            with self._changed:
                chunk = bytes(self._backlog[:_WRITE_BYTES])
            with suppress(OSError):
                write_all(self._target, chunk)
            with self._changed:
                del self._backlog[: len(chunk)]
                self._moved_at = time.monotonic()
                if not self._backlog:
                    self._changed.notify_all()
                    return


def outlet_to(target: int) -> Outlet | None:
    """None for a file, which has no reader to wait for. Jobs share one, so that a stall is sat out only once."""
    return None if stat.S_ISREG(os.fstat(target).st_mode) else _outlet(os.getpid(), target)


@cache
def _outlet(_process: int, target: int) -> Outlet:
    return Outlet(target)


def write_all(target: int, chunk: bytes) -> None:
    while chunk:
        try:
            chunk = chunk[os.write(target, chunk) :]
        except BlockingIOError:
            # Whoever shares the target can make it non-blocking, and Node.js does.
            poll = select.poll()
            poll.register(target, select.POLLOUT)
            poll.poll()
