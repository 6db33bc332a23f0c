"""A state machine drives the real store beside a naive model."""

from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from wipgate.adapters import Gate, InputError, NothingToStart
from wipgate.adapters.testing import Clock

from support import limits
from support.naive import naive_decision
from support.winding import check_winding_down

HOMES = {"a": "acme/api", "b": "acme/api", "c": "acme/web", "d": "acme/web"}
tasks = st.sampled_from(sorted(HOMES))
indexes = st.integers(0, 5)


@dataclass
class Job:
    id: str
    role: str
    status: str = "reserved"


@dataclass
class Model:
    jobs: list = field(default_factory=list)
    recorded: set = field(default_factory=set)
    enrollments: list = field(default_factory=list)
    closed: bool = False

    def roles(self):
        return {job.role for job in self.jobs if job.status != "not_sent"}

    def is_held(self):
        return bool(self.enrollments) or self.is_unsettled()

    def is_unsettled(self):
        return any(job.status not in ("applied", "not_sent") for job in self.jobs)

    def is_in_flight(self):
        return self.is_held() or (not self.closed and bool(self.roles() | self.recorded))


class Factory(RuleBasedStateMachine):
    def __init__(self, location):
        super().__init__()
        self.clock = Clock()
        self.gate = Gate.open(location, clock=self.clock)
        check_winding_down(self.gate)
        self.configure(2, 1, None)
        self.tasks = {name: Model() for name in HOMES}
        for name, repository in HOMES.items():
            self.gate.admit(name, repository=repository)

    def teardown(self):
        with self.gate:
            assert self.gate.check().problems == ()

    def in_flight(self):
        return {
            name: (HOMES[name], "reviewer" in task.roles() | task.recorded)
            for name, task in self.tasks.items()
            if task.is_in_flight()
        }

    def jobs(self):
        return [(task, job) for task in self.tasks.values() for job in task.jobs]

    def pick(self, index):
        return self.jobs()[-1 - index % len(self.jobs())]

    @rule(in_flight=st.integers(1, 3), integration=st.integers(1, 2), each=st.none() | st.integers(1, 2))
    def configure(self, in_flight, integration, each):
        self.config = limits(in_flight, integration, repositories={"*": (each, 1)} if each else {})
        self.gate.configure(self.config)

    @rule(seconds=st.sampled_from([-3600, 60]))
    def move_the_clock(self, seconds):
        self.clock.advance(seconds=seconds)

    @rule(name=tasks, role=st.sampled_from(["developer", "developer", "reviewer"]))
    def start(self, name, role):
        task = self.tasks[name]
        if role != "developer" and not task.closed and not task.is_in_flight():
            with pytest.raises(InputError, match="has not started"):
                self.gate.start(name, role=role)
            return
        allowed, _, _ = naive_decision(self.in_flight(), self.config, name, HOMES[name])
        pending = any(job.status in ("reserved", "sending") for job in task.jobs)
        nothing_to_start = task.closed or role in task.roles()
        step = self.gate.start(name, role=role)
        assert bool(step) == (allowed and not pending and not task.enrollments and not nothing_to_start)
        assert step.must_wait == (not step and not nothing_to_start)
        if step:
            task.jobs.append(Job(step.dispatch, role))

    @precondition(jobs)
    @rule(index=indexes)
    def launch(self, index):
        task, job = self.pick(index)
        if job.status == "reserved" and not task.closed:
            assert self.gate.launch(job.id)
            job.status = "sending"
            return
        with pytest.raises(NothingToStart):
            self.gate.launch(job.id)
        if job.status == "reserved":
            job.status = "not_sent"

    @precondition(jobs)
    @rule(index=indexes, status=st.sampled_from(["applied", "not_sent", "sent_but_not_started"]))
    def settle(self, index, status):
        _, job = self.pick(index)
        if job.status in ("applied", "not_sent") and status != job.status:
            with pytest.raises(InputError, match="final"):
                self.gate.settle(job.id, status)
        else:
            self.gate.settle(job.id, status)
            job.status = status

    @rule(name=tasks)
    def record_a_review(self, name):
        self.gate.record(name, role="reviewer")
        self.tasks[name].recorded.add("reviewer")

    @rule(name=tasks)
    def enroll_or_resolve(self, name):
        if enrollments := self.tasks[name].enrollments:
            self.gate.resolve(enrollments.pop())
        else:
            enrollments.append(self.gate.enroll(name))

    @rule(name=tasks)
    def close(self, name):
        self.tasks[name].closed = True
        assert self.gate.close_task(name, outcome="merged").in_flight == self.tasks[name].is_held()

    @rule(name=tasks)
    def admit_again(self, name):
        task = self.tasks[name]
        if task.is_held() if task.closed else task.is_unsettled():
            with pytest.raises(InputError, match="cannot be admitted again"):
                self.gate.admit(name, again=True)
        else:
            self.gate.admit(name, again=True)
            self.tasks[name] = Model() if task.closed else task

    @invariant()
    def the_store_agrees(self):
        holders = self.gate.status().tasks.holders
        assert {each.task: (each.repository, each.integration) for each in holders} == self.in_flight()
        decision = self.gate.capacity("new", repository="acme/api")
        _, conditions, blocking = naive_decision(self.in_flight(), self.config, "new", "acme/api")
        assert (list(decision.conditions), decision.blocking_tasks.total) == (conditions, len(blocking))


@pytest.mark.long
def test_the_store_agrees_with_a_naive_model(store):
    numbers, examples = count(), 12 if "://" in store else 40
    run_state_machine_as_test(
        lambda: Factory(f"{store}_{next(numbers)}"), settings=settings(max_examples=examples, stateful_step_count=40)
    )
