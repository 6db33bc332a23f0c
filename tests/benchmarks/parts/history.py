"""Replay and advice: how they grow with the history, and how good the advice is."""

import itertools
from functools import partial
from statistics import median

from harness import Row, interleaved, peak_memory, relative, ten_times

from wipgate.policy import parse_config
from wipgate.policy.history import advise, replay

from support import ROOT, limits
from support.bottleneck import DURATIONS, Plant, simulate, trial

TRIED = parse_config(limits(18, 12, repositories={"*": (3, 2)})).unwrap()
# The method was chosen on seeds up to 100.
SEEDS = range(2000, 2005)

SCRIPT = """
import sys
sys.path[:0] = sys.argv[1:]
from parts.history import *
history = crowded(100_000)
advise(history), replay(history, TRIED)
"""


def crowded(tasks):
    return simulate(Plant(3, 4, "lognormal", 0.97, tasks, repositories=20), 0)


def bench_history(folder):
    """One simulated factory at 0.97 of its reviewers' capacity, over 20 repositories. A sample of the smaller history
    is the mean of ten calls.

    Samples: 5.
    """
    small, large = crowded(10_000), crowded(100_000)
    for name, call in (("`advise`", advise), ("`replay`", lambda history: replay(history, TRIED))):
        tens, many = interleaved(ten_times(partial(call, small)), partial(call, large), rounds=5)
        yield relative(f"{name} on 100,000 tasks", many, "on 10,000", [each / 10 for each in tens], at_most=12)
    paths = ROOT / "tests", ROOT / "tests" / "benchmarks"
    yield peak_memory("Peak memory of both, with the history", folder, SCRIPT, *paths, at_most=300e6)


def bench_advice(_):
    """Three sizes, four kinds of duration and seeds 2000 to 2004; the method was chosen on seeds up to 100. Each has
    1,500 tasks, and runs without limits and then under the advice. The figure is the second run's over the first's.

    Samples: 60 factories.
    """
    for work, settings, sees in (
        ("a shared bottleneck", {}, True),
        ("a shared bottleneck, integration unseen", {}, False),
        ("no bottleneck", {"bottleneck": False}, True),
    ):
        trials = [
            trial(Plant(*size, durations, 1.3, **settings), seed, sees_integration=sees)
            for size, durations, seed in itertools.product([(1, 2), (3, 4), (8, 3)], DURATIONS, SEEDS)
        ]
        _, throughputs, times = zip(*trials, strict=True)
        yield _worst(
            f"Throughput under the advice, {work}",
            throughputs,
            min(throughputs),
            "0.95x or more",
            min(throughputs) >= 0.95,
        )
        if not settings:
            yield _worst(f"Time in flight under the advice, {work}", times, max(times), "0.5x", max(times) <= 0.5)


def _worst(work, ratios, worst, target, met):
    return Row(
        work, f"no limits; {len(ratios)} factories", f"{median(ratios):.2f}x", "", f"{worst:.2f}x at worst", target, met
    )
