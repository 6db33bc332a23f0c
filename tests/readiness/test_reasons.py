"""Every reason, reached through the store. Each scenario leaves the task `t` with the reason that it is named for."""

import shutil

import pytest

from wipgate.adapters._messages.rows import describe_why
from wipgate.adapters._messages.text import as_sentence
from wipgate.policy import to_wire
from wipgate.policy._readiness.checks import CHECKS
from wipgate.policy.readiness import Reason

from support.factory import ROSTER, commit, verdict

pytestmark = pytest.mark.long_on_postgres

SCENARIOS = {}


def gives(ready, dispatchable):
    def note(scenario):
        SCENARIOS[scenario.__name__] = (scenario, ready, dispatchable)
        return scenario

    return note


@gives(None, None)
def task_not_registered(f, _):
    f.gate.record("t", role="developer")


@gives(None, None)
def task_not_admitted(f, _):
    f.gate.register("t", repository="acme/api")


@gives(False, False)
def policy_changed(f, _):
    f.admit(policies=[f.file(), policy := f.file()])
    policy.write_text("Other rules.")


@gives(False, False)
def binding_changed(f, herdr):
    with f.gate.supervise():
        f.admit()
    herdr.enter_pane()
    f.supervise()


@gives(False, False)
def operator_hold(f, _):
    f.admit()
    f.gate.hold(reason="Release freeze.")


@gives(False, False)
def contract_changed(f, _):
    f.admit(contract=(contract := f.file()))
    contract.write_text("Another job.")


@gives(False, False)
def generation_changed(f, _):
    f.admit()
    f.admit(again=True)
    return {"generation": 1}


@gives(False, False)
def enrollment_owner_unverified(f, _):
    f.admit()
    f.gate.enroll("t")


@gives(None, None)
def configuration_unreadable(f, _):
    f.admit()
    f.sql("UPDATE revisions SET document = ?", "{")


@gives(None, None)
def workflow_inputs_unverified(f, _):
    f.admit(contract=(contract := f.file()))
    contract.unlink()


@gives(False, False)
def task_exception(f, _):
    f.admit()
    f.gate.escalate("t", code="stuck")


@gives(False, False)
def task_complete(f, _):
    f.admit()
    f.gate.enroll("t", dispatch=f.send())
    f.gate.close_task("t", outcome="merged")


@gives(False, False)
def pending_intent(f, _):
    f.admit()
    f.gate.start("t")


@gives(None, False)
def release_readback_required(f, _):
    f.verifying()
    for _role in ("reviewer", "tester", "release"):
        f.work()


@gives(False, False)
def current_jobs_require_observation(f, _):
    f.admit()
    f.send()


@gives(False, False)
def specialist_evidence_required(f, _):
    f.admit(specialists=["security", "privacy"])
    f.gate.evidence("t", "security", f.file())


@gives(False, False)
def dependency_unfinished(f, _):
    f.admit("first")
    f.gate.close_task("first", outcome="abandoned")
    f.admit(after=["first"])


@gives(None, None)
def dependency_unverified(f, _):
    f.admit(after=["first"])


@gives(False, False)
def current_head_changed(f, _):
    commit(f.verifying(), "after the pass")


@gives(False, False)
def prerequisite_delivery_unconfirmed(f, _):
    f.admit(profile="bounded")
    f.work()
    f.work()
    f.admit(again=True, profile="full")


@gives(False, False)
def prerequisite_changed(f, _):
    f.admit(profile="full")
    f.work().write_text("Rewritten.")


@gives(None, None)
def preparation_unverified(f, _):
    shutil.rmtree(f.verifying())


@gives(True, False)
def global_in_flight_limit(f, _):
    f.configure(in_flight=1)
    f.send("other", repository="acme/api")
    f.admit()


@gives(True, False)
def recorded_plan_invalid(f, _):
    f.admit()
    f.gate.settle(f.gate.start("t").dispatch, "not_sent")
    f.configure(roster=[{"name": "deep"}])


@gives(True, False)
def quota_exhausted(f, _):
    f.admit()
    f.quota(quick=0, deep=-1)


@gives(True, False)
def worker_selection_failed(f, _):
    f.admit(exclude_kinds=["quick", "deep"])


@gives(True, None)
def measurement_required(f, _):
    f.admit()


@gives(True, None)
def quota_unmeasured(f, _):
    f.admit()
    f.quota(quick=0)


@gives(True, None)
def executor_health_unverified(f, _):
    f.admit()
    f.quota(quick=5)


@gives(True, None)
def native_foreman_unverified(f, herdr):
    herdr.enter_pane()
    f.supervise()
    f.admit()
    f.quota(quick=5)
    herdr.hosts(None)


@gives(True, True)
def preparation_ready(f, _):
    f.supervise()
    f.verifying(policies=[f.file()], contract=f.file())
    f.quota(quick=5)


@gives(True, False)
def lane_busy(f, _):
    f.admit("first", lane="docs")
    f.send("first")
    f.admit(lane="docs")


def under(f, **budget):
    """Another task takes what room there is."""
    f.gate.configure({"worker_kinds": ROSTER, "task_budgets": [budget]}, allow_removal=True)
    f.admit("first")
    f.send("first")
    f.admit()


@gives(True, False)
def task_budget_exhausted(f, _):
    under(f, cost=3, per="task", estimate=2)
    f.gate.give_up(f.send())


@gives(True, False)
def budget_exhausted(f, _):
    under(f, tokens=3, per="1h", estimate=2)


@gives(True, False)
def start_rate_limit(f, _):
    under(f, starts=1, per="1h")


@gives(True, False)
def job_limit(f, _):
    under(f, jobs=1)


def test_every_reason_has_a_scenario():
    """The view answers for `start`, which is not held up by what holds up the queue."""
    assert set(Reason) - SCENARIOS.keys() == {row.reason for row in CHECKS if row.queue_only}


@pytest.mark.parametrize("reason", SCENARIOS)
def test_the_view_its_text_and_a_start_agree_on_the_reason(factory, herdr, cli, reason):
    scenario, ready, dispatchable = SCENARIOS[reason]
    request = scenario(factory, herdr) or {}
    item = factory.item(**request)
    assert verdict(item) == (reason, ready, dispatchable)
    assert ("worker_kind" in to_wire(item)) == (reason == "preparation_ready")
    assert ("capacity" in to_wire(item)) == (reason in ("preparation_ready", "global_in_flight_limit"))

    goes_ahead = ready is True and dispatchable is not False
    text = cli("ready", "--task", "t", *(f"--{name}={value}" for name, value in request.items())).out
    assert (f"\n{as_sentence(describe_why(item._why))}\n" in text, str(reason) in text) == (True, False)
    assert ("goes ahead" in text) == goes_ahead

    step = factory.gate.start("t", **request)
    assert (bool(step), step.reason) == (goes_ahead, None if goes_ahead else reason)


def test_a_task_that_comes_after_one_of_another_repository_is_never_falsely_ready(factory, gate):
    gate.admit("oak-6", repository="acme/oak", after=["fir-2"])
    assert factory.item("oak-6").ready is None
    gate.register("fir-2", repository="acme/fir")
    assert factory.item("oak-6").ready is False
    gate.admit("fir-2")
    factory.work("fir-2")
    assert factory.item("oak-6").ready is False
    assert not gate.start("oak-6")
    gate.close_task("fir-2", outcome="merged")
    assert factory.item("oak-6").ready is True
