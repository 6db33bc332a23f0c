"""The wrappers of `work`, with real leases, and their workers. The table of processes is a stand-in."""

import itertools
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from unittest.mock import patch

from wipgate.adapters._gate import queueing
from wipgate.adapters._gate.running import attending
from wipgate.adapters._system import processes
from wipgate.policy._leases import ProcessId
from wipgate.policy._queue import Ending, JobResult
from wipgate.policy._readiness import Liveness
from wipgate.policy._tasks import JobOutcome, Verdict

from ..world import expect, require
from .books import JUDGES, Attempt
from .watch import Watch

# Every way in which a job can end without success.
WAYS = ("failed", "timed_out", "deferred", "cancelled", "rejected", "quota", "quota with a reset", "lost")


class Crew:
    """`wrappers` has each job's while it lives. A job is in `working` for as long as its worker runs."""

    def __init__(self, world, gate, books):
        self.world, self.gate, self.books = world, gate, books
        self.wrappers, self.working, self.jobs = {}, [], []
        self.watch = Watch()
        self._pids, self._by_pid, self._process = itertools.count(1), {}, None

    @contextmanager
    def standing_in(self):
        ids = itertools.count(1)
        with (
            patch.object(attending, "this_process", lambda: self._process),
            patch.object(queueing, "new_id", lambda kind: f"{kind}-{next(ids):06}"),
            patch.multiple(processes, liveness=self._liveness, end_all=self._end_all),
        ):
            try:
                yield
            finally:
                for wrapper in self.wrappers.values():
                    wrapper.close()

    def take(self, selection, close_on=None, host="here"):
        """A `work` that has room looks for a job."""
        books, self._process = self.books, ProcessId(host, next(self._pids), 0.0)
        wrapper = attending.Attendant(self.gate._store, queued=True, close_on=close_on, runs_command=False)
        taker = queueing.Taker(self.gate._store, selection, None, wrapper)
        step, startable = taker.attempt(), list(books.startable(selection))
        if not step:
            self.world.note("refusals", step.reason)
            require(not startable, f"a work has room, and says {step.reason}, but this could start: {startable}")
            return None
        task, role, kind = books.tasks[step.task], step.role, step.worker_kind
        require((task, role, kind) in startable, f"{step} went out despite {books.in_the_way(task, role, kind)}")
        beside = [job for job in self.working if job.task == step.task]
        require(
            all({job.role, role} == set(JUDGES) and job.round == task.round for job in beside),
            f"{step.dispatch} runs at once with {beside}",
        )
        about = {"repository": task.repository, "kind": kind, "began": self.world.clock(), "close_on": close_on}
        job = Attempt(step.dispatch, step.task, role, task.round, "applied", **about)
        self._check_order(job, startable)
        setback = task.setbacks.get((role, task.round))
        expect(taker.assignment.attempt, 1 + (setback.failures if setback else 0), f"the attempt of {job}")
        books.begin(job)
        self.wrappers[job], self._by_pid[self._process.pid] = wrapper, job
        self.working.append(job)
        self.jobs.append(job)
        return job

    def end_by(self, job, way, cost=None):
        self.world.note("outcomes", f"{way}, of a {'hopeless' if self.books.tasks[job.task].curse else 'good'} task")
        if way == "lost":
            self.kill_wrapper(job)
        elif way.startswith("quota"):
            reset = self.world.clock() + timedelta(seconds=self.world.pick(5, 60))
            self.finish(job, "failed", None, cost, True if way == "quota" else reset)
        else:
            self.finish(job, way, None, cost)

    def finish(self, job, outcome, verdict=None, cost=None, quota=None):
        """`quota` is as for the books."""
        result = JobResult(
            verdict=verdict and Verdict(verdict),
            cost=None if cost is None else Decimal(cost),
            quota_spent=bool(quota),
            quota_until=None if quota is True else quota,
        )
        is_rejected = outcome == "rejected"
        ending = Ending(JobOutcome("failed" if is_rejected else outcome), result=result, rejected=is_rejected)
        self.working.remove(job)
        attending.record_end(self.gate._store, job.id, ending)
        job.cost = job.cost if cost is None else max(cost, job.cost or 0)
        self.books.end(job, outcome, verdict, quota)
        if job.outcome == "succeeded":
            self.watch.succeeded(job)
        elif outcome in ("failed", "timed_out") and quota in (None, True) and not job.cancelling:
            self.watch.failed(job)
        self.world.note("outcomes", f"job {job.outcome}")
        if self.world.chance(0.05):
            self.world.fault("end recorded twice")
            attending.record_end(self.gate._store, job.id, ending)
        self.wrappers.pop(job).close()

    def kill_wrapper(self, job):
        """Its worker runs on."""
        self.world.fault("crash of a wrapper")
        job.watched = False
        self.wrappers.pop(job).close()

    def cancel(self, job):
        job.cancelling = job.cancelling or job.outcome is None
        self.gate.cancel(job.id)

    def give_up(self, job):
        """A person does so only after ending the worker, and is refused while the wrapper lives."""
        if self.world.attempt("job_running" if job.watched else None, self.gate.give_up, job.id):
            self.working.remove(job)
            self.books.drop(job, "lost")

    def spend(self, job, cost):
        self.gate.spend(job.id, cost=cost)
        job.cost = cost

    def _check_order(self, job, startable):
        """A breaker's trial has an order of its own, and a task that has just failed there lets others go first."""
        task, breaker = self.books.tasks[job.task], self.books.breakers.get(job.kind)
        if breaker and breaker.paused_at:
            self.world.note("outcomes", "trial of a breaker")
        elif breaker and (breaker.suspects or any(map(self._may_close_its_task, breaker.failures))):
            if any((each.task, each.role) == (job.task, job.role) for each in breaker.suspects):
                others = [kind for each, _, kind in startable if not each.jobs]
                require(not others or set(others) != {job.kind}, f"{job} went again before a task that was never tried")
        elif not task.in_flight:
            ahead = [each for each, *_ in startable if each.in_flight or self._priority(each) > self._priority(task)]
            require(not ahead, f"{job} went before {ahead}")

    def _may_close_its_task(self, failure):
        return [job for job in self.books.tasks[failure.task].jobs if job.role == failure.role][-1].close_on

    def _priority(self, task):
        later = (each for each in self.books.tasks.values() if task.order.name in each.order.after and not each.outcome)
        return max([task.priority, *map(self._priority, later)])

    def _liveness(self, process):
        if process.space != "here":
            return None
        return Liveness.RUNNING if self._by_pid[process.pid].watched else Liveness.GONE

    def _end_all(self, process, _mark):
        """wipgate has found the wrapper dead, and will record the job's end once the worker is gone."""
        if self.world.chance(0.2):
            self.world.fault("worker that outlasts its killing")
            return False
        self.working.remove(job := self._by_pid[process.pid])
        is_unwanted = job.cancelling or self.books.tasks[job.task].outcome == "abandoned"
        self.books.end(job, "cancelled" if is_unwanted else "lost")
        if not is_unwanted:
            self.watch.failed(job)
        self.world.note("outcomes", "job of a dead wrapper ended")
        return True
