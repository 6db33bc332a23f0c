"""A task's page, with all that others can write into it."""

import pytest

from support.pages import asks, fails, press

HOSTILE = '</pre></textarea><img id="injected" src=x onerror=alert(1)><script>alert(1)</script>{{ 7 * 7 }}'


def is_unharmed(screen):
    return (screen.evaluate("document.getElementById('injected')"), screen.problems()) == (None, [])


def test_each_attempt_has_its_output_and_that_and_a_question_stay_text(served, screen):
    gate = served.gate
    fails(gate, "t", f"{'x' * 500}\n\x1b]0;title\x07\u202e{HOSTILE}")
    screen.visit(served.link)
    assert (HOSTILE in screen.texts("#stuck .cause")[0], is_unharmed(screen)) == (True, True)
    gate.spend(gate.show("t").jobs[0].dispatch, cost="1.255001")
    gate.retry("t")
    with gate.job() as job:
        gate.spend(job.dispatch, cost="2")
        job.run(["echo", "The second attempt"])
        job.report(verdict="blocking", text=HOSTILE)

    screen.visit(served.url + "task?name=t")
    assert screen.texts("#question pre, .tail, #cost") == [HOSTILE, "The second attempt", "3.26"]
    screen.driver.find_element("css selector", ".output summary").click()
    assert screen.texts(".tail")[0].endswith(f"\\u202e{HOSTILE}")
    press(screen, "#question", "answer", HOSTILE)
    assert (screen.texts("#feedback pre"), is_unharmed(screen)) == ([HOSTILE], True)

    gate.close_task("t", outcome="abandoned")
    asks(gate, "free", "What did it cost?")
    screen.visit(served.url + "task?name=free")
    assert screen.texts("#cost") == ["not reported"]
    gate.retry("free")
    with gate.job() as job:
        gate.spend(job.dispatch, cost="2")
    screen.until(lambda: screen.texts("#cost") == ["at least 2.00"])


@pytest.mark.parametrize("project", ["gitea"], indirect=True)
def test_its_request_has_checks_reviews_and_rounds_which_stay_text(project, serve, screen):
    forge, repository = project.server, project.repository
    project.admit("t", {"notes.txt": "One\n"}, {"injected": {"notes.txt": "Two\n"}})
    project.work()
    project.sync()
    number, reviewer = project.number("t"), forge.member(repository)
    head = forge.request_head(repository, number)
    forge.check(repository, head, "ci")
    forge.check(repository, head, HOSTILE, "failure")
    forge.review(repository, number, reviewer, "approve")
    project.sync()
    server = serve("--refresh", 1)
    screen.visit(server.link)
    screen.visit(server.url + "task?name=t")

    assert screen.texts("#checks li, #reviews li") == [f"{HOSTILE} failed", "ci passed", f"{reviewer} approved"]
    assert screen.texts("#request .name") == ["It is ready to merge."]
    assert screen.evaluate("document.querySelector('#request a').href") == project.gate.show("t").landing.url

    forge.comment(repository, number, reviewer, f"/agent {HOSTILE}")
    project.sync()
    assert screen.until(lambda: screen.texts("#rounds li"))[0].startswith("Round 1 after a request for changes")
    assert (HOSTILE in screen.texts("#feedback")[0], is_unharmed(screen)) == (True, True)

    project.work()
    screen.until(lambda: screen.texts("#controls [data-action=answer]"))
    press(screen, "#controls", "answer", "Once more.")
    assert screen.texts("#rounds li")[1].startswith("Round 2 after a retry")

    forge.new_label(repository, "agent")
    forge.label(repository, issue := forge.issue(repository, reviewer), reviewer, "agent")
    project.sync(issues="agent", repositories=[repository])
    screen.visit(f"{server.url}task?name={repository}%23{issue}")
    assert screen.evaluate("[...document.querySelectorAll('#facts a')][1].href").endswith(f"/issues/{issue}")
