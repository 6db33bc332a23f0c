"""Listening to what an agent prints while it does its job."""

from collections.abc import Callable
from datetime import UTC, datetime

from wipgate.policy._agents import LINE_BYTES_MAX, Heard, read_line

from .._system.tap import Lines, Tap

_STDOUT = 1


class Listener:
    """With no agent it hears nothing, and the command keeps its own output."""

    def __init__(self, agent: str | None) -> None:
        self._agent, self._heard = agent, Heard()
        self._tap: Tap | None = None

    def before(self, stdout: int | None) -> int | None:
        """Where the command must write, for its output to reach `stdout`."""
        if (agent := self._agent) is None:
            return stdout

        def hear(line: bytes) -> None:
            self._heard = read_line(agent, self._heard, line, datetime.now(UTC))

        self._tap = Tap(_STDOUT if stdout is None else stdout, Lines(hear, LINE_BYTES_MAX))
        return self._tap.inlet

    def heard(self) -> Heard:
        """Once the command is gone."""
        if self._tap:
            self._tap.end()
        return self._heard

    def flush(self, is_in_a_hurry: Callable[[], bool]) -> None:
        if self._tap:
            self._tap.flush(is_in_a_hurry)
