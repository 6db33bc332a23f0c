"""Advice on factories so regular that queueing theory gives the answer."""

import random
from datetime import timedelta, timezone

import pytest
from attrs import evolve

from wipgate.policy import Config, parse_config, to_wire
from wipgate.policy._history.history import basis_of
from wipgate.policy._history.intervals import Spread, ticks
from wipgate.policy._history.knee import fit, in_flight_limit, integration_limit, split
from wipgate.policy._history.proposals import Ground, Knee, Proposed, TaskLimits
from wipgate.policy._history.timed import in_development, in_flight, in_integration, timed_tasks
from wipgate.policy.history import History, RunSpan, TaskSpan, advise
from wipgate.policy.pools import Run

from support import NOW, limits
from support.spans import config, history, run, task

DAY = 1440
UNMEASURED = " Integration is not measured, so its limit holds nothing back."


def hours(count):
    return NOW + timedelta(hours=count)


def one_by_one(count):
    return [TaskSpan(task=f"t-{n}", started_at=hours(2 * n), closed_at=hours(2 * n + 1)) for n in range(count)]


@pytest.mark.parametrize(("closed", "needs"), [(0, 30), (29, 1)])
def test_with_too_little_history_it_proposes_nothing_and_says_how_much_it_needs(closed, needs):
    advice = advise(History.of(one_by_one(closed), until=hours(60)))
    assert (bool(advice), advice.proposal, advice.tasks.needs, advice.tasks.global_) == (False, None, needs, None)


def test_tasks_that_took_no_time_are_no_evidence():
    advice = advise(History.of([evolve(each, closed_at=each.started_at) for each in one_by_one(40)], until=hours(99)))
    assert (advice.proposal, advice.tasks.needs) == (None, 30)


def test_the_measurements_and_the_rationale_of_a_plain_history():
    advice = advise(History.of(one_by_one(30), until=hours(60)))
    pressure, (level,) = advice.tasks.pressure, advice.tasks.pressure.levels
    assert (pressure.throughput_per_day, pressure.mean_count, pressure.little_count, pressure.peak) == (12, 0.5, 0.5, 1)
    assert (level.least, level.most, level.share_of_time, level.ended, level.throughput_per_day) == (1, 1, 0.5, 30, 24)
    assert advice.proposal.backpressure.rationale == (
        "From 2027-01-05 to 2027-01-08, 30 tasks closed (12.0 a day), with 0.5 in flight on average, each for a median "
        "of 60.0 min. No knee shows, so 1, the usual highest count, is a first try. Integration is not measured, so "
        "its limit holds nothing back."
    )


def test_the_proposal_is_a_configuration_that_keeps_all_else_in_force():
    leave = {"task": "fix", "until": hours(99).isoformat(), "reason": "Outage."}
    before = limits(9, 9, repositories={"acme/api": (2, 1)}, exceptions=[leave], pools={"gpu": {"global": 2}})
    history = History.of(one_by_one(30), until=hours(60), configs=[(NOW, parse_config(before).unwrap())])
    advice = advise(history)
    after = to_wire(advice)["proposal"]
    assert parse_config(after).unwrap() == advice.proposal
    assert after["pools"] == before["pools"]
    assert [key for key, value in before["backpressure"].items() if after["backpressure"][key] != value] == [
        "global",
        "rationale",
    ]
    assert advice.tasks.in_force.in_flight == 9


def builds(pool, cores, *, wait_minutes=0):
    """Waves of one to twelve builds, which slow each other down once they outnumber the cores."""
    draw = random.Random(500)
    for wave in range(60):
        for number in range(1 + wave % 12):
            started = hours(wave) + timedelta(minutes=wait_minutes, seconds=number)
            minutes = draw.uniform(4, 6) * max(1, (number + 1) / cores)
            run = Run(f"{wave}-{number}", pool, "acme/api")
            yield RunSpan(
                run=run, arrived_at=hours(wave), started_at=started, ended_at=started + timedelta(minutes=minutes)
            )


