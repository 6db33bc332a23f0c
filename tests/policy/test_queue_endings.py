"""What the end of a job from the queue does to its task and to its kind's breaker."""

from datetime import timedelta
from decimal import Decimal

import pytest
from attrs import evolve
from returns.result import Success

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._config import QueueSettings
from wipgate.policy._queue import (
    Ending,
    JobResult,
    after_commit,
    attempt_of,
    begin_trial,
    charged,
    end_job,
    ending_of,
    feedback_for,
    passes,
    record_end,
    refund,
    resumed,
    unless_quota_is_spent,
    unprepared,
    with_default_report,
)
from wipgate.policy._queue.attempts import blame, suspecting
from wipgate.policy._queue.endings import unless_task_is_to_blame
from wipgate.policy._readiness import Breaker, Facts, FailedAttempt, Reading
from wipgate.policy._tasks import JobEnd, JobOutcome, Link, Setback, Verdict, outcome, stored_text
from wipgate.policy._workspace import Accepted, Fault, Rejected
from wipgate.policy.tasks import Checkout, Inputs, Profile

from support import NOW
from support.publishing import AT_WORK
from support.records import BEFORE, MERGED, QUEUED, ended, entered, job, refused, task

SETTINGS = QueueSettings(max_attempts=2, breaker_tasks=3)
FAILURE, DEFERRAL = (
    Ending(JobOutcome.FAILED, exit_status=3, problem="It broke."),
    Ending(JobOutcome.DEFERRED, exit_status=75),
)
PROFILED = Inputs(profile=Profile.BOUNDED, checkout=Checkout("tree"))
TRIAL = Breaker(kind="deep", paused_at=BEFORE, trial="lease", failed_trials=1)
OWN, A, B = (FailedAttempt(name, "developer") for name in "tab")


def running(role="developer", *, how=None, **fields):
    return task(job(role, attendance=evolve(QUEUED, **how or {})), **fields)


def success(head=None, **result):
    return Ending(JobOutcome.SUCCEEDED, exit_status=0, result=JobResult(**result), head=head)


def end(before, ending, breaker=None, settings=SETTINGS):
    return end_job(before, before.dispatches[-1], ending, breaker, settings, NOW)


def setback(failures, delays, role="developer", at=NOW, **fields):
    return Setback(role=role, failures=failures, delays=delays, at=at, **fields)


def test_an_ending_has_the_result_or_what_was_wrong_with_it():
    assert ending_of(JobOutcome.SUCCEEDED, 0, Success(JobResult(tokens=9))) == success(tokens=9)
    assert ending_of(JobOutcome.FAILED, 3, refused("invalid_result", "It broke.")) == FAILURE


@pytest.mark.parametrize(
    ("one", "ending", "report"),
    [
        (job(attendance=QUEUED), success(), "Last words."),
        (job(attendance=QUEUED), success(report="Its own."), "Its own."),
        (job(attendance=evolve(QUEUED, handed_in=ended().report)), success(), None),
        (job(attendance=evolve(QUEUED, queued=False)), success(), None),
        (job(attendance=QUEUED), FAILURE, None),
        (None, success(), None),
    ],
)
def test_an_agents_last_message_is_the_report_of_a_success_that_has_given_none(one, ending, report):
    ending = evolve(ending, last_message="Last words.")
    assert with_default_report(ending, one) == evolve(ending, result=JobResult(report=report))


def test_only_a_job_that_is_still_wanted_and_does_not_block_is_about_to_pass():
    endings = [success(), success(verdict=Verdict.BLOCKING), FAILURE]
    assert [passes(job(attendance=QUEUED), each) for each in endings] == [True, False, False]
    assert not passes(job(attendance=QUEUED, end=JobEnd(JobOutcome.LOST, NOW)), success())


