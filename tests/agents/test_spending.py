"""A job is charged all that it has used, and nothing twice."""

import json
from decimal import Decimal
from itertools import count

import psutil
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from wipgate.adapters._gate.running.attending import record_end
from wipgate.adapters.testing import temporary_gate
from wipgate.policy.agents import read_stream
from wipgate.policy.queue import Ending, JobResult

from support import NOW, limits
from support.foremen import HOLD
from support.pools import until
from support.streams import (
    CODEX_LIMIT,
    claude_result,
    claude_says,
    codex_failure,
    codex_says,
    gemini_result,
    gemini_says,
    stream,
)

sqlite_only = pytest.mark.sqlite_only
BUDGETS = [{"cost": 10**6, "per": "24h", "estimate": 5}, {"tokens": 10**9, "per": "24h", "estimate": 10_000}]
GEMINI_SPENT = gemini_result("Quota exceeded") | {"stats": {"total_tokens": 0}}
NUMBERS = count()


def init(session):
    return {"type": "system", "subtype": "init", "session_id": session}


def message(id, tokens, session="s1"):
    usage = {"input_tokens": tokens, "output_tokens": 0, "cache_read_input_tokens": 5000}
    return {"type": "assistant", "message": {"id": id, "usage": usage}, "session_id": session}


def result(session, total, own=None):
    """A token costs a thousandth."""
    totals, since = (
        {"m": {"inputTokens": each, "outputTokens": 0, "cacheCreationInputTokens": 0, "costUSD": each / 1000}}
        for each in (total, own or 0)
    )
    since = {"model_usage_since_last_result": since} if own else {}
    return claude_result(total / 1000, session_id=session, modelUsage=totals, **since)


def turn(thread, total):
    usage = {"input_tokens": total, "output_tokens": 0}
    return [{"type": "thread.started", "thread_id": thread}, {"type": "turn.completed", "usage": usage}]


def budgeted(gate):
    gate.configure(limits(99, 99, task_budgets=BUDGETS), allow_removal=True)
    return gate


def run(gate, script, agent=None, spent=None, task=None):
    gate.admit(task := task or f"t{next(NUMBERS)}", repository="acme/api")
    with gate.job() as job:
        if spent:
            job.spend(cost=spent)
        job.run(["sh", "-c", script], agent=agent)
    return gate.show(task).jobs[-1]


def printing(*events):
    return f"cat <<'END'\n{stream(*events)}END\n"


def writing(**said):
    return f"echo '{json.dumps(said)}' > \"$WIPGATE_RESULT\"\n"


def charged(gate):
    return tuple(each.used for each in gate.status().budgets)


@sqlite_only
@pytest.mark.parametrize(
    ("agent", "script", "outcome", "charge"),
    [
        (None, writing(cost=40, branch="", pull_request="42", tokens="7"), "succeeded", (40, 7)),
        (None, writing(cost=40, branch="a..b", tokens=-1), "failed", (40, 10_000)),
        (None, writing(cost="$4", verdict="", tokens=7), "failed", (5, 7)),
        ("claude", printing(result("s", 9000)) + writing(cost=1, tokens=9001), "succeeded", (9, 9001)),
        ("claude", printing(*[message(id, 40_000) for id in "aabb"]) + "kill -9 $$", "failed", (5, 80_000)),
        ("claude", printing(init("s1"), message("a", 7), init("s"), result("s", 100)), "succeeded", (5, 10_000)),
        ("claude", printing(result("s", 1000, 1000), result("fork", 1500, 500)), "succeeded", (1.5, 1500)),
        ("claude", printing(claude_says("", error="rate_limit")) + "exit 1", "deferred", (0, 0)),
        ("codex", printing(*turn("a", 1000), *turn("a", 1500)), "succeeded", (5, 1500)),
        ("codex", printing(*turn("a", 1000), codex_says("Hm."), codex_failure("Gone")), "failed", (5, 10_000)),
        ("codex", printing(codex_says("Hm."), codex_failure(CODEX_LIMIT)), "deferred", (5, 10_000)),
        ("codex", printing(codex_failure(CODEX_LIMIT)), "deferred", (0, 0)),
        ("gemini", printing(gemini_says("Hm."), GEMINI_SPENT), "deferred", (5, 10_000)),
    ],
    ids=lambda value: value[:9] if isinstance(value, str) else None,
)  # fmt: skip
def test_what_a_job_is_charged(gate, agent, script, outcome, charge):
    assert (run(budgeted(gate), script, agent).outcome, charged(gate)) == (outcome, charge)


