"""The loop of `work`.

It has no state but its children, touches no store and starts no thread, so it can always fork.
"""

import os
import signal
import socket
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from enum import Enum, auto
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import NamedTuple, NoReturn

from attrs import define

from wipgate.policy._queue import Idleness

from .._errors import WipgateError
from .._store.protocol import Store
from .._system.child import handling
from .wrapper import Cleared, Ended, Order, Plan, Started, Trouble, Wrapper, clear_away

_STOPPING = (signal.SIGINT, signal.SIGTERM)
# A child that dies by itself is replaced no sooner, so that a fault cannot make this loop spin.
RESPAWN_SECONDS = 0.2

# What a child does.
Program = Callable[[Store, Connection], None]
# Runs beside the jobs until its pipe closes. It sends what is to be shown, and None after each pass.
Companion = Program


class Role(Enum):
    IDLE = auto()
    LOOKING = auto()
    RUNNING = auto()
    ENDING = auto()
    COMPANION = auto()


@define(eq=False)
class Child:
    pid: int
    pipe: Connection
    role: Role
    program: Program
    job: Started | None = None


class Died(NamedTuple):
    """The wrapper of this job."""

    job: Started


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
        jobs: int,
        companions: Sequence[Companion],
        tell: Callable[[object], None],
    ) -> None:
        self._open_store, self._plan, self._jobs, self._tell = open_store, plan, jobs, tell
        self._children: list[Child] = []
        self._absent, self._unheard = list(companions), set(companions)
        self._signals, self._order = 0, Order.LOOK
        self._store_is_known, self._trouble = False, False
        self._idleness: Idleness | None = None
        self._error: WipgateError | None = None
        self._outcomes, self._blocking = Counter[str](), 0
        self._resting_until = 0.0

    def run(self) -> Summary:
        with handling(_STOPPING, self._on_signal), _waking_on_signals() as self._alarm:
            try:
                while self._step():
                    pass
            finally:
                for child in self._children:
                    child.pipe.close()
                    if child.role is Role.COMPANION:
                        os.kill(child.pid, signal.SIGKILL)
                        os.waitpid(child.pid, 0)
        if self._error is not None:
            raise self._error
        return Summary(self._idleness, self._outcomes, self._blocking)

    def _step(self) -> bool:
        """Whether there is more to wait for."""
        ending = self._signals or self._error or self._idleness
        order = Order.STOP if self._signals > 1 else Order.DRAIN if ending else Order.LOOK
        if order is not self._order:
            self._order = order
            if self._signals:
                self._tell(order)
            self._order_all(order, Role.IDLE, Role.LOOKING, Role.RUNNING)
        rest = self._resting_until - time.monotonic()
        if not ending and rest <= 0:
            self._staff()
        elif ending and (self._signals > 2 or all(child.role is Role.COMPANION for child in self._children)):
            # After a third signal, wrappers that wait for the store do so by themselves.
            return False
        ready = wait([self._alarm, *(child.pipe for child in self._children)], rest if rest > 0 else None)
        if self._alarm in ready:
            self._alarm.recv(4096)
        for child in [each for each in self._children if each.pipe in ready]:
            try:
                message = child.pipe.recv()
            except (EOFError, OSError):
                self._bury(child)
            else:
                self._hear(child, message)
        return True

    def _staff(self) -> None:
        """One wrapper looks for a job whenever there is room for one. The others need not wake at each write."""
        while self._absent:
            self._fork(Role.COMPANION, self._absent.pop())
        if not self._having(Role.LOOKING) and len(self._having(Role.RUNNING)) < self._jobs:
            lookout = next(iter(self._having(Role.IDLE)), None) or self._fork(Role.IDLE, self._wrap)
            lookout.role = Role.LOOKING
            self._order_all(Order.LOOK, Role.LOOKING)

    def _hear(self, child: Child, message: object) -> None:
        match message:
            case Started():
                child.role, child.job = Role.RUNNING, message
            case Ended():
                child.role, child.job = Role.ENDING if message.last else Role.IDLE, None
                self._outcomes[message.ran.outcome] += 1
                self._blocking += message.ran.blocks
                self._look_again()
            case Cleared():
                child.role, child.job = Role.ENDING, None
                self._look_again()
                return
            case Idleness():
                if not self._having(Role.RUNNING) and not self._unheard:
                    self._idleness = message
                return
            case Trouble(error):
                had, self._trouble = self._trouble, error is not None
                self._store_is_known |= error is None
                if error is None and not had:
                    return
            case WipgateError():
                self._error, child.job = self._error or message, None
                return
            case None:
                self._unheard -= {child.program}
                self._look_again()
                return
        self._tell(message)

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

    def _order_all(self, order: Order, *roles: Role) -> None:
        for child in self._having(*roles):
            with suppress(OSError):
                child.pipe.send(order)

    def _on_signal(self, *_: object) -> None:
        self._signals += 1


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
