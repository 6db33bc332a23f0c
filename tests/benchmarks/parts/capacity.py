"""The capacity gate: its decision, the foreman's snapshot, the store, and the command line."""

import hashlib
import itertools
import json
import subprocess
import time
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import psutil
from harness import (
    absolute,
    copy_task,
    interleaved,
    peak_memory,
    relative,
    sqlite_floor,
    ten_times,
    timed_in_turns,
    with_bytecode,
)

from wipgate.adapters import Gate
from wipgate.adapters.foreman import read_snapshot, snapshot_from_state
from wipgate.policy import Snapshot, decide_capacity, parse_config, to_wire

from support import NOW, PYTHON, WIPGATE, limits

REPOSITORIES = [f"acme/service-{number}" for number in range(5)]
REPOSITORY = REPOSITORIES[0]

CYCLES = """
import sys
from wipgate.adapters import Gate
with Gate.open(sys.argv[1]) as gate:
    for task in (f"memory-{number}" for number in range(300)):
        gate.settle(gate.start(task, repository=sys.argv[2]).dispatch, "applied")
        gate.close_task(task, outcome="merged")
"""


def bench_decision(_):
    """`decide_capacity` refuses a task on all four limits and names the blockers. The floor dumps the ready wire form.

    Samples: 1,000 means of 20 calls.
    """
    backpressure = parse_config(limits(8, 3, repositories={"*": (2, 1)})).unwrap().backpressure

    def deciding(count):
        snapshot = Snapshot.of((f"task-{n}", REPOSITORIES[n % 5], n % 3 == 0) for n in range(count))
        decide = partial(decide_capacity, snapshot, backpressure, task="new", repository=REPOSITORY, now=NOW)
        assert len(decide().conditions) == 4
        return decide, partial(json.dumps, to_wire(decide()))

    few, few_floor, many, many_floor = interleaved(*deciding(10), *deciding(100_000), rounds=1000, batch=20)
    yield relative("One decision, 10 tasks in flight", few, "`json.dumps` of it", few_floor, at_most=1.5)
    yield relative("One decision, 100,000 in flight", many, "`json.dumps` of it", many_floor, at_most=1.5)
    yield relative("The same", many, "with 10", few, at_most=1.2)


def bench_snapshot(folder):
    """A 6.6 MB state with 15,000 assignments, 15,000 dispatches and five contracts. Half of its tasks are closed. It
    has only fields that wipgate reads. The state of 1,000 is counted ten times a sample.

    Samples: 11.
    """
    path, repositories = write_foreman_state(folder, 10_000)
    text = path.read_text()
    state = json.loads(text)
    small_path, small_repositories = write_foreman_state(folder, 1000)
    small_state = json.loads(small_path.read_text())
    count = partial(snapshot_from_state, state, repositories=repositories)
    count_small = partial(snapshot_from_state, small_state, repositories=small_repositories)
    assert count().unwrap() == read_snapshot(path)
    assert read_snapshot(path).counts().in_flight == 5000

    floor, parsed, small, whole = interleaved(
        partial(json.loads, text), count, ten_times(count_small), partial(read_snapshot, path), rounds=11
    )
    yield relative("Snapshot of 10,000 foreman tasks, already parsed", parsed, "`json.loads`", floor, at_most=3)
    yield relative("The same", parsed, "ten times that of 1,000", small, at_most=None)
    yield relative("The same from disk, with parsing and contracts", whole, "`json.loads`", floor, at_most=None)


