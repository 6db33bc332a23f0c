"""Do what `wipgate explain` prints, and the task or the run starts."""

import json
import re
import shlex
from contextlib import closing

import pytest

from wipgate.adapters import Pools

from support import limits, run
from support.pools import Wrappers
from support.remedies import unaddressed

pytestmark = pytest.mark.long_on_postgres

API = "acme/api"


@pytest.fixture
def follow(cli, gate, tmp_path):
    """Carry out one of the printed ways, on a copy of the configuration."""

    def carry_out(text, number, document):
        file = tmp_path / "file.json"
        for line in text.split("\nWay out")[number].splitlines():
            if setting := re.fullmatch(r" +(\S+): (\d+)  #.*", line):
                *keys, last = [key.strip('"') for key in setting[1].split(".")]
                place = document
                for key in keys:
                    place = place.setdefault(key, {})
                place[last] = int(setting[2])
            elif line.strip().startswith("{"):
                document["backpressure"]["exceptions"] = [json.loads(line)]
            elif line.strip().startswith("$ "):
                file.write_text(json.dumps(document))
                words = shlex.split(unaddressed(line))[2:]
                words = [{"FILE": file, "N": 5}.get(word, word.split("|")[0]) for word in words]
                if words[0] == "evidence":
                    words[-1] = __file__
                ran = cli(*words)
                assert ran.status == 0, (line, ran.err)

    return carry_out


def commands(cli, name):
    """Those of each way under --json, which are the ones printed."""
    ways = cli("explain", name, "--json").json["ways_out"]
    found = [[command for step in way["steps"] for command in step["commands"]] for way in ways]
    assert [command for way in found for command in way] == re.findall(r"(?m)^ +\$ (.*)", cli("explain", name).out)
    return [[*map(unaddressed, way)] for way in found]


def test_a_task_with_a_request_is_left_for_sync_to_close(gate, cli):
    gate.configure(limits())
    gate.admit("linked", repository=API, pull_request=7)
    gate.admit("plain", repository=API)
    gate.admit("t", repository=API, after=["linked", "plain"])
    assert commands(cli, "t") == [["wipgate close plain --outcome merged"]]
    assert "review and merge pull request #7 of linked; sync then closes it" in cli("explain", "t").out


@pytest.mark.parametrize("way", [1, 2, 3])
def test_each_printed_way_lets_a_task_with_many_obstacles_start(way, gate, cli, follow, tmp_path):
    kinds = [{"name": "quick", "window_group": "one"}, {"name": "deep", "window_group": "one"}]
    document = limits(3, 1, repositories={"*": (1, 1)}, worker_kinds=kinds)
    gate.configure(document)
    reserved = gate.start("old one", repository=API).dispatch
    enrollment = gate.enroll("old one", dispatch=reserved)
    gate.record("review", role="reviewer", repository="acme/web")
    gate.record("stray", role="developer")
    gate.record("base", role="developer", repository=API)
    (policy := tmp_path / "policy.md").write_text("Before.")
    gate.admit("-t", repository=API, after=["base"], specialists=["security"], policies=[policy])
    policy.write_text("After.")
    gate.hold("-t", reason="Ask legal.")
    gate.hold(reason="Release freeze.")
    gate.quota("quick", remaining=0)
    gate.quota("deep", remaining=0)

    ran = cli("explain", "--", "-t")

    assert ran.status == 75
    assert [each["reason"] for each in cli("explain", "--json", "--", "-t").json["obstacles"]] == [
        "policy_changed",
        "operator_hold",
        "operator_hold",
        "specialist_evidence_required",
        "dependency_unfinished",
        "global_in_flight_limit",
        "global_integration_limit",
        "repository_scope_unverified",
        "repository_in_flight_limit",
        "quota_exhausted",
    ]
    for detail in [str(policy), "Ask legal.", "Release freeze.", "security", "4 of 3 in flight", reserved, enrollment]:
        assert detail in ran.out
    follow(ran.out, way, document)
    assert cli("explain", "--", "-t").status == 0
    assert gate.start("-t")


def test_a_task_that_leaves_flight_is_judged_by_the_limits_in_force(gate, cli, follow):
    gate.configure(limits(3))
    gate.start("t", repository=API)
    gate.record("other", role="developer", repository=API)
    gate.configure(document := limits(1))

    ran = cli("explain", "t")

    assert ran.status == 3
    follow(ran.out, 2, document)
    assert document["backpressure"]["global"]["in_flight"] == 2
    assert gate.start("t")


