"""Processes that take slots and start tasks until JOURNAL.stop exists. Usage: load.py JOURNAL STORE OTHER_WAY_TO_IT

Each writes `in` and `out` to the journal around its work, and `done` once the store has acknowledged its end.
"""

import itertools
import multiprocessing
import os
import sys
import time
from contextlib import suppress

from wipgate.adapters import Gate, Pools, StoreError, WipgateError
from wipgate.adapters._store import waiting
from wipgate.adapters._store.postgres import store  # noqa: F401 - imported once, before the forks

JOURNAL, DIRECT, INDIRECT = sys.argv[1:]
# Waiters who looked seldom would hide a slot that is free too early.
waiting.LOOK_AGAIN_SECONDS = 0.2


def note(*words):
    with open(JOURNAL, "a") as journal:
        journal.write(f"{' '.join(words)}\n")


def goes_on():
    return not os.path.exists(f"{JOURNAL}.stop")


def take_slots(location, seconds):
    pools = Pools.open(location)
    while goes_on():
        try:
            with pools.slot("ci", repository="acme/api") as slot:
                note("in", "slot", slot.id, str(seconds))
                end = time.monotonic() + seconds
                while goes_on() and not slot.lost and time.monotonic() < end:
                    time.sleep(0.01)
                note("out", "slot", slot.id)
            note("done", "slot", slot.id)
        except WipgateError as error:
            note("error", error.code)
            time.sleep(0.05)


def insist(call, *arguments, **options):
    while True:
        with suppress(StoreError):
            return call(*arguments, **options)
        time.sleep(0.05)


def start_tasks(location, name):
    gate = Gate.open(location)
    for task in itertools.takewhile(lambda _: goes_on(), (f"{name}-{number}" for number in itertools.count())):
        while (step := insist(gate.start, task, repository="acme/api", wait=True)).must_wait:
            pass
        # If an answer was lost, the repeat finds the job reserved.
        (dispatch,) = (claim.id for claim in insist(gate.admit, task).claims if claim.status)
        assert step.dispatch == dispatch or step.reason == "pending_intent"
        note("in", "task", task)
        time.sleep(0.02)
        note("out", "task", task)
        insist(gate.settle, dispatch, "applied")
        insist(gate.close_task, task, outcome="merged")
        note("done", "task", task, dispatch)


jobs = [(take_slots, INDIRECT, 600), *((take_slots, each, 0.03) for each in (DIRECT, DIRECT, DIRECT, INDIRECT))]
jobs += [(start_tasks, each, name) for each, name in ((DIRECT, "a"), (DIRECT, "b"), (INDIRECT, "c"))]
workers = [multiprocessing.get_context("fork").Process(target=job, args=rest, daemon=True) for job, *rest in jobs]
for each in workers:
    each.start()
for each in workers:
    each.join()
sys.exit(any(each.exitcode for each in workers))
