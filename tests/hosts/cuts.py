"""What the manual promises of a host that is cut off from PostgreSQL. All times are the defaults."""

import fcntl
import itertools
import json
import random
import shlex
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

import pytest

from wipgate.adapters._store.protocol import LOCK_WAIT_SECONDS_MAX
from wipgate.policy._leases import GRACE_SECONDS

from hosts.network import CUTS, NETWORK, Host, must, require_own_network
from support import agent
from support.ci import colour
from support.foremen import HOLD
from support.landings import Folder, Project
from support.pools import Wrappers, states
from support.postgres import running_postgres, schema_of
from support.shift import audit
from support.witnesses import SIGN_IN, judge_records, read_records

IN_FLIGHT, JOBS = 3, 2
# A task of `desk.admit` runs until it is released. Any other takes as long as its brief says.
WORKER = f'{SIGN_IN}[ -p "$DESK/$WIPGATE_TASK.fifo" ] || exec sleep "$(cat "$WIPGATE_JOB_DIR/brief")"; {HOLD}'
MERGED, LOST = ("merged", None), ("stuck", "worker_lost")


def until(condition, seconds=60):
    """Gives the seconds that it took."""
    began = time.monotonic()
    while not condition():
        assert time.monotonic() < began + seconds, "it never came true"
        time.sleep(0.1)
    return time.monotonic() - began


@pytest.fixture(scope="module")
def postgres():
    require_own_network()
    must("ip", "link", "set", "dev", "lo", "up")
    with running_postgres(network=NETWORK) as server:
        yield server


@pytest.fixture
def store(postgres):
    return postgres.new_store(grace_seconds=GRACE_SECONDS)


class Site:
    """Two hosts, `east` and `west`. This process is the operator, on the server's."""

    def __init__(self, desk, store, east, west):
        self.desk, self.gate, self._store, self.east, self.west = desk, desk.gate, store, east, west
        self._numbers = itertools.count()
        (desk.folder / "present").mkdir()
        desk.configure(IN_FLIGHT)

    def url(self, host):
        return self._store.replace("127.0.0.1", host.server)

    def spawn(self, host, *arguments, script):
        (own := self.desk.folder / host.name).mkdir(exist_ok=True)
        variables = {"WIPGATE_STORE": self.url(host), "FOREMAN": host.name, "TMPDIR": str(own)}
        return self.desk.spawn(*arguments, script=script, before=host.enter, **variables)

    def work(self, host, *options):
        return self.spawn(host, "work", "--jobs", JOBS, "--close-on", "exit", *options, script=WORKER)

    def hold(self, host, *tasks, options=()):
        """Starts a `work` there, and returns once it runs these."""
        self.desk.admit(*tasks)
        work = self.work(host, *options)
        until(lambda: all(map(self.desk.pids, tasks)))
        return work

    def admit(self, count, seconds=0.2):
        names = [f"short-{next(self._numbers)}" for _ in range(count)]
        for name in names:
            self.gate.admit(name, repository="acme/api", brief=str(seconds))
        return names

    def are(self, state, *tasks):
        return all(self.desk.state(task) == state for task in tasks)

    def alive(self, task):
        """The hosts on which a worker of this task lives now."""
        found = []
        for path in (self.desk.folder / "present").glob(f"{task},*"):
            with suppress(FileNotFoundError), path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    found.append(path.name.rpartition(",")[2].partition("@")[0])
        return sorted(found)

    def ran_on(self, *tasks):
        return [me.foreman for me, *_ in read_records(self.desk) if me.task in tasks]

    def judge_workers(self):
        return judge_records(read_records(self.desk), in_flight=IN_FLIGHT, in_repository=IN_FLIGHT, jobs=JOBS)

    def judge_store(self):
        assert not any(self.gate.status().tasks.states.values())
        audit(self.gate, datetime.now(UTC))
        events = self.gate.events(after=0, limit=10_000).events
        assert [each.seq for each in events] == list(range(1, len(events) + 1))
        return events


@pytest.fixture
def site(desk, store):
    with closing(Host("east", 0)) as east, closing(Host("west", 1)) as west:
        yield Site(desk, store, east, west)


