"""What a job prints: what is kept of it, what its silence means, and who reads it."""

import json
import os
import pty
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from support import WIPGATE
from support.foremen import HOLD, saying
from support.pools import until
from support.streams import claude_result, stream

sqlite_only = pytest.mark.sqlite_only
SAID = {"type": "assistant", "message": {"id": "m1", "content": [{"type": "text", "text": "I will look."}]}}
FAILING = "echo first; echo 'no such table' >&2; echo last; exit 1"


@pytest.fixture
def do(cli, desk):
    desk.admit("t")
    return lambda script, *options: cli("next", "--timeout", "30", *options, "--", "sh", "-c", script)


def job_of(desk, **how):
    return desk.gate.show("t", **how).jobs[-1]


def printing(desk, *events):
    (desk.folder / "stream").write_text(stream(*events))
    return 'cat "$DESK/stream"'


def test_a_failure_s_last_lines_and_report_are_shown_and_fed_back(desk, do, cli):
    ran = do(saying('{"report": "The schema is old."}') + f"; seq 100; echo '```'; {FAILING}")
    shown, feedback = cli("show", "t").out, do('cat "$WIPGATE_JOB_DIR/feedback"').out

    assert (ran.out.endswith("first\nlast\n"), "no such table\n" in ran.err) == (True, True)
    for text in (shown, feedback):
        assert all(each in text for each in ("no such table", "last\n", "The schema is old."))
        assert " 50\n" not in text.replace("\n50", " 50")
    assert feedback.count("````\n") == 2
    assert "\n50\n" in cli("show", "t", "--output").out


@sqlite_only
def test_a_report_that_a_failing_job_hands_in_is_kept(desk, do):
    do(f'echo Stuck. > "$DESK/r"; {WIPGATE} report "$WIPGATE_DISPATCH" "$DESK/r" --verdict blocking; exit 1')
    assert job_of(desk).report == "Stuck.\n"


@sqlite_only
@pytest.mark.parametrize("way", ["work", "work --logs logs", "start t"])
def test_both_streams_are_kept_in_order(desk, way, monkeypatch):
    monkeypatch.chdir(desk.folder)
    desk.configure(max_attempts=1)
    desk.admit("t")
    desk.run(*way.split(), *(["--until-idle"] if "work" in way else []), script=FAILING)
    assert job_of(desk).last_lines == "first\nno such table\nlast"


@sqlite_only
def test_job_run_keeps_the_last_16_kib_and_heeds_a_limit_on_silence(desk):
    desk.admit("t")
    with desk.gate.job() as job:
        outcome = job.run(["sh", "-c", r"seq 30000; printf '\033[31mred\377\0'; sleep 600"], max_silence=0.3)
    kept = job_of(desk, output=True).output
    assert (outcome, len(kept.encode()), kept[-11:]) == ("timed_out", 16384, "30000\nred\ufffd\0")


