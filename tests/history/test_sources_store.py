"""History from a store that the real gate and pools have written."""

import random
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters import Gate, InputError, MustWait, Pools
from wipgate.adapters._store.location import open_store
from wipgate.adapters.history import from_store
from wipgate.adapters.testing import Clock
from wipgate.policy import parse_config
from wipgate.policy._pools.outcomes import RunOutcome
from wipgate.policy.history import replay

from support import limits

BEGAN = datetime(2024, 3, 1, tzinfo=UTC)
REPOSITORIES = ["acme/api", "acme/web"]


@pytest.fixture
def clock():
    return Clock(BEGAN)


@pytest.fixture
def gate(store, clock):
    with Gate.open(store, clock=clock) as gate:
        gate.configure(limits(5, 5))
        yield gate


@pytest.fixture
def pools(store, clock, gate):
    with Pools.open(store, clock=clock) as pools:
        yield pools


@pytest.fixture
def at(gate, clock):
    def move(hour):
        clock.now = BEGAN + timedelta(hours=hour)
        return gate

    return move


def hours(*times):
    return tuple(time and round((time - BEGAN) / timedelta(hours=1)) for time in times)


def spans(store):
    return [
        (each.task, *hours(each.admitted_at, each.started_at, each.integration_at, each.closed_at), each.gated)
        for each in from_store(store).tasks
    ]


def send(gate, task, status="applied", **request):
    gate.settle(gate.start(task, **request).dispatch, status)


def execute(store, *statements):
    with closing(open_store(store, None)) as opened, opened.write() as transaction:
        for sql in statements:
            transaction.execute(sql)


def test_every_life_of_a_task_and_every_revision(store, at):
    at(1).admit("t", repository="acme/api")
    send(at(2), "t", "not_sent")
    send(at(3), "t")
    send(at(4), "t", role="reviewer")
    at(5).close_task("t", outcome="merged")
    at(6).admit("t", again=True)
    send(at(7), "t")
    at(8).configure(limits(9, 9))
    at(9).admit("waits", repository="acme/api")
    at(9).register("later")
    assert spans(store) == [
        ("t", 1, 3, 4, 5, True),
        ("t", 6, 7, None, None, True),
        ("waits", 9, None, None, None, True),
    ]
    history = from_store()
    assert [(*hours(since), each.backpressure.global_.in_flight) for since, each in history.configs] == [(0, 5), (8, 9)]
    assert [each.name for each in history.unusable] == ["later"]


def test_a_closed_task_ends_when_it_stops_counting(store, at):
    send(at(1), "enrolled", repository="acme/api")
    at(1).start("unsettled", repository="acme/api")
    enrollment = at(2).enroll("enrolled")
    for task in ("enrolled", "unsettled"):
        at(3).close_task(task, outcome="merged")
    assert [span[4] for span in spans(store)] == [None, None]
    at(4).resolve(enrollment)
    assert [span[4] for span in spans(store)] == [4, None]


def test_work_that_passed_no_gate(store, at):
    at(1).admit("enrolled", repository="acme/api")
    at(2).enroll("enrolled")
    at(3).record("recorded", role="developer")
    at(4).close_task("recorded", outcome="merged")
    at(6).record("recorded", role="developer", fix_round=1)
    assert spans(store) == [
        ("enrolled", 1, 2, None, None, False),
        ("recorded", None, 3, None, 4, False),
        ("recorded", None, 6, 6, None, False),
    ]


def test_an_earlier_life_keeps_its_repository(store, at):
    send(at(1), "t", repository="acme/api")
    at(2).close_task("t", outcome="abandoned")
    at(3).admit("t", repository="acme/web", again=True)
    assert [each.repository for each in from_store(store).tasks] == ["acme/api", "acme/web"]


def test_runs_that_ended_gave_up_and_died(store, at, pools):
    with pools.slot("ci", repository="acme/api", lane="main"):
        at(1)
        with pytest.raises(MustWait), pools.slot("ci", repository="acme/web", timeout=0):
            pass
        at(2)
    pools.slot("ci", repository="acme/api")._join().lease.release()
    runs = from_store(store).runs
    found = [(each.run.lane, *hours(each.arrived_at, each.started_at, each.ended_at)) for each in runs]
    assert found == [("main", 0, 0, 2), (None, 1, None, 1), (None, 2, 2, None)]


def test_a_damaged_record_is_named_and_the_rest_is_read(store, at, pools):
    for task in ("bad", "good"):
        send(at(1), task, repository="acme/api")
        with pools.slot("ci", repository="acme/api"):
            pass
    at(2).configure(limits(9, 9))
    execute(
        store,
        "UPDATE tasks SET record = '{' WHERE name = 'bad'",
        "UPDATE runs SET ended_at = 'noon' WHERE number = 1",
        "UPDATE revisions SET document = '[' WHERE number = 1",
    )
    history = from_store(store)
    assert [each.name for each in history.unusable] == ["configuration revision 1", "bad", "r-1"]
    assert (len(history.tasks), len(history.runs), len(history.configs)) == (1, 1, 1)