@pytest.mark.parametrize("how", CUTS)
def test_jobs_outlast_a_cut_and_nobody_takes_them_over(site, desk, how):
    work = site.hold(site.east, "ending", "lasting")
    site.work(site.west)
    assert site.are(("running", None), "ending", "lasting")

    with site.east.cut_off(how):
        noticed = until(lambda: site.are(LOST, "ending", "lasting"))
        desk.release("ending")
        # The one free slot serves the other host, for longer than any grace.
        others = site.admit(GRACE_SECONDS + 5, seconds=1)
        until(lambda: site.are(MERGED, others[-1]))
        assert site.are(LOST, "ending", "lasting")
        assert (site.alive("ending"), site.alive("lasting")) == ([], ["east"])

    back = until(lambda: site.are(MERGED, "ending") and site.are(("running", None), "lasting"))
    desk.release("lasting")
    later = site.admit(9, seconds=1)
    until(lambda: site.are(MERGED, "lasting", *later))

    print(f"{how}: shown as lost after {noticed:.1f} s, and all was well {back:.1f} s after the link came back")
    assert [desk.outcomes(task) for task in ("ending", "lasting")] == [["succeeded"]] * 2
    assert (site.ran_on("ending", "lasting"), set(site.ran_on(*others))) == (["east"] * 2, {"west"})
    assert ("east" in site.ran_on(*later), work.poll()) == (True, None)
    assert site.judge_workers() == IN_FLIGHT
    site.judge_store()


@pytest.mark.parametrize("how", CUTS)
def test_a_run_is_ended_before_its_slot_goes_to_the_other_host(site, desk, store, how):
    def start(host, script):
        script = f'exec 9> "$DESK/slot"; flock -n 9 || exit 9; echo "$WIPGATE_RUN $$"; {script}'
        return wrappers.ci("--store", site.url(host), "--lane", "main", script=script, before=host.enter)

    with closing(Wrappers()) as wrappers:
        holder = start(site.east, 'trap "" TERM; exec cat').runs()
        waiter = start(site.west, "exec cat").waits("lane_busy")

        with site.east.cut_off(how):
            began = time.monotonic()
            must("flock", desk.folder / "slot", "true", timeout=60)
            ended = time.monotonic() - began
            waiter.runs()
            granted = time.monotonic() - began
            status, said = holder.ends()

        waiter.finish()
        start(site.east, "exec cat").runs().finish()

    print(f"{how}: the command was ended after {ended:.1f} s, and its slot granted after {granted:.1f} s")
    assert ended < GRACE_SECONDS < granted
    assert (status, "(lost)" in said, states(store)) == (137, True, ["lost", "succeeded", "succeeded"])


def test_a_host_that_is_cut_off_keeps_the_time_limit(site, desk):
    site.hold(site.east, "t", options=("--max-seconds", 5))
    site.work(site.west)

    with site.east.cut_off():
        until(lambda: not site.alive("t"), 7)
        until(lambda: site.are(LOST, "t"))
        assert site.ran_on("t") == ["east"]

    until(lambda: len(desk.pids("t")) == 2)
    desk.release("t")
    until(lambda: site.are(MERGED, "t"))
    assert desk.outcomes("t") == ["timed_out", "succeeded"]
    site.judge_workers()
    site.judge_store()


def test_a_job_whose_commit_got_no_answer_is_run_after_a_long_cut(site, desk, postgres, store):
    (task,) = site.admit(1)
    schema = schema_of(store)
    postgres.sql(
        f"""CREATE FUNCTION {schema}.linger() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON {schema}.attended INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION {schema}.linger()"""
    )
    work = site.work(site.east)
    until(lambda: postgres.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))

    with site.east.cut_off():
        until(lambda: "Trying on" in work.output(), 2 * LOCK_WAIT_SECONDS_MAX)
        assert (site.are(LOST, task), site.ran_on(task)) == (True, [])

    until(lambda: site.are(MERGED, task), 30)
    assert (desk.outcomes(task), site.ran_on(task)) == (["succeeded"], ["east"])
    site.judge_store()


def test_a_task_that_is_abandoned_during_a_cut_keeps_its_slot_until_its_job_is_stopped(site, desk):
    desk.configure(in_flight=1)
    site.hold(site.east, "t")
    site.work(site.west)
    (waiting,) = site.admit(1)

    with site.east.cut_off():
        until(lambda: site.are(LOST, "t"))
        site.gate.close_task("t", outcome="abandoned")
        assert site.gate.next().must_wait

    until(lambda: site.are(MERGED, waiting))
    assert (desk.outcomes("t"), site.judge_workers()) == (["cancelled"], 1)
    site.judge_store()


