"""The sections `task_budgets` and `task_queue`: their bounds, and each fault in full."""

import pytest

from wipgate.policy import Measure, parse_config
from wipgate.policy._config import Budget, QueueSettings
from wipgate.policy._config.budgets import kind_problems

from support.budgets import budgeted

ONE_MEASURE = "needs exactly one of the keys starts, jobs, cost, tokens; give each measure an entry of its own"
SPAN = "must be a span of at most 366d, such as 30m, 24h or 7d"


def faults(*entries):
    return [str(each) for each in parse_config(budgeted(*entries)).swap().value_or(())]


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ({"per": "1h", "estimate": 1}, f": {ONE_MEASURE}"),
        ({"jobs": 1, "starts": 1}, f": {ONE_MEASURE}"),
        ({"jobs": 1, "per": "soon"}, ".per: is not a key here; the keys are jobs, repository, role, worker_kind"),
        (
            {"jobs": 1, "role": "qa"},
            ".role: must be one of developer, reviewer, tester, release, judge, not 'qa'",
        ),
        ({"jobs": 10**15 + 1}, ".jobs: must be at most 10^15, not 1,000,000,000,000,001"),
        ({"cost": 0, "per": "1h", "estimate": 2}, ".cost: must be above 0"),
        (
            {"tokens": 5, "per": "1h", "estimate": 6},
            ".estimate: is more than the 5 that is allowed, so no job could ever start",
        ),
        ({"starts": 1, "per": "task"}, f".per: {SPAN}, not 'task'"),
        ({"starts": 1, "per": "527041m"}, f".per: {SPAN}, not '527041m'"),
        ({"tokens": 1, "per": "0m", "estimate": 1}, f".per: {SPAN}, or the word task, not '0m'"),
    ],
)
def test_a_budgets_fault_is_named_once_with_its_place(entry, fault):
    assert faults(entry) == [f"task_budgets[0]{fault}"]


@pytest.mark.parametrize(
    ("entry", "budget"),
    [
        ({"jobs": 10**15}, Budget(measure=Measure.JOBS, amount=10**15)),
        ({"starts": 1, "per": "366d"}, Budget(measure=Measure.STARTS, amount=1, per="366d")),
        ({"starts": 1, "per": "0.01m"}, Budget(measure=Measure.STARTS, amount=1, per="0.01m")),
    ],
)
def test_a_budget_may_reach_its_bounds(entry, budget):
    assert parse_config(budgeted(entry)).unwrap().task_budgets == (budget,)


def test_there_may_be_a_hundred_budgets():
    assert faults(*[{"jobs": 1}] * 100) == []
    assert faults(*[{"jobs": 1}] * 101) == ["task_budgets: has 101 entries; the most is 100"]


def test_a_budget_for_an_unknown_kind_is_told_the_first_twenty_of_the_roster():
    budget = Budget(measure=Measure.JOBS, amount=1, worker_kind="deep")
    assert [*kind_problems([budget], ["k"] * 21)] == [
        f"task_budgets[0] names the worker kind 'deep', and the roster has only {'k, ' * 19}k."
    ]


@pytest.mark.parametrize(
    "section", [{}, {"max_attempts": 7, "retry_seconds": 0, "breaker_tasks": 2, "breaker_seconds": 86_400}]
)
def test_the_queue_has_each_setting_as_written_or_else_its_default(section):
    assert parse_config({"task_queue": section}).unwrap().task_queue == QueueSettings(**section)
