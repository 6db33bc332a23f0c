"""Who is woken by which change, and in what order those who wait get a slot."""

import asyncio
import math
import os
from contextlib import ExitStack, closing
from datetime import timedelta
from types import SimpleNamespace

import pytest

from wipgate.adapters import AsyncGate, Gate
from wipgate.adapters._gate.starting import seconds_to_sleep, sleep_in_line
from wipgate.policy._tasks import waits_for

from support import limits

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
    monkeypatch.setattr("wipgate.adapters._gate.starting.LOOK_AGAIN_SECONDS", 600)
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
    assert [seconds_to_sleep(60, crowd) for crowd in (0, 40, 10_000)] == [2, 2, 60]
    assert 5 <= seconds_to_sleep(60, 200) <= 10


@pytest.mark.parametrize(("for_room", "until", "sleeps"), [(True, math.inf, 3), (False, math.inf, 1), (True, 0, 1)])
def test_one_who_waits_for_room_does_not_look_while_the_line_moves(for_room, until, sleeps):
    slept = []
    bell = SimpleNamespace(wait=slept.append, crowd=iter([9, 8, 5, 5]).__next__)
    sleep_in_line(bell, until, for_room=for_room)
    assert len(slept) == sleeps
