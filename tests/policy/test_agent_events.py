"""What one event changes in all that was heard of an agent, as whole values. tests/agents has whole streams."""

import json
from datetime import timedelta
from decimal import Decimal
from hashlib import sha256

import pytest
from attrs import evolve

from wipgate.policy._agents import AGENTS, EVENT_BYTES_MAX, Events, Heard, Stream, Told, read_stream
from wipgate.policy._queue import Ending, JobResult
from wipgate.policy._time import time_of
from wipgate.policy._usage import Session, Tally, Usage

from support import NOW

ONE = sha256(b"one").hexdigest()[:32]
BEGUN = Heard(session=ONE, final=False)
WORKING = evolve(BEGUN, has_worked=True)
BOTH = frozenset({"cost", "tokens"})


def tokens(count):
    return Usage(tokens=count)


def after(agent, event, heard=BEGUN):
    return AGENTS[agent].read(heard, event, NOW)


def models(count, **more):
    return {"large": {"inputTokens": count, "outputTokens": 0, "cacheCreationInputTokens": 0, **more}}


def line(event):
    return json.dumps(event).encode()


@pytest.mark.parametrize(
    ("agent", "event"),
    [
        ("claude", {"type": "system", "subtype": "init", "session_id": "one"}),
        ("codex", {"type": "thread.started", "thread_id": "one"}),
    ],
)
def test_a_run_begins_in_its_session_with_no_trouble_and_leaves_a_gap_for_one_that_was_cut_off(agent, event):
    assert after(agent, event, Heard(error="No key.", warning="Slow.", final=True)) == BEGUN
    assert after(agent, event, Heard(has_worked=True)) == evolve(BEGUN, gaps=BOTH)


def test_a_session_may_have_half_a_character_in_its_name():
    assert Heard().in_session("\ud800") == Heard().in_session("?")


@pytest.mark.parametrize(
    ("agent", "event", "has_worked"),
    [
        ("claude", {"type": "assistant", "message": {"id": "m"}}, True),
        ("claude", {"type": "assistant", "message": {"model": "<synthetic>"}}, False),
        ("claude", {"type": "assistant", "message": {"model": "large"}, "error": "server_error"}, False),
        ("codex", {"type": "turn.started"}, False),
        ("codex", {"type": "item.started", "item": {"type": "reasoning"}}, True),
        ("gemini", {"type": "message", "role": "assistant"}, True),
    ],
)
def test_a_run_goes_on_after_a_final_event_but_only_the_models_own_answer_is_work(agent, event, has_worked):
    assert after(agent, event, Heard(final=True)) == Heard(final=False, has_worked=has_worked)


def test_an_error_item_of_codex_is_no_work():
    assert after("codex", {"type": "item.completed", "item": {"type": "error"}}) == BEGUN


def test_an_answer_of_gemini_puts_a_warning_right():
    assert after("gemini", {"type": "message", "role": "assistant"}, evolve(BEGUN, warning="Slow.")) == WORKING


@pytest.mark.parametrize(
    ("has_worked", "quota_spent", "gaps"),
    [(True, True, BOTH), (True, False, BOTH), (False, False, BOTH), (False, True, frozenset())],
)
def test_an_end_with_no_figure_leaves_a_gap_unless_the_quota_was_refused_at_once(has_worked, quota_spent, gaps):
    heard = Heard(has_worked=has_worked, quota_spent=quota_spent)
    assert heard.ended(Usage()) == Heard(gaps=gaps, final=True, quota_spent=quota_spent)


def test_a_run_with_no_figure_at_all_is_partial_unless_the_job_gives_its_own():
    assert WORKING.result._metering.partial
    said = JobResult(cost=Decimal(2), tokens=5)
    found = WORKING.beside(said)
    assert (found.cost, found.tokens, found._metering.partial) == (Decimal(2), 5, False)


