from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import Any

from wipgate.policy._leases import Presence, presence_of
from wipgate.policy._tasks import Topics

from ..context import WithContext
from ..protocol import Query
from .address import Address
from .wire import Statement, Wire

PENDING_MAX = 500

HELD = """SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


class PostgresTransaction(WithContext):
    """A statement with no rows waits for the next query, or the commit, and shares its round trip."""

    def __init__(
        self,
        wire: Wire,
        address: Address,
        began_at: datetime,
        grace_seconds: int,
        clock: Callable[[], datetime] | None,
        *,
        format: int,
        writes: bool,
        answered: dict[Query, list[Any]],
    ) -> None:
        self._wire, self._address, self._writes = wire, address, writes
        self._began_at, self._grace_seconds = began_at.astimezone(UTC), grace_seconds
        self.begin_context(clock, self._began_at)
        self.format, self.changed = format, False
        self._has_turn = self._is_patient = False
        self._pending: list[Statement] = []
        self._answered = answered
        self._announced: set[tuple[str, str]] = set()
        self._held: set[int] | None = None
        self._absent: dict[str, datetime] | None = None

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        if (rows := self._answered.get((sql, tuple(parameters)))) is not None:
            return rows
        statements, self._pending = [*self._pending, (sql, parameters)], []
        return self._wire.send(statements)

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        self.changed, self._answered = True, {}
        if len(self._pending) < PENDING_MAX:
            self._pending.append((sql, parameters))
        else:
            self.query(sql, parameters)

    def is_leased(self, name: str) -> bool:
        if self._held is None:
            self._held = {key for (key,) in self.query(HELD)}
        return self._address.key(name) in self._held

    def presence(self, name: str) -> Presence:
        if self.is_leased(name):
            return Presence.HERE
        if self._absent is None:
            self._absent = dict(self.query("SELECT lease, since FROM absences"))
        if self._writes and name not in self._absent:
            # Dated after the look at the locks, or the grace could begin before the loss.
            self.execute("INSERT INTO absences (lease, since) VALUES (?, clock_timestamp())", (name,))
            self._absent[name] = self._began_at
        return presence_of(self._absent.get(name), self._began_at, self._grace_seconds)

    def forget_lease(self, name: str) -> None:
        self.execute("DELETE FROM absences WHERE lease = ?", (name,))

    def sweep_leases(self, prefix: str, in_use: Callable[[], Collection[str]]) -> None:
        self.execute("DELETE FROM absences WHERE lease NOT IN (SELECT lease FROM runs WHERE ended_at IS NULL)")

    def take_turn(self) -> None:
        if not self._has_turn:
            self._has_turn = True
            self.wait_without_limit()
            self.execute("SELECT pg_advisory_xact_lock(?)", (self._address.key("log"),))

    def wait_without_limit(self) -> None:
        """For the log's turn, and that of commits which notify. Unlike the owner lock, neither can be asked again."""
        if not self._is_patient:
            self._is_patient = True
            self.execute("SET LOCAL lock_timeout = 0")

    def announce(self, lease: str) -> None:
        self._notify(self._address.channel(lease), "")

    def wake(self, topics: Topics) -> None:
        self._notify(self._address.channel(None), " ".join(topics))

    def _notify(self, channel: str, message: str) -> None:
        if (channel, message) not in self._announced:
            self._announced.add((channel, message))
            self.execute("SELECT pg_notify(?, ?)", (channel, message))
