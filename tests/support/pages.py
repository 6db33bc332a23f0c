"""For tests that act on the dashboard: tasks that need a person, and pressing a button."""

from . import limits


def _config(*, breaker):
    return limits(50, 50, task_queue={"max_attempts": 1, "breaker_tasks": 3 if breaker else 100})


def fails(gate, task, output, *, breaker=False):
    """It is then stuck, and `output` is what its job has printed."""
    gate.configure(_config(breaker=breaker))
    gate.admit(task, repository="acme/api")
    with gate.job() as job:
        job.run(["sh", "-c", 'printf "%s\\n" "$0"; exit 1', output])


def asks(gate, task, question):
    gate.admit(task, repository="acme/api")
    with gate.job() as job:
        job.report(verdict="blocking", text=question)


def press(browser, within, action, text=None):
    """Open the first such form, type, send it, and give what the page then says."""
    form = browser.driver.find_element("css selector", f"{within} [data-action={action}]")
    browser.evaluate("document.getElementById('news').replaceChildren()")
    if form.tag_name == "details" and not form.get_property("open"):
        form.find_element("css selector", "summary").click()
    assert not browser.overflows()
    if text:
        form.find_element("css selector", "[data-bytes]").send_keys(text)
    button = form.find_element("css selector", "button")
    browser.evaluate("window.pressed = arguments[0]", button)
    button.click()
    browser.until(lambda: not browser.evaluate("pressed.disabled"))
    (said,) = browser.texts("#news p, .refusal")
    return said
