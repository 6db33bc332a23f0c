"""What stands between a request and its merge, and whose words count."""

import pytest
from attrs import evolve

from wipgate.policy import from_wire, to_wire
from wipgate.policy._landing import is_only_reread, is_own, marker
from wipgate.policy._status import recap_of
from wipgate.policy._sync import Finding, Found, follow_up, watch
from wipgate.policy.landing import (
    CheckRun,
    CheckState,
    Compare,
    LandingSettings,
    ReadChecks,
    Reading,
    ReadLog,
    Request,
    Unreadable,
    decide,
)
from wipgate.policy.tasks import Task

from support import NOW
from support.landing import APPROVED, GREEN, Lander, published, with_one
from support.model_forge import ModelForge

FAILED, RUNNING, NO_VERDICT, PASSED = CheckState
WATCHING = LandingSettings(repair=(), reviewers=("Bot",))


def status(lander):
    lander.sync()
    return lander.seen("t").status


def test_the_first_status_that_applies_is_given():
    lander = Lander(
        evolve(APPROVED, repair=(), checks=("tests", "lint", "docs")), ModelForge(("tests", "lint", "docs"))
    )
    forge = lander.forge
    lander.open("t", {"a": "ours"})
    pull, checks = forge.pulls["t"], forge.checks[forge.pulls["t"].head]
    forge.push_base(forge.change(forge.base[0], {"a": "theirs"}))
    forge.review("t", "colleague", "changes_requested", NOW)
    pull.draft, forge.checks[forge.base[0]]["lint"] = True, FAILED
    checks.update(tests=FAILED, lint=FAILED)
    mendings = {
        "draft": lambda: setattr(pull, "draft", False),
        "conflict": forge.base.pop,
        "changes_requested": lambda: forge.dismiss("t", "colleague"),
        "checks_failed": lambda: (checks.update(tests=PASSED), forge.down.add("reviews")),
        "base_failing": lambda: checks.update(lint=PASSED),
        "unknown": forge.down.clear,
        "checks_pending": forge.end_ci,
        "awaiting_review": lambda: forge.review("t", "colleague", "approved", lander.now),
    }
    for expected, mend in mendings.items():
        assert status(lander) == expected
        mend()
    assert status(lander) == "ready_to_merge"


@pytest.mark.parametrize(
    ("named", "on_head", "on_base", "expected"),
    [
        (None, FAILED, PASSED, "checks_failed"),
        (None, FAILED, NO_VERDICT, "checks_failed"),
        (None, FAILED, None, "checks_failed"),
        (None, FAILED, RUNNING, "checks_pending"),
        (None, FAILED, FAILED, "awaiting_review"),
        (None, NO_VERDICT, PASSED, "checks_pending"),
        (None, RUNNING, PASSED, "checks_pending"),
        (("tests",), FAILED, FAILED, "base_failing"),
        (("tests",), PASSED, FAILED, "awaiting_review"),
        (("tests",), None, PASSED, "checks_pending"),
        (("other",), FAILED, PASSED, "checks_pending"),
        ((), FAILED, PASSED, "awaiting_review"),
        ((), None, PASSED, "awaiting_review"),
    ],
)
def test_a_check_is_judged_beside_the_base_that_the_head_contains(named, on_head, on_base, expected):
    lander = with_one(evolve(WATCHING, checks=named))
    forge = lander.forge
    for commit, state in ((forge.pulls["t"].head, on_head), (forge.base[0], on_base)):
        forge.checks[commit] = {"tests": state} if state else {}
    forge.push_base(forge.change(forge.base[0], {"later": "bug"}))
    forge.end_ci(forge.base[-1])
    assert status(lander) == expected
    assert lander.seen("t").failing == ("tests",) * (on_head is FAILED)


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_checks_with_one_name_the_worse_counts_also_on_the_base(order):
    lander = with_one(evolve(GREEN, repair=()))
    reading, twins = lander.read(), (CheckRun("tests", FAILED), CheckRun("tests", PASSED))[::order]
    requests = {"t": evolve(reading.requests["t"], checks=twins)}
    lander.sync(Reading(reading.at, requests, reading.answers | {ReadChecks(lander.forge.base[0]): twins}))
    assert lander.seen("t").status == "base_failing"


def test_no_check_in_15_minutes_means_no_ci_and_each_head_has_its_own():
    lander = with_one(WATCHING, forge=ModelForge(()))
    assert status(lander) == "checks_pending"
    lander.wait(899)
    assert status(lander) == "checks_pending"
    lander.wait(1)
    assert status(lander) == "awaiting_review"
    lander.develop_by_hand("t", {"more": "work"})
    assert status(lander) == "checks_pending"


