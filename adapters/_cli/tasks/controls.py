"""The commands that steer the whole factory: holds, capacity exceptions, quota, spending and the executor."""

from datetime import datetime, timedelta

import click

from wipgate.policy import to_wire

from ..._gate.lookup import make_readable
from ..._messages.commands import resume_command
from ..._messages.tasks import describe_hold, hold_scope
from ..._messages.text import moment
from ..._system.child import dying_of_interrupt, forwarding_signals, require_program
from ..opening import for_pasting, open_gate, open_named_store
from ..options import command, ending, ending_options, stacked, task_argument
from ..output import say, show

_hold_options = stacked(
    click.argument("task", required=False),
    click.option("--repo", "repository", metavar="OWNER/NAME", help="In place of TASK: this repository's tasks."),
    click.option("--name", help="The hold's name. Holds with different names stand side by side."),
)


@command()
@_hold_options
@click.option("--reason", required=True, metavar="TEXT", help="Why, in one line.")
@ending_options
def hold(
    task: str | None,
    repository: str | None,
    name: str | None,
    reason: str,
    length: timedelta | None,
    until: datetime | None,
) -> None:
    """Pause one task, a repository's tasks, or all.

    Jobs that are out go on; no further one is reserved or launched.
    """
    gate = open_gate()
    gate.hold(task, reason=reason, repository=repository, name=name, until=ending(length, until))
    holds = gate.holds(task, repository=repository)
    lines = [f"{hold_scope(each)}: held ({describe_hold(each)})" for each in holds]
    show({"schema_version": 1, "task": task, "held": True, "holds": holds}, lambda _: list(map(say, lines)))


@command()
@_hold_options
@click.option("--kind", help="In place of a hold: let this worker kind, which failures have paused, take jobs again.")
def resume(task: str | None, repository: str | None, name: str | None, kind: str | None) -> None:
    """Lift one hold, and name those that still apply.

    It lifts the hold that was put on with the same TASK or --repo, and the same --name.
    """
    gate = open_gate()
    if kind is not None:
        gate.resume(task, repository=repository, name=name, kind=kind)
        show({"schema_version": 1, "task": None, "held": False, "holds": gate.holds()}, lambda _: f"{kind}: takes jobs")
        return
    make_readable(open_named_store())
    scope = (task, repository and repository.lower(), name)
    lifted = [
        each for each in gate.holds(task, repository=repository) if (each.task, each.repository, each.name) == scope
    ]
    gate.resume(task, repository=repository, name=name)
    holds = gate.holds(task, repository=repository)

    def as_text(_: object) -> None:
        absent = f"there is no hold named {name}" if name else "there is no such hold to lift"
        news = f"lifted the hold ({describe_hold(lifted[0])})" if lifted else absent
        say(f"{task or repository or 'all tasks'}: {news}")
        for each in holds:
            way_out = for_pasting(resume_command(each.task, each))
            say(f"  still held: {hold_scope(each)} ({describe_hold(each)}); lift it with: {way_out}")

    show({"schema_version": 1, "task": task, "held": False, "lifted": bool(lifted), "holds": holds}, as_text)


@command()
@task_argument
@ending_options
@click.option("--reason", metavar="TEXT", help="Why it cannot wait, in one line.")
@click.option("--revoke", is_flag=True, help="Take the task's exception back.")
def allow(task: str, length: timedelta | None, until: datetime | None, reason: str | None, revoke: bool) -> None:
    """Let one task start past the capacity limits, for a time.

    It acts like an entry in backpressure.exceptions, and outlasts `configure`. It lifts no hold.
    """
    end = ending(length, until)
    if revoke and end is None and reason is None:
        news = (
            "its capacity exception is revoked" if open_gate().revoke(task) else "allow gave it no capacity exception"
        )
        show({"schema_version": 1, "task": task, "until": None, "reason": None}, lambda _: f"{task}: {news}")
    elif not revoke and end is not None and reason is not None:
        granted = open_gate().allow(task, until=end, reason=reason)
        words = f"{task}: may start past the limits until {moment(granted.until)}"
        show({"schema_version": 1, **to_wire(granted)}, lambda _: words)
    else:
        raise click.UsageError("Give --reason with --for or --until; or give --revoke alone")


@command()
@click.argument("kind")
@click.option("--remaining", type=float, required=True, metavar="N", help="Zero or less is exhausted.")
@ending_options
def quota(kind: str, remaining: float, length: timedelta | None, until: datetime | None) -> None:
    """Record how much quota a kind of worker has left.

    A reading is fresh for 15 minutes. With --for or --until, an exhausted quota stays so until it comes back.
    """
    reading = open_gate().quota(kind, remaining=remaining, until=ending(length, until))
    show(
        reading,
        lambda _: f"{kind}: {remaining:g} remaining" + (f" until {moment(reading.until)}" if reading.until else ""),
    )


@command()
@click.argument("dispatch")
@click.option("--cost", metavar="AMOUNT", help="In the one currency of your budgets, such as 2.50.")
@click.option("--tokens", type=int, metavar="N", help="Input, output and cache writes, without cache reads.")
def spend(dispatch: str, cost: str | None, tokens: int | None) -> None:
    """Set what a job has used so far, for the budgets to count.

    Give its totals, not what it has added. A repeat changes nothing.
    """
    show(open_gate().spend(dispatch, cost=cost, tokens=tokens), lambda summary: f"{summary.task}: noted for {dispatch}")


@command(runs=True)
@click.option("--name", default="default", help="The executor's name. One of each name runs at a time.")
@dying_of_interrupt()
def supervise(command: list[str], name: str) -> int:
    """Run your foreman script, so that wipgate can tell whether it is alive.

    Exits as COMMAND does.
    """
    from ..._gate.supervision import supervising

    if not command:
        raise click.UsageError("Give the foreman's command after --")
    require_program(command)
    store = open_named_store()
    with forwarding_signals() as child, supervising(store, name) as name_foreman:
        name_foreman(child.spawn(command, {"WIPGATE_STORE": store.full_location, "WIPGATE_EXECUTOR": name}))
        status = child.wait()
    if child.interrupted:
        raise KeyboardInterrupt
    return status
