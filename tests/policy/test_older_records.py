"""Tasks as releases 1.0 and 1.1 wrote them."""

import pytest
from attrs import evolve

from wipgate.policy import from_wire, to_wire
from wipgate.policy._budgets.charges import charges_of
from wipgate.policy._history.from_records import spans_of_task
from wipgate.policy._log import rebuilt_events
from wipgate.policy._queue import last_starts
from wipgate.policy._tasks import Landing, Sighting, Task, has_nothing_to_land, summarize
from wipgate.policy._tasks.task import Work

from support import NOW
from support.records import BEFORE, ended, entered, task

REVIEW = Work("reviewer#pull-request", 0, NOW)


def read(wire):
    found = from_wire(wire, Task).unwrap()
    assert from_wire(to_wire(found), Task).unwrap() == found
    return found


def test_what_sync_knew_becomes_one_record_in_each_life():
    life = to_wire(task(ended(), work=(Work("judge", 0, BEFORE), REVIEW)))
    life |= {"sightings": [{"number": 7, "branch": "fix"}], "obstacle": "nothing_to_land"}
    landing = Landing(sightings=(Sighting(7, "fix"),), review_since=NOW, missed_at=BEFORE)
    expected = task(ended(), work=(Work("judge", 0, BEFORE),), landing=landing)
    assert read(life | {"earlier": [life]}) == evolve(expected, earlier=(expected,))
    assert has_nothing_to_land(expected)


def test_the_note_of_the_queue_stays_its_own():
    assert read(to_wire(noted := task(obstacle="contract_changed"))) == noted


@pytest.mark.parametrize("jobs", [(), (ended(),)], ids=["no job", "a job"])
def test_an_open_request_counts_as_it_did_when_it_was_work(jobs):
    def counts(each):
        return summarize(each), [*spans_of_task(each)], [*charges_of(each)], last_starts([each]), rebuilt_events(each)

    then = task(*jobs, work=(REVIEW,))
    assert (now := read(to_wire(then))).work == ()
    assert counts(now) == counts(then)


@pytest.mark.parametrize(
    ("verdict", "phase", "cause", "kind"),
    [
        ("blocking", "verify", "blocking_report", "moved"),
        ("pass", "verify", "retry", "retried"),
        ("blocking", "exception", "retry", "retried"),
    ],
)
def test_a_round_gets_its_cause(verdict, phase, cause, kind):
    found = read(to_wire(task(ended("reviewer", verdict), moves=(entered(phase), entered("implement", 1, at=NOW)))))
    assert ([each.cause for each in found.moves], rebuilt_events(found)[-1].kind) == ([None, cause], kind)


@pytest.mark.parametrize("damage", [{"work": {}}, {"work": [7]}, {"moves": "abc"}, {"sightings": 7}])
def test_a_damaged_record_is_still_refused(damage):
    assert from_wire(to_wire(task()) | damage, Task).failure().code == "invalid_wire_form"
