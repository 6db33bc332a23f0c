"""What a step of a way out does to the facts on which it is proved."""

from wipgate.policy import Snapshot, parse_config
from wipgate.policy._explain.trial import Trial
from wipgate.policy.explain import Action, Remedy
from wipgate.policy.readiness import Reading
from wipgate.policy.tasks import Hold

from support import NOW
from support.budgets import budgeted
from support.records import QUEUED, ended, job, task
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


def test_a_task_that_is_finished_leaves_its_lane_to_those_still_in_flight():
    known = {"snapshot": Snapshot.of([(name, "acme/api", False) for name in "ab"]), "lanes": {("acme/api", "db"): "ab"}}
    assert after(task(), Action.FINISH_TASK, "a", **known).lanes == {("acme/api", "db"): ["b"]}


def test_a_resumption_lifts_only_the_hold_that_it_names():
    holds = [Hold("Wait.", NOW, name=name, repository="acme/api") for name in ("deploy", "audit")]
    step = Remedy(Action.RESUME_ALL, hold=holds[0])
    assert list(Trial(task(), facts({"holds": holds}), {}, None).after([step]).facts.holds) == holds[1:]


def test_feedback_sends_back_a_task_whose_work_is_done():
    assert Trial(task(ended()), facts(), {}, None).after([Remedy(Action.GIVE_FEEDBACK, "t")]).task.round == 1


def test_a_budget_is_raised_in_the_newest_configuration():
    old, new, raised = ({"jobs": count} for count in (1, 2, 3))
    config, in_force, expected = (parse_config(budgeted(*each)).unwrap() for each in ([old], [old, new], [old, raised]))
    trial = Trial(task(), facts({"config": config, "in_force": in_force}), {}, None)
    assert trial.after([Remedy(Action.RAISE_BUDGET, "1", budget=raised)]).facts.in_force == expected


def test_a_step_whose_effect_cannot_be_known_changes_nothing():
    assert after(task(), Action.CHECK_STORE) == facts()
