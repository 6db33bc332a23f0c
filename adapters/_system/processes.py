"""What the operating system says of a process. One on another host, or in another container, is unknown."""

import os
import sys
import time
from contextlib import suppress

import psutil

from wipgate.policy._readiness import Liveness, ProcessId

from .host import process_space

_STATES = {
    psutil.STATUS_ZOMBIE: Liveness.GONE,
    psutil.STATUS_DEAD: Liveness.GONE,
    psutil.STATUS_STOPPED: Liveness.SUSPENDED,
    psutil.STATUS_TRACING_STOP: Liveness.SUSPENDED,
}


def this_process() -> ProcessId:
    return ProcessId(process_space(), os.getpid(), _started(os.getpid()))


def identify(pid: int) -> ProcessId | None:
    try:
        return ProcessId(process_space(), pid, _started(pid))
    except (psutil.Error, OSError):
        return None


def liveness(process: ProcessId) -> Liveness | None:
    if process.space != process_space():
        return None
    try:
        if _started(process.pid) != process.started:
            return Liveness.GONE
        return _STATES.get(psutil.Process(process.pid).status(), Liveness.RUNNING)
    except psutil.NoSuchProcess:
        return Liveness.GONE
    except (psutil.Error, OSError):
        return None


def contains_caller(process: ProcessId) -> bool | None:
    """Whether it is this process or an ancestor."""
    if process.space != process_space():
        return None
    pid = os.getpid()
    try:
        while pid not in (0, process.pid):
            pid = psutil.Process(pid).ppid()
        return pid != 0 and _started(pid) == process.started
    except (psutil.Error, OSError):
        return None


def _started(pid: int) -> float:
    # Linux counts from the boot, whose date moves whenever the clock is set.
    origin = psutil.boot_time() if sys.platform == "linux" else 0.0
    return round(psutil.Process(pid).create_time() - origin, 2)


GRACE_SECONDS = 5.0
LOOK_SECONDS = 0.01


def end_tree(pid: int, grace_seconds: float = GRACE_SECONDS) -> bool:
    """SIGTERM, then SIGKILL for whatever outlasts the grace. True if none of them is left."""
    try:
        tree = _with_descendants([psutil.Process(pid)])
    except psutil.NoSuchProcess:
        return True
    for process in tree:
        with suppress(psutil.Error):
            process.terminate()
            process.resume()
    for process in (tree := _with_descendants(_outlasting(tree, grace_seconds))):
        with suppress(psutil.Error):
            process.kill()
    return not _outlasting(tree, GRACE_SECONDS)


def kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        for process in _with_descendants([psutil.Process(pid)]):
            with suppress(psutil.Error):
                process.kill()


def _with_descendants(roots: list[psutil.Process]) -> list[psutil.Process]:
    found = dict.fromkeys(roots)
    for root in roots:
        with suppress(psutil.Error):
            found |= dict.fromkeys(root.children(recursive=True))
    return list(found)


def _outlasting(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    # psutil's own wait would reap the command, and its exit status would be lost.
    deadline = time.monotonic() + seconds
    while (processes := list(filter(_runs, processes))) and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS)
    return processes


def _runs(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