@pytest.mark.parametrize(
    ("named", "reported", "detail"),
    [
        (("tets",), ("tests", "lint"), "These checks have not reported: tets. These have: lint, tests."),
        (("tests",), (), "These checks have not reported: tests. These have: none."),
        (None, ("tests", "lint"), "These checks have no verdict yet: lint, tests."),
        (None, (), "No check has reported yet."),
    ],
)
def test_a_wait_for_checks_names_them(named, reported, detail):
    lander = Lander(LandingSettings(checks=named), ModelForge(reported))
    lander.open("t")
    assert (status(lander), lander.seen("t").detail) == ("checks_pending", detail)


def test_plain_git_has_no_checks_to_wait_for():
    branch = Request(number=None, head="head", conflict=False, checks=(), reviews=(), comments=())
    (plan,) = decide([published()], Reading(NOW, {"t": branch}, {}), None, now=NOW)
    assert plan.task.landing.seen.status == "awaiting_review"
    assert plan.task.landing.seen.detail == "Plain git has no approvals: merge it yourself."


@pytest.mark.parametrize(
    ("reviews", "expected"),
    [
        ("colleague approved", "ready_to_merge"),
        ("outsider approved", "awaiting_review"),
        ("bot approved", "awaiting_review"),
        ("bot changes_requested", "changes_requested"),
        ("colleague approved, outsider changes_requested", "ready_to_merge"),
        ("colleague changes_requested, colleague commented", "changes_requested"),
        ("colleague changes_requested, maintainer approved", "changes_requested"),
        ("colleague changes_requested, colleague approved", "ready_to_merge"),
        ("colleague approved, colleague commented", "ready_to_merge"),
        ("colleague approved, colleague dismissed", "awaiting_review"),
    ],
)
def test_each_writers_latest_verdict_counts(reviews, expected):
    lander = with_one(WATCHING)
    for each in reviews.split(", "):
        lander.wait(1)
        lander.forge.review("t", *each.split(), lander.now)
    lander.forge.pulls["t"].reviews.reverse()
    assert status(lander) == expected


def test_a_named_bot_approves_nothing_though_it_may_push():
    lander = with_one(evolve(WATCHING, reviewers=("colleague",)))
    lander.forge.review("t", "colleague", "approved", NOW)
    assert status(lander) == "awaiting_review"


@pytest.mark.parametrize(
    ("author", "text", "asks"),
    [
        ("maintainer", "/agent Rename it", True),
        ("maintainer", " /Agent: rename it", True),
        ("maintainer", f"/agent No.\n> {marker('report')}", True),
        ("maintainer", "/agents are here", False),
        ("maintainer", "/agent/main.py is wrong", False),
        ("maintainer", "Say /agent", False),
        ("maintainer", f"/agent Done\n{marker('report')}", False),
        ("bot", "/agent Rename it", False),
        ("outsider", "/agent Rename it", False),
    ],
)
def test_a_writer_speaks_to_the_agent(author, text, asks):
    lander = with_one(WATCHING)
    lander.forge.comment("t", author, text, NOW)
    assert status(lander) == ("changes_requested" if asks else "awaiting_review")
    assert is_own(text) == ("Done" in text)


def test_so_does_the_text_of_a_review_with_no_verdict():
    lander = with_one(WATCHING)
    lander.forge.review("t", "colleague", "commented", NOW)
    reviews = lander.forge.pulls["t"].reviews
    reviews[0] = evolve(reviews[0], body="/agent See my comments")
    assert status(lander) == "changes_requested"


@pytest.mark.parametrize("part", ["all", "checks", "reviews", "git"])
def test_what_cannot_be_read_is_unknown_and_says_why(part):
    lander = with_one()
    lander.forge.down = {part}
    assert lander.work() == []
    assert (lander.seen("t").status, bool(lander.seen("t").detail)) == ("unknown", True)


def test_checks_that_cannot_be_read_do_not_matter_where_none_counts():
    lander = with_one(evolve(GREEN, checks=()))
    lander.forge.down = {"checks"}
    assert status(lander) == "ready_to_merge"


@pytest.mark.parametrize("question", [Compare, ReadChecks])
def test_a_failure_is_not_the_heads_own_until_the_base_is_known(question):
    lander = with_one(LandingSettings(), {"t": "bug"})
    reading = lander.read()
    lacking = {each: Unreadable("No.") for each in reading.answers if isinstance(each, question)}
    lander.sync(evolve(reading, answers=reading.answers | lacking))
    seen = lander.seen("t")
    assert (seen.status, seen.detail, seen.failing, lander.feedback) == ("unknown", "No.", ("tests",), [])


@pytest.mark.parametrize(("has_workspace", "expected"), [(True, "unknown"), (False, "conflict")])
def test_without_git_the_forges_word_on_a_conflict_is_enough_only_with_no_workspace(has_workspace, expected):
    lander = with_one(None, **{} if has_workspace else {"workspace": None})
    lander.move_base({"t": "theirs"})
    lander.forge.down = {"git"}
    assert status(lander) == expected


