"""What an agent's output changes in the end of its job, and how its events are found. tests/agents has the readers."""

from decimal import Decimal

import pytest

from wipgate.policy import parse_config
from wipgate.policy._agents import EVENT_BYTES_MAX, Events, Heard, check_one_program, with_heard
from wipgate.policy._amounts import MONEY_MAX, TOKENS_MAX
from wipgate.policy._queue import Ending, JobResult, Selection
from wipgate.policy._tasks import JobOutcome
from wipgate.policy._usage import Usage

from support import NOW
from support.records import refused


def test_the_stream_gives_each_figure_that_the_result_file_lacks():
    heard = Heard(used=Usage(cost=Decimal(2), tokens=9), quota_spent=True, quota_until=NOW)
    ending = with_heard(Ending(JobOutcome.SUCCEEDED, exit_status=0, result=JobResult(tokens=0, branch="fix")), heard)
    assert ending.result == JobResult(cost=Decimal(2), tokens=9, branch="fix", quota_spent=True, quota_until=NOW)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (Ending(JobOutcome.SUCCEEDED, exit_status=0), Ending(JobOutcome.FAILED, exit_status=0, problem="No key.")),
        (
            Ending(JobOutcome.TIMED_OUT, exit_status=143, problem="Too late."),
            Ending(JobOutcome.TIMED_OUT, exit_status=143, problem="Too late."),
        ),
    ],
)
def test_an_error_undoes_a_success_and_no_other_end(ending, expected):
    assert with_heard(ending, Heard(error="No key.")) == expected


def test_a_sum_stops_at_the_most_that_a_store_takes():
    most = Usage(cost=Decimal(MONEY_MAX), tokens=TOKENS_MAX)
    assert Heard(used=most).with_more(most).used == most


def test_among_several_worker_kinds_an_agent_must_be_told_its_own():
    one, two = (parse_config({"worker_kinds": [{"name": name} for name in names]}).unwrap() for names in ("a", "ab"))
    for selection, config in [(Selection(), None), (Selection(), one), (Selection(kinds=["b"]), two)]:
        assert check_one_program(selection, config).unwrap() == selection
    assert check_one_program(Selection(), two) == refused(
        "kind_needed", "Say which of the worker kinds this agent is: a, b."
    )


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([b"{", b'\t"a": 1', b"}"], [{"a": 1}]),
        ([b"Loaded.", b'  {"a": 1}'], [{"a": 1}]),
        ([b'{"a": "\xff"}'], [{"a": "\N{REPLACEMENT CHARACTER}"}]),
        ([b"7", b'"text"'], []),
    ],
)
def test_an_event_is_an_object_on_one_line_or_indented_over_many(lines, expected):
    events = Events()
    assert [event for line in lines for event in events.ended_by(line)] == expected


@pytest.mark.parametrize(("extra", "found"), [(0, [{}]), (1, [])])
def test_a_line_past_the_limit_is_skipped(extra, found):
    assert Events().ended_by(b"{" + b" " * (EVENT_BYTES_MAX - 2 + extra) + b"}") == found
