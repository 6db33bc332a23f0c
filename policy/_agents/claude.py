"""The events of Claude Code."""

from datetime import datetime

from attrs import evolve

from .._amounts import parse_money
from .._output import Lead
from .._time import time_of
from .._usage import Usage
from .fields import TOO_MANY_REQUESTS, count, items, part, text
from .heard import Heard

_UNIX_SECONDS_MAX = 10**11
_MODEL_TOKENS = ("inputTokens", "outputTokens", "cacheCreationInputTokens")
_MESSAGE_TOKENS = ("input_tokens", "output_tokens", "cache_creation_input_tokens")
_BLOCKED = "UserPromptSubmit operation blocked by hook"
# A Stop hook runs only once the model has finished.
_FINISHED = (None, "completed", "stop_hook_prevented")
_CUT_SHORT = ("tool_use", "max_tokens", "model_context_window_exceeded", "pause_turn", "refusal")


def read(heard: Heard, event: object, now: datetime) -> Heard:
    match event:
        case {"type": "system", "subtype": "init", **init}:
            return heard.begun(init.get("session_id"))
        case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", **limit}}:
            # An account with extra usage goes on past its limit, and pays for that.
            spent = limit.get("isUsingOverage") is not True
            return evolve(heard, quota_spent=spent, quota_until=_unix_time(limit.get("resetsAt")) if spent else None)
        case {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed" | "allowed_warning"}}:
            return evolve(heard, quota_spent=False, quota_until=None)
        case {"type": "system", "subtype": "api_retry", "usage_limit": {"resets_at": reset}}:
            return evolve(heard, quota_spent=True, quota_until=_unix_time(reset))
        case {"type": "system", "subtype": "permission_denied", "tool_name": tool}:
            return heard.with_denied(tool)
        case {"type": "assistant", **answer}:
            return _answer(_in_session(heard, answer), answer)
        case {"type": "result", **result}:
            denied = (part(each, "tool_name") for each in items(result.get("permission_denials")))
            return _figures(_judged(_in_session(heard, result), result), result).with_denied(*denied)
    return heard


def _in_session(heard: Heard, event: dict[object, object]) -> Heard:
    return heard.in_session(event["session_id"]) if "session_id" in event else heard


def _answer(heard: Heard, answer: dict[object, object]) -> Heard:
    message, error = answer.get("message"), answer.get("error")
    # Any answer of the model's shows that it has waited out the limit, or gone round it.
    heard = evolve(heard, quota_spent=error in ("rate_limit", "billing_error"), final=False)
    if error or part(message, "model") == "<synthetic>":
        return heard
    tokens = count([count([part(part(message, "usage"), key)]) or 0 for key in _MESSAGE_TOKENS])
    return heard.working().with_message(text(part(message, "id")), tokens or 0)


def _judged(heard: Heard, result: dict[object, object]) -> Heard:
    said = text(result.get("result"))
    if result.get("is_error") is True or text(result.get("subtype")).startswith("error"):
        is_refused = result.get("api_error_status") == TOO_MANY_REQUESTS
        heard = evolve(heard, quota_spent=heard.quota_spent or is_refused)
        return heard.with_error(next(iter(items(result.get("errors"))), said or result.get("subtype")))
    if result.get("num_turns") == 0:
        return heard.with_error(said) if said.startswith(_BLOCKED) else heard.with_error(said, Lead.NO_WORK)
    if (reason := result.get("terminal_reason")) not in _FINISHED:
        return heard.with_error(reason, Lead.CUT_SHORT)
    # It hands in structured output by calling a tool.
    if (reason := result.get("stop_reason")) in _CUT_SHORT and result.get("structured_output") is None:
        return heard.with_error(reason, Lead.CUT_SHORT)
    return evolve(heard, error=None)


def _figures(heard: Heard, result: dict[object, object]) -> Heard:
    totals = Usage(cost=parse_money(result.get("total_cost_usd")), tokens=_tokens(result.get("modelUsage")))
    # After a crash its running totals are zero, whatever was used.
    if not totals.cost and result.get("subtype") == "error_during_execution":
        return heard.ended(Usage())
    heard = evolve(heard, has_worked=heard.has_worked or heard.error is None)
    return heard.with_totals(totals, _own(result.get("model_usage_since_last_result"))).ended(totals)


def _own(models: object) -> Usage | None:
    """Only this tells a fork's use from that of the session which it has left."""
    if not isinstance(models, dict) or (tokens := _tokens(models)) is None:
        return None
    costs = [parse_money(part(each, "costUSD")) for each in models.values()]
    return None if None in costs else sum((Usage(cost=each) for each in costs), Usage(tokens=tokens))


def _tokens(models: object) -> int | None:
    if not isinstance(models, dict):
        return None
    return count([part(usage, key) for usage in models.values() for key in _MODEL_TOKENS])


def _unix_time(seconds: object) -> datetime | None:
    if isinstance(seconds, int | float) and 1 < seconds < _UNIX_SECONDS_MAX:
        return time_of(round(seconds * 1_000_000))
    return None
