"""The store narrows the candidates by its indexes. After any history, that must not change the choice."""

import random
from contextlib import suppress
from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.adapters import WipgateError
from wipgate.adapters._gate.facts import Stored
from wipgate.adapters._store import queue as index
from wipgate.adapters._store import revisions, tasks
from wipgate.policy.queue import Selection, queue_order, take_next
from wipgate.policy.readiness import ledger_of

from support import limits

NAMES = [f"t{number}" for number in range(9)]
REPOSITORIES = ["acme/a", "acme/b", "acme/c"]
KINDS = ["deep", "deeper", "quick"]


def meddle(shift, pick):
    gate, name, minute = shift.gate, pick(NAMES), timedelta(minutes=1)
    place = {"priority": pick([-1, 0, 0, 1, 2, 3]), "lane": pick(["", "", "schema"])}
    after = pick([[], [], [pick(NAMES)], [pick(NAMES), pick(NAMES)]])
    inputs = {"after": after, "profile": pick([None, "full"]), "repository": pick(REPOSITORIES)}
    inputs["exclude_kinds"] = pick([[], [], ["deep"], ["deeper"], ["deep", "deeper"]])
    pick(
        [
            *[lambda: gate.admit(name, again=True, **inputs, **place)] * 4,
            lambda: gate.admit(name, **place),
            *[lambda: gate.close_task(name, outcome=pick(["merged", "merged", "abandoned"]))] * 2,
            lambda: gate.hold(name, reason="Wait.", until=pick([None, minute])),
            lambda: gate.resume(name),
            lambda: gate.retry(name),
            lambda: gate.allow(name, until=minute, reason="Urgent."),
            lambda: shift.clock.advance(seconds=pick([1, 70])),
        ]
    )()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 12))])
def test_narrowing_never_changes_the_choice(shift, seed, monkeypatch):
    # So that these few tasks fill several pages.
    monkeypatch.setattr(index, "BATCH", 2)
    monkeypatch.setattr(index, "NAMES_AT_ONCE", 2)
    pick, gate, taken = random.Random(seed).choice, shift.gate, 0
    queue = {"breaker_tasks": 2, "breaker_seconds": 30}
    budgets = [{"jobs": 2}, {"starts": 1, "per": "1m", "repository": "acme/b"}]
    sections = {"task_queue": queue, "task_budgets": budgets, "worker_kinds": [{"name": name} for name in KINDS]}
    gate.configure(limits(4, 3, repositories={"acme/a": (1, 1)}, **sections), allow_removal=True)
    for _ in range(70):
        for _ in range(3):
            with suppress(WipgateError):
                meddle(shift, pick)
        filters = pick([{}, {}, {"repositories": [pick(REPOSITORIES)]}, {"roles": [pick(["developer", "tester"])]}])
        filters |= pick([{}, {"kinds": ["deep"]}, {"kinds": ["deep", "deeper"]}])
        with gate._store.read() as transaction:
            facts = Stored(transaction, revisions.in_force(transaction), None).shared
        records, selection = shift.records(), Selection(**filters)
        facts = evolve(facts, ledger=ledger_of(records, facts.config, facts.now))
        order = queue_order(records, facts, selection=selection)
        assert gate.queue(**filters) == order
        _, step = take_next(records, facts, dispatch="d-pure", selection=selection).unwrap()
        # The listing judges every job. Only a breaker's trial goes to another than the first that can start.
        able = [(job.task, job.role) for job in order.jobs if job.reason is None]
        on_trial = any(breaker.paused_at for breaker in facts.breakers.values())
        assert (step.task, step.role) in able[: None if on_trial else 1] if step else not able
        if step:
            end = pick(
                [shift.fail, shift.defer, *[lambda **only: shift.do(pick(["pass"] * 3 + ["blocking"]), **only)] * 3]
            )
            found, taken = end(**filters).step, taken + 1
        else:
            found = gate.next(**filters)
        assert (found.task, found.role, found.reason) == (step.task, step.role, step.reason)
    assert taken >= 10


@pytest.fixture
def reads(monkeypatch):
    """The names of the tasks whose records were read."""
    read, names = tasks.read, []
    monkeypatch.setattr(tasks, "read", lambda name, record: names.append(name) or read(name, record))
    return names


def test_a_chain_of_rising_priorities_is_admitted_without_going_down_it(shift, reads):
    shift.admit("other", priority=28)
    shift.admit("t0")
    for number in range(1, 30):
        reads.clear()
        shift.admit(f"t{number}", after=[f"t{number - 1}"], priority=number)
        assert set(reads) <= {f"t{number - 1}", f"t{number}"}
    assert shift.gate.next().task == "t0"


def test_tasks_that_exclude_the_callers_kinds_are_not_read(shift, reads):
    shift.configure(kinds=KINDS)
    shift.admit(*NAMES, exclude_kinds=["deep", "deeper"])
    reads.clear()
    assert (shift.gate.next(kinds=["deep", "deeper"]).reason, reads) == ("queue_empty", [])
    assert shift.gate.next(kinds=["deep", "quick"]).worker_kind == "quick"
