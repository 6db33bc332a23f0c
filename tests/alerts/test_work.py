"""Alerts from real `work` processes, to a real web hook and mail server."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from support import PYTHON
from support.foremen import saying
from support.pools import until
from support.receivers import SECRET
from support.remedies import unaddressed
from support.servers import answer, broken, hang

ASKS = saying('{"verdict": "blocking", "report": "Which database?"}')
# The program, with its minutes cut short.
HURRIED = """
import sys
from wipgate.adapters._cli.main import main
from wipgate.adapters._work import alerting
from wipgate.policy._alerts import concerns, sending
concerns.OUTAGE_SECONDS = 0
alerting.LOOK_SECONDS, alerting.REST_FACTOR, sending.JOIN_SECONDS, sending.RETRY_SECONDS_MIN = 0.2, 0, 0, 0.2
sys.exit(main(sys.argv[2:]))
"""


def hurried(desk, *addresses, options=()):
    return desk.spawn("work", *options, script=ASKS, before=[PYTHON, "-c", HURRIED], WIPGATE_NOTIFY=" ".join(addresses))


def stuck(gate):
    return sorted(each.task for each in gate.events(limit=1000) if each.kind == "stuck")


def troubles(gate):
    return [(each.cause, each.subject) for worker in gate.status().tasks.workers for each in worker.troubles]


def times_told(receiver, task):
    return "".join(receiver.bodies).count(f"{task} needs you")


@pytest.mark.sqlite_only
def test_the_last_job_of_a_night_is_told_to_a_hook_and_by_mail_before_work_ends(desk, hook, mailbox):
    mailbox.start()
    desk.admit("t-1", "t-2")
    ran = desk.run("work", "--until-idle", script=ASKS, WIPGATE_NOTIFY=f"{hook.address}, {mailbox.address}")
    assert ran.status == 1
    assert [each["title"] for each in hook.taken] == [each["Subject"] for each in mailbox.taken]
    assert [each["title"] for each in hook.taken] == ["wipgate: 2 things need you"]
    assert "The agent says: Which database?" in hook.bodies[0]
    assert "wipgate retry t-2 --feedback 'YOUR ANSWER'" in unaddressed(hook.bodies[0])
    assert "database?" in mailbox.bodies[0]


@pytest.mark.sqlite_only
def test_with_no_address_the_event_is_logged_all_the_same(desk):
    desk.admit("t")
    desk.run("work", "--until-idle", script=ASKS)
    (event,) = (each for each in desk.gate.events() if each.kind == "stuck")
    assert (event.repository, event.detail) == ("acme/api", {"reason": "task_exception", "code": "worker_blocked"})


@pytest.mark.long_on_postgres
def test_none_is_lost_through_an_outage_and_a_kill_and_two_works_send_each_once(desk, hook, mailbox, cli):
    desk.configure(in_flight=9)
    hook.fault = broken
    first = hurried(desk, hook.address, mailbox.address)
    desk.admit("t-1")
    until(lambda: len(troubles(desk.gate)) == 2)
    assert troubles(desk.gate) == [("notifier", "address 1 (JSON)"), ("notifier", "address 2 (E-Mail)")]
    assert "No alert has reached address 1 (JSON) since" in cli("status").out

    # The mail server comes up, and the hook now hangs. Neither mail nor jobs wait for it.
    hook.fault, asked = hang, len(hook.server.requests)
    until(lambda: len(hook.server.requests) > asked)
    mailbox.start()
    desk.admit("t-2")
    until(lambda: len(troubles(desk.gate)) == 1 and "t-2" in "".join(mailbox.bodies))
    for process in [psutil.Process(first.pid), *psutil.Process(first.pid).children()]:
        os.kill(process.pid, signal.SIGKILL)
    first.wait()

    hook.fault = None
    others = [hurried(desk, hook.address) for _ in range(2)]
    desk.admit("t-3", "t-4")
    until(lambda: times_told(hook, "t-3") and times_told(hook, "t-4") and not troubles(desk.gate))
    until(lambda: sum(each.state == "live" for each in desk.gate.status().tasks.workers) == 2)
    for each in others:
        each.terminate()
    assert [each.wait() for each in others] == [0, 0]
    assert stuck(desk.gate) == ["t-1", "t-2", "t-3", "t-4"]
    assert [times_told(hook, task) for task in stuck(desk.gate)] == [1, 1, 1, 1]
    assert SECRET not in first.output()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("by_file", [False, True])
def test_the_addresses_reach_no_job_output_or_store(desk, hook, store, by_file):
    (file := desk.folder / "addresses").write_text(f"# The team's hook\r\n{hook.address}\r\n", encoding="utf-16")
    (known := desk.folder / "known").write_text(hook.address)
    desk.configure(max_attempts=1)
    desk.admit("t")
    how = {"WIPGATE_NOTIFY": "" if by_file else hook.address, "script": f'env >"$DESK/env"; cat {known}; exit 1'}
    ran = desk.run("work", "--until-idle", "--logs", desk.folder, *["--notify-file", file] * by_file, **how)
    assert "Its last line: ***" in hook.bodies[0]
    assert "WIPGATE_NOTIFY" not in (desk.folder / "env").read_text()
    assert SECRET not in ran.out + hook.bodies[0]
    assert not [path for path in Path(store).rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("address", [f"nosuch://{SECRET}", SECRET, f"slack://{SECRET}", f"json://127.0.0.1 {SECRET}"])
def test_a_bad_address_is_refused_at_the_start_and_not_repeated(desk, cli, monkeypatch, address):
    desk.admit("t")
    monkeypatch.setenv("WIPGATE_NOTIFY", address)
    ran = cli("work", "--until-idle", "--", "true")
    assert (ran.status, desk.gate.show("t").jobs) == (2, ())
    assert f"Apprise does not accept address {1 + (' ' in address)} of WIPGATE_NOTIFY" in ran.err
    assert SECRET not in ran.out + ran.err


@pytest.mark.sqlite_only
def test_a_file_that_has_no_address_is_refused_and_so_is_an_address_in_its_place(desk, cli):
    (file := desk.folder / "addresses").write_text("# none yet\n")
    assert "has no address" in cli("work", "--notify-file", file, "--", "true").err
    ran = cli("work", "--notify-file", f"ntfy://{SECRET}", "--", "true")
    assert (ran.status, SECRET in ran.err) == (2, False)


@pytest.mark.sqlite_only
def test_without_the_extra_it_says_how_to_install_that(desk, cli, monkeypatch):
    monkeypatch.setattr("wipgate.adapters._extras.find_spec", lambda _: None)
    monkeypatch.setenv("WIPGATE_NOTIFY", "json://127.0.0.1")
    assert "pip install 'wipgate[alerts]'" in cli("work", "--", "true").err


@pytest.mark.sqlite_only
def test_a_forge_that_refuses_is_told_once_across_a_restart_and_not_at_its_first_failure(desk, hook, serve):
    forge = serve(answer({"message": "no"}, 401))
    desk.admit("t", pull_request=7)
    desk.gate.record("t", role="developer")
    options = ["--until-idle", "--forge-base", forge.url]
    variables = {"WIPGATE_NOTIFY": hook.address, "WIPGATE_FORGE_TOKEN": "token"}
    desk.run("work", *options, **variables)
    assert hook.taken == []
    for _ in range(2):
        desk.run("work", *options, before=[PYTHON, "-c", HURRIED], **variables)
    assert [each["title"] for each in hook.taken] == ["wipgate: The forge does not let wipgate read acme/api"]


@pytest.mark.sqlite_only
def test_an_issue_that_cannot_be_read_is_named_and_hides_no_outage(desk, hook, github):
    repository = github.repository(owner := github.user())
    github.new_label(repository, "agent")
    github.label(repository, github.issue(repository, owner), owner, "agent")
    github.hidden.add("/blocked_by")
    (token := desk.folder / "token").write_text(github.token(owner))
    forge = ["--forge-base", github.url, "--forge", "github", "--token-file", token, "--sync-seconds", "1"]
    hurried(desk, hook.address, options=[*forge, "--repo", repository, "--issues", "agent"])
    until(lambda: hook.taken)
    github.hidden.add("/issues")
    until(lambda: len(hook.taken) == 2)
    subjects = [f"an issue of {repository}", repository]
    assert [each["title"].partition(" read ")[2] for each in hook.taken] == subjects
    assert f"{repository}#1: " in hook.bodies[0]
    assert sorted(troubles(desk.gate)) == sorted(("forge", each) for each in subjects)


@pytest.mark.sqlite_only
def test_a_folder_that_takes_no_writes_is_told(desk, hook):
    (logs := desk.folder / "logs").symlink_to(desk.folder)
    hurried(desk, hook.address, options=["--logs", logs])
    until(lambda: desk.gate.status().tasks.workers)
    (nowhere := desk.folder / "link").symlink_to("gone")
    nowhere.replace(logs)
    until(lambda: hook.taken)
    assert hook.taken[0]["title"].startswith(f"wipgate: No job starts, since {logs} on ")
