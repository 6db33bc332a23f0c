"""Who is woken by which change, and in what order those who wait get a slot."""

import asyncio
import os
import signal
import subprocess
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

import pytest

from wipgate.adapters import AsyncGate, Gate
from wipgate.adapters._store.waiting import Seen, Wait
from wipgate.adapters._system.waiters import FolderBell
from wipgate.policy._tasks import waits_for

from support import PYTHON, limits
from support.pools import until

API, WEB = "acme/api", "acme/web"


@pytest.fixture
def gate(store, clock):
    with Gate.open(store, clock=clock) as gate:
        gate.configure(limits(1, 1))
        yield gate


@pytest.fixture
def waiting(gate, rung):
    """`waiting(task, repository)` gives the bell of one who had to wait, and has gone to sleep."""
    with ExitStack() as stack:

        def wait(task, repository=None):
            step = gate.start(task, repository=repository)
            assert step.must_wait
            rung()  # On PostgreSQL, the news of its own admission may still be on its way.
            bell = stack.enter_context(closing(gate._store.listen_for_tasks()))
            bell.aim(waits_for(step))
            assert bell.wait(0)
            return bell

        yield wait


@pytest.fixture
def rung(gate):
    """`rung(*bells)` says which were rung by all changes so far, and by a last one that concerns none of them."""

    def ask(*bells):
        with closing(gate._store.listen_for_tasks()) as last:
            gate.quota("default", remaining=next(figures))
            while "other" not in last.wait(30):
                pass
        return [bool(bell.wait(0)) for bell in bells]

    figures = iter(range(1, 100))
    return ask


def started(gate, task, repository):
    gate.settle(gate.start(task, repository=repository).dispatch, "applied")


def test_a_waiter_sleeps_through_all_that_cannot_help_it(gate, waiting, rung):
    gate.configure(limits(9, 9, repositories={API: (1, 1)}))
    started(gate, "first", API)
    gate.admit("held", repository=WEB)
    gate.hold("held", reason="Not yet.")
    gate.admit("later", repository=WEB, after=["first"])
    bells = waiting("second", API), waiting("held"), waiting("later")

    started(gate, "other", WEB)
    gate.close_task("other", outcome="merged")
    assert rung(*bells) == [False, False, False]
    gate.resume("held")
    assert rung(*bells) == [False, True, False]
    gate.close_task("first", outcome="merged")
    assert rung(*bells) == [True, False, True]
    gate.configure(limits(8, 8))
    assert rung(*bells) == [True, True, True]


def test_room_is_offered_to_the_first_and_passed_on_when_it_leaves(gate, waiting, rung):
    started(gate, "holder", API)
    first, second, third = (waiting(f"t-{number}", API) for number in range(3))
    gate.close_task("holder", outcome="merged")
    assert rung(first, second, third) == [True, False, False]
    first.aim(frozenset({"another"}))
    assert rung(second, third) == [True, False]
    gate.allow("t-2", until=timedelta(hours=1), reason="Urgent.")
    assert rung(second, third) == [False, True]


@pytest.mark.sqlite_only
def test_what_is_offered_to_a_dead_waiter_goes_to_the_next(gate, waiting, rung):
    started(gate, "holder", API)
    first, second = waiting("t-1", API), waiting("t-2", API)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), first._fifo)
    gate.close_task("holder", outcome="merged")
    assert rung(second) == [True]
    assert second.crowd() == 1


@pytest.mark.parametrize("slots", [1, 3])
def test_all_of_a_crowd_get_through_with_no_look_of_their_own(gate, store, clock, monkeypatch, slots):
    monkeypatch.setattr("wipgate.adapters._store.waiting.LOOK_AGAIN_SECONDS", 600)
    gate.configure(limits(slots, slots, repositories={API: (2, 2)}))
    tasks = {f"t-{number}": (API, API, WEB)[number % 3] for number in range(12)}

    def alone(task):
        gate.settle(gate.start(task, repository=tasks[task], timeout=100).dispatch, "applied")
        return gate.close_task(task, outcome="merged").task

    async def awaited(many, task):
        await many.settle((await many.start(task, repository=tasks[task], timeout=100)).dispatch, "applied")
        return (await many.close_task(task, outcome="merged")).task

    async def main():
        async with AsyncGate.open(store, clock=clock) as many, asyncio.timeout(90):
            names = list(tasks)
            threads = (asyncio.to_thread(alone, task) for task in names[:5])
            return await asyncio.gather(*threads, *(awaited(many, task) for task in names[5:]))

    assert asyncio.run(main()) == list(tasks)


def test_in_a_crowd_each_looks_less_often_but_heeds_a_known_time():
    wait = Wait(lambda: Seen("not yet", 60), None)
    wait.look()
    assert [wait.seconds_to_sleep(crowd) for crowd in (0, 40, 10_000)] == [2, 2, 60]
    assert 5 <= wait.seconds_to_sleep(200) <= 10


WAITER = "from wipgate.adapters import Gate; Gate.open().start('stopped', repository='acme/api', wait=True)"


@pytest.mark.sqlite_only
def test_a_slot_that_a_stopped_waiter_leaves_is_taken_at_the_next_look_while_others_come_and_go(
    gate, store, monkeypatch
):
    gate.configure(limits(9, 9, repositories={API: (1, 1), WEB: (1, 1)}))
    started(gate, "holder", API)
    started(gate, "web-holder", WEB)
    sleeps, sleep = [], FolderBell.wait

    def sleep_while_one_leaves(bell, seconds):
        """The slot is freed during the first sleep, and each sleep sees a waiter for the other repository go."""
        if rung := sleep(bell, 0):
            return rung
        if not sleeps:
            gate.close_task("holder", outcome="merged")
        sleeps.append(seconds)
        if others:
            others.pop().close()
        return sleep(bell, 0)

    with subprocess.Popen([PYTHON, "-c", WAITER]) as first, ExitStack() as stack:
        stack.callback(first.kill)
        until(lambda: list(Path(store).glob("bells/*room*")))
        # Under the owner lock, so that it is not stopped in the middle of a look.
        with gate._store.write():
            first.send_signal(signal.SIGSTOP)
            os.waitpid(first.pid, os.WUNTRACED)
        others = [gate._store.listen_for_tasks() for _ in range(5)]
        stack.callback(lambda: [bell.close() for bell in others])
        for number, bell in enumerate(others):
            bell.aim(waits_for(gate.start(f"web-{number}", repository=WEB)))
        monkeypatch.setattr(FolderBell, "wait", sleep_while_one_leaves)

        assert gate.start("second", repository=API, timeout=60)

    assert sleeps == [2]
