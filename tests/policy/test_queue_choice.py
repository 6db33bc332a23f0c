"""Which jobs a caller may take, and which of them it takes."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._queue import backlog, choice, idleness
from wipgate.policy._queue.selection import check_selection, jobs_of, takes_new_tasks
from wipgate.policy._readiness import Breaker, Facts, FailedAttempt, case_of
from wipgate.policy._tasks import Allowance
from wipgate.policy.queue import Selection, queue_order, take_next
from wipgate.policy.tasks import Hold, Inputs, Profile

from support import NOW, limits
from support.publishing import AT_WORK
from support.records import BEFORE, QUEUED, ended, entered, file, job, refused, task, tick
from support.walks import OTHER, executor

CONFIG = parse_config(limits(9, 9, repositories={"acme/api": (1, 1)})).unwrap()
FACTS = Facts(now=NOW, snapshot=Snapshot.of(), config=CONFIG)
FULL = evolve(FACTS, snapshot=Snapshot.of([("other", "acme/api", False)]))


@pytest.mark.parametrize(
    ("selection", "roles"),
    [
        ({}, ["reviewer", "tester"]),
        ({"roles": ["tester", "developer"]}, ["tester"]),
        ({"kinds": ["deep", "quick"]}, ["reviewer", "tester"]),
        ({"kinds": ["deep"]}, []),
        ({"repositories": ["acme/web"]}, []),
        ({"executor": "other"}, []),
    ],
)
def test_a_selection_keeps_the_jobs_that_fit_all_its_parts(selection, roles):
    verifying = task(ended(), inputs=Inputs(profile=Profile.FULL, exclude_kinds=["deep"]), moves=(entered("verify"),))
    assert [case.role for case in jobs_of(verifying, FACTS, Selection(**selection))] == roles


def test_only_a_caller_with_workspaces_gets_the_jobs_of_a_task_that_has_one():
    assert [len(jobs_of(AT_WORK, FACTS, Selection(workspace=has))) for has in (False, True)] == [0, 1]


@pytest.mark.parametrize(("roles", "takes"), [([], True), (["tester", "developer"], True), (["tester"], False)])
def test_a_new_task_begins_with_a_developer(roles, takes):
    assert takes_new_tasks(Selection(roles=roles)) is takes


@pytest.mark.parametrize("role", ["judge", 7])
def test_a_role_that_no_phase_names_is_refused(role):
    assert check_selection(Selection(roles=[role]), list) == refused(
        "invalid_role", f"The role {role!r} must be one of developer, reviewer, tester, release."
    )


@pytest.mark.parametrize(("digest", "obstacle"), [("same", None), ("other", "contract_changed")])
def test_only_an_obstacle_outside_the_store_is_recorded(digest, obstacle):
    held, facts = task(inputs=Inputs(contract=file("c")), hold=Hold("Wait.", NOW)), evolve(FACTS, digests={"c": digest})
    seen = [jobs_of(held, facts, Selection(), **how)[0] for how in ({}, {"probed": False})]
    assert [choice.outside_obstacle(case) for case in seen] == [obstacle, None]


def chosen(tasks, resting=(), **unlike):
    """From a backlog in which the tasks that are named have not been `probed`, or are not `in_sight`."""

    class Partly(backlog.Listed):
        def candidate(self, name):
            return super().candidate(name)._replace(**{key: name not in names for key, names in unlike.items()})

    return choice.choose(Partly(tasks, evolve(FACTS, digests={"c": "other"})), Selection(), resting)


A, B, C = (task(name=name) for name in "abc")
EDITED = task(name="a", inputs=Inputs(contract=file("c")))


def test_files_are_read_only_of_tasks_that_could_go_and_of_more_at_once_as_more_have_failed():
    held = evolve(A, hold=Hold("Wait.", NOW))
    assert chosen([A, B, C], probed="abc") == choice.Unread([A])
    assert chosen([EDITED, B, C], probed="bc") == choice.Unread([B, C])
    assert chosen([EDITED, B, C], probed="b") == choice.Unread([B])
    assert chosen([held, B], probed="a").job.task == B


def test_a_task_whose_files_have_just_failed_is_not_looked_at_again():
    assert chosen([evolve(A, obstacle="contract_changed"), B], resting="ab").job.task == B
    assert chosen([A, B], resting="ab").job.task == A


def test_an_obstacle_is_noted_only_by_a_host_that_can_see_the_files():
    assert [chosen([EDITED, B], in_sight=unseen).obstructed for unseen in ("", "a")] == [["a"], []]


def test_a_repository_with_no_room_for_a_new_task_is_told_without_one():
    assert [backlog.is_full(name, FULL) for name in ("acme/api", "acme/web")] == [True, False]
    assert not backlog.is_full("acme/api", evolve(FULL, config=None))
    # Each task has a binding of its own, so an executor that has moved rules out no repository.
    facts, selection = evolve(FULL, executors={"default": executor(OTHER)}), Selection(executor="other")
    assert [backlog.has_room_for_new(name, facts, selection) for name in ("acme/api", "acme/web")] == [False, True]


def test_an_exception_from_either_source_is_active_before_its_time():
    declared = [{"task": name, "until": until, "reason": "Outage."} for name, until in [("a", tick(1)), ("b", NOW)]]
    allowed = {name: Allowance(name, until, "Outage.") for name, until in [("c", tick(1)), ("d", NOW)]}
    facts = evolve(FACTS, config=parse_config(limits(exceptions=declared)).unwrap(), allowances=allowed)
    assert backlog.excepted(facts) == {"a", "c"}


@pytest.mark.parametrize(
    ("breaker", "untried", "taken"),
    [
        (None, ["c"], "a"),
        (Breaker(kind="deep", failures=(FailedAttempt("a", "developer"),)), ["c"], "a"),
        (Breaker(kind="deep", paused_at=BEFORE), ["c"], "c"),
        (Breaker(kind="deep", paused_at=BEFORE), [], "b"),
    ],
)
def test_a_trial_goes_to_the_task_that_was_tried_longest_ago_or_never(breaker, untried, taken):
    tried = [task(job(status="not_sent", at=at), name=name) for name, at in [("a", tick(-1)), ("b", tick(-2))]]
    config = parse_config({"worker_kinds": [{"name": "deep"}]}).unwrap()
    facts = evolve(FACTS, config=config, breakers={"deep": breaker} if breaker else {})
    _, step = take_next([*tried, *(task(name=name) for name in untried)], facts, dispatch="d").unwrap()
    assert step.task == taken


@pytest.mark.parametrize(("given", "revision"), [({}, 1), ({"revision": 7}, 7)])
def test_a_task_starts_under_the_revision_that_is_given(given, revision):
    assert take_next([task()], FACTS, dispatch="d", **given).unwrap()[0].tasks["t"].started_under == revision


def test_only_a_task_in_flight_takes_its_lane_and_a_full_repository_is_named_as_the_reason():
    tasks = [task(name="a", lane="schema"), task(name="b", lane="schema")]
    assert [[each.reason for each in queue_order(tasks, facts).jobs] for facts in (FACTS, FULL)] == [
        [None, None],
        ["repository_in_flight_limit"] * 2,
    ]


@pytest.mark.parametrize(
    "tasks",
    [
        [task(name="a", inputs=Inputs(after=["b"])), task(name="b", inputs=Inputs(after=["a"]))],
        [task(job(attendance=evolve(QUEUED, lease=None), deadline=NOW - timedelta(hours=1)))],
    ],
    ids=["a cycle", "an overdue job"],
)
def test_a_worker_with_nothing_to_do_tells_of_stuck_tasks(tasks):
    facts = evolve(FACTS, dependencies={each.name: each for each in tasks})
    cases = [case_of(each, facts, queued=True) for each in tasks]
    assert idleness(cases, lambda each: jobs_of(each, facts, Selection()), facts, Selection()) == "troubled"
