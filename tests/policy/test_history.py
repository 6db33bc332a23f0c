"""History as a value, and what is measured of it."""

from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from wipgate.policy import Config, to_wire
from wipgate.policy._history.history import Basis, basis_of
from wipgate.policy._history.intervals import (
    DAY,
    NEVER,
    SECOND,
    Interval,
    Spread,
    counts_met,
    peak,
    per_day,
    spread,
    steps,
    ticks,
    usual_count,
)
from wipgate.policy._history.pressure import Level, Moment, Pressure, measure
from wipgate.policy._time import time_of
from wipgate.policy.history import History, RunSpan, TaskSpan, Unusable, advise
from wipgate.policy.pools import Run

from support import NOW
from support.spans import at, history, run, task

HOUR = 3600 * SECOND
NAIVE = NOW.replace(tzinfo=None)


def test_a_history_of_ones_own_records_sees_everything():
    rows, runs = [task("a", 0, 0, 0, 9)], [run("1", 9, 9, 9)]
    assert History.of(iter(rows), iter(runs), until=at(9)) == History(
        source="your own records",
        until=at(9),
        tasks=tuple(rows),
        runs=tuple(runs),
        configs=(),
        sees_integration=True,
        blind_spots=(),
        unusable=(),
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (task("x", 5, 1, None, 9), "its times are out of order"),
        (task("x", 0, 1, None, 1441), "one of its times lies in the future"),
        (task("x", None, None, None, 9), "its start is not known"),
        (task("x", 0, None, 4, 9), "its start is not known"),
        (task("x", 0, 1, 2, 3, "a/b.git"), "its repository must not end in .git; write 'a/b'"),
        (TaskSpan(task="x", started_at=NAIVE), "one of its times has no zone"),
        (run("x", 5, 1, 9), "its times are out of order"),
        (run("x", 0, 1, 1441), "one of its times lies in the future"),
        (run("x", 0, 1, 9, weight=0), "its weight is not a whole number of 1 or more"),
        (run("x", 0, 1, 9, weight=True), "its weight is not a whole number of 1 or more"),
    ],
)
def test_a_row_that_cannot_be_true_is_named(row, cause):
    found = history(row) if isinstance(row, TaskSpan) else history(runs=[row])
    assert (found.tasks, found.runs, found.unusable) == ((), (), (Unusable("x", cause),))


@pytest.mark.parametrize(
    "call",
    [lambda: History.of(until=NAIVE), lambda: history().since(NAIVE), lambda: history(configs=[(NAIVE, Config())])],
)
def test_a_callers_time_needs_a_zone(call):
    with pytest.raises(ValueError, match="time zone"):
        call()


def test_since_keeps_what_began_then_or_later():
    tasks = task("a", 0, 4, None, 9), task("b", 0, 5, None, 9), task("c", 4, *[None] * 3), task("d", 5, *[None] * 3)
    part = history(*tasks, runs=[run("1", 4, 6, 7), run("2", 5, 6, 7)]).since(at(5))
    assert ([each.task for each in part.tasks], [each.run.id for each in part.runs]) == (["b", "d"], ["2"])


def test_the_hour_that_repeats_in_autumn_keeps_its_order():
    zone = ZoneInfo("Europe/Berlin")
    first, second = datetime(2026, 10, 25, 2, 40, tzinfo=zone), datetime(2026, 10, 25, 2, 10, tzinfo=zone, fold=1)
    tasks = [TaskSpan(task="first", started_at=first), TaskSpan(task="second", started_at=second)]
    whole = History.of(tasks, [RunSpan(run=Run("1", "ci", "a/b"), arrived_at=first)], until=NOW)
    assert basis_of(whole).since is first
    assert (whole.since(second).tasks, whole.since(second).runs) == ((tasks[1],), ())


def test_a_basis_counts_every_row_and_names_the_first_thousand_that_are_unusable():
    refused = [Unusable(str(number), "damaged") for number in range(1000)]
    rows = task("a", 3, 5, None, 9), task("b", None, 4, None, 9), task("late", 0, 0, 0, 99)
    found = history(*rows, runs=[run("1", 6, 7, 8)], until=9, source="here", blind_spots=["dark"], unusable=refused)
    assert basis_of(found) == Basis(
        source="here",
        since=at(3),
        until=at(9),
        tasks=2,
        runs=1,
        blind_spots=("dark",),
        unusable_total=1001,
        unusable=tuple(refused),
        sees_admissions=True,
    )
    assert basis_of(history(rows[0], runs=[run("1", 2, 7, 8)])).since == at(2)
    assert basis_of(history()).since is None


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        ([], None),
        ([7], Spread(1, 7, 7, 7, 7)),
        ([9, 1, 2], Spread(3, 2, 9, 4, 9)),
        ([10, 1, 2, 3], Spread(4, 2.5, 10, 4, 10)),
        (range(1, 21), Spread(20, 10.5, 18, 10.5, 20)),
    ],
)
def test_a_spread_has_the_median_the_ninth_decile_the_mean_and_the_most(seconds, expected):
    assert spread(each * SECOND for each in seconds) == expected


def test_ticks_lose_no_microsecond_however_far_the_date():
    far = NOW.replace(year=9999, microsecond=1)
    assert time_of(ticks(far)) == far


