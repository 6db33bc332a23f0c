"""The events of Codex. Its message may name the time of a quota's reset, but in no zone, so that stays unknown."""

import re
from datetime import datetime

from attrs import evolve

from .._usage import Usage
from .fields import count, part, text
from .heard import Heard

_SPENT = re.compile(
    r"hit your (?:usage limit|spend cap)|quota exceeded|out of credits|exceeded retry limit, last status: 429",
    re.IGNORECASE,
)


def read(heard: Heard, event: object, now: datetime) -> Heard:
    match event:
        case {"type": "thread.started", **thread}:
            return heard.begun(thread.get("thread_id"))
        case {"type": "turn.started"}:
            return evolve(heard, final=False)
        case {"type": "item.started" | "item.completed", "item": {"type": kind} as item} if kind != "error":
            return heard.working().with_denied(_denied(item))
        case {"type": "turn.completed", **turn}:
            heard, totals = evolve(heard.working(), error=None, quota_spent=False), _totals(turn.get("usage"))
            return (heard.with_totals(totals) if heard.session else heard.with_more(totals)).ended(totals)
        case {"type": "turn.failed", **turn}:
            message = text(part(turn.get("error"), "message"))
            return evolve(heard.with_error(message), quota_spent=bool(_SPENT.search(message))).ended(Usage())
    return heard


def _totals(usage: object) -> Usage:
    if not isinstance(usage, dict):
        return Usage()
    counts = [usage.get("input_tokens"), usage.get("output_tokens")]
    return Usage(tokens=count(counts, less=usage.get("cached_input_tokens", 0)))


def _denied(item: object) -> object:
    match item:
        case {"type": "file_change", "status": "failed"}:
            return "apply_patch"
        case {"type": "command_execution", "status": "declined"}:
            return "shell"
        case {"type": "mcp_tool_call", "tool": tool, "error": {"message": str(message)}} if "approval" in message:
            return tool
    return None
