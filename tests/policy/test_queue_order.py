"""The order of the queue, rule by rule. test_queue.py holds the whole against a model."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._queue import Candidate, front
from wipgate.policy._queue.order import NEVER_STARTED, after_start, demand_of, held_until, inherited, last_starts
from wipgate.policy._tasks.task import Admission, Work
from wipgate.policy._time import FOR_EVER, instant
from wipgate.policy.queue import QueuedJob, QueueOrder, Selection, queue_order
from wipgate.policy.readiness import Facts
from wipgate.policy.tasks import Hold, Inputs, Profile, records

from support import NOW, limits
from support.records import BEFORE, MERGED, ended, entered, job, task, tick

CONFIG = parse_config(limits(9, 9)).unwrap()


def new(name, after=(), **fields):
    """Its repository is its first letter. Tasks that are equal in all else go by name."""
    return task(name=name, repository=f"acme/{name[0]}", inputs=Inputs(after=after), **fields)


def running(name, at=BEFORE, **fields):
    return new(name, dispatches=(job(at=at, tracked=True),), **fields)


def facts_of(tasks):
    return Facts(now=NOW, snapshot=Snapshot.from_records(map(records, tasks)), config=CONFIG)


def order(*tasks):
    return " ".join(each.task for each in queue_order(tasks, facts_of(tasks)).jobs)


def test_tasks_in_flight_go_first_and_the_one_that_started_earlier_before_the_other():
    late, early = (new(name, dispatches=(job(at=at, lost_at=NOW),)) for name, at in [("a1", tick(1)), ("a2", NOW)])
    assert order(new("a0", priority=9), evolve(late, priority=5), early) == "a2 a1 a0"


def test_new_tasks_go_by_priority_and_then_by_their_first_admission():
    again = new("a3", admissions=(Admission(1, BEFORE - timedelta(days=1), 1), Admission(2, NOW, 1)))
    assert order(new("a1", priority=-1), new("a2"), again, new("b1", priority=1)) == "b1 a3 a2 a1"


def test_repositories_take_turns():
    assert order(*map(new, ["a1", "a2", "a3", "b1", "b2", "b3", "c1"])) == "a1 b1 c1 a2 b2 a3 b3"
    assert order(running("a0"), running("b0"), running("b9"), *map(new, ["a1", "a2", "a3", "b1", "c1"])) == (
        "c1 a1 b1 a2 a3"
    )


def test_at_equal_counts_the_repository_that_started_longest_ago_goes_first():
    done = running("a0", tick(-1), closures=MERGED), running("b0", tick(-2), closures=MERGED)
    closed = [evolve(each, closures=(evolve(MERGED[0], at=NOW),)) for each in done]
    assert order(*closed, *map(new, ["a1", "a2", "b1", "b2", "c1", "c2"])) == "c1 b1 a1 c2 b2 a2"


def test_a_job_that_waits_for_more_than_room_takes_no_turn():
    assert order(new("a1", hold=Hold("Wait.", NOW)), new("a2"), new("a3"), new("b1")) == "a1 a2 b1 a3"


def test_a_task_has_the_highest_priority_of_the_open_ones_that_come_after_it():
    chain = new("a"), new("b", ("a",), priority=1), new("c", ("b", "unknown"), priority=3), new("d", ("a",), priority=2)
    closed = running("z", after=("e",), priority=9, closures=MERGED)
    tasks = [*chain, new("e", priority=-1), closed]
    assert inherited(demand_of(tasks)) == {"a": 3, "b": 3, "unknown": 3}
    listed = queue_order(tasks, facts_of(tasks)).jobs
    assert {each.task: each.priority for each in listed} == {"a": 3, "b": 3, "c": 3, "d": 2, "e": -1}


def test_a_job_is_listed_with_its_priority_and_what_it_waits_for():
    held = Hold("Wait.", NOW, until=tick(5))
    verifying = task(
        ended(), name="v", inputs=Inputs(profile=Profile.FULL), moves=(entered("verify"),), priority=-2, hold=held
    )
    tasks = [verifying, new("a"), new("b", ("a",), priority=3)]
    assert queue_order(tasks, facts_of(tasks)).jobs == (
        QueuedJob("v", "acme/api", "reviewer", True, -2, "operator_hold", tick(5)),
        QueuedJob("v", "acme/api", "tester", True, -2, "operator_hold", tick(5)),
        QueuedJob("a", "acme/a", "developer", False, 3, None, None),
        QueuedJob("b", "acme/b", "developer", False, 3, "dependency_unfinished", None),
    )


def front_of(limit, judged):
    tasks = [new("a1"), new("a2"), new("a3"), new("b1")]
    facts, selection = facts_of(tasks), Selection(repositories=["acme/a"])

    def candidate(each, _):
        judged.append(each.name)
        return Candidate(each, facts)

    return front(tasks, facts.snapshot, {}, selection, candidate, limit)


def test_only_the_front_is_judged_and_the_rest_is_counted():
    found = front_of(1, judged := [])
    assert ([each.task for each in found.jobs], found.total, judged) == (["a1"], 3, ["a1"])
    assert front_of(0, []) == QueueOrder((), 3)


@pytest.mark.parametrize("limit", [-1, True, 1.0])
def test_a_limit_is_a_whole_number(limit):
    with pytest.raises(ValueError, match="limit must be a whole number from 0"):
        front_of(limit, [])


def test_a_repositorys_last_start_is_the_latest_first_work_of_any_life():
    first = running("a1", tick(5), work=(Work("tester", 0, tick(3)),))
    moved = new("b1", earlier=(first,))
    assert last_starts([moved, running("a2", tick(1))]) == {"acme/a": instant(tick(3)), "acme/b": NEVER_STARTED}


@pytest.mark.parametrize(("last_at", "expected"), [(None, None), (tick(1), tick(5)), (tick(9), tick(9))])
def test_a_start_is_dated_after_the_last_though_the_clock_has_stepped_back(last_at, expected):
    assert after_start(task(last_at=last_at), instant(tick(5))) == task(last_at=expected)


@pytest.mark.parametrize(("ends", "until"), [([], 0), ([tick(2), NOW], instant(tick(2))), ([NOW, None], FOR_EVER)])
def test_a_task_is_held_until_its_last_hold_ends(ends, until):
    assert held_until(task(named_holds=tuple(Hold("Wait.", BEFORE, until=end) for end in ends))) == until


def test_files_are_read_only_up_to_the_first_job_that_can_go():
    tasks = [
        new("a1", hold=Hold("Wait.", NOW)),
        new("a2", obstacle="contract_changed"),
        new("a3"),
        new("a4"),
        new("a5"),
    ]
    facts, read = facts_of(tasks), []

    def candidate(each, probe):
        read.extend([each.name] if probe else [])
        return Candidate(each, facts, probed=probe)

    jobs = front(tasks, facts.snapshot, {}, Selection(), candidate, None).jobs
    assert (read, [each._why.reason for each in jobs]) == (["a2"], ["operator_hold", None, None, None, None])


def test_a_start_is_dated_by_the_first_record_though_a_later_one_has_an_earlier_time():
    jobs, work = (job(at=tick(5)), job("tester", at=NOW)), (Work("developer", 0, tick(4)), Work("tester", 0, NOW))
    assert last_starts([task(*jobs, work=work)]) == {"acme/api": instant(tick(4))}
