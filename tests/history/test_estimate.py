"""The estimate, against the same simulated factory run again under the limits. The method was chosen on seed 7."""

import pytest

from wipgate.adapters._messages.conclusions import of_replay
from wipgate.policy import Config
from wipgate.policy._history import estimate as estimating
from wipgate.policy.history import advise, replay

from support.bottleneck import Plant, simulate
from support.spans import config, history, run, task

SEED = 700
PLANTS = [Plant(1, 2, "exponential", 1.3, 400), Plant(3, 4, "even", 1.3, 400), Plant(8, 3, "lognormal", 1.3, 400)]


def against_rerun(plant, estimate, limits):
    """For throughput and for median time: the estimate, and what the factory really does."""
    real = replay(simulate(plant, SEED, limits.backpressure), Config()).tasks.recorded
    return (estimate.throughput_per_day, real.throughput_per_day), (estimate.median_seconds, real.time_in_flight.median)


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
            assert likely.value == pytest.approx(real, rel=0.18)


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


def test_with_no_knee_the_estimate_is_the_plain_replay():
    tasks = replay(simulate(Plant(3, 4, "even", tasks=200, bottleneck=False), SEED), config(8, 8)).tasks
    estimate, plain = tasks.estimate, tasks.replayed_in_period
    assert not estimate.uses_knee
    assert estimate.throughput_per_day.value == plain.throughput_per_day < tasks.recorded.throughput_per_day
    assert estimate.median_seconds.value == plain.time_in_flight.median


@pytest.mark.parametrize("count", [10, 60])
def test_good_news_of_the_tasks_does_not_hide_a_pool_that_falls_behind(count):
    past = history(task("a", 0, 0, None, 5), runs=[run(str(n), n, n, n + 3) for n in range(count)], until=count + 3)
    one, three = (of_replay(replay(past, config(executor={"maxConcurrent": slots}))).headline for slots in (1, 3))
    assert one.endswith("every task starts when it did. But pool ci would fall behind.")
    assert three.endswith("every task starts when it did.")
