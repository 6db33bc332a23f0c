"""Runs the in-process tests once, and learns which lines of policy/ each one reaches and how long it takes.

As a script it prints the branch coverage, and fails under 100 %. Arguments replace the folders of tests.
"""

import multiprocessing.util
import os
import re
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import coverage
import pytest

ROOT = Path(__file__).resolve().parents[2]
POLICY = ROOT / "policy"

# These folders test stores, forges and whole factories. All others count, so that a new one needs no entry.
APART = {"benchmarks", "crashes", "forge", "frozen", "postgres", "simulation", "sqlite"}
# A test that starts or signals a process, or uses a socket, does not count either.
OUTSIDE = {"subprocess.Popen", "os.fork", "os.posix_spawn", "os.exec", "os.killpg", "socket.bind", "socket.connect"}
# Nor does one with such a fixture. Stopped halfway, it might leave a thread that waits for ever.
OUTSIDE_FIXTURES = {"postgres", "gitea", "browser", "sleeper"}
# Of each property test. All of them would take minutes under the tracer, and far more than a mutant's budget.
EXAMPLES = 20


def package_of(path):
    """The part of policy/, such as "tasks" for _tasks/, or "." for the modules at its top."""
    return str(Path(path).relative_to(POLICY).parent).removeprefix("_")


class Survey:
    """A pytest plugin. It calls `then(self)` after the tests, while they can still be run again."""

    def __init__(self, then):
        self.coverage = coverage.Coverage(data_file=None, branch=True, source=[str(POLICY)], config_file=False)
        self.coverage.set_option("run:core", "ctrace")  # The only quick one that tells tests apart.
        self.seconds = {}
        self.passed = False
        self._then = then
        self._left_out = set()
        self._failed = set()
        self._running = None

    def _guard(self, event, arguments):
        if self._running and (event in OUTSIDE or (event == "os.kill" and arguments[1])):
            self._left_out.add(self._running)
            pytest.skip("not in-process")

    @contextmanager
    def guarding(self, test):
        self._running = test
        try:
            yield
        finally:
            self._running = None

    def tests_by_line(self, path):
        by_name = {test.nodeid: test for test in self.seconds}
        contexts = self.coverage.get_data().contexts_by_lineno(str(path))
        return {line: {by_name[name] for name in names if name in by_name} for line, names in contexts.items()}

    @pytest.fixture
    def tmp_path(self):
        """pytest's own numbers its folders, which is slow for many, and keeps them."""
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder).resolve()

    def pytest_sessionstart(self):
        from hypothesis import Phase, settings

        settings.register_profile(
            "unshrunk", settings.default, phases=[Phase.explicit, Phase.generate], report_multiple_bugs=False
        )
        settings.load_profile("unshrunk")
        sys.addaudithook(self._guard)

    def pytest_collection_modifyitems(self, items):
        from hypothesis import settings

        def is_outside(test):
            store = test.callspec.params.get("store") if hasattr(test, "callspec") else None
            return store == "postgres" or OUTSIDE_FIXTURES & set(test.fixturenames)

        items[:] = [test for test in items if not is_outside(test) and not test.get_closest_marker("long")]
        for function in {test.function for test in items}:
            if own := getattr(function, "_hypothesis_internal_use_settings", None):
                function._hypothesis_internal_use_settings = settings(own, max_examples=min(own.max_examples, EXAMPLES))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item):
        self.coverage.switch_context(item.nodeid)
        began = time.monotonic()  # Not CPU time: a test that sleeps is no quick one, and does not hang.
        with self.guarding(item):
            result = yield
        if item not in self._left_out and item not in self._failed:
            self.seconds[item] = time.monotonic() - began
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        if report.failed and item not in self._left_out:
            self._failed.add(item)
        elif report.skipped or item in self._left_out:
            self._left_out.add(item)
            report.outcome, report.longrepr = "skipped", (str(item.path), 0, "not in-process")
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self):
        result = yield
        self.coverage.stop()
        print(f"\n{len(self.seconds)} in-process tests, {sum(self.seconds.values()):.0f} s", flush=True)
        for test in self._failed:
            print(f"Left out, as it fails: {test.nodeid}", flush=True)
        self.passed = self._then(self)
        return result


def survey(tests, then):
    """Whether the tests pass and `then` gives true. A test that fails counts for nothing there."""
    os.environ.pop("CI", None)  # There a skip would be a failure.
    plugin = Survey(then)
    options = ["-q", "-rfE", "--assert=plain", "--tb=short", "-p", "no:cacheprovider"]
    options += ["-p", "no:unraisableexception"]  # A test that is stopped halfway leaves things open.
    multiprocessing.util.get_temp_dir()  # It is removed at exit, so it must not be made inside the next one.
    folders = {path.parent for path in ROOT.glob("tests/*/test_*.py")}
    tests = tests or sorted(str(folder) for folder in folders if folder.name not in APART)
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as tempfile.tempdir:
        plugin.coverage.start()
        # Under an audit hook, Python 3.11 fails a thread that starts to trace just as another does.
        threading.settrace(None)
        return pytest.main([*options, *tests], plugins=[plugin]) == 0 and plugin.passed


def report_coverage(found, file=None):
    """Print what no test reaches, and the totals by package. Whether everything is reached."""
    finished = [f"^({'|'.join(re.escape(test.nodeid) for test in found.seconds)}|)$"]
    found.coverage.report(contexts=finished, show_missing=True, skip_covered=True, precision=1, file=file)
    found.coverage.get_data().set_query_contexts(finished)  # A report's filter ends with it.
    totals = defaultdict(lambda: [0, 0, 0])
    for path in sorted(POLICY.rglob("*.py")):
        counts = totals[package_of(path)]
        branches = found.coverage.branch_stats(str(path)).values()
        counts[0] += sum(taken for _, taken in branches)
        counts[1] += sum(exits for exits, _ in branches)
        counts[2] += len(found.coverage.analysis2(str(path))[3])
    for package, (taken, exits, missed) in sorted(totals.items()):
        print(f"{package:12} {taken:4}/{exits:<4} branches, {missed} lines missed", file=file)
    return all(taken == exits and not missed for taken, exits, missed in totals.values())


if __name__ == "__main__":
    sys.exit(not survey(sys.argv[1:], report_coverage))
