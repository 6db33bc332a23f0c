"""What a job is charged of a session whose totals run on from job to job. tests/agents has this with real jobs."""

from decimal import Decimal

import pytest

from wipgate.policy._agents import Heard
from wipgate.policy._queue import JobResult, charged
from wipgate.policy._usage import Session, Tally, Usage

from support.records import job, task

BEGUN = Heard().begun("session")


def tokens(count):
    return Usage(tokens=count)


def counted(totals, streamed=None, id=BEGUN.session):
    """A job that has got so far in the session."""
    return job("reviewer", sessions=(Session(id, tokens(totals), tokens(streamed)),))


def ended_at(totals, own=None, heard=BEGUN):
    return heard.working().with_totals(tokens(totals), own and tokens(own)).ended(tokens(totals))


@pytest.mark.parametrize(
    ("ours", "theirs", "plus", "minus", "greater"),
    [(5, 3, 8, 2, 5), (3, 5, 8, 0, 5), (5, None, 5, 5, 5), (None, 0, 0, None, 0), (None, None, None, None, None)],
)
def test_an_unknown_figure_changes_nothing_and_none_falls_below_zero(ours, theirs, plus, minus, greater):
    a, b = tokens(ours), tokens(theirs)
    assert (a + b, a - b, a.at_least(b)) == (tokens(plus), tokens(minus), tokens(greater))


@pytest.mark.parametrize(("ours", "earlier", "can"), [(5, 5, True), (4, 5, False), (None, 5, True), (0, None, True)])
def test_running_totals_never_fall(ours, earlier, can):
    assert tokens(ours).can_follow(tokens(earlier)) is can


@pytest.mark.parametrize(
    ("heard", "before", "charge"),
    [
        (ended_at(150), [], 150),
        (ended_at(150), [counted(100)], 50),
        (ended_at(150), [counted(100, id="another")], 150),
        (ended_at(150), [counted(40), counted(100, 20), counted(100)], 30),
        (ended_at(150), [counted(200)], 150),
        (ended_at(150), [counted(150)], 150),
        (BEGUN.with_totals(tokens(150)), [counted(150)], 0),
        (ended_at(150, own=10), [counted(100)], 10),
        (ended_at(170, heard=ended_at(150)), [counted(100)], 70),
        (ended_at(20, heard=ended_at(150)), [], 170),
        (ended_at(150, heard=BEGUN.with_message("a", 70)), [counted(100)], 70),
        (BEGUN.with_message("a", 5).with_message("a", 7).with_message("b", 1), [counted(100, 20)], 8),
    ],
    ids=[
        "a new session",
        "one that it resumes",
        "another's session",
        "after the job that got furthest",
        "totals that have fallen",
        "totals that work has not raised",
        "no work",
        "its own part is known",
        "two runs",
        "counting anew",
        "more was streamed",
        "killed before its totals",
    ],
)
def test_a_job_is_charged_what_no_other_has_counted_of_its_session(heard, before, charge):
    own = charged(task(*before, job()), "developer-0", heard.result)
    anothers = charged(task(job()), "developer-0", heard.result, [task(name="u", earlier=(task(*before),))])
    assert (own.dispatches[-1].tokens, anothers.dispatches[-1].tokens) == (charge, charge)
    assert charged(own, "developer-0", heard.result) == own


def test_a_job_that_was_killed_leaves_its_session_where_the_next_goes_on():
    heard = BEGUN.working().with_message("a", 7).with_denied("Edit")
    after = charged(task(counted(100, 20), job()), "developer-0", heard.result)
    assert after.dispatches[-1] == job(tokens=7, partial=True, denied=("Edit",), sessions=counted(100, 27).sessions)


def test_no_figure_falls_below_what_the_job_has_said_or_had():
    said = ended_at(150).beside(JobResult(cost=Decimal(1), tokens=60))
    after = charged(task(counted(100), job(cost=Decimal(2))), "developer-0", said).dispatches[-1]
    assert (after.cost, after.tokens, after.partial) == (2, 60, False)


@pytest.mark.parametrize("before", [task(), task(job(status="not_sent"))])
def test_a_job_that_never_went_out_is_charged_nothing(before):
    assert charged(before, "developer-0", JobResult(tokens=9)) == before


def test_what_was_streamed_after_the_last_totals_adds_to_them():
    assert Tally(Session("s", tokens(100), tokens(5)), before=tokens(60)).used == tokens(45)


def test_a_job_that_saw_no_totals_has_used_only_what_it_streamed_itself():
    own = Tally(Session("s", streamed=tokens(5)), streamed=tokens(5))
    assert own.after([Session("s", tokens(100), tokens(20))]) == Tally(
        Session("s", tokens(100), tokens(25)), before=tokens(120), streamed=tokens(5)
    )
