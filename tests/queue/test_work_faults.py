"""What goes wrong around `wipgate work`: it is killed or unheard, or its disk, forge or server fails."""

import fcntl
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from wipgate.adapters._store.sqlite.folder import OWNER_LOCK

from support import WIPGATE, run
from support.foremen import HOLD
from support.pgbouncer import running_pgbouncer
from support.pools import gone, until
from support.servers import answer

sqlite_only = pytest.mark.sqlite_only
on_postgres = pytest.mark.parametrize("store", ["postgres"], indirect=True)


def states(desk):
    return [each.state for each in desk.gate.status().tasks.workers]


def troubles(desk):
    return [trouble for each in desk.gate.status().tasks.workers for trouble in each.troubles]


@pytest.mark.long_on_postgres
def test_a_killed_work_stalls_the_factory_until_another_is_started(desk, cli):
    desk.admit("t", "u")
    assert not desk.gate.status().tasks.stalled
    work = desk.spawn("work")
    desk.running("t")
    until(lambda: states(desk) == ["live"])
    assert not desk.gate.status().tasks.stalled

    work.kill()
    work.wait()

    tasks = cli("status", "--json").json["tasks"]
    assert [(each["pid"], each["state"], each["jobs"]) for each in tasks["workers"]] == [(work.pid, "lost", 1)]
    assert tasks["stalled"]
    assert "Start wipgate work" in cli("status").out
    cli("status", "--html", page := desk.folder / "page.html")
    assert "Start wipgate work" in page.read_text()
    assert f"process {work.pid}" in page.read_text()
    desk.release("t")
    until(lambda: desk.outcomes("t") == ["succeeded"])
    desk.spawn("work")
    until(lambda: states(desk) == ["live"])
    assert not desk.gate.status().tasks.stalled


@sqlite_only
def test_a_killed_work_is_no_longer_listed_beside_the_next_though_its_job_runs_on(desk):
    desk.admit("t")
    work = desk.spawn("work")
    desk.running("t")
    until(lambda: states(desk) == ["live"])
    work.kill()
    work.wait()

    desk.spawn("work")

    until(lambda: states(desk) == ["live"])
    desk.release("t")
    until(lambda: desk.outcomes("t") == ["succeeded"])
    assert states(desk) == ["live"]


@sqlite_only
def test_a_wrapper_that_waits_for_the_lock_takes_no_job_once_its_work_is_killed(desk, folder):
    desk.admit("t")
    with open(folder / OWNER_LOCK) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        work = psutil.Process(desk.spawn("work", script="true").pid)
        # The keeper of its record and the sender of alerts come first.
        until(lambda: len(work.children()) >= 3)
        wrapper = sorted(work.children(), key=lambda each: (each.create_time(), each.pid))[2]
        until(lambda: any(each.path.endswith(OWNER_LOCK) for each in wrapper.open_files()))
        work.kill()
        until(lambda: gone(work.pid))

    until(lambda: gone(wrapper.pid))
    assert desk.outcomes("t") == []


@sqlite_only
@pytest.mark.parametrize(("number", "stalled"), [(signal.SIGKILL, True), (signal.SIGTERM, False)])
def test_a_work_that_is_lost_during_a_pause_is_missed_before_that_ends(desk, cli, number, stalled):
    assert cli("quota", "default", "--remaining", "0", "--for", "5h").status == 0
    desk.admit("t")
    work = desk.spawn("work")
    until(lambda: states(desk) == ["live"])
    assert not desk.gate.status().tasks.stalled

    work.send_signal(number)
    work.wait()

    assert (desk.state("t"), desk.gate.status().tasks.stalled) == (("waiting", "quota_exhausted"), stalled)


@sqlite_only
def test_only_a_work_that_would_take_the_job_counts(desk):
    work = desk.spawn("work", "--repo", "acme/api")
    until(lambda: states(desk) == ["live"])
    desk.admit("other", repository="acme/web")
    assert desk.gate.status().tasks.stalled
    desk.gate.hold("other", reason="Not yet.")
    desk.admit("t", "u")
    desk.running("t")
    assert not desk.gate.status().tasks.stalled

    for number, state in [(signal.SIGSTOP, "suspended"), (signal.SIGCONT, "live"), (signal.SIGHUP, "draining")]:
        work.send_signal(number)
        until(lambda state=state: states(desk) == [state])
        assert desk.gate.status().tasks.stalled == (state != "live")
    desk.release("t")

    assert (work.wait(60), states(desk), desk.outcomes("t")) == (0, ["stopped"], ["succeeded"])


