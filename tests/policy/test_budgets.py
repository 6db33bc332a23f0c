"""Amounts, the section `task_budgets`, what a job is charged, and that no window is overrun."""

from datetime import timedelta
from decimal import Decimal, localcontext

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from wipgate.policy import Budget, Config, Measure, Snapshot, parse_config, readiness, tasks, to_wire
from wipgate.policy._amounts import money_problem, parse_money, tokens_problem
from wipgate.policy._budgets import Books
from wipgate.policy._config import QueueSettings, revise
from wipgate.policy._queue import Ending, JobResult, end_job
from wipgate.policy._tasks.dispatch import JobEnd, JobOutcome
from wipgate.policy._tasks.task import Work
from wipgate.policy.explain import explain_task
from wipgate.policy.readiness import Facts, ledger_of
from wipgate.policy.tasks import Task

from support import NOW
from support.budgets import KINDS, budgeted
from support.records import BEFORE, QUEUED, ended, job, task

COST = {"cost": 10, "per": "366d", "estimate": 2}


def config_of(*entries, **sections):
    return parse_config(budgeted(*entries, **sections)).unwrap()


def facts_of(config, known, now=NOW):
    return Facts(now=now, snapshot=Snapshot.of(), config=config, ledger=ledger_of(known, config, now))


def uses(entry, *known, repositories=()):
    config = config_of(entry)
    return list(Books(config.task_budgets, ledger_of(known, config, NOW), NOW).all(repositories))


@pytest.mark.parametrize(
    ("given", "text"),
    [(0.1, "0.1"), (" 2.50 ", "2.5"), (100, "100"), (".5", "0.5"), (1e-7, "0.0000001"), ("0.1234567896", "0.12345679")],
)
def test_money_is_read_as_it_is_written_whatever_the_decimal_context(given, text):
    with localcontext(prec=2):
        assert (to_wire(parse_money(given)), money_problem(given)) == (text, None)


@pytest.mark.parametrize("bad", [-1, True, None, float("nan"), Decimal("sNaN"), "1,5", "1e13", 10**16, [1], "\u0663"])
def test_anything_else_is_neither_money_nor_tokens(bad):
    assert (parse_money(bad), tokens_problem(10**15)) == (None, None)
    assert "plain number" in money_problem(bad)
    assert "whole number" in tokens_problem(bad)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({}, "exactly one"),
        ({"jobs": 1, "cost": 1}, "exactly one"),
        ({"costs": 1}, "cost"),
        ({"jobs": 0}, "jobs"),
        ({"jobs": True}, "jobs"),
        ({"jobs": 1, "per": "1h"}, "per"),
        ({"jobs": 1, "role": "reviwer"}, "must be one of developer"),
        ({"jobs": 1, "repository": "api"}, "repository"),
        ({"starts": 1}, "per"),
        ({"starts": 1, "per": "task"}, "7d, not 'task'"),
        ({"cost": 1, "per": "1h"}, "estimate"),
        (COST | {"per": "367d"}, "or the word task"),
        (COST | {"cost": -1}, "plain number"),
        (COST | {"cost": float("nan")}, "plain number"),
        (COST | {"estimate": 0}, "above 0"),
        (COST | {"estimate": "10.01"}, "no job could ever start"),
        ({"tokens": 10**15 + 1, "per": "1h", "estimate": 1}, "at most 10^15"),
    ],
)
def test_a_bad_entry_is_one_fault_with_its_place(entry, words):
    (fault,) = map(str, parse_config(budgeted({"jobs": 1}, entry)).failure())
    assert "task_budgets[1]" in fault
    assert words in fault


def test_the_section_is_bounded_reads_back_and_names_known_kinds():
    assert "the most is 100" in str(parse_config(budgeted(*[{"jobs": 1}] * 101)).failure()[0])
    config = config_of(COST | {"repository": "Acme/API", "role": "tester", "worker_kind": "swift"}, kinds=KINDS)
    assert config.task_budgets[0].repository == "acme/api"
    assert parse_config(to_wire(config)).unwrap() == config
    assert revise(0, None, config, allow_removal=False).unwrap().revision == 1
    assert revise(0, None, evolve(config, worker_kinds=None), allow_removal=False).failure().code == "unknown_kind"


def over(outcome, status=None, **figures):
    return job(attendance=QUEUED, end=JobEnd(JobOutcome(outcome), BEFORE, status), **figures)


@pytest.mark.parametrize(
    ("one", "cost", "out"),
    [
        (job(tracked=True), 2, 1),
        (job(tracked=True, cost=Decimal(1)), 2, 1),
        (job(tracked=True, cost=Decimal(3)), 3, 1),
        (job(tracked=True, deadline=BEFORE), 2, 0),
        (job(tracked=True, lost_at=BEFORE, cost=Decimal(1)), 2, 0),
        (job(), 2, 0),
        (job(status="not_sent"), 0, 0),
        (ended(), 2, 0),
        (ended(cost=Decimal(1)), 1, 0),
        (job(attendance=QUEUED), 2, 1),
        (ended(attendance=evolve(QUEUED, queued=False), cost=Decimal(1)), 2, 1),
        (over("succeeded", cost=Decimal(0)), 0, 0),
        (over("failed", 1, cost=Decimal(1)), 1, 0),
        (over("failed", 137, cost=Decimal(1)), 2, 0),
        (over("timed_out", cost=Decimal(1)), 2, 0),
        (over("deferred"), 0, 0),
        (over("deferred", tokens=5), 2, 0),
    ],
)
def test_what_a_job_is_charged(one, cost, out):
    assert [uses(entry, task(one))[0].used for entry in (COST, {"jobs": 9})] == [cost, out]


