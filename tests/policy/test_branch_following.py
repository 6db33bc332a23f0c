"""On plain git a branch stands for the request, and the commits say what became of it."""

import pytest
from attrs import evolve

from wipgate.policy._landing import Request, branch_request
from wipgate.policy._sync import Finding, Found, follow_up, watch
from wipgate.policy._sync.branches import BranchHead, bases_of, match_branch, own_heads, why_not_followed
from wipgate.policy._tasks import Landing, Workspace, why_nothing_to_land
from wipgate.policy.tasks import Inputs, Link

from support import NOW
from support.records import BEFORE, QUEUED, ended, job, task, tick

DONE, AT_WORK = task(ended(), link=Link("fix")), task(job(attendance=QUEUED), link=Link("fix"))
SEEN = evolve(DONE, landing=Landing(branch="fix", head="seen"))
WORKSPACE = Workspace(host="here", path="/t", base="trunk", published="pushed")
MERGED, NONE = Finding(Found.MERGED), Finding(Found.NONE)
LONG_AGO = BEFORE.replace(year=2000)


def test_a_task_may_land_on_a_trunk_or_on_its_own_base():
    assert bases_of(DONE, ["main"]) == {"main"}
    assert bases_of(task(inputs=Inputs(base="release"), workspace=WORKSPACE), ["main"]) == {"main", "release", "trunk"}


@pytest.mark.parametrize(
    ("link", "bases", "why"),
    [
        (Link("fix"), ["main"], None),
        (None, ["main"], "Plain git has no pull requests. Link the task to its branch."),
        (Link(pull_request=7), ["main"], "Plain git has no pull requests. Link the task to its branch."),
        (Link("fix"), [], "Its repository has no default branch. Push one and point HEAD at it, or name a base."),
        (Link("main"), ["main"], "Its branch is a base. Link the task to one of its own."),
    ],
)
def test_a_task_is_followed_only_on_a_branch_of_its_own(link, bases, why):
    assert why_not_followed(task(link=link), bases) == why


@pytest.mark.parametrize(
    ("fields", "heads"),
    [
        ({}, {"seen"}),
        ({"accepted": "newer", "unpublished": True}, {"seen"}),
        ({"accepted": "pushed"}, {"seen", "pushed"}),
        ({"requested": True, "unpublished": True}, {"seen", "pushed"}),
    ],
)
def test_a_published_head_is_the_tasks_own_once_its_work_is_in_it(fields, heads):
    assert own_heads(evolve(SEEN, workspace=evolve(WORKSPACE, **fields))) == heads


def test_a_head_of_the_branch_that_it_had_before_is_not_its_own():
    assert own_heads(evolve(SEEN, link=Link("other"))) == set()


@pytest.mark.parametrize(
    ("one", "tip", "earlier", "finding"),
    [
        (DONE, None, [], NONE),
        (DONE, BranchHead("tip", NOW, False), [], Finding(Found.OPEN, head="tip")),
        (AT_WORK, BranchHead("tip", NOW, False), [], Finding(Found.DRAFT, head="tip")),
        (SEEN, BranchHead("seen", LONG_AGO, True, True), [], MERGED),
        (SEEN, None, [BranchHead("seen", NOW, True)], MERGED),
        (SEEN, None, [BranchHead("seen", NOW, False)], Finding(Found.DELETED, head="seen")),
    ],
)
def test_a_branch_is_open_until_a_base_has_its_work(one, tip, earlier, finding):
    assert match_branch(one, tip, earlier, NOW) == finding


@pytest.mark.parametrize(
    ("one", "committed_at", "finding"),
    [(DONE, BEFORE, MERGED), (DONE, LONG_AGO, NONE), (DONE, None, NONE), (AT_WORK, NOW, NONE)],
)
def test_a_squashed_head_that_was_never_seen_must_be_of_the_tasks_time_and_its_work_finished(
    one, committed_at, finding
):
    assert match_branch(one, BranchHead("tip", committed_at, True), [], NOW) == finding


@pytest.mark.parametrize(
    ("merges", "finding"),
    [
        ((), NONE),
        (("Merge branch 'fix'",), MERGED),
        (("Merge branches 'fix', 'a' and 'b' into main",), MERGED),
        (("Merge remote-tracking branch 'origin/fix' into main",), MERGED),
        (("Merge branch 'hotfix'",), NONE),
        (("Merge branch 'main' into fix",), NONE),
        (("Merge branch 'main' of host:acme/fix into other",), NONE),
    ],
)
def test_one_that_a_base_contains_must_also_be_named_by_its_merge(merges, finding):
    assert match_branch(DONE, BranchHead("tip", NOW, True, True, merges), [], NOW) == finding


def followed(before, finding, now=NOW):
    return follow_up(before, watch(before, now), finding, now=now)[0]


def test_a_deleted_branch_needs_a_person_until_it_is_pushed_again():
    seen = followed(DONE, Finding(Found.OPEN, head="tip"), tick(-1))
    deleted = followed(seen, Finding(Found.DELETED, head="tip"))
    assert (seen.landing.branch, seen.landing.head, why_nothing_to_land(deleted)) == ("fix", "tip", "branch_deleted")
    assert followed(deleted, Finding(Found.DELETED, head="tip"), tick(1)) == deleted
    assert followed(deleted, Finding(Found.OPEN, head="tip")).landing == seen.landing


def test_a_job_that_is_at_work_may_yet_push_a_deleted_branch_again():
    assert why_nothing_to_land(followed(AT_WORK, Finding(Found.DELETED, head="tip"))) is None


@pytest.mark.parametrize(
    ("found", "review_since", "draft"),
    [(Found.OPEN, None, False), (Found.DRAFT, None, True), (Found.DRAFT, NOW, False)],
)
def test_a_branch_that_was_offered_for_a_merge_is_never_a_draft_again(found, review_since, draft):
    request = branch_request(task(landing=Landing(review_since=review_since)), Finding(found, head="tip"), "main")
    assert request == Request(number=None, head="tip", base="main", draft=draft, checks=(), reviews=(), comments=())
