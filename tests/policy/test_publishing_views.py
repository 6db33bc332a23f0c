"""What the log and the views say of a task with a workspace, on its way to a request."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Config, Snapshot
from wipgate.policy._log import news_of
from wipgate.policy._readiness import Action, Facts, Obstacle, Remedy, case_of, obstacles_in, remedies_for, situation
from wipgate.policy._readiness.moving import remedies_of, sending_back
from wipgate.policy._tasks import KeptWork, records
from wipgate.policy._update import Update
from wipgate.policy.readiness import start
from wipgate.policy.tasks import Link

from support import NOW
from support.publishing import ACCEPTED, AT_WORK, PUSHED, REFUSAL, REQUESTED, having
from support.records import BEFORE, MERGED, entered, job, refused

AWAY, REFUSED = having(ACCEPTED, problem="No route."), having(ACCEPTED, **REFUSAL)
OLD, NEW = KeptWork("here", "git fetch old"), KeptWork("here", "git fetch new")


def case(one, seconds=0):
    """So long after its developer has passed."""
    snapshot = Snapshot.from_records([records(one)])
    facts = Facts(now=BEFORE + timedelta(seconds=seconds), snapshot=snapshot, config=Config())
    return case_of(one, facts, probed=False, queued=True)


def told(before, after):
    """Without the bookkeeping, which no person is shown."""
    events = (news.event(NOW, "me") for news in news_of(Update("t", before, after), NOW))
    return [(each.kind, each.detail) for each in events if each.kind != "updated"]


@pytest.mark.parametrize(
    ("before", "after", "events"),
    [
        (ACCEPTED, PUSHED, [("pushed", {"branch": "fix", "head": "head"})]),
        (PUSHED, evolve(REQUESTED, link=Link("fix", 7)), [("requested", {"base": "main", "pull_request": 7})]),
        (ACCEPTED, AWAY, [("obstructed", {"reason": "publish_pending", "problem": "No route."})]),
        (AWAY, REFUSED, [("obstructed", {"reason": "publish_refused", "problem": "It is protected."})]),
        (REFUSED, ACCEPTED, [("retried", {"phase": "implement", "round": 0})]),
        (
            having(REQUESTED, kept=(OLD,)),
            having(REQUESTED, kept=(OLD, NEW)),
            [("work_kept", {"host": "here", "command": "git fetch new"})],
        ),
        (
            REFUSED,
            having(ACCEPTED, path=None, unpublished=False, accepted=None),
            [("workspace_removed", {"host": "here", "path": "/root/t"})],
        ),
    ],
)
def test_each_step_is_one_event(before, after, events):
    assert told(before, after) == events


def test_a_problem_that_lasts_is_told_once_whatever_its_words():
    assert told(AWAY, having(AWAY, problem="Timed out.")) == []


@pytest.mark.parametrize("change", [{"closures": MERGED}, {"moves": (entered("implement", 1, cause="retry"),)}])
def test_a_refusal_that_ends_with_a_closure_or_a_new_round_is_told_by_that_alone(change):
    assert told(REFUSED, evolve(ACCEPTED, **change)) == told(ACCEPTED, evolve(ACCEPTED, **change))


@pytest.mark.parametrize(
    ("one", "seconds", "state", "reason"),
    [
        (AWAY, 7199, "waiting", "publish_pending"),
        (AWAY, 7200, "stuck", "publish_pending"),
        (REFUSED, 0, "stuck", "publish_refused"),
    ],
)
def test_unpublished_work_needs_a_person_after_a_refusal_or_two_hours(one, seconds, state, reason):
    found = situation(its := case(one, seconds))
    assert (found.state, obstacles_in(its, found)) == (state, [Obstacle(reason, detail=one.workspace.problem)])


def test_published_work_is_landing_with_nothing_in_its_way_and_may_be_sent_back():
    found = situation(its := case(REQUESTED))
    assert (found.state, obstacles_in(its, found)) == ("landing", [])
    assert sending_back(its, found) == [Remedy(Action.GIVE_FEEDBACK, "t")]


@pytest.mark.parametrize(
    ("one", "remedies"),
    [
        (AT_WORK, [Remedy(Action.RUN_IN_WORKSPACE, "t")]),
        (ACCEPTED, [Remedy(Action.PUBLISH, "here", task="t"), Remedy(Action.NEW_ROUND, "t", instead=True)]),
        (PUSHED, [Remedy(Action.PUBLISH, "any host", task="t")]),
    ],
)
def test_the_remedy_names_the_host_that_can_publish(one, remedies):
    its = case(one)
    assert remedies_of(its, situation(its)) == remedies


def test_no_new_round_is_offered_while_a_job_is_out():
    reviewing = evolve(REFUSED, dispatches=(*REFUSED.dispatches, job("reviewer")))
    assert remedies_for(case(reviewing), Obstacle("publish_refused")) == (Remedy(Action.RETRY, "t"),)


def test_only_the_queue_gives_out_the_jobs_of_a_task_with_a_workspace():
    assert start(AT_WORK, case(AT_WORK).facts, dispatch="d") == refused(
        "has_workspace", "'t' has a workspace, so only the queue gives out its jobs: to a worker that has workspaces."
    )
