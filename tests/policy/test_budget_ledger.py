"""A task's charges, and a budget's use, as whole values. test_budgets.py has the sums."""

from datetime import timedelta
from decimal import Decimal

import pytest
from attrs import evolve

from wipgate.policy import Measure, parse_config
from wipgate.policy._budgets import (
    Books,
    BudgetUse,
    Charge,
    Ledger,
    Window,
    charges_of,
    least_amount,
    ledger_of,
    window_of,
    windowed,
    without_job,
)
from wipgate.policy._budgets.charges import since_opened
from wipgate.policy._tasks.dispatch import JobEnd, JobOutcome
from wipgate.policy._tasks.task import Closure, Outcome, Work
from wipgate.policy._time import FOR_EVER, instant
from wipgate.policy._usage import Usage

from support import NOW
from support.budgets import budgeted
from support.records import BEFORE, MERGED, QUEUED, ended, job, task

HOUR = timedelta(hours=1)
TOKENS = {"tokens": 10, "per": "3h", "estimate": 3}


def config_of(*entries):
    return parse_config(budgeted(*entries)).unwrap()


def books_of(entry, *known):
    config = config_of(entry)
    return Books(config.task_budgets, ledger_of(known, config, NOW), NOW)


def spent(tokens, hours_ago, name="t"):
    end = JobEnd(JobOutcome.SUCCEEDED, NOW - hours_ago * HOUR, 0)
    return task(job(id=name, at=NOW - 9 * HOUR, end=end, tokens=tokens), name=name)


def test_each_life_is_charged_one_start_for_its_first_work():
    first = task(job(status="not_sent"), ended("tester"), work=(Work("reviewer", 0, NOW),), closures=MERGED)
    second = task(repository="acme/web", work=(Work("release", 0, NOW),), earlier=(first,))
    assert [each for each in charges_of(second) if each.is_start] == [
        Charge("t 1", "t", "acme/api", "tester", "deep", instant(BEFORE), is_start=True),
        Charge("t 2", "t", "acme/web", "release", None, instant(NOW), is_start=True),
    ]


def test_a_closure_ends_an_attended_job_once_its_lease_is_free_unless_the_queue_will_record_its_end():
    queued, started = (
        task(job(attendance=evolve(QUEUED, queued=each), tracked=True), closures=MERGED) for each in (True, False)
    )
    closed = instant(MERGED[0].at)
    lasts = [[*charges_of(each)][-1] for each in (queued, started, task(earlier=(queued,)))]
    assert [(each.until, each.out, each.lease) for each in lasts] == [
        (FOR_EVER, True, None),
        (closed, True, "lease"),
        (closed, True, "lease"),
    ]


def test_a_tasks_own_budget_counts_the_jobs_sent_since_it_was_last_closed():
    jobs = ended(), job("reviewer", "not_sent", at=NOW), job("tester", at=NOW)
    withdrawn = Closure(Outcome.ABANDONED, NOW + HOUR, provisional=True, withdrawn_at=NOW + 2 * HOUR)
    assert [each.id for each in since_opened(task(*jobs, closures=(*MERGED, withdrawn)))] == ["tester-0"]


@pytest.mark.parametrize(("tokens", "has_room"), [(7, True), (8, False)])
@pytest.mark.parametrize(("per", "relief_at"), [("3h", NOW + HOUR), ("task", None)])
def test_there_is_room_while_the_estimate_fits(per, relief_at, tokens, has_room):
    narrowed = {"per": per, "repository": "acme/api", "role": "developer", "worker_kind": "deep"}
    books = books_of(TOKENS | narrowed, one := spent(tokens, 2))
    use = BudgetUse(
        entry=0,
        measure=Measure.TOKENS,
        amount=10,
        estimate=3,
        used=tokens,
        has_room=has_room,
        relief_at=relief_at,
        **narrowed,
    )
    assert (books.of_task(0, one) if per == "task" else books.use(0, "acme/api")) == use
    assert books.shortages(one, "developer", "deep", starts=False) == ([] if has_room else [use])
    assert books.shortages(one, "developer", "swift", starts=False) == []
    assert least_amount(use) == tokens + 3


@pytest.mark.parametrize(("newest", "hours"), [(1, 0.5), (3, 0.5), (4, 1), (7, 1), (8, 2)])
def test_relief_comes_when_enough_has_left_the_window(newest, hours):
    known = spent(newest, 1, "d"), spent(9, 3, "gone"), spent(2, 2.5, "a"), spent(4, 2, "b")
    (use,) = books_of(TOKENS, *known).all([])
    assert (use.used, use.relief_at) == (6 + newest, NOW + hours * HOUR)


@pytest.mark.parametrize(("hours", "used", "relief_at"), [(0.9, 9, NOW + HOUR), (1, 4, None)])
def test_a_ledger_that_is_read_later_leaves_out_what_has_left_the_window(hours, used, relief_at):
    books = books_of(TOKENS, spent(5, 2, "a"), spent(4, 1, "b"))
    assert books.use(0, "").used == 9
    use = evolve(books, now=NOW + hours * HOUR).use(0, "")
    assert (use.used, use.relief_at) == (used, relief_at)


@pytest.mark.parametrize(
    ("deadline", "used", "relief_at"), [(None, 1, None), (NOW + HOUR, 1, NOW + HOUR), (NOW, 0, None)]
)
def test_a_job_is_out_until_its_deadline(deadline, used, relief_at):
    (use,) = books_of({"jobs": 1}, task(job(tracked=True, deadline=deadline))).all([])
    assert (use.used, use.relief_at, [each.id for each in use._jobs]) == (used, relief_at, ["developer-0"] * used)


