"""The rule of the queue against a naive model, which knows only the manual's four rules."""

from datetime import timedelta
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wipgate.policy import Snapshot, parse_config
from wipgate.policy import tasks as rules
from wipgate.policy._queue import parse_result
from wipgate.policy._tasks import BoundFile
from wipgate.policy.queue import Selection, queue_order, take_next
from wipgate.policy.readiness import Facts, start

from support import NOW, limits

REPOSITORIES = ["acme/a", "acme/b", "acme/c"]
# The jobs that a task has done, by its step, and the role that is next.
ROLES = ["developer", "reviewer", "release"]
STEPS = {"new": 0, "implement": 0, "running": 0, "merged": 0, "abandoned": 0, "verify": 1, "release": 2}
STARTABLE = ["release", "verify", "implement", "new"]


class Row(NamedTuple):
    repository: str
    step: str
    priority: int
    lane: str | None
    held: bool
    after: frozenset[int]


rows = st.builds(
    Row,
    st.sampled_from(REPOSITORIES),
    st.sampled_from(["new"] * 6 + list(STEPS)),
    st.integers(-1, 1),
    st.sampled_from([None, None, "schema"]),
    st.sampled_from([False] * 5 + [True]),
    st.just(frozenset()) | st.frozensets(st.integers(0, 7), max_size=2),
)


@st.composite
def worlds(draw):
    """The tasks in the order of their admission, the order of their starts, and the limits overall and for each."""
    drawn = draw(st.lists(rows, min_size=3, max_size=8))
    world = [row._replace(after={n for n in row.after if n < len(drawn)} - {own}) for own, row in enumerate(drawn)]
    started = draw(st.permutations([n for n, row in enumerate(world) if row.step != "new"]))
    return world, started, draw(st.integers(1, 8)), draw(st.integers(1, 3))


def flying(world, repository=None):
    return [r for r in world if r.step not in ("new", "merged", "abandoned") and repository in (None, r.repository)]


def can_start(world, row, overall, each):
    if row.step not in STARTABLE or row.held or any(world[n].step != "merged" for n in row.after):
        return False
    beside = flying(world, row.repository)
    has_room = len(flying(world)) < overall and len(beside) < each
    return row.step != "new" or (has_room and not (row.lane and row.lane in [r.lane for r in beside]))


def urgency(world, number, seen=()):
    later = [n for n, r in enumerate(world) if number in r.after and r.step not in ("merged", "abandoned")]
    return max([world[number].priority, *(urgency(world, n, (*seen, n)) for n in later if n not in seen)])


def rank(world, started, number):
    row = world[number]
    if row.step != "new":
        return STARTABLE.index(row.step), started.index(number)
    last = max((turn for turn, n in enumerate(started) if world[n].repository == row.repository), default=-1)
    return len(STARTABLE), -urgency(world, number), len(flying(world, row.repository)), last, number


def name(number):
    """Not in the order of admission."""
    return f"t{number * 5 % 8}"


def record(number, row, turn):
    admitted, now = NOW - timedelta(days=2, minutes=-number), NOW - timedelta(days=1, minutes=-turn)
    inputs = rules.Inputs(profile=rules.Profile.BOUNDED)
    task = rules.admit(rules.Task(name(number)), repository=row.repository, now=admitted, inputs=inputs).unwrap()
    free = Facts(now=now, snapshot=Snapshot.of(), config=parse_config({"schema_version": 9}).unwrap())
    for role in ROLES[: STEPS[row.step] or row.step != "new"]:
        task = start(task, free, dispatch=role).unwrap()[0]
        if row.step == "implement":
            task = rules.give_up(task, role, now=now).unwrap()
        elif STEPS[row.step]:
            task = rules.report(task, role, BoundFile("", "0"), verdict="pass", now=now).unwrap()
        else:
            task = rules.settle(task, role, "applied", now=now).unwrap()
    inputs = rules.Inputs(profile=rules.Profile.BOUNDED, after=sorted(map(name, row.after)))
    task = rules.admit(task, repository=None, now=now, inputs=inputs, again=True).unwrap()
    task = rules.arrange(task, priority=row.priority, lane=row.lane).unwrap()
    if row.step in ("merged", "abandoned"):
        task = rules.close(task, outcome=row.step, now=now).unwrap()
    return rules.hold(task, reason="Not yet.", now=now).unwrap() if row.held else task


@settings(max_examples=100)
@given(worlds(), st.sets(st.sampled_from(REPOSITORIES), max_size=2))
def test_it_takes_what_the_model_takes_and_leaves_no_room_idle(drawn, wanted):
    world, started, overall, each = list(drawn[0]), list(drawn[1]), *drawn[2:]
    tasks = [record(n, row, started.index(n) if n in started else 0) for n, row in enumerate(world)]
    config = parse_config(limits(overall, 99, repositories=dict.fromkeys(REPOSITORIES, (each, 99)))).unwrap()
    selection = Selection(repositories=sorted(wanted))
    for turn in range(len(world) + 1):
        in_flight = [(name(n), row.repository, False) for n, row in enumerate(world) if flying([row])]
        facts = Facts(now=NOW + timedelta(seconds=turn), snapshot=Snapshot.of(in_flight), config=config)
        mine = [
            n for n, row in enumerate(world) if row.step in STARTABLE and row.repository in (wanted or REPOSITORIES)
        ]
        mine.sort(key=lambda n: rank(world, started, n))
        first = next((n for n in mine if can_start(world, world[n], overall, each)), None)
        changes, step = take_next(tasks, facts, dispatch=f"next-{turn}", selection=selection).unwrap()
        order = queue_order(tasks, facts, selection=selection)
        assert (sorted(job.task for job in order.jobs), order.total) == (sorted(map(name, mine)), len(mine))
        if first is None:
            assert (changes.tasks, bool(step), step.task) == ({}, False, name(mine[0]) if mine else "")
            assert all(job.reason for job in order.jobs)
            return
        assert (bool(step), step.task, step.role) == (True, name(first), ROLES[STEPS[world[first].step]])
        assert next(job.task for job in order.jobs if job.reason is None) == step.task
        started += [first] * (first not in started)
        tasks[first], world[first] = changes.tasks[step.task], world[first]._replace(step="running")
    pytest.fail("It took more jobs than there are.")


@pytest.mark.parametrize("document", [[], {"verdcit": "blocking"}, {"verdict": "PASS"}, {"report": "\udcff"}])
def test_a_result_that_is_in_doubt_is_refused(document):
    assert parse_result(document).failure().code == "invalid_result"
