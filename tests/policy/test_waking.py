from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Config, Snapshot, parse_config
from wipgate.policy._readiness import Facts, Reading, start
from wipgate.policy._tasks import (
    Allowance,
    Hold,
    Inputs,
    Task,
    admit,
    close,
    passed_on,
    record,
    to_wake,
    topics_of,
    waits_for,
)
from wipgate.policy._update import Update

from support import NOW, limits

API, WEB = "acme/api", "acme/web"
HOLD = Hold("Not now.", NOW)


def new(name, repository=API, **inputs):
    return admit(Task(name), repository=repository, now=NOW, inputs=Inputs(**inputs)).unwrap()


def flying(name, repository=API, role="developer"):
    return record(new(name, repository), role=role, now=NOW).unwrap()


def closing(task):
    return Update(task.name, task, close(task, outcome="merged", now=NOW).unwrap())


def awaited(task, config, *, integration=False):
    snapshot = Snapshot.of([("a", API, integration)])
    facts = Facts(now=NOW, snapshot=snapshot, config=parse_config(config).unwrap(), dependencies={"a": flying("a")})
    _, step = start(task, facts, dispatch="d-1").unwrap()
    assert step.must_wait
    return waits_for(step)


def waiters():
    return {
        "global": awaited(new("g"), limits(1, 1)),
        "integration": awaited(new("i"), limits(5, 1), integration=True),
        "repository": awaited(new("r"), limits(5, 5, repositories={API: (1, 1)})),
        "its integration": awaited(new("s"), limits(5, 5, repositories={API: (5, 1)}), integration=True),
        "held": awaited(evolve(new("h"), hold=HOLD), limits(5, 5)),
        "dependent": awaited(new("d", after=("a", "b")), limits(5, 5)),
        "any": awaited(new("q", exclude_kinds=("default",)), limits(5, 5)),
    }


@pytest.mark.parametrize(
    ("update", "woken"),
    [
        (closing(flying("a")), "global repository dependent"),
        (closing(flying("x", WEB)), "global"),
        (closing(new("x")), ""),
        (Update("x", None, flying("x")), ""),
        (Update("x", new("x"), flying("x")), ""),
        (Update("x", flying("x"), evolve(flying("x"), priority=1)), ""),
        (Update("x", flying("x"), flying("x", WEB)), "global repository"),
        (Update("x", new("x"), new("x", WEB)), ""),
        (Update("x", flying("x", role="reviewer"), flying("x")), "global repository"),
        (Update("h", new("h"), evolve(new("h"), priority=1)), "held"),
        (Update("i", None, Allowance("i", NOW + timedelta(hours=1), "Urgent.")), "integration"),
        (Update("default", None, Reading("default", 1, NOW)), ""),
        (Update("", None, HOLD), ""),
        (Update("", HOLD, None), "global integration repository its integration held dependent"),
        (Update("2", None, Config()), "global integration repository its integration held dependent"),
    ],
)
def test_a_change_wakes_those_whom_it_may_help_and_those_who_cannot_tell(update, woken):
    assert " ".join(to_wake(waiters().items(), topics_of(update))) == f"{woken} any".strip()


@pytest.mark.parametrize(("left", "woken"), [("global", "integration"), ("repository", "its integration")])
def test_room_is_passed_on_to_the_next_who_waits_for_the_same(left, woken):
    rest = [(name, topics) for name, topics in waiters().items() if name != left]
    assert list(to_wake(rest, passed_on(waiters()[left]))) == [woken, "any"]
    assert not passed_on(waiters()["dependent"])
