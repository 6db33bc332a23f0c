"""What a store must offer. Tables are reached by plain SQL with `?` parameters, and hold no rule."""

import shlex
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from wipgate.policy._leases import Presence
from wipgate.policy._tasks import Topics

from .._errors import StoreError
from .._system.doorbell import Doorbell
from .._system.leases import Lease
from .._system.waiters import TaskBell
from .actor import Actor

FORMAT_VERSION = 3
# From this one on, a store has all that a reader needs, and reads as it is.
FORMAT_READABLE = 2
LOCK_WAIT_SECONDS_MAX = 60
# A waiter is rung for what changes in the store. What changes outside it, such as the time, is seen this late.
LOOK_AGAIN_SECONDS = 2.0

Query = tuple[str, tuple[object, ...]]


class OneTask(NamedTuple):
    """`query` finds it. A write that is `winding_down` reads no other task, and raises no count."""

    query: Query
    winding_down: bool = False


UNREACHABLE = "store_unreachable"
NEEDS_MIGRATION = "store_needs_migration"
OUTCOME_UNKNOWN = "store_outcome_unknown"
# From `Store.lease`, behind a pooler in transaction mode. An open transaction can go on.
CANNOT_LEASE = "store_cannot_lease"


class Transaction(Protocol):
    # Of the store. Only a read can meet an older one.
    format: int

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]: ...

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None: ...

    def once(self, query: Query) -> list[Any]:
        """The rows of a query that many ask, such as that of the revision in force. It is made only for the first."""

    def outdate(self, query: Query) -> None:
        """This transaction has changed the rows of that query."""

    def now(self) -> datetime:
        """One time for the whole transaction, and no earlier than that of any record that it began with."""

    def is_leased(self, name: str) -> bool | None:
        """Whether someone holds that lease at this moment; None if that cannot be told."""

    def presence(self, name: str) -> Presence:
        """Of the run that has this lease. A write notes one that is missing, which starts its grace."""

    def forget_lease(self, name: str) -> None:
        """Remove what a dead holder left."""

    def sweep_leases(self, prefix: str, in_use: Callable[[], Collection[str]]) -> None:
        """Forget those that no record names, because their process died before it could commit."""

    def take_turn(self) -> None:
        """Where writes overlap, the rest of this one goes alone, up to its commit. The log's order rests on that."""

    def announce(self, lease: str) -> None:
        """Once this has committed, ring for the holder of that lease."""

    def wake(self, topics: Topics) -> None:
        """Likewise for those who wait for such a change of tasks."""


class Store(Protocol):
    actor: Actor

    @property
    def shared(self) -> bool:
        """Whether its records may be about other hosts."""

    def mark_shared(self) -> None: ...

    @property
    def location(self) -> str:
        """Where it is, fit to be shown."""

    @property
    def full_location(self) -> str:
        """With any password, for a command that calls wipgate in its turn."""

    def read(self) -> AbstractContextManager[Transaction]:
        """One consistent view. It waits for no writer and creates nothing."""

    def write(
        self, *, create: bool = False, durable: bool = True, reading: Sequence[Query] = (), only: OneTask | None = None
    ) -> AbstractContextManager[Transaction]:
        """One transaction under the owner lock. If not `durable`, it may be lost when the machine stops.

        `reading` has queries that it will make. A server answers them with the lock, which is then held less long.
        With `only` it changes nothing but that task, so a server may let it overlap with a write that winds one down.
        """

    def listen(self, lease: str) -> Doorbell: ...

    def listen_for_tasks(self) -> TaskBell: ...

    def lease(self, name: str) -> Lease:
        """Take a lease under a name that was never used. It ends with this process at the latest."""

    def verify(self) -> list[str]:
        """What the database itself finds damaged."""

    def close(self) -> None: ...


def busy(location: str, holder: str | None = None) -> StoreError:
    way_out = f"It is held by {holder}. Resume or end it" if holder else "Look for a stopped process that uses it"
    words = f"stayed locked for {LOCK_WAIT_SECONDS_MAX} seconds. {way_out}"
    return StoreError("store_busy", f"The store {location} {words}.")


def too_new(location: str, version: int) -> StoreError:
    words = f"was written by a newer wipgate. Upgrade to use it (format {version}; this version reads {FORMAT_VERSION})"
    return StoreError("store_too_new", f"The store {location} {words}.")


def needs_migration(location: str, owner: str | None = None) -> StoreError:
    """With `owner`, only that role may do it."""
    who = f", which only its owner may migrate. As the role {owner}, run" if owner else ". To migrate it, run"
    command = f"wipgate store migrate --store {shlex.quote(location)}"
    return StoreError(NEEDS_MIGRATION, f"The store {location} has an older format{who}: {command}")
