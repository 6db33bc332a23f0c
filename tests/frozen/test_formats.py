"""What a release stored opens, whole, in every later one. What a later one stored is left alone."""

import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import attrs
import pytest

from wipgate.adapters import Gate, Pools
from wipgate.adapters._store import notes
from wipgate.adapters._store.protocol import FORMAT_VERSION
from wipgate.policy import from_wire, to_wire
from wipgate.policy._alerts import Outlet, Outlets, Remembered
from wipgate.policy._wire import UNWRITTEN
from wipgate.policy.queue import Breaker
from wipgate.policy.tasks import Task

from frozen import kept, package, story
from support.mirroring import files_under, outcomes
from support.postgres import schema_of

every_format = pytest.mark.parametrize("release", kept.FORMATS, ids=lambda folder: folder.name)
NEWEST = kept.FORMATS[-1]
IS_RELEASED = len(kept.FORMATS) == FORMAT_VERSION
# The hold without a name has none, and a task's own holds are on no repository.
# A report that is handed in has no file, and gets its head when the job ends. A trial is out only while its job runs.
# Between its totals, an agent streams only tokens.
HANDED_IN = ".dispatches.attendance.handed_in"
NEVER_SET = {
    Task: {
        *(".hold.name", ".hold.repository", ".named_holds.repository", f"{HANDED_IN}.head", f"{HANDED_IN}.file.host"),
        ".dispatches.sessions.streamed.cost",
    },
    Breaker: {".trial"},
}


@pytest.fixture(params=kept.KINDS)
def kind(request):
    return request.param


