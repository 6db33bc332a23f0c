"""A configuration from plain data: what is read, what is written back, and each fault in full."""

from copy import deepcopy
from datetime import date
from functools import reduce

import pytest

from wipgate.policy import Config, Fault, Limit, from_wire, parse_config, to_wire
from wipgate.policy._config.builds import Build, Trigger, with_defaults
from wipgate.policy._config.config import config_notes, parse_builds
from wipgate.policy._config.node import child_path, meant

from support import NOW, limits

EXCEPTION = {"task": "hotfix-9", "until": "2027-01-05T18:00:00+01:00", "reason": "Outage."}
LIMIT = {"in_flight": 1, "integration": 1}
TRIGGER = {
    "onPush": True,
    "branches": ["main"],
    "atTimes": ["03:00"],
    "activeWithin": "7d",
    "onPullRequestTarget": True,
}
WHOLE = limits(
    repositories={"acme/api": (2, 1), "*": (1, 2**63 - 1)},
    exceptions=[EXCEPTION],
    worker_kinds=[{"name": "large", "window_group": "team"}, {"name": "small"}],
    executor={"maxConcurrent": 4},
    pools={"gpu": {"global": 4, "per_repository": 2}, "deploy": {"global": 1}},
    builds={
        "test": {"buildCommand": "make\ntest", "trigger": TRIGGER | {"onTag": None}, "docker": None},
        "bare": {"trigger": {}},
    },
    freshness={
        "limit": 6,
        "max_seconds": 0.5,
        "dry_run": False,
        "forge_base": "https://forge.example/git",
        "forge_owner": "acme",
        "mirror": "mirror",
        "command": ["make", ""],
        "hub_paths": {"identity": "/who?a=1", "repositories": "/r/", "snapshot": "/{slug}", "reconcile": "/r/{slug}"},
        "definition_version": "0.1",
        "redo": ["acme/api"],
        "sla": "7d",
    },
    freshness_receipts_path="x" * 4096,
)

WHOLE_NUMBER = "must be a whole number from 1 to 2^63-1, not"
SECONDS = "must be a number of seconds above 0 and at most 604,800, not"
URL = "must be an http or https URL with no user, password or query"
OWNER_NAME = "must be owner/name, each part made of letters, digits, '_', '.' and '-'"
TIME = "must be an ISO-8601 time with an offset, such as 2027-01-05T18:00:00+01:00, not"
POOL_NAME = "the name must be at most 64 letters, digits, '_', '.' and '-', and start with a letter or a digit"
REVIEW_KEYS = "executor.maxConcurrentPullRequestTargets and executor.maxConcurrentPullRequestTargetsPerRepository"


def faults(document):
    return [str(fault) for fault in parse_config(document).failure()]


def changed(path, value):
    document = deepcopy(WHOLE)
    *parents, key = [
        int(part) if part.isdigit() else part for part in path.replace("[", ".").replace("]", "").split(".")
    ]
    reduce(lambda node, part: node[part], parents, document)[key] = value
    return document


def brief(value):
    return ascii(value)[:40]


def test_a_configuration_is_written_back_as_it_was_read():
    config = parse_config(WHOLE).unwrap()
    assert to_wire(config) == WHOLE
    assert from_wire(WHOLE, Config).unwrap() == config


@pytest.mark.parametrize(
    ("path", "written", "read"),
    [
        ("backpressure.repositories", {"Acme/API": LIMIT}, {"acme/api": LIMIT}),
        ("backpressure.exceptions[0].until", NOW, "2027-01-05T12:00:00+00:00"),
        ("worker_kinds", ({"name": "a", "window_group": None, "model": "theirs"},), [{"name": "a"}]),
        ("executor", {"workspace": "theirs", True: 1}, {}),
        ("builds.bare", None, {"trigger": {}}),
        ("builds.bare", {"buildCommand": None, "trigger": None, True: 1}, {"trigger": {}}),
        ("builds.bare.trigger", {"onPush": False, "branches": None, "activeWithin": "", "atTimes": []}, {}),
        ("builds.bare.trigger", dict.fromkeys(TRIGGER), {}),
        ("freshness", {"redo": ["Acme/API"], "limit": None}, {"redo": ["acme/api"]}),
        ("freshness.max_seconds", 604_800, 604_800.0),
    ],
    ids=brief,
)
def test_two_spellings_of_a_setting_are_one(path, written, read):
    assert to_wire(parse_config(changed(path, written)).unwrap()) == changed(path, read)