@sqlite_only
def test_secrets_reach_the_reader_and_not_the_store(desk, do, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789")
    ran = do('echo "key $MY_API_KEY"; echo "{\\"report\\": \\"$MY_API_KEY\\"}" > "$WIPGATE_RESULT"; exit 1')
    assert (ran.out, job_of(desk).last_lines, job_of(desk).report) == ("key sk-0123456789\n", "key ***", "***")


def test_a_running_job_s_output_and_figures_are_renewed_with_no_event(desk):
    desk.admit("t")
    began = datetime.now(UTC)
    process = desk.spawn("next", "--agent", "claude", script=f"{printing(desk, SAID, claude_result())}; {HOLD}")
    until(lambda: desk.gate.show("t").jobs and job_of(desk).last_output_at)

    job, kinds = job_of(desk), [each.kind for each in desk.gate.events("t")]
    assert (job.state, job.tokens, job.last_lines.split("\n")[0]) == ("running", 246, "I will look.")
    assert (began < job.last_output_at < datetime.now(UTC), kinds[-1]) == (True, "settled")
    desk.release("t")
    assert process.wait(60) == 0
    assert [each.detail["tokens"] for each in desk.gate.events("t") if each.kind == "spent"] == [246]
    assert desk.gate.check()


@sqlite_only
@pytest.mark.parametrize(("options", "reason"), [((), "worker_silent"), (("--max-silence", "9000"), None)])
def test_an_hour_of_silence_makes_a_task_stuck_unless_the_job_has_a_limit(desk, options, reason):
    desk.admit("t")
    desk.spawn("next", *options)
    until(lambda: desk.gate.show("t").jobs and job_of(desk).status == "applied")
    sooner, later = (desk.gate.show("t", now=datetime.now(UTC) + timedelta(minutes=each)) for each in (58, 61))
    assert (sooner.reason, later.reason, later.jobs[0].state) == (None, reason, "running")
    assert reason is None or later.next == (f"wipgate cancel {job_of(desk).dispatch}",)


@sqlite_only
@pytest.mark.parametrize(("options", "status"), [((), 0), (("--agent", "claude"), 124)])
def test_output_breaks_the_silence_but_of_an_agent_only_events(desk, do, options, status):
    ran = do("for i in $(seq 15); do echo .; echo . >&2; sleep 0.1; done", "--max-silence", "1", *options)
    assert (ran.status, job_of(desk).problem) == (status, "It was ended after 1 s of silence." if status else None)


@sqlite_only
@pytest.mark.parametrize("limit", ["--max-seconds", "--max-silence"])
def test_an_agent_that_has_its_result_and_never_exits_is_not_run_again(desk, do, limit):
    do(f"{printing(desk, claude_result())}; sleep 600", "--agent", "claude", limit, "0.5")
    assert (desk.outcomes("t"), desk.state("t")) == (["timed_out"], ("stuck", "agent_did_not_exit"))


@pytest.mark.parametrize("way", ["next", "work --until-idle", "start t", "run --pool ci --repo acme/api"])
def test_a_limit_of_no_time_is_refused(cli, way):
    ran = cli(*way.split(), "--max-seconds", "0", "--", "true")
    assert (ran.status, "leave the option out" in ran.err) == (2, True)


@sqlite_only
def test_the_library_refuses_it_too(desk):
    desk.admit("t")
    for call in (desk.gate.next, lambda **how: desk.gate.start("t", **how)):
        with pytest.raises(ValueError, match="more than zero"):
            call(max_seconds=0)


@sqlite_only
def test_a_folder_of_any_depth_is_cleared_and_no_link_followed(desk, do, tmp_path):
    nest = "import os\nfor _ in range(1100): os.mkdir('deep'); os.chdir('deep'); os.chmod('..', 0o500)"
    (desk.folder / "nest.py").write_text(nest)
    ran = do(f'cd "$WIPGATE_JOB_DIR"; ln -s "$DESK" link; echo "$PWD"; {sys.executable} "$DESK/nest.py"')
    assert (ran.status, desk.outcomes("t"), os.path.lexists(ran.out.strip())) == (0, ["succeeded"], False)
    assert (desk.folder / "nest.py").exists()


@sqlite_only
@pytest.mark.parametrize("removal", ['rm -r "$D"', 'rm "$D"/*', 'rm -r "$D"; mkdir "$D"'])
def test_a_folder_that_is_gone_is_no_pass(desk, do, removal):
    do(saying(json.dumps({"verdict": "blocking"})) + f'; D="$WIPGATE_JOB_DIR"; {removal}')
    assert (desk.outcomes("t"), "folder was removed" in job_of(desk).problem) == (["failed"], True)


@sqlite_only
@pytest.mark.parametrize(
    ("reader", "size"),
    [("gone", 300_000), ("stalled", 300_000), pytest.param("stalled", 40_000_000, marks=pytest.mark.long)],
)
def test_no_job_fails_for_its_reader(desk, reader, size):
    desk.admit("t")
    script = f"set -e; head -c {size} /dev/zero; head -c 99999 /dev/zero >&2"
    command = [WIPGATE, "next", "--max-silence", "3", "--max-seconds", "30", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        if reader == "gone":
            process.stdout.close()
        until(lambda: any(desk.outcomes("t")))
        if reader == "stalled":
            assert (b"output is left out" in process.stdout.read()) == (size > 2**24)
    assert desk.outcomes("t") == ["succeeded"]


@sqlite_only
@pytest.mark.long
def test_work_goes_on_past_a_reader_that_has_stalled(desk):
    desk.admit("t", "u", "v")
    command = [WIPGATE, "work", "--", "head", "-c", "300000", "/dev/zero"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            until(lambda: [desk.outcomes(each) for each in "tuv"] == [["succeeded"]] * 3)
        finally:
            process.terminate()


@sqlite_only
def test_a_named_start_keeps_its_terminal_and_is_never_called_silent(desk):
    desk.admit("t")
    ours, theirs = pty.openpty()
    command = [WIPGATE, "start", "t", "--", "sh", "-c", f"test -t 0 -a -t 1 -a -t 2 && {{ {HOLD}; }}"]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    desk.running("t")
    until(lambda: job_of(desk).status == "applied")
    assert desk.gate.show("t", now=datetime.now(UTC) + timedelta(hours=2)).reason is None
    desk.release("t")
    assert process.wait(60) == 0
    os.close(ours)
    os.close(theirs)


@sqlite_only
def test_what_a_named_start_leaves_running_can_still_print(desk):
    desk.admit("t")
    process = desk.spawn("start", "t", script='(read -r _ < "$DESK/t.fifo"; echo later) &')
    assert process.wait(60) == 0
    desk.release("t")
    until(lambda: "later" in process.output())


@sqlite_only
@pytest.mark.parametrize("options", [(), ("--agent", "claude")])
def test_the_command_of_a_named_start_can_print_after_its_wrapper_is_killed(desk, options):
    desk.admit("t")
    process = desk.spawn("start", "t", *options, script=f"({HOLD}); echo out; echo error >&2; echo done")
    desk.running("t")
    process.kill()
    process.wait()

    desk.release("t")

    until(lambda: {"out", "error", "done"} <= set(process.output().split()))


@sqlite_only
def test_no_secret_is_kept_from_the_report_of_a_job_that_succeeds(desk, do, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789")
    do(saying('{"verdict": "blocking", "report": "Is sk-0123456789 right?"}'))
    assert desk.gate.show("t").reports[0].text == "Is *** right?"
