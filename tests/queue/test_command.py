"""One job that is done by a command: `next -- CMD` and `start -- CMD`."""

import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from support import WIPGATE, run
from support.foremen import HOLD, saying
from support.pools import gone, until

sqlite_only = pytest.mark.sqlite_only
NOTE = 'echo $! >> "$DESK/$WIPGATE_TASK.pids"'
# A child, one with no environment, and an orphan, and then the worker itself.
FAMILY = f"sleep 600 & {NOTE}; env -i sleep 600 & {NOTE}; (sleep 600 & {NOTE}); {HOLD}"
WAYS = pytest.mark.parametrize("way", [("next",), ("start", "t")], ids=["next", "start"])


@pytest.fixture
def do(cli):
    return lambda script, *options: cli("next", *options, "--", "sh", "-c", script)


@pytest.fixture
def checkout(tmp_path):
    run("git", "init", "-q", path := tmp_path / "checkout")
    run("git", "-C", path, "-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "--allow-empty", "-m", "t")
    return path


def last_job(desk, task="t"):
    return desk.gate.show(task).jobs[-1]


def test_a_job_gets_its_variables_and_a_private_folder(desk, do, checkout, store, monkeypatch):
    monkeypatch.setenv("WIPGATE_PULL_REQUEST", "99")
    desk.admit("t", brief="Mend the café.\n", branch="fix/t", checkout=checkout)

    ran = do('env > "$DESK/env"; pwd -P; cat - "$WIPGATE_JOB_DIR/brief"; cd "$WIPGATE_JOB_DIR"; ls -ld .; cat feedback')

    told = dict(line.split("=", 1) for line in desk.lines("env") if line.startswith("WIPGATE_"))
    where, brief, listing = ran.out.splitlines()
    assert (ran.status, Path(where), brief, listing[:10]) == (0, checkout.resolve(), "Mend the café.", "drwx------")
    expected = {"TASK": "t", "ROLE": "developer", "REPOSITORY": "acme/api", "ATTEMPT": "1", "BRANCH": "fix/t"}
    expected |= {"DISPATCH": last_job(desk).dispatch, "RESULT": f"{told['WIPGATE_JOB_DIR']}/result.json"}
    assert {name: told[f"WIPGATE_{name}"] for name in expected} == expected
    assert "WIPGATE_PULL_REQUEST" not in told
    assert "s3cret" not in told["WIPGATE_STORE"]
    assert not os.path.exists(told["WIPGATE_JOB_DIR"])


def test_feedback_has_the_blocking_report_and_the_last_failure(desk, do):
    desk.admit("t", profile="bounded")
    do("true")
    do(saying('{"verdict": "blocking", "report": "No test\\u0000 for é."}'))
    assert do("exit 7").status == 7

    told = do('echo "$WIPGATE_ROLE $WIPGATE_ATTEMPT"; cat "$WIPGATE_JOB_DIR/feedback"', "--wait").out

    assert told.startswith("developer 2\n")
    assert "No test\0 for é." in told
    assert "failed, with exit status 7" in told


@sqlite_only
@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ('dd if=/dev/null of="$WIPGATE_RESULT" bs=1048576 seek=4096', "larger than"),
        ('echo {} > "$DESK/r"; ln -s "$DESK/r" "$WIPGATE_RESULT"', "no regular file"),
        ('ln -s nowhere "$WIPGATE_RESULT"', "no regular file"),
        ('mkfifo "$WIPGATE_RESULT"', "no regular file"),
        ('mkdir "$WIPGATE_RESULT"', "directory"),
        (saying(""), "result.json"),
        (saying("pass"), "result.json"),
        (saying("[" * 5000), "result.json"),
        (saying("[]"), "mapping"),
        (saying('{"verdcit": "blocking"}'), "verdict"),
        (saying('{"verdict": "blocking", "verdict": "pass"}'), "verdict"),
        (saying('{"report": "\\ud800"}'), "Unicode"),
        (saying('{"branch": "a..b"}'), "branch"),
        (saying('{"pull_request": 99999999999999999999}'), "pull_request"),
    ],
    ids=lambda value: value[:24],
)
def test_a_result_that_cannot_be_read_fails_the_attempt(desk, do, script, problem):
    desk.admit("t")

    assert do(script, "--close-on", "exit").status == 1

    assert last_job(desk).outcome == "failed"
    assert problem in last_job(desk).problem


@sqlite_only
@pytest.mark.parametrize(
    ("script", "close_on", "inputs", "state"),
    [
        ("true", "exit", {}, ("merged", None)),
        ("true", "exit", {"profile": "bounded"}, ("waiting", None)),
        (saying('{"pull_request": 4}'), "exit", {}, ("landing", None)),
        (saying('{"branch": "other"}'), "exit", {"branch": "first"}, ("landing", None)),
        (saying('{"verdict": "blocking"}'), "exit", {}, ("stuck", "worker_blocked")),
        ("true", "failure", {}, ("landing", None)),
        ("false", "failure", {}, ("abandoned", None)),
        ("false", "exit", {}, ("abandoned", None)),
        ("false", None, {}, ("stuck", "attempt_limit")),
        ("exit 75", "failure", {}, ("waiting", "retry_delay")),
    ],
)
def test_what_becomes_of_the_task(desk, do, script, close_on, inputs, state):
    desk.configure(max_attempts=1, retry_seconds=600)
    desk.admit("t", **inputs)

    do(script, *(["--close-on", close_on] if close_on else []))

    assert desk.state("t") == state


