"""What `work` does beside its jobs, each in a process of its own, so that a forge that hangs stops no job."""

from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from .._errors import WipgateError
from .._gate.gate import Gate
from .._store.protocol import Store

COUNT_SECONDS = 2.0


class Counts(NamedTuple):
    states: Mapping[str, int]


class Synced(NamedTuple):
    """The sync has made a pass. It has done all that was due at `whole_at`, a time of the monotonic clock."""

    whole_at: float


class SyncFailed(NamedTuple):
    problem: str


def keep_counting(store: Store, pipe: Connection) -> None:
    last = None
    pipe.send(None)
    while not pipe.poll(COUNT_SECONDS):
        with suppress(WipgateError):
            if (states := Gate(store).status().tasks.states) != last:
                pipe.send(Counts(last := states))
