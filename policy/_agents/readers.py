"""The programs whose streams are read.

Only a program's own events count. What its model or a tool has said is never searched, since it may quote anything.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from . import claude, codex, commands, gemini
from .heard import Heard
from .words import Words, of_claude, of_codex, of_gemini


class Agent(NamedTuple):
    """`read` takes what was heard and one event, and gives what is heard now. `streaming` prints the stream.

    `arguments` are those of its own command, given the job's folder, the money that is left and the user's own.
    `input` makes that command's standard input of the prompt. It heeds a workspace's files that match `settings`.
    """

    read: Callable[[Heard, object, datetime], Heard]
    words: Callable[[object], Words | None]
    streaming: str
    arguments: Callable[[str, Decimal | None, Sequence[str]], list[str]]
    settings: tuple[str, ...]
    input: Callable[[str], str] = str


AGENTS = {
    "claude": Agent(
        claude.read,
        of_claude,
        "claude -p --output-format stream-json --verbose",
        commands.for_claude,
        commands.CLAUDES_SETTINGS,
        commands.claudes_input,
    ),
    "codex": Agent(codex.read, of_codex, "codex exec --json", commands.for_codex, commands.CODEXS_SETTINGS),
    "gemini": Agent(
        gemini.read, of_gemini, "gemini --output-format stream-json", commands.for_gemini, commands.GEMINIS_SETTINGS
    ),
}
