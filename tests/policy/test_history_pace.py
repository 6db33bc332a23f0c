"""Durations that follow the count. With a knee of one, work takes its need times the count that it meets."""

from wipgate.policy._history.intervals import NEVER, Interval
from wipgate.policy._history.knee import Stage
from wipgate.policy._history.pace import Pace, StagedPace, WholePace
from wipgate.policy._history.timed import TimedTask

ONE, TWO, UNTIL = Stage(70, 1), Stage(70, 2), 1000
# The second began first, and alone. The first met a count of two, so they needed 300 and 100.
CROWDED = {0: Interval(50, 650), 1: Interval(0, 100)}


def task(started, integration, closed):
    return TimedTask(started, 0, integration, closed, "t", None, True)


def test_the_recorded_stretch_is_taken_out_and_that_of_the_replay_put_in():
    pace = Pace(CROWDED, ONE, UNTIL)
    assert [pace.enter(0, 0), pace.enter(1, 10), pace.enter(1, 20, weight=2)] == [300, 210, 420]
    assert [pace.enter(1, 210), pace.enter(1, 610)] == [610, 710]


def test_below_the_knee_nothing_is_stretched():
    pace = Pace(CROWDED, TWO, UNTIL)
    assert [pace.enter(0, 0), pace.enter(1, 0), pace.enter(1, 0)] == [600, 100, 150]


def test_work_with_no_recorded_end_needs_the_usual_time_or_what_it_has_had():
    recorded = CROWDED | {2: Interval(700, NEVER), 3: Interval(900, NEVER)}
    assert [Pace(recorded, ONE, UNTIL).enter(key, 0) for key in (1, 2, 3, 99)] == [100, 301, 200, 200]
    assert Pace({0: Interval(990, NEVER)}, ONE, UNTIL).enter(0, 0) == ONE.time


def test_work_that_took_no_time_takes_a_tick():
    assert Pace({0: Interval(5, 5)}, ONE, UNTIL).enter(0, 9) == 10


def test_under_one_knee_integration_begins_after_the_same_share_of_the_time():
    tasks = {0: task(0, NEVER, 400), 1: task(100, 167, 300), 2: task(500, 501, 501)}
    pace = WholePace(tasks, ONE, UNTIL)
    assert [pace.start(1, 10), pace.start(0, 200), pace.start(2, 600)] == [
        task(10, 43, 110),
        task(200, NEVER, 600),
        task(600, 601, 601),
    ]


def test_each_stage_has_its_own_knee_and_a_task_may_end_before_the_second():
    tasks = {0: task(0, 100, 400), 1: task(0, NEVER, 60), 2: task(120, 200, 300), 3: task(500, 600, 600)}
    pace = StagedPace(tasks, [TWO, ONE], UNTIL)
    assert [pace.start(key, 1000) for key in (0, 1, 2)] == [
        task(1000, 1100, NEVER),
        task(1000, NEVER, 1060),
        task(1000, 1120, NEVER),
    ]
    assert pace.integrate(2, task(0, 2000, NEVER)) == task(0, 2000, 2050)
    assert pace.integrate(0, task(0, 2010, NEVER)) == task(0, 2010, 2610)
    assert pace.start(3, 3000) == task(3000, 3100, NEVER)
