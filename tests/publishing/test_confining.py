"""The recipe of docs/trust.md, under the real bubblewrap, around a stand-in for the agent."""

import json
import os
import re
from tempfile import NamedTemporaryFile

import pytest

from support import ROOT, run
from support.factory import script
from support.streams import claude_result

pytestmark = pytest.mark.sqlite_only

(RECIPE,) = re.findall(r"(?ms)^#!/bin/sh\n(.*?)^```", (ROOT / "docs" / "trust.md").read_text())


@pytest.fixture
def temporary():
    with NamedTemporaryFile(dir="/tmp") as file:
        yield file.name


@pytest.mark.parametrize("confined", [False, True])
def test_the_sandbox_hides_what_is_yours_and_lets_the_work_through(shop, temporary, monkeypatch, confined):
    if run("sh", "-c", "bwrap --unshare-pid --ro-bind / / --proc /proc true").status:
        pytest.skip("bwrap cannot make a sandbox here")
    home = shop.folder
    reaches = {
        "token": f"test -e {script(home / 'factory' / 'token', '')}",
        "store": 'test -e "$WIPGATE_STORE"',
        "processes": f"test -e /proc/{os.getpid()}/environ",
        "other temporary files": f"test -e {temporary}",
        "the shared clone": 'test -w "$(cat .git/objects/info/alternates)"',
    }
    tries = "".join(f"{test} && echo {name} >> reached\n" for name, test in reaches.items())
    work = f"git log >&2 && touch reached ~/settings || exit 1\n{tries}echo '{json.dumps(claude_result())}'"
    (home / "agent" / ".local").mkdir(parents=True)
    agent = script(home / "agent" / ".local" / "bin" / "claude", work)
    sandbox = script(home / "factory" / "bin" / "claude", RECIPE)
    monkeypatch.setenv("PATH", f"{(sandbox if confined else agent).parent}:{os.environ['PATH']}")
    shop.admit()

    ran = shop.cli("next", *shop.forge, "--workspace", "--agent", "claude")

    assert ran.status == 0, ran.err
    assert shop.text("reached").splitlines() == ([] if confined else list(reaches))
    assert (home / "agent" / "settings").exists() == confined
