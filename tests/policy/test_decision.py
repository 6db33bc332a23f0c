import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wipgate.adapters import testing
from wipgate.policy import Decision, Snapshot, decide_capacity, from_wire, parse_config, to_wire
from wipgate.policy._capacity import Counts, Tally, counted

from support import NOW, limits
from support.naive import naive_decision, shown_names

REPOSITORIES = ["acme/api", "acme/web", "acme/ops"]
TASKS = [*"abcdefg", "Z", "é" * 170, "é" * 171, "x" * 1022, "x" * 1023, "\U0001f600" * 86]
tasks = st.sampled_from(TASKS)
repositories = st.sampled_from(REPOSITORIES)
flights = testing.snapshots(tasks=TASKS, repositories=REPOSITORIES).map(
    lambda snapshot: {task: tuple(facts) for task, *facts in to_wire(snapshot)}
)
configs = testing.limits(repositories=REPOSITORIES).map(to_wire)


def snapshot_of(in_flight):
    return Snapshot.of((task, *facts) for task, facts in in_flight.items())


def decide(in_flight, config, task="new", repository="acme/api", now=NOW):
    backpressure = parse_config(config).unwrap().backpressure
    return decide_capacity(snapshot_of(in_flight), backpressure, task=task, repository=repository, now=now)


def excepting(config, task, until=NOW + timedelta(hours=1)):
    exceptions = [{"task": task, "until": until.isoformat(), "reason": "Outage."}]
    return config | {"backpressure": config["backpressure"] | {"exceptions": exceptions}}


def test_the_wire_form_of_a_wait():
    in_flight = {"t-4": ("Acme/API", False), "t-1": ("acme/api", False), "t-2": ("acme/web", False)}
    assert to_wire(decide(in_flight, limits(6, 2, repositories={"acme/api": (2, 1)}))) == {
        "schema_version": 1,
        "allowed": False,
        "reason": "repository_in_flight_limit",
        "conditions": ["repository_in_flight_limit"],
        "counts": {
            "global": {"in_flight": 3, "integration": 0},
            "repository": {"in_flight": 2, "integration": 0},
            "unverified_repositories": 0,
        },
        "limits": {"global": {"in_flight": 6, "integration": 2}, "repository": {"in_flight": 2, "integration": 1}},
        "blocking_tasks": {"total": 2, "items": ["t-1", "t-4"], "omitted": 0},
        "exception": None,
        "authorizes_progression": False,
    }


# Letters are tasks, and capitals are in integration. Then: here, elsewhere, in an unknown repository.
@pytest.mark.parametrize(
    ("overall", "own", "tasks", "conditions", "blocking"),
    [
        ((4, 2), (3, 2), ("Ab", "c", ""), [], ""),
        ((3, 9), None, ("a", "B", "c"), ["global_in_flight"], "Bac"),
        ((9, 2), None, ("Ab", "c", "D"), ["global_integration"], "AD"),
        ((9, 9), (9, 9), ("a", "b", "Cd"), ["repository_scope"], "Cd"),
        ((9, 9), (2, 9), ("Ab", "C", ""), ["repository_in_flight"], "Ab"),
        ((9, 9), (9, 1), ("Ab", "C", ""), ["repository_integration"], "A"),
        ((9, 9), (2, 1), ("Ab", "C", ""), ["repository_in_flight", "repository_integration"], "Ab"),
        ((9, 9), (9, 1), ("Ab", "C", "d"), ["repository_scope", "repository_integration"], "Ad"),
        ((9, 2), (2, 9), ("Ab", "Cd", ""), ["global_integration", "repository_in_flight"], "ACb"),
        ((9, 2), (9, 1), ("Ab", "Cd", ""), ["global_integration", "repository_integration"], "AC"),
        (
            (9, 1),
            (1, 9),
            ("Ab", "Cd", "Ef"),
            ["global_integration", "repository_scope", "repository_in_flight"],
            "ACEbf",
        ),
        ((1, 1), (1, 9), ("Ab", "cd", ""), ["global_in_flight", "global_integration", "repository_in_flight"], "Abcd"),
    ],
)
def test_the_blocking_tasks_are_the_union_over_the_conditions(overall, own, tasks, conditions, blocking):
    places = zip(["acme/api", "acme/web", None], tasks, strict=True)
    in_flight = {task: (repository, task.isupper()) for repository, names in places for task in names}
    decision = decide(in_flight, limits(*overall, repositories={"acme/api": own} if own else {}))
    assert [each.rpartition("_")[0] for each in decision.conditions] == conditions
    assert to_wire(decision.blocking_tasks) == {
        "total": len(blocking),
        "items": list(blocking[:3]),
        "omitted": len(blocking[3:]),
    }


