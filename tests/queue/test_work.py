"""`wipgate work`, as real processes."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from support import WIPGATE, run
from support.foremen import saying
from support.pools import gone, until
from support.postgres import PASSWORD, free_port

sqlite_only = pytest.mark.sqlite_only
on_postgres = pytest.mark.parametrize("store", ["postgres"], indirect=True)


def test_a_task_that_is_closed_under_its_agent_keeps_its_slot_until_that_ends(desk, cli):
    desk.configure(in_flight=1)
    desk.admit("t", "u", "v")
    desk.spawn("work", "--jobs", 3)
    desk.running("t")

    closed = cli("close", "t", "--outcome", "merged")

    assert desk.gate.show("t").jobs[0].dispatch in closed.out + closed.err
    assert desk.gate.next().must_wait
    assert desk.pids("u") == []
    desk.release("t")
    second = desk.running("u")
    assert (desk.outcomes("t"), desk.state("t")) == (["succeeded"], ("merged", None))

    desk.gate.close_task("u", outcome="abandoned")

    desk.running("v")
    assert gone(second)
    assert desk.outcomes("u") == ["cancelled"]


def test_a_restarted_foreman_starts_no_second_worker_and_loses_no_result(desk):
    desk.admit("t", "u")
    first = desk.spawn("work", "--jobs", 2, "--close-on", "exit")
    desk.running("t"), desk.running("u")
    first.kill()
    first.wait()
    desk.admit("v")

    second = desk.spawn("work", "--jobs", 3, "--close-on", "exit", "--until-idle")
    desk.running("v")
    desk.release("v")
    until(lambda: "v: developer succeeded" in second.output())
    desk.release("t"), desk.release("u")

    assert second.wait() == 0
    assert [(len(desk.pids(task)), desk.state(task)[0]) for task in "tuv"] == [(1, "merged")] * 3
    until(lambda: not desk.survivors())


@sqlite_only
def test_the_worker_of_a_killed_wrapper_is_ended_before_another_takes_its_place(desk):
    desk.configure(retry_seconds=600)
    desk.admit("t", "u")
    desk.spawn("work")
    first = desk.running("t")

    psutil.Process(first).parent().kill()

    desk.running("u")
    assert gone(first)
    assert desk.outcomes("t") == ["lost"]


def test_a_lease_that_no_job_names_is_cleared_away(desk, folder):
    desk.admit("t")
    (folder / "leases").mkdir(exist_ok=True)
    (folder / "leases" / "j-of-a-killed-wrapper").touch()

    assert desk.run("work", "--until-idle", script="true").status == 0

    assert list((folder / "leases").iterdir()) == []


@sqlite_only
def test_the_first_signal_lets_jobs_finish_and_the_second_stops_them(desk):
    desk.admit("t", "u", "v")
    work = desk.spawn("work", "--jobs", 2)
    desk.running("t")
    stopped = desk.running("u")

    work.send_signal(signal.SIGINT)
    until(lambda: "no further job" in work.output())
    desk.release("t")
    until(lambda: "t: developer succeeded" in work.output())
    assert not gone(stopped)
    work.terminate()

    assert work.wait() == 0
    assert gone(stopped)
    assert [desk.outcomes(task) for task in "tuv"] == [["succeeded"], ["cancelled"], []]
    assert desk.gate.next().task == "u"


@sqlite_only
@pytest.mark.parametrize(
    ("script", "in_flight", "status", "outcomes"),
    [
        ("[ $WIPGATE_ATTEMPT = 2 ]", 2, 0, {"failed": 2, "succeeded": 2}),
        ("true", 1, 75, {"succeeded": 1}),
        ("[ $WIPGATE_TASK = t ]", 2, 1, {"failed": 3, "succeeded": 1}),
    ],
)
def test_until_idle_says_what_is_left(desk, script, in_flight, status, outcomes):
    desk.configure(in_flight)
    desk.admit("t", "u")

    ran = run(WIPGATE, "work", "--until-idle", "--json", "--", "sh", "-c", f"echo noise; {script}", timeout=60)

    assert (ran.status, ran.json["outcomes"]) == (status, outcomes)


@sqlite_only
def test_the_last_line_does_not_count_a_blocking_verdict_as_a_success(desk):
    desk.admit("t", "u", "v")

    ran = desk.run("work", "--until-idle", script="[ $WIPGATE_TASK != u ] || " + saying('{"verdict": "blocking"}'))

    assert ran.out.splitlines()[-1].startswith("Done: 2 succeeded, 1 with a blocking verdict. Something needs")


@sqlite_only
def test_until_idle_waits_out_the_first_pause_of_a_breaker_only(desk):
    desk.configure(retry_seconds=0.3, breaker_seconds=0.2)
    desk.admit("t", "u", "v")

    ran = desk.run("work", "--until-idle", script="false")

    assert (ran.status, [each.failed_trials for each in desk.gate.status().tasks.breakers]) == (1, [1])
    assert desk.gate.status().tasks.attention == ()


@sqlite_only
@pytest.mark.parametrize(("content", "status"), [("#!/no/such/shell\n", 127), ("\0", 126)])
def test_a_command_that_cannot_be_spawned_ends_work_and_uses_no_attempt(desk, cli, content, status):
    desk.admit("t")
    (agent := desk.folder / "agent").write_text(content)
    agent.chmod(0o755)

    assert desk.run("work", "--", agent, script=None).status == status

    assert cli("next", "--", "sh", "-c", "echo $WIPGATE_ATTEMPT").out == "1\n"


@sqlite_only
def test_logs_keep_the_output_also_after_their_folder_was_cleared_away(desk, cli):
    desk.admit("t")
    work = desk.spawn("work", "--logs", desk.folder / "logs", script="echo out $WIPGATE_TASK; echo err >&2")
    until(lambda: "t: developer succeeded" in work.output())
    shutil.rmtree(desk.folder / "logs")

    desk.admit("u")

    until(lambda: "u: developer succeeded" in work.output() or work.poll())
    log = desk.gate.show("u").jobs[0].log
    assert Path(log).read_text() == "out u\nerr\n"
    assert log in cli("show", "u").out
    assert "out u" not in work.output()


@sqlite_only
def test_a_forge_that_is_down_stops_no_job(desk):
    desk.gate.start("linked", repository="acme/api", pull_request=1)
    desk.admit("t")
    forge = ("--forge-base", f"http://127.0.0.1:{free_port()}", "--sync-seconds", 0.05)

    work = desk.spawn("work", *forge, script=saying(json.dumps({"pull_request": 2})))

    until(lambda: "sync: " in work.output() and "t: developer succeeded" in work.output())
    work.terminate()
    assert work.wait() == 0
    until(lambda: not desk.survivors())


@on_postgres
def test_a_job_outlives_its_store_and_its_end_is_recorded_afterwards(desk, postgres):
    desk.admit("t", "u")
    work = desk.spawn("work", "--jobs", 3, "--close-on", "exit")
    ended, lasting = desk.running("t"), desk.running("u")

    postgres.stop("immediate")
    try:
        desk.release("t")
        until(lambda: gone(ended) and "Trying on" in work.output())
    finally:
        postgres.start()

    desk.admit("v")
    desk.running("v")
    until(lambda: desk.state("t")[0] == "merged" and desk.gate.show("u").jobs[0].state == "running")
    assert not gone(lasting)
    desk.release("u")
    until(lambda: desk.state("u")[0] == "merged")
    assert [desk.outcomes(task) for task in "tu"] == [["succeeded"]] * 2
    assert work.poll() is None


@on_postgres
def test_a_wrong_password_is_not_waited_out(desk, store):
    ran = desk.run("work", "--until-idle", WIPGATE_STORE=store.replace(PASSWORD, "wrong"))

    assert ran.status == 1
    assert "password" in ran.out


@sqlite_only
def test_a_store_that_was_never_set_up_is_not_waited_for(desk):
    assert desk.run("work", WIPGATE_STORE=str(desk.folder / "misspelt")).status == 2


@on_postgres
def test_until_idle_gives_a_wrapper_time_to_take_its_lease_again(desk, postgres):
    desk.admit("t", "u")
    wrapper = desk.spawn("next", "--close-on", "exit")
    desk.running("t")
    work = desk.spawn("work", "--until-idle", "--close-on", "exit")
    desk.running("u")
    wrapper.send_signal(signal.SIGSTOP)
    postgres.terminate_backends()
    until(lambda: desk.outcomes("t") == ["lost"])

    desk.release("u")
    until(lambda: "u: developer succeeded" in work.output())
    with pytest.raises(subprocess.TimeoutExpired):
        work.wait(0.5)
    wrapper.send_signal(signal.SIGCONT)
    desk.release("t")

    assert work.wait() == 0
    assert desk.outcomes("t") == ["succeeded"]


@on_postgres
def test_a_third_signal_leaves_the_wait_for_the_store_to_the_wrappers(desk, postgres):
    desk.admit("t")
    work = desk.spawn("work")
    worker = desk.running("t")

    postgres.stop("immediate")
    try:
        for said in ("no further job", "cannot be recorded yet"):
            work.terminate()
            until(lambda said=said: said in work.output())
        assert gone(worker)
        work.terminate()
        assert work.wait(30) == 0
    finally:
        postgres.start()

    until(lambda: desk.outcomes("t") == ["cancelled"])
