"""What becomes of a job, work done elsewhere, and enrollments."""

from decimal import Decimal

import pytest
from attrs import evolve
from returns.result import Success

from wipgate.policy._leases import ProcessId
from wipgate.policy._tasks.dispatch import Attendance, Delivery, JobEnd, JobOutcome
from wipgate.policy._tasks.jobs import confirm, spend
from wipgate.policy._tasks.task import Closure, Enrollment, Outcome, PlannedJob, Work
from wipgate.policy.tasks import Inputs, Profile, Task, enroll, give_up, record, resolve, settle

from support import NOW
from support.records import BEFORE, MERGED, QUEUED, changed, conclude, ended, entered, job, refused, task, tick

ID = "developer-0"
ITS_OWN, ANOTHER = Enrollment("e-1", ID, BEFORE), Enrollment("e-2", None, BEFORE)
REOPENED = task(earlier=(task(job(), enrollments=(evolve(ITS_OWN, resolved_at=BEFORE),), closures=MERGED),))
UNKNOWN = refused("unknown_dispatch", "'t' has no dispatch 'd-9'.")


@pytest.mark.parametrize("was", ["reserved", "sending", "sent_but_not_started"])
@pytest.mark.parametrize("status", ["sent_but_not_started", "applied", "not_sent"])
def test_an_unsettled_job_takes_any_status_and_keeps_its_date(was, status):
    settled = settle(task(job(status=was), job("tester")), ID, status, now=NOW).unwrap()
    assert settled == task(job(status=status), job("tester"))
    assert settled.dispatches[0].status is Delivery(status)


@pytest.mark.parametrize(("was", "other"), [("applied", "not_sent"), ("not_sent", "applied")])
def test_a_settled_job_is_final(was, other):
    before = task(job(status=was))
    assert settle(before, ID, was, now=NOW) == Success(before)
    for status in [other, "sent_but_not_started"]:
        assert settle(before, ID, status, now=NOW) == refused(
            "dispatch_final", f"The dispatch developer-0 is {was}, which is final."
        )


@pytest.mark.parametrize("status", ["reserved", "sending", "done"])
def test_no_other_status_can_be_settled(status):
    assert settle(task(job(status="reserved")), ID, status, now=NOW) == refused(
        "invalid_status", f"The status must be applied, not_sent or sent_but_not_started, not '{status}'."
    )


def test_only_a_job_that_was_not_sent_ends_its_enrollment():
    before = task(job(status="sending"), enrollments=(ITS_OWN, ANOTHER))
    assert settle(before, ID, "applied", now=NOW).unwrap().enrollments == before.enrollments
    assert settle(before, ID, "not_sent", now=NOW).unwrap() == task(
        job(status="not_sent"), enrollments=(evolve(ITS_OWN, resolved_at=NOW), ANOTHER), last_at=NOW
    )


def test_a_blocking_verdict_takes_effect_when_the_job_it_waited_for_is_dropped():
    jobs = ended(), ended("reviewer", "blocking"), job("tester", "reserved")
    before = task(*jobs, inputs=Inputs(profile=Profile.FULL), moves=(entered("verify"),))
    after = settle(before, "tester-0", "not_sent", now=NOW).unwrap()
    assert after.moves[-1] == entered("implement", 1, at=NOW, cause="blocking_report")


@pytest.mark.parametrize("was", Delivery)
def test_confirming_applies_a_job_being_sent_and_leaves_what_its_sender_recorded(was):
    status = "applied" if was == "sending" else was
    assert confirm(task(job(status=was)), ID, now=NOW) == Success(task(job(status=status)))


def test_an_unknown_dispatch_is_refused():
    before = task(job())
    assert settle(before, "d-9", "applied", now=NOW) == confirm(before, "d-9", now=NOW) == UNKNOWN
    assert give_up(before, "d-9", now=NOW) == enroll(before, "e-1", dispatch="d-9", now=NOW) == UNKNOWN


def test_a_lost_job_is_settled_and_loses_its_enrollment_and_its_seat():
    own, *others = (
        PlannedJob(role, n, "deep", "alias") for role, n in [("developer", 0), ("developer", 1), ("tester", 0)]
    )
    before = task(job(status="sending"), enrollments=(ITS_OWN, ANOTHER), plan=(own, *others))
    assert give_up(before, ID, now=NOW).unwrap() == task(
        job(lost_at=NOW),
        enrollments=(evolve(ITS_OWN, resolved_at=tick(1)), ANOTHER),
        plan=tuple(others),
        last_at=tick(1),
    )


@pytest.mark.parametrize("before", [task(job(lost_at=BEFORE)), task(job(status="not_sent")), REOPENED])
def test_giving_up_a_job_that_is_no_longer_out_changes_nothing(before):
    assert give_up(before, ID, now=NOW) == Success(before)


def test_a_reported_job_is_not_lost():
    assert give_up(task(ended()), ID, now=NOW) == refused(
        "already_reported", "The job developer-0 has ended with its report, so it is not lost."
    )


def run_by_command(before, close_on):
    attendance = Attendance(lease="j-1", wrapper=ProcessId("here", 1, 0.0), close_on=close_on)
    return evolve(before, dispatches=tuple(evolve(each, attendance=attendance) for each in before.dispatches))


