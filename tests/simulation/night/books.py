"""What the queue may start, and what a job's end does. Like the day's books, these import none of wipgate's rules."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ..books import QUOTA_SECONDS, Books, Job, Task
from ..limits import KINDS
from .ledger import has_room

JUDGES = ("reviewer", "tester")
DAY = timedelta(days=1)


@dataclass(eq=False, repr=False, kw_only=True)
class Attempt(Job):
    """`outcome` is None until its end is recorded, and `watched` says whether its wrapper lives."""

    repository: str
    kind: str
    began: datetime
    close_on: str | None
    watched: bool = True
    cancelling: bool = False
    cost: int | None = None
    outcome: str | None = None
    ended: datetime | None = None


@dataclass
class Setback:
    at: datetime
    failures: int = 0
    delays: int = 0
    deferred_since: datetime | None = None
    to_blame: bool = False


@dataclass
class QueuedTask(Task):
    """`setbacks` are by role and round. `given_up` says if it is escalated for its "attempts" or "trials".

    A hopeless task has a `curse`: the way in which each of its jobs ends.
    """

    priority: int = 0
    lane: str | None = None
    branch: str | None = None
    exclude_kinds: tuple = ()
    setbacks: dict = field(default_factory=dict)
    given_up: str | None = None
    curse: str | None = None

    def escalate(self, *, given_up=None):
        if not self.outcome and not self.in_exception:
            self.in_exception, self.given_up = True, given_up

    def advance(self, *, extra_round=False):
        """A developer that blocks has a question, which only a retry answers."""
        asks = any((job.role, job.round, job.verdict) == ("developer", self.round, "blocking") for job in self.jobs)
        if self.order.profile and asks and not extra_round:
            self.escalate()
        else:
            super().advance(extra_round=extra_round)

    def retry(self):
        self.in_exception, self.given_up = False, None
        self.advance(extra_round=True)


@dataclass
class Breaker:
    failures: list = field(default_factory=list)
    suspects: list = field(default_factory=list)
    paused_at: datetime | None = None
    failed_trials: int = 0
    trial: Attempt | None = None


class NightBooks(Books):
    """`holds` has the end of each by its scope and name, and `quota` when each kind that is used up comes back."""

    def __init__(self, clock, limits, *, shared_account):
        super().__init__(clock, limits)
        self.shared_account = shared_account
        self.holds, self.allowed, self.breakers = {}, {}, {}

    def is_excepted(self, name):
        return name in self.allowed and self.clock() < self.allowed[name]

    def note_quota(self, kind, remaining, until=None):
        self.quota[kind] = remaining, until or self.clock() + timedelta(seconds=QUOTA_SECONDS), until

    def exhausted_kinds(self):
        spent = [kind for kind, (remaining, lapses, _) in self.quota.items() if not remaining and self.clock() < lapses]
        return KINDS if spent and self.shared_account else spent

    def in_the_way(self, task, role, kind):
        """Why the queue may not start this job on that kind, or None."""
        order, now, queue = task.order, self.clock(), self.limits.queue
        if any(
            scope in (None, order.name, order.repository) and (until is None or now < until)
            for (scope, _), until in self.holds.items()
        ):
            return "a hold"
        if reason := self.obstacle(task, (role, task.round)):
            return reason
        lanes = {(each.repository, each.lane) for each in self.tasks.values() if each.in_flight}
        setback, breaker = task.setbacks.get((role, task.round)), self.breakers.get(kind, Breaker())
        rows = {
            "its lane": task.lane and not task.in_flight and (task.repository, task.lane) in lanes,
            "quota": kind in self.exhausted_kinds(),
            "a budget": not all(has_room(each, self.tasks, task, role, kind, now) for each in self.limits.budgets),
            "a trial": breaker.trial and breaker.trial.watched,
            "a pause": breaker.paused_at
            and _since(breaker.paused_at, now) < queue["breaker_seconds"] * min(2**breaker.failed_trials, 12),
            "a delay": setback
            and setback.delays
            and _since(setback.at, now) < queue["retry_seconds"] * min(2 ** (setback.delays - 1), 30),
        }
        return next((reason for reason, applies in rows.items() if applies), None)

    def startable(self, selection):
        for task in self.tasks.values():
            if not task.outcome and task.repository in (selection.repositories or [task.repository]):
                for role in task.roles:
                    if role in (selection.roles or [role]) and not task.has_job(role, task.round):
                        kinds = [kind for kind in selection.kinds or KINDS if kind not in task.exclude_kinds]
                        yield from ((task, role, kind) for kind in kinds if not self.in_the_way(task, role, kind))

    def begin(self, job):
        task = self.tasks[job.task]
        task.jobs.append(job)
        task.enrollments[job.id] = job
        if (breaker := self.breakers.get(job.kind)) and breaker.paused_at:
            breaker.trial = job

    def is_to_blame(self, task, role):
        return (setback := task.setbacks.get((role, task.round))) is not None and setback.to_blame

    def end(self, job, outcome, verdict=None, quota=None):
        """`quota` is the reset of a spent one, or True if none is named."""
        task, now = self.tasks[job.task], self.clock()
        breaker = self.breakers.setdefault(job.kind, Breaker())
        if is_trial := breaker.trial is job:
            breaker.trial = None
        if quota is True and self.is_to_blame(task, job.role):
            quota = None
        until = now + timedelta(seconds=self.limits.queue["breaker_seconds"]) if quota is True else quota
        if until and (self.quota.get(job.kind, [None])[-1] or now) < until:
            self.note_quota(job.kind, 0, until)
        if outcome == "succeeded" and (verdict or job.role not in JUDGES):
            self._succeed(task, job, verdict or "pass")
            del self.breakers[job.kind]
            for each in (*breaker.suspects, *breaker.failures):
                _blame(self.tasks[each.task], each.role)
            return
        is_rejected = outcome in ("succeeded", "rejected")
        self.drop(job, "failed" if is_rejected else "deferred" if quota else outcome)
        if job.cancelling:
            task.escalate()
        elif is_rejected:
            self._use_attempt(task, job)
        elif outcome == "cancelled":
            self._interrupt(task, job, None)
        elif job.outcome == "deferred":
            if is_trial:
                breaker.paused_at = now
            if quota is True or (quota and (job.role, task.round) in task.setbacks):
                breaker.suspects.append(job)
            (self._interrupt if quota else self._excuse)(task, job, "trials" if quota else None)
        else:
            self._fail(task, job, breaker, is_trial)

    def drop(self, job, outcome):
        job.outcome, job.ended, job.lost = outcome, self.clock(), True
        self.tasks[job.task].end_job(job)

    def _succeed(self, task, job, verdict):
        job.outcome, job.ended, job.verdict = "succeeded", self.clock(), verdict
        task.setbacks.pop((job.role, job.round), None)
        task.end_job(job)
        if task.order.profile or task.outcome:
            return
        if verdict == "blocking":
            job.lost = True
            task.escalate()
        elif job.close_on == "exit" and not task.branch:
            task.outcome = "merged"

    def _fail(self, task, job, breaker, is_trial):
        if is_trial:
            breaker.paused_at, breaker.failed_trials = self.clock(), breaker.failed_trials + 1
        if self.is_to_blame(task, job.role):
            breaker.suspects.append(job)
            self._use_attempt(task, job)
        elif breaker.paused_at:
            breaker.suspects.append(job)
            self._excuse(task, job, "trials")
        elif len({job.task, *(each.task for each in breaker.failures)}) < self.limits.queue["breaker_tasks"]:
            breaker.failures.append(job)
            self._use_attempt(task, job)
        else:
            self.breakers[job.kind] = Breaker([], [*breaker.suspects, *breaker.failures, job], self.clock())
            self._delay(task, job)
            for each in breaker.failures:
                _refund(self.tasks[each.task], each.role)

    def _delay(self, task, job):
        if task.outcome or task.round != job.round:
            return None
        setback = task.setbacks.setdefault((job.role, job.round), Setback(self.clock()))
        setback.at, setback.delays = self.clock(), setback.delays + 1
        return setback

    def _interrupt(self, task, job, given_up):
        had = task.setbacks.get((job.role, job.round))
        if had and had.delays >= 2:
            self._excuse(task, job, given_up)
        elif (setback := self._delay(task, job)) and not had:
            setback.delays = 0

    def _excuse(self, task, job, given_up):
        if setback := self._delay(task, job):
            setback.deferred_since = setback.deferred_since or setback.at
            if setback.at - setback.deferred_since >= DAY:
                task.escalate(given_up=given_up)

    def _use_attempt(self, task, job):
        if setback := self._delay(task, job):
            setback.failures, setback.deferred_since = setback.failures + 1, None
            if setback.failures >= self.limits.queue["max_attempts"]:
                if job.close_on:
                    task.outcome = "abandoned"
                task.escalate(given_up="attempts")


def _blame(task, role):
    if not task.outcome and (setback := task.setbacks.get((role, task.round))) and not setback.to_blame:
        setback.to_blame, setback.deferred_since = True, None
        if task.given_up == "trials":
            task.retry()


def _refund(task, role):
    if (
        task.outcome
        or not (setback := task.setbacks.get((role, task.round)))
        or not setback.failures
        or setback.to_blame
    ):
        return
    setback.failures, setback.delays = setback.failures - 1, setback.delays - 1
    worst = max((each.failures for (_, round), each in task.setbacks.items() if round == task.round), default=0)
    if task.given_up == "attempts" and worst <= setback.failures:
        task.retry()


def _since(time, now):
    return (now - time).total_seconds()
