"""Every way out allows the task, and nothing smaller would."""

from datetime import timedelta
from itertools import combinations

from attrs import evolve
from hypothesis import example, given, settings
from hypothesis import strategies as st

from wipgate.policy import Snapshot, parse_config, tasks, to_wire
from wipgate.policy._explain.trial import Trial
from wipgate.policy.explain import explain_task
from wipgate.policy.readiness import Facts, Reading, assess
from wipgate.policy.tasks import Hold, Inputs, Task

from support import NOW, limits, walks

HERE = "acme/api"
NEW = tasks.admit(Task("new"), repository=HERE, now=NOW).unwrap()


def holder(number, repository, integration):
    """A lower number is older."""
    role, at = "reviewer" if integration else "developer", NOW - timedelta(hours=99 - number)
    return tasks.record(Task(f"h-{9 - number}"), role=role, repository=repository, now=at).unwrap()


def facts(holders, document, **more):
    snapshot = Snapshot.from_records(map(tasks.records, holders))
    return Facts(now=NOW, snapshot=snapshot, config=parse_config(document).unwrap(), **more)


def allowed(holders, document, gone=(), task=NEW):
    return bool(assess(task, facts([each for each in holders if each.name not in gone], document)))


def edited(document, settings):
    document = to_wire(parse_config(document).unwrap())
    for path, value in settings.items():
        place = document
        for key in path[:-1]:
            place = place.setdefault(key, {})
        place[path[-1]] = value
    return document


pairs = st.tuples(st.integers(1, 5), st.integers(1, 3))
documents = st.builds(
    lambda overall, each: limits(*overall, repositories=each),
    st.tuples(st.integers(1, 9), st.integers(1, 4)),
    st.dictionaries(st.sampled_from([HERE, "*"]), pairs),
)
places = st.sampled_from([HERE] * 4 + ["acme/web"] * 3 + [None])
factories = st.lists(st.tuples(places, st.booleans()), min_size=2, max_size=8).map(
    lambda rows: [holder(number, *row) for number, row in enumerate(rows)]
)
# The youngest task alone frees both the repository and integration.
CROSSED = [holder(0, HERE, False), holder(1, "acme/web", True), holder(2, HERE, True)]


@settings(max_examples=200)
@given(factories, documents)
@example(CROSSED, limits(9, 2, repositories={"*": (2, 3)}))
def test_each_way_past_capacity_allows_the_task_and_is_the_smallest(holders, document):
    known = facts(holders, document)
    found = explain_task(NEW, known, in_flight=reversed(holders))

    assert bool(found) == allowed(holders, document)
    assert [each.reason for each in found.obstacles] == list(found.capacity.conditions)
    if found:
        assert not found.ways_out
        return
    finish, *raising, exception = found.ways_out

    names = [each.name for each in holders]
    sets = (gone for size in range(len(names) + 1) for gone in combinations(names, size))
    assert tuple(step.subject for step in finish.steps) == next(s for s in sets if allowed(holders, document, s))

    unplaced = [each.name for each in holders if each.repository is None and document["backpressure"]["repositories"]]
    assert len(raising) == (not allowed(holders, document, unplaced))
    for way in raising:
        *forced, last = way.steps
        raised = {each.path: each.after for each in last.settings}
        assert [step.subject for step in forced] == unplaced
        assert allowed(holders, edited(document, raised), unplaced)
        assert not any("*" in path for path in raised)
        for each in last.settings:
            if each.after != each.before:
                assert not allowed(holders, edited(document, raised | {each.path: each.after - 1}), unplaced)

    assert allowed(holders, edited(document, {("backpressure", "exceptions"): [exception.steps[0].exception]}))


