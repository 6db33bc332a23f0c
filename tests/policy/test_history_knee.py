"""The fit of a knee, and the limits that follow from it, against closed forms and plain sums."""

import math
import random
from fractions import Fraction

import pytest

from wipgate.policy._history.intervals import NEVER, Interval
from wipgate.policy._history.knee import Fit, Stage, fit, in_flight_limit, integration_limit, split

TIME = 1_000_000
GAP = 1000 * TIME


def waves(count, size, length):
    """In each wave the n-th interval meets a count of n, and takes `length(n)` times `TIME`."""
    return [Interval(w * GAP, w * GAP + round(TIME * length(n))) for w in range(count) for n in range(1, size + 1)]


def no_knee(time):
    return Fit(*[Stage(time, math.inf)] * 4)


@pytest.mark.parametrize("knee", [1, 1.03**23, 1.03**47])
def test_an_exact_hinge_is_found_exactly(knee):
    found = fit(waves(6, 12, lambda count: max(1, count / knee)), 6 * GAP)
    assert found.has_knee
    assert found.best == pytest.approx((TIME, knee))
    assert found.low.servers <= found.best.servers <= found.cautious.servers <= found.high.servers < 1.6 * knee


def test_heavy_runs_that_queue_from_the_first_have_their_knee_at_one_of_them():
    found = fit([interval._replace(weight=4) for interval in waves(6, 12, lambda count: count)], 6 * GAP)
    assert found.low == found.best == pytest.approx((TIME, 4), rel=0.01)


def test_a_time_that_does_not_grow_with_the_count_has_no_knee():
    found = fit(waves(6, 12, lambda _: 1), 6 * GAP)
    assert (found, found.has_knee) == (no_knee(TIME), False)


@pytest.mark.parametrize(("knee", "has_knee"), [(6, True), (6.2, False)])
def test_a_knee_counts_only_if_stays_take_15_percent_longer_for_it(knee, has_knee):
    # The mean slowdown over the counts 1 to 10 is 1.167 with a knee at 6, and 1.148 with one at 6.2.
    assert fit(waves(10, 10, lambda count: max(1, count / knee)), 10 * GAP).has_knee is has_knee


@pytest.mark.parametrize(
    ("intervals", "time"),
    [
        ([], 1),
        ([Interval(0, NEVER)], 100),
        ([Interval(0, 10), Interval(60, NEVER)], 50),
        ([Interval(0, 10), Interval(20, 40), Interval(60, NEVER)], 35),
        ([Interval(5, 5), Interval(6, 6)], 1),
    ],
)
def test_with_few_intervals_it_is_all_the_time_spent_over_those_that_ended(intervals, time):
    assert fit(intervals, 100) == no_knee(time)


def plain_fit(intervals, until):
    """The method with no running sums: each knee's likelihood is added up interval by interval."""
    rows = [
        (
            sum(other.weight for other in intervals[: place + 1] if other.end > interval.begin),
            min(interval.end, until) - interval.begin,
            interval.end < NEVER,
        )
        for place, interval in enumerate(intervals)
    ]
    ended = sum(over for *_, over in rows)

    def mean(stage, count):
        return stage.time * max(1, count / stage.servers)

    def fitted(knee):
        return Stage(sum(time / mean(Stage(1, knee), count) for count, time, _ in rows) / ended, knee)

    def likelihood(stage):
        return -sum(time / mean(stage, count) + over * math.log(mean(stage, count)) for count, time, over in rows)

    knees = [1.0]
    while knees[-1] < max(rows)[0]:
        knees.append(knees[-1] * 1.03)
    scores = {stage: likelihood(stage) for stage in map(fitted, knees) if stage.servers >= min(rows)[0]}
    best, flat = max(scores, key=scores.get), fitted(math.inf)
    errors = sorted((count, (time / mean(best, count) - 1) ** 2) for count, time, over in rows if over)
    near = [each for place, each in enumerate(errors) if place < 10 or each[0] <= 2 * best.servers]
    scatter = max((4 + sum(error for _, error in each)) / (4 + len(each)) for each in (errors, near))

    def behind(stage):
        return 2 * (scores[best] - likelihood(stage)) / scatter

    if behind(flat) < 20 or flat.time < 1.15 * best.time:
        return [flat] * 4
    likely = [stage for stage in scores if behind(stage) <= 3.84]
    return [[each for each in likely if behind(each) <= 2][-1], best, likely[0], likely[-1]]


@pytest.mark.parametrize("seed", range(12))
def test_a_fit_of_scattered_stays_is_that_of_the_plain_sums(seed):
    draw, knee, scatter = random.Random(seed), (1.2, 2, 3, 5)[seed % 4], (0.2, 0.6, 0.95)[seed % 3]
    intervals = waves(3, 14, lambda count: max(1, count / knee) * draw.uniform(1 - scatter, 1 + scatter))
    until = 2 * GAP + 3 * TIME
    intervals = [Interval(begin, end if end <= until else NEVER, weight=1 + seed // 8) for begin, end, _ in intervals]
    assert list(fit(intervals, until)) == [pytest.approx(stage) for stage in plain_fit(intervals, until)]


@pytest.mark.parametrize(("load", "limit"), [(0.01, 1), (0.1, 2), (1, 5), (2, 7), (5, 11), (10, 18), (20, 30)])
def test_a_delay_before_one_server_needs_what_erlangs_loss_formula_gives_for_one_percent(load, limit):
    """The server is idle as often as `limit` lines are all busy under that load."""
    assert in_flight_limit(Stage(60 * load), Stage(60, 1), 100) == limit


def test_two_single_servers_keep_the_rate_of_the_slower_by_a_geometric_series():
    # With one twice as fast, n tasks leave the other idle for 1 / (2^(n + 1) - 1) of the time.
    assert in_flight_limit(Stage(2, 1), Stage(1, 1), 100) == in_flight_limit(Stage(1, 1), Stage(2, 1), 100) == 6


def test_servers_with_nothing_before_them_need_one_task_each():
    assert in_flight_limit(Stage(1e-6), Stage(60, 7), 100) == 7


@pytest.mark.parametrize(("most", "limit"), [(1, 1), (10, 10), (11, 11), (12, 11)])
def test_a_limit_is_never_above_the_most_that_is_known(most, limit):
    assert in_flight_limit(Stage(5), Stage(1, 1), most) == limit


@pytest.mark.parametrize(("load", "in_flight"), [(1, 1), (1, 5), (5, 11), (10, 8), (10, 18), (20, 30), (500, 5)])
def test_a_start_meets_the_limit_on_integration_at_most_twice_in_a_hundred(load, in_flight):
    """Of the other tasks, the number in the delay is Poisson, cut off at all of them."""
    odds = [Fraction(load**n, math.factorial(n)) for n in reversed(range(in_flight))]
    limit = integration_limit(Stage(60 * load), Stage(60, 1), in_flight)
    assert sum(odds[limit:]) <= sum(odds) / 50 < sum(odds[limit - 1 :])


def test_counts_whose_odds_are_past_any_float_are_sized_too():
    assert in_flight_limit(Stage(100e9), Stage(1e9, 1), 130) == 117


def test_one_stage_splits_into_a_delay_and_one_server_of_the_same_time_and_rate():
    assert split(Stage(64, 4)) == (Stage(48, math.inf), Stage(16, 1))
    assert split(Stage(64, 1)) == (Stage(1, math.inf), Stage(64, 1))
