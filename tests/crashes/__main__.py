"""Kill concurrent writers with SIGKILL, and hold each store against what they were told. Odd rounds land issues."""

import argparse
import gc
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from . import landing
from .fuse import CALLS, CREATING, STAGES, WRITING
from .kills import play, warm_up
from .record import ACKNOWLEDGEMENTS as OF_FOREMEN

KILLS_A_STORE = 25
ACKNOWLEDGEMENTS = (*OF_FOREMEN, *landing.ACKNOWLEDGEMENTS)


def main():
    parser = argparse.ArgumentParser(prog="nox -s crashes --", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="on each kind of store (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the first round (default: %(default)s)")
    parser.add_argument("--only", choices=["sqlite", "postgres"], help="one kind of store")
    parser.add_argument("--store", help="a location that does not exist yet; each round adds a suffix to it")
    options = parser.parse_args()
    for kind in ["the given store"] if options.store else [options.only] if options.only else ["sqlite", "postgres"]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wipgate-crashes-")))
            stem = options.store or folder / "store"
            if kind == "postgres":
                from support.postgres import running_postgres

                stem = stack.enter_context(running_postgres(durable=True)).new_store(grace_seconds=1)
            _run(kind, stem, folder, options.seed, options.kills)


def _run(kind, stem, folder, first_seed, kills):
    told, deaths, began = Counter(), Counter(), time.monotonic()
    spans = warm_up(f"{stem}_warm", folder)
    landing.warm_up(f"{stem}_warmer", folder, spans)
    gc.freeze()
    for seed, done in enumerate(range(0, kills, KILLS_A_STORE), first_seed):
        try:
            events, died = (play, landing.play)[seed % 2](
                f"{stem}_{seed}", folder, seed, min(KILLS_A_STORE, kills - done), spans
            )
        except Exception:
            print(f"The round with --seed {seed} failed on {kind}. Its timing does not replay.", file=sys.stderr)
            raise
        told.update(event[0] for event in events if event[0] in ACKNOWLEDGEMENTS)
        deaths.update(died)
    print(f"\nKills on {kind}\n{'':42}" + "".join(f"{call:>10}" for call in CALLS))
    for stage in STAGES:
        print(f"{stage:42}" + "".join(f"{deaths[call, stage]:10,}" for call in CALLS))
    print("Acknowledged:", ", ".join(f"{told[each]:,} {each}" for each in ACKNOWLEDGEMENTS))
    inside = sum(count for (_, stage), count in deaths.items() if stage in (WRITING, CREATING))
    print(
        f"{deaths.total():,} kills, {inside:,} inside a write, {told.total():,} acknowledgements, "
        f"{time.monotonic() - began:.0f} s: nothing lost or run twice, no limit or budget passed, and check passes.",
        flush=True,
    )


if __name__ == "__main__":
    main()
