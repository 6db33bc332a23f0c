"""`--forge git`: the branch stands for the request."""

import time

import pytest

from wipgate.adapters import InputError
from wipgate.adapters._forge.kinds import open_any_forge
from wipgate.adapters._forge.trial import try_out

from support import limits
from support.remedies import unaddressed
from support.repositories import Bare
from support.servers import broken

pytestmark = pytest.mark.sqlite_only


def dated(seconds):
    return {"GIT_COMMITTER_DATE": f"{int(time.time()) + seconds} +0000"}


@pytest.fixture
def api(tmp_path):
    bare = Bare(tmp_path / "srv" / "Acme" / "API.git")
    bare.commit({"readme": "hello\n"}, **dated(-60))
    return bare


@pytest.fixture
def look(gate, api, tmp_path):
    """The task t has done its job. Gives what a sync finds, and how the task stands then."""
    gate.configure(limits())
    gate.admit("t", repository="acme/api", branch="fix")
    with gate.job():
        pass

    def look(base=tmp_path / "srv", root="root", **options):
        (followed,) = gate.sync(str(base), forge="git", workspace_root=tmp_path / root, **options).tasks
        situation = gate.show("t")
        return followed.found, situation.reason if situation.state == "stuck" else situation.state

    return look


def fast_forward(api):
    api.branch("main", "fix")


def merge(api):
    api.commit({"a": "1\n", "b": "2\n"}, also="fix")


def squash(api):
    api.commit()
    api.commit({"a": "1\n", "b": "2\n"})


def rebase(api):
    api.commit({"a": "1\n"})
    api.commit({"b": "2\n"})


def squash_and_edit(api):
    squash(api)
    api.commit({"a": "another\n"})


@pytest.mark.parametrize("deletes", [False, True])
@pytest.mark.parametrize("land", [fast_forward, merge, squash, rebase, squash_and_edit])
def test_a_branch_is_merged_however_it_lands(api, look, land, deletes):
    api.commit({"a": "1\n"}, new_branch="fix", **dated(-30))
    api.commit({"b": "2\n"}, branch="fix", **dated(-30))
    assert look() == ("open", "landing")
    land(api)
    if deletes:
        api.delete("fix")
    assert look() == ("merged", "merged")


def test_a_part_of_the_work_or_an_undone_forerunner_is_no_merge(api, look):
    api.branch("fix")
    api.commit({"a": "1\n", "b": "2\n"}, **dated(-30))
    api.commit({"b": "undone\n"}, **dated(-20))
    api.commit({"a": "1\n", "b": "2\n"}, branch="fix")
    assert look() == ("open", "landing")


def test_a_branch_with_no_work_is_not_merged(api, look):
    assert look()[0] == "none"
    api.branch("fix")
    assert look()[0] == "none"
    api.commit({}, branch="fix")
    api.commit()
    assert look() == ("open", "landing")


def merge_as(api, subject):
    who = ["-c", "user.name=kim", "-c", "user.email=kim@example.invalid"]
    api.git(
        "update-ref",
        "refs/heads/main",
        api.git(*who, "commit-tree", "fix^{tree}", "-p", "main", "-p", "fix", "-m", subject),
    )


def test_a_branch_that_was_made_from_a_base_that_had_moved_is_not_merged(api, look):
    api.commit(**dated(1))
    api.branch("fix")
    assert look() == ("none", "landing")
    api.commit(**dated(2))
    assert look() == ("none", "landing")
    api.commit(branch="fix")
    assert look() == ("open", "landing")


@pytest.mark.parametrize(
    ("subject", "found"),
    [
        ("Merge branch 'fix'", "merged"),
        ("Merge remote-tracking branch 'origin/fix' into main", "merged"),
        ("Merge pull request #7 from acme/fix", "merged"),
        ("Merge branch 'main' of host:acme/fix", "none"),
        ("Merge branch 'hotfix'", "none"),
    ],
)
def test_a_merge_before_any_sync_counts_if_it_names_the_branch(api, look, subject, found):
    api.commit(new_branch="fix", **dated(1))
    merge_as(api, subject)
    assert look()[0] == found


def test_a_squash_before_any_sync_is_found(api, look):
    api.commit({"a": "1\n", "b": "2\n"}, new_branch="fix", **dated(1))
    squash(api)
    assert look() == ("merged", "merged")


