"""`explain`, `show` and `status` know each reason that the queue brings, and their commands move the task."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from attrs import evolve
from returns.result import Success

from wipgate.adapters import InputError
from wipgate.adapters._gate.running.attending import Attendant
from wipgate.adapters._gate.writing import change_known
from wipgate.adapters._messages.rows import sentence
from wipgate.adapters.testing import Clock
from wipgate.policy._sync.pull_requests import Finding, Found, follow_up, watch
from wipgate.policy._tasks import Delivery, attend

from support.remedies import assert_same_remedies, unaddressed
from support.shift import paste

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def clock():
    """The command line has the real time."""
    return Clock(datetime.now(UTC))


@pytest.fixture
def attendant(shift):
    with closing(Attendant(shift.gate._store, queued=True, close_on=None)) as attendant:
        yield attendant


def change(shift, rule):
    change_known(shift.gate._store, "t", lambda task, _: Success(rule(task)))


def run_elsewhere(shift, attendant, status=Delivery.APPLIED, deadline=None, **changes):
    """Give `t` a job whose wrapper is on another host, so that nobody here can prove its death."""
    dispatch, attendance = shift.gate.start("t").dispatch, attendant.attend()
    elsewhere = evolve(attendance, wrapper=evolve(attendance.wrapper, space="elsewhere"), **changes)
    change(shift, lambda task: attend(task, elsewhere, deadline, status))
    return dispatch


def assert_known(shift, cli, state, reason):
    tasks = shift.gate.status().tasks
    assert [(each.state, each.reason) for each in (*tasks.holders, *tasks.unstarted) if each.task == "t"] == [
        (state, reason)
    ]
    assert shift.state("t") == (state, reason)
    assert sentence(shift.gate.show("t")).partition(":")[0] in cli("status").out
    assert_same_remedies(shift.gate, cli)


def way_out(cli):
    (way,) = cli("explain", "t", "--json").json["ways_out"]
    return [command for step in way["steps"] for command in step["commands"]]


@pytest.fixture(params=["show", "explain"])
def commands(request, cli):
    return lambda: cli("show", "t", "--json").json["next"] if request.param == "show" else way_out(cli)


@pytest.mark.parametrize("status", [Delivery.SENDING, Delivery.APPLIED])
def test_worker_lost(shift, cli, attendant, commands, status):
    shift.admit("t")
    dispatch = run_elsewhere(shift, attendant, status)
    with pytest.raises(InputError, match="not lost"):
        shift.gate.give_up(dispatch)
    attendant.close()
    assert shift.gate.next().reason == "queue_empty"
    assert_known(shift, cli, "stuck", "worker_lost")
    assert [set(unaddressed(each).split()) for each in commands()] == [{"wipgate", "report", "--lost", dispatch}]
    paste(cli, commands())
    assert shift.gate.next().task == "t"


def test_a_running_job_is_not_offered_for_giving_up(shift, cli):
    shift.admit("t")
    with shift.gate.job() as job:
        assert shift.gate.explain("t").ways_out == ()
        assert f"wipgate cancel {job.dispatch}" in unaddressed(shown := cli("show", "t").out)
        assert "--lost" not in shown


@pytest.mark.parametrize("sent", [False, True])
def test_worker_overdue(shift, cli, commands, sent):
    shift.clock.advance(seconds=-100)
    shift.admit("t")
    step = shift.gate.next(max_seconds=60)
    if sent:
        shift.gate.settle(step.dispatch, "applied")
    assert (shift.state("t"), shift.gate.show("t").jobs[0].state) == (("running", None), "unattended")
    shift.clock.advance(seconds=61)
    assert (shift.gate.show("t").jobs[0].state, shift.gate.next().reason) == ("overdue", "queue_empty")
    assert_known(shift, cli, "stuck", "worker_overdue")
    paste(cli, commands())
    assert shift.gate.next().task == "t"


def test_an_attended_job_is_overdue_only_if_its_wrapper_fails_to_end_it(shift, cli, attendant):
    shift.admit("t")
    dispatch = run_elsewhere(shift, attendant, deadline=shift.clock.now - timedelta(seconds=60))
    assert shift.state("t") == ("running", None)
    shift.clock.advance(seconds=1)
    assert shift.state("t") == ("stuck", "worker_overdue")
    assert shift.gate.show("t").next == (f"wipgate cancel {dispatch}",)


def answer(shift, cli, folder):
    (offer,) = [each for each in shift.gate.show("t").offers if each.action == "give_feedback"]
    (file := folder / "answer.md").write_text("Use the small one.")
    paste(cli, [offer.command.replace("FILE", str(file))])
    assert shift.gate.show("t").feedback == ("Use the small one.",)
    assert shift.gate.next().task == "t"


@pytest.mark.parametrize("gives_up", [True, False])
def test_nothing_to_land(shift, cli, tmp_path, gives_up):
    def sync(task):
        return follow_up(task, watch(task, shift.clock.now), Finding(Found.NONE), now=shift.clock.now)[0]

    shift.admit("t", branch="fix")
    shift.do()
    change(shift, sync)
    assert shift.state("t") == ("landing", None)
    shift.clock.advance(minutes=16)
    change(shift, sync)
    assert_known(shift, cli, "stuck", "nothing_to_land")
    if gives_up:
        paste(cli, shift.gate.show("t").next)
        assert shift.state("t") == ("abandoned", None)
    else:
        answer(shift, cli, tmp_path)


def test_retry_delay(shift, cli):
    shift.configure(retry_seconds=600)
    shift.admit("t")
    shift.fail()
    assert_known(shift, cli, "waiting", "retry_delay")
    found = shift.gate.show("t")
    # A bare `start` would reserve a job that nobody runs.
    assert found.next == ()
    assert shift.gate.status().tasks.queue[0].retry_at == found.retry_at == shift.clock.now + timedelta(minutes=10)
    assert not shift.gate.status().tasks.stalled


def test_worker_kind_failing(shift, cli):
    shift.configure(breaker_tasks=1)
    shift.admit("t")
    shift.fail()
    assert_known(shift, cli, "waiting", "worker_kind_failing")
    (command,) = shift.gate.show("t").next
    assert command in unaddressed(cli("explain", "t").out)
    paste(cli, [command])
    assert shift.gate.next().task == "t"


def test_earlier_job_running(shift, cli, attendant):
    shift.admit("t", profile="bounded")
    dispatch = run_elsewhere(shift, attendant, queued=False)
    shift.gate.report(dispatch, verdict="pass", text="Done, but still tidying.")
    assert shift.gate.next().reason == "earlier_job_running"
    assert_known(shift, cli, "running", "earlier_job_running")
    assert shift.gate.show("t").next == (f"wipgate cancel {dispatch}",)
    attendant.close()
    assert shift.state("t") == ("waiting", None)
    assert shift.gate.next().role == "reviewer"


@pytest.mark.parametrize("code", ["attempt_limit", "worker_blocked"])
def test_the_exceptions_of_the_queue(shift, cli, commands, code):
    shift.configure(max_attempts=1)
    shift.admit("t")
    shift.fail() if code == "attempt_limit" else shift.do("blocking")
    words = "Failed once" if code == "attempt_limit" else "cannot go on without an answer"
    assert all(words in cli(view, "t").out for view in ("show", "explain"))
    if code == "worker_blocked":
        # A bare retry would pay for the same question again.
        assert [each for each in commands() if each.endswith("retry t")] == []
        return
    paste(cli, commands())
    assert shift.gate.next().task == "t"


def test_a_worker_that_asks_can_be_answered(shift, cli, tmp_path):
    shift.admit("t")
    shift.do("blocking")
    assert_same_remedies(shift.gate, cli)
    answer(shift, cli, tmp_path)


def test_lane_busy(shift, cli, commands):
    shift.admit("holder", "t", lane="schema")
    shift.do()
    assert_known(shift, cli, "waiting", "lane_busy")
    paste(cli, [command.replace("'merged|abandoned'", "merged") for command in commands()])
    assert shift.gate.next().task == "t"


def test_dependency_needs_lane(shift, cli):
    shift.admit("t", "base", lane="schema", profile="bounded")
    shift.do()
    shift.admit("t", again=True, after=["base"])
    assert_known(shift, cli, "stuck", "dependency_needs_lane")
    paste(cli, shift.gate.show("t").next)
    assert shift.gate.next().task == "base"
