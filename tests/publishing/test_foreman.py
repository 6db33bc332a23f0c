"""Workspaces for a foreman in Python."""

import asyncio
from functools import partial
from pathlib import Path

import pytest

from wipgate.adapters import AsyncGate, Gate, WipgateError
from wipgate.adapters._workspace import Workspace

from support import limits
from support.workshop import BRANCH

pytestmark = pytest.mark.sqlite_only


def test_the_blocks_own_code_works_in_the_workspace_and_an_exception_loses_nothing(shop):
    def half():
        with shop.gate.job(workspaces=shop.workspaces()) as job:
            Path(job.workspace, "half").touch()
            raise ZeroDivisionError

    shop.admit()
    with pytest.raises(ZeroDivisionError):
        half()
    assert shop.remote.head(BRANCH) is None
    with shop.gate.job(workspaces=shop.workspaces()) as job:
        assert job.link.branch == BRANCH
        job.run(["touch", "run"])
        Path(job.workspace, "after").touch()
    assert (shop.files(), shop.situation()) == ({"half", "run", "after"}, ("landing", None))


def test_under_asyncio_with_a_reviewer(shop):
    async def foreman():
        async with AsyncGate(shop.gate) as gate:
            async with gate.job(workspaces=shop.workspaces()) as job:
                Path(job.workspace, "a").write_text("new")
            async with gate.job(workspaces=shop.workspaces()) as job:
                job.report(verdict="pass", text=Path(job.workspace, "a").read_text())
                return job.workspace

    shop.admit(profile="reviewed")
    assert not Path(asyncio.run(foreman())).exists()
    assert (shop.files(), shop.gate.show("t").reports[-1].text) == ({"a"}, "new")


def test_a_job_that_is_cancelled_while_its_workspace_is_made_is_given_back(shop, monkeypatch):
    prepare = Workspace.prepare

    async def foreman():
        cancel = partial(asyncio.get_running_loop().call_soon_threadsafe, asyncio.current_task().cancel)
        monkeypatch.setattr(Workspace, "prepare", lambda *args, **more: (cancel(), prepare(*args, **more))[1])
        async with AsyncGate(shop.gate) as gate, gate.job(workspaces=shop.workspaces()):
            pytest.fail("It was entered.")

    shop.admit()
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(foreman())
    monkeypatch.setattr(Workspace, "prepare", prepare)
    with shop.gate.job(workspaces=shop.workspaces()) as job:
        assert job.attempt == 1
        job.run(["touch", "a"])
    assert shop.files() == {"a"}


def test_a_workspace_that_cannot_be_prepared_ends_the_job_and_the_block_is_not_entered(shop):
    shop.admit(base="missing")
    with pytest.raises(WipgateError, match="missing"), shop.gate.job(workspaces=shop.workspaces()):
        pytest.fail("It was entered.")
    assert [job.outcome for job in shop.gate.show("t").jobs] == ["failed"]


def test_two_stores_share_no_workspace_by_default(shop, tmp_path, monkeypatch):
    for store in ("one", "two"):
        monkeypatch.setenv("WIPGATE_STORE", str(tmp_path / store))
        with Gate.open() as gate:
            gate.configure(limits(9, 9))
        shop.cli("admit", "t", "--repo", "acme/api")
        assert shop.cli("next", *shop.forge, "--workspace", "--", "sh", "-c", "mkdir d; touch d/f; exit 7").status == 7
    assert len(list((tmp_path / "data").rglob("d/f"))) == 2
