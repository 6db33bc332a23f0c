"""What follows from what is remembered of a request, between one reading and the next."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy._landing import Request, needs_base, unread_request
from wipgate.policy._log import news_of
from wipgate.policy._sync import Finding, Followed, Found, landing_of, with_landing
from wipgate.policy._tasks import Landing, LandingStatus, Seen
from wipgate.policy._update import Update
from wipgate.policy.tasks import Link, retry

from support import NOW
from support.publishing import PUSHED, REQUESTED
from support.records import BEFORE, ended, entered, task

FOLLOWED = Followed("t", "acme/api", Link("fix"), Found.OPEN, (7,), None, False, ())


def seen(status, since=NOW, **fields):
    """A task whose work is done, and whose request 7 has just been read."""
    times = {"read_at": NOW, "since": since, "head_since": BEFORE}
    found = Seen(status=LandingStatus(status), pull_request=7, url=None, head="head", **times, **fields)
    return task(ended(), link=Link("fix"), landing=Landing(seen=found))


def told(before, after):
    return [(news.kind, news.event(NOW, "me").detail) for news in news_of(Update("t", before, after), NOW)]


@pytest.mark.parametrize(
    ("one", "number"), [(seen("draft"), 7), (task(link=Link(pull_request=8)), 8), (REQUESTED, None)]
)
def test_a_request_that_is_known_to_exist_is_unreadable_in_an_outage(one, number):
    assert unread_request(one, Finding(Found.UNREADABLE, problem="Down.")) == Request(number=number, problem="Down.")
    assert unread_request(one, Finding(Found.NONE)) is None


@pytest.mark.parametrize("one", [task(), PUSHED])
def test_an_outage_makes_up_no_request(one):
    assert unread_request(one, Finding(Found.UNREADABLE, problem="Down.")) is None


@pytest.mark.parametrize(
    ("one", "causes", "expected"),
    [
        (seen("conflict"), ["retry"], True),
        (seen("unknown"), ["conflict"], True),
        (seen("checks_failed"), ["conflict", "checks_failed"], False),
        (task(), ["conflict"], False),
    ],
)
def test_the_base_is_merged_into_a_workspace_for_a_conflict_of_its_request(one, causes, expected):
    moves = tuple(entered("implement", number, cause=cause) for number, cause in enumerate(causes, 1))
    assert needs_base(evolve(one, moves=moves)) is expected


def test_a_retry_gives_a_wait_that_has_grown_too_long_its_time_again():
    overdue = seen("checks_pending", NOW - timedelta(hours=2))
    assert retry(overdue, now=NOW).unwrap() == seen("checks_pending")
    assert told(overdue, seen("checks_pending")) == [("retried", {"phase": "implement", "round": 0})]
    assert retry(seen("checks_pending"), now=NOW).failure().code == "wrong_phase"


def test_a_report_that_was_due_is_told_once_it_is_posted():
    assert told(task(landing=Landing(report_due=2)), task()) == [("report_posted", {"round": 2})]


@pytest.mark.parametrize(
    ("after", "news"),
    [
        (seen("checks_pending"), {}),
        (seen("checks_pending", BEFORE), {"stuck": "checks_pending"}),
        (seen("ready_to_merge"), {"changed": True}),
        (seen("checks_pending", waits_for="u"), {"changed": True}),
        (
            evolve(seen("checks_pending", BEFORE), moves=(entered("implement", 1, cause="conflict"),)),
            {"changed": True, "repair": "conflict"},
        ),
        (
            evolve(seen("checks_pending"), moves=(entered("exception", code="correction_limit"),)),
            {"changed": True, "stuck": "correction_limit"},
        ),
    ],
)
def test_a_sync_tells_what_the_landing_rule_has_made_of_a_task(after, news):
    found = with_landing(FOLLOWED, seen("checks_pending"), after, NOW)
    assert (found, found._only_landing) == (evolve(FOLLOWED, landing=landing_of(after), **news), True)


def test_what_the_sync_itself_has_changed_stays_news():
    found = with_landing(evolve(FOLLOWED, changed=True), seen("draft"), seen("draft"), NOW)
    assert (found.changed, found._only_landing) == (True, False)
