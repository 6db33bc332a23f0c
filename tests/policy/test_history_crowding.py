"""Durations that follow the count, and the bands in which the counts are shown."""

from attrs import evolve

from wipgate.policy._history import estimate
from wipgate.policy._history.intervals import NEVER, SECOND, Interval, spread
from wipgate.policy._history.knee import Stage
from wipgate.policy._history.pace import WholePace
from wipgate.policy._history.pressure import Level, bands, measure
from wipgate.policy._history.timed import TimedTask


def test_under_one_knee_a_task_keeps_the_share_of_its_time_that_was_development():
    first, second = (TimedTask(at, at, at + 30, at + 100, "t", None, True) for at in (0, 500))
    pace = WholePace({0: first, 1: second}, Stage(100, 1), 1000)
    assert [pace.start(0, 10), pace.start(1, 20)] == [
        first._replace(started=10, integration=40, closed=110),
        second._replace(started=20, integration=80, closed=220),
    ]


def test_a_stretch_in_which_nothing_ends_tells_nothing_of_the_knee():
    recorded = [Interval(at, at + 1) for at in range(estimate.STRETCH)]
    assert estimate._shifts(lambda *_: {0: TimedTask(0, 0, NEVER, NEVER, "t", None, True)}, recorded) == []


def spans(*ends):
    levels = [
        Level(least=n, most=n, share_of_time=0.01, ended=each, throughput_per_day=None, time_in_flight=None)
        for n, each in enumerate(ends, 1)
    ]
    return [(band.least, band.most, band.ended) for band in bands(evolve(measure([], 0), levels=tuple(levels)))]


def test_levels_are_joined_until_each_band_has_8_ends_and_there_are_at_most_10():
    assert spans(3) == [(1, 1, 3)]
    assert spans(7, 1, 8) == [(1, 2, 8), (3, 3, 8)]
    assert spans(8, 8, 7) == [(1, 1, 8), (2, 3, 15)]
    assert spans(8, 7) == [(1, 2, 15)]
    assert spans(*[8] * 11) == [(1, 2, 16), (3, 4, 16), (5, 6, 16), (7, 8, 16), (9, 10, 16), (11, 11, 8)]


def test_a_bands_rate_is_weighted_by_time_and_its_duration_by_ends():
    levels = (
        Level(least=1, most=1, share_of_time=0.125, ended=6, throughput_per_day=8, time_in_flight=spread([SECOND] * 6)),
        Level(
            least=2, most=2, share_of_time=0.375, ended=2, throughput_per_day=4, time_in_flight=spread([5 * SECOND] * 2)
        ),
    )
    (band,) = bands(evolve(measure([], 0), levels=levels))
    assert (band.throughput_per_day, band.mean_seconds) == (5, 2)
