"""A state machine on the real store: the view agrees with `start`, and no state is without a way out."""

from contextlib import suppress
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from wipgate.adapters import Gate, InputError, MustWait, NothingToStart

from support import limits
from support.winding import check_winding_down

pytestmark = pytest.mark.long_on_postgres

profiles = st.sampled_from(["full", "bounded"])


class OneTask(RuleBasedStateMachine):
    def __init__(self, location, report):
        super().__init__()
        self.gate, self.report, self.jobs, self.enrollments = Gate.open(location), report, [], []
        self.gate.configure(limits(1, 1))
        check_winding_down(self.gate)

    @initialize(profile=profiles)
    def admit(self, profile):
        self.gate.admit("t", repository="acme/api", profile=profile)

    def item(self):
        return next(iter(self.gate.ready().items), None)

    @rule()
    def start(self):
        item, step = self.item(), self.gate.start("t")
        assert bool(step) == bool(item)
        assert step or item is None or step.reason == item.reason
        if step:
            self.jobs.append(step.dispatch)

    @rule(verdicts=st.lists(st.sampled_from(["pass", "pass", "blocking"]), min_size=1, max_size=8))
    def work(self, verdicts):
        for verdict in verdicts:
            if step := self.gate.start("t"):
                self.gate.report(step.dispatch, self.report, verdict=verdict)

    @precondition(lambda self: self.jobs)
    @rule(
        back=st.integers(1, 2),
        what=st.sampled_from(
            ["launch", "applied", "sent_but_not_started", "not_sent", "pass", "blocking", "lost", "enroll"]
        ),
    )
    def touch_a_job(self, back, what):
        gate, job = self.gate, self.jobs[-back:][0]
        with suppress(InputError, MustWait, NothingToStart):
            if what in ("pass", "blocking"):
                gate.report(job, self.report, verdict=what)
            elif what == "enroll":
                self.enrollments.append(gate.enroll("t", dispatch=job))
            else:
                {"launch": gate.launch, "lost": gate.give_up}.get(what, lambda job: gate.settle(job, what))(job)

    @rule(which=st.integers(0, 8), profile=profiles)
    def touch_the_task(self, which, profile):
        gate = self.gate
        with suppress(InputError):
            [
                lambda: gate.escalate("t", code="stuck"),
                lambda: gate.retry("t"),
                lambda: gate.hold("t", reason="Paused."),
                lambda: gate.resume("t"),
                lambda: gate.quota("default", remaining=0),
                lambda: gate.readback("t", "merge", evidence="Seen."),
                lambda: gate.admit("t", again=True, profile=profile),
                lambda: gate.close_task("t", outcome="abandoned"),
                lambda: self.enrollments.append(gate.enroll("t")),
            ][which]()

    def teardown(self):
        """Do what the view says until the task is closed: by landing it, unless it was abandoned on the way."""
        with self.gate:
            for _ in range(40):
                if (item := self.item()) is None:
                    assert self.gate.capacity("next", repository="acme/api")
                    assert self.gate.check().problems == ()
                    return
                self.take_the_next_step(item)
            raise AssertionError(f"No way out of {item}.")

    def take_the_next_step(self, item):
        gate = self.gate
        match item.reason:
            case _ if item:
                gate.report(gate.start("t").dispatch, self.report, verdict="pass")
            case "operator_hold":
                gate.resume("t")
            case "quota_exhausted":
                gate.quota("default", remaining=1)
            case "task_exception":
                gate.retry("t")
            case "release_readback_required" if not self.unsettled():
                gate.readback("t", item.phase, evidence="Seen.")
            case "prerequisite_delivery_unconfirmed" if not self.unsettled():
                gate.admit("t", again=True, profile="bounded")
            case _:
                while self.enrollments:
                    gate.resolve(self.enrollments.pop())
                for job in self.jobs:
                    with suppress(InputError):
                        gate.give_up(job)

    def unsettled(self):
        return any(claim.status for claim in self.gate.admit("t").claims)


def test_every_reachable_state_has_commands_that_close_the_task_and_free_its_slot(store, tmp_path):
    numbers, report = count(), tmp_path / "report.md"
    report.write_text("Done.")
    examples = 15 if "://" in store else 50
    run_state_machine_as_test(
        lambda: OneTask(f"{store}_{next(numbers)}", report),
        settings=settings(max_examples=examples, stateful_step_count=25),
    )
