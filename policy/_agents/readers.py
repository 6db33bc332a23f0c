"""The programs whose streams are read.

Only a program's own events count. What its model or a tool has said is never searched, since it may quote anything.
"""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from . import claude, codex, gemini
from .heard import Heard
from .words import Words, of_claude, of_codex, of_gemini


class Agent(NamedTuple):
    """`read` takes what was heard and one event, and gives what is heard now. `streaming` prints the stream."""

    read: Callable[[Heard, object, datetime], Heard]
    words: Callable[[object], Words | None]
    streaming: str


AGENTS = {
    "claude": Agent(claude.read, of_claude, "claude -p --output-format stream-json --verbose"),
    "codex": Agent(codex.read, of_codex, "codex exec --json"),
    "gemini": Agent(gemini.read, of_gemini, "gemini --output-format stream-json"),
}
