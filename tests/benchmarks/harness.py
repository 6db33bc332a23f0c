"""What the benchmarks share: taking samples, the SQLite floor, large stores, and the rows of the table."""

import math
import os
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from functools import partial
from statistics import median
from typing import NamedTuple

from attrs import evolve

from wipgate.adapters._store import tasks
from wipgate.adapters._store.location import open_store

from support import PYTHON

WARM_UP_WRITES = 1200

# On Linux, getrusage would report the peak of the parent, from before the exec.
PRINT_PEAK_BYTES = """
import pathlib, re, resource, sys
if sys.platform == "linux":
    print(1024 * int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]))
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


class Row(NamedTuple):
    work: str
    floor: str
    median: str
    p99: str
    ratio: str
    target: str
    met: bool

    def cells(self):
        return [*self[:-1], ("yes" if self.met else "**no**") if self.target else ""]


def interleaved(*calls, rounds, batch=1):
    """The seconds that each call takes, as one list a call. They take turns, so other load falls on all alike."""
    samples = [[] for _ in calls]
    turns = list(zip(calls, samples, strict=True))
    for _ in range(rounds):
        for call, taken in turns:
            began = time.perf_counter()
            for _ in range(batch):
                call()
            taken.append((time.perf_counter() - began) / batch)
        turns.reverse()
    return samples


def timed_in_turns(*sources, rounds):
    """As `interleaved`, for iterators that time a part of their own work. As many rounds first warm them up."""
    samples = [[] for _ in sources]

    def take(source, taken):
        taken.append(next(source))

    interleaved(*(partial(take, *each) for each in zip(sources, samples, strict=True)), rounds=2 * rounds)
    return [taken[rounds:] for taken in samples]


def sized(count):
    """`BENCHMARK_SCALE=0.1` gives a quick trial on a tenth of the size."""
    return round(count * float(os.environ.get("BENCHMARK_SCALE", 1)))


def ten_times(call):
    """So that a tenth of the work is timed for as long. Short samples would dodge the machine's slow spells."""

    def repeated():
        for _ in range(10):
            call()

    return repeated


def duration(seconds):
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def relative(work, samples, floor, floor_samples, *, at_most):
    """A row for a ratio of medians. With `at_most=None` it only informs."""
    ratio = median(samples) / median(floor_samples)
    floor = f"{floor}: {duration(median(floor_samples))}"
    target, met = ("", True) if at_most is None else (f"{at_most:g}x", ratio <= at_most)
    return Row(work, floor, duration(median(samples)), duration(_p99(samples)), f"{ratio:.2f}x", target, met)


def absolute(work, samples, *, at_most, show=duration):
    """A row for a median that has a bound of its own."""
    tail = show(_p99(samples)) if len(samples) > 1 else ""
    return Row(work, "", show(median(samples)), tail, "", show(at_most), median(samples) <= at_most)


def peak_memory(work, folder, script, *arguments, at_most=60e6):
    """A row for the peak resident size of a new process that runs the script."""
    command = [PYTHON, "-c", script + PRINT_PEAK_BYTES, *arguments]
    peak = int(subprocess.check_output(command, env=with_bytecode(folder)))
    return absolute(work, [peak], at_most=at_most, show=lambda n: f"{n / 1e6:.0f} MB")


def with_bytecode(folder):
    """An environment in which Python keeps bytecode, as it does for an installed package."""
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}


def copy_task(location, name, copies):
    with closing(open_store(location, None)) as store, store.write() as transaction:
        task = tasks.find(transaction, name)
        for number in range(copies):
            jobs = tuple(evolve(job, id=f"{job.id}-{number}") for job in task.dispatches)
            tasks.put(transaction, None, evolve(task, name=f"{name}-{number}", dispatches=jobs))


@contextmanager
def sqlite_floor(folder, transactions):
    """A call that makes so many durable one-row transactions. It is warm: a log that still grows syncs slowly."""
    with closing(sqlite3.connect(folder / "floor.sqlite3", isolation_level=None)) as sqlite:
        sqlite.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE floor (n)"
        )

        def write(count=transactions):
            for number in range(count):
                sqlite.execute("INSERT INTO floor VALUES (?)", (number,))

        write(WARM_UP_WRITES)
        yield write


def _p99(samples):
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]
