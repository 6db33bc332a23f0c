"""The queue: what `next` costs as the backlog grows, and what `work` adds to its commands."""

import itertools
import os
import subprocess
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial

from attrs import evolve
from harness import absolute, interleaved, relative, sized, sqlite_floor, timed_in_turns, with_bytecode

from wipgate.adapters import Gate
from wipgate.adapters._store import tasks
from wipgate.adapters._store.location import open_store

from support import WIPGATE, limits

ROUNDS = 150
JOBS = 8
# It says that it runs, and ends when it is told to.
AGENT = ["sh", "-c", 'echo "$WIPGATE_TASK" > "$0/spawned"; read line < "$0/end"']


def bench_next(folder):
    """`next` on an open `Gate`. Untimed, its task is then closed and another admitted, so the backlog keeps its size.
    The floor `start` names tasks of an equal backlog.

    Samples: 150, after 150 to warm up.
    """
    count = sized(100_000)
    with (
        backlog(folder / "few", 100, repositories=10) as few,
        backlog(folder / "named", 100, repositories=10) as named,
        backlog(folder / "many", count, repositories=200) as many,
    ):
        names = itertools.chain((f"waiting-{n}" for n in range(100)), (f"refill-{n}" for n in itertools.count()))
        turns = taking(few, few.next), taking(named, lambda: named.start(next(names))), taking(many, many.next)
        small, start, large = timed_in_turns(*turns, rounds=ROUNDS)
    yield relative(f"`next`, {count:,} tasks waiting in 200 repositories", large, "100 in 10", small, at_most=3)
    yield relative("`next`, 100 waiting", small, "`start` of a named task", start, at_most=2)


def bench_full(folder):
    """`next` while the one slot is taken, so that it must wait.

    Samples: 150.
    """
    with (
        backlog(folder / "few", 100, repositories=10, room=1) as few,
        backlog(folder / "many", 2000, repositories=200, room=1) as many,
    ):
        for gate in (few, many):
            assert gate.next()
            assert gate.next().must_wait
        floor, work = interleaved(few.next, many.next, rounds=ROUNDS)
    yield relative("`next` at a full gate, 2,000 waiting in 200 repositories", work, "100 in 10", floor, at_most=None)


def bench_blocked(folder):
    """100 tasks that can go, behind tasks of a higher priority in the same ten repositories. The dependent ones all
    come after one held task.

    Samples: as `next`.
    """
    count = sized(10_000)
    with (
        backlog(folder / "clear", 100, repositories=10) as clear,
        backlog(folder / "held", 100, repositories=10) as held,
        backlog(folder / "timed", 100, repositories=10) as timed,
        backlog(folder / "dependent", 100, repositories=10) as dependent,
    ):
        for gate, until in ((held, None), (timed, timedelta(days=1))):
            gate.admit("ahead", repository=repository(0), priority=9)
            gate.hold("ahead", reason="not yet", until=until)
        dependent.admit("first", repository=repository(0))
        dependent.hold("first", reason="not yet")
        dependent.admit("ahead", repository=repository(0), priority=9, after=["first"])
        for name in ("held", "timed", "dependent"):
            spread(folder / name, "ahead", count - 1, repositories=10)
        turns = [taking(gate, gate.next) for gate in (clear, held, timed, dependent)]
        floor, *behind = timed_in_turns(*turns, rounds=ROUNDS)
    for sort, samples in zip(("held tasks", "tasks held for a day", "dependent tasks"), behind, strict=True):
        yield relative(f"`next`, behind {count:,} {sort}", samples, "behind none", floor, at_most=5)


def bench_spawn(folder):
    """A sleeping `work --jobs 1`. From just before a job's shell is told to exit, or before the `close_task` that frees
    the only slot, until the next job's shell has written to a FIFO.

    Samples: 50.
    """
    with working(folder / "end", room=100) as (_, spawned, end):
        after_end = [until_spawn(end, spawned) for _ in range(50)]
    with working(folder / "close", room=1) as (gate, spawned, end):
        after_close = []
        for number in range(50):
            end()
            after_close.append(until_spawn(partial(gate.close_task, f"waiting-{number}", outcome="merged"), spawned))
    yield absolute("From a job's end to the next spawn under `work`", after_end, at_most=0.02)
    yield absolute("From a `close` to the next spawn", after_close, at_most=0.02)


