"""The morning's questions, as an operator asks them of a served overview and its search."""

import re
import signal
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters import Gate
from wipgate.adapters.testing import Clock

from support import limits
from support.foremen import desk  # noqa: F401
from support.morning import seen
from support.pools import until
from support.queues import arrivals
from support.shift import WorkerError

API, WEB = "acme/api", "acme/web"


@pytest.fixture
def url(gate, serve, screen):
    """Of a server whose key the browser has."""
    gate.configure(limits(20, 20), allow_removal=True)
    server = serve("--refresh", 1)
    screen.visit(server.link)
    yield server.url
    screen.evaluate("localStorage.clear()")


def finish(gate, name, repository=API, **inputs):
    gate.admit(name, repository=repository, **inputs)
    with gate.job():
        pass


def tap(screen, selector):
    """As a finger does, on whatever lies at its middle."""
    from selenium.webdriver import ActionChains

    element = screen.driver.find_element("css selector", selector)
    screen.evaluate("(window.old = true, arguments[0].scrollIntoView({block: 'center'}))", element)
    ActionChains(screen.driver, duration=0).click(element).perform()


def follow(screen, selector):
    tap(screen, selector)
    arrived(screen)


def arrived(screen):
    screen.until(lambda: screen.evaluate("!window.old && document.readyState == 'complete'"))
    screen.until(lambda: screen.evaluate("!document.querySelector('.opening')"))


def field(screen):
    return screen.driver.find_element("css selector", "#search [type=search]")


def top_of(screen, selector):
    return screen.evaluate("document.querySelector(arguments[0]).getBoundingClientRect().top", selector)


def is_on_first_screen(screen, selector):
    return screen.evaluate(
        "document.querySelector(arguments[0]).getBoundingClientRect().bottom + scrollY <= innerHeight", selector
    )


def test_a_killed_work_is_the_headline_though_a_job_and_a_build_run(desk, store, url, screen, cli):  # noqa: F811
    desk.admit("leftover", "next")
    before = datetime.now(UTC).replace(microsecond=0)
    work = desk.spawn("work", "--repo", API)
    desk.running("leftover")
    screen.until(lambda: screen.texts("#workers .state, .verdict h2") == ["The factory is at work", "live"])

    work.kill()
    work.wait()
    with arrivals(store) as (join, _):
        join("ci", API, branch="main")
        screen.visit(url)
        assert screen.texts(".verdict h2, #running .name") == ["Nothing takes jobs", "leftover"]
    assert f"process {work.pid}: it was killed" in screen.texts(".verdict p")[0]
    since = datetime.fromisoformat(screen.evaluate("document.querySelector('.verdict time').dateTime"))
    assert before <= since <= datetime.now(UTC)
    (command,) = screen.texts(".verdict code")
    assert re.fullmatch(r"wipgate (--store \S+ )?work --repo acme/api -- COMMAND", command)
    assert is_on_first_screen(screen, ".verdict")
    headline, typed, *_ = cli("status").out.splitlines()
    assert headline.startswith("Nothing takes jobs. next has been left waiting since ")
    assert typed.endswith("work --repo acme/api -- COMMAND")


@pytest.mark.sqlite_only
def test_a_work_that_is_suspended_or_was_stopped_says_so(desk, cli):  # noqa: F811
    desk.admit("t", "u")
    work = desk.spawn("work")
    desk.running("t")

    def said(words):
        return until(lambda: words in (text := cli("status").out) and text)

    said("any job")
    work.send_signal(signal.SIGSTOP)
    said(f"kill -CONT {work.pid}\n")
    work.send_signal(signal.SIGCONT)
    work.terminate()
    said("it starts no further job. Start wipgate work")
    desk.release("t")
    work.wait()
    tasks = desk.gate.status().tasks
    assert (tasks.unserved.task, tasks.unserved.since) == ("u", tasks.workers[0].stopped_at)


@pytest.mark.sqlite_only
def test_a_build_does_not_hide_that_no_work_was_ever_started(gate, store, cli):
    gate.configure(limits())
    gate.admit("t", repository=API)
    with arrivals(store) as (join, _):
        join("ci", API)
        assert cli("status").out.startswith("Work is open, and no job runs. A job can start, and no work runs here.")


