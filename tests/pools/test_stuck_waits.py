"""Waits that would never end, or would harm others."""

import asyncio
import json
import os
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from wipgate.adapters import InputError

from support import PYTHON, WIPGATE, run
from support.pools import states, until

CI = f"{WIPGATE} run --pool ci --repo acme/api"
IN_LIBRARY = "from wipgate.adapters import Pools; Pools.open().slot('ci', repository='acme/api').__enter__()"

CROWD = """
import asyncio, json, resource
from wipgate.adapters import Pools, StoreError

async def wait(pools):
    try:
        async with pools.slot("ci", repository="acme/api"):
            return "ran"
    except StoreError as error:
        return str(error)

async def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
    with Pools.open() as pools:
        async with pools.slot("ci", repository="acme/api"):
            waiters = [asyncio.create_task(wait(pools)) for _ in range(100)]
            await waiters[-1]
        print(json.dumps(await asyncio.gather(*waiters)))

asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("slots", "inner"),
    [
        (1, CI),
        (2, f"{CI} --lane main"),
        (2, f"{CI} --weight 2"),
        (1, f'env -i WIPGATE_STORE="$WIPGATE_STORE" {CI}'),
        (1, f"{WIPGATE} run --pool review --repo acme/api -- {CI}"),
    ],
    ids=["one slot", "same lane", "too heavy", "no environment", "through another pool"],
)
@pytest.mark.sqlite_only
def test_a_run_that_would_wait_for_its_ancestor_is_refused(gate, store, start, slots, inner):
    gate.configure({"executor": {"maxConcurrent": slots}})
    status, said = start.ci("--lane", "main", script=f"{inner} -- true").ends()
    assert (status, "within r-1" in said, states(store)[-1]) == (2, True, "refused")


def test_a_slot_that_would_wait_for_its_ancestor_is_refused(start):
    outer = start.ci(script=shlex.join([str(PYTHON), "-c", IN_LIBRARY])).process
    assert (outer.wait(30), "within r-1" in outer.stderr.read()) == (1, True)


@pytest.mark.sqlite_only
def test_a_nested_run_with_a_timeout_gives_up_at_once(store, start):
    status, said = start.ci(script=f"{CI} --timeout 600 -- true").ends()
    assert (status, "within r-1" in said, states(store)) == (75, True, ["failed", "gave_up"])


@pytest.mark.sqlite_only
def test_a_nested_run_waits_for_others_but_not_behind_one_that_needs_its_ancestors_slot(gate, pools, store, start):
    gate.configure({"executor": {"maxConcurrent": 2}})
    outer = start.ci(script=f'echo "$WIPGATE_RUN $$"; while read -r _; do {CI} -- true || exit; done').runs()
    with pools.slot("ci", repository="acme/api"):
        print(file=outer.process.stdin, flush=True)
        outer.waits("global_pool_limit")
    until(lambda: states(store) == ["running", "succeeded", "succeeded"])
    heavy = start.ci("--weight", 2).waits("global_pool_limit")
    print(file=outer.process.stdin, flush=True)
    assert outer.ends()[0] == 2
    heavy.runs()


def test_a_slot_within_the_block_that_fills_its_pool_is_refused(pools, store):
    def inner():
        with pools.slot("ci", repository="acme/web"):
            pass

    with pools.slot("ci", repository="acme/api"), pytest.raises(InputError, match="within r-1") as refusal:
        inner()
    inner()
    assert (refusal.value.code, states(store)) == ("nested_run", ["succeeded", "refused", "succeeded"])


def test_a_task_is_refused_its_own_slot_but_another_task_waits_for_it(pools, store):
    async def inner():
        async with pools.slot("ci", repository="acme/web"):
            pass

    async def outer():
        async with pools.slot("ci", repository="acme/api"):
            other = asyncio.create_task(inner())
            await asyncio.to_thread(until, lambda: "waiting" in states(store))
            with pytest.raises(InputError, match="within r-1"):
                await inner()
        await other

    asyncio.run(outer())
    assert states(store) == ["succeeded", "succeeded", "refused"]


def test_a_thread_may_wait_for_a_slot_that_it_handed_to_another(pools, store):
    with ThreadPoolExecutor() as threads, ExitStack() as handed:
        handed.enter_context(pools.slot("ci", repository="acme/api"))
        threads.submit(lambda: (until(lambda: "waiting" in states(store)), handed.close()))
        with pools.slot("ci", repository="acme/api"):
            assert states(store) == ["succeeded", "running"]


def test_a_stopped_waiter_that_got_the_slot_can_be_cancelled(pools, store, start):
    with pools.slot("ci", repository="acme/api"):
        waiter = start.ci().waits("global_pool_limit")
        waiter.process.send_signal(signal.SIGSTOP)
        os.waitpid(waiter.process.pid, os.WUNTRACED)
    assert pools.cancel(waiter.id).outcome == "cancelled"
    with pools.slot("ci", repository="acme/api", timeout=0):
        waiter.process.send_signal(signal.SIGCONT)
        assert (waiter.ends()[0], waiter.process.stdout.read()) == (1, "")


def test_a_holder_that_once_waited_is_only_asked_to_end(pools, store, start):
    first = start.ci().runs()
    with ThreadPoolExecutor() as threads:
        threads.submit(lambda: (until(lambda: "waiting" in states(store)), first.finish()))
        with pools.slot("ci", repository="acme/api", timeout=30) as slot:
            assert (pools.cancel(slot.id).outcome, slot.cancelled) == (None, True)


@pytest.mark.sqlite_only
def test_only_newcomers_fail_when_descriptors_run_out(store):
    ran = run(PYTHON, "-c", CROWD)
    assert (ran.status, ran.err) == (0, "")
    served = (ends := json.loads(ran.out)).count("ran")
    assert served >= 15
    assert all("ulimit -n" in end for end in ends if end != "ran")
    assert states(store) == ["succeeded"] * (served + 1)
