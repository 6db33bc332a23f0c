"""A start has the store count, and reads few names. Its answers must be those of reading every task."""

import random
from contextlib import suppress

import pytest

from wipgate.adapters import StoreError, WipgateError
from wipgate.adapters._store import counts
from wipgate.policy import decide_capacity, parse_config

from support import NOW, limits

REPOSITORIES = ["acme/a", "acme/b", "acme/c"]
# The first is too long to be shown among the blocking tasks.
NAMES = ["a" + "é" * 200, *"bcdefghijklmn"]


def test_a_decision_from_the_counts_is_that_from_every_task(gate):
    pick, refusals = random.Random(0).choice, set()
    gate.configure(document := limits(9, 4, repositories={"*": (4, 2)}))
    backpressure = parse_config(document).unwrap().backpressure
    for _ in range(80):
        name, repository = pick(NAMES), pick(REPOSITORIES)
        with suppress(WipgateError):
            match pick(["developer", "developer", "reviewer", "unplaced", "admit", "close", "close"]):
                case "admit":
                    gate.admit(name, repository=repository, again=True)
                case "close":
                    gate.close_task(name, outcome="merged")
                case "unplaced":
                    gate.record(name, role="developer")
                case role:
                    gate.record(name, role=role, repository=repository)
        with gate._store.read() as transaction:
            whole = counts.whole_snapshot(transaction)
        expected = decide_capacity(whole, backpressure, task="new", repository=repository, now=NOW)
        assert gate.capacity("new", repository=repository) == expected
        refusals.update(expected.conditions)
    assert len(refusals) == 5
    assert gate.check()


@pytest.mark.sqlite_only
def test_a_task_in_flight_whose_repository_is_garbled_allows_no_start(gate):
    gate.configure(limits())
    gate.record("t-1", role="developer", repository="acme/a")
    with gate._store.write() as transaction:
        transaction.execute("UPDATE tasks SET repository = x'00'")
    with pytest.raises(StoreError, match="tasks in flight"):
        gate.start("t-2", repository="acme/a")


@pytest.mark.sqlite_only
def test_no_damage_beside_the_tasks_rows_lets_a_start_past_the_limit(gate):
    gate.configure(limits(2, 2))
    for name in ("t-1", "t-2"):
        assert gate.start(name, repository="acme/a")
    with gate._store.write() as transaction:
        tables = {name for (name,) in transaction.query("SELECT name FROM sqlite_master WHERE type = 'table'")}
        for table in tables - {"tasks", "revisions", "commits"}:
            transaction.execute(f"DELETE FROM {table}")
    assert gate.start("t-3", repository="acme/a").must_wait
