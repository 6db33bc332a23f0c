"""The export of build definitions to another CI system."""

import copy
import os
import re
from pathlib import Path

import click

from wipgate.policy._export import Export, export_workflows

from ..._errors import InputError
from ..._files.config import parse_source
from ..._files.write import write_files
from ..options import command
from ..output import say, show

WORKFLOWS = Path(".forgejo", "workflows")


def _label(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", text):
        raise click.BadParameter(f"{text!r} is no runner label: use letters, digits, '_', '.' and '-'")
    return text


@command(store=False)
@click.argument("file")
@click.option("--out", metavar="DIR", help=f"The folder for the workflows; by default {WORKFLOWS}.")
@click.option(
    "--runs-on",
    type=_label,
    default="ubuntu-latest",
    metavar="LABEL",
    show_default=True,
    help="The runner's label.",
)
@click.option("--force", is_flag=True, help="Overwrite workflows of the same name.")
def forgejo(file: str, out: str | None, runs_on: str, force: bool) -> None:
    """Write a Forgejo Actions workflow for each build in FILE.

    Settings that a workflow cannot express are printed as notes, and kept in it as comments. After an error, nothing
    is written.
    """
    _, exported = parse_source(file, lambda document: export_workflows(document, runs_on=runs_on))
    folder = _folder(out)
    texts = {each.file_name: _text(each.document, exported.notes + each.notes) for each in exported.workflows}
    if any(os.path.realpath(file) == os.path.join(os.path.realpath(folder), name) for name in texts):
        raise InputError("invalid_file", f"A workflow would overwrite {file} itself. Name another folder with --out.")
    write_files(folder, texts, overwrite=force)
    written = [
        {"definition": each.definition, "file": str(folder / each.file_name), "notes": each.notes}
        for each in exported.workflows
    ]
    show({"schema_version": 1, "workflows": written, "notes": exported.notes}, lambda _: _show(exported, folder))


alias = copy.copy(forgejo)
alias.name, alias.short_help = "export:forgejo", "The same as export forgejo."


def _text(workflow: object, notes: tuple[str, ...]) -> str:
    from ..._files.yaml_ import yaml_text

    comments = "".join(f"# - {note}\n" for note in notes)
    return f"# Written by wipgate export forgejo. Notes:\n{comments}\n{yaml_text(workflow)}"


def _folder(out: str | None) -> Path:
    if out == "":
        raise InputError("invalid_file", "--out is empty. Name a folder, or leave the option out.")
    # A checkout can bring its own links along; a folder that the user names is the user's choice.
    if out is None and not Path(os.path.realpath(WORKFLOWS)).is_relative_to(Path.cwd()):
        raise InputError("invalid_file", f"{WORKFLOWS} leads out of this folder by a link. If you mean it, use --out.")
    return Path(out or WORKFLOWS)


def _show(exported: Export, folder: Path) -> None:
    sections = [(f"Wrote {folder / each.file_name}", each.notes) for each in exported.workflows]
    for heading, notes in [*sections, ("Notes on every workflow:", exported.notes)]:
        say(heading, style="bold")
        for note in notes:
            say(f"  - {note}")