def test_messages_with_no_id_all_count():
    heard = BEGUN.with_message("", 5).with_message("", 3)
    assert heard == evolve(BEGUN, tallies={ONE: Tally(Session(ONE, streamed=tokens(8)), streamed=tokens(8))})


def test_totals_that_fall_begin_a_new_count_which_takes_over_what_was_streamed():
    heard = BEGUN.with_totals(tokens(100)).with_message("m", 5).with_totals(tokens(30))
    anew = Tally(Session(ONE, tokens(30)), first=tokens(30), before=Usage(), streamed=tokens(5))
    assert (heard.used, heard.tallies) == (tokens(100), {ONE: anew})


def test_totals_with_no_tokens_leave_the_streamed_ones_standing():
    money = Usage(cost=Decimal(1))
    assert BEGUN.with_message("m", 5).with_totals(money).tallies[ONE].session == Session(ONE, money, tokens(5))


@pytest.mark.parametrize(
    ("heard", "is_error", "has_worked"), [(BEGUN, False, True), (BEGUN, True, False), (WORKING, True, True)]
)
def test_claudes_result_stands_for_work_if_it_is_a_success_or_follows_an_answer(heard, is_error, has_worked):
    found = after("claude", {"type": "result", "is_error": is_error, "modelUsage": models(9)}, heard)
    assert found.tallies == {ONE: Tally(Session(ONE, tokens(9)), first=tokens(9), has_worked=has_worked)}


@pytest.mark.parametrize(
    ("own", "before"), [(models(30, costUSD=1), Usage(cost=Decimal(2), tokens=70)), (models(30), None)]
)
def test_what_a_fork_inherited_is_known_only_if_its_own_part_is_told_whole(own, before):
    result = {"type": "result", "total_cost_usd": 3, "modelUsage": models(100), "model_usage_since_last_result": own}
    assert after("claude", result).tallies[ONE].before == before


@pytest.mark.parametrize(("seconds", "until"), [(1, None), (2, time_of(2_000_000)), (10**11, None)])
def test_a_reset_that_is_no_time_in_seconds_is_unknown(seconds, until):
    event = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": seconds}}
    assert after("claude", event) == evolve(BEGUN, quota_spent=True, quota_until=until)


@pytest.mark.parametrize(("span", "seconds"), [("1h2m", 3720), ("999999d", 10**9)])
def test_geminis_reset_counts_from_now_and_is_never_beyond_the_calendar(span, seconds):
    event = {"type": "error", "severity": "error", "message": f"Your quota will reset after {span}."}
    ending = read_stream("gemini", ["half of \ud800", line(event)], Ending("failed"), now=NOW)
    assert ending.result.quota_until == NOW + timedelta(seconds=seconds)


def test_a_tools_name_is_kept_to_a_hundred_characters():
    heard = Heard().with_call("c", "a" * 101).with_denied("b" * 101)
    assert heard == Heard(calls={"c": "a" * 100}, denied=("b" * 100,))


def test_the_words_of_several_events_on_one_line_follow_one_another_and_a_deed_is_short():
    stream = Stream("claude")
    assert stream.last_message == ""
    events = [{"type": "result", "result": "Done.", "errors": ["a" * 400]}, {"type": "result", "result": "Again."}]
    assert stream.hear(line(events), NOW) == Told(True, f"Done.\n[error] {'a' * 292}\nAgain.\n")


def test_any_event_of_the_programs_shows_that_it_has_begun():
    stream = Stream("claude")
    stream.hear(line({"type": "auth_status"}), NOW)
    assert stream.heard == Heard(final=False)


@pytest.mark.parametrize(("more", "events"), [(0, [{}]), (1, [])])
def test_an_event_may_be_as_long_as_the_limit(more, events):
    assert Events().ended_by(b"{" + b" " * (EVENT_BYTES_MAX - 2 + more) + b"}") == events


def test_an_unknown_agent_is_named():
    with pytest.raises(ValueError, match=r"^agent must be one of claude, codex, gemini, not 'other'\.$"):
        Stream("other")
