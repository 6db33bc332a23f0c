"""The views: what `explain` and `status` cost as the factory grows."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial

from harness import absolute, copy_task, interleaved, relative, sized, ten_times, with_bytecode
from parts.freshness import FLEET, forge_and_hub, job
from parts.unattended import backlog

from wipgate.adapters import Gate
from wipgate.adapters._gate.search import search_tasks
from wipgate.adapters.freshness import _reading, freshness_run
from wipgate.policy._status import Search

from support import WIPGATE, limits
from support.servers import Server

REPOSITORY = "acme/service"
RECEIPTS_A_FIRE = 6
STATES = ("stuck", "running", "landing", "waiting")


def bench_explain(folder):
    """`explain` on an open `Gate`, of a task that comes after so many admitted ones. Its way out names each. A sample
    of the floor is the mean of ten calls.

    Samples: 15.
    """
    count = sized(1000)
    with dependent(folder / "few", count // 10) as few, dependent(folder / "many", count) as many:
        tenfold, work = interleaved(ten_times(few), many, rounds=15)
    floor = [seconds / 10 for seconds in tenfold]
    yield relative(f"`explain` with {count:,} dependencies", work, f"with {count // 10:,}", floor, at_most=12)


def bench_status(folder):
    """A new process, with Python's start and cached bytecode. A quarter each of the tasks are stuck, running, landing
    and waiting; all are renamed copies of real ones. `Gate.status` is the call on an open `Gate`.

    Samples: 9, and 5 for `Gate.status`.
    """
    count = sized(10_000)
    run = partial(subprocess.check_output, env=with_bytecode(folder))
    with in_flight(folder / "few", 100) as few, in_flight(folder / "many", count) as many:
        commands = [partial(run, [WIPGATE, "status", "--store", folder / name]) for name in ("few", "many")]
        text = commands[1]()
        assert ", ".join(f"{count // len(STATES):,} {state}" for state in STATES).encode() in text, text
        floor, work = interleaved(*commands, rounds=9)
        small, large = interleaved(few.status, many.status, rounds=5)
    what = f"A whole `wipgate status` as text, {count:,} tasks in flight"
    yield relative(what, work, "with 100", floor, at_most=5)
    yield absolute("The size of that text", [len(text)], at_most=10_000, show=lambda n: f"{n / 1000:.1f} KB")
    yield relative("`Gate.status` alone, which lists them all", large, "with 100", small, at_most=None)


def bench_search(folder):
    """The dashboard's search, without its page, for a part of some names. The tasks are those of `status`.

    Samples: 9.
    """
    count, search = sized(10_000), Search("landing-7")
    with in_flight(folder / "few", count // 10) as few, in_flight(folder / "many", count) as many:
        floor, work = interleaved(*(partial(search_tasks, gate._store, search) for gate in (few, many)), rounds=9)
    yield relative(f"A search for a word, {count:,} tasks", work, f"with {count // 10:,}", floor, at_most=12)


def bench_receipts(folder):
    """The call on an open `Gate` with no tasks, without Python's start, and without the reading that a process keeps.
    The receipts are of 141 repositories, the log has a fire for every six, and a real fire comes last.

    Samples: 30, 9 and 3.
    """
    count = sized(300_000)
    places = [folder / "few", folder / "many"]
    with ExitStack() as stack:
        calls = [stack.enter_context(fired(*each)) for each in zip(places, (3000, count), strict=True)]
        floor, work = interleaved(*calls, rounds=30)
        yield relative(f"`Gate.status` with {count:,} freshness receipts", work, "with 3,000", floor, at_most=3)
        for place in places:
            os.utime(place / "receipts")
        floor, work = interleaved(*calls, rounds=9)
        yield relative("The same, if the file was touched since the last fire", work, "with 3,000", floor, at_most=None)
        for path in folder.glob("*/*.summary"):
            path.unlink()
        floor, work = interleaved(*calls, rounds=3)
        yield relative("The same, with no summary", work, "with 3,000", floor, at_most=None)


@contextmanager
def dependent(store, count):
    """A call that explains a task which comes after so many admitted ones."""
    with backlog(store, count, repositories=10) as gate:
        gate.admit("last", repository=REPOSITORY, after=[f"waiting-{number}" for number in range(count)])
        (way,) = gate.explain("last").ways_out
        assert len(way.steps) == count
        yield partial(gate.explain, "last")


@contextmanager
def in_flight(store, count):
    with Gate.open(store) as gate:
        gate.configure(limits(count, count, repositories={"*": (count, count)}))
        jobs = {state: gate.start(state, repository=REPOSITORY).dispatch for state in STATES}
        for dispatch in jobs.values():
            gate.settle(dispatch, "applied")
        gate.report(jobs["landing"], verdict="pass", text="Done.")
        gate.give_up(jobs["waiting"])
        gate.escalate("stuck", code="flaky")
        for state in STATES:
            copy_task(store, state, count // len(STATES) - 1)
        yield gate


@contextmanager
def fired(folder, count):
    """A call for the status after so many receipts and their fires, of which the last is a real one."""
    folder.mkdir()
    receipts, log = folder / "receipts", folder / "receipts.fires"
    with Server([forge_and_hub]) as server:
        params = job(folder, server, len(FLEET)) | {"apply": True, "limit": RECEIPTS_A_FIRE}
        fire = partial(freshness_run, params, config={}, confirm=True)
        assert fire()
        start, _, end = log.read_text().splitlines(keepends=True)
        with log.open("a") as file:
            file.writelines([start, end] * (count // RECEIPTS_A_FIRE))
        lines = receipts.read_text().splitlines(keepends=True)[: len(FLEET)]
        with receipts.open("w") as file:
            file.writelines(lines[number % len(lines)] for number in range(count))
        assert fire()
    with Gate.open(folder / "store") as gate:
        gate.configure(limits() | {"freshness_receipts_path": str(receipts)})

        def status():
            # A process keeps its last reading, but a command has none.
            _reading._read.cache_clear()
            assert gate.status().freshness.coverage.counted == len(FLEET)

        yield status
