"""What only the queue heeds, and how budgets and breakers steer the choice of a worker kind."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config, to_wire
from wipgate.policy._readiness import (
    ROWS,
    Action,
    Breaker,
    Facts,
    Obstacle,
    Reading,
    Reason,
    Remedy,
    case_of,
    judge,
    retry_at,
)
from wipgate.policy._readiness.checks import (
    _budget_row,
    awaits_publishing,
    earlier_jobs_running,
    is_publishing_overdue,
    lane_holders,
    ownerless_enrollments,
)
from wipgate.policy._readiness.rows import always
from wipgate.policy._tasks import Allowance, Outcome, Setback
from wipgate.policy._tasks.task import Closure, Enrollment, PlannedJob, Work
from wipgate.policy.readiness import assess, launch, ledger_of, start
from wipgate.policy.tasks import Hold, Inputs, Profile

from support import NOW, limits
from support.budgets import budgeted
from support.publishing import ACCEPTED
from support.records import BEFORE, QUEUED, ended, entered, job, task, tick

KINDS = [{"name": "deep"}, {"name": "quick"}]
CONFIG = parse_config({"worker_kinds": KINDS}).unwrap()
FACTS = Facts(now=NOW, snapshot=Snapshot.of(), config=CONFIG)
BRISK = parse_config({"worker_kinds": KINDS, "task_queue": {"retry_seconds": 2, "breaker_seconds": 5}}).unwrap()
PLANNED = task(plan=(PlannedJob("developer", 0, "deep", "developer-d"),))
PAUSED = Breaker(kind="deep", paused_at=NOW)
GOES = "measurement_required"


def later(seconds):
    return NOW + timedelta(seconds=seconds)


def waits(one, kinds=None, **facts):
    item = judge(case_of(one, evolve(FACTS, **facts), queued=True, kinds=kinds))
    return item.reason, item.retry_at


@pytest.mark.parametrize(("delays", "seconds"), [(1, 2), (2, 4), (5, 32), (6, 60), (10**6, 60)])
def test_a_retrys_delay_doubles_up_to_30_times_the_newest_setting(delays, seconds):
    failed = task(setbacks=(Setback(role="developer", failures=1, delays=delays, at=NOW),))
    assert waits(failed, in_force=BRISK) == ("retry_delay", later(seconds))
    assert waits(failed, in_force=BRISK, now=later(seconds)) == (GOES, None)
    assert assess(failed, FACTS).reason == GOES


@pytest.mark.parametrize(
    ("trial", "facts", "expected"),
    [
        (None, {}, ("worker_kind_failing", later(5))),
        (None, {"now": later(5)}, (GOES, None)),
        ("lease", {"now": later(5)}, ("worker_kind_failing", None)),
        ("lease", {"now": later(5), "free_leases": {"lease"}}, (GOES, None)),
    ],
)
def test_after_its_pause_a_kind_gets_one_trial_at_a_time(trial, facts, expected):
    assert waits(task(), ["deep"], breakers={"deep": evolve(PAUSED, trial=trial)}, in_force=BRISK, **facts) == expected


@pytest.mark.parametrize("one", [task(), PLANNED])
def test_only_the_queue_passes_over_a_paused_kind(one):
    facts = evolve(FACTS, breakers={"deep": PAUSED})
    assert [case_of(one, facts, **how).kind for how in ({}, {"queued": True})] == ["deep", "quick"]


def test_the_queue_keeps_a_plan_only_if_its_kind_can_go_now():
    facts = evolve(FACTS, quota=[Reading("deep", 1, NOW), Reading("quick", 9, NOW)])
    assert [case_of(PLANNED, facts, kinds=kinds).kind for kinds in ([], ["quick"])] == ["deep", "quick"]


@pytest.mark.parametrize(
    ("other", "free_leases", "in_the_way"),
    [
        (job("tester", fix_round=1), (), False),
        (job("tester"), (), True),
        (ended(fix_round=1), (), True),
        (ended(fix_round=1), {"lease"}, False),
    ],
)
def test_a_job_waits_for_each_command_of_its_task_but_the_one_beside_it(other, free_leases, in_the_way):
    verifying = task(
        evolve(other, attendance=QUEUED), inputs=Inputs(profile=Profile.FULL), moves=(entered("verify", 1),)
    )
    assert earlier_jobs_running(case_of(verifying, evolve(FACTS, free_leases=free_leases))) == [other.id] * in_the_way


def test_a_task_in_flight_goes_on_in_a_busy_lane():
    busy = evolve(FACTS, lanes={("acme/api", "schema"): ["other"]})
    flying = evolve(busy, snapshot=Snapshot.of([("t", "acme/api", False)]))
    assert [[*lane_holders(case_of(task(lane="schema"), each))] for each in (FACTS, busy, flying)] == [
        [],
        ["other"],
        [],
    ]


def under(*entries, **facts):
    """Budgets in the newest configuration only. Another task has had a job of each kind, and that of `quick` first."""
    config = parse_config(budgeted(*entries, kinds=KINDS)).unwrap()
    jobs = (job(id=kind, kind=kind, at=later(-seconds)) for kind, seconds in [("quick", 30), ("deep", 10)])
    return evolve(FACTS, in_force=config, ledger=ledger_of([task(*jobs, name="other")], config, NOW), **facts)


def minute(kind):
    return {"tokens": 1, "estimate": 1, "per": "1m", "worker_kind": kind}


@pytest.mark.parametrize("one", [task(), PLANNED])
def test_a_job_goes_to_a_kind_whose_budgets_have_room(one):
    started, step = start(one, under(minute("deep")), dispatch="d").unwrap()
    assert (bool(step), [each.kind for each in started.plan]) == (True, ["quick"])


def test_a_job_that_is_reserved_needs_no_room_again():
    assert launch(task(job(status="reserved")), under(minute("deep")), "developer-0").unwrap()[1]


@pytest.mark.parametrize(
    ("one", "quota", "seconds"),
    [
        (task(), [], 30),
        (task(), [Reading("quick", 0, NOW)], 50),
        (task(inputs=Inputs(exclude_kinds=["quick"])), [], 50),
        (evolve(PLANNED, admissions=task(inputs=Inputs(exclude_kinds=["deep", "quick"])).admissions), [], None),
    ],
)
def test_with_no_room_anywhere_it_waits_for_the_usable_kind_that_has_room_first(one, quota, seconds):
    case = case_of(one, under(minute("deep"), minute("quick"), quota=quota))
    assert retry_at(case) == (seconds and later(seconds))


def test_with_no_room_anywhere_the_kind_with_the_least_in_its_way_is_named():
    case = case_of(task(), under(minute("deep"), minute("deep") | {"per": "1h"}, minute("quick")))
    assert (case.kind, [use.entry for use in case.short]) == ("quick", [2])


def test_an_allowance_lets_its_task_past_the_limit():
    full = evolve(FACTS, config=parse_config(limits(1, 1)).unwrap(), snapshot=Snapshot.of([("a", None, False)]))
    allowed = evolve(full, allowances={"t": Allowance("t", tick(1), "Outage.")})
    assert [assess(task(), each).reason for each in (full, allowed)] == ["global_in_flight_limit", GOES]


def test_an_obstacle_that_was_met_stands_in_where_no_file_is_read_until_a_job_is_reserved():
    met = task(obstacle="contract_changed")
    assert judge(case_of(met, FACTS, probed=False)).reason == "contract_changed"
    assert start(met, FACTS, dispatch="d").unwrap()[0].obstacle is None


def test_an_item_and_a_dropped_launch_name_the_first_three_tasks_that_are_awaited():
    waiting = task(job(status="reserved"), inputs=Inputs(after=[*"abcde"]))
    found = assess(evolve(waiting, dispatches=()), FACTS).dependencies
    assert to_wire(found) == {"total": 5, "items": ["a", "b", "c"], "omitted": 2}
    assert launch(waiting, FACTS, "developer-0").unwrap()[1].dependencies == found


TWO_JOBS = parse_config(budgeted({"jobs": 2}, kinds=KINDS)).unwrap()
OUT = [task(job(id=name, tracked=True), name=name) for name in "ab"]
CROWDED = evolve(FACTS, config=TWO_JOBS, ledger=ledger_of(OUT, TWO_JOBS, NOW))


def test_the_row_of_a_budget_applies_to_its_own_sort_and_says_when_there_is_room():
    row = _budget_row(Reason.BUDGET_EXHAUSTED, needs_person=always)
    short = case_of(task(), under(minute("deep"), minute("quick")))
    (obstacle,) = row.obstacles(short)
    assert (row.reason, row.ready, row.dispatchable, row.needs_person(short)) == ("budget_exhausted", True, False, True)
    assert obstacle == Obstacle("budget_exhausted", budget=short.short[0], retry_at=later(50))
    assert (row.ends(short), row.remedy(short, obstacle)) == (later(30), [Remedy(Action.WAIT, until=later(50))])
    cases = short, case_of(task(), CROWDED), case_of(task(), FACTS)
    assert [bool(row.applies(each)) for each in cases] == [True, False, False]


def test_a_limit_on_jobs_names_those_that_are_out():
    (obstacle,) = ROWS["job_limit"].obstacles(case_of(task(), CROWDED))
    assert (obstacle.reason, sorted(obstacle.subjects)) == ("job_limit", ["a", "b"])


def test_a_task_needs_no_person_while_one_kind_is_within_its_budget():
    case = case_of(task(job(lost_at=BEFORE, tokens=1)), under(minute("deep") | {"per": "task"}))
    assert (list(case.shortages), ROWS["task_budget_exhausted"].needs_person(case)) == (["deep"], False)


def test_a_spent_quota_says_when_it_is_back_if_that_is_known():
    quota = [Reading(kind, 0, NOW, until=later(seconds)) for kind, seconds in [("deep", 9), ("quick", 5)]]
    assert ROWS["quota_exhausted"].obstacles(case_of(task(), evolve(FACTS, quota=quota))) == [
        Obstacle("quota_exhausted", ("deep", "quick"), retry_at=later(5))
    ]


@pytest.mark.parametrize(("names", "detail"), [("a", "a was abandoned"), ("ab", "a, b were abandoned")])
def test_abandoned_dependencies_are_named(names, detail):
    known = {name: task(name=name, closures=(Closure(Outcome.ABANDONED, NOW),)) for name in names}
    case = case_of(task(inputs=Inputs(after=[*names])), evolve(FACTS, dependencies=known))
    assert ROWS["dependency_unfinished"].detail(case) == detail


def test_an_enrollment_of_a_job_that_was_sent_has_an_owner():
    enrollments = Enrollment("owned", "developer-0", BEFORE), Enrollment("stray", "unknown", BEFORE)
    assert ownerless_enrollments(case_of(task(job(), enrollments=enrollments), FACTS)) == ["stray"]


def test_only_a_developer_goes_on_from_unpublished_work():
    assert [awaits_publishing(case_of(ACCEPTED, FACTS, (role, 1))) for role in ("developer", "tester")] == [False, True]


def test_the_wait_for_publishing_counts_from_the_developers_report():
    reviewed = job("reviewer", report=evolve(ended().report, at=NOW))
    assert is_publishing_overdue(case_of(evolve(ACCEPTED, dispatches=(ended(), reviewed)), FACTS))


RENAMED = evolve(FACTS, in_force=parse_config({"worker_kinds": [{"name": "new"}]}).unwrap())


@pytest.mark.parametrize(
    ("how", "kinds", "kind"),
    [
        ({}, ["deep", "quick"], "deep"),
        ({"queued": True}, ["new"], "new"),
        ({"launching": job(kind="deep")}, ["deep", "quick"], "deep"),
        ({"launching": job(kind="new")}, ["new"], "new"),
    ],
)
def test_a_task_keeps_its_kinds_but_the_queue_plans_among_those_in_force(how, kinds, kind):
    case = case_of(PLANNED, RENAMED, **how)
    assert (case.eligible, case.kind) == (kinds, kind)


def test_a_plan_for_a_kind_that_the_task_never_had_is_kept_so_that_the_views_say_so():
    retired = task(plan=(PlannedJob("developer", 0, "retired", "developer-r"),))
    assert case_of(retired, RENAMED, queued=True).planned_kind == "retired"


def test_work_that_was_done_elsewhere_keeps_only_the_queue_from_that_role():
    recorded = task(work=(Work("developer", 0, BEFORE),))
    assert [case_of(recorded, FACTS, queued=queued).role for queued in (False, True)] == ["developer", None]


def test_a_launch_that_is_dropped_meets_the_newest_limit_on_rounds():
    jobs = ended(fix_round=1), ended("reviewer", "blocking", 1), job("tester", "reserved", 1)
    moves = (entered("verify", 1, cause="blocking_report"),)
    held = task(*jobs, inputs=Inputs(profile=Profile.FULL), moves=moves, hold=Hold("Wait.", NOW))
    strict = parse_config({"task_landing": {"repositories": {"acme/api": {"max_rounds": 1}}}}).unwrap()
    dropped = [launch(held, evolve(FACTS, in_force=each), "tester-1").unwrap()[0] for each in (None, strict)]
    assert [(each.round, each.exception) for each in dropped] == [(2, None), (1, "correction_limit")]
