"""Admitting a task, which captures its inputs."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from returns.result import Result

from wipgate.policy import Refusal
from wipgate.policy import _tasks as rules
from wipgate.policy._names import several
from wipgate.policy._readiness import check_kind, innermost_executor
from wipgate.policy._tasks import (
    NO_INPUTS,
    BoundFile,
    Checkout,
    Inputs,
    Task,
    TaskSummary,
    admit_to_start,
    check_profile,
    link,
)

from .._errors import accepted
from .._files.paths import File
from .._probes.executors import probe_executors
from .._probes.inputs import Outside, bind_file
from .._store import notes, revisions
from .._store.protocol import Store, Transaction
from .._system.host import host_name
from .changes import Occasion, change_or_add
from .lookup import stored_task, unknown_task


class Request(NamedTuple):
    """What the caller names. None keeps what the task has."""

    executor: str | None
    policies: Sequence[File] | None
    contract: File | None
    checkout: File | None
    profile: str | None
    exclude_kinds: Sequence[str] | None
    specialists: Sequence[str] | None
    after: Sequence[str] | None


def admit(
    store: Store,
    name: str,
    request: Request,
    *,
    repository: str | None,
    again: bool,
    branch: str | None,
    pull_request: int | None,
) -> TaskSummary:
    def rule(task: Task, at: Occasion) -> Result[Task, Refusal]:
        inputs = _capture(at.transaction, task, request, shared=store.shared)
        admitted = rules.admit(
            task, repository=repository, now=at.now, inputs=inputs, revision=at.revision, again=again
        )
        return admitted.bind(partial(link, branch=branch, pull_request=pull_request))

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
    inputs = task.inputs if task.admissions else _with_executor(transaction, None)
    return stored, accepted(admit_to_start(task, repository=repository, now=now, inputs=inputs, revision=revision))


def _capture(transaction: Transaction, task: Task, request: Request, *, shared: bool) -> Inputs:
    had, outside = task.inputs, Outside(shared=shared)

    def again(file: BoundFile) -> BoundFile:
        """A file of another host stays as it was captured: the one at its path here is another."""
        return bind_file(file.path) if outside.is_here(file) else file

    profile = had.profile if request.profile is None else accepted(check_profile(request.profile))
    for kind in _names(request.exclude_kinds, ()):
        accepted(check_kind(kind, revisions.newest_first(transaction)))
    policies = map(again, had.policies) if request.policies is None else map(bind_file, _names(request.policies, ()))
    executor = _with_executor(
        transaction, had.executor if request.executor is None and task.admissions else request.executor
    )
    return Inputs(
        executor=executor.executor,
        binding=executor.binding,
        policies=tuple(policies),
        contract=(had.contract and again(had.contract)) if request.contract is None else bind_file(request.contract),
        checkout=had.checkout
        if request.checkout is None
        else Checkout(os.path.abspath(request.checkout), host=host_name()),
        profile=profile,
        exclude_kinds=_names(request.exclude_kinds, had.exclude_kinds),
        specialists=_names(request.specialists, had.specialists),
        after=_names(request.after, had.after),
    )


def _with_executor(transaction: Transaction, name: str | None) -> Inputs:
    probes = probe_executors(transaction, notes.Notes(transaction))
    if name is None:
        if not probes:
            return NO_INPUTS
        name = innermost_executor(probes)
    return Inputs(executor=name, binding=probes[name].record.binding if name in probes else None)


def _names(given: Sequence[File] | None, had: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(had if given is None else [os.fspath(each) for each in several(given)]))
