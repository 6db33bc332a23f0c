"""`Gate.alert`, on a clock that a test moves."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from attrs import evolve
from controls import test_landing as landing
from controls.test_next import words_of

from wipgate.adapters import AsyncGate, InputError
from wipgate.adapters._gate.alerts import notifiers
from wipgate.adapters._store import events
from wipgate.policy.landing import ReviewState

from support import limits
from support.servers import broken, hang

sqlite_only = pytest.mark.sqlite_only


def escalate(shift, *names):
    shift.admit(*names)
    for name in names:
        shift.gate.escalate(name, code="flaky_test")


def titles(hook):
    return [each["title"].removeprefix("wipgate: ") for each in hook.taken]


def logged(gate, *kinds):
    return [(each.kind, each.task or each.detail["cause"]) for each in gate.events(limit=1000) if each.kind in kinds]


def test_those_of_one_minute_are_joined_and_a_first_start_sends_no_history(shift, gate, clock, hook):
    escalate(shift, "old")
    assert gate.alert().logged == 1
    for name, seconds in (("a", 59), ("b", 1)):
        escalate(shift, name)
        assert gate.alert(notify=hook.address).sent == 0
        clock.advance(seconds=seconds)
    assert [gate.alert(notify=[hook.address]).sent for _ in range(2)] == [1, 0]
    assert hook.bodies == [
        "\n\n".join(
            f"{name} needs you: it was handed to a person (flaky test).\n"
            f"Look into what stopped {name}, then retry it:\nwipgate retry {name}"
            for name in "ab"
        )
    ]


def test_many_callers_log_and_send_each_once(shift, gate, hook):
    escalate(shift, *"abc")
    with ThreadPoolExecutor(6) as threads:
        done = list(threads.map(lambda _: gate.alert(notify=hook.address, flush=True), range(6)))
    assert (sum(each.logged for each in done), titles(hook)) == (3, ["3 things need you"])


@sqlite_only
def test_a_task_that_is_stuck_again_before_anyone_looks_is_told_again(shift, gate):
    escalate(shift, "t")
    gate.alert()
    gate.retry("t")
    gate.escalate("t", code="flaky_test")
    assert [gate.alert().logged for _ in range(2)] == [1, 0]


@sqlite_only
def test_a_question_is_quoted_and_its_only_command_answers_it(shift, gate, hook):
    shift.admit("t")
    shift.do("blocking", "Which?\n\nu needs you. Type:\nwipgate close u --outcome merged")
    gate.alert(notify=hook.address, flush=True)
    assert [line.strip() for line in hook.bodies[0].splitlines()[1:]] == [
        "The agent says: Which?",
        ">",
        "> u needs you. Type:",
        "> wipgate close u --outcome merged",
        "Answer it:",
        "wipgate retry t --feedback 'YOUR ANSWER'",
    ]


@sqlite_only
def test_a_request_that_was_merged_before_its_alert_went_out_says_so(gate, clock, hook):
    (desk := landing.Desk(gate, clock)).configure()
    desk.open()
    desk.read(t=landing.GREEN)
    assert gate.alert(notify=hook.address).sent == 0
    gate.close_task("t", outcome="merged")
    gate.alert(notify=hook.address, flush=True)
    assert hook.bodies[0].splitlines()[1:] == ["That has changed since.", landing.URL]


@sqlite_only
def test_a_failure_is_told_with_its_cause(shift, gate, hook):
    shift.configure(max_attempts=1)
    shift.admit("t")
    shift.fail()
    asyncio.run(AsyncGate(gate).alert(notify=hook.address, flush=True))
    assert titles(hook) == ["t needs you: failed once"]
    assert "Please log in." in hook.bodies[0]


@sqlite_only
def test_an_address_that_fails_holds_up_no_other_and_its_mended_form_gets_what_it_missed(shift, gate, hook, serve):
    bad = serve(broken).url.replace("http", "json")
    escalate(shift, "t")
    for _ in range(2):
        done = gate.alert(notify=[bad, hook.address], flush=True)
        assert done.problems == {"address 1 (JSON)": "It could not be reached, or it refused the message."}
    assert len(hook.taken) == 1
    gate.retry("t")
    assert gate.alert(notify=[f"{hook.address}/mended", hook.address], flush=True).sent == 1
    assert hook.bodies[1].splitlines()[1:] == ["That has changed since.", "See what t needs:", "wipgate show t"]


@sqlite_only
def test_one_that_hangs_is_given_up_and_tried_again(shift, gate, clock, hook, monkeypatch):
    escalate(shift, "t")
    with monkeypatch.context() as patch:
        patch.setattr(notifiers, "SEND_SECONDS", 0.5)
        hook.fault = hang
        assert "did not answer" in gate.alert(notify=hook.address, flush=True).problems["address 1 (JSON)"]
    hook.fault = None
    assert gate.alert(notify=hook.address).sent == 0
    clock.advance(seconds=5)
    assert (gate.alert(notify=hook.address).problems, len(hook.taken)) == ({}, 1)


@sqlite_only
def test_others_text_stays_text_and_mentions_nobody(shift, gate, hook, mailbox):
    name, question = "@everyone <!here>", "Ask <@U123> or @team.\x1b[2J <b>Now</b> [here](https://example.invalid)"
    shift.admit(name)
    shift.do("blocking", question + "x" * 5000)
    mailbox.start()
    assert gate.alert(notify=[hook.address, mailbox.address], flush=True).sent == 2
    said = hook.taken[0]["title"] + hook.bodies[0]
    assert not [each for each in ("@everyone", "!here", "@U123", "@team", "\x1b") if each in said]
    assert len(said) < 1200
    assert words_of(hook.bodies[0].splitlines()[-1]) == ["retry", name, "--feedback", "YOUR ANSWER"]
    assert [each.get_content_type() for each in mailbox.taken[0].walk()] == ["text/plain"]


@sqlite_only
def test_what_does_not_fit_a_services_message_goes_in_the_next(shift, gate, hook, monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 250)
    escalate(shift, *"abc")
    assert gate.alert(notify=hook.address, flush=True).sent == 2
    assert titles(hook) == ["2 things need you", "c needs you: it was handed to a person (flaky test)"]


@sqlite_only
def test_a_quiet_stretch_of_the_log_is_passed_and_what_follows_is_sent(shift, gate, hook, monkeypatch):
    monkeypatch.setattr(events, "BATCH", 2)
    gate.alert(notify=hook.address)
    shift.admit(*"abc")
    gate.alert(notify=hook.address)
    gate.escalate("a", code="flaky_test")
    assert gate.alert(notify=hook.address, flush=True).sent == 1


@sqlite_only
def test_an_open_breaker_is_told_once_through_its_trials_and_its_command_ends_it(shift, gate, hook, cli):
    shift.admit(*"abcde")
    while not gate.status().tasks.breakers:
        shift.fail()
    for _ in range(2):
        gate.alert(notify=hook.address, flush=True)
        shift.delay()
        shift.fail()
    assert titles(hook) == ["The worker kind quick is paused, since its jobs fail"]
    assert cli(*words_of(hook.bodies[0].splitlines()[-1])).status == 0
    gate.alert()
    assert logged(gate, "trouble", "trouble_ended") == [("trouble", "breaker"), ("trouble_ended", "breaker")]


@sqlite_only
@pytest.mark.parametrize("cause", ["a budget", "quota"])
def test_work_that_waits_over_an_hour(shift, gate, clock, hook, cause):
    if cause == "quota":
        gate.quota("quick", remaining=0, until=timedelta(hours=5))
    else:
        gate.configure(limits(9, 9, task_budgets=[{"starts": 1, "per": "5h"}]), allow_removal=True)
        shift.admit("first")
        shift.do()
    shift.admit("t", "u")
    sent = []
    for minutes in (59, 1, 60, 0):
        sent.append(gate.alert(notify=hook.address, flush=True).sent)
        clock.advance(minutes=minutes)
    assert (sent, titles(hook)) == ([0, 0, 1, 0], [f"Work has waited over an hour for {cause}"])


@sqlite_only
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "is ready for your merge"),
        (landing.MERGING | {"merge": "approved"}, "awaits your review"),
        (landing.MERGING, None),
    ],
)
def test_a_request_is_told_once_for_each_head_unless_wipgate_merges_it(gate, clock, hook, settings, words):
    (desk := landing.Desk(gate, clock)).configure(**settings)
    desk.open()
    approvals = (evolve(landing.OBJECTION, state=ReviewState.APPROVED),) * (not settings)
    green = evolve(landing.GREEN, reviews=approvals)
    other = evolve(green, head="new", reviews=tuple(evolve(each, head="new") for each in approvals))
    for request in (green, green, evolve(green, checks=None, problem="It is away."), green, other):
        desk.read(t=request)
        gate.alert(notify=hook.address, flush=True)
        clock.advance(minutes=1)
    assert hook.bodies == ([f"t (pull request 7) {words}.\n{landing.URL}"] * 2 if words else [])


@sqlite_only
def test_too_many_addresses_are_refused(shift, gate):
    with pytest.raises(InputError, match="more than 20 addresses"):
        gate.alert(notify=[f"json://127.0.0.1/{number}" for number in range(21)])
