"""To the present format, with stores and processes of the real releases 1.0.0 and 1.1.0."""

import json
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest

from wipgate.adapters import Gate, Pools, StoreError
from wipgate.adapters._store import tasks
from wipgate.adapters._store.location import open_store
from wipgate.adapters._store.protocol import FORMAT_VERSION

from frozen import kept
from support import PYTHON, WIPGATE, run
from support.pgbouncer import running_pgbouncer
from support.pools import Wrappers, gone, states, until
from support.postgres import PASSWORD, schema_of
from support.retelling import recorded, retold

API = "acme/api"
from_format_1 = pytest.mark.parametrize("release", [1], indirect=True)
from_format_2 = pytest.mark.parametrize("release", [2], indirect=True)

# The release's own story, which uses every field of a record, and then its answers.
STORY = """
import json, sys
from datetime import UTC, datetime
from frozen import keep, kept
store = sys.argv[1]
with keep._telling(store):
    pass
kept.ask(store, "resume")
now = f"--now {datetime.now(UTC).isoformat()}"
questions = ["check", "history", f"status {now}", f"ready --limit 50 {now}"]
if sys.argv[2] == "2":
    questions += ["log --limit 1000", f"show merged {now}", f"show working {now}"]
questions += [f"capacity {task} {now}" for task in ("merged", "again", "phased", "working", "hotfix", "paused")]
json.dump({each: kept.ask(store, each) for each in questions}, open("answers.json", "w"))
"""

# The one slot is taken by `first`. So many closed tasks follow as the second argument says.
SMALL = """
import sys
from attrs import evolve
from wipgate.adapters import Gate
from wipgate.adapters._store import tasks
from support import limits
with Gate.open(sys.argv[1]) as gate:
    gate.configure(limits(1, 1))
    for name in ("done", "first"):
        with gate.dispatch(name, repository="acme/api"):
            pass
        if name == "done":
            gate.close_task(name, outcome="merged")
    gate.admit("later", repository="acme/api", after=["first"])
    with gate._store.write() as transaction:
        done, put = tasks.find(transaction, "done"), getattr(tasks, "put", None) or tasks.save
        for number in range(int(sys.argv[2])):
            jobs = (evolve(done.dispatches[0], id=f"d-{number}"),)
            put(transaction, None, evolve(done, name=f"done-{number}", dispatches=jobs))
"""
EVENTS_OF_SMALL = 8

# 1.1.0 padded a record of more than 8 KiB, and kept the sum of each budget's window.
LONG = """
import sys
from wipgate.adapters import Gate
from support import limits
with Gate.open(sys.argv[1]) as gate:
    gate.configure(limits(task_budgets=[{"cost": 71, "per": "1h", "estimate": 1}]))
    for number in range(70):
        further = {"role": "developer", "fix_round": number} if number else {}
        gate.settle(gate.start("long", repository="acme/api", **further).dispatch, "applied")
"""

# 1.1.0 kept the priority that `base` and `middle` inherit in its indexes.
HURRIED = """
import sys
from wipgate.adapters import Gate
from support import limits
with Gate.open(sys.argv[1]) as gate:
    gate.configure(limits(worker_kinds=[{"name": "quick"}, {"name": "deep"}]))
    gate.admit("other", repository="acme/api", priority=5)
    gate.admit("base", repository="acme/api", exclude_kinds=["deep"])
    gate.admit("middle", repository="acme/api", after=["base"])
    gate.admit("urgent", repository="acme/api", after=["middle"], priority=9)
"""

DYING = """
import os, signal, sys
from wipgate.adapters import Gate
from wipgate.adapters._store import migration
fill, left = migration.fill_new_tables, int(sys.argv[1])

class Dying:
    def __init__(self, transaction):
        self.transaction = transaction
    def __getattr__(self, name):
        return getattr(self.transaction, name)
    def execute(self, *statement):
        global left
        if (left := left - 1) < 0:
            self.die()
        self.transaction.execute(*statement)
    def die(self):
        self.transaction.query("SELECT 1")
        os.kill(os.getpid(), signal.SIGKILL)

migration.fill_new_tables = lambda transaction, old: (fill(Dying(transaction), old), Dying(transaction).die())
Gate.open().close_task("first", outcome="merged")
"""

