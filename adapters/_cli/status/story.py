"""The commands that tell what has happened: `log` and `show`."""

import json
from datetime import datetime
from typing import Any

import click

from wipgate.policy import to_wire
from wipgate.policy._log import LIMIT_DEFAULT, Events
from wipgate.policy._status import TaskDetails

from ..._gate.gate import Gate
from ..._gate.story import follow, read_events, wanted_by_name
from ..._messages.remedies import with_store
from ..._messages.story import describe_event, describe_output, describe_task
from ..._store.protocol import Store
from ..._system.child import dying_of_interrupt
from ..opening import open_named_store, store_to_name
from ..options import command, instant_or_span, now_option, task_argument
from ..output import say, wants_json
from ..output import show as print_answer

_EARLIER_LEFT_OUT = "Earlier events are left out. For more, raise --limit."


@command()
@click.argument("task", required=False)
@click.option("--repo", "repository", metavar="OWNER/NAME", help="Only this repository's events.")
@click.option("--since", type=instant_or_span, metavar="TIME|SPAN", help="Only those since a time, or within 12h, 7d.")
@click.option("--until", type=instant_or_span, metavar="TIME|SPAN", help="Only those before a time, or before 2h ago.")
@click.option(
    "--problems", is_flag=True, help="Only failures, stuck and abandoned tasks, and pauses that nobody chose."
)
@click.option("--after", type=int, metavar="SEQ", help="The first events past this number, in place of the last.")
@click.option("--limit", type=int, metavar="N", help=f"How many; by default {LIMIT_DEFAULT} or, with --since, all.")
@click.option(
    "--follow", "goes_on", is_flag=True, help="Go on printing events as they happen; with --json, one on a line."
)
@dying_of_interrupt()
def log(task: str | None, goes_on: bool, after: int | None, limit: int | None, **filters: Any) -> None:
    """Show what has happened, oldest first."""
    if goes_on and filters["until"] is not None:
        raise click.UsageError("Give either --until or --follow")
    store, wanted = open_named_store(), wanted_by_name(task, for_person=not wants_json(), **filters)
    if not goes_on:
        print_answer(read_events(store, wanted, after, limit), lambda page: _show_events(page, after))
        return
    # After `--after`, the further pages leave nothing out.
    if after is None and read_events(store, wanted, after, limit).cut:
        say(_EARLIER_LEFT_OUT, err=True)
    for event in follow(store, wanted, after, limit, None):
        if wants_json():
            click.echo(json.dumps(to_wire(event)))
        else:
            say(describe_event(event))


@command()
@task_argument
@click.option("--output", is_flag=True, help="Print what is kept of its jobs' output instead.")
@now_option
def show(task: str, output: bool, now: datetime | None) -> None:
    """Show a task's whole story, and what to type next."""
    store = open_named_store()
    found = pasteable(store, store_to_name(store), task, now=now, output=output)
    lines = describe_output(found) if output else describe_task(found, store_to_name(store))
    print_answer(found, lambda _: list(map(say, lines)))
    if output and not wants_json() and not any(job.output for job in found.jobs):
        say("No output of its jobs is kept.", err=True)


def pasteable(
    store: Store, named: str | None, task: str, *, now: datetime | None = None, output: bool = False
) -> TaskDetails:
    """A task's story, with commands that go to the store `named`."""
    return with_store(Gate(store).show(task, now=now, output=output), named)


def _show_events(page: Events, after: int | None) -> None:
    for event in page:
        say(describe_event(event))
    if not page:
        say("There is no such event.", err=True)
    elif page.cut and after is None:
        say(_EARLIER_LEFT_OUT, err=True)
    elif page.cut:
        say(f"More events follow. Go on with --after {page.next_after}.", err=True)
