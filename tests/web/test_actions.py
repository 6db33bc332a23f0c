"""The buttons, pressed in a real Chromium against a real `wipgate serve`."""

import subprocess

import pytest

from support import WIPGATE
from support.pages import asks, fails, press


def last(gate, kind):
    return [event for event in gate.events(limit=1000) if event.kind == kind][-1]


def is_ours(event):
    return event.actor.endswith(" (dashboard)") and "@" in event.actor


def test_retry_from_the_overview_and_with_feedback(served, screen):
    gate = served.gate
    fails(gate, "plain", "Please log in.")
    fails(gate, "told", "Please log in.")
    screen.visit(served.link)

    assert press(screen, "#stuck li", "retry") == "plain goes on."
    assert screen.texts("#stuck .name") == ["told"]
    assert is_ours(last(gate, "retried"))

    screen.visit(served.url + "task?name=told")
    assert (
        press(screen, "#next-steps", "retry", "Use the token.\nIt's in «.env» & +100 %")
        == "told goes on with what you wrote."
    )
    assert screen.texts("#feedback pre") == ["Use the token. It's in «.env» & +100 %"]
    assert [(each.state, each.feedback) for each in map(gate.show, ["plain", "told"])] == [
        ("waiting", ()),
        ("waiting", ("Use the token.\nIt's in «.env» & +100 %",)),
    ]
    assert screen.problems() == []


def test_an_answer_outlasts_a_refresh_a_reload_and_a_refusal_and_reaches_the_next_job(served, screen):
    gate = served.gate
    asks(gate, "t", "Euros or dollars?")
    screen.visit(served.link)
    screen.visit(served.url + "task?name=t")
    assert screen.texts("#question pre") == ["Euros or dollars?"]
    typed = "[document.querySelector('#question textarea').value, document.activeElement.name ?? null]"

    screen.driver.find_element("css selector", "#question textarea").send_keys("Eur")
    gate.hold(reason="A panel comes.")
    screen.until(lambda: screen.texts("#holds"))
    gate.resume()
    assert screen.evaluate(typed) == ["Eur", "feedback"]
    screen.visit(served.url + "task?name=t")
    assert screen.evaluate(typed)[0] == "Eur"

    assert screen.texts("#question label .quiet") == ["up to 64 KiB"]
    screen.evaluate("document.querySelector('#question textarea').value += 'é'.repeat(32767)")
    assert press(screen, "#question", "answer") == "This is 65,537 bytes; the limit is 65,536."
    screen.evaluate("(field => field.value = field.value.slice(0, -1))(document.querySelector('#question textarea'))")
    assert press(screen, "#question", "answer", "!") == "t goes on with what you wrote."

    assert (screen.texts("#question"), screen.evaluate("sessionStorage.length")) == ([], 0)
    assert is_ours(last(gate, "retried"))
    with gate.job() as job:
        assert f"Eur{'é' * 32766}!" in job.feedback


def test_hold_and_resume_of_a_task_and_of_all(served, screen):
    gate, name = served.gate, "a\u202e <b>&task=b%41+"
    gate.admit(name, repository="acme/api")
    gate.hold(name, reason="Another's.", name="audit")
    screen.visit(served.link)

    assert press(screen, "main", "hold", "Release day") == "All tasks are on hold. Jobs that run now go on."
    assert ([each.reason for each in gate.holds()], is_ours(last(gate, "held"))) == (["Release day"], True)
    assert press(screen, "#summary", "resume") == "The hold on all tasks is lifted."
    assert (gate.holds(), is_ours(last(gate, "resumed"))) == ((), True)

    screen.visit(screen.evaluate("document.querySelector('#holds a').href"))
    assert press(screen, "#controls", "hold").endswith(" is on hold. Jobs that run now go on.")
    assert [each.reason for each in gate.holds(name)] == ["Held from the dashboard.", "Another's."]
    assert press(screen, "#holds li:last-child", "resume").endswith("is lifted. Another hold still applies.")
    press(screen, "#holds", "resume")
    assert (gate.holds(name), screen.texts("#holds")) == ((), [])


def test_a_paused_kind_is_resumed(served, screen):
    for name in "abc":
        fails(served.gate, name, "Please log in.", breaker=True)
    assert served.gate.status().tasks.breakers
    screen.visit(served.link)
    assert press(screen, "#breakers", "resume").endswith(" takes jobs again.")
    assert (served.gate.status().tasks.breakers, is_ours(last(served.gate, "breaker_closed"))) == ((), True)


def test_output_is_live_and_cancel_ends_the_job(served, screen, tmp_path):
    served.gate.admit("t", repository="acme/api")
    command = [WIPGATE, "next", "--", "sh", "-c", "seq 200; tail -f said"]
    (said := tmp_path / "said").write_text("Reading the tests\n")
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            screen.visit(served.link)
            screen.visit(served.url + "task?name=t")
            screen.until(lambda: "".join(screen.texts(".tail")).endswith("200 Reading the tests"))
            with said.open("a") as file:
                file.write("Running them\n")
            screen.until(lambda: screen.texts(".tail")[0].endswith("Running them"))
            bottoms = "['.tail', '.tail pre'].map(e => document.querySelector(e).getBoundingClientRect().bottom)"
            box, text = screen.evaluate(bottoms)
            assert (text <= box, screen.texts(".spoke")[0].startswith("last spoke ")) == (True, True)

            assert press(screen, "#jobs", "cancel").startswith("The job ")
            process.wait(60)
        finally:
            process.terminate()
    screen.until(lambda: screen.texts(".output summary") == ["Its last output"])
    assert (served.gate.show("t").jobs[0].outcome, is_ours(last(served.gate, "cancelled"))) == ("cancelled", True)


def test_abandon_asks_first_and_a_refusal_says_why(served, screen):
    gate = served.gate
    for name in ("t", "late"):
        gate.admit(name, repository="acme/api")
    screen.visit(served.link)
    screen.visit(served.url + "task?name=t")
    screen.driver.find_element("css selector", "[data-action=abandon] summary").click()
    assert screen.texts("[data-action=abandon] p")[0].startswith("Give up t? ")
    assert gate.show("t").state == "waiting"
    assert press(screen, "#controls", "abandon") == "t is abandoned."
    assert (screen.texts(".heading .state, .act"), is_ours(last(gate, "closed"))) == (["abandoned"], True)

    screen.visit(served.url + "task?name=late")
    screen.evaluate("[readings++, clearTimeout(timer)]")
    gate.close_task("late", outcome="merged")
    assert "is closed as merged" in press(screen, "#controls", "abandon")
    assert gate.show("late").state == "merged"


@pytest.mark.sqlite_only
def test_a_task_gets_no_button_for_the_remedy_of_the_task_that_it_waits_for(served, screen):
    fails(served.gate, "first", "Please log in.")
    served.gate.admit("second", repository="acme/api", after=["first"])
    screen.visit(served.link)
    screen.visit(served.url + "task?name=second")
    assert screen.texts(".act summary") == ["Hold…", "Abandon…"]
    assert screen.texts("#next-steps code")[0].endswith(" retry first")