@sqlite_only
def test_a_jobs_end_lowers_no_figure_that_it_has_given(gate):
    assert run(budgeted(gate), printing(claude_result()) + writing(cost=1), "claude", spent=40).cost == 40


def test_a_thread_that_another_task_resumes_counts_once(gate):
    jobs = [run(budgeted(gate), printing(*turn("a", total)), "codex") for total in (1000, 1500, 1600)]
    assert ([each.tokens for each in jobs], gate.check().problems) == ([1000, 500, 100], ())


@sqlite_only
def test_each_sum_says_how_many_jobs_have_no_figure(gate, cli):
    for script in (writing(cost=2), "true", "true"):
        run(budgeted(gate), script)

    said = cli("status").out

    assert "12 of 1,000,000 (2 jobs with no figure)" in said
    assert "cost 2.00 (2 jobs with no figure)" in said


@sqlite_only
def test_a_part_is_shown_as_one_until_the_whole_is_given(gate, cli):
    job = run(budgeted(gate), printing(result("s", 100), message("a", 7)), "claude", task="t")
    assert "cost at least 0.10, at least 107 tokens" in cli("show", "t").out
    assert gate.status().activity.day.jobs_without_cost == 1

    gate.spend(job.dispatch, cost=1, tokens=200)

    assert (charged(gate), gate.status().activity.day.jobs_without_cost) == ((1, 200), 0)


RUNS = st.lists(
    st.tuples(st.sampled_from("ab"), st.integers(1, 5000), st.sampled_from(["whole", "whole", "killed", "fork"])),
    min_size=1,
    max_size=3,
)


@seed(22)
@settings(max_examples=40, deadline=None)
@given(
    st.sampled_from(["claude", "old claude", "codex"]),
    st.lists(st.tuples(RUNS, st.none() | st.integers(0, 9000)), max_size=4),
)
def test_no_job_is_charged_less_than_it_has_said_and_no_session_twice(program, jobs):
    """Runs go on in two sessions, from job to job. A job may also give a figure of its own."""
    names, totals, everything, counted = {"a": "a", "b": "b"}, {"a": 0, "b": 0}, 0, 0
    with temporary_gate(limits(9, 9)) as gate:
        for runs, said in jobs:
            events, seen = [], 0
            for key, tokens, how in runs:
                if how == "fork" and program == "claude":
                    names[key] += "'"
                name, totals[key], everything = names[key], totals[key] + tokens, everything + tokens
                if program == "codex":
                    events += turn(name, totals[key])[: 1 if how == "killed" else 2]
                else:
                    events += [init(name), *[message(str(next(NUMBERS)), tokens, name)] * 2]
                    events += [result(name, totals[key], tokens * (program == "claude"))] * (how != "killed")
                seen += 0 if (program, how) == ("codex", "killed") else tokens
            task = f"t{next(NUMBERS)}"
            step, told = gate.start(task, repository="acme/api"), Ending("failed", result=JobResult(tokens=said))
            for _ in range(2):
                record_end(gate._store, step.dispatch, read_stream(program.split()[-1], stream(*events), told, now=NOW))

            (job,) = gate.show(task).jobs
            assert (job.tokens or 0) >= max(seen, said or 0)
            counted += seen if job.tokens == said else job.tokens or 0
            assert counted <= everything
            if program != "codex" and all(how != "killed" for runs, _ in jobs for *_, how in runs):
                assert job.cost == Decimal(seen) / 1000


@sqlite_only
def test_a_lost_jobs_result_file_is_charged(desk):
    desk.admit("t")
    desk.spawn("work", script=writing(cost=40) + HOLD)

    psutil.Process(desk.running("t")).parent().kill()

    until(lambda: desk.gate.show("t").jobs[0].ended_at)
    assert (desk.outcomes("t")[0], desk.gate.show("t").jobs[0].cost) == ("lost", 40)


@sqlite_only
def test_a_running_job_is_charged_only_its_own_part_of_a_thread(desk):
    run(desk.gate, printing(*turn("a", 1000)), "codex")
    desk.admit("t")

    desk.spawn("work", "--agent", "codex", script=printing(*turn("a", 1500)) + HOLD)

    until(lambda: any(job.tokens for job in desk.gate.show("t").jobs))
    assert [(job.outcome, job.tokens) for job in desk.gate.show("t").jobs] == [(None, 500)]
