"""One task's story, its jobs, and what the status says of worker kinds."""

from datetime import timedelta
from decimal import Decimal

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._leases import ProcessId
from wipgate.policy._readiness import Breaker, Facts, Reading, case_of, lapses_at, situation
from wipgate.policy._status.details import ReportDetails, task_details
from wipgate.policy._status.jobs import JobDetails, job_details
from wipgate.policy._status.quota import QuotaStatus, quota_statuses
from wipgate.policy._status.tasks import OpenBreaker, age_of, open_breakers
from wipgate.policy._tasks import JobEnd, JobOutcome, stored_text
from wipgate.policy.tasks import Hold, Task

from support import NOW, limits
from support.records import BEFORE, MERGED, QUEUED, ended, entered, job, task, tick

KINDS = [{"name": "quick", "window_group": "team"}, {"name": "deep", "window_group": "team"}, {"name": "spare"}]
LEAVE = [{"task": name, "until": tick(1), "reason": "Outage."} for name in ("t", "other")]
FACTS = Facts(
    now=NOW, snapshot=Snapshot.of(), config=parse_config(limits(exceptions=LEAVE, worker_kinds=KINDS)).unwrap()
)


def details(one, texts=()):
    case = case_of(one, FACTS, probed=False)
    return task_details(case, situation(case), [], [], [], dict(texts))


def test_a_task_is_shown_with_its_place_in_the_queue_its_texts_and_its_own_exception():
    stored = stored_text("Done.")
    done = job(report=evolve(ended().report, file=stored))
    found = details(task(done, priority=2, lane="schema", brief="b"), {"b": "Fix it.", stored.sha256: "Done."})
    assert (found.repository, found.priority, found.lane, found.brief) == ("acme/api", 2, "schema", "Fix it.")
    assert [each.task for each in found.capacity_exceptions] == ["t"]
    assert found.reports == (
        ReportDetails(path=None, sha256=stored.sha256, dispatch=done.id, verdict="pass", text="Done."),
    )


def test_only_a_waiting_task_has_a_time_to_retry_and_only_an_escalated_one_a_code():
    held, escalated = task(hold=Hold("Wait.", NOW, until=tick(5))), (entered("exception", code="flaky"),)
    found = map(details, [held, evolve(held, moves=escalated), task(ended(), moves=escalated, closures=MERGED)])
    assert [(each.retry_at, each.exception) for each in found] == [(tick(5), None), (None, "flaky"), (None, None)]


def test_a_job_is_shown_with_its_end_its_host_and_its_figures():
    attendance = evolve(QUEUED, wrapper=ProcessId("box boot namespace", 7, 1.0), log="out.log")
    end = JobEnd(JobOutcome.FAILED, NOW, 3, "It broke.")
    one = job(worker="w", attendance=attendance, end=end, lost_at=tick(1), deadline=tick(9), cost=Decimal(2), tokens=5)
    assert job_details(one, FACTS) == JobDetails(
        dispatch="developer-0",
        role="developer",
        fix_round=0,
        worker_kind="deep",
        worker="w",
        status="applied",
        state="ended",
        outcome="failed",
        reserved_at=BEFORE,
        ended_at=NOW,
        verdict=None,
        deadline=tick(9),
        exit_status=3,
        problem="It broke.",
        host="box",
        log="out.log",
        cost=Decimal(2),
        tokens=5,
    )


@pytest.mark.parametrize(
    ("attendance", "free_leases", "state"),
    [(QUEUED, (), "running"), (None, (), "overdue"), (QUEUED, {"lease"}, "ended")],
)
def test_a_job_that_is_out_is_shown_by_its_lease_and_its_deadline(attendance, free_leases, state):
    assert (
        job_details(job(attendance=attendance, deadline=BEFORE), evolve(FACTS, free_leases=free_leases)).state == state
    )


def test_a_kind_has_the_lowest_reading_of_its_account():
    spent, left = Reading("quick", 0, tick(-1)), Reading("deep", 40, NOW)
    assert [*quota_statuses(evolve(FACTS, quota=[left]))] == [
        QuotaStatus(kind, 40, NOW, None) for kind in ("quick", "deep")
    ]
    assert [*quota_statuses(evolve(FACTS, quota=[left, spent]))] == [
        QuotaStatus(kind, 0, tick(-1), lapses_at(spent)) for kind in ("quick", "deep")
    ]


def test_a_paused_kind_is_shown_with_its_next_trial_under_the_newest_settings():
    breakers = {"deep": Breaker(kind="deep", paused_at=NOW, failed_trials=1), "quick": Breaker(kind="quick")}
    in_force = parse_config({"task_queue": {"breaker_seconds": 7}}).unwrap()
    assert open_breakers(evolve(FACTS, breakers=breakers, in_force=in_force)) == (
        OpenBreaker("deep", 1, NOW + timedelta(seconds=14)),
    )


def test_a_tasks_age_counts_from_its_start_or_else_from_when_it_became_known():
    known = [task(job(at=NOW - timedelta(seconds=5))), task(), Task("t", registered_at=tick(-(10**6))), Task("t")]
    assert [age_of(each, NOW) for each in known] == [5, 7200, 1, 0]