def test_the_job_of_a_dead_host_is_taken_over_once_it_is_given_up(site, desk, cli):
    site.hold(site.east, "t")
    site.work(site.west)

    with site.east.cut_off():
        site.east.close()
    until(lambda: site.are(LOST, "t"))
    (other,) = site.admit(1)
    until(lambda: site.are(MERGED, other))
    assert site.ran_on("t") == ["east"]
    site.gate.give_up(site.gate.show("t").jobs[0].dispatch)

    until(lambda: len(desk.pids("t")) == 2)
    desk.release("t")
    until(lambda: site.are(MERGED, "t"))
    assert (desk.outcomes("t"), site.ran_on("t")) == (["lost", "succeeded"], ["east", "west"])
    site.judge_workers()
    site.judge_store()


def test_a_job_that_is_given_up_wrongly_runs_twice_until_its_host_is_back(site, desk):
    site.hold(site.east, "t")
    site.work(site.west)

    with site.east.cut_off():
        until(lambda: site.are(LOST, "t"))
        site.gate.give_up(site.gate.show("t").jobs[0].dispatch)
        until(lambda: len(desk.pids("t")) == 2)

    until(lambda: site.alive("t") == ["west"])
    desk.release("t")
    until(lambda: site.are(MERGED, "t"))
    assert desk.outcomes("t") == ["lost", "succeeded"]
    with pytest.raises(AssertionError, match="twice at once"):
        site.judge_workers()
    site.judge_store()


def test_a_task_that_is_begun_on_one_host_is_repaired_on_the_other(site, desk, tmp_path):
    """They share only the store and the forge, which is plain git. The first comes back to clear its workspace away."""
    project = Project("git", Folder(tmp_path / "forge"), tmp_path, site.gate)

    def work(host):
        forge = ["--forge-base", project.server.url, "--forge", "git", "--sync-seconds", 1]
        where = ["--workspace", "--workspace-root", tmp_path / host.name]
        script = f'uname -n >> "$DESK/hosts"; exec {shlex.join(agent.command(tmp_path / "runs"))}'
        return site.spawn(host, "work", *forge, *where, script=script)

    def workspaces(host):
        return list((tmp_path / host.name).glob("*/tasks/*/files"))

    project.admit("t", colour("red"))
    first = work(site.east)
    until(lambda: (seen := site.gate.show("t").landing) and seen.status == "awaiting_review")
    begun, (left,) = project.head("wipgate/t"), workspaces(site.east)
    (left / "notes").write_text("Only east has these.")

    with site.east.cut_off():
        project.push(colour("blue"))
        project.configure(merge="green")
        work(site.west)
        until(lambda: site.are(MERGED, "t") and not workspaces(site.west), 180)

    until(lambda: not workspaces(site.east) and site.gate.show("t").kept, 120)
    assert (desk.lines("hosts"), desk.outcomes("t"), first.poll()) == (["east", "west"], ["succeeded"] * 2, None)
    assert "colours.py" in project.runs()[1]
    assert sorted(project.text("colours.py").splitlines()) == ["ALL = []", "ALL.append('blue')", "ALL.append('red')"]
    assert project.mirror.git("merge-base", begun, "main") == begun
    (kept,) = site.gate.show("t").kept
    project.mirror.git(*shlex.split(kept.command)[1:])
    assert (kept.host, project.mirror.git("show", "FETCH_HEAD:notes")) == ("east", "Only east has these.")
    site.judge_store()


def test_links_that_keep_failing_under_a_backlog_lose_nothing(site, desk):
    """The cuts fall wherever a host happens to be, also inside its writes."""
    chance, tasks = random.Random(0), []
    works = [site.work(host) for host in (site.east, site.west)]
    follower = site.spawn(site.east, "log", "--follow", "--json", "--after", 0, script=None)

    for how, seconds in zip(itertools.cycle(CUTS), [1, 3, 6, 9, 13, 16, 22, 12]):
        tasks += site.admit(30, seconds=0.1)
        until(partial(site.ran_on, tasks[-25]))
        with chance.choice([site.east, site.west]).cut_off(how):
            time.sleep(seconds)
    until(lambda: not any(site.gate.status().tasks.states.values()))

    assert [each.poll() for each in (*works, follower)] == [None] * 3
    assert {task: desk.outcomes(task) for task in tasks} == {task: ["succeeded"] for task in tasks}
    assert (len(site.ran_on(*tasks)), set(site.ran_on(*tasks))) == (len(tasks), {"east", "west"})
    assert site.judge_workers() == IN_FLIGHT
    numbers = [each.seq for each in site.judge_store()]
    until(lambda: follower.output().count('"seq"') >= len(numbers))
    assert [json.loads(line)["seq"] for line in follower.output().splitlines() if line.startswith("{")] == numbers
