"""The commands that write a configuration and put it in force."""

import json
import os
from pathlib import Path
from typing import Any

import click

from wipgate.policy import to_wire
from wipgate.policy._config import Revision

from ..._errors import InputError
from ..._files.config import load_config
from ..._files.write import write_file
from ..._messages.commands import command as command_line
from ..opening import for_pasting, open_gate
from ..options import command
from ..output import emit_json, say, show

CHANGES_SHOWN = 100

_STARTERS = {
    ".yaml": """\
# Limits for wipgate. After each change, run: wipgate configure {name}
schema_version: 9
backpressure:
  schema_version: 1
  # A new task waits while a count has reached its limit. Started tasks always go on.
  global:
    in_flight: {in_flight}  # started, and not yet merged or abandoned
    integration: {integration}  # of those, in review, test, a further round or release
  # Limits for one repository, or with "*" for each that is not listed. In place of {{}}:
  #   acme/api: {{in_flight: 2, integration: 1}}
  repositories: {{}}
  # A capacity exception lets one task start past the limits, until a time. In place of []:
  #   - {{task: hotfix-9, until: "2027-01-05T18:00:00+01:00", reason: "Outage."}}
  exceptions: []
  # Why these numbers, so that the next person knows when to change them.
  rationale: {rationale}
""",
    ".toml": """\
# Limits for wipgate. After each change, run: wipgate configure {name}
schema_version = 9

[backpressure]
schema_version = 1
# Why these numbers, so that the next person knows when to change them.
rationale = {rationale}
# A capacity exception lets one task start past the limits, until a time, such as
#   [{{task = "hotfix-9", until = 2027-01-05T18:00:00+01:00, reason = "Outage."}}]
exceptions = []

# A new task waits while a count has reached its limit. Started tasks always go on.
[backpressure.global]
in_flight = {in_flight}  # started, and not yet merged or abandoned
integration = {integration}  # of those, in review, test, a further round or release

# Limits for one repository, or with "*" for each that is not listed.
[backpressure.repositories]
# "acme/api" = {{in_flight = 2, integration = 1}}
""",
}


@command(store=False)
@click.argument("file", default="wipgate.yaml")
@click.option("--in-flight", type=int, required=True, metavar="N", help="Limit on tasks started and not yet closed.")
@click.option(
    "--integration",
    type=int,
    required=True,
    metavar="N",
    help="Limit on tasks in review, test or release.",
)
@click.option("--rationale", required=True, metavar="TEXT", help="Why these numbers, in one line.")
@click.option("--force", is_flag=True, help="Overwrite FILE.")
def init(file: str, in_flight: int, integration: int, rationale: str, force: bool) -> None:
    """Write a commented starter file from your limits.

    FILE is wipgate.yaml by default, and may end in .toml. There are no default limits: choose them from how long
    your reviews wait.
    """
    path = Path(file)
    if (starter := _STARTERS.get(path.suffix.lower().replace(".yml", ".yaml"))) is None:
        raise InputError("invalid_file", f"{file}: a starter file has comments, so name it .yaml, .yml or .toml.")
    limits = {"in_flight": in_flight, "integration": integration}
    block = {"schema_version": 1, "global": limits, "repositories": {}, "exceptions": [], "rationale": rationale}
    load_config({"schema_version": 9, "backpressure": block})
    name = os.fsencode(path.name).decode(errors="replace") if path.name.isprintable() else "FILE"
    write_file(path, starter.format(name=name, rationale=_quoted(rationale), **limits), overwrite=force)
    typed = for_pasting(command_line("configure", file))
    show({"schema_version": 1, "file": file}, lambda _: f"Wrote {file}. Put it in force with: {typed}")


@command()
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option("--allow-removal", is_flag=True, help="Drop the sections in force that these files do not have.")
@click.option("--dry-run", is_flag=True, help="Print what would change, and change nothing.")
@click.option("--show", "shows", is_flag=True, help="Print the configuration in force, as JSON that this takes back.")
def configure(files: tuple[str, ...], allow_removal: bool, dry_run: bool, shows: bool) -> None:
    """Put a configuration in force, and print what changed.

    FILE is JSON, YAML or TOML. If any file is bad, nothing changes.
    """
    if shows and not (files or allow_removal or dry_run):
        emit_json(to_wire(open_gate().configuration()))
    elif files and not shows:
        revision = open_gate().configure(*files, allow_removal=allow_removal, dry_run=dry_run)
        show(revision, lambda _: _show_revision(revision, "would be" if dry_run else "is"))
    else:
        raise click.UsageError("Give either FILE, or --show alone")


def _quoted(text: str) -> str:
    """A string that YAML and TOML both read back as it is."""
    escaped = (each if each.isprintable() and each not in '"\\' else f"\\U{ord(each):08X}" for each in text)
    return '"' + "".join(escaped).replace("\\U00000022", '\\"').replace("\\U0000005C", "\\\\") + '"'


def _show_revision(revision: Revision, verb: str) -> None:
    def value(setting: Any) -> str:
        return "(none)" if setting is None else json.dumps(setting, ensure_ascii=False)

    say(f"Revision {revision.revision} {verb} in force{':' if revision.changes else '; no setting changed.'}")
    if not revision.limits_tasks:
        say("It has no backpressure section, so any number of tasks may start.")
    for change in revision.changes[:CHANGES_SHOWN]:
        was = "" if change.before is None else f"{value(change.before)} -> "
        say(f"  {change.path}: {was}{value(change.after)}")
    if len(revision.changes) > CHANGES_SHOWN:
        say(f"  and {len(revision.changes) - CHANGES_SHOWN:,} more; --json lists them all")
