"""A job that wipgate runs, in its task's record. test_queue_attending.py has what its wrapper asks."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy._tasks import Delivery, JobEnd, JobOutcome, Landing, Outcome
from wipgate.policy._tasks.attending import (
    attend,
    cancel,
    is_overdue,
    is_too_late,
    job_state,
    must_stop,
    note_spawn,
    outcome_of_command,
)
from wipgate.policy._tasks.dispatch import Report, Verdict
from wipgate.policy._tasks.summary import Cause, Claim, claims_of
from wipgate.policy._tasks.task import Closure
from wipgate.policy.tasks import give_up, report, summarize

from support import NOW
from support.records import BEFORE, MERGED, QUEUED, changed, conclude, ended, file, job, refused, task, tick

STARTED = evolve(QUEUED, queued=False)
D = "developer-0"


@pytest.mark.parametrize(("attendance", "seconds"), [(None, 0), (QUEUED, 60)])
def test_a_wrapper_has_a_minute_past_the_deadline_to_end_its_job(attendance, seconds):
    one = job(attendance=attendance, deadline=NOW - timedelta(seconds=seconds))
    assert [is_overdue(one, now) for now in (NOW, tick(1))] == [False, True]


def test_an_unattended_job_is_overdue_after_its_deadline():
    assert [job_state(job(deadline=NOW), (), now)[0] for now in (NOW, tick(1))] == ["unattended", "overdue"]


@pytest.mark.parametrize(("attendance", "stops"), [(QUEUED, True), (STARTED, False)])
def test_only_a_job_from_the_queue_stops_when_it_is_given_up_or_its_task_abandoned(attendance, stops):
    one, abandoned = job(attendance=attendance), task(closures=(Closure(Outcome.ABANDONED, NOW),))
    assert [must_stop(task(), changed(one, lost_at=NOW)), must_stop(abandoned, one)] == [stops, stops]


def test_a_job_is_sending_once_attended_and_applied_once_spawned():
    sending = attend(task(job(status="reserved")), QUEUED, tick(9), Delivery.SENDING)
    assert sending == task(job(status="sending", attendance=QUEUED, deadline=tick(9)))
    assert note_spawn(sending, D, None, now=NOW).unwrap().dispatches == (job(attendance=QUEUED, deadline=tick(9)),)


@pytest.mark.parametrize(("was", "status"), [("sending", "applied"), ("sent_but_not_started", "sent_but_not_started")])
def test_a_command_that_has_ended_was_sent(was, status):
    after = conclude(task(job(status=was, attendance=STARTED)), D, JobOutcome.SUCCEEDED, 0, now=NOW, problem="Odd.")
    end = JobEnd(JobOutcome.SUCCEEDED, NOW, 0, "Odd.")
    assert after == task(job(status=status, attendance=STARTED, end=end), last_at=NOW)


def test_a_command_has_no_say_over_a_task_that_was_reopened():
    reopened = task(earlier=(task(job(attendance=evolve(STARTED, close_on="exit"))),))
    assert conclude(reopened, D, JobOutcome.FAILED, 1, now=NOW) == reopened


def test_a_job_that_has_reported_keeps_its_report_when_its_wrapper_is_given_up():
    after = give_up(task(ended(attendance=STARTED)), D, now=NOW).unwrap()
    assert after.dispatches == (ended(attendance=STARTED, end=JobEnd(JobOutcome.LOST, NOW)),)


def test_a_job_from_the_queue_hands_its_report_in_and_may_replace_it():
    def handed_in(verdict, at):
        return task(job(attendance=evolve(QUEUED, handed_in=Report(file("r.md"), Verdict(verdict), at))), last_at=at)

    before = handed_in("pass", BEFORE)
    assert report(before, D, file("r.md"), verdict="pass", now=NOW).unwrap() == before
    assert report(before, D, file("r.md"), verdict="blocking", now=NOW).unwrap() == handed_in("blocking", NOW)


def test_a_job_from_the_queue_keeps_its_closed_task_in_flight():
    closed = task(job(attendance=QUEUED), closures=MERGED)
    assert [*claims_of(closed)] == [Claim(Cause.RUNNING_JOB, D, None, BEFORE)]
    assert summarize(closed).running == (D,)


@pytest.mark.parametrize(
    ("one", "is_late"),
    [
        (job(fix_round=1, attendance=QUEUED), True),
        (job(fix_round=1, attendance=QUEUED, end=JobEnd(JobOutcome.SUCCEEDED, NOW, 0)), True),
        (job(fix_round=1, attendance=QUEUED, end=JobEnd(JobOutcome.SUCCEEDED, MERGED[0].at, 0)), False),
        (job(fix_round=1), False),
        (job("reviewer", fix_round=1, attendance=QUEUED), False),
        (job(attendance=QUEUED, at=BEFORE), False),
        (job(attendance=QUEUED, at=BEFORE + timedelta(seconds=1)), True),
    ],
)
def test_a_developer_is_too_late_if_it_corrects_a_request_that_is_merged_before_it_ends(one, is_late):
    in_review = task(one, landing=Landing(review_since=BEFORE))
    assert (is_too_late(evolve(in_review, closures=MERGED), one), is_too_late(in_review, one)) == (is_late, False)


def test_a_command_that_exits_with_0_has_succeeded():
    assert [outcome_of_command(None, status, queued=True) for status in (0, 1)] == ["succeeded", "failed"]


def test_a_job_that_wipgate_does_not_run_cannot_be_cancelled():
    message = "wipgate does not run the job developer-0. End its worker, and give it up."
    assert cancel(task(job()), D) == refused("job_unattended", message)
