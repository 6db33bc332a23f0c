"""The commands that `show` prints, pasted into a shell. Each scenario leaves the task `t` for them to move."""

import os
import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._messages.remedies import SAYINGS
from wipgate.policy._readiness import ROWS, Action, goes_ahead

from support import WIPGATE, limits, run
from support.cycles import admit_unchecked
from support.factory import commit, script
from support.remedies import assert_same_remedies, unaddressed

AWKWARD = ["""it's a  "task" $HOME; `x` \\ *""", "--wipgate's -x"]
FREE, RUNNING = ("waiting", None), ("running", None)
MOVED, TOLD = {}, {}


def moves(before, after):
    """The state and reason before the commands, and after them."""
    return lambda scenario: MOVED.setdefault(scenario.__name__, (scenario, before, after))


def tells(before, words):
    """No command can be pasted, since only the user knows what is missing."""
    return lambda scenario: TOLD.setdefault(scenario.__name__, (scenario, before, words))


def waiting(reason):
    return "waiting", reason


def stuck(reason):
    return "stuck", reason


@moves(FREE, RUNNING)
def nothing_in_the_way(f, t):
    f.admit(t)


@tells(FREE, "wipgate work -- COMMAND")
def with_a_brief(f, t):
    f.admit(t, brief="Mend the login.")


@tells(FREE, "wipgate work -- COMMAND")
def retried_after_a_job_from_the_queue(f, t):
    f.admit(t)
    with suppress(ZeroDivisionError), f.gate.job():
        raise ZeroDivisionError
    f.gate.escalate(t, code="flaky")
    f.gate.retry(t)


@moves(waiting("task_not_admitted"), FREE)
def registered(f, t):
    f.gate.register(t, repository="acme/api")


@tells(waiting("task_not_admitted"), "wipgate admit t --repo REPO")
def registered_nowhere(f, t):
    f.gate.register(t)


@moves(("landing", None), ("merged", None))
def recorded_elsewhere(f, t):
    f.gate.record(t, role="developer")


@moves(("landing", None), ("merged", None))
def reported(f, t):
    f.work(t, repository="acme/api")


@moves(("landing", None), ("abandoned", None))
def closed_with_a_worker(f, t):
    f.work(t, repository="acme/api")
    f.gate.enroll(t)
    f.gate.close_task(t, outcome="abandoned")


@moves(("landing", None), ("merged", None))
def awaiting_its_last_readback(f, t):
    f.admit(t, profile="bounded")
    for _role in ("developer", "reviewer", "release"):
        f.work(t)
    for phase in ("merge", "publish"):
        f.gate.readback(t, phase, evidence="Seen.")


@tells(RUNNING, "FILE --verdict 'pass|blocking'")
def job_out(f, t):
    f.send(t, repository="acme/api")


@tells(RUNNING, "reached its worker: wipgate settle d-")
def job_unsettled(f, t):
    f.gate.start(t, repository="acme/api")


@moves(stuck("policy_changed"), FREE)
def policy_edited(f, t):
    f.admit(t, policies=[policy := f.file()])
    policy.write_text("Other rules.")


@moves(stuck("contract_changed"), FREE)
def contract_edited(f, t):
    f.admit(t, contract=(contract := f.file()))
    contract.write_text("Another job.")


@tells(waiting("workflow_inputs_unverified"), ", or ask on its host")
def contract_gone(f, t):
    f.admit(t, contract=(contract := f.file()))
    contract.unlink()


@moves(stuck("binding_changed"), FREE)
def executor_moved_into_a_pane(f, t):
    with f.gate.supervise():
        f.admit(t)
    session = '{"source": "hook", "agent": "coder", "kind": "id", "value": "s"}'
    answer = f"""echo '{{"result": {{"pane": {{"pane_id": "p-1", "agent_session": {session}}}}}}}'"""
    patch = f.enter_context(pytest.MonkeyPatch.context())
    patch.setenv("HERDR_BIN_PATH", str(script(f.folder / "controller" / "herdr", answer)))
    patch.setenv("HERDR_ENV", "1")
    patch.setenv("HERDR_PANE_ID", "p-1")
    f.supervise()


@moves(waiting("operator_hold"), FREE)
def held_in_every_way(f, t):
    f.admit(t)
    for scope in ({}, {"task": t}, {"repository": "acme/api"}):
        f.gate.hold(**scope, reason="Wait.")
        f.gate.hold(**scope, reason="Wait.", name="-it's a name", until=timedelta(hours=1))


@moves(waiting("enrollment_owner_unverified"), FREE)
def enrolled_with_no_job(f, t):
    f.admit(t)
    f.gate.enroll(t)


@moves(stuck("task_exception"), FREE)
def escalated(f, t):
    f.admit(t)
    f.gate.escalate(t, code="flaky")


