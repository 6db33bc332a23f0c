"""The pools: taking a slot, handing it over, and waiting for it. Only the `bench_` functions assume a folder."""

import subprocess
import time
from contextlib import ExitStack, closing, contextmanager

import psutil
from harness import absolute, interleaved, relative, sqlite_floor

from wipgate.adapters import Gate, Pools
from wipgate.adapters._store import runs
from wipgate.adapters._store.location import open_store
from wipgate.policy._pools.lifecycle import Changes, End, Entry
from wipgate.policy._pools.outcomes import RunOutcome

from support import PYTHON, WIPGATE

REPOSITORY = "acme/api"
SETTLE_SECONDS = 0.02  # A waiter is in the queue just before it goes to sleep.
THREADS_A_PROCESS = 50

# One line of input makes it queue, and the next makes it release. It prints when it got the slot and when it began
# to give it back, by a clock that all processes share.
RUNNER = """
import sys, time
from wipgate.adapters import Pools
with Pools.open(sys.argv[1]) as pools:
    with pools.slot("review", repository=sys.argv[2]):
        print(time.monotonic(), flush=True)
    while sys.stdin.readline():
        with pools.slot("ci", repository=sys.argv[2]):
            print(time.monotonic(), flush=True)
            sys.stdin.readline()
            began = time.monotonic()
        print(began, flush=True)
"""

CROWD = """
import sys, threading
from wipgate.adapters import Pools
def wait():
    with pools.slot("ci", repository=sys.argv[2]):
        threading.Event().wait()
pools = Pools.open(sys.argv[1])
for _ in range(int(sys.argv[3])):
    threading.Thread(target=wait, daemon=True).start()
sys.stdin.read()
"""


def bench_slot(folder):
    """An empty `with pools.slot(...)` block on an open `Pools`. The floor is two of the inserts of `cycle`.

    Samples: 1,000, after 600 to warm up.
    """
    with taking_slots(folder / "store") as take, sqlite_floor(folder, 2) as write:
        floor, taken = interleaved(write, take, rounds=1000)
    yield relative("Take and release a pool slot", taken, "two durable transactions", floor, at_most=1.5)


def bench_handover(folder):
    """Two processes pass one slot back and forth: from just before the holder leaves its block until the waiter is
    inside its own. The finished runs are written straight to the table.

    Samples: 100.
    """
    add_finished_runs(folder / "old", 100_000)
    with handing_over(folder / "new") as fresh_turn, handing_over(folder / "old") as old_turn:
        fresh, old = zip(*((fresh_turn(), old_turn()) for _ in range(100)), strict=True)
    yield absolute("Hand a slot to one waiting process", fresh, at_most=0.005)
    yield relative("The same with 100,000 finished runs", old, "with none", fresh, at_most=4)


def bench_queue(folder):
    """The same between processes at the head of a queue, with 500 more waiters behind them: 50 threads in each of ten
    processes. The floor is taken before and after, not in turns, so that it bears none of their load. Their CPU time is
    taken over 6 seconds.

    Samples: 25, and 50 with one waiter.
    """
    # Not in turns: the crowd's own load is part of its cost, and must not fall on the floor too.
    with handing_over(folder / "short") as turn:
        alone = [turn() for _ in range(25)]
        crowded, share = hand_overs_in_a_crowd(folder / "long", waiters=500, rounds=25)
        alone += [turn() for _ in range(25)]
    yield relative("A hand-over with 500 waiters", crowded, "with one", alone, at_most=4)
    yield share_row("The share of a core of each of them", share)


def bench_killed(folder):
    """From just before the signal until the waiter is inside its block.

    Samples: 20.
    """
    yield absolute("A hand-over after SIGKILL of the holder", hand_overs_by_death(folder / "store", 20), at_most=0.05)


def bench_idle(folder):
    """The CPU time of a `wipgate run` behind one holder, over 6 seconds; that resolves 0.2 %.

    Samples: 1.
    """
    yield share_row("The share of a core of a waiting `wipgate run`", share_of_a_waiter(folder / "store"))


def share_row(work, share):
    return absolute(work, [share], at_most=0.02, show=lambda n: f"{100 * n:.2f} %")


@contextmanager
def taking_slots(location):
    """A call that takes a free slot and releases it, once the store's log has its full size."""
    configure(location)
    with Pools.open(location) as pools:

        def take():
            with pools.slot("ci", repository=REPOSITORY, lane="main"):
                pass

        interleaved(take, rounds=600)
        yield take


