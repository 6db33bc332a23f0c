"""The log as a person reads it."""

import re
from datetime import timedelta

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._messages.events import SENTENCES, tell
from wipgate.adapters._store import events
from wipgate.policy._alerts import Cause
from wipgate.policy._log import Event, EventKind, is_problem, is_told
from wipgate.policy._tasks import JobOutcome, LandingStatus, RoundCause

from support import NOW, limits

HEAD = "c0ffee" * 6 + "c0de"
PLAIN, PROBLEM, UNTOLD = "plain", "problem", "untold"
JOB = {"role": "developer", "fix_round": 0}
REQUEST = {"pull_request": 7, "head": HEAD}

# fmt: off
EXAMPLES = [
    ("registered", {}, PLAIN, "Registered."),
    ("admitted", {"generation": 2, "inputs": {"after": ["a"]}}, PLAIN, "Admitted again, to come after a."),
    ("updated", {"brief": HEAD, "lane": None, "priority": 2}, PLAIN,
     "Its priority is now 2; its lane was removed; its brief was set."),
    ("updated", {"link": {"branch": "fix", "pull_request": 7}}, PLAIN, "Linked to pull request #7."),
    ("updated", {"setbacks": [{"failures": 1}]}, UNTOLD, "Wipgate brought its record up to date."),
    ("reserved", JOB | {"worker_kind": "quick"}, PLAIN, "The developer job started on quick."),
    ("launched", {"status": "sending"}, UNTOLD, "Its job is being sent."),
    ("settled", {"status": "applied"}, UNTOLD, "Its job reached its worker."),
    ("settled", {"status": "not_sent"}, PROBLEM, "Its job never went out."),
    ("reported", {"verdict": "pass"}, PLAIN, "Its job handed in a passing report."),
    ("spent", {"cost": "1.5", "tokens": None}, PLAIN, "Its job has cost 1.50."),
    ("job_ended", JOB | {"outcome": "succeeded", "verdict": "pass"}, PLAIN, "The developer job succeeded."),
    ("job_ended", JOB | {"outcome": "succeeded", "verdict": "blocking"}, PROBLEM,
     "The developer stopped for an answer."),
    ("job_ended", JOB | {"outcome": "failed", "exit_status": 2}, PROBLEM,
     "The developer job failed with exit status 2."),
    ("recorded", JOB, PLAIN, "The developer job was recorded as done elsewhere."),
    ("enrolled", {"enrollment": HEAD}, PLAIN, "A worker was enrolled for it."),
    ("resolved", {"enrollment": HEAD}, PLAIN, "A worker's enrollment was ended."),
    ("evidence", {"domain": "sql"}, PLAIN, "A specialist's report on sql was added."),
    ("readback", {"phase": "merge", "evidence": "Seen."}, PLAIN, "Its merge was confirmed: Seen."),
    ("obstructed", {"reason": "policy_changed"}, PROBLEM, "It cannot go on, since a captured policy file has changed."),
    ("moved", {"phase": "verify", "round": 0}, PLAIN, "Moved on to the phase verify."),
    ("escalated", {"code": "attempt_limit"}, PROBLEM, "Stuck: its job has failed too many times in a row."),
    ("retried", {"phase": "implement", "round": 0, "feedback": HEAD}, PLAIN, "Retried, with feedback."),
    ("closed", {"outcome": "merged"}, PLAIN, "Closed as merged."),
    ("closed", {"outcome": "abandoned"}, PROBLEM, "Closed as abandoned."),
    ("closed", {"outcome": "abandoned", "cause": "job_failed"}, PROBLEM, "Closed as abandoned, since its job failed."),
    ("reopened", {"afresh": True}, PLAIN, "Reopened, to start over."),
    ("held", {"reason": "Deploying.", "name": "cd", "until": None}, PLAIN, "The hold cd was put on it: Deploying."),
    ("resumed", {"reason": "Deploying.", "name": None}, PLAIN, "The hold on it was lifted."),
    ("allowed", {"reason": "Outage."}, PLAIN, "Let past the limits: Outage."),
    ("revoked", {}, PLAIN, "No longer let past the limits."),
    ("quota", {"kind": "quick", "remaining": 0}, PROBLEM, "The worker kind quick has no quota left."),
    ("breaker_opened", {"worker_kind": "quick", "failed_trials": 0}, PROBLEM,
     "The worker kind quick was paused, since its jobs fail."),
    ("breaker_closed", {"worker_kind": "quick"}, PLAIN, "The pause of the worker kind quick has ended."),
    ("configured", {"revision": 2, "changes": [{"path": "a.b", "after": 3}]}, PLAIN,
     "The configuration was changed, to revision 2: a.b is now 3."),
    ("cancelled", {"run": "r-1", "pool": "ci"}, PLAIN, "The run r-1 in the pool ci was cancelled."),
    ("pushed", {"branch": "fix", "head": HEAD}, PLAIN, "Its work was pushed to fix."),
    ("requested", REQUEST | {"base": "main"}, PLAIN, "Pull request #7 was put up for a merge into main."),
    ("workspace_removed", {"host": "h"}, PLAIN, "Its workspace on h was removed."),
    ("work_kept", {"host": "h"}, PROBLEM, "Work that never reached the forge was kept on h."),
    ("landing", REQUEST | {"status": "checks_failed", "failing_checks": ["lint"]}, PROBLEM,
     "Pull request #7: a check has failed (lint)."),
    ("landing", REQUEST | {"status": "checks_pending", "failing_checks": ["optional"]}, PLAIN,
     "Pull request #7: its checks have not ended."),
    ("base_merged", {"head": HEAD}, PLAIN, "Its base was merged into its branch."),
    ("merge_refused", {"head": HEAD, "problem": "Protected."}, PROBLEM, "The forge refused to merge it: Protected."),
    ("report_posted", {"round": 1}, PLAIN, "The report of round 1 was posted on its pull request."),
    ("stuck", {"reason": "worker_overdue"}, PROBLEM, "It needs a person: a job is past its time limit."),
    ("awaits_person", REQUEST | {"status": "awaiting_review"}, UNTOLD, "Pull request #7: it awaits a review."),
    ("trouble", {"cause": "forge", "subject": "acme/api"}, PROBLEM, "The forge does not let wipgate read acme/api."),
    ("trouble_ended", {"cause": "budget", "subject": None}, PLAIN, "Work no longer waits for a budget."),
]
# fmt: on


