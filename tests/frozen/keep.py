"""Writing format-N/ for the format in force, with this machine's names taken out."""

import getpass
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from wipgate.adapters import Gate
from wipgate.adapters._cli.main import main

from . import HERE, kept, package, schemas, story
from .story import START
from support import ROOT
from support.mirroring import Forge
from support.postgres import running_postgres, schema_of
from support.programs import require
from support.servers import Server

WORDING = {"obstacles": "detail", "notes": "detail", "unresolved": "detail", "offers": "text"}
HOOK = 'case "$WIPGATE_REPOSITORY" in */slow) exit 75;; */private) exit 77;; */broken) exit 1;; esac'


class Clock:
    """A second passes each time that it is read."""

    def __init__(self):
        self.now = START - timedelta(hours=2)

    def __call__(self):
        self.now += timedelta(seconds=1)
        return self.now


def keep():
    (version,) = {module.FORMAT_VERSION for module in package.modules() if hasattr(module, "FORMAT_VERSION")}
    if (home := HERE / f"format-{version}").exists():
        sys.exit(f"{home.name} is kept already, and never changes. Raise FORMAT_VERSION for a new one.")
    with running_postgres() as postgres, kept.scratch() as work:
        draft = work / "draft"
        _freshness(draft / "freshness")
        _sqlite(work, draft / "sqlite")
        (draft / "postgres.sql").write_text(_postgres(work, postgres))
        with closing(sqlite3.connect(f"file:{next(draft.glob('sqlite/*.*'))}?immutable=1", uri=True)) as database:
            tasks = [package.named("unseal")(text) for (text,) in database.execute("SELECT record FROM tasks")]
        (draft / "tasks.jsonl").write_text("".join(f"{json.dumps(task)}\n" for task in tasks))
        for kind in kept.KINDS:
            with kept.scratch():
                store = kept.open_copy(draft, kind, postgres)
                answers = {question: kept.ask(store, question) for question in _questions(tasks)}
            _drop_wording(answers)
            (draft / f"{kind}-answers.json").write_text(schemas.text(answers) + "\n")
        ours = [work.parent / work.name[:3], ROOT, os.uname().nodename, getpass.getuser()]
        pattern = "|".join([re.escape(str(ours[0])), *(rf"\b{re.escape(str(each))}\b" for each in ours[1:])])
        for file in filter(Path.is_file, draft.rglob("*")):
            found = re.search(f".{{0,80}}({pattern})".encode(), file.read_bytes())
            assert not found, f"{file.name} names this machine: {found[0]}"
        shutil.copytree(draft, home)


def _questions(tasks):
    now = f"--now {(START + timedelta(minutes=10)).isoformat()}"
    yield from ("check", "history", f"status {now}", f"ready --limit 50 {now}", "freshness receipts")
    yield f"freshness coverage --offline {now}"
    yield from (f"capacity {task['name']} {now}" for task in tasks)
    yield from ("log --limit 1000", f"show merged {now}", f"show working {now}")
    newer = [task["name"] for task in tasks if task.keys() & {"issue", "landing"} or task["name"] == "heard"]
    yield from (f"show {name} {now}" for name in newer if name != "merged")
    # The hold on all tasks hides their other reasons.
    yield from ("resume", f"workflow-readiness --limit 50 {now}")
    yield from (f"explain {name} {now}" for name in newer)


def _drop_wording(value, within=None):
    """Sentences that are put together for an answer may change in any release."""
    if isinstance(value, list):
        for each in value:
            _drop_wording(each, within)
    elif isinstance(value, dict):
        value.pop(WORDING.get(within), None)
        for key, each in value.items():
            _drop_wording(each, key)


@contextmanager
def _telling(store):
    clock, open_store = Clock(), package.named("open_store")
    with ExitStack() as stack:
        for module in package.modules():
            if vars(module).get("open_store") is open_store:
                stack.enter_context(mock.patch.object(module, "open_store", lambda where, _: open_store(where, clock)))
        stack.enter_context(mock.patch.object(tempfile, "tempdir", os.getcwd()))
        story.tell(store, clock, lambda *words: main(["--store", store, *words]))
        yield


