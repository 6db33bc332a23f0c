"""Play episodes, each from the next seed, until the steps are done. Days, nights and landings take turns."""

import argparse
import itertools
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from . import episode
from .landing import episode as landing
from .night import episode as night
from .world import World

EPISODES = (episode.play, night.play, landing.play, night.play)
PROGRESS_SECONDS = 30
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="nox -s simulation --", description=__doc__)
    parser.add_argument("--steps", type=int, default=20_000, help="at least this many (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the first episode (default: %(default)s)")
    parser.add_argument("--postgres", action="store_true", help="on a temporary PostgreSQL, not on SQLite")
    options = parser.parse_args(arguments)
    tally, steps, began = Counter(), 0, time.monotonic()
    told = began
    with ExitStack() as stack:
        server = None
        if options.postgres:
            from support.postgres import running_postgres

            server = stack.enter_context(running_postgres())
        for seed in itertools.count(options.seed):
            with tempfile.TemporaryDirectory(prefix="wipgate-simulation-", dir=IN_MEMORY) as folder:
                world, play = World(seed, Path(folder), tally), EPISODES[seed % len(EPISODES)]
                try:
                    play(world, server.new_store(grace_seconds=1) if server else Path(folder, "store"))
                except Exception:
                    _print_failure(world, seed, steps + world.steps, options.postgres)
                    return 1
            steps += world.steps
            if steps >= options.steps:
                break
            if time.monotonic() - told > PROGRESS_SECONDS:
                told = time.monotonic()
                print(f"{steps:,} steps, up to seed {seed}, in {told - began:.0f} s", flush=True)
    _print_tally(tally)
    print(
        f"\n{steps:,} steps broke no invariant, and every episode drained: seeds {options.seed} to {seed}, "
        f"{time.monotonic() - began:.0f} s, {1000 * time.process_time() / steps:.2f} ms of CPU a step."
    )
    return 0


def _print_tally(tally):
    for group in ("steps", "faults", "refusals", "outcomes"):
        print(f"\n{group.capitalize()}")
        for (of, kind), count in tally.most_common():
            if of == group:
                print(f"{count:>11,}  {kind}")


def _print_failure(world, seed, steps, on_postgres):
    print("The last steps:")
    for entry in world.trace:
        print(" ", *entry)
    traceback.print_exc(file=sys.stdout)
    print(f"\nSeed {seed} failed at its step {world.steps:,}, after {steps:,} steps in all. To replay it:")
    print(f"  nox -s simulation -- --seed {seed} --steps 1{' --postgres' * on_postgres}")


if __name__ == "__main__":
    sys.exit(main())