@pytest.mark.long_on_postgres
def test_a_restarted_work_counts_the_jobs_that_its_predecessor_left(desk):
    desk.configure(in_flight=9)
    desk.admit(*"tuvwx")
    first = desk.spawn("work", "--jobs", 2)
    desk.running("t"), desk.running("u")
    first.kill()
    first.wait()

    desk.spawn("work", "--jobs", 3)
    desk.running("v")
    with pytest.raises(AssertionError):
        until(lambda: desk.outcomes("w"), seconds=1)
    desk.release("t")
    desk.running("w")

    assert desk.outcomes("x") == []


@sqlite_only
def test_a_refused_token_is_in_the_status_and_is_not_sent_again_and_again(desk, cli, serve):
    for number in (1, 2):
        desk.gate.start(f"linked-{number}", repository="acme/api", pull_request=number)
    forge = serve(answer({"message": "Bad credentials"}, 401))
    (token := desk.folder / "token").write_text("expired")
    desk.spawn("work", "--forge-base", forge.url, "--token-file", token, "--sync-seconds", 0.01)

    until(lambda: troubles(desk))

    (first,) = troubles(desk)
    assert (first.cause, first.subject, len(forge.requests)) == ("forge", "acme/api", 1)
    assert re.search(r"Cannot sync acme/api since .*401.*check the token", cli("status").out)
    forge.behaviours[:] = [answer({"message": "No rights"}, 403)]
    token.write_text("another")
    until(lambda: "403" in troubles(desk)[0].message)
    assert troubles(desk)[0].since == first.since
    for number in (1, 2):
        desk.gate.close_task(f"linked-{number}", outcome="merged")
    until(lambda: not troubles(desk))


def start(*before, **streams):
    return subprocess.Popen([*before, WIPGATE, "work", "--", "sh", "-c", HOLD], start_new_session=True, **streams)


@sqlite_only
@pytest.mark.parametrize("reader_has_gone", [False, True])
def test_a_pipe_that_nobody_reads_stops_neither_jobs_nor_signals(desk, reader_has_gone):
    desk.admit("t", "u")
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"x")
    os.set_blocking(writer, True)
    with open(reader) as unread, open(writer) as output:
        if reader_has_gone:
            unread.close()
        work = start(stdout=output, stderr=output)
        desk.running("t")
        desk.release("t")
        desk.running("u")
        work.terminate()
        until(lambda: states(desk) == ["draining"])
        desk.release("u")

        assert work.wait(60) == 0
    assert [desk.outcomes(task) for task in "tu"] == [["succeeded"]] * 2


@sqlite_only
def test_a_closed_terminal_lets_the_jobs_finish_however_often_it_hangs_up(desk):
    import termios

    desk.admit("t", "u")
    window, terminal = pty.openpty()
    work = start(
        stdin=terminal, stdout=terminal, stderr=terminal, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    )
    os.close(terminal)
    desk.running("t")

    os.close(window)
    until(lambda: work.poll() is not None or states(desk) == ["draining"])
    work.send_signal(signal.SIGHUP)
    with pytest.raises(subprocess.TimeoutExpired):
        work.wait(0.3)
    desk.release("t")

    assert (work.wait(60), desk.outcomes("t"), desk.outcomes("u")) == (0, ["succeeded"], [])


