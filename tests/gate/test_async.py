"""`AsyncGate`: what a cancellation leaves, and what a waiter costs."""

import asyncio
import inspect
import threading
import types
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

import pytest

from wipgate.adapters import AsyncGate, Gate, InputError, MustWait, NothingToStart
from wipgate.adapters._gate.async_waiting import THREADS_MAX

from support import limits

REPOSITORY = "acme/api"
# A waiter that is not rung looks again by itself after 2 seconds, which is too late for this.
RUNG_SECONDS = 1.5


def run(store, main, config=None, **options):
    async def opened():
        async with AsyncGate.open(store, **options) as gate:
            await gate.configure(config or limits(1))
            await main(gate)

    before = own_threads()
    asyncio.run(opened())
    assert own_threads() <= before


def own_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith(("wipgate-call", "wipgate-bell"))}


async def take(gate, how, task, got):
    if how == "job":
        async with gate.job(wait=True) as job:
            got.append(job.task)
    else:
        got.append((await (gate.start(task, wait=True) if how == "start" else gate.next(wait=True))).task)


async def in_flight(gate):
    return (await gate.status()).tasks.global_.counts.in_flight


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


@types.coroutine
def stepped(coroutine, on_suspension):
    """Run a coroutine, and tell of each future that it is about to wait for."""
    error = None
    for number in count():
        try:
            future = coroutine.throw(error) if error else coroutine.send(None)
        except StopIteration:
            return
        on_suspension(number, future)
        try:
            error = yield future
        except asyncio.CancelledError as cancellation:
            error = cancellation


def test_it_has_the_methods_of_a_gate_with_their_arguments():
    names = {name for name in dir(Gate) if not name.startswith("_")} - {"dispatch", "follow", "supervise"}
    assert names == {name for name in dir(AsyncGate) if not name.startswith("_")}
    for name in names:
        assert inspect.signature(getattr(AsyncGate, name)) == inspect.signature(getattr(Gate, name))
    assert {name for name in names if not inspect.iscoroutinefunction(getattr(AsyncGate, name))} == {"open", "job"}


def test_a_foremans_loop(store):
    async def main(gate):
        with pytest.raises(NothingToStart):
            await gate.job().__aenter__()
        with pytest.raises(InputError, match="nobody"):
            await gate.start("nobody", wait=True)
        for task in "abc":
            await gate.admit(task, repository=REPOSITORY, brief=f"About {task}.")
        step = await gate.next()
        await gate.launch(step.dispatch)
        await gate.settle(step.dispatch, "applied")
        await gate.report(step.dispatch, verdict="pass", text="Done.")
        assert (await gate.start("b", timeout=0.01)).reason == "global_in_flight_limit"
        with pytest.raises(MustWait):
            await gate.job(timeout=0.01).__aenter__()
        await gate.close_task("a", outcome="merged")

        async with gate.job(close_on="exit") as job:
            assert (job.task, job.brief) == ("b", "About b.")
        assert (await gate.show("b")).state == "merged"
        async with gate.job() as job:
            assert not job.cancelled
            await gate.cancel(job.dispatch)
            assert job.cancelled
        assert (await gate.start("c")).exception == "cancelled"
        assert {event.actor for event in await gate.events()} == {"night shift"}
        assert await gate.check()

    run(store, main, actor="night shift")


def test_an_exception_in_the_block_uses_an_attempt_and_a_cancellation_does_not(store, clock):
    async def main(gate):
        await gate.admit("a", repository=REPOSITORY)
        with pytest.raises(OSError, match="No login"):
            async with gate.job():
                raise OSError("No login.")
        clock.advance(seconds=10)
        with pytest.raises(TimeoutError):  # noqa: PT012
            async with asyncio.timeout(None) as limit, gate.job() as job:
                assert "No login." in job.feedback
                limit.reschedule(0)
                await asyncio.Event().wait()
        clock.advance(seconds=20)
        async with gate.job() as job:
            assert job.attempt == 2

    run(store, main, clock=clock)


