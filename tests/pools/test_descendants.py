"""What a command started is gone before its slot moves, whoever ends it."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from wipgate.adapters._system import marks, processes

from support import PYTHON
from support.pools import gone, states, until, until_noted

CI = ("run", "--pool", "ci", "--repo", "acme/api")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
pytestmark = pytest.mark.sqlite_only


def spawned(settings, script="exec sleep 60"):
    """By Python, which closes descriptors, and then exits."""
    return (
        f"""{PYTHON} -ISc "import subprocess as s; print(s.Popen(['sh', '-c', '{script}'], {settings}).pid)" >> pids"""
    )


# Under --json, a command has no other way to standard output.
WITH_OUTPUT_AS_3 = ["sh", "-c", 'exec "$@" 3>&1', "sh"]
STRAYS = {
    "orphaned": "(sleep 60 & echo $! >> pids)",
    "deaf": "(trap '' TERM; sleep 60 & echo $! >> pids)",
    "from a trap": "trap 'sleep 60 & echo $! >> pids; exit' TERM",
    "in its own session": spawned("start_new_session=True"),
    "with no environment": "(env -i sleep 60 & echo $! >> pids)",
}


def script_with(*strays):
    return "; ".join([*strays, 'echo "$WIPGATE_RUN $$"', "while :; do sleep 0.01; done"])


@pytest.fixture
def living(tmp_path, monkeypatch):
    """Gives how many strays were started, and those that live."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wipgate.adapters._system.processes.GRACE_SECONDS", 0.3)

    def living():
        pids = list(map(int, (tmp_path / "pids").read_text().split()))
        return len(pids), [pid for pid in pids if not gone(pid)]

    yield living
    for pid in living()[1]:
        os.kill(pid, signal.SIGKILL)


@on_linux
@pytest.mark.parametrize("how", ["deadline", "cancel"])
def test_a_wrapper_ends_every_stray(cli, pools, store, living, tmp_path, how):
    script = script_with(*STRAYS.values(), spawned("env={}, start_new_session=True"), "touch ready")

    def cancel():
        until((tmp_path / "ready").exists)
        pools.cancel("r-1")

    with ThreadPoolExecutor() as threads:
        if how == "cancel":
            threads.submit(cancel)
        cli(*CI, "--max-seconds", 1 if how == "deadline" else 30, "--", "sh", "-c", script)
    assert (living(), states(store)) == ((6, []), ["timed_out" if how == "deadline" else "cancelled"])


@on_linux
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_cancel_ends_every_stray_of_a_killed_or_stopped_wrapper(pools, store, start, living, number):
    holder = start.ci(
        "--json", script="exec >&3 3>&-; " + script_with(*STRAYS.values()), before=WITH_OUTPUT_AS_3
    ).runs()
    until_noted(store, holder)
    holder.process.send_signal(number)
    os.waitid(os.P_PID, holder.process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    assert pools.cancel(holder.id).outcome == "cancelled"
    assert (living(), gone(holder.command)) == ((5, []), True)
    if number == signal.SIGSTOP:
        holder.process.send_signal(signal.SIGCONT)
        assert '"outcome": "cancelled"' in holder.process.stdout.read()


def test_cancel_ends_a_stray_that_is_born_during_a_search_which_outlasts_the_grace(
    pools, store, start, living, monkeypatch, tmp_path
):
    os.mkfifo(tmp_path / "fork")
    # Open for writing too, so that no writer's close ends the loop.
    forks = "while read -r _; do sleep 60 & echo $! >> pids; done <> fork"
    holder = start.ci(script=script_with("trap '' TERM; : > pids", f"({forks}) & :")).runs()
    until_noted(store, holder)
    holder.process.kill()
    holder.process.wait()
    search, born = processes._family, []

    def on_a_busy_machine(*arguments, **settings):
        found = search(*arguments, **settings)
        # The first search is for SIGTERM, and the second for SIGKILL.
        if len(born) < 2:
            (tmp_path / "fork").write_text("\n")
            born.append(until(lambda: living()[0] > len(born)))
            time.sleep(processes.GRACE_SECONDS)
        return found

    monkeypatch.setattr(processes, "_family", on_a_busy_machine)
    assert (pools.cancel(holder.id).outcome, living()) == ("cancelled", (2, []))


def test_the_slot_of_a_killed_wrapper_outlasts_a_stray_that_has_no_lease(pools, store, start, living):
    def next_run():
        with pools.slot("ci", repository="acme/api", timeout=30):
            return living()

    holder = start.ci(script=script_with("trap '' TERM", spawned(""), "trap - TERM")).runs()
    until_noted(store, holder)
    holder.process.kill()
    holder.process.wait()
    with ThreadPoolExecutor() as threads:
        seen = threads.submit(next_run)
        until(lambda: states(store) == ["running", "waiting"])
        pools.cancel(holder.id)
        assert seen.result() == (1, [])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_child_with_no_environment_is_marked_also_by_a_python_built_for_older_systems(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with marks.marking("m-1"), subprocess.Popen(["/bin/cat"], env={}, close_fds=False, stdin=subprocess.PIPE) as child:
        assert [marks.bears(psutil.Process(child.pid), mark) for mark in ("m-1", "m-2")] == [True, False]


def test_what_an_earlier_command_left_behind_is_spared(cli, living):
    assert cli(*CI, "--", "sh", "-c", STRAYS["with no environment"]).status == 0
    assert cli(*CI, "--max-seconds", 0.05, "--", "sleep", 60).status == 124
    assert len(living()[1]) == 1


def test_an_orphan_that_exits_is_reaped_while_the_command_runs(start):
    holder = start.ci(script='(true & echo "$WIPGATE_RUN $!"); exec cat').runs()
    until(lambda: not psutil.pid_exists(holder.command))
    holder.finish()


def test_a_deadline_comes_while_the_store_is_missing(folder, start):
    holder = start.ci("--max-seconds", 1).runs()
    until_noted(folder, holder)
    folder.rename(away := folder.with_name("away"))
    # A ring makes the wrapper look at the store now.
    (bell,) = away.glob("leases/*.bell")
    bell.write_bytes(b"\0")
    status, said = holder.ends()
    assert (status, "could not be recorded" in said) == (124, True)


def test_a_deadline_comes_while_the_store_hangs(cli, store, monkeypatch, tmp_path):
    def hang(*_):
        until(lambda: (noted := tmp_path / "pid").exists() and noted.read_text() and gone(int(noted.read_text())), 5)

    monkeypatch.setattr("wipgate.adapters._store.runs.set_process", hang)
    assert cli(*CI, "--max-seconds", 0.3, "--", "sh", "-c", f"echo $$ > {tmp_path}/pid; exec sleep 8").status == 124
    assert states(store) == ["timed_out"]
