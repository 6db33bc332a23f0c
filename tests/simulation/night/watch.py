"""Bounds on how often a job runs. They go by what the workers did, and not by the books' account of the rules."""

from collections import Counter, defaultdict

from ..world import require

# The most that any night's `max_attempts` is.
ATTEMPTS_MAX = 4
# Where each run takes a quarter of a day: attempts that come back, interruptions, a day of trials, and attempts again.
SLOW_RUN_SECONDS = 6 * 3600
SLOW_RUNS_MAX = ATTEMPTS_MAX + 4 + 5 + ATTEMPTS_MAX


class Watch:
    def __init__(self):
        self._failed_on, self._own_failures, self._slow_runs = defaultdict(set), {}, Counter()

    def failed(self, job):
        self._failed_on[job.kind].add(key := _key(job))
        if key in self._own_failures:
            self._own_failures[key] += 1
            require(self._own_failures[key] <= ATTEMPTS_MAX, f"{job} fails without bound where others succeed")

    def succeeded(self, job):
        self._own_failures = dict.fromkeys(self._failed_on.pop(job.kind, ()), 0) | self._own_failures

    def ran_slowly(self, job):
        self._slow_runs[key := _key(job)] += 1
        require(self._slow_runs[key] <= SLOW_RUNS_MAX, f"{job} runs without bound, with no outage and nobody's help")

    def stepped_in(self, *, task=None, kind=None):
        self._failed_on.pop(kind, None)
        self._own_failures = {key: count for key, count in self._own_failures.items() if key[0] != task}
        for keys in self._failed_on.values():
            keys -= {key for key in keys if key[0] == task}


def _key(job):
    return job.task, job.role, job.round