def test_a_hub_path_that_is_not_given_has_its_default():
    paths = parse_config(changed("freshness.hub_paths", {"identity": "/who"})).unwrap().freshness.hub_paths
    assert (paths.identity, paths.reconcile) == ("/who", "/repos/{slug}/reconcile")


def test_the_star_holds_for_each_repository_that_is_not_listed():
    backpressure = parse_config(limits(repositories={"Acme/API": (2, 1), "*": (1, 1)})).unwrap().backpressure
    assert [backpressure.limit_for(name) for name in ["ACME/api", "a/b", None]] == [Limit(2, 1), Limit(1, 1), None]


def test_other_tools_keys_are_ignored():
    document = {"tools": [1], "guilds": {}, "global": {"colour": "red"}, "schema_version": 3, 7: None}
    assert parse_config(document).unwrap() == Config()


@pytest.mark.parametrize("key", ["Backpressure", "backpresure", "back_pressure", "backperssure"])
def test_a_typo_never_switches_the_limits_off(key):
    assert faults({key: {}}) == [f"{key}: is not a key of wipgate; did you mean backpressure?"]


@pytest.mark.parametrize(
    ("ours", "typos", "other_words"),
    [
        # One slip in a short key: a letter dropped, added, changed or swapped. Another first letter is another word.
        ("builds", "BUILDS b-uilds build uilds bulds buillds xbuilds buelds biulds ubilds buidls", "guilds bulbs bui"),
        ("executor", "executer", "exekuter executable builds exuector"),
        # Two from nine letters on.
        ("freshness", "freshnes frshnes xfreshnessx vreshnesz rfeshnses", "fresh frshns vreshnazs erfshnses"),
    ],
)
def test_a_near_miss_is_told_from_another_word(ours, typos, other_words):
    expected = dict.fromkeys(typos.split(), ours) | dict.fromkeys(other_words.split())
    assert {word: meant(word, ["pools", ours]) for word in expected} == expected


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("schema_version", 8, "must be 9, not 8"),
        ("schemaVersion", 9, "is not a key of wipgate; did you mean schema_version?"),
        ("global", LIMIT, "limits nothing here; it belongs in backpressure"),
        ("in_flight", 3, "limits nothing here; it belongs in backpressure.global"),
        ("wipgate", {"pools": {}}, "limits nothing here; its sections belong at the top level"),
        ("maxconcurrent", 2, "limits nothing here; did you mean executor.maxConcurrent?"),
        ("backpressure", None, "must be a mapping, not null; an empty one is {}"),
        ("backpressure.schema_version", True, "must be 1, not true"),
        ("backpressure.global", {"in_flight": 1}, "needs the key integration"),
        ("backpressure.global.extra", 1, "is not a key here; the keys are in_flight, integration"),
        ("backpressure.global.in_flight", True, f"{WHOLE_NUMBER} true"),
        ("backpressure.global.in_flight", 2.0, f"{WHOLE_NUMBER} 2.0"),
        ("backpressure.global.in_flight", "2", f"{WHOLE_NUMBER} '2'"),
        ("backpressure.global.in_flight", 0, f"{WHOLE_NUMBER} 0"),
        ("backpressure.global.integration", 2**63, f"{WHOLE_NUMBER} {2**63}"),
        ("backpressure.global.integration", 10**400, f"{WHOLE_NUMBER} a huge number"),
        ("backpressure.rationale", " ", "must not be blank"),
        ("backpressure.rationale", "é" * 257, "must be at most 512 bytes, not 514"),
        ("backpressure.rationale", date(2027, 1, 5), "must be text, not datetime.date(2027, 1, 5); put it in quotes"),
        ("backpressure.rationale", [], "must be text, not a list"),
        ("backpressure.repositories", [], "must be a mapping, not a list; an empty one is {}"),
        ("backpressure.repositories", {1: LIMIT}, "has the key 1, which is not text; put it in quotes"),
        ("backpressure.repositories", dict.fromkeys(range(10_001)), "has 10,001 entries; the most is 10,000"),
        ("backpressure.repositories.api", LIMIT, f"the name {OWNER_NAME}"),
        ("backpressure.exceptions", {}, "must be a list, not a mapping; an empty one is []"),
        ("backpressure.exceptions", [None] * 10_001, "has 10,001 entries; the most is 10,000"),
        ("backpressure.exceptions[0].until", "2027-01-05T18:00:00", f"{TIME} '2027-01-05T18:00:00'"),
        ("backpressure.exceptions[0].task", " t", "must have no space around it"),
        ("worker_kinds", [], "names no kind; list one, or leave the section out"),
        ("worker_kinds[0]", {}, "needs the key name"),
        ("worker_kinds[1].name", "large", "'large' is in the roster already; keep one"),
        ("worker_kinds[1].name", "small ", "must have no space around it"),
        ("worker_kinds[1].window_group", " team", "must have no space around it"),
        ("worker_kinds[1].windowGroup", "team", "is not a key of wipgate; did you mean window_group?"),
        ("executor", 2, "must be a mapping, not 2; an empty one is {}"),
        ("executor.maxConcurrent", None, f"{WHOLE_NUMBER} null"),
        ("executor.maxConcurent", 2, "is not a key of wipgate; did you mean maxConcurrent?"),
        ("pools.gpu", {}, "needs the key global"),
        ("pools.gpu", {"global": 1, 7: 1}, "has the key 7, which is not text; put it in quotes"),
        ("pools.gpu.per_repo", 1, "is not a key here; the keys are global, per_repository"),
        ("pools.gpu.per_repository", None, f"{WHOLE_NUMBER} null"),
        ("pools.GPU", {"global": 1}, "'GPU' and 'gpu' differ only by letter case; keep one"),
        ("pools._gpu", {"global": 1}, POOL_NAME),
        ("pools.Review", {"global": 1}, f"'Review' is built in; its limits are {REVIEW_KEYS}"),
        ("builds.test", 7, "must be a mapping, not 7; an empty one is {}"),
        ("builds.Test", {}, "'Test' and 'test' differ only by letter case; keep one"),
        ("builds.test.onPullRequestTarget", True, "triggers nothing here; it belongs in trigger"),
        ("builds.test.buildcommand", "make", "is not a key of wipgate; did you mean buildCommand?"),
        ("builds.test.buildCommand", " ", "must be a command, not ' '"),
        ("builds.test.buildCommand", 7, "must be a command, not 7"),
        ("builds.test.buildCommand", "a\0", "must be valid Unicode with no NUL"),
        ("builds.test.buildCommand", "\ud800", "must be valid Unicode with no NUL"),
        ("builds.test.trigger.onpush", True, "is not a key of wipgate; did you mean onPush?"),
        ("builds.test.trigger.onPullRequestTarget", "yes", "must be true or false, not 'yes'"),
        ("builds.test.trigger.branches", "main", "must be a list, not 'main'; an empty one is []"),
        ("builds.test.trigger.atTimes[0]", 90, "must be text, not 90; put it in quotes"),
        ("freshness.limmit", 6, "is not a key of wipgate; did you mean limit?"),
        ("freshness.max_seconds", 0, f"{SECONDS} 0"),
        ("freshness.max_seconds", True, f"{SECONDS} true"),
        ("freshness.max_seconds", "9", f"{SECONDS} '9'"),
        ("freshness.max_seconds", 604_801, f"{SECONDS} 604801"),
        ("freshness.forge_base", "https://me:secret@forge.example", URL),
        ("freshness.forge_base", 7, URL),
        ("freshness.forge_owner", "acme/api", "must be a user's or an organization's name, not 'acme/api'"),
        ("freshness.forge_owner", 7, "must be a user's or an organization's name, not 7"),
        ("freshness.definition_version", 0.1, "must be text, not 0.1; put it in quotes"),
        ("freshness.sla", "0h", "must be a span of time such as 48h, 90m or 7d, not '0h'"),
        ("freshness.redo[0]", "api", OWNER_NAME),
        ("freshness.command", [], "names no program; list it and its arguments, or leave the key out"),
        ("freshness.command[1]", 1, "must be text, not 1; put it in quotes"),
        ("freshness.command[1]", "a\0", "must have no NUL in it"),
        ("freshness.hub_paths.identity", "//other", "must be a path such as /state/health, not '//other'"),
        ("freshness.hub_paths.identity", 7, "must be a path such as /state/health, not 7"),
        ("freshness.hub_paths.identity", "/{slug}", "must not have {slug} in it"),
        ("freshness.hub_paths.reconcile", "/sweep", "must have {slug} in it"),
        (
            "freshness.hub_paths.sweep",
            "/",
            "is not a key here; the keys are identity, repositories, snapshot, reconcile",
        ),
        ("freshness_receipts_path", "x" * 4097, "must be at most 4,096 bytes, not 4,097"),
    ],
    ids=brief,
)
def test_a_fault_is_named_once_at_its_place(path, value, message):
    assert faults(changed(path, value)) == [f"{path}: {message}"]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"backpressure": WHOLE["backpressure"]}, ["needs schema_version: 9 beside backpressure"]),
        ({"builds": {"a ": {}}}, ['builds["a "]: the name must have no space around it']),
        ({"pools": {"a": {"globl": 1}}}, ["pools.a.globl: is not a key of wipgate; did you mean global?"]),
        (
            limits(exceptions=[EXCEPTION] * 2),
            ["backpressure.exceptions[1].task: 'hotfix-9' has an exception already; keep one"],
        ),
        (
            limits(exceptions=[EXCEPTION | {"task": ""}] * 2, worker_kinds=[{"name": ""}] * 2),
            [
                "backpressure.exceptions[0].task: must not be blank",
                "backpressure.exceptions[1].task: must not be blank",
                "worker_kinds[0].name: must not be blank",
                "worker_kinds[1].name: must not be blank",
            ],
        ),
        (
            changed("freshness.api_base", "https://hub.example"),
            ["freshness.mirror: cannot stand beside a hub's address; a job has one target"],
        ),
    ],
    ids=["no version", "odd name", "misspelled, so not also missing", "twice", "several", "two targets"],
)
def test_all_faults_come_at_once_and_none_follows_from_another(document, expected):
    assert faults(document) == expected


