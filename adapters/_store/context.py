"""What a transaction reads once, however many of its steps ask: the time, the revision in force and the notes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from wipgate.policy._time import require_zone

from .protocol import Query


class WithContext(ABC):
    """The part of a `Transaction` that is the same on every kind of store."""

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]: ...

    def begin_context(self, clock: Callable[[], datetime] | None, server_time: datetime | None = None) -> None:
        """A clock that the caller gave comes before the server's."""
        self._clock, self._now = clock, server_time if clock is None else None
        self._known: dict[Query, list[Any]] = {}

    def now(self) -> datetime:
        if self._now is None:
            self._now = datetime.now(UTC) if self._clock is None else require_zone(self._clock())
        return self._now

    def once(self, query: Query) -> list[Any]:
        if query not in self._known:
            self._known[query] = self.query(*query)
        return self._known[query]

    def outdate(self, query: Query) -> None:
        self._known.pop(query, None)
