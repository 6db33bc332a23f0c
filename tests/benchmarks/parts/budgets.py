"""A start under budgets, with many jobs in their windows."""

from contextlib import closing, contextmanager
from datetime import timedelta
from itertools import count
from time import perf_counter

from attrs import evolve
from harness import relative, sized, timed_in_turns

from wipgate.adapters import Gate
from wipgate.adapters._store import tasks
from wipgate.adapters._store.location import open_store
from wipgate.adapters.testing import Clock

from support import NOW, limits

FIVE = [
    {"starts": 10**6, "per": "24h"},
    {"jobs": 100, "role": "developer"},
    {"cost": 10**6, "per": "24h", "estimate": 2},
    {"cost": 10**6, "per": "24h", "estimate": 2, "repository": "*"},
    {"tokens": 10**12, "per": "24h", "estimate": 500_000, "worker_kind": "swift"},
]
KINDS = [{"name": "swift"}, {"name": "steady"}]


@contextmanager
def starts(folder, budgets, jobs):
    """The seconds of each start. A day holds so many jobs, so each start sees the oldest leave its windows."""
    clock = Clock(NOW)

    def cycles(gate):
        for number in count():
            clock.advance(days=1 / jobs)
            began = perf_counter()
            step = gate.start(f"t-{number}", repository=place(number))
            taken = perf_counter() - began
            gate.settle(step.dispatch, "applied")
            gate.close_task(step.task, outcome="merged")
            yield taken

    with Gate.open(folder, clock=clock) as gate:
        gate.configure(limits(100, 100, worker_kinds=KINDS))
        next(timed := cycles(gate))
        spread_over_a_day(folder, "t-0", jobs)
        gate.configure(limits(100, 100, worker_kinds=KINDS, task_budgets=budgets))
        assert not budgets or gate.status().budgets[0].used >= jobs
        yield timed


def spread_over_a_day(folder, name, copies):
    with closing(open_store(folder, None)) as store, store.write() as transaction:
        task = tasks.find(transaction, name)
        for number in range(copies):
            back = timedelta(days=number / copies)
            jobs = tuple(evolve(job, id=f"d-{number}", at=job.at - back) for job in task.dispatches)
            closures = tuple(evolve(each, at=each.at - back) for each in task.closures)
            copy = evolve(task, name=f"old-{number}", repository=place(number), dispatches=jobs, closures=closures)
            tasks.put(transaction, None, copy)


def place(number):
    return f"acme/r{number % 20}"


def bench_budgets(folder):
    """`start` on an open `Gate`, under a budget each of starts, jobs, cost, cost for each repository, and tokens. Both
    stores have 10,000 closed copies of a real task, spread over a day and 20 repositories. The clock moves so that an
    old job leaves the windows at each start.

    Samples: 300, after 300 to warm up.
    """
    jobs = sized(10_000)
    with starts(folder / "free", [], jobs) as free, starts(folder / "limited", FIVE, jobs) as limited:
        floor, work = timed_in_turns(free, limited, rounds=300)
    yield relative(
        f"`start` under five budgets, {jobs:,} jobs in their windows", work, "with no budget", floor, at_most=5
    )