@pytest.mark.parametrize("how", ["start", "next", "job"])
def test_a_cancellation_at_any_await_leaves_nothing_reserved(store, gate, how):
    """It falls as the await begins, and again at the next ones; or once, when the result is there already."""
    names = (f"t-{number}" for number in count())

    async def is_cancelled(agate, point, late, again):
        name, got = next(names), []
        gate.admit(name, repository=REPOSITORY)
        gate.hold(reason="Not yet.")

        def on_suspension(number, future):
            if number == 2:
                gate.resume()
            if number == point and late:
                future.add_done_callback(lambda _: task.cancel())
            elif number == point or (again and point < number < point + 4):
                task.cancel()

        async def taking():
            await stepped(take(agate, how, name, got), on_suspension)

        await asyncio.wait([task := asyncio.create_task(taking())])
        assert task.cancelled() or (task.exception(), got) == (None, [name])
        assert await in_flight(agate) == len(got)
        if not got:
            gate.resume()
            with gate.job() as job:
                assert (job.task, job.attempt) == (name, 1)
        elif how != "job":
            gate.settle(gate.start(name).pending_intent, "applied")
        assert not gate.close_task(name, outcome="merged").in_flight
        return task.cancelled()

    async def main(agate):
        for late, again in [(False, True), (True, False)]:
            point = 0
            while await is_cancelled(agate, point, late, again):
                point += 1
            assert point >= 2
        assert gate.check()

    run(store, main)


@pytest.mark.parametrize("how", ["start", "next", "job"])
def test_a_cancellation_within_the_reserving_transaction_is_undone(store, how):
    armed, inside, go_on = threading.Event(), threading.Event(), threading.Event()

    def clock():
        if armed.is_set():
            inside.set()
            go_on.wait(30)
        return datetime.now(UTC)

    async def main(gate):
        await gate.admit("a", repository=REPOSITORY)
        armed.set()
        task = asyncio.create_task(take(gate, how, "a", got := []))
        await until(inside.is_set)
        for _ in range(3):
            task.cancel()
            await asyncio.sleep(0)
        assert not task.done()
        go_on.set()
        await asyncio.wait([task])

        assert (task.cancelled(), got, await in_flight(gate)) == (True, [], 0)
        assert [job.status for job in (await gate.show("a")).jobs] == ["not_sent"]
        async with gate.job() as job:
            assert (job.attempt, job.feedback) == (1, "")

    run(store, main, limits(1, task_queue={"max_attempts": 1}), clock=clock)


def test_200_waiters_share_one_bell_and_a_few_threads(store, gate):
    async def main(agate):
        before, got = threading.active_count(), []
        for task in range(10):
            await agate.admit(f"s-{task}", repository=REPOSITORY)
            await agate.hold(f"s-{task}", reason="Not yet.")
        waiters = [asyncio.create_task(take(agate, "start", f"s-{task}", got)) for task in range(10)]
        waiters += [asyncio.create_task(take(agate, how, None, got)) for how in ["job", "next"] * 95]
        await until(lambda: len(agate._waiters._alarms) == 200)

        assert [thread.name for thread in own_threads()].count("wipgate-bell") == 1
        # PostgreSQL has one more, for its listening connection.
        assert threading.active_count() <= before + THREADS_MAX + 2
        for task in "abc":
            gate.admit(task, repository=REPOSITORY)
            async with asyncio.timeout(RUNG_SECONDS):
                await until(lambda: task in got)  # noqa: B023
        assert (await agate.next(timeout=0.01)).reason == "operator_hold"

        for waiter in waiters:
            waiter.cancel()
        await asyncio.wait(waiters)
        assert (got, await in_flight(agate)) == (["a", "b", "c"], 3)
        await until(lambda: "wipgate-bell" not in [thread.name for thread in own_threads()])

    run(store, main, limits(5))


def test_a_trial_that_is_given_back_is_offered_again(store, clock):
    async def main(gate):
        await gate.admit("a", repository=REPOSITORY)
        with suppress(OSError):
            async with gate.job():
                raise OSError
        clock.advance(seconds=300)

        async def taking():
            cancel_late = lambda _, future: future.add_done_callback(lambda _: task.cancel())  # noqa: E731
            await stepped(take(gate, "job", "a", []), cancel_late)

        await asyncio.wait([task := asyncio.create_task(taking())])
        assert [job.status for job in (await gate.show("a")).jobs] == ["applied", "not_sent"]
        async with gate.job():
            pass
        assert not (await gate.status()).tasks.breakers

    run(store, main, limits(1, task_queue={"breaker_tasks": 1}), clock=clock)