def test_a_job_that_could_not_be_prepared_is_free_and_uses_an_attempt_only_if_time_will_not_help():
    free = {"problem": "No base.", "result": JobResult(cost=Decimal(0), tokens=0)}
    assert unprepared("No base.", may_pass=True) == Ending(JobOutcome.DEFERRED, **free)
    assert unprepared("No base.", may_pass=False) == Ending(JobOutcome.FAILED, rejected=True, **free)


def test_what_git_finds_in_a_developers_files_has_the_last_word():
    first, later, unchanged = job("developer"), evolve(job("developer"), fix_round=1), Rejected(Fault.NOTHING)
    failure, marked = evolve(success(), outcome=JobOutcome.FAILED, rejected=True), Rejected(Fault.MARKERS, ("a",))
    assert after_commit(first, success(), Accepted("head")) == success("head")
    assert after_commit(later, success(), marked) == evolve(failure, problem=marked.feedback)
    assert after_commit(first, success(), unchanged) == evolve(failure, problem="It passed, but changed nothing.")
    blocked = after_commit(later, success(), unchanged)
    assert blocked == evolve(success(verdict=Verdict.BLOCKING), problem="It changed nothing.")


@pytest.mark.parametrize(("problem", "more"), [(None, ""), ("It broke.", " It broke.")])
def test_a_failure_for_want_of_quota_says_so(problem, more):
    spent = JobResult(quota_spent=True)
    assert unless_quota_is_spent(Ending(JobOutcome.FAILED, exit_status=3, problem=problem, result=spent)) == Ending(
        JobOutcome.DEFERRED, exit_status=3, problem=f"Its worker's quota is used up.{more}", result=spent
    )


def test_a_success_records_its_whole_result_and_closes_the_breaker():
    ending = success("abc", report="Done.", branch="fix", pull_request=7, cost=Decimal(2), tokens=9)
    after, breaker, refunds, _ = end(running(inputs=PROFILED), ending, TRIAL)
    (done,) = after.dispatches
    assert (done.report.file, done.report.verdict, done.report.head) == (stored_text("Done."), "pass", "abc")
    assert (done.end, done.cost, done.tokens) == (JobEnd(JobOutcome.SUCCEEDED, NOW, 0), 2, 9)
    assert (after.link, after.stage, breaker, refunds) == (Link("fix", 7), "verify", None, ())


@pytest.mark.parametrize(
    ("handed_in", "result", "file", "verdict"),
    [
        (None, {}, stored_text(""), "pass"),
        (ended().report, {"verdict": Verdict.BLOCKING}, ended().report.file, "blocking"),
        (ended(verdict="blocking").report, {"verdict": Verdict.PASS, "report": "Ok."}, stored_text("Ok."), "blocking"),
    ],
)
def test_of_a_report_from_inside_and_the_result_file_the_one_that_blocks_holds(handed_in, result, file, verdict):
    report = end(running(how={"handed_in": handed_in}), success(**result)).task.dispatches[0].report
    assert (report.file, report.verdict) == (file, verdict)


@pytest.mark.parametrize(
    ("before", "problem"),
    [
        (running("tester"), "A tester must give a verdict, and it gave none."),
        (running(inputs=PROFILED), "It passed, but git cannot read the head of its checkout."),
    ],
)
def test_an_exit_of_0_that_is_no_success_uses_an_attempt_and_says_nothing_of_its_kind(before, problem):
    after, breaker, *_ = end(before, success(), failing := Breaker(kind="deep", failures=(A, B)))
    (one,) = after.dispatches
    assert (one.end, one.is_dropped) == (JobEnd(JobOutcome.FAILED, NOW, 0, problem), True)
    assert (after.setbacks, breaker) == ((setback(1, 1, one.role),), failing)


def test_a_result_does_not_move_a_task_with_a_workspace_off_its_branch():
    before = running(workspace=AT_WORK.workspace, link=Link("own"))
    assert end(before, success("head", branch="fix", pull_request=7)).task.link == Link("own")


def test_an_agent_that_gave_its_result_and_did_not_exit_is_not_paid_for_again():
    after, breaker, *_ = end(running(), Ending(JobOutcome.TIMED_OUT, did_not_exit=True), TRIAL)
    assert (after.exception, after.setbacks, breaker) == ("agent_did_not_exit", (), evolve(TRIAL, trial=None))


