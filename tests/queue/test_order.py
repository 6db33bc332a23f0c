"""Which job `next` takes, and what it says when there is none."""

import json

import pytest

from support import limits

on_sqlite = pytest.mark.sqlite_only


def taken(shift, count, **request):
    return [shift.gate.next(**request).task for _ in range(count)]


def drained(shift, count):
    return [shift.do(close_on="exit").task for _ in range(count)]


@on_sqlite
def test_tasks_in_flight_go_first_and_of_those_the_latest_phase(shift):
    for name, jobs in (("implement", 0), ("verify-1", 1), ("verify-2", 1), ("release", 2)):
        shift.admit(name, profile="bounded", priority=len(name))
        for _ in range(jobs):
            shift.gate.report(shift.gate.start(name).dispatch, verdict="pass", text="Fine.")
    shift.gate.give_up(shift.gate.start("implement").dispatch)
    shift.admit("urgent", priority=100)
    assert shift.order() == taken(shift, 5) == ["release", "verify-1", "verify-2", "implement", "urgent"]


@on_sqlite
def test_new_tasks_go_by_priority_which_may_change_and_then_by_admission(shift):
    shift.admit("z", "y", "x")
    shift.admit("low", priority=-1)
    shift.admit("x", priority=1)
    shift.admit("z", again=True)
    assert shift.order() == taken(shift, 4) == ["x", "z", "y", "low"]


@pytest.mark.parametrize("in_flight", [1, 6])
def test_a_long_backlog_starves_no_other_repository(shift, in_flight):
    shift.configure(in_flight=in_flight)
    shift.admit(*(f"big{number}" for number in range(8)), repository="acme/big")
    shift.admit("web0", "web1", repository="acme/web")
    shift.admit("doc0", repository="acme/doc")
    fair = ["big0", "web0", "doc0", "big1", "web1", "big2"]
    assert shift.order()[:6] == fair
    assert (drained if in_flight == 1 else taken)(shift, 6) == fair


def test_an_urgent_task_hurries_all_that_it_comes_after(shift):
    shift.configure(in_flight=1)
    shift.admit("other", priority=5)
    shift.admit("base", repository="acme/lib", priority=-3)
    shift.admit("middle", after=["base"])
    shift.admit("urgent", after=["middle"], priority=9)
    assert {job.task: job.priority for job in shift.gate.queue().jobs} == {"other": 5} | dict.fromkeys(
        ["base", "middle", "urgent"], 9
    )
    assert drained(shift, 4) == ["base", "middle", "urgent", "other"]


@on_sqlite
def test_a_closed_task_hurries_nothing(shift):
    shift.admit("first", "base")
    shift.admit("urgent", after=["base"], priority=9)
    shift.gate.close_task("urgent", outcome="abandoned")
    assert taken(shift, 2) == ["first", "base"]


@on_sqlite
def test_a_task_that_is_passed_over_keeps_its_place(shift):
    shift.admit(*"abc")
    shift.gate.hold("a", reason="Not yet.")
    assert taken(shift, 1) == ["b"]
    shift.gate.resume("a")
    assert taken(shift, 2) == ["a", "c"]


@on_sqlite
def test_a_task_whose_file_has_changed_is_passed_over_and_shown(shift, tmp_path):
    (contract := tmp_path / "contract.md").write_text("As it was.")
    shift.admit("a", contract=contract)
    shift.admit("b")
    contract.write_text("Changed.")
    assert taken(shift, 1) == ["b"]
    assert [(each.task, each.reason) for each in shift.gate.status().tasks.attention] == [("a", "contract_changed")]
    contract.write_text("As it was.")
    assert taken(shift, 1) == ["a"]


def test_a_lane_has_one_task_of_a_repository_in_flight(shift):
    shift.admit("a", "b", lane="schema")
    shift.admit("elsewhere", repository="acme/web", lane="schema")
    assert [shift.do().task for _ in range(2)] == ["a", "elsewhere"]
    assert shift.gate.next().reason == shift.gate.start("b").reason == "lane_busy"
    shift.gate.close_task("a", outcome="merged")
    assert taken(shift, 1) == ["b"]


@on_sqlite
def test_a_capacity_exception_is_found_deep_in_the_backlog(shift):
    shift.configure(in_flight=1)
    shift.admit(*"abcd")
    shift.gate.allow("d", until=shift.clock.now.replace(year=2028), reason="It cannot wait.")
    assert taken(shift, 2) == ["a", "d"]


@on_sqlite
def test_the_filters(shift):
    shift.configure(kinds=["quick", "deep"])
    shift.admit("api", profile="full")
    shift.admit("shallow", repository="acme/web", exclude_kinds=["deep"])
    shift.admit("web", repository="acme/web")
    step = shift.gate.next(repositories=["Acme/Web"], kinds=["deep"])
    assert (step.task, step.worker_kind) == ("web", "deep")
    assert shift.gate.next(roles=["tester"]).reason == "queue_empty"
    shift.do(repositories=["acme/api"])
    assert [shift.gate.next(roles=["tester", "release"]).role, shift.gate.next().reason] == ["tester", None]