def test_a_fault_of_the_whole_document_has_an_empty_place():
    assert parse_config([]).failure() == (Fault("", "must be a mapping of sections, not a list"),)
    assert parse_config({"backpressure": WHOLE["backpressure"]}).failure()[0].path == ""


def test_a_list_may_have_ten_thousand_entries():
    assert len(parse_config({"freshness": {"command": ["x"] * 10_000}}).unwrap().freshness.command) == 10_000


@pytest.mark.parametrize(
    ("key", "place"),
    [("a/b", 'in["a/b"]'), ("é", r'in["\u00e9"]'), ("x" * 60, f"in.{'x' * 60}"), ("x" * 61, f'in["{"x" * 60}"]')],
)
def test_an_odd_or_long_key_is_quoted_in_a_place(key, place):
    assert child_path("in", key) == place


def test_a_wire_form_with_faults_is_refused_with_the_first():
    refusal = from_wire({"executor": 1, "pools": 2}, Config).failure()
    assert refusal.message == "This is no Config: executor: must be a mapping, not 1; an empty one is {}."


def test_the_default_build_passes_on_its_settings_but_not_its_trigger():
    default = Build(command="make", trigger=Trigger(on_push=True), other_keys=("docker", "env"))
    assert with_defaults({"default": default, "a": Build(), "b": Build(command="b", other_keys=("env", "own"))}) == {
        "default": default,
        "a": Build(command="make", other_keys=("docker", "env")),
        "b": Build(command="b", other_keys=("env", "own", "docker")),
    }
    assert with_defaults({"a": Build()}) == {"a": Build()}


