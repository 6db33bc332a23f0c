"""Running a command in a slot, and ending it when it must end."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from wipgate.policy._pools import RunOutcome

from .._errors import StoreError
from .._store import runs
from .._store.protocol import LOOK_AGAIN_SECONDS
from .._system.background import deadline_after, in_background
from .._system.child import Child
from .._system.processes import GRACE_SECONDS, end_tree, identify
from .cancel import Processes
from .ticket import Ticket


def run_in_slot(
    ticket: Ticket,
    child: Child,
    command: Sequence[str],
    variables: Mapping[str, str],
    *,
    seconds_max: float | None,
    cwd: str | None,
    stdout: int | None,
) -> tuple[RunOutcome, int]:
    """The outcome and the command's exit status. The command inherits the lease, so the slot lasts as long as it."""
    bell, exited = ticket.listen(), threading.Event()
    ended_as: list[RunOutcome] = []
    ticket.lease.pass_on()
    ticket.require_slot()
    pid = child.spawn(command, variables, stdout=stdout, cwd=cwd)
    deadline = deadline_after(seconds_max)
    ending = threading.Lock()

    def end(outcome: RunOutcome) -> None:
        with ending:
            if not exited.is_set() and not ended_as:
                ended_as.append(outcome)
                end_tree(pid, min(GRACE_SECONDS, ticket.lease.ending_seconds))

    # The guard may be waiting for the very server whose silence loses the lease.
    ticket.lease.when_lost(lambda: end(RunOutcome.LOST))
    _note_processes(ticket, pid)

    def guard() -> None:
        while not exited.is_set():
            if outcome := _must_end(ticket, deadline):
                end(outcome)
                return
            bell.wait(min(deadline - time.monotonic(), LOOK_AGAIN_SECONDS))

    guarding = in_background(guard, "wipgate-guard")
    status = child.wait()
    with ending:
        exited.set()
    bell.ring()
    guarding.join()
    if ticket.lease.lost:
        return RunOutcome.LOST, status
    return (ended_as[0] if ended_as else RunOutcome.FAILED if status else RunOutcome.SUCCEEDED), status


def _must_end(ticket: Ticket, deadline: float) -> RunOutcome | None:
    if time.monotonic() >= deadline:
        return RunOutcome.TIMED_OUT
    # The lease holds the slot, so a store that fails for a while is no cause to end a build.
    with suppress(StoreError):
        if ticket.is_cancelling():
            return RunOutcome.CANCELLED
    return None


def _note_processes(ticket: Ticket, pid: int) -> None:
    """So that `cancel` finds the command even after this process was killed."""
    wrapper, command = identify(os.getpid()), identify(pid)
    if wrapper and command:
        with suppress(StoreError), ticket.store.write(durable=False) as transaction:
            runs.set_process(transaction, ticket.number, Processes(wrapper, command))
