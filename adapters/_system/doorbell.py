"""Waking a process without polling: each waiter listens on a FIFO of its own."""

import errno
import os
import select
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from wipgate.policy._tasks import EVERYONE, Topics

from .leases import when_free
from .ownership import hand_over

# A longer message could be torn.
MESSAGE_BYTES_MAX = 512


class Doorbell(Protocol):
    def wait(self, seconds: float) -> Topics:
        """What it was rung for; nothing if the time ran out."""

    def ring(self) -> None: ...

    def watch(self, leases: Iterable[str]) -> None:
        """Ring when one of these is let go, if the store can tell."""

    def close(self) -> None: ...


class FifoDoorbell:
    def __init__(self, path: Path, leases: Path) -> None:
        # A ringer removes a FIFO that nobody reads, so it gets its name only once it is open.
        unnamed = path.with_name(f"{path.name}.new")
        os.mkfifo(unnamed, 0o600)
        self._path, self._leases = path, leases
        self._watched: set[str] = set()
        self._closing = threading.Lock()
        # Being a writer too, the reader never sees a hang-up.
        self._fifo = os.open(unnamed, os.O_RDWR | os.O_NONBLOCK)
        os.rename(unnamed, path)
        hand_over(path)

    def wait(self, seconds: float) -> Topics:
        poll = select.poll()
        poll.register(self._fifo, select.POLLIN)
        if poll.poll(max(0.0, seconds) * 1000):
            with suppress(BlockingIOError):
                return Topics(os.read(self._fifo, 65536).decode(errors="replace").split())
        return Topics()

    def ring(self) -> None:
        with self._closing, suppress(OSError):
            os.write(self._fifo, _message(EVERYONE))

    def watch(self, leases: Iterable[str]) -> None:
        for name in set(leases) - self._watched:
            self._watched.add(name)
            when_free(os.path.join(self._leases, name), self.ring)

    def close(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        with self._closing:
            os.close(self._fifo)
            self._fifo = -1


def ring(path: Path | str, topics: Topics = EVERYONE) -> bool:
    """False if nobody listens there. A bell that fails costs only time: waiters look again by themselves."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:
            with suppress(OSError):
                os.unlink(path)
        return False
    with suppress(OSError):
        os.write(descriptor, _message(topics))
    os.close(descriptor)
    return True


def _message(topics: Topics) -> bytes:
    message = " ".join([*topics, ""]).encode()
    return message if len(message) <= MESSAGE_BYTES_MAX else _message(EVERYONE)
