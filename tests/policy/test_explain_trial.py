"""What a step of a way out does to the facts on which it is proved."""

from wipgate.policy import Snapshot
from wipgate.policy._explain.trial import Trial
from wipgate.policy.explain import Action, Remedy
from wipgate.policy.readiness import Reading

from support import NOW
from support.records import QUEUED, job, task
from support.walks import OTHER, admitted, executor, facts, walk


def after(task, action, subject=None, **known):
    step = Remedy(action=action, subject=subject)
    return Trial(task, facts(known), {}, None).after([step]).facts


def test_a_recorded_quota_replaces_that_of_its_kind():
    quota = [Reading("deep", 0, NOW), Reading("swift", 0, NOW)]
    assert after(admitted(), Action.RECORD_QUOTA, "deep", quota=quota).quota == [quota[1], Reading("deep", 1, NOW)]


def test_a_start_from_one_executor_is_outside_the_others():
    executors = {"default": executor(contains_caller=False), "other": executor(OTHER, contains_caller=True)}
    found = after(admitted(), Action.START_FROM_EXECUTOR, "default", executors=executors).executors
    assert {name: each.contains_caller for name, each in found.items()} == {"default": True, "other": False}


def test_a_task_that_a_step_has_changed_is_counted_anew():
    task = walk(admitted(), ["reserve"])
    counts = after(task, Action.SETTLE, task.dispatches[0].id).snapshot.counts()
    assert (counts.in_flight, counts.integration) == (1, 0)


def test_a_task_is_finished_though_its_job_from_the_queue_is_still_out():
    other = task(job(attendance=QUEUED), name="other")
    known = facts({"snapshot": Snapshot.of([("other", "acme/api", False)])})
    step = Remedy(action=Action.FINISH_TASK, subject="other")
    assert Trial(admitted(), known, {"other": other}, None).after([step]).facts.snapshot == Snapshot.of()
