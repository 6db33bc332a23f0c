"""Replay, on cases worked by hand and against a factory that is stepped minute by minute."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from wipgate.policy import Config, Snapshot, decide_capacity, to_wire
from wipgate.policy._history import task_replay
from wipgate.policy._history.history import basis_of
from wipgate.policy._history.intervals import Spread
from wipgate.policy._history.replaying import ASSUMPTIONS, Comparison, Figures
from wipgate.policy.history import replay

from support import NOW
from support.spans import at, config, history, run, task

FULL = "global_in_flight_limit"


def starts(result):
    return {name: (time - NOW) / timedelta(minutes=1) for name, time in result.starts}


def slots(count, each=None):
    return Config(executor={"maxConcurrent": count} | ({"maxConcurrentPerRepository": each} if each else {}))


def test_a_tighter_limit_queues_tasks_in_their_order_and_keeps_their_durations():
    result = replay(
        history(task("a", 0, 0, 5, 10), task("b", 1, 1, None, 21), task("c", 2, 2, 3, 32), until=40), config(1, 1)
    )
    recorded, replayed = result.tasks.recorded, result.tasks.replayed
    assert starts(result) == {"a": 0, "b": 10, "c": 30}
    assert (recorded.peak, replayed.peak, recorded.peak_integration, replayed.peak_integration) == (3, 1, 2, 1)
    assert (recorded.held_by, replayed.held_by) == (None, {"global_in_flight_limit": 2})
    assert (recorded.throughput_per_day, replayed.throughput_per_day) == (108, 72)
    assert to_wire(replayed.wait) == {"count": 3, "median": 540, "p90": 1680, "mean": 740, "most": 1680}
    assert recorded.time_in_flight == replayed.time_in_flight
    assert (result.tasks.delayed, result.tasks.hastened) == (2, 0)


def test_a_looser_limit_hastens_only_those_that_the_gate_held():
    rows = task("a", 0, 0, None, 10), task("held", 1, 10, None, 20), task("idle", 25, 40, None, 50)
    result = replay(history(*rows, under=config(1, 1)), config(2, 2))
    assert starts(result) == {"a": 0, "held": 1, "idle": 40}
    assert (result.tasks.recorded.held_by, result.tasks.hastened) == ({"global_in_flight_limit": 1}, 1)


def test_one_repositorys_wait_does_not_hold_another():
    rows = task("a", 0, 0, None, 10), task("b", 1, 1, None, 5), task("c", 2, 2, None, 5, "acme/web")
    result = replay(history(*rows), config(9, 9, repositories={"*": (1, 1)}))
    assert starts(result) == {"a": 0, "c": 2, "b": 10}


def test_an_exception_or_the_lack_of_a_gate_passes_the_queue():
    rows = [task(name, n, n, None, 30, gated=name != "outside") for n, name in enumerate(["a", "b", "fix", "outside"])]
    leave = {"task": "fix", "until": at(60).isoformat(), "reason": "Outage."}
    assert starts(replay(history(*rows), config(1, 1, exceptions=[leave]))) == {"a": 0, "fix": 2, "outside": 3, "b": 30}


def test_what_a_source_cannot_see_stays_unknown():
    result = replay(history(task("a", None, 0, 1, 9), task("b", None, 2, 3, 9), sees_integration=False), config(5, 1))
    recorded = result.tasks.recorded
    assert (recorded.wait, recorded.peak_integration, result.recorded_timeline[0].integration) == (None, None, None)
    assert result.tasks.delayed == 0


def test_runs_go_through_the_rule_of_their_pool():
    runs = [run("1", 0, 0, 10), run("2", 1, 10, 20), run("3", 2, 20, 30), run("gave up", 3, None, 4)]
    same, wider = (replay(history(runs=runs), Config(executor={"maxConcurrent": n})).pools["ci"] for n in (1, 2))
    assert (same.delayed, same.hastened, same.replayed.held_by) == (0, 0, {"global_pool_limit": 3})
    assert (wider.hastened, wider.replayed.peak, wider.replayed.wait.most, wider.replayed.never_started) == (
        2,
        2,
        480,
        1,
    )


def test_a_lane_still_goes_in_order_and_a_run_that_cannot_fit_is_named():
    runs = [
        run("1", 0, 0, 9, lane="x"),
        run("2", 1, 9, 12, lane="x"),
        run("3", 2, 2, 3, weight=3),
        run("4", 0, 0, 1, "gpu"),
    ]
    pools = replay(history(runs=runs), Config(executor={"maxConcurrent": 2})).pools
    assert (pools["ci"].replayed.held_by, pools["ci"].delayed) == ({"lane_busy": 1, "weight_over_limit": 1}, 1)
    assert pools["gpu"].replayed.held_by == {"unknown_pool": 1}


def test_the_wire_form_of_an_empty_history_has_only_the_limits_that_were_tried():
    tried = config(1, 1, executor={"maxConcurrent": 2}, pools={"gpu": {"global": 1}})
    assert to_wire(replay(history(), tried)) == {
        "schema_version": 1,
        "basis": to_wire(basis_of(history())),
        "assumptions": list(ASSUMPTIONS),
        "limits": to_wire(tried),
        "tasks": None,
        "pools": {},
        "recorded_timeline": [],
        "replayed_timeline": [],
        "doubts": [],
    }


def test_a_task_that_never_ends_keeps_its_slot_and_those_behind_it_never_start():
    rows = task("a", 0, 0, None, 2), task("open", 0, 1, None, None), task("b", 3, 3, 4, 400)
    result = replay(history(*rows, task("waiting", 5, None, None, None), until=400), config(1, 1))
    assert result.tasks == Comparison(
        Figures(
            started=3,
            never_started=1,
            wait=Spread(3, 0, 60, 20, 60),
            time_in_flight=Spread(2, 11_970, 23_820, 11_970, 23_820),
            lead_time=Spread(2, 11_970, 23_820, 11_970, 23_820),
            throughput_per_day=7.2,
            peak=2,
            peak_integration=1,
            held_by=None,
        ),
        replayed := Figures(
            started=2,
            never_started=2,
            wait=Spread(2, 60, 120, 60, 120),
            time_in_flight=Spread(1, *[120] * 4),
            lead_time=Spread(1, *[120] * 4),
            throughput_per_day=3.6,
            peak=1,
            peak_integration=0,
            held_by={FULL: 2},
        ),
        delayed=2,
        hastened=0,
        replayed_in_period=replayed,
        estimate=None,
    )
    ends = [tuple(to_wire(each[-1]).values())[1:] for each in (result.recorded_timeline, result.replayed_timeline)]
    assert ends == [(3, 3, 2, 2, 2, 1), (3, 2, 1, 1, 1, 0)]


def test_the_figures_in_the_period_stop_where_the_timelines_do():
    rows = task("a", 0, 0, None, 10), task("b", 1, 1, None, 21), task("c", 2, 2, 3, 22)
    result = replay(history(*rows, runs=[run(str(n), n, n, n + 15) for n in range(3)], until=25), config(1, 1))
    last = result.replayed_timeline[-1]
    for comparison, wait, took in ((result.tasks, 540, 600), (result.pools["ci"], 840, 900)):
        cut = comparison.replayed_in_period
        assert (cut.started, cut.never_started, cut.wait.most) == (2, 1, wait)
        assert (cut.time_in_flight, comparison.replayed.started) == (Spread(1, *[took] * 4), 3)
    assert (last.started, last.closed, result.tasks.replayed_in_period.peak_integration) == (2, 1, 0)


def test_the_least_shift_is_a_shift():
    tick = 1 / 60_000_000
    rows = task("a", 0, 0, None, 1), task("b", 1 - tick, 1 - tick, None, 2)
    assert replay(history(*rows), config(1, 1)).tasks.delayed == 1


def test_a_task_is_hastened_from_when_limits_that_held_it_came_into_force():
    rows = task("a", 0, 0, None, 10), task("b", 1, 10, None, 20)
    result = replay(history(*rows, configs=[(at(0), config(5, 5)), (at(4), config(1, 1))]), Config())
    assert (starts(result), result.tasks.recorded.held_by) == ({"a": 0, "b": 4}, {})


def test_an_exception_lets_a_task_by_only_until_it_ends():
    rows = [task(name, n, n, None, n + 10) for n, name in enumerate(["a", "late", "b", "fix"])]
    leave = [
        {"task": name, "until": at(end).isoformat(), "reason": "Outage."} for name, end in (("late", 1), ("fix", 4))
    ]
    assert starts(replay(history(*rows), config(1, 1, exceptions=leave))) == {"a": 0, "fix": 3, "late": 13, "b": 23}


def test_a_task_of_no_known_repository_meets_only_the_global_limits_and_holds_the_others_back():
    rows = (
        task("a", 0, 0, None, 1),
        task("x", 2, 2, None, 9, None),
        task("y", 3, 3, None, 5, None),
        task("b", 6, 6, None, 7, "Acme/API"),
    )
    result = replay(history(*rows), config(9, 9, repositories={"*": (1, 1)}))
    assert starts(result) == {"a": 0, "x": 2, "y": 3, "b": 9}
    assert result.tasks.replayed.held_by == {"repository_scope_unverified": 1}


def test_a_start_comes_after_the_closures_of_its_instant_and_before_the_entries_into_integration():
    rows = (
        task("a", 0, 0, 5, 9),
        task("b", 5, 5, None, 6),
        task("c", 6, 6, None, 7),
        task("d", 9, 9, 9, 12),
        task("e", 9, 9, None, 10),
    )
    assert starts(replay(history(*rows), config(9, 1))) == {"a": 0, "b": 5, "c": 9, "d": 9, "e": 12}


def test_a_task_that_is_hastened_yields_to_an_entry_into_integration_of_that_instant():
    rows = task("a", 0, 0, 5, 10), task("b", 5, 12, None, 20)
    assert starts(replay(history(*rows, under=config(1, 9)), config(9, 1))) == {"a": 0, "b": 12}


def test_a_task_that_enters_integration_as_it_closes_never_counts_there():
    rows = task("a", 0, 0, 2, 2), task("b", 3, 3, 4, 9), task("c", 5, 5, None, 6)
    assert starts(replay(history(*rows), config(9, 1))) == {"a": 0, "b": 3, "c": 9}


def test_equal_counts_are_judged_anew_when_a_repository_among_them_is_not_known():
    known = task("web", 0, 0, None, 2, "acme/web"), task("a", 1, 1, None, 2)
    unknown = task("x", 3, 3, None, 9, None), task("b", 4, 4, None, 5)
    result = replay(history(*known, *unknown), config(9, 9, repositories={"*": (1, 1)}))
    assert starts(result) == {"web": 0, "a": 1, "x": 3, "b": 9}


def test_what_is_still_open_stays_open_when_it_starts_earlier():
    tasks, runs = [task("a", 0, 0, None, 9), task("open", 1, 9, None, None)], [run("open", 0, 5, None)]
    result = replay(history(*tasks, runs=runs, under=config(1, 1)), Config())
    assert (result.tasks.hastened, result.tasks.replayed.time_in_flight.count) == (1, 1)
    assert (result.pools["ci"].hastened, result.pools["ci"].replayed.time_in_flight) == (1, None)


def stepped(rows, then, tried):
    """The starts, and the reasons that first held each task then and now. Rows are in order of their starts."""
    started, held_then, held_now = {}, {}, {}
    recorded = {name: start for name, _, start, *_ in rows}

    def refusal(limits, starts, name, repository, now):
        snapshot = Snapshot.of(
            (other, home, starts[other] + work <= now)
            for other, _, _, work, length, home in rows
            if other != name and other in starts and starts[other] <= now < starts[other] + length
        )
        decision = decide_capacity(snapshot, limits.backpressure, task=name, repository=repository, now=NOW)
        return None if decision else decision.reason

    now = 0
    while len(started) < len(rows):
        # First the head of each repository's queue asks, and then whoever has just been admitted and refused.
        for heads in (True, False):
            queued = set()
            for name, admitted, start, _, _, home in rows:
                if name in started or admitted > now:
                    continue
                was_held = now < start and refusal(then, recorded, name, home, now)
                if was_held and admitted == now:
                    held_then[name] = was_held
                if (start <= now or was_held) and (home not in queued if heads else now in (admitted, start)):
                    if reason := refusal(tried, started, name, home, now):
                        held_now.setdefault(name, reason)
                    else:
                        started[name] = now
                if name not in started:
                    queued.add(home)
        now += 1
    return started, held_then, held_now


@pytest.mark.parametrize("seed", range(24))
def test_it_starts_what_a_factory_stepped_minute_by_minute_starts(seed):
    """Tasks start and close at even minutes, and enter integration at once or at an odd one."""
    draw, rows = random.Random(seed), []
    for number in range(10):
        admitted = 2 * draw.randrange(8)
        start, work, length = admitted + 2 * draw.randrange(4), draw.choice([0, 1, 3, 99]), 2 * draw.randrange(5)
        rows.append((f"t-{number}", admitted, start, work, length, draw.choice(["acme/api", "acme/web", "acme/cli"])))
    rows.sort(key=lambda row: row[2])
    then, tried = (
        config(draw.randint(2, 4), draw.randint(1, 3), repositories={"*": (draw.randint(1, 3), draw.randint(1, 2))})
        for _ in range(2)
    )
    then = then if seed % 3 else Config()
    spans = [
        task(name, admitted, start, start + work if work <= length else None, start + length, home)
        for name, admitted, start, work, length, home in rows
    ]
    result = replay(history(*spans, under=then), tried)
    started, held_then, held_now = stepped(rows, then, tried)
    assert starts(result) == started
    if not then.backpressure:
        assert result.tasks.replayed.held_by == Counter(held_now.values())
    assert sum(result.tasks.recorded.held_by.values()) == len(held_then)


def test_forgetting_past_decisions_changes_none(monkeypatch):
    past = history(*(task(f"t-{n}", n, n, n + 2, n + 5) for n in range(9)))
    remembering = replay(past, config(3, 2))
    monkeypatch.setattr(task_replay, "REMEMBERED_MAX", 1)
    assert replay(past, config(3, 2)) == remembering


def test_a_pools_figures_side_by_side():
    runs = [run("2", 61, 62, 64, lane="x"), run("1", 60, 60, 63), run("open", 62, 63, None), run("last", 63, 63, 64)]
    recorded = Figures(
        started=4,
        never_started=0,
        wait=Spread(4, 30, 60, 30, 60),
        time_in_flight=Spread(3, 120, 180, 120, 180),
        lead_time=Spread(3, 180, 180, 140, 180),
        throughput_per_day=72,
        peak=3,
        held_by=None,
    )
    replayed = Figures(
        started=3,
        never_started=1,
        wait=Spread(3, 120, 180, 100, 180),
        time_in_flight=Spread(2, 150, 180, 150, 180),
        lead_time=Spread(2, 210, 240, 210, 240),
        throughput_per_day=48,
        peak=1,
        held_by={"global_pool_limit": 3},
    )
    assert replay(history(runs=runs, until=120), slots(1)).pools == {
        "ci": Comparison(recorded, replayed, 3, 0, replayed, None)
    }


def test_a_run_that_gave_up_blocks_those_behind_it_for_as_long_as_it_waited():
    runs = [run("1", 0, 0, 10), run("heavy", 1, None, 4, weight=2), run("2", 2, 2, 3)]
    replayed = replay(history(runs=runs), slots(2)).pools["ci"].replayed
    assert (replayed.wait.most, replayed.held_by) == (120, {"global_pool_limit": 1, "behind_earlier_run": 1})


def test_a_run_that_never_started_takes_no_slot_when_its_turn_comes():
    runs = [run("1", 0, 0, 5), run("waiting", 1, None, None), run("2", 2, 5, 6), run("3", 6, 6, 7)]
    pool = replay(history(runs=runs), slots(1)).pools["ci"]
    assert (pool.replayed.started, pool.delayed, pool.hastened, pool.replayed.held_by) == (
        3,
        0,
        0,
        {"global_pool_limit": 2},
    )


def test_two_runs_with_one_id_and_arrival_are_each_compared_with_their_own_start():
    pool = replay(history(runs=[run("x", 0, 0, 5), run("x", 0, 5, 9)]), slots(1)).pools["ci"]
    assert (pool.delayed, pool.hastened) == (0, 0)


@pytest.mark.parametrize(("ahead", "held"), [(199, {}), (200, {"behind_earlier_run": 1})])
def test_only_the_first_two_hundred_waiters_can_pass_others(ahead, held):
    queue = [run(str(n), 0, None, None, lane="main") for n in range(ahead)]
    runs = [run("holder", 0, 0, None, lane="main"), *queue, run("free", 1, 1, 2)]
    assert replay(history(runs=runs), slots(2)).pools["ci"].replayed.held_by == {"lane_busy": ahead, **held}
