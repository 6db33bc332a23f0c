"""What a lease on a server promises: through a lost connection, a stop, a kill, a fork and a wrong clock."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psutil
import pytest

from wipgate.adapters import Gate, InputError, MustWait, Pools, StoreError
from wipgate.adapters._store.postgres import seats, session

from support import PYTHON, limits, run
from support.factory import Factory
from support.pools import Wrappers, history, states, until, until_noted
from support.postgres import schema_of

LONG = 60


@pytest.fixture
def start():
    with closing(Wrappers()) as wrappers:
        yield wrappers


def slot(pools, timeout=30):
    return pools.slot("ci", repository="acme/api", timeout=timeout)


def lease_holders(postgres):
    """The backends that hold an advisory lock while they do nothing."""
    sql = "SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND state = 'idle'"
    return {pid for (pid,) in postgres.sql(sql)}


def stop(store, wrapper):
    until_noted(store, wrapper)
    wrapper.process.send_signal(signal.SIGSTOP)
    os.waitpid(wrapper.process.pid, os.WUNTRACED)


def cannot_get_a_slot(store, seconds):
    with Pools.open(store) as pools, pytest.raises(MustWait), slot(pools, seconds):
        pytest.fail("it ran")


@pytest.mark.parametrize("mode", ["fast", "immediate"], ids=["clean", "crash"])
def test_a_holder_and_its_waiters_outlast_a_restart_in_their_order(postgres, start, mode):
    store = postgres.new_store(grace_seconds=20)
    holder = start.ci("--store", store).runs()
    first, second = (start.ci("--store", store).waits("global_pool_limit") for _ in range(2))
    postgres.restart(mode)
    cannot_get_a_slot(store, 0)
    until(lambda: len(lease_holders(postgres)) == 3)
    holder.finish()
    first.runs().finish()
    second.runs().finish()
    assert states(store) == ["succeeded", "succeeded", "succeeded", "gave_up"]


def test_a_task_that_waits_outlasts_an_outage(postgres, proxy, monkeypatch):
    monkeypatch.setattr("wipgate.adapters._store.waiting.LOOK_AGAIN_SECONDS", 0.02)
    # Not the task's row, which shows before the answer to its commit has arrived.
    asleep, sleep = threading.Event(), seats.SeatBell.wait
    monkeypatch.setattr(seats.SeatBell, "wait", lambda *arguments: asleep.set() or sleep(*arguments))
    store = postgres.new_store(grace_seconds=LONG)
    with Gate.open(store) as near, Gate.open(proxy.to(store)) as far, ThreadPoolExecutor() as threads:
        near.configure(limits(1, 1))
        near.settle(near.start("first", repository="acme/api").dispatch, "applied")
        waiter = threads.submit(far.start, "next", repository="acme/api", wait=True, timeout=30)
        assert asleep.wait(30)
        proxy.cut(for_good=True)
        wait([waiter], 0.5)
        proxy.mend()
        near.close_task("first", outcome="merged")
        assert waiter.result().dispatch


@pytest.mark.parametrize("fault", ["cut", "strand"])
def test_a_run_regains_its_slot_and_keeps_it_past_the_grace(postgres, proxy, start, fault):
    store = postgres.new_store(grace_seconds=3 if fault == "cut" else 6)
    holder = start.ci("--store", proxy.to(store)).runs()
    until_noted(store, holder)
    before = lease_holders(postgres)
    getattr(proxy, fault)()
    cannot_get_a_slot(store, 4.5 if fault == "cut" else 0)
    until(lambda: lease_holders(postgres) - before)
    holder.finish()
    assert states(store) == ["succeeded", "gave_up"]


def test_a_run_that_is_cut_off_ends_even_a_deaf_command_before_the_next_begins(postgres, proxy, start):
    store = postgres.new_store()
    holder = start.ci("--store", proxy.to(store), script='trap "" TERM; echo "$WIPGATE_RUN $$"; exec cat').runs()
    proxy.cut(for_good=True)
    with Pools.open(store) as pools, slot(pools):
        assert not psutil.pid_exists(holder.command)
    status, said = holder.ends()
    assert (status, "(lost)" in said, states(store)) == (137, True, ["lost", "succeeded"])


def test_a_run_on_a_frozen_connection_ends_its_command_and_fails_whatever_that_exits_with(postgres, proxy, start):
    store = postgres.new_store(grace_seconds=2)
    script = 'trap "echo ended; exit 0" TERM; echo "$WIPGATE_RUN $$"; sleep 600 & wait'
    holder = start.ci("--store", proxy.to(store), script=script).runs()
    proxy.freeze()
    assert holder.process.stdout.readline() == "ended\n"
    proxy.mend()
    assert (holder.ends()[0], states(store)) == (1, ["lost"])


def test_a_lost_slot_says_so_and_its_late_release_frees_nobody_elses(postgres, proxy):
    store = postgres.new_store(grace_seconds=2)
    with Pools.open(proxy.to(store)) as far, Pools.open(store) as near:
        old = slot(far).__enter__()
        assert not old.lost
        proxy.cut(for_good=True)
        with slot(near):
            assert old.lost
            proxy.mend()
            with pytest.raises(StoreError) as failed:
                old.__exit__(None, None, None)
            assert failed.value.code == "slot_lost"
            cannot_get_a_slot(store, 0)
    assert states(store) == ["lost", "succeeded", "gave_up"]


def test_a_host_that_slept_through_the_grace_learns_that_its_slot_is_lost(postgres, proxy, monkeypatch):
    """A sleeping host's own clock stands still. Here it does, and the timer that goes by it never ends."""
    store, now = postgres.new_store(grace_seconds=1), time.monotonic()
    monkeypatch.setattr(session, "time", SimpleNamespace(monotonic=lambda: now, sleep=time.sleep))
    monkeypatch.setattr(session.Session, "_give_up", lambda *_: None)
    with Pools.open(proxy.to(store)) as far, Pools.open(store) as near:
        old = slot(far).__enter__()
        proxy.cut(for_good=True)
        with slot(near):
            assert not old.lost
            proxy.mend()
            now += 0.2
            until(lambda: old.lost, 10)
        with pytest.raises(StoreError, match="lost its slot"):
            old.__exit__(None, None, None)


