"""What an agent's stream tells a person."""

import json

import pytest

from wipgate.policy._agents import Stream

from support import NOW
from support.streams import (
    claude_limit,
    claude_result,
    claude_retry,
    claude_says,
    codex_failure,
    codex_says,
    codex_turn,
    gemini_object,
    gemini_result,
    gemini_says,
    stream,
)

CALL = {"type": "tool_use", "name": "Write", "input": {"content": "All of it", "file_path": "a.py"}}
REFUSAL = {"type": "tool_result", "is_error": True, "content": [{"type": "text", "text": "Not\nallowed"}]}
MAKE = {"type": "command_execution", "command": "make"}
RUNS = {
    "claude": (
        [
            {"type": "system", "subtype": "init"},
            claude_retry(),
            {"type": "assistant", "message": {"content": [CALL]}},
            {"type": "user", "message": {"content": [REFUSAL]}},
            claude_says("It is \ud800 done."),
            claude_says("A subagent's aside", parent_tool_use_id="1"),
            claude_result(result="It is \ud800 done."),
        ],
        "[retry] rate_limit\n[Write] a.py\n[failed] Not allowed\nIt is ? done.\n",
    ),
    "codex": (
        [
            {"type": "thread.started"},
            {"type": "item.started", "item": MAKE},
            {"type": "item.completed", "item": MAKE | {"status": "failed", "aggregated_output": "No rule"}},
            {"type": "item.completed", "item": {"type": "file_change", "changes": [{"path": "a.py"}]}},
            {"type": "item.completed", "item": {"type": "mcp_tool_call", "tool": "report"}},
            {"type": "item.completed", "item": {"type": "web_search", "query": "make"}},
            {"type": "item.completed", "item": {"type": "reasoning", "text": "Hm."}},
            codex_says("It is ? done."),
            codex_failure("Gone"),
        ],
        "[shell] make\n[failed] No rule\n[edit] a.py\n[report]\n[web_search] make\nIt is ? done.\n[error] Gone\n",
    ),
    "gemini": (
        [
            gemini_says("First."),
            {"type": "tool_use", "tool_name": "run_shell_command", "parameters": {"command": "make"}},
            {"type": "tool_result", "error": {"message": "No rule"}},
            gemini_says("It is"),
            gemini_says(" ? done."),
            gemini_result(),
        ],
        "First.\n[run_shell_command] make\n[failed] No rule\nIt is ? done.\n",
    ),
}


def tell(listener, output):
    return [listener.hear(line, NOW) for line in output.encode().splitlines()]


@pytest.mark.parametrize("agent", RUNS)
def test_a_run_is_told_in_words_and_only_its_last_event_is_final(agent):
    (*before, last), words = RUNS[agent]
    told = tell(listener := Stream(agent), stream(*before))
    assert listener.heard.final is False

    told += tell(listener, stream(last))

    assert ("".join(each.words for each in told), {each.is_event for each in told}) == (words, {True})
    assert (listener.heard.final, listener.last_message) == (True, "It is ? done.")


@pytest.mark.parametrize("agent", RUNS)
@pytest.mark.parametrize("line", ["Waiting...", '{"type": "heartbeat"}', '{"type": []}', '{"level": "info"}'])
def test_another_line_is_no_event_and_stays_as_it_is(agent, line):
    assert tell(listener := Stream(agent), line) == [(False, f"{line}\n")]
    assert listener.heard.final is None


def test_an_indented_event_is_told_once():
    told = tell(Stream("gemini"), json.dumps(gemini_object(), indent=2))
    assert (set(told[:-1]), told[-1]) == ({(False, "")}, (True, "Done.\n"))


@pytest.mark.parametrize(
    ("agent", "events", "final"),
    [
        ("claude", [claude_result(), claude_limit("allowed"), {"type": "system", "subtype": "hook_response"}], True),
        ("claude", [claude_result(), {"type": "system", "subtype": "init"}], False),
        ("codex", [codex_turn(), {"type": "thread.started"}], False),
        ("gemini", [gemini_result(), {"type": "init"}], False),
    ],
)
def test_only_another_run_undoes_a_final_event(agent, events, final):
    tell(listener := Stream(agent), stream(*events))
    assert listener.heard.final is final


def claude_hears(content):
    return {"type": "user", "message": {"content": [{"type": "tool_result", "is_error": True, "content": content}]}}


def codex_did(**item):
    return {"type": "item.completed", "item": item}


@pytest.mark.parametrize(
    ("agent", "event", "words"),
    [
        ("claude", claude_result(errors=["It broke."]), "[error] It broke.\n"),
        ("claude", claude_hears("No rule"), "[failed] No rule\n"),
        ("claude", claude_hears([{"text": "No"}, {"text": "rule"}]), "[failed] No rule\n"),
        (
            "claude",
            {"type": "assistant", "message": {"content": [{"type": "text", "text": each} for each in "ab"]}},
            "a\nb\n",
        ),
        ("codex", codex_did(**MAKE, status="declined"), "[failed] make\n"),
        (
            "codex",
            codex_did(type="file_change", status="failed", changes=[{"path": "a"}, {"path": "b"}]),
            "[failed to edit] a b\n",
        ),
        ("codex", codex_did(type="mcp_tool_call", tool="find", arguments={"query": "make"}), "[find] make\n"),
        ("codex", codex_did(type="mcp_tool_call", tool="find", error={"message": "Gone"}), "[find] Gone\n"),
        ("codex", codex_did(type="error", message="Gone"), "[error] Gone\n"),
        ("codex", {"type": "error", "message": "Gone"}, "[error] Gone\n"),
        ("codex", {"type": "turn.failed"}, ""),
        ("gemini", {"type": "error", "message": "Gone"}, "[error] Gone\n"),
        ("gemini", gemini_result("Gone"), "[error] Gone\n"),
        ("gemini", {"error": {"type": "Error", "message": "Gone"}}, "[error] Gone\n"),
        *(("gemini", {"type": kind}, "") for kind in ("init", "message", "tool_result", "result")),
    ],
)
def test_each_event_is_told_in_its_own_words_or_in_none(agent, event, words):
    assert tell(Stream(agent), stream(event)) == [(True, words)]
