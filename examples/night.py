"""A night in a few seconds: `wipgate work` takes five tasks through a git repository in a temporary folder.

agent.py stands in for the model. All the rest is real: the workspaces, the retry, the conflicts and the merges.
"""

import os
import re
import sys
import sysconfig
from pathlib import Path
from subprocess import PIPE, Popen, check_output
from tempfile import TemporaryDirectory

from wipgate.adapters import Gate

CONFIG = """
schema_version: 9
backpressure:
  schema_version: 1
  global: {in_flight: 4, integration: 4}
  repositories: {}
  exceptions: []
  rationale: Few enough to follow by eye.
task_queue: {retry_seconds: 0.1}
task_landing: {merge: green, checks: []}
"""
BACKLOG = {
    "tea": "Put tea on the menu.",
    "coffee": "Put coffee on the menu.",
    "cocoa": "Put cocoa on the menu.",
    "prices": "Give each drink a price.",
    "hours": "Write down the opening hours.",
}
WIPGATE = Path(sysconfig.get_path("scripts"), "wipgate")
AGENT = [sys.executable, Path(__file__).resolve().with_name("agent.py")]
WORK = "work --forge git --forge-base forge --workspace --workspace-root spaces --jobs 4 --logs logs --until-idle"
TURNING_POINT = re.compile(r"failed \(|, attempt|, round|it needs|conflicts|: merged$")


def git(arguments: str) -> str:
    return check_output(f"git -c user.name=owner -c user.email=owner@example.invalid {arguments}".split(), text=True)


def evening() -> None:
    git("init --quiet --initial-branch=main cafe")
    Path("cafe/menu.txt").write_text("water\n")
    git("-C cafe add menu.txt")
    git("-C cafe commit --message Open")
    git("clone --quiet --bare cafe forge/acme/cafe.git")
    Path("wipgate.yaml").write_text(CONFIG)
    with Gate.open() as gate:
        gate.configure("wipgate.yaml")
        for task, brief in BACKLOG.items():
            gate.admit(task, repository="acme/cafe", brief=brief)
    print(f"Five tasks for a cafe's repository, at most four unmerged: {', '.join(BACKLOG)}.")


def night() -> None:
    print("The turning points of `wipgate work`:", flush=True)
    with Popen([WIPGATE, *WORK.split(), "--", *AGENT], stdout=PIPE, text=True) as work:
        for line in filter(TURNING_POINT.search, work.stdout):
            print(line, end="", flush=True)
    if work.returncode > 1:  # 1 only says that a task needs a person.
        sys.exit(work.returncode)


def morning() -> None:
    print("\nIn the morning, `wipgate status` begins:")
    print(*check_output([WIPGATE, "status"], text=True).splitlines()[:4], sep="\n")
    print()
    for file in ("menu.txt", "hours.txt"):
        print(f"{file} on main:", "; ".join(git(f"-C forge/acme/cafe.git show main:{file}").splitlines()))


if __name__ == "__main__":
    # Your own store, alerts and git settings have no part in this.
    for name in [name for name in os.environ if name.startswith(("WIPGATE_", "GIT_"))]:
        del os.environ[name]
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(WIPGATE_STORE=f"{folder}/store", GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
        evening()
        night()
        morning()
