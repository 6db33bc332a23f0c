"""One process's connections: who may use one, which are idle, and which may carry a session."""

import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from ..retry import jittered, stands_back
from .address import Address
from .faults import SHARED_SESSION, Full, Refused
from .pooler import keeps_session
from .wire import Wire

FULL_SECONDS_MAX = 5.0
RETRY_SECONDS = 0.1


# A place in a line. Something is put in when it may go ahead.
Turn = SimpleQueue[None]


class Line:
    """The first `width` turns go ahead. Unlike a semaphore, it is safe to leave twice, or without joining."""

    def __init__(self, width: int) -> None:
        self._width, self._turns = width, list[Turn]()

    def join(self, turn: Turn, seconds: float) -> bool:
        self._turns.append(turn)
        if turn not in self._turns[: self._width]:
            try:
                turn.get(timeout=seconds)
            except Empty:
                return False
        return True

    def leave(self, turn: Turn) -> None:
        if turn in self._turns:
            self._turns.remove(turn)
        for each in self._turns[: self._width]:
            each.put(None)


class Connections:
    def __init__(self, address: Address) -> None:
        self._address, self._idle = address, list[Wire]()
        self.sessions_are_shared = False

    def open(self) -> Wire:
        """A full server is waited out briefly. Whoever will try again anyway leaves the next free place to others."""
        deadline = time.monotonic() + FULL_SECONDS_MAX
        while True:
            try:
                return Wire(self._address)
            except Full:
                if stands_back() or time.monotonic() >= deadline:
                    raise
            time.sleep(jittered(RETRY_SECONDS))

    def take_idle(self) -> Wire | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def put_back(self, wire: Wire) -> None:
        if wire.close.alive:
            self._idle.append(wire)

    def close_idle(self) -> None:
        while wire := self.take_idle():
            wire.close()

    def open_session(self) -> Wire:
        """One that may hold locks and listen between transactions."""
        self._refuse_if_shared()
        self.make_session(wire := self.open())
        return wire

    def make_session(self, wire: Wire) -> None:
        if wire.pooled:
            try:
                if not keeps_session(wire, self._address):
                    self.sessions_are_shared = True
                self._refuse_if_shared()
                wire.own_session()
            except BaseException:
                wire.close()
                raise

    def _refuse_if_shared(self) -> None:
        if self.sessions_are_shared:
            raise Refused(SHARED_SESSION, "other clients are given the same server session")
