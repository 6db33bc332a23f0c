"""An estimate and its range, on histories so small that each figure can be worked out by hand. Times are in seconds."""

import pytest

from wipgate.policy import parse_config
from wipgate.policy._config import PoolLimit
from wipgate.policy._history import estimate
from wipgate.policy._history.estimate import Estimate, Likely, _estimate, _queued, _shifts, try_runs, try_tasks
from wipgate.policy._history.history import History
from wipgate.policy._history.intervals import DAY, NEVER, SECOND, Interval, ticks
from wipgate.policy._history.knee import Fit, Stage
from wipgate.policy._history.proposals import Queue
from wipgate.policy._history.timed import TimedRun, TimedTask
from wipgate.policy._pools import Run

from support import NOW, limits

UNTIL = ticks(NOW)


def at(seconds):
    """The history is one day long."""
    return NEVER if seconds is None else UNTIL - DAY + seconds * SECOND


def task(admitted, started, closed, repository=None, integration=None):
    return TimedTask(at(started), at(admitted), at(integration), at(closed), "t", repository, True)


def run(arrived, started, ended):
    return TimedRun(Run(f"{arrived}-{ended}", "ci", "acme/api"), at(arrived), at(started), at(ended))


def lasting(seconds, count=4):
    """So many tasks that start at once, by their places."""
    return dict.fromkeys(range(count), task(0, 0, seconds))


class Replays:
    """What each end of the knee's interval gives. It notes which work it was asked for."""

    def __init__(self, **by_choice):
        self.by_choice, self.asked = by_choice, []

    def __call__(self, places, others, choice):
        self.asked.append((list(places), list(others)))
        return self.by_choice[choice]


@pytest.fixture
def stretches_of_two(monkeypatch):
    monkeypatch.setattr(estimate, "STRETCH", 2)


def test_four_ends_leave_a_factor_of_two_to_chance():
    assert _estimate([*lasting(10).values()], lasting(10), Replays(), UNTIL, False) == Estimate(
        throughput_per_day=Likely(4, 2, 8),
        median_seconds=Likely(10, 5, 20),
        median_lead_seconds=Likely(10, 5, 20),
        uses_knee=False,
    )


def test_a_queue_that_is_served_faster_has_shorter_waits():
    recorded = [task(2 * each, 2 * each, 2 * each + 10) for each in range(4)]
    in_turn = {each: task(2 * each, 10 * each, 10 * each + 10) for each in range(4)}
    # The waits are 0, 8, 16 and 24. At twice the rate they are 0, 6, 12 and 18, and at half 0, 9, 18 and 27.
    assert _estimate(recorded, in_turn, Replays(), UNTIL, False).median_lead_seconds == Likely(
        12 + 10, 9 + 5, 13.5 + 20
    )


def test_a_median_time_of_nothing_stretches_no_lead_time():
    work = [task(0, 0, 0), task(0, 0, 0), task(0, 10, 10), task(0, 0, 4)]
    assert _estimate(work, dict(enumerate(work)), Replays(), UNTIL, False).median_lead_seconds == Likely(2, 2, 2)


def test_a_wait_counts_from_the_last_arrival_that_the_limits_did_not_move():
    recorded = [task(0, 0, 9), task(1, 1, 9), task(20, 22, 29), task(23, 23, 29), task(40, 45, 49), task(41, 41, 49)]
    replayed = [task(0, 2, 9), task(1, 9, 12), task(20, 20, 25), task(23, 25, 29), task(40, 45, 49), task(41, 49, None)]
    found = _queued([each.passage for each in recorded], dict(enumerate(replayed)), UNTIL)
    assert [[time / SECOND for time in each] for each in found] == [
        [2, 0, 7],
        [8, 1, 3],
        [0, 0, 5],
        [2, 3, 4],
        [5, 0, 4],
    ]


@pytest.mark.usefixtures("stretches_of_two")
def test_a_history_of_two_stretches_is_replayed_whole_at_each_end_of_the_knees_interval():
    replays = Replays(low=lasting(20), high=lasting(4))
    found = _estimate([*lasting(10).values()], lasting(10), replays, UNTIL, True)
    assert (found.median_seconds, found.uses_knee) == (Likely(10, 2, 40), True)
    assert replays.asked == [([0, 1, 2, 3], [])] * 2


