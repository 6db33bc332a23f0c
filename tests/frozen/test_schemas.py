"""The shipped schemas, against what the commands really print and what `parse_config` really takes."""

import json
import shlex
import threading
import tomllib
from copy import deepcopy
from functools import cache
from importlib.resources import files
from pathlib import Path

import attrs
import pytest
import yaml
from jsonschema import Draft202012Validator

from wipgate.adapters import Pools
from wipgate.policy import parse_config, to_wire

from frozen import RECORD, config_schema, kept, package, schemas, story
from support import ROOT
from support.commits import many_merges
from support.pools import until
from support.servers import answer

SHIPPED = files("wipgate.adapters") / "schemas"
SCHEMA_OF = {words: name for name, each in schemas.PRINTED_BY.items() for words in each}

# The exit status, and the command line. {job} and {enrollment} are the ids that were last printed.
# The forge of `sync` has only an empty list, so the kept requests that have a number cannot be read.
TOUR = """
0 status --now 2025-01-06T09:10:00Z
0 check
0 ready --limit 50
75 explain hotfix
75 explain new --repo acme/web
3 explain stuck
0 log
0 show phased
0 store migrate
0 resume
0 hold --repo acme/x --name deploy --for 1h --reason Deploy.
0 allow later --for 1h --reason Urgent.
0 allow later --revoke
0 hold paused --reason Later.
0 quota steady --remaining 3
0 workflow-readiness --limit 50
0 capacity hotfix --now 2025-01-06T09:10:00Z
75 capacity again
75 explain again
75 start again
0 progression-run again
3 start working
0 register t --repo acme/api
0 admit t --repo acme/api --profile bounded --specialist db --branch b
0 evidence t db receipts.jsonl
0 start t
0 launch {job}
3 launch {job}
0 settle {job} applied
0 spend {job} --cost 0.10 --tokens 7
0 enroll t --dispatch {job}
0 resolve {enrollment}
0 report {job} receipts.jsonl --verdict pass
0 escalate t --code odd
3 start t
0 retry t
0 readback phased publish --evidence Done.
0 record old --role tester --repo acme/api
1 sync --forge-base {pulls}
0 close old --outcome merged
0 start u --repo acme/api -- true
0 admit q-1 --repo acme/q
0 next --repo acme/q -- true
3 next --repo acme/q
0 work --until-idle --repo acme/q -- true
0 run --pool ci --repo acme/api -- true
5 run --pool ci --repo acme/api -- sh -c "exit 5"
124 run --pool ci --repo acme/api --max-seconds 0.01 -- sleep 60
127 run --pool ci --repo acme/api -- ./nothing
126 run --pool ci --repo acme/api -- ./receipts.jsonl
2 supervise
2 mcp more
2 close nobody --outcome merged
0 freshness run --forge-base {forge} --dry-run
0 freshness run --forge-base {forge}
3 freshness run --forge-base {forge} --expected-instance-label another
4 freshness run --forge-base {forge} --api-base {broken}
0 freshness receipts
0 freshness coverage --offline
1 freshness coverage --offline --now 2999-01-01T00:00:00Z
0 freshness definition --fleet-size 141
0 freshness definition --format systemd
0 export forgejo {examples}/werkator.yml --out one
0 export:forgejo {examples}/werkator.yml --out two
3 advise
0 advise --git merges --repo acme/api
0 replay --config {examples}/wipgate.toml
0 store copy {store} backup
0 init --in-flight 2 --integration 1 --rationale Small.
0 configure wipgate.yaml --allow-removal
"""


@cache
def validator(name, *, strict=False):
    schema = json.loads((SHIPPED / f"{name}.json").read_text())
    return Draft202012Validator(schemas.strict(schema) if strict else schema)


def check(name, document):
    for strict in (False, True):
        validator(name, strict=strict).validate(document)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WIPGATE_STORE", store := kept.open_copy(kept.FORMATS[-1], "sqlite"))
    return store


def test_the_shipped_schemas_are_the_generated_ones():
    shipped = {each.name.removesuffix(".json"): json.loads(each.read_text()) for each in SHIPPED.iterdir()}
    assert shipped == schemas.generate(), f"Write them anew with: {RECORD}"
    Draft202012Validator.check_schema({"$defs": shipped})


