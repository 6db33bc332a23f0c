"""Quota readings, and the kind of worker that they select."""

import math
import sys
from datetime import timedelta

import pytest

from wipgate.policy import Config, to_wire
from wipgate.policy._config.roster import WorkerKind
from wipgate.policy._readiness.workers import best_kind, check_kind, headroom, holds_now, new_reading, spent_quota
from wipgate.policy.readiness import Reading

from support import NOW
from support.records import refused, tick

ROSTER = (WorkerKind("a", "shared"), WorkerKind("b", "shared"), WorkerKind("shared"), WorkerKind("d"))


def seen(kind, remaining, seconds_ago=0):
    return Reading(kind, remaining, NOW - timedelta(seconds=seconds_ago))


def config(*names):
    return Config(worker_kinds=tuple(map(WorkerKind, names)))


@pytest.mark.parametrize(
    ("readings", "measured"),
    [
        ([seen("d", 5, 900)], {"d": 5}),
        ([seen("d", 5, 901), seen("shared", 5, -1), seen("retired", 5)], {}),
        ([seen("a", 3), seen("b", 7)], {"a": 3, "b": 3}),
        ([seen("a", 0, 901), seen("b", 7), seen("shared", 1)], {"a": 7, "b": 7, "shared": 1}),
    ],
)
def test_the_lowest_fresh_reading_of_an_account_holds_for_its_kinds(readings, measured):
    assert headroom(ROSTER, readings, NOW) == {"a": None, "b": None, "shared": None, "d": None} | measured


@pytest.mark.parametrize(
    ("room", "excluded", "kind"),
    [
        ({"a": 1, "b": 2}, [], "b"),
        ({"b": 2, "a": 2}, [], "b"),
        ({"a": None, "b": 0.5}, [], "b"),
        ({"a": 0, "c": None, "b": None}, [], "c"),
        ({"a": 1, "b": 2}, ["b"], "a"),
        ({"a": -1, "b": 2}, ["b"], None),
    ],
)
def test_the_most_measured_headroom_is_preferred_then_the_unmeasured_in_roster_order(room, excluded, kind):
    assert best_kind(room, [name for name in room if name not in excluded]) == kind


@pytest.mark.parametrize("kind", ["new", "old", "default"])
def test_a_kind_of_any_revision_is_known(kind):
    assert check_kind(kind, [config("new"), config("old"), Config()]).unwrap() == kind


def test_an_unknown_kind_is_refused_with_the_first_twenty_of_the_roster_in_force():
    names = [f"k{number}" for number in range(21)]
    assert check_kind("typo", [config(*names), config("old")]) == refused(
        "unknown_kind", f"There is no worker kind 'typo'; the roster has {', '.join(names[:20])}."
    )


@pytest.mark.parametrize("remaining", [3, -0.5, sys.float_info.max])
def test_a_reading_is_any_finite_number(remaining):
    wire = to_wire(new_reading("a", remaining, NOW).unwrap())
    assert wire == {"schema_version": 1, "kind": "a", "remaining": remaining, "at": "2027-01-05T12:00:00+00:00"}


@pytest.mark.parametrize(
    ("remaining", "shown"),
    [(math.nan, "nan"), (-math.inf, "-inf"), (True, "true"), ("3", "'3'"), (2**1024, "a huge number")],
    ids=["nan", "infinite", "boolean", "text", "huge"],
)
def test_anything_else_is_no_reading(remaining, shown):
    assert new_reading("a", remaining, NOW) == refused(
        "invalid_quota", f"The remaining quota must be a finite number, not {shown}."
    )


def test_only_a_quota_that_is_used_up_holds_until_a_time():
    reading = new_reading("deep", 0, NOW, until := NOW + timedelta(days=1)).unwrap()
    assert [holds_now(reading, now) for now in (until - timedelta(seconds=1), until)] == [True, False]
    assert new_reading("deep", 1, NOW, until).failure().code == "invalid_quota"


@pytest.mark.parametrize(("reset", "until"), [(None, tick(10**6)), (NOW, tick(10**6)), (tick(1), tick(1))])
def test_a_reset_that_is_unknown_or_past_is_a_pause_and_none_shortens_a_known_one(reset, until):
    known = Reading("deep", 0, tick(-1), until=until)
    assert spent_quota("deep", reset, None, 1, NOW) == Reading("deep", 0, NOW, until=until)
    assert spent_quota("deep", reset, known, 1, NOW) == known
