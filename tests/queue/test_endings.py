"""What each end of a job from the queue does to its task."""

from contextlib import suppress

import pytest

from wipgate.adapters import InputError, MustWait, NothingToStart

from support.factory import commit, git
from support.shift import WorkerError

pytestmark = pytest.mark.sqlite_only


def outcomes(shift, task="t"):
    return [job.outcome for job in shift.gate.show(task).jobs]


def test_a_job_with_no_verdict_passes_and_its_task_keeps_the_slot(shift):
    shift.admit("t", brief="Mend the login.", branch="fix")
    with shift.gate.job() as job:
        assert (job.task, job.repository, job.role, job.attempt) == ("t", "acme/api", "developer", 1)
        assert (job.brief, job.feedback, job.link.branch, job.cancelled) == ("Mend the login.", "", "fix", False)
        assert shift.gate.show("t").jobs[0].state == "running"
    assert [(job.state, job.outcome, job.verdict) for job in shift.gate.show("t").jobs] == [
        ("ended", "succeeded", "pass")
    ]
    assert shift.state("t") == ("landing", None)
    with pytest.raises(NothingToStart):
        shift.do()


@pytest.mark.parametrize("role", ["reviewer", "tester"])
def test_silence_approves_nothing(shift, role):
    shift.admit("t", profile="full")
    shift.do()
    shift.do(roles=[role])
    assert outcomes(shift) == ["succeeded", "failed"]
    shift.clock.advance(seconds=10)
    again = shift.do("pass", roles=[role])
    assert again.attempt == 2
    assert f"A {role} must give a verdict" in again.feedback


def test_a_blocking_report_is_the_next_rounds_feedback(shift):
    shift.admit("t", profile="bounded")
    shift.do()
    shift.do("blocking", "The lock is taken twice.")
    correction = shift.do()
    assert (correction.role, correction.attempt, correction.step.correction) == ("developer", 1, 1)
    assert "The lock is taken twice." in correction.feedback


def test_blocking_with_no_profile_needs_a_person(shift):
    shift.admit("t")
    shift.do("blocking", "Which login?", close_on="exit")
    assert shift.state("t") == ("stuck", "worker_blocked")
    shift.gate.retry("t")
    assert "Which login?" in shift.do().feedback


def test_a_task_does_not_fail_13_times_in_a_row(shift):
    shift.admit("t")
    attempts = []
    for _ in range(13):
        with suppress(NothingToStart):
            attempts.append(shift.fail().attempt)
        shift.clock.advance(hours=1)
    assert attempts == [1, 2, 3]
    assert shift.state("t") == ("stuck", "attempt_limit")
    assert [(each.task, each.reason) for each in shift.gate.status().tasks.attention] == [("t", "task_exception")]
    assert [job.problem for job in shift.gate.show("t").jobs] == ["WorkerError: Please log in."] * 3
    shift.gate.retry("t")
    fresh = shift.fail()
    assert (fresh.attempt, shift.delay()) == (1, 10)
    assert "Please log in." in fresh.feedback


def test_the_delay_doubles_up_to_30_times_the_first(shift):
    shift.configure(max_attempts=9, retry_seconds=0.5)
    shift.admit("t")
    delays = []
    for _ in range(7):
        shift.fail()
        delays.append(shift.delay())
    assert delays == [0.5, 1, 2, 4, 8, 15, 15]


def test_start_heeds_no_delay(shift):
    shift.admit("t")
    shift.fail()
    with pytest.raises(MustWait) as raised:
        shift.do()
    assert raised.value.step.reason == "retry_delay"
    assert shift.gate.start("t")


def test_new_settings_hold_at_once_for_a_task_in_flight(shift):
    shift.admit("t")
    shift.fail()
    shift.configure(max_attempts=2, retry_seconds=0)
    shift.fail()
    assert shift.state("t") == ("stuck", "attempt_limit")


