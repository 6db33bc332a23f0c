"""A whole night through the public pure core, with no store. What must hold is kept apart, in plain sets and times."""

from collections import Counter
from datetime import timedelta
from decimal import Decimal
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from wipgate.policy import Snapshot, from_wire, parse_config, to_wire
from wipgate.policy import tasks as rules
from wipgate.policy.queue import Ending, JobResult, Selection, queue_order, record_end, take_next
from wipgate.policy.readiness import Facts, ledger_of
from wipgate.policy.tasks import Inputs, Profile, Task, summarize

from support import NOW, limits

SLOTS, JOBS, ATTEMPTS, RETRY, PAUSE = 4, 3, 2, timedelta(seconds=10), timedelta(seconds=60)
QUEUE = {"max_attempts": ATTEMPTS, "retry_seconds": 10, "breaker_tasks": 2, "breaker_seconds": 60}
SECTIONS = {
    "worker_kinds": [{"name": "quick"}, {"name": "deep"}],
    "task_queue": QUEUE,
    "task_budgets": [{"jobs": JOBS}],
}
CONFIG = parse_config(limits(SLOTS, SLOTS, **SECTIONS)).unwrap()
FAILURES = ("failed", "timed_out", "lost")

numbers = st.integers(0, 11)
new_tasks = st.fixed_dictionaries(
    {
        "repository": st.sampled_from(["acme/api", "acme/web"]),
        "priority": st.integers(-1, 2),
        "lane": st.sampled_from(["", "", "schema"]),
        "profile": st.sampled_from([None, None, Profile.FULL]),
        "after": st.lists(numbers, max_size=1),
        "excluded": st.sampled_from([[], ["deep"]]),
    }
)


def pick(items, number):
    return list(items)[number % len(items)]


