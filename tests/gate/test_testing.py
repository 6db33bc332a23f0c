"""`wipgate.adapters.testing`, as a user's tests use it."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings

from wipgate.adapters import AsyncGate, Gate
from wipgate.adapters.testing import Clock, limits, snapshots, temporary_gate
from wipgate.policy import CapacityReason, decide_capacity

from support import NOW, PYTHON, run

ONE_KIND = {"schema_version": 9, "worker_kinds": [{"name": "swift"}]}


def fail(gate):
    with suppress(OSError), gate.job():
        raise OSError


def hold(gate):
    gate.hold(reason="Release.", until=timedelta(hours=8))


def spend_quota(gate):
    gate.quota("swift", remaining=0)


@pytest.mark.parametrize(
    ("obstruct", "queue", "reason", "seconds"),
    [
        (hold, {}, "operator_hold", 8 * 3600),
        (fail, {}, "retry_delay", 10),
        (fail, {"breaker_tasks": 1}, "worker_kind_failing", 300),
        (spend_quota, {}, "quota_exhausted", 900),
    ],
)
def test_the_clock_ends_what_time_ends(store, clock, obstruct, queue, reason, seconds):
    with Gate.open(store, clock=clock) as gate:
        gate.configure(ONE_KIND | {"task_queue": queue})
        gate.admit("a", repository="acme/api")
        obstruct(gate)
        clock.advance(seconds=seconds - 1)
        assert gate.next().reason == reason
        clock.advance(seconds=2)
        assert gate.next()


def test_advancing_wakes_a_waiter(clock):
    async def main(gate):
        async with gate:
            waiter = asyncio.create_task(gate.next(wait=True))
            assert not (await asyncio.wait([waiter], timeout=0.1))[0]
            clock.advance(hours=8)
            # By itself it would look again after 2 seconds.
            assert (await asyncio.wait_for(waiter, 1.5)).task == "a"

    with temporary_gate(clock=clock) as gate:
        gate.admit("a", repository="acme/api")
        hold(gate)
        asyncio.run(main(AsyncGate(gate)))


def test_a_temporary_gate_leaves_nothing_and_its_clock_goes_on(folder, clock):
    with temporary_gate(clock=clock) as gate, temporary_gate() as other:
        assert gate.start("a", repository="acme/api")
        assert other.status().tasks.global_.counts.in_flight == 0
        home = Path(gate._store.location)
    clock.advance(days=1)
    assert (home.exists(), folder.exists(), clock()) == (False, False, NOW + timedelta(days=1))


def test_a_clock_needs_a_zone_and_takes_no_notice_of_summer_time():
    with pytest.raises(ValueError, match="zone"):
        Clock(NOW.replace(tzinfo=None))
    clock = Clock(start := datetime(2027, 3, 28, 1, 30, tzinfo=ZoneInfo("Europe/Berlin")))
    clock.advance(hours=2)
    assert clock().timestamp() - start.timestamp() == 7200


def test_the_strategies_reach_each_reason():
    reached = set()

    @settings(max_examples=200)
    @given(limits(), snapshots())
    def draw(config, snapshot):
        for task, repository in product(["t-1", "new"], ["acme/api", "acme/web", "acme/ops"]):
            decision = decide_capacity(snapshot, config.backpressure, task=task, repository=repository, now=NOW)
            reached.update([decision.reason, *decision.conditions])

    draw()
    assert set(CapacityReason) - reached == {"explicit_capacity_exception"}


def test_only_the_strategies_import_hypothesis():
    code = "import sys, wipgate.adapters.testing as t\nwith t.temporary_gate(): print('hypothesis' in sys.modules)"
    assert run(PYTHON, "-c", code)[:2] == (0, "False\n")
