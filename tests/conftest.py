import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from wipgate.adapters import Gate
from wipgate.adapters._cli.main import main
from wipgate.adapters.testing import Clock

from support import NOW, Ran
from support.foremen import desk  # noqa: F401
from support.gitea import gitea  # noqa: F401
from support.github import github  # noqa: F401
from support.landings import project  # noqa: F401
from support.postgres import postgres, proxy  # noqa: F401
from support.servers import serve  # noqa: F401
from support.shift import shift  # noqa: F401
from support.skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: F401
from support.workshop import shop  # noqa: F401

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure():
    """In the background or under nohup these are ignored. Children inherit that, but do not inherit a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    """A test that is marked `sqlite_only`, or that uses `folder`, has no PostgreSQL half."""

    def is_left_out(item):
        return _on_postgres(item) and (item.get_closest_marker("sqlite_only") or "folder" in item.fixturenames)

    items[:] = [item for item in items if not is_left_out(item)]
    for item in items:
        if _on_postgres(item) and item.get_closest_marker("long_on_postgres"):
            item.add_marker("long")


def _on_postgres(item):
    return hasattr(item, "callspec") and item.callspec.params.get("store") == "postgres"


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test sees the settings, or reaches the state folder, of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("WIPGATE_", "HERDR_", "GIT_", "RM_FRESHNESS_", "PG", "GH_", "GITHUB_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", f"127.0.0.1,localhost,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("WIPGATE_STORE", str(tmp_path / "store"))


@pytest.fixture
def folder(tmp_path):
    """The place of a SQLite store that does not exist yet, for tests of SQLite alone. WIPGATE_STORE names it."""
    return tmp_path / "store"


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path, monkeypatch):
    """The location of a store that does not exist yet, for tests that hold on any store. WIPGATE_STORE names it."""
    location = str(tmp_path / "store") if request.param == "sqlite" else request.getfixturevalue("postgres").new_store()
    monkeypatch.setenv("WIPGATE_STORE", location)
    return location


@pytest.fixture
def clock():
    return Clock(NOW)


@pytest.fixture
def gate(store):
    with Gate.open(store) as gate:
        yield gate


@pytest.fixture
def cli(capfd):
    """Run the command line in this process, which is quick. `support.run(WIPGATE, ...)` starts a real one."""

    def call(*arguments):
        capfd.readouterr()
        status = main(list(map(str, arguments)))
        return Ran(status, *capfd.readouterr())

    return call