def bench_cycle(folder):
    """`start`, `settle` and `close_task` on an open `Gate`. The floor is three one-row inserts in WAL mode with
    `synchronous=FULL`, on the same disk, after 1,200 writes. The closed tasks are renamed copies of a real one. Memory
    is the peak resident size of a new process that makes 300 cycles.

    Samples: 600, after 400 to warm up.
    """
    with (
        cycling(folder / "new") as fresh_cycle,
        cycling(folder / "old", closed=100_000) as old_cycle,
        sqlite_floor(folder, 3) as write,
    ):
        floor, fresh, old = interleaved(write, fresh_cycle, old_cycle, rounds=600)
    yield relative("Start, settle and close, 20 tasks open", fresh, "three durable transactions", floor, at_most=4)
    yield relative("The same with 100,000 closed tasks", old, "with none", fresh, at_most=1.2)
    yield peak_memory("Peak memory of a process that does so", folder, CYCLES, folder / "old", REPOSITORY)


def bench_start(folder):
    """`start` on an open `Gate`; untimed, its job is then settled as `not_sent`. The tasks in flight are renamed copies
    of real ones, in five repositories.

    Samples: 300.
    """
    with starting(folder / "few", 20) as few, starting(folder / "many", 10_000) as many:
        samples = timed_in_turns(*few, *many, rounds=300)
    yield relative("`start` with 10,000 in flight", samples[2], "with 20", samples[0], at_most=5)
    yield relative("The same, refused, with the names in its way", samples[3], "with 20", samples[1], at_most=5)


def bench_jobs(folder):
    """`start` and `settle` of a further round of one task. The floor does both for a new task.

    Samples: 5 means of 10 calls.
    """
    with occupied_gate(folder / "store", limit=1000, started=0) as gate:

        def job(task, number):
            step = gate.start(task, repository=REPOSITORY, role="developer", fix_round=number)
            gate.settle(step.dispatch, "applied")

        for number in range(1000):
            job("long", number)
        names, numbers = (f"task-{number}" for number in itertools.count()), itertools.count(1000)
        first, late = interleaved(lambda: job(next(names), 0), lambda: job("long", next(numbers)), rounds=5, batch=10)
    yield relative("Start and settle a job of a task that has had 1,000", late, "its first", first, at_most=None)


def bench_cold(folder):
    """A new process, on a store with 20 open tasks. The floor imports attrs, cattrs, returns.result, click and sqlite3.
    Both have their bytecode cached.

    Samples: 25.
    """
    occupied_gate(folder / "store", limit=21, started=20).close()
    run = partial(subprocess.run, env=with_bytecode(folder), stdout=subprocess.DEVNULL, check=True)
    calls = (
        partial(run, [WIPGATE, "capacity", "new", "--repo", REPOSITORY, "--store", folder / "store"]),
        partial(run, [PYTHON, "-c", "import attrs, cattrs, returns.result, click, sqlite3"]),
    )
    interleaved(*calls, rounds=1)
    work, floor = interleaved(*calls, rounds=25)
    yield relative("A cold `wipgate capacity`", work, "Python importing its libraries", floor, at_most=1.5)


def bench_wait(folder):
    """From just before `close_task` until the waiting process has printed its dispatch. Its CPU time is taken once,
    over 5 seconds in which the store does not change; that resolves 0.2 %.

    Samples: 10.
    """
    delays = []
    with occupied_gate(folder / "store", limit=1, started=1) as gate:
        for number in range(10):
            with waiting(f"open-{number + 1}", folder) as waiter:
                if number == 0:
                    share = share_of_a_core(waiter.pid, seconds=5)
                began = time.perf_counter()
                gate.close_task(f"open-{number}", outcome="merged")
                dispatch = waiter.stdout.readline().strip()
                delays.append(time.perf_counter() - began)
            gate.settle(dispatch, "applied")
    yield absolute("From a close until `start --wait` goes on", delays, at_most=0.1)
    yield absolute("Its share of a core while it waits", [share], at_most=0.02, show=lambda n: f"{100 * n:.1f} %")


