"""Each new reason to wait: how it is told, when it ends, and the way out that `explain` gives."""

import shlex
from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters._web.metrics import metrics

from support import NOW
from support.budgets import KINDS, budgeted
from support.remedies import unaddressed

pytestmark = pytest.mark.sqlite_only
HOUR = timedelta(hours=1)
COST = {"cost": 3, "per": "1h", "estimate": 2}


def send(gate, task, repository="acme/api", **request):
    step = gate.start(task, repository=repository, **request)
    gate.settle(step.dispatch, "applied")
    return step.dispatch


def only_step(gate, task, reason):
    assert gate.start(task, repository="acme/api").reason == reason
    found = gate.explain(task, repository="acme/api")
    assert [each.reason for each in found.obstacles] == [reason]
    ((step,),) = (way.steps for way in found.ways_out)
    return step


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"starts": 1, "per": "1h"}, "start_rate_limit"),
        (COST, "budget_exhausted"),
        ({"tokens": 3, "per": "1h", "estimate": 2}, "budget_exhausted"),
        ({"jobs": 9}, "quota_exhausted"),
    ],
)
def test_time_is_the_way_out_and_not_a_microsecond_less(timed, clock, entry, reason):
    timed.configure(budgeted(entry))
    send(timed, "a")
    timed.close_task("a", outcome="merged")
    timed.admit("b", repository="acme/api")
    if reason == "quota_exhausted":
        timed.quota("default", remaining=0, until=HOUR)

    step = only_step(timed, "b", reason)

    assert step.action == "wait"
    assert HOUR <= step.until - NOW < HOUR + timedelta(seconds=1)
    told = [timed.start("b"), timed.next(), timed.show("b"), timed.ready().items[0]]
    assert [(each.reason, each.retry_at) for each in told] == [(reason, step.until)] * 4
    clock.now = step.until - timedelta.resolution
    assert not timed.start("b")
    clock.now = step.until
    assert timed.start("b")


@pytest.mark.parametrize(("per", "reason"), [("task", "task_budget_exhausted"), ("1h", "budget_exhausted")])
def test_a_budget_that_time_does_not_refill_is_raised_by_the_least(timed, per, reason):
    timed.configure(budgeted({"jobs": 9}, COST | {"per": per}))
    job = send(timed, "b" if per == "task" else "a")
    timed.spend(job, cost="2.75")
    if per == "task":
        timed.give_up(job)
        assert (timed.show("b").state, timed.show("b").reason) == ("stuck", reason)

    step = only_step(timed, "b", reason)

    assert (step.action, step.subject, step.budget["cost"]) == ("raise_budget", "1", "4.75")
    timed.configure(budgeted({"jobs": 9}, step.budget))
    assert timed.start("b", repository="acme/api")


def test_a_reopened_task_has_its_own_budget_anew(timed):
    timed.configure(budgeted(COST | {"per": "task"}))
    timed.give_up(send(timed, "a"))
    assert not timed.start("a")
    timed.close_task("a", outcome="abandoned")
    timed.admit("a", again=True)
    assert timed.start("a")


def commands(cli):
    ((step,),) = (way["steps"] for way in cli("explain", "b", "--repo", "acme/api", "--json").json["ways_out"])
    return step["action"], [shlex.split(unaddressed(each))[1:] for each in step["commands"]]


def test_a_job_that_may_be_at_work_is_let_finish_and_not_given_up(gate, cli, tmp_path):
    gate.configure(budgeted({"jobs": 1}))
    job = send(gate, "a")
    assert only_step(gate, "b", "job_limit").subject == job

    assert commands(cli) == ("finish_job", [["report", job, "FILE", "--verdict", "pass|blocking"]])

    (tmp_path / "report").write_text("Done.")
    assert cli("report", job, tmp_path / "report", "--verdict", "pass").status == 0
    assert gate.start("b", repository="acme/api")


def test_a_job_that_wipgate_runs_is_out_until_it_ends_though_its_task_is_closed(gate, cli):
    gate.configure(budgeted({"jobs": 1}))
    gate.admit("a", repository="acme/api")
    with gate.job() as job:
        gate.close_task("a", outcome="merged")
        assert commands(cli) == ("finish_job", [["cancel", job.dispatch]])
        assert cli("cancel", job.dispatch).status == 0
    assert gate.start("b", repository="acme/api")


def test_an_overdue_job_is_not_out(timed, clock):
    timed.configure(budgeted({"jobs": 1}))
    send(timed, "a", max_seconds=3600)
    assert timed.start("b", repository="acme/api").retry_at == NOW + HOUR
    clock.advance(hours=1)
    assert timed.start("b", repository="acme/api")


