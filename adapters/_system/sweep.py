"""Ending all processes of a session. It imports nothing of ours, so that a guard can run it as a script."""

import os
import signal
import sys
from contextlib import suppress


def kill_session(leader: int | None, mark: str = "") -> None:
    """Also those in a group of their own, as under `timeout`, and daemons with `mark` in their environment.

    Without /proc, only the leader's group is found.
    """
    if leader:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
    killed: set[int] = set()
    while members := _members(leader, mark) - killed:
        for pid in members:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        killed |= members


def _members(leader: int | None, mark: str) -> set[int]:
    found = set()
    with suppress(OSError):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):
                if os.getsid(pid) == leader or (mark and _has(pid, mark)):
                    found.add(pid)
    return found


def _has(pid: int, mark: str) -> bool:
    with open(f"/proc/{pid}/environ", "rb") as environment:
        return mark.encode() in environment.read()


if __name__ == "__main__":
    kill_session(int(sys.argv[2]) if sys.argv[2:] else None, sys.argv[1])
