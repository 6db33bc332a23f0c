"""Reading an agent's output, line by line or all at once."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from attrs import evolve

from .._queue import REPORT_BYTES_MAX, Ending
from .._refusal import shown
from .._time import require_zone
from .ending import with_heard
from .events import Events
from .heard import Heard
from .readers import AGENTS
from .words import Words

# So many fit in a report, whatever they are.
MESSAGE_CHARACTERS_MAX = REPORT_BYTES_MAX // 4


class Told(NamedTuple):
    """What one line of output has added.

    Attributes:
        is_event: Whether it ended one of the program's own events.
        words: What the agent said and did, with its own line ends. Of a line that is no event, that line.
    """

    is_event: bool
    words: str


class Stream:
    """One job's output. `heard` is what it has said so far, and `last_message` its model's last words."""

    def __init__(self, agent: str) -> None:
        if agent not in AGENTS:
            raise ValueError(f"agent must be one of {', '.join(AGENTS)}, not {shown(agent)}.")
        self._agent, self._events, self.heard = AGENTS[agent], Events(), Heard()
        self.last_message, self._is_amid_message = "", False

    def hear(self, line: bytes, now: datetime) -> Told:
        told = []
        for event in self._events.ended_by(line):
            if (words := self._agent.words(event)) is not None:
                heard = self._agent.read(self.heard, event, now)
                self.heard = evolve(heard, final=bool(heard.final))
                told.append(self._worded(words))
        if told or self._events.is_amid_one:
            return Told(bool(told), "".join(told))
        return Told(False, self._worded(Words(did=(line.decode(errors="replace"),))))

    def _worded(self, words: Words) -> str:
        # JSON can hold half of a character, which no store takes.
        said = words.said.encode(errors="replace").decode()
        was_amid, self._is_amid_message = self._is_amid_message, words.is_piece
        if words.is_piece:
            self.last_message = ((self.last_message if was_amid else "") + said)[:MESSAGE_CHARACTERS_MAX]
            return said
        # Claude Code's result repeats its last message.
        lines = [said] if said and said[:MESSAGE_CHARACTERS_MAX] != self.last_message else []
        self.last_message = said[:MESSAGE_CHARACTERS_MAX] or self.last_message
        return "\n" * was_amid + "".join(f"{line}\n" for line in (*lines, *words.did))


def read_stream(agent: str, output: str | bytes | Iterable[str | bytes], ending: Ending, *, now: datetime) -> Ending:
    """Add to a job's `ending` what its agent's JSON output says: its cost and tokens, an error, a spent quota.

    An error, or a stream with no final event, fails a job that has exited 0. Other lines are skipped.

    Args:
        agent: "claude", "codex" or "gemini". Any other raises `ValueError`.
        output: All that it printed, or the lines of that, such as an open file.
        ending: As its exit gives it. Of its figure and the stream's, the greater counts.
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