@pytest.fixture
def small_disk(desk):
    """A folder, and what to put before a command for which it is a disk of 1 MiB."""
    (disk := desk.folder / "disk").mkdir()
    before = ("unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m none "$0" && exec "$@"', str(disk))
    with suppress(FileNotFoundError):
        if run(*before, "true").status == 0:
            return disk, before
    pytest.skip("needs a mount namespace")


@sqlite_only
@pytest.mark.parametrize("of_logs", [False, True])
def test_a_full_disk_costs_no_attempt_and_starts_nothing_until_there_is_room(desk, cli, small_disk, of_logs):
    disk, before = small_disk
    desk.configure(max_attempts=1)
    desk.admit("t", "u")
    script = f'[ -e "$DESK/filled" ] || {{ touch "$DESK/filled"; cat /dev/zero > {disk}/filler; }}'
    flags, variables = (("--logs", disk), {}) if of_logs else ((), {"TMPDIR": str(disk)})
    work = desk.spawn("work", *flags, "--until-idle", "--close-on", "exit", script=script, before=before, **variables)

    until(lambda: work.poll() is not None or troubles(desk))

    assert [(each.cause, each.subject) for each in troubles(desk)] == [("disk", str(disk))]
    assert str(disk) in cli("status").out
    assert (desk.outcomes("t"), desk.outcomes("u")) == (["deferred"], [])
    os.unlink(f"/proc/{work.pid}/root{disk}/filler")
    assert work.wait(60) == 0
    assert [desk.state(task)[0] for task in "tu"] == ["merged"] * 2


@sqlite_only
def test_next_names_a_read_only_disk_and_takes_no_job(desk, small_disk):
    disk, before = small_disk
    desk.admit("t")

    ran = desk.run("next", before=[each.replace("size=1m", "ro") for each in before], script="true", TMPDIR=str(disk))

    assert (ran.status, desk.outcomes("t")) == (1, [])
    assert f"{disk}, which holds the jobs' folders: Read-only" in ran.out


@sqlite_only
def test_only_the_logs_of_tasks_that_were_closed_long_enough_ago_are_cleared(desk):
    desk.admit("closed", "open")
    logs = desk.folder / "logs"

    def left(*flags):
        assert desk.run("work", "--until-idle", "--logs", logs, *flags, script="echo out").status == 0
        return {each.stem for each in logs.iterdir()}

    left()
    desk.gate.close_task("closed", outcome="merged")
    (logs / "mine.log").touch()
    for each in logs.iterdir():
        os.utime(each, (0, 0))

    assert len(left("--keep-logs", "1h")) == 3
    assert left("--keep-logs", "0s") == {"mine", desk.gate.show("open").jobs[0].dispatch}


@on_postgres
def test_the_agent_of_a_killed_wrapper_is_ended_while_the_server_is_down(desk, postgres):
    desk.configure(retry_seconds=600)
    desk.admit("t")
    desk.spawn("work")
    agent = desk.running("t")

    postgres.stop("immediate")
    try:
        psutil.Process(agent).parent().kill()
        until(lambda: gone(agent))
    finally:
        postgres.start()

    until(lambda: any(each.kind == "job_ended" for each in desk.gate.events("t")))
    assert desk.outcomes("t") == ["lost"]


@on_postgres
@pytest.mark.long
def test_work_says_how_many_connections_it_needs_and_those_are_enough(desk, postgres, store):
    said = re.search(r"up to (\d+) connections", desk.run("work", "--jobs", 4, "--until-idle").out)
    desk.configure(in_flight=9)
    desk.admit(*"stuvwxyz")

    with running_pgbouncer(postgres, "session", size=int(said[1])) as pooled:
        work = desk.spawn("work", "--jobs", 4, "--until-idle", WIPGATE_STORE=pooled(store))
        for batch in ("stuv", "wxyz"):
            for step in (desk.running, desk.release):
                for task in batch:
                    step(task)
        assert work.wait(60) == 0

    assert "Trying on" not in work.output()


def test_a_killed_keeper_of_the_record_leaves_no_lease_behind_while_a_job_runs(desk, folder):
    desk.admit("t")
    work = desk.spawn("work")
    desk.running("t")
    until(lambda: states(desk) == ["live"])
    (first,) = (folder / "leases").glob("x-*")
    children = psutil.Process(work.pid).children()
    (keeper,) = (each for each in children if any(file.path == str(first) for file in each.open_files()))

    keeper.kill()

    until(lambda: set((folder / "leases").glob("x-*")) - {first} and states(desk) == ["live"])
    assert not first.exists()