@pytest.mark.parametrize("remove", [Bare.delete, Bare.branch])
def test_a_branch_that_loses_its_work_needs_a_person_until_it_is_back(api, look, gate, cli, tmp_path, remove):
    api.commit(new_branch="fix")
    api.branch("saved", "fix")
    look()
    remove(api, "fix")
    ran = cli("sync", "--forge-base", tmp_path / "srv", "--forge", "git", "--workspace-root", tmp_path / "root")
    assert (ran.status, ran.out) == (0, "t: fix was deleted unmerged; stuck, until a person says what became of it\n")
    assert look() == look(root="another host") == ("deleted", "branch_deleted")
    assert "wipgate close t --outcome abandoned" in unaddressed(cli("explain", "t").out)
    assert cli("log").out.count("its branch was deleted") == 1
    api.branch("fix", "saved")
    assert look() == ("open", "landing")


def test_a_task_that_is_sent_back_is_not_held_up_by_its_deleted_branch(api, look, gate):
    api.commit(new_branch="fix")
    look()
    api.delete("fix")
    assert look()[1] == "branch_deleted"
    gate.retry("t", feedback="Push it again.")
    assert look()[1] != "branch_deleted"
    api.commit(new_branch="fix")
    assert look()[0] == "draft"


def test_a_job_that_nobody_attends_does_not_hide_a_deleted_branch(api, gate, tmp_path):
    gate.configure(limits())
    with gate.dispatch("t", repository="acme/api", branch="fix"):
        api.commit(new_branch="fix")
    gate.sync(str(tmp_path / "srv"), forge="git", workspace_root=tmp_path / "root")
    api.delete("fix")
    gate.sync(str(tmp_path / "srv"), forge="git", workspace_root=tmp_path / "root")
    assert (gate.show("t").state, gate.show("t").reason) == ("stuck", "branch_deleted")


def test_only_a_base_counts(api, look):
    api.commit(new_branch="fix")
    api.branch("develop", "fix")
    assert look() == ("open", "landing")
    assert look(bases=["develop"]) == ("merged", "merged")


def test_what_cannot_be_followed_says_why(api, look, gate, tmp_path):
    def problem(base="srv"):
        return gate.sync(str(tmp_path / base), forge="git", workspace_root=tmp_path / "root").tasks[0].problem

    assert "does not appear to be a git repository" in problem("missing")
    gate.admit("t", branch="main")
    assert "Its branch is a base" in problem()
    api.git("symbolic-ref", "HEAD", "refs/heads/master")
    assert "has no default branch" in problem()


def test_git_reaches_a_host_as_the_user_has_set_it_up(look, serve, tmp_path, monkeypatch):
    (bare := Bare(tmp_path / "host" / "acme" / "api.git")).commit()
    bare.commit(new_branch="fix")
    (ssh := tmp_path / "ssh").write_text(f'#!/bin/sh\nfor last; do :; done\ncd {tmp_path}/host && exec sh -c "$last"\n')
    ssh.chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    for base in (
        "git@host.invalid:",
        f"ssh://host.invalid{tmp_path}/host/",
        f"file://{tmp_path}/host",
        serve(bare.serve).url,
    ):
        try_out(open_any_forge(base, None, "git"), ["acme/api"])
        assert look(base)[0] == "open"


@pytest.mark.parametrize(
    ("base", "options", "words"),
    [
        ("https://kim:secret@{host}", ["--forge", "git"], "must hold no login"),
        ("ssh://kim:secret@{host}", ["--forge", "git"], "must hold no login"),
        (" ", ["--forge", "git"], "must be a folder"),
        ("-x:y", ["--forge", "git"], "must be a folder"),
        ("{folder}", ["--forge", "git", "--token-file", "secret"], "takes no token file"),
        ("{folder}", [], "choose the forge git"),
    ],
)
def test_a_bad_address_is_refused(cli, look, serve, tmp_path, base, options, words):
    base = base.format(host=serve(broken).url.removeprefix("http://"), folder=tmp_path / "srv")
    ran = cli("sync", f"--forge-base={base}", *options)
    assert (ran.status, words in ran.err, "secret" in ran.err) == (2, True, False)


def test_the_trial_needs_the_folder_and_each_repository(api, tmp_path):
    try_out(forge := open_any_forge(str(tmp_path / "srv"), None, "git"), ["acme/api"])
    with pytest.raises(InputError, match=r"may not push to .*acme/web.*Check the address and the name"):
        try_out(forge, ["acme/web"])
    with pytest.raises(InputError, match="There is no folder"):
        try_out(open_any_forge(str(tmp_path / "missing"), None, "git"), [])