def test_a_developer_that_blocks_needs_no_head():
    after = end(running(inputs=PROFILED), success(verdict=Verdict.BLOCKING)).task
    assert (after.dispatches[0].end.outcome, after.round, after.exception) == ("succeeded", 0, "worker_blocked")


def test_with_no_profile_a_job_that_blocks_escalates_and_can_be_run_again():
    after = end(running(), success(verdict=Verdict.BLOCKING)).task
    (one,) = after.dispatches
    assert (after.exception, one.is_dropped, one.report.verdict) == ("worker_blocked", True, "blocking")


@pytest.mark.parametrize(
    ("close_on", "link", "closed"), [("exit", None, "merged"), ("exit", Link("fix"), None), ("failure", None, None)]
)
def test_a_success_closes_its_task_only_if_asked_to_and_nothing_is_left_to_land(close_on, link, closed):
    assert outcome(end(running(how={"close_on": close_on}, link=link), success()).task) == closed


@pytest.mark.parametrize(
    ("close_on", "exception", "closed"), [(None, "attempt_limit", None), ("failure", None, "abandoned")]
)
def test_the_last_attempt_escalates_or_abandons(close_on, exception, closed):
    after = end(running(how={"close_on": close_on}, setbacks=(setback(1, 4, at=BEFORE),)), FAILURE).task
    assert (after.setbacks, after.exception, outcome(after)) == ((setback(2, 5),), exception, closed)


@pytest.mark.parametrize("ending", [FAILURE, DEFERRAL])
@pytest.mark.parametrize("change", [{"closures": MERGED}, {"moves": (entered("implement", 1),)}])
def test_a_job_whose_task_has_gone_on_without_it_is_no_setback(ending, change):
    assert end(running(**change), ending).task.setbacks == ()


@pytest.mark.parametrize(
    ("cancelling", "ending", "exception"), [(True, FAILURE, "cancelled"), (False, Ending(JobOutcome.CANCELLED), None)]
)
def test_a_cancelled_job_uses_no_attempt_and_leaves_the_trial_to_another(cancelling, ending, exception):
    after, breaker, *_ = end(running(how={"cancelling": cancelling}), ending, TRIAL)
    assert (after.exception, attempt_of(after, "developer"), breaker) == (exception, 1, evolve(TRIAL, trial=None))


@pytest.mark.parametrize(("seconds", "exception"), [(86_399, None), (86_400, "deferral_limit")])
def test_deferrals_use_no_attempt_but_escalate_after_a_day(seconds, exception):
    assert end(running(), DEFERRAL).task.setbacks == (setback(0, 1, deferred_since=NOW),)
    since = NOW - timedelta(seconds=seconds)
    after = end(running(setbacks=(setback(1, 3, at=BEFORE, deferred_since=since),)), DEFERRAL).task
    assert (after.setbacks, after.exception) == ((setback(1, 4, deferred_since=since),), exception)


@pytest.mark.parametrize(
    ("ending", "before", "after", "attempts", "refunds"),
    [
        (FAILURE, None, Breaker(kind="deep", failures=(OWN,)), 1, ()),
        (FAILURE, Breaker(kind="deep", failures=(A, OWN)), Breaker(kind="deep", failures=(A, OWN, OWN)), 1, ()),
        (
            FAILURE,
            Breaker(kind="deep", failures=(A, B)),
            Breaker(kind="deep", suspects=(A, B, OWN), paused_at=NOW),
            0,
            (A, B),
        ),
        (FAILURE, TRIAL, Breaker(kind="deep", suspects=(OWN,), paused_at=NOW, failed_trials=2), 0, ()),
        (FAILURE, evolve(TRIAL, trial="another"), evolve(TRIAL, trial="another", suspects=(OWN,)), 0, ()),
        (DEFERRAL, TRIAL, Breaker(kind="deep", paused_at=NOW, failed_trials=1), 0, ()),
        (DEFERRAL, evolve(TRIAL, trial="another"), evolve(TRIAL, trial="another"), 0, ()),
    ],
)
def test_failures_of_several_tasks_pause_their_kind_and_then_use_no_attempt(ending, before, after, attempts, refunds):
    found = end(running(), ending, before)
    assert (found.breaker, sum(each.failures for each in found.task.setbacks), found.refunds) == (
        after,
        attempts,
        refunds,
    )


