"""The readers, with no process."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wipgate.adapters._system.tap import Lines
from wipgate.policy._agents import AGENTS, EVENT_BYTES_MAX, Stream, unheard, with_heard
from wipgate.policy._agents.heard import SESSIONS_MAX
from wipgate.policy._amounts import money_problem, tokens_problem
from wipgate.policy._queue import Ending, JobResult, text_problem
from wipgate.policy._tasks import JobOutcome

from support import NOW
from support.streams import (
    CODEX_LIMIT,
    GEMINI_BLOCKED,
    SAMPLES,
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
)

RESET = datetime(2033, 5, 18, 3, 33, 20, tzinfo=UTC)
SECONDS = 2_000_000_000
REFUSED = claude_result(is_error=True, api_error_status=429, result="API Error")
CRASHED = claude_result(0, subtype="error_during_execution", is_error=True, errors=["It broke."], modelUsage={})
QUOTED = f"{CODEX_LIMIT} Quota exceeded: your quota will reset after 5h.\n{json.dumps(claude_limit())}"


def indented(event):
    return json.dumps(event, indent=2).encode()


def fatal(message, **fields):
    return b"[ERROR] " + indented({"session_id": "s1", "error": {"type": "Error", "message": message, **fields}})


def hear(agent, *events):
    listener = Stream(agent)
    output = b"\n".join(each if isinstance(each, bytes) else json.dumps(each).encode() for each in events)
    for line in output.split(b"\n"):
        listener.hear(line, NOW)
    return listener.heard


@pytest.mark.parametrize(
    ("agent", "events", "cost", "tokens"),
    [
        ("claude", [claude_result(0.1), claude_result(0.3), {"type": "later"}, b"text"], "0.3", 246),
        ("claude", [claude_result(0.1), claude_result(0.2, session_id="s2")], "0.3", 492),
        ("claude", [claude_result(0.1), CRASHED], "0.1", 246),
        ("claude", [claude_result(0.1), claude_result(None, modelUsage=None)], "0.1", 246),
        ("claude", [claude_result(0.1), claude_result(0.2, session_id="s2"), claude_result(0.4)], "0.6", 492),
        ("claude", [indented(claude_result()).replace(b"\n", b"\r\n")], "0.25", 246),
        ("claude", [[claude_says("Hello."), claude_result()]], "0.25", 246),
        ("claude", [indented([claude_says("Hello."), claude_result()])], "0.25", 246),
        ("claude", [b"{", b'  "cut": "short', claude_result()], "0.25", 246),
        ("claude", [claude_result(True, modelUsage=None)], None, None),
        ("claude", [CRASHED], None, None),
        ("claude", [claude_result(0.1, subtype="error_during_execution")], "0.1", 246),
        ("claude", [claude_result(0)], "0", 246),
        ("claude", [claude_result(-1, modelUsage={"m": {"inputTokens": 5}})], None, None),
        ("claude", [claude_result(float("nan"), modelUsage={"m": 5})], None, None),
        ("claude", [codex_turn()], None, None),
        ("codex", [codex_turn(), codex_turn()], None, 240),
        ("codex", [{"type": "turn.completed", "usage": {"input_tokens": 7, "output_tokens": 1}}], None, 8),
        ("codex", [{"type": "turn.completed", "usage": {"input_tokens": 7, "output_tokens": True}}], None, None),
        ("codex", [{"type": "turn.completed"}], None, None),
        ("gemini", [gemini_result()], None, 125),
        ("gemini", [{"type": "result", "stats": {"total_tokens": 1, "cached": 2}}], None, None),
        ("gemini", [{"type": "result", "stats": {"total_tokens": 7}}], None, 7),
        ("gemini", [{"type": "result"}], None, None),
        ("gemini", [b"Loaded.", indented(gemini_object())], None, 250),
        ("gemini", [indented(gemini_object()) * 2], None, 500),
        *(("gemini", [indented(gemini_object(bad))], None, None) for bad in (-1, True, float("nan"), None)),
        ("gemini", [gemini_object(type="tool_result")], None, None),
    ],
)
def test_figures_leave_out_cache_reads_and_what_is_missing_stays_unknown(agent, events, cost, tokens):
    assert hear(agent, *events).result == JobResult(cost=cost and Decimal(cost), tokens=tokens)


@pytest.mark.parametrize(
    ("agent", "events", "error"),
    [
        ("claude", [claude_result(is_error=True, result="Not\nlogged \x00in \ud800")], "Not logged in"),
        ("claude", [claude_result(is_error=True, subtype="error_max_turns", errors=[])], "error_max_turns"),
        ("claude", [CRASHED], "It broke."),
        ("claude", [CRASHED, claude_result()], None),
        ("claude", [claude_result(result=(text := "UserPromptSubmit operation blocked by hook"), num_turns=0)], text),
        ("claude", [claude_result(result=text)], None),
        ("codex", [codex_failure("x" * 1000)], "x" * 300),
        ("codex", [{"type": "error", "message": "Reconnecting"}], None),
        ("codex", [codex_failure("Gone"), codex_turn()], None),
        ("gemini", [gemini_result("No key")], "No key"),
        ("gemini", [fatal("No key", code=41)], "No key"),
        ("gemini", [fatal("No key"), gemini_object()], None),
        ("gemini", [gemini_object(error={"type": "INVALID_STREAM", "message": "Empty"})], "Empty"),
        ("gemini", [gemini_object(response="", warnings=[7, GEMINI_BLOCKED["message"]])], GEMINI_BLOCKED["message"]),
        ("gemini", [gemini_object(response="", warnings=["Slow."])], None),
        ("gemini", [gemini_object(warnings=[GEMINI_BLOCKED["message"]])], None),
        ("gemini", [GEMINI_BLOCKED, gemini_result()], GEMINI_BLOCKED["message"]),
        ("gemini", [GEMINI_BLOCKED, gemini_says("Better."), gemini_result()], None),
    ],
)
def test_an_error_is_one_short_line(agent, events, error):
    assert hear(agent, *events).error == (error and f"The agent reported an error: {error}")


@pytest.mark.parametrize(
    ("agent", "events", "spent", "until"),
    [
        ("claude", [claude_limit(resetsAt=SECONDS), claude_says("", error="rate_limit"), REFUSED], True, RESET),
        ("claude", [claude_limit(resetsAt=SECONDS), claude_says("A subagent's last words"), REFUSED], True, RESET),
        ("claude", [claude_limit(resetsAt="soon")], True, None),
        ("claude", [claude_limit(resetsAt=SECONDS, isUsingOverage=True)], False, None),
        ("claude", [claude_limit(resetsAt=SECONDS), claude_limit("allowed")], False, None),
        ("claude", [claude_limit(), claude_limit("allowed_warning", resetsAt=SECONDS)], False, None),
        ("claude", [claude_limit(resetsAt=SECONDS), claude_limit("allowed"), REFUSED], True, None),
        ("claude", [claude_limit(resetsAt=SECONDS, isUsingOverage=True), REFUSED], True, None),
        ("claude", [claude_says("", error="rate_limit")], True, None),
        ("claude", [claude_retry()], False, None),
        ("claude", [claude_retry(usage_limit={"resets_at": SECONDS})], True, RESET),
        ("claude", [claude_retry(usage_limit={"resets_at": SECONDS}), claude_says("Back.")], False, None),
        ("claude", [REFUSED], True, None),
        ("claude", [claude_says("", error="billing_error"), claude_result(is_error=True)], True, None),
        ("claude", [claude_says(QUOTED), claude_result(result=QUOTED, is_error=True), QUOTED], False, None),
        ("codex", [codex_failure(CODEX_LIMIT)], True, None),
        ("codex", [codex_failure(CODEX_LIMIT), codex_turn()], False, None),
        ("codex", [codex_says(QUOTED), CODEX_LIMIT.encode(), codex_failure("Gone")], False, None),
        ("gemini", [gemini_result("Your quota will reset after 1h2m3s.")], True, NOW + timedelta(seconds=3723)),
        ("gemini", [gemini_result("Quota exceeded. Please retry in 250ms")], True, NOW + timedelta(seconds=0.25)),
        ("gemini", [gemini_result("[API Error: You have exhausted your daily quota on this model.]")], True, None),
        ("gemini", [gemini_result("Quota exceeded.\nSuggested retry after 60s.")], True, NOW + timedelta(seconds=60)),
        ("gemini", [fatal("Please retry in 2h.", code=429)], True, NOW + timedelta(hours=2)),
        ("gemini", [indented(gemini_object(response=QUOTED + fatal("Quota exceeded").decode()))], False, None),
        ("gemini", [gemini_result("No more", "TerminalQuotaError")], True, None),
        ("gemini", [gemini_result("Unavailable. Please retry in 5s")], False, None),
        ("gemini", [gemini_result("Quota exceeded."), gemini_says("Back.")], False, None),
        ("gemini", [gemini_result("Quota exceeded."), gemini_object()], False, None),
        ("gemini", [gemini_says(QUOTED), gemini_result("No key")], False, None),
    ],
)
def test_only_the_programs_own_word_spends_a_quota(agent, events, spent, until):
    result = hear(agent, *events).result
    assert (result.quota_spent, result.quota_until) == (spent, until)


def codex_item(kind, **fields):
    return {"type": "item.completed", "item": {"type": kind, **fields}}


def gemini_call(id, tool, error):
    result = {"type": "tool_result", "tool_id": id, "error": {"type": error}}
    return [{"type": "tool_use", "tool_id": id, "tool_name": tool}, result]


@pytest.mark.parametrize(
    ("agent", "events", "denied"),
    [
        ("claude", [{"type": "system", "subtype": "permission_denied", "tool_name": "Edit"}] * 2, ("Edit",)),
        ("claude", [claude_result(permission_denials=[{"tool_name": "Edit"}, {}])], ("Edit",)),
        ("codex", [codex_item("file_change", status="failed")], ("apply_patch",)),
        ("codex", [codex_item("command_execution", status="declined")], ("shell",)),
        ("codex", [codex_item("command_execution", status="failed")], ()),
        ("codex", [codex_item("mcp_tool_call", tool="search", error={"message": "It needs approval."})], ("search",)),
        ("codex", [codex_item("mcp_tool_call", tool="search", error={"message": "It broke."})], ()),
        ("gemini", gemini_call("1", "write_file", "policy_violation"), ("write_file",)),
        ("gemini", gemini_call("1", "shell", "tool_not_registered"), ("shell",)),
        ("gemini", gemini_call("1", "shell", "execution_failed"), ()),
    ],
)
def test_a_tool_that_was_not_allowed_is_told_from_one_that_has_failed(agent, events, denied):
    assert hear(agent, *events).denied == denied


def test_a_further_turn_undoes_the_final_event():
    assert [hear("codex", codex_turn(), *more).final for more in ([], [{"type": "turn.started"}])] == [True, False]


def test_totals_that_fall_have_begun_anew_and_both_counts_add_up():
    assert hear("claude", claude_result(0.5), claude_result(0.25)).result == JobResult(cost=Decimal("0.75"), tokens=492)


def test_an_agent_that_has_worked_and_counts_no_token_has_used_more_than_it_says():
    ended = {"type": "turn.completed", "usage": {"input_tokens": 0, "output_tokens": 0}}
    assert [hear("codex", last).result._metering.partial for last in (codex_turn(), ended)] == [False, True]


def test_an_error_with_no_words_is_still_one():
    assert hear("codex", codex_failure(None)).error == "The agent reported an error."


def test_an_indented_event_past_the_limit_is_skipped():
    too_long = gemini_object(padding=["x" * (EVENT_BYTES_MAX // 4)] * 5)
    assert hear("gemini", indented(too_long), indented(gemini_object())).result.tokens == 250


def test_sessions_past_the_limit_are_forgotten_but_still_count():
    heard = hear("claude", *(claude_result(1, session_id=str(number)) for number in range(SESSIONS_MAX + 5)))
    assert (len(heard.tallies), heard.result.cost) == (SESSIONS_MAX, SESSIONS_MAX + 5)


@pytest.mark.parametrize(
    ("ending", "output", "warns"),
    [
        (Ending(JobOutcome.SUCCEEDED, exit_status=0), b"Done.", True),
        (Ending(JobOutcome.FAILED, exit_status=1), claude_result(), True),
        (Ending(JobOutcome.FAILED, exit_status=1), codex_failure("Gone"), False),
        (Ending(JobOutcome.SUCCEEDED, exit_status=0), codex_turn(), False),
        (Ending(JobOutcome.TIMED_OUT, exit_status=143), b"", False),
        (Ending(JobOutcome.FAILED), b"", False),
    ],
)
def test_only_a_command_that_ended_by_itself_and_told_nothing_is_warned_of(ending, output, warns):
    assert bool(unheard("codex", ending, hear("codex", output))) == warns


def test_of_a_result_files_figure_and_the_streams_the_greater_counts():
    written = JobResult(cost=Decimal(0), tokens=300, quota_spent=True, quota_until=NOW)
    heard = hear("claude", claude_limit(resetsAt=SECONDS), claude_result())

    ending = with_heard(Ending(JobOutcome.SUCCEEDED, exit_status=0, result=written), heard)

    assert ending.result == JobResult(cost=Decimal("0.25"), tokens=300, quota_spent=True, quota_until=NOW)
    assert ending.outcome is JobOutcome.SUCCEEDED


ODD = st.sampled_from(
    [None, True, -1, 0, 10**15, 10**400, 1e12, 1e308, float("nan"), float("inf"), "", "1e999", "\ud800\0", [], [[]], {}]
) | st.sampled_from(["quota will reset after 999999d999999d", "quota exceeded, retry in 1.s", {"m": {}}])


@st.composite
def damaged(draw, value):
    if draw(st.integers(0, 5)) == 5:
        return draw(ODD)
    return {key: draw(damaged(each)) for key, each in value.items()} if isinstance(value, dict) else value


@pytest.mark.parametrize("agent", AGENTS)
@settings(max_examples=40)
@given(data=st.data())
def test_no_stream_crashes_a_reader_or_gives_what_a_store_would_refuse(agent, data):
    noise = st.binary() | st.sampled_from(
        [b'{"a":' * 100_000, b'{"a":' + b"9" * 5000, b'{"type":"result"', b'{"type":[]}']
    )
    heard = hear(
        agent,
        *data.draw(
            st.lists(
                st.sampled_from([*SAMPLES[agent], gemini_object(warnings=[], error={})]).flatmap(damaged) | noise,
                max_size=6,
            )
        ),
    )

    result = heard.result
    assert result.cost is None or money_problem(result.cost) is None
    assert result.tokens is None or tokens_problem(result.tokens) is None
    assert text_problem(heard.error or "", 2000) is None


@settings(max_examples=40)
@given(st.lists(st.text("ab\n", max_size=8).map(str.encode)))
def test_lines_are_the_same_however_they_are_cut_and_a_long_one_is_skipped(chunks):
    found = []
    lines = Lines(found.append, 4)
    for chunk in chunks:
        lines.feed(chunk)
    lines.end_line()

    assert found == [line for line in b"".join(chunks).split(b"\n") if 0 < len(line) <= 4]
