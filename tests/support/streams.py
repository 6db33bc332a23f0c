"""Events of the agents' streams. `nox -s agents` checks each of `SAMPLES` against its maker's types."""

import json

IDS = {"uuid": "0-0-0-0-0", "session_id": "s1"}
CODEX_LIMIT = "You\N{RIGHT SINGLE QUOTATION MARK}ve hit your usage limit. Try again at 3:45 PM."


def stream(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def claude_result(cost=0.25, **fields):
    usage = {"inputTokens": 100, "outputTokens": 20, "cacheReadInputTokens": 5000, "cacheCreationInputTokens": 3}
    figures = {"total_cost_usd": cost, "modelUsage": {"large": usage, "small": usage}}
    return {"type": "result", "subtype": "success", "is_error": False, "num_turns": 1, **figures, **IDS} | fields


def claude_limit(status="rejected", **fields):
    return {"type": "rate_limit_event", "rate_limit_info": {"status": status, **fields}, **IDS}


def claude_retry(**fields):
    return {"type": "system", "subtype": "api_retry", "error": "rate_limit", **IDS} | fields


def claude_says(text, **fields):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}, **IDS} | fields


def codex_turn():
    usage = {"input_tokens": 1000, "cached_input_tokens": 900, "output_tokens": 20, "reasoning_output_tokens": 5}
    return {"type": "turn.completed", "usage": usage}


def codex_failure(message):
    return {"type": "turn.failed", "error": {"message": message}}


def codex_says(text):
    return {"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": text}}


def gemini_result(message=None, kind="Error"):
    stats = {"total_tokens": 1025, "input_tokens": 1000, "output_tokens": 20, "cached": 900}
    end = {"status": "error", "error": {"type": kind, "message": message}} if message else {"status": "success"}
    return {"type": "result", "stats": stats, **end}


def gemini_object(total=1025, **fields):
    """The format `json`."""
    model = {"tokens": {"prompt": 1000, "input": 100, "cached": 900, "candidates": 20, "thoughts": 5, "total": total}}
    return {"session_id": "s1", "response": "Done.", "stats": {"models": {"large": model, "small": model}}} | fields


def gemini_says(text):
    return {"type": "message", "role": "assistant", "content": text}


GEMINI_BLOCKED = {"type": "error", "severity": "warning", "message": "Agent execution blocked: not today"}

# Between them they hold the fields and words that a reader looks for, as far as its maker declares them.
SAMPLES = {
    "claude": [
        claude_result(result="Done."),
        claude_result(is_error=True, api_error_status=429, result="API Error"),
        claude_result(subtype="error_during_execution", is_error=True, errors=["It broke."]),
        claude_limit(resetsAt=2_000_000_000, isUsingOverage=False),
        claude_limit("allowed"),
        claude_limit("allowed_warning"),
        claude_retry(usage_limit={"resets_at": 2_000_000_000}),
        claude_says("Wait.", error="rate_limit"),
        claude_says("Pay.", error="billing_error"),
        claude_result(terminal_reason="stop_hook_prevented", stop_reason="tool_use", structured_output={}),
        claude_result(terminal_reason="completed", permission_denials=[{"tool_name": "Edit"}]),
        {"type": "system", "subtype": "init", **IDS},
        {"type": "system", "subtype": "permission_denied", "tool_name": "Edit"},
        {"type": "assistant", "message": {"id": "1", "usage": {"input_tokens": 7, "cache_creation_input_tokens": 1}}},
    ],
    "codex": [
        codex_turn(),
        codex_failure(CODEX_LIMIT),
        codex_says("Done."),
        {"type": "thread.started", "thread_id": "1"},
        {"type": "item.completed", "item": {"type": "file_change", "status": "failed"}},
        {"type": "item.completed", "item": {"type": "mcp_tool_call", "tool": "a", "error": {"message": "No approval"}}},
    ],
    "gemini": [
        gemini_result(),
        gemini_result("Please retry in 2.5s"),
        gemini_says("Done."),
        GEMINI_BLOCKED,
        {"type": "init"},
        {"type": "tool_use", "tool_id": "1", "tool_name": "write_file"},
        {"type": "tool_result", "tool_id": "1", "error": {"type": "policy_violation"}},
    ],
}
