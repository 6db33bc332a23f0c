"""The section `task_landing`: what is read, what is written back, and each fault in full."""

import json

import pytest
import yaml

from wipgate.policy import Config, LandingSettings, from_wire, parse_config, to_wire
from wipgate.policy._config.config import max_rounds_of
from wipgate.policy._config.landing import MergeWhen, _one_of
from wipgate.policy._config.node import Node
from wipgate.policy._names import NOTE_BYTES_MAX


def parsed(text):
    return parse_config({"task_landing": yaml.safe_load(text)})


def test_an_empty_section_has_the_defaults_and_is_not_the_same_as_none():
    assert parsed("{}").unwrap().task_landing == LandingSettings()
    assert parse_config({}).unwrap().task_landing is None


def test_a_repository_differs_only_in_what_it_names():
    text = "{checks: [test], max_rounds: 2, repositories: {Acme/API: {merge: green}, acme/web: {checks: null}}}"
    settings = parsed(text).unwrap().task_landing
    assert settings.of("acme/api") == LandingSettings(checks=("test",), max_rounds=2, merge="green")
    assert settings.of("acme/web") == LandingSettings(max_rounds=2)
    assert settings.of("acme/other") == LandingSettings(checks=("test",), max_rounds=2)


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "{repair: [], checks: [], merge: green, merge_method: squash, settle_seconds: 0}",
        "{repair: [checks, review, conflict], checks: ['test (3.11, linux)'], reviewers: ['a[bot]']}",
        "{checks: [a], repositories: {a/b: {checks: null, repair: [review]}, a/c: {}, a/d: {merge: approved}}}",
    ],
)
def test_it_is_written_as_plain_data_that_reads_back_the_same(text):
    config = parsed(text).unwrap()
    assert from_wire(json.loads(json.dumps(to_wire(config))), Config).unwrap() == config
    assert parse_config(yaml.safe_load(yaml.safe_dump(to_wire(config)))).unwrap() == config


NEEDS_CHECKS = "merge: green needs the key checks, since a check that has not reported yet looks like none; list"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", ": must be a mapping"),
        ("merge: green", f": {NEEDS_CHECKS}"),
        ("{merge: green, checks: null, repositories: {a/b: {max_rounds: 1}}}", f": {NEEDS_CHECKS}"),
        ("repositories: {a/b: {merge: green}}", f'.repositories["a/b"]: {NEEDS_CHECKS}'),
        ("{merge: green, checks: [], repositories: {a/b: {checks: null}}}", f'.repositories["a/b"]: {NEEDS_CHECKS}'),
        ("merge: yes", ".merge: must be never, approved or green, not "),
        ("merge: Approved", ".merge: must be never, approved or green, not 'Approved'; did you mean approved?"),
        ("merge_method: rebase", ".merge_method: must be merge or squash, not 'rebase'"),
        ("repair: [conflicts]", ".repair[0]: must be checks, review or conflict, not 'conflicts'; did you mean"),
        ("repair:", ".repair: must be a list"),
        ("checks: test", ".checks: must be a list"),
        ("checks: [3.11]", ".checks[0]: must be text, not 3.11; put it in quotes"),
        ("checks: [test (py, linux)]", ".checks: has 'test (py', which looks cut at a comma"),
        ("reviewers: ['@bot']", ".reviewers[0]: must be a login with no @; write 'bot'"),
        ("max_rounds: 0", ".max_rounds: must be a whole number from 1"),
        ("settle_seconds: 901", ".settle_seconds: must be a number of seconds from 0 and at most 900"),
        ("maxRounds: 2", ".maxRounds: is not a key of wipgate; did you mean max_rounds?"),
        ("repositories: {a/b: {repositories: {}}}", '.repositories["a/b"].repositories: is not a key here'),
        ("repositories: {'*': {}}", '.repositories["*"]: is not needed'),
        ("repositories: {api: {}}", ".repositories.api: the name must be owner/name"),
        ("repositories: {a/b: {}, A/b: {}}", ".repositories[\"A/b\"]: 'A/b' and 'a/b' differ only by letter case"),
    ],
)
def test_a_fault_is_named_once_with_its_place(text, fault):
    (found,) = parsed(text).failure()
    assert str(found).replace('"', "'").startswith(f"task_landing{fault}".replace('"', "'"))


def test_a_near_miss_of_the_section_is_refused():
    (found,) = parse_config({"task-landing": {"repair": []}}).failure()
    assert found.message.endswith("did you mean task_landing?")


@pytest.mark.parametrize(
    ("written", "faults"),
    [
        ("green", []),
        ("Green", ["must be never, approved or green, not 'Green'; did you mean green?"]),
        ("always", ["must be never, approved or green, not 'always'"]),
        (7, ["must be never, approved or green, not 7"]),
    ],
)
def test_a_word_that_is_no_choice_is_told_the_choices_and_stands_for_the_one_that_merges_nothing(written, faults):
    node = Node.root(written)
    assert _one_of(MergeWhen)(node) is (MergeWhen.NEVER if faults else MergeWhen.GREEN)
    assert [each.message for each in node.faults] == faults


@pytest.mark.parametrize(
    "names", [["a (b"], ["a)"], ["a (b)", "c)"], ["a (b", "c (d)"], ["a (b", "c"], ["a" * NOTE_BYTES_MAX]], ids=len
)
def test_a_checks_name_may_be_long_and_looks_cut_only_if_another_closes_its_bracket(names):
    assert parsed(json.dumps({"checks": names})).unwrap().task_landing.checks == tuple(names)


def test_a_merge_with_no_checks_is_told_both_ways_out():
    (found,) = parsed("merge: green").failure()
    assert found.message == f"{NEEDS_CHECKS} those that must pass, or write [] if there is no CI"


def test_the_most_rounds_are_the_repositorys_or_else_the_sections_or_else_five():
    config = parsed("{max_rounds: 2, repositories: {acme/api: {max_rounds: 9}}}").unwrap()
    assert [max_rounds_of(config, name) for name in ("acme/api", "acme/web", None)] == [9, 2, 2]
    assert [max_rounds_of(each, "acme/api") for each in (Config(), None)] == [5, 5]
