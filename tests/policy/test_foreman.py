"""What a foreman with no store may get wrong, and what it is told."""

import io
import json

import pytest

from wipgate.policy import Config, Snapshot
from wipgate.policy.agents import read_stream
from wipgate.policy.queue import Ending, JobResult, record_end, take_next
from wipgate.policy.readiness import Facts
from wipgate.policy.tasks import Task, admit, summarize

from support import NOW

FACTS = Facts(now=NOW, snapshot=Snapshot.of(), config=Config())
A, B = (admit(Task(name), repository="acme/api", now=NOW).unwrap() for name in "ab")
USAGE = {"input_tokens": 9, "cached_input_tokens": 0, "output_tokens": 1}
OUTPUT = f"Starting\r\n{json.dumps({'type': 'turn.completed', 'usage': USAGE}, indent=2)}\r\n"


def running(**terms):
    return take_next([A], FACTS, dispatch="d", **terms).unwrap()[0].tasks["a"]


def test_an_id_is_used_once_among_all_tasks():
    assert take_next([running(), B], FACTS, dispatch="d").failure().code == "duplicate_dispatch"
    assert record_end([running(), B], FACTS, "e", Ending("failed")).failure().code == "unknown_dispatch"


@pytest.mark.parametrize(("close_on", "outcome"), [(None, None), ("failure", None), ("exit", "merged")])
def test_a_success_closes_its_task_only_if_that_was_asked(close_on, outcome):
    changes = record_end([running(close_on=close_on)], FACTS, "d", Ending("succeeded")).unwrap()
    assert summarize(changes.tasks["a"]).outcome == outcome


@pytest.mark.parametrize(
    "result", [{"cost": "$2"}, {"tokens": -1}, {"branch": "a b"}, {"pull_request": "7"}, {"report": b"x"}], ids=str
)
def test_a_result_that_cannot_be_kept_is_refused_by_name(result):
    refusal = record_end([running()], FACTS, "d", Ending("succeeded", result=JobResult(**result))).failure()
    assert (refusal.code, next(iter(result)).replace("_", " ") in refusal.message) == ("invalid_result", True)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Ending("faild"), "faild"),
        (lambda: JobResult(verdict="PASS"), "PASS"),
        (lambda: JobResult(quota_until=NOW.replace(tzinfo=None)), "zone"),
        (lambda: running(close_on="always"), "close_on"),
        (lambda: read_stream("cloud", "", Ending("failed"), now=NOW), "claude, codex, gemini"),
    ],
)
def test_a_callers_own_mistake_raises(mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake()


@pytest.mark.parametrize("form", [str, str.encode, str.splitlines, io.StringIO, lambda text: io.BytesIO(text.encode())])
def test_a_stream_is_read_as_text_or_bytes_and_whole_or_in_lines(form):
    ending = read_stream("codex", form(OUTPUT), Ending("succeeded"), now=NOW)
    changes = record_end([running()], FACTS, "d", ending).unwrap()
    assert changes.tasks["a"].dispatch("d").tokens == 10
