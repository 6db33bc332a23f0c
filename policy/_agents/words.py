"""One function for each program: what an event tells a person, or None if the event is not that program's."""

from typing import NamedTuple

from .fields import items, one_line, part, text

DEED_CHARACTERS_MAX = 300

_CLAUDE_OTHERS = (
    "system", "stream_event", "tool_progress", "tool_use_summary", "rate_limit_event", "auth_status",
    "prompt_suggestion", "conversation_reset",
)  # fmt: skip
_CODEX_OTHERS = ("thread.started", "turn.started", "turn.completed", "item.started", "item.updated", "item.completed")
# The arguments that say most of a tool's call. The others may hold whole files.
_SUBJECTS = ("command", "file_path", "pattern", "path", "dir_path", "url", "query", "description")


class Words(NamedTuple):
    """`said` is the model's message to its user, or with `is_piece` the next piece of one. `did` are whole lines."""

    said: str = ""
    did: tuple[str, ...] = ()
    is_piece: bool = False


def of_claude(event: object) -> Words | None:
    match event:
        case {"type": "assistant" | "user" as role, **fields}:
            blocks = items(part(fields.get("message"), "content"))
            said = "\n".join(text(part(each, "text")) for each in blocks if part(each, "type") == "text")
            did = tuple(deed for each in blocks if (deed := _claude_deed(each)))
            is_to_user = role == "assistant" and not fields.get("parent_tool_use_id")
            return Words(said if is_to_user else "", did)
        case {"type": "result", **result}:
            return Words(text(result.get("result")), tuple(_deed("error", e) for e in items(result.get("errors"))))
        case {"type": "system", "subtype": "api_retry", **retry}:
            return _did("retry", retry.get("error"))
        case {"type": kind} if kind in _CLAUDE_OTHERS:
            return Words()
    return None


def _claude_deed(block: object) -> str | None:
    match block:
        case {"type": "tool_use", "name": name, **call}:
            return _deed(name, _subject(call.get("input")))
        case {"type": "tool_result", "is_error": True, "content": content}:
            return _deed("failed", text(content) or " ".join(text(part(each, "text")) for each in items(content)))
    return None


def of_codex(event: object) -> Words | None:
    match event:
        case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
            return _did("shell", command)
        case {"type": "item.completed", "item": item}:
            return _codex_item(item)
        case {"type": "error", "message": message} | {"type": "turn.failed", "error": {"message": message}}:
            return _did("error", message)
        case {"type": kind} if kind in (*_CODEX_OTHERS, "turn.failed"):
            return Words()
    return None


def _codex_item(item: object) -> Words:
    match item:
        case {"type": "agent_message", "text": str(said)}:
            return Words(said)
        case {"type": "command_execution", "status": "failed" | "declined", **ran}:
            return _did("failed", text(ran.get("aggregated_output"))[-DEED_CHARACTERS_MAX:] or ran.get("command"))
        case {"type": "file_change", "changes": changes, **patch}:
            paths = " ".join(text(part(each, "path")) for each in items(changes))
            return _did("failed to edit" if patch.get("status") == "failed" else "edit", paths)
        case {"type": "mcp_tool_call", "tool": tool, **call}:
            return _did(tool, part(call.get("error"), "message") or _subject(call.get("arguments")))
        case {"type": "web_search" | "error" as kind, **rest}:
            return _did(kind, rest.get("query") or rest.get("message"))
    return Words()


def of_gemini(event: object) -> Words | None:
    match event:
        case {"type": "message", "role": "assistant", "content": str(said)}:
            return Words(said, is_piece=True)
        case {"type": "tool_use", "tool_name": name, **call}:
            return _did(name, _subject(call.get("parameters")))
        case {"type": "tool_result", "error": {"message": message}}:
            return _did("failed", message)
        case {"type": "error", "message": message} | {"type": "result", "error": {"message": message}}:
            return _did("error", message)
        case {"type": kind}:
            return Words() if kind in ("init", "message", "tool_result", "result") else None
        case {"error": {"type": str(), "message": str(message)}}:
            return _did("error", message)
        case {"stats": {"models": dict()}, **whole}:
            return Words(text(whole.get("response")))
    return None


def _subject(arguments: object) -> str:
    return next(filter(None, (text(part(arguments, key)) for key in _SUBJECTS)), "")


def _did(what: object, subject: object) -> Words:
    return Words(did=(_deed(what, subject),))


def _deed(what: object, subject: object) -> str:
    return one_line(f"[{text(what)}] {text(subject)}", DEED_CHARACTERS_MAX)
