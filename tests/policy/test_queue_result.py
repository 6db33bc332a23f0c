"""A job's result file."""

from decimal import Decimal

import pytest

from wipgate.policy._queue import JobResult, parse_result, text_problem
from wipgate.policy._tasks import Verdict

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
