"""The loop of `work`.

It has no state but its children, touches no store and starts no thread, so it can always fork.
"""

import os
import select
import signal
import socket
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from enum import Enum, auto
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import NamedTuple, NoReturn

from attrs import define

from wipgate.policy._queue import Idleness, TroubleCause

from .._errors import WipgateError
from .._gate.forge.news import Published
from .._store.protocol import Store
from .._system.background import deadline_after
from .._system.child import handling
from .companions import Synced
from .record import Leaving, Troubles, keep_record
from .wrapper import Cleared, Ended, Order, Outage, Plan, Started, Wrapper, clear_away

_STOPPING = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
# A child that dies by itself is replaced no sooner, so that a fault cannot make this loop spin.
RESPAWN_SECONDS = 0.2
# At the end, a store or a reader that hangs is waited for so long.
PARTING_SECONDS = 3
# And the last alerts so long: one message that is on its way, and one more.
ALERTING_SECONDS = 65

# What a child does.
Program = Callable[[Store, Connection], None]
# Runs beside the jobs until its pipe closes. It sends what is to be shown, and after each pass None or `Synced`.
Companion = Program
# Prints news of that time. It is called in a child, so it may block.
Tell = Callable[[object, datetime], None]


class Role(Enum):
    IDLE = auto()
    LOOKING = auto()
    RUNNING = auto()
    ENDING = auto()
    COMPANION = auto()
    KEEPER = auto()
    ALERTER = auto()
    PRINTER = auto()


_WRAPPERS = (Role.IDLE, Role.LOOKING, Role.RUNNING, Role.ENDING)


@define(eq=False)
class Child:
    pid: int
    pipe: Connection
    role: Role
    program: Program
    job: Started | None = None
    synced: Synced | None = None


class Died(NamedTuple):
    """The wrapper of this job."""

    job: Started


class Needs(NamedTuple):
    connections: int


class Unread(NamedTuple):
    """So many lines were left out."""

    lines: int


class Summary(NamedTuple):
    """`idleness` is None if a signal ended the work. `blocking` of the jobs that succeeded gave that verdict."""

    idleness: Idleness | None
    outcomes: Counter[str]
    blocking: int


