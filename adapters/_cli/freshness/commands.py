"""The commands of the freshness runner, and the options that they share."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NoReturn

import click

from wipgate.policy._config import Freshness
from wipgate.policy._freshness import can_list
from wipgate.policy._names import repository_name

from ..._errors import WipgateError, accepted
from ..._messages.text import printable
from ..._system.child import handling
from ...freshness._options import load_options
from ...freshness._reading import no_receipts, read_coverage, read_receipts
from .. import exits
from ..opening import store_location
from ..options import command, forge_options, now_option, stacked
from ..output import show, warn
from .text import show_coverage, show_fire, show_query

if TYPE_CHECKING:
    from ...freshness._fire import Progress

RECEIPTS_SHOWN = 50

# Which job is meant.
job_options = stacked(
    click.option("--config", metavar="FILE", multiple=True, help="Take the settings from here, not from the store."),
    click.option("--mirror", metavar="DIR", help="The target is this folder of bare repositories."),
    click.option("--api-base", metavar="URL", help="The target is this hub."),
    click.option("--expected-instance-label", metavar="LABEL", help="The label that the target must have."),
    click.option("--receipts-path", metavar="FILE", help="The receipts; overrides RM_FRESHNESS_RECEIPTS_PATH."),
    click.option("--definition-id", metavar="ID", help="The job's name in its receipts."),
)
owner_option = click.option("--forge-owner", metavar="OWNER", help="The user or organization on the forge.")


def spell(key: str) -> str:
    return "the command" if key.startswith("command") else f"--{key.partition('[')[0].replace('_', '-')}"


def gather(config: tuple[str, ...] = (), **given: Any) -> Freshness:
    given = {key: value for key, value in given.items() if value is not False and value not in (None, (), [])}
    return load_options(given, config, store_location(), spell)


@command(runs=True)
@click.option("--limit", type=int, metavar="N", help="Reconcile at most this many repositories.")
@click.option("--max-seconds", type=float, metavar="SECONDS", help="End within this time.")
@click.option("--dry-run", is_flag=True, help="Print the plan, and write nothing.")
@forge_options
@owner_option
@job_options
@click.option("--definition-version", metavar="VERSION", help="The job's version. Change it to redo every repository.")
@click.option("--fire-id", metavar="ID", help="This fire's name in its receipts.")
@click.option("--check-limit", type=int, metavar="M", help="Check up to this many repositories for new commits.")
@click.option("--redo", multiple=True, metavar="OWNER/NAME", help="Reconcile it first, even if unchanged. Repeatable.")
def run(**given: Any) -> int:
    """Refresh the stalest repositories, within a budget.

    With a mirror, COMMAND runs in an export of each new commit. Exits 0 when done, 1 if an attempt failed or the forge
    could not be read, 2 on bad arguments, 3 if the target is not the verified primary, and 4 if it is unreachable.
    """
    from ...freshness._fire import Aborted, fire

    options, stopping = gather(**given), (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)

    def abort(*_: object) -> NoReturn:
        # A second signal must not cut the receipt short.
        for number in stopping:
            signal.signal(number, signal.SIG_IGN)
        raise Aborted

    try:
        with handling(stopping, abort), _progress() as progress:
            done = fire(options, spell, progress)
    except Aborted:
        raise WipgateError("aborted", "The fire was aborted. Its finished receipts are kept.") from None
    except WipgateError as error:
        if error.code.startswith("command_not_"):
            raise click.UsageError(str(error)) from error
        raise
    show(done, show_fire)
    return exits.DONE if done else exits.FAILED


@command()
@click.option("--repo", "repository", metavar="OWNER/NAME", help="List only this repository's.")
@click.option("--latest", is_flag=True, help="Only each repository's last receipt, success and failure.")
@click.option("--last", type=click.IntRange(1, 100_000), default=RECEIPTS_SHOWN, metavar="N", help="List this many.")
@job_options
def receipts(repository: str | None, latest: bool, last: int, **given: Any) -> None:
    """List the newest receipts, with each repository's last success and last failure."""
    name = None if repository is None else accepted(repository_name(repository))
    show(read_receipts(gather(**given), name, 0 if latest else last), show_query)


@command()
@click.option("--sla", metavar="SPAN", help="How long a refresh counts as fresh; 48h by default.")
@click.option("--offline", is_flag=True, help="Use the last fire's list of repositories, with no network.")
@forge_options
@owner_option
@job_options
@now_option
def coverage(offline: bool, now: datetime | None, **given: Any) -> int:
    """Show how much of the fleet is fresh.

    Exits 0 only if at least one repository counts, all that count are fresh, and no kill criterion is met.
    """
    options = gather(**given)
    if not offline and (given["forge_base"] or given["forge_owner"]) and not can_list(options):
        raise click.UsageError(
            "Listing the repositories now needs --forge-base, --forge-owner, and --mirror or --api-base; "
            "--offline takes the last fire's list"
        )
    found = read_coverage(options, now or datetime.now(UTC), offline=offline)
    if not os.path.exists(str(options.receipts_path)):
        warn(str(no_receipts(options.receipts_path)))
    show(found, show_coverage)
    return exits.DONE if found else exits.FAILED


@contextmanager
def _progress() -> Iterator["Progress"]:
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(),
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task("verifying the target, and ranking", total=None)
        yield lambda name, done, total: bar.update(
            line, description=printable(name), completed=done, total=total, refresh=True
        )
