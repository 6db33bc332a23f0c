"""The commands of the queue: `next` takes one job, and `work` keeps taking them."""

import errno
import os
import sys
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import click

from wipgate.policy._queue import Idleness, QueueOrder, Selection
from wipgate.policy._tasks import CloseOn, Verdict

from ..._errors import InputError
from ..._gate.around_jobs import CatchingUp, published, site_for
from ..._gate.forge.news import Published
from ..._gate.gate import Gate
from ..._gate.queueing import Taker, read_order
from ..._gate.running.attending import Attendant
from ..._gate.running.runner import Command, Runner
from ..._gate.workspaces.options import Workspaces
from ..._gate.workspaces.root import require_root
from ..._messages.rows import sentence
from ..._messages.tasks import describe_step
from ..._store.bookmark import Bookmark
from ..._store.location import open_store
from ..._system.child import CannotRun, dying_of_interrupt, require_program
from ..._system.room import require_room
from ..._work.lines import describe_end, describe_news, describe_published, describe_summary
from ..._work.loop import Companion, Summary, Work
from ..._work.wrapper import Plan, Warned
from .. import exits
from ..opening import open_named_store, store_location, store_to_name
from ..options import (
    any_forge_options,
    bases_option,
    command,
    issues_options,
    max_seconds_option,
    max_silence_option,
    seconds,
    span,
    stacked,
    waiting_options,
)
from ..output import command_stdout, say, show, table, wants_json, warn
from .starting import agent_option, announcing, exit_status_of, hand_over, need_command

JOBS_MAX = 1000
JOBS_LISTED = 1000

_EXITS = {Idleness.TROUBLED: exits.FAILED, Idleness.WAITING: exits.MUST_WAIT}

_queue_options = stacked(
    click.option("--repo", "repositories", multiple=True, metavar="OWNER/NAME", help="Only its tasks. Repeatable."),
    click.option("--role", "roles", multiple=True, metavar="ROLE", help="Only jobs of this role. Repeatable."),
    click.option("--kind", "kinds", multiple=True, metavar="KIND", help="Plan only on this worker kind. Repeatable."),
    agent_option(help="Run this agent on each job. With a COMMAND, read that as this agent's JSON stream."),
    click.option(
        "--agent-arg", "agent_args", multiple=True, metavar="ARG", help="Add it to the agent's own command. Repeatable."
    ),
    max_seconds_option,
    max_silence_option,
    click.option(
        "--close-on",
        type=click.Choice(["failure", "exit"]),
        help="Close a task as abandoned when its attempts are used up; with exit, also as merged when its job passes.",
    ),
    click.option("--workspace", is_flag=True, help="Give each task a git workspace, and publish the work that passes."),
    click.option("--workspace-root", metavar="DIR", help="Where they are kept; by default in your data folder."),
    any_forge_options,
    bases_option,
)