class Work:
    def __init__(
        self,
        open_store: Callable[[], Store],
        plan: Plan,
        companions: Sequence[Companion],
        alerter: Program,
        tell: Tell,
    ) -> None:
        self._alerter = alerter
        self._open_store, self._plan, self._print = open_store, plan, partial(_keep_printing, tell)
        self._children: list[Child] = []
        self._absent, self._unheard = list(companions), set(companions)
        self._signals, self._order = 0, Order.LOOK
        self._store_is_known, self._trouble = False, False
        self._idleness: Idleness | None = None
        self._error: WipgateError | None = None
        self._outcomes, self._blocking = Counter[str](), 0
        self._resting_until, self._unread = 0.0, 0
        self._troubles = {cause: Troubles(cause, {}) for cause in TroubleCause}
        self._changed_at = 0.0
        self._had_terminal = _has_terminal()

    def run(self, *, is_on_server: bool) -> Summary:
        """It tells the summary too."""
        with handling(_STOPPING, self._on_signal), _waking_on_signals() as self._alarm:
            try:
                if is_on_server:
                    # Two for each wrapper, and one more while it takes a job; two each for the keeper and alerts.
                    self._tell(Needs(2 * self._plan.identity.jobs_max + 5 + len(self._absent)))
                while self._step():
                    pass
                self._see_alerts_out()
                done = Summary(self._idleness, self._outcomes, self._blocking)
                self._part(None if self._error else done)
            finally:
                for child in self._children:
                    child.pipe.close()
                    if child.role not in _WRAPPERS:
                        os.kill(child.pid, signal.SIGKILL)
                        os.waitpid(child.pid, 0)
        if self._error is not None:
            raise self._error
        return done

    def _see_alerts_out(self) -> None:
        """The last job may have left its task stuck. Whoever signals again does not want to wait for that."""
        deadline, signals = deadline_after(ALERTING_SECONDS), self._signals
        self._order_all(Leaving.STOPPED, Role.ALERTER)
        while self._having(Role.ALERTER) and self._signals == signals < 2 and time.monotonic() < deadline:
            self._listen(self._having(Role.ALERTER), deadline - time.monotonic())

    def _part(self, done: Summary | None) -> None:
        """Sign off, and let the last lines be read. Unless a signal has come, a slow reader may take its time."""
        self._order_all(Leaving.STOPPED, Role.KEEPER)
        deadline, signals = deadline_after(PARTING_SECONDS), self._signals
        printers = self._having(Role.PRINTER) or [self._fork(Role.PRINTER, self._print)]
        with suppress(OSError):
            # `_tell` has left room for this.
            for news in filter(None, [self._unread and Unread(self._unread), done]):
                printers[0].pipe.send((news, datetime.now(UTC)))
            printers[0].pipe.send(None)
        for child in (*self._having(Role.KEEPER), *printers):
            is_patient = child.role is Role.PRINTER and not signals
            while self._signals == signals:
                seconds = None if is_patient else max(deadline - time.monotonic(), RESPAWN_SECONDS)
                if self._alarm not in wait([self._alarm, child.pipe], seconds):
                    break
                self._alarm.recv(4096)

    def _tell(self, news: object) -> None:
        """It never waits. A socket counts as writable only while it has much room left."""
        printer = next(iter(self._having(Role.PRINTER)), None) or self._fork(Role.PRINTER, self._print)
        (poll := select.poll()).register(printer.pipe, select.POLLOUT)
        if not poll.poll(0):
            self._unread += 1
            return
        unread, self._unread = self._unread, 0
        with suppress(OSError):
            for each in (Unread(unread), news) if unread else (news,):
                printer.pipe.send((each, datetime.now(UTC)))

    def _step(self) -> bool:
        """Whether there is more to wait for."""
        ending = self._signals or self._error or self._idleness
        order = Order.STOP if self._signals > 1 else Order.DRAIN if ending else Order.LOOK
        if order is not self._order:
            self._order = order
            if self._signals:
                self._tell(order)
                self._order_all(Leaving.DRAINING, Role.KEEPER)
            self._order_all(order, Role.IDLE, Role.LOOKING, Role.RUNNING)
        rest = self._resting_until - time.monotonic()
        if not ending and rest <= 0:
            self._staff()
        elif ending and (self._signals > 2 or not self._having(*_WRAPPERS)):
            # After a third signal, wrappers that wait for the store do so by themselves.
            return False
        self._listen(self._children, rest if rest > 0 else None)
        return True

    def _listen(self, children: Sequence[Child], seconds: float | None) -> None:
        ready = wait([self._alarm, *(child.pipe for child in children)], seconds)
        if self._alarm in ready:
            self._alarm.recv(4096)
        for child in [each for each in children if each.pipe in ready]:
            try:
                message = child.pipe.recv()
            except (EOFError, OSError):
                self._bury(child)
            else:
                self._hear(child, message)

    def _staff(self) -> None:
        """One wrapper looks for a job whenever there is room for one. The others need not wake at each write."""
        if not self._having(Role.KEEPER):
            self._fork(Role.KEEPER, partial(keep_record, self._plan.identity))
            for troubles in self._troubles.values():
                self._order_all(troubles, Role.KEEPER)
        if not self._having(Role.ALERTER):
            self._fork(Role.ALERTER, self._alerter)
        while self._absent:
            self._fork(Role.COMPANION, self._absent.pop())
        if not self._having(Role.LOOKING) and len(self._having(Role.RUNNING)) < self._plan.identity.jobs_max:
            lookout = next(iter(self._having(Role.IDLE)), None) or self._fork(Role.IDLE, self._wrap)
            lookout.role = Role.LOOKING
            self._order_all(Order.LOOK, Role.LOOKING)

    def _hear(self, child: Child, message: object) -> None:
        if isinstance(message, Ended | Cleared) or (isinstance(message, Published) and not message.problem):
            self._changed_at = time.monotonic()
        match message:
            case Started():
                child.role, child.job = Role.RUNNING, message
            case Ended():
                child.role, child.job = Role.ENDING if message.last else Role.IDLE, None
                self._outcomes[message.ran.outcome] += 1
                self._blocking += message.ran.blocks
                self._look_again()
                for news in (message._replace(published=()), *message.published):
                    self._tell(news)
                return
            case Cleared():
                child.role, child.job = Role.ENDING, None
                self._look_again()
                return
            case Idleness():
                if not self._having(Role.RUNNING) and not self._unheard and self._has_synced():
                    self._idleness = message
                return
            case Troubles(cause):
                if message == self._troubles[cause]:
                    return
                self._troubles[cause] = message
                self._order_all(message, Role.KEEPER)
                if cause is TroubleCause.FORGE:
                    # The sync has a line for each task.
                    return
            case Outage(error):
                had, self._trouble = self._trouble, error is not None
                self._store_is_known |= error is None
                if error is None and not had:
                    return
            case WipgateError():
                self._error, child.job = self._error or message, None
                return
            case None | Synced():
                child.synced = message
                self._unheard -= {child.program}
                self._look_again()
                return
        self._tell(message)

    def _has_synced(self) -> bool:
        """A job's end or a push may have made a repair or a merge due. If no sync has looked since, it asks for one."""
        behind = [each for each in self._children if each.synced and each.synced.whole_at < self._changed_at]
        for child in behind:
            with suppress(OSError):
                child.pipe.send(Order.LOOK_AGAIN)
        return not behind

    def _look_again(self) -> None:
        """The lookout may have found nothing to do before this loop could take its word for it."""
        if self._plan.until_idle and not self._having(Role.RUNNING):
            self._order_all(Order.LOOK_AGAIN, Role.LOOKING)

    def _bury(self, child: Child) -> None:
        self._children.remove(child)
        child.pipe.close()
        os.waitpid(child.pid, 0)
        if child.role is not Role.ENDING:
            self._resting_until = time.monotonic() + RESPAWN_SECONDS
        if child.role is Role.COMPANION:
            self._absent.append(child.program)
            if child.synced:
                self._unheard.add(child.program)
        if child.job:
            self._tell(Died(child.job))
            # The job counts as running until its processes are gone.
            self._fork(Role.RUNNING, partial(clear_away, child.job)).job = child.job

    def _wrap(self, store: Store, pipe: Connection) -> None:
        Wrapper(store, self._plan, pipe, store_is_known=self._store_is_known).run()

    def _fork(self, role: Role, program: Program) -> Child:
        ours, theirs = Pipe()
        # Until it has a session and handlers of its own, a signal that is meant for us would reach it too.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)
        try:
            if (pid := os.fork()) == 0:
                self._become(program, theirs, [ours, *(child.pipe for child in self._children)], before)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        theirs.close()
        self._children.append(child := Child(pid, ours, role, program))
        return child

    def _become(self, program: Program, pipe: Connection, others: list[Connection], mask: set[int]) -> NoReturn:
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            for each in others:
                each.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            with closing(self._open_store()) as store, suppress(BrokenPipeError, ConnectionResetError):
                program(store, pipe)
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(0)

    def _having(self, *roles: Role) -> list[Child]:
        return [child for child in self._children if child.role in roles]

    def _order_all(self, order: Order | Leaving | Troubles, *roles: Role) -> None:
        for child in self._having(*roles):
            with suppress(OSError):
                child.pipe.send(order)

    def _on_signal(self, number: int, _: object) -> None:
        # A terminal that is closed may send two, one of them through its shell. That is no impatience.
        is_hang_up = number == signal.SIGHUP and self._had_terminal and not _has_terminal()
        self._signals = max(self._signals, 1) if is_hang_up else self._signals + 1


def _keep_printing(tell: Tell, _: Store, pipe: Connection) -> None:
    with suppress(EOFError):
        for news, at in iter(pipe.recv, None):
            # The jobs go on, whether or not anyone reads this.
            with suppress(OSError):
                tell(news, at)


def _has_terminal() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0):
        return True
    return False


@contextmanager
def _waking_on_signals() -> Iterator[socket.socket]:
    """A socket that becomes readable at each signal."""
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        before = signal.set_wakeup_fd(writer.fileno())
        try:
            yield reader
        finally:
            signal.set_wakeup_fd(before)
