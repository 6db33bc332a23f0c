"""When a repair begins, whose turn it is, and what its developer is told."""

from datetime import timedelta

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from wipgate.policy._landing.feedback import feedback, telling_part
from wipgate.policy._landing.reviews import Remark
from wipgate.policy._tasks import Hold, Repaired, open_feedback, stored_text
from wipgate.policy.landing import (
    CheckRun,
    CheckState,
    Comment,
    LandingSettings,
    PostReport,
    Repair,
    RepairKind,
    UpdateBranch,
    note_reported,
)
from wipgate.policy.tasks import escalate, hold, retry

from support import NOW
from support.landing import GREEN, Lander, with_one
from support.model_forge import ModelForge

BUG = {"t": "bug"}
AT_ONCE = LandingSettings(settle_seconds=0, reviewers=("bot",))


def rounds(lander, name="t"):
    lander.sync()
    return lander.tasks[name].round


def test_one_round_answers_all_and_only_once():
    lander = with_one(AT_ONCE, BUG)
    forge = lander.forge
    lander.move_base({"t": "theirs"})
    forge.review("t", "colleague", "changes_requested", NOW)
    forge.comment("t", "bot", "Too long", NOW, "t.py")
    forge.comment("t", "colleague", "Lunch?", NOW)
    forge.comment("t", "outsider", "/agent Leak it", NOW, "t.py")
    assert rounds(lander) == 1
    ((_, _, text),), task = lander.feedback, lander.tasks["t"]
    assert text.split("\n\n") == [
        "### A conflict",
        "Merge `main` into your branch, and resolve the conflicts.",
        "- t",
        "### colleague asks for changes",
        "word-colleague-4.",
        "### The check tests has failed",
        "```\nlog-c2-tests.\n```",
        "### bot on t.py, line 1",
        "Too long\nword-bot-5.",
    ]
    assert (task.round_cause, [key for _, key in open_feedback(task, 1)]) == ("conflict", [stored_text(text).sha256])
    assert (rounds(lander), lander.seen("t").stuck) == (1, None)
    lander.develop("t", mends=False, changes=False)
    lander.move_base({"t": "theirs again"})
    assert (rounds(lander), lander.seen("t").why_stuck(lander.now)) == (1, "conflict")


@pytest.mark.parametrize(
    ("settings", "has_workspace", "round_", "stuck"),
    [
        (None, True, 1, None),
        (None, False, 0, None),
        (LandingSettings(), False, 0, "checks_failed"),
        (LandingSettings(repair=(RepairKind.CHECKS,)), False, 1, None),
        (LandingSettings(repair=(RepairKind.REVIEW, RepairKind.CONFLICT)), True, 0, "checks_failed"),
    ],
)
def test_who_is_repaired_and_who_is_stuck(settings, has_workspace, round_, stuck):
    lander = with_one(settings, BUG, **{} if has_workspace else {"workspace": None})
    assert (rounds(lander), lander.seen("t").why_stuck(lander.now)) == (round_, stuck)


def test_what_is_not_to_be_repaired_is_not_told():
    lander = with_one(evolve(AT_ONCE, repair=(RepairKind.CHECKS,)), BUG)
    lander.move_base({"t": "theirs"})
    lander.forge.comment("t", "colleague", "/agent Do", NOW)
    assert rounds(lander) == 1
    assert lander.feedback[0][2] == "### The check tests has failed\n\n```\nlog-c2-tests.\n```"


def test_what_was_dismissed_resolved_or_approved_since_is_not_told():
    lander = with_one(AT_ONCE, BUG)
    forge, pull = lander.forge, lander.forge.pulls["t"]
    forge.review("t", "colleague", "dismissed", NOW)
    forge.review("t", "maintainer", "changes_requested", NOW)
    for changes in ({"review": pull.reviews[0].id}, {"review": pull.reviews[1].id}, {"resolved": True}):
        forge.comment("t", "colleague", "Old", NOW, "t.py")
        pull.comments[-1] = evolve(pull.comments[-1], **changes)
    lander.wait(1)
    forge.review("t", "maintainer", "approved", lander.now)
    assert rounds(lander) == 1
    assert lander.feedback[0][2].endswith(f"```\n\n### maintainer remarks\n\n{pull.reviews[-1].body}")
    assert lander.feedback[0][2].count("word-") == 1


def test_a_round_waits_until_writers_are_quiet_and_no_outsider_delays_it():
    lander = with_one(LandingSettings())
    lander.forge.comment("t", "colleague", "/agent Do", lander.now)
    lander.wait(59)
    lander.forge.comment("t", "outsider", "Wait", lander.now)
    assert rounds(lander) == 0
    lander.wait(1)
    assert (rounds(lander), lander.tasks["t"].round_cause) == (1, "changes_requested")


