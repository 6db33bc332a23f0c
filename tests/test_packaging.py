"""Installed in a new environment outside the checkout, wipgate gates a command and merges an issue's work."""

import os
import shutil
import zipfile
from base64 import b64decode
from subprocess import PIPE, Popen

import pytest
from uv import find_uv_bin

from support import PYTHON, ROOT, agent, run


def succeed(*command, **settings):
    ran = run(*command, **settings)
    assert ran.status == 0, ran.err
    return ran


@pytest.fixture
def source(tmp_path):
    """A copy, so that a build leaves nothing in the checkout and sees what is not yet committed."""
    copy = tmp_path / "source"
    for name in ("policy", "adapters"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    files = {f"wipgate/{file.relative_to(source)}" for file in source.glob("*/**/*") if file.is_file()}
    succeed(find_uv_bin(), "build", "--wheel", "--python", PYTHON, source)
    (built,) = source.glob("dist/*.whl")
    with zipfile.ZipFile(built) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files
    return built


def git_url(source):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for arguments in (("init",), ("add", "."), (*identity, "commit", "--message", "Source")):
        succeed("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture(params=[wheel, git_url])
def wipgate(request, source, tmp_path, monkeypatch):
    """The installed program, with a limit of one task."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    programs = tmp_path / "environment" / "bin"
    succeed(find_uv_bin(), "venv", "--python", PYTHON, programs.parent)
    succeed(find_uv_bin(), "pip", "install", "--python", programs / "python", request.param(source))
    shutil.rmtree(source)

    wipgate = programs / "wipgate"
    succeed(wipgate, "init", "--in-flight", 1, "--integration", 1, "--rationale", "One at a time.")
    succeed(wipgate, "configure", "wipgate.yaml")
    return wipgate


def test_a_new_installation_gates_a_command(wipgate):
    assert run(wipgate, "start", "t-1", "--repo", "acme/api", "--", "echo", "ran")[:2] == (0, "ran\n")
    assert run(wipgate, "start", "t-2", "--repo", "acme/api", "--", "echo", "ran")[:2] == (75, "")


@pytest.mark.long
def test_a_new_installation_takes_an_issue_to_its_merge(wipgate, gitea, tmp_path):
    repository = gitea.repository(owner := gitea.user())
    gitea.new_label(repository, "agent")
    issue = gitea.issue(repository, owner, "Mend the login", agent.script({"login": "mended\n"}))
    gitea.label(repository, issue, owner, "agent")
    with open("wipgate.yaml", "a") as file:
        file.write("task_landing: {merge: green, checks: []}\n")
    succeed(wipgate, "configure", "wipgate.yaml")
    options = ["--forge-base", gitea.url, "--repo", repository, "--issues", "agent", "--workspace", "--sync-seconds", 1]
    command = map(str, [wipgate, "work", *options, "--", *agent.command(tmp_path / "runs")])
    variables = os.environ | {"WIPGATE_FORGE_TOKEN": gitea.token(owner), "XDG_DATA_HOME": str(tmp_path)}

    with Popen(list(command), env=variables, stdout=PIPE, text=True) as work:
        try:
            assert any(line.endswith(": workspace removed\n") for line in work.stdout)
        finally:
            work.terminate()

    assert succeed(wipgate, "show", f"{repository}#{issue}", "--json").json["state"] == "merged"
    assert [request["merged"] for request in gitea.pull_requests(repository)] == [True]
    assert b64decode(gitea.api("GET", f"/repos/{repository}/contents/login")["content"]) == b"mended\n"
    assert gitea.issue_state(repository, issue) == "closed"
