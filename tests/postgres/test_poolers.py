"""Behind a real PgBouncer, in session mode and in transaction mode."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

from wipgate.adapters import Gate, Pools, StoreError

from support import limits
from support.pgbouncer import running_pgbouncer
from support.pools import states, until
from support.postgres import schema_of

TRACES = """SELECT name, setting FROM pg_settings
    UNION ALL SELECT 'prepared', name FROM pg_prepared_statements
    UNION ALL SELECT 'lock', objid::text FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT 'listening', pg_listening_channels()"""


@pytest.fixture
def url(postgres):
    return postgres.new_store()


def stranger(url):
    return psycopg.connect(url.partition("?")[0], prepare_threshold=None)


def sessions(url, size):
    """What other clients find in each server session of the pool."""
    with ExitStack() as stack:
        clients = [stack.enter_context(stranger(url)) for _ in range(size)]
        return {each.execute("SELECT pg_backend_pid()").fetchone(): set(each.execute(TRACES)) for each in clients}


def take_a_slot(url):
    with Pools.open(url) as pools, pools.slot("ci", repository="acme/api"):
        pass


def test_in_transaction_mode_tasks_work_and_wait_and_nothing_is_left_behind(postgres, url, cli):
    with running_pgbouncer(postgres, "transaction", size=2) as pooled, ThreadPoolExecutor() as threads:
        before, store = sessions(pooled(url), 2), ("--store", pooled(url))
        with Gate.open(pooled(url)) as gate:
            gate.configure(limits(1, 1))
            gate.settle(gate.start("first", repository="acme/api").dispatch, "applied")
            assert gate.start("next", repository="acme/api", timeout=0.1).must_wait
            waiter = threads.submit(gate.start, "last", repository="acme/api", timeout=30)
            until(lambda: postgres.sql(f"SELECT 1 FROM {schema_of(url)}.tasks WHERE name = 'last'"))
            assert cli("close", "first", "--outcome", "merged", *store).status == 0
            assert waiter.result().dispatch
        assert [cli(command, *store).status for command in ("status", "ready", "check")] == [0, 0, 0]
        assert cli("run", "--pool", "ci", "--repo", "acme/api", *store, "--", "true").status == 1
        assert sessions(pooled(url), 2) == before


@pytest.mark.parametrize("round_robin", [0, 1], ids=["last used first", "round robin"])
@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("others", [0, 3], ids=["idle", "busy"])
def test_in_transaction_mode_a_lease_is_refused_with_the_cause(postgres, url, size, round_robin, others):
    done = threading.Event()

    def keep_busy(url):
        with stranger(url) as client:
            while not done.is_set():
                client.execute("SELECT pg_sleep(0.001)")
                client.commit()

    with (
        running_pgbouncer(postgres, "transaction", size=size, server_round_robin=round_robin) as pooled,
        ThreadPoolExecutor() as threads,
    ):
        sessions(pooled(url), size)
        load = [threads.submit(keep_busy, pooled(url)) for _ in range(others)]
        try:
            for _ in range(3):
                with pytest.raises(StoreError, match="pooler in transaction mode") as refused:
                    take_a_slot(pooled(url))
                assert refused.value.code == "store_cannot_lease"
        finally:
            done.set()
        assert [each.exception() for each in load] == [None] * others
    assert states(url) == []


def test_a_refused_lease_leaves_the_open_write_sound(postgres, url):
    with running_pgbouncer(postgres, "transaction") as pooled, Gate.open(pooled(url)) as gate:
        gate.configure(limits())
        with pytest.raises(StoreError, match="transaction mode"), gate.supervise():
            pytest.fail("it supervised")
        with Gate.open(pooled(url)) as fresh, fresh._store.write() as transaction:
            transaction.query("INSERT INTO handles VALUES ('before', 't')")
            with pytest.raises(StoreError, match="transaction mode"):
                fresh._store.lease("x-1")
            transaction.execute("INSERT INTO handles VALUES ('after', 't')")
    assert postgres.sql(f"SELECT id FROM {schema_of(url)}.handles ORDER BY id") == [("after",), ("before",)]


@pytest.mark.parametrize("size", [2, 20], ids=["none to spare", "roomy"])
def test_in_session_mode_a_slot_is_held_and_regained(postgres, url, size):
    def holders():
        return postgres.sql("SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted")

    with running_pgbouncer(postgres, "session", size=size) as pooled, Pools.open(pooled(url)) as pools:
        with pools.slot("ci", repository="acme/api") as held:
            ((before,),) = holders()
            postgres.sql("SELECT pg_terminate_backend(%s)", before)
            until(lambda: holders() not in ([], [(before,)]))
            assert (held.lost, states(url)) == (False, ["running"])
        assert states(url) == ["succeeded"]
