"""The commands that look after a store."""

from contextlib import closing

import click

from wipgate.policy._tasks import Audit

from ..._errors import StoreError
from ..._gate.audit import audit
from ..._messages.text import plural
from ..._store.copy import copy_store
from ..._store.location import open_store
from ..._store.protocol import FORMAT_VERSION
from .. import exits
from ..opening import open_gate, open_named_store
from ..options import command
from ..output import say, show


@command()
def check() -> int:
    """Check the store for damage.

    Exits 1 if an index or a record is damaged. It changes nothing.
    """
    audit = open_gate().check()
    show(audit, _show_audit)
    return exits.DONE if audit else exits.FAILED


@command(store=False)
@click.argument("source", metavar="FROM")
@click.argument("destination", metavar="TO")
def copy(source: str, destination: str) -> None:
    """Copy all history into a new store, and check it.

    Each is a folder or a postgresql:// URL. It is refused if TO is not empty, or while runs hold or await slots.
    """
    with closing(open_store(source, None)) as original, closing(open_store(destination, None)) as copied:
        done = copy_store(original, copied)
        if not (found := audit(copied)):
            words = f"The copy is exact, but it has its original's damage: {found.problems[0]}. See wipgate check."
            raise StoreError("store_damaged", words)
    counts = ", ".join(plural(done.rows[f"{noun}s"], noun) for noun in ("task", "run", "revision"))
    show(done, lambda _: f"Copied {counts} to {done.destination}, and checked them.")
    for dispatch, task in done.running.items():
        say(f"warning: {task}'s job {dispatch} has not ended. In the copy it is lost, and may be run again.", err=True)


@command()
def migrate() -> None:
    """Bring a store of an older format to the present one.

    Any write does so too. This is for PostgreSQL, where only the store's owner may have the right.
    """
    store = open_named_store()
    with store.write():
        pass
    show({"schema_version": 1, "format": FORMAT_VERSION}, lambda _: f"{store.location} has format {FORMAT_VERSION}.")


def _show_audit(audit: Audit) -> None:
    for problem in audit.problems:
        say(problem)
    verdict = "the store is sound" if audit else f"{plural(len(audit.problems), 'problem')}; restore from a backup"
    say(f"Checked {plural(audit.tasks, 'task')}: {verdict}.")