def event(kind, detail):
    about = {"task": "t", "repository": "acme/api", "dispatch": None, "actor": None}
    return Event(seq=1, at=NOW, kind=EventKind(kind), detail=detail, **about)


def test_every_kind_of_event_has_a_sentence_and_an_example():
    assert SENTENCES.keys() == {kind for kind, *_ in EXAMPLES} == set(EventKind)


@pytest.mark.parametrize(("kind", "detail", "sort", "words"), EXAMPLES, ids=[each[0] for each in EXAMPLES])
def test_an_event_is_told_in_a_sentence(kind, detail, sort, words):
    found = event(kind, detail)
    assert (tell(found), is_told(found), is_problem(found)) == (words, sort != UNTOLD, sort == PROBLEM)


@pytest.mark.parametrize(
    ("kind", "key", "values"),
    [
        ("job_ended", "outcome", JobOutcome),
        ("landing", "status", LandingStatus),
        ("moved", "cause", RoundCause),
        ("trouble", "cause", Cause),
        ("trouble_ended", "cause", Cause),
    ],
)
def test_each_code_in_a_detail_has_words_of_its_own(kind, key, values):
    told = [tell(event(kind, JOB | {"round": 1, "subject": "x", key: str(value)})) for value in values]
    assert (len(set(told)), [each for each in told if "_" in each]) == (len(values), [])


def lines(ran):
    assert ran.status == 0, ran.err
    return [re.fullmatch(r" *\d+  \S+  (.*?)(  by .*)?", line)[1] for line in ran.out.splitlines()]


def test_a_start_is_one_line_and_json_has_every_event(gate, cli):
    gate.configure(limits(worker_kinds=[{"name": "quick"}]))
    cli("start", "t", "--repo", "acme/api", "--", "true")
    told = ["t: Admitted.", "t: The developer job started on quick.", "t: The developer job succeeded."]
    assert (lines(cli("log", "t")), lines(cli("log", "--limit", 2))) == (told, told[1:])
    assert {"reserved", "launched", "settled"} <= {each["kind"] for each in cli("log", "t", "--json").json["events"]}


def test_a_repository_has_the_holds_and_pauses_that_stopped_it(gate, cli):
    gate.configure(limits(worker_kinds=[{"name": "quick"}]))
    gate.admit("t", repository="acme/api")
    gate.hold(repository="acme/web", reason="Not ours.")
    gate.hold(reason="Freeze.")
    gate.resume()
    gate.quota("quick", remaining=5)
    gate.quota("quick", remaining=0)
    assert lines(cli("log", "--repo", "acme/api")) == [
        "t: Admitted.",
        "A hold was put on all tasks: Freeze.",
        "The hold on all tasks was lifted.",
        "The worker kind quick has no quota left.",
    ]
    assert [each["kind"] for each in cli("log", "--repo", "acme/api", "--json").json["events"]] == ["admitted"]


def test_problems_alone_are_paged_without_a_gap(gate, cli, monkeypatch):
    monkeypatch.setattr(events, "BATCH", 2)
    gate.configure(limits())
    for number in range(12):
        gate.admit(f"t-{number}", repository="acme/api")
        gate.close_task(f"t-{number}", outcome="merged" if number % 5 else "abandoned")
    assert lines(cli("log", "--problems", "--limit", 2)) == ["t-5: Closed as abandoned.", "t-10: Closed as abandoned."]
    found, after = [], 0
    while page := gate.events(problems=True, after=after, limit=1):
        found, after = [*found, page.events[0].task], page.next_after
    assert found == [each.task for each in gate.follow(problems=True, timeout=0)] == ["t-0", "t-5", "t-10"]


def test_a_period_has_two_ends(store, clock, cli):
    with Gate.open(store, clock=clock) as gate:
        gate.configure(limits())
        for name in "abc":
            clock.advance(hours=1)
            gate.admit(name, repository="acme/api")
        assert [each.task for each in gate.events(since=timedelta(minutes=90), until=timedelta(minutes=30))] == ["b"]
    since, until = ((NOW + timedelta(hours=hours)).isoformat() for hours in (2, 3))
    assert lines(cli("log", "--since", since, "--until", until)) == ["b: Admitted."]
    assert "either --until or --follow" in cli("log", "--until", "1h", "--follow").err