@tells(waiting("specialist_evidence_required"), "wipgate evidence t sql FILE")
def specialist_silent(f, t):
    f.admit(t, specialists=["sql"])


@moves(waiting("dependency_unfinished"), waiting("dependency_unfinished"))
def dependencies_in_flight(f, t):
    f.send(f"{t} 1", repository="acme/api")
    f.work(f"{t} 2", repository="acme/api")
    f.admit(t, after=[f"{t} 1", f"{t} 2"])


@moves(waiting("dependency_unverified"), waiting("dependency_unfinished"))
def dependency_unknown(f, t):
    f.admit(t, after=[f"{t} 1"])


@moves(stuck("dependency_abandoned"), waiting("dependency_unfinished"))
def dependency_given_up(f, t):
    f.admit(f"{t} 1")
    f.admit(t, after=[f"{t} 1"])
    f.gate.close_task(f"{t} 1", outcome="abandoned")


@moves(stuck("dependency_needs_slot"), waiting("dependency_unfinished"))
def dependency_without_room(f, t):
    f.configure(in_flight=1)
    f.admit(t, profile="bounded")
    f.work(t)
    f.admit(f"{t} 1")
    f.admit(t, again=True, after=[f"{t} 1"])


@moves(stuck("dependency_cycle"), FREE)
def in_a_cycle(f, t):
    f.admit(f"{t} 1", after=[t])
    admit_unchecked(f, t, [f"{t} 1"])


@moves(stuck("dependency_cycle"), waiting("dependency_unverified"))
def in_a_cycle_and_after_another(f, t):
    f.admit(f"{t} 1", after=[t])
    admit_unchecked(f, t, [f"{t} 1", f"{t} 2"])


@moves(stuck("current_head_changed"), FREE)
def checkout_moved(f, t):
    commit(f.verifying(t), "after the pass")


@moves(stuck("prerequisite_delivery_unconfirmed"), FREE)
def profile_changed(f, t):
    f.admit(t, profile="bounded")
    f.work(t)
    f.work(t)
    f.admit(t, again=True, profile="full")


@moves(stuck("prerequisite_changed"), FREE)
def report_edited(f, t):
    f.admit(t, profile="full")
    f.work(t).write_text("Rewritten.")


@moves(stuck("prerequisite_changed"), FREE)
def evidence_edited(f, t):
    f.admit(t, specialists=["sql"])
    (report := f.folder / "the specialist's report.md").write_text("Fine.")
    f.gate.evidence(t, "sql", report)
    report.write_text("Rewritten.")


@moves(waiting("preparation_unverified"), FREE)
def report_gone(f, t):
    f.admit(t, profile="full")
    f.work(t).unlink()


@tells(waiting("preparation_unverified"), ", or ask on its host")
def checkout_gone(f, t):
    shutil.rmtree(f.verifying(t))


@tells(waiting("preparation_unverified"), ", or ask on its host")
def evidence_gone(f, t):
    f.admit(t, profile="full", specialists=["sql"])
    f.gate.evidence(t, "sql", report := f.file())
    f.work(t)
    report.unlink()


def crowded(reason, document, **other):
    def scenario(f, t):
        f.gate.configure(document, allow_removal=True)
        f.gate.record("other", **{"role": "reviewer", "repository": "acme/api"} | other)
        f.admit(t)

    MOVED[reason] = (scenario, waiting(reason), FREE)


crowded("global_in_flight_limit", limits(1, 1))
crowded("global_integration_limit", limits(2, 1))
crowded("repository_in_flight_limit", limits(repositories={"*": (1, 1)}))
crowded("repository_integration_limit", limits(repositories={"*": (2, 1)}))
crowded("repository_scope_unverified", limits(repositories={"*": (2, 2)}), repository=None)


@moves(waiting("recorded_plan_invalid"), RUNNING)
def planned_kind_gone(f, t):
    f.gate.settle(f.gate.start(t, repository="acme/api").dispatch, "not_sent")
    f.configure(roster=[{"name": "deep"}])


@moves(waiting("quota_exhausted"), RUNNING)
def planned_kind_exhausted(f, t):
    f.gate.settle(f.gate.start(t, repository="acme/api").dispatch, "not_sent")
    f.quota(quick=0)


@tells(waiting("quota_exhausted"), "once quick has quota again, record it: wipgate quota quick --remaining N")
def all_kinds_exhausted(f, t):
    f.admit(t)
    f.quota(quick=0, deep=-1)


@moves(stuck("worker_selection_failed"), FREE)
def all_kinds_excluded(f, t):
    f.admit(t, exclude_kinds=["quick", "deep"])


@moves(stuck("executor_lost"), FREE)
def executor_left_a_reservation(f, t):
    with f.gate.supervise():
        f.gate.start(t, repository="acme/api")