def test_a_job_that_has_ended_leaves_the_breaker_alone_but_still_spends():
    after, breaker, *_ = end(end(running(), FAILURE).task, success(tokens=9), TRIAL)
    assert (after.dispatches[0].end.outcome, after.dispatches[0].tokens, breaker) == ("failed", 9, TRIAL)


def test_a_job_of_an_earlier_life_only_spends():
    facts = Facts(now=NOW, snapshot=Snapshot.of(), config=None, breakers={"deep": TRIAL})
    before, charged = (task(earlier=(task(job(attendance=QUEUED, tokens=each), closures=MERGED),)) for each in (1, 9))
    changes = record_end([before], facts, "developer-0", success(tokens=9)).unwrap()
    assert (changes.tasks, changes.breakers, changes.quota) == ({"t": charged}, {"deep": TRIAL}, ())
    assert record_end([charged], facts, "developer-0", success(tokens=9)).unwrap().tasks == {}


def test_a_trial_that_nobody_attends_begins_another_pause():
    paused = Breaker(kind="deep", paused_at=BEFORE)
    assert [begin_trial(paused, lease, NOW) for lease in ("j", None)] == [
        evolve(paused, trial="j"),
        evolve(paused, paused_at=NOW),
    ]


@pytest.mark.parametrize(
    ("before", "code", "after", "left"),
    [
        ([], None, [], None),
        ([setback(0, 2)], None, [setback(0, 2)], None),
        ([setback(1, 1)], None, [setback(0, 0)], None),
        ([setback(1, 1, to_blame=True)], None, [setback(1, 1, to_blame=True)], None),
        ([setback(2, 3), setback(1, 1, "tester")], "attempt_limit", [setback(1, 2), setback(1, 1, "tester")], None),
        (
            [setback(1, 1), setback(2, 2, "tester")],
            "attempt_limit",
            [setback(0, 0), setback(2, 2, "tester")],
            "attempt_limit",
        ),
        ([setback(2, 2)], "cancelled", [setback(1, 1)], "cancelled"),
    ],
)
def test_a_refund_gives_back_one_attempt_and_the_task_that_it_had_stopped(before, code, after, left):
    moves = (entered("exception", code=code),) if code else ()
    found = refund(task(job(lost_at=BEFORE), setbacks=(*before,), moves=moves), "developer", NOW)
    assert (set(found.setbacks), found.exception) == (set(after), left)


def test_a_job_is_told_of_the_reports_that_blocked_and_of_its_last_attempt_if_that_failed():
    def attempt(outcome, role="developer", fix_round=2):
        return job(role, fix_round=fix_round, end=JobEnd(JobOutcome(outcome), BEFORE), lost_at=BEFORE)

    blocking = [ended("reviewer", "blocking", 1), ended("developer", "blocking", 2, lost_at=BEFORE)]
    others = [
        ended("reviewer", "blocking", 0, lost_at=BEFORE),
        ended("tester", "pass", 1),
        ended("tester", "blocking", 2),
    ]
    tried = [
        attempt("failed"),
        attempt("lost"),
        attempt("deferred"),
        attempt("failed", "tester"),
        attempt("failed", fix_round=1),
    ]
    new = job(fix_round=2, id="new")
    assert feedback_for(task(*others, *blocking, *tried, new), new.id, lambda file: file.path).split("## ") == [
        "",
        "The reviewer's blocking report\n\nreviewer-1.md\n\n",
        "The developer's blocking report\n\ndeveloper-2.md\n\n",
        "The last attempt\n\nIts outcome was lost.\n",
    ]
    assert feedback_for(task(*tried, attempt("succeeded"), new), new.id, lambda file: file.path) == ""


