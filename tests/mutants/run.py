"""Mutation tests of policy/. Prints the survivors and the score by package, and fails under 95 %.

mutmut makes the mutants. Its own runner starts pytest afresh for each one, and runs every test that enters the
function. This one forks from a process that has run the tests, and tries those that reach the changed statement.
A fork costs as much as twenty quick tests, so a module's mutants first meet those in one that they share.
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
from itertools import accumulate
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from mutations import mutants_of, plant
from survey import POLICY, ROOT, package_of, report_coverage, survey

TARGET = 95
PASSED, FAILED, BROKEN = 0, 1, 70
UNTRIED, TRIED, KILLED = range(3)
MEMORY_BYTES = 4 << 30
# Of tests for one mutant in the shared fork, as the survey has timed them.
QUICK_SECONDS = 0.15

_judge = None  # The workers inherit it, since tests cannot be pickled.


class Failures:
    """A pytest plugin that counts failures, and spares the cost of describing them."""

    count = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if call.excinfo and not call.excinfo.errisinstance((pytest.skip.Exception, pytest.xfail.Exception)):
            self.count += 1
            call.excinfo = None


def _in_fork(work):
    """The status that `work` gives there, or the negated signal that has ended it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if not (child := os.fork()):
            try:
                tempfile.tempdir = folder
                if sys.platform == "linux":
                    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                os._exit(work())
            finally:
                traceback.print_exc()
                os._exit(BROKEN)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _turns(by_line, seconds):
    """When each test is due. Those that take the same lines of a module queue up, so that rare ways come early."""
    ways, spent, turns = defaultdict(list), Counter(), {}
    for line, tests in by_line.items():
        for test in tests:
            ways[test].append(line)
    for test in sorted(ways, key=seconds.get):
        spent[way := tuple(ways[test])] += seconds[test]
        turns[test] = spent[way]
    return turns