@pytest.mark.parametrize(("letter", "most"), [("x", 1022), ("é", 170), ("\U0001f600", 85)])
def test_a_name_over_1024_bytes_of_json_is_counted_but_not_shown(letter, most):
    decision = decide(dict.fromkeys([letter * most, letter * (most + 1)], ("acme/api", False)), limits(1))
    assert to_wire(decision.blocking_tasks) == {"total": 2, "items": [letter * most], "omitted": 1}


def test_a_task_in_flight_needs_no_repository():
    decision = decide({"a": (None, False)}, limits(1, repositories={"*": (1, 1)}), "a", None)
    assert (decision.allowed, decision.reason, decision.limits.repository) == (True, "drain_existing_task", None)
    assert to_wire(decision.counts.global_) == {"in_flight": 1, "integration": 0}


@given(flights, configs, tasks, repositories)
def test_it_agrees_with_the_naive_rule(in_flight, config, task, repository):
    allowed, conditions, blocking = naive_decision(in_flight, config, task, repository)
    decision = decide(in_flight, config, task, repository)
    assert (bool(decision), list(decision.conditions)) == (allowed, conditions)
    free = "drain_existing_task" if task in in_flight else "capacity_available"
    assert decision.reason == [*conditions, free][0]
    assert decision.blocking_tasks.total == len(blocking)
    assert list(decision.blocking_tasks.items) == shown_names(blocking)
    assert decision.blocking_tasks.total == len(decision.blocking_tasks.items) + decision.blocking_tasks.omitted


@given(flights, configs, repositories)
def test_a_started_task_is_always_allowed(in_flight, config, repository):
    decision = decide(in_flight | {"new": (repository, False)}, config, repository=repository)
    assert (decision.allowed, decision.reason, decision.conditions) == (True, "drain_existing_task", ())
    assert decision.counts.repository is decision.counts.unverified_repositories is None


@given(flights, configs, st.data())
def test_raising_a_limit_never_turns_a_yes_into_a_no(in_flight, config, data):
    before = decide(in_flight, config)
    block = config["backpressure"]
    limit = data.draw(st.sampled_from([block["global"], *block["repositories"].values()]))
    limit[data.draw(st.sampled_from(["in_flight", "integration"]))] += data.draw(st.integers(1, 3))
    after = decide(in_flight, config)
    assert after.allowed >= before.allowed
    assert set(after.conditions) <= set(before.conditions)


@given(flights, configs, tasks)
def test_an_exception_changes_only_its_own_tasks_decision(in_flight, config, other):
    assert decide(in_flight, excepting(config, "new"), other) == decide(in_flight, config, other)
    plain, excepted = decide(in_flight, config), decide(in_flight, excepting(config, "new"))
    assert excepted.allowed
    assert (excepted.conditions, excepted.blocking_tasks) == (plain.conditions, plain.blocking_tasks)
    assert excepted.reason == ("capacity_available" if plain else "explicit_capacity_exception")
    assert (excepted.exception is None) == plain.allowed


def test_an_exception_ends_at_its_instant_and_is_still_shown():
    decision = decide({"a": ("acme/api", False)}, excepting(limits(1), "new", until=NOW))
    assert (decision.allowed, decision.reason) == (False, "global_in_flight_limit")
    assert to_wire(decision.exception) == {"until": NOW.isoformat(), "reason": "Outage.", "active": False}


