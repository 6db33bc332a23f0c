"""Where a developer's question goes, and what answers it."""

from datetime import timedelta

import pytest
from attrs import evolve
from hypothesis import example, given
from hypothesis import strategies as st

from wipgate.policy._issues import OpenQuestion, hear_answer, note_asked, open_question, question_text
from wipgate.policy._tasks import FEEDBACK_BYTES_MAX, Asked, FromIssue, Landing, stored_text
from wipgate.policy._tasks.dispatch import Report, Verdict
from wipgate.policy.landing import Comment
from wipgate.policy.tasks import Inputs, Link, Profile, close, retry

from support import NOW, records
from support.fuzzing import fuzz
from support.odd_text import odd_texts

ISSUE = FromIssue(number=12, url="", label="agent", labelling="1", text="", noted_at=NOW)
QUESTION = stored_text("Which port?")
MARKER = "<!-- wipgate: question developer-0 -->"


def asking(code="worker_blocked", report=Report(QUESTION, Verdict.BLOCKING, records.BEFORE), **fields):  # noqa: B008
    moves, inputs = (records.entered("exception", code=code),), Inputs(profile=Profile.REVIEWED)
    return records.task(records.job(report=report), **{"inputs": inputs, "moves": moves, "issue": ISSUE} | fields)


def posted():
    return note_asked(task := asking(), open_question(task), NOW)


def hear(*bodies, task=None, at=NOW):
    comments = [
        Comment(id=str(number), author="a", writer="outsider" not in body, at=at, body=body)
        for number, body in enumerate(bodies)
    ]
    return hear_answer(task or posted(), open_question(posted()), comments, ["the-secret-token"], NOW)


def test_a_question_goes_to_the_request_or_else_the_issue():
    assert open_question(asking()) == OpenQuestion("developer-0", QUESTION.sha256, 12, is_posted=False)
    assert open_question(asking(link=Link("t"))).number == 12
    assert open_question(asking(link=Link("t", 7))).number == 7
    assert open_question(asking(landing=Landing(asked=Asked("earlier", 3, NOW)))) == open_question(asking())


@pytest.mark.parametrize(
    "task",
    [
        asking(issue=None),
        asking("cancelled"),
        asking(report=None),
        asking(report=Report(QUESTION, Verdict.PASS, NOW)),
        asking(report=Report(records.file("elsewhere.md"), Verdict.BLOCKING, NOW)),
        evolve(asking(), dispatches=()),
        close(asking(), outcome="abandoned", now=NOW).unwrap(),
    ],
)
def test_nothing_else_is_posted(task):
    assert open_question(task) is None


def test_a_question_is_posted_once_and_is_answered_where_it_stands():
    question, task = open_question(asking()), posted()
    assert (question.marker, task.landing.asked) == (MARKER, Asked("developer-0", 12, NOW))
    assert open_question(evolve(task, link=Link("t", 7))) == evolve(question, is_posted=True)
    assert note_asked(task, question, NOW + timedelta(1)) == task
    assert note_asked(asking(), evolve(question, dispatch="another"), NOW) == asking()
    assert note_asked(asking("cancelled"), question, NOW) == asking("cancelled")


def test_a_question_mentions_nobody_and_shows_no_secret():
    text = question_text("/agent @all, is the-secret-token right? Fixes #3", ["the-secret-token"])
    assert text.startswith("The agent cannot go on without an answer. To give one, begin a comment here with `/agent`.")
    assert not any(each in text for each in ("\n/agent", "@all", "the-secret-token", "#3"))
    assert question_text("", ()).endswith("heard.\n\n---\n\nIt has not said what it needs.")


def test_writers_commands_after_the_question_are_as_retry_with_feedback():
    task, text = hear(
        "/agent Old.", MARKER, "Hm.", "/agent outsider", "/agent 80<!-- x -->", " /Agent\nOr 443.", MARKER
    )
    assert (text, task.landing.answered) == ("80\n\nOr 443.", ("comment 4", "comment 5"))
    by_hand = retry(posted(), now=NOW, feedback=stored_text(text).sha256).unwrap()
    assert evolve(task, landing=by_hand.landing) == by_hand
    assert hear(MARKER, "/agent 80", task=task) == (task, "")


def test_nothing_else_answers():
    assert hear("/agent Old.", f"{MARKER}\n/agent", "/agent outsider", "/agents", "Say /agent") == (posted(), "")


def test_a_bare_command_retries_with_no_feedback():
    task, text = hear(MARKER, "/agent")
    assert (task.exception, task.moves[-1].feedback, text) == (None, None, "")


def test_a_deleted_question_is_answered_by_what_is_no_older():
    assert (hear("/agent 80")[1], hear("/agent 80", at=NOW - timedelta(seconds=1))[1]) == ("80", "")


def test_an_answer_is_masked_and_cut_to_the_length_of_feedback():
    assert "the-secret-token" not in hear(MARKER, "/agent Use the-secret-token")[1]
    assert hear(MARKER, "/agent " + "x" * FEEDBACK_BYTES_MAX)[1] == "x" * FEEDBACK_BYTES_MAX
    cut = hear(MARKER, "/agent " + "é" * FEEDBACK_BYTES_MAX)[1]
    assert (len(cut.encode()), cut[-22:]) == (FEEDBACK_BYTES_MAX - 1, "é\n\n[The rest was cut.]")


@fuzz(20)
@given(odd_texts(32_000), st.integers(1, 3))
@example("語" * 32_000, 1)
def test_any_comments_give_an_answer_that_fits(text, count):
    after, answer = hear(*[f"/agent Yes the-secret-token {text}"] * count)
    assert (open_question(after), answer[:7], {*answer} & {*"\0\x1b\r\u200b"}) == (None, "Yes ***", set())
    assert len(answer.encode()) <= FEEDBACK_BYTES_MAX


def test_a_question_with_no_words_still_says_how_to_answer():
    assert question_text("", ()) == (
        "The agent cannot go on without an answer. To give one, begin a comment here with `/agent`. "
        "Only those who may push to this repository are heard.\n\n---\n\nIt has not said what it needs."
    )
