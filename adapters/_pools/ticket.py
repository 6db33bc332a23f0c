"""One run's way through its pool: arrive, wait, hold, leave."""

import math
import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from wipgate.policy import _pools as rules
from wipgate.policy._leases import Presence, Stop
from wipgate.policy._pools import Entry, Exit, Run, RunOutcome, Subject

from .._errors import InputError, MustWait, WipgateError, accepted
from .._store import runs
from .._store.protocol import Store, Transaction
from .._store.retry import REPEATABLE, retrying
from .._store.waiting import Seen, Wait, last_answer
from .._system.doorbell import Doorbell
from .._system.leases import Lease
from . import descriptors
from .enclosing import statements
from .grants import UNCLAIMED, limits_in_force, read_pool
from .nesting import blocking_ancestors

LEASE_PREFIX = "r-"


class Ticket:
    """Made by `arrive`. Whatever happens next, `leave` must be called."""

    def __init__(self, store: Store, run: Entry, lease: Lease, *, started: bool) -> None:
        self.store, self.run, self.lease, self.started = store, run, lease, started
        self.id, self.number, self.name = run.id, runs.run_number(run.id), run.lease
        self._began = False
        self._bell: Doorbell | None = None
        self._interrupted = False
        self._ahead = 0
        self._process = os.getpid()

    def wait(
        self, timeout: float | None, on_wait: Callable[[str], object] | None = None, enclosing: Collection[str] = ()
    ) -> None:
        """Block until the run holds its slot. `on_wait` is told once why it does not yet.

        `enclosing` has the leases that this process cannot give back meanwhile.
        """
        if self.started:
            return
        # It listens before its first look, so that no grant falls between the two.
        bell, idle, nested = self.listen(), False, True

        def look() -> Seen[bool]:
            if self._interrupted or self._look(bell, idle=idle):
                return Seen(True)
            descriptors.to_open[self.name] = 0
            return Seen(False, math.inf)

        def sleep() -> None:
            nonlocal idle, nested, on_wait
            nested = nested and wait.retrying(partial(self._check_nesting, timeout, enclosing))
            if on_wait is not None and (why := wait.retrying(self._why)):
                on_wait(why[1])
                on_wait = None
            idle = not bell.wait(wait.seconds_to_sleep(self._ahead))

        wait = Wait(look, timeout, at_first=REPEATABLE, then=REPEATABLE, unless=self._is_lost)
        # With no reason left it was granted or ended just now, and one more look tells which.
        while not last_answer(wait, nullcontext(sleep)):
            if why := self._why():
                raise MustWait(*why)
            idle = True

    def begin(self) -> None:
        """Just before the work begins, since the grant may be old by then."""
        if self.lease.lost:
            raise _ended_unstarted(self.id, RunOutcome.LOST)
        self._began = True
        descriptors.to_open[self.name] = 0

    def listen(self) -> Doorbell:
        if self._bell is None:
            self._bell = self.store.listen(self.name)
        return self._bell

    def interrupt(self) -> None:
        """From another thread: make `wait` return."""
        self._interrupted = True
        if self._bell is not None:
            self._bell.ring()

    def is_cancelling(self) -> bool:
        with self._turn(), self.store.read() as transaction:
            *_, cancelling = runs.state(transaction, self.number, self.name)
        return cancelling

    def outcome(self, how: Exit | Stop, status: int | None = None) -> RunOutcome:
        return rules.outcome_of(how, status, began=self._began, lost=self.lease.lost)

    def leave_after(self, error: type[BaseException]) -> None:
        """The error is on its way out, and says more than a failing store would."""
        with suppress(WipgateError):
            self.leave(self.outcome(exit_by(error)))

    def leave(self, outcome: RunOutcome, status: int | None = None) -> RunOutcome:
        """Gives the outcome, which differs if the run was cancelled while this process was stopped.

        The lease goes last, or the run would pass for dead. If the store fails, that alone frees the slot.
        """
        try:
            if os.getpid() == self._process:
                return retrying(partial(self._end, outcome, status), REPEATABLE, unless=self._is_lost)
            return outcome
        finally:
            try:
                if self._bell is not None:
                    self._bell.close()
            finally:
                self.let_go()

    def let_go(self) -> None:
        """Safe at any stage, and twice."""
        descriptors.to_open.pop(self.name, None)
        statements.pop(self.name, None)
        self.lease.release()

    def _end(self, outcome: RunOutcome, status: int | None) -> RunOutcome:
        with self.store.write(durable=False) as transaction:
            changes = rules.leave(read_pool(transaction, self.run.pool, whole=False), self.name, outcome, status)
            runs.apply(transaction, changes)
            if changes.idle:
                transaction.sweep_leases(LEASE_PREFIX, lambda: runs.leases(transaction) | {self.name})
            if any(end.entry.lease == self.name for end in changes.ended):
                return outcome
            _, recorded, _ = runs.state(transaction, self.number, self.name)
        return RunOutcome.CANCELLED if recorded is RunOutcome.CANCELLED else outcome

    def _turn(self) -> AbstractContextManager[object]:
        return descriptors.readers(os.getpid(), self.store.location, self.number % descriptors.READERS_MAX)

    def _is_lost(self) -> bool:
        """A server that is away is tried again for as long as the lease may still be regained."""
        return self.lease.lost

    def _look(self, bell: Doorbell, *, idle: bool) -> bool:
        """Whether the run has started. If not, watch those whose death would matter."""
        while True:
            with self._turn(), self.store.read() as transaction:
                if self._is_granted(transaction):
                    break
                holders, predecessor = runs.holders_and_predecessor(transaction, self.run.pool, self.number)
                watched = predecessor or holders
                # The first waiter may be stopped, so after a silence everyone looks at the holders.
                probed = watched + holders if idle else watched
                unnoted = any(transaction.presence(each.lease) in (Presence.MISSING, Presence.GONE) for each in probed)
                overdue = idle and rules.is_overdue(read_pool(transaction, self.run.pool, whole=False))
                if not unnoted and not overdue:
                    bell.watch(each.lease for each in watched)
                    self._ahead = runs.count_ahead(transaction, self.run.pool, self.number) - len(holders)
                    return False
            with self.store.write(durable=False) as transaction:
                runs.apply(transaction, rules.reap(read_pool(transaction, self.run.pool)))
            idle = False
        # Under the owner lock, so that a cancel either comes first and frees the slot, or finds it claimed.
        with self.store.write(durable=False) as transaction:
            granted = self._is_granted(transaction)
            runs.set_process(transaction, self.number, None)
        self.started = granted
        return granted

    def _is_granted(self, transaction: Transaction) -> bool:
        started, recorded, cancelling = runs.state(transaction, self.number, self.name)
        if outcome := rules.outcome_of_waiter(recorded, cancelling=cancelling, lost=self.lease.lost):
            raise self._ended(transaction, outcome)
        return started

    def _check_nesting(self, timeout: float | None, enclosing: Collection[str]) -> bool:
        """Refuse a wait that only the runs around it could end. False if none of them holds a slot here."""
        with self._turn(), self.store.read() as transaction:
            ancestors = blocking_ancestors(transaction, self.run, enclosing)
        if not ancestors:
            return ancestors is not None
        words = (
            f"The run {self.id} would wait for ever: it was started within {' and '.join(ancestors)}, which holds what "
            f"it needs in the pool {self.run.pool}. Run its work directly, or in another pool."
        )
        # A caller with a timeout is ready for the answer that it would get in the end.
        if timeout is not None and (wait := self._why()):
            raise MustWait(wait[0], words)
        self._end(RunOutcome.REFUSED, None)
        raise InputError("nested_run", words)

    def _why(self) -> tuple[str, str] | None:
        """The reason, and it in words; None if the run no longer waits."""
        from wipgate.policy._status import queued_runs

        from .._messages.pools import describe_wait

        with self._turn(), self.store.read() as transaction:
            records = [record for record, _ in runs.unfinished(transaction) if record.run.pool == self.run.pool]
            waiters = queued_runs(limits_in_force(transaction), records, transaction.now())
        return next(
            (
                (each.reason, f"{self.id}: must wait ({each.reason}): {describe_wait(each)}")
                for each in waiters
                if each.id == self.id
            ),
            None,
        )

    def _ended(self, transaction: Transaction, outcome: str) -> WipgateError:
        if outcome == RunOutcome.REFUSED:
            refusal = rules.misfit(limits_in_force(transaction), self.run)
            code, words = (refusal.code, f" {refusal.message}") if refusal else ("limits_changed", "")
            return InputError(code, f"The limits changed while {self.id} waited.{words}")
        return _ended_unstarted(self.id, outcome)


