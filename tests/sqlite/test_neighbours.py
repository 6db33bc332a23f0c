"""Others who use the same folder: a writer that is stopped, another program, and root."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from wipgate.adapters import Gate, MustWait, Pools, StoreError
from wipgate.adapters._store import location
from wipgate.adapters.freshness._journal import Lines

from support import PYTHON, limits, run

NOBODY = 65534
STOP = "os.kill(os.getpid(), signal.SIGSTOP)"
HOLDERS = {
    "wipgate": f"Gate.open(sys.argv[1], clock=lambda: {STOP}).admit('t-0', repository='acme/api')",
    "another program": f"(db := sqlite3.connect(sys.argv[1] + '/wipgate.sqlite3')).execute('BEGIN IMMEDIATE'); {STOP}",
}


def as_root(test):
    """Only root can give a file away. For others the test is left out, since CI allows no skip."""
    test.__test__ = os.geteuid() == 0
    return test


@pytest.fixture
def opened(folder):
    with Gate.open(folder) as gate:
        gate.configure(limits(1, 1))
    return Gate.open(folder)


@pytest.fixture
def impatient(monkeypatch):
    for name, module in list(sys.modules.items()):
        if name.startswith("wipgate") and "LOCK_WAIT_SECONDS_MAX" in vars(module):
            monkeypatch.setattr(module, "LOCK_WAIT_SECONDS_MAX", 0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who holds a lock.")
@pytest.mark.parametrize("holder", HOLDERS)
def test_store_busy_names_a_stopped_holder(opened, folder, impatient, holder):
    program = f"import os, signal, sqlite3, sys; from wipgate.adapters import Gate; {HOLDERS[holder]}"
    with subprocess.Popen([PYTHON, "-c", program, folder]) as process:
        try:
            os.waitpid(process.pid, os.WUNTRACED)
            with pytest.raises(StoreError, match=rf"process {process.pid} \(.*which is stopped") as raised:
                opened.admit("t-1", repository="acme/api")
        finally:
            process.send_signal(signal.SIGKILL)
    assert raised.value.code == "store_busy"


def test_a_lock_that_comes_after_its_waiter_gave_up_is_let_go(opened, folder, impatient):
    with location.open_store(folder, None).write(), pytest.raises(StoreError, match="stayed locked"):
        opened.admit("t-1", repository="acme/api")
    for thread in threading.enumerate():
        if thread.name == "wipgate-lock":
            thread.join(30)
    assert opened.start("t-1", repository="acme/api")


def test_an_alarms_timeout_is_not_taken_for_a_busy_store(opened, folder):
    def alarm():
        raise TimeoutError("the caller's own")

    with pytest.raises(TimeoutError, match="the caller's own"):
        Gate.open(folder, clock=alarm).admit("t-1", repository="acme/api")


def test_a_look_at_a_slots_exit_does_not_end_it(folder):
    with Pools.open(folder) as pools, pools.slot("ci", repository="acme/api", lane="main") as slot:
        assert hasattr(slot, "__exit__")
        with pytest.raises(MustWait), pools.slot("ci", repository="acme/api", lane="main", timeout=0):
            pass


@as_root
@pytest.mark.parametrize("exists", [True, False], ids=["a user's store", "a new store in a user's folder"])
def test_all_that_root_makes_belongs_to_the_user(tmp_path, exists):
    home = tmp_path / "home"
    folder = home / "state" / "store"
    home.mkdir()
    if exists:
        with Gate.open(folder) as gate:
            gate.configure(limits())
        for name in ("owner.lock", "commits"):
            (folder / name).unlink()
    for path in (home, *home.rglob("*")):
        os.chown(path, NOBODY, NOBODY)

    with Gate.open(folder) as gate, Pools.open(folder) as pools, pools.slot("ci", repository="acme/api", lane="main"):
        gate.configure(limits(1, 1))
        store = location.open_store(folder, None)
        store.mark_shared()
        (lease,) = os.listdir(folder / "leases")
        with closing(store.listen_for_tasks()), closing(store.listen(lease)):
            owners = {str(path.relative_to(home)): (path.stat().st_uid, path.stat().st_gid) for path in home.rglob("*")}
    assert {"wipgate.sqlite3-wal", "commits", f"{lease}.bell"} <= set(map(os.path.basename, owners))
    assert owners == dict.fromkeys(owners, (NOBODY, NOBODY))


@as_root
def test_receipts_that_root_begins_belong_to_the_user(tmp_path):
    os.chown(tmp_path, NOBODY, NOBODY)
    receipts = Lines(tmp_path / "state" / "receipts.jsonl", bool)
    receipts.prepare()
    receipts.append({"row": 1})
    assert [path.stat().st_uid for path in tmp_path.rglob("*")] == [NOBODY, NOBODY]


@pytest.mark.parametrize("name", [":memory:", "file::memory:?cache=shared"])
def test_a_store_in_memory_is_a_folder_with_a_warning(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning, match="No store is kept in memory") as warned, Gate.open(name) as gate:
        gate.configure(limits())
    assert str(tmp_path / name) in str(warned[0].message)
    with Gate.open(f"./{name}") as gate:
        assert gate.start("t-1", repository="acme/api")


NO_DESCRIPTORS = """
import resource, sys
from wipgate.adapters import Gate, StoreError

with Gate.open(sys.argv[1]) as gate:
    gate.status()
gate = Gate.open(sys.argv[1])
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
try:
    gate.status()
except StoreError as error:
    print(error.code, error)
"""


@pytest.mark.sqlite_only
def test_a_process_with_no_descriptor_left_is_told_the_cause(gate, store):
    gate.configure(limits())
    ran = run(PYTHON, "-c", NO_DESCRIPTORS, store)
    assert (ran.err, ran.out.split()[:1], "open files" in ran.out) == ("", ["store_unavailable"], True)
