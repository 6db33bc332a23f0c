"""Instants, spans and ages. tests/files/test_times.py has the many spellings of one time."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from wipgate.policy._time import (
    age_seconds,
    check_time_limit,
    check_timeout,
    is_fresh,
    parse_instant,
    parse_span,
    require_zone,
)

from support import NOW


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("2027-01-05T18:30:15.5+01:00", "2027-01-05T18:30:15.500000+01:00"),
        ("2027-01-05 18:30:15,25 -0230", "2027-01-05T18:30:15.250000-02:30"),
        ("2027-01-05 18 utc", "2027-01-05T18:00:00+00:00"),
        ("2027-w01-2t18:30z", "2027-01-05T18:30:00+00:00"),
        ("2027-01-05T23:59:60Z", "2027-01-05T23:59:59.999999+00:00"),
        ("2027-01-05T24:00:00.000+01:00", "2027-01-06T00:00:00+01:00"),
        ("2027-w01-2 24:00 GMT", "2027-01-06T00:00:00+00:00"),
    ],
)
def test_a_time_keeps_its_offset(text, instant):
    assert parse_instant(text).isoformat() == instant


@pytest.mark.parametrize(
    "text",
    ["2027-01-05T18:00:00", "2027-02-30T18:00:00Z", "2027-01-05T24:00:01Z", "9999-12-31T24:00Z", "soon", 1.8e9, None],
)
def test_what_names_no_instant_is_unknown(text):
    assert parse_instant(text) is None


def test_a_span_is_a_number_and_a_unit():
    spans = {"90s": 90, "1.5m": 90, "48h": 172_800, "7d": 604_800, "0h": 0}
    spans |= dict.fromkeys(["48", "h", "-1h", "1w", "1h ", "100000d", 48])
    assert {text: parse_span(text) for text in spans} == spans


def test_now_needs_a_zone():
    assert require_zone(NOW) is NOW
    for now in (NOW.replace(tzinfo=None), NOW.isoformat()):
        with pytest.raises(ValueError, match=r"^now must") as raised:
            require_zone(now)
        assert str(raised.value) == f"now must be a datetime with a time zone, such as datetime.now(UTC), not {now!r}."


def test_a_timeout_is_zero_or_more():
    for seconds in (None, 0, 0.5, float("inf")):
        check_timeout(seconds)
    for seconds in (-0.5, float("nan")):
        with pytest.raises(ValueError, match=rf"^timeout must be zero or more seconds, not {seconds}\.$"):
            check_timeout(seconds)


@pytest.mark.parametrize(
    ("ago", "age", "fresh"), [(-0.5, 0, False), (0, 0, True), (0.5, 0.5, True), (60, 60, True), (60.5, 60.5, False)]
)
def test_what_lies_in_the_future_has_no_age_and_is_not_fresh(ago, age, fresh):
    at = NOW - timedelta(seconds=ago)
    assert (age_seconds(at, NOW), is_fresh(at, NOW, 60)) == (age, fresh)


def test_an_age_counts_the_hour_that_the_clocks_repeat():
    first = datetime(2027, 10, 31, 0, 30, tzinfo=UTC).astimezone(ZoneInfo("Europe/Berlin"))
    assert age_seconds(first, first.replace(fold=1)) == 3600


def test_a_time_limit_is_any_span_above_zero():
    check_time_limit(0.5)
    with pytest.raises(ValueError, match=r"^max_seconds must be more than zero seconds, not 0\. For no limit, leave"):
        check_time_limit(0)
