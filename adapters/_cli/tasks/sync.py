"""The command that follows pull requests."""

import click

from wipgate.policy._sync import Followed, Found, Sync
from wipgate.policy._tasks import ProfileName

from ..._gate.gate import SYNC_SECONDS
from ..._messages.issues import describe_issue
from ..._messages.landing import by_problem
from ..._messages.remedies import freeing_command
from ..._messages.tasks import describe_claim, describe_followed
from .. import exits
from ..opening import for_pasting, open_gate
from ..options import any_forge_options, bases_option, command, issues_options, seconds
from ..output import say, show


@command()
@any_forge_options
@bases_option
@issues_options
@click.option("--repo", "repositories", multiple=True, metavar="OWNER/NAME", help="Admit its issues. Repeatable.")
@click.option("--workspace-root", metavar="DIR", help="Where git's copies of the repositories are kept.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@click.option(
    "--timeout", type=seconds, default=SYNC_SECONDS, metavar="SECONDS", help="Read each repository at most this long."
)
def sync(
    forge_base: str | None,
    forge: str | None,
    token_file: str | None,
    bases: tuple[str, ...],
    issues: str | None,
    issues_profile: ProfileName | None,
    repositories: tuple[str, ...],
    workspace_root: str | None,
    dry_run: bool,
    timeout: float,
) -> int:
    """Let the tasks in flight follow their pull requests.

    An open one that is no draft puts its task in integration; a merged or closed one closes it. For a week, a task that
    it abandoned comes back if its request does. Exits 1 if one cannot be read or a branch has several that are live;
    that task stays counted.
    """
    if forge_base is None:
        raise click.UsageError("Name the forge with --forge-base")
    if repositories and issues is None:
        raise click.UsageError("With sync, --repo needs --issues")
    result = open_gate().sync(
        forge_base,
        forge=forge,
        token_file=token_file,
        bases=bases,
        issues=issues,
        repositories=repositories,
        issues_profile=issues_profile,
        workspace_root=workspace_root,
        dry_run=dry_run,
        timeout=timeout,
    )
    show(result, _as_text)
    return exits.DONE if result else exits.FAILED


def _as_text(result: Sync) -> None:
    for news in result.issues:
        say(describe_issue(news, dry_run=result.dry_run), err=news.problem is not None)
    for each in result.tasks:
        if each.problem is None or each.corrected:
            _tell(each, result.dry_run)
    for names, problem in by_problem((each.task, each.problem) for each in result.tasks if each.problem is not None):
        say(f"{names}: stays counted. {problem}", err=True)
    if count := len(result.unlinked):
        say(f"Not followed: {count} in flight with no --branch or --pull-request, such as {result.unlinked[0]}.")
    elif not (result.tasks or result.issues):
        say("There is no task to follow.")


def _tell(each: Followed, dry_run: bool) -> None:
    say(describe_followed(each, dry_run=dry_run))
    for claim in each.claims if each.changed and each.found in (Found.MERGED, Found.CLOSED) else ():
        typed = for_pasting(freeing_command(each.task, claim))
        say(f"  still in flight: {describe_claim(claim)}; free it with: {typed}")