@settings(max_examples=400)
@given(walks.walked_tasks, st.lists(st.sampled_from(walks.DOUBTS), max_size=3))
def test_the_answer_is_that_of_start_and_every_step_is_needed(task, doubted):
    known = walks.facts(*doubted)
    found, item = explain_task(task, known), assess(task, known)

    assert bool(found) == bool(item) == (not found.obstacles)
    if started := walks.start(task, *doubted).value_or(None):
        step = started[1]
        assert found.answer == ("may_start" if step else "must_wait" if step.must_wait else "nothing_to_start")
    if not item:
        assert found.obstacles[0].reason == ("wrong_caller" if item.wrong_caller else item.reason)
        assert bool(found.ways_out) != bool(found.unresolved)

    def allows(steps):
        end = Trial(task, known, known.dependencies, known.config).after(steps)
        return end is not None and bool(assess(end.task, end.facts))

    for way in found.ways_out:
        assert allows(way.steps)
        assert not any(allows([other for other in way.steps if other is not step]) for step in way.steps)


def test_a_dependency_that_must_merge_anyway_frees_its_slot():
    holders = [holder(0, HERE, False), holder(1, HERE, False)]
    task = tasks.admit(Task("new"), repository=HERE, now=NOW, inputs=Inputs(after=("h-8",))).unwrap()
    found = explain_task(task, facts(holders, limits(2), dependencies={"h-8": holders[1]}), in_flight=holders)

    assert [each.reason for each in found.obstacles] == ["dependency_unfinished", "global_in_flight_limit"]
    assert [[(step.action, step.subject) for step in way.steps] for way in found.ways_out] == [
        [("merge_dependency", "h-8")]
    ]


def test_many_dependencies_take_no_more_trials_than_one(monkeypatch):
    def explained(count):
        ahead = {f"d-{number}": Task(f"d-{number}") for number in range(count)}
        task = tasks.admit(Task("new"), repository=HERE, now=NOW, inputs=Inputs(after=tuple(ahead))).unwrap()
        trials.clear()
        (way,) = explain_task(task, facts([], limits(), dependencies=ahead, hold=Hold("Look.", NOW))).ways_out
        merges = [("merge_dependency", name) for name in ahead]
        assert [(step.action, step.subject) for step in way.steps] == [("resume_all", None), *merges]
        return len(trials)

    trials, after = [], Trial.after
    monkeypatch.setattr(Trial, "after", lambda self, steps: trials.append(steps) or after(self, steps))
    assert explained(30) == explained(1)


def test_quota_is_asked_for_the_one_account_that_needs_least():
    kinds = [{"name": name, "window_group": name[0]} for name in ["a1", "a2", "a3", "b1", "b2", "b3"]]
    quota = [Reading(name, 0, NOW) for name in ["a1", "a2", "a3", "b1", "b3"]] + [Reading("b2", 4, NOW)]
    (way,) = explain_task(NEW, facts([], limits(worker_kinds=kinds), quota=quota)).ways_out
    assert [step.subject for step in way.steps] == ["b1", "b3"]


def test_an_obstacle_with_no_provable_step_leaves_no_way_out():
    abandoned = tasks.close(Task("first"), outcome="abandoned", now=NOW).unwrap()
    known = walks.facts({"dependencies": {"first": abandoned}, "hold": Hold("Paused.", NOW)})
    found = explain_task(walks.admitted(), known)

    assert [(each.reason, each.subjects, each.detail) for each in found.obstacles] == [
        ("operator_hold", (), "Paused."),
        ("dependency_unfinished", ("first",), "first was abandoned"),
    ]
    assert (found.ways_out, found.unresolved) == ((), found.obstacles[1:])


def test_rows_that_only_follow_from_an_earlier_one_are_left_out():
    closed = tasks.close(NEW, outcome="merged", now=NOW).unwrap()
    full = facts([holder(0, HERE, False)], limits(1))
    for task, known, reason in [
        (closed, full, "task_complete"),
        (NEW, evolve(full, config=None), "configuration_unreadable"),
        (tasks.register(Task("new"), now=NOW).unwrap(), full, "task_not_admitted"),
    ]:
        found = explain_task(task, known)
        assert ([each.reason for each in found.obstacles], found.ways_out) == ([reason], ())
