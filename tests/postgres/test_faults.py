"""A server or a network that fails under load. The limits are judged by the processes' own journal."""

import os
import signal
import subprocess
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from wipgate.adapters import Gate, Pools, StoreError
from wipgate.adapters._gate.queueing import Taker
from wipgate.adapters._gate.running.attending import Attendant
from wipgate.adapters._store import retry, tasks
from wipgate.adapters._store.postgres.store import PostgresStore
from wipgate.policy._queue import Selection

from support import PYTHON, limits
from support.pools import history, states, until

LIMIT = 2


def dispatches(gate, task):
    with gate._store.read() as transaction:
        return [each.id for each in tasks.find(transaction, task).dispatches]


class Journal:
    def __init__(self, path):
        self.path = path
        path.touch()

    def lines(self, *start):
        whole = self.path.read_text().split("\n")[:-1]
        return [words for words in map(str.split, whole) if tuple(words[: len(start)]) == start]

    def long_holders(self):
        return [id for *_, id, seconds in self.lines("in", "slot") if seconds == "600"]

    def await_progress(self, steps=8):
        for kind in ("slot", "task"):
            goal = len(self.lines("done", kind)) + steps
            until(lambda: len(self.lines("done", kind)) >= goal, 60)  # noqa: B023

    def peaks(self):
        inside, most = Counter(), Counter()
        for event, kind, *_ in self.lines():
            inside[kind] += {"in": 1, "out": -1}.get(event, 0)
            most |= inside
        return most


@pytest.fixture
def under_load(postgres, proxy, tmp_path):
    """One process holds a slot throughout, through the proxy, so that a slot given twice would show."""

    @contextmanager
    def load():
        store, journal = postgres.new_store(), Journal(tmp_path / "journal")
        with Gate.open(store) as gate:
            gate.configure(limits(LIMIT, LIMIT, executor={"maxConcurrent": LIMIT}))
        command = [PYTHON, Path(__file__).with_name("load.py"), journal.path, store, proxy.to(store)]
        with subprocess.Popen(command, start_new_session=True) as workers:
            try:
                until(journal.long_holders)
                journal.await_progress()
                yield journal
                proxy.mend()
                journal.await_progress()
                Path(f"{journal.path}.stop").touch()
                assert workers.wait(60) == 0
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(workers.pid, signal.SIGKILL)

        assert journal.peaks() == {"slot": LIMIT, "task": LIMIT}
        assert max(Counter(words[2] for words in journal.lines("in")).values()) == 1
        records = history(store)
        assert {records[id].outcome for *_, id in journal.lines("done", "slot")} == {"succeeded"}
        with Gate.open(store) as gate:
            assert gate.check()
            assert gate.status().tasks.global_.counts.in_flight == 0
            for *_, task, dispatch in journal.lines("done", "task"):
                assert dispatches(gate, task) == [dispatch]

    return load


@pytest.mark.parametrize("mode", ["fast", "immediate"], ids=["clean", "crash"])
def test_the_server_restarts(postgres, under_load, mode):
    with under_load():
        postgres.restart(mode)


@pytest.mark.parametrize("fault", ["terminated", "cut"])
def test_connections_end_again_and_again(postgres, proxy, under_load, fault):
    with under_load() as journal:
        for _ in range(3):
            postgres.terminate_backends() if fault == "terminated" else proxy.cut()
            journal.await_progress(3)


def test_a_host_is_cut_off_for_longer_than_the_grace(proxy, under_load):
    with under_load() as journal:
        proxy.cut(for_good=True)
        until(lambda: journal.lines("error", "slot_lost"))
        # Two at once can be only if the lost slot was given anew.
        until(lambda: [words[0] for words in journal.lines() if words[1] == "slot"][-2:] == ["in", "in"])


def test_a_host_is_frozen_until_it_gives_up(proxy, under_load):
    with under_load() as journal:
        proxy.freeze()
        until(lambda: journal.lines("out", "slot", journal.long_holders()[0]))


def test_a_start_whose_answer_was_lost_is_not_reserved_twice(cli, postgres, proxy):
    store = postgres.new_store()
    with Gate.open(store) as gate:
        gate.configure(limits())
        proxy.lose_the_next_commits_answer()
        start = ("start", "t", "--repo", "acme/api", "--store", proxy.to(store), "--json")
        assert cli(*start).json["error"]["code"] == "store_outcome_unknown"
        (dispatch,) = dispatches(gate, "t")
        assert cli(*start).status == 3
        assert dispatches(gate, "t") == [dispatch]


@pytest.mark.parametrize("is_given_up", [False, True])
def test_a_job_whose_commit_is_in_doubt_for_long_is_not_forgotten(postgres, proxy, monkeypatch, is_given_up):
    commit, url = PostgresStore._commit, postgres.new_store()

    def commit_and_vanish(store, transaction):
        commit(store, transaction)
        if transaction.changed:
            proxy.cut(for_good=True)
            raise StoreError("store_outcome_unknown", "No answer.")

    with (
        Gate.open(url) as gate,
        Gate.open(proxy.to(url)) as far,
        closing(Attendant(far._store, queued=True, close_on=None)) as attendant,
    ):
        gate.configure(limits())
        gate.admit("t", repository="acme/api")
        taker = Taker(far._store, Selection(), None, attendant)
        with monkeypatch.context() as patch:
            patch.setattr(PostgresStore, "_commit", commit_and_vanish)
            patch.setattr(retry, "LOCK_WAIT_SECONDS_MAX", 0)
            with pytest.raises(StoreError, match="cannot be reached"):
                taker.attempt()
        (first,) = dispatches(gate, "t")
        until(lambda: gate.show("t").reason == "worker_lost")
        if is_given_up:
            gate.give_up(first)
        proxy.mend()

        step = retry.retrying(taker.attempt, retry.WHILE_WAITING)

        assert (bool(step), step.dispatch == first) == (True, not is_given_up)
        until(lambda: gate.show("t").state == "running")


def test_a_start_that_changed_nothing_is_in_no_doubt_when_its_answer_is_lost(postgres, proxy):
    store = postgres.new_store()
    with Gate.open(store) as near, Gate.open(proxy.to(store)) as far:
        near.configure(limits(1, 1))
        near.start("first", repository="acme/api")
        near.admit("next", repository="acme/api")
        proxy.lose_the_next_commits_answer()
        assert far.start("next").must_wait
        near.admit("last", repository="acme/api")
        assert far.close_task("last", outcome="abandoned").outcome == "abandoned"


def test_an_arrival_whose_answer_was_lost_runs_nothing_and_is_cleared_away(postgres, proxy):
    store = postgres.new_store(grace_seconds=1)
    with Gate.open(store) as gate:
        gate.configure(limits())
    proxy.lose_the_next_commits_answer()
    with Pools.open(proxy.to(store)) as pools:
        with pytest.raises(StoreError) as failed, pools.slot("ci", repository="acme/api"):
            pytest.fail("it ran")
        assert (failed.value.code, states(store)) == ("store_outcome_unknown", ["running"])
        with pools.slot("ci", repository="acme/api", timeout=30):
            assert states(store) == ["lost", "running"]