def test_a_job_of_a_new_round_has_all_its_attempts(shift):
    shift.admit("t", profile="full")
    shift.do()
    shift.fail(roles=["reviewer"])
    shift.do("blocking", roles=["tester"])
    shift.do()
    assert shift.do("pass", roles=["reviewer"]).attempt == 1


@pytest.mark.parametrize("close_on", ["failure", "exit"])
def test_close_on_abandons_a_task_only_when_its_attempts_are_used_up(shift, close_on):
    shift.configure(max_attempts=2, retry_seconds=0)
    shift.admit("t")
    shift.fail(close_on=close_on)
    assert shift.state("t") == ("waiting", None)
    shift.fail(close_on=close_on)
    assert shift.state("t") == ("abandoned", None)


@pytest.mark.parametrize(
    ("close_on", "inputs", "result", "state"),
    [
        ("exit", {}, {}, "merged"),
        ("failure", {}, {}, "landing"),
        ("exit", {"branch": "fix"}, {}, "landing"),
        ("exit", {}, {"pull_request": 7}, "landing"),
        ("exit", {"profile": "bounded"}, {}, "waiting"),
    ],
)
def test_close_on_exit_merges_only_a_task_with_no_profile_and_no_link(shift, close_on, inputs, result, state):
    shift.admit("t", **inputs)
    with shift.gate.job(close_on=close_on) as job:
        job.report(**result)
    assert shift.state("t") == (state, None)


def test_a_deferred_job_backs_off_and_uses_no_attempt_for_a_day(shift):
    shift.admit("t")
    assert [(shift.defer().attempt, shift.delay()) for _ in range(4)] == [(1, 10), (1, 20), (1, 40), (1, 80)]
    shift.clock.advance(days=1, seconds=-151)
    shift.defer()
    assert shift.state("t") == ("waiting", "retry_delay")
    shift.delay()
    shift.defer()
    assert shift.state("t") == ("stuck", "deferral_limit")
    assert set(outcomes(shift)) == {"deferred"}


def test_a_deferral_hides_no_failure_from_the_next_attempt(shift):
    shift.configure(retry_seconds=0)
    shift.admit("t")
    shift.fail()
    shift.defer()
    job = shift.do()
    assert job.attempt == 2
    assert "Please log in." in job.feedback


def test_a_job_past_its_time_has_failed_an_attempt(shift):
    shift.admit("t")
    with shift.gate.job(max_seconds=1e-9) as job:
        assert job.cancelled
    assert (outcomes(shift), shift.delay(), shift.do().attempt) == (["timed_out"], 10, 2)


@pytest.mark.parametrize("max_seconds", [None, 1e-9])
def test_a_cancelled_job_is_not_tried_again_however_it_ends(shift, max_seconds):
    shift.admit("t")
    with shift.gate.job(max_seconds=max_seconds) as job:
        shift.gate.cancel(job.dispatch)
        assert job.cancelled
    assert shift.state("t") == ("stuck", "cancelled")


def test_an_interrupted_job_is_simply_startable_again(shift):
    shift.admit("t")
    with pytest.raises(KeyboardInterrupt), shift.gate.job():
        raise KeyboardInterrupt
    assert (outcomes(shift), shift.do().attempt) == (["cancelled"], 1)


class NoFaultsError(Exception):
    def __len__(self):
        return 0


@pytest.mark.parametrize("error", [NoFaultsError(), OSError("a\0\udcff\x1b[2J" * 500)], ids=["false", "garbled"])
def test_any_exception_is_a_failed_attempt(shift, cli, error):
    shift.admit("t")
    with pytest.raises(type(error)), shift.gate.job():
        raise error
    assert outcomes(shift) == ["failed"]
    assert "\x1b" not in cli("show", "t").out
    shift.delay()
    assert type(error).__name__.encode() in shift.do().feedback.encode()


