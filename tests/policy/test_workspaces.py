"""Which branch a task gets, what of its work is accepted, and what git's answers mean."""

import pytest
from attrs import evolve
from returns.result import Success

from wipgate.policy._workspace import (
    Away,
    Changes,
    Conflict,
    Fault,
    Heads,
    Joining,
    Kept,
    Merged,
    Prepared,
    Refused,
    Rejected,
    after_rewrite,
    base_for,
    check_publishable,
    dropped,
    exposure,
    failure_of,
    free_branch,
    is_locked_out,
    is_superseded,
    joining,
    joining_parents,
    joining_tree,
    named,
    parents_for,
    rejection,
    unowned_branch,
)

from support.records import refused

BRANCHES = {"main": "c1", "release": "c2"}


@pytest.mark.parametrize(
    ("task", "branch"),
    [
        ("PROJ-1: fix", "proj-1-fix"),
        ("snake_case", "snake_case"),
        ("../x", "x"),
        ("-f", "f"),
        ("Größe.lock", "gro-e-lock"),
        ("修正", "task"),
        ("a" * 300, "a" * 60),
        ("a" * 59 + " b", "a" * 59),
    ],
)
def test_an_odd_name_gets_a_safe_branch(task, branch):
    assert free_branch(task, []) == f"wipgate/{branch}"


@pytest.mark.parametrize(
    ("taken", "free"),
    [
        (["t"], "wipgate/t"),
        (["wipgate/T"], "wipgate/t-2"),
        (["wipgate/t", "wipgate/t-2"], "wipgate/t-3"),
        (["wipgate/t/old"], "wipgate/t-2"),
        (["wipgate"], "wipgate-t"),
        (["wipgate", "wipgate-t/old"], "wipgate-t-2"),
    ],
)
def test_a_branch_that_is_taken_is_not_adopted(taken, free):
    assert free_branch("t", taken) == free


@pytest.mark.parametrize(
    ("default", "asked", "base"), [("main", None, "main"), ("main", "release", "release"), (None, "main", "main")]
)
def test_a_task_begins_at_its_own_base_or_else_at_the_default_branch(default, asked, base):
    assert base_for(Heads(default, BRANCHES), asked) == Success(base)


def test_a_base_that_cannot_be_had_is_refused_with_the_way_out():
    assert base_for(Heads(None, {}), "main") == refused(
        "empty_repository", "The repository is empty, so a task has no base. Push a first commit to it."
    )
    assert base_for(Heads(None, BRANCHES), None) == refused(
        "no_default_branch",
        "The repository's HEAD names no branch. Set its default branch, or admit the task with a base.",
    )
    assert base_for(Heads("main", BRANCHES), "gone") == refused(
        "unknown_base",
        "The repository has no branch 'gone', which is the task's base. "
        "Push that branch, or admit the task with another base.",
    )


@pytest.mark.parametrize(("branch", "what"), [("Release", "its base"), ("main", "the default branch")])
def test_nothing_is_published_to_a_base_or_the_default_branch_in_any_case(branch, what):
    assert check_publishable(Heads("main", BRANCHES), branch, "release") == refused(
        "branch_is_base",
        f"The task's branch '{branch}' is {what}, to which wipgate never publishes. Link the task to another branch.",
    )


@pytest.mark.parametrize("default", ["main", None])
def test_any_other_branch_may_be_published_to(default):
    assert check_publishable(Heads(default, BRANCHES), "fix", "release") == Success("fix")


def test_the_faults_of_a_change_are_told_one_at_a_time_the_gravest_first():
    many = ("new",) * 5001
    faults = [
        ("unreadable", "Permission denied", Rejected(Fault.UNREADABLE, words="Permission denied")),
        ("nested", ("lib",), Rejected(Fault.NESTED, ("lib",))),
        ("lfs", (".gitattributes",), Rejected(Fault.LFS, (".gitattributes",))),
        ("markers", {"more": 1, "as many": 0, "fewer": -1}, Rejected(Fault.MARKERS, ("more",))),
        ("dropped", ("lost",), Rejected(Fault.DROPPED, ("lost",))),
        ("too_big", ("dump",), Rejected(Fault.TOO_BIG, ("dump",))),
        ("new", many, Rejected(Fault.TOO_MANY, many)),
    ]
    changes = Changes(changed=False)
    assert rejection(changes) == Rejected(Fault.NOTHING)
    for name, found, rejected in reversed(faults):
        changes = evolve(changes, **{name: found})
        assert rejection(changes) == rejected


def test_5000_new_files_and_the_markers_that_were_there_are_accepted():
    assert rejection(Changes(changed=True, new=("new",) * 5000, markers={"manual": 0})) is None


@pytest.mark.parametrize(
    ("why", "feedback"),
    [
        (Rejected(Fault.NOTHING), "The attempt changed nothing."),
        (Rejected(Fault.MARKERS, ("a", "b\n")), r"Conflict markers are left. Resolve the conflicts in: 'a', 'b\n'"),
        (
            Rejected(Fault.UNREADABLE, words="Permission denied"),
            "git cannot add some files. Mend or remove them, or name them in .gitignore. Permission denied",
        ),
        (Conflict(("a",)), "Someone has pushed to the branch meanwhile, and their changes conflict in: 'a'"),
    ],
)
def test_the_developer_is_told_why_its_work_has_come_back(why, feedback):
    assert why.feedback == feedback


@pytest.mark.parametrize(("count", "rest"), [(20, ""), (21, " and 1 more"), (5001, " and 4,981 more")])
def test_twenty_files_are_named(count, rest):
    assert named(["f"] * count) == ", ".join(["'f'"] * 20) + rest


