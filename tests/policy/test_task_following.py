"""Which pull request is a task's, and what it means for the task."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import to_wire
from wipgate.policy._sync.matching import Survey, check_bases, match, merged_into, standing_request
from wipgate.policy._sync.pull_requests import (
    Finding,
    Followed,
    Found,
    PullRequest,
    Sync,
    Watch,
    follow_up,
    watch,
)
from wipgate.policy._tasks import Landing, Sighting, has_nothing_to_land, open_roles, retry, summarize
from wipgate.policy._tasks.dispatch import JobEnd, JobOutcome
from wipgate.policy._tasks.summary import Cause, Claim
from wipgate.policy._tasks.task import Closure, Link, Outcome, Work

from support import NOW
from support.records import BEFORE, MERGED, QUEUED, changed, ended, job, refused, task, tick

LINK = Link("topic")
LINKED = task(job(), link=LINK, started_under=2)
WATCH = Watch("t", 0, "acme/api", LINK, BEFORE)
STARTED_NOW = task(job(at=NOW), link=LINK)
IN_FLIGHT = (Claim(Cause.NOT_CLOSED, None, None, BEFORE),)
OPEN = PullRequest(
    number=7,
    branch="topic",
    fork=False,
    draft=False,
    base="main",
    title="Work",
    created_at=BEFORE,
    updated_at=BEFORE,
    merged_at=None,
    closed_at=None,
)


@pytest.mark.parametrize(
    ("before", "watched"),
    [
        (LINKED, WATCH),
        (evolve(LINKED, earlier=(task(),)), evolve(WATCH, life=1)),
        (task(job()), None),
        (task(link=LINK), None),
        (task(job(status="sending"), link=LINK, closures=MERGED), None),
    ],
    ids=["in flight", "reopened", "no link", "not started", "closed"],
)
def test_only_a_linked_open_task_in_flight_is_watched(before, watched):
    assert watch(before, NOW) == watched


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({}, Found.OPEN),
        ({"draft": True}, Found.DRAFT),
        ({"draft": False, "title": "WIP: Work"}, Found.OPEN),
        ({"draft": None, "title": "WIP: Work"}, Found.DRAFT),
        ({"draft": None, "title": "[wip] Work"}, Found.DRAFT),
        ({"draft": None}, Found.OPEN),
        ({"draft": True, "closed_at": NOW}, Found.CLOSED),
        ({"closed_at": tick(1), "merged_at": tick(1)}, Found.MERGED),
    ],
)
def test_a_request_from_the_branch_that_had_not_ended_at_the_start_gives_its_state(change, found):
    assert match(STARTED_NOW, Survey([evolve(OPEN, **change)])) == Finding(found, (7,))


@pytest.mark.parametrize(
    ("change", "found"),
    [({"branch": "other"}, Found.OPEN), ({"fork": True}, Found.OPEN), ({"closed_at": tick(-1)}, Found.CLOSED)],
)
def test_any_other_request_matches_only_by_its_number(change, found):
    survey = Survey([evolve(OPEN, **change), evolve(OPEN, number=8, branch="third")])
    assert match(STARTED_NOW, survey) == Finding(Found.NONE)
    assert match(evolve(STARTED_NOW, link=Link("topic", 7)), survey) == Finding(found, (7,))


def test_a_branch_that_matches_twice_is_a_problem():
    assert match(LINKED, Survey([evolve(OPEN, number=12), OPEN])) == Finding(
        Found.AMBIGUOUS, (7, 12), "Its branch matches #7, #12. Admit it with the number of the right one."
    )


@pytest.mark.parametrize(
    ("found", "change", "claims"),
    [
        (Found.MERGED, {"closures": (Closure(Outcome.MERGED, NOW),)}, ()),
        (Found.CLOSED, {"closures": (Closure(Outcome.ABANDONED, NOW, provisional=True, cause="request_closed"),)}, ()),
        (Found.OPEN, {"landing": Landing(review_since=NOW)}, IN_FLIGHT),
    ],
)
def test_an_ended_request_closes_its_task_and_an_open_one_is_in_review(found, change, claims):
    assert follow_up(LINKED, WATCH, Finding(found, (7,)), now=NOW) == (
        evolve(LINKED, last_at=NOW, **change),
        Followed("t", "acme/api", LINK, found, (7,), None, True, claims),
    )


def test_an_open_request_is_recorded_once_beside_other_work():
    before = evolve(LINKED, work=(Work("reviewer", 0, NOW),))
    once, _ = follow_up(before, WATCH, Finding(Found.OPEN, (7,)), now=NOW)
    twice, followed = follow_up(once, WATCH, Finding(Found.OPEN, (7,)), now=NOW)
    assert (twice.work, twice.landing) == (before.work, Landing(review_since=NOW))
    assert followed.changed is False


@pytest.mark.parametrize("found", [Found.NONE, Found.DRAFT, Found.AMBIGUOUS, Found.UNREADABLE])
def test_any_other_finding_is_reported_and_the_task_stays_counted(found):
    assert follow_up(LINKED, WATCH, Finding(found, (7,), "Why."), now=NOW) == (
        LINKED,
        Followed("t", "acme/api", LINK, found, (7,), "Why.", False, IN_FLIGHT),
    )


def test_a_finding_is_dropped_if_the_task_changed_while_the_forge_was_asked():
    relinked = evolve(LINKED, link=Link("other"))
    assert follow_up(relinked, WATCH, Finding(Found.MERGED, (7,)), now=NOW) == (
        relinked,
        Followed("t", "acme/api", LINK, Found.OUTDATED, (), None, False, IN_FLIGHT),
    )


@pytest.mark.parametrize(("problem", "ok"), [(None, True), ("Why.", False)])
def test_a_sync_is_ok_when_no_task_has_a_problem(problem, ok):
    fine = Followed("t", "acme/api", LINK, Found.NONE, (), None, False, ())
    followed = (fine, evolve(fine, problem=problem))
    assert to_wire(Sync(False, followed, ("u",))) == {
        "schema_version": 1,
        "ok": ok,
        "dry_run": False,
        "tasks": [to_wire(each) for each in followed],
        "unlinked": ["u"],
    }


def test_the_bases_are_branches_and_only_a_merge_shows_one_in_use():
    assert check_bases(["main", "next", "main"]).unwrap() == {"main", "next"}
    assert check_bases(["main", "a b"]) == refused(
        "invalid_branch", "The base branch 'a b' is no name that git allows."
    )
    merged = evolve(OPEN, base="next", merged_at=NOW)
    assert merged_into([OPEN, merged, evolve(merged, base=None)]) == {"next"}


PASSED = ended(attendance=QUEUED, end=JobEnd(JobOutcome.SUCCEEDED, NOW, 0))


@pytest.mark.parametrize(
    ("jobs", "seconds", "is_missed"),
    [
        ([PASSED], 900, True),
        ([PASSED], 899, False),
        ([evolve(PASSED, attendance=evolve(QUEUED, queued=False))], 900, False),
        ([evolve(PASSED, attendance=None)], 900, False),
        ([PASSED, changed(PASSED, id="again", lost_at=NOW)], 900, False),
        ([job(attendance=QUEUED)], 900, False),
        ([job(), evolve(PASSED, id="other", role="tester")], 900, False),
        ([], 900, False),
    ],
)
def test_a_task_whose_job_from_the_queue_passed_a_while_ago_should_have_a_request(jobs, seconds, is_missed):
    before, now = task(*jobs, link=LINK, work=(Work("judge", 0, BEFORE),)), NOW + timedelta(seconds=seconds)
    after, _ = follow_up(before, watch(before, now), Finding(Found.NONE), now=now)
    assert after == (evolve(before, landing=Landing(missed_at=now), last_at=now) if is_missed else before)
    assert has_nothing_to_land(after) is is_missed
    assert follow_up(after, watch(after, now), Finding(Found.NONE), now=now + timedelta(seconds=0.5))[0] == after


def test_any_request_ends_that_and_leaves_the_note_of_the_queue():
    before = evolve(LINKED, obstacle="source_changed", landing=Landing(missed_at=LINKED.last_at))
    assert follow_up(before, WATCH, Finding(Found.DRAFT, (7,)), now=NOW)[0] == evolve(before, landing=Landing())
    assert follow_up(before, WATCH, Finding(Found.UNREADABLE), now=NOW)[0] == before


def test_a_new_round_ends_that_too_and_is_given_its_time():
    missed = task(PASSED, link=LINK, landing=Landing(missed_at=BEFORE))
    again, later = retry(missed, now=NOW, new_round=True).unwrap(), NOW + timedelta(days=1)
    assert (has_nothing_to_land(missed), has_nothing_to_land(again)) == (True, False)
    assert follow_up(again, watch(again, later), Finding(Found.NONE), now=later)[0] == again


@pytest.mark.parametrize(("found", "outcome"), [("open", None), ("merged", "merged"), ("closed", "abandoned")])
def test_a_task_in_a_new_round_still_shares_the_fate_of_its_request(found, outcome):
    again = retry(task(PASSED, link=LINK), now=NOW, feedback="key").unwrap()
    after, _ = follow_up(again, watch(again, NOW), Finding(Found(found), (7,)), now=NOW)
    assert (summarize(after).outcome, open_roles(after)) == (outcome, [] if outcome else ["developer"])


def test_a_task_remembers_only_the_branches_that_a_rename_would_hide():
    carrier, merged = evolve(OPEN, number=3, branch="next"), evolve(OPEN, base="next", merged_at=NOW, closed_at=NOW)
    stacked, numbered = (
        match(each, Survey([carrier, merged])) for each in (LINKED, evolve(LINKED, link=Link("topic", 7)))
    )
    assert stacked == numbered == Finding(Found.STACKED, (7,), stacked_on="next")
    assert stacked.sightings == (Sighting(3, "next"), Sighting(7, "topic", stacked=True))
    assert numbered.sightings == (Sighting(3, "next"), Sighting(7, stacked=True))
    after, followed = follow_up(LINKED, WATCH, stacked, now=NOW)
    assert (after.landing.sightings, followed.stacked_on) == (stacked.sightings, "next")
    assert follow_up(after, WATCH, Finding(Found.UNREADABLE), now=NOW)[0] == after


def test_an_unknown_number_matches_nothing_and_of_closed_requests_the_last_counts():
    survey = Survey([evolve(OPEN, number=number, closed_at=NOW) for number in (7, 8)])
    assert match(evolve(LINKED, link=Link("topic", 9)), survey) == Finding(Found.NONE)
    assert match(LINKED, survey) == Finding(Found.CLOSED, (8,))


@pytest.mark.parametrize(("closures", "found"), [((), Found.STACKED), (MERGED, Found.MERGED)])
def test_a_base_is_a_tasks_branch_only_until_that_task_is_settled(closures, found):
    owner = task(
        job(), name="owner", link=Link("next"), closures=tuple(evolve(c, outcome=Outcome.ABANDONED) for c in closures)
    )
    survey = Survey(
        [evolve(OPEN, base="next", merged_at=NOW, closed_at=NOW)], tasks=[owner, task(name="new", link=Link("x"))]
    )
    assert match(LINKED, survey).found is found


def test_a_correction_withdraws_only_the_last_closure():
    earlier, last = Closure(Outcome.ABANDONED, BEFORE, True, BEFORE), Closure(Outcome.ABANDONED, tick(-1), True)
    before = evolve(LINKED, closures=(earlier, last))
    after, followed = follow_up(before, watch(before, NOW), Finding(Found.DRAFT, (7,)), now=NOW, revision=5)
    assert after == evolve(before, closures=(earlier, evolve(last, withdrawn_at=NOW)), last_at=NOW, started_under=5)
    assert (
        followed.corrected,
        follow_up(before, watch(before, NOW), Finding(Found.CLOSED, (7,)), now=NOW)[1].corrected,
    ) == (True, False)


@pytest.mark.parametrize(
    ("changes", "number"),
    [
        ([], None),
        ([{"branch": "other"}, {"fork": True}, {"closed_at": BEFORE - timedelta(seconds=1)}], None),
        ([{"closed_at": NOW}, {"closed_at": BEFORE}], 2),
        ([{}, {"closed_at": NOW}], 1),
    ],
)
def test_no_request_is_opened_beside_one_of_the_branch_that_is_open_or_has_ended_since_the_start(changes, number):
    requests = [evolve(OPEN, number=at, **change) for at, change in enumerate(changes, 1)]
    assert standing_request(requests, "topic", BEFORE) == number
