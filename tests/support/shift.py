"""A factory that takes its jobs from the queue in this process, on a clock that moves only when told to."""

import shlex
from contextlib import suppress

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._store import tasks

from support import limits
from support.remedies import unaddressed
from support.retelling import recorded, retold


class WorkerError(Exception):
    pass


class Shift:
    def __init__(self, gate, clock):
        self.gate, self.clock = gate, clock
        self.configure()

    def configure(self, in_flight=50, kinds=("quick",), **settings):
        roster = [{"name": name} for name in kinds]
        self.gate.configure(limits(in_flight, in_flight, worker_kinds=roster, task_queue=settings), allow_removal=True)

    def admit(self, *names, repository="acme/api", **inputs):
        for name in names:
            self.gate.admit(name, repository=repository, **inputs)

    def do(self, verdict=None, text=None, **request):
        """Do the next job, and return it."""
        with self.gate.job(**request) as job:
            job.report(verdict=verdict, text=text)
        return job

    def fail(self, **request):
        with suppress(WorkerError), self.gate.job(**request) as job:
            raise WorkerError("Please log in.")
        return job

    def defer(self, **request):
        with self.gate.job(**request) as job:
            job.defer()
        return job

    def delay(self):
        """Let the time pass that the first job must wait, and return its seconds."""
        step = self.gate.next()
        assert not step
        span = step.retry_at - self.clock.now
        self.clock.now = step.retry_at
        return span.total_seconds()

    def order(self, **request):
        return [job.task for job in self.gate.queue(**request).jobs]

    def state(self, task):
        found = self.gate.show(task)
        return found.state, found.exception or found.reason

    def records(self):
        return records_of(self.gate)

    def audit(self):
        audit(self.gate, self.clock.now)


def records_of(gate):
    with gate._store.read() as transaction:
        names = [name for (name,) in transaction.query("SELECT name FROM tasks")]
        return [tasks.find(transaction, name) for name in names]


def audit(gate, now):
    """The indexes agree with the records, and the log retells them."""
    assert gate.check()
    for task in records_of(gate):
        assert retold(gate.events(task.name, limit=1000), now) == recorded(task, now)


@pytest.fixture
def shift(store, clock):
    """Whatever a test does with it is audited afterwards."""
    with Gate.open(store, clock=clock) as gate:
        yield (shift := Shift(gate, clock))
        shift.audit()


def paste(cli, commands):
    assert commands
    for command in commands:
        # The address that it names has no password.
        ran = cli(*shlex.split(unaddressed(command))[1:])
        assert ran.status == 0, ran.err
