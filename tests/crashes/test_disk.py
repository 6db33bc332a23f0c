"""A full disk and a failing flush, at each call of a command in turn."""

import itertools
import json
import shutil
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from wipgate.adapters import Gate, Pools, StoreError

from crashes.disk import FLUSH, FOR_GOOD, SPACE, built_disk, commands_on
from support import limits
from support.mirroring import forge, job, outcomes  # noqa: F401
from support.postgres import running_postgres

REPO = ("--repo", "acme/api")
RUN = ("run", "--pool", "ci", *REPO, "--timeout", 0, "--", "echo", "ran")
CODES = {SPACE: {"store_full", "store_unavailable"}, FLUSH: {"store_unavailable"}}
FAULTS = pytest.mark.parametrize("kind", [SPACE, FLUSH], ids=["full", "flush"])


@pytest.fixture(scope="module")
def disk():
    with built_disk() as disk:
        yield disk


@pytest.fixture(scope="module")
def wipgate(disk):
    with commands_on(disk) as call:
        yield call


def at_each_call(disk, kind, folder, command, *, once=False):
    """What the command gave with the fault at its first call, at its second, and so on; each from the same files."""
    saved = shutil.copytree(folder, f"{folder}.saved") if folder.exists() else None
    # A full disk is met by dozens of calls that are much alike.
    for first in itertools.count() if kind == FLUSH else itertools.chain(range(4), itertools.count(4, 3)):
        with disk.failing(kind, folder, first, first if once else FOR_GOOD):
            ran = command()
        if not disk.has_failed:
            assert first, "the command never met the fault"
            return
        yield ran
        shutil.rmtree(folder, ignore_errors=True)
        if saved:
            shutil.copytree(saved, folder)


def prepare(folder):
    with Gate.open(folder) as gate:
        gate.configure(limits(2))
        gate.record("t-1", role="developer", repository="acme/api")


def assert_is_clear(ran, kind):
    assert (ran.status, ran.json["error"]["code"] in CODES[kind]) == (1, True), ran
    assert "space" in ran.out


@pytest.mark.parametrize(("kind", "once"), [(SPACE, False), (FLUSH, False), (FLUSH, True)])
def test_a_start_is_acknowledged_and_kept_or_refused_and_safe_to_repeat(disk, wipgate, cli, folder, kind, once):
    prepare(folder)
    start, refusals = ("start", "t-2", *REPO, "--json"), 0
    for ran in at_each_call(disk, kind, folder, lambda: wipgate(*start), once=once):
        if ran.status:
            refusals += 1
            assert_is_clear(ran, kind)
        # Exactly one of the two gets the job.
        assert (ran.status == 0) != (wipgate(*start).status == 0), ran
        with Gate.open(folder) as gate:
            assert gate.check()
            assert not gate.capacity("t-3", repository="acme/api")
    assert refusals


def test_a_repeat_is_not_acknowledged_while_flushes_still_fail(disk, wipgate, folder, tmp_path):
    """A repeat that found the change in the recovered log would write nothing, and so meet no fault."""
    (file := tmp_path / "limits.json").write_text(json.dumps(limits(1)))
    configure = ("configure", file, "--json")
    with Gate.open(folder) as gate:
        gate.configure(limits(2))
        with disk.failing(FLUSH, folder):
            assert_is_clear(wipgate(*configure), FLUSH)
        # What is left if the process that keeps the store open is killed.
        crashed = shutil.copytree(folder, tmp_path / "crashed")
    with disk.failing(FLUSH, crashed):
        assert_is_clear(wipgate(*configure, "--store", crashed), FLUSH)
    assert (wipgate(*configure, "--store", crashed).status, wipgate("check", "--store", crashed).status) == (0, 0)


@FAULTS
def test_a_first_use_that_fails_leaves_no_half(disk, wipgate, folder, tmp_path, kind):
    (file := tmp_path / "limits.json").write_text(json.dumps(limits(1)))
    for ran in at_each_call(disk, kind, folder, lambda: wipgate("configure", file, "--json")):
        if ran.status:
            assert_is_clear(ran, kind)
        with Gate.open(folder) as gate:
            revision = gate.configure(file)
            assert (revision.revision, bool(revision.changes)) == (1, bool(ran.status))
            assert gate.check()


def test_a_run_on_a_full_disk_runs_only_with_its_lease_and_leaves_the_slot_free(disk, wipgate, folder):
    prepare(folder)
    statuses = set()
    for ran in at_each_call(disk, SPACE, folder, lambda: wipgate(*RUN)):
        statuses.add(ran.status)
        assert ran.out == "ran\n" or (ran.status == 1 and "space" in ran.err), ran
        with Pools.open(folder) as pools, pools.slot("ci", repository="acme/api", timeout=0):
            pass
    assert 1 in statuses


@pytest.mark.parametrize("first", [0, 1], ids=["lease", "doorbell"])
def test_a_waiter_with_no_space_for_its_files_runs_nothing_and_leaves_the_queue(disk, wipgate, folder, first):
    with Pools.open(folder) as pools, pools.slot("ci", repository="acme/api"):
        with disk.failing(SPACE, folder / "leases", first):
            ran = wipgate(*RUN)
        assert (ran.status, ran.out, "space" in ran.err) == (1, "", True)
    assert wipgate(*RUN).out == "ran\n"


@FAULTS
def test_a_fire_whose_receipts_fail_says_so_and_the_next_one_recovers(disk, wipgate, job, forge, kind):  # noqa: F811
    forge.push("a")
    for first in itertools.count():
        for path in job.home.glob("receipts.jsonl*"):
            path.unlink()
        with disk.failing(kind, job.path, first):
            ran = wipgate(*job.arguments("--json"))
        if not disk.has_failed:
            break
        assert (ran.status, ran.json["error"]["code"]) == (1, "receipts_unavailable")
    assert first >= 4
    with disk.failing(kind, job.path, 1):
        assert wipgate(*job.arguments()).status == 1
    assert (outcomes(job.fire()), job.coverage().status) == ([("a", "noop")], 0)


@contextmanager
def only_clients_at_work(server):
    """The server's own processes flush the log too, and one that failed first would end the server before a commit."""
    with ExitStack() as stack:
        for (pid,) in server.sql("SELECT pid FROM pg_stat_activity WHERE backend_type LIKE '%writer'"):
            (process := psutil.Process(pid)).suspend()
            stack.callback(process.resume)
        yield


def test_postgres_with_a_full_disk_and_then_a_failing_flush(disk):
    with running_postgres(durable=True, variables=disk.variables) as server, Gate.open(server.new_store()) as gate:
        ((data,),) = server.sql("SHOW data_directory")
        gate.configure(limits(1))
        with disk.failing(SPACE, f"{data}/base"), pytest.raises(StoreError) as full:
            gate.start("t-1", repository="acme/api")
        assert full.value.code == "store_full"
        with (
            only_clients_at_work(server),
            disk.failing(FLUSH, f"{data}/pg_wal"),
            pytest.raises(StoreError) as unflushed,
        ):
            gate.start("t-1", repository="acme/api")
        assert unflushed.value.code == "store_outcome_unknown"
        server.restart("immediate")
        step = gate.start("t-1", repository="acme/api")
        gate.launch(step.dispatch or step.pending_intent)
        assert gate.start("t-2", repository="acme/api").must_wait
        assert gate.check()
