"""One round: writers are forked onto a new store, and each that is killed is replaced."""

import json
import os
import random
import select
import signal
import traceback
from contextlib import ExitStack

from .fuse import CALLS, STAGES, Fuse, shared_numbers
from .record import judge_order, judge_pools, judge_queue, judge_store
from .writer import DESKS, Writer

WRITERS = 4
SILENCE_SECONDS_MAX = 90


def warm_up(location, folder):
    """Do everything once, so that no forked writer spends its short life on imports. Gives the writes' usual times."""
    spans = shared_numbers(len(CALLS) + 1)
    fuse = Fuse(random.Random(0), shared_numbers(2), spans)
    fuse._light = lambda _: None
    with open(os.devnull, "wb") as nowhere:
        writer = Writer(location, random.Random(0), fuse, nowhere.fileno(), shared_numbers(DESKS), folder)
        with writer.gate, writer.pools:
            writer.configure()
            with writer.pools.slot("a", repository="acme/api"):
                writer.hold_slot("a")
            for _ in range(10):
                writer.hold_slot()
            writer.do_job()
            # The first times had the imports in them.
            for kind in range(len(CALLS)):
                spans[kind] = 0
            for _ in range(10):
                writer.configure()
                writer.hold_slot()
                writer.advance_task()
                writer.do_job()
    return spans


def play(location, folder, seed, kills, spans):
    """Gives the record, and the call and stage in which each writer died."""
    desks = shared_numbers(DESKS)

    def live(chance, whereabouts, pipe, told):
        writer = Writer(location, chance, Fuse(chance, whereabouts, spans), pipe, desks, folder)
        writer.work(configured=any(event[0] == "configured" for event in told))

    events, deaths = kill(seed, kills, live)
    judge_order(events)
    judge_store(location, events)
    judge_queue(location)
    judge_pools(location)
    return events, deaths


def kill(seed, kills, live):
    """`live` is a writer's life. It gets its chance, its whereabouts, the pipe to tell, and what was told before."""
    events, deaths, living, unread = [], [], {}, b""
    listening, telling = os.pipe()

    def fork(number):
        whereabouts = shared_numbers(2)
        # Only the writer has the other end, so its death makes this one readable.
        handle, alive = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                live(random.Random(f"{seed} {number}"), whereabouts, telling, events)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.close(alive)
        living[handle] = pid, whereabouts

    def end_the_living():
        for handle, (pid, _) in living.items():
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            os.close(handle)

    with ExitStack() as stack:
        stack.callback(os.close, listening)
        stack.callback(os.close, telling)
        stack.callback(end_the_living)
        while len(deaths) < kills:
            while len(living) < min(WRITERS, kills - len(deaths)):
                fork(len(deaths) + len(living))
            ready, *_ = select.select([listening, *living], [], [], SILENCE_SECONDS_MAX)
            assert ready, "the writers hang"
            for handle in set(ready) - {listening}:
                pid, (call, stage) = living.pop(handle)
                os.close(handle)
                assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL, "a writer met an error"
                deaths.append((CALLS[call], STAGES[stage]))
            while select.select([listening], [], [], 0)[0]:
                *lines, unread = (unread + os.read(listening, 65536)).split(b"\n")
                events += map(json.loads, lines)
    return events, deaths