@moves(stuck("executor_lost"), FREE)
def executor_left_a_launch(f, t):
    with f.gate.supervise():
        f.gate.launch(f.gate.start(t, repository="acme/api").dispatch)


@moves(waiting("lane_busy"), waiting("lane_busy"))
def lane_taken(f, t):
    f.admit(f"{t} 1", lane="docs")
    f.work(f"{t} 1")
    f.admit(t, lane="docs")


@moves(stuck("dependency_needs_lane"), waiting("dependency_unfinished"))
def dependency_in_its_lane(f, t):
    f.admit(t, lane="docs", profile="full")
    f.work(t)
    f.admit(f"{t} 1", lane="docs")
    f.admit(t, lane="docs", profile="full", after=[f"{t} 1"], again=True)


def under(f, t, **budget):
    f.gate.configure({"task_budgets": [budget]}, allow_removal=True)
    f.admit(f"{t} 1")
    f.send(f"{t} 1")
    f.admit(t)


@tells(stuck("task_budget_exhausted"), 'in place of task_budgets[0]: {"cost": "4"')
def own_budget_spent(f, t):
    under(f, t, cost=3, per="task", estimate=2)
    f.gate.give_up(f.send(t))


@tells(waiting("budget_exhausted"), "in place of task_budgets[0]")
def budget_spent(f, t):
    under(f, t, cost=3, per="1h", estimate=2)


@tells(waiting("start_rate_limit"), "wait until")
def starts_used(f, t):
    under(f, t, starts=1, per="1h")


@tells(waiting("job_limit"), "ends, report it")
def jobs_out(f, t):
    under(f, t, jobs=1)


@tells(waiting("quota_exhausted"), "wait until")
def quota_gone_until_a_known_time(f, t):
    f.admit(t)
    for kind in ("quick", "deep"):
        f.gate.quota(kind, remaining=0, until=timedelta(hours=5))


def situation(gate, task):
    found = gate.show(task)
    return found.state, found.reason


def printed(text):
    return [line.removeprefix("  $ ") for line in text.splitlines() if line.startswith("  $ ")]


def words_of(line):
    """What a real shell would hand to the program."""
    ran = run("sh", "-ec", f"wipgate() {{ printf '%s\\0' \"$@\"; }}\n{line}")
    assert (ran.status, ran.err) == (0, "")
    return ran.out.split("\0")[:-1]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("task", "names_store"), [(AWKWARD[0], False), (AWKWARD[1], True)], ids=["quotes", "dash"])
@pytest.mark.parametrize("name", MOVED)
def test_the_commands_move_the_task(factory, gate, store, cli, monkeypatch, name, task, names_store):
    scenario, before, after = MOVED[name]
    scenario(factory, task)
    assert situation(gate, task) == before
    options = ["--store", store] if names_store else []
    if names_store:
        monkeypatch.setenv("WIPGATE_STORE", str(factory.folder / "another"))

    lines = printed(cli("show", *options, "--", task).out)
    assert lines == cli("show", "--json", *options, "--", task).json["next"]
    for line in lines:
        ran = cli(*words_of(line))
        assert ran.status == 0, (line, ran.err)
    assert situation(gate, task) == after


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", TOLD)
def test_where_no_command_can_be_pasted_the_text_says_what_to_do(factory, gate, cli, name):
    scenario, before, words = TOLD[name]
    scenario(factory, "t")
    assert (situation(gate, "t"), gate.show("t").next) == (before, ())
    assert words in unaddressed(cli("show", "t").out).split("\nNext\n")[1].split("\n\n")[0]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", [name for name, (_, (_, reason), _) in (MOVED | TOLD).items() if reason])
def test_every_view_has_the_same_remedies(factory, gate, cli, name):
    (MOVED | TOLD)[name][0](factory, "t")
    assert_same_remedies(gate, cli)


@pytest.mark.sqlite_only
def test_a_busy_lane_is_freed_by_its_holder_and_left_only_as_a_second_choice(factory, gate):
    MOVED["lane_taken"][0](factory, "t")
    found = gate.show("t")
    assert [(each.action, each.subject) for each in found.offers] == [
        ("finish_task", "t 1"),
        ("show", "t 1"),
        ("leave_lane", "t"),
    ]
    assert (found.offers[1].text, found.next) == (
        "see what t 1 needs",
        ("wipgate show 't 1'",),
    )


@pytest.mark.sqlite_only
def test_a_job_of_the_queue_is_not_taken_from_it_by_a_new_plan(factory, gate):
    factory.admit(brief="Mend the login.")
    gate.settle(gate.next().dispatch, "not_sent")
    factory.configure(roster=[{"name": "deep"}])
    assert (gate.show("t").next, [each.action for each in gate.show("t").offers]) == ((), ["run_queue"])
    assert gate.next().worker_kind == "deep"


