"""Run two `work` processes and the dashboard under kills and restarts, and see that nothing grows. It needs Linux."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from wipgate.adapters import Gate

from . import gauges
from .night import IN_FLIGHT, IN_REPOSITORY, JOBS, Night
from .visitor import Visitor
from support.foremen import open_desk
from support.morning import serving
from support.pools import until
from support.postgres import running_postgres
from support.witnesses import judge_records, read_records

STORES = ["sqlite", "postgres"]
WAVES_MIN = 6
# A lease of the last wrapper that was killed may still await the next one's first job.
LEFT_MAX = {"job folders": 0, "leases": 1}
# A restart ends leaked connections too, so they also have a ceiling: 3 for each process that has any.
CONNECTIONS_MAX = 3 * (2 * JOBS + 2)
# At these shares of the time, which lie between the two windows. `immediate` is a crash.
RESTARTS = {0.45: "fast", 0.65: "immediate"}


def main():
    parser = argparse.ArgumentParser(prog="nox -s soak --", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="how long (default: %(default)s)")
    parser.add_argument("--only", choices=STORES, help="one kind of store, and not both at once")
    parser.add_argument("--seed", type=int, default=0, help="of the tasks and the blows; timing does not replay")
    parser.add_argument("--leak", action="store_true", help="plant a leak in the wrappers, which must fail the run")
    options = parser.parse_args()
    if not options.only:
        runs = [subprocess.Popen([sys.executable, "-m", "soak", *sys.argv[1:], "--only", kind]) for kind in STORES]
        return max(abs(run.wait()) for run in runs)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wipgate-soak-")))
        server = stack.enter_context(running_postgres(durable=True)) if options.only == "postgres" else None
        store = server.new_store() if server else folder / "store"
        os.environ.update(WIPGATE_STORE=str(store), XDG_STATE_HOME=str(folder))
        desk = stack.enter_context(open_desk(stack.enter_context(Gate.open(store)), folder))
        return _soak(options, desk, server, lambda: gauges.of_server(server) if server else gauges.of_folder(store))


def _soak(options, desk, server, of_store):
    began, seconds, samples = time.monotonic(), 60 * options.minutes, []
    restarts = dict(RESTARTS) if server else {}
    night = Night(
        desk, server, options.seed, {"PYTHONPATH": str(Path(__file__).parent / "leak")} if options.leak else {}
    )
    steady = psutil.Process(night.steady.pid)
    with serving() as dashboard, Visitor(dashboard.url, night.admit()) as visitor:
        while (share := min((time.monotonic() - began) / seconds, len(samples) / WAVES_MIN)) < 1:
            night.wave(restarts.pop(min(restarts)) if restarts and share >= min(restarts) else None)
            visitor.task = next(reversed(night.fates))
            samples.append(
                gauges.of_processes("work", [steady])
                | gauges.of_processes("its wrappers", steady.children())
                | gauges.of_processes("dashboard", [psutil.Process(dashboard.pid)])
                | gauges.of_machine(desk)
                | of_store()
            )
        age = time.time() - min(each.create_time() for each in steady.children())
    night.end()
    until(lambda: not desk.survivors())

    rows, records = gauges.compare(samples), read_records(desk)
    kills = ", ".join(f"{count} {kind}" for kind, count in sorted(night.kills.items()))
    lines = [
        f"\nSoak on {options.only}: {(time.monotonic() - began) / 60:.1f} minutes, {len(night.fates):,} tasks, "
        f"{len(records):,} jobs, {len(visitor.visits):,} pages, {len(night.outages)} restarts of the server.",
        f"Killed: {kills}. The oldest wrapper lived {age / 60:.1f} minutes.",
        f"{f'{len(samples)} samples':28}{'early':>8}{'late':>8}{'may add':>9}",
        *(
            f"{row.subject:14}{row.measure:14}{row.early:8.1f}{row.late:8.1f}{gauges.TOLERANCE[row.measure]:9}"
            + "  GROWN" * row.has_grown
            for row in rows
        ),
    ]
    print("\n".join(lines), flush=True)

    most = judge_records(records, in_flight=IN_FLIGHT, in_repository=IN_REPOSITORY, jobs=JOBS)
    left = gauges.of_machine(desk) | of_store()
    connections = max(each.get(("store", "connections"), 0) for each in samples)
    faults = {
        "it grows": [f"{row.subject}: {row.measure}" for row in rows if row.has_grown],
        "too many connections": connections > CONNECTIONS_MAX and connections,
        "left at the end": {
            name: count for (_, name), count in left.items() if name in LEFT_MAX and count > LEFT_MAX[name]
        },
        "the limit was never reached, so it was not tried": most < IN_FLIGHT and most,
        "tasks that no worker saw": night.fates.keys() - {together[0].task for together in records},
        "tasks that ended wrongly": night.wrong_ends(),
        "pages that failed": visitor.failures(night.outages),
        "check": desk.gate.check().problems,
    }
    said = [f"FAILED on {options.only}, {what}: {found!s:.500}" for what, found in faults.items() if found]
    passed = f"On {options.only} all is flat, no limit was passed, no job ran twice at once, and check passes."
    print("\n".join(said) or passed, flush=True)
    return bool(said)


if __name__ == "__main__":
    sys.exit(main())
