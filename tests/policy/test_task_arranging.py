"""What the queue keeps in a task's record, and which transitions keep or end it."""

from decimal import Decimal

import pytest
from attrs import evolve

from wipgate.policy._tasks import Landing, Link, Phase, RoundCause, Setback, Sighting
from wipgate.policy._tasks.inputs import requested
from wipgate.policy._tasks.phases import begin_round, move
from wipgate.policy.tasks import Hold, Inputs, Profile, admit, arrange, bind_evidence, report, retry, spend

from support import NOW
from support.records import BEFORE, MERGED, ended, entered, file, job, refused, task

ARRANGED = {"priority": 2, "lane": "schema", "brief": "b"}
SETBACKS = tuple(Setback(role=role, failures=1, delays=1, at=BEFORE) for role in ("developer", "tester"))


@pytest.mark.parametrize(
    ("given", "change"),
    [
        ({}, {}),
        (new := {"priority": -1_000_000_000, "lane": "docs", "brief": "c"}, new),
        ({"priority": 0, "lane": "", "brief": ""}, {"priority": 0, "lane": None, "brief": None}),
    ],
)
def test_what_is_not_given_stays_and_the_empty_text_drops_it(given, change):
    assert arrange(task(**ARRANGED), **given).unwrap() == task(**ARRANGED | change)


@pytest.mark.parametrize("priority", [1_000_000_001, -1_000_000_001, 1.0, "1"])
def test_a_priority_is_a_bounded_whole_number(priority):
    assert arrange(task(), priority=priority) == refused(
        "invalid_priority", f"A priority is a whole number from -1,000,000,000 to 1,000,000,000, not {priority!r}."
    )


def test_a_lane_is_one_line():
    assert arrange(task(), lane="a\nb") == refused("invalid_lane", "The lane 'a\\nb' must be one line.")


def test_a_reopened_task_keeps_its_place_and_its_holds():
    holds = (Hold("Legal.", BEFORE, name="legal"),)
    closed = task(ended(), closures=MERGED, **ARRANGED)
    after = admit(evolve(closed, named_holds=holds), repository=None, now=NOW, again=True).unwrap()
    assert (after.priority, after.lane, after.brief, after.named_holds) == (*ARRANGED.values(), holds)
    assert after.earlier == (closed,)


def test_a_task_that_moves_to_another_repository_forgets_its_requests():
    before = task(link=Link("fix", 7), landing=Landing(sightings=(Sighting(7, "fix"),)))
    after = admit(before, repository="acme/web", now=NOW, again=True).unwrap()
    assert (after.link, after.landing) == (None, Landing())


def test_a_name_that_is_given_twice_counts_once():
    lists = ("exclude_kinds", "specialists", "after")
    inputs = requested(Inputs(), {**{name: ["b", "a", "b"] for name in lists}, "profile": "full"}).unwrap()
    assert [getattr(inputs, name) for name in lists] == [("b", "a")] * 3
    assert inputs.profile is Profile.FULL


def test_whatever_may_have_removed_an_obstacle_forgets_it():
    before = task(inputs=Inputs(specialists=["ux"]), obstacle="prerequisite_changed")
    afters = [
        admit(before, repository=None, now=NOW, again=True).unwrap(),
        bind_evidence(before, "ux", file("ux.md")).unwrap(),
        move(before, Phase.VERIFY, NOW),
    ]
    assert [each.obstacle for each in afters] == [None] * 3


def test_attempts_come_back_with_a_report_a_new_round_or_a_retry():
    before = task(job(), setbacks=SETBACKS)
    assert report(before, "developer-0", file("r.md"), verdict="pass", now=NOW).unwrap().setbacks == SETBACKS[1:]
    assert move(before, Phase.IMPLEMENT, NOW).setbacks == SETBACKS
    assert begin_round(before, RoundCause.BLOCKING_REPORT, NOW).setbacks == ()
    assert retry(evolve(before, moves=(entered("exception", code="flaky"),)), now=NOW).unwrap().setbacks == ()


@pytest.mark.parametrize(
    ("given", "change"), [({"cost": "2.5"}, {"cost": Decimal("2.5")}), ({"tokens": 0}, {"tokens": 0})]
)
def test_a_figure_that_is_left_out_stays_also_in_an_earlier_life(given, change):
    def reopened(**figures):
        return task(earlier=(task(ended(**{"cost": Decimal(1), "tokens": 5} | figures)),))

    assert spend(reopened(), "developer-0", **given).unwrap() == reopened(**change)


def test_bad_figures_and_a_job_that_was_never_sent_are_refused():
    unsent = task(job(status="not_sent"))
    assert spend(unsent, "developer-0", tokens=-1).failure().code == "invalid_spending"
    assert spend(unsent, "developer-0", tokens=1) == refused(
        "dispatch_final", "The job developer-0 was never sent, so it has used nothing."
    )
