"""What was merged, failed and spent over the last day and week."""

from datetime import timedelta
from decimal import Decimal

import pytest
from attrs import evolve

from wipgate.policy._log import Event, EventKind
from wipgate.policy._status.activity import DAY, FIGURES, HOUR, AbandonedTask, Period, activity_of, tasks_behind

from support import NOW


def event(hours, kind, task="t", dispatch=None, **detail):
    at = NOW - timedelta(hours=hours)
    return Event(
        seq=0, at=at, kind=EventKind(kind), task=task, repository=None, dispatch=dispatch, actor=None, detail=detail
    )


def quiet(until):
    return Period(until, 0, 0, 0, None, None)


def test_with_no_event_nothing_is_counted_and_no_figure_is_known():
    found = activity_of([], NOW)
    assert found.hours == tuple(quiet(NOW - back * HOUR) for back in range(23, -1, -1))
    assert found.days == tuple(quiet(NOW - back * DAY) for back in range(6, -1, -1))


def test_each_event_counts_in_its_hour_and_day_and_only_a_jobs_last_figures_do():
    found = activity_of(
        [
            event(0, "spent", dispatch="a", cost="1.5", tokens=7),
            event(0.5, "spent", dispatch="a", cost="1", tokens=5),
            event(1, "job_ended", dispatch="a", outcome="timed_out"),
            event(1, "job_ended", dispatch="b", outcome="lost"),
            event(1, "job_ended", dispatch="c", outcome="deferred"),
            event(24, "closed", outcome="merged"),
            event(167, "spent", dispatch="b", cost=None, tokens=3),
            event(168, "closed", "old", outcome="abandoned"),
        ],
        NOW,
    )
    assert found.hours[-2:] == (Period(NOW - HOUR, 0, 0, 2, None, None, 1, 0), Period(NOW, 0, 0, 0, Decimal("1.5"), 7))
    assert (found.day, found.week) == (
        Period(NOW, 0, 0, 2, Decimal("1.5"), 7, 1, 0),
        Period(NOW, 1, 0, 2, Decimal("1.5"), 10, 1, 0),
    )
    assert [(each.merged, each.tokens) for each in found.days] == [(0, 3), *[(0, None)] * 4, (1, None), (0, 7)]


@pytest.mark.parametrize(
    ("figure", "tasks"),
    [
        ("failed-day", {"a": 6}),
        ("failed-week", {"a": 6, "b": 2}),
        ("spent-day", {"b": 4}),
        ("merged-day", {"c": 3}),
        ("abandoned-week", {}),
    ],
)
def test_a_figure_leads_to_the_tasks_that_it_counts_each_with_its_last_event(figure, tasks):
    oldest_first = [
        event(25, "closed", "c", outcome="abandoned"),
        event(24, "job_ended", "b", "b-1", outcome="failed"),
        event(23, "closed", "c", outcome="merged"),
        event(2, "spent", "b", "b-2", cost="1"),
        event(1, "job_ended", "a", "a-1", outcome="failed"),
        event(0, "job_ended", "a", "a-2", outcome="lost"),
    ]
    events = [evolve(each, seq=seq) for seq, each in enumerate(oldest_first, 1)]
    assert (str(FIGURES[figure]), tasks_behind(FIGURES[figure], reversed(events), NOW)) == (figure, tasks)


def test_the_tasks_abandoned_within_the_day_are_named_with_who_or_what_gave_them_up():
    by_hand = evolve(event(1, "closed", "a", outcome="abandoned"), repository="acme/api", actor="cli")
    events = [
        by_hand,
        event(2, "closed", "b", outcome="merged"),
        event(23, "closed", "c", outcome="abandoned", cause="request_closed"),
        event(24, "closed", "d", outcome="abandoned"),
    ]
    assert activity_of(events, NOW).abandoned == (
        AbandonedTask("a", "acme/api", NOW - HOUR, "cli", None),
        AbandonedTask("c", None, NOW - 23 * HOUR, None, "request_closed"),
    )


def test_only_the_last_fifty_abandoned_tasks_are_named():
    found = activity_of([event(1, "closed", str(each), outcome="abandoned") for each in range(51)], NOW)
    assert (found.day.abandoned, [each.task for each in found.abandoned]) == (51, [*map(str, range(50))])


@pytest.mark.parametrize(
    ("outcome", "told", "without"),
    [
        ("succeeded", {"cost": "1", "tokens": 5}, (0, 0)),
        ("succeeded", {"cost": "1", "tokens": 5, "partial": True}, (1, 1)),
        ("succeeded", None, (1, 1)),
        ("deferred", {"tokens": 5}, (1, 0)),
        ("deferred", None, (0, 0)),
    ],
)
def test_a_job_lacks_each_figure_that_it_did_not_give_whole_unless_it_used_nothing(outcome, told, without):
    spent = [event(0, "spent", dispatch="a", **told)] if told else []
    day = activity_of([*spent, event(0, "job_ended", dispatch="a", outcome=outcome)], NOW).day
    assert (day.jobs_without_cost, day.jobs_without_tokens) == without