@given(flights, configs, tasks, st.booleans())
def test_the_result_is_bounded_and_round_trips(in_flight, config, task, crowded):
    crowd = {f"{index:03}" + "y" * 1019: ("acme/api", True) for index in range(50 * crowded)}
    decision = decide(in_flight | crowd, excepting(config, task), task)
    text = json.dumps(to_wire(decision))
    assert len(text) < 4096
    assert from_wire(json.loads(text), Decision).unwrap() == decision


@given(flights, configs, tasks, repositories)
def test_a_snapshot_with_one_more_task_equals_one_built_with_it(in_flight, config, task, repository):
    before = snapshot_of(in_flight)
    grown, built = before.with_started(task, repository=repository), {task: (repository, False)} | in_flight
    backpressure = parse_config(config).unwrap().backpressure
    assert decide_capacity(grown, backpressure, task="new", repository="acme/api", now=NOW) == decide(built, config)
    assert grown == snapshot_of(built)
    assert before == snapshot_of(in_flight) == from_wire(to_wire(before), Snapshot).unwrap()


def test_a_task_given_twice_counts_once_and_its_repository_is_never_guessed():
    snapshot = Snapshot.of([("a", "acme/api", True), ("a", "acme/web", False)])
    assert snapshot == Snapshot.of([("a", None, True)]) == Snapshot.of([("a", None, False), ("a", None, True)])
    assert to_wire([snapshot.counts(), snapshot.counts("Acme/Api")]) == [
        {"in_flight": 1, "integration": 1},
        {"in_flight": 0, "integration": 0},
    ]


def test_without_backpressure_nothing_is_limited():
    decision = decide({"a": ("acme/api", True)}, {})
    assert (decision.allowed, decision.reason, decision.limits.global_) == (True, "capacity_available", None)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"now": datetime.fromisoformat("2027-01-05T12:00")}, "time zone"),
        ({"repository": "acme/api "}, "owner/name"),
        ({"repository": None}, "repository is needed"),
    ],
)
def test_a_callers_own_mistake_raises(mistake, words):
    with pytest.raises(ValueError, match=words):
        decide({}, limits(), **mistake)


@pytest.mark.parametrize("damage", [{"allowed": 1}, {"reason": "because"}, {"counts": []}, {"conditions": None}])
def test_a_wire_form_of_the_wrong_shape_is_refused(damage):
    assert from_wire(to_wire(decide({}, limits())) | damage, Decision).failure().code == "invalid_wire_form"


@pytest.mark.parametrize(
    ("hours", "answer"), [(1, (True, "explicit_capacity_exception")), (-1, (False, "global_in_flight_limit"))]
)
def test_an_exception_is_the_reason_only_while_it_lasts(hours, answer):
    decision = decide({"a": ("acme/api", False)}, excepting(limits(1, 1), "new", NOW + timedelta(hours=hours)))
    assert (decision.allowed, decision.reason) == answer


def test_a_snapshot_from_counts_sums_them_and_takes_only_the_names_from_the_first_tasks():
    counts = [("acme/api", 5, 2), ("acme/web", 4, 1)]
    first = Snapshot.of([("a", "acme/api", True), ("b", "acme/ops", False)])
    bare, named = counted(counts, {}), counted(counts, {}, first)
    assert (bare._overall, bare._tally("acme/api")) == (Tally(Counts(9, 3), (), ()), Tally(Counts(5, 2), (), ()))
    assert (named._overall, named._tally("acme/api"), named.counts("acme/ops")) == (
        Tally(Counts(9, 3), ("a", "b"), ("a",)),
        Tally(Counts(5, 2), ("a",), ("a",)),
        Counts(0, 0),
    )


def test_a_started_task_adds_to_its_own_repository():
    snapshot = Snapshot.of([("a", "acme/api", True)]).with_started("b", repository="acme/api")
    assert snapshot.counts("acme/api") == Counts(2, 1)