@command("next", runs=True)
@_queue_options
@waiting_options
@click.option("--dry-run", is_flag=True, help="List the queue in order, and write nothing.")
@dying_of_interrupt()
def next_job(
    command: list[str],
    max_seconds: float | None,
    max_silence: float | None,
    close_on: CloseOn | None,
    agent: str | None,
    agent_args: tuple[str, ...],
    wait: bool,
    timeout: float | None,
    dry_run: bool,
    **filters: Any,
) -> int:
    """Start the next job of the queue, and run a command for it.

    Tasks in flight go first, then new ones by priority, with a fair share for each repository. Exits 75 if every job
    must wait, and 3 if there is none. Without COMMAND it prints the dispatch's id; with one, it exits as COMMAND does.
    """
    workspaces, selection = _forge_and_selection(**filters)
    if workspaces and not selection.workspace:
        raise click.UsageError("With next, --forge-base needs --workspace")
    command, is_own = _command_of(command, agent, agent_args, workspace=selection.workspace)
    need_command(
        command, workspace=None if dry_run else workspaces, close_on=close_on, agent=agent, max_silence=max_silence
    )
    store = open_named_store()
    if dry_run:
        show(order := read_order(store, selection, JOBS_LISTED), _show_order)
        can_start = any(job.reason is None for job in order.jobs)
        return exits.DONE if can_start else exits.MUST_WAIT if order.jobs else exits.NOTHING_TO_START
    if command:
        command[0] = require_program(command)
        require_room()
    news: list[Published] = []

    def tell(published: Published) -> None:
        news.append(published)
        warn(describe_published(published))

    with closing(Attendant(store, queued=True, close_on=close_on)) as attendant:
        catch_up = CatchingUp(store, workspaces, selection, tell)
        taker = Taker(store, selection, max_seconds, attendant if command else None, agent=agent, catch_up=catch_up)
        if not (step := taker.take(wait=False, timeout=None)) and (wait or timeout is not None):
            warn(describe_step(step, store_to_name(store)))
            step = taker.take(wait=True, timeout=timeout)
        if not (step and command):
            status = hand_over(Gate(store), step)
            if step and not wants_json():
                warn(describe_step(step, store_to_name(store)))
            return exits.MUST_WAIT if any(each.problem for each in news) else status
        how = Command(command, max_seconds, command_stdout(), agent, max_silence, waits_for_reader=True, is_own=is_own)
        runner = Runner(store, attendant, str(step.dispatch), how, on_sent=announcing(step))
        ran = runner.run(site_for(store, workspaces, taker.assignment))
    if ran.outcome != "succeeded" or ran.verdict is Verdict.BLOCKING:
        warn(describe_end(step, ran))
    for each in (own := published(store, workspaces, step.task)):
        tell(each)
    status = exit_status_of(ran)
    if any(each.refused for each in own):
        return exits.FAILED
    # The forge was away, so the command has no status to give.
    return exits.MUST_WAIT if workspaces and ran.outcome == "deferred" and not ran.exit_status else status


@command(runs=True)
@click.option("--jobs", type=click.IntRange(1, JOBS_MAX), default=1, metavar="N", help="How many run at a time.")
@_queue_options
@issues_options
@click.option("--until-idle", is_flag=True, help="End when no job runs and none is about to.")
@click.option("--logs", metavar="DIR", help="Keep each job's output in a file there.")
@click.option(
    "--keep-logs", type=span, metavar="SPAN", help="Delete a task's logs so long after it closed, such as 7d."
)
@click.option("--sync-seconds", type=seconds, default=30, metavar="SECONDS", help="How often to sync with the forge.")
@click.option("--notify-file", metavar="FILE", help="Send alerts to the addresses in it; else WIPGATE_NOTIFY.")
def work(
    command: list[str],
    jobs: int,
    max_seconds: float | None,
    max_silence: float | None,
    close_on: CloseOn | None,
    agent: str | None,
    agent_args: tuple[str, ...],
    until_idle: bool,
    logs: str | None,
    keep_logs: timedelta | None,
    sync_seconds: float,
    issues: str | None,
    issues_profile: str | None,
    notify_file: str | None,
    **filters: Any,
) -> int:
    """Run a command for each job of the queue, a few at a time.

    A job that fails is tried again. Jobs outlive this process, so it can be killed and started again at any time. The
    first Ctrl-C, SIGTERM or SIGHUP lets them finish, and the second stops them. With --until-idle it exits 1 if a task
    is stuck or a worker kind is paused, 75 if a task still waits, and else 0.
    """
    from ..._gate.alerts.notifiers import keeping_secret, notifiers_of
    from ..._system.processes import this_process
    from ..._work.alerting import keep_alerting
    from ..._work.companions import keep_counting
    from ..._work.logs import keep_clearing
    from ..._work.record import Identity

    forge, selection = _forge_and_selection(**filters)
    command, is_own = _command_of(command, agent, agent_args, workspace=selection.workspace)
    if not command:
        raise click.UsageError("Give the command that does a job after --, or --workspace with --agent")
    if logs is None and keep_logs is not None:
        raise click.UsageError("--keep-logs needs --logs")
    command[0] = _program_of(command, workspace=selection.workspace)
    click.get_current_context().with_resource(keeping_secret(notifiers := notifiers_of(None, notify_file)))
    companions: list[Companion] = []
    if forge:
        from ..._work.syncing import syncing

        companions.append(syncing(forge, selection, sync_seconds, issues, issues_profile))
    elif (issues, issues_profile) != (None, None):
        raise click.UsageError("--issues needs --forge-base")
    if sys.stdout.isatty() and not wants_json():
        companions.append(keep_counting)
    # A bad name is refused here, and not by each wrapper.
    is_on_server = "://" in (store := open_named_store()).location
    if workspaces := forge if selection.workspace else None:
        require_root(store, workspaces.root)
    if (logs := _folder(logs)) and keep_logs is not None:
        companions.append(partial(keep_clearing, logs, keep_logs.total_seconds()))
    identity = Identity(f"w{os.urandom(6).hex()}", this_process(), selection, jobs)
    how = Command(command, max_seconds, command_stdout(), agent, max_silence, is_own=is_own)
    plan = Plan(how, identity, close_on, logs, until_idle, Bookmark(), workspaces)
    opening = partial(open_store, store_location(), None)
    alerter = partial(keep_alerting, notifiers, store_to_name(store))
    done = Work(opening, plan, companions, alerter, _tell).run(is_on_server=is_on_server)
    return _EXITS.get(done.idleness, exits.DONE) if done.idleness else exits.DONE


