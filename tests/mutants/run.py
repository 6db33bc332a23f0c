"""Mutation tests of policy/. Prints the survivors and the score by package, and fails under 95 %.

mutmut makes the mutants. Its own runner starts pytest afresh for each one, and runs every test that enters the
function. This one forks from a process that has run the tests, and tries those that reach the changed statement.
"""

import argparse
import gc
import mmap
import multiprocessing
import os
import re
import resource
import signal
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from mutations import mutants_of, plant
from survey import POLICY, ROOT, package_of, report_coverage, survey

TARGET = 95
PASSED, FAILED, BROKEN = 0, 1, 70
MEMORY_BYTES = 4 << 30

_judge = None  # The workers inherit it, since tests cannot be pickled.


class StopAtFailure:
    """A pytest plugin that spares the cost of describing a failure."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if call.excinfo and not call.excinfo.errisinstance((pytest.skip.Exception, pytest.xfail.Exception)):
            os._exit(FAILED)


class Judge:
    def __init__(self, found, paths, budget, wanted):
        self._found, self._budget, self._wanted = found, budget, wanted
        self._sound = {}
        self._by_line = {path: found.tests_by_line(path) for path in paths}  # coverage forgets its data in a fork.

    def _run_here(self, mutant, tests, place):
        """Each timer ends the process with a signal of its own. Two count CPU time, which load does not change."""
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        tests[0].config.pluginmanager.register(StopAtFailure())
        signal.setitimer(signal.ITIMER_VIRTUAL, self._budget)
        try:
            plant(mutant)
        except Exception:
            if mutant.function == "_make_converter":  # It would have stopped the import.
                return FAILED
            raise
        for index, (test, following) in enumerate(zip(tests, [*tests[1:], None], strict=True)):
            place[:] = index.to_bytes(len(place))
            limit = 0.5 + 3 * self._found.seconds[test]
            signal.setitimer(signal.ITIMER_PROF, limit)
            signal.setitimer(signal.ITIMER_REAL, 10 * limit)
            with self._found.guarding(test):
                runtestprotocol(test, log=False, nextitem=following)
        return PASSED

    def _first_to_fail(self, mutant, tests):
        """A test that hangs fails. When the budget runs out first, none has failed."""
        with mmap.mmap(-1, 4) as place, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            if not (child := os.fork()):
                try:
                    tempfile.tempdir = folder
                    os._exit(self._run_here(mutant, tests, place))
                finally:
                    traceback.print_exc()
                    os._exit(BROKEN)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if status == BROKEN:
                raise RuntimeError(f"{mutant.name} could not be run")
            return None if status in (PASSED, -signal.SIGVTALRM) else tests[int.from_bytes(place[:])]

    def _killer(self, mutant, tests):
        """A failure counts only if the test passes in a fork with the function planted unchanged."""
        while tests := [test for test in tests if self._sound.get(test, True)]:
            if not (test := self._first_to_fail(mutant, tests)):
                break
            if test not in self._sound:
                self._sound[test] = not self._first_to_fail(mutant._replace(after=mutant.before), [test])
            if self._sound[test]:
                return test
            print(f"Left out, as it fails when run again: {test.nodeid}", flush=True)
        return None

    def module(self, path):
        """The number of mutants, and the diff of each survivor."""
        by_line, seconds = self._by_line[path], self._found.seconds
        kills, total, survivors = defaultdict(Counter), 0, []
        for mutant in mutants_of(path, self._wanted):
            total += 1
            near = kills[mutant.function]
            reaching = set().union(*(by_line.get(line, ()) for line in mutant.lines))
            # The quickest first, and sooner still one that has killed in this function.
            tests = sorted(reaching, key=lambda test: seconds[test] / (1 + 10 * near[test]))
            if killer := self._killer(mutant, tests):
                near[killer] += 1
            else:
                survivors.append(mutant.diff() + ("" if tests else "\n(no test reaches it)") + "\n\n")
        return total, survivors


def _judge_module(path):
    return _judge.module(path)


def _score(name, killed, total):
    return f"{name:32} {killed:5}/{total:<5} {100 * killed / total:5.1f} %"


def mutate(options, paths, wanted, found):
    global _judge
    _judge = Judge(found, paths, options.budget, wanted)
    options.out.mkdir(parents=True, exist_ok=True)
    with (options.out / "coverage.txt").open("w") as file:
        report_coverage(found, file)
    gc.freeze()
    killed, totals = Counter(), Counter()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        for path, (total, survivors) in zip(paths, pool.map(_judge_module, paths), strict=True):
            diffs = options.out / path.relative_to(POLICY).with_suffix(".diff")
            diffs.parent.mkdir(exist_ok=True)
            diffs.write_text("".join(survivors))
            if total:
                killed[package_of(path)] += total - len(survivors)
                totals[package_of(path)] += total
                print(_score(str(path.relative_to(POLICY)), total - len(survivors), total))
                print("".join(survivors), end="", flush=True)
    if not totals:
        print("No mutant was chosen.")
        return False
    print("\nKilled, by package")
    for package in sorted(totals):
        print(_score(package, killed[package], totals[package]))
    print(_score("all", killed.total(), totals.total()), f"(the target is {TARGET} %)")
    return 100 * killed.total() >= TARGET * totals.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["."], help="parts or modules, such as pools or history/knee.py")
    parser.add_argument("--tests", nargs="+", help="use only these files or folders of tests")
    parser.add_argument("--survivors", type=Path, help="try only the survivors in this --out folder of an earlier run")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "mutants", help="for the survivors' diffs")
    parser.add_argument("--budget", type=float, default=1, help="CPU seconds of tests after which a mutant survives")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    paths = set()
    for part in options.parts:
        name = part.removeprefix("policy/")
        # `tasks` means the rules in _tasks/, since tasks.py only lists names.
        if not (place := next(filter(Path.exists, [POLICY / f"_{name}", POLICY / name]), None)):
            parser.error(f"policy/ has no {part}")
        paths |= set(place.rglob("*.py")) if place.is_dir() else {place}
    earlier = None
    if options.survivors:
        diffs = "".join(path.read_text() for path in options.survivors.rglob("*.diff"))
        earlier = set(re.findall(r"^# (\S+) line \d+$", diffs, re.MULTILINE))
    then = partial(mutate, options, sorted(paths), lambda name: earlier is None or name in earlier)
    return not survey(options.tests, then)


if __name__ == "__main__":
    sys.exit(main())
