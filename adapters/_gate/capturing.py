"""Admissions and reports, which capture files and the checkout as they are now."""

import os
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any

from returns.result import Result

from wipgate.policy import Refusal
from wipgate.policy import _tasks as rules
from wipgate.policy._names import several
from wipgate.policy._readiness import check_kind, innermost_executor
from wipgate.policy._tasks import Checkout, Inputs, Task, TaskSummary, VerdictName

from .._errors import accepted
from .._files.paths import File
from .._probes.executors import probe_executors
from .._probes.inputs import Probes, bind_file
from .._store import indexes, notes, revisions
from .._store.protocol import Store, Transaction
from .._system.host import host_name
from .lookup import owner_of, stored_task, unknown_task
from .writing import Context, change_known, change_or_add, change_owner

_BINDERS: Mapping[str, Any] = {
    "policies": lambda files: tuple(map(bind_file, dict.fromkeys(map(os.fspath, several(files))))),
    "contract": bind_file,
    "checkout": lambda folder: Checkout(os.path.abspath(folder), host=host_name()),
}


def admit(
    store: Store,
    name: str,
    *,
    repository: str | None,
    again: bool,
    branch: str | None,
    pull_request: int | None,
    **inputs: object,
) -> TaskSummary:
    """Each of `inputs` is a field of `Inputs`, with paths for files. None is one that was not given."""
    given = {key: _BINDERS.get(key, lambda same: same)(value) for key, value in inputs.items() if value is not None}

    def rule(task: Task, at: Context) -> Result[Task, Refusal]:
        inputs = _capture(at.transaction, task, given, Probes(shared=store.shared))
        if again or not task.admissions:
            accepted(rules.check_no_cycle(name, inputs.after, partial(indexes.dependants, at.transaction)))
        admitted = rules.admit(
            task, repository=repository, now=at.now, inputs=inputs, revision=at.revision, again=again
        )
        return admitted.bind(partial(rules.link, branch=branch, pull_request=pull_request))

    return change_or_add(store, name, rule)


def task_to_start(
    transaction: Transaction, name: str, repository: str | None, revision: int, now: datetime
) -> tuple[Task | None, Task]:
    """The task as it is stored, and as `start` takes it: admitted first, if a repository is named."""
    stored = stored_task(transaction, name)
    if repository is None:
        if stored is None:
            raise unknown_task(name)
        return stored, stored
    task = stored or Task(name)
    inputs = task.inputs if task.admissions else _capture(transaction, task, {}, Probes(shared=False))
    admitted = rules.admit_to_start(task, repository=repository, now=now, inputs=inputs, revision=revision)
    return stored, accepted(admitted)


def report(store: Store, dispatch: str | None, file: File, verdict: VerdictName) -> TaskSummary:
    with store.read() as transaction:
        task, id = owner_of(transaction, dispatch, "dispatch"), str(dispatch)
    bound, checkout, head = bind_file(file), task.inputs.checkout, None
    if checkout and rules.needs_head(task, id, verdict) and Probes(shared=store.shared).is_here(checkout):
        from .._probes.worktree import read_worktree

        head = tree.head if (tree := read_worktree(checkout.path)) else None
    return change_owner(
        store, id, lambda known, at: rules.report(known, id, bound, verdict=verdict, now=at.now, head=head)
    )


def bind_evidence(store: Store, name: str, domain: str, file: File) -> TaskSummary:
    bound = bind_file(file)
    return change_known(store, name, lambda known, _: rules.bind_evidence(known, domain, bound))


def _capture(transaction: Transaction, task: Task, given: Mapping[str, Any], probes: Probes) -> Inputs:
    executors = probe_executors(transaction, notes.Notes(transaction))
    had = task.inputs if task.admissions else Inputs(executor=innermost_executor(executors))
    inputs = accepted(rules.requested(had, given)) if given else had
    for kind in inputs.exclude_kinds if "exclude_kinds" in given else ():
        accepted(check_kind(kind, revisions.newest_first(transaction)))
    kept = {file: bind_file(file.path) for file in inputs.files if file in had.files and probes.is_here(file)}
    probe = executors.get(inputs.executor)
    return rules.recaptured(inputs, kept, probe.record.binding if probe else None)
