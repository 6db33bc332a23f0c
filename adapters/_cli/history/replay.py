"""The command that tries other limits on what has happened."""

from collections.abc import Sequence
from typing import Any

import click
from attrs import evolve

from wipgate.policy import Config, to_wire
from wipgate.policy import _history as rules

from ..._errors import InputError
from ..._files.config import load_together
from ..._messages import conclusions
from ..._messages import history as words
from .. import exits
from ..options import command
from ..output import emit_json, say, table, wants_json
from .source import (
    STDOUT,
    check_outputs,
    check_report,
    deliver,
    files_read,
    read_history,
    show_conclusion,
    show_gaps,
    show_list,
    source_options,
)

LIMIT_SECTIONS = ("backpressure", "executor", "pools")


@command()
@click.option("--config", "files", multiple=True, required=True, metavar="FILE...", help="The limits to try.")
@click.argument("more", nargs=-1, metavar="")
@source_options
def replay(files: tuple[str, ...], more: tuple[str, ...], page: str | None, **source: Any) -> int:
    """Show what other limits would have held back.

    It reads the store, or another source, and changes nothing. A section that the files lack stays as it was last in
    force. Budgets are left out. Exits 3 if nothing in the history has started.
    """
    files += more
    check_outputs({"--html": page})
    check_report(page, [*files, *files_read(source)])
    given = load_together(files)
    lacking = [name for name in LIMIT_SECTIONS if getattr(given, name) is None]
    if len(lacking) == len(LIMIT_SECTIONS):
        cause = f"no limits to try ({', '.join(LIMIT_SECTIONS)}). Replay leaves budgets out."
        raise InputError("invalid_config", f"{', '.join(files)}: {cause}")
    history = read_history(**source)
    current = rules.last_in_force(history) or Config()
    kept = {name: section for name in lacking if (section := getattr(current, name)) is not None}
    result = rules.replay(history, evolve(given, **kept))
    if page:
        from ..._web.report import replay_report

        deliver(page, replay_report(result, history, list(kept)).html)
    if wants_json():
        emit_json({**to_wire(result), "kept_sections": list(kept)})
    elif page != STDOUT:
        _as_text(result, list(kept))
        if page:
            say(f"Wrote {page}.")
    return exits.DONE if result.tasks or result.pools else exits.NOTHING_TO_START


def _as_text(result: rules.Replay, kept: Sequence[str]) -> None:
    show_conclusion(conclusions.of_replay(result))
    say()
    say(f"{words.describe_basis(result.basis)}.")
    show_list("Limits tried", words.describe_tried(result, kept))
    parts = [("tasks", result.tasks, False), *((f"pool {name}", each, True) for name, each in result.pools.items())]
    for title, comparison, pool in parts:
        if comparison:
            say()
            table([title, "recorded", "replayed"], words.comparison_rows(comparison, result.basis, pool=pool))
            say(words.describe_shift(comparison))
    if result.tasks or result.pools:
        show_list("What replay assumes", result.assumptions)
    show_gaps(result.basis)
