"""examples/issues.py against a real Gitea, and where its token must not go."""

import base64
import runpy
from subprocess import CalledProcessError

import pytest

from support import PYTHON, ROOT, limits, run
from support.servers import answer, redirect

AGENT = [
    "sh",
    "-c",
    'test -z "$FORGE_TOKEN$WIPGATE_FORGE_TOKEN" && cp "$WIPGATE_JOB_DIR/brief" "${WIPGATE_TASK##*-}.txt"',
]


@pytest.mark.sqlite_only
def test_labelled_issues_become_merged_pull_requests_one_at_a_time(gitea, gate):
    repository = gitea.repository(owner := gitea.user(), private=True)
    api, token = f"/repos/{repository}", gitea.token(owner)
    label = gitea.api("POST", f"{api}/labels", {"name": "agent", "color": "#008000"})["id"]
    for title, labels in [("--first $(thing)", [label]), ("For a person", []), ("Second", [label])]:
        gitea.api("POST", f"{api}/issues", {"title": title, "body": "Größe.", "labels": labels})
    gate.configure(limits(1, 1))

    def one_run():
        example = [ROOT / "examples" / "issues.py", gitea.url, repository, "--", *AGENT]
        ran = run(PYTHON, "-W", "error", *example, env={"FORGE_TOKEN": token}, timeout=120)
        assert token not in ran.out + ran.err
        states = [gate.show(f"{repository.replace('/', '-')}-{number}").state for number in (1, 3)]
        requests = [(each["number"], each["title"]) for each in gitea.api("GET", f"{api}/pulls?state=open")]
        return ran.status, states, requests

    assert one_run() == (75, ["landing", "waiting"], [(4, "--first $(thing)")])
    gitea.merge(repository, 4)
    assert one_run() == (0, ["merged", "landing"], [(5, "Second")])
    assert (
        base64.b64decode(gitea.api("GET", f"{api}/contents/1.txt")["content"]).decode() == "--first $(thing)\n\nGröße."
    )
    assert gate.check().tasks == 2


def repository_at(forge, name, token):
    return runpy.run_path(ROOT / "examples" / "issues.py")["Repository"](forge, name, token)


def test_its_git_follows_no_redirect(serve, tmp_path):
    other = serve(answer(status=404))
    forge = serve(redirect(f"{other.url}/acme/api.git/info/refs?service=git-upload-pack"))
    with pytest.raises(CalledProcessError):
        repository_at(forge.url, "acme/api", "secret").git(tmp_path, "clone", f"{forge.url}/acme/api.git")
    assert (len(forge.requests), other.requests) == (1, [])


def test_its_git_logs_in_and_runs_no_hook_of_the_clone(github, tmp_path):
    name = github.repository(owner := github.user(), private=True)
    repository = repository_at(github.url, name, github.token(owner))
    repository.git(tmp_path, "clone", "--", f"{github.url}/{name}.git", clone := tmp_path / "clone")
    (hook := clone / ".git" / "hooks" / "pre-commit").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ntouch ran\n")
    hook.chmod(0o700)
    repository.git(clone, "commit", "--allow-empty", "--message=Work")
    assert not (clone / "ran").exists()