OPEN_GATE = """
import sys
from wipgate.adapters import Gate, WipgateError
with Gate.open() as gate:
    for line in sys.stdin:
        try:
            eval(line)
            print("done", flush=True)
        except WipgateError as error:
            print(error.code, flush=True)
"""


def format_of(store):
    if "://" in store:
        with kept.connected(store) as connection:
            return connection.execute("SELECT version FROM format").fetchone()[0]
    with closing(sqlite3.connect(f"{store}/wipgate.sqlite3")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def log_of(store):
    with Gate.open(store) as gate:
        return list(gate.events(after=0, limit=100_000))


@contextmanager
def process(*command):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as started:
        try:
            yield started
        finally:
            started.kill()


def test_the_answers_are_the_same_before_and_after(release, store, tmp_path, cli):
    release.python(STORY, store, release.format, cwd=tmp_path)
    then = json.loads((tmp_path / "answers.json").read_text())
    if release.format > 1:
        assert list(kept.differences(then, {question: kept.ask(store, question) for question in then})) == []
    assert format_of(store) == release.format

    assert cli("store", "migrate").status == 0
    assert format_of(store) == FORMAT_VERSION
    assert list(kept.differences(then, {question: kept.ask(store, question) for question in then})) == []
    log = log_of(store)
    assert {each.actor is None for each in log} == {release.format == 1}
    rebuilt = [each.at for each in log if each.actor is None]
    assert rebuilt == sorted(rebuilt)
    with closing(open_store(store, None)) as opened, opened.read() as transaction:
        for name, *_, record in tasks.all_rows(transaction):
            told = [each for each in log if each.task == name]
            assert retold(told, log[-1].at) == recorded(tasks.read(name, record), log[-1].at)


@from_format_2
def test_a_padded_record_and_the_budgets_read_as_they_are_and_work_goes_on(release, store, gate):
    release.python(LONG, store)
    with gate._store.read() as transaction:
        assert transaction.query(*tasks.by_name("long"))[0][1].endswith(" ")
    assert [job.fix_round for job in gate.show("long").jobs] == list(range(70))
    assert (gate.status().budgets[0].used, bool(gate.check()), format_of(store)) == (70, True, 2)

    assert gate.start("long", role="developer", fix_round=70)
    assert gate.start("new", repository=API).reason == "budget_exhausted"
    assert (gate.status().budgets[0].used, bool(gate.check()), format_of(store)) == (71, True, FORMAT_VERSION)
    for table in ("counts", "tallies"):
        with pytest.raises(StoreError), gate._store.read() as transaction:
            transaction.query(f"SELECT 1 FROM {table}")


@from_format_2
def test_a_priority_that_was_inherited_still_ends_with_its_cause(release, store, gate, tmp_path, cli):
    release.python(HURRIED, store)
    assert (bool(gate.check()), gate.queue().jobs[0].task) == (True, "base")
    assert cli("store", "copy", store, tmp_path / "copy").status == 0
    with Gate.open(tmp_path / "copy") as copy:
        for each in (gate, copy):
            each.close_task("urgent", outcome="abandoned")
            assert (each.next().task, bool(each.check())) == ("other", True)


@from_format_2
def test_a_copy_is_migrated_and_its_original_is_not(release, store, tmp_path, postgres, cli):
    release.python(SMALL, store, 0)
    for place in (str(tmp_path / "copy"), postgres.new_store()):
        assert cli("store", "copy", store, place).status == 0
        assert (format_of(store), format_of(place), log_of(place)) == (2, FORMAT_VERSION, log_of(store))


@pytest.mark.long
@from_format_1
def test_a_kill_during_the_migration_of_a_large_store_loses_nothing(release, store):
    release.python(SMALL, store, 500)
    for rows in (1000, 10**9):
        assert run(PYTHON, "-c", DYING, rows).status == -signal.SIGKILL
        assert format_of(store) == 1
    assert run(*release.before, WIPGATE, "check", "--json").json["tasks"] == 503
    with Gate.open(store) as gate:
        gate.close_task("first", outcome="merged")
        assert gate.check()
    log = log_of(store)
    assert [each.seq for each in log] == list(range(1, 2 + EVENTS_OF_SMALL + 4 * 500))
    assert (format_of(store), log[-1].kind, log[-1].task) == (FORMAT_VERSION, "closed", "first")


def test_an_open_gate_and_a_waiter_of_the_release_fail_from_then_on(release, store, gate):
    release.python(SMALL, store, 0)
    waiting = (WIPGATE, "start", "second", "--repo", API, "--wait")
    with process(*release.before, PYTHON, "-c", OPEN_GATE) as old, process(*release.before, *waiting) as waiter:

        def answer(call):
            old.stdin.write(f"gate.{call}\n")
            return old.stdout.readline().strip()

        assert (answer("status()"), answer("hold('later', reason='Wait.')")) == ("done", "done")
        assert "wait" in waiter.stderr.readline()
        gate.close_task("first", outcome="merged")
        log = log_of(store)
        for call in (
            f"start('third', repository='{API}')",
            "resume('later')",
            "hold(reason='Freeze.')",
            "close_task('later', outcome='abandoned')",
            f"settle('{gate.show('first').jobs[0].dispatch}', 'applied')",
            "configure({}, allow_removal=True)",
            f"capacity('third', repository='{API}')",
        ):
            assert answer(call) == "store_too_new", call
        assert waiter.wait(30) == 1
        assert "newer" in waiter.stderr.read()
    assert (log_of(store), gate.check().tasks, bool(gate.check())) == (log, 4, True)


def refusal_of(write):
    with pytest.raises(StoreError) as raised:
        write()
    assert raised.value.code == "store_in_use"
    return str(raised.value)


def test_no_migration_happens_while_runs_of_the_release_hold_or_wait(release, store, gate):
    release.python(SMALL, store, 0)
    with closing(Wrappers()) as wrappers, Pools.open(store) as pools:
        holder = wrappers.ci(before=release.before).runs()
        until(lambda: "(process" in refusal_of(lambda: gate.hold(reason="Freeze.")))
        waiter = wrappers.ci(before=release.before)
        assert "must wait" in waiter.process.stderr.readline()
        for write in (lambda: gate.hold(reason="Freeze."), lambda: pools.slot("ci", repository=API).__enter__()):
            assert f"r-1 of {API} in the pool ci (process {holder.command}), the run r-2 of" in refusal_of(write)
        assert format_of(store) == release.format
        holder.finish()
        waiter.runs().finish()
    gate.hold(reason="Freeze.")
    assert (format_of(store), states(store)) == (FORMAT_VERSION, ["succeeded", "succeeded"])


@contextmanager
def old_work(release, store, gate, tmp_path):
    """Gives it, and the process of its one job. That ends when the file `go` is there."""
    release.python(SMALL, store, 0)
    assert run(*release.before, WIPGATE, "close", "first", "--outcome", "merged").status == 0
    script = 'echo $$ > "$0/draft"; mv "$0/draft" "$0/pid"; until [ -e "$0/go" ]; do sleep 0.02; done'
    try:
        with process(*release.before, WIPGATE, "work", "--", "sh", "-c", script, tmp_path) as work:
            until((tmp_path / "pid").exists)
            pid = int((tmp_path / "pid").read_text())
            until(lambda: f"(process {pid})" in refusal_of(lambda: gate.hold(reason="Freeze.")))
            yield work, pid
    finally:
        (tmp_path / "go").touch()


@from_format_2
def test_a_job_of_the_release_is_named_and_may_finish(release, store, gate, tmp_path):
    with old_work(release, store, gate, tmp_path) as (work, _):
        (job,) = gate.show("later").jobs
        assert f"the job {job.dispatch} of later" in refusal_of(gate.next)
        work.terminate()
        (tmp_path / "go").touch()
        work.wait(30)
    assert format_of(store) == 2
    gate.hold(reason="Freeze.")
    assert (format_of(store), gate.show("later").jobs[0].outcome) == (FORMAT_VERSION, "succeeded")


@from_format_2
def test_a_dead_job_of_the_release_holds_up_no_migration(release, store, gate, tmp_path, cli):
    with old_work(release, store, gate, tmp_path) as (work, pid):
        wrapper = psutil.Process(pid).parent()
        work.kill()
        work.wait(30)
        wrapper.kill()
        (tmp_path / "go").touch()
        until(lambda: gone(pid) and gone(wrapper.pid))
    until(lambda: cli("store", "migrate").status == 0)
    assert (gate.show("later").jobs[0].outcome, bool(gate.check())) == ("lost", True)


@from_format_2
def test_an_idle_work_of_the_release_stops_at_the_new_format(release, store, gate):
    release.python(SMALL, store, 0)
    with process(*release.before, WIPGATE, "work", "--", "true") as work:
        until(lambda: psutil.Process(work.pid).children())
        gate.close_task("first", outcome="merged")
        assert work.wait(30) == 1
        said = work.stderr.read()
    assert ("newer wipgate" in said, "Traceback" in said, gate.show("later").jobs) == (True, False, ())


def role_on(postgres, store, name, rights, option=""):
    """The store's URL for a new role."""
    schema = schema_of(store)
    role = f'"{name}-{schema}"'
    postgres.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    postgres.sql(f"GRANT USAGE ON SCHEMA {schema} TO {role}")
    postgres.sql(f"GRANT {rights} ON ALL TABLES IN SCHEMA {schema} TO {role} {option}")
    return store.replace("foreman", f"{name}-{schema}")


@pytest.mark.parametrize("migrator", ["foreman", "admin"])
def test_only_an_owner_migrates_and_the_grants_are_kept(release, postgres, cli, migrator):
    release.python(SMALL, store := postgres.new_store(), 0)
    writer = role_on(postgres, store, "Writer", "SELECT, INSERT, UPDATE, DELETE")
    reader = role_on(postgres, store, "Reader", "SELECT", "WITH GRANT OPTION")
    for words in (["hold", "--reason", "Freeze."], ["store", "migrate"]):
        ran = cli("--json", "--store", writer, *words)
        assert (ran.status, ran.json["error"]["code"]) == (1, "store_needs_migration")
        assert "As the role foreman, run: wipgate store migrate" in ran.json["error"]["message"]
    assert format_of(store) == release.format

    for _ in range(2):
        ran = cli("store", "migrate", "--json", "--store", store.replace("foreman", migrator))
        assert ran.json["format"] == FORMAT_VERSION
    log = log_of(reader)
    rights = """SELECT DISTINCT relowner::regrole::text, ARRAY(SELECT unnest(relacl)::text ORDER BY 1) FROM pg_class
        WHERE relnamespace = %s::regnamespace AND relkind = 'r'"""
    assert [owner for owner, _ in postgres.sql(rights, schema_of(store))] == ["foreman"]
    with Gate.open(writer) as gate:
        gate.close_task("first", outcome="merged")
        assert gate.start("later")
    assert log_of(reader)[: len(log)] == log
    with Gate.open(reader) as gate, pytest.raises(StoreError):
        gate.hold(reason="Freeze.")


@from_format_1
@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_behind_a_pooler_several_may_write_first(release, postgres, mode):
    release.python(SMALL, store := postgres.new_store(), 100)
    with running_pgbouncer(postgres, mode) as pooled:

        def hold(name):
            with Gate.open(pooled(store)) as gate:
                gate.hold("first", reason="Wait.", name=name)

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(hold, "abcd"))
    now = log_of(store)
    assert sorted(each.detail["name"] for each in now[-4:]) == list("abcd")
    assert len(now) == EVENTS_OF_SMALL + 4 * 100 + 4


def test_a_migration_may_take_longer_than_a_statements_limit(release, postgres, cli):
    release.python(SMALL, store := postgres.new_store(), 0)
    schema = schema_of(store)
    owner = role_on(postgres, store, "Hasty", "SELECT")
    postgres.sql(f"""GRANT foreman TO "Hasty-{schema}"; ALTER ROLE "Hasty-{schema}" SET statement_timeout = '300ms';
        CREATE FUNCTION {schema}.slow() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(0.4); RETURN NEW; END';
        CREATE TRIGGER slow BEFORE UPDATE ON {schema}.format FOR EACH ROW EXECUTE FUNCTION {schema}.slow()""")
    assert cli("store", "migrate", "--store", owner).status == 0
    assert format_of(store) == FORMAT_VERSION
