"""The store keeps counts, so that a start reads few rows. Its answers must be those of counting every task."""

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


def miscount(gate, change):
    gate.configure(limits())
    gate.record("t-1", role="developer", repository="acme/a")
    with gate._store.write() as transaction:
        transaction.execute(change)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "change",
    ["DELETE FROM counts", *(f"UPDATE counts SET {each} = 2" for each in ("open", "in_flight", "integration"))],
)
def test_check_compares_the_counts_with_the_tasks(gate, change):
    miscount(gate, change)
    assert gate.check().problems == ("repository acme/a: its counts differ from its tasks",)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("count", ["-1", "'x'"])
def test_a_count_that_cannot_be_allows_no_start(gate, count):
    miscount(gate, f"UPDATE counts SET in_flight = {count}")
    with pytest.raises(StoreError, match="tasks in flight"):
        gate.start("t-2", repository="acme/a")
