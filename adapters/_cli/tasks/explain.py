import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import TypeVar

import click

from wipgate.policy._explain import Answer, RunExplanation, TaskExplanation

from ..._errors import InputError
from ..._gate.gate import Gate
from ..._gate.story import read_last_words
from ..._messages.explain import describe_run, describe_task, wire_with_commands
from ..._store.protocol import Store
from .. import exits
from ..opening import open_named_store, store_to_name
from ..options import command, now_option, repository_option
from ..output import emit_json, say, wants_json

Found = TypeVar("Found", TaskExplanation, RunExplanation)

_EXITS = {
    Answer.MAY_START: exits.DONE,
    Answer.MUST_WAIT: exits.MUST_WAIT,
    Answer.NOTHING_TO_START: exits.NOTHING_TO_START,
}


@command()
@click.argument("task", required=False)
@click.option("--run", metavar="RUN", help="Explain this run of a pool, such as r-12.")
@repository_option
@now_option
def explain(task: str | None, run: str | None, repository: str | None, now: datetime | None) -> int:
    """Show every obstacle of a task or a run, and the smallest ways out.

    It only reads. A name like r-12 that is no known task means the run.
    Exits 0 if it may start, 75 if it must wait, and 3 if there is nothing to start.
    """
    if run is not None and task is None and repository is None:
        return _explain_run(open_named_store(), run, now)
    if task is None or run is not None:
        raise click.UsageError("Give either a task, or --run alone")
    store = open_named_store()
    try:
        found = Gate(store).explain(task, repository=repository, now=now)
    except InputError as error:
        # The pools need no configuration, so a store without one may still have the run.
        if error.code in ("unknown_task", "not_configured") and repository is None and re.fullmatch(r"r-[0-9]+", task):
            return _explain_run(store, task, now)
        raise
    return _answer(found, partial(describe_task, said=read_last_words(store, found._why)), store_to_name(store))


def _explain_run(store: Store, run: str, now: datetime | None) -> int:
    from ..._pools.pools import Pools

    return _answer(Pools(store).explain(run, now=now), describe_run, store_to_name(store))


def _answer(found: Found, describe: Callable[[Found, str | None], Iterable[str]], store: str | None) -> int:
    if wants_json():
        emit_json(wire_with_commands(found, store))
    else:
        for line in describe(found, store):
            say(line)
    return _EXITS[found.answer]
