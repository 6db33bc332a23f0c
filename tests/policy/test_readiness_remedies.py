"""Each remedy in full: what to do, to what, and all that its command needs."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._readiness import (
    Action,
    Obstacle,
    Reading,
    Remedy,
    case_of,
    finishing,
    remedies,
    remedies_for,
    remedies_of,
    sending_back,
    situation,
)
from wipgate.policy._tasks import WORKER_BLOCKED, Cause, Claim, Link, Outcome
from wipgate.policy._tasks.task import Closure, Enrollment, Evidence
from wipgate.policy.readiness import assess, ledger_of
from wipgate.policy.tasks import Checkout, Hold, Inputs, Profile, Task, records

from support import NOW, limits
from support.budgets import budgeted
from support.records import BEFORE, MERGED, QUEUED, ended, entered, file, job, task
from support.walks import facts

A, D = Action, "developer-0"
FULL = Inputs(profile=Profile.FULL)
LINK = Link("fix", 7)
CANCELLABLE = (Claim(Cause.RUNNING_JOB, D, None, None),)


def case(one, **known):
    return case_of(one, facts({"snapshot": Snapshot.from_records([records(one)]), **known}))


def offered(one, reason, *subjects, **known):
    return list(remedies_for(case(one, **known), Obstacle(reason, subjects)))


def steps(one, **known):
    return remedies_of(seen := case(one, **known), situation(seen))


def test_a_plain_remedy_is_for_the_task_or_for_each_subject_of_its_obstacle():
    about = case(task()), Obstacle("dependency_unverified", ("a", "b"))
    assert remedies.for_task(A.RETRY)(*about) == [Remedy(A.RETRY, "t")]
    assert remedies.for_each(A.REGISTER)(*about) == [Remedy(A.REGISTER, "a"), Remedy(A.REGISTER, "b")]


@pytest.mark.parametrize(("repository", "action"), [("acme/api", A.ADMIT), (None, A.NAME_REPOSITORY)])
def test_an_admission_needs_a_repository(repository, action):
    assert offered(Task("t", repository=repository), "task_not_admitted") == [Remedy(action, "t")]


@pytest.mark.parametrize(("attendance", "action"), [(None, A.START), (QUEUED, A.RUN_QUEUE)])
def test_a_task_that_the_queue_has_run_is_left_to_the_queue(attendance, action):
    assert steps(task(job(status="not_sent", attendance=attendance))) == [Remedy(action, "t")]


def test_another_kind_is_the_second_choice_while_one_has_quota():
    quota = [Reading("deep", 0, NOW), Reading("quick", 5, NOW)]
    assert offered(task(), "quota_exhausted", "deep", quota=quota) == [
        Remedy(A.RECORD_QUOTA, "deep"),
        Remedy(A.REPLAN, "t", instead=True),
    ]


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (task(job(), closures=MERGED), []),
        (task(job(), closures=MERGED, enrollments=(Enrollment("e", None, BEFORE),)), [Remedy(A.RESOLVE, "e")]),
        (task(ended(), inputs=FULL, moves=(entered("merge"),)), [Remedy(A.READ_BACK, "merge", task="t")]),
        (task(ended()), [Remedy(A.CLOSE_MERGED, "t")]),
        (task(ended(), link=LINK), [Remedy(A.MERGE_REQUEST, "t"), Remedy(A.CLOSE_MERGED, "t")]),
    ],
)
def test_what_is_left_of_a_task_with_nothing_to_start(one, expected):
    assert steps(one) == expected


def test_a_request_that_was_never_read_is_named_by_its_link():
    assert [step._request for step in steps(task(ended(), link=LINK))] == [LINK, None]


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (job(), [Remedy(A.FINISH_JOB, D)]),
        (job(status="sending"), [Remedy(A.SETTLE, D), Remedy(A.FINISH_JOB, D)]),
        (job(status="sending", attendance=QUEUED), [Remedy(A.FINISH_JOB, D, claims=CANCELLABLE)]),
    ],
)
def test_a_job_that_wipgate_runs_can_be_cancelled_and_any_other_must_be_settled(one, expected):
    assert steps(task(one)) == expected


@pytest.mark.parametrize(
    ("reason", "free_leases", "expected"),
    [
        ("pending_intent", (), Remedy(A.SETTLE_NOT_SENT, D)),
        ("pending_intent", {"lease"}, Remedy(A.GIVE_UP, D)),
        ("current_jobs_require_observation", (), Remedy(A.FINISH_JOB, D, claims=CANCELLABLE)),
        ("current_jobs_require_observation", {"lease"}, Remedy(A.GIVE_UP, D)),
    ],
)
def test_only_a_job_that_is_gone_is_given_up(reason, free_leases, expected):
    assert offered(task(job(status="sending", attendance=QUEUED)), reason, D, free_leases=free_leases) == [expected]


BLOCKED, RETRY = ended(verdict="blocking"), Remedy(A.RETRY, "t")


@pytest.mark.parametrize(
    ("jobs", "code", "expected"),
    [
        ([BLOCKED], WORKER_BLOCKED, [Remedy(A.GIVE_FEEDBACK, "t")]),
        ([BLOCKED], "flaky", [RETRY, Remedy(A.GIVE_FEEDBACK, "t", instead=True)]),
        ([ended()], "flaky", [RETRY]),
        ([BLOCKED, job("tester", lost_at=BEFORE)], "flaky", [RETRY]),
    ],
)
def test_an_answer_is_offered_if_the_last_job_has_blocked_and_alone_if_it_has_asked(jobs, code, expected):
    assert steps(task(*jobs, moves=(entered("exception", code=code),))) == expected


def test_a_task_that_is_not_escalated_can_be_answered_too():
    assert remedies.answer(case(task(BLOCKED)), None) == [Remedy(A.GIVE_FEEDBACK, "t")]


def test_only_a_task_that_is_landing_is_offered_to_be_sent_back():
    cases = case(task(ended())), case(task())
    assert [sending_back(each, situation(each)) for each in cases] == [[Remedy(A.GIVE_FEEDBACK, "t")], []]


IN_VERIFY = task(ended(), inputs=evolve(FULL, checkout=Checkout("tree")), moves=(entered("verify"),))
ADVISED = evolve(IN_VERIFY, evidence=(Evidence("sql", file("sql.md")),))


@pytest.mark.parametrize(
    ("one", "known", "helps"),
    [
        (IN_VERIFY, {}, True),
        (IN_VERIFY, {"worktree": None}, False),
        (task(ended(), inputs=FULL, moves=(entered("verify"),)), {"worktree": None}, True),
        (ADVISED, {}, False),
        (evolve(IN_VERIFY, closures=MERGED), {}, False),
    ],
)
def test_a_new_round_brings_back_neither_a_checkout_nor_a_specialists_report(one, known, helps):
    found = remedies.prepare_again(case(one, **known), Obstacle("preparation_unverified"))
    assert found == [Remedy(A.NEW_ROUND, "t")] * helps


def test_a_specialists_report_that_has_changed_is_bound_again():
    assert offered(ADVISED, "prerequisite_changed", "sql.md") == [
        Remedy(A.BIND_EVIDENCE, "sql", task="t", file="sql.md"),
        Remedy(A.RESTORE, "sql.md", instead=True),
    ]


def test_a_view_that_has_read_no_files_sends_to_one_that_does():
    unread = case_of(ADVISED, facts(), probed=False)
    assert remedies_for(unread, Obstacle("prerequisite_changed")) == (Remedy(A.SHOW, "t"),)


def test_only_an_open_task_is_finished_by_its_request_and_its_closure():
    open_one, closed = task(ended(), link=LINK), task(ended(), link=LINK, closures=MERGED)
    assert [(step.claims, step._request) for step in (finishing(open_one, NOW), finishing(closed, NOW))] == [
        ((Claim(Cause.NOT_CLOSED, None, None, BEFORE),), LINK),
        ((), None),
    ]


def test_an_abandoned_dependency_is_reopened_and_an_open_one_merged():
    known = {"a": Task("a", closures=(Closure(Outcome.ABANDONED, BEFORE),))}
    assert offered(task(), "dependency_unfinished", "a", "b", dependencies=known) == [
        Remedy(A.MERGE_DEPENDENCY, "b", claims=(Claim(Cause.NOT_CLOSED, None, None, None),)),
        Remedy(A.REOPEN, "a"),
    ]


def test_the_other_dependencies_are_kept_where_some_are_dropped():
    assert offered(task(inputs=Inputs(after=[*"abc"])), "dependency_cycle", "b") == [
        Remedy(A.DROP_DEPENDENCIES, "t", kept=("a", "c"))
    ]


def test_at_a_limit_on_jobs_only_as_many_must_end_as_make_room_for_one():
    config = parse_config(budgeted({"jobs": 2})).unwrap()
    others = [
        task(job(id=name, tracked=True, deadline=NOW + timedelta(hours=n)), name=name)
        for n, name in enumerate("abc", 1)
    ]
    assert steps(task(), config=config, ledger=ledger_of(others, config, NOW)) == [
        Remedy(A.FINISH_JOB, id, claims=(Claim(Cause.RUNNING_JOB, id, None, None),)) for id in "bc"
    ]


def test_a_retry_that_would_find_the_tasks_budget_spent_gives_way_to_raising_it():
    config = parse_config(budgeted({"tokens": 10, "estimate": 5, "per": "task"})).unwrap()
    spent = task(job(lost_at=BEFORE, tokens=9), moves=(entered("exception", code="flaky"),))
    assert steps(spent, in_force=config) == [
        Remedy(A.RAISE_BUDGET, "0", budget={"tokens": 14, "estimate": 5, "per": "task"})
    ]


ALLOW = Remedy(A.ALLOW, "t")


@pytest.mark.parametrize(
    ("repository", "expected"),
    [("acme/api", [ALLOW]), (None, [Remedy(A.NAME_REPOSITORY, "a"), evolve(ALLOW, instead=True)])],
)
def test_a_task_in_flight_with_no_repository_is_placed_before_an_exception_is_made(repository, expected):
    config = parse_config(limits(repositories={"acme/api": (1, 1)})).unwrap()
    assert steps(task(), config=config, snapshot=Snapshot.of([("a", repository, False)])) == expected


def test_an_item_has_the_remedies_of_its_reason_but_leaves_those_of_capacity_to_the_decision():
    held = assess(task(hold=Hold("Wait.", NOW)), facts())
    assert (held._remedies, held._why.reason) == ((Remedy(A.RESUME, "t"),), "operator_hold")
    full = assess(task(), facts({"snapshot": Snapshot.of([(name, "acme/api", False) for name in "ab"])}))
    assert (full._remedies, full._why.reason) == ((), "global_in_flight_limit")
