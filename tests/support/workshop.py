"""A store, a repository on plain git, and `wipgate next --workspace` between them. An agent is a line of shell."""

import pytest

from wipgate.adapters import Workspaces

from . import PYTHON, limits
from .repositories import Bare

BRANCH = "wipgate/t"
COMMIT = "git add -A && git -c user.name=agent -c user.email=agent@example.invalid commit -qm work"


def says(verdict, report="Done."):
    return f"""echo '{{"verdict": "{verdict}", "report": "{report}"}}' >"$WIPGATE_RESULT" """


def wipgate_after(code):
    """The program, in a process that has first run this."""
    return [
        PYTHON,
        "-c",
        f"import sys\nfrom wipgate.adapters._cli.main import main\n{code}\nsys.exit(main(sys.argv[1:]))",
    ]


def on_host(name):
    return wipgate_after(
        f"import os\nseen = list(os.uname())\nseen[1] = {name!r}\nos.uname = lambda: os.uname_result(seen)"
    )


class Shop:
    def __init__(self, folder, gate, cli):
        self.folder, self.gate, self.cli, self.repository = folder, gate, cli, "acme/api"
        self.remote = Bare(folder / "forge" / "acme" / "api.git")
        self.remote.commit({"README": "one\n", ".gitignore": "cache\n"})
        self.forge = ["--forge-base", folder / "forge", "--forge", "git"]
        gate.configure(limits(9, 9, task_queue={"retry_seconds": 0}))

    def admit(self, task="t", **inputs):
        self.gate.admit(task, repository=self.repository, **{"brief": "Mend the login."} | inputs)

    def arguments(self, script, *more, root="root"):
        """Each run is counted, and leaves its feedback."""
        noting = f'echo "$WIPGATE_ROLE" >>{self.folder}/runs; cp "$WIPGATE_JOB_DIR/feedback" {self.folder}/feedback'
        where = [*self.forge, "--workspace", "--workspace-root", self.folder / root]
        return list(map(str, [*where, *more, "--", "sh", "-ec", f"{noting}; {script}"]))

    def workspaces(self):
        return Workspaces(str(self.forge[1]), forge="git" if "git" in self.forge else None, root=self.folder / "root")

    def next(self, script="exit 9", *more, status=0):
        ran = self.cli("next", *self.arguments(script, *more))
        assert ran.status == status, ran.err
        return ran

    def runs(self):
        return path.read_text().split() if (path := self.folder / "runs").exists() else []

    def feedback(self):
        return (self.folder / "feedback").read_text()

    def situation(self, task="t"):
        found = self.gate.show(task)
        return found.state, found.exception or found.reason

    def files(self, branch=BRANCH):
        """Those that the repository did not begin with."""
        return set(self.remote.git("ls-tree", "-r", "--name-only", branch).split()) - {"README", ".gitignore"}

    def text(self, path, branch=BRANCH):
        return self.remote.git("show", f"{branch}:{path}")

    def person(self, script):
        """Shell for what a person does in a clone of their own, such as while an agent runs."""
        return f'(cd "$(mktemp -d -p {self.folder})" && git clone -q {self.remote.folder} . && {script})'


@pytest.fixture
def shop(tmp_path, gate, cli, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return Shop(tmp_path, gate, cli)