def test_full_slots_wait_for_your_review_and_lead_to_the_requests(gate, url, screen, cli):
    gate.configure(limits(2, 2))
    finish(gate, "first", pull_request=7)
    finish(gate, "second", pull_request=8)
    now = datetime.now(UTC)
    seen(gate, "first", "awaiting_review", now - timedelta(hours=3))
    seen(gate, "second", "checks_pending", now)
    screen.visit(url)
    assert screen.texts(".verdict p") == ["1 task awaits your review."]
    assert screen.texts("#landing .why") == ["#8 Its checks have not ended."]

    seen(gate, "second", "ready_to_merge", now, detail="Merge it.")
    for name in ("third", "fourth"):
        gate.admit(name, repository=API)
    screen.visit(url)
    words = ["The factory waits for your review", "2 tasks queue behind first (#7), second (#8)."]
    assert screen.texts(".verdict > *") == words
    assert cli("status").out.startswith(". ".join(words))
    assert screen.texts("#review .why") == [
        "#7 It awaits a review.",
        "#8 It is ready to merge. Merge it.",
    ]
    assert screen.texts("#review .time")[0] == "holds others up waiting for 3h 00m"
    assert screen.evaluate("document.querySelector('.request').href") == "https://forge.example/acme/api/pulls/7"


@pytest.mark.sqlite_only
def test_only_the_reviews_that_would_free_a_task_are_named(gate, cli):
    gate.configure(limits(9, 9, repositories={API: (1, 1)}))
    for name, repository in [("in-api", API), ("unrelated", WEB), ("needed", WEB), ("broken", WEB)]:
        finish(gate, name, repository)
    gate.escalate("broken", code="unclear")
    gate.admit("after-broken", repository=WEB, after=["broken"])
    assert gate.status().tasks.behind_review == 0

    gate.admit("crowded", repository=API)
    gate.admit("after-needed", repository=WEB, after=["needed"])
    gate.admit("free", repository=WEB)
    assert "Some work waits for your review. 2 tasks queue behind in-api, needed.\n" in cli("status").out


def test_a_hold_and_a_stuck_task_are_both_at_the_top(gate, url, screen, cli):
    gate.start("t", repository=API)
    gate.hold(reason="A release")
    gate.hold(repository=WEB, reason="A move")
    gate.escalate("t", code="unclear")
    screen.visit(url)
    assert screen.texts("#summary h2") == ["1 task needs a person", "All tasks are on hold"]
    assert screen.texts("#finding-held > p") == ["A release. Also held: acme/web."]
    assert is_on_first_screen(screen, "#summary")
    assert cli("status").out.startswith("1 task needs a person. Stuck: t.\nAll tasks are on hold. A release.")

    tap(screen, "#finding-held button")
    screen.until(lambda: screen.texts("#finding-held h2") == ["acme/web is on hold"])


def test_abandoned_tasks_are_named_and_each_figure_leads_to_its_tasks(store, url, screen, cli):
    now = datetime.now(UTC)
    with Gate.open(store, clock=(clock := Clock(now - timedelta(days=9))), actor="night shift") as gate:
        for hours, name, outcome in [
            (200, "ancient", "merged"),
            (30, "old", "abandoned"),
            (29, "earlier", "merged"),
            (9, "b", "abandoned"),
            (8, "c", "abandoned"),
            (7, "a", "abandoned"),
            (2, "late", "merged"),
        ]:
            clock.now = now - timedelta(hours=hours)
            gate.admit(name, repository=API)
            with suppress(WorkerError), gate.job() as job:
                if name == "c":
                    raise WorkerError
                gate.spend(job.dispatch, cost="1")
            gate.close_task(name, outcome=outcome)
    screen.visit(url)
    assert screen.texts("#abandoned .name") == ["a", "c", "b"]
    assert "Abandoned in the last 24 hours: a, c, b." in cli("status").out
    for selector, names in {
        "#count-merged": ["late"],
        "#count-spent": ["late", "a", "b"],
        "[href$=merged-week]": ["late", "earlier"],
        "[href$=abandoned-week]": ["a", "c", "b", "old"],
        "[href$=failed-day]": ["c"],
    }.items():
        screen.visit(url)
        follow(screen, selector)
        assert screen.texts(".match .name") == names
    assert screen.texts(".chips [aria-current]") == ["A job failed in the last 24 hours"]
    follow(screen, "#state-merged")
    assert screen.texts(".match .name") == ["late", "earlier", "ancient"]


