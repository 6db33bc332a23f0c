"""A job's result file."""

from decimal import Decimal

import pytest

from wipgate.policy._queue import JobResult, check_feedback, ending_of, overlaid, parse_result, text_problem
from wipgate.policy._queue.result import KEYS_MAX
from wipgate.policy._tasks import JobOutcome, Verdict

from support import NOW
from support.records import refused


def test_every_key_is_read_and_others_are_ignored():
    plain = {"report": "Fine.", "branch": "fix", "pull_request": 7, "tokens": 9}
    document = plain | {"verdict": "pass", "cost": "1.5", "quota_until": NOW.isoformat(), "model": "large"}
    assert parse_result(document).unwrap() == JobResult(
        **plain, verdict=Verdict.PASS, cost=Decimal("1.5"), quota_spent=True, quota_until=NOW
    )
    assert parse_result({}).unwrap() == JobResult()


def test_a_filled_in_template_may_have_its_numbers_as_text_and_leave_values_empty():
    document = {"pull_request": "7", "tokens": " 9\n", "branch": "", "cost": " "}
    assert parse_result(document).unwrap() == JobResult(pull_request=7, tokens=9)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "must be one object, not a list."),
        ({"verdcit": "pass"}, "is refused: verdcit: is not a key of wipgate; did you mean verdict?"),
        ({"verdict": "PASS"}, "is refused: verdict: must be pass or blocking, not 'PASS'."),
        ({"report": 7}, "is refused: report: must be text, not 7; put it in quotes."),
        (
            {"report": "\udcff", "branch": "a b"},
            "is refused: report: must be valid Unicode; branch: is no name that git allows.",
        ),
        ({"tokens": -1}, "is refused: tokens: must be a whole number from 0 to 10^15, not -1."),
    ],
)
def test_a_refusal_names_each_fault(document, message):
    assert parse_result(document) == refused("invalid_result", f"The result {message}")


def test_a_text_is_measured_in_bytes():
    assert [text_problem(text, 4) for text in ("\u00e9\u00e9", "\u00e9\u00e9a")] == [
        None,
        "must be at most 4 bytes, not 5",
    ]


def test_the_figures_of_a_refused_result_still_count():
    result = parse_result({"verdict": "PASS", "cost": "1.5", "tokens": "9"})
    assert ending_of(JobOutcome.SUCCEEDED, 0, result).result == JobResult(cost=Decimal("1.5"), tokens=9)


def test_a_result_may_have_as_many_keys_as_the_limit():
    assert parse_result({f"{n}": n for n in range(KEYS_MAX)}).unwrap() == JobResult()


def test_only_plain_digits_for_a_count_are_a_number():
    assert parse_result({"branch": "7"}).unwrap() == JobResult(branch="7")
    assert parse_result({"tokens": "\u20039"}).failure().code == "invalid_result"


@pytest.mark.parametrize(("given", "kept"), [("1.5", Decimal("1.5")), ("much", "much")])
def test_a_cost_is_read_as_an_amount_if_it_is_one(given, kept):
    assert JobResult(cost=given).cost == kept


def test_a_result_that_is_laid_over_another_replaces_only_what_it_says():
    below = JobResult(report="Old.", tokens=9, quota_spent=True)
    assert overlaid(below, JobResult(report="New.")) == JobResult(report="New.", tokens=9, quota_spent=True)
    assert overlaid(JobResult(tokens=9), JobResult(tokens=0, quota_spent=True)) == JobResult(tokens=0, quota_spent=True)


def test_blank_feedback_is_refused():
    assert check_feedback(" \n") == refused("invalid_feedback", "The feedback must not be blank.")