def test_a_job_is_told_what_a_person_has_said_and_what_its_last_attempt_has_left():
    failed = job(end=JobEnd(JobOutcome.FAILED, BEFORE, 3, "It broke."), lost_at=BEFORE)
    retried = task(failed, job(id="new"), moves=(evolve(entered("implement"), feedback="key"),))
    told = feedback_for(retried, "new", lambda file: file.sha256, output="No rule.\n", report="Half done.")
    assert told.split("## ") == [
        "",
        "Feedback\n\nkey\n\n",
        "The last attempt\n\nIts outcome was failed, with exit status 3. It broke.\n\n",
        "The last attempt's report\n\nHalf done.\n\n",
        "The last attempt's output\n\n```\nNo rule.\n```\n",
    ]


def test_a_job_that_the_task_never_had_has_no_feedback():
    with pytest.raises(ValueError, match=r"^'t' has no dispatch 'typo'\.$"):
        feedback_for(task(), "typo", str)


def test_a_task_that_has_used_its_attempts_where_others_succeed_gets_none_back_from_another_kind():
    spent = task(setbacks=(setback(2, 2),), moves=(entered("exception", code="attempt_limit"),))
    assert refund(spent, "developer", NOW).exception is None
    blamed = blame(spent, "developer", NOW)
    assert (blamed.exception, blamed.setbacks) == ("attempt_limit", (setback(2, 2, to_blame=True),))
    assert refund(blamed, "developer", NOW) == blamed


SOON = NOW + timedelta(hours=1)
TO_BLAME = (setback(1, 1, at=BEFORE, to_blame=True),)
SUSPECTING = Breaker(kind="deep", suspects=(A,))


def out_of_quota(until=None, outcome="failed"):
    return Ending(outcome, result=JobResult(quota_spent=True, quota_until=until))


@pytest.mark.parametrize(
    ("how", "ending", "is_its_own"),
    [
        ({}, out_of_quota(), True),
        ({}, out_of_quota(NOW), True),
        ({}, out_of_quota(SOON), False),
        ({}, out_of_quota(outcome="succeeded"), False),
        ({"queued": False}, out_of_quota(), False),
    ],
)
def test_a_spent_quota_with_no_reset_ahead_is_the_failure_of_a_task_that_is_to_blame(how, ending, is_its_own):
    before = running(how=how, setbacks=TO_BLAME)
    found = unless_task_is_to_blame(before, before.dispatches[0], ending, NOW)
    assert found == (Ending("failed") if is_its_own else ending)


@pytest.mark.parametrize(
    ("until", "setbacks", "suspects"), [(SOON, (), (A,)), (SOON, (setback(0, 0),), (A, OWN)), (None, (), (A, OWN))]
)
def test_a_reset_that_is_named_is_believed_once(until, setbacks, suspects):
    assert end(running(setbacks=setbacks), out_of_quota(until), SUSPECTING).breaker.suspects == suspects


def test_the_failure_of_a_task_that_is_to_blame_does_not_count_towards_a_pause():
    assert end(running(setbacks=TO_BLAME), FAILURE).breaker == Breaker(kind="deep", suspects=(OWN,))


def test_a_task_is_suspected_once_and_still_after_its_kind_is_resumed():
    assert suspecting(SUSPECTING, task(name="a"), job()) == SUSPECTING
    assert [resumed(each) for each in (evolve(TRIAL, suspects=(A,)), TRIAL, None)] == [SUSPECTING, None, None]


@pytest.mark.parametrize(("delays", "exception"), [(1, None), (2, "deferral_limit")])
def test_the_third_interruption_in_a_row_counts_as_a_deferral(delays, exception):
    before = running(setbacks=(setback(0, delays, deferred_since=NOW - timedelta(days=1)),))
    assert end(before, Ending("cancelled")).task.exception == exception


