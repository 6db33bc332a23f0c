"""`job.run`: a foreman in Python runs a command as `work` does."""

import asyncio
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import psutil
import pytest

from wipgate.adapters import AsyncGate, WipgateError

from support.streams import claude_limit, claude_result, stream

sqlite_only = pytest.mark.sqlite_only


def sh(script, *arguments):
    return ["sh", "-c", script, "sh", *map(str, arguments)]


@pytest.fixture
def sleeper(tmp_path):
    """A command that leaves a process of another session behind, and a call that gives its id once it runs."""
    os.mkfifo(pipe := tmp_path / "pid")
    return sh('setsid sleep 600 & echo $! > "$1"; wait', pipe), lambda: int(pipe.read_text())


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_the_command_gets_the_job_and_its_result_is_the_jobs(shift, capfd):
    shift.admit("t", brief="Mend it.")
    result = '{"report": "Done.", "branch": "fix", "cost": 2}'
    with shift.gate.job() as job:
        script = 'echo "$WIPGATE_TASK $(cat "$WIPGATE_JOB_DIR/brief")"; echo "$1" > "$WIPGATE_RESULT"'
        assert job.run(sh(script, result)) == "succeeded"
    found = shift.gate.show("t")
    assert capfd.readouterr().out == "t Mend it.\n"
    assert (found.state, found.link.branch, found.jobs[0].cost, found.jobs[0].exit_status) == ("landing", "fix", 2, 0)


@pytest.mark.parametrize(("status", "outcome"), [(3, "failed"), (75, "deferred")])
def test_its_exit_status_ends_the_attempt_whatever_is_reported_later(shift, status, outcome):
    shift.admit("t")
    with shift.gate.job() as job:
        assert job.run(sh(f"exit {status}")) == outcome
        job.report(verdict="pass")
    assert (shift.gate.show("t").jobs[0].outcome, shift.state("t")) == (outcome, ("waiting", "retry_delay"))


def test_an_agents_cost_counts_even_if_the_block_then_fails(shift):
    shift.admit("t")

    def foreman():
        with shift.gate.job() as job:
            job.run(sh('printf %s "$1"', stream(claude_result())), agent="claude")
            raise LookupError("no such branch")

    with pytest.raises(LookupError):
        foreman()
    (job,) = shift.gate.show("t").jobs
    assert (job.outcome, job.cost, job.tokens) == ("failed", Decimal("0.25"), 246)


def test_an_agents_spent_quota_defers_the_job(shift):
    shift.admit("t")
    with shift.gate.job() as job:
        assert job.run(sh('printf %s "$1"; exit 1', stream(claude_limit())), agent="claude") == "deferred"
    assert shift.state("t") == ("waiting", "quota_exhausted")


def test_a_cancellation_ends_all_that_the_command_started_and_nothing_else(shift, sleeper):
    shift.admit("t")
    command, started = sleeper
    with shift.gate.job() as job, ThreadPoolExecutor(1) as threads, subprocess.Popen(["sleep", "600"]) as own:
        running = threads.submit(job.run, command)
        pid = started()
        shift.gate.cancel(job.dispatch)
        assert (running.result(), is_gone(pid), own.poll()) == ("cancelled", True, None)
        own.kill()
    assert shift.state("t") == ("stuck", "cancelled")


@sqlite_only
def test_the_time_limit_ends_the_command(shift):
    shift.admit("t")
    with shift.gate.job(max_seconds=0.05) as job:
        assert job.run(["sleep", "600"]) == "timed_out"
    assert shift.gate.show("t").jobs[0].outcome == "timed_out"


@sqlite_only
def test_ctrl_c_ends_the_command_before_the_job(shift, sleeper):
    shift.admit("t")
    command, started = sleeper

    def interrupt():
        pid = started()
        # The job's record names the command once the foreman waits for it.
        while shift.records()[0].dispatches[0].attendance.command is None:
            os.sched_yield()
        os.kill(os.getpid(), signal.SIGINT)
        return pid

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as threads:
        pid = threads.submit(interrupt)
        with pytest.raises(KeyboardInterrupt), shift.gate.job() as job:
            job.run(command)
    signal.signal(signal.SIGINT, before)
    assert (is_gone(pid.result()), shift.gate.show("t").jobs[0].outcome) == (True, "cancelled")


@sqlite_only
def test_a_cancelled_coroutine_leaves_no_command_running(shift, sleeper):
    shift.admit("t")
    command, started = sleeper

    async def foreman(gate):
        async with gate.job() as job:
            await asyncio.to_thread(job.run, command)

    async def main():
        async with AsyncGate(shift.gate) as gate:
            working = asyncio.create_task(foreman(gate))
            pid = await asyncio.to_thread(started)
            working.cancel()
            await asyncio.wait([working])
            return is_gone(pid)

    assert (asyncio.run(main()), shift.gate.show("t").jobs[0].outcome) == (True, "cancelled")


@sqlite_only
def test_mistakes_are_named(shift):
    shift.admit("t")
    with shift.gate.job() as job:
        for command, agent in [("make test", None), ([], None), (["true"], "clod")]:
            with pytest.raises(ValueError, match="list of arguments"):
                job.run(command, agent=agent)
        with pytest.raises(WipgateError, match="was not found"):
            job.run(["no-such-program"])
        job.run(["true"])
        with pytest.raises(ValueError, match="one command"):
            job.run(["true"])


@sqlite_only
def test_a_full_disk_costs_no_attempt_and_no_further_job_is_taken(shift, store, monkeypatch):
    async def take():
        async with AsyncGate.open(store) as gate, gate.job():
            pass

    shift.admit("t")
    shift.admit("u")
    full = shutil.disk_usage("/")._replace(free=0)
    with shift.gate.job() as job:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
        job.run(["false"])

    with pytest.raises(WipgateError, match="the jobs' folders: No space"), shift.gate.job():
        pass
    with pytest.raises(WipgateError, match="the jobs' folders: No space"):
        asyncio.run(take())
    assert [[job.outcome for job in shift.gate.show(task).jobs] for task in "tu"] == [["deferred"], []]


@sqlite_only
def test_no_secret_is_kept_from_a_blocks_report_or_exception(shift, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", key := "sk-0123456789")
    for task in "tuv":
        shift.admit(task)
    with shift.gate.job() as job:
        job.report(verdict="blocking", text=f"Is {key} right?")
    with shift.gate.job() as job:
        shift.gate.report(job.dispatch, verdict="pass", text=f"I used {key}.")
    with pytest.raises(KeyError), shift.gate.job():
        raise KeyError(key)

    assert [shift.gate.show(task).reports[0].text for task in "tu"] == ["Is *** right?", "I used ***."]
    assert shift.gate.show("v").jobs[0].problem == "KeyError: '***'"
