"""Running a command under a lease, and ending it when it must end."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from typing import NamedTuple, Unpack

from wipgate.policy._leases import ProcessId, Stop

from .._errors import WipgateError
from . import processes
from .background import deadline_after, in_background
from .child import Child, Spawning
from .doorbell import Doorbell
from .leases import Lease
from .marks import marking
from .orphans import adopting

# A command that another thread spawned meanwhile would inherit the mark.
_spawning = threading.Lock()
# How often `must_stop` is asked.
_ASK_SECONDS = 0.25


class Watched(NamedTuple):
    """`stop` is None if the command ended by itself. `all_gone` says that nothing which it started is left.

    That is None if it would take a search to tell, as `processes.end_all` makes.
    """

    stop: Stop | None
    status: int
    all_gone: bool | None


def watch_command(
    child: Child,
    command: Sequence[str],
    variables: Mapping[str, str | None],
    *,
    lease: Lease | None,
    mark: str,
    ends_when_lost: bool,
    seconds_max: float | None,
    is_cancelled: Callable[[], bool],
    bell: Doorbell,
    look_seconds: float,
    on_spawn: Callable[[ProcessId], object],
    leaves_nothing: bool = False,
    must_stop: Callable[[], Stop | None] | None = None,
    on_look: Callable[[], object] = lambda: None,
    **how: Unpack[Spawning],
) -> Watched:
    """The command inherits the lease, which so lasts as long as it does. To stop it is to end all that it started.

    `mark` is a word that no other command has, such as the lease's name. If it `leaves_nothing`, what outlives it is
    ended. Another thread calls `on_spawn`, and then `is_cancelled` whenever the bell rings and at least every
    `look_seconds`. They may fail or hang with the store: the lease holds the slot, and the deadline waits for neither.
    That goes for `on_look` too, which follows them. `must_stop` is asked by the deadline's thread, and must not wait.
    """
    stopping, exited = threading.Lock(), threading.Event()
    stopped: Stop | None = None
    all_gone: bool | None = None

    def adopted() -> set[int]:
        return orphans.reap(pid) if orphans else set()

    def stop(why: Stop) -> None:
        nonlocal stopped, all_gone
        with stopping:
            if not exited.is_set() and stopped is None:
                stopped, grace = why, processes.GRACE_SECONDS
                grace = min(grace, lease.ending_seconds) if lease and ends_when_lost else grace
                all_gone = processes.end_all(process, mark, grace_seconds=grace, adopted=adopted)

    def keep_time(deadline: float) -> None:
        while not exited.wait(min(deadline - time.monotonic(), _ASK_SECONDS if must_stop else threading.TIMEOUT_MAX)):
            if why := Stop.DEADLINE if time.monotonic() >= deadline else must_stop and must_stop():
                stop(why)
                return

    def guard() -> None:
        noted = False
        while True:
            with suppress(WipgateError):
                if not noted:
                    on_spawn(process)
                    noted = True
            with suppress(WipgateError):
                if not exited.is_set() and is_cancelled():
                    stop(Stop.CANCEL)
                if not exited.is_set():
                    on_look()
            if not exited.is_set():
                bell.wait(look_seconds)
            if exited.is_set():
                return

    if lease is not None:
        lease.pass_on()
    with ExitStack() as at_last, adopting() if child.is_sole else nullcontext() as orphans:
        with _spawning, marking(mark) as marks:
            pid = child.spawn(command, {**variables, **marks}, **how)
        process = processes.identify_child(pid)
        if seconds_max is not None or must_stop:
            in_background(lambda: keep_time(deadline_after(seconds_max)), "wipgate-deadline")
        if lease and ends_when_lost:
            lease.when_lost(lambda: stop(Stop.LOST_LEASE))
        at_last.callback(in_background(guard, "wipgate-guard").join)
        at_last.callback(bell.ring)
        try:
            status = child.wait(on_orphan=adopted)
        except BaseException:
            # Such as a Ctrl-C, in a process that has kept its own signals.
            stop(Stop.CANCEL)
            child.wait()
            raise
        finally:
            with stopping:
                exited.set()
        left = adopted()
        if orphans and stopped is None:
            all_gone = not left
        if leaves_nothing and not all_gone:
            all_gone = processes.end_all(process, mark, adopted=adopted)
    return Watched(stopped, status, all_gone)
