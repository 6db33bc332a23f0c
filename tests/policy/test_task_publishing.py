"""What a task's record asks to have done with its workspace, and how each thing done is recorded."""

from datetime import timedelta

import pytest
from attrs import evolve
from returns.result import Success

from wipgate.policy._landing import claim_request, opens_request
from wipgate.policy._tasks import (
    Effect,
    FromIssue,
    KeptWork,
    Place,
    begin_work,
    check_own_branch,
    due,
    has_branch,
    in_life,
    is_due_on,
    is_elsewhere,
    last_report,
    left_on,
    link,
    may_be_done,
    note_conflict,
    note_copied,
    note_kept,
    note_problem,
    note_pushed,
    note_removed,
    note_requested,
    take_branch,
    unpublished,
    working_branch,
)
from wipgate.policy.tasks import Inputs, Link, Profile, admit, retry

from support import NOW
from support.publishing import ACCEPTED, AT_WORK, PUSHED, REFUSAL, REQUESTED, having
from support.records import BEFORE, MERGED, QUEUED, ended, entered, file, job, refused, task

HERE, THERE = Place("here", "/root/t"), Place("there", "/root/t")
REVIEWED = Inputs(profile=Profile.REVIEWED)
NEW = task()


@pytest.mark.parametrize(
    ("before", "here", "there"),
    [
        (NEW, None, None),
        (AT_WORK, None, None),
        (ACCEPTED, Effect.PUSH, None),
        (PUSHED, Effect.REQUEST, Effect.REQUEST),
        (REQUESTED, None, None),
    ],
)
def test_only_the_host_with_the_work_pushes_it_and_any_host_opens_the_request(before, here, there):
    assert [due(before, 0, place) for place in (HERE, THERE, None)] == [here, there, here]
    assert [is_due_on(before, host) for host in ("here", "there")] == [bool(here), bool(there)]


@pytest.mark.parametrize(
    ("review", "effect"),
    [([], None), ([job("reviewer")], None), ([ended("reviewer", "blocking")], None), ([ended("reviewer")], "request")],
)
def test_a_request_waits_for_the_reviewers_pass(review, effect):
    assert unpublished(task(ended(), *review, inputs=REVIEWED, workspace=PUSHED.workspace)) == effect


def test_after_a_refusal_only_retry_makes_the_push_due_again():
    stopped = note_problem(ACCEPTED, Effect.PUSH, "It is protected.", refused=True)
    assert stopped == having(ACCEPTED, **REFUSAL)
    assert (due(stopped, 0, HERE), unpublished(stopped)) == (None, Effect.PUSH)
    assert retry(stopped, now=NOW) == Success(ACCEPTED)


def test_a_problem_is_kept_short_and_only_while_its_effect_is_lacking():
    assert note_problem(ACCEPTED, Effect.PUSH, "x" * 2001, refused=False) == having(ACCEPTED, problem="x" * 2000)
    assert note_problem(PUSHED, Effect.PUSH, "Too late.", refused=True) == PUSHED


def test_a_closed_tasks_workspace_is_removed_once_no_job_runs_in_it():
    closed = evolve(ACCEPTED, closures=MERGED)
    assert (unpublished(closed), due(closed, 0, HERE)) == (None, Effect.REMOVE)
    assert due(evolve(closed, dispatches=(job(attendance=QUEUED),)), 0, HERE) is None


def test_each_life_has_a_workspace_of_its_own():
    reopened = evolve(ACCEPTED, earlier=(PUSHED, PUSHED))
    assert [due(reopened, life, HERE) for life in range(3)] == [Effect.REMOVE, Effect.REMOVE, Effect.PUSH]
    assert in_life(reopened, 1, lambda life: having(life, path=None)) == evolve(
        ACCEPTED, earlier=(PUSHED, having(PUSHED, path=None))
    )
    assert in_life(reopened, 2, lambda life: having(life, path=None)) == having(reopened, path=None)


def test_a_developer_begins_on_its_branch_and_what_was_accepted_waits_for_its_pass():
    assert begin_work(NEW, HERE, branch="fix", base="main") == Success(AT_WORK)
    assert begin_work(having(REQUESTED, **REFUSAL), Place("there", "/new"), branch="fix", base="trunk") == Success(
        having(REQUESTED, host="there", path="/new", base="trunk", unpublished=True, accepted=None)
    )


def test_a_task_stays_on_the_branch_where_it_has_published():
    assert [has_branch(each, "fix") for each in (NEW, ACCEPTED, PUSHED)] == [False, False, True]
    assert not has_branch(PUSHED, "other")
    assert link(ACCEPTED, branch="other") == Success(evolve(ACCEPTED, link=Link("other")))
    assert link(PUSHED, branch="other") == refused(
        "has_workspace", "'t' has published its work on fix, and stays there."
    )


def test_an_open_task_with_a_workspace_cannot_move():
    assert admit(AT_WORK, repository="acme/web", now=NOW, again=True) == refused(
        "has_workspace", "'t' has a workspace, and keeps that until it is closed."
    )


@pytest.mark.parametrize(
    ("other", "bases", "whose"),
    [
        (NEW, ["fix"], "a base, to which wipgate never publishes"),
        (task(name="u", inputs=Inputs(base="fix")), [], "a base, to which wipgate never publishes"),
        (evolve(AT_WORK, name="u"), [], "that of 'u'"),
    ],
)
def test_a_branch_that_is_a_base_or_anothers_is_refused(other, bases, whose):
    assert check_own_branch(NEW, "fix", [other], bases) == refused(
        "invalid_branch", f"The branch 'fix' is {whose}. Link the task to another."
    )


