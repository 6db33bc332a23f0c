"""A task's state, and what `status` and `show` make of it."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Config, Snapshot, parse_config, to_wire
from wipgate.policy._queue import QueueOrder
from wipgate.policy._readiness import Offer, case_of, obstacles_in, situation
from wipgate.policy._readiness.executor import Liveness
from wipgate.policy._status import task_details, task_status
from wipgate.policy._tasks import in_cycles, records
from wipgate.policy._tasks.dispatch import JobEnd, JobOutcome
from wipgate.policy._tasks.task import Closure, Enrollment, Evidence, Outcome, Work
from wipgate.policy.tasks import Allowance, Hold, Inputs, Link, Profile, Task

from support import NOW, limits
from support.budgets import budgeted
from support.records import BEFORE, MERGED, QUEUED, ended, entered, file, job, task
from support.walks import executor, facts

HOUR = timedelta(hours=1)
HOLD = Hold("Paused.", BEFORE)
ABANDONED = (Closure(Outcome.ABANDONED, NOW - HOUR),)
ESCALATED = (entered("exception", code="flaky"),)
ONE_SLOT = parse_config(limits(1, 1)).unwrap()
FREE, RUNNING, LANDING = ("waiting", None, ()), ("running", None, ()), ("landing", None, ())
UNFINISHED = ("waiting", "dependency_unfinished", ())
STUCK = task(job(), name="stuck", moves=ESCALATED)


def world(*tasks, **known):
    snapshot = Snapshot.from_records(map(records, tasks))
    return facts({"snapshot": snapshot, "dependencies": {each.name: each for each in tasks}, **known})


def state(first, *others, **known):
    seen = world(first, *others, **known)
    return situation(case_of(first, seen), in_cycles(seen.dependencies))


def status(*tasks, most=None, **known):
    seen = world(*tasks, **known)
    return task_status([case_of(each, seen, probed=False) for each in tasks], seen, QueueOrder((), 0), most)


def after(*names, name="t", **fields):
    return task(name=name, inputs=Inputs(after=names), **fields)


def started_after(*names, name="t"):
    """In flight, with a job to start."""
    return task(job(lost_at=BEFORE), name=name, inputs=Inputs(after=names))


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (task(job(), closures=MERGED, hold=HOLD), ("merged", None, ())),
        (task(closures=ABANDONED, moves=ESCALATED), ("abandoned", None, ())),
        (task(job(), moves=ESCALATED, hold=HOLD), ("stuck", "task_exception", ())),
        (task(job(), hold=HOLD), RUNNING),
        (task(job(status="sending"), closures=MERGED), RUNNING),
        (task(job(), closures=MERGED, enrollments=(Enrollment("e", "developer-0", BEFORE),)), RUNNING),
        (task(job(), closures=MERGED, enrollments=(Enrollment("e", None, BEFORE),)), LANDING),
        (task(ended(), hold=HOLD), LANDING),
        (task(ended(), inputs=Inputs(profile=Profile.FULL), moves=(entered("merge"),)), LANDING),
        (Task("t", work=(Work("developer", 0, BEFORE),)), LANDING),
        (Task("t", registered_at=BEFORE), ("waiting", "task_not_admitted", ())),
        (task(), FREE),
        (task(job(lost_at=BEFORE)), FREE),
        (after("unknown", hold=HOLD), ("waiting", "operator_hold", ())),
        (task(hold=HOLD, inputs=Inputs(exclude_kinds=("quick", "deep"))), ("stuck", "worker_selection_failed", ())),
    ],
)
def test_the_first_row_that_applies_gives_the_state(one, expected):
    assert state(one) == expected


def test_a_limit_is_an_obstacle_with_its_count_only_while_there_are_limits():
    full = world(task(), task(job(), name="other"), config=ONE_SLOT)
    found = situation(case := case_of(task(), full))
    assert [(each.reason, each.count, each.limit) for each in obstacles_in(case, found)] == [(found.reason, 1, 1)]
    assert obstacles_in(case_of(task(), evolve(full, config=Config())), found) == []


def test_a_changed_file_counts_only_where_files_were_read_and_a_job_is_to_start():
    bound, edited = task(inputs=Inputs(contract=file("contract"))), {"digests": {"contract": "edited"}}
    assert state(bound, **edited) == ("stuck", "contract_changed", ())
    assert state(evolve(bound, dispatches=(job(),)), **edited) == RUNNING
    assert status(bound, digests={}).unstarted[0].reason is None


def last_seen(seconds_before_the_job, *, stopped=False, **seen):
    probe = executor(**seen)
    record = evolve(probe.record, beat_at=BEFORE - timedelta(seconds=seconds_before_the_job), stopped=stopped)
    return {"default": evolve(probe, record=record)}


@pytest.mark.parametrize(
    ("executors", "is_lost"),
    [
        ({}, False),
        (last_seen(0), False),
        (last_seen(0, lease_held=None), False),
        (last_seen(-60, lease_held=False), True),
        (last_seen(120, process=Liveness.GONE), True),
        (last_seen(121, process=Liveness.GONE), False),
        (last_seen(0, stopped=True), True),
        (last_seen(1, stopped=True), False),
    ],
)
def test_a_dead_executor_leaves_only_the_unsettled_jobs_that_it_may_have_reserved(executors, is_lost):
    lost = ("stuck", "executor_lost", ("tester-0",))
    assert state(task(job(), job("tester", "reserved")), executors=executors) == (lost if is_lost else RUNNING)
    assert state(task(job()), executors=executors) == RUNNING


def test_a_dependency_needs_a_person_if_it_is_abandoned_or_in_a_cycle_with_the_task():
    gone, done, free = task(name="gone", closures=ABANDONED), task(name="done", closures=MERGED), task(name="free")
    assert state(after("done"), done) == FREE
    assert state(after("free", "gone"), free, gone) == ("stuck", "dependency_abandoned", ("gone",))
    assert state(after("free", "a"), free, after("t", name="a")) == ("stuck", "dependency_cycle", ("a",))
    assert state(after("a"), after("a", name="a")) == UNFINISHED


def test_a_dependency_however_far_needs_the_slot_if_the_task_alone_leaves_it_no_room():
    chain = (started_after("near"), started_after("far", "done", "unknown", name="near"), task(name="far"))
    chain += (task(name="done", closures=MERGED),)
    assert state(*chain, config=ONE_SLOT) == ("stuck", "dependency_needs_slot", ("far",))
    assert state(*chain, in_force=ONE_SLOT) == ("stuck", "dependency_needs_slot", ("far",))
    assert state(*chain) == state(*chain, config=Config()) == UNFINISHED
    assert state(*chain, config=ONE_SLOT, allowances={"far": Allowance("far", NOW + HOUR, "Why.")}) == UNFINISHED
    assert state(after("far"), task(name="far"), config=ONE_SLOT) == UNFINISHED


def test_a_dependency_needs_the_place_in_integration_too():
    config = parse_config(limits(9, 1)).unwrap()
    reviewed = evolve(started_after("a"), work=(Work("reviewer", 0, BEFORE),))
    assert state(reviewed, task(name="a"), config=config) == ("stuck", "dependency_needs_slot", ("a",))
    assert state(started_after("a"), task(name="a"), config=config) == UNFINISHED


@pytest.mark.parametrize(
    ("tasks", "stalled"),
    [
        ([STUCK], False),
        ([STUCK, after("stuck")], True),
        ([STUCK, after("stuck", hold=HOLD)], False),
        ([STUCK, after("stuck"), task(name="free")], False),
        ([STUCK, after("stuck"), Task("registered", registered_at=BEFORE)], True),
        ([STUCK, after("stuck"), after("unknown", name="other")], False),
        ([STUCK, evolve(STUCK, name="too"), task()], True),
        ([STUCK, task(job(), name="running"), task()], False),
        ([STUCK, task(), started_after("stuck", name="behind")], True),
        ([STUCK, started_after("unknown")], False),
    ],
)
def test_the_factory_stalls_when_only_stuck_tasks_are_in_the_way(tasks, stalled):
    assert status(*tasks).stalled is stalled


def test_the_status_counts_every_task_and_lists_the_stuck_ones_oldest_first():
    old = evolve(STUCK, name="old", dispatches=(job(at=BEFORE - HOUR),))
    registered = Task("registered", registered_at=BEFORE)
    found = status(STUCK, old, task(name="a", hold=HOLD), task(name="b"), registered, most=1, config=Config())
    assert found.states == {"stuck": 2, "running": 0, "landing": 0, "waiting": 3}
    assert [(each.task, each.reason, each.repository, each.age_seconds) for each in found.attention] == [
        ("old", "task_exception", "acme/api", 10800),
        ("stuck", "task_exception", "acme/api", 7200),
    ]
    assert [(each.task, each.state, each.reason) for each in found.holders] == [
        (name, "stuck", "task_exception") for name in ("old", "stuck")
    ]
    assert [(each.task, each.reason, each.capacity.allowed) for each in found.unstarted] == [
        ("a", "operator_hold", True)
    ]
    assert found.unstarted_total == 3


def test_the_status_lists_executors_and_both_kinds_of_exception():
    ends = {"ended": NOW, "lasting": NOW + HOUR}
    declared = [{"task": name, "until": end.isoformat(), "reason": "Declared."} for name, end in ends.items()]
    found = status(
        config=parse_config(limits(exceptions=declared)).unwrap(),
        allowances={name: Allowance(name, ends[name], "Granted.") for name in reversed(ends)},
        executors=last_seen(0, stopped=True),
    )
    assert to_wire(found.executors) == [{"name": "default", "state": "stopped", "silent_seconds": 7200}]
    assert [(each.task, each.until, each.reason, each.active, each.source) for each in found.exceptions] == [
        (name, end.isoformat(), reason, name == "lasting", source)
        for reason, source in [("Declared.", "configuration"), ("Granted.", "allow")]
        for name, end in ends.items()
    ]


def details(first, *others, **known):
    case = case_of(first, world(first, *others, **known))
    offers = [Offer("retry", "t", "Words.", each, each == "a command") for each in ("a command", "another")]
    return task_details(case, situation(case), offers, ["later"], [], {})


def test_the_details_have_the_jobs_and_reports_of_every_life():
    earlier = task(ended(verdict="blocking"), closures=ABANDONED)
    jobs = (job("tester", fix_round=1, lost_at=NOW), job("judge", "reserved"))
    evidence = (Evidence("sql", file("sql.md")),)
    found = details(task(*jobs, earlier=(earlier,), evidence=evidence, moves=ESCALATED, link=Link("fix")), config=None)

    assert (found.state, found.reason, found.exception, found.retry_at) == ("stuck", "task_exception", "flaky", None)
    assert (found.phase, found.correction, found.generation, found.link) == ("exception", 0, 1, Link("fix"))
    assert (found.next, found.dependants, found.age_seconds) == (("a command",), ("later",), 7200)
    assert [
        (each.dispatch, each.role, each.fix_round, each.status, each.ended_at, each.verdict) for each in found.jobs
    ] == [
        ("developer-0", "developer", 0, "applied", BEFORE, "blocking"),
        ("tester-1", "tester", 1, "applied", NOW, None),
        ("judge-0", "judge", 0, "reserved", None, None),
    ]
    assert {(each.worker_kind, each.reserved_at) for each in found.jobs} == {("deep", BEFORE)}
    assert [(each.path, each.sha256, each.dispatch, each.verdict, each.domain) for each in found.reports] == [
        ("developer-0.md", "same", "developer-0", "blocking", None),
        ("sql.md", "same", None, None, "sql"),
    ]


def test_the_details_have_only_what_concerns_the_task():
    own = evolve(HOLD, until=NOW + HOUR)
    here = evolve(HOLD, name="deploy", repository="acme/api", until=NOW + 2 * HOUR)
    found = details(
        after("done", "open", "unknown", hold=own),
        task(name="done", closures=MERGED),
        task(name="open"),
        holds=[here, evolve(HOLD, repository="acme/web"), evolve(HOLD, until=NOW)],
        allowances={name: Allowance(name, NOW + HOUR, "Why.") for name in ("t", "open")},
    )
    assert (found.reason, found.retry_at, found.exception) == ("operator_hold", NOW + 2 * HOUR, None)
    assert [(each.task, each.known, each.outcome) for each in found.dependencies] == [
        ("done", True, "merged"),
        ("open", True, None),
        ("unknown", False, None),
    ]
    assert [(each.task, each.repository, each.name, each.until, each.age_seconds) for each in found.holds] == [
        ("t", None, None, own.until, 7200),
        (None, "acme/api", "deploy", here.until, 7200),
    ]
    assert [each.task for each in found.capacity_exceptions] == ["t"]
    assert details(task(hold=own), holds=[HOLD]).retry_at is None


@pytest.mark.parametrize(("free_leases", "expected"), [((), ("running", "earlier_job_running", ())), ({"lease"}, FREE)])
def test_a_command_that_has_reported_holds_up_the_next_job_only_while_it_lives(free_leases, expected):
    reported = ended(attendance=evolve(QUEUED, queued=False))
    verifying = task(reported, inputs=Inputs(profile=Profile.FULL), moves=(entered("verify"),))
    assert state(verifying, free_leases=free_leases, digests={"developer-0.md": "same"}) == expected


@pytest.mark.parametrize(("profile", "expected"), [(Profile.FULL, RUNNING), (None, LANDING)])
def test_with_a_profile_a_job_is_out_until_its_report_though_its_command_has_exited(profile, expected):
    assert state(task(job(end=JobEnd(JobOutcome.SUCCEEDED, NOW, 0)), inputs=Inputs(profile=profile))) == expected


@pytest.mark.parametrize(
    ("narrowed", "others", "expected"),
    [
        ({}, [], ("stuck", "task_budget_exhausted", ())),
        ({}, [job("tester")], RUNNING),
        ({"worker_kind": "deep"}, [], FREE),
    ],
)
def test_a_task_is_stuck_once_its_own_budget_has_room_for_no_kind_and_no_job_is_out(narrowed, others, expected):
    entry = {"tokens": 1, "estimate": 1, "per": "task", **narrowed}
    config = parse_config(budgeted(entry, kinds=[{"name": "quick"}, {"name": "deep"}])).unwrap()
    assert state(task(job(lost_at=NOW), *others), config=config) == expected


@pytest.mark.parametrize(
    ("lane", "expected"), [("schema", ("stuck", "dependency_needs_lane", ("first",))), ("docs", UNFINISHED)]
)
def test_a_task_in_flight_is_stuck_if_it_has_the_lane_that_its_dependency_needs(lane, expected):
    holder = after("first", dispatches=(job(lost_at=NOW),), lane="schema")
    assert state(holder, task(name="first", lane=lane)) == expected
