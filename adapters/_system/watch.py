"""Running a command under a lease, and ending it when it must end."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence

from wipgate.policy._leases import Stop

from . import processes
from .background import deadline_after, in_background
from .child import Child
from .doorbell import Doorbell
from .leases import Lease


def watch_command(
    child: Child,
    command: Sequence[str],
    variables: Mapping[str, str],
    *,
    lease: Lease,
    ends_when_lost: bool,
    seconds_max: float | None,
    is_cancelled: Callable[[], bool],
    bell: Doorbell,
    look_seconds: float,
    on_spawn: Callable[[int], object],
    cwd: str | None = None,
    stdout: int | None = None,
) -> tuple[Stop | None, int]:
    """Why the command was stopped, or None if it ended by itself; and its exit status.

    The command inherits the lease, which so lasts as long as it does. To stop it is to end its descendants too.
    `is_cancelled` is asked from another thread, whenever the bell rings and at least every `look_seconds`.
    `on_spawn` is given the command's process id.
    """
    lease.pass_on()
    pid = child.spawn(command, variables, stdout=stdout, cwd=cwd)
    deadline = deadline_after(seconds_max)
    stopping, exited = threading.Lock(), threading.Event()
    stopped: Stop | None = None

    def stop(why: Stop) -> None:
        nonlocal stopped
        with stopping:
            if not exited.is_set() and stopped is None:
                stopped, grace = why, processes.GRACE_SECONDS
                processes.end_tree(pid, min(grace, lease.ending_seconds) if ends_when_lost else grace)

    def guard() -> None:
        while not exited.is_set():
            if time.monotonic() >= deadline:
                return stop(Stop.DEADLINE)
            if is_cancelled():
                return stop(Stop.CANCEL)
            bell.wait(min(deadline - time.monotonic(), look_seconds))
        return None

    if ends_when_lost:
        # Not left to the guard, which may be waiting for the very server whose silence loses the lease.
        lease.when_lost(lambda: stop(Stop.LOST_LEASE))
    on_spawn(pid)
    guarding = in_background(guard, "wipgate-guard")
    status = child.wait()
    with stopping:
        exited.set()
    bell.ring()
    guarding.join()
    return stopped, status
