"""Build definitions as workflows, whole, with their notes. tests/export has the files, and a forge's linter."""

import hashlib

import pytest

from wipgate.policy._export.forgejo import export_workflows
from wipgate.policy._export.notes import WERKATOR_COMMAND
from wipgate.policy._export.syntax import branch_filter, inert, safe_name, script

PUSH = {"onPush": True}
REVIEW = {"onPullRequestTarget": True}
REVIEW_NOTES = (
    "The base is checked out. The head is untrusted: read it as data, and run nothing from it.",
    "Forgejo reports a draft that becomes ready as an edit, so any edit of a ready pull request starts a review.",
)
EDITS = ["opened", "synchronize", "reopened", "edited"]
BASE_FILTER = "The branch filter applies to the pull request's base branch."
SCHEDULE = "A schedule runs on the default branch alone, whichever branches the definition selects."
BY_HAND = "The definition has neither onPush nor atTimes, so the workflow starts only by hand."
STEP = {"run": "make", "shell": "bash"}


def build(trigger, command="make", **settings):
    return {"buildCommand": command, "trigger": trigger, **settings}


def export(builds, **sections):
    return export_workflows({"builds": builds, **sections}, runs_on="docker")


def only(definition, name="test"):
    (workflow,) = export({name: definition}).unwrap().workflows
    return workflow


def faults(builds):
    return [str(fault) for fault in export(builds).failure()]


def test_a_ci_build_queues_by_branch():
    workflow = only(build(PUSH))
    assert (workflow.definition, workflow.file_name, workflow.notes) == ("test", "test.yml", ())
    assert workflow.document == {
        "name": "test",
        "on": {"push": {"branches": ["**"]}},
        "concurrency": {"group": "ci-test-${{ github.ref }}", "cancel-in-progress": False},
        "jobs": {
            "build": {
                "runs-on": "docker",
                "env": {"branch": "${{ github.ref_name }}"},
                "steps": [{"uses": "actions/checkout@v4", "with": {"persist-credentials": False}}, STEP],
            }
        },
    }


def test_a_review_checks_out_the_base_skips_drafts_and_queues_by_pull_request():
    checkout = {"ref": "${{ github.event.pull_request.base.sha }}", "persist-credentials": False}
    assert only(build(REVIEW), "ai").document == {
        "name": "ai",
        "on": {"pull_request_target": {"types": EDITS}},
        "concurrency": {"group": "pr-target-ai-${{ github.event.pull_request.number }}", "cancel-in-progress": False},
        "jobs": {
            "review": {
                "if": "${{ !github.event.pull_request.draft }}",
                "runs-on": "docker",
                "env": {
                    "WIPGATE_PULL_REQUEST": "${{ github.event.pull_request.number }}",
                    "WIPGATE_HEAD": "${{ github.event.pull_request.head.sha }}",
                    "branch": "${{ github.event.pull_request.base.ref }}",
                },
                "steps": [{"uses": "actions/checkout@v4", "with": checkout}, STEP],
            }
        },
    }


@pytest.mark.parametrize(
    ("trigger", "events", "notes"),
    [
        (PUSH | {"branches": ["main"]}, {"push": {"branches": ["main"]}}, ()),
        (
            {"atTimes": ["03:05", "??:30", "03:05", "23:59"]},
            {"schedule": [{"cron": "5 3 * * *"}, {"cron": "30 * * * *"}, {"cron": "59 23 * * *"}]},
            (SCHEDULE,),
        ),
        ({}, {"workflow_dispatch": {}}, (BY_HAND,)),
        (
            {"branches": ["main"]},
            {"workflow_dispatch": {}},
            (BY_HAND, "Not converted: trigger.branches, since a start by hand takes any branch."),
        ),
        (REVIEW, {"pull_request_target": {"types": EDITS}}, REVIEW_NOTES),
        (
            REVIEW | {"branches": ["v*"]},
            {"pull_request_target": {"types": EDITS, "branches": ["v**"]}},
            (*REVIEW_NOTES, BASE_FILTER),
        ),
    ],
)
def test_a_trigger_becomes_events_and_notes_on_what_they_cannot_say(trigger, events, notes):
    workflow = only(build(trigger))
    assert (workflow.document["on"], workflow.notes) == (events, notes)


def test_a_review_that_is_also_pushed_gets_a_second_workflow():
    workflows = export({"ai": build(REVIEW | PUSH)}).unwrap().workflows
    assert [(each.file_name, each.document["name"], *each.document["on"], each.notes) for each in workflows] == [
        ("ai.yml", "ai", "pull_request_target", REVIEW_NOTES),
        ("ai-ci.yml", "ai (CI)", "push", ()),
    ]


