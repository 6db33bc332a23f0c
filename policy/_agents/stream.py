"""Reading an agent's output, line by line or all at once."""

from collections.abc import Iterable
from datetime import datetime

from .._refusal import shown
from .._time import require_zone
from .events import Events
from .heard import Heard
from .readers import AGENTS


class Stream:
    """One job's output. `heard` is what it has said so far."""

    def __init__(self, agent: str) -> None:
        if agent not in AGENTS:
            raise ValueError(f"agent must be one of {', '.join(AGENTS)}, not {shown(agent)}.")
        self._read, self._events, self.heard = AGENTS[agent].read, Events(), Heard()

    def hear(self, line: bytes, now: datetime) -> None:
        for event in self._events.ended_by(line):
            self.heard = self._read(self.heard, event, now)


def read_stream(agent: str, output: str | bytes | Iterable[str | bytes], *, now: datetime) -> Heard:
    """What a coding agent's JSON output says of its job. Lines that are not the agent's are skipped.

    Args:
        agent: "claude", "codex" or "gemini". Any other raises `ValueError`.
        output: All that it printed, or the lines of that, such as an open file.
        now: When it ended. A quota that comes back "in two hours" does so from then.

    Example:
        >>> from datetime import UTC, datetime
        >>> from wipgate.policy.agents import read_stream
        >>> output = '{"type": "turn.failed", "error": {"message": "Please log in."}}'
        >>> read_stream("codex", output, now=datetime.now(UTC)).error
        'The agent reported an error: Please log in.'
    """
    stream, now = Stream(agent), require_zone(now)
    for part in [output] if isinstance(output, str | bytes) else output:
        data = part.encode(errors="replace") if isinstance(part, str) else part
        for line in filter(None, data.split(b"\n")):
            stream.hear(line, now)
    return stream.heard
