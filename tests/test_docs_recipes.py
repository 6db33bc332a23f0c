"""The manual's recipes that need a server, run as they are printed but for its address."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import urllib3

from wipgate.adapters import Gate

from support import PYTHON, ROOT, WIPGATE, limits, run
from support.morning import serving


def recipes(page):
    return re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text())


@pytest.fixture
def shell(tmp_path):
    env = {"PATH": f"{Path(WIPGATE).parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}

    def printed(script):
        ran = run("sh", "-ec", script, cwd=tmp_path, env=env)
        assert ran.status == 0, ran
        return ran.out

    return printed


@pytest.fixture
def on_gitea(gitea):
    """The recipes of the page on freshness, for an owner of two repositories."""
    owner = gitea.organization()
    gitea.repository(owner, "api")
    gitea.repository(owner, "web")
    return [each.replace("https://forge.example", gitea.url).replace("acme", owner) for each in recipes("freshness.md")]


def test_a_first_fire_covers_a_mirror(on_gitea, gitea, shell, tmp_path):
    (command := tmp_path / "build-index").write_text('#!/bin/sh\necho "${WIPGATE_REPOSITORY#*/}" >> ~/indexed\n')
    command.chmod(0o755)

    shell(on_gitea[0].replace("=...", f"={gitea.token(read_only=True)}"))

    assert sorted((tmp_path / "indexed").read_text().split()) == ["api", "web"]


def test_a_fire_reaches_the_example_hub(on_gitea, shell, tmp_path):
    serving, firing = on_gitea[1].split("&\n")
    _, script, *options = shlex.split(serving)

    command = [PYTHON, ROOT / script, *options, "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as hub:
        try:
            printed = shell(firing.replace("http://127.0.0.1:8000", hub.stdout.readline().strip()))
        finally:
            hub.kill()

    assert sorted(re.findall(r"/(\w+)\W+applied", printed)) == ["api", "web"], printed


def test_a_store_moves_to_postgres(postgres, shell, tmp_path):
    with Gate.open(tmp_path / ".local/state/wipgate") as gate:
        gate.configure(limits())
        gate.admit("t", repository="acme/api")
    (recipe,), url = recipes("postgresql.md"), postgres.new_store()

    shell(re.sub(r"pip .*\n", "", recipe).replace("postgresql://foreman@db.example/factory", shlex.quote(url)))

    with Gate.open(url) as gate:
        assert gate.show("t").state == "waiting"


def test_the_dashboard_is_served_with_its_key_and_links_to_the_forge(folder):
    (line,) = (each for each in recipes("dashboard.md") if each.startswith("wipgate serve"))
    with Gate.open(folder) as gate:
        gate.configure(limits())
        gate.admit("t", repository="acme/api", pull_request=7)
        gate.start("t")
    with serving(*shlex.split(line, comments=True)[2:]) as server:
        page = urllib3.request("GET", f"{server.url}task?name=t", retries=False, timeout=60).data.decode()
    assert server.key
    assert 'href="https://github.com/acme/api/pull/7"' in page