def test_of_two_tasks_that_are_linked_to_one_branch_the_first_to_work_has_it():
    others = [AT_WORK, task(name="u", link=Link("fix")), evolve(AT_WORK, name="v", link=Link("other"))]
    assert check_own_branch(AT_WORK, "fix", others, ["main"]) == Success("fix")


def test_a_push_records_the_head_that_it_ended_with():
    pushed = note_pushed(having(ACCEPTED, problem="No route."), "head", "merged")
    assert pushed == having(PUSHED, accepted="merged", published="merged")


@pytest.mark.parametrize("before", [NEW, AT_WORK, having(ACCEPTED, accepted="newer")])
def test_the_late_end_of_a_push_changes_nothing(before):
    assert note_pushed(before, "head", "head") == note_conflict(before, "head", now=NOW) == before


def test_a_conflict_with_others_pushes_begins_a_round():
    after = note_conflict(having(ACCEPTED, problem="No route."), "head", now=NOW)
    assert (after.workspace, after.moves) == (AT_WORK.workspace, (entered("implement", 1, at=NOW, cause="conflict"),))


def test_a_conflict_with_no_round_left_escalates_once():
    after = note_conflict(ACCEPTED, "head", now=NOW, max_rounds=0)
    assert after == evolve(ACCEPTED, moves=(entered("exception", at=NOW, code="correction_limit"),), last_at=NOW)
    assert note_conflict(after, "head", now=NOW) == after


def test_a_conflict_waits_for_a_job_that_is_out():
    reviewing = task(ended(), job("reviewer"), inputs=REVIEWED, workspace=ACCEPTED.workspace)
    assert note_conflict(reviewing, "head", now=NOW) == reviewing


@pytest.mark.parametrize(
    ("host", "seconds", "opener"), [("here", 1, "here"), ("there", 119, "here"), ("there", 120, "there")]
)
def test_one_host_at_a_time_opens_the_request(host, seconds, opener):
    after = claim_request(claim_request(PUSHED, "here", NOW), host, later := NOW + timedelta(seconds=seconds))
    assert after == having(PUSHED, opener=opener, opener_at=later if host == opener else NOW)
    assert [each for each in ("here", "there") if opens_request(after, each)] == [opener]


@pytest.mark.parametrize("before", [NEW, ACCEPTED, having(REQUESTED, opener="here")])
def test_no_host_opens_a_request_that_is_not_due(before):
    assert claim_request(before, "here", NOW) == before
    assert not opens_request(before, "here")


@pytest.mark.parametrize("number", [7, None])
def test_an_opened_request_is_linked_and_ends_the_claim(number):
    claimed = claim_request(having(PUSHED, problem="No route."), "here", NOW)
    assert note_requested(claimed, "trunk", number) == evolve(having(REQUESTED, base="trunk"), link=Link("fix", number))


def test_the_request_tells_the_last_developers_report():
    jobs = ended(), ended(fix_round=1), ended("reviewer", fix_round=1), job(fix_round=2)
    assert last_report(task(*jobs)) == file("developer-1.md")


def test_unpublished_work_is_found_on_its_own_host_alone():
    assert [left_on(each, "here") for each in (NEW, AT_WORK, PUSHED)] == [None, "/root/t", None]
    assert left_on(AT_WORK, "there") is None
    assert [is_elsewhere(AT_WORK, each) for each in (HERE, THERE, Place("here", "/new"))] == [False, True, True]
    assert not is_elsewhere(NEW, HERE)


def test_a_copy_of_a_workspace_counts_only_if_nothing_has_happened_meanwhile():
    place = Place("here", "/new")
    assert note_copied(ACCEPTED, ACCEPTED, place) == having(ACCEPTED, path="/new")
    for meanwhile in (PUSHED, AT_WORK, having(ACCEPTED, host="there")):
        assert note_copied(meanwhile, ACCEPTED, place) == meanwhile


def test_kept_work_is_listed_once():
    old, new = KeptWork("here", "git fetch old"), KeptWork("here", "git fetch new")
    assert note_kept(having(PUSHED, kept=(old,)), [new, old]) == having(PUSHED, kept=(old, new))
    assert note_kept(NEW, [new]) == NEW


def test_a_removed_workspace_leaves_only_what_was_published():
    assert note_removed(PUSHED, HERE) == having(PUSHED, path=None)
    assert note_removed(having(ACCEPTED, **REFUSAL), HERE) == having(
        ACCEPTED, path=None, unpublished=False, accepted=None
    )
    assert [note_removed(each, THERE) for each in (NEW, ACCEPTED)] == [NEW, ACCEPTED]


@pytest.mark.parametrize(("goes_on", "fix_round", "expected"), [(NOW, 0, True), (NOW, 1, False), (None, 0, False)])
def test_a_task_that_goes_on_from_an_earlier_lifes_branch_may_at_first_change_nothing(goes_on, fix_round, expected):
    issue = FromIssue(number=1, url="", label="agent", labelling="1", text="", noted_at=BEFORE, goes_on_from=goes_on)
    assert may_be_done(task(issue=issue), job(fix_round=fix_round)) is expected
    assert not may_be_done(NEW, job())


@pytest.mark.parametrize(
    ("workspace", "link", "branch"),
    [
        (AT_WORK.workspace, Link("b"), "b"),
        (AT_WORK.workspace, Link(None, 7), None),
        (AT_WORK.workspace, None, None),
        (None, Link("b"), None),
    ],
)
def test_a_branch_is_settled_once_a_workspace_has_it(workspace, link, branch):
    assert working_branch(task(workspace=workspace, link=link)) == branch


@pytest.mark.parametrize(("link", "number"), [(None, None), (Link(None, 7), 7)])
def test_a_task_that_takes_a_branch_keeps_its_request(link, number):
    assert take_branch(task(link=link), "b").unwrap() == task(link=Link("b", number))