def bench_work(folder):
    """A whole `work --jobs 8 --close-on exit --until-idle -- true`, with Python's start. The floor is `parallel -j8
    --joblog`, which must be installed, and for the first row also four of the inserts of `cycle` for each job.

    Samples: 3.
    """
    run = partial(subprocess.run, env=with_bytecode(folder), stdout=subprocess.DEVNULL, check=True)
    command = [WIPGATE, "work", "--jobs", str(JOBS), "--close-on", "exit", "--until-idle", "--store"]
    backlog(folder / "warm", 1, repositories=1).close()
    run([*command, folder / "warm", "--", "true"])

    def compared(count, floor_is, then=lambda: None):
        unused = iter(stores := [folder / f"store-{count}-{number}" for number in range(3)])
        for store in stores:
            backlog(store, count, repositories=10).close()

        def parallel():
            run(["parallel", "--will-cite", f"-j{JOBS}", "--joblog", folder / "joblog", "true"], input=b"job\n" * count)
            then()

        floor, work = interleaved(parallel, lambda: run([*command, next(unused), "--", "true"]), rounds=len(stores))
        for store in stores:
            with Gate.open(store) as gate:
                assert gate.ready().pagination.total == 0
        return relative(f"{count:,} jobs of `true` through `work --jobs {JOBS}`", work, floor_is, floor, at_most=2)

    with sqlite_floor(folder, 4 * sized(2000)) as write:
        yield compared(sized(2000), "GNU `parallel`, and four durable transactions a job", write)
    yield compared(sized(500), "GNU `parallel` alone")


def repository(number):
    return f"acme/service-{number}"


def backlog(store, count, *, repositories, room=100):
    gate = Gate.open(store)
    gate.configure(limits(room, room, repositories={"*": (room, room)}))
    gate.admit("waiting-0", repository=repository(0))
    spread(store, "waiting-0", count - 1, repositories=repositories)
    return gate


def spread(store, name, copies, *, repositories):
    """Copies of a task that has not started, numbered from 1 and dealt out to the repositories in turn."""
    with closing(open_store(store, None)) as opened, opened.write() as transaction:
        task, stem = tasks.find(transaction, name), name.removesuffix("-0")
        for number in range(1, copies + 1):
            place = {"repository": repository(number % repositories), "arrival": task.arrival + number}
            tasks.put(transaction, None, evolve(task, name=f"{stem}-{number}", **place))


def taking(gate, take):
    """For ever: time one reservation, then close its task and admit another, so that the backlog keeps its size."""
    for number in itertools.count():
        began = time.perf_counter()
        step = take()
        yield time.perf_counter() - began
        assert not step.task.startswith("ahead")
        gate.settle(step.dispatch, "applied")
        closed = gate.close_task(step.task, outcome="merged")
        gate.admit(f"refill-{number}", repository=closed.repository)


@contextmanager
def working(folder, *, room):
    """A `work` whose first job runs. It gives a gate, a call that awaits a spawn, and one that ends the job."""
    folder.mkdir()
    for name in ("spawned", "end"):
        os.mkfifo(folder / name)
    command = [WIPGATE, "work", "--store", folder / "store", "--", *AGENT, folder]
    spawned, end = (folder / "spawned").read_text, partial((folder / "end").write_text, "\n")
    with (
        backlog(folder / "store", 51, repositories=1, room=room) as gate,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, env=with_bytecode(folder.parent)) as work,
    ):
        try:
            spawned()
            yield gate, spawned, end
            end()
        finally:
            work.terminate()


def until_spawn(cause, spawned):
    time.sleep(0.1)  # So that `work` has gone to sleep.
    began = time.perf_counter()
    cause()
    spawned()
    return time.perf_counter() - began