def test_blame_ends_a_run_of_deferrals_but_leaves_alone_a_task_that_is_closed_or_awaits_a_person():
    deferring = task(setbacks=(setback(0, 1, deferred_since=BEFORE),))
    assert blame(deferring, "developer", NOW).setbacks == (setback(0, 1, to_blame=True),)
    left = [evolve(deferring, closures=MERGED), evolve(deferring, moves=(entered("exception", code="flaky"),))]
    assert [blame(each, "developer", NOW) for each in left] == left


def test_an_attempt_ends_a_run_of_deferrals():
    assert end(running(setbacks=(setback(0, 1, deferred_since=BEFORE),)), FAILURE).task.setbacks == (setback(1, 2),)


def test_a_job_that_was_asked_for_by_name_needs_no_verdict_and_leaves_the_breaker_alone():
    after = end(running("reviewer", how={"queued": False}), success(), SUSPECTING)
    assert (after.task.dispatches[0].end.outcome, after.breaker) == ("succeeded", SUSPECTING)


def test_no_figure_of_a_job_falls():
    assert charged(task(job(tokens=9)), "developer-0", JobResult(tokens=5)) == task(job(tokens=9))


def recorded(tasks, ending, dispatch="developer-0", **known):
    return record_end(tasks, Facts(now=NOW, snapshot=Snapshot.of(), **{"config": None} | known), dispatch, ending)


def test_the_end_of_an_unknown_job_is_refused():
    assert recorded([task()], FAILURE) == refused("unknown_dispatch", "None of these tasks has the job 'developer-0'.")


@pytest.mark.parametrize(("name", "value"), [("cost", "much"), ("tokens", -1), ("report", 7), ("head", "")])
def test_a_refused_ending_names_its_faulty_part(name, value):
    refusal = recorded([running()], success(**{name: value})).failure()
    assert (refusal.code, refusal.message.split()[:2]) == ("invalid_result", ["The", name])


@pytest.mark.parametrize("hours", [0.5, 2])
def test_a_spent_quota_replaces_its_kinds_readings_and_keeps_the_latest_reset(hours):
    other = Reading("quick", 0, NOW, until=NOW + timedelta(hours=3))
    own = [Reading("deep", 0, BEFORE, until=NOW + timedelta(hours=each)) for each in (0.25, hours)]
    quota = recorded([running()], out_of_quota(SOON), quota=[other, *own]).unwrap().quota
    assert quota == (other, own[1] if hours > 1 else Reading("deep", 0, NOW, until=SOON))


ONE_MORE_ROUND = parse_config({"task_landing": {"repositories": {"acme/api": {"max_rounds": 1}}}}).unwrap()
REVIEWING = {"inputs": Inputs(profile=Profile.BOUNDED), "moves": (entered("verify", 1, cause="blocking_report"),)}


@pytest.mark.parametrize(("config", "exception"), [(None, None), (ONE_MORE_ROUND, "correction_limit")])
def test_a_job_that_blocks_meets_its_repositorys_limit_on_rounds(config, exception):
    before = task(ended(fix_round=1), job("reviewer", fix_round=1, attendance=QUEUED), **REVIEWING)
    changes = recorded([before], success(verdict="blocking"), "reviewer-1", config=config).unwrap()
    assert changes.tasks["t"].exception == exception


@pytest.mark.parametrize(("config", "exception"), [(None, None), (ONE_MORE_ROUND, "correction_limit")])
def test_a_task_that_another_jobs_success_releases_meets_that_limit_too(config, exception):
    blocked = task(
        ended(fix_round=1), ended("reviewer", "blocking", 1), name="a", setbacks=(setback(0, 1),), **REVIEWING
    )
    waiting = evolve(blocked, moves=(*blocked.moves, entered("exception", 1, code="trial_limit")))
    changes = recorded([running(), waiting], success(), config=config, breakers={"deep": SUSPECTING}).unwrap()
    assert changes.tasks["a"].exception == exception
