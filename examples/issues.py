"""From labelled issues to merged pull requests, on Gitea, Forgejo or github.com.

    export FORGE_TOKEN=...      # it may read issues, push and open pull requests
    wipgate configure wipgate.yaml
    python examples/issues.py https://forge.example acme/api -- ./agent.sh

Run it from a timer. Each run admits the open issues that have the label, and works on as many as the limits allow. The
agent runs in a fresh clone, finds its issue in $WIPGATE_JOB_DIR/brief, and only edits files. People review and merge,
and the next run gives the freed slots to further issues.
"""

import argparse
import base64
import itertools
import json
import os
import shutil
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

    def call(self, path: str, body: object = None) -> Any:
        api = "https://api.github.com" if self.forge == "https://github.com" else f"{self.forge}/api/v1"
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{api}/repos/{self.name}{path}", data, {"Content-Type": "application/json"})
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        with urlopen(request, timeout=60) as reply:
            return json.load(reply)

    def open_ones(self, what: str) -> Iterator[Any]:
        pages = (self.call(f"/{what}?state=open&page={page}") for page in itertools.count(1))
        return itertools.chain.from_iterable(itertools.takewhile(bool, pages))

    def git(self, folder: Path, *arguments: str) -> None:
        """The token goes in a variable, so it is neither in an argument nor in the clone."""
        login = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        settings = {
            f"http.{self.forge}/.extraHeader": f"Authorization: Basic {login}",
            # git would hand the token to the host of a redirect, and to a hook that the agent has installed.
            "http.followRedirects": "false",
            "core.hooksPath": os.devnull,
            "user.name": "agent",
            "user.email": "agent@example.invalid",
        }
        variables = {"GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        subprocess.run(["git", *arguments], cwd=folder, env=os.environ | variables, check=True)


def admit_issues(gate: Gate, repository: Repository, label: str) -> None:
    """An issue that is admitted already only gets its text renewed."""
    for issue in sorted(repository.open_ones("issues"), key=lambda each: each["number"]):
        # Both forges list pull requests among the issues.
        if not issue.get("pull_request") and label in (each["name"] for each in issue["labels"]):
            number, text = issue["number"], f"{issue['title']}\n\n{issue['body'] or ''}"
            task = f"{repository.name.replace('/', '-')}-{number}"
            gate.admit(task, repository=repository.name, branch=f"agent/{number}", brief=text[:BRIEF_LETTERS])


def do_job(repository: Repository, agent: list[str]) -> None:
    """What `work` runs. Any failure is one attempt, and the next starts from a fresh clone."""
    folder, branch = Path(os.environ["WIPGATE_JOB_DIR"]), os.environ["WIPGATE_BRANCH"]
    title, clone = (folder / "brief").read_text("utf-8").partition("\n")[0], folder / "clone"
    repository.git(folder, "clone", "--quiet", "--", f"{repository.forge}/{repository.name}.git", clone.name)
    tokenless = {name: value for name, value in os.environ.items() if name != "FORGE_TOKEN"}
    if status := subprocess.run(agent, cwd=clone, env=tokenless, check=False).returncode:
        sys.exit(status)
    repository.git(clone, "add", "--all")
    repository.git(clone, "commit", "--quiet", f"--message={title}")
    repository.git(clone, "push", "--quiet", "--force", "origin", f"HEAD:refs/heads/{branch}")
    if all(each["head"]["ref"] != branch for each in repository.open_ones("pulls")):
        base, body = repository.call("")["default_branch"], f"Closes #{branch.removeprefix('agent/')}."
        repository.call("/pulls", {"head": branch, "base": base, "title": title, "body": body})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--label", default="agent")
    parser.add_argument("--job", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("forge")
    parser.add_argument("repository")
    parser.add_argument("agent", nargs="+")
    given = parser.parse_args()
    if not (token := os.environ.get("FORGE_TOKEN")):
        parser.error("set FORGE_TOKEN")
    if not (program := shutil.which(given.agent[0])):
        parser.error(f"there is no program {given.agent[0]}")
    repository, agent = Repository(given.forge, given.repository, token), [os.path.abspath(program), *given.agent[1:]]
    if given.job:
        do_job(repository, agent)
        return 0
    with Gate.open() as gate:
        admit_issues(gate, repository, given.label)
    job = [sys.executable, Path(__file__).resolve(), "--job", given.forge, given.repository, "--", *agent]
    options = ["--repo", given.repository, "--forge-base", given.forge, "--jobs", "2", "--max-seconds", "3600"]
    work = [WIPGATE, "work", *options, "--until-idle", "--", *job]
    return subprocess.run(work, env=os.environ | {"WIPGATE_FORGE_TOKEN": token}, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