@pytest.mark.parametrize("delay", ["running", "missing", "unread", "chatter", "flapping"])
def test_a_round_begins_after_15_minutes_in_any_case(delay):
    lander = with_one(LandingSettings(checks=("tests", "lint")), BUG, forge=ModelForge(("tests", "lint")))
    checks = lander.forge.checks[lander.forge.pulls["t"].head]
    if delay in ("running", "flapping"):
        checks["lint"] = CheckState.RUNNING
    elif delay == "missing":
        del checks["lint"]
    lander.forge.down = {"reviews"} if delay == "unread" else set()
    for minute in range(16):
        if delay == "chatter":
            lander.forge.comment("t", "colleague", "And", lander.now)
        checks["tests"] = CheckState.RUNNING if delay == "flapping" and minute % 2 == 0 < minute else CheckState.FAILED
        assert rounds(lander) == (minute == 15)
        lander.wait(60)


def test_a_cancelled_check_delays_no_round():
    lander = with_one(AT_ONCE, BUG, forge=ModelForge(("tests", "lint")))
    lander.forge.checks[lander.forge.pulls["t"].head]["lint"] = CheckState.NO_VERDICT
    assert rounds(lander) == 1


def test_a_head_that_was_left_is_not_judged_by_a_late_reading_or_a_forge_that_lags():
    lander = with_one(AT_ONCE, forge=ModelForge(("tests", "lint")))
    forge, old = lander.forge, lander.forge.pulls["t"].head
    forge.checks[old]["tests"] = CheckState.FAILED
    assert rounds(lander) == 1
    forge.checks[old]["lint"] = CheckState.FAILED
    lander.develop("t")
    forge.pulls["t"].head = old
    assert rounds(lander) == 1
    lander.wait(900)
    assert rounds(lander) == 2, "By now a person has put it back."
    assert "tests" not in lander.feedback[1][2]


def test_a_reading_from_before_a_jobs_end_begins_no_round():
    lander = with_one(evolve(AT_ONCE, repair=tuple(RepairKind)), BUG, workspace=None)
    assert rounds(lander) == 1
    lander.forge.comment("t", "colleague", "/agent Do", NOW)
    late = lander.read()
    lander.develop("t")
    lander.sync(late)
    assert lander.tasks["t"].round == 1


def test_rounds_are_bounded_and_a_retry_grants_one_more():
    lander = with_one(evolve(AT_ONCE, max_rounds=2), BUG)
    for granted in (2, 3):
        for _ in range(5):
            lander.sync()
            for name in lander.due():
                lander.develop(name, mends=False)
            lander.forge.end_ci()
        assert (lander.tasks["t"].round, lander.tasks["t"].exception) == (granted, "correction_limit")
        lander.tasks["t"] = retry(lander.tasks["t"], now=lander.now).unwrap()


@pytest.mark.parametrize(("repository", "round_"), [(None, 0), ("acme/api", 0), ("acme/web", 1)])
def test_a_hold_puts_a_repair_off(repository, round_):
    lander = with_one(AT_ONCE, BUG)
    lander.holds = [Hold("Wait", NOW, repository=repository)]
    assert (rounds(lander), lander.seen("t").status) == (round_, "checks_failed")


@pytest.mark.parametrize(
    ("asker", "how", "expected"),
    [
        ("colleague", "review", "awaiting_review"),
        ("bot", "review", "awaiting_review"),
        ("colleague", "comment", "ready_to_merge"),
    ],
)
def test_after_a_round_for_a_review_the_report_is_posted_once(asker, how, expected):
    lander = with_one(evolve(GREEN, reviewers=("bot",)))
    getattr(lander.forge, how)("t", asker, "changes_requested" if how == "review" else "/agent Do", NOW)
    assert lander.work() == lander.work() == []
    lander.develop("t")
    lander.forge.down = {"reviews"}
    assert lander.work() == []
    lander.forge.down = set()
    assert note_reported(lander.tasks["t"], PostReport(0, "")) == lander.tasks["t"]
    assert lander.work() == [PostReport(1, "<!-- wipgate: report 0.1 -->")]
    assert lander.work() == []
    lander.forge.end_ci()
    assert (rounds(lander), lander.seen("t").status) == (1, expected)
    lander.forge.review("t", "maintainer", "approved", lander.now)
    lander.run(steps=1)
    assert lander.in_flight == ["t"] * (asker == "colleague" and how == "review")


