"""The events of a change, and those that are rebuilt from a record."""

import itertools
import random
from datetime import timedelta

import pytest

from wipgate.policy import tasks
from wipgate.policy._log import news_of, page_size, rebuilt_events
from wipgate.policy._tasks import link
from wipgate.policy._update import Update
from wipgate.policy.tasks import Profile, Task

from support import NOW
from support.retelling import recorded, retold
from support.walks import ACTIONS, admitted, inputs, walk

STEPS = ACTIONS | {
    "hold": lambda task: tasks.hold(task, reason="Wait.", now=NOW),
    "hold otherwise": lambda task: tasks.hold(task, reason="Stop.", now=NOW),
    "hold by name": lambda task: tasks.hold(task, reason="Deploy.", now=NOW, name="ci", until=timedelta(hours=1)),
    "resume": tasks.resume,
    "resume by name": lambda task: tasks.resume(task, name="ci"),
    "merge": lambda task: tasks.close(task, outcome="merged", now=NOW),
    "new round": lambda task: tasks.retry(task, now=NOW, new_round=True),
    "escalate otherwise": lambda task: tasks.escalate(task, code="other", now=NOW),
    "develop elsewhere": lambda task: tasks.record(task, role="developer", now=NOW),
    "review elsewhere": lambda task: tasks.record(task, role="reviewer", now=NOW),
    "resolve": lambda task: tasks.resolve(task, f"e-{len(task.enrollments) - 1}", now=NOW),
    "link": lambda task: link(task, branch="fix"),
    "admit bounded": lambda task: tasks.admit(
        task, repository=None, now=NOW, inputs=inputs(Profile.BOUNDED), again=True
    ),
}
WEIGHTS = [4 if name.startswith(("pass", "read back", "resume")) else 1 for name in STEPS]


def events_of(before, after, now=NOW):
    return [news.event(now, "me") for news in news_of(Update(after.name, before, after), now)]


def kinds(before, after, now=NOW):
    return [event.kind for event in events_of(before, after, now)]


@pytest.mark.parametrize("profile", [*Profile, None])
def test_a_tasks_events_reproduce_its_record(profile):
    seen = set()
    for seed in range(60):
        task = admitted(profile)
        log, steps = events_of(None, task), random.Random(seed).choices(list(STEPS), WEIGHTS, k=30)
        for number, step in enumerate(steps, 1):
            before, task = task, STEPS[step](task).value_or(task)
            new = events_of(before, task)
            log += new
            assert bool(new) == (task != before), steps[:number]
            assert retold(log, NOW) == recorded(task, NOW), steps[:number]
            assert retold(rebuilt_events(task), NOW) == recorded(task, NOW), steps[:number]
        seen.update(event.kind for event in log)
    assert {"job_ended", "moved", "escalated", "retried", "readback", "closed", "reopened", "resumed"} <= seen


def test_rebuilt_events_have_no_actor_and_only_the_times_of_the_record():
    task = walk(admitted(), ["pass", "block", "pass", "escalate", "close", "admit again"])
    times = {
        each.at
        for life in task.lives
        for each in itertools.chain(
            life.admissions, life.dispatches, life.moves, life.closures, (job.report for job in life.dispatches)
        )
    }
    events = rebuilt_events(task)
    assert {event.at for event in events} == times
    assert {event.actor for event in events} == {None}
    assert [event.kind for event in events[-3:]] == ["closed", "reopened", "admitted"]


@pytest.mark.parametrize(
    ("earlier", "step", "expected"),
    [
        (["pass"], "new round", ["retried"]),
        (["escalate"], "retry", ["retried"]),
        ([], "block", ["reserved", "settled", "job_ended", "moved"]),
        (["block"] * 5, "block", ["reserved", "settled", "job_ended", "escalated"]),
        (["close"], "develop elsewhere", ["recorded", "reopened"]),
        (["close"], "review elsewhere", ["recorded"]),
        ([], "link", ["updated"]),
    ],
)
def test_what_a_step_is_called(earlier, step, expected):
    task = walk(admitted(), earlier)
    assert kinds(task, STEPS[step](task).unwrap()) == expected


def test_a_lifted_hold_keeps_its_reason_and_one_that_has_ended_is_not_lifted():
    held = STEPS["hold by name"](admitted()).unwrap()
    free = tasks.resume(held, name="ci").unwrap()
    (event,) = events_of(held, free)
    assert (event.kind, event.detail["reason"], event.detail["name"]) == ("resumed", "Deploy.", "ci")
    assert kinds(held, free, NOW + timedelta(hours=1)) == []


def test_a_repository_that_becomes_known_is_an_event():
    known = tasks.register(Task("t"), now=NOW).unwrap()
    (event,) = events_of(known, tasks.register(known, now=NOW, repository="acme/api").unwrap())
    assert (event.kind, event.detail) == ("updated", {"repository": "acme/api"})


@pytest.mark.parametrize(
    ("after", "limit", "code"),
    [
        *((after, 1, "invalid_after") for after in (-1, 2**63, True, "1")),
        *((None, limit, "invalid_limit") for limit in (0, 100_001, True, 1.0)),
        (0, 1, None),
        (2**63 - 1, 100_000, None),
    ],
)
def test_the_bounds_of_a_page(after, limit, code):
    size = page_size(after, limit, has_since=False)
    assert size.swap().map(lambda refusal: refusal.code).value_or(None) == code
