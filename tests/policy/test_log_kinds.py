"""Each kind of event in full: its detail as the manual lists it, its job, and the time that the record gives it."""

from datetime import timedelta
from decimal import Decimal

import pytest
from attrs import evolve

from wipgate.policy import Config, parse_config
from wipgate.policy._log import Events, news_of, page_size, rebuilt_events
from wipgate.policy._readiness import Breaker, FailedAttempt, Reading
from wipgate.policy._tasks import (
    Allowance,
    BaseMerge,
    FromIssue,
    Hold,
    JobEnd,
    JobOutcome,
    Landing,
    LandingStatus,
    Link,
    MergeRefusal,
    Outcome,
    Phase,
    Seen,
    Task,
)
from wipgate.policy._tasks.task import Admission, Closure, Enrollment, Evidence, Readback, Setback, Work
from wipgate.policy._update import Update

from support import NOW, limits
from support.publishing import PUSHED, having
from support.records import BEFORE, MERGED, QUEUED, changed, ended, entered, file, job, refused, task

THEN, LATER = NOW - timedelta(hours=1), NOW + timedelta(hours=1)
D, WORKER = "developer-0", {"worker": "developer-0"}
REPORT = evolve(ended().report, at=THEN)
FAILED = JobEnd(JobOutcome.FAILED, THEN, 3, "It exited with 3.")
ABANDONED = Closure(Outcome.ABANDONED, BEFORE, provisional=True)
AGAIN = Admission(2, THEN, 7)


def told(before, after, name="t"):
    return [
        (news.kind, news.event(NOW, "me").detail, news.at, news.dispatch)
        for news in news_of(Update(name, before, after), NOW)
    ]


def end_of(outcome, **detail):
    return "job_ended", {"role": "developer", "outcome": outcome, **detail}, THEN, D


def test_a_new_job_is_reserved_and_then_sent():
    reserved = ("reserved", {"role": "developer", "fix_round": 0, "worker_kind": "deep", **WORKER}, BEFORE, D)
    assert told(task(), task(job(status="reserved"))) == [reserved]
    launched = ("launched", {"status": "sending", **WORKER}, BEFORE, D)
    assert told(task(), task(job(status="sending"))) == [reserved, launched]


@pytest.mark.parametrize(
    ("was", "change", "expected"),
    [
        (job(status="sending"), {"status": job().status}, [("settled", {"status": "applied", **WORKER}, BEFORE, D)]),
        (job(), {"cost": Decimal("1.5")}, [("spent", {"cost": "1.5", "tokens": None}, None, D)]),
        (job(), {"report": REPORT}, [end_of("succeeded", verdict="pass")]),
        (job(), {"lost_at": THEN}, [end_of("lost")]),
        (job(), {"end": FAILED, "lost_at": NOW}, [end_of("failed", exit_status=3, problem="It exited with 3.")]),
        (job(), {"end": JobEnd(JobOutcome.SUCCEEDED, THEN), "report": REPORT}, [end_of("succeeded", verdict="pass")]),
        (job(attendance=QUEUED), {"report": REPORT}, [("reported", {"verdict": "pass"}, THEN, D)]),
        (job(attendance=QUEUED), {"attendance": evolve(QUEUED, cancelling=True)}, [("cancelled", {}, None, D)]),
        (
            job(attendance=QUEUED),
            {"attendance": evolve(QUEUED, handed_in=REPORT)},
            [("reported", {"verdict": "pass"}, THEN, D)],
        ),
    ],
)
def test_a_change_of_a_job_is_told_once(was, change, expected):
    now = changed(was, **change)
    assert told(task(was), task(now)) == expected
    spent = ("spent", {"cost": "2", "tokens": 5}, None, D)
    assert told(task(now), task(evolve(now, cost=Decimal(2), tokens=5))) == [spent]


def test_figures_that_have_not_changed_are_not_told_again():
    was = job(cost=Decimal(1))
    assert told(task(was), task(changed(was, lost_at=THEN))) == [end_of("lost")]


def test_changes_that_come_together_are_all_told():
    before = task(earlier=(task(ended()),))
    after = task(earlier=(task(ended(tokens=9)),), obstacle="source_changed", hold=Hold("Wait.", NOW))
    assert sorted(kind for kind, *_ in told(before, after)) == ["held", "obstructed", "spent"]


