"""What others push, before a job and during it."""

from unittest.mock import patch

import pytest

from wipgate.adapters._workspace import BareCopy, Workspace
from wipgate.policy._workspace import Conflict, Fault, Pushed

from support.origins import BRANCH, commit, git, write


def test_a_task_with_no_work_yet_follows_its_base(origin):
    write(origin.work, {"modules.cache": ""})
    newest = origin.person_pushes({"earlier-task": ""}, "main")
    prepared = origin.prepare()
    assert (prepared.head, prepared.notes) == (newest, ())
    assert (origin.work / "earlier-task").exists()
    assert (origin.work / "modules.cache").exists()


def test_only_what_others_have_pushed_is_fetched(origin):
    head = origin.publish({"a": "1\n"})
    with patch.object(origin.bare, "_ask", wraps=origin.bare._ask) as asked:
        assert origin.prepare().head == head
        assert [call.args[0][0] for call in asked.call_args_list] == ["ls-remote"]
    assert origin.person_pushes({"b": "1\n"}) == origin.prepare().head


def test_an_ignored_file_that_gives_way_to_a_tracked_one_is_kept(origin):
    write(origin.work, {"same.cache": "ours", "folder.cache": "ours too", "other.cache": ""})
    origin.person_pushes({".gitignore": "other.cache\n", "same.cache": "theirs", "folder.cache/file": ""}, "main")
    assert "other.cache" not in origin.recovered(origin.prepare().kept)
    assert git(origin.work, "status", "--porcelain", "--ignored") == "!! other.cache"
    kept = git(origin.clone, "branch", "--list", "kept-*")
    assert git(origin.clone, "show", f"{kept}:same.cache", f"{kept}:folder.cache") == "oursours too"


def test_after_a_force_push_what_was_taken_out_stays_out_and_is_kept(origin):
    origin.publish({"good": "1"})
    origin.publish({"secret": "2"})
    commit(origin.work, {"committed": "3"})
    write(origin.work, {"edited": "4"})
    origin.person_pushes({"theirs": "5"}, onto=f"{BRANCH}~")
    prepared = origin.prepare()
    assert (prepared.forced, prepared.unpublished) == (True, True)
    origin.publish()
    assert origin.files() == {"good", "committed", "edited", "theirs"}
    assert "secret" not in git(origin.path, "log", "--name-only", BRANCH)
    assert "secret" in origin.recovered(prepared.kept)


def test_a_conflict_at_the_push_goes_back_to_the_agent_in_the_files(origin):
    origin.publish({"a": ""})
    write(origin.work, {"readme": "ours\n"})
    head, theirs = origin.accept().head, origin.person_pushes({"readme": "theirs\n"})
    assert origin.workspace.push(head) == Conflict(("readme",))
    assert origin.prepare().notes[-1].endswith("in: 'readme'")
    assert {"ours", "=======", "theirs"} <= set((origin.work / "readme").read_text().split())
    assert origin.accept().fault is Fault.MARKERS
    assert origin.head() == theirs
    origin.publish({"readme": "both\n"})
    assert "<<<<<<<" not in git(origin.path, "log", "-m", "--patch", BRANCH)


def test_a_commit_taken_off_at_the_last_moment_is_not_pushed_back(origin):
    origin.publish({"good": "1"})
    origin.publish({"secret": "2"})
    write(origin.work, {"new": "3"})
    head = origin.accept().head
    with origin.before_push(lambda: origin.person_pushes({}, onto=f"{BRANCH}~")):
        pushed = origin.workspace.push(head)
    assert origin.files() == {"good", "new"}
    assert origin.workspace.push(head) == pushed == Pushed(origin.head())


def test_another_host_goes_on_from_the_branch_and_what_it_supersedes_is_kept(origin, tmp_path):
    first = origin.publish({"first": "1"})
    write(origin.work, {"stranded": "2"})
    other = Workspace(BareCopy(tmp_path / "other", origin.bare.remote), "t")
    other.prepare(BRANCH, None, first)
    write(other.path, {"second": "3"})
    prepared = origin.prepare(published=other.push(other.accept("Go on").head).head)
    assert set(git(origin.work, "ls-files", "--cached", "--others").split()) == {
        ".gitignore",
        "readme",
        "first",
        "second",
    }
    assert "stranded" in origin.recovered(prepared.kept)


def test_a_reviewer_gets_a_copy_and_the_diff_of_the_task_alone(origin):
    head = origin.publish({"ours": "text\n"})
    origin.person_pushes({"later": ""}, "main")
    origin.prepare()
    with origin.workspace.copy_at(head) as copy:
        assert git(copy, "rev-parse", "HEAD") == head
        commit(copy, {"scribble": ""})
    assert not copy.exists()
    assert origin.accept().fault is Fault.NOTHING
    diff = origin.workspace.diff(head, None)
    assert ("+++ b/ours" in diff, "later" in diff) == (True, False)


@pytest.mark.parametrize("goes_on", [False, True])
def test_what_a_person_takes_out_stays_out_though_its_push_was_never_noted(origin, monkeypatch, goes_on):
    def cut_off(*_):
        raise KeyboardInterrupt

    write(origin.work, {"secret": "1"})
    head = origin.accept().head
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr("wipgate.adapters._workspace.workspace.Workspace._note_pushed", cut_off)
        origin.workspace.push(head)
    origin.person_pushes({"anew": "2"}, onto="main")
    if goes_on:
        origin.prepare()
        origin.publish({"anew": "3"})
    else:
        origin.workspace.push(head)
    assert origin.files() == {"anew"}
