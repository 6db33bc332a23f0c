"""Many who wait at once: for a task's slot, and in a pool."""

import asyncio
import itertools
import resource
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import psutil
from harness import absolute, interleaved, relative, sized, with_bytecode

from wipgate.adapters import Gate, Pools

from support import PYTHON, limits
from support.pools import until

FULL, FREE = "acme/full", "acme/free"

# Each waiter is a process. They are forked, since 200 Pythons would take a minute to start.
WAITERS = """
import gc, os, sys, time
from wipgate.adapters import Gate
store, repository, count = sys.argv[1:]
with Gate.open(store) as gate:
    gate.start("waiter-0", repository=repository)
gc.freeze()
for number in range(int(count)):
    if not os.fork():
        with Gate.open(store) as gate:
            gate.settle(gate.start(f"waiter-{number}", repository=repository, wait=True).dispatch, "applied")
        os.write(1, b"%d\\n" % number)
        os._exit(0)
    while len(os.listdir(f"{store}/bells")) <= number:
        time.sleep(0.001)
sys.stdin.read()
"""


@contextmanager
def crowd(folder, count):
    """A gate whose one slot for `FULL` is taken, the processes that wait for it, and what they print as they get it."""
    (folder / "store/bells").mkdir(parents=True, exist_ok=True)
    with Gate.open(folder / "store") as gate, ExitStack() as stack:
        gate.configure(limits(10, 10, repositories={FULL: (1, 1)}))
        gate.settle(gate.start("holder", repository=FULL).dispatch, "applied")
        command, pipe = [PYTHON, "-c", WAITERS, folder / "store", FULL, str(count)], subprocess.PIPE
        parent = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, env=with_bytecode(folder)))
        stack.callback(lambda: [each.kill() for each in psutil.Process(parent.pid).children()])
        until(lambda: len(list((folder / "store/bells").iterdir())) == count, seconds=120)
        yield gate, psutil.Process(parent.pid).children(), parent.stdout


def cpu_seconds(processes):
    """From the scheduler's own count, which is exact. It needs Linux."""
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


def bench_beside(folder):
    """Each waiter is a process in `start(wait=True)`, for a full repository. The cycles are in another, and their CPU
    time includes the waiters'. The idle share is taken over 20 seconds. Then the one slot goes to all in turn.

    Samples: 15 means of 200 cycles.
    """
    names, count = (f"task-{number}" for number in itertools.count()), sized(200)

    def cpu_of_a_cycle(gate, waiters):
        began = time.process_time() + cpu_seconds(waiters)
        for task in itertools.islice(names, 200):
            gate.settle(gate.start(task, repository=FREE).dispatch, "applied")
            gate.close_task(task, outcome="merged")
        return (time.process_time() + cpu_seconds(waiters) - began) / 200

    with crowd(folder / "none", 0) as (quiet, _, _), crowd(folder / "many", count) as (gate, waiters, started):
        # The first to come did not yet know that they were a crowd.
        time.sleep(10)
        idle = cpu_seconds(waiters)
        time.sleep(20)
        idle = (cpu_seconds(waiters) - idle) / 20
        alone, beside = zip(
            *((cpu_of_a_cycle(quiet, []), cpu_of_a_cycle(gate, waiters)) for _ in range(15)), strict=True
        )
        order, task = [], "holder"
        for _ in waiters:
            gate.close_task(task, outcome="merged")
            order.append(int(started.readline()))
            task = f"waiter-{order[-1]}"
    overtaken = max(sum(other > number for other in order[:place]) for place, number in enumerate(order))
    yield relative(
        f"CPU time of a cycle and of {count} waiters that it cannot help", beside, "with none", alone, at_most=2
    )
    yield absolute(
        f"The share of a core of {count} idle waiters", [idle], at_most=0.2, show=lambda n: f"{100 * n:.1f} %"
    )
    yield absolute("The most that one of them is overtaken, as all get the slot", [overtaken], at_most=5, show=str)


def bench_drain(folder):
    """Coroutines of one process queue for a pool's one slot, and each gives it back at once.

    Samples: 5.
    """
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    async def run():
        async with pools.slot("ci", repository=FREE):
            pass

    async def drain(count):
        async with pools.slot("ci", repository=FREE):
            runs = asyncio.gather(*(run() for _ in range(count)))
            await asyncio.sleep(0)
        await runs

    with Pools.open(folder / "store") as pools:
        few, many = interleaved(*(partial(lambda n: asyncio.run(drain(n)), sized(n)) for n in (200, 800)), rounds=5)
    yield relative(f"{sized(800)} `async` waiters join a pool and drain", many, str(sized(200)), few, at_most=5)