@pytest.mark.usefixtures("stretches_of_two")
def test_a_longer_history_takes_its_range_from_one_stretch():
    replays = Replays(best=lasting(10, 2), low=lasting(40, 2), high=lasting(5, 2))
    found = _estimate([*lasting(10, 5).values()], lasting(10), replays, UNTIL, True)
    assert (found.throughput_per_day, found.median_seconds) == (Likely(4, 0.5, 16), Likely(10, 2.5, 80))
    assert replays.asked == [([0, 1], [2, 3, 4])] * 3


@pytest.mark.usefixtures("stretches_of_two")
@pytest.mark.parametrize(
    ("recorded", "places", "others"),
    [
        ([(0, 10), (5, 11), (10, 40), (20, 60), (59, 61), (60, 62), (70, 900)], [2, 3], [1, 4]),
        ([(0, 50), (1, 20), (30, 31), (60, 61)], [0, 1], [2]),
        ([(0, 5), (1, 2), (10, 40), (20, NEVER), (50, 51), (60, 61)], [2, 3], []),
        ([(0, NEVER)] * 4, [0, 1], []),
    ],
)
def test_the_slowest_whole_stretch_is_replayed_beside_the_work_that_it_met(recorded, places, others):
    replays = Replays(best={})
    assert _shifts(replays, [Interval(*each) for each in recorded]) == []
    assert replays.asked == [(places, others)]


@pytest.mark.usefixtures("stretches_of_two")
def test_only_work_that_took_time_and_ended_tells_how_the_knee_shifts_the_figures():
    best = dict(enumerate([task(0, 0, 10), task(0, 10, 20), task(0, 5, 5), task(0, 20, None)]))
    replays = Replays(best=best, low=lasting(40, 2), high=lasting(5, 2))
    assert _shifts(replays, [Interval(0, 1)] * 2) == [(0.5, 4), (4, 0.5)]


def test_each_bottleneck_paces_its_own_repositorys_tasks_and_no_others():
    whole = [task(0, 0, 100, "acme/whole"), task(0, 0, 200, "acme/whole")]
    staged = [task(1000, 1000, 1100, "acme/staged", 1050), task(1000, 1000, 1200, "acme/staged", 1100)]
    free = [task(2000, 2000, 2100, "acme/free"), task(2000, 2000, 2200, "acme/free")]
    narrow, wide = Fit(*[Stage(SECOND, 1)] * 4), Fit(*[Stage(SECOND)] * 4)
    queues = [
        Queue("acme/whole", whole, (narrow,)),
        Queue("acme/staged", staged, (narrow, wide)),
        Queue(None, free, ()),
    ]
    one_at_a_time = parse_config(limits(1, 1)).unwrap().backpressure
    replayed, found = try_tasks(History.of(until=NOW), [*whole, *staged, *free], queues, one_at_a_time)
    assert [each.closed for each in replayed.started.values()] == [*map(at, (100, 200, 1100, 1250, 2100, 2300))]
    assert (found.throughput_per_day.value, found.uses_knee) == (6, True)


def test_past_a_pools_knee_runs_that_take_turns_last_as_long_as_one_alone():
    waves = [(1000 * wave, count) for wave in range(8) for count in range(1, 7)]
    runs = [run(start, start, start + 10 * count + start // 1000 % 2) for start, count in waves]
    replayed, found = try_runs(runs, PoolLimit(1), UNTIL)
    assert {round((each.ended - each.started) / SECOND, -1) for each in replayed.started.values()} == {10}
    assert found.uses_knee is True


def test_with_no_knee_a_run_keeps_its_length_and_an_open_one_stays_open():
    replayed, found = try_runs([run(0, 0, 10), run(0, 0, 30), run(50, 50, None)], PoolLimit(1), UNTIL)
    assert [each.ended for each in replayed.started.values()] == [at(10), at(40), NEVER]
    assert found.uses_knee is False
