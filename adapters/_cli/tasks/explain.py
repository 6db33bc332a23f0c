import re
from collections.abc import Iterable
from datetime import datetime

import click

from wipgate.policy._explain import Answer, RunExplanation, TaskExplanation

from ..._errors import InputError
from ..._messages.explain import describe_run, describe_task, wire_with_commands
from .. import exits
from ..opening import open_gate, open_pools
from ..options import command, now_option, repository_option
from ..output import emit_json, say, wants_json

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
        return _explain_run(run, now)
    if task is None or run is not None:
        raise click.UsageError("Give either a task, or --run alone")
    try:
        found = open_gate().explain(task, repository=repository, now=now)
    except InputError as error:
        # The pools need no configuration, so a store without one may still have the run.
        if error.code in ("unknown_task", "not_configured") and repository is None and re.fullmatch(r"r-[0-9]+", task):
            return _explain_run(task, now)
        raise
    return _answer(found, describe_task(found))


def _explain_run(run: str, now: datetime | None) -> int:
    found = open_pools().explain(run, now=now)
    return _answer(found, describe_run(found))


def _answer(found: TaskExplanation | RunExplanation, lines: Iterable[str]) -> int:
    if wants_json():
        emit_json(wire_with_commands(found))
    else:
        for line in lines:
            say(line)
    return _EXITS[found.answer]
