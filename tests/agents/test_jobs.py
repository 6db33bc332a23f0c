"""`--agent`, with commands that print an agent's stream."""

import os
import shutil
import subprocess
import time
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from wipgate.adapters._gate.running.attending import Assignment
from wipgate.policy._agents import EVENT_BYTES_MAX

from support import WIPGATE, limits
from support.foremen import saying
from support.pools import until
from support.streams import claude_limit, claude_result, stream

sqlite_only = pytest.mark.sqlite_only
PRINT = 'cat "$DESK/stream"'
ROSTER = [{"name": "a", "window_group": "plan"}, {"name": "b", "window_group": "plan"}]
FIGURES = (Decimal("0.25"), 246)


@pytest.fixture
def prints(desk):
    def write(*events, before=b""):
        (desk.folder / "stream").write_bytes(output := before + stream(*events).encode().rstrip())
        return output

    write(claude_result())
    return write


def job_of(desk, task="t"):
    return desk.gate.show(task).jobs[0]


def figures(desk):
    return job_of(desk).cost, job_of(desk).tokens


def test_a_spent_quota_pauses_the_group_costs_no_attempt_and_ends_at_the_reset(desk, prints):
    desk.gate.configure(limits(3, 3, worker_kinds=ROSTER, task_queue={"max_attempts": 1}))
    desk.admit("t", "u")
    os.mkfifo(refusal := desk.folder / "refusal")
    first_time = 'mkdir "$DESK/once" 2>/dev/null && { cat "$DESK/refusal"; exit 1; }'
    script = f'{first_time}; echo "$WIPGATE_ATTEMPT" >> "$DESK/attempts"; {PRINT}'
    work = desk.spawn("work", "--agent", "claude", "--kind", "a", "--close-on", "exit", script=script)
    with open(refusal, "w") as pipe:
        reset = datetime.fromtimestamp(int(time.time()) + 4, UTC)
        pipe.write(stream(claude_limit(resetsAt=reset.timestamp()), claude_result(is_error=True)))
    until(lambda: desk.outcomes("t") == ["deferred"])

    other = desk.gate.next(kinds=["b"])

    assert (other.reason, other.retry_at) == ("quota_exhausted", reset)
    until(lambda: "u: developer succeeded" in work.output())
    assert (desk.outcomes("t"), desk.lines("attempts")) == (["deferred", "succeeded"], ["1", "1"])
    assert os.stat(desk.folder / "attempts").st_mtime >= reset.timestamp() - 0.1


@sqlite_only
def test_output_reaches_the_log_unchanged_and_a_line_past_the_limit_is_skipped(desk, prints, tmp_path):
    too_long = stream(claude_limit(padding="x" * EVENT_BYTES_MAX)).encode()
    output = prints(claude_result(), before=b"\xff\x00 text\r\n" + too_long)
    desk.admit("t")

    ran = desk.run("work", "--agent", "claude", "--until-idle", "--logs", tmp_path / "logs", script=PRINT)

    assert (tmp_path / "logs" / f"{job_of(desk).dispatch}.log").read_bytes() == output
    assert (ran.status, figures(desk)) == (0, FIGURES)
    assert desk.gate.start("u", repository="acme/api")


@sqlite_only
def test_an_error_with_exit_0_fails_the_job_and_a_result_file_goes_first(desk, prints, cli):
    output = prints(claude_result(is_error=True, result="Not logged in"))
    desk.admit("t")

    ran = cli("next", "--agent", "claude", "--", "sh", "-c", PRINT + ";" + saying('{"cost": 2}'))

    assert (ran.status, ran.out) == (1, output.decode())
    assert "t: developer failed. The agent reported an error: Not logged in" in ran.err
    assert (desk.outcomes("t"), figures(desk)) == (["failed"], (2, 246))


@sqlite_only
def test_output_that_is_not_json_is_warned_of(desk, cli):
    desk.admit("t")

    loop = desk.run("work", "--agent", "codex", "--until-idle", script="echo Done.")
    named = cli("start", "u", "--repo", "acme/api", "--agent", "codex", "--", "echo", "Done.")

    assert (loop.status, named.status, named.out, figures(desk)) == (0, 0, "Done.\n", (None, None))
    assert ("codex exec --json" in loop.out, "codex exec --json" in named.err) == (True, True)


@sqlite_only
def test_a_result_file_that_is_refused_loses_no_figure(desk, prints, cli):
    desk.admit("t")
    cli("next", "--agent", "claude", "--", "sh", "-c", f"{PRINT}; {saying('[')}")
    assert (desk.outcomes("t"), figures(desk)) == (["failed"], FIGURES)


