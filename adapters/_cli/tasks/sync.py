"""The command that follows pull requests."""

import click

from wipgate.policy._tasks import Followed, Found, Sync

from ..._gate.gate import SYNC_SECONDS
from ..._messages.tasks import describe_claim, freeing_command
from .. import exits
from ..opening import open_gate
from ..options import command, forge_options, seconds
from ..output import say, show

_FOUND = {
    Found.NONE: "no pull request from {branch} yet",
    Found.DRAFT: "#{number} is a draft",
    Found.OPEN: "#{number} is open",
    Found.MERGED: "#{number} was merged",
    Found.CLOSED: "#{number} was closed unmerged",
    Found.OUTDATED: "changed while the forge was read, so left as it is",
}
_CHANGES = {Found.OPEN: "put in integration", Found.MERGED: "closed as merged", Found.CLOSED: "closed as abandoned"}


@command()
@forge_options
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@click.option(
    "--timeout", type=seconds, default=SYNC_SECONDS, metavar="SECONDS", help="Read each repository at most this long."
)
def sync(forge_base: str | None, token_file: str | None, dry_run: bool, timeout: float) -> int:
    """Let the tasks in flight follow their pull requests.

    An open one that is no draft puts its task in integration; a merged or closed one closes it. Exits 1 if one cannot
    be read or a branch matches twice; that task stays counted.
    """
    if forge_base is None:
        raise click.UsageError("Name the forge with --forge-base")
    result = open_gate().sync(forge_base, token_file=token_file, dry_run=dry_run, timeout=timeout)
    show(result, _as_text)
    return exits.DONE if result else exits.FAILED


def _as_text(result: Sync) -> None:
    for each in result.tasks:
        if each.problem is None:
            _tell(each, result.dry_run)
        else:
            say(f"{each.task}: stays counted. {each.problem}", err=True)
    if count := len(result.unlinked):
        say(f"Not followed: {count} in flight with no --branch or --pull-request, such as {result.unlinked[0]}.")
    elif not result.tasks:
        say("There is no task to follow.")


def _tell(each: Followed, dry_run: bool) -> None:
    found = _FOUND[each.found].format(branch=each.link.branch, number=next(iter(each.pull_requests), None))
    change = f"; {'would be ' if dry_run else ''}{_CHANGES[each.found]}" if each.changed else ""
    say(f"{each.task}: {found}{change}")
    for claim in each.claims if each.found in (Found.MERGED, Found.CLOSED) else ():
        say(f"  still in flight: {describe_claim(claim)}; free it with: {freeing_command(each.task, claim)}")