def test_a_job_of_an_earlier_life_can_still_spend():
    lives = [task(earlier=(task(ended(), ended("tester", tokens=tokens)),)) for tokens in (None, 9)]
    assert told(*lives) == [("spent", {"cost": None, "tokens": 9}, None, "tester-0")]


@pytest.mark.parametrize(
    ("before", "change", "expected"),
    [
        (Task("t"), {"registered_at": THEN}, [("registered", {}, THEN, None)]),
        (
            Task("t", registered_at=BEFORE),
            {"admissions": (AGAIN,)},
            [("admitted", {"generation": 2, "revision": 7}, THEN, None)],
        ),
        (task(), {"work": (Work("tester", 2, THEN),)}, [("recorded", {"role": "tester", "fix_round": 2}, THEN, None)]),
        (task(), {"enrollments": (Enrollment("e", D, THEN),)}, [("enrolled", {"enrollment": "e"}, THEN, D)]),
        (
            task(enrollments=(done := Enrollment("d", None, BEFORE, BEFORE), Enrollment("e", D, BEFORE))),
            {"enrollments": (done, Enrollment("e", D, BEFORE, THEN))},
            [("resolved", {"enrollment": "e"}, THEN, D)],
        ),
        (
            task(evidence=(had := Evidence("ux", file("ux.md")),)),
            {"evidence": (had, Evidence("db", file("db.md")))},
            [("evidence", {"domain": "db", "file": {"path": "db.md", "sha256": "same"}}, None, None)],
        ),
        (
            task(),
            {"readbacks": (Readback(Phase.MERGE, "abc123"),)},
            [("readback", {"phase": "merge", "evidence": "abc123"}, None, None)],
        ),
        (task(), {"obstacle": "source_changed"}, [("obstructed", {"reason": "source_changed"}, None, None)]),
        (task(obstacle="source_changed"), {"priority": 2}, [("updated", {"priority": 2}, None, None)]),
        (task(obstacle="source_changed"), {"obstacle": None}, [("updated", {"obstacle": None}, None, None)]),
        (task(), {"link": Link("fix")}, [("updated", {"link": {"branch": "fix", "pull_request": None}}, None, None)]),
        (
            task(job()),
            {
                "dispatches": (job(lost_at=THEN),),
                "setbacks": (Setback(role="developer", failures=1, delays=1, at=THEN),),
            },
            [end_of("lost")],
        ),
        (task(), {"closures": (Closure(Outcome.MERGED, THEN),)}, [("closed", {"outcome": "merged"}, THEN, None)]),
        (
            task(closures=(ABANDONED,)),
            {"closures": (ABANDONED, Closure(Outcome.ABANDONED, THEN))},
            [("closed", {"outcome": "abandoned"}, THEN, None)],
        ),
        (
            task(closures=(ABANDONED,)),
            {"closures": (ABANDONED, Closure(Outcome.MERGED, THEN))},
            [("closed", {"outcome": "merged", "corrected": True}, THEN, None)],
        ),
        (
            task(closures=(ABANDONED,)),
            {"closures": (evolve(ABANDONED, withdrawn_at=THEN),)},
            [("reopened", {"afresh": False, "corrected": True}, THEN, None)],
        ),
        (
            task(closures=(ABANDONED,)),
            {"work": (Work("developer", 0, THEN),)},
            [
                ("recorded", {"role": "developer", "fix_round": 0}, THEN, None),
                ("reopened", {"afresh": False}, THEN, None),
            ],
        ),
        (
            closed := task(closures=(ABANDONED,)),
            {"admissions": (AGAIN,), "closures": (), "earlier": (closed,)},
            [("reopened", {"afresh": True}, THEN, None), ("admitted", {"generation": 2, "revision": 7}, THEN, None)],
        ),
    ],
)
def test_a_change_of_a_task(before, change, expected):
    assert told(before, evolve(before, **change)) == expected