def test_a_stopped_holder_keeps_its_slot(postgres, start):
    store = postgres.new_store(grace_seconds=1)
    stop(store, holder := start.ci("--store", store).runs())
    cannot_get_a_slot(store, 2.5)
    holder.process.send_signal(signal.SIGCONT)
    holder.finish()
    assert states(store) == ["succeeded", "gave_up"]


def test_a_holder_that_lost_its_slot_while_stopped_ends_its_command_on_waking(postgres, start):
    store = postgres.new_store(grace_seconds=1)
    stop(store, holder := start.ci("--store", store).runs())
    postgres.terminate_backends()
    with Pools.open(store) as pools, slot(pools):
        holder.process.send_signal(signal.SIGCONT)
        assert holder.ends()[0] == 143
        assert states(store) == ["lost", "running"]


def test_the_command_of_a_killed_wrapper_keeps_the_slot_even_on_a_regained_connection(postgres, start):
    store = postgres.new_store(grace_seconds=2)
    holder = start.ci("--store", store).runs()

    def keepers():
        return {each.pid for each in psutil.Process(holder.process.pid).children()} - {holder.command}

    before = keepers()
    postgres.terminate_backends()
    until(lambda: keepers() - before)
    holder.process.kill()
    cannot_get_a_slot(store, 4.5)
    holder.process.stdin.close()
    until(lambda: not lease_holders(postgres))


