"""Reserving a job, and the last check before it is sent."""

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, decide_capacity, from_wire, to_wire
from wipgate.policy._tasks.step import StepStatus
from wipgate.policy._tasks.task import Enrollment, Phase, PlannedJob
from wipgate.policy.readiness import Reading, launch, start
from wipgate.policy.tasks import Hold, Inputs, Profile, Step

from support import NOW
from support.records import BEFORE, MERGED, ended, entered, job, refused, task
from support.walks import CONFIG, executor, facts

FULL = Inputs(profile=Profile.FULL)
HELD = {"hold": Hold("Paused.", NOW)}
REPORTS = {"digests": {"developer-0.md": "same", "developer-1.md": "same", "reviewer-0.md": "same"}}
DEEP_EXHAUSTED = {"quota": [Reading("deep", 0, NOW)]}
CROWDED = Snapshot.of([("a", "acme/api", False), ("b", "acme/api", False)])
IN_VERIFY = task(ended(), inputs=FULL, moves=(entered("verify"),))


def step(status, reason=None, **fields):
    usual = {
        "task": "t",
        "generation": 1,
        "phase": Phase.IMPLEMENT,
        "correction": 0,
        "jobs": {},
        "pending_intent": None,
    }
    return Step(status=StepStatus(status), reason=reason, **usual | fields)


def prepared(dispatch, worker, **fields):
    ids = {"jobs": {"developer": dispatch}, "pending_intent": dispatch, "dispatch": dispatch}
    return step("prepared", role="developer", worker_kind="deep", worker=worker, **ids, **fields)


def decision(snapshot):
    return decide_capacity(snapshot, CONFIG.backpressure, task="t", repository="acme/api", now=NOW)


def started(before, *doubts, **request):
    return start(before, facts(REPORTS, *doubts), dispatch="d-7", **request)


@pytest.mark.parametrize(("given", "revision"), [({}, 1), ({"revision": 4}, 4), ({"role": "developer"}, 1)])
def test_a_start_reserves_the_job_for_the_best_kind_under_a_fresh_alias(given, revision):
    reserved = job(status="reserved", id="d-7", at=NOW, worker="developer-7", tracked=True)
    assert started(task(), **given).unwrap() == (
        task(reserved, plan=(PlannedJob("developer", 0, "deep", "developer-7"),), started_under=revision, last_at=NOW),
        prepared("d-7", "developer-7", capacity=decision(Snapshot.of())),
    )


@pytest.mark.parametrize(
    ("before", "doubts", "expected", "must_wait"),
    [
        (task(), {"snapshot": CROWDED}, step("waiting", "global_in_flight_limit", capacity=decision(CROWDED)), True),
        (task(job(status="not_sent")), HELD, step("waiting", "operator_hold"), True),
        (
            task(job(status="sending")),
            {},
            step(
                "waiting",
                "pending_intent",
                jobs={"developer": "developer-0"},
                pending_intent="developer-0",
                job_out=True,
            ),
            False,
        ),
        (
            task(job("tester"), job(fix_round=1), moves=(entered("exception", 1, code="stuck"),)),
            {},
            step(
                "exception",
                "task_exception",
                phase="exception",
                correction=1,
                jobs={"developer": "developer-1"},
                exception="stuck",
            ),
            False,
        ),
        (
            task(moves=(entered("exception", code="stuck"),), closures=MERGED),
            {},
            step("complete", "task_complete", phase="complete"),
            False,
        ),
    ],
)
def test_a_refused_start_changes_nothing_and_says_whether_waiting_helps(before, doubts, expected, must_wait):
    after, answer = started(before, doubts).unwrap()
    assert (after, answer) == (before, expected)
    assert (bool(answer), answer.must_wait) == (False, must_wait)


@pytest.mark.parametrize(("status", "wake_agent"), [("waiting", False), ("exception", True)])
def test_only_an_exception_wakes_the_agent(status, wake_agent):
    data = {"task": "t", "generation": 1, "status": status, "phase": "implement", "correction": 0, "jobs": {}}
    data |= {"pending_intent": None, "reason": "why", "exception": None}
    data |= {"authorizes_acceptance": False, "authorizes_release": False}
    wire = {"schema_version": 2, "wake_agent": wake_agent, "data": data}
    assert to_wire(step(status, "why")) == wire
    assert from_wire(wire, Step).unwrap() == step(status, "why")


@pytest.mark.parametrize(
    ("before", "given", "expected"),
    [
        (task(job(id="d-7")), {}, refused("duplicate_dispatch", "'t' has a dispatch 'd-7'; use a new id.")),
        *(
            (IN_VERIFY, given, refused("role_refused", "'t' has a profile, so its phase names each job. Give no role."))
            for given in [{"role": "reviewer"}, {"fix_round": 1}]
        ),
        *(
            (task(), given, refused("task_not_started", "'t' has not started, so start it without a role first."))
            for given in [{"role": "reviewer"}, {"fix_round": 1}]
        ),
        (task(job()), {"fix_round": -1}, refused("invalid_fix_round", "A round is from 0 to 1,000,000, not -1.")),
    ],
)
def test_a_job_that_the_task_cannot_have_is_refused(before, given, expected):
    assert started(before, **given) == expected


def test_a_caller_outside_the_live_executor_is_refused():
    assert started(task(), {"executors": {"default": executor(contains_caller=False)}}) == refused(
        "wrong_caller",
        "'t' belongs to the executor 'default', and this process is not that executor. "
        "Start it from there, or move it to another executor.",
    )


