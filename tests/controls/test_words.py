"""Why a task is stuck or waits, in words, and offers that are true."""

import pytest
from attrs import evolve
from controls.test_landing import GREEN, RUNNING, URL, desk  # noqa: F401
from controls.test_next import MOVED, TOLD, words_of

from wipgate.adapters import Gate
from wipgate.adapters._messages.reasons import REASONS, meaning_of
from wipgate.adapters._web.listings import listings
from wipgate.policy import CapacityReason
from wipgate.policy._readiness import ROWS

from support import limits
from support.stories import ASK, FAIL, QUESTION, fail_three_times, run_next

pytestmark = pytest.mark.sqlite_only


def row(text, task):
    return next(line for line in text.splitlines() if line.startswith(f"{task}  "))


@pytest.mark.parametrize("reason", ROWS)
def test_every_reason_has_its_words(reason):
    assert reason in REASONS or reason in list(CapacityReason)
    assert "_" not in meaning_of(reason)
    assert "a-1, b-2" in meaning_of(reason, ["a-1", "b-2"])


def test_a_failure_has_its_count_and_its_last_line_in_every_row(gate, cli):
    fail_three_times(gate, cli, names := [f"t-{number}" for number in range(2)])
    words, status = "Failed three times: no module named psycopg2.", cli("status").out
    assert [name for name in names if words not in row(status, name) or "stuck for " not in row(status, name)] == []
    assert cli("show", "t-1").out.startswith(f"t-1 (acme/api) is stuck. {words}\n")
    assert (f"  {words}\n" in cli("explain", "t-1").out, f"\n{words}\n" in cli("ready").out) == (True, True)
    assert "psycopg2" not in cli("status", "--json").out


def test_a_delay_says_what_failed(factory, cli):
    factory.admit()
    run_next(cli, FAIL)
    assert "It will be tried again, after failing once: no module named psycopg2." in cli("show", "t").out


def test_a_question_is_the_cause_and_its_answer_the_first_offer(factory, gate, cli):
    factory.admit()
    run_next(cli, ASK)
    assert f"Its agent cannot go on without an answer: {QUESTION}" in row(cli("status").out, "t")
    assert [each.action for each in gate.show("t").offers] == ["give_feedback"]


def test_a_task_that_waits_for_another_names_it_and_is_not_next(factory, cli):
    factory.admit("schema")
    factory.admit(after=["schema"], priority=5)
    status = cli("status").out
    assert "It waits for schema to be merged." in row(status, "t")
    assert "Next in the queue: schema.\n" in status


def test_a_stuck_task_is_not_also_in_the_queue(factory, gate):
    MOVED["all_kinds_excluded"][0](factory, "t")
    factory.admit("free")
    tasks, queue = gate.status().tasks, listings(gate.status())["queue"]
    assert ([each.task for each in tasks.attention], [each.task for each in queue.items]) == (["t"], ["free"])
    assert queue.total == 1


@pytest.mark.parametrize(
    ("request_", "words"),
    [(GREEN, "review and merge"), (evolve(GREEN, checks=RUNNING), "once it is ready, review and merge")],
)
def test_a_request_is_to_be_merged_and_never_to_be_recorded_as_merged(desk, request_, words):  # noqa: F811
    desk.clock.advance(hours=2)
    desk.read(t=request_)
    desk.gate.admit("later", repository="acme/api", after=["t"])
    for task in ("t", "later"):
        found = desk.gate.show(task)
        assert found.offers[-1].text == f"{words} pull request #7 of t ({URL})"
        assert [each.command for each in found.offers if each.command] == []


def test_a_request_that_no_sync_reads_is_closed_by_hand_after_its_merge(desk):  # noqa: F811
    found = desk.gate.show("t")
    assert ([each.action for each in found.offers], found.next) == (["merge_request", "close_merged"], ())


def test_no_retry_is_offered_until_a_spent_budget_is_raised(factory, gate):
    TOLD["own_budget_spent"][0](factory, "t")
    gate.escalate("t", code="flaky")
    (offer,) = gate.show("t").offers
    assert (offer.action, '"cost": "4"' in offer.text) == ("raise_budget", True)
    gate.configure({"task_budgets": [{"cost": 4, "per": "task", "estimate": 2}]}, allow_removal=True)
    assert gate.show("t").next == ("wipgate retry t",)


def test_a_retry_of_a_landing_task_names_the_flags(factory, cli):
    MOVED["reported"][0](factory, "t")
    assert "add --feedback TEXT or --new-round" in cli("retry", "t").err


@pytest.mark.parametrize(
    ("arguments", "marker"),
    [(("resume", "t"), "lift it with: "), (("close", "t", "--outcome", "merged"), "free it with: ")],
)
def test_a_hint_works_in_a_terminal_without_the_variable(factory, gate, cli, monkeypatch, arguments, marker):
    MOVED["enrolled_with_no_job"][0](factory, "t")
    gate.hold(reason="Wait.")
    line = cli(*arguments).out.partition(marker)[2].splitlines()[0]
    monkeypatch.delenv("WIPGATE_STORE")
    assert cli(*words_of(line)).status == 0
    assert not (gate.holds() and gate.show("t").claims)


def test_the_default_store_goes_unnamed(cli, monkeypatch):
    monkeypatch.delenv("WIPGATE_STORE", raising=False)
    with Gate.open() as gate:
        gate.configure(limits())
        gate.admit("t", repository="acme/api")
    assert "  $ wipgate start t\n" in cli("show", "t").out