def test_a_budget_is_told_beside_a_spent_quota_and_no_exception_lifts_it(timed):
    timed.configure(budgeted({"starts": 1, "per": "2h"}))
    send(timed, "a")
    timed.admit("b", repository="acme/api")
    timed.allow("b", until=9 * HOUR, reason="Outage.")
    assert timed.start("b").reason == "start_rate_limit"
    timed.quota("default", remaining=0, until=HOUR)
    assert [each.reason for each in timed.explain("b").obstacles] == ["quota_exhausted", "start_rate_limit"]


def test_planning_prefers_a_kind_with_room_and_each_repository_is_apart(timed):
    timed.configure(budgeted({"jobs": 1, "worker_kind": "swift"}, {"jobs": 2, "repository": "*"}, kinds=KINDS))
    for task in "abcd":
        timed.admit(task, repository="acme/web" if task == "d" else "acme/api")
    timed.start("a"), timed.start("b")

    assert (timed.next().task, timed.next().reason) == ("d", "job_limit")
    assert [timed.show(task).jobs[0].worker_kind for task in "abd"] == ["swift", "steady", "steady"]


@pytest.mark.parametrize("waiter", ["start", "next"])
@pytest.mark.parametrize("entry", [{"starts": 1, "per": "1s"}, {"jobs": 9}], ids=["budget", "quota"])
def test_a_waiter_wakes_at_retry_at(gate, monkeypatch, waiter, entry):
    """It would else sleep until its timeout."""
    monkeypatch.setattr("wipgate.adapters._store.waiting.LOOK_AGAIN_SECONDS", 600)
    gate.configure(budgeted(entry))
    gate.admit("b", repository="acme/api")
    send(gate, "a")
    if "jobs" in entry:
        gate.quota("default", remaining=0, until=timedelta(seconds=0.3))
    began = datetime.now(UTC)

    assert gate.next(wait=True, timeout=60) if waiter == "next" else gate.start("b", wait=True, timeout=60)
    assert datetime.now(UTC) - began < timedelta(seconds=50)


def test_every_view_tells_of_budgets_and_spending(gate, cli):
    gate.configure(budgeted(COST | {"repository": "*"}, {"tokens": 9000, "per": "task", "estimate": 10}))
    job = send(gate, "a")
    gate.admit("b", repository="acme/api")
    for _ in range(2):
        assert cli("spend", job, "--cost", "1.10", "--tokens", 1200).status == 0
    gate.report(job, verdict="pass", text="Done.")
    until = gate.start("b").retry_at.isoformat(timespec="seconds")

    status = cli("status", "--json").json
    assert [(each["amount"], each["used"]) for each in status["budgets"]] == [("3", "1.1"), (9000, None)]
    assert f"cost per 1h in acme/api 1.10 of 3 no {until}" in " ".join(cli("status").out.split())
    assert [(each["cost"], each["tokens"]) for each in cli("show", "a", "--json").json["jobs"]] == [("1.1", 1200)]
    assert "cost 1.10, 1,200 tokens" in cli("show", "a").out
    assert "A budget has no room for its estimate: cost per 1h in acme/api" in cli("ready").out
    assert f"until {until}" in "".join(cli("start", "b")[1:])
    assert cli("log").out.count("a: Its job has cost 1.10 and used 1,200 tokens.") == 1
    lines = [line.split() for line in metrics(gate.status()).splitlines() if line[0] != "#"]
    gauges = {name.partition("{")[0].removeprefix("wipgate_"): float(value) for name, value in lines}
    assert [gauges[name] for name in ("budget_used", "spent_cost", "spent_tokens")] == [1.1, 1.1, 1200]
    assert 3000 < gauges["budget_relief_seconds"] <= 3600


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        *(
            (f"spend JOB --tokens 5 --cost {cost}", "plain number")
            for cost in ["-1", "NaN", "true", "2,50", "$2", "inf"]
        ),
        ("spend JOB --cost 1 --tokens -1", "whole number"),
        ("spend JOB --tokens 1.5", "integer"),
        ("spend JOB", "Give a cost"),
        ("spend d-0 --cost 1", "d-0"),
        ("quota swift --remaining 5 --for 1h", "used up"),
        ("quota swift --remaining 0 --until 2020-01-01T00:00Z", "in the future"),
        ("quota swift --remaining nan --for 1h", "finite"),
        ("quota swfit --remaining 0 --for 1h", "no worker kind"),
        ("configure FILE", "names the worker kind 'swfit'"),
    ],
)
def test_a_bad_figure_gets_a_clear_error_and_changes_nothing(gate, cli, tmp_path, arguments, words):
    gate.configure(budgeted(COST, kinds=KINDS))
    file = tmp_path / "new.yaml"
    file.write_text(str(budgeted({"jobs": 1, "worker_kind": "swfit"}, kinds=KINDS)))
    known = {"JOB": send(gate, "a"), "FILE": file}
    before = gate.events()

    ran = cli(*(known.get(word, word) for word in arguments.split()))

    assert ran.status == 2
    assert words in ran.err
    assert gate.events() == before
