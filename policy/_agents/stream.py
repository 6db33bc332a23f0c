"""Reading an agent's output, line by line or all at once."""

from collections.abc import Iterable
from datetime import datetime

from .._queue import Ending
from .._refusal import shown
from .._time import require_zone
from .ending import with_heard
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


def read_stream(agent: str, output: str | bytes | Iterable[str | bytes], ending: Ending, *, now: datetime) -> Ending:
    """Add to a job's `ending` what its agent's JSON output says: its cost and tokens, an error, a spent quota.

    An error fails a job that has exited 0. Lines that are not the agent's are skipped.

    Args:
        agent: "claude", "codex" or "gemini". Any other raises `ValueError`.
        output: All that it printed, or the lines of that, such as an open file.
        ending: As its exit gives it. Each figure that this has goes before the stream's.
        now: When it ended. A quota that comes back "in two hours" does so from then.

    Example:
        >>> from datetime import UTC, datetime
        >>> from wipgate.policy.agents import read_stream
        >>> from wipgate.policy.queue import Ending
        >>> output = '{"type": "turn.failed", "error": {"message": "Please log in."}}'
        >>> read_stream("codex", output, Ending("succeeded"), now=datetime.now(UTC)).problem
        'The agent reported an error: Please log in.'
    """
    stream, now = Stream(agent), require_zone(now)
    for part in [output] if isinstance(output, str | bytes) else output:
        data = part.encode(errors="replace") if isinstance(part, str) else part
        for line in filter(None, data.split(b"\n")):
            stream.hear(line, now)
    return with_heard(ending, stream.heard)
