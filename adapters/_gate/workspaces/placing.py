"""The workspace around a job: prepared before it, and looked at once it has passed."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from attrs import evolve

from wipgate.policy import _queue as queue
from wipgate.policy import _tasks as rules
from wipgate.policy._landing import needs_base, same_work
from wipgate.policy._secrets import holding_password, holding_secret
from wipgate.policy._tasks import Link, Task
from wipgate.policy._workspace import unowned_branch

from ..._errors import InputError, StoreError, WipgateError, accepted
from ..._forge.client import ApiForge
from ..._forge.forge import ForgeAway, away_or_refused
from ..._store import indexes, tasks
from ..._store.protocol import Store, Transaction
from ..._workspace import BareCopy, LockedOut, RemoteAway, Workspace
from ..running.attending import Assignment
from ..running.sites import NotPrepared, Placed, unplaced
from .accepting import accept
from .bench import WAIT_SECONDS, Bench, Owner, at_bench, kept_here
from .options import Workspaces

_EVER = datetime.fromtimestamp(0, UTC)
_READ_SECONDS = 60
_OF_THIS_HOST = ("file_unwritable", "workspace_busy")


@contextmanager
def in_workspace(store: Store, options: Workspaces, assignment: Assignment) -> Iterator[Placed]:
    """Raises `NotPrepared`."""
    with ExitStack() as stack:
        bench = None
        try:
            bench = stack.enter_context(at_bench(store, options))
            hidden = holding_secret(os.environ, bench.forge.token) + holding_password(os.environ, store.full_location)
            if assignment.task.inputs.checkout:
                placed = unplaced(store, assignment)
            else:
                with bench.holding(Owner.of(assignment.task), WAIT_SECONDS):
                    is_developer = assignment.job.role == "developer"
                    placed = _for_developer(bench, assignment) if is_developer else _as_copy(bench, assignment, stack)
        except StoreError:
            raise
        except (WipgateError, OSError) as error:
            # With no bench, the fault is in this caller's options or its token file.
            raise _not_prepared(error, of_caller=bench is None) from error
        yield placed._replace(hidden=hidden)


def _for_developer(bench: Bench, assignment: Assignment) -> Placed:
    task = bench.bring(bench.read(assignment.task.name))
    files, place = bench.workspace(bare := bench.bare(task), Owner.of(task))
    branch, superseded = _branch_of(bench, bare, task), rules.is_elsewhere(task, place)
    published = task.workspace.published if task.workspace else None
    prepared = files.prepare(branch, task.inputs.base, published, superseded=superseded, merge_base=needs_base(task))
    # wipgate's own merges of the base are no work of others.
    prepared = evolve(prepared, taken_in=prepared.taken_in and published not in same_work(task, prepared.head))

    def begin(task: Task, transaction: Transaction) -> Task:
        _check_branch(bench, transaction, task, branch)
        begun = accepted(rules.begin_work(task, place, branch=branch, base=prepared.base))
        return rules.note_kept(begun, kept_here(prepared.kept))

    notes = "\n\n".join(["## The workspace", *prepared.notes]) + "\n" if prepared.notes else ""
    placed = assignment._replace(task=bench.change(task.name, begin), workspace=prepared.path, notes=notes)
    return Placed(placed, partial(accept, bench, bare, placed), unlike_base=partial(_unlike_base, files, placed))


def _branch_of(bench: Bench, bare: BareCopy, task: Task) -> str:
    if branch := rules.working_branch(task):
        return branch
    linked = _linked_branch(bench, task)
    on_forge = () if linked else bare.heads().branches

    def choose(task: Task, transaction: Transaction) -> Task:
        owners = partial(indexes.branch_owners, transaction, str(task.repository), since=_EVER)
        branch = linked or unowned_branch(task.name, on_forge, owners)
        _check_branch(bench, transaction, task, branch)
        return accepted(rules.take_branch(task, branch))

    link = bench.change(task.name, choose).link
    return str(link and link.branch)


def _linked_branch(bench: Bench, task: Task) -> str | None:
    """A link may have only a request's number."""
    if task.link is None or task.link.branch or task.link.pull_request is None:
        return (task.link or Link()).branch
    if isinstance(bench.forge, ApiForge):
        with away_or_refused():
            requests = bench.forge.pull_requests(str(task.repository), time.monotonic() + _READ_SECONDS)
            if (request := requests.numbered(task.link.pull_request)).branch and not request.fork:
                return request.branch
    words = f"The pull request {task.link.pull_request} has no branch in {task.repository}. Link the task to a branch."
    raise InputError("invalid_branch", words)


def _check_branch(bench: Bench, transaction: Transaction, task: Task, branch: str) -> None:
    if not rules.has_branch(task, branch):
        others = tasks.in_flight_in(transaction, str(task.repository))
        accepted(rules.check_own_branch(task, branch, others, bench.bases))


def _as_copy(bench: Bench, assignment: Assignment, stack: ExitStack) -> Placed:
    """A developer who had no workspace has left its work on the task's branch."""
    task = assignment.task
    files, _ = bench.workspace(bare := bench.bare(task), Owner.of(task))
    branch = _linked_branch(bench, task)
    head = task.workspace.accepted if task.workspace else bare.heads().branches.get(branch or "")
    if head is None:
        raise InputError("head_unverified", "No developer's work is on record. Give the task a new round, with retry.")
    path = stack.enter_context(files.copy_at(head, branch))
    placed = assignment._replace(workspace=str(path), diff=files.diff(head, task.inputs.base))
    return Placed(placed, lambda ending: evolve(ending, head=head), unlike_base=partial(_unlike_base, files, placed))


def _unlike_base(files: Workspace, assignment: Assignment, pathspecs: Sequence[str]) -> Sequence[str]:
    try:
        return files.unlike_base(Path(str(assignment.workspace)), assignment.task.inputs.base, pathspecs)
    except (WipgateError, OSError) as error:
        raise _not_prepared(error) from error


def _not_prepared(error: WipgateError | OSError, *, of_caller: bool = False) -> NotPrepared:
    is_outage = isinstance(error, OSError | RemoteAway | ForgeAway | LockedOut) or error.code in _OF_THIS_HOST
    return NotPrepared(queue.unprepared(f"It got no workspace. {error}", may_pass=is_outage or of_caller))
