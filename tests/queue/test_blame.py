"""One task must never stop the others, and no way of ending repeats without a delay and a limit."""

import subprocess
import sys
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.adapters import InputError
from wipgate.policy import Snapshot, parse_config
from wipgate.policy._tasks import outcome
from wipgate.policy.queue import Ending, JobResult, record_end, take_next
from wipgate.policy.readiness import Facts
from wipgate.policy.tasks import Task, admit, close

from support import NOW, WIPGATE, limits

on_sqlite = pytest.mark.sqlite_only
SUCCESS, FAILURE = Ending("succeeded"), Ending("failed")
NO_QUOTA = Ending("failed", result=JobResult(quota_spent=True))
GOOD = [f"good-{number}" for number in range(10)]


class Foreman:
    """Of the pure core, with all defaults. Each job takes a minute."""

    def __init__(self, *names, close_on="failure"):
        self.tasks, self.runs, self.close_on = {}, Counter(), close_on
        self.facts = Facts(now=NOW, snapshot=Snapshot.of(), config=parse_config({}).unwrap())
        self.admit(*names)

    def admit(self, *names):
        for name in names:
            self.tasks[name] = admit(Task(name), repository="acme/api", now=self.facts.now).unwrap()
            self._pass(timedelta(microseconds=1))

    def work(self, ending_of, **span):
        end = self.facts.now + timedelta(**span)
        while self.facts.now < end:
            dispatch = f"d-{self.runs.total()}"
            changes, step = take_next(self._open(), self.facts, dispatch=dispatch, close_on=self.close_on).unwrap()
            if not step:
                self._pass(min(step.retry_at or end, end) - self.facts.now)
                continue
            self._save(changes)
            self.runs[step.task] += 1
            self._pass(timedelta(minutes=1))
            self._save(record_end(self._open(), self.facts, dispatch, ending := ending_of(step.task)).unwrap())
            if ending is SUCCESS:
                self.tasks[step.task] = close(self.tasks[step.task], outcome="merged", now=self.facts.now).unwrap()

    def fates(self):
        return Counter(outcome(task) or task.exception for task in self.tasks.values())

    def _open(self):
        return [task for task in self.tasks.values() if not outcome(task)]

    def _pass(self, span):
        self.facts = evolve(self.facts, now=self.facts.now + span)

    def _save(self, changes):
        self.tasks.update(changes.tasks)
        self.facts = evolve(self.facts, breakers=changes.breakers, quota=changes.quota)


def hopeless(ending):
    return lambda name: SUCCESS if name.startswith("good") else ending


def test_three_hopeless_tasks_leave_the_night_to_300_good_ones():
    foreman = Foreman(*"abc", *(f"good-{number}" for number in range(300)), close_on=None)
    foreman.work(hopeless(FAILURE), hours=8)
    assert foreman.fates() == {"merged": 300, "attempt_limit": 3}
    assert max(foreman.runs.values()) <= 6


def test_a_429_of_its_own_pauses_the_account_once():
    foreman = Foreman("long", *GOOD)
    foreman.work(hopeless(NO_QUOTA), minutes=1 + 5 + 10 + 3 + 1)
    assert (foreman.fates(), foreman.runs["long"]) == ({"merged": 10, "abandoned": 1}, 1 + 3)


def test_a_task_that_always_names_a_reset_lets_others_by_and_is_escalated():
    def ending(name):
        spent = JobResult(quota_spent=True, quota_until=foreman.facts.now + timedelta(hours=1))
        return hopeless(Ending("failed", result=spent))(name)

    (foreman := Foreman("long", *GOOD)).work(ending, days=2)
    assert foreman.fates() == {"merged": 10, "trial_limit": 1}


@pytest.mark.parametrize("ending", [FAILURE, NO_QUOTA])
def test_an_outage_costs_no_task_nor_does_a_second_before_all_have_caught_up(ending):
    foreman = Foreman(*(f"good-{number}" for number in range(40)))
    foreman.work(lambda _: ending, hours=2)
    while not foreman.fates()["merged"]:
        foreman.work(lambda _: SUCCESS, minutes=1)
    foreman.work(lambda _: ending, hours=1)
    foreman.work(lambda _: SUCCESS, hours=3)
    assert foreman.fates() == {"merged": 40}