def test_the_feedback_on_a_secret_does_not_repeat_it():
    def told(uncommitted):
        return exposure([".env", "hunter22.txt"], ["hunter22"], uncommitted=uncommitted).feedback

    assert told(False) == (
        "The value of a secret variable must not be published. It is in: '.env', '***.txt' "
        "- take it out of the files, or name them in .gitignore."
    )
    assert told(True) == (
        f"{told(False)} The new commits are put aside, and their changes are in the files. "
        "Pass again once those are clean."
    )


def test_a_rewrite_has_not_dropped_the_lines_that_it_wrote_anew():
    assert dropped(["lost", "reworded"], conflicts=["reworded"]) == ("lost",)


@pytest.mark.parametrize(
    ("rewritten", "fit_history", "parents"),
    [
        (False, True, ("own", "base")),
        (True, True, ("own", "base", "published")),
        (False, False, ("published",)),
        (True, False, ("published",)),
    ],
)
def test_no_push_needs_force_and_no_unfit_commit_is_published(rewritten, fit_history, parents):
    assert parents_for(["own", "base"], "published", rewritten=rewritten, fit_history=fit_history) == parents


@pytest.mark.parametrize(
    ("seen", "theirs", "has_seen", "expected"),
    [
        ("a", None, False, Joining.NOTHING),
        ("a", "a", True, Joining.NOTHING),
        (None, "b", False, Joining.MERGE),
        ("a", "b", True, Joining.MERGE),
        ("a", "b", False, Joining.REPLAY),
    ],
)
def test_others_pushes_are_merged_unless_they_have_rewritten_the_branch(seen, theirs, has_seen, expected):
    assert joining(seen, theirs, theirs_has_seen=has_seen) is expected


def test_a_workspace_is_superseded_by_a_published_head_that_it_does_not_know():
    assert [is_superseded(head, ["own"]) for head in (None, "own", "other")] == [False, False, True]


@pytest.mark.parametrize(
    ("found", "notes"),
    [
        ({}, []),
        ({"set_aside": "/old"}, ["The last workspace was damaged, and this is a new one. Its files: /old"]),
        ({"unpublished": True}, ["The workspace holds unpublished work of an earlier attempt. Go on from there."]),
        ({"taken_in": True}, ["Others have pushed to the branch. The workspace has their changes."]),
        (
            {"taken_in": True, "forced": True},
            ["Someone has rewritten the branch. Do not bring back what they took out."],
        ),
        (
            {"merging": True, "conflicts": ("a",)},
            [
                "A merge of the base has begun. Do not abort it: wipgate commits it when you pass.",
                "Resolve the conflicts with what others have pushed, in: 'a'",
            ],
        ),
    ],
)
def test_a_developer_is_told_what_is_unusual_about_its_workspace(found, notes):
    assert list(Prepared(path="/t", base="main", head="c1", **found).notes) == notes


def test_either_a_command_or_a_folder_is_kept_work():
    assert list(map(bool, [Kept(), Kept(commands=("git fetch",)), Kept(set_aside=("/old",))])) == [False, True, True]


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("[remote rejected] (push declined due to repository rule violations)", Refused),
        ("remote: over the rate limit of this team [remote rejected] (pre-receive hook declined)", Refused),
        ("[remote rejected] (Internal Server Error)", Away),
        ("The requested URL returned error: 429", Away),
        ("Could not resolve host: forge.example", Away),
    ],
)
def test_only_a_plain_no_is_a_refusal(words, kind):
    assert failure_of(words) == kind(words)


@pytest.mark.parametrize(
    ("words", "was_reached", "expected"),
    [
        ("fatal: Authentication failed", False, True),
        ("remote: Repository not found.", True, True),
        ("remote: Repository not found.", False, False),
    ],
)
def test_no_task_is_to_blame_for_a_lost_login_but_one_may_be_for_a_typo(words, was_reached, expected):
    assert is_locked_out(words, was_reached=was_reached) is expected


@pytest.mark.parametrize(
    ("on_forge", "linked", "chosen"),
    [
        ([], {}, "wipgate/t"),
        ([], {"wipgate/t": ["t"]}, "wipgate/t"),
        ([], {"wipgate/t": ["t", "T"]}, "wipgate/t-2"),
        (["wipgate/t-2"], {"wipgate/t": ["T"], "wipgate/t-3": ["t!"]}, "wipgate/t-4"),
    ],
)
def test_a_new_branch_is_neither_on_the_forge_nor_that_of_another_task(on_forge, linked, chosen):
    assert unowned_branch("t", on_forge, lambda branch: linked.get(branch, [])) == chosen


def test_what_a_rewrite_has_dropped_comes_back_and_earlier_conflicts_are_still_named():
    files, restored = Merged("rewritten", ("b", "a")), Merged("restored", ("a", "c"))

    assert after_rewrite(files, restored, []) == files
    assert after_rewrite(files, restored, ["lost"]) == Merged("restored", ("b", "a", "c"))


@pytest.mark.parametrize(
    ("how", "has_heads", "parents"),
    [(Joining.MERGE, False, ("ours", "base", "theirs")), (Joining.MERGE, True, ()), (Joining.REPLAY, False, ())],
)
def test_only_commits_that_a_branch_lacks_are_merged_and_never_into_a_rewritten_one(how, has_heads, parents):
    assert joining_parents(how, ["ours", "base"], "theirs", theirs_has_heads=has_heads) == parents


def test_no_markers_are_committed():
    assert [joining_tree(Merged("merged", each), "theirs") for each in ((), ("a",))] == ["merged", "theirs"]
