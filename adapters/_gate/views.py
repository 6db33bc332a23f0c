"""What only reads tasks: capacity, readiness and explanations. Each lets go of the store before it runs git."""

from datetime import datetime

from attrs import evolve

from wipgate.policy._explain import TaskExplanation, explain_task
from wipgate.policy._readiness import Page, assess, build_page, check_window, native_proof, tasks_in_the_way
from wipgate.policy._refusal import shown
from wipgate.policy._tasks import Task, markers, retry

from .._errors import InputError, accepted
from .._probes.inputs import Probes
from .._store import counts, tasks
from .._store.protocol import Store, Transaction
from .capturing import task_to_start
from .facts import Stored
from .lookup import in_force, known_task


def read_page(
    store: Store, *, task: str | None, offset: int, limit: int, now: datetime | None, generation: int | None
) -> Page:
    accepted(check_window(offset, limit))
    with store.read() as transaction:
        revision = in_force(store, transaction)
        if task is None:
            total, selected = counts.count_open(transaction), tasks.open_page(transaction, offset, limit)
        else:
            total, selected = 1, [_open_task(transaction, task)][offset:]
        stored = Stored(transaction, revision, now, counted=True).load(selected)
        in_the_way = {name for each in selected for name in tasks_in_the_way(stored.case(each))}
        stored.load(filter(None, (tasks.find(transaction, name) for name in in_the_way)))
    probes = Probes(shared=store.shared)
    probes.read(selected)
    items = [assess(each, stored.facts(each, probes, generation)) for each in selected]
    proof = native_proof(stored.shared.executors, probes.session)
    return accepted(
        build_page(items, total=total, now=stored.shared.now, offset=offset, limit=limit, native_foreman=proof)
    )


def _open_task(transaction: Transaction, name: str) -> Task:
    task = known_task(transaction, name)
    if not markers(task)[1]:
        raise InputError("task_complete", f"The task {shown(name)} is closed. To reopen it, admit it again.")
    return task


def read_task_explanation(store: Store, name: str, repository: str | None, now: datetime | None) -> TaskExplanation:
    with store.read() as transaction:
        revision = in_force(store, transaction)
        _, task = task_to_start(transaction, name, repository, revision, transaction.now())
        stored = Stored(transaction, revision, now).load_for_remedies(task)
        in_flight = tasks.in_flight(transaction)
    stored.confirm(store)
    probes = Probes(shared=store.shared)
    # An escalated task needs no checkout, but the phase that a retry restores does.
    retried = retry(task, now=stored.shared.now).value_or(task)
    probes.read([task, retried])
    facts = stored.facts(task, probes)
    facts = evolve(facts, worktree=probes.worktree(retried), digests=probes.digests(retried) | dict(facts.digests))
    return explain_task(task, facts, in_flight=in_flight)