@pytest.mark.parametrize(
    ("jobs", "moves", "kind", "detail"),
    [
        ([], [], "moved", {"phase": "verify", "round": 0}),
        ([], [], "escalated", {"phase": "exception", "round": 0, "code": "flaky"}),
        ([], [entered("exception", code="flaky")], "retried", {"phase": "implement", "round": 0}),
        ([ended(verdict="blocking")], [], "moved", {"phase": "implement", "round": 1, "cause": "blocking_report"}),
        ([], [entered("verify", 1)], "retried", {"phase": "implement", "round": 2, "cause": "retry"}),
    ],
)
def test_only_a_move_that_was_asked_for_is_a_retry(jobs, moves, kind, detail):
    move = entered(detail["phase"], detail["round"], at=THEN, code=detail.get("code"), cause=detail.get("cause"))
    assert told(task(*jobs, moves=(*moves,)), task(*jobs, moves=(*moves, move))) == [(kind, detail, THEN, None)]


PAUSED = Breaker(kind="deep", paused_at=THEN)
FAILING = Breaker(kind="deep", failures=(FailedAttempt("t", "developer"),))
GRANT = {"until": LATER.isoformat(), "reason": "Outage."}
FREEZE = Hold("Deploy.", THEN, name="ci", until=LATER, repository="acme/api")
HELD = {"reason": "Deploy.", "name": "ci", "until": LATER.isoformat()}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (None, FAILING, []),
        (FAILING, None, []),
        (FAILING, PAUSED, [("breaker_opened", {"worker_kind": "deep", "failed_trials": 0})]),
        (PAUSED, evolve(PAUSED, trial="lease"), []),
        (
            PAUSED,
            evolve(PAUSED, paused_at=NOW, failed_trials=1),
            [("breaker_opened", {"worker_kind": "deep", "failed_trials": 1})],
        ),
        (PAUSED, None, [("breaker_closed", {"worker_kind": "deep"})]),
        (None, Reading("deep", 5, NOW), [("quota", {"kind": "deep", "remaining": 5})]),
        (None, Allowance("t", LATER, "Outage."), [("allowed", GRANT)]),
        (Allowance("t", LATER, "Outage."), None, [("revoked", GRANT)]),
        (None, FREEZE, [("held", HELD)]),
        (evolve(FREEZE, reason="Soon."), FREEZE, [("held", HELD)]),
        (FREEZE, None, [("resumed", HELD)]),
    ],
)
def test_a_change_of_another_record(before, after, expected):
    assert [each[:2] for each in told(before, after, "deep")] == expected


def test_a_configuration_is_told_by_what_differs_from_the_last():
    before, after = (parse_config(limits(count, 1)).unwrap() for count in (2, 3))
    ((kind, detail, *_),) = told(before, after, "4")
    assert (kind, detail["revision"], [(each["before"], each["after"]) for each in detail["changes"]]) == (
        "configured",
        4,
        [(2, 3)],
    )
    assert told(None, Config(), "1")[0][1] == {"revision": 1, "changes": []}


@pytest.mark.parametrize(
    ("before", "after", "about"),
    [
        (task(), task(job(status="reserved")), ("t", "acme/api", D)),
        (None, Allowance("t", LATER, "Outage."), ("t", None, None)),
        (Allowance("t", LATER, "Outage."), None, ("t", None, None)),
        (None, FREEZE, (None, "acme/api", None)),
    ],
)
def test_an_event_names_what_it_is_about_and_has_the_stores_time(before, after, about):
    (event,) = (news.event(NOW, "me") for news in news_of(Update("t", before, after), NOW))
    assert (event.task, event.repository, event.dispatch, event.at, event.actor, event.seq) == (*about, NOW, "me", 0)


def test_rebuilt_events_keep_the_repository_of_each_life():
    first = task(closures=(ABANDONED,))
    moved = Task("t", repository="acme/web", admissions=(AGAIN,), earlier=(first,), hold=Hold("Wait.", NOW))
    assert [(each.kind, each.task, each.repository, each.at) for each in rebuilt_events(moved)] == [
        ("admitted", "t", "acme/api", BEFORE),
        ("closed", "t", "acme/api", BEFORE),
        ("reopened", "t", "acme/web", THEN),
        ("admitted", "t", "acme/web", THEN),
        ("held", "t", "acme/web", NOW),
    ]


def test_no_record_can_change_without_an_event():
    with pytest.raises(TypeError, match="There is no event for"):
        news_of(Update("t", None, "something new"), NOW)


def test_a_page_is_its_events_and_a_bad_bound_is_named():
    events = tuple(rebuilt_events(task(ended())))
    assert (tuple(Events(events, 9)), len(Events(events, 9))) == (events, 4)
    assert page_size(-1, 1, has_since=True) == refused(
        "invalid_after", "The event to go on after is a number from 0, not -1."
    )
    assert page_size(0, 0, has_since=True) == refused("invalid_limit", "The limit must be from 1 to 100,000, not 0.")


