"""The small project of `ci.py` on any forge, with a store whose tasks the scripted agent does."""

import pytest

from wipgate.adapters import Workspaces

from . import agent, limits
from .ci import CI, PROJECT, Mirror
from .repositories import Bare


class Folder:
    """Plain git, with as much of the servers' helpers as it has a use for."""

    def __init__(self, folder):
        self.url, self._folder, self._bare = str(folder), folder, {}

    def repository(self, owner):
        name = f"{owner}/repo{len(self._bare)}"
        self._bare[name] = Bare(self._folder / f"{name}.git")
        return name

    def bare(self, repository):
        return self._bare[repository]

    def commit(self, repository, files, *, branch=None):
        return self._bare[repository].commit(files, branch=branch)


class Project:
    """The token is in a file, and belongs to the repository's owner."""

    def __init__(self, kind, server, folder, gate):
        self.kind, self.server, self.folder, self.gate = kind, server, folder, gate
        self.token_file, owner = None, "acme"
        if kind != "git":
            self.token_file = folder / "token"
            self.token_file.write_text(server.token(owner := server.user()))
        self.repository = server.repository(owner)
        server.commit(self.repository, PROJECT)
        self.ci = None if kind == "git" else CI(server, self.repository, folder / "ci.git")
        self.mirror = Mirror(folder / "mirror.git", f"{server.url}/{self.repository}.git")
        self.configure()

    def configure(self, **landing):
        defaults = {"settle_seconds": 0, "checks": ["ci"] if self.ci else []}
        self.gate.configure(limits(30, 30, task_queue={"retry_seconds": 0}, task_landing=defaults | landing))

    def admit(self, task, files, mends=None, **inputs):
        self.gate.admit(task, repository=self.repository, brief=agent.brief(f"Do {task}", files, mends), **inputs)

    def arguments(self, *more):
        """Of `next` and `work`."""
        forge = ["--forge-base", self.server.url, "--forge", self.kind]
        token = ["--token-file", self.token_file] if self.token_file else []
        where = ["--workspace", "--workspace-root", self.folder / "root"]
        return list(map(str, [*forge, *token, *where, *more, "--", *agent.command(self.folder / "runs")]))

    def work(self):
        """Do all jobs that are due, as a foreman in Python would."""
        options = Workspaces(self.server.url, forge=self.kind, token_file=self.token_file, root=self.folder / "root")
        while self.gate.queue().jobs:
            with self.gate.job(workspaces=options) as job:
                job.run(agent.command(self.folder / "runs"))

    def sync(self, **options):
        where = {"forge": self.kind, "token_file": self.token_file, "workspace_root": self.folder / "root"}
        return self.gate.sync(self.server.url, **where, **options)

    def test(self):
        if self.ci:
            self.ci.catch_up()

    def runs(self, task=None):
        """The feedback of each."""
        return [feedback for name, feedback in agent.runs_in(self.folder / "runs") if task in (None, name)]

    def push(self, files, branch=None):
        """As a person."""
        return self.server.commit(self.repository, files, branch=branch)

    def head(self, branch="main"):
        return self.mirror.fetch()[branch]

    def text(self, path, branch="main"):
        return self.mirror.git("show", f"{self.head(branch)}:{path}")

    def number(self, task):
        return self.gate.show(task).link.pull_request

    def status(self, task):
        return self.gate.show(task).landing.status

    def situation(self, task):
        found = self.gate.show(task)
        return found.state, found.exception or found.reason

    def turn(self):
        """All take their turn once: the agent, the CI and wipgate."""
        self.work()
        self.test()
        assert (synced := self.sync(land=True)), synced

    def turn_until(self, condition):
        """Gitea looks for conflicts in the background, so the number of turns is not fixed."""
        for _ in range(40):
            self.turn()
            if condition():
                return
        raise AssertionError(self.gate.status())

    def land(self, *tasks):
        self.turn_until(lambda: all(self.gate.show(task).state == "merged" for task in tasks))


@pytest.fixture
def project(request, tmp_path, gate, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    server = Folder(tmp_path / "forge") if request.param == "git" else request.getfixturevalue(request.param)
    return Project(request.param, server, tmp_path, gate)


def on(*kinds, long=()):
    """The forges of a test, and those on which it is too slow for every run. Plain git also has a PostgreSQL half."""

    def case(kind):
        stores = pytest.mark.long_on_postgres if kind == "git" else pytest.mark.sqlite_only
        return pytest.param(kind, marks=[stores, *[pytest.mark.long] * (kind in long)])

    return pytest.mark.parametrize("project", list(map(case, [*kinds, *long])), indirect=True)
