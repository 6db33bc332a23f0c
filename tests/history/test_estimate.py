"""The estimate, against the simulated factory run again under the limits. The method was chosen on seeds 7 and 8."""

import itertools
from collections import defaultdict
from statistics import median

import pytest

from wipgate.adapters._messages.conclusions import of_replay
from wipgate.policy import Config
from wipgate.policy._history import estimate as estimating
from wipgate.policy.history import advise, replay

from support import ROOT
from support.bottleneck import Plant, simulate
from support.spans import config, history, run, task

SEED = 700
PLANTS = [Plant(1, 2, "exponential", 1.3, 400), Plant(3, 4, "even", 1.3, 400), Plant(8, 3, "lognormal", 1.3, 400)]


def against_rerun(plant, estimate, limits, seed=SEED):
    """For throughput and both median times: the estimate, and what the factory really does."""
    real = replay(simulate(plant, seed, limits.backpressure), Config()).tasks.recorded
    return zip(likelies(estimate), figures(real), strict=True)


def likelies(estimate):
    return estimate.throughput_per_day, estimate.median_lead_seconds, estimate.median_seconds


def figures(side):
    return side.throughput_per_day, side.lead_time.median, side.time_in_flight.median


@pytest.mark.parametrize("sees_integration", [True, False])
@pytest.mark.parametrize("plant", PLANTS)
def test_the_rerun_lies_in_the_range_under_the_advice_and_under_half_of_it(plant, sees_integration):
    past = simulate(plant, SEED, sees_integration=sees_integration)
    advice = advise(past)
    half = config(*[advice.tasks.global_.in_flight.limit // 2] * 2)
    for limits, estimate in ((advice.proposal, advice.tasks.estimate), (half, replay(past, half).tasks.estimate)):
        assert estimate.uses_knee
        for likely, real in against_rerun(plant, estimate, limits):
            assert likely.low <= real <= likely.high
            assert likely.value == pytest.approx(real, rel=0.3 if likely is estimate.median_lead_seconds else 0.18)


@pytest.mark.long
def test_the_guide_gives_the_error_on_other_seeds():
    found = defaultdict(list)
    for plant, seed, sees_integration in itertools.product(PLANTS, range(900, 905), (True, False)):
        past = simulate(plant, seed, sees_integration=sees_integration)
        advice = advise(past)
        half = advice.tasks.global_.in_flight.limit // 2
        tried = {"The advice": advice.proposal, "Half of it": config(half, half), "1": config(1, 1)}
        for name, limits in tried.items():
            found[name].append(list(against_rerun(plant, replay(past, limits).tasks.estimate, limits, seed)))

    def cell(pairs):
        ratios = [likely.value / real for likely, real in pairs]
        within = sum(likely.low <= real <= likely.high for likely, real in pairs)
        error = median(abs(each - 1) for each in ratios)
        return f"{100 * error:.0f} %; {min(ratios):.2f} to {max(ratios):.2f}; {within}"

    rows = [f"| {name} | {' | '.join(map(cell, zip(*cases, strict=True)))} |" for name, cases in found.items()]
    assert "\n".join(rows) in (ROOT / "docs" / "limits.md").read_text(), "\n".join(rows)


@pytest.mark.parametrize("limit", [1, 12])
def test_the_estimate_the_figures_and_the_timeline_are_of_one_replay(limit):
    result = replay(simulate(PLANTS[1], SEED), config(limit, limit))
    side, last = result.tasks.replayed_in_period, result.replayed_timeline[-1]

    assert [each.value for each in likelies(result.tasks.estimate)] == pytest.approx(figures(side))
    assert (last.started, last.closed) == (side.started, side.lead_time.count)


@pytest.mark.parametrize("sees_integration", [True, False])
@pytest.mark.parametrize("plant", PLANTS)
def test_a_limit_of_1_is_said_to_take_longer_as_it_does(plant, sees_integration):
    result = replay(simulate(plant, SEED, sees_integration=sees_integration), one := config(1, 1))
    _, (lead, real), _ = against_rerun(plant, result.tasks.estimate, one)

    assert min(lead.value, real) > result.tasks.recorded.lead_time.median
    assert of_replay(result).headline.endswith("longer from admission to merge.")
    assert "less throughput" in of_replay(result).headline


def test_tasks_that_never_end_do_not_make_a_limit_look_quick():
    quick = [task(f"quick-{n}", n, n, None, n + 1) for n in range(40)]
    slow = [task(f"slow-{n}", 41 + n, 41 + n, None, 43 + n) for n in range(200)]
    past = history(*quick, task("open", 40, 40, None, None), *slow, until=250)
    assert of_replay(replay(past, config(1, 1))).headline.endswith("less throughput, with more tasks left unfinished.")


def test_with_no_limits_a_crowded_history_replays_as_it_was():
    tasks = replay(simulate(PLANTS[1], SEED), Config()).tasks
    assert tasks.estimate.uses_knee
    assert figures(tasks.replayed_in_period) == pytest.approx(figures(tasks.recorded))


def test_repositories_with_their_own_reviewers_are_each_estimated_by_their_own_knee():
    plant = Plant(1, 2, "even", 1.3, 600, own_reviewers=True)
    past = simulate(plant, SEED)
    advice = advise(past)
    assert len(advice.tasks.repositories) == 3
    assert replay(past, advice.proposal).tasks.estimate == advice.tasks.estimate
    for likely, real in against_rerun(plant, advice.tasks.estimate, advice.proposal):
        assert likely.low <= real <= likely.high


@pytest.mark.parametrize("sees_integration", [True, False])
def test_a_long_history_is_replayed_once_and_gets_about_the_same_range(monkeypatch, sees_integration):
    past, tight = simulate(PLANTS[1], SEED, sees_integration=sees_integration), config(4, 4)
    full, sizes, real = replay(past, tight).tasks.estimate, [], estimating.replay_tasks
    monkeypatch.setattr(estimating, "STRETCH", 100)
    monkeypatch.setattr(estimating, "replay_tasks", lambda tasks, *rest: sizes.append(len(tasks)) or real(tasks, *rest))
    short = replay(past, tight).tasks.estimate

    assert sorted(sizes) == [100, 100, 100, len(past.tasks)]
    for name in ("throughput_per_day", "median_seconds"):
        one, other = getattr(short, name), getattr(full, name)
        assert one.value == other.value
        assert (one.low, one.high) == pytest.approx((other.low, other.high), rel=0.1)


def test_with_no_knee_a_limit_only_costs():
    tasks = replay(simulate(Plant(3, 4, "even", tasks=200, bottleneck=False), SEED), config(8, 8)).tasks
    assert not tasks.estimate.uses_knee
    assert tasks.estimate.throughput_per_day.value < tasks.recorded.throughput_per_day
    assert tasks.estimate.median_lead_seconds.low > tasks.recorded.lead_time.median


@pytest.mark.parametrize("count", [10, 60])
def test_good_news_of_the_tasks_does_not_hide_a_pool_that_falls_behind(count):
    past = history(task("a", 0, 0, None, 5), runs=[run(str(n), n, n, n + 3) for n in range(count)], until=count + 3)
    one, three = (of_replay(replay(past, config(executor={"maxConcurrent": slots}))).headline for slots in (1, 3))
    assert one.endswith("every task starts when it did. But pool ci would fall behind.")
    assert three.endswith("every task starts when it did.")
