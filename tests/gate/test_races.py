import multiprocessing
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from wipgate.adapters import Gate

from support import limits
from support.racing import race

SPAWN = multiprocessing.get_context("forkserver")
SPAWN.set_forkserver_preload(["wipgate.adapters", "psycopg", "support.racing"])
ROUNDS = 12


def judge_round(gate, answers, slots):
    assert Counter(reason for _, _, reason in answers) == {None: slots, "global_in_flight_limit": len(answers) - slots}
    assert gate.status().tasks.global_.counts.in_flight == slots
    for task, dispatch, _ in answers:
        if dispatch:
            gate.settle(dispatch, "applied")
            gate.close_task(task, outcome="merged")


@pytest.mark.parametrize(
    ("racers", "slots", "rounds"),
    [pytest.param(32, 3, ROUNDS, marks=pytest.mark.long_on_postgres), (20, 1, 1)],
    ids=["three", "the last slot"],
)
def test_of_processes_that_race_exactly_as_many_win_as_there_are_slots(gate, store, racers, slots, rounds):
    gate.configure(limits(slots))
    barrier, answers = SPAWN.Barrier(racers + 1), SPAWN.Queue()
    processes = [
        SPAWN.Process(target=race, args=(store, racer, rounds, barrier, answers), daemon=True)
        for racer in range(racers)
    ]
    for process in processes:
        process.start()
    try:
        for _ in range(rounds):
            barrier.wait(120)
            judge_round(gate, [answers.get(timeout=120) for _ in processes], slots)
    finally:
        for process in processes:
            process.kill()
            process.join()
    assert gate.check()


def test_so_do_threads_that_share_one_gate(gate):
    gate.configure(limits(3))
    barrier = threading.Barrier(32)

    def start(task):
        barrier.wait(120)
        step = gate.start(task, repository="acme/api")
        return task, step.dispatch, step.reason

    with ThreadPoolExecutor(32) as threads:
        for round in range(ROUNDS):
            judge_round(gate, list(threads.map(start, [f"t-{round}-{racer}" for racer in range(32)])), 3)


def test_racers_for_one_task_reserve_one_job(gate):
    gate.configure(limits(3))
    with ThreadPoolExecutor(16) as threads:
        steps = list(threads.map(lambda _: gate.start("t", repository="acme/api"), range(16)))
    assert Counter(step.reason for step in steps) == {None: 1, "pending_intent": 15}


def test_racers_to_create_a_store_share_one(store):
    def configure(_):
        with Gate.open(store) as gate:
            return gate.configure(limits()).revision

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(configure, range(8))) == {1}
