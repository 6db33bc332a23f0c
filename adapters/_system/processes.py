"""What the operating system says of a process. One on another host, or in another container, is unknown."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

from wipgate.policy._leases import ProcessId
from wipgate.policy._readiness import Liveness

from .host import process_space
from .marks import bears, marks_of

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


def identify_child(pid: int) -> ProcessId:
    """Of one that is not yet reaped. macOS no longer tells when it began, if it has exited already."""
    return identify(pid) or ProcessId(process_space(), pid, 0.0)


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
    """A figure that stays the same when the clock is set, as `create_time` does not."""
    if sys.platform == "linux":
        booted = psutil.boot_time()
        return round(psutil.Process(pid).create_time() - booted, 2)
    # Only here does psutil keep the kernel's own figure, by which it tells processes apart itself.
    started: float | None = vars(psutil.Process(pid))["_ident"][1]
    if started is None:
        raise psutil.AccessDenied(pid)
    return round(started, 2)


GRACE_SECONDS = 5.0
# For the killed to go. A busy machine needs this, however short the grace is.
KILL_SECONDS = 5.0
LOOK_SECONDS = 0.01


def end_all(
    command: ProcessId, mark: str, *, grace_seconds: float | None = None, adopted: Callable[[], Iterable[int]] = tuple
) -> bool | None:
    """End a command and all that it started: SIGTERM, then SIGKILL for whatever outlasts the grace.

    Any process may call it, also once the command and its wrapper are dead. The wrapper adds whom it has `adopted`.
    True if none is left, and None if that cannot be told from here.
    """
    if liveness(command) is None:
        return None
    grace = GRACE_SECONDS if grace_seconds is None else grace_seconds
    found: list[psutil.Process] = []

    def search() -> list[psutil.Process]:
        roots = {each.pid for each in found if _runs(each)}
        if liveness(command) is not Liveness.GONE:
            roots.add(command.pid)
        return _family(roots, mark, set(adopted()), since=command.started)

    for send, seconds in ((_terminate, grace), (psutil.Process.kill, KILL_SECONDS)):
        deadline = time.monotonic() + seconds
        # A search is no snapshot: it misses one that forks and exits meanwhile.
        while found := search() or search():
            for process in found:
                with suppress(psutil.Error):
                    send(process)
            # What a trap starts to clean up is left in peace while the trap runs.
            if _outlasting(found, deadline) or time.monotonic() >= deadline:
                break
        else:
            return True
    return not search()


def kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()


def _terminate(process: psutil.Process) -> None:
    process.terminate()
    process.resume()


def _family(roots: set[int], mark: str, adopted: set[int], *, since: float) -> list[psutil.Process]:
    """The roots, the marked and the adopted, with their descendants. Never the caller."""
    found, children = [], defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            # An orphan that is older, or has only other marks, comes from an earlier child of the wrapper.
            is_orphan = pid in adopted and not marks_of(process) and _started(pid) >= since
            if pid in roots or is_orphan or bears(process, mark):
                found.append(process)
            else:
                children[process.ppid()].append(process)
    for process in found:
        found += children.pop(process.pid, ())
    return [each for each in found if each.pid != os.getpid() and _runs(each)]


def _outlasting(processes: list[psutil.Process], deadline: float) -> list[psutil.Process]:
    # psutil's own wait would reap the command, and its exit status would be lost.
    while (processes := list(filter(_runs, processes))) and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS)
    return processes


def _runs(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
