"""The view model from which every form of the status is drawn."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Config, Limit, Snapshot, decide_capacity, parse_config, to_wire
from wipgate.policy._freshness.coverage import (
    Coverage,
    KillCriterion,
    RepositoryCoverage,
    State,
    Window,
    shown_coverage,
)
from wipgate.policy._freshness.ledger import Entry
from wipgate.policy._pools.outcomes import RunOutcome
from wipgate.policy._pools.record import RunRecord, Subject
from wipgate.policy._queue import QueueOrder
from wipgate.policy._readiness import Facts, Why, case_of
from wipgate.policy._status.pools import finished_runs, pool_statuses, queued_runs
from wipgate.policy._status.status import Status, level, tiles
from wipgate.policy._status.tasks import Usage, task_status
from wipgate.policy._tasks import Landing, Seen
from wipgate.policy._tasks.task import Admission, Enrollment, Hold, Link, Task, Work
from wipgate.policy.pools import PoolLimit, Run
from wipgate.policy.tasks import LandingStatus, records

from support import NOW, limits
from support.records import entered


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def waiter(name, repository="o/a", lane=None, weight=1, pool="ci", **facts):
    run = Run(name, pool, repository, lane=lane, weight=weight)
    return RunRecord(run=run, subject=Subject(build="test"), arrived_at=ago(60), **facts)


def holder(*run, **facts):
    return waiter(*run, started_at=ago(40), **facts)


def shown_run(name, **fields):
    return {
        "id": name,
        "pool": "ci",
        "pullRequestTarget": False,
        "repository": "o/a",
        "lane": None,
        "weight": 1,
        "subject": {"build": "test"},
        "arrived_at": ago(60).isoformat(),
        **fields,
    }


def test_a_pool_shows_what_runs_and_what_waits():
    runs = [holder("a", "o/a", "main", 2), waiter("b"), waiter("c"), holder("r", pool="review", cancelling=True)]
    held = {"reason": "global_pool_limit", "count": 3, "limit": 3, "holders": ["a", "b"], "holders_omitted": 0}
    review = {"pool": "review", "pullRequestTarget": True}
    assert to_wire(pool_statuses({"ci": PoolLimit(3), "review": PoolLimit(2, per_repository=1)}, runs, NOW)) == [
        {
            "name": "ci",
            "used": 3,
            "limits": {"global": 3, "per_repository": None},
            "current": [
                shown_run("a", lane="main", weight=2, waited_seconds=20, state="running", ran_seconds=40),
                shown_run("b", waited_seconds=60, state="starting", ran_seconds=None),
            ],
            "queue": [shown_run("c", waited_seconds=60, **held)],
        },
        {
            "name": "review",
            "used": 1,
            "limits": {"global": 2, "per_repository": 1},
            "current": [shown_run("r", **review, waited_seconds=20, state="cancelling", ran_seconds=40)],
            "queue": [],
        },
    ]


def test_a_removed_pool_shows_its_holders_but_no_waiter_that_can_never_start():
    pools = pool_statuses({"ci": PoolLimit(1)}, [holder("a", pool="gpu"), waiter("b", pool="gpu")], NOW)
    assert [(each.name, each.used, each.limits, each.queue) for each in pools] == [
        ("ci", 0, PoolLimit(1), ()),
        ("gpu", 1, None, ()),
    ]


@pytest.mark.parametrize(
    ("limit", "runs", "queue"),
    [
        pytest.param(
            PoolLimit(9),
            [holder("a", "o/a", "x", 2), holder("b", "o/a", "y"), waiter("c", "o/a", "x"), waiter("d", "o/a", "x")],
            {"c": ("lane_busy", 1, 1, "a"), "d": ("lane_busy", 1, 1, "a")},
            id="a lane",
        ),
        pytest.param(
            PoolLimit(9, per_repository=3),
            [holder("a"), holder("b"), holder("c", "o/b"), waiter("d", weight=2), waiter("e"), waiter("f")],
            {
                "d": ("repository_pool_limit", 2, 3, "ab"),
                "e": ("behind_earlier_run", 2, 3, "d"),
                "f": ("behind_earlier_run", 2, 3, "d"),
            },
            id="a repository",
        ),
        pytest.param(
            PoolLimit(4, per_repository=3),
            [holder("a", weight=2), waiter("b", "o/b", "x", 3), waiter("c", "o/b", "x"), waiter("d", "o/c")],
            {
                "b": ("global_pool_limit", 2, 4, "a"),
                "c": ("lane_busy", 1, 1, "b"),
                "d": ("behind_earlier_run", 2, 4, "b"),
            },
            id="the pool, and a lane that only a waiter is in",
        ),
    ],
)
def test_a_waiter_is_shown_with_the_scope_and_the_runs_that_hold_it(limit, runs, queue):
    found = queued_runs({"ci": limit}, runs, NOW)
    assert {run.id: (run.reason, run.count, run.limit, "".join(run.holders)) for run in found} == queue


def test_five_holders_are_named_and_the_rest_counted():
    (run,) = queued_runs({"ci": PoolLimit(7)}, [*map(holder, "abcdefg"), waiter("w")], NOW)
    assert (run.holders, run.holders_omitted) == (tuple("abcde"), 2)


def test_a_finished_run_is_timed_to_its_end():
    failed = holder("a", ended_at=ago(10), outcome=RunOutcome.FAILED, exit_status=3)
    gave_up = waiter("b", ended_at=ago(10), outcome=RunOutcome.GAVE_UP)
    end = {"ended_at": ago(10).isoformat()}
    assert to_wire(finished_runs([failed, holder("unfinished"), gave_up])) == [
        shown_run("a", **end, waited_seconds=20, ran_seconds=30, outcome="failed", exit_status=3),
        shown_run("b", **end, waited_seconds=50, ran_seconds=None, outcome="gave_up", exit_status=None),
    ]


def test_one_colour_rule_warns_from_80_and_is_critical_from_90_percent():
    levels = {0: "ok", 799: "ok", 800: "warning", 899: "warning", 900: "critical", 1001: "critical"}
    assert {count: level(count, 1000) for count in levels} == levels
    assert level(5, None) == "no_limit"


def tile_rows(pools, runs, task_limit):
    counts = Snapshot.of([(name, None, name == "a") for name in "abcd"]).counts()
    return [tuple(tile.values()) for tile in to_wire(tiles(pool_statuses(pools, runs, NOW), Usage(counts, task_limit)))]


def test_each_pool_and_each_count_of_tasks_has_a_tile():
    assert tile_rows({"ci": PoolLimit(1)}, [holder("a"), waiter("b"), holder("c", pool="gpu")], Limit(5, 2)) == [
        ("pool", "ci", 1, 1, "critical", 1, False),
        ("pool", "gpu", 1, None, "no_limit", 0, False),
        ("in_flight", None, 4, 5, "warning", None, False),
        ("integration", None, 1, 2, "ok", None, False),
    ]
    assert tile_rows({}, [], None) == [
        ("in_flight", None, 4, None, "no_limit", None, False),
        ("integration", None, 1, None, "no_limit", None, False),
    ]


@pytest.mark.parametrize(("lane", "kept"), [("free", True), ("busy", False)])
def test_a_tile_says_when_free_room_is_kept_for_a_heavy_run(lane, kept):
    runs = [holder("a", "o/a", "busy"), waiter("b", "o/a", lane, 2)]
    assert tile_rows({"ci": PoolLimit(2)}, runs, None)[0] == ("pool", "ci", 1, 2, "ok", 1, kept)


def started(name, repository, seconds, role="developer", **facts):
    return Task(name, repository=repository, work=(Work(role, 0, ago(seconds)),), **facts)


def status_of(tasks, backpressure=None, holds=(), unstarted_max=None, holders_max=None):
    snapshot = Snapshot.from_records(map(records, tasks))
    facts = Facts(now=NOW, snapshot=snapshot, config=Config(backpressure=backpressure), holds=holds)
    cases = [case_of(each, facts, probed=False) for each in sorted(tasks, key=lambda each: each.name)]
    return task_status(cases, facts, QueueOrder((), 0), unstarted_max, holders_max)


def test_the_tasks_are_counted_by_repository_with_the_unknown_one_last():
    backpressure = parse_config(limits(6, 2, repositories={"o/idle": (2, 1), "*": (4, 3)})).unwrap().backpressure
    in_flight = [started("a", "o/z", 1), started("b", None, 1), started("c", "o/a", 1, "reviewer")]
    found = status_of(in_flight, backpressure)
    assert (found.rationale, found.global_.limits) == ("For a test.", Limit(6, 2))
    assert to_wire(found.global_.counts) == {"in_flight": 3, "integration": 1}
    assert [(each.repository, *to_wire(each.counts).values(), each.limits) for each in found.repositories] == [
        ("o/a", 1, 1, Limit(4, 3)),
        ("o/idle", 0, 0, Limit(2, 1)),
        ("o/z", 1, 0, Limit(4, 3)),
        (None, 1, 0, None),
    ]


def test_a_bound_on_the_holders_keeps_the_oldest_and_changes_nothing_else():
    in_flight = [started("a", "o/a", 1), started("b", "o/b", 5), started("c", "o/c", 5), started("d", "o/d", 9)]
    whole, brief = status_of(in_flight), status_of(in_flight, holders_max=2)
    assert [each.task for each in whole.holders] == ["d", "b", "c", "a"]
    assert brief == evolve(whole, holders=whole.holders[:2])


def test_the_oldest_holder_comes_first_with_what_keeps_it_in_flight():
    old = started("z", "o/a", 90, "reviewer", enrollments=(Enrollment("e-1", None, ago(5)),), link=Link(branch="fix"))
    holders = status_of([started("b", None, 9), old, started("a", None, 9)]).holders
    assert [each.task for each in holders] == ["z", "a", "b"]
    assert to_wire(holders[0]) == {
        "task": "z",
        "repository": "o/a",
        "phase": "implement",
        "integration": True,
        "age_seconds": 90,
        "claims": [
            {"cause": "not_closed", "id": None, "status": None, "since": ago(90).isoformat()},
            {"cause": "active_enrollment", "id": "e-1", "status": None, "since": ago(5).isoformat()},
        ],
        "link": {"branch": "fix", "pull_request": None},
        "state": "landing",
        "reason": None,
        "jobs": [],
        "landing": None,
    }


def test_a_holder_that_nothing_keeps_in_flight_is_shown_with_no_age():
    facts = Facts(now=NOW, snapshot=Snapshot.of([("a", None, False)]), config=Config())
    (shown,) = task_status([case_of(Task("a"), facts, probed=False)], facts, QueueOrder((), 0), None).holders
    assert (shown.claims, shown.age_seconds) == ((), 0)


def test_a_task_that_has_not_started_shows_its_decision_and_the_age_of_its_last_admission():
    backpressure = (
        parse_config(limits(1, exceptions=[{"task": "b", "until": NOW, "reason": "x"}])).unwrap().backpressure
    )
    admissions = tuple(Admission(number, ago(seconds), 1) for number, seconds in enumerate([90, 60, 30], 1))
    unstarted = [Task("b", repository="o/b", admissions=admissions), Task("never admitted", repository="o/b")]
    found = status_of(
        [started("a", "o/a", 9), *unstarted, evolve(unstarted[0], name="c")], backpressure, unstarted_max=1
    )
    decision = decide_capacity(Snapshot.of([("a", "o/a", False)]), backpressure, task="b", repository="o/b", now=NOW)
    assert to_wire(found.unstarted) == [
        {
            "task": "b",
            "repository": "o/b",
            "age_seconds": 30,
            "capacity": to_wire(decision),
            "state": "waiting",
            "reason": "global_in_flight_limit",
        }
    ]
    assert found.unstarted_total == 3


def test_the_hold_on_all_comes_before_those_on_tasks():
    in_flight = [started("a", None, 9, hold=Hold("Legal.", ago(2))), started("free", None, 9)]
    found = status_of([*in_flight, Task("b", hold=Hold("Later.", ago(3)))], holds=[Hold("Freeze.", ago(1))])
    assert [(each.task, each.reason, each.age_seconds) for each in found.holds] == [
        (None, "Freeze.", 1),
        ("a", "Legal.", 2),
        ("b", "Later.", 3),
    ]


def test_the_status_of_an_empty_store():
    assert to_wire(Status(NOW, 0, (), (), (), status_of([]), None)) == {
        "schema_version": 1,
        "observed_at": NOW.isoformat(),
        "revision": 0,
        "tiles": [],
        "pools": [],
        "recent_runs": [],
        "quota": [],
        "activity": None,
        "tasks": {
            "rationale": None,
            "global": {"counts": {"in_flight": 0, "integration": 0}, "limits": None},
            "repositories": [],
            "holders": [],
            "unstarted": [],
            "unstarted_total": 0,
            "holds": [],
            "states": {"stuck": 0, "running": 0, "landing": 0, "waiting": 0},
            "attention": [],
            "stalled": False,
            "executors": [],
            "exceptions": [],
            "queue": [],
            "queue_total": 0,
            "breakers": [],
            "workers": [],
            "needs_worker": False,
            "requests": dict.fromkeys(LandingStatus, 0),
            "unserved": None,
            "awaiting_review": [],
            "behind_review": 0,
        },
        "freshness": None,
        "budgets": [],
        "not_admitted": [],
        "recap": None,
    }


def repository(name, state, age=None, **receipts):
    return RepositoryCoverage(name, State(state), age, **receipts)


def receipt(seconds, reason=None):
    return Entry({"finished_at": None if seconds is None else ago(seconds).isoformat(), "reason": reason})


def shown_fleet(repositories, kill_criteria=()):
    states = [each.state for each in repositories]
    found = Coverage(
        runner_revision="1",
        definition_id="nightly",
        definition_version="0.1",
        instance_label="mirror",
        window=Window(ago(100), NOW),
        sla_seconds=100,
        listed_now=False,
        covered=states.count("covered"),
        counted=sum(map(states.count, ["covered", "stale", "uncovered"])),
        share=0.4,
        median_age_seconds=100.25,
        worst_age_seconds=300,
        holes=(),
        kill_criteria=kill_criteria,
        repositories=tuple(repositories),
    )
    return shown_coverage(found, 2)


def test_freshness_shows_the_ages_youngest_first_and_those_behind_worst_first():
    fleet = [
        repository("never", "uncovered"),
        repository("worst", "stale", 300),
        repository("late", "stale", 200),
        repository("young", "covered", 0.5),
        repository("new", "covered", 0),
        repository("hole", "refused", 7, refusal=receipt(2, "diverged"), last_failure=receipt(1, "timeout")),
        repository("empty", "empty"),
    ]
    ages = [("covered", "new", 0), ("covered", "young", 0.5), ("stale", "late", 200), ("stale", "worst", 300)]
    behind = [("never", "uncovered", None), ("worst", "stale", 300), ("late", "stale", 200)]
    assert to_wire(shown_fleet(fleet, (KillCriterion.SOURCE_NOT_FORGE,))) == {
        "ok": False,
        "definition_id": "nightly",
        "instance_label": "mirror",
        "sla_seconds": 100,
        "covered": 2,
        "counted": 5,
        "share": 0.4,
        "median_age_seconds": 100.25,
        "worst_age_seconds": 300,
        "states": {"covered": 2, "stale": 2, "uncovered": 1, "refused": 1, "empty": 1},
        "kill_criteria": {"unverified_primary": False, "source_not_forge": True, "over_budget_twice": False},
        "ages": [
            {"state": state, "repositories": 1, "oldest": name, "age_seconds": age}
            for state, name, age in [*ages, ("uncovered", "never", None)]
        ],
        "behind": [
            {"repository": name, "state": state, "age_seconds": age, "reason": None} for name, state, age in behind
        ],
        "holes": [{"repository": "hole", "state": "refused", "age_seconds": 7, "reason": "diverged"}],
        "damaged_lines": 2,
    }


@pytest.mark.parametrize(("size", "bands"), [(0, []), (150, [1] * 150), (151, [2] * 75 + [1]), (301, [3] * 100 + [1])])
def test_above_150_repositories_a_band_stands_for_the_oldest_of_several(size, bands):
    shown = shown_fleet([repository(f"r{age}", "covered", age) for age in range(1, size + 1)])
    oldest = [sum(bands[: place + 1]) for place in range(len(bands))]
    assert [band.repositories for band in shown.ages] == bands
    assert [(band.oldest, band.age_seconds) for band in shown.ages] == [(f"r{age}", age) for age in oldest]
    assert shown.ok is (size > 0)


def test_five_that_are_behind_and_five_holes_are_named():
    shown = shown_fleet([repository(name, state) for name in "abcdef" for state in ("uncovered", "refused")])
    assert [each.repository for each in shown.behind + shown.holes] == [*"abcde"] * 2


@pytest.mark.parametrize(
    ("failure", "success", "reason"),
    [
        (receipt(5, "timeout"), None, "timeout"),
        (receipt(5, "timeout"), receipt(9), "timeout"),
        (receipt(5, "timeout"), receipt(5), "timeout"),
        (receipt(5, "timeout"), receipt(None), "timeout"),
        (receipt(None, "timeout"), receipt(1), "timeout"),
        (receipt(5, "timeout"), receipt(1), None),
        (None, receipt(1), None),
    ],
)
def test_a_failure_is_the_reason_unless_a_success_is_known_to_be_later(failure, success, reason):
    (behind,) = shown_fleet([repository("a", "stale", 200, last_failure=failure, last_success=success)]).behind
    assert behind.reason == reason


def test_a_holder_shows_its_request_and_only_a_task_with_a_reason_has_a_why():
    seen = Seen(
        status=LandingStatus.CHECKS_PENDING,
        pull_request=7,
        url=None,
        head="head",
        read_at=NOW,
        since=NOW,
        head_since=NOW,
    )
    landing = started("a", "o/a", 9, link=Link("a"), landing=Landing(seen=seen))
    held = started("b", "o/a", 5, hold=Hold("Wait.", NOW), moves=(entered("exception", code="flaky"),))
    unstarted = Task("c", repository="o/a", admissions=(Admission(1, NOW, 1),), hold=Hold("Wait.", NOW))
    found = status_of([landing, held, unstarted])
    assert [each.landing and each.landing.pull_request for each in found.holders] == [7, None]
    assert {status: count for status, count in found.requests.items() if count} == {"checks_pending": 1}
    assert found.holders[0]._why == Why()
    assert [each._why.reason for each in (found.holders[1], *found.unstarted)] == ["task_exception", "operator_hold"]
