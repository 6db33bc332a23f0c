"""One reading of one request, written out: what is asked, what is remembered, and the very words of a repair."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy._landing import ReadBrief, claim, is_only_reread, note_refused, release
from wipgate.policy._landing.feedback import feedback, telling_part
from wipgate.policy._landing.reviews import Remark
from wipgate.policy._tasks import FEEDBACK_BYTES_MAX, FromIssue, Landing, LandingStatus, MergeRefusal, Seen
from wipgate.policy.landing import (
    CheckRun,
    CheckState,
    Comment,
    Compare,
    Comparison,
    LandingSettings,
    Merge,
    ReadChecks,
    Reading,
    ReadLog,
    Request,
    Review,
    ReviewState,
    Unreadable,
    decide,
)

from support import NOW
from support.landing import APPROVED, GREEN, published
from support.records import BEFORE, MERGED, ended, task, tick

PASSED, RUNNING, FAILED = (CheckRun("tests", CheckState(state)) for state in ("passed", "running", "failed"))
REQUEST = Request(
    number=7, url="page", head="head", base="main", conflict=False, checks=(PASSED,), reviews=(), comments=()
)
GIT, CLEAN = Compare("head", "main"), Comparison(base_head="base", merge_base="base")
ANSWERS = {GIT: CLEAN, ReadChecks("base"): (PASSED,)}
CONFLICTING = ANSWERS | {GIT: evolve(CLEAN, conflicts=("a", "b"))}
OBJECTION = Review(id="1", author="ann", writer=True, state=ReviewState.CHANGES_REQUESTED, head="head", at=BEFORE)
COMMENT = Comment(id="1", author="bob", writer=True, at=BEFORE, body="/agent Why?")
TASK = published()


def plan(one=TASK, settings=GREEN, answers=ANSWERS, seconds=0, **request):
    at = NOW + timedelta(seconds=seconds)
    (only,) = decide([one], Reading(at, {"t": evolve(REQUEST, **request)}, answers), settings, now=at)
    return only


def seen(*arguments, **how):
    return plan(*arguments, **how).task.landing.seen


def test_all_that_was_read_is_remembered_with_its_time():
    assert seen(answers=CONFLICTING, checks=(FAILED,), reviews=(OBJECTION,)) == Seen(
        status=LandingStatus.CONFLICT,
        pull_request=7,
        url="page",
        head="head",
        read_at=NOW,
        since=NOW,
        head_since=NOW,
        failing=("tests",),
        checks={"tests": "failed"},
        reviews={"ann": "changes_requested"},
        conflicts=("a", "b"),
    )


@pytest.mark.parametrize("change", [{"draft": True}, {"head": None}, {"reviews": None}])
def test_reviews_that_were_not_judged_are_unknown(change):
    assert seen(**change).reviews is None


def test_a_new_head_restarts_the_clocks_and_an_outage_does_not():
    waiting = plan(checks=(RUNNING,)).task
    away, moved = (seen(waiting, None, seconds=9, head=head, url=None) for head in (None, "newer"))
    assert (away.head, away.url, away.since, away.head_since) == ("head", "page", NOW, NOW)
    assert (moved.head, moved.url, moved.since, moved.head_since) == ("newer", None, moved.read_at, moved.read_at)


@pytest.mark.parametrize(
    ("change", "since"),
    [
        ({"checks": (RUNNING,), "reviews": (OBJECTION,)}, NOW),
        ({"head": None}, NOW),
        ({}, None),
        ({"head": "newer", "checks": (RUNNING,), "reviews": (OBJECTION,)}, NOW + timedelta(seconds=9)),
    ],
    ids=["they last", "an outage", "they are gone", "a new head"],
)
def test_causes_wait_for_their_round_from_when_they_were_first_seen(change, since):
    waiting = plan(checks=(RUNNING,), reviews=(OBJECTION,)).task
    assert plan(waiting, None, seconds=9, **change).task.landing.causes_since == since


@pytest.mark.parametrize(
    ("settings", "answers", "change", "questions"),
    [
        (None, {}, {}, ()),
        (None, {}, {"conflict": None}, (GIT,)),
        (GREEN, {}, {}, (GIT,)),
        (GREEN, {}, {"base": None}, ()),
        (GREEN, {GIT: CLEAN}, {"checks": (FAILED,)}, (ReadChecks("base"),)),
        (GREEN, ANSWERS, {"checks": (FAILED,)}, ()),
        (GREEN, ANSWERS, {"checks": (evolve(FAILED, log="1"),)}, (ReadLog(evolve(FAILED, log="1")),)),
    ],
)
def test_only_what_is_needed_is_asked(settings, answers, change, questions):
    assert plan(TASK, settings, answers, **change).questions == questions


def test_an_issue_is_read_only_just_before_the_merge():
    one = published(issue=FromIssue(number=1, url="", label="agent", labelling="1", text="", noted_at=BEFORE))
    asked = [plan(one), plan(one, None), plan(one, checks=(RUNNING,))]
    assert [each.questions for each in asked] == [(ReadBrief(1, "agent"),), (), ()]


@pytest.mark.parametrize(
    ("one", "change", "status"),
    [
        (published(workspace=None), {"conflict": True}, "conflict"),
        (published(workspace=None), {"conflict": None}, "unknown"),
        (TASK, {"conflict": True}, "unknown"),
        (TASK, {"reviews": None}, "unknown"),
        (TASK, {"comments": None}, "unknown"),
    ],
)
def test_what_git_or_the_forge_does_not_tell_is_unknown(one, change, status):
    assert seen(one, None, {GIT: Unreadable("No answer.")}, **change).status == status


@pytest.mark.parametrize(
    ("how", "detail"),
    [
        (
            {"settings": None, "reviews": (evolve(OBJECTION, state=ReviewState.APPROVED),)},
            "A person merges it, since task_landing does not ask wipgate to.",
        ),
        ({"fork": True}, "It comes from a fork, so a person merges it."),
        ({"settings": APPROVED}, "No writer has approved it."),
        (
            {"settings": evolve(GREEN, checks=("lint", "types"))},
            "These checks have not reported: lint, types. These have: tests.",
        ),
        (
            {"answers": {GIT: evolve(CLEAN, changed=("CODEOWNERS",))}},
            "It changes CODEOWNERS, so a writer must approve this head.",
        ),
        (
            {"one": published(landing=Landing(review_since=BEFORE, from_outsider=True))},
            "Its issue is by someone who is no writer, so a writer must approve this head.",
        ),
    ],
)
def test_a_request_that_is_not_merged_says_why(how, detail):
    assert (plan(**how).actions, seen(**how).detail) == ((), detail)


@pytest.mark.parametrize(("seconds", "status"), [(899, "checks_pending"), (900, "awaiting_review")])
def test_a_first_check_is_awaited_for_15_minutes(seconds, status):
    assert seen(plan(TASK, None, checks=()).task, None, seconds=seconds, checks=()).status == status


def test_a_round_tells_each_cause_under_its_own_title_and_remembers_it_as_answered():
    on_file = evolve(COMMENT, path="a", body="Odd.")
    failed = evolve(FAILED, log="1", summary="3 have failed")
    found = plan(
        answers=CONFLICTING | {ReadLog(failed): Unreadable("No answer.")},
        checks=(failed,),
        reviews=(OBJECTION,),
        comments=(COMMENT, on_file, evolve(on_file, id="2", line=3)),
    )
    assert found.actions[0].feedback.split("### ") == [
        "",
        "A conflict\n\nMerge `main` into your branch, and resolve the conflicts.\n\n- a\n- b\n\n",
        "ann asks for changes\n\n",
        "bob asks for changes\n\n/agent Why?\n\n",
        "The check tests has failed\n\n```\n3 have failed\n```\n\n",
        "bob on a\n\nOdd.\n\n",
        "bob on a, line 3\n\nOdd.",
    ]
    answered = ("conflict head", "review 1", "comment 1", "check head tests", "line 1", "line 2")
    assert found.task.landing.answered == answered


def test_the_longest_part_gets_all_the_room_that_is_left():
    short, long = (Remark("", evolve(OBJECTION, body=body), True) for body in ("Short.", "x" * 70_000))
    text = feedback("main", None, [long, short], [], ())
    assert len(text.encode()) == FEEDBACK_BYTES_MAX - len("\n\n")
    assert text.endswith(f"[{70_000 - text.count('x'):,} more bytes were cut.]\n\n### ann asks for changes\n\nShort.")


def test_a_long_title_is_cut_with_no_mark():
    assert feedback("main", None, [Remark("", evolve(OBJECTION, author="a" * 300), True)], [], ()) == "### " + "a" * 200


def test_of_a_long_log_twenty_errors_and_the_last_eighty_lines_are_told():
    log = "error\n" * 21 + "fine\n" * 80
    assert telling_part(log).split("\n") == ["error"] * 20 + ["[1 lines were cut.]"] + ["fine"] * 80


@pytest.mark.parametrize(("read", "now", "is_judged"), [(-1, 0, False), (0, 1, True), (-2, -1, True)])
def test_a_reading_from_before_a_jobs_report_is_left_unless_the_clock_has_stepped_back(read, now, is_judged):
    last = ended(fix_round=1)
    one = published(dispatches=(evolve(last, report=evolve(last.report, at=NOW)),))
    (found,) = decide([one], Reading(tick(read), {"t": REQUEST}, ANSWERS), LandingSettings(), now=tick(now))
    assert (found.task != one) is is_judged


def test_refusals_are_counted_for_each_head():
    twice = note_refused(note_refused(TASK, "head", "No.", now=BEFORE), "head", "Never.", now=NOW)
    assert twice.landing.refusal == MergeRefusal(head="head", words="Never.", times=2, since=BEFORE, at=NOW)
    anew = note_refused(twice, "newer", "No.", now=NOW)
    assert anew.landing.refusal == MergeRefusal(head="newer", words="No.", times=1, since=NOW, at=NOW)
    assert (plan(twice).actions, plan(anew).actions) == ((), (Merge("head", "base", GREEN.merge_method),))


def test_a_change_in_what_is_only_shown_is_no_news():
    before, approval = plan().task, evolve(OBJECTION, state=ReviewState.APPROVED)
    more = plan(before, seconds=9, checks=(PASSED, evolve(RUNNING, name="lint")), reviews=(approval,)).task
    assert (is_only_reread(before, more), is_only_reread(before, plan(before, draft=True).task)) == (True, False)


def claimed(seconds_ago, name="u", **fields):
    return task(name=name, landing=Landing(claimed_at=NOW - timedelta(seconds=seconds_ago)), **fields)


@pytest.mark.parametrize(
    ("one", "other", "is_claimed"),
    [
        (task(), claimed(119), False),
        (task(), claimed(120), True),
        (task(), claimed(1, repository="acme/web"), True),
        (task(), claimed(1, closures=MERGED), True),
        (claimed(1, "t"), task(name="u"), False),
        (task(closures=MERGED), task(name="u"), False),
    ],
)
def test_one_open_task_of_a_repository_is_claimed_at_a_time(one, other, is_claimed):
    assert claim(one, [other], NOW) == (claimed(0, "t") if is_claimed else one)


def test_a_claim_is_released_only_by_its_holder():
    assert [release(claimed(0, "t"), at) for at in (NOW, BEFORE)] == [task(), claimed(0, "t")]
