"""Everything that takes `--forge-base`, on the real Gitea and on the fake GitHub."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters import Gate, WipgateError
from wipgate.adapters._forge.kinds import open_forge
from wipgate.adapters.history import from_forge
from wipgate.adapters.testing import Clock

from support import limits
from support.mirroring import Job, outcomes

pytestmark = pytest.mark.sqlite_only


def test_pull_requests_reach_sync_and_history_under_a_repositorys_old_name(cli, gate, store, kind, server, owner):
    before = datetime.now(UTC) - timedelta(hours=1)
    repository = server.repository(owner)
    branches = ["draft", "agent/merged", "closed", "stacked"]
    server.commit(repository, new_branch="work")
    for branch in branches:
        server.branch(repository, branch, start="main" if branch == "draft" else "work")
        server.pull_request(
            repository, branch, base="draft" if branch == "stacked" else "main", draft=branch == "draft"
        )
    server.merge(repository, 2)
    server.close(repository, 3)
    fork = server.fork(repository, organization := server.organization())
    server.close(repository, server.pull_request(repository, f"{organization}:work"))
    server.delete(fork)
    server.edit(repository, name="renamed", private=True)

    with open_forge(server.url, None, kind) as forge:

        def look():
            return forge.pull_requests(repository, time.monotonic() + 60)

        found = list(look().all())
        assert [(each.number, each.branch, each.base, each.fork, each.draft) for each in found] == [
            (1, "draft", "main", False, True),
            (2, "agent/merged", "main", False, False),
            (3, "closed", "main", False, False),
            (4, "stacked", "draft", False, False),
            (5, "work", "main", True, False),
        ]
        assert [each.number for each in found if each.merged_at] == [2]
        assert [each.number for each in found if each.closed_at] == [2, 3, 5]
        assert all(before < each.created_at <= each.updated_at for each in found)
        assert (look().default_branch(), look().numbered(1).title.endswith("Take draft")) == ("main", True)
        assert sorted(each.number for each in look().current(before)) == [1, 2, 3, 4, 5]
        assert sorted(each.number for each in look().current(before + timedelta(days=1))) == [1, 4]
        with pytest.raises(WipgateError, match="404"):
            look().numbered(6)

    with Gate.open(store, clock=Clock(before)) as early:
        early.configure(limits(9, 9))
        for number, branch in enumerate([*branches, "work"]):
            with early.dispatch(f"t{number}", repository=repository, branch=branch):
                pass
    ran = cli("sync", "--forge-base", server.url, "--forge", kind, "--dry-run", "--json")
    assert [each["found"] for each in ran.json["tasks"]] == ["draft", "merged", "closed", "open", "none"]
    assert gate.sync(server.url, forge=kind)
    assert {each.task for each in gate.status().tasks.holders} == {"t0", "t3", "t4"}

    history = from_forge(server.url, [repository], forge=kind)
    assert sorted(each.task for each in history.tasks if each.closed_at) == [f"{repository}#{n}" for n in (2, 3, 5)]
    source = ["--forge-base", server.url, "--forge", kind, "--repo", repository]
    assert f"the pull requests of {repository} at {server.url}" in cli("advise", *source, "--json").out


def test_a_run_is_posted_as_a_commit_status_through_a_rename(cli, gate, kind, server, owner):
    gate.configure(limits())
    head = server.head(repository := server.repository(owner, private=True))
    renamed = server.edit(repository, name="renamed")
    where = ["--repo", repository, "--head", head, "--forge-base", server.url, "--forge", kind]
    for command, status in (("true", 0), ("false", 1)):
        ran = cli("run", "--pool", "ci", *where, "--", command)
        assert (ran.status, "warning" in ran.err) == (status, False), ran.err
    posted = [(row["context"], row.get("state") or row["status"]) for row in server.statuses(renamed, head)]
    assert posted == [("ci", "pending"), ("ci", "success"), ("ci", "pending"), ("ci", "failure")]


@pytest.mark.parametrize("is_organization", [False, True])
def test_a_fire_mirrors_private_repositories_too(cli, tmp_path, kind, server, owner, is_organization):
    if is_organization:
        owner = server.organization(owner=owner)
    private = server.repository(owner, "a", private=True, default_branch="release/1")
    server.repository(owner, "b", empty=True)
    server.edit(server.repository(owner, "c", empty=True), archived=True)
    job = Job(cli, tmp_path / "job", server.url, owner)

    ran = job.fire("--forge", kind, hook=f'echo "$WIPGATE_COMMIT" > {tmp_path}/seen')
    assert (ran.status, outcomes(ran)) == (0, [("a", "applied"), ("b", "skipped")])
    assert (tmp_path / "seen").read_text().strip() == server.head(private, "release/1")
    assert outcomes(job.fire("--forge", kind))[0] == ("a", "noop")


@pytest.mark.parametrize(("token", "cause"), [("wrong", "401.*check the token"), ("", "404")])
def test_a_private_repository_needs_the_right_token(monkeypatch, kind, server, owner, token, cause):
    repository = server.repository(owner, private=True, empty=True)
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", token)
    with pytest.raises(WipgateError, match=cause):
        from_forge(server.url, [repository], forge=kind)