def test_a_job_from_format_1_is_out_if_its_task_has_a_profile():
    assert uses({"jobs": 9}, task(job(), inputs=tasks.Inputs(profile=tasks.Profile.FULL)))[0].used == 1


def test_an_entry_counts_only_what_it_names():
    known = task(ended(), ended("reviewer#api", tokens=7), work=(Work("tester", 0, BEFORE - timedelta(seconds=1)),))
    tokens, starts = {"tokens": 99, "per": "366d", "estimate": 10}, {"starts": 9, "per": "366d"}
    narrowed = [{}, {"role": "reviewer"}, {"worker_kind": "swift"}, {"repository": "acme/web"}]
    assert [uses(tokens | each, known)[0].used for each in narrowed] == [17, 7, 0, 0]
    assert [uses(starts | {"role": role}, known)[0].used for role in ("tester", "developer")] == [1, 0]
    apart = tokens | {"repository": "*"}
    assert [(use.repository, use.used) for use in uses(apart, known)] == [("*", 0)]
    assert [use.used for use in uses(apart, known, repositories=["acme/api", "acme/web"])] == [17, None]
    assert [use.used for use in uses(tokens | {"per": "task"}, known)] == [None]


def test_with_no_ledger_only_a_budget_for_each_task_has_room():
    unknown = Facts(now=NOW, snapshot=Snapshot.of(), config=config_of(COST))
    assert readiness.assess(task(), unknown).reason == "budget_exhausted"
    assert explain_task(task(), unknown).ways_out == ()
    assert readiness.assess(task(), evolve(unknown, config=config_of(COST | {"per": "task"})))


def test_a_budget_that_is_built_from_integers_is_still_money():
    config = Config(task_budgets=(Budget(measure=Measure.COST, amount=5, per="366d", estimate=2),))
    spent = evolve(task(ended(cost=Decimal(3))), name="other")
    assert readiness.assess(task(), facts_of(config, [spent]))


@pytest.mark.parametrize(("was", "other"), [("lost", "give_up"), ("running", "finish_job")])
def test_only_a_lost_job_is_given_up_to_make_room(was, other):
    holder = evolve(task(job(attendance=QUEUED)), name="other")
    facts = evolve(facts_of(config_of({"jobs": 1}), [holder]), free_leases={"lease"} if was == "lost" else set())
    (way,) = explain_task(task(), facts, in_flight=[holder]).ways_out
    assert [(step.action, step.subject) for step in way.steps] == [(other, "developer-0")]


@pytest.mark.parametrize(
    ("role", "outcome", "recorded"),
    [
        ("developer", "succeeded", "succeeded"),
        ("developer", "failed", "deferred"),
        ("developer", "timed_out", "deferred"),
        ("reviewer", "succeeded", "deferred"),
    ],
)
def test_a_job_that_found_its_quota_spent_is_deferred_unless_it_succeeded(role, outcome, recorded):
    """A reviewer that exits 0 with no verdict has not succeeded."""
    one = job(role, attendance=QUEUED)
    ending = Ending(JobOutcome(outcome), exit_status=0, result=JobResult(quota_spent=True), head=None)
    after = end_job(task(one), one, ending, None, QueueSettings(), NOW).task
    assert after.dispatches[0].end.outcome == recorded
    assert [each for each in after.setbacks if each.failures or each.delays] == []


@settings(max_examples=40)
@given(
    amount=st.integers(3, 12),
    moves=st.lists(
        st.tuples(st.integers(0, 40), st.integers(0, 4), st.none() | st.integers(0, 3)), min_size=12, max_size=25
    ),
)
def test_while_jobs_keep_to_their_estimates_no_window_passes_its_amount(amount, moves):
    """A job may spend at any moment while it is out, so it counts in every window that it touches."""
    config = config_of({"cost": amount, "per": "1h", "estimate": 3}, {"starts": 3, "per": "1h"})
    now, hour, known, out, spans = NOW, timedelta(hours=1), {}, [], {}
    for number, (minutes, which, cost) in enumerate(moves):
        now += timedelta(minutes=minutes, seconds=1)
        if which < len(out):
            name = out.pop(which)
            spent = tasks.spend(known[name], name, cost=cost).unwrap()
            known[name] = tasks.report(spent, name, ended().report.file, verdict="pass", now=now).unwrap()
            spans[name] = (spans[name][0], now, 3 if cost is None else cost)
        new = tasks.admit(Task(name := f"t-{number}"), repository="acme/api", now=now).unwrap()
        new, step = readiness.start(new, facts_of(config, [new, *known.values()], now), dispatch=name).unwrap()
        if step:
            known[name], spans[name] = new, (now, NOW + timedelta(days=9), 3)
            out.append(name)
        in_window = sum(cost for _, end, cost in spans.values() if end > now - hour)
        started = sum(began > now - hour + timedelta(milliseconds=-1) for began, _, _ in spans.values())
        assert in_window <= amount
        assert started <= 3
        assert step or in_window + 3 > amount or started == 3 or any(now - hour == end for _, end, _ in spans.values())
