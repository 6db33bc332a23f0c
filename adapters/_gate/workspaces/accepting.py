"""Committing a developer's work, which another process finishes if the job's own is killed meanwhile."""

import json
import os
from contextlib import suppress
from pathlib import Path

from wipgate.policy import _queue as queue
from wipgate.policy._queue import Ending
from wipgate.policy._secrets import holding_secret, secrets_in, unmistakable
from wipgate.policy._sync import request_text
from wipgate.policy._tasks import Dispatch, JobOutcome, Task, may_be_done

from ..._errors import WipgateError, accepted
from ..._files.write import write_file
from ..._workspace import BareCopy, Remote, Workspace
from ..running.attending import Assignment
from .bench import Bench, Owner
from .root import digest

# Beside the workspace's files, where the agent has no business, and a reboot clears nothing.
_PASSED = "passed.json"


def accept(bench: Bench, bare: BareCopy, assignment: Assignment, ending: Ending) -> Ending:
    if ending.outcome is not JobOutcome.SUCCEEDED:
        return ending
    # It may have reported from inside.
    job = bench.read(assignment.task.name).dispatch(assignment.job.id)
    if job is None or not queue.passes(job, ending):
        return ending
    files, _ = bench.workspace(bare, Owner.of(assignment.task))
    title = request_text(assignment.task.name, assignment.brief, "", bare.remote.all_secrets()).title
    said = queue.with_default_report(ending, job).result
    result = {"report": said.report, "cost": None if said.cost is None else f"{said.cost:f}", "tokens": said.tokens}
    note = {"job": job.id, "root": str(bare.home.parent), "at": bare.remote.address, "title": title, "result": result}
    note["hidden"] = hidden = holding_secret(os.environ, bench.forge.token)
    note["secrets"] = _secret_digests(hidden)
    with suppress(WipgateError):
        write_file(files.path.with_name(_PASSED), json.dumps(note), overwrite=True)
    return _committed(files, assignment.task, job, title, ending)


def of_orphan(task: Task, job: Dispatch) -> Ending | None:
    """If its developer had passed before the process that watched it died. It needs no forge."""
    if task.workspace is None or task.workspace.path is None:
        return None
    try:
        note = json.loads(Path(task.workspace.path).with_name(_PASSED).read_bytes())
        tokens = tuple(filter(None, map(os.environ.get, note["hidden"])))
        bare, title = BareCopy(Path(note["root"]), Remote(note["at"], secrets=tokens)), note["title"]
        # Only who knows the agent's secrets can keep them out of its work. Else the next attempt goes on from it.
        if note["job"] != job.id or not set(note["secrets"]) <= set(_secret_digests(note["hidden"])):
            return None
        ending = Ending(JobOutcome.SUCCEEDED, result=accepted(queue.parse_result(note["result"])))
    except (OSError, ValueError, LookupError, TypeError, WipgateError):
        return None
    return _committed(Bench.workspace(bare, Owner.of(task))[0], task, job, title, ending)


def _secret_digests(hidden: list[str]) -> list[str]:
    given = {name: value for name, value in os.environ.items() if name not in hidden}
    return [digest(each) for each in unmistakable(secrets_in(given))]


def _committed(files: Workspace, task: Task, job: Dispatch, title: str, ending: Ending) -> Ending:
    try:
        return queue.after_commit(job, ending, files.accept(title, may_be_done=may_be_done(task, job)))
    except (WipgateError, OSError) as error:
        return queue.rejected(ending, f"It passed, but its work cannot be committed. {error}")