@pytest.mark.parametrize(("outcome", "ended"), [("merged", "succeeded"), ("abandoned", "cancelled")])
def test_a_closed_task_is_in_flight_until_its_job_ends(shift, outcome, ended):
    shift.configure(in_flight=1)
    shift.admit("t", "u")
    with shift.gate.job() as job:
        assert shift.gate.close_task("t", outcome=outcome).running == (job.dispatch,)
        assert job.cancelled == (outcome == "abandoned")
        assert shift.gate.next().reason == "global_in_flight_limit"
    assert (outcomes(shift), shift.state("t"), shift.gate.next().task) == ([ended], (outcome, None), "u")


@pytest.mark.parametrize(("outcome", "words"), [("merged", " cancel d-"), ("abandoned", "it is being stopped")])
def test_close_says_what_becomes_of_a_job_that_runs(shift, cli, outcome, words):
    shift.admit("t")
    with shift.gate.job():
        assert words in cli("close", "t", "--outcome", outcome).out


@pytest.mark.parametrize("defers", [False, True])
def test_the_job_of_a_merged_task_is_not_tried_again(shift, defers):
    shift.configure(max_attempts=1)
    shift.admit("t")
    with suppress(WorkerError), shift.gate.job() as job:
        shift.gate.close_task("t", outcome="merged")
        if not defers:
            raise WorkerError
        job.defer()
    assert (shift.state("t"), shift.order()) == (("merged", None), [])


def test_a_report_from_inside_takes_effect_when_the_job_ends(shift):
    shift.admit("t", profile="bounded")
    with shift.gate.job() as job:
        for _ in range(2):
            shift.gate.report(job.dispatch, verdict="pass", text="Done.")
        assert shift.gate.next().reason == "queue_empty"
        shift.audit()
    assert [each.text for each in shift.gate.show("t").reports] == ["Done."]
    assert shift.gate.next().role == "reviewer"


@pytest.mark.parametrize(("inside", "result"), [("pass", "blocking"), ("blocking", "pass")])
def test_of_two_verdicts_the_blocking_one_holds(shift, inside, result):
    shift.admit("t")
    with shift.gate.job() as job:
        shift.gate.report(job.dispatch, verdict=inside, text="Hm.")
        job.report(verdict=result)
    assert shift.state("t") == ("stuck", "worker_blocked")


def test_a_failed_job_has_no_report_but_keeps_its_branch(shift):
    shift.admit("t")
    with suppress(WorkerError), shift.gate.job() as job:
        shift.gate.report(job.dispatch, verdict="pass", text="Done.")
        job.report(verdict="pass", branch="fix")
        raise WorkerError
    found = shift.gate.show("t")
    assert (found.reports, found.link.branch, found.reason) == ((), "fix", "retry_delay")


def test_a_pass_accepts_the_head_of_the_checkout_and_fails_without_one(shift, tmp_path):
    git(tmp_path, "init", "-q", checkout := tmp_path / "checkout")
    commit(checkout, "first")
    shift.admit("t", profile="bounded", checkout=checkout)
    with shift.gate.job():
        (checkout / ".git").rename(tmp_path / "away")
    assert outcomes(shift) == ["failed"]
    (tmp_path / "away").rename(checkout / ".git")
    shift.clock.advance(seconds=10)
    assert shift.do().checkout == str(checkout)
    commit(checkout, "second")
    assert shift.gate.next().reason == "current_head_changed"


@pytest.mark.parametrize(
    "result",
    [{"verdict": "ok"}, {"text": 1}, {"text": "x" * (2**20 + 1)}, {"branch": "a..b"}, {"pull_request": 0}],
    ids=lambda result: next(iter(result)),
)
def test_a_bad_result_is_refused(shift, result):
    shift.admit("t")
    with pytest.raises(InputError) as raised, shift.gate.job() as job:
        job.report(**result)
    assert (raised.value.code, outcomes(shift)) == ("invalid_result", ["failed"])


def test_a_report_after_the_block_is_refused(shift):
    shift.admit("t")
    with pytest.raises(InputError, match="has ended"):
        shift.do().report(verdict="blocking")