def test_an_exception_is_ended_by_retry(gate, cli, follow, tmp_path):
    gate.configure(limits())
    git = ["git", "-C", tmp_path / "checkout", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    (tmp_path / "checkout").mkdir()
    assert [run(*git, *each).status for each in [["init"], ["commit", "--allow-empty", "-m", "First"]]] == [0, 0]
    gate.admit("t", repository=API, checkout=tmp_path / "checkout")
    gate.escalate("t", code="stuck")
    follow(cli("explain", "t").out, 1, {})
    assert gate.start("t")


def test_a_plan_with_a_kind_that_left_the_roster_is_made_anew(gate, cli, follow):
    gate.configure(limits(worker_kinds=[{"name": "quick"}]))
    gate.settle(gate.start("t", repository=API).dispatch, "not_sent")
    gate.configure(limits(worker_kinds=[{"name": "deep"}]))
    assert gate.start("t").reason == "recorded_plan_invalid"

    assert commands(cli, "t") == [["wipgate start t --replan"]]
    follow(cli("explain", "t").out, 1, {})
    assert gate.status().tasks.global_.counts.in_flight == 1


def test_exclusions_that_leave_no_kind_are_dropped(gate, cli, follow):
    gate.configure(limits(worker_kinds=[{"name": "quick"}, {"name": "deep"}]))
    gate.admit("t", repository=API, exclude_kinds=["quick"])
    gate.configure(limits(worker_kinds=[{"name": "quick"}]))
    assert gate.start("t").reason == "worker_selection_failed"

    assert commands(cli, "t") == [["wipgate admit t --again --without exclude-kind"]]
    follow(cli("explain", "t").out, 1, {})
    assert gate.start("t")


def test_json_has_the_commands_and_a_choice_that_is_pasted_unmade_is_no_pipe(gate, cli):
    gate.configure(limits(1))
    job = gate.start("a|b", repository=API).dispatch
    gate.admit("t", repository=API)

    finish, *others = commands(cli, "t")

    assert finish == ["wipgate close 'a|b' --outcome 'merged|abandoned'", f"wipgate settle {job} 'applied|not_sent'"]
    assert others == [["wipgate configure FILE"]] * 2
    assert [cli(*shlex.split(each)[1:]).status for each in finish] == [2, 2]


def test_an_unknown_task_is_judged_as_start_would_and_nothing_is_written(gate, cli):
    gate.configure(limits(1))
    assert cli("explain", "t", "--repo", API).status == 0
    assert cli("explain", "t", "--json").json["error"]["code"] == "unknown_task"
    gate.record("other", role="developer", repository=API)
    assert cli("explain", "t", "--repo", API).status == 75
    assert gate.check().tasks == 1


def test_now_decides_whether_an_exception_holds(gate, cli):
    gate.configure(limits(1, exceptions=[{"task": "t", "until": "2100-01-01T00:00:00Z", "reason": "Hotfix."}]))
    gate.record("other", role="developer", repository=API)
    assert cli("explain", "t", "--repo", API).status == 0
    late = cli("explain", "t", "--repo", API, "--now", "2100-01-02T00:00:00Z")
    assert late.status == 75
    assert "expired at 2100-01-01" in late.out
    assert '"until": "2100-01-03T00:00:00+00:00"' in late.out


def test_it_says_when_it_has_no_way_out(gate, cli):
    gate.configure(limits())
    gate.register("t")
    ran = cli("explain", "t")
    assert (ran.status, "Way out" in ran.out) == (75, False)
    assert "no step can be proved to clear this: it is registered, but not admitted." in ran.out


def test_another_caller_is_told_to_start_from_the_executor(gate, cli):
    gate.configure(limits())
    with gate.supervise("night"):
        gate.admit("t", repository=API)
    with gate.supervise("day"):
        assert [each.reason for each in gate.explain("t").obstacles] == ["wrong_caller"]
        assert cli("explain", "t").status == 75
        assert commands(cli, "t") == [["wipgate start t"]]


@pytest.mark.parametrize("way", [1, 2])
def test_each_printed_way_starts_a_waiting_run(way, store, cli, follow):
    with closing(Wrappers()) as wrappers, Pools.open(store) as pools:
        holder = wrappers.ci().runs()
        wrappers.ci().waits("global_pool_limit")
        last = wrappers.ci().waits("global_pool_limit")
        assert (pools.explain(holder.id).place, cli("explain", holder.id).status) == ("running", 3)

        ran = cli("explain", last.id)

        assert ran.status == cli("explain", "--run", last.id).status == 75
        assert f"wipgate cancel {holder.id}" in commands(cli, last.id)[0]
        follow(ran.out, way, {})
        last.runs().finish()
        assert pools.explain(last.id).place == "absent"


def test_a_task_named_like_a_run_is_the_task(gate, cli):
    gate.configure(limits())
    gate.admit("r-1", repository=API)
    assert cli("explain", "r-1", "--json").json["task"] == "r-1"
    for arguments in [["--run", "r-1"], ["r-2"]]:
        assert cli("explain", "--json", *arguments).json["error"]["code"] == "unknown_run"
    assert [cli("explain", *each).status for each in [[], ["r-1", "--run", "r-1"]]] == [2, 2]
