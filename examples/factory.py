"""A small factory: nine tasks in three temporary git repositories, run by `wipgate work` with real worker processes.

wipgate picks each job, watches it and tries it again. Left to this file are the limits, the backlog and the merges.
"""

import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from worker import git

from wipgate.adapters import Gate

WIPGATE = Path(sysconfig.get_path("scripts"), "wipgate")
WORKER = [sys.executable, Path(__file__).resolve().with_name("worker.py")]
WORK = ["--jobs", "3", "--max-seconds", "60", "--until-idle", "--", *WORKER]

CONFIG = {
    "schema_version": 9,
    "backpressure": {
        "schema_version": 1,
        "global": {"in_flight": 4, "integration": 3},
        "repositories": {"*": {"in_flight": 2, "integration": 2}},
        "exceptions": [],
        "rationale": "Few enough to follow by eye.",
    },
    "task_queue": {"retry_seconds": 0.1},
}

# A task's name begins with its repository's. Its brief tells the made-up worker how to behave.
BACKLOG = {
    "api-1": {"profile": "bounded"},
    "api-2": {"profile": "bounded", "brief": "Crash once."},
    "api-3": {},
    "web-1": {"profile": "full", "brief": "Slip once."},
    "web-2": {"after": ["api-2"]},
    "web-3": {"after": ["api-3"], "priority": 5},
    "docs-1": {"lane": "index"},
    "docs-2": {"lane": "index"},
    "docs-3": {"brief": "Crash always."},
}


def admit(gate: Gate, root: Path, task: str) -> None:
    repository, checkout = f"acme/{task.split('-')[0]}", root / task
    if not (root / repository).exists():
        git(root, "init", "--quiet", "--initial-branch=main", repository)
        git(root / repository, "commit", "--allow-empty", "--message", "Begin")
    git(root / repository, "worktree", "add", "--quiet", "-b", task, str(checkout))
    gate.admit(task, repository=repository, checkout=checkout, **BACKLOG[task])


def land(gate: Gate, root: Path, task: str, repository: str) -> None:
    """Merge it, and tell wipgate, which frees its slot. A task with a profile takes a proof of each step."""
    folder = root / repository
    git(folder, "merge", "--no-ff", "--no-edit", task)
    git(folder, "tag", f"released/{task}")
    git(folder, "worktree", "remove", str(root / task))
    if "profile" in BACKLOG[task]:
        gate.readback(task, "merge", evidence=git(folder, "rev-parse", "main"))
        gate.readback(task, "publish", evidence=git(folder, "describe", "--tags"))
        gate.readback(task, "cleanup", evidence=git(folder, "branch", "--delete", task))
    else:
        gate.close_task(task, outcome="merged")
    print(f"{task}: merged")


def wipgate(root: Path, command: str, *arguments: object) -> None:
    print(f"\n$ wipgate {command}", flush=True)
    subprocess.run([WIPGATE, command, "--store", root / "store", *arguments], check=False)


def main() -> None:
    with TemporaryDirectory() as folder, Gate.open((root := Path(folder)) / "store") as gate:
        gate.configure(CONFIG)
        for task in BACKLOG:
            admit(gate, root, task)
        while gate.queue().jobs:
            wipgate(root, "work", *WORK)
            if not (finished := [each for each in gate.status().tasks.holders if each.state == "landing"]):
                break
            for each in finished:
                land(gate, root, each.task, each.repository)
        wipgate(root, "status")


if __name__ == "__main__":
    main()