def _neutral(value, work, place):
    if isinstance(value, dict):
        return {key: _neutral(each, work, place) for key, each in value.items()}
    if isinstance(value, list):
        return [_neutral(each, work, place) for each in value]
    if not isinstance(value, str):
        return value
    if value.startswith('{"'):
        return package.named("encode")(_neutral(package.named("unseal")(value), work, place))
    if value.split(" ")[0] == os.uname().nodename:
        return "factory.example"
    if value.endswith(f"@{os.uname().nodename}"):
        return f"{_neutral(value.partition('@')[0], work, place)}@factory.example"
    return "foreman" if value == getpass.getuser() else value.replace(f"{work}/", place)


def _neutralize(connection, work, mark):
    for table, column in (
        ("tasks", "record"),
        ("notes", "record"),
        ("runs", "process"),
        ("revisions", "document"),
        ("events", "record"),
        ("texts", "record"),
    ):
        # The configured receipts and mirror must be found beside any copy, so their paths become relative.
        place = "" if table == "revisions" else "/nonexistent/factory/"
        for (text,) in connection.execute(f"SELECT {column} FROM {table}").fetchall():
            change = f"UPDATE {table} SET {column} = {mark} WHERE {column} = {mark}"
            connection.execute(change, (_neutral(text, work, place), text))
    connection.commit()


def _sqlite(work, home):
    with _telling(str(work / "store")), Gate.open(work / "store") as gate:
        assert gate.check()
    (file,) = (each for each in (work / "store").iterdir() if each.is_file() and each.read_bytes()[:6] == b"SQLite")
    with closing(sqlite3.connect(file)) as database:
        _neutralize(database, work, "?")
        database.execute("VACUUM")
    home.mkdir()
    for each in (work / "store").iterdir():
        if each.is_file() and each.stat().st_size:
            shutil.copy(each, home)


def _postgres(work, postgres):
    store = postgres.new_store()
    with _telling(store), kept.connected(store) as connection:
        _neutralize(connection, work, "%s")
        connection.execute("DELETE FROM absences")
        connection.execute("INSERT INTO absences SELECT lease, %s FROM runs WHERE ended_at IS NULL", [START])
    program = Path(require("pg_ctl")).resolve().with_name("pg_dump")
    options = ["--column-inserts", "--no-owner", "--no-privileges", f"--schema={schema_of(store)}"]
    dump = subprocess.check_output([program, *options, store.partition("?")[0]], text=True)
    skipped = ("--", "\\", "SET ", "SELECT pg_catalog", "CREATE SCHEMA")
    lines = [line for line in dump.splitlines() if line and not line.startswith(skipped)]
    return "\n".join(lines).replace(f"{schema_of(store)}.", "") + "\n"


def _freshness(home):
    """Two fires into a real mirror, from a stand-in forge. They are dated back to the day of the story."""
    os.environ["no_proxy"] = "127.0.0.1"
    shift = START - datetime.now(UTC)
    with ExitStack() as stack:
        forge = Forge(lambda *behaviours: stack.enter_context(Server(behaviours)), Path("forge.git").absolute())
        forge.push("api", "web", "slow", "private", "broken")
        forge.heads["acme/empty"] = None
        for _ in range(2):
            options = "--limit 6 --max-seconds 240 --forge-owner acme --mirror mirror --definition-id index"
            where = ["--receipts-path", "receipts.jsonl", "--forge-base", forge.url]
            main(["--store", "none", "freshness", "run", *options.split(), *where, "--", "sh", "-c", HOOK])
    (home / "mirror").mkdir(parents=True)
    shutil.copy("mirror/.wipgate-mirror.json", home / "mirror")
    for name in ("receipts.jsonl", "receipts.jsonl.fires"):
        times = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+\+00:00")
        text = times.sub(lambda time: (datetime.fromisoformat(time[0]) + shift).isoformat(), Path(name).read_text())
        (home / name).write_text(text)
