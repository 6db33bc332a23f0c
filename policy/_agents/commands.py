"""Each agent's own command. It reads the prompt on standard input, and may write its workspace and its job's folder."""

import json
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from .._amounts import money_text, parse_money
from .._workspace import named

_CLAUDES_CAP = "--max-budget-usd"

# What each takes its rights, hooks and servers from, as git's pathspecs. Left out is what it writes there itself.
CLAUDES_SETTINGS = (".claude", ".mcp.json", ":!.claude/worktrees", ":!.claude/agent-memory*", ":!.claude/*.lock")
CODEXS_SETTINGS = (".codex/",)
GEMINIS_SETTINGS = (".gemini", ".env")


def why_not_trusted(changed: Sequence[str]) -> str:
    """Each program guards its own settings from its own edits, but not from another agent's, or a test's."""
    return (
        f"The agent was not run, since it would take its rights from files that differ from the base: {named(changed)}."
        " Undo that, merge it into the base, or give a command of your own."
    )


def for_claude(folder: str, cost_left: Decimal | None, own: Sequence[str]) -> list[str]:
    # The last cap counts, and the user's own must not lift the task's.
    caps = filter(None, [cost_left, *map(parse_money, _values(own, _CLAUDES_CAP))])
    cap = [] if cost_left is None else [_CLAUDES_CAP, money_text(min(caps))]
    mode = _unless_given(own, "acceptEdits", "--permission-mode")
    formats = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    return ["-p", "--add-dir", folder, *mode, *formats, *own, *cap]


def claudes_input(prompt: str) -> str:
    """In plain text, it would take `@PATH` for an order to attach that file, wherever it is."""
    message = {"role": "user", "content": prompt}
    return json.dumps({"type": "user", "message": message, "parent_tool_use_id": None, "client_composed": True}) + "\n"


def for_codex(folder: str, cost_left: Decimal | None, own: Sequence[str]) -> list[str]:
    """The tokens of its subagents are in no event."""
    mode = _unless_given(own, "workspace-write", "--sandbox", "-s")
    return ["exec", "--add-dir", folder, *mode, "-c", "agents.enabled=false", "--json", *own]


def for_gemini(folder: str, cost_left: Decimal | None, own: Sequence[str]) -> list[str]:
    """It does not run unattended in a folder that it does not trust."""
    mode = _unless_given(own, "auto_edit", "--approval-mode")
    return ["--include-directories", folder, *mode, "--skip-trust", "--output-format", "stream-json", *own]


def _unless_given(own: Sequence[str], value: str, *flags: str) -> list[str]:
    """A program may refuse a flag that comes twice."""
    return [] if any(_values(own, flag) for flag in flags) else [flags[0], value]


def _values(arguments: Sequence[str], flag: str) -> list[str]:
    apart = [value for name, value in pairwise(arguments) if name == flag]
    return apart + [each.removeprefix(f"{flag}=") for each in arguments if each.startswith(f"{flag}=")]
