"""What is merged, when, and in which order."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy._tasks import Landing
from wipgate.policy.landing import (
    CheckState,
    Merge,
    MergeMethod,
    MergeWhen,
    Reading,
    UpdateBranch,
    decide,
    note_refused,
    note_update,
)
from wipgate.policy.tasks import Inputs, Profile, hold, retry

from support import NOW
from support.landing import APPROVED, GREEN, Lander, with_one
from support.model_forge import ModelForge, passes
from support.records import BEFORE, ended, entered, job


def lands(lander):
    lander.run(steps=4)
    return not lander.in_flight


def test_the_merge_names_the_head_that_was_judged():
    lander = with_one(evolve(GREEN, merge_method=MergeMethod.SQUASH))
    assert lander.sync() == [("t", Merge(lander.forge.pulls["t"].head, lander.forge.base[0], MergeMethod.SQUASH))]


@pytest.mark.parametrize("settings", [None, evolve(GREEN, merge=MergeWhen.NEVER), evolve(GREEN, checks=None)])
def test_nothing_is_merged_or_updated_unless_asked_with_the_checks_written_out(settings):
    lander = with_one(settings)
    lander.forge.review("t", "colleague", "approved", NOW)
    lander.move_base({"other": "work"})
    assert lander.work() == []
    assert (lander.seen("t").status, lander.seen("t").detail[:18]) == ("ready_to_merge", "A person merges it")


def test_an_approval_outlasts_only_wipgates_own_merges_of_the_base():
    lander = with_one(APPROVED)
    lander.forge.review("t", "colleague", "approved", NOW)
    lander.develop_by_hand("t", {"more": "work"})
    assert not lands(lander)
    assert lander.seen("t").detail == "It has changed since it was approved."
    lander.forge.review("t", "colleague", "approved", lander.now)
    for number in "12":
        lander.move_base({"other": number})
        assert [type(each) for each in lander.work()] == [UpdateBranch]
    assert lands(lander)


@pytest.mark.parametrize(
    ("file", "is_guarded"),
    [
        (".github/workflows/ci.yml", True),
        (".github/actions/setup/action.yml", True),
        (".gitea/workflows/ci.yaml", True),
        (".forgejo/workflows/ci.yaml", True),
        (".woodpecker.yml", True),
        (".circleci/config.yml", True),
        ("CODEOWNERS", True),
        ("docs/CODEOWNERS", True),
        (".github/ISSUE_TEMPLATE/bug.md", False),
        ("docs/CODEOWNERS.md", False),
    ],
)
def test_a_change_to_the_ci_or_its_owners_needs_an_approval(file, is_guarded):
    lander = with_one(files={file: "work"})
    assert lands(lander) != is_guarded
    assert (file in (lander.seen("t").detail or "")) == is_guarded
    lander.forge.review("t", "colleague", "approved", lander.now)
    assert lands(lander)


def test_so_does_an_outsiders_issue():
    lander = with_one(landing=Landing(review_since=BEFORE, from_outsider=True))
    assert not lands(lander)
    lander.forge.review("t", "colleague", "approved", lander.now)
    assert lands(lander)


def with_profile(profile, phase, *roles):
    lander = with_one(inputs=Inputs(profile=profile), moves=(entered(phase),))
    jobs = tuple(ended(role, head=lander.forge.pulls["t"].head) for role in ("developer", *roles))
    lander.tasks["t"] = evolve(lander.tasks["t"], dispatches=jobs)
    return lander


def test_a_reviewer_must_have_passed_the_head_clean_merges_aside():
    assert not lands(with_profile(Profile.REVIEWED, "verify"))
    lander = with_profile(Profile.REVIEWED, "verify", "reviewer")
    lander.move_base({"other": "work"})
    assert lands(lander)
    lander = with_profile(Profile.REVIEWED, "verify", "reviewer")
    lander.develop_by_hand("t", {"more": "work"})
    assert not lands(lander)
    assert (lander.seen("t").status, lander.seen("t").detail[:27]) == ("awaiting_review", "Its reviewer has not passed")


@pytest.mark.parametrize("profile", [Profile.FULL, Profile.BOUNDED])
def test_a_task_with_its_own_release_is_never_merged(profile):
    lander = with_profile(profile, "merge", "reviewer", "tester", "release")
    assert not lands(lander)
    assert "its own release" in lander.seen("t").detail


@pytest.mark.parametrize("obstacle", ["fork", "held", "due", "running", "unpublished"])
def test_only_a_task_that_is_landing_is_merged(obstacle):
    lander = with_one()
    task, lander.forge.pulls["t"].fork = lander.tasks["t"], obstacle == "fork"
    lander.tasks["t"] = {
        "held": hold(task, reason="Wait", now=NOW).unwrap(),
        "due": retry(task, new_round=True, now=NOW).unwrap(),
        "running": evolve(task, dispatches=(job(),)),
        "unpublished": evolve(task, workspace=evolve(task.workspace, unpublished=True)),
    }.get(obstacle, task)
    assert lander.work() == []
    assert lander.seen("t").status == "ready_to_merge"


def in_line(*names):
    lander = Lander()
    for name in names:
        lander.open(name)
    lander.move_base({"other": "work"})
    return lander


def acting(lander):
    effects = lander.sync()
    for effect in effects:
        lander.do(*effect)
    return [name for name, _ in effects]


def test_one_request_is_tested_at_a_time_and_gives_way_after_an_hour():
    lander = in_line("slow", "next")
    assert acting(lander) == ["slow"]
    lander.wait(3599)
    assert (acting(lander), lander.seen("next").waits_for) == ([], "slow")
    lander.wait(1)
    assert acting(lander) == ["next"]


def test_one_that_fails_on_the_new_base_gives_way_at_once():
    lander = in_line("red", "next")
    lander.work()
    lander.forge.checks[lander.forge.pulls["red"].head]["tests"] = CheckState.FAILED
    assert acting(lander) == ["next"]


def test_one_that_is_tested_on_the_newest_base_goes_before_an_older_one():
    lander = in_line("old")
    lander.open("new")
    lander.forge.end_ci()
    assert acting(lander) == ["new"]


def test_two_that_are_each_green_never_break_the_base_together():
    lander = Lander()
    for name in ("left", "right"):
        lander.open(name, {name: name})
    lander.run()
    assert (lander.in_flight, lander.agent_runs) == ([], 1)
    assert all(passes(lander.forge.commits[each].files) for each in lander.forge.base)


def test_an_update_that_was_noted_and_never_pushed_is_made_again_and_counts_once():
    lander = in_line("t")
    for attempt in range(60):
        ((_, update),) = lander.sync()
        lander.tasks["t"] = note_update(lander.tasks["t"], update, f"lost-{attempt}", now=lander.now)
    assert len(lander.tasks["t"].landing.base_merges) <= 50
    assert lands(lander)


def test_after_five_updates_with_no_merge_it_is_stuck_until_a_retry():
    lander = in_line("t", "next")
    for number in range(5):
        assert acting(lander) == ["t"]
        lander.move_base({"other": number})
    assert (acting(lander), lander.seen("t").why_stuck(lander.now)) == (["next"], "base_moving")
    lander.tasks["t"] = retry(lander.tasks["t"], now=lander.now).unwrap()
    assert (lander.seen("t").stuck, lander.tasks["t"].round) == (None, 0)
    assert lands(lander)


def test_a_refusal_that_stays_is_stuck_and_tried_ever_more_seldom():
    lander = with_one()
    lander.forge.refuses, tried = True, []
    for minute in range(60):
        tried += [minute] * len(lander.work())
        assert lander.seen("t").stuck == ("merge_refused" if minute > 2 else None)
        lander.wait(61 if minute else 60)
    assert tried[:6] == [0, 1, 2, 4, 8, 16]
    assert tried[6:] == [31, 46]
    assert lander.seen("t").detail == "It is protected."
    lander.forge.refuses = False
    lander.tasks["t"] = retry(lander.tasks["t"], now=lander.now).unwrap()
    assert [type(each) for each in lander.work()] == [Merge]


def test_a_repository_with_no_task_has_no_plan():
    assert decide([], Reading(NOW, {}, {}), GREEN, now=NOW) == []


@pytest.mark.parametrize(
    ("settings", "seconds", "stuck"), [(GREEN, 119, None), (GREEN, 120, "merge_refused"), (None, 120, None)]
)
def test_three_refusals_in_two_minutes_make_it_stuck_only_while_wipgate_is_to_merge(settings, seconds, stuck):
    lander = with_one(settings)
    for at in (NOW, NOW, NOW + timedelta(seconds=seconds)):
        lander.tasks["t"] = note_refused(lander.tasks["t"], lander.forge.pulls["t"].head, "No.", now=at)
    lander.wait(seconds)
    lander.sync()
    assert lander.seen("t").stuck == stuck


def test_a_new_head_with_no_check_is_given_time_for_its_first():
    lander = with_one(None, forge=ModelForge(()))
    lander.sync()
    assert (lander.seen("t").status, lander.seen("t").detail) == ("checks_pending", "No check has reported yet.")