def test_a_pools_knee_is_where_its_runs_slow_each_other_down():
    then = parse_config({"pools": {"gpu": {"global": 12, "per_repository": 12}}}).unwrap()
    runs = [*builds("ci", 4), *builds("gpu", 2), *builds("gone", 2)]
    advice = advise(History.of(runs=runs, until=hours(61), configs=[(NOW, then)]))
    assert to_wire(advice.proposal) == {
        "schema_version": 9,
        "executor": {"maxConcurrent": 4},
        "pools": {"gpu": {"global": 2, "per_repository": 12}},
    }


@pytest.mark.parametrize(("wait_minutes", "more"), [(0, 0), (10, 1)])
def test_a_pool_with_no_knee_gets_a_trial_which_is_one_higher_if_runs_waited(wait_minutes, more):
    pool = advise(History.of(runs=builds("ci", 99, wait_minutes=wait_minutes), until=hours(61))).pools["ci"]
    assert (pool.global_.ground, pool.global_.limit) == ("trial", pool.pressure.usual_count + more)


def test_a_pool_with_few_runs_keeps_its_limit():
    advice = advise(History.of(one_by_one(30), list(builds("ci", 4))[:5], until=hours(61), configs=[(NOW, Config())]))
    assert (advice.pools["ci"].needs, advice.pools["ci"].global_, advice.proposal.executor) == (25, None, None)


def days(which, develop=lambda _: 5, integrate=lambda n: n, *, size=12, repository="acme/api"):
    """Each day `size` tasks start at once. The n-th takes those hours; by default they queue for one reviewer."""
    return [
        task(
            f"{day}-{n}",
            None,
            day * DAY,
            None if integrate(n) is None else entry,
            entry + 60 * (integrate(n) or 0),
            repository,
        )
        for day in which
        for n in range(1, size + 1)
        for entry in [day * DAY + 60 * develop(n)]
    ]


def advice_on(tasks, **more):
    return advise(history(*tasks, until=50 * DAY, **more))


def from_knee(limit, low=None, high=None, knee=None):
    return Proposed(limit=limit, ground=Ground.KNEE, low=low or limit, high=high or limit, knee=knee)


def trial(limit):
    return Proposed(limit=limit, ground=Ground.TRIAL)


def unmeasured(limit):
    return Proposed(limit=limit, ground=Ground.UNMEASURED)


def test_five_hours_of_development_before_one_reviewer_need_erlangs_eleven():
    advice = advice_on(days(range(50)))
    assert advice.tasks.global_ == TaskLimits(
        from_knee(11, knee=Knee(count=6, unqueued_seconds=6 * 3600, capacity_per_day=24)), from_knee(10)
    )
    assert (advice.tasks.integration_pressure.time_in_flight.mean, advice.tasks.repositories) == (6.5 * 3600, {})
    assert to_wire(advice.proposal)["backpressure"] == limits(11, 10)["backpressure"] | {
        "rationale": "From 2027-01-05 to 2027-02-24, 600 tasks closed (12.0 a day), with 5.8 in flight on average, "
        "each for a median of 11.5 h. With no queue one takes 6.0 h, and past 6 they only wait; 11 (likely 11 to 11) "
        "leaves slack."
    }


def test_tasks_that_close_before_integration_take_none_of_the_reviewers_time():
    found = advice_on(days(range(50), integrate=lambda n: n if n <= 8 else None, size=16)).tasks.global_.in_flight
    assert (found.limit, found.knee) == (18, Knee(count=11, unqueued_seconds=5.5 * 3600, capacity_per_day=48))


def test_the_bottleneck_may_be_development():
    found = advice_on(days(range(50), lambda n: n, lambda _: 2.2)).tasks.global_
    assert (found.in_flight.limit, found.in_flight.knee.count, found.integration.limit) == (7, 3.2, 6)


def test_a_limit_is_at_most_twice_the_highest_count_seen():
    assert advice_on(days(range(50), size=4)).tasks.global_.in_flight.limit == 8


def test_a_short_history_is_planned_with_caution_and_gives_an_interval():
    past = history(*days(range(3), lambda _: 2, lambda n: max(1, n / 3), size=10), until=3 * DAY)
    first, second = (fit(stage(timed_tasks(past)), ticks(past.until)) for stage in (in_development, in_integration))
    cautious, _, low, high = (in_flight_limit(*network, 20) for network in zip(first, second, strict=True))
    inner = [integration_limit(*network, cautious) for network in zip(first, second, strict=True)]
    found = advise(past).tasks.global_
    assert low < cautious < high
    assert evolve(found.in_flight, knee=None) == from_knee(cautious, low, high)
    assert found.in_flight.knee.count == pytest.approx(9, abs=0.2)
    assert found.integration == from_knee(inner[0], min(inner), max(inner))


