"""When a request, a brief or a branch makes a task stuck, and what the views are told of the reason."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._explain.obstacles import queue_notes
from wipgate.policy._readiness import Action, Obstacle, Remedy, Why, case_of, obstacles_in, situation, why_of
from wipgate.policy._readiness.stuck import _request_row
from wipgate.policy._sync import landing_of
from wipgate.policy._tasks import FromIssue, JobEnd, JobOutcome, Landing, LandingStatus, Link, Outcome, Seen, Setback
from wipgate.policy.explain import explain_task
from wipgate.policy.tasks import Hold, Inputs, Profile, records

from support import NOW, limits
from support.publishing import ACCEPTED
from support.records import BEFORE, MERGED, QUEUED, ended, entered, job, task
from support.walks import facts

A, L = Action, LandingStatus
RUNNING, LANDING, FREE = ("running", None, ()), ("landing", None, ()), ("waiting", None, ())
VERIFYING = {"inputs": Inputs(profile=Profile.FULL), "moves": (entered("verify"),)}
CONFLICT = {"status": L.CONFLICT, "stuck": "conflict", "conflicts": ("a.py",), "detail": "It is behind."}


def known(one, **more):
    return facts({"snapshot": Snapshot.from_records([records(one)]), **more})


def case(one, **more):
    return case_of(one, known(one, **more), probed=False, queued=True)


def seen_as(one, status=L.READY_TO_MERGE, since=NOW, **fields):
    seen = Seen(status=status, pull_request=7, url=None, head="h", read_at=NOW, since=since, head_since=since, **fields)
    return evolve(one, link=Link("fix", 7), landing=Landing(seen=seen))


DONE = task(ended())


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (seen_as(DONE), LANDING),
        (seen_as(DONE, **CONFLICT), ("stuck", "conflict", ("a.py",))),
        (seen_as(DONE, waits_for="other"), ("landing", "awaiting_turn", ("other",))),
        (seen_as(DONE, L.CHECKS_PENDING, NOW - timedelta(hours=2)), ("stuck", "checks_pending", ())),
        (seen_as(DONE, L.CHECKS_PENDING, NOW - timedelta(hours=2, seconds=-1)), LANDING),
        (seen_as(task(), **CONFLICT), FREE),
        (seen_as(task(job()), **CONFLICT), RUNNING),
        (seen_as(ACCEPTED, **CONFLICT), ("stuck", "publish_pending", ())),
    ],
)
def test_a_request_is_the_reason_only_if_the_task_waits_for_nothing_else(one, expected):
    assert situation(case(one)) == expected


def test_the_row_of_a_request_applies_to_its_own_reason_alone():
    row = _request_row(L.CHECKS_PENDING, A.FINISH_CHECKS)
    late, in_time = (seen_as(DONE, L.CHECKS_PENDING, since) for since in (BEFORE, NOW))
    tasks = [late, in_time, seen_as(DONE, **CONFLICT), evolve(late, dispatches=(job(),)), DONE]
    assert [bool(row.applies(case(each))) for each in tasks] == [True, False, False, False, False]
    assert [row.obstacles(case(each)) for each in (late, DONE)] == [[Obstacle("checks_pending")]] * 2


def test_the_row_of_a_request_has_the_forges_words_and_one_first_choice():
    row = _request_row(L.CONFLICT, A.RESOLVE_CONFLICT, A.GIVE_FEEDBACK, A.ABANDON, named="conflicts")
    (obstacle,) = row.obstacles(stuck := case(seen_as(DONE, **CONFLICT)))
    assert (obstacle, row.needs_person(stuck)) == (Obstacle("conflict", ("a.py",), detail="It is behind."), True)
    assert obstacles_in(stuck, situation(stuck)) == [obstacle]
    assert row.remedy(stuck, obstacle) == [Remedy(A.RESOLVE_CONFLICT, "t")]
    assert row.otherwise(stuck, obstacle) == [Remedy(A.GIVE_FEEDBACK, "t"), Remedy(A.ABANDON, "t")]


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (DONE, ("stuck", "brief_changed", ())),
        (task(ended(), job("tester")), RUNNING),
        (task(ended(), **VERIFYING), FREE),
    ],
)
def test_work_from_an_old_brief_is_stuck_once_nobody_is_to_judge_it(one, expected):
    issue = FromIssue(number=1, url="u", label="go", labelling="1", text="new", noted_at=NOW, outdated="developer-0")
    assert situation(case(evolve(one, issue=issue))) == expected


@pytest.mark.parametrize(
    ("head", "last", "expected"),
    [
        (None, ended(), ("stuck", "nothing_to_land", ())),
        (None, job(), RUNNING),
        ("h", ended(), ("stuck", "branch_deleted", ())),
        ("h", job(), ("stuck", "branch_deleted", ())),
    ],
)
def test_a_job_that_is_out_may_yet_make_a_branch_but_brings_back_no_deleted_one(head, last, expected):
    missed = task(last, link=Link("fix"), landing=Landing(missed_at=BEFORE, branch="fix", head=head))
    assert situation(case(missed)) == expected


@pytest.mark.parametrize(
    ("seconds", "expected"), [(3599, RUNNING), (3600, ("stuck", "worker_silent", ("developer-0",)))]
)
def test_a_job_is_silent_after_an_hour(seconds, expected):
    minded = evolve(QUEUED, minded_since=NOW - timedelta(seconds=seconds))
    assert situation(case(task(job(attendance=minded)))) == expected


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [([], ("stuck", "dependency_abandoned", ("a",))), ([job()], RUNNING), ([ended()], LANDING)],
)
def test_an_abandoned_dependency_matters_only_to_a_job_that_is_to_start(jobs, expected):
    abandoned = task(name="a", closures=(evolve(MERGED[0], outcome=Outcome.ABANDONED),))
    assert situation(case(task(*jobs, inputs=Inputs(after=["a"])), dependencies={"a": abandoned})) == expected


def why(one, **more):
    return why_of(seen := case(one, **more), situation(seen))


FAILED = job(end=JobEnd(JobOutcome.FAILED, BEFORE))
TWICE = (Setback(role="developer", failures=2, delays=1, at=NOW),)
DELAYED = task(job(lost_at=BEFORE), setbacks=TWICE)


@pytest.mark.parametrize("culprit", [FAILED, job(lost_at=BEFORE), ended(verdict="blocking")])
@pytest.mark.parametrize("later", [ended("tester"), job("tester", end=JobEnd(JobOutcome.SUCCEEDED, BEFORE))])
def test_an_escalation_is_told_with_the_last_job_that_did_not_pass(culprit, later):
    moves = entered("implement"), entered("implement"), entered("exception", code="flaky", at=NOW)
    assert why(task(job("reviewer", lost_at=BEFORE), culprit, later, moves=moves, setbacks=TWICE)) == Why(
        reason="task_exception",
        obstacles=(Obstacle("task_exception", ("flaky",)),),
        job=culprit,
        failures=2,
        escalated_at=NOW,
        has_started=True,
    )


@pytest.mark.parametrize(
    ("one", "reason", "fields"),
    [
        (task(), None, {}),
        (task(obstacle="contract_changed"), "contract_changed", {}),
        (
            DELAYED,
            "retry_delay",
            {"obstacles": (Obstacle("retry_delay"),), "job": DELAYED.dispatches[0], "failures": 2, "has_started": True},
        ),
        (
            evolve(DELAYED, hold=Hold("Wait.", NOW), moves=(entered("implement"),)),
            "operator_hold",
            {"obstacles": (Obstacle("operator_hold", ("t",), detail="Wait."),), "has_started": True},
        ),
    ],
)
def test_a_reason_comes_with_only_what_is_behind_it(one, reason, fields):
    assert why(one) == Why(reason=reason, **fields)


def test_a_limit_comes_with_its_decision():
    full = {"config": parse_config(limits(1, 1)).unwrap(), "snapshot": Snapshot.of([("a", "acme/api", False)])}
    found = why(task(), **full)
    assert (found.reason, found.capacity.reason) == ("global_in_flight_limit", "global_in_flight_limit")


@pytest.mark.parametrize(
    ("one", "notes"),
    [
        (task(), []),
        (task(hold=Hold("Wait.", NOW)), []),
        (DELAYED, [Obstacle("retry_delay", detail="until 2027-01-05T12:00:10+00:00")]),
        (ACCEPTED, [Obstacle("publish_pending")]),
        (
            evolve(ACCEPTED, admissions=task(**VERIFYING).admissions, moves=VERIFYING["moves"]),
            [Obstacle("publish_pending")],
        ),
        (task(job(), moves=(entered("exception", code="flaky"),)), []),
        (seen_as(DONE, waits_for="other"), [Obstacle("awaiting_turn", ("other",))]),
    ],
)
def test_what_only_the_queue_heeds_is_a_note_once(one, notes):
    assert list(queue_notes(case(one))) == notes


def test_an_explanation_has_the_tasks_place_its_request_and_the_remedies_of_its_notes():
    stuck = seen_as(DONE, **CONFLICT)
    found = explain_task(stuck, known(stuck))
    assert (found.repository, found.phase, found.landing) == ("acme/api", "implement", landing_of(stuck))
    assert found.capacity == case(stuck).capacity
    assert found.notes[0]._remedies == (Remedy(A.RESOLVE_CONFLICT, "t"), Remedy(A.GIVE_FEEDBACK, "t", instead=True))
    assert explain_task(DELAYED, known(DELAYED))._why.reason == "retry_delay"
