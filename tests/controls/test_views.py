"""One state for each task, in `status`, `show` and `explain`; and cycles."""

from datetime import timedelta

import pytest

from wipgate.adapters import InputError

from support import limits
from support.cycles import admit_unchecked


def test_status_and_show_agree_on_every_task(factory, gate, cli):
    factory.configure(in_flight=4)
    for name in ("escalated", "running"):
        factory.send(name, repository="acme/api")
    gate.escalate("escalated", code="flaky")
    factory.work("landing", repository="acme/api")
    for name in ("given-up", "held", "free"):
        factory.admit(name)
    gate.close_task("given-up", outcome="abandoned")
    gate.hold("held", reason="Legal.")
    factory.admit("follower", after=["running"])
    factory.admit("a-younger-orphan", after=["given-up"])
    expected = {
        "escalated": ("stuck", "task_exception"),
        "running": ("running", None),
        "landing": ("landing", None),
        "held": ("waiting", "operator_hold"),
        "free": ("waiting", None),
        "follower": ("waiting", "dependency_unfinished"),
        "a-younger-orphan": ("stuck", "dependency_abandoned"),
    }

    tasks = cli("status", "--json").json["tasks"]
    assert {each["task"]: (each["state"], each["reason"]) for each in tasks["holders"] + tasks["unstarted"]} == expected
    assert {name: (gate.show(name).state, gate.show(name).reason) for name in expected} == expected
    assert tasks["states"] == {"stuck": 2, "running": 1, "landing": 1, "waiting": 3}
    assert [each["task"] for each in tasks["attention"]] == ["escalated", "a-younger-orphan"]
    assert tasks["stalled"] is False
    text = cli("status").out
    assert text.startswith("2 tasks need a person.")
    assert "there is room" not in text


def test_a_killed_executor_is_shown_and_stalls_the_factory(factory, gate, cli):
    factory.configure(in_flight=1)
    gate.start("t", repository="acme/api")
    factory.admit("next")
    executor = factory.executor()
    assert (gate.show("t").state, gate.status().tasks.stalled) == ("running", False)
    assert "EXECUTOR" not in cli("status").out
    executor.kill()
    executor.wait()

    tasks = gate.status().tasks
    assert ([(each.task, each.reason) for each in tasks.attention], tasks.stalled) == ([("t", "executor_lost")], True)
    text = cli("status").out
    assert text.startswith("The factory has stalled")
    assert ["default", "process", "lost"] in [line.split()[:3] for line in text.splitlines()]


@pytest.mark.sqlite_only
def test_the_text_fits_two_screens_and_all_gives_every_row(factory, gate, cli):
    factory.configure(in_flight=12)
    names = [f"task-{number:02}" for number in range(70)]
    for number, name in enumerate(names):
        gate.start(name, repository=f"acme/r-{number}")
        if number < 12:
            gate.escalate(name, code="flaky")
            gate.hold(name, reason="Look.")
            gate.allow(name, until=timedelta(hours=1), reason="Why.")
    short, whole = cli("status").out, cli("status", "--all").out
    assert len(short.splitlines()) <= 100
    assert "and 48 more; --all lists all" in short
    assert [name for name in names if name not in whole] == []
    assert "--all" not in whole
    in_flight = short.partition("DETAILS\n")[2].partition("\n\n")[0].splitlines()
    assert ([row.split()[0] for row in in_flight[:-1]], in_flight[-1]) == (names[:10], "and 2 more; --all lists all")
    assert [each["task"] for each in cli("status", "--json").json["tasks"]["holders"]] == names[:12]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("options", [[], ["--all"]])
def test_a_task_that_has_no_row_is_not_promised_one(factory, gate, cli, options):
    factory.admit()
    gate.register("only-registered")
    text = cli("status", *options).out
    assert "Not admitted: 1 task; wipgate ready names each." in text
    assert "--all" not in text
    assert "only-registered" in cli("ready").out


@pytest.mark.parametrize("length", [1, 2, 3, 30])
def test_a_cycle_is_refused_and_nothing_changes(factory, gate, cli, length):
    for number in range(1, length):
        factory.admit(f"t-{number}", after=[f"t-{(number + 1) % length}"])
    before = gate.events()
    ran = cli("admit", "t-0", "--repo", "acme/api", "--after", f"t-{1 % length}", "--json")
    assert (ran.status, "dependency_cycle" in ran.out + ran.err) == (2, True)
    assert f"'t-0' after 't-{1 % length}'" in ran.out + ran.err
    assert gate.events() == before


def test_a_closed_task_is_in_no_cycle_until_it_is_reopened(factory, gate):
    factory.admit("a", after=["b"])
    gate.close_task("a", outcome="abandoned")
    factory.admit("b", after=["a"])
    with pytest.raises(InputError) as refusal:
        gate.admit("a", again=True)
    assert (refusal.value.code, gate.show("a").state) == ("dependency_cycle", "abandoned")


def test_a_cycle_in_an_older_store_is_stuck_and_stalls_those_behind_it(factory, gate):
    for name, after in [("a", "b"), ("b", "c"), ("c", "a"), ("behind", "a")]:
        admit_unchecked(factory, name, [after])
    tasks = gate.status().tasks
    assert [(each.task, each.reason) for each in tasks.attention] == [(name, "dependency_cycle") for name in "abc"]
    assert (tasks.stalled, gate.show("behind").reason) == (True, "dependency_unfinished")
    assert gate.show("behind").next == ("wipgate admit a --again --without after",)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("outcome", ["merged", "abandoned"])
def test_a_closure_is_named_for_the_task_and_its_dependant(factory, gate, cli, outcome):
    factory.admit("first")
    factory.admit(after=["first"])
    gate.close_task("first", outcome=outcome)
    assert f"It is closed: {outcome}." in cli("explain", "first").out
    assert f"comes after: first ({outcome})" in cli("show", "t").out
    assert "comes before: t" in cli("show", "first").out
    text = cli("explain", "t").out
    assert ("It waits for first to be merged, but first was abandoned." in text) == (outcome == "abandoned")
    assert "finish that task" not in text


@pytest.mark.sqlite_only
def test_a_reported_job_with_no_profile_is_not_out(factory, cli):
    factory.work(repository="acme/api")
    assert "it has ended, and is no longer out" in cli("explain", "t").out
    assert cli("show", "t").out.startswith("t (acme/api) is landing.\n")


@pytest.mark.sqlite_only
def test_an_unknown_dispatch_points_to_where_the_ids_are(factory, cli):
    dispatch = factory.send(repository="acme/api")
    assert "wipgate show TASK" in cli("settle", "d-9", "applied").err
    assert dispatch in cli("show", "t").out


@pytest.mark.sqlite_only
def test_explain_has_no_notes_on_what_is_not_used(gate, cli):
    gate.configure(limits())
    gate.admit("t", repository="acme/api")
    assert cli("explain", "t").out == "t: may start\n"
    gate.configure(limits(worker_kinds=[{"name": "deep"}]))
    assert "No quota reading is fresh." in cli("explain", "t").out


@pytest.mark.sqlite_only
@pytest.mark.parametrize("words", [["status"], ["ready"], ["show", "t"], ["explain", "t"], ["capacity", "t"]], ids=str)
def test_now_in_the_past_says_that_it_is_no_history(factory, cli, words):
    factory.admit()
    assert "judges today's records" in cli(*words, "--now", "2020-01-01T00:00:00Z").err
    assert cli(*words, "--now", "2099-01-01T00:00:00Z").err == ""
