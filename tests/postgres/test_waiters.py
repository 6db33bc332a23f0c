"""However many wait for a task, the write that they wait for gets a connection."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest

from wipgate.adapters import Gate, StoreError

from support import limits
from support.pgbouncer import running_pgbouncer
from support.pools import until
from support.postgres import PASSWORD, running_postgres, schema_of

SEATS = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"


def full_store(server):
    with Gate.open(url := server.new_store()) as gate:
        gate.configure(limits(1, 1))
        gate.settle(gate.start("first", repository="acme/api").dispatch, "applied")
    return url


def wait_for_a_start(url, task, timeout=45):
    """A Gate of its own has connections of its own, as a process would."""
    with Gate.open(url) as gate:
        return gate.start(task, repository="acme/api", timeout=timeout)


def crowd_gets_through(server, url, count):
    def rows(where):
        return server.sql(f"SELECT count(*) FROM {schema_of(url)}.tasks WHERE {where}")[0][0]

    with ThreadPoolExecutor(count) as threads:
        waiters = [threads.submit(wait_for_a_start, url, f"t-{number}") for number in range(count)]
        until(lambda: any(each.done() for each in waiters) or rows("true") == count + 1)
        assert [each.result() for each in waiters if each.done()] == []
        with Gate.open(url) as gate:
            gate.close_task("first", outcome="merged")
            until(lambda: rows("standing > 0") == 1)
            gate.configure(limits(count, count))
        assert all(each.result().dispatch for each in waiters)
    until(lambda: not server.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))


@pytest.mark.long
def test_120_wait_on_a_server_with_the_default_100_connections():
    with running_postgres(connections=100) as server:
        crowd_gets_through(server, full_store(server), 120)


def test_30_wait_behind_a_session_pool_of_20(postgres):
    with running_pgbouncer(postgres, "session", size=20) as pooled:
        crowd_gets_through(postgres, pooled(full_store(postgres)), 30)


def test_three_are_rung_and_a_seat_that_is_left_or_lost_is_taken(postgres):
    url = full_store(postgres)
    with ExitStack() as stack:
        gates, bells = [stack.enter_context(Gate.open(url)) for _ in range(4)], []
        for gate in gates:
            gate.status()
            bells.append(stack.enter_context(closing(gate._store.listen_for_tasks())))
        assert not any(bell.wait(0) for bell in bells)
        until(lambda: len(postgres.sql("SELECT 1 FROM pg_stat_activity WHERE usename = 'foreman'")) == 3)
        gates[0].close_task("first", outcome="merged")
        assert all(bell.wait(30) for bell in bells[:3])
        assert not bells[3].wait(0)

        def seated_after_a_look():
            gates[3].status()
            return bells[3].wait(0)

        bells[0].close()
        until(seated_after_a_look)
        postgres.terminate_backends()
        until(lambda: seated_after_a_look() and postgres.sql(SEATS))


@contextmanager
def no_connection_left(postgres, url):
    """Yields the URL for a role whose only connection is taken, and that connection."""
    role = f"of_{schema_of(url)}"
    postgres.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}' CONNECTION LIMIT 1 IN ROLE foreman")
    url = url.replace("foreman", role)
    with closing(psycopg.connect(url.partition("?")[0])) as only:
        yield url, only


def refusals(postgres):
    return postgres.log().count("too many connections for role")


def test_a_writer_waits_briefly_for_a_connection(postgres):
    with no_connection_left(postgres, full_store(postgres)) as (url, only), ThreadPoolExecutor() as threads:
        before = refusals(postgres)
        with Gate.open(url) as gate:
            closed = threads.submit(gate.close_task, "first", outcome="merged")
            until(lambda: refusals(postgres) > before)
            only.close()
            assert closed.result().outcome == "merged"


def test_a_waiter_waits_for_a_connection_until_its_deadline_and_a_writer_does_not(postgres, monkeypatch):
    monkeypatch.setattr("wipgate.adapters._store.postgres.connections.FULL_SECONDS_MAX", 0)
    monkeypatch.setattr("wipgate.adapters._store.retry.LOCK_WAIT_SECONDS_MAX", 0)
    monkeypatch.setattr("wipgate.adapters._store.retry.LOOK_AGAIN_SECONDS", 0.05)
    with Gate.open(url := postgres.new_store()) as gate:
        gate.configure(limits())
    with no_connection_left(postgres, url) as (url, only), ThreadPoolExecutor() as threads:
        for timeout in (None, 0.1):
            with pytest.raises(StoreError, match="no connection to spare") as failed:
                wait_for_a_start(url, "t", timeout)
            assert failed.value.code == "store_unreachable"
        before, waiter = refusals(postgres), threads.submit(wait_for_a_start, url, "t")
        until(lambda: waiter.done() or refusals(postgres) > before + 4)
        only.close()
        assert waiter.result().dispatch
