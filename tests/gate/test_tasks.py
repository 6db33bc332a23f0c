import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from wipgate.adapters import Gate, InputError, MustWait, WipgateError
from wipgate.policy import from_wire, to_wire

from support import WIPGATE, limits


@pytest.fixture
def gate(gate):
    gate.configure(limits(1))
    return gate


def claims(summary):
    return [(claim.cause, claim.status) for claim in summary.claims]


def test_the_wire_form_of_a_wait(gate):
    gate.start("t-1", repository="acme/api")
    assert to_wire(gate.start("t-7", repository="acme/api")) == {
        "schema_version": 2,
        "wake_agent": False,
        "data": {
            "task": "t-7",
            "generation": 1,
            "status": "waiting",
            "phase": "implement",
            "correction": 0,
            "jobs": {},
            "pending_intent": None,
            "reason": "global_in_flight_limit",
            "exception": None,
            "authorizes_acceptance": False,
            "authorizes_release": False,
            "capacity": to_wire(gate.capacity("t-7")),
        },
    }


def test_every_answer_round_trips(gate):
    steps = [gate.start(task, repository="acme/api") for task in ["a", "a", "b"]]
    for value in [*steps, gate.close_task("a", outcome="merged"), gate.status(), gate.check()]:
        assert from_wire(to_wire(value), type(value)).unwrap() == value


def test_without_limits_a_step_has_no_capacity(gate):
    with pytest.raises(InputError, match="or allow the removal"):
        gate.configure({"worker_kinds": [{"name": "default"}]})
    gate.configure({"worker_kinds": [{"name": "default"}]}, allow_removal=True)
    assert "capacity" not in to_wire(gate.start("t", repository="acme/api"))["data"]


def test_an_exception_in_the_block_leaves_delivery_uncertain(gate):
    with pytest.raises(ConnectionError), gate.dispatch("t", repository="acme/api") as step:
        raise ConnectionError
    assert claims(gate.close_task("t", outcome="abandoned")) == [("unsettled_dispatch", "sending")]
    assert not gate.settle(step.dispatch, "applied").in_flight


def test_a_job_that_was_given_up_keeps_the_slot_and_may_be_reserved_again(gate):
    with gate.dispatch("t", repository="acme/api") as first:
        gate.enroll("t", dispatch=first.dispatch)
    assert claims(gate.give_up(first.dispatch)) == [("not_closed", None)]
    assert gate.start("t").dispatch not in (None, first.dispatch)


def test_not_sent_ends_the_jobs_enrollment(gate):
    step = gate.start("t", repository="acme/api")
    gate.enroll("t", dispatch=step.dispatch)
    assert not gate.settle(step.dispatch, "not_sent").in_flight


def test_a_clock_that_steps_back_never_reopens_a_task(gate, store, clock):
    with Gate.open(store, clock=clock) as timed:
        step = timed.start("t", repository="acme/api")
        clock.advance(days=-1)
        timed.close_task("t", outcome="merged")
        clock.advance(days=2)
        assert not timed.settle(step.dispatch, "applied").in_flight


def test_recorded_work_of_an_unknown_repository_holds_back_limited_ones(gate):
    gate.configure(limits(9, repositories={"acme/api": (5, 5)}))
    gate.record("legacy", role="developer")
    assert gate.capacity("t", repository="acme/api").reason == "repository_scope_unverified"
    assert gate.capacity("t", repository="acme/web")


def test_a_started_task_keeps_its_revision(gate):
    gate.start("started", repository="acme/api")
    gate.admit("waiting", repository="acme/api")
    gate.configure(limits(7))
    assert [gate.capacity(task).limits.global_.in_flight for task in ["started", "waiting"]] == [1, 7]


def test_a_waiter_goes_on_after_a_close(gate, store, clock, monkeypatch):
    monkeypatch.setattr("wipgate.adapters._store.waiting.LOOK_AGAIN_SECONDS", 600)
    with gate.dispatch("first", repository="acme/api"):
        pass
    attempts = threading.Semaphore(0)
    with Gate.open(store, clock=lambda: attempts.release() or clock()) as other, ThreadPoolExecutor() as threads:
        waiter = threads.submit(other.start, "second", repository="acme/api", timeout=100)
        assert attempts.acquire(timeout=60)
        assert attempts.acquire(timeout=60)
        gate.close_task("first", outcome="merged")
        assert waiter.result(60)


def test_a_wait_that_times_out_is_a_value_or_in_a_block_an_error(gate):
    gate.start("first", repository="acme/api")
    assert gate.start("second", repository="acme/api", timeout=0.01).must_wait
    with pytest.raises(MustWait) as raised, gate.dispatch("second", timeout=0):
        pass
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, copy.step.jobs) == ("global_in_flight_limit", {})


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda gate: gate.start("new"), "unknown_task"),
        (lambda gate: gate.capacity("new"), "unknown_task"),
        (lambda gate: gate.close_task("new", outcome="merged"), "unknown_task"),
        (lambda gate: gate.admit("new"), "repository_required"),
        (lambda gate: gate.start("t", repository="acme/web"), "repository_mismatch"),
        (lambda gate: gate.admit("t", again=True), "task_unsettled"),
        (lambda gate: gate.start("t", role="two words"), "invalid_role"),
        (lambda gate: gate.record("t", role="tester", fix_round=-1), "invalid_fix_round"),
        (lambda gate: gate.close_task("t", outcome="done"), "invalid_outcome"),
        (lambda gate: gate.settle("d-0", "applied"), "unknown_dispatch"),
        (lambda gate: gate.enroll("t", dispatch="d-0"), "unknown_dispatch"),
        (lambda gate: gate.resolve("e-0"), "unknown_enrollment"),
        (lambda gate: gate.configure(limits(), limits()), "duplicate_section"),
    ],
)
def test_a_refusal_has_a_code_and_changes_nothing(gate, clock, call, code):
    gate.start("t", repository="acme/api")
    before = gate.status(now=clock())
    with pytest.raises(WipgateError) as raised:
        call(gate)
    assert raised.value.code == code
    assert gate.status(now=clock()) == before


@pytest.mark.parametrize("status", ["not_sent", "sent_but_not_started"])
def test_what_a_block_records_of_its_own_dispatch_stands(gate, status):
    with gate.dispatch("t", repository="acme/api") as step:
        recorded = gate.settle(step.dispatch, status)
    assert gate.admit("t") == recorded


def test_a_command_has_no_say_over_the_next_life_of_its_task(gate, cli):
    script = '"$0" close t --outcome abandoned && "$0" admit t --again && "$0" start t -- true && exit 9'
    assert cli("start", "t", "--repo", "acme/api", "--close-on", "exit", "--", "sh", "-c", script, WIPGATE).status == 9
    assert claims(gate.admit("t")) == [("not_closed", None)]


def test_a_policy_file_is_captured_once_for_each_spelling(gate, tmp_path):
    """Stores hold such lists, and a repeat of their admission must still match."""
    (rules := tmp_path / "rules.md").write_text("Be brief.")
    gate.admit("t-1", repository="acme/api", policies=[rules, str(rules), f"{tmp_path}/./rules.md"])
    assert gate.admit("t-1", policies=[rules, f"{tmp_path}/./rules.md"]).generation == 1
    with pytest.raises(InputError, match="other inputs"):
        gate.admit("t-1", policies=[rules])
