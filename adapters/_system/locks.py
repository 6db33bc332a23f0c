"""Kernel locks on files. They end with their process, so none is ever stale."""

import fcntl
import os
import threading
from contextlib import suppress
from pathlib import Path

from .blocks import Block
from .ownership import open_or_make

LOCKS = "/proc/locks"


class StayedLocked(TimeoutError):
    """Unlike a plain TimeoutError, which a caller's alarm may raise."""


def open_lock(path: Path | str, *, create: bool = True) -> int:
    return open_or_make(path, os.O_RDONLY) if create else os.open(path, os.O_RDONLY)


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    # A child may share the descriptor, and then closing it would not be enough.
    try:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def release_if_mine(lock: threading.RLock) -> None:
    """After an interrupt, only the lock itself knows whether it was taken."""
    try:  # noqa: SIM105 (every transaction comes here, and `suppress` is slower)
        lock.release()
    except RuntimeError:
        pass


class FileLock(Block[None]):
    """Is taken once, by `with` or by `take`. Raises `StayedLocked` if its holder keeps it too long."""

    def __init__(self, path: Path | str, wait_seconds_max: float) -> None:
        self._path, self._seconds = path, wait_seconds_max
        self._open: list[int] = []
        self._wanted = True

    def take(self) -> None:
        if not self.try_take():
            self._wait()

    def try_take(self) -> bool:
        self._open.append(open_lock(self._path))
        return try_lock(self._open[0])

    def release(self) -> None:
        self._wanted = False
        if self._open:
            # The descriptor is forgotten only once it holds nothing.
            with suppress(OSError):
                fcntl.flock(self._open[0], fcntl.LOCK_UN)
            os.close(self._open.pop())

    _begin, _release = take, release

    def _wait(self) -> None:
        """flock has no time limit, so a thread waits in it, on a descriptor of its own for the same lock."""
        pending = threading.Lock()
        failures: list[OSError] = []

        def wait(twin: int) -> None:
            try:
                fcntl.flock(twin, fcntl.LOCK_EX)
            except OSError as error:
                failures.append(error)
            (os.close if self._wanted else unlock)(twin)
            pending.release()

        pending.acquire()
        threading.Thread(target=wait, args=[os.dup(self._open[0])], name="wipgate-lock", daemon=True).start()
        if not pending.acquire(timeout=min(max(self._seconds, 0), threading.TIMEOUT_MAX)):
            raise StayedLocked
        if failures:
            raise failures[0]


def locked(path: Path | str, wait_seconds_max: float) -> FileLock:
    return FileLock(path, wait_seconds_max)


def holder_of(path: Path | str) -> str | None:
    """The process that has locked the file for writing, in words. Only Linux tells, and not across containers."""
    import psutil

    with suppress(OSError, psutil.Error), open(LOCKS) as table:
        inode = f":{os.stat(path).st_ino}"
        # As in "1: FLOCK ADVISORY WRITE 4242 08:01:131 0 EOF". A waiter's line has "->" as a further field.
        for fields in map(str.split, table):
            if fields[3] == "WRITE" and fields[5].endswith(inode) and _may_have_open(fields[4], path):
                process = psutil.Process(int(fields[4]))
                state = ", which is stopped" if "stop" in process.status() else ""
                return f"process {process.pid} ({process.name()!r}, of the user {process.username()}){state}"
    return None


def _may_have_open(pid: str, path: Path | str) -> bool:
    """The table's device is not the file's on btrfs or an overlay, and its inode alone may be another disk's."""
    try:
        descriptors = list(Path("/proc", pid, "fd").iterdir())
    except OSError as error:
        return isinstance(error, PermissionError)
    return os.path.realpath(path) in map(os.path.realpath, descriptors)
