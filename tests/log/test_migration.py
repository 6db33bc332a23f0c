"""From format 1 to format 2, with stores and processes of the real release 1.0.0."""

import json
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest

from wipgate.adapters import Gate, MustWait, Pools, StoreError
from wipgate.adapters._store import tasks
from wipgate.adapters._store.location import open_store

from frozen import kept
from support import PYTHON, WIPGATE, run
from support.pgbouncer import running_pgbouncer
from support.pools import Wrappers, states, until_noted
from support.postgres import PASSWORD, schema_of
from support.retelling import recorded, retold

API = "acme/api"

# The release's own story, which uses every field of a record, and then its answers.
STORY = """
import json, sys
from datetime import UTC, datetime
from frozen import kept, story
store = sys.argv[1]
story.tell(store, None, lambda *words: kept.main(["--store", store, *words]))
kept.ask(store, "resume")
now = f"--now {datetime.now(UTC).isoformat()}"
questions = ["check", "history", f"status {now}", f"ready --limit 50 {now}"]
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
        done = tasks.find(transaction, "done")
        for number in range(int(sys.argv[2])):
            jobs = (evolve(done.dispatches[0], id=f"d-{number}"),)
            tasks.save(transaction, None, evolve(done, name=f"done-{number}", dispatches=jobs))
"""
EVENTS_OF_SMALL = 8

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

migration.fill_new_tables = lambda transaction: (fill(Dying(transaction)), Dying(transaction).die())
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
    release.python(STORY, store, cwd=tmp_path)
    then = json.loads((tmp_path / "answers.json").read_text())
    now = f"--now {datetime.now(UTC).isoformat()}"
    new = ["log --limit 1000", "log again", "log --repo acme/web", "log --after 7 --limit 3"]
    new += [f"show {task} {now}" for task in ("merged", "phased", "paused")]
    before = {question: kept.ask(store, question) for question in [*then, *new]}
    assert list(kept.differences(then, before)) == []
    assert {answer["exit"] for question, answer in before.items() if question in new} == {0}
    log = log_of(store)
    assert format_of(store) == 1

    assert cli("store", "migrate").status == 0
    assert format_of(store) == 2
    assert {question: kept.ask(store, question) for question in before} == before
    assert {each.actor for each in log} == {None}
    assert [each.at for each in log] == sorted(each.at for each in log)
    with closing(open_store(store, None)) as opened, opened.read() as transaction:
        for name, *_, record in tasks.all_rows(transaction):
            told = [each for each in log if each.task == name]
            assert retold(told, log[-1].at) == recorded(tasks.read(name, record), log[-1].at)


def test_a_copy_is_migrated_and_its_original_is_not(release, store, tmp_path, postgres, cli):
    release.python(SMALL, store, 0)
    for place in (str(tmp_path / "copy"), postgres.new_store()):
        assert cli("store", "copy", store, place).status == 0
        assert (format_of(store), format_of(place), log_of(place)) == (1, 2, log_of(store))


@pytest.mark.long
def test_a_kill_during_the_migration_of_a_large_store_loses_nothing(release, store):
    release.python(SMALL, store, 500)
    log = log_of(store)
    assert [each.seq for each in log] == list(range(1, 1 + EVENTS_OF_SMALL + 4 * 500))
    for rows in (1000, 10**9):
        assert run(PYTHON, "-c", DYING, rows).status == -signal.SIGKILL
        assert format_of(store) == 1
    assert run(*release.before, WIPGATE, "check", "--json").json["tasks"] == 503
    with Gate.open(store) as gate:
        gate.close_task("first", outcome="merged")
        assert gate.check()
    *rebuilt, last = log_of(store)
    assert (format_of(store), rebuilt, last.kind, last.seq) == (2, log, "closed", len(log) + 1)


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


def test_a_run_of_the_release_keeps_its_slot(release, store, gate):
    release.python(SMALL, store, 0)
    with closing(Wrappers()) as wrappers, Pools.open(store) as pools:
        holder = wrappers.ci(before=release.before).runs()
        until_noted(store, holder)
        waiter = wrappers.ci(before=release.before)
        assert "must wait" in waiter.process.stderr.readline()
        assert format_of(store) == 1
        gate.hold(reason="Freeze.")
        # Longer than the grace, and than the time between a holder's looks at the store.
        with pytest.raises(MustWait), pools.slot("ci", repository=API, timeout=4):
            pass
        assert (states(store)[0], holder.process.poll()) == ("running", None)
        holder.process.stdin.close()
        assert holder.ends()[0] == 0
        assert (waiter.ends()[0] != 0, waiter.process.stdout.read()) == (True, "")
        with pools.slot("ci", repository=API, timeout=30):
            assert states(store)[0] == "lost"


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
    log = log_of(reader)
    for words in (["hold", "--reason", "Freeze."], ["store", "migrate"]):
        ran = cli("--json", "--store", writer, *words)
        assert (ran.status, ran.json["error"]["code"]) == (1, "store_needs_migration")
        assert "As the role foreman, run: wipgate store migrate" in ran.json["error"]["message"]
    assert format_of(store) == 1

    for _ in range(2):
        assert cli("store", "migrate", "--json", "--store", store.replace("foreman", migrator)).json["format"] == 2
    rights = """SELECT DISTINCT relowner::regrole::text, ARRAY(SELECT unnest(relacl)::text ORDER BY 1) FROM pg_class
        WHERE relnamespace = %s::regnamespace AND relkind = 'r'"""
    assert [owner for owner, _ in postgres.sql(rights, schema_of(store))] == ["foreman"]
    with Gate.open(writer) as gate:
        gate.close_task("first", outcome="merged")
        assert gate.start("later")
    assert log_of(reader)[: len(log)] == log
    with Gate.open(reader) as gate, pytest.raises(StoreError):
        gate.hold(reason="Freeze.")


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_behind_a_pooler_several_may_write_first(release, postgres, mode):
    release.python(SMALL, store := postgres.new_store(), 100)
    log = log_of(store)
    with running_pgbouncer(postgres, mode) as pooled:
        assert log_of(pooled(store)) == log

        def hold(name):
            with Gate.open(pooled(store)) as gate:
                gate.hold("first", reason="Wait.", name=name)

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(hold, "abcd"))
    now = log_of(store)
    assert (now[:-4], sorted(each.detail["name"] for each in now[-4:])) == (log, list("abcd"))


def test_a_migration_may_take_longer_than_a_statements_limit(release, postgres, cli):
    release.python(SMALL, store := postgres.new_store(), 0)
    schema = schema_of(store)
    owner = role_on(postgres, store, "Hasty", "SELECT")
    postgres.sql(f"""GRANT foreman TO "Hasty-{schema}"; ALTER ROLE "Hasty-{schema}" SET statement_timeout = '300ms';
        CREATE FUNCTION {schema}.slow() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(0.4); RETURN NEW; END';
        CREATE TRIGGER slow BEFORE UPDATE ON {schema}.format FOR EACH ROW EXECUTE FUNCTION {schema}.slow()""")
    assert cli("store", "migrate", "--store", owner).status == 0
    assert format_of(store) == 2