@pytest.mark.parametrize(
    ("trigger", "files"), [({}, []), *((each, ["default.yml"]) for each in (PUSH, REVIEW, {"atTimes": ["03:00"]}))]
)
def test_the_default_build_is_exported_only_with_a_trigger_of_its_own(trigger, files):
    workflows = export({"default": build(trigger), "test": None}).unwrap().workflows
    assert [each.file_name for each in workflows] == [*files, "test.yml"]
    assert workflows[-1].document["jobs"]["build"]["steps"][-1] == STEP


def test_each_key_that_was_not_converted_is_named_where_it_stands():
    test = build(PUSH | {"activeWithin": "7d", "onTag": True}, env={})
    exported = export(
        {"default": {"docker": {}, "env": {}}, "test": test}, schema_version=9, gitea={}, executor={"maxConcurrent": 2}
    ).unwrap()
    assert exported.workflows[0].notes == (
        "Not converted: builds.test.trigger.activeWithin.",
        "Not converted: builds.test.trigger.onTag.",
        "Not converted: builds.test.env.",
        "Not converted: builds.default.docker.",
    )
    assert exported.notes == (
        "How many builds and reviews run at once is up to the runners: a workflow has no pools.",
        "A concurrency group may keep only the newest waiting run (GitHub's does), where wipgate queues every head.",
        "Forgejo before 14.0 ignores the concurrency block.",
        "The jobs need a runner with the label docker, unless you export with another.",
        "The runner needs bash. Unlike Werkator, it stops at the first command that fails, also within a pipe.",
        "Not converted: executor.maxConcurrent.",
        "Not converted: gitea.",
    )


def test_a_command_that_would_be_misread_gets_a_note():
    assert only(build(PUSH, "echo ${{ a\u2003b\u00a0c\u00a0")).notes == (
        "The command is quoted for eval, so that Actions does not take a part of it for an expression.",
        "The command has U+00A0, U+2003, which looks like a space, but a shell does not split words at it.",
    )


def test_a_definition_with_no_command_is_told_which_one_runs():
    assert only({"trigger": PUSH}).notes == (
        f"The definition has no buildCommand, so Werkator's default runs: {WERKATOR_COMMAND}",
    )


def test_others_text_is_never_an_expression():
    assert script("echo $HOME ${a}") == "echo $HOME ${a}"
    assert script("echo ${{ secrets.A }}") == "eval 'echo $''{{ secrets.A }}'"
    assert inert("é ${{ a }}\n\x1b") == r"é $ {{ a }}\n\x1b"


@pytest.mark.parametrize(("name", "words"), [("../Unit tests", "Unit-tests"), (".a", "a"), ("ü", "build")])
def test_an_unsafe_name_becomes_its_words_and_a_digest(name, words):
    assert safe_name(name) == f"{words}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


@pytest.mark.parametrize(
    ("patterns", "converted"),
    [
        (["!wip/*", "main", "main"], ["main", "!wip/**"]),
        (["!main"], ["**", "!main"]),
        (["a***b", "*/fix"], ["a**b", "***/fix"]),
        (["c++", "a!", "!!b"], [r"c\+\+", "a!", r"!\!b"]),
    ],
)
def test_a_star_crosses_slashes_and_an_exclusion_always_wins(patterns, converted):
    assert branch_filter(patterns) == converted


@pytest.mark.parametrize("pattern", ["a b", "v?", "/a", "!/a", "a/", "a.", "!"])
def test_a_pattern_that_matches_no_branch_is_refused(pattern):
    assert faults({"a": build({"branches": ["*", pattern]})}) == [
        f"builds.a.trigger.branches[1]: {pattern!r} can match no branch that git allows; the one wildcard is *"
    ]


def test_all_that_stands_in_the_way_comes_at_once():
    builds = {
        "a": {"trigger": {"branches": ["${{x}}"], "atTimes": ["24:00"]}},
        "b": build(REVIEW | PUSH),
        "B-ci": build(PUSH),
    }
    assert faults(builds) == [
        "builds.a.trigger.branches[0]: '${{x}}' would be read as an expression; write * for the $",
        "builds.a.trigger.atTimes[0]: must be HH:MM in UTC, or ??:MM for every hour, not '24:00'",
        """builds["B-ci"]: would share the file B-ci.yml with 'b'; rename one""",
    ]


@pytest.mark.parametrize("builds", [{}, {"default": build({})}])
def test_an_export_of_nothing_is_refused(builds):
    assert faults(builds) == ["builds: has nothing to export; define a build with a buildCommand and a trigger"]