def test_a_rate_needs_a_second_of_history():
    assert [per_day(3, length) for length in (SECOND - 1, SECOND, 2 * DAY)] == [None, 3 * 86_400, 1.5]


def test_what_ends_as_another_begins_is_never_counted_with_it():
    intervals = [Interval(5, NEVER, 2), Interval(3, 3, 9), Interval(0, 5, 3), Interval(1, 4), Interval(4, 6)]
    assert steps([*intervals, Interval(NEVER, NEVER)]) == [(0, 3), (1, 4), (3, 4), (4, 4), (5, 3), (6, 2)]
    assert [(interval.begin, count) for interval, count in counts_met(intervals)] == [
        (0, 3),
        (1, 4),
        (3, 13),
        (4, 4),
        (5, 3),
    ]
    assert (peak(intervals), peak([])) == (4, 0)


@pytest.mark.parametrize(
    ("spent", "usual"),
    [({}, 0), ({0: 9}, 0), ({0: 900, 1: 94, 7: 6}, 7), ({7: 5, 1: 45, 2: 50}, 2), ({1: 99, 2: 1}, 1)],
)
def test_the_usual_count_is_not_passed_for_95_percent_of_the_busy_time(spent, usual):
    assert usual_count(Counter(spent)) == usual


def test_the_pressure_of_a_day_worked_by_hand():
    # The count: 1 until 2 h, 2 until 4 h, 1 until 8 h, none until 18 h, and then 1.
    intervals = [
        Interval(0, 4 * HOUR),
        Interval(2 * HOUR, 8 * HOUR),
        Interval(6 * HOUR, 6 * HOUR),
        Interval(18 * HOUR, NEVER),
    ]
    assert measure(intervals, DAY) == Pressure(
        ended=3,
        open=1,
        throughput_per_day=3,
        time_in_flight=Spread(3, 14_400, 21_600, 12_000, 21_600),
        mean_count=16 / 24,
        little_count=10 / 24,
        usual_count=2,
        peak=2,
        levels=(
            Level(
                least=1,
                most=1,
                share_of_time=0.5,
                ended=1,
                throughput_per_day=2,
                time_in_flight=Spread(1, *[14_400] * 4),
            ),
            Level(
                least=2,
                most=2,
                share_of_time=2 / 24,
                ended=1,
                throughput_per_day=12,
                time_in_flight=Spread(2, 10_800, 21_600, 10_800, 21_600),
            ),
        ),
    )


@pytest.mark.parametrize(
    ("intervals", "figures", "shares"),
    [
        ([], (0, 0, None, 0), []),
        ([Interval(DAY, DAY)], (1, 0, None, 0), [0]),
        ([Interval(0, NEVER)], (0, 1, 1, 1), [1]),
    ],
)
def test_what_has_no_window_or_no_end_gives_no_figure(intervals, figures, shares):
    found = measure(intervals, DAY)
    assert (found.ended, found.open, found.mean_count, found.peak) == figures
    assert (found.little_count, [level.share_of_time for level in found.levels]) == (None, shares)


@pytest.mark.parametrize(("top", "width"), [(40, 1), (42, 2), (84, 3)])
def test_high_counts_are_grouped_into_at_most_forty_levels(top, width):
    """One begins each hour and then one ends each hour, so each count holds for an hour up and an hour down."""
    found = measure([Interval(n * HOUR, (top + n) * HOUR) for n in range(top)], 2 * top * HOUR).levels
    assert [(level.least, level.most) for level in found] == [(n + 1, n + width) for n in range(0, top, width)]
    assert {(level.ended, level.time_in_flight.count) for level in found} == {(width, width)}
    assert {(level.share_of_time, level.throughput_per_day) for level in found[:-1]} == {(width / top, 12)}


ROWS = task("a", 0, 2, 6, 10), task("brief", 2, 3, 3, 3.5), task("c", 4, 4, None, 8), task("open", 8, 12, None, None)


def test_a_timeline_has_running_totals_and_misses_no_peak_between_its_moments():
    moments = advise(history(*ROWS, until=400)).tasks.timeline
    assert moments[:8] == (
        Moment(at(0), 1, 0, 0, 0, 0, 0),
        Moment(at(2), 2, 1, 0, 0, 1, 0),
        Moment(at(4), 3, 3, 1, 1, 2, 1),
        Moment(at(6), 3, 3, 2, 1, 2, 1),
        Moment(at(8), 4, 3, 3, 2, 2, 1),
        Moment(at(10), 4, 3, 3, 3, 1, 1),
        Moment(at(12), 4, 4, 3, 3, 1, 0),
        Moment(at(14), 4, 4, 3, 3, 1, 0),
    )
    assert (len(moments), moments[-1].at) == (201, at(400))


def test_a_timeline_leaves_unseen_integration_unknown():
    assert to_wire(advise(history(*ROWS, until=400, sees_integration=False)).tasks.timeline[2]) == {
        "at": to_wire(at(4)),
        "admitted": 3,
        "started": 3,
        "integrated": None,
        "closed": 1,
        "in_flight": 2,
        "integration": None,
    }


def test_a_timeline_has_no_moment_twice():
    short = history(task("a", 0, 0, None, None), until=2 / 60_000_000)
    assert [moment.at.microsecond for moment in advise(short).tasks.timeline] == [0, 1, 2]