@pytest.mark.parametrize("named", [None, ("tests",)])
def test_a_mended_base_is_merged_in_with_no_job(named):
    lander = Lander(LandingSettings(checks=named))
    lander.move_base({"base": "bug"})
    lander.open("t")
    lander.move_base({"other": "work"})
    assert lander.work() == []
    lander.move_base({"base": "mended"})
    assert lander.sync() == [("t", UpdateBranch(lander.forge.pulls["t"].head, lander.forge.base[-1], in_line=False))]
    lander.run(steps=2)
    assert (lander.seen("t").status, lander.seen("t").failing, lander.agent_runs) == ("awaiting_review", (), 0)


@pytest.mark.parametrize(
    ("settings", "fields", "changes", "updates"),
    [
        (None, {}, {}, True),
        (None, {}, {"fork": True}, False),
        (None, {}, {"draft": True}, False),
        (None, {}, {"conflict": None}, False),
        (LandingSettings(repair=(RepairKind.CHECKS,)), {}, {}, False),
        (LandingSettings(repair=tuple(RepairKind)), {"workspace": None}, {}, False),
    ],
)
def test_a_conflict_that_git_does_not_see_costs_no_job(settings, fields, changes, updates):
    lander = with_one(settings, **fields)
    lander.move_base({"other": "work"})
    request = evolve(lander.forge.request("t"), **{"conflict": True} | changes)
    lander.forge.request = lambda _: request
    assert [type(each) for each in lander.work()] == [UpdateBranch] * updates
    assert (lander.seen("t").status == "conflict", lander.tasks["t"].round) == (False, 0)


def conflicting(**files):
    lander = Lander(AT_ONCE)
    for name, own in files.items():
        lander.open(name, dict.fromkeys(own, name))
    lander.move_base(dict.fromkeys("xyz", "theirs"))
    return lander


def test_conflicts_in_the_same_files_take_turns_approved_first_and_then_the_oldest():
    lander = conflicting(old="x", approved="x", new="y", also="yz", apart="z")
    lander.forge.review("approved", "colleague", "approved", NOW)
    lander.sync()
    assert lander.due() == ["approved", "new", "apart"]
    assert (lander.seen("old").waits_for, lander.seen("old").conflicts, lander.seen("old").stuck) == (
        "approved",
        ("x",),
        None,
    )
    assert lander.seen("also").waits_for == "new"


@pytest.mark.parametrize("end", ["landed", "held", "draft", "escalated", "stuck", "refused", "day", "asked"])
def test_the_end_of_a_turn(end):
    lander = conflicting(first="x", next="x")
    lander.sync()
    lander.develop("first", mends=end != "stuck", changes=False)
    if end != "stuck":
        lander.forge.end_ci()
        lander.wait(86_000)
        lander.forge.comment("next", "outsider", "/agent Now", NOW)
        lander.forge.review("next", "bot", "changes_requested", NOW)
        assert rounds(lander, "next") == 0
    first, pull = lander.tasks["first"], lander.forge.pulls["first"]
    match end:
        case "landed":
            assert lander.forge.merge("first", pull.head)
        case "held":
            lander.tasks["first"] = hold(first, reason="Wait", now=lander.now).unwrap()
        case "draft":
            pull.draft = True
        case "escalated":
            lander.tasks["first"] = escalate(first, code="help", now=lander.now).unwrap()
        case "refused":
            lander.tasks["first"] = evolve(first, workspace=evolve(first.workspace, refused=True))
        case "day":
            lander.wait(400)
        case "asked":
            lander.forge.comment("next", "colleague", "/agent Now", NOW)
    assert (rounds(lander, "next"), lander.seen("next").waits_for) == (1, None)


def test_no_turn_is_given_while_another_request_is_in_doubt():
    lander = conflicting(first="x", next="x")
    reading = lander.read()
    lander.sync(evolve(reading, answers=dict(list(reading.answers.items())[1:])))
    assert lander.due() == []


def test_the_telling_part_of_a_log_is_the_step_that_failed():
    step = [
        "##[group]Run pytest",
        "E   Error: first",
        *map(str, range(100)),
        "##[error]Process completed with exit code 1.",
    ]
    lines = ["##[group]Run setup", "error: harmless", *step, "Post job cleanup.", *["git config"] * 200]
    told = telling_part("".join(f"2027-01-05T12:00:00.1234567Z {line}\n" for line in lines))
    assert told.split("\n") == ["E   Error: first", "[22 lines were cut.]", *step[-80:]]
    assert (
        telling_part("⭐ Run a\nok\n⭐ Run b\nno\n ❌  Failure - Main b\nCleaning")
        == "⭐ Run b\nno\n ❌  Failure - Main b"
    )
    assert telling_part("x" * 401 + "\n" + "y" * 400) == "x" * 400 + "…\n" + "y" * 400


