"""Streams that come with exit 0 and are no success, and those that only look so."""

import pytest

from wipgate.policy.agents import read_stream
from wipgate.policy.queue import Ending

from support import NOW
from support.streams import (
    claude_result,
    claude_says,
    codex_failure,
    codex_says,
    codex_turn,
    gemini_object,
    gemini_result,
    gemini_says,
    stream,
)

LOOP = {"type": "error", "severity": "warning", "message": "Loop detected, stopping execution"}
FAILED = {"type": "result", "status": "error"}


def ending(agent, events):
    return read_stream(agent, stream(*events), Ending("succeeded", exit_status=0), now=NOW)


@pytest.mark.parametrize(
    ("agent", "events", "cause"),
    [
        ("claude", [claude_says("Let me see.")], "no final event"),
        ("claude", [claude_result(), {"type": "system", "subtype": "init"}], "no final event"),
        ("codex", [{"type": "thread.started"}, codex_says("Let me see.")], "no final event"),
        ("gemini", [{"type": "init"}], "no final event"),
        ("claude", [claude_result(num_turns=0, result="/login isn't available")], "did no work: /login"),
        ("claude", [claude_result(terminal_reason="hook_stopped")], "cut short: hook_stopped"),
        ("claude", [claude_result(terminal_reason="tool_deferred")], "cut short: tool_deferred"),
        ("claude", [claude_result(stop_reason="tool_use")], "cut short: tool_use"),
        ("claude", [claude_result(stop_reason="refusal")], "cut short: refusal"),
        ("claude", [claude_result(subtype="error_max_turns")], "error_max_turns"),
        ("gemini", [gemini_says("Again."), LOOP, gemini_result()], "Loop detected"),
        ("gemini", [gemini_object(warnings=[LOOP["message"]])], "Loop detected"),
        ("gemini", [gemini_object(warnings=["Agent execution stopped: no"])], "stopped: no"),
        ("gemini", [LOOP | {"severity": "error", "message": "Too many turns"}, gemini_result()], "Too many turns"),
        ("gemini", [LOOP | {"message": "The answer was empty"}, FAILED], "The answer was empty"),
    ],
)
def test_a_run_that_did_not_finish_has_failed_with_its_cause(agent, events, cause):
    ended = ending(agent, events)
    assert (ended.outcome, cause in (ended.problem or "")) == ("failed", True)


@pytest.mark.parametrize(
    ("agent", "events"),
    [
        ("claude", []),
        ("claude", [claude_result(stop_reason="end_turn", terminal_reason="completed")]),
        ("claude", [claude_result(stop_reason="tool_use", structured_output={})]),
        ("codex", [{"type": "error", "message": "Reconnecting"}, codex_turn()]),
        ("gemini", [LOOP | {"message": "Slow"}, gemini_result()]),
        ("gemini", [LOOP, gemini_result(), {"type": "init"}, gemini_result()]),
    ],
)
def test_a_run_that_finished_stays_a_success(agent, events):
    assert ending(agent, events).outcome == "succeeded"


@pytest.mark.parametrize(
    ("agent", "events", "spent"),
    [
        ("codex", [codex_failure("You hit your spend cap set in your workspace.")], True),
        ("codex", [codex_failure("exceeded retry limit, last status: 429 Too Many Requests")], True),
        ("codex", [codex_failure("exceeded retry limit, last status: 500, request id: 429")], False),
        ("gemini", [gemini_result("Resource has been exhausted (e.g. check quota).")], True),
        ("gemini", [LOOP | {"message": "Resource has been exhausted"}, FAILED], True),
    ],
)
def test_a_spent_quota_is_known_by_each_of_its_names(agent, events, spent):
    assert ending(agent, events).result.quota_spent is spent


@pytest.mark.sqlite_only
def test_work_closes_no_unfinished_run_and_names_the_denied_tools(desk, cli):
    denials = [{"tool_name": name} for name in ("Edit", "Bash", "Edit")]
    (desk.folder / "t").write_text(stream(claude_result(permission_denials=denials)))
    (desk.folder / "u").write_text(stream(claude_says("Let me see.")))
    desk.admit("t", "u")

    options = ["--agent", "claude", "--until-idle", "--close-on", "failure"]
    ran = desk.run("work", *options, script='cat "$DESK/$WIPGATE_TASK"')

    assert (desk.outcomes("t"), set(desk.outcomes("u"))) == (["succeeded"], {"failed"})
    assert ("denied tools: Edit, Bash)" in ran.out, "denied tools: Edit, Bash\n" in cli("show", "t").out) == (
        True,
        True,
    )
