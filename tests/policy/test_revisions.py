"""Selecting a configuration: from several files, and in place of the one in force."""

import pytest

from wipgate.policy import Refusal, parse_config, to_wire
from wipgate.policy._config.revision import combine, revise

from support import limits

EXECUTOR = {"executor": {"maxConcurrent": 2}}
POOLS = {"pools": {"gpu": {"global": 1}}}
DECLARED = {
    "backpressure.global.in_flight": 3,
    "backpressure.global.integration": 2,
    "backpressure.rationale": "For a test.",
}


def config(document):
    return parse_config(document).unwrap()


def test_the_sections_of_several_files_make_one_configuration():
    assert combine([("a.yml", config(EXECUTOR)), ("b.yml", config(POOLS))]).unwrap() == config(EXECUTOR | POOLS)


def test_a_section_in_two_files_is_refused():
    refusal = combine([("a.yml", config(POOLS)), ("b.yml", config(EXECUTOR | POOLS))]).failure()
    assert refusal == Refusal("duplicate_section", "Both a.yml and b.yml declare pools; keep it in one.")


@pytest.mark.parametrize(
    ("before", "after", "number", "changes"),
    [
        (limits(), limits(), 4, []),
        (None, {}, 5, []),
        (limits(), limits(6), 5, [("backpressure.global.in_flight", 3, 6)]),
        (None, limits(), 5, [(path, None, value) for path, value in DECLARED.items()]),
        (limits(), {}, 5, [(path, value, None) for path, value in DECLARED.items()]),
        (
            POOLS,
            {"pools": {"a.b": {"global": 2}}},
            5,
            [("pools.gpu.global", 1, None), ('pools["a.b"].global', None, 2)],
        ),
        ({}, {"pools": {"schema_version": {"global": 1}}}, 5, [("pools.schema_version.global", None, 1)]),
        ({"freshness": {"redo": []}}, {"freshness": {"redo": ["a/b"]}}, 5, [("freshness.redo", [], ["a/b"])]),
        ({"task_landing": {}}, {"task_landing": {"checks": []}}, 5, [("task_landing.checks", None, [])]),
        ({"task_landing": {"repair": []}}, {"task_landing": {}}, 5, [("task_landing.repair", [], None)]),
        (
            {"task_landing": {"reviewers": ["bot"]}},
            {"task_landing": {"reviewers": ["bot"], "repositories": {"a/b": {"reviewers": []}}}},
            5,
            [('task_landing.repositories["a/b"].reviewers', None, [])],
        ),
    ],
)
def test_a_revision_names_each_setting_that_differs(before, after, number, changes):
    revision = revise(4, None if before is None else config(before), config(after), allow_removal=True).unwrap()
    assert to_wire(revision) == {
        "schema_version": 1,
        "revision": number,
        "changes": [{"path": path, "before": old, "after": new} for path, old, new in changes],
        "limits_tasks": "backpressure" in after,
    }


def test_only_dropping_a_section_needs_leave():
    assert revise(1, config(POOLS), config(EXECUTOR | POOLS), allow_removal=False).unwrap().revision == 2
    assert revise(1, config(limits() | EXECUTOR | POOLS), config(EXECUTOR), allow_removal=False).failure() == Refusal(
        "section_removed",
        "This would drop backpressure and pools, which is in force. "
        "Name every configuration file in one call, or allow the removal.",
    )