def test_an_empty_store_is_refused(store, gate):
    with pytest.raises(InputError, match="There is no history"):
        from_store(store)


def test_a_missing_store_is_not_created_and_a_damaged_one_is_refused(folder):
    with pytest.raises(InputError, match="Check its name and WIPGATE_STORE"):
        from_store(folder)
    assert not folder.exists()
    with Gate.open(folder) as gate:
        gate.configure(limits())
    for file in folder.glob("*.sqlite*"):
        file.write_bytes(b"no database" * 1000)
    with pytest.raises(InputError, match="damaged"):
        from_store(folder)


class Walk:
    """Random use of the gate and the pools. What they refuse changes nothing."""

    def __init__(self, seed, gate, pools):
        self.random, self.gate, self.pools = random.Random(seed), gate, pools
        self.tasks, self.unsettled, self.enrollments, self.tickets = ["t-0"], [], [], []
        self.granted = self.refused = 0

    def step(self):
        task = self.random.choice(self.tasks[-6:])
        moves = [self.start] * 5 + [self.close] * 4 + [self.settle] * 4 + [self.arrive, self.leave, self.resolve] * 2
        with suppress(InputError):
            self.random.choice([*moves, self.admit, self.admit, self.review, self.review, self.bypass])(task)

    def admit(self, task):
        if self.random.random() < 0.3:
            self.gate.admit(task, again=True)
        else:
            self.tasks.append(f"t-{len(self.tasks)}")
            self.gate.admit(self.tasks[-1], repository=self.random.choice(REPOSITORIES))

    def start(self, task, **request):
        step = self.gate.start(task, **request)
        self.refused += step.must_wait
        if step:
            self.granted += 1
            self.unsettled.append(step.dispatch)

    def review(self, task):
        self.start(task, role="reviewer")

    def settle(self, _):
        if self.unsettled:
            self.gate.settle(self.take(self.unsettled), self.random.choice(["applied"] * 3 + ["not_sent"]))

    def close(self, task):
        if holders := sorted(each.task for each in self.gate.status().tasks.holders):
            task = self.random.choice([*holders, task])
        self.gate.close_task(task, outcome="merged")

    def bypass(self, task):
        if self.random.random() < 0.5:
            self.enrollments.append(self.gate.enroll(task))
        else:
            self.gate.record(task, role=self.random.choice(["developer", "tester"]))

    def resolve(self, _):
        if self.enrollments:
            self.gate.resolve(self.take(self.enrollments))

    def arrive(self, _):
        choose = self.random.choice
        run = {"repository": choose(REPOSITORIES), "lane": choose([None, "main"]), "weight": choose([1, 1, 2])}
        # A ticket waits in the queue without blocking this thread.
        self.tickets.append(self.pools.slot("gpu", **run)._join())

    def leave(self, _):
        if self.tickets:
            self.take(self.tickets).leave(RunOutcome.SUCCEEDED)

    def take(self, items):
        return items.pop(self.random.randrange(len(items)))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.long
def test_replay_under_the_limits_in_force_delays_no_start_and_moves_no_run(store, gate, pools, clock, seed):
    sizes = {"gpu": {"global": 3, "per_repository": 2}}
    config = limits(2 + seed % 2, 1 + seed // 4, repositories={"acme/api": (1 + seed // 2 % 2, 1)}, pools=sizes)
    gate.configure(config)
    walk = Walk(seed, gate, pools)
    for _ in range(400):
        clock.advance(minutes=walk.random.randint(1, 90))
        walk.step()
        if not walk.granted:
            clock.advance(minutes=1)
            walk.start("t-0", repository="acme/web")
    history = from_store(store)
    while walk.tickets:
        walk.leave(None)

    assert (walk.granted > 5, walk.refused > 0, history.unusable) == (True, True, ())
    counted = {each.task: each.integration for each in gate.status().tasks.holders}
    assert {s.task: bool(s.integration_at) for s in history.tasks if s.started_at and not s.closed_at} == counted
    assert any(each.started_at and each.started_at > each.arrived_at for each in history.runs)
    same = replay(history, parse_config(config).unwrap())
    assert (same.tasks.delayed, same.pools["gpu"].delayed, same.pools["gpu"].hastened) == (0, 0, 0)
    tighter = replay(history, parse_config(limits(1, 1, pools={"gpu": {"global": 2}})).unwrap())
    assert (tighter.tasks.delayed > 0, tighter.pools["gpu"].delayed > 0) == (True, True)
