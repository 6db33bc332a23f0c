"""The commands of the pools."""

import signal
from typing import Any, NoReturn

import click

from wipgate.policy._pools import RunOutcome
from wipgate.policy._refusal import shown

from ..._errors import InputError
from ..._pools.command import run_in_slot
from ..._pools.slot import Slot
from ..._system.child import dying_of_interrupt, handling, require_program
from .. import exits
from ..opening import open_gate, open_pools
from ..options import command, forge_options, pull_request, seconds, time_limit
from ..output import command_stdout, emit_json, show, wants_json, warn


@command(runs=True)
@click.option("--pool", metavar="NAME", help="The pool: ci, review, or one of your own.")
@click.option("--build", metavar="NAME", help="A defined build, which chooses the pool and lane for you.")
@click.option("--repo", "repository", required=True, metavar="OWNER/NAME", help="The run's repository.")
@click.option("--lane", help="Runs in one lane of a repository go one after the other.")
@click.option("--branch", help="A CI build's branch, which is its lane.")
@click.option("--pull-request", type=pull_request, metavar="N", help="The pull request's number, or its head branch.")
@click.option("--repo-config", metavar="FILE", help="A file of more builds. For a review, use the base branch's.")
@click.option("--head", metavar="SHA", help="The commit that the run is for.")
@click.option("--weight", type=int, default=1, metavar="N", help="How many slots it takes.")
@click.option("--timeout", type=seconds, metavar="SECONDS", help="Wait at most this long for the slot, then exit 75.")
@click.option("--max-seconds", type=time_limit, metavar="SECONDS", help="End COMMAND after this long, and exit 124.")
@click.option("--fresh-workspace", is_flag=True, help="Run COMMAND in an empty temporary folder, with an empty home.")
@forge_options
@click.option("--context", help="The commit status's name; by default the build's or the pool's.")
@dying_of_interrupt()
def run(
    command: list[str],
    max_seconds: float | None,
    fresh_workspace: bool,
    forge_base: str | None,
    forge: str | None,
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
    if forge_base is None and (context, forge, token_file) != (None, None, None):
        raise click.UsageError("--forge, --context and --token-file need --forge-base")
    program = require_program(command)
    if fresh_workspace:
        command[0] = program
    slot, statuses = _slot(**request), None
    if forge_base is not None:
        from ..._forge.kinds import open_forge
        from ..._forge.statuses import CommitStatuses

        name = context or request["build"] or request["pool"]
        server = open_forge(forge_base, token_file, forge)
        statuses = CommitStatuses(server, request["repository"], request["head"], name, warn)
    # A waiter that is told to end leaves its queue in good order, and says so on the forge.
    with handling((signal.SIGHUP, signal.SIGTERM), _exit_on_signal):
        id, outcome, status, interrupted = run_in_slot(
            slot,
            command,
            head=request["head"],
            seconds_max=max_seconds,
            fresh_workspace=fresh_workspace,
            stdout=command_stdout(),
            statuses=statuses,
            warn=warn,
        )
    if outcome not in (RunOutcome.SUCCEEDED, RunOutcome.FAILED):
        warn(f"{id}: its command was ended ({outcome})")
    if wants_json():
        emit_json({"schema_version": 1, "run": id, "outcome": outcome, "exit_status": status})
    if interrupted:
        raise KeyboardInterrupt
    if outcome is RunOutcome.TIMED_OUT:
        return exits.TIMED_OUT
    return status if outcome is RunOutcome.SUCCEEDED else status or exits.FAILED


@command()
@click.argument("run", metavar="ID")
def cancel(run: str) -> None:
    """End a job or a run, with all that it started; or take a run out of its queue.

    ID is a job's dispatch, such as d-6b2e34, or a run, such as r-12.
    """
    outcome: str | None
    if run.startswith("d-"):
        outcome = open_gate().cancel(run)
    elif run.startswith("r-") or run.isdigit():
        done = open_pools().cancel(run)
        run, outcome = done.run, done.outcome
    else:
        raise InputError(
            "unknown_run",
            f"{shown(run)} is neither a job, such as d-6b2e34, nor a run, such as r-12. "
            "wipgate show TASK names a task's jobs.",
        )
    news = f"has ended ({outcome})" if outcome else "is asked to end"
    show({"schema_version": 1, "run": run, "outcome": outcome}, lambda _: f"{run}: {news}")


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


def _exit_on_signal(number: int, _: object) -> NoReturn:
    raise click.exceptions.Exit(128 + number)
