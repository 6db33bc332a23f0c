"""Listening to what an agent prints while it does its job."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from wipgate.policy._agents import EVENT_BYTES_MAX, Heard, Stream, unheard
from wipgate.policy._queue import Ending

from .._system.tap import Lines, Tap

_STDOUT = 1


class Listener:
    """With no agent it hears nothing, and the command keeps its own output."""

    def __init__(self, agent: str | None) -> None:
        self._agent, self._stream = agent, Stream(agent) if agent else None
        self._tap: Tap | None = None

    def before(self, stdout: int | None) -> int | None:
        """Where the command must write, for its output to reach `stdout`."""
        if (stream := self._stream) is None:
            return stdout
        lines = Lines(lambda line: stream.hear(line, datetime.now(UTC)), EVENT_BYTES_MAX)
        self._tap = Tap(_STDOUT if stdout is None else stdout, lines)
        return self._tap.inlet

    def heard(self) -> Heard:
        """Once the command is gone."""
        if self._tap:
            self._tap.end()
        return self._stream.heard if self._stream else Heard()

    def warn_if_unheard(self, ending: Ending) -> None:
        if self._agent and (warning := unheard(self._agent, ending, self.heard())):
            with suppress(OSError):
                warnings.warn(warning, stacklevel=1)

    def flush(self, is_in_a_hurry: Callable[[], bool]) -> None:
        if self._tap:
            self._tap.flush(is_in_a_hurry)
