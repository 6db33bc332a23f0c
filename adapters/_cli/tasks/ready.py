"""The readiness view."""

from collections.abc import Iterable
from typing import Any

import click

from wipgate.policy import to_wire
from wipgate.policy._readiness import LIMIT_DEFAULT, LIMIT_MAX, Action, Item, Page, Remedy

from ..._gate.gate import Gate
from ..._gate.story import read_last_words
from ..._messages.commands import addressed
from ..._messages.reasons import meaning_of, next_step
from ..._messages.remedies import for_store, in_a_line, offers
from ..._messages.rows import describe_why
from ..._messages.text import as_sentence, plural
from ..._store.protocol import Store
from ..opening import open_gate, open_named_store, store_to_name
from ..options import command, generation_option, now_option, stacked
from ..output import Cell, emit_json, say, show, table

STEPS_SHOWN = 10

_ANSWERS: dict[bool | None, Cell] = {True: ("yes", "green"), False: ("no", "red"), None: ("unknown", "yellow")}

_view_options = stacked(
    click.option("--task", metavar="TASK", help="Look at this task alone."),
    click.option("--limit", type=int, default=LIMIT_DEFAULT, metavar="N", help=f"Tasks on the page, 1 to {LIMIT_MAX}."),
    click.option("--offset", type=int, default=0, metavar="N", help="Skip this many, in order of name."),
    generation_option,
    now_option,
)


@command()
@_view_options
def ready(**request: Any) -> None:
    """Show which open tasks could take a worker now.

    It runs the checks of `start`, and claims, saves and sends nothing.
    """
    store = open_named_store()
    show(Gate(store).ready(**request), lambda page: _show_page(page, store))


@command("workflow-readiness", always_json=True)
@_view_options
def workflow_readiness(**request: Any) -> None:
    """The same as ready --json."""
    emit_json(to_wire(open_gate().ready(**request)))


def _show_page(page: Page, store: Store) -> None:
    counts, pages = page.counts, page.pagination
    if page.items:
        table(["task", "phase", "ready", "start"], map(_row, page.items))
        say()
        _show_next_steps(page.items, store)
        say()
        proved = f" ({counts.dispatchable} proved dispatchable)" if counts.ready else ""
        say(f"{counts.ready} ready{proved}, {counts.not_ready} not ready, {counts.readiness_unmeasured} unknown.")
    elif not pages.total:
        say("No task is open.")
    if pages.omitted:
        more = "" if pages.next_offset is None else f" The next page is at --offset {pages.next_offset}."
        say(f"This page is partial: {pages.returned} of {plural(pages.total, 'open task')}.{more}")
        say("It cannot show that no work is ready.")


def _row(item: Item) -> list[Cell]:
    start: Cell = ("goes ahead", "bold green" if item.dispatchable else "green") if item else "refuses"
    return [item.task, item.phase or "", _ANSWERS[item.ready], start]


def _reason(item: Item) -> str:
    return "wrong_caller" if item.wrong_caller else item.reason


def _show_next_steps(items: Iterable[Item], store: Store) -> None:
    """Below the table, where a command has a whole line and can be copied. What tasks share is said once."""
    advice: dict[str, dict[str, list[str]]] = {}
    for item in items:
        shared = advice.setdefault(_meaning(item, read_last_words(store, item._why)), {})
        for step in _steps(item, store_to_name(store)):
            shared.setdefault(step, []).append(item.task)
    for heading, steps in advice.items():
        say(heading, style="bold")
        for step, tasks in steps.items():
            say(f"  {', '.join(tasks)}: {step}")


def _meaning(item: Item, said: str | None) -> str:
    return as_sentence(meaning_of(_reason(item)) if item.wrong_caller else describe_why(item._why, said))


def _steps(item: Item, store: str | None) -> list[str]:
    if item._remedies:
        more = [Remedy(Action.SHOW, item.task)] if item._remedies[STEPS_SHOWN:] else []
        return list(map(in_a_line, for_store(offers([*item._remedies[:STEPS_SHOWN], *more]), store)))
    plan = "" if item.worker_kind is None or item.wrong_caller else f"  # {item.responsibility} on {item.worker_kind}"
    return [addressed(next_step(_reason(item), item.task), store) + plan]
