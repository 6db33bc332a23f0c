"""What a night of agents that misbehave leaves, as the pages and the text tell it."""

import json
import re
from decimal import Decimal

import pytest

from wipgate.adapters._messages.budgets import money
from wipgate.adapters._web.app import application
from wipgate.adapters._web.dashboard import Dashboard
from wipgate.policy._status import findings_of

from support import limits
from support.pages import asks

pytestmark = pytest.mark.sqlite_only

SAID = "the-agent-said-this"
READINGS = ["", "list?of=stuck", "list?of=queue", "tasks", "task?name=t", "task.json?name=t", "log", "status.json"]


def read(gate, address, key=""):
    client = application(gate._store, Dashboard(gate.show), ["localhost"], "key").test_client()
    got = client.get(f"/{address}", headers={"Wipgate-Key": key})
    assert got.status_code == 200
    return got.text


def spends(gate, task, cost, verdict="pass"):
    gate.admit(task, repository="acme/api")
    with gate.job() as job:
        job.spend(cost=cost)
        job.report(verdict=verdict, text="Done.")


@pytest.mark.parametrize(
    ("attempts", "result", "lead"),
    [
        (1, {"is_error": True, "result": SAID}, "The agent reported an error"),
        (3, {"num_turns": 0, "result": SAID}, "The agent did no work"),
    ],
)
def test_an_agents_error_message_needs_the_key(gate, attempts, result, lead):
    gate.configure(limits(task_queue={"max_attempts": attempts, "retry_seconds": 3600}))
    gate.admit("t", repository="acme/api")
    with gate.job() as job:
        job.run(["echo", json.dumps({"type": "result", "subtype": "success"} | result)], agent="claude")
    gate.alert()

    assert [each for each in READINGS if SAID in read(gate, each)] == []
    for address in ["", "tasks", "task?name=t", "task.json?name=t", "log"]:
        assert (f"{lead}." in read(gate, address), f"{lead}: {SAID}" in read(gate, address, "key")) == (True, True)


def test_a_task_is_sent_back_only_if_its_budget_has_room(gate):
    gate.configure(limits(5, 5, task_budgets=[{"cost": 6, "per": "task", "estimate": 1}]))
    spends(gate, "cheap", "5")
    spends(gate, "dear", "5.8")

    pages = [read(gate, f"task?name={task}", "key") for task in ("cheap", "dear")]

    assert ['data-action="answer"' in each for each in pages] == [True, False]
    assert ["To send it back, raise the budget" in each for each in pages] == [False, True]


def test_a_task_past_its_own_budget_is_stuck_and_no_work_waits_for_a_budget(gate, cli):
    gate.configure(limits(5, 5, task_budgets=[{"cost": 6, "per": "task", "estimate": 1}]))
    spends(gate, "t", "7.5")
    gate.retry("t", feedback="More.")

    assert findings_of(gate.status()) == ["stuck"]
    assert "7.50 of 6, and a job needs 1." in " ".join(cli("status").out.split())


def test_a_question_is_told_in_words_and_only_an_answer_is_offered(gate, cli):
    gate.configure(limits(5, 5))
    asks(gate, "t", "Which database?")

    for text in (cli("show", "t").out, re.sub(r"(?s)<(style|script).*?</\1>|<.*?>", "", read(gate, "task?name=t"))):
        assert "stopped for an answer" in text
        assert re.findall("(?i)succeeded|exception|round 0|generation|not closed|gave up|then retry", text) == []
    assert "not closed" not in cli("status").out

    gate.retry("t", feedback="SQLite.")
    gate.admit("t", again=True, priority=2)
    assert {"  admitted: twice, so this is generation 2", "  priority: 2"} <= {*cli("show", "t").out.splitlines()}


def test_the_log_names_an_actor_only_for_what_someone_chose(gate, cli):
    gate.configure(limits(5, 5))
    asks(gate, "t", "Which database?")
    gate.retry("t", feedback="SQLite.")
    gate.escalate("t", code="unclear")

    named = re.findall(r"t: (\w+).*  by ", cli("log", "t").out)

    assert named == ["Admitted", "Retried", "Stuck"]
    assert read(gate, "task?name=t").count(">by <bdi>") == len(named)


def test_status_says_where_the_remedies_of_the_other_stuck_tasks_are(gate, cli):
    gate.configure(limits(5, 5))
    for task in "abcd":
        assert "For the others" not in cli("status").out
        asks(gate, task, "Which database?")
    assert re.search("For the others: wipgate.* show TASK", cli("status").out)


def test_money_has_two_places_unless_those_would_hide_it():
    amounts = ["2", "2.1", "1.42", "1234.5678", "0", "0.004"]
    assert [money(Decimal(each)) for each in amounts] == ["2.00", "2.10", "1.42", "1,234.57", "0.00", "0.004"]