def exit_by(error: type[BaseException]) -> Exit:
    if issubclass(error, MustWait):
        return Exit.TIMEOUT
    return Exit.ERROR if issubclass(error, Exception) else Exit.INTERRUPT


def _ended_unstarted(id: str, outcome: str) -> WipgateError:
    return WipgateError(f"run_{outcome}", f"The run {id} was {outcome} before it could start.")


def arrive(store: Store, place: Callable[[Transaction], tuple[Run, Subject]], *, create: bool) -> Ticket:
    """Join a queue, and start at once if the rule allows."""
    name, lease = f"{LEASE_PREFIX}{os.urandom(10).hex()}", None
    try:
        with store.write(create=create, durable=False) as transaction:
            run, subject = place(transaction)
            entry = Entry.of(run, name, runs.run_id(runs.next_number(transaction)))
            changes = accepted(rules.arrive(read_pool(transaction, run.pool, whole=False), entry))
            descriptors.require_room()
            lease = store.lease(name)
            runs.apply(transaction, changes, subject)
            if not (started := entry in changes.started):
                runs.set_process(transaction, runs.run_number(entry.id), UNCLAIMED)
            descriptors.to_open[name] = 0 if started else descriptors.WAITER_OPENS
        return Ticket(store, entry, lease, started=started)
    except BaseException:
        descriptors.to_open.pop(name, None)
        if lease is not None:
            lease.release()
        raise