@sqlite_only
def test_a_report_from_inside_takes_effect_when_the_command_ends(desk):
    desk.admit("t", profile="bounded")
    job = desk.spawn(
        "next", script=f'echo Done. | {WIPGATE} report "$WIPGATE_DISPATCH" - --verdict pass || exit 9; {HOLD}'
    )
    desk.running("t")

    assert not desk.gate.next()
    assert last_job(desk).state == "running"
    desk.release("t")

    assert job.wait() == 0
    assert [each.text for each in desk.gate.show("t").reports] == ["Done.\n"]
    assert desk.gate.next().role == "reviewer"


@sqlite_only
@WAYS
def test_the_deadline_ends_all_descendants(desk, cli, way):
    desk.admit("t")

    assert cli(*way, "--max-seconds", 0.5, "--", "sh", "-c", FAMILY).status == 124

    assert set(map(gone, desk.pids("t"))) == {True}
    assert desk.outcomes("t") == ["timed_out"]


@WAYS
def test_cancel_ends_all_descendants(desk, cli, way):
    desk.admit("t")
    job = desk.spawn(*way, script=FAMILY)
    desk.running("t", 4)

    assert cli("cancel", last_job(desk).dispatch).status == 0

    assert job.wait() == 128 + signal.SIGTERM
    assert all(map(gone, desk.pids("t")))
    assert desk.outcomes("t") == ["cancelled"]
    assert (desk.state("t") == ("stuck", "cancelled")) == (way == ("next",))


@sqlite_only
def test_a_job_from_the_queue_leaves_nothing_running(desk, do):
    desk.admit("t")

    assert do(FAMILY.removesuffix(HOLD)).status == 0

    assert [gone(pid) for pid in desk.pids("t")] == [True] * 3


@sqlite_only
def test_a_signal_cancels_the_job_and_costs_no_attempt(desk, do):
    desk.admit("t")
    job = desk.spawn("next", script=FAMILY)
    desk.running("t", 4)

    job.terminate()

    assert job.wait() == 128 + signal.SIGTERM
    assert all(map(gone, desk.pids("t")))
    assert do("echo $WIPGATE_ATTEMPT").out == "1\n"


def test_a_free_lease_proves_no_death(desk, do):
    desk.admit("t")
    # The worker closes every descriptor that it could inherit the lease by.
    sleeper = "import os, time; os.closerange(3, 4096); print(os.getpid(), flush=True); time.sleep(600)"
    job = desk.spawn("next", script=f'exec "{Path(WIPGATE).with_name("python")}" -Sc "{sleeper}" > "$DESK/t.pids"')
    first = desk.running("t")
    job.kill()
    job.wait()
    until(lambda: desk.outcomes("t") == ["lost"])
    assert not gone(first)

    ran = do(f"ps -o state= -p {first}; echo $WIPGATE_ATTEMPT", "--wait")

    assert ran.out.split() in (["2"], ["Z", "2"])
    assert desk.outcomes("t") == ["lost", "succeeded"]


@sqlite_only
def test_only_a_person_gives_up_the_lost_job_of_start(desk, do, cli):
    desk.admit("t")
    job = desk.spawn("start", "t")
    worker = psutil.Process(desk.running("t"))
    job.kill()
    job.wait()
    worker.kill()
    until(lambda: desk.state("t") == ("stuck", "worker_lost"))

    assert do("true").status == 3
    assert cli("report", last_job(desk).dispatch, "--lost").status == 0
    assert do("true").status == 0


@sqlite_only
def test_the_deadline_holds_after_the_death_of_the_wrapper(desk, do):
    desk.admit("t")
    desk.run("next", "--max-seconds", 1, script=f"kill -9 $PPID; {FAMILY}")

    assert do("true", "--timeout", 20).status == 0

    assert all(map(gone, desk.pids("t")))
    assert desk.outcomes("t") == ["timed_out", "succeeded"]


@sqlite_only
def test_a_checkout_that_is_gone_is_not_taken_for_a_missing_command(desk, do, checkout):
    desk.admit("t", checkout=checkout)
    desk.admit("u")
    shutil.rmtree(checkout)

    ran = [do("echo $WIPGATE_TASK") for _ in range(2)]

    assert "".join(each.out for each in ran) == "u\n"
    assert 127 not in [each.status for each in ran]


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_a_wait_to_record_the_end_is_told_and_can_be_interrupted(desk, postgres):
    desk.admit("t")
    job = desk.spawn("start", "t")
    desk.running("t")

    postgres.stop("immediate")
    try:
        desk.release("t")
        until(lambda: "cannot be recorded yet" in job.output())
        until(lambda: job.terminate() or job.poll())
    finally:
        postgres.start()

    assert job.returncode == -signal.SIGTERM
    assert desk.state("t") == ("stuck", "worker_lost")