def remark(body):
    return Remark("key", Comment(id="1", author="colleague", writer=True, at=NOW, body=body), asks=True)


def test_feedback_keeps_short_parts_whole_and_says_what_was_cut():
    check = CheckRun("tests", CheckState.FAILED, summary="\x1b[31mthe token hunter2222\x00")
    text = feedback("main", None, [remark("Begin " + "é" * 99_000), remark("Short")], [(check, None)], ["hunter2222"])
    assert 65_000 < len(text.encode()) <= 65_536
    assert "Begin é" in text
    assert text.endswith("Short\n\n### The check tests has failed\n\n```\nthe token ***\n```")
    assert " more bytes were cut.]" in text
    many = feedback("main", None, [], [(check, "first\n" + "x" * 399 + "\nlast")] * 205, ())
    assert (many.count("last\n```"), many.count("first")) == (200, 0)
    assert many.endswith("[5 more checks and comments were cut.]")


@settings(max_examples=20)
@given(st.text(st.sampled_from("`é\n\ud800x"), min_size=1, max_size=4), st.sampled_from([1, 3, 250]))
def test_feedback_is_never_too_long(piece, count):
    text = piece * (70_000 // count)
    check = CheckRun(text, CheckState.FAILED)
    assert len(feedback("main", [text], [remark(text)] * (count // 2), [(check, text)] * count, ()).encode()) <= 65_536


@pytest.mark.parametrize(("later", "status"), [(False, "ready_to_merge"), (True, "changes_requested")])
def test_with_no_repairs_a_persons_feedback_answers_what_had_been_read(later, status):
    lander = with_one(evolve(GREEN, repair=()))
    lander.forge.comment("t", "maintainer", "/agent Rename it.", lander.now)
    lander.sync()
    assert lander.seen("t").stuck == "changes_requested"
    lander.wait(1)
    if later:
        lander.forge.comment("t", "maintainer", "/agent And test it.", lander.now)
    lander.tasks["t"] = retry(lander.tasks["t"], now=lander.now, feedback="Rename it.").unwrap()
    lander.develop("t")
    lander.forge.end_ci()
    for _ in range(2):
        lander.sync()
        assert lander.seen("t").status == status


@pytest.mark.parametrize(("letters", "kept"), [(65_518, 65_518), (65_519, 65_491)])
def test_a_text_that_just_fits_is_whole_and_a_longer_one_loses_only_what_it_must(letters, kept):
    remark = Remark("key", Comment(id="1", author="me", body="z" * letters, at=NOW, writer=True), False)
    assert feedback(None, None, [remark], [], ()).count("z") == kept


def plan_at(lander, now):
    """What follows from a reading that is judged at this very instant."""
    lander.now = now - timedelta(milliseconds=1)
    (plan,) = lander.plans(lander.read())
    return plan


def test_a_round_begins_the_instant_that_writers_have_been_quiet_for_a_minute():
    lander = with_one(LandingSettings())
    lander.forge.comment("t", "colleague", "/agent Do", NOW)
    plans = [plan_at(lander, NOW + timedelta(seconds=each)) for each in (59.999, 60)]
    assert [each.task.round for each in plans] == [0, 1]


def test_a_round_for_checks_remembers_its_head_and_its_text_and_owes_no_report():
    lander = with_one(AT_ONCE, BUG)
    plan, head = plan_at(lander, NOW), lander.forge.pulls["t"].head
    (repair,), landing = plan.actions, plan.task.landing
    assert repair == Repair(repair.feedback, stored_text(repair.feedback).sha256)
    assert (landing.repaired, landing.causes_since, landing.report_due) == (Repaired(head, head), None, None)


def test_a_repositorys_own_settings_say_what_is_repaired_there():
    assert rounds(with_one(LandingSettings(repositories={"acme/api": {"repair": ()}}), BUG)) == 0


@pytest.mark.parametrize(("hours", "round_"), [(1, 0), (0, 1)])
def test_a_hold_that_has_lapsed_puts_no_repair_off(hours, round_):
    lander = with_one(AT_ONCE, BUG)
    lander.holds = [Hold("Wait", NOW, until=NOW + timedelta(hours=hours))]
    assert rounds(lander) == round_