@pytest.mark.parametrize(
    ("status", "close_on", "closed"),
    [
        (0, None, None),
        (0, "failure", None),
        (0, "exit", "merged"),
        (3, None, None),
        (3, "failure", "abandoned"),
        (3, "exit", "abandoned"),
    ],
)
def test_a_failed_command_loses_its_job_and_close_on_decides_about_the_task(status, close_on, closed):
    how = JobOutcome.FAILED if status else JobOutcome.SUCCEEDED
    after = conclude(run_by_command(task(job()), close_on), ID, how, status, now=NOW)
    (done,) = after.dispatches
    assert (done.end, done.lost_at) == (JobEnd(how, NOW, status), NOW if status else None)
    cause = "job_failed" if status else None
    assert after.closures == ((Closure(Outcome(closed), tick(1), cause=cause),) if closed else ())


@pytest.mark.parametrize(
    ("before", "close_on"),
    [(task(ended()), None), (task(ended(), closures=MERGED), "exit"), (REOPENED, "exit"), (task(), "exit")],
    ids=["reported", "closed", "reopened", "no such job"],
)
def test_a_failed_command_undoes_nothing_that_happened_meanwhile(before, close_on):
    before = run_by_command(before, close_on)
    after = conclude(before, ID, JobOutcome.FAILED, 1, now=NOW)
    unended = tuple(changed(each, end=None) for each in after.dispatches)
    assert evolve(after, dispatches=unended, last_at=before.last_at) == before


def test_work_from_elsewhere_starts_a_task_under_the_revision_in_force_and_it_keeps_that():
    first = record(Task("t"), role="developer", now=NOW).unwrap()
    assert first == Task("t", work=(Work("developer", 0, NOW),), started_under=1, last_at=NOW)
    assert record(Task("t"), role="developer", now=NOW, revision=4).unwrap().started_under == 4

    second = record(first, role="reviewer#api", fix_round=1_000_000, repository="acme/api", revision=4, now=NOW)
    assert second.unwrap() == evolve(
        first, repository="acme/api", work=(*first.work, Work("reviewer#api", 1_000_000, tick(1))), last_at=tick(1)
    )


@pytest.mark.parametrize(("fix_round", "shown"), [(-1, "-1"), (1_000_001, "1000001"), (True, "true"), ("1", "'1'")])
def test_a_fix_round_is_a_whole_number_in_range(fix_round, shown):
    assert record(task(), role="developer", fix_round=fix_round, now=NOW) == refused(
        "invalid_fix_round", f"A round is from 0 to 1,000,000, not {shown}."
    )


def test_a_role_is_one_word():
    assert record(task(), role="a boss", now=NOW) == refused(
        "invalid_role",
        "The role 'a boss' must be a word such as reviewer, or one with a label such as reviewer#api.",
    )


def test_an_enrollment_starts_a_task():
    assert enroll(task(), "e-2", now=NOW).unwrap() == task(
        enrollments=(Enrollment("e-2", None, NOW),), started_under=1, last_at=NOW
    )
    assert enroll(task(job(), enrollments=(ANOTHER,)), "e-1", dispatch=ID, revision=4, now=NOW).unwrap() == task(
        job(), enrollments=(ANOTHER, Enrollment("e-1", ID, NOW)), started_under=4, last_at=NOW
    )


def test_resolving_ends_that_one_enrollment_once():
    resolved = task(job(), enrollments=(ITS_OWN, evolve(ANOTHER, resolved_at=NOW)), last_at=NOW)
    assert resolve(task(job(), enrollments=(ITS_OWN, ANOTHER)), "e-2", now=NOW) == Success(resolved)
    assert resolve(resolved, "e-2", now=NOW) == Success(resolved)
    assert resolve(REOPENED, "e-1", now=NOW) == Success(REOPENED)
    assert resolve(resolved, "e-9", now=NOW) == refused("unknown_enrollment", "'t' has no enrollment 'e-9'.")


@pytest.mark.parametrize(
    ("had", "told", "partial"),
    [
        ({"cost": Decimal(1), "tokens": 5}, {"cost": 2, "tokens": 9}, False),
        ({"cost": Decimal(1), "tokens": 5}, {"cost": 2}, True),
        ({"cost": Decimal(1), "tokens": 5}, {"tokens": 9}, True),
        ({"cost": Decimal(1)}, {"cost": 2}, False),
        ({"tokens": 5}, {"tokens": 9}, False),
        ({"tokens": 5, "end": None}, {"tokens": 9}, True),
    ],
)
def test_an_ended_jobs_figures_are_whole_once_each_that_it_had_is_set_anew(had, told, partial):
    one = job(partial=True, **{"end": JobEnd(JobOutcome.FAILED, NOW, 1)} | had)
    assert spend(task(one), ID, **told).unwrap().dispatch(ID).partial is partial


def test_a_cost_that_is_no_number_is_refused():
    message = "The cost must be a plain number from 0 to 10^12, such as 2.50, with no currency, not '$2'."
    assert spend(task(job()), ID, cost="$2") == refused("invalid_spending", message)


def test_a_job_may_cost_as_much_as_the_limit():
    assert spend(task(job()), ID, cost=10**12).unwrap().dispatch(ID).cost == 10**12


def test_a_job_whose_command_has_exited_before_it_was_applied_has_ended_once_it_is():
    exited = job(status="sending", attendance=QUEUED, end=JobEnd(JobOutcome.SUCCEEDED, NOW, 0))
    assert settle(task(exited), ID, "applied", now=NOW).unwrap().dispatches == (changed(exited, "applied"),)
