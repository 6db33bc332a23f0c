"""What becomes of a job's work under --workspace, through the command line and on plain git."""

from pathlib import Path

import pytest

from support import WIPGATE, run
from support.factory import commit
from support.remedies import assert_same_remedies
from support.workshop import BRANCH, COMMIT, says

pytestmark = pytest.mark.sqlite_only


def test_work_takes_tasks_to_pushed_branches(shop):
    shop.admit()
    shop.admit("u")
    agent = 'test "$PWD" -ef "$WIPGATE_WORKSPACE"; echo "$WIPGATE_BRANCH" >"$WIPGATE_TASK"'
    ran = run(WIPGATE, "work", *shop.arguments(agent, "--jobs", 2, "--until-idle"))
    assert ran.status == 0, ran
    assert (shop.text("t"), shop.files("wipgate/u"), shop.files("main")) == (BRANCH, {"u"}, set())
    assert f"t: pushed to {BRANCH}" in ran.out
    assert shop.situation() == ("landing", None)
    assert {"pushed", "requested"} <= {each.kind for each in shop.gate.events("t")}
    assert shop.gate.check()


@pytest.mark.parametrize(("ending", "status"), [("exit 1", 1), ("exit 75", 75), ("sleep 60", 124)])
def test_an_unfinished_attempt_is_not_published_and_the_next_goes_on_from_it(shop, ending, status):
    shop.admit()
    limit = ["--max-seconds", 1] if status == 124 else []
    shop.next(f"touch committed; {COMMIT}; touch left cache; {ending}", *limit, status=status)
    assert shop.remote.head(BRANCH) is None
    shop.next("test -f cache")
    assert shop.files() == {"committed", "left"}
    assert "## The workspace" in shop.feedback()


@pytest.mark.parametrize(
    "asking",
    [says("blocking"), f"echo Why? >$HOME/why; {WIPGATE} report $WIPGATE_DISPATCH $HOME/why --verdict blocking"],
)
def test_a_question_leaves_all_as_it_is(shop, asking):
    shop.admit()
    shop.next(f"touch half; {asking}")
    assert (shop.situation(), shop.remote.head(BRANCH)) == (("stuck", "worker_blocked"), None)
    shop.gate.retry("t", feedback="Go on.")
    shop.next('test "$(git status --porcelain)" = "?? half"')
    assert shop.files() == {"half"}


def test_changing_nothing_fails_at_first_and_needs_a_person_in_a_later_round(shop):
    shop.admit()
    assert "changed nothing" in shop.next("true", status=1).err
    shop.next("touch a")
    shop.gate.retry("t", feedback="Rename it.")
    shop.next(says("pass", "The name is right."))
    assert shop.situation() == ("stuck", "worker_blocked")
    assert shop.gate.show("t").reports[-1].text == "The name is right."


def test_conflict_markers_are_a_failed_attempt_that_names_the_file(shop):
    shop.admit()
    shop.next(r"printf '<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n' >marked", status=1)
    shop.next("echo 1 >marked")
    assert "marked" in shop.feedback()


def test_a_later_round_keeps_a_persons_commit_even_if_the_agent_amends(shop):
    shop.admit()
    shop.next("touch a")
    theirs = shop.remote.commit({"theirs": "1\n"}, branch=BRANCH)
    shop.gate.retry("t", feedback="More.")
    shop.next(f"test -f theirs; touch b; {COMMIT} --amend")
    assert shop.files() == {"a", "b", "theirs"}
    assert theirs in shop.remote.git("rev-list", BRANCH)


def test_a_push_meanwhile_is_taken_in_and_a_conflict_goes_back_to_the_agent(shop):
    def pushing(edit):
        return shop.person(f"git checkout -q {BRANCH} && {edit} && {COMMIT} && git push -q")

    shop.admit()
    shop.next("touch a")
    shop.gate.retry("t", feedback="More.")
    shop.next(f"touch b; {pushing('touch theirs')}")
    assert (shop.files(), shop.gate.show("t").workspace.published) == ({"a", "b", "theirs"}, shop.remote.head(BRANCH))
    shop.gate.retry("t", feedback="More.")
    shop.next(f"echo ours >a; {pushing('echo theirs >a')}")
    assert (shop.text("a"), shop.gate.show("t").round_cause) == ("theirs", "conflict")
    shop.next("grep -q '^<<<<<<<' a; grep -q ours a; echo both >a")
    assert (shop.text("a"), shop.situation()) == ("both", ("landing", None))
    assert "conflict" in shop.feedback()


def test_a_reviewer_gets_a_copy_of_which_nothing_is_published(shop):
    shop.admit(profile="reviewed")
    shop.next("echo first >a")
    shop.next(f'grep -q "^+first" "$WIPGATE_JOB_DIR/prompt"; touch scribble; {COMMIT}; {says("blocking", "No.")}')
    assert not shop.gate.show("t").workspace.requested
    shop.next("test ! -e scribble; echo second >a")
    shop.next(f"grep -q second a; test ! -e scribble; {says('pass')}")
    assert shop.runs() == ["developer", "reviewer"] * 2
    assert (shop.files(), shop.situation(), shop.gate.show("t").workspace.requested) == ({"a"}, ("landing", None), True)