def test_with_the_stages_unseen_it_plans_for_the_top_of_the_knees_interval():
    past = history(*days(range(3), lambda n: max(4, n), lambda _: 0), until=3 * DAY, sees_integration=False)
    whole = fit(in_flight(timed_tasks(past)), ticks(past.until))
    low, high = (in_flight_limit(*split(stage), 24) for stage in (whole.low, whole.high))
    advice = advise(past)
    assert low < 8 < high  # Erlang's eight, for three hours before one.
    assert evolve(advice.tasks.global_.in_flight, knee=None) == from_knee(high, low, high)
    assert (advice.tasks.global_.in_flight.knee.count, advice.tasks.global_.integration) == (4, unmeasured(high))
    assert advice.tasks.integration_pressure is None


@pytest.mark.parametrize(
    ("reviewed", "count", "integration"), [(1, 29, unmeasured(5)), (1, 30, trial(2)), (5, 30, trial(5))]
)
def test_with_no_knee_integration_gets_one_more_than_is_usual_once_thirty_have_passed_it(reviewed, count, integration):
    tasks = days(range(count), lambda _: 2, lambda n: 1 if n <= reviewed else None, size=5)
    advice = advice_on(tasks)
    assert advice.tasks.global_ == TaskLimits(trial(5), integration)
    assert advice.proposal.backpressure.rationale.endswith(UNMEASURED) is (count < 30)


def test_a_task_that_is_still_in_integration_has_not_passed_it():
    tasks = days(range(29), lambda _: 2, lambda n: 1 if n == 1 else None, size=5)
    still_there = task("open", None, 50 * DAY - 2, 50 * DAY - 1, None)
    assert advice_on([*tasks, still_there]).tasks.global_.integration == unmeasured(5)


def test_integration_that_takes_no_time_gets_room_for_one():
    assert advice_on(days(range(10), integrate=lambda _: 0, size=5)).tasks.global_ == TaskLimits(trial(5), trial(2))


def two_teams(count=32, **web):
    """Each has a reviewer of its own, and they work on alternate days."""
    return days(range(0, count, 2), repository="acme/web", **web) + days(range(1, count, 2), lambda _: 2)


@pytest.mark.parametrize(("others", "more"), [([], 0), (days([40], size=3, repository="acme/cli"), 3)])
def test_repositories_with_queues_apart_get_limits_that_add_up(others, more):
    advice = advice_on(two_teams() + others, under=config(9, 9, repositories={"acme/api": (1, 1), "acme/old": (2, 1)}))
    own = {"acme/api": advice_on(two_teams()[192:]), "acme/web": advice_on(two_teams()[:192])}
    total = sum(each.tasks.global_.in_flight.limit for each in own.values()) + more
    assert list(advice.tasks.repositories.items()) == [(name, each.tasks.global_) for name, each in own.items()]
    assert advice.tasks.global_ == TaskLimits(Proposed(limit=total, ground=Ground.SUM), unmeasured(total))
    assert advice.proposal.backpressure.repositories == {
        "acme/old": config(2, 1).backpressure.global_,
        **{name: each.proposal.backpressure.global_ for name, each in own.items()},
    }
    assert advice.proposal.backpressure.rationale.endswith(
        f" h. Repositories with a bottleneck of their own have their own limits; all add up to {total}.{UNMEASURED}"
    )


