"""From labelled issues to merged pull requests, on Gitea, Forgejo or github.com.

    export FORGE_TOKEN=...      # it may read issues, push and open pull requests
    wipgate configure wipgate.yaml
    python examples/issues.py https://forge.example acme/api -- ./agent.sh

Run it from a timer. Each run admits the open issues that have the label, and works on as many as the limits allow. The
agent runs in its task's workspace, finds its issue in $WIPGATE_JOB_DIR/prompt, and only edits files. wipgate pushes
them and opens the pull request. People review, merge and close the issue, and the next run gives the freed slots to
further issues.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from wipgate.adapters import Gate

WIPGATE = Path(sysconfig.get_path("scripts"), "wipgate")
# A letter takes up to 4 bytes, and a brief 64 KiB.
BRIEF_LETTERS = 16_000


class Repository:
    def __init__(self, forge: str, name: str, token: str) -> None:
        self.forge, self.name, self.token = forge.rstrip("/"), name, token

    def get(self, path: str) -> Any:
        api = "https://api.github.com" if self.forge == "https://github.com" else f"{self.forge}/api/v1"
        request = Request(f"{api}/repos/{self.name}{path}")
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        with urlopen(request, timeout=60) as reply:
            return json.load(reply)

    def open_issues(self) -> Iterator[Any]:
        pages = (self.get(f"/issues?state=open&page={page}") for page in itertools.count(1))
        return itertools.chain.from_iterable(itertools.takewhile(bool, pages))


def admit_issues(gate: Gate, repository: Repository, label: str) -> None:
    """An issue that is admitted already only gets its text renewed."""
    for issue in sorted(repository.open_issues(), key=lambda each: each["number"]):
        # Both forges list pull requests among the issues.
        if not issue.get("pull_request") and label in (each["name"] for each in issue["labels"]):
            number, text = issue["number"], f"{issue['title']}\n\n{issue['body'] or ''}"
            task = f"{repository.name.replace('/', '-')}-{number}"
            gate.admit(task, repository=repository.name, brief=text[:BRIEF_LETTERS])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--label", default="agent")
    parser.add_argument("forge")
    parser.add_argument("repository")
    parser.add_argument("agent", nargs="+")
    given = parser.parse_args()
    if not (token := os.environ.get("FORGE_TOKEN")):
        parser.error("set FORGE_TOKEN")
    with Gate.open() as gate:
        admit_issues(gate, Repository(given.forge, given.repository, token), given.label)
    options = ["--repo", given.repository, "--forge-base", given.forge, "--jobs", "2", "--max-seconds", "3600"]
    work = [WIPGATE, "work", *options, "--workspace", "--until-idle", "--", *given.agent]
    return subprocess.run(work, env=os.environ | {"WIPGATE_FORGE_TOKEN": token}, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
