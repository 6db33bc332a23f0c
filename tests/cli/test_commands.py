import json

import pytest

from support import limits
from support.remedies import unaddressed

pytestmark = pytest.mark.usefixtures("one_slot")
REPO = ("--repo", "acme/api")


def test_start_prints_the_dispatch_alone_and_the_next_task_is_told_why_it_waits(cli):
    first, second = cli("start", "t-1", *REPO), cli("start", "t-2", *REPO)
    assert (first.status, first.err) == (0, "")
    assert cli("start", "t-1", "--json").json["data"]["jobs"] == {"developer": first.out.strip()}
    assert second == (75, "", "t-2: must wait (global_in_flight_limit): 1 of 1 in flight overall; held by t-1\n")


def test_capacity_answers_in_words_json_and_status_and_takes_no_slot(cli):
    assert cli("capacity", "t-2", *REPO) == (0, "t-2: may start (capacity_available): there is room\n", "")
    assert cli("start", "t-1", *REPO).status == 0
    full = cli("capacity", "t-2", *REPO, "--json")
    assert (full.status, full.json["allowed"], full.json["blocking_tasks"]["items"]) == (75, False, ["t-1"])
    assert cli("--json", "capacity", "t-1").json["reason"] == "drain_existing_task"


@pytest.mark.parametrize(("now", "status"), [("2027-01-05T16:59:59Z", 0), ("2027-01-05T17:00:00Z", 75)])
def test_capacity_judges_an_exception_as_of_now(cli, gate, now, status):
    gate.configure(limits(1, exceptions=[{"task": "fix", "until": "2027-01-05T18:00:00+01:00", "reason": "Outage."}]))
    cli("start", "t-1", *REPO)
    ran = cli("capacity", "fix", *REPO, "--now", now)
    assert ran.status == status
    assert "Outage." in ran.out


def test_progression_run_is_start_as_json_with_status_zero_on_a_wait(cli):
    assert cli("progression-run", "t-1", *REPO).json["data"]["status"] == "prepared"
    script, person = cli("progression-run", "t-2", *REPO), cli("start", "t-2", "--json")
    assert (script.status, person.status, script.json["data"]["status"]) == (0, 75, "waiting")
    assert script.json == person.json
    assert cli("progression-run").json["error"]["code"] == "bad_usage"


def test_a_job_that_is_out_or_a_closed_task_exits_3_at_once_even_with_wait(cli):
    cli("settle", cli("start", "t-1", *REPO).out.strip(), "applied")
    assert cli("start", "t-1", "--wait")[:2] == (3, "")
    assert cli("close", "t-1", "--outcome", "merged") == (0, "t-1: closed as merged; holds no slot\n", "")
    assert cli("start", "t-1", "--wait")[:2] == (3, "")
    assert "generation 2" in cli("admit", "t-1", "--again").out
    assert cli("start", "t-1").status == 0


def test_a_dispatch_is_launched_once_and_its_settlement_is_final(cli):
    dispatch = cli("start", "t-1", *REPO).out.strip()
    assert cli("launch", dispatch) == (0, f"t-1: {dispatch} may be sent\n", "")
    assert cli("launch", dispatch)[:2] == (3, "")
    assert cli("settle", dispatch, "not_sent", "--json").json["in_flight"] is False
    refused = cli("settle", dispatch, "applied", "--json")
    assert (refused.status, refused.json["error"]["code"]) == (2, "dispatch_final")


def test_a_further_role_puts_the_task_in_integration(cli):
    cli("settle", cli("start", "t-1", *REPO).out.strip(), "applied")
    assert cli("start", "t-1", "--role", "reviewer").status == 0
    assert cli("capacity", "t-1", "--json").json["counts"]["global"] == {"in_flight": 1, "integration": 1}


def test_admit_takes_no_slot_and_record_is_never_refused(cli):
    assert cli("admit", "t-1", "--repo", "Acme/API").out == "t-1: admitted to acme/api as generation 1; holds no slot\n"
    assert cli("start", "t-2", *REPO).status == 0
    assert cli("record", "t-3", "--role", "tester") == (0, "t-3: recorded tester work; in integration\n", "")


def test_close_names_the_commands_that_free_a_task_that_still_counts(cli):
    dispatch = cli("start", "t-1", *REPO).out.strip()
    enrollment = cli("enroll", "t-1", "--dispatch", dispatch).out.strip()
    closed = cli("close", "t-1", "--outcome", "abandoned").out
    assert f"wipgate settle {dispatch}" in unaddressed(closed)
    assert f"wipgate resolve {enrollment}" in unaddressed(closed)
    assert cli("settle", dispatch, "applied", "--json").json["in_flight"] is True
    assert cli("resolve", enrollment).out.endswith("holds no slot\n")


def test_status_shows_counts_holders_and_waiters(cli):
    dispatch = cli("start", "t-1", *REPO).out.strip()
    cli("start", "t-2", *REPO)
    shown = cli("status").out
    for words in ("For a test.", "1 of 1 (full)", f"dispatch {dispatch} is reserved", "t-2", "It waits for room"):
        assert words in shown
    assert "\x1b" not in shown
    assert [holder["task"] for holder in cli("status", "--json").json["tasks"]["holders"]] == ["t-1"]
    assert cli("check") == (0, "Checked 2 tasks: the store is sound.\n", "")


