"""The commands that reserve and launch jobs."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import click

from wipgate.policy import to_wire
from wipgate.policy._agents import AGENTS
from wipgate.policy._readiness import check_worker
from wipgate.policy._tasks import Attendance, CloseOn, JobOutcome, Link, Step

from ..._errors import MustWait, NothingToStart, accepted
from ..._gate import starting
from ..._gate.gate import Gate
from ..._messages.tasks import describe_step
from ..._store.protocol import Store
from ..._system.child import dying_of_interrupt, require_program
from .. import exits
from ..opening import open_gate, open_named_store, store_to_name
from ..options import (
    command,
    fix_round_option,
    generation_option,
    link_options,
    max_seconds_option,
    max_silence_option,
    repository_option,
    stacked,
    task_argument,
    waiting_options,
)
from ..output import command_stdout, emit_json, say, show, wants_json, warn

if TYPE_CHECKING:
    from ..._gate.running.runner import Ran

_start_options = stacked(
    task_argument,
    repository_option,
    link_options,
    click.option("--role", help="Reserve a further job, such as reviewer, for a started task with no profile."),
    fix_round_option,
    generation_option,
    click.option("--replan", is_flag=True, help="Discard the recorded plan, and choose the worker kind anew."),
    waiting_options,
    max_seconds_option,
)
agent_option = partial(click.option, "--agent", type=click.Choice(list(AGENTS)))
_agent_option = agent_option(
    help="Read cost, tokens, errors and a spent quota from the JSON stream that COMMAND prints."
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
@_agent_option
@max_silence_option
@dying_of_interrupt()
def start(
    command: list[str],
    close_on: CloseOn | None,
    worker: str | None,
    agent: str | None,
    max_silence: float | None,
    **request: Any,
) -> int:
    """Start a task if there is room, and run a command for it.

    Exits 0 only if this call reserved a job, 75 if the task must wait, and 3 if that job is out already or the task
    is closed. Without COMMAND it prints the dispatch's id; with one, it exits as COMMAND does. The task keeps its
    slot until it is closed.
    """
    need_command(command, close_on=close_on, worker=worker, agent=agent, max_silence=max_silence)
    accepted(check_worker(worker))
    store = open_named_store()
    if not command:
        return hand_over(Gate(store), _reserve(store, None, **request))
    from ..._gate.running.attending import Attendant
    from ..._gate.running.runner import Command, Runner
    from ..._gate.running.sites import in_place

    require_program(command)
    with closing(Attendant(store, queued=False, close_on=close_on)) as attendant:
        if not (step := _reserve(store, attendant.attend, **request)):
            return hand_over(Gate(store), step)
        what = Command(command, request["max_seconds"], command_stdout(), agent, max_silence, waits_for_reader=True)
        runner = Runner(store, attendant, str(step.dispatch), what, on_sent=announcing(step))
        try:
            ran = runner.run(in_place(store, step, worker))
        except (MustWait, NothingToStart) as refusal:
            return hand_over(Gate(store), cast(Step, refusal.step))
    has_failed = ran.outcome in (JobOutcome.FAILED, JobOutcome.DEFERRED, JobOutcome.LOST)
    if ran.outcome is not JobOutcome.SUCCEEDED and ran.task.outcome is None:
        how = f"exited {ran.exit_status}" if has_failed else f"was ended ({ran.outcome})"
        warn(f"{step.task}: the command {how}. The task keeps its slot: start it again, or close it.")
    if ran.denied:
        warn(f"{step.task}: denied tools: {', '.join(ran.denied)}")
    if ran.problem:
        warn(f"{step.task}: {ran.problem}")
    return ran.exit_status if has_failed and not ran.interrupted else exit_status_of(ran)


def need_command(command: list[str], **options: object) -> None:
    for name, value in options.items():
        if value is not None and not command:
            raise click.UsageError(f"--{name.replace('_', '-')} needs a command after --")


def _reserve(
    store: Store,
    attend: Callable[[], Attendance] | None,
    *,
    task: str,
    repository: str | None,
    generation: int | None,
    branch: str | None,
    pull_request: int | None,
    max_seconds: float | None,
    wait: bool,
    timeout: float | None,
    **job: Any,
) -> Step:
    attempt = partial(
        starting.start, store, task, repository, generation, Link(branch, pull_request), max_seconds, attend, **job
    )
    if (step := attempt()).must_wait and (wait or timeout is not None):
        warn(describe_step(step, store_to_name(open_named_store())))
        return starting.keep_trying(store, attempt, timeout)
    return step


@command("progression-run", always_json=True)
@_start_options
def progression_run(**request: Any) -> int:
    """The same as start --json, but it exits 0 on a wait too."""
    gate = open_gate()
    step = gate.start(**request)
    status = hand_over(gate, step)
    return exits.DONE if step.must_wait else status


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
    show(
        step,
        lambda _: (
            f"{step.task}: {dispatch} may be sent"
            if step
            else say(describe_step(step, store_to_name(open_named_store())), err=True)
        ),
    )
    return _exit_status(step)


def hand_over(gate: Gate, step: Step) -> int:
    """Print the answer, and give the exit status for it."""
    try:
        show(
            step,
            lambda _: step.dispatch if step else say(describe_step(step, store_to_name(open_named_store())), err=True),
        )
    except OSError:
        # The caller sees a failure and never learns the id, so nobody would send this job or free its slot.
        if step.dispatch:
            gate.settle(step.dispatch, "not_sent")
        raise
    return _exit_status(step)


def announcing(step: Step) -> Callable[[], None]:
    """Prints the step under --json, from whichever thread."""
    return partial(emit_json, to_wire(step)) if wants_json() else lambda: None


def exit_status_of(ran: "Ran") -> int:
    if ran.interrupted:
        raise KeyboardInterrupt
    if ran.outcome is JobOutcome.TIMED_OUT:
        return exits.TIMED_OUT
    return ran.exit_status if ran.outcome is JobOutcome.SUCCEEDED else ran.exit_status or exits.FAILED