def test_every_command_has_a_schema_that_the_docs_name():
    assert set(SCHEMA_OF) == package.runnable_commands()
    page = (ROOT / "docs" / "compatibility.md").read_text()
    assert [name for name in schemas.generate() if f"`{name}.json`" not in page] == []


def test_every_command_prints_what_its_schema_says(store, cli, forge, serve):
    forge.push("api", "new")
    many_merges(Path("merges").absolute(), 40)
    words = {"forge": forge.url, "pulls": serve(answer([])).url, "broken": serve(answer(status=404)).url}
    words |= {"store": shlex.quote(store), "examples": shlex.quote(str(ROOT / "examples" / "config"))}
    seen = set()

    def run(status, line):
        command = max((each for each in SCHEMA_OF if f"{line} ".startswith(f"{each} ")), key=len)
        ran = cli("--json", *shlex.split(line))
        assert ran.status == status, (line, ran)
        check(name := "error" if "error" in ran.json else SCHEMA_OF[command], ran.json)
        if name == SCHEMA_OF[command]:
            seen.add(command)
        return ran.json

    for line in TOUR.strip().splitlines():
        status, line = line.format(**words).split(" ", 1)
        printed = run(int(status), line)
        words["job"] = printed.get("data", {}).get("dispatch", words.get("job"))
        words["enrollment"] = printed.get("enrollment", words.get("enrollment"))
    for name, file in (("receipt", "receipts.jsonl"), ("fire-log", "receipts.jsonl.fires")):
        for line in Path(file).read_text().splitlines():
            check(name, json.loads(line))

    with Pools.open(store) as pools, pools.slot("ci", repository="acme/api") as slot:
        run(3, f"explain --run {slot.id}")
        run(0, f"cancel {slot.id}")
        with kept.serving(store) as get:
            check("serve", get.announced)
            check("status", json.loads(get("/status.json")[2]))
    assert seen | {"serve"} == package.runnable_commands()


def test_a_waiting_run_is_shown_as_the_schemas_say(store, cli):
    def wait():
        with pools.slot("ci", repository="acme/api"):
            pass

    def queue():
        return [run for pool in cli("status", "--json").json["pools"] for run in pool["queue"]]

    with Pools.open(store) as pools:
        with pools.slot("ci", repository="acme/api"):
            (waiter := threading.Thread(target=wait)).start()
            until(queue)
            check("status", cli("status", "--json").json)
            check("explanation", cli("explain", "--json", "--run", queue()[0]["id"]).json)
        waiter.join()


def test_a_schema_is_open_to_additions_and_to_nothing_else(store, cli):
    decision = cli("capacity", "again", "--json").json
    for change, is_addition in [
        ({"later": 1}, True),
        ({"counts": decision["counts"] | {"later": 1}}, True),
        ({"reason": "a_later_reason"}, True),
        ({"allowed": "yes"}, False),
        ({"counts": {}}, False),
        ({"schema_version": 2}, False),
    ]:
        assert validator("decision").is_valid(decision | change) == is_addition
        assert not validator("decision", strict=True).is_valid(decision | change)


def accepted(document):
    return validator("config").is_valid(document), parse_config(document).value_or(None) is not None


@pytest.mark.parametrize("file", sorted((ROOT / "examples" / "config").iterdir()), ids=lambda file: file.name)
def test_the_examples_fit_the_schema_of_the_configuration(file):
    document = (tomllib.loads if file.suffix == ".toml" else yaml.safe_load)(file.read_text())
    # JSON has no type for a time.
    assert accepted(json.loads(json.dumps(document, default=str))) == (True, True)


def test_the_schema_has_every_key_that_a_configuration_keeps():
    config = parse_config(story.CONFIGS[0]).unwrap()
    assert set(config_schema.SECTIONS) == {"schema_version", *attrs.fields_dict(type(config))}
    assert set(config_schema.FRESHNESS) == set(attrs.fields_dict(type(config.freshness)))
    for document in story.CONFIGS:
        assert accepted(to_wire(parse_config(document).unwrap())) == (True, True)