def one_queue():
    """Two repositories take turns at one reviewer. One's tasks were in development for far longer."""
    api = days(range(16))
    web = [evolve(each, repository="acme/web", started_at=each.started_at - timedelta(hours=10)) for each in api]
    return [(api, web)[(n + 1) // 2 % 2][n] for n in range(len(api))]


BOTH = ["acme/api", "acme/web"]
OWN_LIMITS = {
    "thirty changes of repository": (two_teams(31), BOTH),
    "twenty-nine changes, and one to a task that is open": (
        [*two_teams(30), task("open", None, 40 * DAY, 40 * DAY, None, "acme/web")],
        [],
    ),
    "no integration": ([evolve(each, integration_at=None) for each in two_teams()], BOTH),
    "one with no knee": (two_teams(integrate=lambda _: 1), ["acme/api"]),
    "a third with thirty tasks": (two_teams() + days(range(40, 43), size=10, repository="acme/x"), [*BOTH, "acme/x"]),
    "a third with twenty-nine": (two_teams() + days(range(40, 43), size=10, repository="acme/x")[:29], BOTH),
    "a task of no known repository": ([*two_teams(), task("x", None, 0, None, 1, None)], []),
    "one queue for both": (one_queue(), []),
}


@pytest.mark.parametrize("case", OWN_LIMITS)
def test_a_repository_needs_a_queue_a_knee_and_a_history_of_its_own_to_get_a_limit(case):
    tasks, names = OWN_LIMITS[case]
    assert list(advice_on(tasks).tasks.repositories) == names


@pytest.mark.parametrize(
    ("seconds", "said"), [(0.000_001, "0.0 s"), (119, "119.0 s"), (120, "2.0 min"), (7200, "2.0 h"), (172_800, "2.0 d")]
)
def test_the_rationale_gives_a_time_in_the_largest_unit_of_which_it_has_two(seconds, said):
    tasks = [task(str(n), None, 0, None, seconds / 60) for n in range(30)]
    rate = "unknown" if seconds < 1 else f"{30 * 86_400 / seconds:,.1f}"
    rationale = advise(history(*tasks, until=seconds / 60)).proposal.backpressure.rationale
    assert f"closed ({rate} a day), with 30.0 in flight on average, each for a median of {said}. " in rationale


def test_the_rationale_dates_its_window_in_utc_from_the_first_admission():
    until = hours(60).astimezone(timezone(timedelta(hours=-5)))
    advice = advise(History.of([task("early", -721, 0, None, 1), *one_by_one(30)], until=until))
    assert advice.proposal.backpressure.rationale.startswith("From 2027-01-04 to 2027-01-08, 31 tasks closed")


def test_the_wire_form_says_what_is_missing():
    past = history(task("a", 0, 0, None, 1), configs=[(NOW, config(n, 1)) for n in (1, 2, 3)])
    wire = to_wire(advise(past))
    assert {**wire, "tasks": None} == {
        "doubts": [],
        "schema_version": 1,
        "basis": to_wire(basis_of(past)),
        "tasks": None,
        "pools": {},
        "proposal": None,
    }
    assert (wire["tasks"]["needs"], wire["tasks"]["in_force"]) == (29, {"in_flight": 3, "integration": 1})


@pytest.mark.parametrize(("wait", "limit"), [(5, 2), (5.1, 3)])
def test_a_pool_is_crowded_once_its_runs_wait_for_over_half_of_their_length(wait, limit):
    runs = [run(str(n), 20 * n, 20 * n + wait, 20 * n + wait + 10, weight=2) for n in range(30)]
    pool = advise(history(runs=[*runs, run("gave up", 0, None, 900)])).pools["ci"]
    assert (pool.global_, pool.needs, pool.wait) == (trial(limit), 0, Spread(30, *[60 * wait] * 4))


@pytest.mark.parametrize(("cores", "ground"), [(4, "knee"), (99, "trial")])
def test_a_pools_limit_admits_its_heaviest_run(cores, ground):
    runs = [*builds("ci", cores), run("heavy", 30, 30, 45, weight=13)]
    found = advise(History.of(runs=runs, until=hours(61))).pools["ci"].global_
    assert (found.limit, found.ground) == (13, ground)


def test_a_pools_knee_gets_no_slack_and_its_other_limits_stay():
    runs = [run(f"{w}-{n}", 60 * w, 60 * w, 60 * w + max(6, n), "review") for w in range(3) for n in range(1, 15)]
    runs += [run("few", 0, 0, 1)]
    advice = advise(history(runs=runs, under=Config(executor={"maxConcurrent": 3})))
    found = advice.pools["review"].global_
    assert evolve(found, knee=None) == from_knee(7, 5, 7)
    assert (found.knee.count, found.knee.capacity_per_day) == pytest.approx((6, 1440), rel=0.02)
    assert advice.proposal == Config(executor={"maxConcurrent": 3, "maxConcurrentPullRequestTargets": 7})
