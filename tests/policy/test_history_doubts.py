"""Whether a history speaks for today. tests/history has the same doubts about real repositories."""

from datetime import timedelta

import pytest

from wipgate.policy._history.doubts import Doubt, recent_doubts, unfit
from wipgate.policy._history.history import Landing, with_landings
from wipgate.policy._history.proposals import Ground, Proposed

from support import NOW
from support.spans import history, task

DAY = 1440
UNSEEN = "Most work is unseen: {} came by squash, rebase or direct push."


def landed(day, commits=1, *, seen=True):
    return Landing(int((NOW + timedelta(days=day)).timestamp()), commits, seen)


def doubts(*landings, last_end=1000, until=1000):
    """The times are days from NOW."""
    return unfit(with_landings(history(task("t", 0, 0, None, last_end * DAY), until=until * DAY), landings))


@pytest.mark.parametrize(("newest", "is_stale"), [(366, False), (367, True), (1000, True), (1001, False)])
def test_a_history_is_stale_if_commits_went_on_for_over_a_year_and_one_from_the_future_does_not_count(newest, is_stale):
    until = f"{NOW + timedelta(days=newest):%F}"
    stale = Doubt(
        "stale", f"This history is stale: its last work ended on 2027-01-06, but commits went on until {until}."
    )
    assert doubts(landed(1), landed(newest), last_end=1) == (stale,) * is_stale


@pytest.mark.parametrize(("unseen", "seen"), [(29, 0), (30, 30), (0, 5)])
def test_a_few_unseen_commits_or_half_of_them_raise_no_doubt(unseen, seen):
    assert doubts(landed(900, unseen, seen=False), landed(1000, seen)) == ()


@pytest.mark.parametrize(
    ("landings", "share"),
    [
        ([landed(1000, 30, seen=False)], "100 % of the 30 commits"),
        ([landed(900, 501, seen=False), landed(1000, 500)], "50 % of the 1,001 commits"),
        ([landed(634, 90), landed(635, 30, seen=False), landed(1000, 10)], "75 % of the 40 commits of its last year"),
    ],
)
def test_most_work_is_unseen_overall_or_in_the_last_year(landings, share):
    assert doubts(*landings) == (Doubt("mostly_unseen", UNSEEN.format(share)),)


@pytest.mark.parametrize(
    ("recent", "days"),
    [
        ([landed(1000)] * 30, 365),
        ([landed(1000)] * 29, None),
        ([landed(634)] * 30, None),
        ([*[landed(700)] * 30, landed(400, 40, seen=False)], None),
        ([landed(600, 50), *[landed(700)] * 30, landed(700, 40, seen=False)], None),
    ],
)
def test_the_last_year_is_offered_only_if_enough_of_it_is_seen(recent, days):
    (doubt,) = doubts(landed(1, 900, seen=False), *recent)
    assert (doubt.code, doubt.recent_days) == ("mostly_unseen", days)


def recent(days, at_once, limit, *, count=40, **interval):
    """One task began `days` ago, and `count` in the last week, in waves of `at_once`."""
    end = days * DAY
    starts = [end - 7 * DAY + 60 * (number // at_once) for number in range(count)]
    past = history(
        task("old", 0, 0, None, 1), *(task(str(n), at, at, None, at + 30) for n, at in enumerate(starts)), until=end
    )
    return recent_doubts(past, Proposed(limit=limit, ground=Ground.KNEE, **interval))


@pytest.mark.parametrize(("days", "last"), [(134, None), (135, 90), (547, 90), (548, 365)])
def test_recent_history_is_the_longest_period_that_leaves_out_a_third(days, last):
    differs = f"Recent history disagrees: the last {last} days alone give 4 in flight, and the whole period 1,000."
    assert recent(days, 4, 1000) == ((Doubt("recent_differs", differs, recent_days=last),) if last else ())


@pytest.mark.parametrize(
    ("at_once", "limit", "interval", "differs"),
    [
        (8, 10, {}, True),
        (10, 8, {}, True),
        (10, 12, {}, False),
        (1, 2, {}, False),
        (1, 3, {}, True),
        (4, 9, {"low": 4, "high": 12}, False),
        (4, 9, {"low": 5, "high": 12}, True),
        (8, 4, {"low": 2, "high": 8}, False),
    ],
)
def test_two_limits_disagree_if_a_quarter_and_2_apart_and_outside_the_knees_interval(at_once, limit, interval, differs):
    assert bool(recent(200, at_once, limit, **interval)) is differs


def test_too_few_recent_tasks_are_a_doubt_only_in_a_history_of_well_over_a_year():
    thin = "Of the tasks begun in the last 365 days, 29 closed: too few to tell whether this limit still fits."
    assert [recent(days, 1, 9, count=29) for days in (547, 548)] == [(), (Doubt("recent_thin", thin),)]