@pytest.mark.sqlite_only
def test_a_new_plan_is_not_for_pasting_while_no_kind_has_quota(factory, gate):
    MOVED["planned_kind_gone"][0](factory, "t")
    factory.quota(deep=0)
    assert (gate.show("t").next, [each.action for each in gate.show("t").offers]) == ((), ["record_quota", "replan"])


def test_every_action_has_its_words():
    assert SAYINGS.keys() == set(Action)


def test_every_reason_that_show_can_give_has_a_scenario():
    obstacles = {reason for reason, row in ROWS.items() if not goes_ahead(row.ready, row.dispatchable)}
    told_by_the_state = {
        *("task_not_registered", "task_complete", "pending_intent"),
        *("release_readback_required", "current_jobs_require_observation"),
    }
    # Two are about the caller, and damage has a test of its own.
    apart = {"generation_changed", "wrong_caller", "configuration_unreadable"}
    # These need a job from the queue, or a forge, and are tested with those.
    apart |= {
        "earlier_job_running",
        "worker_kind_failing",
        "retry_delay",
        "worker_lost",
        "worker_overdue",
        "worker_silent",
        "nothing_to_land",
        "branch_deleted",
        "brief_changed",
        "publish_pending",
        "publish_refused",
        *("conflict", "changes_requested", "checks_failed", "base_failing", "unknown", "checks_pending"),
        *("base_moving", "merge_refused", "awaiting_turn"),
    }
    covered = {reason for _, (_, reason), _ in [*MOVED.values(), *TOLD.values()]}
    assert obstacles - covered == told_by_the_state | apart


def test_no_command_mends_a_damaged_configuration_and_check_names_it(factory, gate, cli):
    factory.admit()
    factory.sql("UPDATE revisions SET document = ?", "{")
    assert (situation(gate, "t"), gate.show("t").next) == (stuck("configuration_unreadable"), ("wipgate check",))
    assert "restore the store: wipgate check" in unaddressed(cli("explain", "t").out)
    assert "revision" in "".join(cli("check")[1:]).lower()


def test_the_real_program_takes_them_on_either_store(factory, gate, store, cli, monkeypatch):
    factory.admit(AWKWARD[1])
    gate.hold(AWKWARD[1], reason="Wait.", name=AWKWARD[0])
    monkeypatch.setenv("WIPGATE_STORE", str(factory.folder / "another"))
    (line,) = printed(cli("--store", store, "show", "--", AWKWARD[1]).out)
    if password := urlsplit(store).password:
        assert password not in line
        monkeypatch.setenv("PGPASSWORD", unquote(password))
    assert run("sh", "-ec", line, env={"PATH": f"{Path(WIPGATE).parent}{os.pathsep}{os.defpath}"}).status == 0
    assert situation(gate, AWKWARD[1]) == FREE


def test_they_reach_a_store_with_an_awkward_name_from_another_folder(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Gate.open("wipgate's store") as gate:
        gate.configure(limits())
        gate.admit("t", repository="acme/api")
        (line,) = printed(cli("show", "t", "--store", "wipgate's store").out)
        monkeypatch.chdir(tmp_path.parent)
        assert cli(*words_of(line)).status == 0
        assert situation(gate, "t") == RUNNING


@pytest.mark.sqlite_only
def test_the_commands_of_explain_name_the_store_too(factory, gate, store, cli, monkeypatch):
    MOVED["escalated"][0](factory, "t")
    monkeypatch.setenv("WIPGATE_STORE", str(factory.folder / "another"))
    (way,) = cli("explain", "t", "--json", "--store", store).json["ways_out"]
    (line,) = way["steps"][0]["commands"]
    text = cli("explain", "t", "--store", store).out
    assert f"then retry it: {line}\n" in text
    assert f"$ {line}\n" in text
    assert cli(*words_of(line)).status == 0
    assert situation(gate, "t") == FREE


@pytest.mark.sqlite_only
def test_work_that_has_not_started_is_never_offered_as_merged(factory, gate):
    factory.admit("admitted")
    gate.register("registered")
    gate.start("reserved", repository="acme/api")
    factory.admit(after=["admitted", "registered", "reserved"])
    assert gate.show("t").next == ("wipgate start admitted", "wipgate show registered", "wipgate show reserved")


@pytest.mark.sqlite_only
def test_a_command_that_moves_two_dependencies_is_given_once(factory, gate):
    for name in "ab":
        gate.admit(name, repository="acme/web")
    gate.hold(repository="acme/web", reason="Wait.")
    factory.admit(after=["a", "b"])
    assert gate.show("t").next == ("wipgate resume --repo acme/web",)


@pytest.mark.sqlite_only
def test_a_long_chain_of_dependencies_ends_in_a_show(factory, gate):
    for number in range(25):
        factory.admit(f"t-{number}", after=[f"t-{number + 1}"])
    assert gate.show("t-0").next == ("wipgate show t-20",)