def test_the_rule_asks_only_for_what_it_needs_and_changes_nothing_until_it_knows():
    lander = with_one(None)
    assert lander.read().answers == {}
    lander.develop_by_hand("t", {"t": "bug"})
    lander.forge.end_ci()
    reading = lander.read()
    assert [type(each) for each in reading.answers] == [Compare, ReadChecks, ReadLog]
    for known in range(3):
        (plan,) = lander.plans(evolve(reading, answers=dict(list(reading.answers.items())[:known])))
        assert (plan.task, plan.actions, plan.questions) == (lander.tasks["t"], (), (list(reading.answers)[known],))


def test_a_wait_is_stuck_after_two_hours_however_it_flaps_until_it_clears():
    lander = Lander(None)
    lander.open("t")
    for down in (set(), {"all"}, {"checks"}, set()):
        lander.forge.down = down
        lander.sync()
        assert lander.seen("t").why_stuck(lander.now) is None
        assert (lander.seen("t").head, lander.seen("t").url) == (
            lander.forge.pulls["t"].head,
            "https://forge.invalid/pulls/1",
        )
        lander.wait(1800)
    assert lander.seen("t").why_stuck(lander.now) == "checks_pending"
    lander.forge.end_ci()
    lander.sync()
    assert lander.seen("t").since == lander.now
    lander.wait(90_000)
    assert lander.seen("t").why_stuck(lander.now) is None


def test_a_late_reading_changes_nothing_and_a_repeated_one_only_its_time():
    lander = Lander(None)
    lander.open("t")
    late = lander.read()
    lander.forge.end_ci()
    lander.sync()
    before = lander.tasks["t"]
    lander.sync(late)
    assert lander.tasks["t"] == before
    lander.sync()
    assert lander.tasks["t"] != before
    assert is_only_reread(before, lander.tasks["t"])
    lander.forge.pulls["t"].draft = True
    lander.sync()
    assert not is_only_reread(before, lander.tasks["t"])
    assert not is_only_reread(published(), before)


def test_a_clock_that_has_stepped_back_stops_nothing():
    lander = with_one(None)
    lander.sync()
    lander.wait(-3600)
    lander.forge.pulls["t"].draft = True
    assert status(lander) == "draft"


def test_a_repository_has_its_own_settings():
    lander = with_one(LandingSettings(repositories={"acme/api": {"checks": ("other",)}, "acme/web": {"checks": ()}}))
    assert status(lander) == "checks_pending"


def test_all_that_is_remembered_can_be_stored():
    lander = with_one(files={"t": "ours"})
    lander.open("u")
    lander.move_base({"t": "theirs"})
    lander.forge.refuses = True
    lander.run(steps=5)
    for task in lander.tasks.values():
        assert task.landing.refusal
        assert from_wire(to_wire(task), Task).unwrap() == task
    assert decide([], Reading(NOW, {}, {}), GREEN, now=NOW) == []


@pytest.mark.parametrize("found", Found)
def test_a_request_that_is_no_longer_open_is_no_longer_shown(found):
    lander = with_one(None)
    lander.sync()
    task = lander.tasks["t"]
    after, _ = follow_up(task, watch(task, NOW), Finding(found), now=NOW)
    assert (after.landing.seen is not None) == (found in ("open", "draft", "unreadable", "outdated"))


@pytest.mark.parametrize(("merged", "url"), [(7, "page"), (8, None)])
def test_the_recap_links_the_request_that_was_merged_if_that_one_was_read(merged, url):
    lander = with_one(None)
    lander.sync()
    task = lander.tasks["t"]
    task = evolve(task, landing=evolve(task.landing, seen=evolve(task.landing.seen, pull_request=7, url="page")))
    after, _ = follow_up(task, watch(task, NOW), Finding(Found.MERGED, (merged,)), now=NOW)
    at = after.closures[-1].at
    assert [each.url for each in recap_of([after], [], [], at, at).merged] == [url]


def test_the_checks_and_the_verdicts_that_count_are_kept_and_an_outage_is_not_none_of_them():
    lander = Lander(evolve(APPROVED, repair=()), ModelForge(("tests", "lint")))
    forge = lander.forge
    lander.open("t")
    forge.checks[forge.pulls["t"].head].update(tests=PASSED, lint=RUNNING)
    forge.review("t", "colleague", "approved", NOW)
    forge.review("t", "stranger", "changes_requested", NOW)
    lander.sync()
    seen = from_wire(to_wire(lander.tasks["t"]), Task).unwrap().landing.seen
    assert (seen.checks, seen.reviews) == ({"lint": "running", "tests": "passed"}, {"colleague": "approved"})
    forge.down.update({"checks", "reviews"})
    lander.sync()
    assert (lander.seen("t").checks, lander.seen("t").reviews) == (None, None)