GONE = object()
LIMIT = {"in_flight": 1, "integration": 1}
GOOD = [
    *((section, GONE) for section in config_schema.SECTIONS if section != "schema_version"),
    ("other_tool", {"a": 1}),
    ("task_landing", {"checks": None, "repositories": {"a/b": {"checks": [], "merge": "green", "repair": []}}}),
    ("backpressure.global.in_flight", 2**63 - 1),
    ("backpressure.repositories", {"A.b/c-d_e": LIMIT}),
    ("backpressure.exceptions", []),
    ("worker_kinds", [{"name": "a b", "window_group": None, "model": "x"}]),
    ("worker_kinds", [{"name": "a", "window_group": ""}]),
    ("builds.maxConcurrent", 2),
    ("executor", {"image": "x"}),
    ("pools", {"GPU.2": {"global": 1}}),
    ("builds", {"default": None, "b": {"trigger": None}, "c": {"trigger": {"onPush": None}}}),
    ("freshness", {"limit": None, "max_seconds": 0.5, "mirror": None, "api_base": "HTTP://hub:1/x"}),
]
BAD = [
    *(("schema_version", each) for each in (GONE, 8, "9")),
    *((section, None) for section in config_schema.SECTIONS),
    *((f"backpressure.{key}", GONE) for key in config_schema.BACKPRESSURE["required"]),
    *(("backpressure.global.in_flight", each) for each in (GONE, 0, True, "2", 1.5, None, 2**63)),
    *(("backpressure.repositories", {each: LIMIT}) for each in ("api", "a/b/c", "a/b.git", "a b/c", "a/*")),
    *(("backpressure.rationale", each) for each in ("", " ", "a\nb", "x" * 513, 1)),
    *(("backpressure.exceptions", [story.EXCEPTION | each]) for each in ({"task": " t"}, {"until": 1}, {"by": "x"})),
    ("backpressure.schema_version", 2),
    ("backpressure.more", 1),
    *(("worker_kinds", each) for each in ([], [{}], [{"name": ""}], {"name": "a"})),
    ("executor.maxConcurrent", 0),
    *(("pools", {each: {"global": 1}}) for each in ("ci", "Review", "-x", "x" * 65)),
    *(("pools.gpu", each) for each in ({}, {"global": 1, "each": 1}, {"global": 1, "per_repository": None})),
    ("builds.test.buildCommand", " "),
    ("builds.test.trigger.onPush", "yes"),
    ("builds.test.trigger.branches", "main"),
    *(("freshness.max_seconds", each) for each in (0, 604_801, True)),
    *(("freshness.forge_base", each) for each in ("ftp://x", "https://user@x", "https://x/?q")),
    ("freshness.api_base", "https://hub.example"),
    ("freshness.command", []),
    ("freshness.definition_version", 0.1),
    ("freshness.hub_paths", {"reconcile": "/sweep"}),
    ("freshness.redo", ["api"]),
    ("freshness.other", 1),
    *(("task_landing", each) for each in ({"merge": True}, {"repair": ["all"]}, {"repositories": {"*": {}}})),
    *(("task_landing", each) for each in ({"max_rounds": 0}, {"settle_seconds": 901}, {"reviewers": ["@bot"]})),
]
# What docs/compatibility.md says that only wipgate finds.
BEYOND_A_SCHEMA = [
    ("backpresure", {}),
    ("backpressure.global.in_flight", 2.0),
    ("backpressure.repositories", {"a/b": LIMIT, "A/B": LIMIT}),
    ("backpressure.exceptions", [story.EXCEPTION | {"until": "2027-01-05T18:00:00"}]),
    ("backpressure.rationale", "ü" * 300),
    ("freshness.sla", "soon"),
    ("task_landing", {"merge": "green"}),
]


@pytest.mark.parametrize(
    ("changes", "verdicts"),
    [(GOOD, (True, True)), (BAD, (False, False)), (BEYOND_A_SCHEMA, (True, False))],
    ids=["good", "bad", "beyond a schema"],
)
def test_the_schema_agrees_with_parse_config(changes, verdicts):
    def changed(path, value):
        node = document = deepcopy(story.CONFIGS[1])
        *parents, key = path.split(".")
        for parent in parents:
            node = node[parent]
        node[key] = value
        if value is GONE:
            del node[key]
        return document

    assert [change for change in changes if accepted(changed(*change)) != verdicts] == []