def test_a_task_and_its_log_are_found_by_the_same_words(gate, url, screen):
    gate.admit("one", repository=API, brief="Send the weekly Digest.", pull_request=537)
    gate.admit("two", repository=WEB, brief="Caf\N{LATIN SMALL LETTER E WITH ACUTE} menus", branch="agent/dark-mode")
    gate.admit("three", repository=WEB, pull_request=5370)
    for words, names in {
        "digest+weekly": {"one"},
        "%23537": {"one"},
        "dark-mode": {"two"},
        "cafe%CC%81": {"two"},
        "WEB": {"two", "three"},
        "digest+web": set(),
    }.items():
        screen.visit(f"{url}tasks?name={words}")
        assert set(screen.texts(".match .name")) == names, words
        screen.visit(f"{url}log?task={words}")
        assert set(screen.texts(".event .name")) == names, words
    screen.visit(f"{url}log?repository=api")
    assert set(screen.texts(".event .name")) == {"one"}


def test_back_and_a_change_of_state_keep_the_form_true(gate, url, screen):
    for name in ("apple", "apricot", "pear"):
        gate.admit(name, repository=API)
    gate.close_task("apricot", outcome="abandoned")

    def shown():
        return field(screen).get_property("value"), screen.texts(".chips [aria-current]"), screen.texts(".match .name")

    screen.visit(url + "tasks")
    field(screen).send_keys("apr")
    follow(screen, "#state-abandoned")
    assert shown() == ("apr", ["Abandoned"], ["apricot"])
    field(screen).send_keys("ooo")
    follow(screen, "#search button")
    assert shown() == ("aprooo", ["Abandoned"], [])
    for wanted in [("apr", ["Abandoned"], ["apricot"]), ("", ["All"], ["pear", "apple", "apricot"])]:
        screen.driver.back()
        arrived(screen)
        assert shown() == wanted


def test_the_page_stays_where_it_is_when_the_first_task_gets_stuck(gate, url, screen):
    for number in range(8):
        gate.start(f"t-{number}", repository=API)
        gate.admit(f"u-{number}", repository=API)
    screen.visit(url)
    screen.evaluate("document.querySelector('#queue li').scrollIntoView()")
    place, scrolled = top_of(screen, "#queue li"), screen.evaluate("scrollY")

    gate.escalate("t-0", code="unclear")
    screen.until(lambda: screen.texts("#stuck"))
    assert top_of(screen, "#queue li") == pytest.approx(place, abs=1)
    assert screen.evaluate("scrollY") > scrolled + 30
    gate.close_task("t-0", outcome="merged")
    screen.until(lambda: not screen.texts("#stuck"))
    assert top_of(screen, "#queue li") == pytest.approx(place, abs=1)


def test_times_are_the_readers_money_is_rounded_and_unused_pools_are_left_out(gate, store, url, screen, cli):
    gate.configure(limits(task_budgets=[{"cost": 3, "per": "24h", "estimate": 0.5}]))
    gate.admit("t", repository=API)
    with gate.job() as job:
        gate.spend(job.dispatch, cost="2.345678912")
    until = (datetime.now(UTC) + timedelta(days=2)).replace(hour=3, minute=0, second=0, microsecond=0)
    gate.hold(reason="A release", until=until)
    screen.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kathmandu"})
    try:
        screen.visit(url)
        assert "8:45:00" in screen.texts(".verdict time")[0]
    finally:
        screen.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})
    assert "2.35 of 3" in screen.texts("#budgets")[0]
    assert ("2.35 of 3" in (text := cli("status").out), "POOL" in text) == (True, False)
    assert screen.texts(".tile .name") == ["Tasks in flight", "In integration"]
    with arrivals(store) as (join, _):
        join("ci", API)
        screen.until(lambda: screen.texts(".tile .name")[2:] == ["Builds"])


def test_rows_are_easy_to_tap_and_no_caution_is_hidden(gate, url, screen, size):
    gate.start("t", repository=API)
    gate.escalate("t", code="unclear")
    finish(gate, "done", pull_request=7)
    seen(gate, "done", "awaiting_review", datetime.now(UTC))
    gate.admit("u", repository=API)
    screen.visit(url)
    said = screen.texts("#stuck")[0].lower()
    assert {each.text.lower() in said for each in gate.show("t").offers} == {True}
    is_phone = size[0] < 500
    if is_phone:
        heights = "[...document.querySelectorAll(arguments[0])].map(e => e.getBoundingClientRect().height)"
        assert min(screen.evaluate(heights, ".row, nav a, .counts a, .total, .request, .copy, .act summary")) >= 44
    follow(screen, "#queue .why" if is_phone else "#queue .name")
    assert screen.texts(".heading h2") == ["u"]
