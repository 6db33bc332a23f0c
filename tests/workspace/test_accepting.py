"""What is committed when a developer passes, and what goes back to it."""

import os

import pytest

from wipgate.adapters import InputError
from wipgate.policy._workspace import FILE_BYTES_MAX, Fault, Rejected

from support.origins import Origin, commit, git, write

MARKED = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"


def write_big(path):
    path.touch()
    os.truncate(path, FILE_BYTES_MAX + 1)


@pytest.mark.parametrize(("user", "author"), [("", "wipgate"), ("[user]\nname = U\nemail = u@example.invalid", "U")])
def test_what_is_left_is_committed_as_the_user_or_else_as_wipgate(origin, tmp_path, monkeypatch, user, author):
    write(tmp_path, {"gitconfig": user})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    own = commit(origin.work, {"committed": ""})
    head = origin.publish({"left": "", "modules.cache": ""})
    assert origin.files() == {"committed", "left"}
    assert git(origin.path, "log", "-1", "--format=%an %P", head) == f"{author} {own}"
    assert git(origin.work, "status", "--porcelain", "--ignored") == "!! modules.cache"


def test_an_amended_head_is_published_with_both_parents(origin):
    published = origin.publish({"a": "1\n"})
    amended = commit(origin.work, {"a": "2\n"}, "--amend")
    assert git(origin.path, "log", "-1", "--format=%P", origin.publish()).split() == [amended, published]


def test_a_rewrite_that_drops_a_published_file_goes_back(origin):
    origin.publish({"a": "1\n", "b": "2\n"})
    commit(origin.work, {"a": None}, "--amend")
    assert origin.accept() == Rejected(Fault.DROPPED, ("a",))


def test_an_empty_commit_changes_nothing(origin):
    commit(origin.work, {"only.cache": ""})
    assert origin.accept() == Rejected(Fault.NOTHING)


def test_only_new_markers_go_back(origin):
    origin.person_pushes({"manual": MARKED}, "main")
    origin.prepare()
    write(origin.work, {"manual": f"{MARKED}More\n", "odd\n*name": MARKED, "title.rst": "Heading\n=======\n"})
    assert origin.accept().feedback == r"Conflict markers are left. Resolve the conflicts in: 'odd\n*name'"


@pytest.mark.long
def test_a_big_file_goes_back_and_is_not_published_in_the_history_either(origin):
    write_big(origin.work / "dump")
    commit(origin.work, {"a": ""})
    assert origin.accept() == Rejected(Fault.TOO_BIG, ("dump",))
    origin.publish({"dump": None})
    assert "dump" not in git(origin.path, "log", "--all", "--name-only")
    assert "dump" in origin.recovered(origin.workspace.remove())


@pytest.mark.long
def test_too_many_new_files_go_back(origin):
    write(origin.work, {f"out/{number}": "" for number in range(5001)})
    assert origin.accept().feedback.endswith("and 4,981 more")


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_the_change_of_a_marked_file_is_not_lost(origin, mark):
    git(origin.work, "update-index", mark, "readme")
    write(origin.work, {"readme": "changed\n"})
    origin.person_pushes({"newer": ""}, "main")
    origin.prepare()
    assert git(origin.path, "show", f"{origin.publish()}:readme") == "changed"


def test_a_repository_among_the_files_goes_back_and_is_set_aside_at_the_close(origin):
    git(origin.work, "init", "inner")
    commit(origin.work / "inner", {"precious": ""})
    assert origin.accept() == Rejected(Fault.NESTED, ("inner",))
    assert "precious" in origin.recovered(origin.workspace.remove())


@pytest.mark.long
def test_a_submodule_works_but_work_inside_it_goes_back(tmp_path):
    (tmp_path / "library").mkdir()
    origin, library, local = Origin(tmp_path), Origin(tmp_path / "library"), ("-c", "protocol.file.allow=always")
    git(origin.clone, *local, "submodule", "add", "../library/api.git", "lib")
    commit(origin.clone, {})
    git(origin.clone, "push", "origin", "main")
    origin.prepare()
    newer = library.person_pushes({"newer": ""}, "main")
    git(origin.work, *local, "submodule", "update", "--init", "--remote")
    assert origin.head(f"{origin.publish()}:lib") == newer
    write(origin.work, {"lib/edit": ""})
    assert origin.accept() == Rejected(Fault.NESTED, ("lib",))


def test_lfs_is_refused_with_the_cause(origin):
    attributes = {"art/.gitattributes": "*.psd filter=lfs diff=lfs merge=lfs -text\n"}
    write(origin.work, attributes)
    assert origin.accept() == Rejected(Fault.LFS, tuple(attributes))
    origin.workspace.remove()
    origin.person_pushes(attributes, "main")
    with pytest.raises(InputError, match=r"uses Git LFS, as its art/.gitattributes says"):
        origin.prepare()


def test_no_hook_filter_or_remote_of_the_workspace_is_heeded(origin, tmp_path):
    ran, script = tmp_path / "ran", tmp_path / "script"
    write(tmp_path, {"script": f"#!/bin/sh\necho $0 >> {ran}\n"})
    script.chmod(0o755)
    for hook in ("pre-commit", "pre-push", "post-checkout", "post-index-change", "reference-transaction"):
        (origin.work / ".git" / "hooks" / hook).symlink_to(script)
    for key in ("filter.own.clean", "filter.own.smudge", "core.fsmonitor", "remote.origin.url"):
        git(origin.work, "config", key, script)
    origin.publish({".gitattributes": "* filter=own\n", "a": "text\n"})
    origin.person_pushes({"b": "text\n"})
    origin.prepare()
    write(origin.work, {"c": "text\n"})
    assert "c" in origin.recovered(origin.workspace.remove())
    assert not ran.exists()
