"""On Linux a wrapper takes init's place as the parent of its command's orphans, so that none gets out of sight."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

_PR_SET_CHILD_SUBREAPER = 36

# What earlier commands left behind stays ours to reap.
_left_behind: set[int] = set()


class Orphans:
    """The kernel gives them to the main thread, which must start no process but the command meanwhile."""

    def __init__(self) -> None:
        self._earlier = _children()
        _left_behind.intersection_update(self._earlier)

    def reap(self, command: int) -> set[int]:
        """Gives those that live. With none, and the command gone, nothing is left of it."""
        _left_behind.difference_update([pid for pid in _left_behind.copy() if _reaped(pid)])
        while True:
            found = _children() - self._earlier - {command}
            # One that has died may have left orphans in its turn.
            if not list(filter(_reaped, found)):
                return found


@contextmanager
def adopting() -> Iterator[Orphans | None]:
    """For one command at a time. None where the system cannot do it."""
    if sys.platform != "linux" or not os.path.exists(_children_file()) or not _adopt(True):
        yield None
        return
    try:
        before = _children()
        yield Orphans()
    finally:
        _adopt(False)
        _left_behind.update(_children() - before)


def _adopt(on: bool) -> bool:
    return _prctl()(_PR_SET_CHILD_SUBREAPER, on, 0, 0, 0) == 0


@cache
def _prctl() -> Callable[..., int]:
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    return prctl


def _children_file() -> str:
    return f"/proc/self/task/{os.getpid()}/children"


def _children() -> set[int]:
    with open(_children_file(), "rb", buffering=0) as file:
        return set(map(int, file.read().split()))


def _reaped(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == pid
    except ChildProcessError:
        return True