def test_an_executor_is_not_live_without_its_connection_and_regains_its_lease(postgres, proxy, tmp_path):
    store = postgres.new_store(grace_seconds=1)
    with Gate.open(store) as near, Gate.open(proxy.to(store)) as far:
        factory = Factory(near, store, tmp_path)
        factory.admit()
        factory.quota(quick=5)
        with far.supervise():
            assert factory.item().dispatchable
            proxy.cut(for_good=True)
            until(lambda: factory.item().executor == "lease_free")
            proxy.mend()
            until(lambda: factory.item().dispatchable)
            with pytest.raises(InputError, match="runs already"), near.supervise():
                pass


FORKS = """
import gc, os, sys
from wipgate.adapters import MustWait, Pools
with Pools.open(sys.argv[1]) as pools, pools.slot("ci", repository="acme/api") as held:
    if child := os.fork():
        assert os.wait()[1] == 0
        with pools._store.read() as transaction:
            assert transaction.is_leased(held._ticket.name)
    else:
        try:
            pools.slot("ci", repository="acme/api", timeout=0).__enter__()
        except MustWait:
            with pools.slot("review", repository="acme/api"):
                pass
del pools, held
gc.collect()
"""


def test_a_forked_child_has_connections_of_its_own_and_frees_nothing_of_its_parents(postgres):
    store = postgres.new_store(grace_seconds=LONG)
    # From 3.12 on, Python warns of any fork beside a thread.
    assert run(PYTHON, "-W", "ignore:This process", "-c", FORKS, store) == (0, "", "")
    assert states(store) == ["succeeded", "gave_up", "succeeded"]


def test_first_users_who_race_share_one_store(postgres):
    barrier, seat = threading.Barrier(8), threading.Lock()

    def first_use(store):
        with Pools.open(store) as pools:
            barrier.wait(30)
            with slot(pools) as held:
                assert seat.acquire(blocking=False)
                time.sleep(0.005)
                seat.release()
                return held.id

    with ThreadPoolExecutor(8) as threads:
        for _ in range(3):
            store = postgres.new_store(grace_seconds=LONG)
            assert set(threads.map(first_use, [store] * 8)) == {f"r-{number}" for number in range(1, 9)}


def test_two_stores_in_one_database_share_no_slot_and_no_lock(postgres):
    stores = postgres.new_store(), postgres.new_store()
    with Pools.open(stores[0]) as one, Pools.open(stores[1]) as other, slot(one), one._store.write(), slot(other, 0):
        assert [states(each) for each in stores] == [["running"], ["running"]]


def test_hosts_cannot_disagree_on_the_grace(postgres):
    store = postgres.new_store(grace_seconds=LONG)
    with Pools.open(store) as pools, slot(pools):
        with Pools.open(store.replace(f"={LONG}&", "=1&")) as hasty, pytest.raises(InputError, match=f"={LONG}"):
            slot(hasty).__enter__()
        assert postgres.sql(f"SELECT grace_seconds FROM {schema_of(store)}.format") == [(LONG,)]


SKEWED = """
import datetime, sys, time
class Skewed(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return real.now(tz) + datetime.timedelta(days=400)
import psycopg
real, datetime.datetime, true_time = datetime.datetime, Skewed, time.time
time.time = lambda: true_time() + 400 * 86400
from wipgate.adapters._cli.main import main
sys.exit(main(sys.argv[1:]))
"""


def test_a_client_whose_clock_is_ahead_cuts_no_grace_short_and_records_the_servers_times(postgres, start):
    store = postgres.new_store(grace_seconds=LONG)
    start.ci("--store", store).runs().kill()
    until(lambda: not lease_holders(postgres))
    cannot_get_a_slot(store, 0)
    request = ("run", "--store", store, "--pool", "ci", "--repo", "acme/api", "--timeout", 0, "--", "true")
    assert run(PYTHON, "-c", SKEWED, *request, env={"PGTZ": "Asia/Tokyo"}).status == 75
    assert abs(history(store)["r-3"].ended_at - datetime.now(UTC)) < timedelta(minutes=5)
