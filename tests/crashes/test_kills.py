"""A short run of `nox -s crashes`, and proof that its judges can fail."""

import re

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._gate import writing

from crashes.record import judge_order, judge_queue, judge_store
from crashes.writer import BUDGET, QUEUE
from support import PYTHON, ROOT, limits, run


def test_killed_writers_lose_nothing_and_pass_no_limit(store):
    ran = run(PYTHON, "-m", "crashes", "--kills", 25, "--store", store, cwd=ROOT / "tests")
    assert ran.status == 0, ran.err
    assert re.search(r"^25 kills, [1-9]\d* inside a write, [1-9]", ran.out, re.MULTILINE), ran.out


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ([["started", "t", "d-1"], ["started", "t", "d-2"]], "reserved twice"),
        ([["started", f"t-{n}", f"d-{n}"] for n in range(4)], "limit is passed"),
        ([["launched", "t", "d-1"]] * 2, "launched twice"),
        ([["crowded", "r-1"]], "another run held"),
        ([["started", "t", "d-1"]], "acknowledged and lost"),
        ([["ended", "q", "d-1"]], "acknowledged and lost"),
        ([["configured", 1, "Another."]], "acknowledged and lost"),
    ],
)
def test_a_broken_promise_is_noticed(folder, events, words):
    with pytest.raises(AssertionError, match=words):
        judge_order(events) or judge_store(folder, events)


@pytest.mark.parametrize("lost", ["events.tell", "tasks.put"])
def test_a_change_that_parts_from_its_event_is_noticed(folder, monkeypatch, lost):
    with Gate.open(folder) as gate, monkeypatch.context() as patch:
        gate.configure(limits())
        gate.start("t", repository="acme/api")
        patch.setattr(f"{writing.__name__}.{lost}", lambda *_: None)
        gate.close_task("t", outcome="merged")
    with pytest.raises(AssertionError, match="the log and the record of t part"):
        judge_store(folder, [])


def test_a_budget_that_is_passed_is_noticed(folder):
    with Gate.open(folder) as gate:
        gate.configure(limits())
        for number in range(BUDGET + 1):
            gate.admit(f"q-{number}", repository=QUEUE)
    with pytest.raises(AssertionError, match="the budget is passed"):
        judge_queue(folder)
