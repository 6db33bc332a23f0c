"""Faults that similar systems have had. The race for the last slot is in test_races.py."""

import pytest

from wipgate.adapters import InputError, MustWait

from support import limits


def fill(gate, count, repository="acme/api"):
    for index in range(count):
        with gate.dispatch(f"t-{index}", repository=repository):
            pass


def test_duplicate_workers(gate, cli):
    gate.configure(limits())
    with gate.dispatch("oak-4", repository="acme/oak") as step:
        repeats = [cli("start", "oak-4", "--wait", "--json")]
    repeats += [cli("start", "oak-4", "--repo", "acme/oak", "--wait", "--json") for _ in range(2)]
    assert [repeat.status for repeat in repeats] == [3, 3, 3]
    assert [repeat.json["data"]["jobs"] for repeat in repeats] == [{"developer": step.dispatch}] * 3


def test_a_side_door(gate, cli, tmp_path):
    gate.configure(limits(1))
    gate.settle(gate.start("retried", repository="acme/api").dispatch, "not_sent")
    with gate.dispatch("reopened", repository="acme/api"):
        gate.close_task("reopened", outcome="abandoned")
    fill(gate, 1)
    gate.admit("reopened", again=True)
    full = "global_in_flight_limit"
    for task in ["new", "retried", "reopened"]:
        assert gate.start(task, repository="acme/api").reason == full
        with pytest.raises(MustWait, match=full), gate.dispatch(task):
            pytest.fail("the block ran")
        with pytest.raises(InputError, match="has not started"):
            gate.start(task, role="reviewer")
        with pytest.raises(InputError, match="has not started"):
            gate.start(task, fix_round=1)
        assert cli("progression-run", task).json["data"]["reason"] == full
        for more in [[], ["--timeout", "0"], ["--", "touch", tmp_path / "ran"]]:
            ran = cli("start", task, "--json", *more)
            assert (ran.status, ran.json["data"]["reason"]) == (75, full)
    assert not (tmp_path / "ran").exists()
    assert gate.status().tasks.global_.counts.in_flight == 1


def test_a_lowered_limit(gate, cli):
    gate.configure(limits(6))
    fill(gate, 5)
    gate.configure(limits(2))
    assert "5 of 2" in cli("status").out
    assert gate.start("t-4", role="reviewer")
    for index in range(4):
        assert not gate.start("next", repository="acme/api")
        gate.close_task(f"t-{index}", outcome="merged")
    assert gate.start("next")


def test_letter_case(gate):
    gate.configure(limits(9, repositories={"Acme/Elm": (1, 1)}))
    fill(gate, 1, "acme/elm")
    assert gate.start("next", repository="ACME/elm").reason == "repository_in_flight_limit"
    with pytest.raises(InputError, match="owner/name"):
        gate.start("other", repository="acme/elm ")


def test_no_reason(gate, cli):
    gate.configure(limits(2))
    fill(gate, 2)
    gate.start("next", repository="acme/api")
    (line,) = [line for line in cli("status").out.splitlines() if line.startswith("next")]
    assert "It waits for room: 2 of 2 in flight overall; held by t-0, t-1" in line
