"""Which writes may run at once. One is held open, and the server says whether the other waits."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._store import tasks
from wipgate.adapters._store.protocol import OneTask
from wipgate.policy.tasks import hold

from support import limits
from support.pools import until

CALLS = {
    "close a": lambda gate, _: gate.close_task("a", outcome="merged"),
    "close b": lambda gate, _: gate.close_task("b", outcome="merged"),
    "drop d": lambda gate, job: gate.settle(job, "not_sent"),
    "send d": lambda gate, job: gate.settle(job, "applied"),
    "start c": lambda gate, _: gate.start("c", repository="acme/api"),
    "record a": lambda gate, _: gate.record("a", role="reviewer"),
    "record b": lambda gate, _: gate.record("b", role="reviewer"),
    "configure": lambda gate, _: gate.configure(limits(9, 9)),
}
OPEN = {
    "the whole store": None,
    "a": OneTask(tasks.by_name("a")),
    "a, winding down": OneTask(tasks.by_name("a"), winding_down=True),
}
OVERLAPPING = {
    *(("a", call) for call in ("close b", "send d")),
    *(("a, winding down", call) for call in ("close b", "drop d", "send d", "start c", "record b")),
}


@contextmanager
def holding_a(gate, only):
    with gate._store.write(only=only) as transaction:
        before = tasks.find(transaction, "a")
        yield
        tasks.put(transaction, before, hold(before, reason="Paused.", now=transaction.now()).unwrap())


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("open", OPEN)
def test_only_winding_down_another_task_overlaps_and_no_change_is_lost(postgres, open, call):
    location = postgres.new_store()
    with Gate.open(location) as first, Gate.open(location) as second, ThreadPoolExecutor() as threads:
        first.configure(limits(5, 5))
        for name in "ab":
            first.settle(first.start(name, repository="acme/api").dispatch, "applied")
        job = first.start("d", repository="acme/api").dispatch
        with holding_a(first, OPEN[open]):
            other = threads.submit(CALLS[call], second, job)
            until(lambda: other.done() or postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            assert other.done() == ((open, call) in OVERLAPPING)
        assert other.result()
        with first._store.read() as transaction:
            task = tasks.find(transaction, "a")
        assert (task.hold.reason, bool(task.closures), bool(task.work)) == (
            "Paused.",
            call == "close a",
            call == "record a",
        )
        assert first.check().problems == ()
