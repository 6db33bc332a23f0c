"""What is left of a workspace that is removed or damaged."""

import shutil
import subprocess
from pathlib import Path

import pytest

from wipgate.adapters._workspace import Workspace
from wipgate.adapters._workspace.bare import LOOSE_OBJECTS_MAX
from wipgate.policy._workspace import Fault, Kept

from support.origins import BRANCH, commit, git, write


def squash(origin):
    origin.person_pushes({"a": "1\n"}, "main")
    delete(origin)


def delete(origin):
    git(origin.path, "branch", "--delete", "--force", BRANCH)


@pytest.mark.parametrize("deed", [lambda _: None, squash], ids=["open", "squashed"])
def test_work_that_the_forge_has_is_not_kept(origin, deed):
    origin.publish({"a": "1\n"})
    deed(origin)
    assert origin.workspace.remove() == Kept()
    assert not origin.work.exists()


def test_closed_tasks_leave_no_file_and_their_refs_do_not_pile_up(origin):
    origin.workspace.remove()
    for name in "abc":
        (workspace := Workspace(origin.bare, name)).prepare(name, None)
        write(workspace.path, {name: "1\n"})
        workspace.push(workspace.accept("Work").head)
        origin.person_pushes({name: "1\n"}, "main")
        assert workspace.remove() == Kept()
        git(origin.bare.path, "pack-refs", "--all")
    assert sorted(origin.bare.refs("refs").values()) == sorted(map(origin.head, ["main", "c"]))
    assert [path.name for path in origin.bare.home.glob("*/*") if path.parent != origin.bare.path] == []


def test_loose_objects_are_packed_and_none_is_dropped(origin):
    """No ref leads to these, as with those of a trial merge. One fetch packs them, and the next clears up."""
    write(folder := origin.root / "loose", files := {str(each): str(each) for each in range(LOOSE_OBJECTS_MAX)})
    blobs = git(origin.bare.path, "hash-object", "-w", *(folder / name for name in files)).split()
    (origin.bare.path / "objects" / "maintenance.lock").touch()
    for name in "ab":
        origin.person_pushes({name: "1\n"}, "main")
        origin.prepare()
    assert int(git(origin.bare.path, "count-objects").split()[0]) < 10
    assert git(origin.bare.path, "show", *blobs) == "".join(files)


def test_published_work_that_the_forge_has_lost_is_kept(origin):
    origin.publish({"a": "1\n"})
    delete(origin)
    assert "a" in origin.recovered(origin.workspace.remove())


def test_published_work_is_kept_if_the_forge_does_not_say(origin):
    origin.publish({"a": "1\n"})
    away = origin.path.rename(origin.path.with_name("away"))
    kept = origin.workspace.remove()
    away.rename(origin.path)
    assert "a" in origin.recovered(kept)


def test_each_kind_of_unpublished_work_is_kept_for_good(origin):
    git(origin.work, "switch", "--create", "side")
    commit(origin.work, {"on-a-branch": "1"})
    git(origin.work, "switch", "--detach", BRANCH)
    commit(origin.work, {"on-no-branch": "1"})
    git(origin.work, "switch", BRANCH)
    for name in ("stashed", "stashed-later"):
        write(origin.work, {name: name})
        git(origin.work, "stash", "--include-untracked")
    write(origin.work, {"edited": "2"})
    kept = origin.workspace.remove()
    git(origin.bare.path, "gc", "--prune=now")
    assert origin.workspace.remove() == kept
    assert origin.recovered(kept) >= {"on-a-branch", "on-no-branch", "stashed", "stashed-later", "edited"}


@pytest.mark.parametrize("goes_on", [False, True])
def test_what_an_unfinished_rebase_has_put_by_is_kept(origin, goes_on):
    origin.publish({"a": "1"})
    write(origin.work, {"put-by": "2"})
    git(origin.work, "add", "put-by")
    with pytest.raises(subprocess.CalledProcessError):
        git(origin.work, "rebase", "--autostash", "--exec=false", "origin/main")
    if goes_on:
        origin.publish({"b": "3"})
    assert "put-by" in origin.recovered(origin.workspace.remove())


DAMAGE = {
    "no .git": lambda origin: shutil.rmtree(origin.work / ".git"),
    "index": lambda origin: write(origin.work, {".git/index": "rubbish" * 20}),
    "config": lambda origin: write(origin.work, {".git/config": "[["}),
    "record": lambda origin: next(origin.bare.home.glob("tasks/*.json")).write_text("{"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_workspace_is_set_aside_and_work_goes_on(origin, damage):
    origin.publish({"published": "1"})
    write(origin.work, {"precious": "2"})
    DAMAGE[damage](origin)
    assert origin.accept().fault is Fault.DAMAGED
    prepared = origin.prepare()
    assert Path(prepared.set_aside, "precious").read_text() == "2"
    origin.publish({"new": "3"})
    assert origin.files() == {"published", "new"}
    assert origin.workspace.remove().set_aside == (prepared.set_aside,)


def test_a_commit_that_comes_after_the_removal_is_refused_and_brings_no_files_back(origin):
    origin.publish({"published": "1"})
    origin.workspace.remove()
    assert origin.accept().fault is Fault.DAMAGED
    assert (origin.work.exists(), origin.files()) == (False, {"published"})


@pytest.mark.parametrize("rewritten", [False, True])
@pytest.mark.long
def test_work_goes_on_after_the_bare_copy_is_deleted(origin, rewritten):
    origin.publish({"published": "1"})
    origin.person_pushes({"theirs": "2"})
    origin.prepare()
    write(origin.work, {"precious": "3"})
    shutil.rmtree(origin.bare.path)
    if rewritten:
        origin.person_pushes({"anew": "4"}, onto="main")
    origin.prepare()
    origin.publish({"new": "5"})
    assert "precious" in origin.files() | origin.recovered(origin.workspace.remove())


@pytest.mark.parametrize("step", ["put_files", "put_head"])
@pytest.mark.long
def test_taking_in_that_is_cut_off_is_finished_the_next_time(origin, monkeypatch, step):
    def cut_off(*_):
        raise KeyboardInterrupt

    origin.publish({"a": "1"})
    write(origin.work, {"edited": "2"})
    origin.person_pushes({"theirs": "3"})
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(f"wipgate.adapters._workspace.checkout.Checkout.{step}", cut_off)
        origin.prepare()
    origin.prepare()
    origin.publish()
    assert origin.files() == {"a", "edited", "theirs"}
