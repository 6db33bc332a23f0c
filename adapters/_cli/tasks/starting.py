"""The commands that reserve and launch jobs."""

import sys
from typing import Any, cast

import click

from wipgate.policy._readiness import check_worker
from wipgate.policy._tasks import Step

from ..._errors import MustWait, NothingToStart, accepted
from ..._gate.command import run_job
from ..._gate.gate import Gate
from ..._messages.tasks import describe_step
from ..._store.protocol import Store
from ..._system.child import dying_of_interrupt, require_program
from .. import exits
from ..opening import open_gate, open_named_store
from ..options import (
    command,
    fix_round_option,
    generation_option,
    link_options,
    repository_option,
    seconds,
    stacked,
    task_argument,
)
from ..output import say, show, wants_json, warn

_start_options = stacked(
    task_argument,
    repository_option,
    link_options,
    click.option("--role", help="Reserve a further job, such as reviewer, for a started task with no profile."),
    fix_round_option,
    generation_option,
    click.option("--replan", is_flag=True, help="Discard the recorded plan, and choose the worker kind anew."),
    click.option("--wait", is_flag=True, help="Block until the job can be reserved."),
    click.option("--timeout", type=seconds, metavar="SECONDS", help="Wait at most this long."),
)
_worker_option = click.option("--worker", metavar="IDENTITY", help="Who does the job; by default its alias.")


def _exit_status(step: Step) -> int:
    return exits.DONE if step else exits.MUST_WAIT if step.must_wait else exits.NOTHING_TO_START


@command(runs=True)
@_start_options
@click.option(
    "--close-on",
    type=click.Choice(["failure", "exit"]),
    help="Close the task as abandoned if COMMAND fails; with exit, also as merged if it succeeds.",
)
@_worker_option
@dying_of_interrupt()
def start(
    command: list[str], close_on: str | None, worker: str | None, wait: bool, timeout: float | None, **request: Any
) -> int:
    """Start a task if there is room, and run a command for it.

    Exits 0 only if this call reserved a job, 75 if the task must wait, and 3 if that job is out already or the task
    is closed. Without COMMAND it prints the dispatch's id; with one, it exits as COMMAND does. The task keeps its
    slot until it is closed.
    """
    if (close_on or worker is not None) and not command:
        raise click.UsageError(f"{'--close-on' if close_on else '--worker'} needs a command after --")
    if worker is not None:
        accepted(check_worker(worker))
    if command:
        require_program(command)
    store = open_named_store()
    gate = Gate(store)
    step = gate.start(**request)
    if step.must_wait and (wait or timeout is not None):
        warn(describe_step(step))
        step = gate.start(**request, wait=True, timeout=timeout)
    if step and command:
        return _run(store, step, command, close_on, worker)
    _hand_over(gate, step)
    return _exit_status(step)


@command("progression-run", always_json=True)
@_start_options
def progression_run(**request: Any) -> int:
    """The same as start --json, but it exits 0 on a wait too."""
    gate = open_gate()
    step = gate.start(**request)
    _hand_over(gate, step)
    return exits.DONE if step.must_wait else _exit_status(step)


@command()
@click.argument("dispatch")
@_worker_option
def launch(dispatch: str, worker: str | None) -> int:
    """Make the last check before a reserved job is sent.

    Send it only on exit 0, and then settle it. A job that is refused becomes not_sent.
    """
    try:
        step = open_gate().launch(dispatch, worker=worker)
    except (MustWait, NothingToStart) as refusal:
        step = cast(Step, refusal.step)
    show(step, lambda _: f"{step.task}: {dispatch} may be sent" if step else say(describe_step(step), err=True))
    return _exit_status(step)


def _hand_over(gate: Gate, step: Step) -> None:
    try:
        show(step, lambda _: step.dispatch if step else say(describe_step(step), err=True))
    except OSError:
        # The caller sees a failure and never learns the id, so nobody would send this job or free its slot.
        if step.dispatch:
            gate.settle(step.dispatch, "not_sent")
        raise


def _run(store: Store, step: Step, command: list[str], close_on: str | None, worker: str | None) -> int:
    # Under --json, standard output is the wire form's alone.
    stdout = sys.stderr.fileno() if wants_json() else None
    launched, status, task = run_job(
        store,
        step,
        command,
        worker=worker,
        close_on=close_on,
        stdout=stdout,
        on_sent=lambda: show(step, lambda _: None),
    )
    if status is None:
        show(launched, lambda _: say(describe_step(launched), err=True))
        return _exit_status(launched)
    if status and task and task.outcome is None:
        warn(f"{step.task}: the command exited {status}. The task keeps its slot: start it again, or close it.")
    return status
