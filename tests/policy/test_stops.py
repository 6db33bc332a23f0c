"""What the output of a running job says of it, and when its command is ended for that."""

from datetime import timedelta
from decimal import Decimal

import pytest
from attrs import evolve

from wipgate.policy._agents import Heard
from wipgate.policy._queue import Ending, JobResult
from wipgate.policy._stops import Stops, cause_to_end, is_over, with_cause, without_secrets
from wipgate.policy._tasks import JobOutcome, is_silent, mind_silence, note_output
from wipgate.policy._usage import Usage

from support import NOW
from support.records import BEFORE, QUEUED, job, task

LEFT = Usage(cost=Decimal(2), tokens=1000)
OWN, AT_WORK, FINISHED = Stops().of_own_command(LEFT), Heard(final=False), Heard(final=True)
COST_SPENT = "It has used up its task's budget, of which 2 was left."


def used(**figures):
    return Heard(used=Usage(**figures))


def test_an_agents_own_command_may_be_silent_for_half_an_hour_unless_told_otherwise():
    assert [stops.of_own_command(LEFT) for stops in (Stops(), Stops(5))] == [Stops(1800, LEFT), Stops(5, LEFT)]


@pytest.mark.parametrize(
    ("stops", "heard", "seconds", "cause"),
    [
        (Stops(), AT_WORK, 10**6, None),
        (Stops(90.0), AT_WORK, 89, None),
        (Stops(90.0), AT_WORK, 90, "It was ended after 90 s of silence."),
        (Stops(), FINISHED, 60, None),
        (OWN, AT_WORK, 60, None),
        (Stops(1, LEFT), FINISHED, 59, None),
        (OWN, FINISHED, 60, "It was ended after its final event."),
        (OWN, used(cost=Decimal("1.99"), tokens=1000), 0, None),
        (OWN, used(cost=Decimal(2)), 0, COST_SPENT),
        (OWN, used(tokens=1001), 0, "It has used up its task's budget, of which 1,000 tokens were left."),
        (Stops(left=Usage()), used(cost=Decimal(9), tokens=9999), 0, None),
    ],
)
def test_a_command_is_ended_for_its_silence_for_lingering_or_for_its_spending(stops, heard, seconds, cause):
    assert cause_to_end(stops, heard, silent_seconds=seconds, final_seconds=seconds) == cause


@pytest.mark.parametrize(
    ("stops", "heard", "outcome", "expected"),
    [
        (OWN, FINISHED, JobOutcome.TIMED_OUT, True),
        (OWN, FINISHED, JobOutcome.CANCELLED, False),
        (OWN, AT_WORK, JobOutcome.TIMED_OUT, False),
        (Stops(), FINISHED, JobOutcome.TIMED_OUT, False),
    ],
)
def test_only_an_agents_own_command_is_known_to_be_over_at_its_final_event(stops, heard, outcome, expected):
    assert is_over(stops, heard, outcome) is expected


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (Ending("timed_out"), Ending("failed", problem=COST_SPENT, rejected=True)),
        (Ending("failed", problem="It broke."), Ending("failed", problem=f"{COST_SPENT} It broke.", rejected=True)),
        (Ending("succeeded"), Ending("succeeded")),
    ],
)
def test_a_failure_with_the_budget_spent_says_nothing_against_the_kind(ending, expected):
    assert with_cause(ending, OWN, None, used(cost=Decimal(2))) == expected


@pytest.mark.parametrize(
    ("cause", "heard", "problem", "expected"),
    [
        (None, AT_WORK, None, {}),
        ("Silent.", AT_WORK, "It broke.", {"problem": "Silent. It broke."}),
        (None, evolve(FINISHED, error="No key."), None, {}),
        (None, FINISHED, None, {"problem": "The agent gave its result, and did not exit.", "did_not_exit": True}),
    ],
)
def test_a_job_that_has_timed_out_is_told_why(cause, heard, problem, expected):
    assert with_cause(Ending("timed_out", problem=problem), Stops(), cause, heard) == Ending("timed_out", **expected)


def test_a_jobs_words_keep_no_secret():
    ending = Ending("failed", problem="Bad key hunter22", result=JobResult(report="I tried hunter22", tokens=9))
    assert without_secrets(ending, ["hunter22"]) == Ending(
        "failed", problem="Bad key ***", result=JobResult(report="I tried ***", tokens=9)
    )


def running(figures=None, **attendance):
    return task(job(attendance=evolve(QUEUED, **attendance), **figures or {}))


@pytest.mark.parametrize(("seconds", "expected"), [(3599, False), (3600, True)])
def test_a_job_that_is_minded_is_silent_an_hour_after_its_start_or_its_last_output(seconds, expected):
    minded = mind_silence(running(), "developer-0", now=BEFORE)
    heard = note_output(minded, "developer-0", NOW, minded)
    assert is_silent(minded.dispatches[0], BEFORE + timedelta(seconds=seconds)) is expected
    assert is_silent(heard.dispatches[0], NOW + timedelta(seconds=seconds)) is expected


def test_a_job_that_nobody_listens_to_is_never_silent():
    assert [is_silent(one, NOW) for one in (job(), job(attendance=QUEUED))] == [False, False]


@pytest.mark.parametrize(
    ("was_streamed", "figures", "streamed"), [(False, {}, False), (False, {"tokens": 9}, True), (True, {}, True)]
)
def test_figures_from_the_output_are_marked_as_streamed(was_streamed, figures, streamed):
    after = note_output(running(streamed=was_streamed), "developer-0", NOW, running(figures))
    assert after == running(figures, output_at=NOW, streamed=streamed)


@pytest.mark.parametrize("before", [task(), task(job())])
def test_output_changes_nothing_of_a_job_that_is_not_running(before):
    assert mind_silence(before, "developer-0", now=NOW) == note_output(before, "developer-0", NOW, running()) == before
