"""The command that proposes limits."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from wipgate.policy import Config
from wipgate.policy import _history as rules
from wipgate.policy._history import Band, Pressure, Proposed, bands

from ..._errors import InputError
from ..._files.write import write_file
from ..._messages import conclusions
from ..._messages import history as words
from .. import exits
from ..opening import open_named_store, store_to_name
from ..options import command
from ..output import say, show, table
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
    target,
)

BAR_WIDTH = 14


@command()
@source_options
@click.option("--out", metavar="FILE", help="Write the proposal as YAML, for wipgate configure; - prints it alone.")
@click.option("--force", is_flag=True, help="Overwrite the file of --out.")
def advise(page: str | None, out: str | None, force: bool, **source: Any) -> int:
    """Propose limits from past tasks and runs.

    It reads the store, or another source, and applies nothing. From a history that is too short, stale or mostly
    unseen it proposes nothing, and exits 3.
    """
    check_outputs({"--html": page, "--out": out})
    check_report(page, [out, *files_read(source)])
    if out is not None and out != STDOUT:
        if Path(out).suffix.lower() in (".json", ".toml"):
            raise InputError("invalid_file", f"{out}: the proposal is YAML, so name it .yaml or .yml.")
        target(out, files_read(source))
    history = read_history(**source)
    advice, written = rules.advise(history), []
    store = store_to_name(open_named_store()) if advice else None
    if out == STDOUT and advice.proposal:
        click.echo(words.config_text(advice.proposal), nl=False)
    elif out is not None and advice.proposal:
        write_file(Path(out), words.config_text(advice.proposal), overwrite=force)
        written.append(out)
    if page:
        from ..._web.report import advice_report

        deliver(page, advice_report(advice, history, store).html)
        written.append(page)
    if out == STDOUT:
        show_conclusion(conclusions.of_advice(advice), err=True)
        if advice:
            say(f"To apply it, pipe it into: {words.configure_command(words.STDIN, store)}", err=True)
    elif page != STDOUT:
        show(advice, lambda _: _as_text(advice, rules.last_in_force(history), written, out, store))
    return exits.DONE if advice else exits.NOTHING_TO_START


def _as_text(
    advice: rules.Advice, current: Config | None, written: Sequence[str], out: str | None, store: str | None
) -> None:
    show_conclusion(conclusions.of_advice(advice))
    say()
    say(f"{words.describe_basis(advice.basis)}.")
    tasks = advice.tasks
    if advice.basis.tasks or not advice.pools:
        found = tasks.global_.in_flight if tasks.global_ else None
        _show_pressure("Tasks in flight", tasks.pressure, found, words.describe_need(tasks.needs))
    for name, own in tasks.repositories.items():
        say(f"{name}: {words.describe_knee(own.in_flight)}")
    for name, pool in advice.pools.items():
        _show_pressure(f"Pool {name}", pool.pressure, pool.global_, words.describe_need(pool.needs, pool=True))
    show_list("Not measured", words.unmeasured(advice, current))
    show_gaps(advice.basis)
    if advice.proposal:
        say()
        table(["scope", "limit", "in force", "proposed", "likely", "why"], words.limit_rows(advice, current))
        say(words.OBSERVED)
    if written:
        say(f"Wrote {' and '.join(written)}.")
    if advice.proposal:
        say()
        say(words.describe_applying(current), style="bold")
        for line in words.applying(advice.proposal, out and os.path.abspath(out), store):
            say(line)


def _show_pressure(title: str, pressure: Pressure, found: Proposed | None, need: str) -> None:
    say()
    say(title, style="bold")
    say(words.describe_pressure(pressure))
    if found is None:
        say(need)
        return
    table(["count", "share of time", "ended a day", "", "mean time", ""], _band_rows(bands(pressure)))
    say(words.describe_little(pressure))
    say(words.describe_knee(found))


def _band_rows(rows: Sequence[Band]) -> Iterator[list[str]]:
    rates, times = _bars([row.throughput_per_day for row in rows]), _bars([row.mean_seconds for row in rows])
    for row, rate_bar, time_bar in zip(rows, rates, times, strict=True):
        count = str(row.least) if row.least == row.most else f"{row.least}-{row.most}"
        rate, time = words.figure(row.throughput_per_day), words.span(row.mean_seconds)
        yield [count, f"{row.share_of_time:.0%}", rate, rate_bar, time, time_bar]


def _bars(values: Sequence[float | None]) -> list[str]:
    top = max(filter(None, values), default=0)
    return ["#" * math.ceil(value / top * BAR_WIDTH) if value else "" for value in values]
