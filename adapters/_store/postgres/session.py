"""The connection that holds a process's leases and hears their doorbells, and the thread that keeps it alive."""

import os
import select
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from datetime import datetime

from wipgate.policy._leases import GRACE_SECONDS, Presence, Timing, presence_of, timing_of

from ..._errors import StoreError
from ..._system.background import in_background
from .address import Address
from .connections import Connections
from .faults import Broken, Refused, store_error
from .lease_holder import LeaseHolder
from .seats import Bell
from .wire import Statement, Wire

RETRY_SECONDS = 0.1

# These two confirm the leases, and tell when by the server's clock.
_LOCK = "SELECT clock_timestamp(), pg_advisory_lock(?)::text"
_ASK: Statement = ("SELECT clock_timestamp()", ())
_UNLOCK = "SELECT pg_advisory_unlock(?)"
# If only this side knows that the old connection is dead, its backend still holds the leases.
_EVICT = """SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND (classid::bigint << 32) | objid::bigint = ? AND pid <> pg_backend_pid()"""


class SessionLease:
    def __init__(self, session: "Session", name: str) -> None:
        self.name, self.lost = name, False
        self.ending_seconds = session.timing.ending
        self.holder: LeaseHolder | None = None
        self.on_loss: Callable[[], object] = lambda: None
        self._session = session

    def when_lost(self, call: Callable[[], object]) -> None:
        self.on_loss = call
        if self.lost:
            call()

    def tell_of_loss(self) -> None:
        self.on_loss()

    def pass_on(self) -> None:
        self._session.keep(self)

    def release(self) -> None:
        self._session.release(self)


class SessionBell(Bell):
    def __init__(self, session: "Session", channel: str) -> None:
        super().__init__()
        self.channel, self._session = channel, session

    def close(self) -> None:
        self._session.unlisten(self)


