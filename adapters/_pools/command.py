"""Running a command in a slot, from the queue to the recorded end."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from wipgate.policy._leases import ProcessId
from wipgate.policy._pools import Exit, RunOutcome

from .._errors import WipgateError
from .._store import runs
from .._store.protocol import LOOK_AGAIN_SECONDS
from .._store.runs import Processes
from .._system.child import forwarding_signals
from .._system.folders import remove_tree
from .._system.processes import this_process
from .._system.watch import watch_command
from .slot import Slot
from .ticket import Ticket, exit_by

if TYPE_CHECKING:
    from .._forge.statuses import CommitStatuses

_OWN_FOLDERS = {"HOME": "home", "TMPDIR": "tmp", "PWD": "work"}
_HOME_PARTS = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}


class Ran(NamedTuple):
    """`interrupted` says that the command died of a Ctrl-C that was meant for this process too."""

    id: str
    outcome: RunOutcome
    exit_status: int
    interrupted: bool


def run_in_slot(
    slot: Slot,
    command: Sequence[str],
    *,
    head: str | None,
    seconds_max: float | None,
    fresh_workspace: bool,
    stdout: int | None,
    statuses: "CommitStatuses | None",
    warn: Callable[[str], object],
) -> Ran:
    """In place of the slot's block. It passes signals on, so only the main thread may call it."""
    ticket, status = slot._join(), None
    try:
        variables = {"WIPGATE_RUN": ticket.id, "WIPGATE_STORE": ticket.store.location}
        if head is not None:
            variables["WIPGATE_HEAD"] = head
        if statuses:
            statuses.begin(ticket.id)
        ticket.wait(slot._timeout, warn)
        ticket.begin()
        with forwarding_signals() as child, _workspace(fresh_workspace) as folders:
            stop, status, all_gone = watch_command(
                child,
                command,
                variables | folders,
                lease=ticket.lease,
                mark=ticket.name,
                ends_when_lost=True,
                seconds_max=seconds_max,
                is_cancelled=ticket.is_cancelling,
                bell=ticket.listen(),
                look_seconds=LOOK_AGAIN_SECONDS,
                on_spawn=partial(_note_processes, ticket),
                cwd=folders.get("PWD"),
                stdout=stdout,
            )
    except BaseException as error:
        outcome = ticket.outcome(exit_by(type(error)))
        ticket.leave_after(type(error))
        raise
    else:
        outcome = ticket.outcome(stop or Exit.FINISHED, status)
        try:
            outcome = ticket.leave(outcome, status)
        except WipgateError as error:
            warn(f"warning: the slot is free, but the run's end could not be recorded. {error}")
        if stop and not all_gone:
            warn(f"warning: a process that {ticket.id} started could not be ended. It may be another user's.")
        return Ran(ticket.id, outcome, status, child.interrupted)
    finally:
        if statuses:
            statuses.end(outcome, status)


def _note_processes(ticket: Ticket, command: ProcessId) -> None:
    """So that `cancel` finds the command even after this process was killed."""
    processes = Processes(this_process(), command)
    with ticket.store.write(durable=False) as transaction:
        runs.set_process(transaction, ticket.number, processes)


@contextmanager
def _workspace(fresh: bool) -> Iterator[dict[str, str]]:
    if not fresh:
        yield {}
        return
    root = tempfile.mkdtemp(prefix="wipgate-run-")
    try:
        for name in _OWN_FOLDERS.values():
            Path(root, name).mkdir()
        folders = _OWN_FOLDERS | {variable: f"home/{part}" for variable, part in _HOME_PARTS.items()}
        yield {variable: str(Path(root, name)) for variable, name in folders.items()}
    finally:
        remove_tree(root)
