"""A request's real life, on the real Gitea and on the fake GitHub."""

from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters import Gate
from wipgate.adapters.testing import Clock

from support import limits

pytestmark = pytest.mark.sqlite_only


class Project:
    """A new repository, and a gate whose clock is an hour behind, so that its tasks are older than any request."""

    def __init__(self, kind, server, gate, cli):
        self.kind, self.server, self.gate, self._cli = kind, server, gate, cli
        self.name = server.repository(server.user())
        server.commit(self.name, new_branch="work")

    def begin(self, task, branch, *, start="work"):
        with self.gate.dispatch(task, repository=self.name, branch=branch) as step:
            self.server.branch(self.name, branch, start=start)
        self.gate.report(step.dispatch, text="Done.", verdict="pass")

    def open(self, branch, base="main"):
        return self.server.pull_request(self.name, branch, base=base)

    def edit(self, number, **changes):
        if self.kind == "gitea":
            self.server.api("PATCH", f"/repos/{self.name}/pulls/{number}", changes)
        else:
            self.server.change(self.name, number, **changes, closed_at=None)

    def rename(self, number, branch, name):
        if self.kind == "gitea":
            self.server.api("PATCH", f"/repos/{self.name}/branches/{branch}", {"name": name})
        else:
            self.server.branch(self.name, name, start=branch)
            self.server.change(self.name, number, head={"ref": name, "repo": self.server._row(self.name)})

    def sync(self, *options, status=0):
        ran = self._cli("sync", "--forge-base", self.server.url, "--forge", self.kind, *options)
        assert ran.status == status, ran.err
        return ran.out.splitlines() + ran.err.splitlines()

    def states(self, *tasks):
        return [self.gate.show(task).state for task in tasks]


@pytest.fixture(params=["gitea", "github"])
def project(request, store, cli):
    with Gate.open(store, clock=Clock(datetime.now(UTC) - timedelta(hours=1))) as gate:
        gate.configure(limits(9, 9))
        yield Project(request.param, request.getfixturevalue(request.param), gate, cli)
        assert gate.check()


def test_a_stacked_request_has_landed_only_when_its_carrier_has(project):
    project.begin("oak-1", "agent/oak-1", start="main")
    project.begin("oak-2", "agent/oak-2")
    project.gate.admit("oak-3", repository=project.name, after=["oak-2"])
    carrier = project.open("agent/oak-1")
    project.server.merge(project.name, project.open("agent/oak-2", "agent/oak-1"))

    assert project.sync("--dry-run", "--base", "agent/oak-1")[1] == "oak-2: #2 was merged; would be closed as merged"
    assert project.sync()[1] == "oak-2: #2 was merged into agent/oak-1, which has not landed; put in integration"
    assert not project.gate.start("oak-3")

    project.server.close(project.name, carrier)
    assert project.sync()[1] == "oak-2: #2 was merged into agent/oak-1, which was given up; closed as abandoned"
    assert project.sync() == ["There is no task to follow."]
    project.edit(carrier, state="open")
    project.server.merge(project.name, carrier)
    assert project.sync() == [
        "oak-1: #1 was merged; corrected from abandoned to merged",
        "oak-2: #2 was merged into agent/oak-1, which has landed; corrected from abandoned to merged",
    ]
    assert project.gate.start("oak-3")


def test_a_replaced_request_is_followed_and_only_two_live_ones_are_ambiguous(project):
    project.begin("elm", "agent/elm")
    project.server.close(project.name, project.open("agent/elm"))
    second = project.open("agent/elm")
    assert project.sync() == ["elm: #2 is open; put in integration; its checks have not ended"]

    project.server.close(project.name, second)
    assert (project.sync(), project.states("elm")) == (
        ["elm: #2 was closed unmerged; closed as abandoned"],
        ["abandoned"],
    )
    project.open("agent/elm")
    assert project.sync() == ["elm: #3 is open; corrected from abandoned to landing"]
    assert project.states("elm") == ["landing"]

    project.open("agent/elm", "work")
    assert "#3, #4" in project.sync(status=1)[0]


def test_the_servers_word_on_a_draft_holds_and_a_renamed_branch_is_followed(project):
    project.begin("ash", "ash")
    project.edit(number := project.open("ash"), title="WIP: Take ash")
    assert project.sync() == ["ash: #1 is open; put in integration; its checks have not ended"]
    project.rename(number, "ash", "rowan")
    assert project.sync() == ["ash: #1 is open; its checks have not ended"]
