"""A throw-away gate, and its clock."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TypedDict, Unpack

from wipgate.policy import Config
from wipgate.policy._tasks import EVERYONE
from wipgate.policy._time import require_zone

from .._files.config import Source
from .._gate.gate import Gate

_START = datetime(2027, 1, 5, 12, tzinfo=UTC)


class _Span(TypedDict, total=False):
    weeks: float
    days: float
    hours: float
    minutes: float
    seconds: float
    milliseconds: float
    microseconds: float


class Clock:
    """A clock that moves only when told to. Give it as the `clock` of `temporary_gate`, or of any `open`.

    Holds, capacity exceptions, retry delays, the breaker and quota readings go by it. A `timeout` is in real time.

    Attributes:
        now: Its time, with a zone. Calling the clock gives the same.
    """

    now: datetime

    def __init__(self, now: datetime = _START) -> None:
        # In a zone with summer time, adding an hour to a time may move it by none or by two.
        self.now = require_zone(now).astimezone(UTC)
        self._on_advance: list[Callable[[], None]] = []

    def __call__(self) -> datetime:
        return self.now

    def advance(self, **span: Unpack[_Span]) -> None:
        """Move it on by a span, given as to `timedelta`. Those who wait at a `temporary_gate` look again at once."""
        self.now += timedelta(**span)
        for call in self._on_advance.copy():
            call()


@contextmanager
def temporary_gate(config: Source | None = None, *, clock: Clock | None = None) -> Iterator[Gate]:
    """A configured gate on a real store in a temporary folder, which is removed when the `with` block ends.

    Args:
        config: What `Gate.configure` takes; by default there are no limits.
        clock: The gate's time; by default the real one.

    Example:
        >>> from datetime import timedelta
        >>> from wipgate.adapters.testing import Clock, temporary_gate
        >>> with temporary_gate(clock=(clock := Clock())) as gate:
        ...     gate.hold(reason="Release day.", until=timedelta(hours=8))
        ...     print(bool(gate.start("fix-12", repository="acme/api")))
        ...     clock.advance(hours=8)
        ...     print(bool(gate.start("fix-12", repository="acme/api")))
        False
        True
    """
    with tempfile.TemporaryDirectory(prefix="wipgate-") as folder, Gate.open(folder, clock=clock) as gate:
        gate.configure(Config() if config is None else config)

        def wake() -> None:
            with gate._store.write(durable=False) as transaction:
                transaction.wake(EVERYONE)

        on_advance = clock._on_advance if isinstance(clock, Clock) else []
        on_advance.append(wake)
        try:
            yield gate
        finally:
            on_advance.remove(wake)
