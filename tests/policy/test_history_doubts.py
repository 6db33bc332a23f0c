"""Whether a history speaks for today. tests/history has the same doubts about real repositories."""

from datetime import timedelta

import pytest

from wipgate.policy._history.doubts import Doubt, unfit
from wipgate.policy._history.history import Landing, with_landings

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