@contextmanager
def handing_over(location):
    """A call that passes the slot from one process to the only other, and gives the seconds that took."""
    with relay(location) as line:
        line.join(line.new_runner())
        spare = line.new_runner()

        def turn():
            nonlocal spare
            line.join(spare)
            spare = line.runners[0]
            return line.hand_over()

        yield turn


def hand_overs_by_death(location, rounds):
    with relay(location) as line:
        line.join(line.new_runner())
        delays = []
        for _ in range(rounds):
            line.join(line.new_runner())
            delays.append(line.hand_over(kill=True))
        return delays


def hand_overs_in_a_crowd(location, *, waiters, rounds):
    """The seconds of each hand-over ahead of so many waiters, and the share of a core that one of those uses."""
    with relay(location) as line:
        for _ in range(rounds + 1):
            line.join(line.new_runner())
        sizes = [min(THREADS_A_PROCESS, waiters - first) for first in range(0, waiters, THREADS_A_PROCESS)]
        crowd = [line.spawn(PYTHON, "-c", CROWD, location, REPOSITORY, size) for size in sizes]
        line.await_length(rounds + 1 + waiters)
        share = share_of_a_core(crowd) / waiters
        delays = []
        for _ in range(rounds):
            time.sleep(0.1)  # Spread over the period in which every waiter looks again.
            delays.append(line.hand_over())
        line.await_length(1 + waiters)
        return delays, share


def share_of_a_waiter(location):
    with relay(location) as line:
        line.join(line.new_runner())
        command = [WIPGATE, "run", "--store", location, "--pool", "ci", "--repo", REPOSITORY, "--", "true"]
        waiter = line.spawn(*command, stderr=subprocess.PIPE)
        assert "must wait" in (said := waiter.stderr.readline()), said
        share = share_of_a_core([waiter])
        assert waiter.poll() is None
        return share


def share_of_a_core(processes, seconds=6):
    time.sleep(0.5)
    watched = [psutil.Process(process.pid) for process in processes]
    for process in watched:
        process.cpu_percent()
    time.sleep(seconds)
    return sum(process.cpu_percent() for process in watched) / 100


def configure(location):
    with Gate.open(location) as gate:
        gate.configure({"executor": {"maxConcurrent": 1}})


def add_finished_runs(location, count):
    configure(location)
    with closing(open_store(location, None)) as store, store.write() as transaction:
        first = runs.next_number(transaction)
        for number in range(first, first + count):
            entry = Entry(runs.run_id(number), "ci", REPOSITORY, lane="main", lease=f"r-{number:020x}")
            runs.apply(transaction, Changes(added=entry, started=[entry]))
            runs.apply(transaction, Changes(ended=[End(entry, RunOutcome.SUCCEEDED, 0)]))


@contextmanager
def relay(location):
    configure(location)
    with ExitStack() as stack:
        yield Relay(location, stack)


class Relay:
    """Processes in line for the one slot of `ci`. The first of `runners` holds it."""

    def __init__(self, location, stack):
        self.runners = []
        self._location, self._stack = location, stack
        self._store = stack.enter_context(closing(open_store(location, None)))

    def spawn(self, *command, stderr=None):
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            list(map(str, command)), stdin=pipe, stdout=pipe, stderr=stderr, text=True, bufsize=1
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def new_runner(self):
        runner = self.spawn(PYTHON, "-c", RUNNER, self._location, REPOSITORY)
        _next_time(runner)
        return runner

    def join(self, runner):
        runner.stdin.write("\n")
        self.runners.append(runner)
        self.await_length(len(self.runners))
        if len(self.runners) == 1:
            _next_time(runner)

    def hand_over(self, *, kill=False):
        """The seconds from the start of the release, or from the signal, until the next runner is in its block."""
        holder = self.runners.pop(0)
        if kill:
            began = time.monotonic()
            holder.kill()
            return _next_time(self.runners[0]) - began
        holder.stdin.write("\n")
        return _next_time(self.runners[0]) - _next_time(holder)

    def await_length(self, length):
        deadline = time.monotonic() + 120
        while (found := self._length()) != length:
            assert time.monotonic() < deadline, f"{found} runs are in the pool, not {length}"
            time.sleep(0.005)
        time.sleep(SETTLE_SECONDS)

    def _length(self):
        with self._store.read() as transaction:
            return len(runs.queue(transaction, "ci"))


def _next_time(runner):
    return float(runner.stdout.readline())
