"""A short run of `nox -s crashes`, and proof that its judges can fail."""

import re
import subprocess

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._gate import writing

from crashes import landing
from crashes.record import judge_order, judge_queue, judge_store
from crashes.writer import BUDGET, QUEUE
from support import PYTHON, ROOT, limits, run


def planted(name):
    return f"import pytest; pytest.MonkeyPatch().setattr('wipgate.adapters.{name}', lambda *_: None)"


def kills_after(statements, kills, store):
    program = f"{statements}; from crashes.__main__ import main; main()"
    command = [PYTHON, "-c", program, "--kills", str(kills), "--seed", "1", "--store", store]
    return subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)


def test_killed_writers_lose_nothing_and_pass_no_limit(store):
    ran = run(PYTHON, "-m", "crashes", "--kills", 25, "--store", store, cwd=ROOT / "tests")
    assert ran.status == 0, ran.err
    assert re.search(r"^25 kills, [1-9]\d* inside a write, [1-9]", ran.out, re.MULTILINE), ran.out


@pytest.mark.long_on_postgres
def test_nor_do_those_that_land_issues_lose_or_repeat_anything(store):
    ran = run(PYTHON, "-m", "crashes", "--kills", 10, "--seed", 1, "--store", store, cwd=ROOT / "tests")
    assert ran.status == 0, ran.err
    assert re.search(r" [1-9]\d* issued, [1-9]\d* developed", ran.out), ran.out


@pytest.mark.parametrize("told", [["issued", "t"], ["developed", "d-1"], ["published", "t", 7], ["landed", "t"]])
def test_a_lost_step_of_landing_is_noticed(folder, told):
    with Gate.open(folder) as gate:
        gate.configure(limits())
        with pytest.raises(AssertionError, match="acknowledged and lost"):
            landing.judge_told(gate, [told])


@pytest.mark.long
def test_a_fault_that_only_a_kill_shows_is_caught(tmp_path):
    """The kill may fall in a task's first round, or in a repair."""
    faulty = kills_after(planted("_gate.recovery._if_it_had_passed"), 500, tmp_path / "store")
    assert re.search("an agent runs again|a cause is answered twice", faulty.stderr)


@pytest.mark.long
def test_a_kill_between_a_request_and_its_record_gives_a_second_only_if_nobody_looks(tmp_path):
    aimed = "from crashes.landing import die_after_each_request; die_after_each_request()"
    sound = kills_after(aimed, 25, tmp_path / "sound")
    assert sound.returncode == 0, sound.stderr
    faulty = kills_after(f"{aimed}; {planted('_forge.client.standing_request')}", 500, tmp_path / "faulty")
    assert "second request" in faulty.stderr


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
