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
from wipgate.policy._queue import REPORT_BYTES_MAX, text_problem
from wipgate.policy._readiness import check_kind, innermost_executor
from wipgate.policy._secrets import masked, secrets_in
from wipgate.policy._tasks import Checkout, Inputs, Task, TaskSummary, VerdictName

from .._errors import InputError, accepted
from .._files.paths import File
from .._files.text import read_prose
from .._probes.executors import probe_executors
from .._probes.inputs import Probes, bind_file
from .._store import indexes, notes, revisions, texts
from .._store.protocol import Store, Transaction
from .._system.host import host_name
from .lookup import make_readable, owner_of, stored_task, unknown_task
from .writing import Context, change_known, change_or_add, change_owner, with_arrival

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
    priority: int | None,
    lane: str | None,
    brief: str | None,
    **inputs: object,
) -> TaskSummary:
    """Each of `inputs` is a field of `Inputs`, with paths for files. None is one that was not given."""
    given = {key: _BINDERS.get(key, lambda same: same)(value) for key, value in inputs.items() if value is not None}
    if brief is not None:
        _check_text("brief", brief, rules.BRIEF_BYTES_MAX)

    def rule(task: Task, at: Context) -> Result[Task, Refusal]:
        inputs = _capture(at.transaction, task, given, Probes(shared=store.shared))
        if again or not task.admissions:
            accepted(rules.check_no_cycle(name, inputs.after, partial(indexes.dependants, at.transaction)))
        admitted = rules.admit(
            task,
            repository=repository,
            now=at.now,
            inputs=inputs,
            revision=at.revision,
            again=again,
            max_rounds=at.max_rounds(task),
        )
        placed = with_arrival(at.transaction, task, accepted(admitted))
        if given.get("base"):
            owners = indexes.branch_owners(at.transaction, str(placed.repository), given["base"], at.now)
            accepted(rules.check_base(given["base"], owners + [name] * (branch == given["base"])))
        arranged = rules.arrange(placed, priority=priority, lane=lane, brief=brief and texts.put(at.transaction, brief))
        return arranged.bind(partial(rules.link, branch=branch, pull_request=pull_request))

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


def report(
    store: Store, dispatch: str | None, file: File | None, text: str | None, verdict: VerdictName
) -> TaskSummary:
    if (file is None) == (text is None):
        raise ValueError("Give a report either as a file or as text.")
    make_readable(store)
    with store.read() as transaction:
        task, id = owner_of(transaction, dispatch, "dispatch"), str(dispatch)
    job = task.dispatch(id)
    # Such a job's folder goes when it ends, and its next job may run on another host.
    if file is not None and job and job.attendance and job.attendance.queued:
        text = read_prose(file, REPORT_BYTES_MAX)
    if text is not None:
        _check_text("report", text, REPORT_BYTES_MAX)
        text = masked(text, secrets_in(os.environ))
    bound = bind_file(file) if file is not None and text is None else rules.stored_text(text or "")
    head = read_head(store, task, id, verdict) if job and not job.runs_from_queue else None

    def rule(known: Task, at: Context) -> Result[Task, Refusal]:
        texts.put(at.transaction, text or "")
        return rules.report(known, id, bound, verdict=verdict, now=at.now, head=head, max_rounds=at.max_rounds(known))

    return change_owner(store, id, rule)


def read_head(store: Store, task: Task, dispatch: str, verdict: str) -> str | None:
    """The commit that a report with this verdict would accept, if it accepts one."""
    checkout = task.inputs.checkout
    if checkout and rules.needs_head(task, dispatch, verdict) and Probes(shared=store.shared).is_here(checkout):
        from .._probes.worktree import read_worktree

        return tree.head if (tree := read_worktree(checkout.path)) else None
    return None


def _check_text(what: str, text: str, bytes_max: int) -> None:
    if problem := text_problem(text, bytes_max):
        raise InputError(f"invalid_{what}", f"The {what} {problem}.")


def bind_evidence(store: Store, name: str, domain: str, file: File) -> TaskSummary:
    bound = bind_file(file)
    return change_known(store, name, lambda known, _: rules.bind_evidence(known, domain, bound))


def new_inputs(store: Store, transaction: Transaction, profile: rules.Profile | None) -> Inputs:
    """What a new task is admitted with, if only its profile is given."""
    return _capture(transaction, Task(""), {"profile": profile}, Probes(shared=store.shared))


def _capture(transaction: Transaction, task: Task, given: Mapping[str, Any], probes: Probes) -> Inputs:
    executors = probe_executors(transaction, notes.Notes(transaction))
    had = task.inputs if task.admissions else Inputs(executor=innermost_executor(executors))
    inputs = accepted(rules.requested(had, given)) if given else had
    for kind in inputs.exclude_kinds if "exclude_kinds" in given else ():
        accepted(check_kind(kind, revisions.newest_first(transaction)))
    kept = {file: bind_file(file.path) for file in inputs.files if file in had.files and probes.is_here(file)}
    probe = executors.get(inputs.executor)
    return rules.recaptured(inputs, kept, probe.record.binding if probe else None)