def write_foreman_state(folder, count):
    """Every task was developed and every second reviewed and closed. It has only the fields that wipgate reads."""
    contracts = {}
    for number, repository in enumerate(REPOSITORIES):
        data = json.dumps({"repository": {"github": repository}}).encode()
        (folder / f"contract-{number}.json").write_bytes(data)
        contracts[repository] = {"path": f"contract-{number}.json", "sha256": hashlib.sha256(data).hexdigest()}
    repositories = {f"task-{number}": REPOSITORIES[number % 5] for number in range(count)}
    times = ((NOW + timedelta(seconds=second)).isoformat() for second in itertools.count())
    assignments, dispatches, events, entries = [], [], [], {}
    for number, (task, repository) in enumerate(repositories.items()):
        closed = number % 2 == 0
        jobs = {role: f"{task}-{role}" for role in (("developer", "reviewer") if closed else ("developer",))}
        for role, id in jobs.items():
            job = {"task": task, "role": role, "status": "applied", "fix_round": 0}
            assignments.append(job | {"at": next(times)})
            dispatches.append(job | {"id": id})
        if closed:
            events.append({"kind": "task_closed", "task": task, "at": next(times)})
        progression = {"schema_version": 2, "phase": "complete" if closed else "implement", "round": 0, "jobs": jobs}
        entries[task] = {"authority": {"contract": contracts[repository]}, "progression": progression}
    recovery = {"schema_version": 19, "dispatches": dispatches, "events": events, "tasks": entries}
    path = folder / f"state-{count}.json"
    path.write_text(json.dumps({"schema_version": 11, "assignments": assignments, "recovery": recovery}))
    return path, repositories


def occupied_gate(store, *, limit, started):
    gate = Gate.open(store)
    gate.configure(limits(limit, limit, repositories={"*": (limit, limit)}))
    for number in range(started):
        gate.settle(gate.start(f"open-{number}", repository=REPOSITORIES[number % 5]).dispatch, "applied")
    return gate


@contextmanager
def cycling(store, *, closed=0):
    """A call that takes one new task through a store with 20 open ones, once the store's log has its full size."""
    names = (f"task-{number}" for number in itertools.count())
    with occupied_gate(store, limit=21, started=20) as gate:

        def cycle():
            task = next(names)
            gate.settle(gate.start(task, repository=REPOSITORY).dispatch, "applied")
            gate.close_task(task, outcome="merged")

        cycle()
        copy_task(store, "task-0", closed)
        interleaved(cycle, rounds=400)
        yield cycle


@contextmanager
def starting(store, in_flight):
    """The seconds of each start that goes ahead, and of each that a repository's limit refuses."""
    with Gate.open(store) as gate:
        gate.configure(limits(in_flight + 1, in_flight + 1, repositories={"acme/full": (1, 1)}))
        for task, repository in ("the-last", "acme/full"), *((f"open-{each}", each) for each in REPOSITORIES):
            gate.settle(gate.start(task, repository=repository).dispatch, "applied")
        for repository in REPOSITORIES:
            copy_task(store, f"open-{repository}", in_flight // len(REPOSITORIES) - 1 - (repository == REPOSITORY))

        def starts(repository):
            for task in (f"{repository}-{number}" for number in itertools.count()):
                began = time.perf_counter()
                step = gate.start(task, repository=repository)
                taken = time.perf_counter() - began
                assert bool(step) == (repository == REPOSITORY)
                if step:
                    gate.settle(step.dispatch, "not_sent")
                yield taken

        yield starts(REPOSITORY), starts("acme/full")


@contextmanager
def waiting(task, folder):
    """A `wipgate start --wait` that has gone to sleep."""
    command = [WIPGATE, "start", task, "--repo", REPOSITORY, "--wait", "--store", folder / "store"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=with_bytecode(folder)) as waiter:
        try:
            assert "must wait" in (said := waiter.stderr.readline()), said
            time.sleep(0.2)  # It says so just before it begins to listen.
            yield waiter
            assert waiter.wait(30) == 0
        finally:
            waiter.kill()


def share_of_a_core(pid, *, seconds):
    process = psutil.Process(pid)
    return process.cpu_percent(interval=seconds) / 100
