"""The rules that a job's wrapper asks, and when a `work` that finds no job may end."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy import _queue as queue
from wipgate.policy import _tasks as rules
from wipgate.policy._leases import ProcessId, Stop
from wipgate.policy._queue import Ending, Selection
from wipgate.policy._readiness import Breaker, Facts, case_of, queue_settings, start
from wipgate.policy._tasks import Attendance, BoundFile, Delivery, JobOutcome, Task

from support import NOW
from support.records import conclude

PROCESS = ProcessId("host", 7, 1.0)
CONFIG = parse_config({"schema_version": 9, "worker_kinds": [{"name": "quick"}, {"name": "deep"}]}).unwrap()
FACTS = Facts(now=NOW, snapshot=Snapshot.of(), config=CONFIG)
NEW = rules.admit(Task("t"), repository="acme/api", now=NOW).unwrap()
RESERVED = start(NEW, FACTS, dispatch="d").unwrap()[0]


def attended(deadline=None, **how):
    return rules.attend(RESERVED, Attendance(lease="j", wrapper=PROCESS, **how), deadline, Delivery.SENDING)


def ended(task, outcome=JobOutcome.FAILED):
    return queue.end_job(task, task.dispatches[-1], Ending(outcome), None, queue_settings(None), NOW).task


RUNNING = attended(queued=True)
FAILED = ended(RUNNING)
FIRST_PAUSE = {"quick": Breaker(kind="quick", paused_at=NOW)}
LATER_PAUSE = {"quick": Breaker(kind="quick", paused_at=NOW, failed_trials=1)}


@pytest.mark.parametrize(
    ("task", "facts", "only", "expected"),
    [
        (RUNNING, {}, {}, "busy"),
        (RUNNING, {}, {"kinds": ["deep"]}, "done"),
        (RUNNING, {"free_leases": {"j"}}, {}, "troubled"),
        (RUNNING, {"free_leases": {"j"}}, {"repositories": ["acme/web"]}, "done"),
        (FAILED, {}, {}, "busy"),
        (rules.hold(FAILED, reason="Not yet.", now=NOW).unwrap(), {}, {}, "waiting"),
        (NEW, {"breakers": FIRST_PAUSE}, {"kinds": ["quick"]}, "busy"),
        (NEW, {"breakers": LATER_PAUSE}, {"kinds": ["quick"]}, "troubled"),
        (ended(RUNNING, JobOutcome.SUCCEEDED), {"breakers": LATER_PAUSE}, {"kinds": ["deep"]}, "done"),
    ],
)
def test_idleness(task, facts, only, expected):
    facts, selection = evolve(FACTS, **facts), Selection(**only)
    cases = [case_of(task, facts, queued=True)]
    assert queue.idleness(cases, lambda each: queue.jobs_of(each, facts, selection), facts, selection) == expected


@pytest.mark.parametrize(("outcome", "expected"), [("succeeded", "failed"), ("deferred", "deferred")])
def test_a_result_that_cannot_be_read_never_passes(outcome, expected):
    assert queue.ending_of(JobOutcome(outcome), 0, queue.parse_result({})).outcome == outcome
    ending = queue.ending_of(JobOutcome(outcome), 0, queue.parse_result([]))
    assert (ending.outcome, "must be one object" in ending.problem) == (expected, True)


def test_a_job_that_has_ended_has_no_further_say():
    assert ended(FAILED, JobOutcome.SUCCEEDED) == rules.cancel(FAILED, "d").unwrap() == FAILED


def test_a_trial_is_of_one_kind():
    tried, other = (evolve(FAILED, name=name, setbacks=()) for name in "ab")
    facts = evolve(FACTS, now=NOW + timedelta(hours=1), breakers=FIRST_PAUSE)
    never = rules.admit(Task("c"), repository="acme/api", now=NOW, inputs=rules.Inputs(exclude_kinds=["quick"]))
    assert queue.take_next([tried, other, never.unwrap()], facts, dispatch="e").unwrap()[1].task == "a"


def test_the_pure_rule_finds_the_lanes_itself_and_passes_over_tasks_with_no_repository():
    holder, behind = evolve(RESERVED, lane="schema"), evolve(NEW, name="u", lane="schema")
    facts = evolve(FACTS, snapshot=Snapshot.of([("t", "acme/api", False)]))
    assert [job.reason for job in queue.queue_order([holder, behind, Task("v")], facts).jobs] == ["lane_busy"]


@pytest.mark.parametrize(
    ("task", "outcome"),
    [
        (rules.settle(RESERVED, "d", "not_sent", now=NOW), "cancelled"),
        (rules.give_up(RESERVED, "d", now=NOW), "lost"),
        (rules.report(RESERVED, "d", BoundFile("", "0"), verdict="blocking", now=NOW), "succeeded"),
    ],
)
def test_how_an_unattended_job_has_ended(task, outcome):
    assert rules.job_state(task.unwrap().dispatches[0], (), NOW) == ("ended", outcome)


def test_an_unattended_job_cannot_be_stopped():
    assert not rules.must_stop(RESERVED, RESERVED.dispatches[0])
    assert rules.cancel(RESERVED, "d").failure().code == "job_unattended"
    assert conclude(RESERVED, "d", JobOutcome.FAILED, 1, now=NOW) == RESERVED
    assert rules.note_spawn(RESERVED, "d", PROCESS, now=NOW).unwrap() == RESERVED


def test_a_spawn_is_noted_with_its_process():
    (job,) = rules.note_spawn(RUNNING, "d", PROCESS, now=NOW).unwrap().dispatches
    assert (job.status, job.attendance.command) == ("applied", PROCESS)


@pytest.mark.parametrize(
    ("stop", "status", "queued", "outcome"),
    [(None, 75, True, "deferred"), (None, 75, False, "failed"), (Stop.DEADLINE, 0, True, "timed_out")],
)
def test_the_outcome_of_a_command(stop, status, queued, outcome):
    assert rules.outcome_of_command(stop, status, queued=queued) == outcome


@pytest.mark.parametrize(
    ("task", "is_free", "outcome"),
    [
        (attended(cancelling=True), True, "cancelled"),
        (attended(NOW), False, "timed_out"),
        (attended(NOW), True, "lost"),
    ],
)
def test_the_outcome_of_an_orphan(task, is_free, outcome):
    assert rules.outcome_of_orphan(task, task.dispatches[0], NOW, lease_is_free=is_free) == outcome


@pytest.mark.parametrize(
    ("close_on", "status", "closed"),
    [(None, 1, None), ("failure", 0, None), ("failure", 1, "abandoned"), ("exit", 0, "merged")],
)
def test_the_end_of_a_command_under_start(close_on, status, closed):
    outcome = JobOutcome.FAILED if status else JobOutcome.SUCCEEDED
    task = conclude(attended(close_on=close_on), "d", outcome, status, now=NOW)
    (job,) = task.dispatches
    assert (job.end.exit_status, job.is_dropped, rules.outcome(task), task.setbacks) == (
        status,
        bool(status),
        closed,
        (),
    )
    assert conclude(task, "d", outcome, status, now=NOW) == task