SEEN = Seen(
    status=LandingStatus.CONFLICT, pull_request=7, url=None, head="h", read_at=THEN, since=THEN, head_since=THEN
)
GIST = {"status": "conflict", "pull_request": 7, "head": "h"}
GIVEN_UP = evolve(SEEN, stuck="merge_refused")
REFUSAL = MergeRefusal(head="h", words="Protected.", times=1, since=THEN, at=THEN)
RETRIED = ("retried", {"phase": "implement", "round": 0})


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ({}, {"seen": SEEN}, [("landing", GIST)]),
        (
            {"seen": SEEN},
            {"seen": evolve(SEEN, failing=("ci",), conflicts=("a.py",), waits_for="u")},
            [("landing", GIST | {"failing_checks": ["ci"], "conflicts": ["a.py"], "waits_for": "u"})],
        ),
        ({"seen": SEEN}, {"seen": SEEN}, []),
        ({"seen": SEEN}, {"seen": evolve(GIVEN_UP, read_at=NOW)}, [("obstructed", {"reason": "merge_refused"})]),
        ({"seen": GIVEN_UP}, {"seen": GIVEN_UP}, []),
        ({"seen": GIVEN_UP}, {"seen": SEEN}, [RETRIED]),
        ({}, {"base_merges": (BaseMerge("a", "b", THEN, False),)}, [("base_merged", {"old_head": "a", "head": "b"})]),
        ({}, {"refusal": REFUSAL}, [("merge_refused", {"head": "h", "problem": "Protected."})]),
        ({"refusal": REFUSAL}, {"refusal": evolve(REFUSAL, times=2)}, []),
        ({}, {"missed_at": BEFORE}, [("obstructed", {"reason": "nothing_to_land"})]),
        ({"missed_at": BEFORE}, {"missed_at": BEFORE}, []),
    ],
)
def test_of_a_request_only_what_is_new_is_told(was, now, expected):
    assert [each[:2] for each in told(task(landing=Landing(**was)), task(landing=Landing(**now)))] == expected


@pytest.mark.parametrize(("outdated", "expected"), [(None, [RETRIED]), (D, [])])
def test_accepting_work_from_an_old_brief_is_a_retry(outdated, expected):
    issue = FromIssue(number=1, url="u", label="go", labelling="1", text="new", noted_at=THEN, outdated=D)
    before, after = task(ended(), issue=issue), task(ended(), issue=evolve(issue, outdated=outdated))
    assert [each[:2] for each in told(before, after)] == expected


@pytest.mark.parametrize(("feedback", "kinds"), [(None, []), ("digest", ["retried"])])
def test_a_move_that_stays_where_it_was_is_told_only_for_its_feedback(feedback, kinds):
    after = task(moves=(evolve(entered("implement"), feedback=feedback),))
    assert [kind for kind, *_ in told(task(), after)] == kinds


def test_the_last_closure_names_the_corrections_that_came_too_late_for_the_merge():
    late = task(job(fix_round=1, attendance=QUEUED))
    assert [detail for _, detail, *_ in told(late, evolve(late, closures=(ABANDONED, *MERGED)))] == [
        {"outcome": "abandoned", "provisional": True},
        {"outcome": "merged", "did_not_land": ["developer-1"]},
    ]


def test_figures_that_fall_short_say_so():
    assert told(task(job()), task(job(tokens=5, partial=True))) == [
        ("spent", {"cost": None, "tokens": 5, "partial": True}, None, D)
    ]


@pytest.mark.parametrize(("change", "kinds"), [({"deadline": LATER}, []), ({"end": FAILED}, ["spent", "job_ended"])])
def test_what_a_job_has_streamed_is_told_at_its_end(change, kinds):
    was = job(attendance=evolve(QUEUED, streamed=True), tokens=5)
    assert [kind for kind, *_ in told(task(was), task(changed(was, **change)))] == kinds


def test_the_workspace_of_an_earlier_life_can_still_be_removed():
    assert told(task(earlier=(PUSHED,)), task(earlier=(having(PUSHED, path=None),))) == [
        ("workspace_removed", {"host": "here", "path": "/root/t"}, None, None)
    ]