def _forge_and_selection(
    forge_base: str | None,
    forge: str | None,
    token_file: str | None,
    bases: tuple[str, ...],
    workspace_root: str | None,
    **filters: Any,
) -> tuple[Workspaces | None, Selection]:
    selection = Selection(**filters)
    if workspace_root is not None and not selection.workspace and forge_base is None:
        raise click.UsageError("--workspace-root needs --workspace, or --forge-base")
    if forge_base is not None:
        return Workspaces(forge_base, forge=forge, token_file=token_file, root=workspace_root, bases=bases), selection
    if (forge, token_file) != (None, None):
        raise click.UsageError("--forge and --token-file need --forge-base")
    if bases or selection.workspace:
        raise click.UsageError(f"{'--base' if bases else '--workspace'} needs --forge-base")
    return None, selection


def _command_of(
    given: list[str], agent: str | None, agent_args: tuple[str, ...], *, workspace: bool
) -> tuple[list[str], bool]:
    """The command, and whether it is the agent's own."""
    if agent and workspace and not given:
        return [agent, *agent_args], True
    if agent_args:
        raise click.UsageError("--agent-arg needs --workspace and --agent, and no command after --")
    return given, False


def _program_of(command: list[str], *, workspace: bool) -> str:
    """With workspaces, each "no" at the start has the one exit status."""
    try:
        return require_program(command)
    except CannotRun as error:
        if workspace:
            raise InputError("invalid_option", str(error)) from error
        raise


def _folder(logs: str | None) -> str | None:
    if logs is None:
        return None
    try:
        os.makedirs(logs, mode=0o700, exist_ok=True)
    except (OSError, ValueError) as error:
        # A full disk is waited out.
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return os.path.abspath(logs)
        raise InputError("invalid_file", f"The folder {logs!r} for the logs cannot be made: {error}.") from error
    return os.path.abspath(logs)


def _tell(news: object, at: datetime) -> None:
    match news:
        case Summary(idleness, outcomes):
            wire = {"schema_version": 1, "idleness": idleness, "outcomes": dict(outcomes)}
            show(wire, lambda _: describe_summary(news))
        case Warned(words):
            warn(f"warning: {words}")
        case _:
            say(f"{at.astimezone():%H:%M:%S} {describe_news(news)}", err=wants_json())


def _show_order(order: QueueOrder) -> None:
    if not order.jobs:
        say("No task has a job to start.")
        return
    rows = (
        [
            job.task,
            job.repository,
            job.role,
            "in flight" if job.in_flight else str(job.priority),
            sentence(job) or "It can start.",
        ]
        for job in order.jobs
    )
    table(["task", "repository", "role", "priority", "why"], rows)
    if order.total > len(order.jobs):
        say(f"and {order.total - len(order.jobs):,} more")
