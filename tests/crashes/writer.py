"""A foreman that works until it is killed, and tells the record what it asks for and what is acknowledged."""

import fcntl
import json
import os
from contextlib import contextmanager, suppress

from wipgate.adapters import Gate, InputError, MustWait, NothingToStart, Pools, WipgateError

from support import limits

IN_FLIGHT = 3
DESKS = 5
POOLS = ("ci", "a", "b", "c")
REPOSITORY = "acme/api"
# The queue's tasks are apart from those that are started by name. Each of its jobs costs 1.
QUEUE, QUEUE_IN_FLIGHT, BUDGET = "acme/queue", 2, 12


def configuration(token):
    """Each is a new revision, with the same limits. Every pool has one slot, as `ci` has by default."""
    config = limits(
        100,
        100,
        repositories={REPOSITORY: (IN_FLIGHT, IN_FLIGHT), QUEUE: (QUEUE_IN_FLIGHT, QUEUE_IN_FLIGHT)},
        pools={name: {"global": 1} for name in POOLS[1:]},
        task_budgets=[{"cost": BUDGET, "estimate": 1, "per": "24h", "repository": QUEUE}],
        task_queue={"max_attempts": 100, "retry_seconds": 0, "breaker_seconds": 0},
    )
    config["backpressure"]["rationale"] = token
    return config


class Writer:
    """All writers work on the same few tasks: `desks` has the number of each one's current task."""

    def __init__(self, location, chance, fuse, pipe, desks, folder):
        self._chance, self._fuse, self._pipe, self._desks, self._folder = chance, fuse, pipe, desks, folder
        self.gate, self.pools = Gate.open(location), Pools.open(location)
        fuse.attach(self.gate._store)
        fuse.attach(self.pools._store)

    def work(self, *, configured):
        if not configured:
            if self._chance.random() < 0.3:
                self.hold_slot("ci", self.configure)
            self.configure()
        while True:
            self._chance.choices([self.advance_task, self.do_job, self.hold_slot, self.configure], [12, 4, 2, 1])[0]()

    def tell(self, *event):
        # One short write to a pipe is atomic, so the record has all writers' events in one order.
        os.write(self._pipe, json.dumps(event).encode() + b"\n")

    def configure(self):
        self._fuse.enter("configure")
        token = f"Number {self._chance.getrandbits(64)}."
        self.tell("configured", self.gate.configure(configuration(token)).revision, token)

    def advance_task(self):
        desk = self._chance.randrange(DESKS)
        number = self._desks[desk]
        task = f"t-{desk}-{number}"
        self._fuse.enter("start")
        step = self.gate.start(task, repository=REPOSITORY)
        if step:
            self.tell("started", task, step.dispatch)
            self._fuse.enter("launch")
            # Another writer may have taken the job for an orphan, and settled it.
            with suppress(InputError, MustWait, NothingToStart):
                self.gate.launch(step.dispatch)
                self.tell("launched", task, step.dispatch)
            self._settle(task, step.dispatch)
        elif step.pending_intent:
            self._settle(task, step.pending_intent)
        elif step.job_out and self._chance.random() < 0.6:
            self._fuse.enter("close")
            self.tell("closing", task)
            self.gate.close_task(task, outcome="merged")
            self.tell("closed", task)
        elif step.status == "complete" and self._desks[desk] == number:
            self._desks[desk] = number + 1

    def _settle(self, task, dispatch):
        self._fuse.enter("settle")
        status = self._chance.choice(["applied", "applied", "not_sent"])
        self.tell("settling", task, dispatch, status)
        try:
            self.gate.settle(dispatch, status)
        except InputError as error:
            if error.code != "dispatch_final":
                raise
        else:
            self.tell("settled", task, dispatch, status)

    def do_job(self):
        """It also ends the jobs that killed writers have left, as any `work` does."""
        self._fuse.enter("admit")
        self.tell("admitted", self.gate.admit(f"q-{self._chance.getrandbits(40)}", repository=QUEUE).task)
        self._fuse.enter("take")
        with suppress(MustWait, NothingToStart):
            with self.gate.job(repositories=[QUEUE], close_on="exit") as job, self._alone_in(job.task, job.dispatch):
                self.tell("took", job.task, job.dispatch)
                self._fuse.enter("end")
                job.spend(cost=1)
                self.tell("spent", job.task, job.dispatch)
                job.report(verdict="pass", text=f"Done by {job.dispatch}.")
            self.tell("ended", job.task, job.dispatch)

    @contextmanager
    def _alone_in(self, place, who):
        """The kernel is the witness. It frees this kind of lock before a dying process's lease."""
        with open(self._folder / place, "w") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                self.tell("crowded", who)
            yield

    def hold_slot(self, pool=None, work=None):
        self._fuse.enter("slot")
        pool = pool or self._chance.choice(POOLS)
        try:
            with self.pools.slot(pool, repository=REPOSITORY, timeout=0.01) as slot, self._alone_in(pool, slot.id):
                self.tell("granted", slot.id)
                (work or self.advance_task)()
                self._fuse.enter("slot")
            self.tell("released", slot.id)
        except WipgateError as error:
            if not isinstance(error, MustWait) and error.code not in ("slot_lost", "run_lost"):
                raise