@on_sqlite
def test_a_job_whose_kind_is_exhausted_is_planned_anew(shift):
    shift.configure(kinds=["quick", "deep"])
    shift.admit("t", profile="full")
    shift.do()
    shift.do("pass")
    shift.gate.quota("quick", remaining=0)
    assert shift.gate.next(kinds=["quick"]).reason == shift.gate.start("t").reason == "quota_exhausted"
    assert shift.gate.next().worker_kind == "deep"


@on_sqlite
def test_a_caller_takes_only_its_own_executors_tasks(shift):
    shift.admit("theirs", executor="night", priority=1)
    shift.admit("plain-1", "plain-2")
    assert taken(shift, 1) == ["plain-1"]
    with shift.gate.supervise("night"):
        assert taken(shift, 2) == ["theirs", ""]


def test_a_wait_records_nothing(shift):
    shift.configure(in_flight=1)
    shift.admit("a", "b")
    shift.gate.next()
    before = shift.records(), shift.gate.events()
    step = shift.gate.next(timeout=0.02)
    assert (bool(step), step.task, step.reason) == (False, "b", "global_in_flight_limit")
    assert (shift.records(), shift.gate.events()) == before


@on_sqlite
@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--timeout", "0.01"]], ids=str)
def test_the_exit_statuses(gate, cli, flags):
    gate.configure(limits())
    assert cli("next", *flags).status == 3
    gate.admit("t", repository="acme/api")
    gate.hold(reason="Not yet.")
    ran = cli("next", "--json", *flags)
    assert (ran.status, "operator_hold" in ran.out) == (75, True)
    gate.resume()
    assert cli("next", *flags).status == 0


@on_sqlite
def test_next_prints_what_start_prints(gate, cli):
    gate.configure(limits(9, 9))
    for name in "abcd":
        gate.admit(name, repository="acme/api")
    assert cli("next").out.strip() == gate.show("a").jobs[0].dispatch
    queued, named = cli("next", "--json").json, cli("start", "c", "--json").json
    assert (queued.keys(), queued["data"].keys(), queued["data"]["task"]) == (named.keys(), named["data"].keys(), "b")


@on_sqlite
def test_a_dry_run_lists_the_order_and_writes_nothing(shift, cli, tmp_path):
    (contract := tmp_path / "contract.md").write_text("As it was.")
    shift.admit("a", contract=contract)
    shift.admit("b")
    contract.write_text("Changed.")
    before = shift.records(), shift.gate.events()
    jobs = cli("next", "--dry-run", "--json").json["jobs"]
    assert [(job["task"], job["reason"]) for job in jobs] == [("a", "contract_changed"), ("b", None)]
    assert "The captured contract has changed" in cli("next", "--dry-run").out
    assert (shift.records(), shift.gate.events()) == before


@on_sqlite
@pytest.mark.parametrize(
    "arguments",
    [
        "next --repo api",
        "next --role=",
        "next --role reviwer",
        "next --kind qiuck",
        "next --dry-run --kind qiuck",
        "next --max-seconds -1",
        "next --max-seconds nan",
        "next --close-on exit",
        "admit t --priority 1.5",
        "admit t --priority 99999999999999999999",
        pytest.param(f"admit t --lane {'x' * 2000}", id="long lane"),
        "admit t --brief @no-such-file",
        pytest.param(f"admit t --brief {'x' * (64 * 1024 + 1)}", id="long brief"),
        "resume --kind qiuck",
        "resume t --kind quick",
        "cancel d-unknown",
    ],
)
def test_bad_input_is_refused_and_changes_nothing(shift, cli, arguments):
    shift.admit("t")
    before = shift.records()
    verb, *rest = arguments.split(" ")
    ran = cli(verb, "--json", *rest)
    assert (ran.status, list(json.loads(ran.out)), shift.records()) == (2, ["error"], before)


@on_sqlite
def test_a_callers_own_mistakes(shift):
    shift.admit("t")
    for mistake in ({"close_on": "always"}, {"max_seconds": -1}, {"timeout": -1}):
        with pytest.raises(ValueError, match=next(iter(mistake))):
            shift.do(**mistake)
    with pytest.raises(ValueError, match="limit"):
        shift.gate.queue(limit=-1)
    assert shift.gate.show("t").jobs == ()


@on_sqlite
def test_the_front_of_the_queue_counts_the_rest(shift):
    shift.admit(*"abc")
    front = shift.gate.queue(limit=2)
    assert ([job.task for job in front.jobs], front.total) == (["a", "b"], 3)
