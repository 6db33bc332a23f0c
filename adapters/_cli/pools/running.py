"""The commands of the pools."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NoReturn

import click

from wipgate.policy._pools import RunOutcome

from ..._errors import StoreError
from ..._pools.command import run_in_slot
from ..._pools.slot import Slot, unstarted_outcome
from ..._pools.ticket import Ticket, leave_quietly
from ..._system.child import Child, dying_of_interrupt, forwarding_signals, handling, require_program
from .. import exits
from ..opening import open_pools
from ..options import command, forge_options, pull_request, seconds
from ..output import emit_json, show, wants_json, warn

_OWN_FOLDERS = {"HOME": "home", "TMPDIR": "tmp", "PWD": "work"}
_HOME_PARTS = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}


@command(runs=True)
@click.option("--pool", metavar="NAME", help="The pool: ci, review, or one of your own.")
@click.option("--build", metavar="NAME", help="In place of --pool and --lane: a build's definition chooses both.")
@click.option("--repo", "repository", required=True, metavar="OWNER/NAME", help="The run's repository.")
@click.option("--lane", help="Runs in one lane of a repository go one after the other.")
@click.option("--branch", help="A CI build's branch, which is its lane.")
@click.option("--pull-request", type=pull_request, metavar="N", help="Its number or, if unknown, its head branch.")
@click.option("--repo-config", metavar="FILE", help="More build definitions. For a review, the base's copy.")
@click.option("--head", metavar="SHA", help="The commit that the run is for.")
@click.option("--weight", type=int, default=1, metavar="N", help="How many slots it takes.")
@click.option("--timeout", type=seconds, metavar="SECONDS", help="Wait at most this long for the slot, then exit 75.")
@click.option("--max-seconds", type=seconds, metavar="SECONDS", help="End COMMAND after this long, and exit 124.")
@click.option("--fresh-workspace", is_flag=True, help="Run COMMAND in an empty temporary folder, with an empty home.")
@forge_options
@click.option("--context", help="The commit status's name; by default the build's or the pool's.")
@dying_of_interrupt()
def run(
    command: list[str],
    max_seconds: float | None,
    fresh_workspace: bool,
    forge_base: str | None,
    token_file: str | None,
    context: str | None,
    **request: Any,
) -> int:
    """Run a command when its pool has room.

    Exits as COMMAND does. With --forge-base and --head, it posts the run as a commit status.
    """
    if not command:
        raise click.UsageError("Give the command to run after --")
    if forge_base is not None and request["head"] is None:
        raise click.UsageError("--forge-base posts a commit status, so it needs --head")
    if forge_base is None and (context is not None or token_file is not None):
        raise click.UsageError("--context and --token-file need --forge-base")
    program = require_program(command)
    if fresh_workspace:
        command[0] = program
    slot, child = _slot(**request), Child()
    with ExitStack() as stack:
        statuses = None
        if forge_base is not None:
            from ..._forge.statuses import CommitStatuses

            name = context or request["build"] or request["pool"]
            statuses = CommitStatuses(forge_base, token_file, request["repository"], request["head"], name, warn)
        stack.enter_context(_leaving_on_signals())
        ticket = slot._join()
        outcome, status = RunOutcome.CANCELLED, None
        try:
            if statuses:
                statuses.begin(ticket.id)
            ticket.wait(request["timeout"], warn)
            outcome = RunOutcome.FAILED
            outcome, status = _run(ticket, child, command, request["head"], max_seconds, fresh_workspace)
        except BaseException as error:
            outcome = outcome if ticket.started else unstarted_outcome(error)
            leave_quietly(ticket, outcome)
            raise
        else:
            _leave(ticket, outcome, status)
        finally:
            if statuses:
                statuses.end(outcome, status)
    if outcome not in (RunOutcome.SUCCEEDED, RunOutcome.FAILED):
        warn(f"{ticket.id}: its command was ended ({outcome})")
    if wants_json():
        emit_json({"schema_version": 1, "run": ticket.id, "outcome": outcome, "exit_status": status})
    if child.interrupted:
        raise KeyboardInterrupt
    if outcome is RunOutcome.TIMED_OUT:
        return exits.TIMED_OUT
    return status if outcome is RunOutcome.SUCCEEDED else status or exits.FAILED


@command()
@click.argument("run")
def cancel(run: str) -> None:
    """End a run, or take it out of its queue."""
    done = open_pools().cancel(run)
    news = f"has ended ({done.outcome})" if done.outcome else "is asked to end"
    show(done, lambda _: f"{done.run}: {news}")


def _slot(
    pool: str | None,
    build: str | None,
    lane: str | None,
    branch: str | None,
    pull_request: int | str | None,
    repo_config: str | None,
    **both: Any,
) -> Slot:
    if build is not None and pool is None and lane is None:
        return open_pools().build(build, branch=branch, pull_request=pull_request, repo_config=repo_config, **both)
    if pool is not None and build is None and pull_request is None and repo_config is None and None in (lane, branch):
        return open_pools().slot(pool, lane=branch if lane is None else lane, **both)
    raise click.UsageError("Give either --pool, with --lane or --branch; or --build, with --branch or --pull-request")


def _run(
    ticket: Ticket, child: Child, command: list[str], head: str | None, seconds_max: float | None, fresh: bool
) -> tuple[RunOutcome, int]:
    variables = {"WIPGATE_RUN": ticket.id, "WIPGATE_STORE": ticket.store.location}
    if head is not None:
        variables["WIPGATE_HEAD"] = head
    with forwarding_signals(child), _workspace(fresh) as own:
        # Under --json, standard output is the wire form's alone.
        stdout = sys.stderr.fileno() if wants_json() else None
        return run_in_slot(
            ticket, child, command, variables | own, seconds_max=seconds_max, cwd=own.get("PWD"), stdout=stdout
        )


def _leave(ticket: Ticket, outcome: RunOutcome, status: int) -> None:
    try:
        ticket.leave(outcome, status)
    except StoreError as error:
        warn(f"warning: the slot is free, but the run's end could not be recorded. {error}")


@contextmanager
def _workspace(fresh: bool) -> Iterator[dict[str, str]]:
    if not fresh:
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="wipgate-run-", ignore_cleanup_errors=True) as root:
        for name in _OWN_FOLDERS.values():
            Path(root, name).mkdir()
        folders = _OWN_FOLDERS | {variable: f"home/{part}" for variable, part in _HOME_PARTS.items()}
        yield {variable: str(Path(root, name)) for variable, name in folders.items()}


@contextmanager
def _leaving_on_signals() -> Iterator[None]:
    """A waiter that is told to end leaves its queue in good order, and says so on the forge."""

    def leave(number: int, _: object) -> NoReturn:
        raise click.exceptions.Exit(128 + number)

    with handling((signal.SIGHUP, signal.SIGTERM), leave):
        yield
