"""A wrapper: it takes a job when it is told to, runs it and records its end, whatever becomes of `work`."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import closing, suppress
from enum import Enum, auto
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from wipgate.policy._queue import Idleness, TroubleCause
from wipgate.policy._tasks import Attendance, CloseOn, Step

from .._errors import WipgateError
from .._gate.around_jobs import published, site_for
from .._gate.forge.news import Published
from .._gate.lookup import make_readable
from .._gate.queueing import Taker, read_idleness
from .._gate.recovery import recover, recover_all, suspects, sweep_leases
from .._gate.running.attending import Attendant
from .._gate.running.runner import Command, Ran, Runner, Stopper
from .._gate.workspaces.options import Workspaces
from .._store.bookmark import Bookmark
from .._store.protocol import LOOK_AGAIN_SECONDS, Store
from .._store.retry import WHATEVER_FAILS, WHILE_AWAY, retrying
from .._store.waiting import Seen, Wait, for_tasks, last_answer
from .._system.background import deadline_after, in_background
from .._system.processes import end_all
from .._system.room import without_room
from .record import Identity, OwnRecord, Troubles

# A wrapper ends after so many jobs, so that nothing can pile up in it.
JOBS_MAX = 1000
# One that is idle for so long gives up its connections.
IDLE_SECONDS = 30
# So long must trouble on a shared store last, before it ends the work.
DOUBT_SECONDS = 3


class Plan(NamedTuple):
    command: Command
    identity: Identity
    close_on: CloseOn | None
    logs: str | None
    until_idle: bool
    bookmark: Bookmark
    workspaces: Workspaces | None = None


class Order(Enum):
    """From `work`. When its end of the pipe closes, that is DRAIN."""

    # Look for one job.
    LOOK = auto()
    # If it still looks, look again at once. This may come late, so it is no leave to take a further job.
    LOOK_AGAIN = auto()
    # Take no further job, and end.
    DRAIN = auto()
    # Also stop the job that runs.
    STOP = auto()


class Started(NamedTuple):
    step: Step
    attempt: int
    attendance: Attendance | None


class Ended(NamedTuple):
    """With `last`, its wrapper ends too. `published` is what was done with its work."""

    step: Step
    ran: Ran
    seconds: float
    last: bool
    published: Sequence[Published] = ()


class Outage(NamedTuple):
    """Something that time may mend. None says that it has."""

    error: WipgateError | None


class Cleared(NamedTuple):
    """What could be done about this job, whose wrapper has died or could not begin it, is done."""


class Warned(NamedTuple):
    """The loop has it printed, since a wrapper must not wait for a reader."""

    words: str


# An error ends `work`. Idleness is sent only under `until_idle`.
Message = Started | Ended | Cleared | Outage | Troubles | Warned | Idleness | WipgateError


class _Dismissed(Exception):
    """The wrapper is to take no further job."""


def clear_away(job: Started, store: Store, pipe: Connection) -> None:
    """Its command may still run and hold the lease, but nobody would hear of its end."""
    try:
        # First, since the store may be away for longer than the job may run.
        if (attendance := job.attendance) and attendance.wrapper and attendance.lease:
            end_all(attendance.wrapper, attendance.lease)
        with suppress(WipgateError):
            retrying(partial(recover, store, str(job.step.dispatch)), WHILE_AWAY)
    finally:
        pipe.send(Cleared())


class Wrapper:
    def __init__(self, store: Store, plan: Plan, pipe: Connection, *, store_is_known: bool) -> None:
        self._store, self._plan, self._pipe, self._store_is_known = store, plan, pipe, store_is_known
        self._attendant = Attendant(store, queued=True, close_on=plan.close_on, logs=plan.logs, work=plan.identity.name)
        self._selection, self._own = plan.identity.selection, OwnRecord(store, plan.identity)
        self._taker = Taker(
            store,
            self._selection,
            plan.command.seconds_max,
            self._attendant,
            agent=plan.command.agent,
            bookmark=plan.bookmark,
            before_reserving=self._check_still_wanted,
        )
        self._stopper, self._told, self._draining = Stopper(), threading.Event(), False
        self._idleness, self._believed_at = Idleness.BUSY, 0.0
        self._trouble: str | None = None
        self._full: dict[str, str] | None = None

    def run(self) -> None:
        for each in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda *_: setattr(self, "_draining", True))
        warnings.showwarning = lambda message, *_, **__: self._send(Warned(str(message)))
        in_background(self._listen, "wipgate-orders")
        try:
            for number in range(1, JOBS_MAX + 1):
                self._await_order()
                if (step := self._wait_for_job()) is None:
                    return
                with closing(self._attendant):
                    self._do(step, last=number == JOBS_MAX)
                    if number == 1:
                        # This wrapper may have taken the place of one that was killed.
                        with suppress(WipgateError):
                            sweep_leases(self._store)
        except OSError as error:
            # A job that found no room was given back, and the next wrapper waits for some.
            refused = WipgateError("system_error", f"The system refused: {error}.")
            self._send(Cleared() if without_room(self._plan.logs) else refused)
        except WipgateError as error:
            self._send(Outage(error) if error.code == "job_not_ended" else self._cause_of(error))

    def _cause_of(self, error: WipgateError) -> WipgateError:
        """A store that does not know this wrapper's job may be another one."""
        try:
            if error.code == "unknown_dispatch":
                with self._store.read() as transaction:
                    self._plan.bookmark.check(transaction)
        except WipgateError as cause:
            return cause
        return error

    def _listen(self) -> None:
        order = None
        while order is not Order.STOP:
            try:
                order = self._pipe.recv()
            except (EOFError, OSError):
                break
            self._draining |= order in (Order.DRAIN, Order.STOP)
            self._stopper.requested |= order is Order.STOP
            if order is not Order.LOOK_AGAIN:
                self._told.set()
            self._stopper.ring()
        self._draining = True
        self._told.set()
        self._stopper.ring()

    def _await_order(self) -> None:
        since = time.monotonic()
        while not self._draining and not self._told.wait(LOOK_AGAIN_SECONDS):
            if time.monotonic() > since + IDLE_SECONDS:
                self._store.close()

    def _wait_for_job(self) -> Step | None:
        """None once it is to end. A store that has never worked may have a wrong address or password."""
        at_first = WHATEVER_FAILS if self._store_is_known else WHILE_AWAY
        wait = Wait(
            self._look, None, at_first=at_first, then=WHATEVER_FAILS, unless=lambda: self._draining, rest=self._rest
        )
        try:
            return last_answer(wait, for_tasks(self._store, wait, partial(setattr, self._stopper, "bell")))
        except _Dismissed:
            return None
        except WipgateError as error:
            if self._draining and WHATEVER_FAILS.outlasts(error):
                return None
            raise

    def _check_still_wanted(self) -> None:
        """It may have waited long for the store's lock, and its listener may not yet have found the pipe closed."""
        if self._draining or os.getppid() != self._plan.identity.process.pid:
            raise _Dismissed

    def _look(self) -> Seen[Step | None]:
        if self._draining:
            return Seen(None)
        step = self._taker.attempt() if (has_room := self._has_room()) else None
        self._recovered()
        if step:
            return Seen(step)
        due_seconds = self._taker.due_seconds if has_room else LOOK_AGAIN_SECONDS
        return Seen(None, 0 if self._plan.until_idle and self._has_become_idle() else due_seconds)

    def _has_room(self) -> bool:
        """On the disks, and beside the jobs that a killed `work` has left."""
        if (full := without_room(self._plan.logs)) != self._full:
            self._send(Troubles(TroubleCause.DISK, full))
        self._full = full
        if not self._store_is_known:
            make_readable(self._store)
        with self._store.read() as transaction:
            self._plan.bookmark.check(transaction)
            if self._own.has_room(transaction) and not full:
                return True
            lost = suspects(transaction)
        # An attempt would have done this, and it may make room.
        recover_all(self._store, lost)
        return False

    def _has_become_idle(self) -> bool:
        """A job may have ended, or been lost, since the last attempt. So only what is found twice is told."""
        last, self._idleness = self._idleness, read_idleness(self._store, self._selection)
        if self._idleness is not last:
            # After a server's restart a job looks lost, until its wrapper has taken the lease again.
            is_doubtful = self._store.shared and self._idleness is Idleness.TROUBLED
            self._believed_at = deadline_after(DOUBT_SECONDS if is_doubtful else 0)
        elif last is not Idleness.BUSY and time.monotonic() >= self._believed_at:
            self._send(self._idleness)
        return self._idleness not in (last, Idleness.BUSY)

    def _rest(self, error: WipgateError, seconds: float) -> None:
        if error.code != self._trouble:
            self._trouble = error.code
            self._send(Outage(error))
        self._idleness = Idleness.BUSY
        self._told.clear()
        self._told.wait(seconds)

    def _recovered(self) -> None:
        if self._trouble or not self._store_is_known:
            self._send(Outage(None))
        self._trouble, self._store_is_known = None, True

    def _do(self, step: Step, *, last: bool) -> None:
        plan, assignment, began = self._plan, self._taker.assignment, time.monotonic()
        # Other wrappers will look meanwhile, so what this one has told of the disks no longer stands.
        self._idleness, self._full = Idleness.BUSY, None
        self._send(Started(step, assignment.attempt, assignment.job.attendance))
        runner = Runner(self._store, self._attendant, assignment.job.id, plan.command, self._stopper)
        ran = runner.run(site_for(self._store, plan.workspaces, assignment))
        seconds, news = time.monotonic() - began, published(self._store, plan.workspaces, step.task)
        self._draining |= ran.told_to_end
        self._told.clear()
        self._send(Ended(step, ran, seconds, last or self._draining, news))

    def _send(self, message: Message) -> None:
        with suppress(OSError):
            self._pipe.send(message)
