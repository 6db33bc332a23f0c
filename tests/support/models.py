"""Stand-ins for the models' APIs, as behaviours for `serve`, and how each real program is pointed at one.

Each answer takes 100 tokens of new input, reads 900 from the cache, and gives 20.
"""

import itertools
import json
from collections.abc import Callable
from typing import NamedTuple

from .servers import answer

_NUMBERS = itertools.count(1)


def _events(*events):
    named = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
    body = "".join(f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(named, events, strict=True))
    return answer(body.encode(), Content_Type="text/event-stream")


def _claude_says(text):
    return _claude_answer({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")


def _claude_calls(tool, arguments):
    block = {"type": "tool_use", "id": f"toolu_{next(_NUMBERS)}", "name": tool, "input": {}}
    return _claude_answer(block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use")


def _claude_answer(block, delta, stop_reason):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 0, "output_tokens": 1}
    message = {"type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": []}
    return _events(
        {"type": "message_start", "message": message | {"id": f"msg_{next(_NUMBERS)}", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    )


def _claude_spent(reset, now):
    limit = {"status": "rejected", "reset": reset, "representative_claim": "five_hour"}
    headers = {f"anthropic_ratelimit_unified_{name}": value for name, value in limit.items()}
    return answer({"type": "error", "error": {"type": "rate_limit_error", "message": "No more"}}, 429, **headers)


def _claude_setting(url, home):
    off = dict.fromkeys(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"], "1")
    # Only with a subscriber's kind of token does it read the limit's headers.
    return {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_OAUTH_TOKEN": "stand-in", **off}


def _codex_says(text):
    item = {"type": "message", "role": "assistant", "id": "msg_1", "content": [{"type": "output_text", "text": text}]}
    return _codex_answer(item)


def _codex_calls(tool, arguments):
    call = {"type": "function_call", "call_id": f"call_{next(_NUMBERS)}", "arguments": json.dumps(arguments)}
    namespace, _, name = tool.rpartition(".")
    return _codex_answer(call | {"name": name} | ({"namespace": namespace} if namespace else {}))


def _codex_answer(item):
    usage = {
        "input_tokens": 1000,
        "input_tokens_details": {"cached_tokens": 900},
        "output_tokens": 20,
        "output_tokens_details": {"reasoning_tokens": 5},
        "total_tokens": 1020,
    }
    return _events(
        {"type": "response.created", "response": {"id": "r1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r1", "usage": usage}},
    )


def _codex_spent(reset, now):
    return answer({"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}}, 429)


def _codex_setting(url, home):
    (home / ".codex").mkdir()
    (home / ".codex" / "config.toml").write_text(f"""
model_provider = "local"
chatgpt_base_url = "{url}"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
model_providers.local = {{ name = "local", base_url = "{url}/v1", wire_api = "responses" }}
""")
    return {}


def _gemini_says(text):
    return _gemini_answer({"text": text})


def _gemini_calls(tool, arguments):
    return _gemini_answer({"functionCall": {"name": tool, "args": arguments}})


def _gemini_answer(part):
    usage = {
        "promptTokenCount": 1000,
        "cachedContentTokenCount": 900,
        "candidatesTokenCount": 15,
        "thoughtsTokenCount": 5,
        "totalTokenCount": 1020,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return _events({"candidates": [candidate], "usageMetadata": usage})


def _gemini_spent(reset, now):
    why = {"reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com"}
    minutes, seconds = divmod(round(reset - now), 60)
    error = {
        "code": 429,
        "status": "RESOURCE_EXHAUSTED",
        "message": f"Your quota will reset after {minutes // 60}h{minutes % 60}m{seconds}s.",
        "details": [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", **why}],
    }
    return answer({"error": error}, 429)


def _gemini_setting(url, home):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    (home / ".gemini").mkdir()
    (home / ".gemini" / "settings.json").write_text(json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "stand-in", "GEMINI_MODEL": "gemini-2.5-flash"}


class Model(NamedTuple):
    """`setting` writes the program's files into a home folder, and gives its variables."""

    says: Callable
    calls: Callable
    spent: Callable
    setting: Callable


MODELS = {
    "claude": Model(_claude_says, _claude_calls, _claude_spent, _claude_setting),
    "codex": Model(_codex_says, _codex_calls, _codex_spent, _codex_setting),
    "gemini": Model(_gemini_says, _gemini_calls, _gemini_spent, _gemini_setting),
}