@pytest.fixture
def copy_of(kind, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    postgres = request.getfixturevalue("postgres") if kind == "postgres" else None

    def open_copy(release):
        monkeypatch.setenv("WIPGATE_STORE", store := kept.open_copy(release, kind, postgres))
        return store

    return open_copy


def answers(release, kind):
    return json.loads((release / f"{kind}-answers.json").read_text())


def database(store):
    (file,) = (each for each in Path(store).iterdir() if each.is_file() and each.read_bytes()[:6] == b"SQLite")
    return closing(sqlite3.connect(file))


def tasks_of(release):
    return [json.loads(line) for line in (release / "tasks.jsonl").read_text().splitlines()]


def test_every_format_is_kept_but_that_of_the_next_release(folder):
    with Gate.open(folder) as gate:
        gate.configure({})
    with database(folder) as connection:
        ((version,),) = connection.execute("PRAGMA user_version")
    names = [f"format-{number + 1}" for number in range(version)]
    assert [each.name for each in kept.FORMATS] in (names, names[:-1])


@every_format
@pytest.mark.parametrize("migrated", [False, True])
def test_a_kept_store_answers_as_it_did(release, kind, copy_of, migrated):
    store, then = kept.readable(copy_of(release)), answers(release, kind)
    if migrated:
        assert kept.ask(store, "store migrate")["json"]["format"] == FORMAT_VERSION
    now = {question: kept.ask(store, question) for question in then}
    assert list(kept.differences(then, now)) == []
    assert now["check"]["json"]["ok"]


@every_format
def test_every_event_of_a_kept_store_has_a_sentence(release, kind, copy_of, cli):
    ran = cli("log", "--store", kept.readable(copy_of(release)), "--limit", 10_000)
    assert (ran.status, "Closed as merged." in ran.out, re.findall(r"[{}]|None|[0-9a-f]{20}", ran.out)) == (0, True, [])


@every_format
def test_work_goes_on_in_a_kept_store(release, kind, copy_of):
    store = copy_of(release)
    with Gate.open(store) as gate, Pools.open(store) as pools:
        assert gate.start("new", repository="acme/api").reason == "operator_hold"
        gate.resume()
        assert gate.start("again").reason == "repository_integration_limit"
        gate.close_task("working", outcome="merged")
        with gate.dispatch("again") as step:
            assert step.generation == 2
        (claim,) = (each for each in gate.admit("unsure").claims if each.status == "sent_but_not_started")
        assert gate.settle(claim.id, "applied").in_flight
        gate.readback("phased", "publish", evidence="Published.")
        assert gate.readback("phased", "cleanup", evidence="Cleaned.").outcome == "merged"
        assert gate.retry("stuck").phase == "implement"
        # The dead holder has one of these two slots.
        with pools.slot("gpu", repository="acme/api", weight=2, timeout=30) as slot:
            assert slot.id == "r-7"
        assert gate.configure(story.CONFIGS[0]).revision == 3
        assert gate.check()


@every_format
def test_a_kept_store_can_be_copied(release, kind, copy_of, cli):
    store = kept.readable(copy_of(release))
    assert cli("store", "copy", store, "moved").status == 0
    then, now = answers(release, kind), kept.ask("moved", "history")
    assert list(kept.differences(then["history"]["tasks"], now["tasks"])) == []
    assert list(kept.differences(then["check"], kept.ask("moved", "check"))) == []


@every_format
def test_the_wire_form_of_a_kept_task_loses_nothing(release):
    def as_then(wire):
        """Formats 1 and 2 had no `landing`."""
        landing = wire.pop("landing", {})
        review = [
            {"role": "reviewer#pull-request", "fix_round": 0, "at": at} for at in [landing.get("review_since")] if at
        ]
        return wire | {"sightings": landing.get("sightings"), "work": wire.get("work", []) + review}

    then = tasks_of(release)
    now = [to_wire(from_wire(each, Task).unwrap()) for each in then]
    assert list(kept.differences(then, list(map(as_then, now)) if release in kept.FORMATS[:2] else now)) == []


@every_format
def test_fires_go_on_from_the_kept_receipts_and_mirror(release, job, forge):
    shutil.copytree(release / "freshness", job.home)
    then = job.receipts
    forge.push("api", "web", "new")
    ran = job.fire("--definition-id", "index", "--limit", 2)
    assert outcomes(ran) == [("new", "applied"), ("api", "applied")]
    assert job.receipts[: len(then)] == then
    assert {each["target"] for each in job.receipts + job.log} == {then[0]["target"]}


def test_every_field_of_a_record_occurs_in_the_newest_store(tmp_path, monkeypatch):
    """A version that did not know a field would drop it on its next write, so a new field needs a new format."""

    def paths(value, path=""):
        for key, each in value.items() if isinstance(value, dict) else ():
            for element in each if isinstance(each, list) else [each]:
                yield from [f"{path}.{key}", *paths(element, f"{path}.{key}")] if element is not None else ()

    def fields(cls, path=""):
        for name, hint in package.hints(cls).items():
            field = attrs.fields_dict(cls)[name]
            if field.metadata == UNWRITTEN:
                continue
            yield (own := f"{path}.{field.metadata.get('wire', name)}")
            (inner,) = package.without_none(hint)
            inner = package.shape(inner)[1][0] if package.shape(inner)[0] == "many" else inner
            if attrs.has(inner) and inner is not cls:
                yield from fields(inner, own)

    monkeypatch.chdir(tmp_path)
    missing = set()
    with database(kept.open_copy(NEWEST, "sqlite")) as connection:
        for cls, query in {
            Task: "record FROM tasks",
            **dict.fromkeys(notes.classes(), "record FROM notes"),
            Remembered: "record FROM texts",
            Outlets: "record FROM texts",
            Outlet: "value FROM texts, json_each(record, '$.by_key')",
            package.named("Subject"): "subject FROM runs",
        }.items():
            stored = {path for (text,) in connection.execute(f"SELECT {query}") for path in paths(json.loads(text))}
            missing |= {cls.__name__ + path for path in set(fields(cls)) - stored - NEVER_SET.get(cls, set())}
        assert sorted(missing) == []
        runs = connection.execute("SELECT * FROM runs").fetchall()
        assert all(any(column) for column in zip(*runs, strict=True))


# Until the format in force is released it may gain fields, and no store of it is kept.
test_every_field_of_a_record_occurs_in_the_newest_store.__test__ = IS_RELEASED


@pytest.mark.parametrize(
    "line",
    [
        *("status", "ready", "check", "log", "show working", "capacity again", "explain again", "advise"),
        *("next --dry-run", "store copy {store} backup", "sync --dry-run --forge-base {forge}"),
    ],
)
def test_a_reader_of_format_1_gives_the_command_that_migrates(copy_of, cli, serve, line):
    store = copy_of(kept.FORMATS[0])
    words = ["--json", *line.format(store=store, forge=serve().url).split()]
    for _ in range(2):
        ran = cli(*words)
        assert (ran.status, ran.json["error"]["code"]) == (1, "store_needs_migration")
    program, *command = shlex.split(ran.json["error"]["message"].partition("run: ")[2])
    assert (program, command[:3]) == ("wipgate", ["store", "migrate", "--store"])
    # The message has no password.
    assert cli(*command[:3], store if "://" in store else command[3]).status == 0
    assert "store_" not in cli(*words).json.get("error", {}).get("code", "")


@pytest.mark.parametrize("kind", ["sqlite"])
@pytest.mark.parametrize(
    "line",
    [
        *("admit new --repo acme/api", "start new --repo acme/api", "next", "close working --outcome merged"),
        *("resume", "retry stuck", "report {job} receipts.jsonl --verdict pass", "sync --forge-base {forge}"),
        *("run --pool ci --repo acme/api -- true", "cancel r-6", "work --until-idle --repo acme/none -- true"),
        *("quota swift --remaining 1", "allow new --for 1h --reason Now.", "supervise -- true"),
    ],
)
def test_a_writer_of_format_1_migrates(copy_of, cli, serve, line):
    store = copy_of(kept.FORMATS[0])
    job = next(each for each in tasks_of(kept.FORMATS[0]) if each["name"] == "working")["dispatches"][0]["id"]
    ran = cli(*line.format(job=job, forge=serve().url).split())
    with database(store) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,), ran.err
    assert cli("check").status == 0


def test_a_store_from_a_newer_version_is_refused_untouched(kind, copy_of, cli):
    store, version = copy_of(NEWEST), FORMAT_VERSION + 1

    def contents():
        if kind == "sqlite":
            # Lock files and SQLite's shared memory hold no record.
            return {path: data for path, data in files_under(Path(store)).items() if data and "-shm" not in path.name}
        with kept.connected(store) as connection:
            names = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [schema_of(store)])
            return {name: connection.execute(f"SELECT xmin::text, * FROM {name}").fetchall() for (name,) in names}

    with database(store) if kind == "sqlite" else kept.connected(store) as connection:
        connection.execute(f"{'PRAGMA user_version' if kind == 'sqlite' else 'UPDATE format SET version'} = {version}")
    Path("config.json").write_text(json.dumps(story.CONFIGS[0]))
    before = contents()
    for line in [
        *("status", "ready", "check", "capacity again", "explain again", "advise", "freshness receipts"),
        *("configure config.json", "start new --repo acme/api", "close working --outcome merged", "resume"),
        *("quota swift --remaining 1", "run --pool ci --repo acme/api -- true", "cancel r-6", "supervise -- true"),
        f"store copy {store} backup",
    ]:
        ran = cli("--json", *line.split())
        assert (ran.status, ran.json["error"]["code"]) == (1, "store_too_new"), line
    assert contents() == before
