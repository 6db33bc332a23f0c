"""One task's story, its jobs, and what the status says of worker kinds."""

from datetime import timedelta
from decimal import Decimal

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._leases import ProcessId
from wipgate.policy._log import Event, EventKind
from wipgate.policy._output import JobTexts
from wipgate.policy._readiness import Breaker, Facts, Reading, Why, case_of, lapses_at, situation
from wipgate.policy._status.details import ReportDetails, Round, task_details
from wipgate.policy._status.discreet import why_without_output, without_output
from wipgate.policy._status.jobs import JobDetails, job_details
from wipgate.policy._status.quota import QuotaStatus, quota_statuses
from wipgate.policy._status.tasks import OpenBreaker, age_of, open_breakers
from wipgate.policy._tasks import FromIssue, JobEnd, JobOutcome, Landing, LandingStatus, Seen, stored_text
from wipgate.policy.tasks import Hold, Task

from support import NOW, limits
from support.landing import published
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


def test_a_task_is_shown_with_its_issue_its_request_its_workspace_and_its_rounds():
    issue = FromIssue(number=1, url="https://forge.example/1", label="agent", labelling="1", text="", noted_at=BEFORE)
    read = {"pull_request": 7, "url": None, "head": "head", "read_at": NOW, "since": NOW, "head_since": NOW}
    seen = Seen(status=LandingStatus.READY_TO_MERGE, waits_for="other", detail="In line.", **read)
    moves = entered("implement", 1, cause="conflict"), entered("exception", 1), entered("implement", 2, cause="retry")
    one = evolve(published(landing=Landing(seen=seen), issue=issue), moves=moves)
    found = details(one)
    assert (found.task, found.issue_url, found.workspace) == ("t", "https://forge.example/1", one.workspace)
    assert (found.landing.pull_request, found.landing.waits_for, found.landing.detail) == (7, "other", "In line.")
    assert (found.round_cause, found.rounds) == ("retry", (Round(1, "conflict", BEFORE), Round(2, "retry", BEFORE)))


def test_a_task_that_is_stuck_on_a_question_shows_it():
    asked = task(ended(verdict="blocking"), moves=(entered("exception", code="worker_blocked"),))
    assert details(asked, {"same": "Which port?"}).question == "Which port?"


@pytest.mark.parametrize(
    ("jobs", "cost", "partial"),
    [
        ([], None, False),
        ([ended()], None, True),
        ([ended(cost=Decimal("1.5")), ended("tester", cost=Decimal(2))], Decimal("3.5"), False),
        ([ended(cost=Decimal(2)), ended("tester")], Decimal(2), True),
        ([ended(cost=Decimal(2), partial=True)], Decimal(2), True),
        ([ended(cost=Decimal(2)), job("tester", "not_sent")], Decimal(2), False),
    ],
)
def test_a_tasks_cost_is_partial_unless_each_job_that_was_sent_gave_its_whole(jobs, cost, partial):
    found = details(task(*jobs))
    assert (found.cost, found.partial) == (cost, partial)


LATE = "Its work did not land, unless it was pushed in time: the task was merged before this job had ended."


@pytest.mark.parametrize(
    ("at", "problem", "shown"),
    [(NOW, None, LATE), (NOW, "It broke.", f"{LATE} It broke."), (BEFORE, "It broke.", "It broke.")],
)
def test_a_repair_that_outlasted_the_merge_says_so_before_its_own_problem(at, problem, shown):
    repair = job(fix_round=1, attendance=QUEUED, end=JobEnd(JobOutcome.FAILED, at, 1, problem))
    assert [each.problem for each in details(task(repair, closures=MERGED)).jobs] == [shown]


@pytest.mark.parametrize(
    ("outcome", "asked", "last_lines", "output"),
    [
        (JobOutcome.FAILED, {}, "It printed.", None),
        (JobOutcome.FAILED, {"whole": True}, "It printed.", "It printed.\n"),
        (JobOutcome.SUCCEEDED, {}, None, None),
    ],
)
def test_a_job_that_did_not_succeed_shows_its_last_lines_and_all_only_if_asked(outcome, asked, last_lines, output):
    case = case_of(task(job(attendance=QUEUED, end=JobEnd(outcome, NOW, 0))), FACTS, probed=False)
    kept = {"developer-0": JobTexts("It printed.\n", "It said.")}
    (found,) = task_details(case, situation(case), [], [], [], {}, kept, **asked).jobs
    assert (found.last_lines, found.report, found.output) == (last_lines, "It said.", output)


def test_a_running_job_shows_when_it_last_printed_and_what_it_was_denied():
    found = job_details(job(attendance=evolve(QUEUED, output_at=NOW), partial=True, denied=("Bash",)), FACTS)
    assert (found.last_output_at, found.partial, found.denied_tools) == (NOW, True, ("Bash",))


def test_a_reader_who_may_not_see_the_output_gets_all_but_what_is_quoted_of_it():
    def shown(problem, **kept):
        failed = job(attendance=QUEUED, end=JobEnd(JobOutcome.FAILED, NOW, 1, problem))
        about = {"seq": 1, "at": NOW, "task": "t", "repository": None, "dispatch": None, "actor": None}
        events = (
            Event(kind=EventKind.JOB_ENDED, detail={"outcome": "failed", "problem": problem}, **about),
            Event(kind=EventKind.CLOSED, detail={"outcome": "merged"}, **about),
        )
        jobs = (evolve(job_details(failed, FACTS), report="It said.", **kept),)
        return evolve(details(task()), jobs=jobs, events=events, why=Why(job=failed, failures=1))

    found = without_output(shown("The agent reported an error: Its key is 123.", last_lines="123", output="123"))
    expected = shown("The agent reported an error.")
    assert (found, found._why) == (expected, expected._why)


@pytest.mark.parametrize("why", [Why(), Why(job=job())])
def test_a_reason_with_no_ended_job_quotes_nothing(why):
    assert why_without_output(why) == why