def test_configure_prints_what_changed_and_drops_limits_only_when_told_to(cli, tmp_path):
    file = tmp_path / "limits.json"
    file.write_text(json.dumps(limits(4, 1)))
    assert cli("configure", file).out == "Revision 2 is in force:\n  backpressure.global.in_flight: 1 -> 4\n"
    assert cli("configure", file).out == "Revision 2 is in force; no setting changed.\n"
    assert cli("configure", file, file).status == 2
    file.write_text("{}")
    refused = cli("configure", file)
    assert refused.status == 2
    assert "--allow-removal" in refused.err
    assert cli("configure", file, "--allow-removal").status == 0
    assert "capacity" not in cli("start", "t-1", *REPO, "--json").json["data"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("start", "unknown"),
        ("start", "", *REPO),
        ("start", " t", *REPO),
        ("start", "two\nlines", *REPO),
        ("start", "t" * 1025, *REPO),
        ("start", "t", "--repo", "acme/api.git"),
        ("start", "t", "--repo", "acme api"),
        ("start", "t", *REPO, "--timeout", "nan"),
        ("start", "t", *REPO, "--fix-round", "-1"),
        ("start", "t", *REPO, "--close-on", "exit"),
        ("start", "t", *REPO, "--"),
        ("start", "t", *REPO, "--now", "2027-01-05T18:00:00Z"),
        ("start", "known", "--repo", "acme/other"),
        ("capacity", "unknown"),
        ("capacity", "t", *REPO, "--now", "2027-01-05T18:00:00"),
        ("capacity", "t", *REPO, "--config", "alone.json"),
        ("record", "t", "--role", "two words"),
        ("close", "known", "--outcome", "done"),
        ("close", "unknown", "--outcome", "merged"),
        ("enroll", "known", "--dispatch", "d-none"),
        ("launch", "d-none"),
        ("settle", "d-none", "applied"),
        ("resolve", "e-none"),
        ("status", "--store", ""),
        *(
            (command, "not-utf8-\udcff")
            for command in ("capacity", "start", "launch", "resolve", "enroll", "configure")
        ),
    ],
    ids=lambda arguments: ascii(" ".join(arguments))[:60],
)
@pytest.mark.sqlite_only
def test_a_bad_request_exits_2_with_a_message_and_changes_nothing(cli, gate, clock, arguments):
    gate.admit("known", repository="acme/api")
    before = gate.status(now=clock())
    text, wire = cli(*arguments), cli("--json", *arguments)
    assert (text.status, text.out, wire.status, wire.err) == (2, "", 2, "")
    assert text.err.startswith("wipgate: ")
    assert set(wire.json["error"]) == {"code", "message"}
    assert gate.status(now=clock()) == before


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("a\x1b[2Jb", r"a\x1b[2Jb"),
        ("a\u202eb", r"a\u202eb"),
        ("[bold]a[/red] :smile:", "[bold]a[/red] :smile:"),
        ("it's $HOME; --", "it's $HOME; --"),
        ("задача-日本", "задача-日本"),
    ],
)
def test_a_name_stays_text_on_the_terminal_and_exact_in_json(cli, name, shown):
    assert shown in cli("record", name, "--role", "developer", *REPO).out
    waiting = cli("start", "t-2", *REPO).err
    for output in (waiting, cli("status").out, cli("capacity", name).out):
        assert shown in output
        assert output.replace("\n", "").isprintable()
    assert cli("capacity", "t-2", "--json").json["blocking_tasks"]["items"] == [name]


def test_no_printed_choice_is_a_pipe_when_it_is_pasted(gate, cli):
    gate.configure(limits(1))
    job = gate.start("t", repository="acme/api").dispatch
    assert f"wipgate settle {job} not_sent\n" in unaddressed(cli("ready").out)
    assert f"wipgate settle {job} 'applied|not_sent'" in unaddressed(cli("close", "t", "--outcome", "merged").out)


@pytest.mark.parametrize("group", ["store", "freshness"])
def test_a_group_without_its_command_is_a_usage_error_in_json_too(cli, group):
    ran = cli("--json", group)
    assert (ran.status, ran.json["error"]["code"]) == (2, "bad_usage")


def test_a_start_of_an_unknown_task_names_the_flag_that_it_lacks(cli):
    assert cli("start", "t-1").err.endswith("Name its repository. Use --repo with start or admit.\n")


def test_admit_tells_of_a_task_to_come_after_that_is_not_known(cli):
    cli("admit", "good", *REPO)
    assert cli("admit", "t-1", *REPO, "--after", "good").err == ""
    ran = cli("admit", "t-2", *REPO, "--after", "good", "--after", "goood")
    assert ran.status == 0
    assert ran.err == "wipgate: t-2: it comes after goood, which wipgate does not know, so it cannot start yet\n"


def test_cancel_of_a_tasks_name_says_where_its_jobs_are_named(cli):
    job = cli("start", "t-1", *REPO).out.strip()
    ran = cli("cancel", "t-1")
    assert ran.status == 2
    assert "wipgate show TASK" in ran.err
    assert job in cli("show", "t-1").out


def test_a_job_that_is_out_is_not_explained_as_a_dead_end(cli):
    job = cli("start", "t-1", *REPO).out.strip()
    cli("settle", job, "applied")
    told = cli("explain", "t-1").out
    assert job in told
    assert "No way out" not in told


@pytest.mark.parametrize("name", ["work", "next"])
def test_the_help_says_that_an_agent_needs_no_command(cli, name):
    assert "Run this agent on each job." in " ".join(cli(name, "--help").out.split())


def test_a_folder_given_as_the_forge_is_pointed_to_plain_git(cli, tmp_path, monkeypatch):
    (tmp_path / "forge").mkdir()
    monkeypatch.chdir(tmp_path)
    assert "choose the forge git" in cli("sync", "--forge-base", "forge").err


def test_a_store_with_no_configuration_names_init(cli, tmp_path):
    assert "wipgate init" in cli("status", "--store", str(tmp_path / "new")).err
