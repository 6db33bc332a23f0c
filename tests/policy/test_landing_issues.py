"""Before a task from an issue is merged, its issue is read once more."""

import pytest
from attrs import evolve

from wipgate.policy._issues import Issue, present_brief
from wipgate.policy._landing import Merge, ReadBrief, Unreadable
from wipgate.policy._tasks import FromIssue, stored_text

from support import NOW
from support.landing import with_one

ISSUE = Issue(number=1, url="", author="a", title="Fix it", body="Soon.", open=True, labels=("agent",), updated_at=NOW)
TAKEN = FromIssue(
    number=1, url="", label="agent", labelling="1", text=stored_text("Fix it\n\nSoon.").sha256, noted_at=NOW
)
EDITED = "Its issue was edited. A sync of the issues takes the new text, unless that is too long."


def with_issue(answer):
    lander = with_one(issue=TAKEN)
    usual = lander.forge.answer
    lander.forge.answer = lambda question: answer if question == ReadBrief(1, "agent") else usual(question)
    return lander


def test_an_issue_that_is_as_it_was_lets_its_task_be_merged():
    assert list(map(type, with_issue(present_brief(ISSUE, "agent")).work())) == [Merge]


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        ({"body": "Later."}, EDITED),
        ({"body": "x" * 10**6}, EDITED),
        ({"open": False}, "Its issue is closed. A sync of the issues abandons its task."),
        ({"labels": ()}, "Its issue has lost its label. A sync of the issues abandons its task."),
    ],
    ids=["edited", "too long", "closed", "unlabelled"],
)
def test_one_that_has_changed_stops_the_merge(change, detail):
    lander = with_issue(present_brief(evolve(ISSUE, **change), "agent"))
    assert (lander.work(), lander.seen("t").status, lander.seen("t").detail) == ([], "unknown", detail)


def test_so_does_one_that_cannot_be_read():
    lander = with_issue(Unreadable("No answer."))
    assert (lander.work(), lander.seen("t").detail) == ([], "No answer.")


def test_an_outsiders_edit_cannot_stop_a_merge_that_a_writer_has_approved():
    lander = with_issue("Something else.")
    task = lander.tasks["t"]
    lander.tasks["t"] = evolve(task, landing=evolve(task.landing, from_outsider=True))
    lander.forge.review("t", "colleague", "approved", NOW)
    assert list(map(type, lander.work())) == [Merge]