class Night(RuleBasedStateMachine):
    def __init__(self, met):
        super().__init__()
        self.met, self.now, self.ids = met, NOW, count()
        self.tasks, self.breakers, self.quota = {}, {}, ()
        # The steps of the jobs that run, by dispatch, and of the trials among them, by kind.
        self.running, self.trials = {}, {}
        # Until when a task is held, a job is delayed, a kind's quota is spent, and a kind rests.
        self.held, self.delayed, self.spent, self.resting = {}, {}, {}, {}
        self.merged, self.cost = set(), 0

    def facts(self):
        tasks = self.tasks.values()
        return Facts(
            now=self.now,
            snapshot=Snapshot.from_records(map(rules.records, tasks)),
            config=CONFIG,
            breakers=self.breakers,
            quota=self.quota,
            ledger=ledger_of(tasks, CONFIG, self.now),
        )

    def save(self, changes):
        """As through a database."""
        self.tasks |= {name: from_wire(to_wire(task), Task).unwrap() for name, task in changes.tasks.items()}
        self.breakers, self.quota = changes.breakers, changes.quota

    def change(self, name, transition, *arguments, **more):
        self.tasks[name] = transition(self.tasks[name], *arguments, **more).unwrap()

    def attempts(self):
        return Counter(
            {(name, each.role): each.failures for name, task in self.tasks.items() for each in task.setbacks}
        )

    def is_open(self, kind):
        return kind in self.breakers and self.breakers[kind].paused_at is not None

    def named(self, holds):
        return [name for name, task in self.tasks.items() if holds(summarize(task))]

    def escalated(self):
        return self.named(lambda each: each.phase == "exception")

    def landing(self):
        listed = {job.task for job in queue_order(self.tasks.values(), self.facts()).jobs}
        idle = self.named(lambda each: each.in_flight and not each.running and each.phase != "exception")
        return [name for name in idle if name not in listed]

    @initialize(backlog=st.lists(new_tasks, min_size=3, max_size=6))
    def evening(self, backlog):
        for new in backlog:
            self.admit(new)
        self.take_all([])

    @rule(new=new_tasks)
    def admit(self, new):
        after = [pick(self.tasks, number) for number in new["after"] if self.tasks]
        inputs = Inputs(profile=new["profile"], after=after, exclude_kinds=new["excluded"])
        name = f"t{len(self.tasks)}"
        self.tasks[name] = Task(name)
        self.change(name, rules.admit, repository=new["repository"], inputs=inputs, now=self.now)
        self.change(name, rules.arrange, priority=new["priority"], lane=new["lane"])

    @rule(kinds=st.sampled_from([[], [], ["quick"], ["deep"]]))
    def take_all(self, kinds):
        while self.take(Selection(kinds=kinds)):
            pass

    def take(self, selection):
        tasks, facts = list(self.tasks.values()), self.facts()
        able = [(job.task, job.role) for job in queue_order(tasks, facts, selection=selection).jobs if not job.reason]
        changes, step = take_next(tasks, facts, dispatch=f"d-{next(self.ids)}", selection=selection).unwrap()
        if not step:
            assert (able, changes.tasks) == ([], {})
            self.met[step.reason] += 1
            return False
        job, kind, inputs = (step.task, step.role), step.worker_kind, self.tasks[step.task].inputs
        is_in_doubt = self.is_open(kind) or (kind in self.breakers and self.breakers[kind].suspects)
        assert job in (able if is_in_doubt else able[:1])
        assert job not in [(each.task, each.role) for each in self.running.values()]
        assert set(inputs.after) <= self.merged
        assert kind in (selection.kinds or [kind])
        assert kind not in inputs.exclude_kinds
        waits = [self.held.get(step.task), self.delayed.get(job), self.spent.get(kind), self.resting.get(kind)]
        assert all(until <= self.now for until in waits if until)
        if self.is_open(kind):
            assert self.trials.get(kind) not in self.running
            self.trials[kind] = step.dispatch
            self.met["trial"] += 1
        self.save(changes)
        self.running[step.dispatch] = step
        return True

    def end(self, number, outcome, **result):
        """Gives the job's step, and the attempts that it has used and given back."""
        step, before = self.running.pop(pick(self.running, number)), self.attempts()
        ending = Ending(outcome, result=JobResult(cost=2, **result))
        self.save(record_end(self.tasks.values(), self.facts(), step.dispatch, ending).unwrap())
        again = record_end(self.tasks.values(), self.facts(), step.dispatch, ending).unwrap()
        assert (again.tasks, again.breakers, again.quota) == ({}, self.breakers, self.quota)
        self.cost += 2
        return step, self.attempts() - before, before - self.attempts()

    @precondition(lambda self: self.running)
    @rule(number=numbers, verdict=st.sampled_from(["pass", "pass", "blocking"]))
    def succeed(self, number, verdict):
        step, used, _ = self.end(number, "succeeded", verdict=verdict)
        assert not used
        assert step.worker_kind not in self.breakers
        self.resting.pop(step.worker_kind, None)
        self.trials.pop(step.worker_kind, None)
        if verdict == "blocking":
            self.delayed = {job: until for job, until in self.delayed.items() if job[0] != step.task}

    @precondition(lambda self: self.running)
    @rule(number=numbers, outcomes=st.lists(st.sampled_from(FAILURES), min_size=1, max_size=2))
    def fail(self, number, outcomes):
        for outcome in outcomes[: len(self.running)]:
            self.fail_one(number, outcome)

    @precondition(lambda self: self.running)
    @rule(number=numbers, seconds=st.sampled_from([1, 15, 70]))
    def fail_twice(self, number, seconds):
        name = self.running[pick(self.running, number)].task
        self.fail_one(number, "failed")
        self.let_time_pass(seconds)
        if name in (names := [step.task for step in self.running.values()]):
            self.fail_one(names.index(name), "failed")

    def is_to_blame(self, number):
        """Whether another job has succeeded on a kind on which this one had failed."""
        step = self.running[pick(self.running, number)]
        return any(each.to_blame and each.role == step.role for each in self.tasks[step.task].setbacks)

    def fail_one(self, number, outcome, **result):
        step = self.running[pick(self.running, number)]
        job, kind, was = (step.task, step.role), step.worker_kind, summarize(self.tasks[step.task])
        was_open, blamed = self.is_open(kind), self.breakers[kind].failures if kind in self.breakers else ()
        is_to_blame = self.is_to_blame(number)
        _, used, refunded = self.end(number, outcome, **result)
        is_same_round = was.correction == summarize(self.tasks[step.task]).correction
        if is_to_blame or not self.is_open(kind):
            assert self.is_open(kind) == was_open
            if is_same_round and not was.outcome:
                assert (used, refunded) == ({job: 1}, {})
                self.delayed[job] = self.now + RETRY
            return
        assert not used
        if not was_open or self.trials.get(kind) == step.dispatch:
            self.resting[kind] = self.now + PAUSE
        if not was_open:
            assert len({step.task, *(each.task for each in blamed)}) == QUEUE["breaker_tasks"]
            assert not is_same_round or refunded <= Counter((each.task, each.role) for each in blamed)
            self.met["refund"] += bool(refunded)
            for each in blamed:
                self.delayed.pop((each.task, each.role), None)

    @precondition(lambda self: self.running)
    @rule(number=numbers, how=st.sampled_from(["deferred", "cancelled", "quota", "quota until"]))
    def end_through_no_fault(self, number, how):
        if how == "quota" and self.is_to_blame(number):
            self.fail_one(number, "failed", quota_spent=True)
            return
        until = self.now + 5 * PAUSE if how == "quota until" else None
        quota = {"quota_spent": True, "quota_until": until} if "quota" in how else {}
        step, used, _ = self.end(number, "failed" if quota else how, **quota)
        assert not used
        if quota:
            self.spent[step.worker_kind] = max(until or self.now + PAUSE, self.spent.get(step.worker_kind, NOW))

    @rule(seconds=st.sampled_from([1, 15, 70, 400]))
    def let_time_pass(self, seconds):
        self.now += timedelta(seconds=seconds)
        self.take_all([])

    @rule(number=numbers, minutes=st.sampled_from([0, 1, 10]))
    def hold_or_resume(self, number, minutes):
        name = pick(self.tasks, number)
        self.held[name] = self.now + timedelta(minutes=minutes)
        self.change(name, rules.resume)
        if minutes and not summarize(self.tasks[name]).outcome:
            self.change(name, rules.hold, reason="Not yet.", until=self.held[name], now=self.now)

    @rule()
    def retry_and_merge(self):
        for name in self.escalated():
            self.met[self.tasks[name].exception] += 1
            self.change(name, rules.retry, now=self.now)
            self.delayed = {job: until for job, until in self.delayed.items() if job[0] != name}
        for name in self.landing():
            self.change(name, rules.close, outcome="merged", now=self.now)
            self.merged.add(name)

    @invariant()
    def no_limit_is_passed(self):
        flying = [self.tasks[name] for name in self.named(lambda each: each.in_flight)]
        lanes = Counter((task.repository, task.lane) for task in flying if task.lane)
        assert len(flying) <= SLOTS
        assert len(self.running) <= JOBS
        assert set(lanes.values()) <= {1}
        assert {name for (name, _), used in self.attempts().items() if used >= ATTEMPTS} <= set(self.escalated())

    @invariant()
    def no_job_and_no_cost_is_lost(self):
        assert {job for task in self.tasks.values() for job in summarize(task).running} == self.running.keys()
        assert sum(job.cost or 0 for task in self.tasks.values() for job in task.dispatches) == self.cost

    def teardown(self):
        """Whatever the night has left, every task lands once the agents work and someone answers the escalations."""
        for _ in range(10 * len(self.tasks)):
            while self.running:
                self.succeed(0, "pass")
            self.retry_and_merge()
            if self.merged == self.tasks.keys():
                return
            self.let_time_pass(3600)
        assert self.merged == self.tasks.keys()


@pytest.mark.parametrize("cost", [2, 2.0, "2.00", Decimal(2)])
def test_a_foreman_may_give_a_cost_as_any_number(cost):
    assert repr(JobResult(cost=cost).cost) == "Decimal('2')"


def test_a_whole_night_needs_no_store():
    met = Counter()
    run_state_machine_as_test(lambda: Night(met), settings=settings(max_examples=30, stateful_step_count=50))
    assert {"retry_delay", "worker_kind_failing", "job_limit", "trial", "refund", "attempt_limit"} <= set(+met)
