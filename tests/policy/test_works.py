"""Each `work` on record: whether it lives, what troubles it, and which jobs are its to count or to take."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._leases import ProcessId
from wipgate.policy._queue import (
    Ending,
    QueueOrder,
    SeenWork,
    Selection,
    Trouble,
    TroubleCause,
    WorkerState,
    WorkRecord,
    among,
    has_room,
    remembered,
    selected_roles,
    superseded,
    unless_disk_is_full,
    with_troubles,
)
from wipgate.policy._readiness import Facts, Liveness, Reading, case_of, situations
from wipgate.policy._status.tasks import task_status
from wipgate.policy._status.workers import Unserved, WorkerStatus, unserved, worker_status
from wipgate.policy._tasks import Setback, Workspace
from wipgate.policy.tasks import Hold, Inputs

from support import NOW
from support.records import BEFORE, job, task, tick

HOUR = timedelta(hours=1)
ANY, WEB, WITH_WORKSPACES = Selection(), Selection(repositories=["acme/web"]), Selection(workspace=True)
DISK = Trouble(TroubleCause.DISK, "/srv", "It is full.", BEFORE)
FACTS = Facts(
    now=NOW,
    snapshot=Snapshot.of(),
    config=parse_config({"worker_kinds": [{"name": "deep"}, {"name": "quick"}]}).unwrap(),
)


def live(name="w", *, jobs=0, **fields):
    """It began three hours ago, and runs two jobs at a time."""
    usual = {"host": "here", "selection": ANY, "jobs_max": 2, "started_at": NOW - 3 * HOUR}
    record = WorkRecord(name=name, process=ProcessId("here", 7, 1.0), lease=name, **usual | fields)
    return SeenWork(record, None, True, jobs)


def lost(name="w", **fields):
    return live(name, **fields)._replace(lease_held=False)


@pytest.mark.parametrize(
    ("work", "state", "has_ended"),
    [
        (live(), "live", False),
        (live(draining=True), "draining", False),
        (live(draining=True)._replace(lease_held=None), "unknown", False),
        (live()._replace(process=Liveness.SUSPENDED, lease_held=None), "suspended", False),
        (live()._replace(process=Liveness.GONE), "lost", True),
        (lost(), "lost", True),
        (lost(stopped_at=NOW), "stopped", True),
    ],
)
def test_the_gravest_sign_gives_the_state(work, state, has_ended):
    assert (work.state, work.has_ended) == (state, has_ended)


def test_a_trouble_that_lasts_keeps_its_date_and_one_that_is_over_goes():
    record = live(troubles=(DISK, evolve(DISK, subject="/tmp"))).record
    present = {TroubleCause.FORGE: {"acme/api": "No route."}, TroubleCause.DISK: {"/srv": "It is read-only."}}
    assert with_troubles(record, present, NOW).troubles == (
        evolve(DISK, message="It is read-only."),
        Trouble(TroubleCause.FORGE, "acme/api", "No route.", NOW),
    )


def test_twenty_troubles_of_each_cause_are_kept():
    present = {cause: {f"acme/{number}": "No route." for number in range(21)} for cause in TroubleCause}
    assert len(with_troubles(live().record, present, NOW).troubles) == 60


@pytest.mark.parametrize(
    ("ending", "causes", "expected"),
    [
        (Ending("failed"), ["No room."], Ending("deferred", problem="No room.")),
        (Ending("lost", problem="It died."), ["No room."], Ending("deferred", problem="No room. It died.")),
        (Ending("failed"), [], Ending("failed")),
        (Ending("succeeded"), ["No room."], Ending("succeeded")),
    ],
)
def test_a_failure_on_a_full_disk_is_none_of_the_jobs(ending, causes, expected):
    assert unless_disk_is_full(ending, lambda: causes) == expected


def test_a_new_work_supersedes_those_that_have_ended_and_left_no_job():
    assert superseded([live("a"), lost("b", jobs=1), lost("c")]) == [lost("c").record]


@pytest.mark.parametrize(("seconds", "jobs", "is_kept"), [(604_800, 0, True), (604_801, 0, False), (604_801, 1, True)])
def test_one_that_has_stopped_is_remembered_for_a_week_or_while_its_jobs_run(seconds, jobs, is_kept):
    old = live("z", jobs=jobs, started_at=NOW - 999 * HOUR, stopped_at=NOW - timedelta(seconds=seconds))
    assert remembered([lost("b"), live("a"), old], NOW) == [old] * is_kept + [live("a"), lost("b")]


@pytest.mark.parametrize(
    ("others", "has"),
    [
        ([], True),
        ([live("other", jobs=1)], True),
        ([lost("other", jobs=1)], False),
        ([lost("other", jobs=1, started_at=NOW), live("third")], False),
        ([lost("other", jobs=1, host="there")], True),
        ([lost("other", jobs=1, selection=WEB)], False),
        ([lost("other", jobs=1, selection=WEB, started_at=NOW)], True),
        ([lost("other", jobs=1, selection=WEB), live("third", selection=WEB)], True),
    ],
)
def test_the_jobs_that_a_lost_work_has_left_take_the_room_of_its_successor(others, has):
    own = live(jobs=1)
    assert has_room(own.record, own.jobs, [own, *others]) is has


@pytest.mark.parametrize(
    ("other", "roles"),
    [
        (live(host="there", selection=WITH_WORKSPACES), []),
        (lost(host="there", selection=WITH_WORKSPACES), ["developer"]),
        (live(host="there"), ["developer"]),
        (live(host="third", selection=WITH_WORKSPACES), ["developer"]),
    ],
)
def test_a_job_is_left_to_the_host_with_its_unpublished_work_while_a_work_there_would_take_it(other, roles):
    begun = task(workspace=Workspace(host="there", path="/t", base="main", unpublished=True))
    assert selected_roles(begun, among(WITH_WORKSPACES, "here", [other])) == roles
    assert selected_roles(begun, among(WITH_WORKSPACES, "there", [other])) == ["developer"]


def test_the_status_shows_a_works_troubles_until_it_has_ended():
    shown = WorkerStatus("here", 7, WorkerState.LIVE, ANY, 1, 2, NOW - 3 * HOUR, None, (DISK,))
    assert worker_status(live(jobs=1, troubles=(DISK,))) == shown
    assert worker_status(live(jobs=1, troubles=(DISK,), stopped_at=NOW)) == evolve(
        shown, state=WorkerState.STOPPED, stopped_at=NOW, troubles=()
    )


def left(tasks, works, last_job_at=None, **facts):
    cases = [case_of(each, evolve(FACTS, **facts), probed=False, queued=True) for each in tasks]
    return unserved(cases, situations(cases), works, last_job_at)


@pytest.mark.parametrize(
    ("one", "works"),
    [
        (task(), []),
        (task(), [lost(), live()]),
        (task(), [live(selection=Selection(kinds=["deep"]))]),
        (task(inputs=Inputs(executor="foreman")), [lost()]),
        (task(hold=Hold("Wait.", NOW)), [lost()]),
        (task(job()), [lost()]),
    ],
    ids=["no work was ever run", "one lives", "one has a kind for it", "another executor's", "held", "running"],
)
def test_no_work_is_missed(one, works):
    assert left([one], works) is None


def test_the_task_that_has_waited_longest_is_named_with_the_last_work_that_would_have_taken_it():
    stopped = live("b", stopped_at=NOW - HOUR)
    tasks, works = [task(name="new", last_at=NOW), task()], [lost("a"), stopped, lost("c", selection=WEB)]
    assert left(tasks, works) == Unserved("t", NOW - HOUR, worker_status(stopped))


def test_the_last_job_dates_a_kill_only_if_no_other_work_can_have_taken_it():
    assert left([task()], [lost()], tick(-1)).since == tick(-1)
    assert left([task()], [lost(), live("web", selection=WEB)], tick(-1)).since == BEFORE
    assert left([task()], [lost(started_at=NOW - HOUR)]).since == NOW - HOUR


def test_a_work_that_lives_is_no_help_if_it_cannot_take_the_job():
    assert left([task()], [live(selection=WEB)]) == Unserved("t", BEFORE, None)
    deep = live(selection=Selection(kinds=["deep"]))
    assert left([task()], [deep], quota=[Reading("deep", 0, NOW)]) == Unserved("t", BEFORE, None)
    begun = task(workspace=Workspace(host="here", path="/t", base="main"))
    assert left([begun], [live()]) == Unserved("t", BEFORE, None)


@pytest.mark.parametrize(
    ("works", "is_missed"),
    [([lost()], True), ([lost(), live()], False), ([lost(selection=WEB)], False), ([live(stopped_at=NOW)], False)],
)
def test_during_a_pause_only_a_lost_work_is_missed_since_a_timer_may_run_one_that_has_stopped(works, is_missed):
    delayed = task(setbacks=(Setback(role="developer", failures=1, delays=1, at=NOW),))
    assert left([delayed], works) == (Unserved("t", BEFORE, worker_status(lost())) if is_missed else None)


def test_the_status_shows_each_remembered_work_and_the_task_that_none_would_take():
    cases = [case_of(task(), FACTS, probed=False)]
    killed, long_gone = lost(), lost("old", stopped_at=NOW - 200 * HOUR)
    found = task_status(cases, FACTS, QueueOrder((), 0), None, works=[killed, long_gone], last_job_at=NOW - HOUR)
    assert (found.workers, found.needs_worker, found.stalled) == ((worker_status(killed),), True, True)
    assert found.unserved == Unserved("t", NOW - HOUR, worker_status(killed))