def test_a_job_that_is_cut_short_frees_its_place_but_is_still_charged():
    running = task(job(attendance=QUEUED), job("tester", attendance=QUEUED))
    uses = []
    for books in (books_of({"jobs": 2}, running), books_of(TOKENS, running)):
        uses += evolve(books, ledger=without_job(books.ledger, "tester-0", NOW)).all([])
    assert [(use.used, use.relief_at) for use in uses] == [(1, None), (6, NOW + 3 * HOUR)]


def test_only_a_job_that_starts_its_task_needs_room_among_the_starts():
    books = books_of({"starts": 1, "per": "3h", "repository": "*"}, task(ended()))
    assert [use.repository for use in books.shortages(task(), "developer", "deep", starts=True)] == ["acme/api"]
    assert books.shortages(task(), "developer", "deep", starts=False) == []


@pytest.mark.parametrize("ledger", [None, Ledger([], {})])
def test_what_is_not_known_has_no_room_and_no_amount_would_do(ledger):
    (use,) = Books(config_of(TOKENS | {"repository": "acme/api"}).task_budgets, ledger, NOW).all([])
    assert (use.entry, use.repository, use.used, use.has_room, least_amount(use)) == (0, "acme/api", None, False, None)


def test_an_entry_that_no_one_sum_stands_for_is_told_as_having_room():
    entries = [TOKENS | {"per": "task"}, TOKENS | {"repository": "*"}]
    uses = Books(config_of(*entries).task_budgets, None, NOW).all([])
    assert [(use.entry, use.repository, use.used, use.has_room) for use in uses] == [
        (0, None, None, True),
        (1, "*", 0, True),
    ]


def test_the_least_amount_of_money_is_money():
    (use,) = books_of({"cost": 1, "per": "3h", "estimate": "0.25"}, task(ended(cost=Decimal("0.8")))).all([])
    assert (use.used, least_amount(use)) == (Decimal("0.8"), Decimal("1.05"))


def test_of_entries_that_count_the_same_the_smallest_has_the_window():
    budgets = config_of(*(TOKENS | {"tokens": each} for each in (20, 10, 30)), {"jobs": 1}).task_budgets
    assert windowed(budgets) == [budgets[1]]


@pytest.mark.parametrize(
    ("total", "running", "taken"), [(0, 3, 0), (7, 0, 0), (8, 0, 1), (9, 0, 1), (10, 0, 2), (7, 1, 2)]
)
def test_a_window_reads_only_the_charges_that_must_leave_it(total, running, taken):
    (budget,) = config_of(TOKENS).task_budgets
    over = [Charge("j", "t", None, "developer", "deep", until, tokens=2, final=True) for until in range(5)]
    out = [Charge("j", "t", None, "developer", "deep", FOR_EVER, out=True)] * running
    assert window_of(budget, "", total, out, over) == Window(total, [(until, 2) for until in range(taken)])


def test_a_task_is_left_the_least_of_its_own_budgets_that_hold_for_the_job():
    own = {"per": "task", "estimate": 1}
    entries = [
        own | {"cost": 5, "repository": "acme/api"},
        own | {"cost": 9},
        own | {"tokens": 100, "worker_kind": "deep"},
        own | {"tokens": 1, "role": "tester"},
        TOKENS,
    ]
    books = Books(config_of(*entries).task_budgets, None, NOW)
    used = task(ended(cost=Decimal("1.5"), tokens=30))
    assert books.left_for(used, "developer", "deep") == Usage(cost=Decimal("3.5"), tokens=70)
    assert books.left_for(task(), "developer", "deep") == Usage(cost=Decimal(5), tokens=100)
    assert books.left_for(task(), "developer", "swift") == Usage(cost=Decimal(5))


@pytest.mark.parametrize("per", ["3h", "task"])
def test_only_an_ended_job_that_the_budget_counts_is_told_as_having_given_no_figure(per):
    one = task(ended(), ended(fix_round=1, tokens=4), ended("tester"), job(fix_round=2, attendance=QUEUED))
    books = books_of({"tokens": 10, "per": per, "estimate": 1, "repository": "*", "role": "developer"}, one)
    use = books.of_task(0, one) if per == "task" else books.use(0, "acme/api")
    assert (use.repository, use.used, use.jobs_without_figure) == ("acme/api", 6, 1)


def test_starts_need_no_figure_and_what_is_not_summed_lacks_none():
    config = config_of({"starts": 9, "per": "3h"}, TOKENS | {"per": "task"})
    books = Books(config.task_budgets, ledger_of([task(ended())], config, NOW), NOW)
    assert [(use.used, use.jobs_without_figure) for use in books.all([])] == [(1, 0), (None, 0)]


def test_a_task_with_no_repository_counts_apart_from_each_that_has_one():
    books = books_of(TOKENS | {"repository": "*"}, evolve(spent(4, 1), repository=None), spent(2, 1, "other"))
    assert [(use.repository, use.used) for use in books.all(["", "acme/api"])] == [(None, 4), ("acme/api", 2)]


def test_a_job_sent_at_the_instant_of_a_closure_is_from_before_it():
    assert since_opened(task(job(at=MERGED[0].at), closures=MERGED)) == []


def test_a_report_ends_a_job_that_nobody_attends():
    (charge,) = since_opened(task(ended(tracked=True)))
    assert (charge.until, charge.out) == (instant(BEFORE), False)
