"""The commands that steer the whole factory: holds, quota and the executor."""

import click

from ..._system.child import dying_of_interrupt, forwarding_signals, require_program
from ..opening import open_gate, open_named_store
from ..options import command
from ..output import show


@command()
@click.argument("task", required=False)
@click.option("--reason", required=True, metavar="TEXT", help="Why, in one line.")
def hold(task: str | None, reason: str) -> None:
    """Pause one task, or all.

    Jobs that are out go on; no further one is reserved or launched.
    """
    open_gate().hold(task, reason=reason)
    show({"schema_version": 1, "task": task, "held": True}, lambda _: f"{task or 'All tasks'}: held ({reason})")


@command()
@click.argument("task", required=False)
def resume(task: str | None) -> None:
    """Lift the hold on one task, or the hold on all.

    Neither lifts the other.
    """
    open_gate().resume(task)
    words = f"{task}: has no hold of its own" if task else "There is no hold on all tasks."
    show({"schema_version": 1, "task": task, "held": False}, lambda _: words)


@command()
@click.argument("kind")
@click.option("--remaining", type=float, required=True, metavar="N", help="Zero or less is exhausted.")
def quota(kind: str, remaining: float) -> None:
    """Record how much quota a kind of worker has left.

    A reading is fresh for 15 minutes.
    """
    show(open_gate().quota(kind, remaining=remaining), lambda _: f"{kind}: {remaining:g} remaining")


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
        name_foreman(child.spawn(command, {"WIPGATE_STORE": store.full_location}))
        status = child.wait()
    if child.interrupted:
        raise KeyboardInterrupt
    return status
