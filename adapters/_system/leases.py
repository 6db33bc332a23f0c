"""Leases as locked files. Each has a name that is never used again, and is locked before anyone learns that name, so
a probe can never be in its rightful owner's way."""

import fcntl
import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol
from weakref import WeakMethod

from .background import in_background
from .locks import open_lock, try_lock
from .ownership import make_folder

BELL = ".bell"

_watchers: "dict[tuple[int, str], list[WeakMethod[Callable[[], None]]]]" = {}


class Lease(Protocol):
    @property
    def lost(self) -> bool:
        """Whether others may soon take it for gone. What runs under it must end within `ending_seconds`."""

    @property
    def ending_seconds(self) -> float: ...

    def when_lost(self, call: Callable[[], object]) -> None: ...

    def pass_on(self) -> None:
        """Let the next child process hold it too."""

    def release(self) -> None:
        """If this is interrupted, it is called again."""


class FileLease:
    """The kernel never takes it from a living process."""

    lost = False
    ending_seconds = math.inf

    def __init__(self, path: str) -> None:
        self._path = path
        self._owner = os.getpid()
        try:
            self.descriptor = open_lock(path)
        except FileNotFoundError:
            make_folder(Path(path).parent)
            self.descriptor = open_lock(path)
        fcntl.flock(self.descriptor, fcntl.LOCK_EX)

    def when_lost(self, call: Callable[[], object]) -> None:
        pass

    def pass_on(self) -> None:
        os.set_inheritable(self.descriptor, True)

    def release(self) -> None:
        """A forked child that leaves its parent's block gives up only its own descriptor."""
        if self.descriptor < 0:
            return
        if os.getpid() == self._owner:
            with suppress(OSError):
                os.unlink(self._path)
            fcntl.flock(self.descriptor, fcntl.LOCK_UN)
        descriptor, self.descriptor = self.descriptor, -1
        os.close(descriptor)


def is_held(path: str) -> bool | None:
    try:
        descriptor = open_lock(path, create=False)
    except FileNotFoundError:
        return False
    except OSError:
        return None
    try:
        return not try_lock(descriptor, fcntl.LOCK_SH)
    except OSError:
        return None
    finally:
        os.close(descriptor)


def when_free(path: str, call: Callable[[], None]) -> None:
    """Call back from a thread once nobody holds the lease. One thread serves all who watch it in this process."""
    key, callback = (os.getpid(), path), WeakMethod(call)

    def watch() -> None:
        # A failure rings too: whoever is rung looks for itself.
        with suppress(OSError):
            descriptor = open_lock(path, create=False)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            finally:
                os.close(descriptor)
        for reference in _watchers.pop(key):
            if watcher := reference():
                watcher()

    mine = [callback]
    if (watchers := _watchers.setdefault(key, mine)) is mine:
        in_background(watch, "wipgate-watch")
        return
    watchers.append(callback)
    if _watchers.get(key) is not watchers:
        call()


def remove_lease(path: str) -> None:
    """With the doorbell that its holder may have left."""
    for suffix in (f"{BELL}.new", BELL, ""):
        with suppress(OSError):
            os.unlink(path + suffix)
