"""`wipgate run` and `cancel`."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from support import PYTHON, WIPGATE, run
from support.pools import HOLD, REVIEWS, gone, history, states, until, until_noted

CI = ("run", "--pool", "ci", "--repo", "acme/api")
WITH_HELPER = 'sleep 600 >&- 2>&- & echo "$WIPGATE_RUN $!"'


def kill_the_wrapper_alone(store, holder):
    until_noted(store, holder)
    holder.process.kill()
    holder.process.wait()


@contextmanager
def terminal(*command):
    """A command in the foreground of a new terminal, and a way to read up to a text and to type."""
    ours, theirs = os.openpty()
    login = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
    with (
        open(ours, "r+b", buffering=0) as screen,
        subprocess.Popen([PYTHON, "-c", login, *command], stdin=theirs) as process,
    ):
        os.close(theirs)

        def expect(text):
            seen = b""
            while not seen.endswith(text):
                seen += screen.read(1)
            return seen

        try:
            yield process, expect, screen.write
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def test_streams_and_descriptors_pass_through_untouched(tmp_path):
    data = bytes(range(256)) * 1000
    with open(tmp_path / "extra", "w") as extra:
        script = f"cat; echo said >&2; echo more > /dev/fd/{extra.fileno()}"
        command = [WIPGATE, *CI, "--", "sh", "-c", script]
        done = subprocess.run(command, input=data, capture_output=True, pass_fds=[extra.fileno()], check=True)
    assert (done.stdout, done.stderr, (tmp_path / "extra").read_text()) == (data, b"said\n", "more\n")


@pytest.mark.parametrize(
    ("script", "status"), [("true", 0), ("exit 3", 3), ("exit 75", 75), ("kill -KILL $$", 137), ("kill -PIPE $$", 141)]
)
def test_it_exits_as_its_command_does(cli, store, script, status):
    assert cli(*CI, "--", "sh", "-c", script) == (status, "", "")
    (record,) = history(store).values()
    assert (record.outcome, record.exit_status) == ("failed" if status else "succeeded", status)


def test_json_has_standard_output_to_itself():
    ran = run(WIPGATE, *CI, "--json", "--", "sh", "-c", "echo noise; exit 4")
    assert (ran.status, ran.err) == (4, "noise\n")
    assert ran.json == {"schema_version": 1, "run": "r-1", "outcome": "failed", "exit_status": 4}


def test_the_command_keeps_its_own_options_and_never_sees_the_token(cli, monkeypatch):
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", "secret")
    script = 'echo "$* [$WIPGATE_FORGE_TOKEN]"'
    assert cli(*CI, "--", "sh", "-c", script, "sh", "--json", "--", "--help").out == "--json -- --help []\n"


@pytest.mark.sqlite_only
def test_signals_reach_the_command_and_the_slot_lasts_until_it_ends(store, start):
    names = ["HUP", "INT", "QUIT", "USR1", "USR2", "TERM"]
    traps = "".join(f"trap 'echo {name}' {name}; " for name in names)
    holder = start.ci(script=f'{traps} echo "$WIPGATE_RUN $$"; while :; do sleep 0.01; done').runs()
    for name in names:
        holder.process.send_signal(signal.Signals[f"SIG{name}"])
        assert holder.process.stdout.readline() == f"{name}\n"
    assert states(store) == ["running"]


def test_an_ignored_signal_stays_ignored(start):
    holder = start.ci(before=["nohup"]).runs()
    os.killpg(holder.process.pid, signal.SIGHUP)
    holder.finish()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, -signal.SIGINT)])
@pytest.mark.sqlite_only
def test_a_signal_ends_a_waiter_and_a_holder_in_good_order(store, start, number, status):
    holder = start.ci().runs()
    for each in (start.ci().waits("global_pool_limit"), holder):
        each.process.send_signal(number)
        assert each.ends()[0] == status
    assert states(store) == ["failed", "cancelled"]


def test_a_terminal_is_the_commands_and_each_interrupt_reaches_it_once():
    program = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
print("hello", input(f"{all(map(os.isatty, range(3)))} name?"), flush=True)
while True:
    print(signal.sigwait([signal.SIGINT, signal.SIGUSR1]).name, flush=True)
"""
    with terminal(WIPGATE, *CI, "--", PYTHON, "-c", program) as (wrapper, expect, type_):
        expect(b"True name?")
        type_(b"you\n")
        expect(b"hello you")
        until(lambda: psutil.Process(wrapper.pid).num_threads() >= 2 + psutil.LINUX)
        type_(b"\x03")
        expect(b"SIGINT")
        wrapper.send_signal(signal.SIGUSR1)
        assert b"SIGINT" not in expect(b"SIGUSR1")
        if psutil.LINUX:
            wrapper.send_signal(signal.SIGINT)
            expect(b"SIGINT")


