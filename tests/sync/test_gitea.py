"""`sync` against a real Gitea."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._forge.kinds import open_forge
from wipgate.adapters.testing import Clock

from support import limits

BRANCHES = ["draft", "open", "merged", "agent/deleted", "closed", "twice", "twice", "forked", "fork-gone"]


@pytest.fixture(scope="module")
def forge(gitea, tmp_path_factory):
    """A private repository whose requests are numbered as BRANCHES, and a file with a token that only reads."""
    owner = gitea.user()
    repository = gitea.repository(owner)
    for branch in BRANCHES[:6]:
        gitea.commit(repository, new_branch=branch)
        gitea.pull_request(repository, branch, draft=branch == "draft")
    for number in (3, 4):
        gitea.merge(repository, number)
    gitea.api("DELETE", f"/repos/{repository}/branches/agent/deleted")
    for number in (5, 6):
        gitea.close(repository, number)
    gitea.pull_request(repository, "twice")
    for branch in BRANCHES[7:]:
        fork = gitea.fork(repository, organization := gitea.organization())
        gitea.commit(fork, new_branch=branch)
        gitea.pull_request(repository, f"{organization}:{branch}")
    gitea.api("DELETE", f"/repos/{fork}")
    gitea.edit(repository, private=True)
    (token := tmp_path_factory.mktemp("sync") / "token").write_text(gitea.token(owner, read_only=True))
    return repository, token


@pytest.fixture
def early(store):
    """A gate whose tasks start before the requests were opened."""
    with Gate.open(store, clock=Clock(datetime.now(UTC) - timedelta(hours=1))) as gate:
        gate.configure(limits(50, 50))
        yield gate


@pytest.fixture
def sync(cli, gitea, forge):
    return lambda *more: cli("sync", "--forge-base", gitea.url, "--token-file", forge[1], *more)


def begin(gate, task, repository, **link):
    with gate.dispatch(task, repository=repository, **link):
        pass


def counted(gate):
    return {holder.task: holder.integration for holder in gate.status().tasks.holders}


def test_tasks_follow_their_branches_once_and_not_in_a_dry_run(early, forge, sync):
    for branch in {*BRANCHES, "unopened"} - {"twice"}:
        begin(early, branch, forge[0], branch=branch)
    begin(early, "unlinked", forge[0])
    before = counted(early)

    dry = sync("--dry-run")
    assert (dry.status, counted(early)) == (0, before)
    ran = sync()
    assert (ran.status, ran.out) == (0, dry.out.replace("would be ", ""))
    assert ran.out.splitlines() == [
        "agent/deleted: #4 was merged; closed as merged",
        "closed: #5 was closed unmerged; closed as abandoned",
        "draft: #1 is a draft",
        "fork-gone: no pull request from fork-gone yet",
        "forked: no pull request from forked yet",
        "merged: #3 was merged; closed as merged",
        "open: #2 is open; put in integration; its checks have not ended",
        "unopened: no pull request from unopened yet",
        "Not followed: 1 in flight with no --branch or --pull-request, such as unlinked.",
    ]
    assert counted(early) == {"open": True} | dict.fromkeys(
        ["draft", "fork-gone", "forked", "unopened", "unlinked"], False
    )
    assert [early.admit(task).outcome for task in ("merged", "closed")] == ["merged", "abandoned"]
    assert [each["changed"] for each in sync("--json").json["tasks"]] == [False] * 5
    assert early.check()


def test_a_request_that_ended_before_the_task_started_is_not_its_own(early, gate, forge, sync):
    begin(early, "old", forge[0], branch="draft")
    begin(gate, "new", forge[0], branch="merged")
    begin(gate, "second", forge[0], branch="twice")
    assert sync().status == 0
    assert counted(gate) == {"old": False, "new": False, "second": True}


def test_a_number_decides_though_another_request_has_replaced_it(cli, early, forge, sync):
    begin(early, "t-1", forge[0], branch="twice")
    assert (sync().status, counted(early)) == (0, {"t-1": True})
    assert cli("admit", "t-1", "--pull-request", 6).status == 0
    assert (sync().status, counted(early)) == (0, {})


def test_a_number_matches_a_forks_request_and_one_that_had_ended(early, gate, forge, sync):
    begin(gate, "fork", forge[0], pull_request=8)
    begin(gate, "ended", forge[0], pull_request=3)
    assert (sync().status, counted(gate)) == (0, {"fork": True})


def test_what_cannot_be_read_stays_counted_and_stops_nothing_else(cli, gitea, early, forge, sync):
    begin(early, "a", "nobody/nothing", branch="merged")
    begin(early, "b", forge[0], pull_request=999)
    begin(early, "c", forge[0], branch="merged")
    assert (cli("sync", "--forge-base", gitea.url).status, len(counted(early))) == (1, 3)
    ran = sync("--json")
    assert (ran.status, ran.json["ok"], set(counted(early))) == (1, False, {"a", "b"})
    assert [each["found"] for each in ran.json["tasks"]] == ["unreadable", "unreadable", "merged"]


def test_the_whole_history_can_be_listed(gitea, forge):
    with open_forge(gitea.url, forge[1]) as server:
        found = list(server.pull_requests(forge[0], time.monotonic() + 60).all())
    assert [(each.number, each.branch) for each in found] == list(enumerate(BRANCHES, 1))
    for fact, numbers in {"draft": [1], "fork": [8, 9], "merged_at": [3, 4], "closed_at": [3, 4, 5, 6, 9]}.items():
        assert [each.number for each in found if getattr(each, fact)] == numbers
    assert found[0].created_at <= found[2].merged_at
