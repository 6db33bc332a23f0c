"""Real `wipgate run` processes that hold their slots until told to end, and a look at the store's runs."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress

import psutil

from wipgate.adapters._store import runs
from wipgate.adapters._store.location import open_store

from . import WIPGATE

# Says that it runs, and ends when its standard input does.
HOLD = 'echo "$WIPGATE_RUN $$"; exec cat'
REVIEWS = {"builds": {"review": {"trigger": {"onPullRequestTarget": True}}, "test": {"trigger": {"onPush": True}}}}


def history(store):
    """Every run's record, by its id, in order of arrival."""
    with closing(open_store(store, None)) as opened, opened.read() as transaction:
        return {record.run.id: record for record in runs.history(transaction)}


def states(store):
    """Of each run in order of arrival: waiting, running, or its outcome."""
    return [each.outcome or ("running" if each.started_at else "waiting") for each in history(store).values()]


def until(condition, seconds=30):
    """For what gives no event to wait on."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def until_noted(store, holder):
    """Until a wrapper has recorded its command's process, after which it writes nothing while that runs.

    It looks under the owner lock, since a commit shows before its writer has let go of that.
    """

    def noted():
        with closing(open_store(store, None)) as opened, opened.write(durable=False) as transaction:
            return runs.processes(transaction, holder.id)

    until(noted)


class Wrapper:
    """One `wipgate run`, in a session of its own."""

    def __init__(self, options, script, before=()):
        self.process = subprocess.Popen(
            [*before, WIPGATE, "run", *map(str, options), "--", "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.id = self.command = None

    def runs(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        self.id, command = line.split()
        self.command = int(command)
        return self

    def waits(self, reason):
        while "warning" in (line := self.process.stderr.readline()):
            pass
        found = re.search(r"(r-\d+): must wait \((\w+)\)", line)
        assert found, line
        assert found[2] == reason, line
        self.id = found[1]
        return self

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(30) == 0, self.process.stderr.read()

    def ends(self):
        """Its exit status, and the rest of its standard error."""
        status, said = self.process.wait(30), self.process.stderr.read()
        assert "Traceback" not in said, said
        return status, said

    def kill(self):
        """The wrapper with all that it started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait(30)


class Wrappers:
    """Starts them, and leaves none behind."""

    def __init__(self):
        self._all = []

    def __call__(self, *options, script=HOLD, before=()):
        self._all.append(Wrapper(options, script, before))
        return self._all[-1]

    def ci(self, *options, repository="acme/api", **settings):
        return self("--pool", "ci", "--repo", repository, *options, **settings)

    def review(self, repository, request, *options):
        return self("--build", "review", "--repo", repository, "--pull-request", request, *options)

    def close(self):
        for each in self._all:
            with each.process:
                each.kill()


def peaks(journal):
    """The most that was ever held at once in each pool, repository and lane, by the processes' own account."""
    inside, dead, most = {}, set(), Counter()
    for kind, *words in map(str.split, journal.read_text().splitlines()):
        if kind == "in":
            inside[words[0]] = words[1:]
        elif kind == "out":
            del inside[words[0]]
        else:
            dead.update(words)
        held = Counter()
        for process, (worker, pool, repository, lane, weight) in inside.items():
            if not dead & {process, worker}:
                held.update({(pool,): int(weight), (pool, repository): int(weight), (pool, repository, lane): 1})
        most |= held
    return most
