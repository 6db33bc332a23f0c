"""The same work on a real PostgreSQL that flushes every commit, over TCP on this machine."""

import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import psycopg
from harness import WARM_UP_WRITES, absolute, interleaved, relative
from parts import capacity, pools

from support import PYTHON
from support.postgres import running_postgres

CLIENTS = 32
WINDOW_SECONDS = 1.0

# For each line of input it makes task cycles until that time, by a clock that all processes share, and prints how many.
CLIENT = """
import itertools, os, sys, time
from wipgate.adapters import Gate
names = (f"task-{os.getpid()}-{number}" for number in itertools.count())
with Gate.open(sys.argv[1]) as gate:
    for line in sys.stdin:
        for count, task in enumerate(names, 1):
            gate.settle(gate.start(task, repository=sys.argv[2]).dispatch, "applied")
            gate.close_task(task, outcome="merged")
            if time.monotonic() >= float(line):
                break
        print(count, flush=True)
"""


def bench_transactions(folder):
    """`cycle` and `slot` on PostgreSQL, in turns with both floors.

    Samples: 600 and 1,000.
    """
    with serving(folder) as server, floors(server) as (transactions, inserts):
        with capacity.cycling(server.new_store()) as cycle:
            floor, bare, taken = interleaved(partial(transactions, 3), partial(inserts, 3), cycle, rounds=600)
        yield relative("Start, settle and close on PostgreSQL", taken, "three bare transactions", floor, at_most=4)
        yield relative("The same", taken, "three autocommit inserts", bare, at_most=None)
        with pools.taking_slots(server.new_store()) as take:
            floor, bare, taken = interleaved(partial(transactions, 2), partial(inserts, 2), take, rounds=1000)
        yield relative("Take and release a slot on PostgreSQL", taken, "two bare transactions", floor, at_most=4)
        yield relative("The same", taken, "two autocommit inserts", bare, at_most=None)


def bench_notify(folder):
    """`handover` on PostgreSQL.

    Samples: 100.
    """
    with serving(folder) as server, pools.handing_over(server.new_store()) as turn:
        delays = [turn() for _ in range(100)]
    yield absolute("Hand a slot to one waiting process on PostgreSQL", delays, at_most=0.01)


def bench_clients(folder):
    """One process, and then 32, make task cycles in one store for a second. A sample is the time until the last has
    finished, divided by their cycles.

    Samples: 7.
    """
    with serving(folder) as server, clients(server.new_store()) as crowd:
        seconds_a_cycle(crowd)
        alone, together = zip(*((seconds_a_cycle([one]), seconds_a_cycle(crowd)) for one in crowd[:7]), strict=True)
    yield relative(f"The store's time for a task cycle, {CLIENTS} clients", together, "with one", alone, at_most=1)


def serving(folder):
    # The server's user may not enter the folder itself.
    return running_postgres(durable=True, parent=folder.parent)


@contextmanager
def floors(server):
    """Two calls that commit so many single rows: with BEGIN and COMMIT, and without."""
    with psycopg.connect(server.new_store().partition("?")[0], autocommit=True) as connection:
        connection.execute("CREATE SCHEMA floor CREATE TABLE numbers (n INTEGER)")
        insert = partial(connection.cursor().execute, "INSERT INTO floor.numbers VALUES (%s)", (1,), prepare=True)

        def transactions(count):
            for _ in range(count):
                with connection.transaction():
                    insert()

        def inserts(count):
            for _ in range(count):
                insert()

        transactions(WARM_UP_WRITES)
        yield transactions, inserts


@contextmanager
def clients(location):
    capacity.occupied_gate(location, limit=20 + CLIENTS, started=20).close()
    command, pipe = [PYTHON, "-c", CLIENT, location, capacity.REPOSITORY], subprocess.PIPE
    with ExitStack() as stack:
        crowd = []
        for _ in range(CLIENTS):
            crowd.append(stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)))
            stack.callback(crowd[-1].kill)
        seconds_a_cycle(crowd)
        yield crowd


def seconds_a_cycle(crowd):
    """The inverse of their throughput, from the signal until the last has finished."""
    began = time.monotonic()
    for client in crowd:
        client.stdin.write(f"{began + WINDOW_SECONDS}\n")
    cycles = sum(int(client.stdout.readline()) for client in crowd)
    return (time.monotonic() - began) / cycles