def test_a_repositorys_limits_are_ignored_even_when_bad():
    document = {"executor": {"maxConcurrent": 0}, "pools": 3, "backpressure": None, 7: 7, "builds": {"a": None}}
    assert parse_builds(document).unwrap() == ({"a": Build()}, ["backpressure", "pools", "executor.maxConcurrent"])
    assert parse_builds({}).unwrap() == ({}, [])


@pytest.mark.parametrize("document", [[], {"biulds": {}}, {"builds": 7}])
def test_a_repositorys_builds_are_checked_like_any_others(document):
    assert parse_builds(document).failure() == parse_config(document).failure()


@pytest.mark.parametrize(
    ("document", "faults"),
    [
        ({"executor.maxConcurrent": 3}, ["limits nothing as one key; nest its parts, under executor"]),
        ({"pools.gpu.global": 3}, ["limits nothing as one key; nest its parts, under pools"]),
        ({"tool": {"wipgate": {"executor": {}}}}, ["limits nothing here; its sections belong at the top level"]),
        ({"tool": {"ruff": {"pools": {}}}, "wipgate": {"version": 1}, "log.level": "info"}, []),
    ],
)
def test_a_limit_in_the_wrong_place_is_not_taken_for_another_tools_key(document, faults):
    found = parse_config(document).swap().value_or(())
    assert [each.message for each in found] == faults


