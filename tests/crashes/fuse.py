"""A writer's death: a kernel timer sends it SIGKILL, which is exact to microseconds however busy the machine is."""

import ctypes
import mmap
import signal
import struct
import time
from contextlib import contextmanager
from functools import partial

from wipgate.adapters._store.sqlite import transactions
from wipgate.adapters._store.sqlite.creation import create_database
from wipgate.adapters._store.sqlite.store import SqliteStore

CALLS = ("configure", "start", "launch", "settle", "close", "slot", "admit", "take", "end")
CALLS += ("sync", "develop", "publish", "alert")
OUTSIDE, ENTERING, WRITING, CREATING = STAGES = (
    "outside a write",
    "connecting, or waiting for the owner lock",
    "inside a write",
    "inside the store's creation",
)
LIBRT = ctypes.CDLL("librt.so.1", use_errno=True)


def shared_numbers(count):
    """Forked processes see the same ones, and what a killed one wrote stays."""
    return memoryview(mmap.mmap(-1, 8 * count)).cast("q")


def kill_me_after(nanoseconds):
    timer, event = ctypes.c_void_p(), struct.pack("Pii", 0, signal.SIGKILL, 0).ljust(64, b"\0")
    once = struct.pack("llll", 0, 0, *divmod(max(1, int(nanoseconds)), 10**9))
    if LIBRT.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) or LIBRT.timer_settime(
        timer, 0, once, None
    ):
        raise OSError(ctypes.get_errno(), "no timer")


class Fuse:
    """Is lit in a seeded write, and burns for a seeded share of the time that such a write takes.

    `whereabouts` always has the writer's call and stage; `spans` has the usual time of each call and of a creation.
    """

    def __init__(self, chance, whereabouts, spans, writes_max=12):
        self._chance, self._whereabouts, self._spans = chance, whereabouts, spans
        self._writes_left = chance.randint(1, writes_max)
        whereabouts[0] = whereabouts[1] = 0

    def enter(self, call):
        self._whereabouts[0] = CALLS.index(call)

    def attach(self, store):
        """This only watches. The store's own code runs unchanged."""
        write = store.write

        @contextmanager
        def watched_write(**options):
            with self._stage(ENTERING):
                with write(**options) as transaction:
                    self._whereabouts[1], began = STAGES.index(WRITING), time.monotonic_ns()
                    self._writes_left -= 1
                    if self._writes_left == 0:
                        self._light(self._whereabouts[0])
                    yield transaction
                self._note(self._whereabouts[0], began)

        store.write = watched_write
        if isinstance(store, SqliteStore):
            transactions.create_database = partial(self._create, create_database)
        else:
            store._create = partial(self._create, store._create)

    def _create(self, create, *arguments):
        with self._stage(CREATING):
            began = time.monotonic_ns()
            if self._chance.random() < 0.7:
                self._light(len(CALLS))
            create(*arguments)
            self._note(len(CALLS), began)

    @contextmanager
    def _stage(self, stage):
        before, self._whereabouts[1] = self._whereabouts[1], STAGES.index(stage)
        try:
            yield
        finally:
            self._whereabouts[1] = before

    def _light(self, kind):
        reach = 1 if self._chance.random() < 0.85 else 10
        kill_me_after(self._chance.random() * reach * self._spans[kind])

    def _note(self, kind, began):
        """Small steps toward the median, which a stall of the machine does not move."""
        took, usual = time.monotonic_ns() - began, self._spans[kind]
        self._spans[kind] = int(usual * (1.05 if took > usual else 0.95)) if usual else took
