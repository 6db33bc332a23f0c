"""What is read off a task's record: whether it counts and why, and whether a store agrees with it."""

import pytest

from wipgate.policy import AssignmentRecord, DispatchRecord, ProgressRecord, TaskRecords, to_wire
from wipgate.policy._capacity.accounting import Standing
from wipgate.policy._tasks.audit import Audit, handles, task_problems
from wipgate.policy._tasks.dispatch import Delivery
from wipgate.policy._tasks.summary import Cause, Claim, markers, revision_of
from wipgate.policy._tasks.task import Closure, Enrollment, Link, Outcome, Phase, Work
from wipgate.policy.tasks import Inputs, Profile, TaskSummary, enroll, records, resolve, retry, summarize

from support import NOW
from support.records import BEFORE, MERGED, entered, job, task, tick

ACTIVE = Enrollment("e-1", None, tick(3))
RESOLVED = Enrollment("e-0", None, BEFORE, BEFORE)


def test_the_records_of_a_task_hold_its_applied_jobs_and_other_work_as_assignments():
    full = task(
        job(fix_round=1),
        job("tester", "sending", 2),
        work=(Work("judge", 3, NOW),),
        closures=MERGED,
        moves=(entered("verify", 2),),
        enrollments=(ACTIVE,),
    )
    assert records(full) == TaskRecords(
        "t",
        repository="acme/api",
        assignments=[
            AssignmentRecord("developer", "applied", fix_round=1, at=BEFORE),
            AssignmentRecord("judge", "applied", fix_round=3, at=NOW),
        ],
        dispatches=[
            DispatchRecord("developer-1", "developer", "applied", fix_round=1),
            DispatchRecord("tester-2", "tester", "sending", fix_round=2),
        ],
        closures=[MERGED[0].at],
        progress=ProgressRecord("verify", round=2),
        enrolled=True,
    )
    idle = records(task(enrollments=(RESOLVED,)))
    assert (idle.progress, idle.enrolled) == (None, False)


@pytest.mark.parametrize(
    ("before", "standing", "is_open", "revision"),
    [
        (task(), Standing.UNCOUNTED, True, 9),
        (task(job()), Standing.IN_FLIGHT, True, 9),
        (task(job(), started_under=2), Standing.IN_FLIGHT, True, 2),
        (task(job(status="not_sent"), started_under=2), Standing.UNCOUNTED, True, 9),
        (task(job(), closures=MERGED, started_under=2), Standing.UNCOUNTED, False, 9),
        (task(job("tester", "sending"), closures=MERGED, started_under=2), Standing.INTEGRATION, True, 2),
    ],
)
def test_a_task_in_flight_is_open_and_keeps_its_revision(before, standing, is_open, revision):
    assert (markers(before), revision_of(before, 9)) == ((standing, is_open), revision)


def test_a_summary_names_all_that_keeps_a_task_in_flight():
    busy = task(
        job(),
        job("tester", "sending", at=NOW),
        enrollments=(RESOLVED, ACTIVE),
        moves=(entered("verify", 2, at=NOW),),
        link=Link("topic"),
    )
    claims = (
        Claim(Cause.NOT_CLOSED, None, None, BEFORE),
        Claim(Cause.UNSETTLED_DISPATCH, "tester-0", Delivery.SENDING, NOW),
        Claim(Cause.ACTIVE_ENROLLMENT, "e-1", None, tick(3)),
    )
    assert summarize(busy) == TaskSummary("t", "acme/api", 1, Phase.VERIFY, 2, None, True, True, claims, Link("topic"))


def test_a_closed_task_is_complete_with_its_newest_outcome():
    abandoned = Closure(Outcome.ABANDONED, BEFORE)
    assert to_wire(summarize(task(job(), closures=(abandoned, abandoned, *MERGED)))) == {
        "schema_version": 1,
        "task": "t",
        "repository": "acme/api",
        "generation": 1,
        "phase": "complete",
        "correction": 0,
        "outcome": "merged",
        "in_flight": False,
        "integration": False,
        "claims": [],
    }


@pytest.mark.parametrize(
    ("before", "since"),
    [
        (task(job(status="not_sent"), enrollments=(RESOLVED,), moves=(entered("exception"),)), None),
        (task(job(status="not_sent"), job(at=NOW), work=(Work("judge", 0, tick(1)),)), NOW),
        (task(job(at=tick(2)), work=(Work("judge", 0, tick(1)),)), tick(1)),
        (task(job(at=tick(4)), enrollments=(RESOLVED, ACTIVE)), tick(3)),
    ],
)
def test_a_task_is_in_flight_since_its_first_record_that_counts(before, since):
    assert summarize(before).claims[:1] == ((Claim(Cause.NOT_CLOSED, None, None, since),) if since else ())


def test_a_task_that_counts_by_its_correction_round_alone_says_so():
    enrolled = enroll(task(inputs=Inputs(profile=Profile.FULL)), "e-1", now=NOW).unwrap()
    summary = summarize(resolve(retry(enrolled, now=NOW, new_round=True).unwrap(), "e-1", now=NOW).unwrap())
    assert (summary.in_flight, summary.claims) == (True, (Claim(Cause.NOT_CLOSED, None, None, tick(1)),))


def test_a_task_is_found_by_the_ids_of_all_its_lives():
    reopened = task(job("tester"), enrollments=(ACTIVE,), earlier=(task(job(), enrollments=(RESOLVED,)),))
    assert handles(reopened) == ["developer-0", "tester-0", "e-0", "e-1"]


SOUND = {
    "task": task(job(id="d-1", lost_at=BEFORE), job(id="d-2"), started_under=2),
    "indexed": ("t", "acme/api", 1, True),
    "revisions": [1, 2],
}


@pytest.mark.parametrize(
    ("damage", "problems"),
    [
        ({}, []),
        ({"task": task(job(id="d-1"), job(id="d-2", status="not_sent"))}, []),
        (
            {"indexed": ("t", None, 0, True)},
            ["it is indexed as ('t', None, 0, True), but its history gives ('t', 'acme/api', 1, True)"],
        ),
        ({"revisions": [1]}, ["it started under revision 2, which is missing"]),
        ({"task": task(job(id="d-1"), job(id="d-2"))}, ["its developer job of round 0 is reserved 2 times"]),
    ],
)
def test_an_audit_names_each_way_in_which_a_store_differs_from_its_history(damage, problems):
    assert list(task_problems(**SOUND | damage)) == problems


@pytest.mark.parametrize(("problems", "ok"), [([], True), (["it is torn"], False)])
def test_an_audit_is_ok_without_problems(problems, ok):
    assert to_wire(Audit(3, tuple(problems))) == {"schema_version": 1, "ok": ok, "tasks": 3, "problems": problems}