def test_the_most_repositories_are_all_read():
    config = parse_config(limits(repositories={f"acme/r{number}": (1, 1) for number in range(10_000)})).unwrap()
    assert config.backpressure.limit_for("acme/r9999").in_flight == 1


@pytest.mark.parametrize(
    ("document", "fault"),
    [
        ({"builds": {"a": {"onPush": True}}}, "builds.a.onPush: triggers nothing here; it belongs in trigger"),
        ({"builds": {"a": {"triger": {}}}}, "builds.a.triger: is not a key of wipgate; did you mean trigger?"),
        (
            {"builds": {"a": {"trigger": {"on_push": True}}}},
            "builds.a.trigger.on_push: is not a key of wipgate; did you mean onPush?",
        ),
        (
            {"worker_kinds": [{"name": "a", "windowGroup": "team"}]},
            "worker_kinds[0].windowGroup: is not a key of wipgate; did you mean window_group?",
        ),
        ({"schemaVersion": 9}, "schemaVersion: is not a key of wipgate; did you mean schema_version?"),
        (limits(schema_version=8), "schema_version: must be 9, not 8"),
    ],
)
def test_a_key_of_ours_is_checked_also_among_other_tools_keys(document, fault):
    assert faults(document) == [fault]


@pytest.mark.parametrize(
    ("document", "notes"),
    [
        (
            {"schema_version": 6, "agents": []},
            [
                "agents is ignored. It is a foreman's roster up to schema 6; "
                "to plan with it, list it under worker_kinds."
            ],
        ),
        ({"schema_version": 6, "agents": [], "worker_kinds": [{"name": "a"}]}, []),
        (
            {"builds": {"maxConcurrent": 2}},
            ["builds.maxConcurrent is ignored, as Werkator ignores it. That limit is executor.maxConcurrent."],
        ),
    ],
)
def test_what_looks_like_a_setting_and_has_no_effect_gets_a_note(document, notes):
    assert config_notes(document) == notes
