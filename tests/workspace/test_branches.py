"""Odd names, odd repositories, and a forge that says no or nothing."""

import pytest

from wipgate.adapters import InputError
from wipgate.adapters._workspace import BareCopy, Remote, RemoteAway, RemoteRefused, Workspace
from wipgate.policy._workspace import Pushed, Refused, free_branch

from support.origins import BRANCH, Origin, git, write
from support.servers import answer, broken

ODD = {
    "PROJ-1: fix": "wipgate/proj-1-fix",
    "../x": "wipgate/x",
    "-f": "wipgate/f",
    "Fix": "wipgate/fix",
    "fix": "wipgate/fix-2",
}


@pytest.mark.long
def test_tasks_with_odd_names_each_publish_their_own_work(tmp_path):
    origin = Origin(tmp_path)
    for number, name in enumerate(ODD):
        workspace = Workspace(origin.bare, name)
        workspace.prepare(free_branch(name, origin.bare.heads().branches), None)
        assert workspace.path.resolve().is_relative_to(origin.root.resolve())
        write(workspace.path, {str(number): ""})
        assert workspace.push(workspace.accept(name).head) == Pushed(origin.head(ODD[name]))
        assert origin.files(ODD[name]) == {str(number)}
        assert git(origin.path, "log", "-1", "--format=%s", ODD[name]) == name


def test_an_empty_repository_is_refused_until_it_has_a_commit(tmp_path):
    origin = Origin(tmp_path, empty=True)
    with pytest.raises(InputError, match=r"is empty.*Push a first commit"):
        origin.prepare()
    git(origin.clone, "commit", "--allow-empty", "-m", "First")
    git(origin.clone, "push", "origin", "main")
    assert origin.prepare().head == origin.head("main")


def test_work_goes_on_after_the_default_branch_is_renamed(origin):
    write(origin.work, {"early": ""})
    git(origin.path, "branch", "--move", "main", "trunk")
    assert origin.prepare().base == "trunk"
    origin.publish({"late": ""})
    assert origin.files() == {"early", "late"}
    assert git(origin.path, "branch", "--format=%(refname:short)").split() == ["trunk", BRANCH]


def test_a_base_that_is_missing_is_named(origin):
    with pytest.raises(InputError, match=r"no branch .release."):
        origin.workspace.prepare(BRANCH, "release")
    git(origin.path, "symbolic-ref", "HEAD", "refs/heads/gone")
    with pytest.raises(InputError, match="Set its default branch"):
        origin.prepare()
    assert origin.workspace.prepare(BRANCH, "main").base == "main"


def test_nothing_is_published_to_a_base_or_the_default_branch(origin):
    git(origin.path, "branch", "release", "main")
    for branch, words in (("release", "its base"), ("main", "the default branch")):
        with pytest.raises(InputError, match=words):
            origin.workspace.prepare(branch, "release")
    first = origin.publish({"one": ""})
    write(origin.work, {"two": ""})
    head = origin.accept().head
    git(origin.path, "symbolic-ref", "HEAD", f"refs/heads/{BRANCH}")
    assert "the default branch" in origin.workspace.push(head).words
    assert origin.head() == first


def test_a_repository_with_sha256_works(tmp_path):
    origin = Origin(tmp_path, "--object-format=sha256")
    origin.prepare()
    assert len(origin.publish({"a": ""})) == 64


@pytest.mark.long
def test_a_protected_branch_refuses_in_the_forges_words_and_takes_the_same_work_later(gitea, tmp_path):
    repository = gitea.repository(gitea.organization())
    gitea.protect(repository, "wipgate/*")
    signed_in = {"http.extraHeader": f"Authorization: token {gitea.admin_token}"}
    remote = Remote(f"{gitea.url}/{repository}.git", signed_in, secrets=(gitea.admin_token,))
    workspace = Workspace(BareCopy(tmp_path, remote), "t")
    workspace.prepare(BRANCH, None)
    write(workspace.path, {"a": ""})
    refused = workspace.push(head := workspace.accept("Add a").head)
    assert isinstance(refused, Refused)
    assert "protected branch" in refused.words
    gitea.api("DELETE", f"/repos/{repository}/branch_protections/wipgate%2F*")
    assert workspace.push(head) == Pushed(head)


@pytest.mark.parametrize(("behaviour", "error"), [(broken, RemoteAway), (answer(status=403), RemoteRefused)])
def test_an_outage_is_told_from_a_no(serve, tmp_path, behaviour, error):
    url = serve(behaviour).url.replace("//", "//user:hunter2@")
    with pytest.raises(error) as raised:
        Workspace(BareCopy(tmp_path, Remote(f"{url}/api.git")), "t").prepare(BRANCH, None)
    assert "hunter2" not in str(raised.value)


def test_a_workspace_is_an_ordinary_clone_with_tags_and_no_objects_of_its_own(tmp_path):
    origin = Origin(tmp_path)
    git(origin.path, "tag", "--message=First", "v1", "main")
    origin.prepare()
    assert git(origin.work, "describe", "origin/main") == "v1"
    assert git(origin.work, "status", "--short", "--branch") == f"## {BRANCH}"
    assert git(origin.work, "remote", "get-url", "origin") == str(origin.path)
    assert git(origin.work, "count-objects") == "0 objects, 0 kilobytes"
