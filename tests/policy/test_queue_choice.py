"""Which jobs a caller may take, and which of them it takes."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._queue import Changes, Terms, backlog, choice, idleness, updates_of
from wipgate.policy._queue.selection import check_selection, jobs_of, takes_new_tasks
from wipgate.policy._readiness import Breaker, Facts, FailedAttempt, Reading, case_of
from wipgate.policy._tasks import Allowance, Delivery, Setback
from wipgate.policy._update import Update
from wipgate.policy.queue import Selection, queue_order, take_next
from wipgate.policy.tasks import Hold, Inputs, Profile

from support import NOW, limits
from support.publishing import AT_WORK
from support.records import BEFORE, MERGED, QUEUED, ended, entered, file, job, refused, task, tick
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


def test_a_selections_repositories_are_put_in_lower_case():
    assert check_selection(Selection(repositories=["Acme/API"]), list).unwrap().repositories == ("acme/api",)


def test_a_kind_that_only_an_earlier_configuration_had_is_refused():
    configs = [parse_config({"worker_kinds": [{"name": name}]}).unwrap() for name in ("new", "old")]
    refusal = check_selection(Selection(kinds=["old"]), lambda: configs).failure()
    assert (refusal.code, refusal.message.endswith("had it, but it is gone.")) == ("unknown_kind", True)


def in_turn(tasks, facts=FACTS, *, narrow=True, **selection):
    found = backlog.in_turn(backlog.Listed(tasks, facts), Selection(**selection), narrow=narrow)
    return "".join(each.task.name for each in found)


def test_a_task_that_is_hurried_has_one_turn_and_one_of_another_repository_none():
    urgent = task(name="u", inputs=Inputs(after=["b"]), priority=1)
    assert in_turn([A, B, urgent]) == "bua"
    assert in_turn([A, task(job(lost_at=BEFORE), name="w", repository="acme/web")], repositories=["acme/api"]) == "a"


def test_the_repository_with_less_in_flight_goes_first_and_then_the_one_that_started_longer_ago():
    tasks = [task(name="a", repository="acme/a"), task(name="b", repository="acme/b")]
    assert in_turn(tasks) == "ab"
    assert in_turn(tasks, evolve(FACTS, snapshot=Snapshot.of([("other", "acme/a", False)]))) == "ba"
    assert in_turn([*tasks, task(ended(), repository="acme/a", closures=MERGED)]) == "ba"


@pytest.mark.parametrize(
    ("facts", "narrow", "read"),
    [
        (FACTS, True, "abc"),
        (evolve(FACTS, generation=2), True, "abc"),
        (FULL, True, ""),
        (FULL, False, "abc"),
        (evolve(FACTS, holds=[Hold("Wait.", NOW, repository="acme/api")]), True, "a"),
    ],
)
def test_new_tasks_are_left_unread_where_none_of_them_could_start(facts, narrow, read):
    assert in_turn([A, B, C], facts, narrow=narrow) == read


def test_only_a_choice_of_no_job_says_when_to_look_again():
    held = [evolve(each, hold=Hold("Wait.", NOW, until=tick(n))) for n, each in enumerate([A, B], 1)]
    assert chosen(held).due_times == [tick(1), tick(1), tick(2)]
    assert (chosen([held[0], B]).due_times, chosen(held).obstructed) == ([], [])


DEEP = evolve(FACTS, config=parse_config({"worker_kinds": [{"name": "deep"}]}).unwrap())
PAUSED = Breaker(kind="deep", paused_at=BEFORE)


def test_a_trial_is_known_by_its_lease_and_has_the_terms_of_its_caller():
    listed = backlog.Listed([task()], evolve(DEEP, breakers={"deep": PAUSED}))
    case = choice.choose(listed, Selection()).job
    changes, _ = choice.take(case, listed, "d", 1, Terms(60, QUEUED, Delivery.SENDING)).unwrap()
    taken = changes.tasks["t"].dispatch("d")
    assert (taken.status, taken.deadline) == ("sending", NOW + timedelta(seconds=60))
    assert changes.breakers == {"deep": evolve(PAUSED, trial="lease")}


def test_a_job_that_is_taken_is_out_and_dated_after_the_last_start():
    ahead = task(job(at=tick(5)), name="ahead")
    taken = take_next([ahead, task()], FACTS, dispatch="d").unwrap()[0].tasks["t"].dispatch("d")
    assert (taken.status, taken.at) == ("applied", tick(6))


def test_an_empty_queue_changes_nothing():
    facts = evolve(DEEP, breakers={"deep": PAUSED}, quota=[Reading("deep", 1, NOW)])
    assert take_next([], facts, dispatch="d").unwrap() == (Changes({}, facts.breakers, facts.quota), choice.NO_JOB)


def test_an_id_is_given_once():
    assert take_next([task(job())], FACTS, dispatch="developer-0") == refused(
        "duplicate_dispatch", "'t' has a dispatch 'developer-0'; use a new id."
    )


@pytest.mark.parametrize(
    ("breaker", "others"),
    [
        (Breaker(kind="deep", suspects=(FailedAttempt("z", "developer"),)), [B]),
        (PAUSED, [task(job(status="not_sent", at=tick(-1)), name="b")]),
    ],
)
def test_where_a_kind_is_in_doubt_a_task_that_is_to_blame_comes_last(breaker, others):
    setback = Setback(role="developer", failures=1, delays=1, at=BEFORE, to_blame=True)
    to_blame = task(job(status="not_sent"), name="a", setbacks=(setback,))
    facts = evolve(DEEP, breakers={"deep": breaker})
    assert take_next([to_blame, *others], facts, dispatch="d").unwrap()[1].task == "b"


def test_changes_are_saved_with_each_cause_before_its_effects():
    was, now = Reading("deep", 5, BEFORE), Reading("deep", 0, NOW)
    after = {name: task(name=name, priority=1) for name in "ab"}
    facts = evolve(DEEP, breakers={"deep": PAUSED}, quota=[was])
    assert list(updates_of(Changes(after, {}, [now]), {"a": A, "b": B}, facts)) == [
        Update("deep", was, now),
        Update("a", A, after["a"]),
        Update("deep", PAUSED, None),
        Update("b", B, after["b"]),
    ]
