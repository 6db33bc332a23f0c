"""Whether an executor is alive, who may become it, and who the caller is proved to be."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import to_wire
from wipgate.policy._readiness.executor import (
    ExecutorRecord,
    Liveness,
    ProcessId,
    Session,
    callers_executor,
    executor_state,
    innermost_executor,
    is_wrong_caller,
    native_proof,
    new_executor,
)
from wipgate.policy._tasks.inputs import Binding

from support import NOW
from support.records import refused
from support.walks import LOCAL, OTHER, executor

GONE, SUSPENDED = Liveness.GONE, Liveness.SUSPENDED
PROCESS = ProcessId("here", 8, 2.0)
NEIGHBOUR = Binding("local", ("next door",))
IN_PANE, NO_AGENT, NO_ANSWER = Session(answered=True, binding=OTHER), Session(answered=True), Session(answered=False)
OUTSIDE = executor(contains_caller=False)


def recorded(**fields):
    return evolve(executor(), record=evolve(executor().record, **fields))


def beaten(seconds_ago):
    return recorded(beat_at=NOW - timedelta(seconds=seconds_ago))


@pytest.mark.parametrize(
    ("probe", "state"),
    [
        (None, "missing"),
        (recorded(stopped=True), "stopped"),
        (executor(process=SUSPENDED), "stopped"),
        (executor(foreman=SUSPENDED), "stopped"),
        (executor(process=GONE, lease_held=False), "process_lost"),
        (executor(foreman=GONE), "process_lost"),
        (executor(process=None, lease_held=False), "lease_free"),
        (executor(process=None), "lease_owner_unproved"),
        (executor(lease_held=None), "lease_owner_unproved"),
        (beaten(120), "live"),
        (beaten(-120), "live"),
        (beaten(120.001), "unresponsive"),
        (beaten(-121), "unresponsive"),
    ],
)
def test_an_executor_is_live_only_while_it_runs_holds_its_lease_and_beats(probe, state):
    assert executor_state(probe, NOW) == state


@pytest.mark.parametrize(
    ("session", "last", "binding", "first"),
    [
        (None, None, NEIGHBOUR, NEIGHBOUR),
        (NO_AGENT, None, NEIGHBOUR, NEIGHBOUR),
        (IN_PANE, None, OTHER, OTHER),
        (IN_PANE, recorded(stopped=True), OTHER, LOCAL),
        (None, executor(OTHER, process=GONE), NEIGHBOUR, LOCAL),
        (None, executor(lease_held=False), NEIGHBOUR, LOCAL),
    ],
)
def test_a_new_executor_is_bound_to_its_session_if_it_has_one_and_remembers_the_first(session, last, binding, first):
    assert new_executor("night", PROCESS, "lease", NEIGHBOUR, session, last, NOW).unwrap() == ExecutorRecord(
        name="night", process=PROCESS, lease="lease", binding=binding, first_binding=first, beat_at=NOW
    )


@pytest.mark.parametrize("last", [executor(), executor(process=SUSPENDED), executor(process=None, lease_held=None)])
def test_a_second_executor_is_refused_until_the_first_is_known_to_have_ended(last):
    assert new_executor("night", PROCESS, "lease", LOCAL, None, last, NOW) == refused(
        "executor_running", "The executor 'night' runs already, as process 7. End it, or take another name."
    )


def test_an_executor_needs_a_name_and_an_answer_from_its_controller():
    assert new_executor("", PROCESS, "lease", LOCAL, None, None, NOW) == refused(
        "invalid_executor", "The executor '' must not be blank."
    )
    assert new_executor("night", PROCESS, "lease", LOCAL, NO_ANSWER, None, NOW) == refused(
        "controller_unreadable",
        "Herdr gave no usable answer about this pane, so nothing can be bound. "
        "If the pane was moved, set HERDR_PANE_ID to its new id.",
    )


@pytest.mark.parametrize(
    ("probe", "session", "reason"),
    [
        (executor(), None, "native_identity_verified"),
        (executor(), IN_PANE, "native_identity_verified"),
        (executor(OTHER, contains_caller=False), IN_PANE, "native_identity_verified"),
        (executor(OTHER), None, "native_context_unavailable"),
        (executor(lease_held=None), None, "native_context_unavailable"),
        (recorded(stopped=True), None, "native_context_unavailable"),
        (OUTSIDE, None, "native_context_unavailable"),
        (OUTSIDE, NO_ANSWER, "controller_unreadable"),
        (OUTSIDE, NO_AGENT, "native_session_absent"),
        (OUTSIDE, IN_PANE, "native_identity_unbound"),
    ],
)
def test_the_caller_is_proved_by_the_process_around_it_or_by_its_session(probe, session, reason):
    verified = reason == "native_identity_verified"
    assert to_wire(native_proof({"default": probe}, session)) == {"verified": verified, "reason": reason}


@pytest.mark.parametrize(
    ("binding", "own", "around", "session", "wrong"),
    [
        (None, None, executor(NEIGHBOUR), None, False),
        (LOCAL, executor(), None, IN_PANE, False),
        (LOCAL, None, None, None, False),
        (LOCAL, None, executor(NEIGHBOUR), None, True),
        (LOCAL, None, None, IN_PANE, True),
        (LOCAL, OUTSIDE, None, None, True),
        (LOCAL, OUTSIDE, None, NO_ANSWER, True),
        (LOCAL, executor(contains_caller=None), None, None, False),
        (LOCAL, evolve(OUTSIDE, process=GONE), None, None, False),
        (OTHER, executor(OTHER, contains_caller=False), None, IN_PANE, False),
        (OTHER, executor(OTHER, contains_caller=False), None, NO_ANSWER, False),
        (OTHER, executor(OTHER, contains_caller=False), None, NO_AGENT, True),
        (OTHER, executor(OTHER, contains_caller=False), None, None, True),
    ],
)
def test_a_caller_is_wrong_only_when_that_is_proved(binding, own, around, session, wrong):
    executors = {name: probe for name, probe in [("own", own), ("around", around)] if probe}
    assert is_wrong_caller(binding, own, executors, session, NOW) is wrong


def test_of_the_executors_around_the_caller_the_innermost_began_last():
    outer, inner = (recorded(name=name, process=ProcessId("here", 7, at)) for name, at in [("outer", 1), ("inner", 2)])
    assert innermost_executor({"outer": outer, "inner": inner}) == "inner"
    assert innermost_executor({"outer": outer, "inner": evolve(inner, contains_caller=False)}) == "outer"
    assert innermost_executor({}) == "default"


def test_the_queue_serves_the_executor_of_the_callers_pane_before_the_one_around_it():
    def named(name, binding, inside):
        probe = executor(binding, contains_caller=inside)
        return name, evolve(probe, record=evolve(probe.record, name=name))

    panes = dict([named("b", OTHER, False), named("a", OTHER, False)])
    around, in_pane = panes | dict([named("c", LOCAL, True)]), panes | dict([named("c", OTHER, True)])
    assert [callers_executor(around, session) for session in (None, NO_AGENT, IN_PANE)] == ["c", "c", "a"]
    assert callers_executor(in_pane, IN_PANE) == "c"