class Judge:
    def __init__(self, found, paths, budget, wanted):
        self._found, self._budget, self._wanted = found, budget, wanted
        self._sound = {}
        self._by_line = {path: found.tests_by_line(path) for path in paths}  # coverage forgets its data in a fork.
        self._turns = {path: _turns(by_line, found.seconds) for path, by_line in self._by_line.items()}
        self._kills = defaultdict(Counter)
        self._failures = Failures()
        next(iter(found.seconds)).config.pluginmanager.register(self._failures)

    def _tests_for(self, mutant):
        """Those that reach it, in turn, but sooner one that has killed in its function or module."""
        by_line, turns = self._by_line[mutant.path], self._turns[mutant.path]
        near, further = self._kills[mutant.path, mutant.function], self._kills[mutant.path]
        reaching = {test for line in mutant.lines for test in by_line.get(line, ()) if self._sound.get(test, True)}
        return sorted(reaching, key=lambda test: turns[test] / (1 + 10 * near.get(test, 0) + (test in further)))

    def _note_kill(self, mutant, test):
        self._kills[mutant.path, mutant.function][test] += 1
        self._kills[mutant.path][test] += 1

    def _fails(self, test, following=None):
        """Each timer ends the process with a signal of its own. Two count CPU time, which load does not change."""
        limit, before = 0.5 + 3 * self._found.seconds[test], self._failures.count
        signal.setitimer(signal.ITIMER_PROF, limit)
        signal.setitimer(signal.ITIMER_REAL, 10 * limit)
        with self._found.guarding(test):
            runtestprotocol(test, log=False, nextitem=following)
        return self._failures.count > before

    def _sift_here(self, mutants, first, states):
        """A kill counts only if the test then passes without the mutant, and fails with it once more."""
        for index, mutant in enumerate(mutants[first:], first):
            states[index] = TRIED
            tests = self._tests_for(mutant)
            spent = accumulate(self._found.seconds[test] for test in tests)
            quick = (test for test, seconds in zip(tests, spent, strict=True) if seconds < QUICK_SECONDS)
            if plant(mutant) and (killer := next(filter(self._fails, quick), None)):
                plant(mutant.undone())
                if self._fails(killer):
                    return FAILED  # Some mutant has left this fork spoilt.
                if plant(mutant) and self._fails(killer):
                    self._note_kill(mutant, killer)
                    states[index] = KILLED
            plant(mutant.undone())
        return PASSED

    def _sifted(self, mutants):
        """Those that no quick test kills in a shared fork. After one that ends the fork, the rest get another."""
        with mmap.mmap(-1, len(mutants) + 1) as states:
            first = 0
            while first < len(mutants):
                if _in_fork(partial(self._sift_here, mutants, first, states)) == BROKEN:
                    raise RuntimeError(f"The mutants from {mutants[first].name} on could not be run")
                tried = range(first, first := states.find(bytes([UNTRIED])))
                yield from (mutants[index] for index in tried if states[index] != KILLED)

    def _run_here(self, mutant, tests, place):
        signal.setitimer(signal.ITIMER_VIRTUAL, self._budget)
        if not plant(mutant):
            return FAILED
        for index, (test, following) in enumerate(zip(tests, [*tests[1:], None], strict=True)):
            place[:] = index.to_bytes(len(place))
            if self._fails(test, following):
                return FAILED
        return PASSED

    def _first_to_fail(self, mutant, tests):
        """A test that hangs fails. When the budget runs out first, none has failed."""
        with mmap.mmap(-1, 4) as place:
            if (status := _in_fork(partial(self._run_here, mutant, tests, place))) == BROKEN:
                raise RuntimeError(f"{mutant.name} could not be run")
            return None if status in (PASSED, -signal.SIGVTALRM) else tests[int.from_bytes(place[:])]

    def _killer(self, mutant, tests):
        """A failure counts only if the test passes in a fork with the function planted unchanged."""
        while tests := [test for test in tests if self._sound.get(test, True)]:
            if not (test := self._first_to_fail(mutant, tests)):
                break
            if test not in self._sound:
                self._sound[test] = not self._first_to_fail(mutant.undone(), [test])
            if self._sound[test]:
                return test
            print(f"Left out, as it fails when run again: {test.nodeid}", flush=True)
        return None

    def module(self, path):
        """The number of mutants, and the diff of each survivor."""
        mutants, survivors = list(mutants_of(path, self._wanted)), []
        for mutant in self._sifted(mutants):
            if killer := self._killer(mutant, tests := self._tests_for(mutant)):
                self._note_kill(mutant, killer)
            else:
                survivors.append(mutant.diff() + ("" if tests else "\n(no test reaches it)") + "\n\n")
        return len(mutants), survivors


def _judge_module(path):
    return _judge.module(path)


def _score(name, killed, total):
    return f"{name:32} {killed:5}/{total:<5} {100 * killed / total:5.1f} %"


def mutate(options, paths, wanted, found):
    global _judge
    _judge = Judge(found, paths, options.budget, wanted)
    options.out.mkdir(parents=True, exist_ok=True)
    with (options.out / "coverage.txt").open("w") as file:
        covered = report_coverage(found, file)
    print("Every line and branch is taken." if covered else f"Some lines or branches are missed: see {file.name}")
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

    paths = []
    for part in options.parts:
        name = part.removeprefix("policy/")
        # `tasks` means the rules in _tasks/, since tasks.py only lists names.
        if not (place := next(filter(Path.exists, [POLICY / f"_{name}", POLICY / name]), None)):
            parser.error(f"policy/ has no {part}")
        paths += sorted(place.rglob("*.py")) if place.is_dir() else [place]
    earlier = None
    if options.survivors:
        diffs = "".join(path.read_text() for path in options.survivors.rglob("*.diff"))
        earlier = set(re.findall(r"^# (\S+) line \d+$", diffs, re.MULTILINE))
        modules = {POLICY / name.partition(":")[0] for name in earlier}
        paths = [path for path in paths if path in modules]
    then = partial(mutate, options, list(dict.fromkeys(paths)), lambda name: earlier is None or name in earlier)
    return not survey(options.tests, then)


if __name__ == "__main__":
    sys.exit(main())
