"""A fire ends within a second of its budget, whatever the forge or the hook does."""

import fcntl

import pytest

from support import servers
from support.mirroring import outcomes
from support.pools import until

STALLS = ["hang", "trickle_headers", "trickle_body"]
FAULTS = {name: getattr(servers, name) for name in [*STALLS, "reset", "cut_short", "broken", "html", "huge_body"]}
FAULTS["too_many"] = servers.too_many(3600)


def bounded(job, seconds, hook=None):
    ran = job.fire("--max-seconds", seconds, hook=hook)
    assert job.log[-1]["seconds"] < seconds + 1
    until(lambda: not job.children(), seconds=2)
    return ran


@pytest.mark.parametrize("fault", [*FAULTS, "pages"])
def test_a_list_that_cannot_be_read_exits_1_with_no_receipt(job, forge, fault):
    forge.faults["list"] = FAULTS.get(fault) or servers.pages_for_ever()
    ran = bounded(job, 0.2)
    assert (ran.status, job.receipts) == (1, [])
    assert ran.json["error"]["code"].startswith("http_")


@pytest.mark.parametrize("step", ["head", "fetch"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_forge_gives_a_failed_receipt(job, forge, step, fault):
    commit = forge.push("a")
    forge.faults[step] = FAULTS[fault]
    ran = bounded(job, 0.4)
    [receipt] = job.receipts
    assert (ran.status, receipt["outcome"], receipt["derived_commit"]) == (1, "failed", None)
    assert receipt["forge_commit"] == (commit if step == "fetch" else None)
    assert receipt["reason"].endswith("deadline") or fault not in STALLS


def test_a_hook_that_hangs_is_ended_with_its_children_and_the_rest_keep_their_rank(job, forge, tmp_path):
    forge.push("a", "b")
    strays = "setsid sleep 60 & (setsid sleep 60 &); (timeout 60 sleep 60 &)"
    hook = f"trap '' TERM; {strays}; touch {tmp_path}/began; sleep 60"
    ran = bounded(job, 1.5, hook)
    assert (tmp_path / "began").exists()
    assert (ran.status, outcomes(ran), job.receipts[0]["reason"]) == (1, [("a", "failed")], "deadline")
    assert (ran.json["not_reached"], ran.json["stopped_by"]) == (["acme/b"], "deadline")
    assert outcomes(job.fire()) == [("b", "applied"), ("a", "applied")]


@pytest.mark.parametrize("left", ["sleep 60", "yes", "timeout 60 sleep 60"])
def test_what_a_hook_leaves_running_is_ended_and_costs_no_budget(job, forge, left):
    forge.push("a", "b")
    assert outcomes(bounded(job, 20, f"{left} & sleep 0.05")) == [("a", "applied"), ("b", "applied")]


@pytest.mark.parametrize("name", ["receipts.jsonl", "receipts.jsonl.fires", "mirror/acme/a.lock"])
def test_a_lock_that_someone_keeps_does_not_hold_the_fire(job, forge, name):
    forge.push("a")
    job.fire()
    with open(job.home / name) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        ran = job.fire("--max-seconds", 0.3, "--redo", "acme/a")
    assert (ran.status, "kept it locked" in ran.out) == (1, True)
    assert job.log[-1]["seconds"] < 1.3 or name.endswith("fires")