@pytest.mark.parametrize("ending", [FAILURE, NO_QUOTA])
def test_a_day_of_failed_trials_escalates_and_the_next_success_undoes_that(ending):
    foreman = Foreman(*"abc")
    foreman.work(hopeless(ending), hours=23)
    assert foreman.fates() == {None: 3}
    foreman.work(hopeless(ending), hours=8)
    assert foreman.fates() == {"trial_limit": 3}
    before = foreman.runs.copy()
    foreman.admit("good")
    foreman.work(hopeless(ending), hours=3)
    assert foreman.runs - before == {"good": 1, "a": 3, "b": 3, "c": 3}
    assert foreman.fates() == {"merged": 1, "abandoned": 3}


def test_a_job_that_is_always_stopped_is_delayed_and_then_escalated():
    (foreman := Foreman("t")).work(lambda _: Ending("cancelled"), days=2)
    assert foreman.fates() == {"deferral_limit": 1}
    assert foreman.runs["t"] < 300


def test_a_task_to_blame_uses_its_attempts_until_a_retry(shift):
    shift.configure(retry_seconds=0)
    shift.admit("a", "b", "c")
    while not shift.gate.status().tasks.breakers:
        shift.fail()
    shift.admit("good")
    shift.delay()
    assert shift.do().task == "good"
    assert Counter(shift.fail().task for _ in range(9)) == dict.fromkeys("abc", 3)
    assert ({shift.state(name) for name in "abc"}, shift.gate.status().tasks.breakers) == (
        {("stuck", "attempt_limit")},
        (),
    )
    for name in "abc":
        shift.gate.retry(name)
    assert {shift.fail().task for _ in "abc"} == set("abc")
    assert shift.gate.next().reason == "worker_kind_failing"


@on_sqlite
def test_a_result_that_cannot_be_read_opens_no_breaker(shift):
    shift.admit(*"abc")
    for _ in "abc":
        with shift.gate.job() as job:
            job.run(["sh", "-c", 'echo "{" > "$WIPGATE_RESULT"'])
    assert [shift.state(name) for name in "abc"] == [("waiting", "retry_delay")] * 3


@on_sqlite
@pytest.mark.parametrize("status", ["failed", 1, 0])
def test_sys_exit_in_a_job_is_a_failure(shift, status):
    shift.admit("t")
    with pytest.raises(SystemExit), shift.gate.job():
        sys.exit(status)
    (job,) = shift.gate.show("t").jobs
    assert (job.outcome, job.problem, shift.delay()) == ("failed", f"SystemExit: {status}", 10)


@on_sqlite
def test_a_script_that_kills_its_process_group_has_failed(shift, store):
    shift.configure(max_attempts=1)
    shift.admit("t")
    command = [WIPGATE, "next", "--store", str(store), "--", "sh", "-c", "trap 'kill 0' EXIT; exit 1"]
    subprocess.run(command, start_new_session=True, capture_output=True, timeout=60, check=False)
    assert [job.outcome for job in shift.gate.show("t").jobs] == ["failed"]


@pytest.mark.parametrize("roster", [{}, {"worker_kinds": [{"name": "old"}]}])
def test_the_queue_plans_among_the_kinds_in_force(shift, roster):
    shift.gate.configure(limits(5, 5, **roster), allow_removal=True)
    shift.admit("t")
    gone = shift.fail().worker_kind
    shift.configure(kinds=["new"])
    shift.delay()
    with pytest.raises(InputError, match=r"the roster has new\. An earlier configuration had it"):
        shift.gate.next(kinds=[gone])
    shift.gate.quota("new", remaining=0)
    assert (shift.gate.next().reason, shift.state("t")) == ("quota_exhausted", ("waiting", "quota_exhausted"))
    shift.gate.quota("new", remaining=1)
    step = shift.gate.next(kinds=["new"])
    assert (step.worker_kind, bool(shift.gate.launch(step.dispatch))) == ("new", True)


@on_sqlite
@pytest.mark.parametrize("reason", ["retry_delay", "worker_kind_failing", "quota_exhausted"])
def test_no_wait_grows_when_the_clock_steps_back(shift, reason):
    shift.configure(breaker_tasks=1 if reason == "worker_kind_failing" else 3)
    shift.admit("t")
    with suppress(OSError), shift.gate.job() as job:
        if reason != "quota_exhausted":
            raise OSError
        job.defer(quota_until=shift.clock.now + timedelta(seconds=5))
    assert shift.gate.next().reason == reason
    shift.clock.now -= timedelta(hours=2)
    assert shift.do().task == "t"