def test_a_results_own_branch_is_ignored(shop):
    shop.admit()
    shop.next("""touch a; echo '{"branch": "main", "pull_request": 7}' >"$WIPGATE_RESULT" """)
    assert (shop.gate.show("t").link.branch, shop.gate.show("t").link.pull_request) == (BRANCH, None)


def test_no_branch_is_adopted_shared_or_a_base(shop):
    taken = shop.remote.commit(new_branch=BRANCH)
    shop.admit()
    shop.next("touch a")
    own = shop.gate.show("t").link.branch
    assert (shop.remote.head(BRANCH), shop.files(own)) == (taken, {"a"})
    for task, branch in [("u", own), ("v", "main")]:
        shop.admit(task, branch=branch)
        assert branch in shop.next(status=1).err
        shop.gate.close_task(task, outcome="abandoned")
    assert shop.runs() == ["developer"]
    assert shop.cli("admit", "w", "--repo", "acme/api", "--base", own).status == 2
    assert shop.cli("admit", "t", "--branch", "other").status == 2


def test_a_task_begins_at_its_base_and_lands_there(shop):
    shop.remote.commit({"old": "1\n"}, new_branch="stable")
    assert shop.cli("admit", "t", "--repo", "acme/api", "--base", "stable").status == 0
    shop.next("test -f old; touch a")
    shop.remote.branch("stable", BRANCH)
    assert shop.cli("sync", *shop.forge).status == 0
    assert shop.situation() == ("merged", None)


def test_only_a_caller_with_workspaces_gets_its_jobs(shop):
    shop.admit()
    shop.next("exit 1", status=1)
    assert shop.cli("next", "--", "true").status == 3
    assert "has a workspace" in shop.cli("start", "t").err
    assert "--workspace" in shop.cli("show", "t").out
    assert [each.task for each in shop.gate.queue().jobs] == ["t"]


def test_a_task_with_a_checkout_keeps_that(shop):
    run("git", "clone", "-q", shop.remote.folder, own := shop.folder / "own")
    commit(own, "mine")
    shop.admit(checkout=own)
    shop.next(f'test "$PWD" -ef {own}; test -z "$WIPGATE_WORKSPACE"')
    assert shop.gate.show("t").workspace is None


@pytest.mark.parametrize("reopened", [False, True])
def test_a_closed_tasks_workspace_goes_and_show_gets_its_work_back(shop, reopened):
    shop.admit()
    shop.next("echo precious >draft; exit 1", status=1)
    path = Path(shop.gate.show("t").workspace.path)
    shop.gate.close_task("t", outcome="abandoned")
    if reopened:
        shop.admit(again=True)
    shop.next("test ! -e draft; touch a", status=0 if reopened else 3)
    assert not path.exists()
    (kept,) = shop.gate.show("t").kept
    assert kept.command in shop.cli("show", "t").out
    back = shop.person(f"{kept.command} && git show $(git branch --list 'kept-*'):draft")
    assert run("sh", "-ec", back).out == "precious\n"


def test_a_refusal_is_stuck_with_its_words_and_retry_repeats_only_the_publishing(shop):
    (hook := shop.remote.folder / "hooks" / "pre-receive").parent.mkdir()
    hook.write_text("#!/bin/sh\necho The branch is protected. >&2; exit 1\n")
    hook.chmod(0o755)
    shop.admit(profile="reviewed")
    shop.next("touch a", status=1)
    assert shop.situation() == ("stuck", "publish_refused")
    assert "The branch is protected." in shop.cli("show", "t").out
    assert_same_remedies(shop.gate, shop.cli)
    hook.unlink()
    shop.next(status=75)
    assert shop.gate.show("t").next == ("wipgate retry t",)
    shop.gate.retry("t")
    shop.next(says("pass"))
    assert (shop.files(), shop.runs()) == ({"a"}, ["developer", "reviewer"])


def test_a_root_that_cannot_be_made_ends_work_before_any_job(shop):
    shop.admit()
    (shop.folder / "file").touch()
    ran = shop.cli("work", *shop.arguments("true", "--until-idle", root="file/root"))
    assert (ran.status, "cannot hold workspaces" in ran.err, shop.gate.show("t").jobs) == (2, True, ())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["work", "--workspace", "--", "true"], "--workspace needs --forge-base"),
        (["work", "--workspace-root", "x", "--", "true"], "--workspace-root needs --workspace"),
        (["next", "--forge-base", "x", "--", "true"], "needs --workspace"),
        (["next", "--forge-base", "x", "--forge", "git", "--workspace"], "needs a command"),
    ],
)
def test_flags_that_do_not_go_together(shop, arguments, words):
    ran = shop.cli(*arguments)
    assert (ran.status, words in ran.err) == (2, True), ran.err


def test_an_agents_own_push_goes_nowhere(shop):
    shop.admit()
    shop.next(f"touch a; {COMMIT}; git fetch -q; git push --force origin HEAD:main || exit 7", status=7)
    assert shop.files("main") == set()
