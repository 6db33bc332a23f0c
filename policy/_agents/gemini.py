"""The events of Gemini CLI, whose figures are each run's own."""

import re
from datetime import datetime, timedelta

from attrs import evolve

from .._usage import Usage
from .fields import TOO_MANY_REQUESTS, count, items, part, text
from .heard import Heard

_BLOCKED = "Agent execution blocked:"
# After each of these it reports a success.
_CUT_SHORT = ("Loop detected", "Maximum session turns exceeded", "Agent execution stopped:")
_SPENT = re.compile(
    r"exhausted your (?:daily quota|capacity)|exceeded your current quota|quota exceeded|quota will reset after"
    r"|RESOURCE_EXHAUSTED|resource has been exhausted",
    re.IGNORECASE,
)
_RESET = re.compile(r"(?:reset after|retry in|retry after) ((?:[0-9]{1,6}(?:\.[0-9]{1,12})?(?:ms|[dhms])){1,4})")
_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def read(heard: Heard, event: object, now: datetime) -> Heard:
    match event:
        case {"type": "init"}:
            return heard.begun(None)
        case {"type": "error", "message": str(message), **trouble}:
            is_fatal = trouble.get("severity") == "error" or message.startswith((_BLOCKED, *_CUT_SHORT))
            return evolve(_failed(heard, event, now) if is_fatal else heard, warning=message)
        case {"type": "message", "role": "assistant"}:
            # A hook may also block an answer, and then the model tries again.
            return evolve(heard.working(), error=None, warning="", quota_spent=False)
        case {"type": "tool_use", **call}:
            return heard.working().with_call(call.get("tool_id"), call.get("tool_name"))
        case {"type": "tool_result", "tool_id": id, "error": {"type": "policy_violation" | "tool_not_registered"}}:
            # With nobody to ask, it leaves out the tools that would need an approval.
            return heard.with_denied(heard.calls.get(text(id)))
        case {"type": "result", **result}:
            # Only the total has the model's thoughts.
            stats = result.get("stats")
            used = Usage(tokens=count([part(stats, "total_tokens")], less=part(stats, "cached") or 0))
            heard = _failed(heard, result.get("error"), now) if result.get("status") == "error" else heard
            return heard.with_more(used).ended(used)
        case {"type": _}:
            return heard
    return _whole(heard.begun(None), event, now)


def _whole(heard: Heard, whole: object, now: datetime) -> Heard:
    """The one object of the format `json`, which is its only event with no type."""
    used = Usage()
    if isinstance(models := part(part(whole, "stats"), "models"), dict):
        usages = [part(each, "tokens") for each in models.values()]
        cached = count([part(each, "cached") for each in usages])
        used = Usage(tokens=count([part(each, "total") for each in usages], less=cached))
    fatal = (_BLOCKED, *_CUT_SHORT) if part(whole, "response") == "" else _CUT_SHORT
    if isinstance(error := part(whole, "error"), dict):
        heard = _failed(heard, error, now)
    elif causes := [each for each in items(part(whole, "warnings")) if text(each).startswith(fatal)]:
        heard = heard.with_error(causes[0])
    else:
        heard = evolve(heard, quota_spent=False)
    return heard.with_more(used).ended(used)


def _failed(heard: Heard, error: object, now: datetime) -> Heard:
    message = text(part(error, "message")) or heard.warning
    is_refused = text(part(error, "type")).endswith("QuotaError") or part(error, "code") == TOO_MANY_REQUESTS
    spent = is_refused or bool(_SPENT.search(message))
    return evolve(heard.with_error(message), quota_spent=spent, quota_until=_reset(message, now))


def _reset(message: str, now: datetime) -> datetime | None:
    if not (found := _RESET.search(message)):
        return None
    parts = re.findall(r"([0-9.]+)([a-z]+)", found[1])
    return now + timedelta(seconds=min(sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts), 10**9))
