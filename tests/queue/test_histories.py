"""The store ranks by its indexes. After any history they must give what the pure rule gives from the records."""

import random
from contextlib import suppress
from datetime import timedelta

from wipgate.adapters import WipgateError
from wipgate.adapters._gate.facts import Stored
from wipgate.adapters._store import revisions
from wipgate.policy.queue import Selection, queue_order, take_next

from support import limits

NAMES = [f"t{number}" for number in range(9)]
REPOSITORIES = ["acme/a", "acme/b", "acme/c"]


def meddle(shift, pick):
    gate, name, minute = shift.gate, pick(NAMES), timedelta(minutes=1)
    place = {"priority": pick([-1, 0, 0, 2]), "lane": pick(["", "", "schema"])}
    after = pick([[], [], [pick(NAMES)], [pick(NAMES), pick(NAMES)]])
    inputs = {"after": after, "profile": pick([None, "full"]), "repository": pick(REPOSITORIES)}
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


def test_the_store_takes_what_the_pure_rule_takes(shift):
    pick, gate, taken = random.Random(0).choice, shift.gate, 0
    queue = {"breaker_tasks": 2, "breaker_seconds": 30}
    gate.configure(limits(4, 3, repositories={"acme/a": (1, 1)}, task_queue=queue), allow_removal=True)
    for _ in range(50):
        for _ in range(3):
            with suppress(WipgateError):
                meddle(shift, pick)
        filters = pick([{}, {}, {"repositories": [pick(REPOSITORIES)]}, {"roles": [pick(["developer", "tester"])]}])
        with gate._store.read() as transaction:
            facts = Stored(transaction, revisions.in_force(transaction), None).shared
        records, selection = shift.records(), Selection(**filters)
        assert gate.queue(**filters) == queue_order(records, facts, selection=selection)
        _, step = take_next(records, facts, dispatch="d-pure", selection=selection).unwrap()
        if step:
            end = pick(
                [shift.fail, shift.defer, *[lambda **only: shift.do(pick(["pass"] * 3 + ["blocking"]), **only)] * 3]
            )
            found, taken = end(**filters).step, taken + 1
        else:
            found = gate.next(**filters)
        assert (found.task, found.role, found.reason) == (step.task, step.role, step.reason)
    assert taken >= 10