@pytest.mark.sqlite_only
def test_ctrl_c_stops_the_script_around_it(store):
    script = 'for each in 1 2; do "$@" -- sh -c "echo runs; exec cat"; done'
    with terminal("bash", "-c", script, "bash", WIPGATE, *CI) as (shell, expect, type_):
        expect(b"runs")
        type_(b"\x03")
        assert shell.wait(20) == -signal.SIGINT
    assert states(store) == ["failed"]


def test_timeout_exits_75_and_runs_nothing(cli, pools, store):
    with pools.slot("ci", repository="acme/api"):
        ran = cli(*CI, "--timeout", 0.02, "--", "echo", "ran")
        assert cli(*CI, "--timeout", 0, "--json", "--", "true").json["error"]["code"] == "global_pool_limit"
    assert (ran.status, ran.out) == (75, "")
    assert "global_pool_limit" in ran.err
    assert states(store) == ["succeeded", "gave_up", "gave_up"]


@pytest.mark.parametrize("deaf", ["", "trap '' TERM;"])
@pytest.mark.sqlite_only
def test_max_seconds_ends_a_command_with_all_that_it_started(cli, store, monkeypatch, deaf):
    monkeypatch.setattr("wipgate.adapters._system.processes.GRACE_SECONDS", 0.2)
    ran = cli(*CI, "--max-seconds", 0.3, "--", "sh", "-c", f"{deaf} {WITH_HELPER}; wait")
    assert (ran.status, states(store)) == (124, ["timed_out"])
    assert gone(int(ran.out.split()[1]))


def test_a_fresh_workspace_is_empty_and_is_removed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "look"
    script.write_text('#!/bin/sh\nfind . "$HOME" "$TMPDIR" -mindepth 1; pwd; echo "$HOME"; mkdir a; chmod 500 .')
    script.chmod(0o700)
    ran = cli(*CI, "--fresh-workspace", "--", "./look")
    work, home = map(Path, ran.out.splitlines())
    assert (ran.status, work.exists(), home.exists()) == (0, False, False)


@pytest.mark.sqlite_only
def test_a_repository_may_define_builds_but_no_limit(cli, gate, store, tmp_path):
    gate.configure({"executor": {"maxConcurrent": 1}})
    own = tmp_path / "own.json"
    own.write_text(json.dumps({"executor": {"maxConcurrent": 9}, **REVIEWS}))
    build = ("run", "--build", "review", "--repo", "acme/api", "--repo-config", own)
    ran = cli(*build, "--pull-request", 7, "--", "true")
    assert (ran.status, "ignored: executor.maxConcurrent" in ran.err) == (0, True)
    assert cli(*build, "--branch", "main", "--", "true").status == 0
    assert cli(*build, "--branch", "main", "--weight", 2, "--", "true").status == 2
    assert [each.run.pool for each in history(store).values()] == ["review", "ci"]


@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [
        ("--pool gpu -- true", 2, "unknown_pool"),
        ("--pool ci --weight 2 -- true", 2, "weight_over_limit"),
        ("--pool ci --weight 0 -- true", 2, "invalid_weight"),
        ("--pool ci -- no-such-program", 127, "command_not_found"),
        ("--pool ci -- /dev/null", 126, "command_not_executable"),
        ("--pool ci", 2, "bad_usage"),
        ("--pool ci --", 2, "bad_usage"),
        ("-- true", 2, "bad_usage"),
        ("--pool ci --build test -- true", 2, "bad_usage"),
        ("--pool ci --timeout nan -- true", 2, "bad_usage"),
        ("--build lint --branch main -- true", 2, "unknown_build"),
        ("--build test -- true", 2, "branch_required"),
        ("--build test --branch main --pull-request 0 -- true", 2, "invalid_pull_request"),
        ("--build test --branch main --repo-config no-such.yml -- true", 2, "file_unreadable"),
    ],
)
@pytest.mark.sqlite_only
def test_a_bad_call_gets_a_clear_error_and_holds_nothing(cli, gate, store, arguments, status, code):
    gate.configure(REVIEWS)
    ran = cli("run", "--json", "--repo", "acme/api", *arguments.split())
    assert (ran.status, ran.json["error"]["code"], states(store)) == (status, code, [])


