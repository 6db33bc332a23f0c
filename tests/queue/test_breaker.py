"""An outage must not use up a backlog."""

from contextlib import suppress

import pytest

from wipgate.adapters import MustWait

from support.shift import WorkerError

on_sqlite = pytest.mark.sqlite_only


def paused(shift):
    return {each.worker_kind: each.failed_trials for each in shift.gate.status().tasks.breakers}


def trip(shift):
    shift.admit("a", "b", "c")
    assert [shift.fail().task for _ in range(3)] == ["a", "b", "c"]


def test_a_login_that_expires_at_night_costs_no_task_an_attempt(shift):
    shift.admit(*(names := [f"t{number}" for number in range(10)]))
    dusk, tried = shift.clock.now, 0
    while (shift.clock.now - dusk).total_seconds() < 8 * 3600:
        try:
            shift.fail(close_on="failure")
            tried += 1
        except MustWait:
            shift.delay()
    assert tried == 3 + 10
    assert {shift.state(name)[0] for name in names} == {"waiting"}
    morning = [shift.do(close_on="exit") for _ in names]
    assert sorted((job.task, job.attempt) for job in morning) == [(name, 1) for name in names]
    assert paused(shift) == {}
    kinds = [event.kind for event in shift.gate.events(limit=1000) if event.kind.startswith("breaker")]
    assert kinds == ["breaker_opened"] * 11 + ["breaker_closed"]


@on_sqlite
def test_the_pause_doubles_up_to_12_times_the_first(shift):
    trip(shift)
    assert (paused(shift), shift.gate.next().reason) == ({"quick": 0}, "worker_kind_failing")
    assert shift.gate.status().tasks.stalled
    pauses = [(shift.delay(), shift.fail().attempt) for _ in range(6)]
    assert pauses == [(seconds, 1) for seconds in (300, 600, 1200, 2400, 3600, 3600)]


@on_sqlite
def test_the_trial_is_the_task_tried_longest_ago_or_never(shift):
    trip(shift)
    shift.admit("new", priority=-1)
    trials = []
    for _ in range(5):
        shift.delay()
        trials.append(shift.fail().task)
    assert trials == ["new", "a", "b", "c", "new"]


def test_there_is_one_trial_at_a_time(shift):
    trip(shift)
    shift.delay()
    with shift.gate.job():
        shift.clock.advance(days=1)
        assert shift.gate.next().reason == "worker_kind_failing"
    assert shift.gate.next()


@on_sqlite
def test_a_trial_of_which_no_end_is_heard_is_followed_by_another_pause(shift):
    trip(shift)
    shift.delay()
    assert shift.gate.next()
    assert shift.delay() == 300


@on_sqlite
def test_a_deferred_trial_proves_nothing(shift):
    trip(shift)
    shift.delay()
    shift.defer()
    assert (paused(shift), shift.gate.show("b").retry_at) == (
        {"quick": 0},
        shift.gate.status().tasks.breakers[0].next_trial_at,
    )
    assert shift.state("b") == ("waiting", "worker_kind_failing")


@on_sqlite
def test_a_job_from_before_the_pause_is_no_trial(shift):
    shift.admit("early")
    with suppress(WorkerError), shift.gate.job():
        trip(shift)
        raise WorkerError
    assert (paused(shift), shift.delay(), shift.do().attempt) == ({"quick": 0}, 300, 1)


@on_sqlite
def test_a_task_that_had_used_up_its_attempts_comes_back(shift):
    shift.configure(retry_seconds=0, max_attempts=2, breaker_tasks=2)
    shift.admit("a", "b")
    assert [shift.fail().task for _ in range(2)] == ["a", "a"]
    assert shift.state("a") == ("stuck", "attempt_limit")
    shift.fail()
    assert shift.state("a") == ("waiting", "worker_kind_failing")
    shift.gate.resume(kind="quick")
    assert shift.do().attempt == 1


@on_sqlite
def test_a_closed_task_stays_closed(shift):
    shift.configure(max_attempts=1, breaker_tasks=2)
    shift.admit("a", "b")
    for _ in range(2):
        shift.fail(close_on="failure")
    assert [shift.state(name)[0] for name in "ab"] == ["abandoned", "waiting"]


@on_sqlite
def test_a_refund_lifts_no_limit_that_another_role_has_reached(shift):
    shift.configure(retry_seconds=0, max_attempts=2, breaker_tasks=2)
    shift.admit("a", profile="full")
    shift.do()
    shift.fail(roles=["tester"])
    for _ in range(2):
        shift.do(roles=["reviewer"])
    shift.admit("b")
    shift.fail()
    assert (paused(shift), shift.state("a")) == ({"quick": 0}, ("stuck", "attempt_limit"))


@on_sqlite
def test_only_failures_in_a_row_count(shift):
    shift.admit(*"abcde")
    for end in (shift.fail, shift.fail, shift.do, shift.fail, shift.fail):
        end()
    assert paused(shift) == {}


@on_sqlite
def test_missing_verdicts_do_not_count(shift):
    shift.admit(*"abc", profile="bounded")
    for role in ["developer"] * 3 + ["reviewer"] * 3:
        shift.do(roles=[role])
    assert (paused(shift), shift.gate.next().reason) == ({}, "retry_delay")


@on_sqlite
def test_another_kind_takes_over_and_start_heeds_no_breaker(shift):
    shift.configure(kinds=["quick", "deep"])
    trip(shift)
    assert shift.gate.next(kinds=["quick"]).reason == "worker_kind_failing"
    assert (shift.do().worker_kind, paused(shift)) == ("deep", {"quick": 0})
    assert shift.gate.start("b").worker_kind == "quick"


@on_sqlite
def test_a_job_that_was_planned_on_a_paused_kind_is_planned_anew(shift):
    shift.configure(kinds=["quick", "deep"], breaker_tasks=1)
    shift.admit("t", profile="full")
    shift.do()
    shift.do("pass", roles=["reviewer"])
    shift.admit("u")
    shift.fail(roles=["developer"])
    assert shift.state("t") == ("waiting", None)
    assert shift.do("pass").worker_kind == "deep"
