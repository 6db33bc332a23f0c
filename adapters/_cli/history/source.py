"""What `advise` and `replay` share: where history comes from, where the report goes, and what both rest on."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import click
from attrs import evolve

from wipgate.policy._history import Basis, History
from wipgate.policy._time import parse_instant, parse_span

from ..._errors import InputError
from ..._extras import require_extra
from ..._files.paths import replaceable
from ..._files.write import write_file
from ..._messages.conclusions import Conclusion
from ..._messages.history import describe_rows
from ..._messages.text import plural
from ..opening import own_location, store_location
from ..options import forge_options, seconds, stacked
from ..output import say, wants_json

FORGE_SECONDS = 300.0
UNUSABLE_SHOWN = 10
STDOUT = "-"


def time_or_span(text: str) -> datetime:
    if (back := parse_span(text)) is not None:
        return datetime.now(UTC) - timedelta(seconds=back)
    with suppress(ValueError):
        return parse_instant(text) or datetime.combine(date.fromisoformat(text), time(), UTC)
    raise click.BadParameter(f"{text!r} is not a date (2027-01-05), time with an offset, or span back from now (90d)")


source_options = stacked(
    click.option("--foreman-state", metavar="FILE", help="Read a Herdr foreman's state instead of the store."),
    click.option("--git", metavar="DIR", help="Read this clone's merged branches instead of the store."),
    click.option("--branch", metavar="NAME", help="With --git: the branch that work is merged into."),
    forge_options,
    click.option(
        "--repo",
        "repositories",
        multiple=True,
        metavar="OWNER/NAME",
        help="With --forge-base: whose pull requests to read; repeatable. With --git: the clone's name.",
    ),
    click.option("--timeout", type=seconds, metavar="SECONDS", help="Read the forge at most this long (300)."),
    click.option(
        "--since",
        type=time_or_span,
        metavar="WHEN",
        help="Only work begun since a date, a time, or a span such as 90d.",
    ),
    click.option(
        "--html",
        "page",
        metavar="FILE",
        help="Also write a report with charts, or with - print it alone; needs wipgate[report].",
    ),
)


def read_history(
    *,
    foreman_state: str | None,
    git: str | None,
    branch: str | None,
    forge_base: str | None,
    forge: str | None,
    token_file: str | None,
    repositories: Sequence[str],
    timeout: float | None,
    since: datetime | None,
) -> History:
    sources = [foreman_state, git, forge_base, own_location()]
    from_git, from_forge = git is not None, forge_base is not None
    for wrong, words in [
        (len(sources) - sources.count(None) > 1, "Name one of --store, --foreman-state, --git and --forge-base"),
        (branch is not None and not from_git, "--branch goes with --git"),
        ((token_file, timeout) != (None, None) and not from_forge, "--token-file and --timeout go with --forge-base"),
        (forge is not None and not from_forge, "--forge goes with --forge-base"),
        (repositories and not from_git and not from_forge, "--repo goes with --git or --forge-base"),
        (from_git and len(repositories) > 1, "--git reads one repository, so give --repo once"),
        (from_forge and not repositories, "Name the forge's repositories with --repo"),
    ]:
        if wrong:
            raise click.UsageError(words)

    from ... import history

    if foreman_state is not None:
        found = history.from_foreman(foreman_state)
    elif git is not None:
        found = history.from_git(git, repository=next(iter(repositories), None), branch=branch)
    elif forge_base is not None:
        timeout = FORGE_SECONDS if timeout is None else timeout
        found = history.from_forge(
            forge_base, repositories, forge=forge, token_file=token_file, since=since, timeout=timeout
        )
    else:
        found = history.from_store(store_location())
    return _since(found, since) if since else found


def _since(whole: History, since: datetime) -> History:
    part = whole.since(since)
    # A forge is not read past that time, so what it leaves out has no count.
    tasks, runs = len(whole.tasks) - len(part.tasks), len(whole.runs) - len(part.runs)
    counted = f" ({describe_rows(tasks, runs)})" if tasks or runs else ""
    note = f"--since leaves out what began earlier{counted}, even while it was still going on."
    return evolve(part, blind_spots=(*part.blind_spots, note))


def target(file: str, others: Iterable[str | None]) -> Path:
    """Where a result may be written: never over another file of the same call."""
    path = replaceable(file)
    if str(path) in [os.path.realpath(other) for other in others if other]:
        raise InputError("invalid_file", f"{file} is named twice, and would be overwritten. Choose another name.")
    return path


def files_read(source: dict[str, Any]) -> list[str | None]:
    return [source["foreman_state"], source["token_file"]]


def check_outputs(named: Mapping[str, str | None]) -> None:
    """`named` has the file that each option names."""
    for option, file in named.items():
        if file == "":
            raise click.UsageError(f"{option} needs a file's name, or -")
    printing = [f"{option} -" for option, file in named.items() if file == STDOUT] + ["--json"] * wants_json()
    if len(printing) > 1:
        raise click.UsageError(f"{printing[0]} and {printing[1]} both print to standard output; name a file instead")


def check_report(page: str | None, others: Iterable[str | None]) -> None:
    """Asked before the history is read, which may take minutes."""
    if page is not None:
        require_extra("report")
        if page != STDOUT:
            target(page, others)


def deliver(page: str, html: str) -> None:
    if page == STDOUT:
        # The page declares UTF-8, whatever the locale is.
        click.echo(html.encode())
    else:
        write_file(replaceable(page), html, overwrite=True)


def show_conclusion(conclusion: Conclusion, *, err: bool = False) -> None:
    say(conclusion.headline, style="bold", err=err)
    for line in [*(f"Warning: {each}" for each in conclusion.warnings), *conclusion.lines]:
        say(f"  - {line}", err=err)


def show_list(title: str, lines: Iterable[str]) -> None:
    if listed := list(lines):
        say()
        say(title, style="bold")
        for line in listed:
            say(f"  - {line}")


def show_gaps(basis: Basis) -> None:
    show_list("What this source cannot see", basis.blind_spots)
    named = [f"{row.name}: {row.cause}" for row in basis.unusable[:UNUSABLE_SHOWN]]
    if more := basis.unusable_total - len(named):
        named.append(f"and {more:,} more; --json names the first {len(basis.unusable):,}")
    show_list(f"Left out: {plural(basis.unusable_total, 'unusable row')}", named)
