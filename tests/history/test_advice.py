import pytest

from support.bottleneck import DURATIONS, Plant, trial

# The method was chosen on seeds up to 100.
SEED = 500
SIZES = [(1, 2), (3, 4), (8, 3)]


@pytest.mark.parametrize("sees_integration", [True, False])
@pytest.mark.parametrize("durations", DURATIONS)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.long
def test_with_a_bottleneck_the_advice_keeps_throughput_and_halves_the_time(size, durations, sees_integration):
    advice, throughput, time = trial(Plant(*size, durations, 1.3, 1000), SEED, sees_integration=sees_integration)
    overall, integration = advice.tasks.global_.in_flight, advice.tasks.global_.integration
    assert throughput >= 0.95
    assert time <= 0.5
    assert overall.low <= overall.limit <= overall.high
    assert overall.knee.capacity_per_day == pytest.approx(24 * size[0], rel=0.25)
    assert overall.knee.count < overall.limit
    assert (integration.ground, advice.tasks.repositories) == ("knee" if sees_integration else "unmeasured", {})
    assert sees_integration or integration.limit == overall.limit


@pytest.mark.parametrize("batch", [1, 12])
@pytest.mark.parametrize("durations", DURATIONS)
def test_with_no_bottleneck_it_finds_no_knee_and_costs_next_to_nothing(durations, batch):
    advice, throughput, _ = trial(Plant(3, 4, durations, tasks=600, batch=batch, bottleneck=False), SEED)
    overall, pressure = advice.tasks.global_.in_flight, advice.tasks.pressure
    assert throughput >= 0.95
    assert (overall.ground, overall.knee, overall.limit) == ("trial", None, pressure.usual_count)
    assert "No knee shows" in advice.proposal.backpressure.rationale
    assert pressure.little_count == pytest.approx(pressure.mean_count, rel=0.05)


def test_repositories_with_their_own_reviewers_get_their_own_limits():
    advice, throughput, time = trial(Plant(1, 2, "even", 1.3, own_reviewers=True), SEED)
    proposed = advice.proposal.backpressure
    assert sorted(proposed.repositories) == ["acme/r0", "acme/r1", "acme/r2"]
    assert proposed.global_.in_flight == sum(each.in_flight for each in proposed.repositories.values())
    assert throughput >= 0.95
    assert time <= 0.5
