"""Causes, the log and offers, as a browser shows them."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

from controls.test_landing import GREEN, URL, Desk

from wipgate.adapters import Gate
from wipgate.adapters.testing import Clock

from support import WIPGATE, limits, run
from support.remedies import codes_in
from support.stories import ASK, QUESTION, fail_three_times, run_next


def click(screen, id, shown):
    screen.driver.find_element("id", id).click()
    screen.until(lambda: screen.evaluate(f"document.querySelector('#{id}[aria-current]') != null"))
    screen.until(lambda: sentences(screen) == shown)


def sentences(screen):
    return screen.texts(".event .why > bdi:first-of-type")


def test_every_stuck_or_waiting_row_says_why(screen, serve, gate, cli):
    gate.configure(limits(50, 50))
    for number in range(8):
        gate.admit(f"old-{number}", repository="acme/api")
        gate.escalate(f"old-{number}", code="flaky_test")
    fail_three_times(gate, cli, ["import"])
    gate.admit("ask", repository="acme/api")
    run_next(cli, ASK)
    gate.admit("later", repository="acme/api", after=["import"])
    gate.admit("excluded", repository="acme/api", exclude_kinds=["quick"])
    server = serve()

    screen.visit(server.url + "list?of=stuck")
    rows = screen.texts(".row.stuck")
    assert "Failed three times: exit status 1." in rows[8]
    assert not re.search("psycopg2|Which", screen.driver.page_source)

    screen.visit(server.link)
    assert [
        "later" in each and "It waits for import to be merged." in each for each in screen.texts("#queue .row")
    ] == [True]
    screen.visit(server.url + "list?of=stuck")
    rows = screen.texts(".row.stuck")
    assert "It was handed to a person (flaky test)." in rows[0]
    assert "Failed three times: no module named psycopg2." in rows[8]
    assert f"Its agent cannot go on without an answer: {QUESTION}" in rows[9]
    ages = [re.sub(r" \d.*", "", each) for each in screen.texts(".row.stuck > .time")]
    assert (ages, codes_in(" ".join(rows))) == ([*["stuck for"] * 10, "added"], [])


def test_the_log_has_sentences_and_shows_problems_or_a_period(screen, serve, store, gate, cli):
    with Gate.open(store, clock=Clock(datetime.now(UTC) - timedelta(hours=5))) as earlier:
        earlier.configure(limits(worker_kinds=[{"name": "quick"}]))
        earlier.admit("ask", repository="acme/api", brief="Choose a database.")
        earlier.admit("other", repository="acme/web")
        earlier.close_task("other", outcome="abandoned")
    run_next(cli, ASK)
    gate.hold(reason="Freeze.")
    problems = [
        "Stuck: its agent cannot go on without an answer.",
        "The developer stopped for an answer.",
    ]
    recent = ["A hold was put on all tasks: Freeze.", *problems, "The developer job started on quick."]
    server = serve()

    screen.visit(server.url + "log?repository=api")
    assert sentences(screen)[:4] == recent
    assert sentences(screen)[4:] == ["Its brief was set.", "Admitted."]
    assert screen.texts(".event:has(.critical) .why > bdi:first-of-type") == problems
    assert screen.texts(".event:has(.ok)") == []
    click(screen, "since-1h", recent)
    click(screen, "problems", problems)

    screen.visit(server.url + "log?until=2h&problems=yes")
    assert (sentences(screen), screen.texts("#period")) == (["Closed as abandoned."], ["until 2h"])
    screen.visit(server.url + "log?task=database")
    assert set(screen.texts(".event .subject")) == {"ask"}
    screen.visit(server.url + "log?since=yesterday")
    assert "is no span" in screen.texts("main")[0]


def test_a_task_behind_a_request_says_to_review_and_merge_it(screen, serve, store):
    with Gate.open(store, clock=(clock := Clock(datetime.now(UTC) - timedelta(minutes=5)))) as gate:
        (desk := Desk(gate, clock)).configure()
        desk.open("schema")
        desk.read(schema=GREEN)
        gate.admit("later", repository="acme/api", after=["schema"])
        gate.record("by-hand", role="developer", repository="acme/api")
    server = serve()
    screen.visit(server.url + "task?name=later")
    (page,) = screen.texts("main")
    assert f"Review and merge pull request #7 of schema ({URL})" in page
    assert "--outcome" not in page
    assert screen.evaluate("document.querySelector('.offer a').href") == URL
    screen.visit(server.url + "task?name=by-hand")
    assert re.search("Once by-hand is merged, record that.*--outcome merged", screen.texts("main")[0])


def test_a_copied_command_works_in_a_new_terminal(screen, serve, store, gate):
    gate.configure(limits())
    gate.admit("t", repository="acme/api")
    gate.escalate("t", code="flaky")
    screen.visit(serve().url)
    (line,) = screen.texts(".row.stuck .command code")
    environment = {"PATH": f"{Path(WIPGATE).parent}{os.pathsep}{os.defpath}"}
    if password := urlsplit(store).password:
        assert password not in screen.driver.page_source
        environment["PGPASSWORD"] = unquote(password)
    assert run("sh", "-ec", f"unset WIPGATE_STORE; {line}", env=environment).status == 0
    assert gate.show("t").state == "waiting"
