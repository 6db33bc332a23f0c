"""Waiting for a change of tasks. A few processes have a seat and are rung; the rest hold no connection meanwhile."""

import os
import select
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from queue import Empty, SimpleQueue

from wipgate.policy._tasks import EVERYONE, Topics

from ..._system.background import in_background
from ..._system.waiters import Line
from ..protocol import LOOK_AGAIN_SECONDS
from ..retry import jittered
from .address import Address
from .connections import Connections
from .faults import Broken, Refused
from .transaction import HELD
from .wire import Wire

SEATS = 3
# While changes come faster than this, a waiter with a seat keeps the connection that it looks with.
LINGER_SECONDS = 0.1


class Bell:
    """Rings that come before a wait count as one."""

    def __init__(self) -> None:
        self._rings = SimpleQueue[Topics]()

    def wait(self, seconds: float) -> Topics:
        heard = Topics()
        with suppress(Empty):
            heard = self._rings.get(timeout=max(0.0, seconds))
            while True:
                heard |= self._rings.get_nowait()
        return heard

    def ring(self, topics: Topics = EVERYONE) -> None:
        self._rings.put(topics)

    def watch(self, leases: Iterable[str]) -> None:
        """The server tells nobody when a session ends. Waiters see it when they look again."""


class SeatBell(Bell):
    def __init__(self, seat: "Seat", connections: Connections) -> None:
        super().__init__()
        self._seat, self._connections = seat, connections

    def wait(self, seconds: float) -> Topics:
        """Without a seat it ends in time for the next look, however long it was asked to be."""
        if self._seat.take():
            if heard := super().wait(min(seconds, LINGER_SECONDS)):
                return heard
            seconds -= LINGER_SECONDS
        else:
            seconds = min(seconds, jittered(LOOK_AGAIN_SECONDS))
        self._connections.close_idle()
        return super().wait(seconds)

    def aim(self, topics: Topics) -> None:
        self._seat.line.aim(self.ring, topics)

    def crowd(self) -> int:
        return len(self._seat.line)

    def close(self) -> None:
        self._seat.leave(self)


class Seat:
    """One serves all bells of a process. It is a session's advisory lock, so it ends with its connection."""

    def __init__(self, address: Address, connections: Connections) -> None:
        self._address, self._connections, self._process = address, connections, os.getpid()
        self._keys = {address.key(f"seat/{number}") for number in range(SEATS)}
        self._lock = threading.Lock()
        self.line = Line()
        # A second handle on the listening connection, by which another thread can end it.
        self._socket: socket.socket | None = None

    def listen(self) -> SeatBell:
        bell = SeatBell(self, self._connections)
        try:
            self.line.join(bell.ring)
            self.take()
            Bell.wait(bell, 0)  # The look that follows sees all that came before.
        except BaseException:
            bell.close()
            raise
        return bell

    def take(self) -> bool:
        """Whether this process has a seat now. It asks on the connection of the last look, and never fails."""
        with self._lock, suppress(Broken, Refused, OSError):
            if self._socket is None and (wire := self._win()):
                self._socket = handle = socket.socket(fileno=os.dup(wire.socket))
                in_background(lambda: self._hear(wire, handle), "wipgate-seat")
                # For a change between the last look and now.
                self.line.ring()
        return self._socket is not None

    def leave(self, bell: SeatBell) -> None:
        if os.getpid() == self._process:
            with self._lock:
                self.line.leave(bell.ring)
                if not self.line and (handle := self._socket) is not None:
                    self._socket = None
                    with suppress(OSError):
                        handle.shutdown(socket.SHUT_RDWR)

    def _win(self) -> Wire | None:
        if self._connections.sessions_are_shared or (wire := self._connections.take_idle()) is None:
            return None
        try:
            if free := self._keys.difference(key for (key,) in wire.send([(HELD, ())])):
                self._connections.make_session(wire)
                if any(wire.send([("SELECT pg_try_advisory_lock(?)", (key,))]) == [(True,)] for key in free):
                    wire.send([(f"LISTEN {self._address.channel(None)}", ())])
                    return wire
        except BaseException:
            wire.close()
            raise
        self._connections.put_back(wire)
        return None

    def _hear(self, wire: Wire, handle: socket.socket) -> None:
        poll = select.poll()
        poll.register(handle, select.POLLIN)
        with suppress(Broken):
            while True:
                for _, message in wire.notifications():
                    self.line.ring(Topics(message.split()))
                poll.poll()
        with self._lock:
            if self._socket is handle:
                self._socket = None
            handle.close()
