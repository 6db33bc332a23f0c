"""The work that awaits a person's review or merge, and the tasks that wait behind it."""

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._readiness import Facts, case_of, situations
from wipgate.policy._status.reviews import AwaitedReview, awaited_reviews
from wipgate.policy._sync import landing_of
from wipgate.policy._tasks import Landing, LandingStatus, Seen, records
from wipgate.policy.tasks import Inputs, Link

from support import NOW, limits
from support.records import BEFORE, ended, entered, job, task, tick

DONE = task(ended(), link=Link("fix"))
STUCK = task(job(), name="stuck", moves=(entered("exception", code="flaky"),))


def read(status, name="t"):
    times = {"read_at": NOW, "since": tick(-1), "head_since": BEFORE}
    seen = Seen(status=LandingStatus(status), pull_request=7, url=None, head="head", **times)
    return evolve(DONE, name=name, landing=Landing(seen=seen))


def after(*names):
    return task(name="new", inputs=Inputs(after=names))


def awaited(*tasks, in_flight=9, **how):
    facts = Facts(
        now=NOW,
        snapshot=Snapshot.from_records(map(records, tasks)),
        config=parse_config(limits(in_flight, 9, **how)).unwrap(),
        dependencies={each.name: each for each in tasks},
        lanes={("acme/api", "schema"): ["t"]},
    )
    cases = [case_of(each, facts, probed=False, queued=True) for each in tasks]
    return awaited_reviews(cases, situations(cases))


def test_work_awaits_a_person_unless_wipgate_has_more_to_do_about_it():
    asked = read("awaiting_review", "u")
    assert awaited(task(job()), read("checks_pending", "u")) == ((), 0)
    assert awaited(asked, DONE) == (
        (
            AwaitedReview("t", "acme/api", Link("fix"), None, BEFORE, False),
            AwaitedReview("u", "acme/api", Link("fix"), landing_of(asked), tick(-1), False),
        ),
        0,
    )


@pytest.mark.parametrize(
    ("others", "how", "holding_up", "behind"),
    [
        ([after("t")], {}, ["t"], 1),
        ([after("t", "stuck"), STUCK], {}, [], 0),
        ([task(name="new", lane="schema")], {}, ["t"], 1),
        ([task(name="new")], {"repositories": {"acme/api": (1, 9)}}, ["t"], 1),
        ([task(name="new")], {"in_flight": 2}, ["web", "t"], 1),
        ([task(name="new"), task(job(), name="running")], {"in_flight": 3}, [], 0),
    ],
    ids=["a dependant", "stuck anyway", "its lane", "its repository's slot", "the last slot", "a slot will come free"],
)
def test_those_that_others_wait_for_come_first(others, how, holding_up, behind):
    older = evolve(DONE, name="web", repository="acme/web")
    found, count = awaited(older, read("awaiting_review"), *others, **how)
    assert ([each.task for each in found if each.holds_up], count) == (holding_up, behind)
    assert found[0].task == (holding_up or ["web"])[0]