@pytest.mark.parametrize("status", [0, 7])
def test_a_named_start_records_figures_and_quota_and_exits_as_its_command(desk, prints, cli, status):
    prints(claude_limit(resetsAt=(reset := int(time.time()) + 3600)), claude_result(is_error=True))

    ran = cli("start", "t", "--repo", "acme/api", "--agent", "claude", "--", "sh", "-c", f"{PRINT}; exit {status}")

    assert (ran.status, desk.outcomes("t"), figures(desk)) == (status, ["deferred"], FIGURES)
    assert desk.gate.start("u", repository="acme/api").retry_at.timestamp() == reset


@sqlite_only
def test_a_grandchild_that_keeps_the_pipe_open_hangs_nothing(desk, prints, cli):
    ran = cli("start", "t", "--repo", "acme/api", "--agent", "claude", "--", "sh", "-c", f"sleep 600 & {PRINT}")
    assert (ran.status, figures(desk), len(desk.survivors())) == (0, FIGURES, 1)


@pytest.fixture
def piped(desk):
    """Runs `next` with its output in a pipe that the test reads, or does not."""
    desk.admit("t")
    started = []

    def start(script, *options, blocking=True):
        reader, writer = os.pipe()
        os.set_blocking(writer, blocking)
        command = [WIPGATE, "next", "--agent", "claude", *options, "--", "sh", "-c", script]
        started.append(process := subprocess.Popen(command, stdout=writer))
        os.close(writer)
        return process, os.fdopen(reader, "rb")

    yield start
    for process in started:
        process.kill()
        process.wait()


@sqlite_only
def test_a_closed_reader_loses_no_figure(desk, prints, piped):
    prints(claude_result(), before=(b"x" * 999 + b"\n") * 400)
    process, reader = piped(PRINT)
    reader.close()
    assert (process.wait(60), figures(desk)) == (0, FIGURES)


@sqlite_only
@pytest.mark.parametrize("blocking", [True, False])
def test_a_slow_reader_delays_no_record_and_gets_everything(desk, prints, piped, blocking):
    output = prints(claude_result(), before=b"x" * 100_000 + b"\n")
    process, reader = piped(PRINT, blocking=blocking)
    with reader:
        until(lambda: desk.outcomes("t") == ["succeeded"])
        assert (figures(desk), reader.read(), process.wait(60)) == (FIGURES, output, 0)


@sqlite_only
def test_a_reader_that_never_reads_hangs_no_deadline(desk, prints, piped):
    process, reader = piped(f"{PRINT}; echo; yes $(printf %0999d 0)", "--max-seconds", "1")
    with reader:
        assert (process.wait(60), figures(desk)) == (124, FIGURES)


@sqlite_only
def test_with_several_kinds_the_queue_must_be_told_which(desk, cli):
    desk.gate.configure(limits(3, 3, worker_kinds=ROSTER), allow_removal=True)
    desk.admit("t")

    once, loop = cli("next", "--agent", "codex", "--", "true"), desk.run("work", "--agent", "codex", script="true")

    assert (once.status, loop.status, desk.outcomes("t")) == (2, 2, [])
    assert "--kind beside --agent" in once.err
    assert once.err == loop.out


@pytest.mark.parametrize("command", [["next"], ["start", "t"]])
def test_an_agent_needs_a_command(cli, command):
    ran = cli(*command, "--agent", "gemini")
    assert (ran.status, "--agent needs a command" in ran.err) == (2, True)


@sqlite_only
def test_a_blocking_verdict_is_told(desk, cli):
    desk.admit("t")
    ran = cli("next", "--", "sh", "-c", saying('{"verdict": "blocking"}'))
    assert "t: developer stopped for an answer; it needs a person" in ran.err


@sqlite_only
def test_a_script_whose_interpreter_is_missing_is_not_called_missing(desk, cli):
    (script := desk.folder / "agent").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    script.chmod(0o755)
    desk.admit("t")

    ran = cli("next", "--", script)

    assert (ran.status, "Check its #! line" in ran.err, "PATH" in ran.err) == (127, True, False)


@sqlite_only
def test_a_checkout_that_is_gone_at_the_spawn_fails_its_own_job(desk, cli, monkeypatch):
    subprocess.run(["git", "init", "-q", checkout := desk.folder / "checkout"], check=True)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", "-C", checkout, *author, "commit", "-qm", "First", "--allow-empty"], check=True)
    desk.admit("t", checkout=checkout)
    monkeypatch.setattr(Assignment, "feedback", lambda _: shutil.rmtree(checkout) or "")

    ran = cli("next", "--", "true")

    assert (ran.status, desk.outcomes("t"), figures(desk)) == (1, ["failed"], (0, 0))
    assert f"The checkout '{checkout}' cannot be entered" in ran.err
