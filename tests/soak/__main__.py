"""Run two `work` processes and the dashboard under kills and restarts, and see that nothing grows. It needs Linux."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from pathlib import Path

import psutil

from wipgate.adapters import Gate

from . import gauges
from .landing import landing_night
from .night import JOBS, Night
from .visitor import Visitor
from support.foremen import open_desk
from support.morning import serving
from support.pools import until
from support.postgres import running_postgres

STORES = ["sqlite", "postgres"]
NIGHTS = {"queue": lambda *given: nullcontext(Night(*given)), "landing": landing_night}
WAVES_MIN = 6
# A lease of the last wrapper that was killed may still await the next one's first job.
LEFT_MAX = {"job folders": 0, "leases": 1}
# A restart ends leaked connections too, so they also have a ceiling: 3 for each process that has any.
CONNECTIONS_MAX = {"queue": 3 * (2 * JOBS + 2), "landing": 3 * (2 * (JOBS + 2) + 2)}
# At these shares of the time, which lie between the two windows. `immediate` is a crash.
RESTARTS = {0.45: "fast", 0.65: "immediate"}


def main():
    parser = argparse.ArgumentParser(prog="nox -s soak --", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="of each night (default: %(default)s)")
    parser.add_argument("--night", choices=NIGHTS, help="one of them, and not one after the other")
    parser.add_argument("--only", choices=STORES, help="one kind of store, and not both at once")
    parser.add_argument("--seed", type=int, default=0, help="of the tasks and the blows; timing does not replay")
    parser.add_argument("--leak", action="store_true", help="plant a leak in the wrappers, which must fail the run")
    options = parser.parse_args()
    if not options.night:
        return max(abs(_again("--night", night).wait()) for night in NIGHTS)
    if not options.only:
        runs = [_again("--only", kind) for kind in STORES]
        return max(abs(run.wait()) for run in runs)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wipgate-soak-")))
        server = stack.enter_context(running_postgres(durable=True)) if options.only == "postgres" else None
        store = server.new_store() if server else folder / "store"
        os.environ.update(WIPGATE_STORE=str(store), XDG_STATE_HOME=str(folder))
        desk = stack.enter_context(open_desk(stack.enter_context(Gate.open(store)), folder))
        variables = {"PYTHONPATH": str(Path(__file__).parent / "leak")} if options.leak else {}
        night = stack.enter_context(NIGHTS[options.night](desk, server, options.seed, variables))
        of_store = partial(gauges.of_server, server) if server else partial(gauges.of_folder, store)
        return _soak(options, night, dict(RESTARTS) if server else {}, of_store)


def _again(*more):
    return subprocess.Popen([sys.executable, "-m", "soak", *sys.argv[1:], *more])


def _least(measure):
    """Of five readings, since a `work` with no job still syncs and looks for alerts."""
    readings = []
    while len(readings) < 5:
        with suppress(psutil.NoSuchProcess):
            readings.append(measure())
        time.sleep(0.3)
    return {key: min(each[key] for each in readings) for key in readings[0]}


def _soak(options, night, restarts, of_store):
    began, seconds, samples, desk, works = time.monotonic(), 60 * options.minutes, [], night.desk, night.works
    steady = psutil.Process(works.steady.pid)

    def measure():
        works.check_alive()
        assert dashboard.poll() is None, "the dashboard has ended"
        return (
            gauges.of_processes("work", [steady])
            | gauges.of_processes("its wrappers", steady.children())
            | gauges.of_processes("dashboard", [psutil.Process(dashboard.pid)])
            | gauges.of_machine(desk)
            | of_store()
        )

    with serving() as dashboard, Visitor(dashboard.url, next(iter(night.fates))) as visitor:
        while (share := min((time.monotonic() - began) / seconds, len(samples) / WAVES_MIN)) < 1:
            night.wave(restarts.pop(min(restarts)) if restarts and share >= min(restarts) else None)
            visitor.task = next(reversed(night.fates))
            samples.append(_least(measure) | night.measure())
        age = time.time() - min(each.create_time() for each in steady.children())
    works.end()
    until(lambda: not desk.survivors())

    rows = gauges.compare(samples)
    kills = ", ".join(f"{count} {kind}" for kind, count in sorted(works.kills.items()))
    lines = [
        f"\nSoak of {options.night} on {options.only}: {(time.monotonic() - began) / 60:.1f} minutes, "
        f"{len(night.fates):,} tasks, {night.summary()}, {len(visitor.visits):,} pages, "
        f"{len(works.outages)} restarts of the server.",
        f"Killed: {kills}. The oldest wrapper lived {age / 60:.1f} minutes.",
        f"{f'{len(samples)} samples':28}{'early':>8}{'late':>8}{'may add':>9}",
        *(
            f"{row.subject:14}{row.measure:14}{row.early:8.1f}{row.late:8.1f}{gauges.TOLERANCE[row.measure]:9}"
            + "  GROWN" * row.has_grown
            for row in rows
        ),
    ]
    print("\n".join(lines), flush=True)

    left = gauges.of_machine(desk) | of_store()
    connections = max(each.get(("store", "connections"), 0) for each in samples)
    faults = {
        "it grows": [f"{row.subject}: {row.measure}" for row in rows if row.has_grown],
        "too many connections": connections > CONNECTIONS_MAX[options.night] and connections,
        "left at the end": {
            name: count for (_, name), count in left.items() if name in LEFT_MAX and count > LEFT_MAX[name]
        },
        "no blow has hit": not works.kills,
        **night.faults(),
        "pages that failed": visitor.failures(works.outages),
        "check": desk.gate.check().problems,
    }
    said = [f"FAILED on {options.only}, {what}: {found!s:.500}" for what, found in faults.items() if found]
    passed = f"On {options.only} all is flat, no invariant is broken, and check passes."
    print("\n".join(said) or passed, flush=True)
    return bool(said)


if __name__ == "__main__":
    sys.exit(main())