def test_a_command_that_fails_to_launch_gives_its_slot_back(cli, store, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o700)
    assert (cli(*CI, "--", script).status, states(store)) == (127, ["failed"])


def test_a_background_process_left_behind_holds_no_slot(cli, store, start):
    holder = start.ci(script=WITH_HELPER).runs()
    holder.finish()
    assert cli(*CI, "--timeout", 0, "--", "true").status == 0
    assert not gone(holder.command)


def test_a_killed_wrapper_frees_nothing_while_its_command_lives(store, start):
    holder = start.ci().runs()
    kill_the_wrapper_alone(store, holder)
    waiter = start.ci().waits("global_pool_limit")
    holder.process.stdin.close()
    waiter.runs()
    assert states(store) == ["lost", "running"]


def test_a_killed_waiter_holds_nobody_back(gate, store, pools, start):
    gate.configure({"executor": {"maxConcurrent": 2}})
    with pools.slot("ci", repository="acme/api"):
        heavy = start.ci("--weight", 2).waits("global_pool_limit")
        light = start.ci().waits("behind_earlier_run")
        heavy.kill()
        light.runs()
        assert states(store)[::2] == ["running", "running"]

    def is_written_off():
        with pools.slot("ci", repository="acme/api"):
            return states(store)[1] == "lost"

    assert is_written_off() or gate._store.shared
    until(is_written_off)


def test_cancel_dequeues_a_waiter_and_ends_a_holder(cli, store, start):
    holder = start.ci(script=f"{WITH_HELPER}; wait").runs()
    waiter = start.ci().waits("global_pool_limit")
    assert cli("cancel", waiter.id, "--json").json == {"schema_version": 1, "run": "r-2", "outcome": "cancelled"}
    status, said = waiter.ends()
    assert (status, "cancelled" in said) == (1, True)
    assert cli("cancel", holder.id).status == 0
    assert holder.ends()[0] == 143
    assert gone(holder.command)
    assert states(store) == ["cancelled", "cancelled"]


def test_cancel_changes_nothing_for_a_finished_or_unknown_run(cli, store):
    cli(*CI, "--", "true")
    assert cli("cancel", "r-1").out == "r-1: has ended (succeeded)\n"
    for name in ("r-2", "main", "r-" + "9" * 30):
        assert cli("cancel", name, "--json").json["error"]["code"] == "unknown_run"
    assert states(store) == ["succeeded"]


def test_a_run_cancelled_between_its_grant_and_its_waking_never_begins(cli, store, pools, start):
    with pools.slot("ci", repository="acme/api"):
        waiter = start.ci().waits("global_pool_limit")
        waiter.process.send_signal(signal.SIGSTOP)
        os.waitpid(waiter.process.pid, os.WUNTRACED)
    cli("cancel", waiter.id)
    waiter.process.send_signal(signal.SIGCONT)
    assert (waiter.ends()[0], waiter.process.stdout.read()) == (1, "")
    assert states(store) == ["succeeded", "cancelled"]


def test_cancel_ends_the_command_of_a_killed_wrapper(cli, store, start):
    holder = start.ci().runs()
    kill_the_wrapper_alone(store, holder)
    waiter = start.ci().waits("global_pool_limit")
    assert cli("cancel", holder.id).out == "r-1: has ended (cancelled)\n"
    assert gone(holder.command)
    waiter.runs()


def test_cancel_frees_a_slot_that_only_a_leftover_of_a_killed_run_holds(cli, store, start):
    holder = start.ci(script=f"sleep 600 & {HOLD}").runs()
    kill_the_wrapper_alone(store, holder)
    holder.process.stdin.close()
    until(lambda: gone(holder.command))
    assert cli("cancel", holder.id).out == "r-1: has ended (cancelled)\n"
    assert cli(*CI, "--timeout", 0, "--", "true").status == 0
