"""One function for each program: it takes what was heard and one event of the stream, and gives what is heard now.

Only a program's own events count. What its model or a tool has said is never searched, since it may quote anything.
"""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from attrs import evolve

from .._amounts import parse_money, tokens_problem
from .._time import time_of
from .fields import one_line, part, text
from .heard import Heard, Usage
from .words import Words, of_claude, of_codex, of_gemini

ERROR_CHARACTERS_MAX = 300

_TOO_MANY_REQUESTS = 429
_UNIX_SECONDS_MAX = 10**11
_SESSION_CHARACTERS_MAX = 200
_CLAUDE_TOKENS = ("inputTokens", "outputTokens", "cacheCreationInputTokens")
_CLAUDE_BLOCKED = "UserPromptSubmit operation blocked by hook"
_CODEX_SPENT = re.compile(r"hit your usage limit|quota exceeded|out of credits", re.IGNORECASE)
_GEMINI_BLOCKED = "Agent execution blocked:"
_GEMINI_SPENT = re.compile(
    r"exhausted your (?:daily quota|capacity)|exceeded your current quota|quota exceeded|quota will reset after"
    r"|RESOURCE_EXHAUSTED",
    re.IGNORECASE,
)
_GEMINI_RESET = re.compile(r"(?:reset after|retry in|retry after) ((?:[0-9]{1,6}(?:\.[0-9]{1,12})?(?:ms|[dhms])){1,4})")
_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def _claude(heard: Heard, event: object, now: datetime) -> Heard:
    match event:
        case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", **limit}}:
            # An account with extra usage goes on past its limit, and pays for that.
            spent = limit.get("isUsingOverage") is not True
            return evolve(heard, quota_spent=spent, quota_until=_unix_time(limit.get("resetsAt")) if spent else None)
        case {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed" | "allowed_warning"}}:
            return evolve(heard, quota_spent=False, quota_until=None)
        case {"type": "system", "subtype": "api_retry", "usage_limit": {"resets_at": reset}}:
            return evolve(heard, quota_spent=True, quota_until=_unix_time(reset))
        case {"type": "assistant", **message}:
            # Any answer of the model's shows that it has waited out the limit, or gone round it.
            return evolve(heard, quota_spent=message.get("error") in ("rate_limit", "billing_error"))
        case {"type": "result", **result}:
            return _claude_result(heard, result)
    return heard


def _claude_result(heard: Heard, result: dict[object, object]) -> Heard:
    cost, models = parse_money(result.get("total_cost_usd")), result.get("modelUsage")
    # After a crash its running totals are zero, whatever was used.
    if cost or result.get("subtype") != "error_during_execution":
        tokens = _claude_tokens(models) if isinstance(models, dict) else None
        session = text(result.get("session_id"))[:_SESSION_CHARACTERS_MAX]
        heard = heard.with_totals(session, Usage(cost=cost, tokens=tokens))
    match result:
        case {"is_error": True, "errors": [first, *_]}:
            error = _error(first)
        case {"is_error": True}:
            error = _error(result.get("result") or result.get("subtype"))
        case {"result": str(said), "num_turns": 0} if said.startswith(_CLAUDE_BLOCKED):
            error = _error(said)
        case _:
            return evolve(heard, error=None)
    is_refused = result.get("api_error_status") == _TOO_MANY_REQUESTS
    return evolve(heard, error=error, quota_spent=heard.quota_spent or is_refused)


def _claude_tokens(models: dict[object, object]) -> int | None:
    usages = [each if isinstance(each, dict) else {} for each in models.values()]
    return _tokens([usage.get(key) for usage in usages for key in _CLAUDE_TOKENS])


def _codex(heard: Heard, event: object, now: datetime) -> Heard:
    """Its message may name the time of the reset, but in no zone, so that stays unknown."""
    match event:
        case {"type": "turn.completed", **turn}:
            heard = evolve(heard, error=None, quota_spent=False)
            if isinstance(usage := turn.get("usage"), dict):
                counts = [usage.get("input_tokens"), usage.get("output_tokens")]
                return heard.with_more(Usage(tokens=_tokens(counts, less=usage.get("cached_input_tokens", 0))))
        case {"type": "turn.failed", **turn}:
            message = text(part(turn.get("error"), "message"))
            return evolve(heard, error=_error(message), quota_spent=bool(_CODEX_SPENT.search(message)))
    return heard


def _gemini(heard: Heard, event: object, now: datetime) -> Heard:
    match event:
        case {"type": "error", "message": str(message)} if message.startswith(_GEMINI_BLOCKED):
            return evolve(heard, error=_error(message))
        case {"type": "message", "role": "assistant"}:
            # A hook may also block an answer, and then the model tries again.
            return evolve(heard, error=None, quota_spent=False)
        case {"type": "result", **result}:
            if isinstance(stats := result.get("stats"), dict):
                # Only the total has the model's thoughts.
                heard = heard.with_more(Usage(tokens=_tokens([stats.get("total_tokens")], less=stats.get("cached", 0))))
            return _gemini_failed(heard, result.get("error"), now) if result.get("status") == "error" else heard
        case {"type": _}:
            return heard
        case {"stats": {"models": dict()}} | {"error": {"type": str(), "message": str()}}:
            return _gemini_object(heard, event, now)
    return heard


def _gemini_object(heard: Heard, whole: object, now: datetime) -> Heard:
    """The one object of the format `json`."""
    if isinstance(models := part(part(whole, "stats"), "models"), dict):
        usages = [part(each, "tokens") for each in models.values()]
        cached = _tokens([part(each, "cached") for each in usages])
        heard = heard.with_more(Usage(tokens=_tokens([part(each, "total") for each in usages], less=cached)))
    match whole:
        case {"error": dict(error)}:
            return _gemini_failed(heard, error, now)
        case {"warnings": list(warnings), "response": ""}:
            if blocks := [each for each in warnings if text(each).startswith(_GEMINI_BLOCKED)]:
                return evolve(heard, error=_error(blocks[0]))
    return evolve(heard, error=None, quota_spent=False)


def _gemini_failed(heard: Heard, error: object, now: datetime) -> Heard:
    message, kind = (text(part(error, key)) for key in ("message", "type"))
    is_refused = kind.endswith("QuotaError") or part(error, "code") == _TOO_MANY_REQUESTS
    spent = is_refused or bool(_GEMINI_SPENT.search(message))
    return evolve(heard, error=_error(message), quota_spent=spent, quota_until=_gemini_reset(message, now))


def _gemini_reset(message: str, now: datetime) -> datetime | None:
    if not (found := _GEMINI_RESET.search(message)):
        return None
    parts = re.findall(r"([0-9.]+)([a-z]+)", found[1])
    return now + timedelta(seconds=min(sum(float(count) * _UNIT_SECONDS[unit] for count, unit in parts), 10**9))


def _claude_is_open(event: object) -> bool | None:
    """Hooks and limits may still be told of after the result."""
    match event:
        case {"type": "result"}:
            return False
        case {"type": "assistant"} | {"type": "system", "subtype": "init"}:
            return True
    return None


def _codex_is_open(event: object) -> bool | None:
    match event:
        case {"type": "turn.completed" | "turn.failed"}:
            return False
        case {"type": "thread.started" | "turn.started"}:
            return True
    return None


def _gemini_is_open(event: object) -> bool | None:
    return part(event, "type") not in ("result", None)


class Agent(NamedTuple):
    """`is_open` says whether an event shows a run at work or ends one, or None for neither.

    `streaming` is the command with which it prints its stream.
    """

    read: Callable[[Heard, object, datetime], Heard]
    words: Callable[[object], Words | None]
    is_open: Callable[[object], bool | None]
    streaming: str


AGENTS = {
    "claude": Agent(_claude, of_claude, _claude_is_open, "claude -p --output-format stream-json --verbose"),
    "codex": Agent(_codex, of_codex, _codex_is_open, "codex exec --json"),
    "gemini": Agent(_gemini, of_gemini, _gemini_is_open, "gemini --output-format stream-json"),
}


def _tokens(counts: list[object], less: object = 0) -> int | None:
    """Unknown unless each part is known."""
    parts = [each for each in (less, *counts) if isinstance(each, int) and tokens_problem(each) is None]
    total = sum(parts[1:]) - parts[0] if len(parts) > len(counts) else None
    return None if tokens_problem(total) else total


def _unix_time(seconds: object) -> datetime | None:
    if isinstance(seconds, int | float) and 1 < seconds < _UNIX_SECONDS_MAX:
        return time_of(round(seconds * 1_000_000))
    return None


def _error(message: object) -> str:
    """One short line, since the store keeps it and the next attempt is told of it."""
    words = one_line(message, ERROR_CHARACTERS_MAX)
    return f"The agent reported an error: {words}" if words else "The agent reported an error."