class Session:
    """While the connection is down, nothing new is leased, and the thread tries to regain what was."""

    def __init__(self, address: Address, connections: Connections, begin_write: Sequence[Statement]) -> None:
        self.grace_seconds = GRACE_SECONDS
        self._address, self._begin_write, self._process = address, begin_write, os.getpid()
        self._connections = connections
        self._lock = threading.RLock()
        self._wire: Wire | None = None
        self._leases: set[SessionLease] = set()
        self._bells: set[SessionBell] = set()
        # When the last question was asked that the server answered. It held the leases at least until then.
        self._confirmed_at = 0.0
        self._confirmed_there: datetime | None = None
        self._giving_up: threading.Event | None = None
        self._wake: int | None = None
        self._closing = False

    @property
    def timing(self) -> Timing:
        return timing_of(self.grace_seconds)

    def lease(self, name: str) -> SessionLease:
        lease = SessionLease(self, name)

        def take() -> None:
            self._begin((_LOCK, (self._address.key(name),)))
            self._stop_giving_up()
            self._leases.add(lease)
            self._tend()

        try:
            self._change(take)
            return lease
        except BaseException:
            lease.release()
            raise

    def listen(self, channel: str) -> SessionBell:
        bell = SessionBell(self, channel)

        def add() -> None:
            # If the thread is regaining the connection, it listens for this bell too.
            with suppress(StoreError) if self._leases or self._bells else nullcontext():
                self._begin((f"LISTEN {channel}", ()))
            self._bells.add(bell)
            self._tend()
            self._nudge()

        self._change(add, lambda: self._bells.discard(bell))
        return bell

    def keep(self, lease: SessionLease) -> None:
        def hand_over() -> None:
            lease.holder = LeaseHolder()
            if self._wire is not None:
                lease.holder.hold(self._wire.socket)

        self._change(hand_over)

    def release(self, lease: SessionLease) -> None:
        def let_go() -> None:
            if lease in self._leases:
                self._leases.remove(lease)
                unlocked = self._end((_UNLOCK, (self._address.key(lease.name),)))
                # A process that was stopped may get here before its threads have noticed anything.
                if not unlocked and time.monotonic() > self._confirmed_at + self.timing.give_up:
                    lease.lost = True
            holder, lease.holder = lease.holder, None
            if holder is not None:
                holder.close()

        if os.getpid() == self._process:
            self._change(let_go, lambda: self._leases.discard(lease))

    def unlisten(self, bell: SessionBell) -> None:
        def remove() -> None:
            self._bells.discard(bell)
            if all(other.channel != bell.channel for other in self._bells):
                self._end((f"UNLISTEN {bell.channel}", ()))

        if os.getpid() == self._process:
            self._change(remove, lambda: self._bells.discard(bell))

    def close(self) -> None:
        """A lease that is still held keeps the connection until its release."""
        self._closing = True
        self._change(self._drop_if_done)

    def _change(self, change: Callable[[], None], forget: Callable[[], None] = lambda: None) -> None:
        """After an interrupt nobody knows what the server holds, so the connection goes and the rest is regained."""
        try:
            with self._lock:
                change()
        except StoreError:
            raise
        except BaseException:
            # It is still ours if the interrupt fell on the end of the block.
            with suppress(RuntimeError):
                self._lock.release()
            with self._lock:
                forget()
                self._drop()
            raise

    def _drop_if_done(self) -> None:
        if self._closing and not self._leases and not self._bells:
            self._drop()

    def _begin(self, statement: Statement) -> None:
        try:
            if self._wire is not None:
                with suppress(Broken):
                    return self._send(statement)
            if self._leases or self._bells:
                raise Broken("the connection that holds the leases is being regained")
            self._wire = self._connections.open_session()
            self._send(statement)
        except (Broken, Refused) as fault:
            raise store_error(self._address, fault) from None

    def _end(self, statement: Statement) -> bool:
        """Whether the server answered. If not, the connection goes, which has the same effect."""
        with suppress(Broken, Refused):
            self._send(statement)
        answered = self._wire is not None
        self._drop_if_done()
        return answered

    def _send(self, statement: Statement | None) -> None:
        """With no statement, only hear the bells."""
        if (wire := self._wire) is None:
            return
        try:
            if statement is not None:
                asked_at = time.monotonic()
                rows = wire.send([statement], self.timing.reply)
                if statement[0] in (_LOCK, _ASK[0]):
                    self._confirmed_at, self._confirmed_there = asked_at, rows[0][0]
            notified = dict(wire.notifications() if self._bells else ())
        except BaseException:
            self._drop()
            raise
        for bell in self._bells:
            if bell.channel in notified:
                bell.ring()

    def _drop(self) -> None:
        if self._wire is not None:
            self._wire.close()
            self._wire = None
        if self._leases and self._giving_up is None:
            left = self._confirmed_at + self.timing.give_up - time.monotonic()
            self._giving_up = regained = threading.Event()
            in_background(lambda: self._give_up(regained, left), "wipgate-give-up")
        self._nudge()

    def _give_up(self, regained: threading.Event, seconds: float) -> None:
        """On a thread of its own, since regaining may hang for longer than the grace."""
        regained.wait(seconds)
        with self._lock:
            if regained.is_set():
                return
            self._giving_up = None
            self._lose()

    def _lose(self) -> None:
        for lease in self._leases:
            if not lease.lost:
                lease.lost = True
                # Ending one command takes a while, which the others do not have.
                in_background(lease.tell_of_loss, "wipgate-loss")
        for bell in self._bells:
            bell.ring()

    def _tend(self) -> None:
        if self._wake is None:
            woken, wake = os.pipe()
            os.set_blocking(wake, False)
            in_background(lambda: self._run(woken, wake), "wipgate-session")
            # Last, so that an interrupt cannot leave it set with no thread.
            self._wake = wake

    def _nudge(self) -> None:
        if self._wake is not None:
            with suppress(BlockingIOError):
                os.write(self._wake, b"\0")

    def _run(self, woken: int, wake: int) -> None:
        while True:
            poll = select.poll()
            poll.register(woken, select.POLLIN)
            with self._lock:
                if self._wake == wake and not self._leases and not self._bells:
                    self._stop_giving_up()
                    self._wake = None
                if self._wake != wake:
                    os.close(woken)
                    os.close(wake)
                    return
                due = self._confirmed_at + self.timing.ask - time.monotonic()
                with suppress(Broken, Refused):
                    self._send(_ASK if due <= 0 else None)
                # Without a bell, the replies to other threads would wake this one for nothing.
                if (wire := self._wire) is not None and self._bells:
                    poll.register(wire.socket, select.POLLIN)
            if wire is None:
                if not self._regain():
                    time.sleep(RETRY_SECONDS)
            elif any(descriptor == woken for descriptor, _ in poll.poll(max(0.0, due) * 1000)):
                os.read(woken, 4096)

    def _regain(self) -> bool:
        """Outside our lock, which a thread that holds the owner lock may be waiting for."""
        with self._lock:
            names = {lease.name for lease in self._leases}
        keys = {name: (self._address.key(name),) for name in names}
        try:
            self._connections.make_session(wire := Wire(self._address))
            if names:
                wire.send([(sql, key) for key in keys.values() for sql in (_EVICT, _LOCK)])
                # Under the owner lock, so that nobody who saw us absent notes that afterwards.
                cleared = [("DELETE FROM absences WHERE lease = ?", (name,)) for name in names]
                wire.send([*self._begin_write, *cleared, ("COMMIT", ())])
            asked_at = time.monotonic()
            ((now,),) = wire.send([_ASK])
        except (Broken, Refused):
            return False
        with self._lock, suppress(Broken, Refused):
            if self._wire is not None or not (self._leases or self._bells):
                return True
            if any(lease.name not in names for lease in self._leases):
                return False
            # This host's clock stands still while it sleeps. The others go by the server's.
            if presence_of(self._confirmed_there, now, self.grace_seconds) is Presence.GONE:
                self._lose()
            self._wire, self._confirmed_at, self._confirmed_there = wire, asked_at, now
            self._stop_giving_up()
            for name in names.difference(lease.name for lease in self._leases):
                self._send((_UNLOCK, keys[name]))
            for bell in self._bells:
                self._send((f"LISTEN {bell.channel}", ()))
                bell.ring()
            for lease in self._leases:
                if lease.holder is not None:
                    lease.holder.hold(wire.socket)
        return True

    def _stop_giving_up(self) -> None:
        if self._giving_up is not None:
            self._giving_up.set()
            self._giving_up = None