@pytest.mark.parametrize(
    ("given", "seat"),
    [
        ({"role": "reviewer#api"}, PlannedJob("reviewer#api", 0, "deep", "reviewer-7")),
        ({"role": "tester", "fix_round": 2}, PlannedJob("tester", 2, "deep", "tester-7")),
        ({"fix_round": 1}, PlannedJob("developer", 1, "deep", "developer-7")),
    ],
)
def test_a_started_task_takes_each_further_job_once(given, seat):
    first = PlannedJob("developer", 0, "quick", "alias")
    after, answer = started(task(job(), plan=(first,)), **given).unwrap()
    assert after.plan == (seat,), "the plan of a job that has gone out is of no further use"
    assert after.dispatches[1] == job(
        seat.role, "reserved", seat.fix_round, id="d-7", at=NOW, worker=seat.alias, tracked=True
    )
    assert answer.jobs == {"developer": "developer-0", seat.role: "d-7"}
    assert started(task(job(seat.role, fix_round=seat.fix_round)), **given).unwrap()[1].job_out is True


def test_a_further_job_of_a_closed_task_is_nothing_to_start():
    assert started(task(closures=MERGED), role="reviewer").unwrap()[1].status == "complete"


def test_a_start_plans_the_whole_phase_without_the_excluded_kinds():
    before = task(ended(), inputs=evolve(FULL, exclude_kinds=("deep",)), moves=(entered("verify"),))
    after, _ = started(before).unwrap()
    assert after.plan == (
        PlannedJob("reviewer", 0, "quick", "reviewer-7"),
        PlannedJob("tester", 0, "quick", "tester-7"),
    )


def test_a_recorded_seat_stands_though_another_kind_is_better_now():
    seat = PlannedJob("reviewer", 0, "quick", "alias")
    after, answer = started(evolve(IN_VERIFY, plan=(seat,))).unwrap()
    assert after.plan == (seat, PlannedJob("tester", 0, "deep", "tester-7"))
    assert (answer.worker_kind, answer.worker) == ("quick", "alias")


def test_an_exhausted_plan_waits_until_the_jobs_still_to_give_are_planned_anew():
    plan = (PlannedJob("reviewer", 0, "deep", "one"), PlannedJob("tester", 0, "deep", "two"))
    before = evolve(IN_VERIFY, dispatches=(ended(), job("reviewer")), plan=plan)
    assert started(before, DEEP_EXHAUSTED).unwrap()[1].reason == "quota_exhausted"
    assert started(before, DEEP_EXHAUSTED, replan=True).unwrap()[0].plan == (
        PlannedJob("tester", 0, "quick", "tester-7"),
    )


@pytest.mark.parametrize(("worker", "identity"), [(None, "developer-0"), ("agent-1", "agent-1")])
def test_a_launch_moves_a_reserved_job_to_sending(worker, identity):
    assert launch(task(job(status="reserved")), facts(), "developer-0", worker=worker).unwrap() == (
        task(job(status="sending", worker=identity)),
        prepared("developer-0", identity),
    )


def test_a_job_is_launched_once():
    before = task(job())
    assert launch(before, facts(), "developer-0").unwrap() == (
        before,
        step("waiting", "dispatch_not_reserved", jobs={"developer": "developer-0"}, job_out=True),
    )


@pytest.mark.parametrize(
    ("doubts", "reason"),
    [(HELD, "operator_hold"), (DEEP_EXHAUSTED, "quota_exhausted"), ({"config": None}, "configuration_unreadable")],
)
def test_a_launch_checks_again_and_drops_a_job_that_may_no_longer_go(doubts, reason):
    assert launch(task(job(status="reserved")), facts(doubts), "developer-0").unwrap() == (
        task(job(status="not_sent")),
        step("waiting", reason),
    )


def test_a_launch_needs_a_known_dispatch_and_a_proper_identity():
    before = task(job(status="reserved"))
    assert launch(before, facts(), "d-9") == refused("unknown_dispatch", "'t' has no dispatch 'd-9'.")
    assert launch(before, facts(), "developer-0", worker="") == refused(
        "invalid_worker", "The worker '' must not be blank."
    )


@pytest.mark.parametrize(
    ("role", "other", "independent"),
    [
        ("reviewer", job(), False),
        ("tester", ended("developer"), False),
        ("reviewer#api", job("developer#api", lost_at=BEFORE), False),
        ("reviewer", job(status="not_sent"), True),
        ("release", job(), True),
        ("reviewer", ended("tester", fix_round=1), False),
        ("reviewer", job("tester"), False),
        ("reviewer", ended("reviewer"), True),
        ("reviewer", job("tester", fix_round=1, lost_at=BEFORE), True),
    ],
)
def test_a_judge_has_not_developed_the_task_and_holds_no_other_job_of_it(role, other, independent):
    before = task(other, job(role, "reserved", 1, id="d-7"))
    after, answer = launch(before, facts(REPORTS), "d-7", worker=other.worker).unwrap()
    expected = ("sending", None) if independent else ("not_sent", "worker_not_independent")
    assert (after.dispatches[1].status, answer.reason) == expected
    assert launch(before, facts(REPORTS), "d-7").unwrap()[1]


def test_who_developed_a_task_before_it_was_reopened_may_not_judge_it():
    before = task(job("reviewer", "reserved"), earlier=(task(job(), closures=MERGED),))
    assert launch(before, facts(), "reviewer-0", worker="developer-0").unwrap()[1].reason == "worker_not_independent"


@pytest.mark.parametrize(("doubts", "worker"), [(HELD, None), ({}, "developer-0")])
def test_a_refused_launch_ends_the_enrollment_of_its_job(doubts, worker):
    before = task(job(), job("reviewer", "reserved"), enrollments=(Enrollment("e-1", "reviewer-0", BEFORE),))
    after, _ = launch(before, facts(doubts), "reviewer-0", worker=worker).unwrap()
    assert after.enrollments == (Enrollment("e-1", "reviewer-0", BEFORE, NOW),)
