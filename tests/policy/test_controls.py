"""Holds, and capacity exceptions that are in no configuration."""

from datetime import timedelta, timezone

import pytest
from attrs import evolve
from returns.result import Success

from wipgate.policy import parse_config
from wipgate.policy._capacity import CapacityException
from wipgate.policy._tasks import controls
from wipgate.policy.explain import explain_task
from wipgate.policy.tasks import Allowance, Hold, hold, resume

from support import NOW, limits
from support.records import BEFORE, refused, task
from support.walks import facts

HOUR, TICK = timedelta(hours=1), timedelta(microseconds=1)
MINE, DEPLOY = Hold("Mine.", BEFORE), Hold("Deploying.", BEFORE, name="deploy")
NO_END = refused("invalid_time", "The end must lie in the future, by at most 3,650 days.")


@pytest.mark.parametrize("span", [TICK, HOUR, timedelta(days=3650)])
def test_an_end_is_a_span_or_a_time_and_is_kept_in_utc(span):
    elsewhere = NOW.astimezone(timezone(5 * HOUR))
    for until in (span, elsewhere + span):
        assert controls.end_time(until, elsewhere).unwrap().isoformat() == (NOW + span).isoformat()


@pytest.mark.parametrize("until", [timedelta(0), -HOUR, NOW, timedelta(days=3650) + TICK, timedelta.max])
def test_an_end_that_is_past_or_too_far_is_refused(until):
    assert controls.end_time(until, NOW) == NO_END


@pytest.mark.parametrize("until", [NOW.replace(tzinfo=None), "2h", 60])
def test_an_end_of_another_type_is_the_callers_mistake(until):
    with pytest.raises(ValueError, match="until must be a timedelta, or a datetime with a time zone"):
        controls.end_time(until, NOW)


def test_a_new_hold_has_all_that_it_was_given():
    made = controls.new_hold("Why.", NOW, name="n", until=HOUR, repository="Acme/API")
    assert made == Success(Hold("Why.", NOW, name="n", until=NOW + HOUR, repository="acme/api"))


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ({"reason": "Two\nlines."}, "invalid_reason"),
        ({"name": ""}, "invalid_hold_name"),
        ({"until": NOW}, "invalid_time"),
        ({"repository": "acme"}, "invalid_repository"),
    ],
)
def test_a_bad_hold_is_refused(bad, code):
    assert controls.new_hold(**{"reason": "Why.", "now": NOW, "name": None, "until": None} | bad).failure().code == code


def test_a_hold_is_over_at_its_end():
    ending, lasting = evolve(MINE, until=NOW), evolve(MINE, until=NOW + TICK)
    assert controls.holding([ending, lasting, MINE], NOW) == [lasting, MINE]


def test_a_repository_has_its_own_holds_and_those_on_all():
    api, web = evolve(MINE, repository="acme/api"), evolve(MINE, repository="acme/web")
    assert controls.holds_on("acme/api", [MINE, api, web]) == [MINE, api]
    assert controls.holds_on(None, [MINE, api, web]) == [MINE]
    assert controls.without_hold([MINE, api, web, DEPLOY], None, "acme/api") == [MINE, web, DEPLOY]


def test_holds_stand_side_by_side_and_one_of_the_same_name_is_replaced():
    held = task(hold=MINE, named_holds=(DEPLOY, Hold("Over.", BEFORE, name="over", until=NOW)))
    assert hold(held, reason="Mine.", now=NOW) == Success(held)
    assert hold(held, reason="New.", now=NOW) == Success(task(hold=Hold("New.", NOW), named_holds=(DEPLOY,)))
    added = Hold("New.", NOW, name="n", until=NOW + HOUR)
    assert hold(held, reason="New.", now=NOW, name="n", until=HOUR) == Success(
        task(hold=MINE, named_holds=(DEPLOY, added))
    )


def test_resume_lifts_only_the_hold_of_that_name():
    held = task(hold=MINE, named_holds=(DEPLOY,))
    assert resume(held) == Success(task(named_holds=(DEPLOY,)))
    assert resume(held, name="deploy") == Success(task(hold=MINE))
    assert resume(held, name="other") == Success(held)
    assert resume(held, name="").failure().code == "invalid_hold_name"


def test_the_last_of_a_thousand_holds_may_be_replaced_but_none_added():
    full = task(named_holds=tuple(evolve(MINE, name=str(number)) for number in range(1000)))
    assert len(hold(full, reason="New.", now=NOW, name="0").unwrap().holds) == 1000
    assert hold(full, reason="New.", now=NOW) == refused(
        "too_many_holds", "There are 1,000 holds already. Lift some first."
    )


def test_a_tasks_hold_is_told_from_an_equal_one_on_all():
    (way,) = explain_task(task(hold=MINE), facts({"hold": MINE})).ways_out
    assert [(step.action, step.subject) for step in way.steps] == [("resume", "t"), ("resume_all", None)]


def test_an_allowance_is_checked_and_counted():
    def grant(name="t", until=HOUR, reason="Why.", others=999):
        return controls.new_allowance(name, until, reason, NOW, others=others)

    assert grant() == Success(Allowance("t", NOW + HOUR, "Why."))
    assert grant(others=1000) == refused(
        "too_many_exceptions", "There are 1,000 capacity exceptions. Revoke some first."
    )
    assert [each.failure().code for each in (grant(name=""), grant(reason=""))] == [
        "invalid_task_name",
        "invalid_reason",
    ]
    assert grant(until=NOW) == NO_END


def test_of_an_allowance_and_a_declared_exception_the_longer_holds():
    declared = {"task": "t", "until": NOW.isoformat(), "reason": "Declared."}
    before = parse_config(limits(exceptions=[declared])).unwrap().backpressure
    granted = CapacityException((NOW + TICK).isoformat(), "Granted.")

    assert controls.with_allowance(None, Allowance("t", NOW, "Granted.")) is None
    assert controls.with_allowance(before, None) == before
    assert controls.with_allowance(before, Allowance("t", NOW, "Granted.")) == before
    assert controls.with_allowance(before, Allowance("t", NOW + TICK, "Granted.")).exceptions == {"t": granted}
    assert controls.with_allowance(before, Allowance("u", NOW + TICK, "Granted.")) == evolve(
        before, exceptions={**before.exceptions, "u": granted}
    )
