"""The pages of `wipgate serve`, in a real Chromium. Most tests share one factory and one server for each store."""

import signal
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
import urllib3
from benchmarks.harness import copy_task

from wipgate.adapters._gate.search import search_tasks
from wipgate.adapters._store import tasks
from wipgate.policy import to_wire
from wipgate.policy._log import is_told
from wipgate.policy._status import Search

from support import limits
from support.morning import morning, serving
from support.queues import arrivals
from support.remedies import unaddressed

pytestmark = pytest.mark.long_on_postgres

HOSTILE = '../<img id="injected" src=x> &name=b#{{ 7 * 7 }}%41+'


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def site(request, tmp_path_factory):
    """The server, with the factory's `gate`."""
    folder = tmp_path_factory.mktemp("site")
    location = str(folder / "store") if request.param == "sqlite" else request.getfixturevalue("postgres").new_store()
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("WIPGATE_STORE", location)
            patch.setenv("XDG_STATE_HOME", str(folder))
            gate = stack.enter_context(morning(location))
            server = stack.enter_context(serving("--refresh", 1, "--forge-base", "https://forge.example/git/"))
        server.gate = gate
        yield server


def ask(url):
    return urllib3.request("GET", url, headers={"Connection": "close"}, retries=False, timeout=120)


def follow(browser, selector):
    browser.open(browser.evaluate("document.querySelector(arguments[0]).href", selector))


def search(browser, name):
    browser.driver.find_element("css selector", "#search input").send_keys(f"{name}\n")
    browser.until(lambda: browser.evaluate("document.readyState == 'complete' && location.search"))


def fits_the_screen(browser, selector):
    return browser.evaluate(
        "document.querySelector(arguments[0]).getBoundingClientRect().bottom <= innerHeight", selector
    )


def test_the_overview_leads_with_what_is_stuck_and_then_shows_the_work(site, views):
    order = [job.task for job in site.gate.queue().jobs]
    for browser in views(site.url):
        assert browser.texts(".verdict h2") == ["2 tasks need a person"]
        assert browser.texts(".counts li")[:5] == ["Stuck 2", "Waiting 3", "Running 3", "Landing 2", "Merged 24h 3"]
        assert browser.texts("#stuck .cause")[0].startswith("Failed three times: ")
        assert browser.texts("#stuck .command code")[0].endswith(" retry migrate-invoice-ids")
        assert "digest" not in browser.texts("#stuck")[0]
        assert fits_the_screen(browser, "#stuck li")
    sections = browser.evaluate("[...document.querySelectorAll('section')].map(e => e.id)")
    wanted = [
        "stuck",
        "review",
        "abandoned",
        "running",
        "queue",
        "landing",
        "issues",
        "workers",
        "budgets",
        "quota",
        "day",
        "week",
    ]
    assert [name for name in sections if name in wanted] == wanted
    assert browser.texts("#queue .name") == order == ["fix-login-timeout", "export-invoices-csv", "lazy-load-charts"]
    shares = "[...document.querySelectorAll(arguments[0])].map(e => parseFloat(e.getAttribute(arguments[1])))"
    assert browser.evaluate(shares, "#running rect", "width") == pytest.approx([85, 38, 10], abs=4)
    assert browser.texts("#running .warning .time")[0].endswith("of 1h 00m")
    assert browser.texts(".request") == ["#482", "#1291"]
    assert " of 120 has room eases in " in browser.texts("#budgets li")[0]
    assert browser.texts("#quota li")[0].startswith("codex used up back in 2h ")
    assert browser.texts("#week .total")[:3] == ["12 tasks merged", "1 abandoned", "5 jobs failed"]
    merged = [day.merged for day in site.gate.status().activity.days if day.merged]
    heights = browser.evaluate(shares, "#week .merged rect", "height")
    assert heights == pytest.approx([100 * count / max(merged) for count in merged], abs=0.1)


def test_a_task_has_a_page_and_its_json(site, views):
    for browser in views(site.url + "task?name=migrate-invoice-ids"):
        assert browser.texts(".heading p") == [
            "stuck Failed three times: WorkerError: 3 tests of test_invoices.py fail."
        ]
        assert browser.texts("#jobs .state") == ["failed"] * 3
    place = "e => ['x', 'width'].map(key => parseFloat(e.getAttribute(key)))"
    bars = browser.evaluate(f"[...document.querySelectorAll('#jobs rect')].flatMap({place})")
    assert bars == pytest.approx([100 * minutes / 83 for minutes in (0, 24, 29, 31, 65, 18)], abs=1)
    assert "cost 2.85 · 598,500 tokens" in browser.texts("#jobs li")[1]
    assert "export-invoices-csv" in browser.texts("#facts a")
    assert browser.evaluate("document.querySelector('#brief pre').textContent").count("\n") == 3
    assert browser.texts("#events .why")[0].startswith("Stuck: ")

    served = ask(browser.evaluate("document.getElementById('json').href")).json()
    shown = to_wire(site.gate.show("migrate-invoice-ids"))
    assert [unaddressed(line) for line in served["next"]] == shown["next"]
    varying = dict.fromkeys(["age_seconds", "next", "offers"])
    assert served | varying == shown | varying

    permission = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
    browser.driver.execute_cdp_cmd("Browser.grantPermissions", permission)
    browser.driver.find_element("css selector", ".copy").click()
    assert [browser.until(lambda: browser.evaluate("navigator.clipboard.readText()"))] == served["next"]

    browser.open(site.url + "task?name=retry-webhooks")
    assert browser.evaluate("document.querySelector('.request').href") == "https://forge.example/git/acme/api/pulls/482"
    assert browser.texts("#next-steps p")[0].startswith("Review and merge pull request #482 ")


def test_the_log_pages_back_to_its_beginning_and_filters(site, views):
    for browser in views(site.url + "log"):
        assert len(browser.texts(".event")) == 50
    seen = []
    while True:
        seen += browser.evaluate("[...document.querySelectorAll('.event')].map(e => e.id)")
        if not browser.texts("#next"):
            break
        follow(browser, "#next")
    assert seen == [f"event-{event.seq}" for event in reversed(site.gate.events(limit=1000).events) if is_told(event)]
    browser.open(site.url + "log")
    search(browser, "retry-webhooks")
    told = filter(is_told, site.gate.events("retry-webhooks").events)
    assert browser.texts(".event .subject") == [event.task for event in told]


def test_a_search_and_its_filters_are_kept_in_the_address(site, views):
    for browser in views(site.url + "tasks?repository=Billing"):
        assert set(browser.texts(".match .who .quiet")) == {"acme/billing"}
    search(browser, "INVOICE")
    assert browser.texts(".match .name") == ["export-invoices-csv", "migrate-invoice-ids"]
    follow(browser, "#state-waiting")
    assert browser.evaluate("location.search") == "?name=INVOICE&repository=Billing&state=waiting"
    assert browser.texts(".match .name, .pager .quiet") == ["export-invoices-csv", "1\N{EN DASH}1 of 1"]
    browser.open(site.url + "tasks?state=merged")
    assert browser.texts(".match .name") == [f"issue-{number}" for number in range(311, 299, -1)]


def test_a_list_has_a_page(site, views):
    for browser in views(site.url + "list?of=running-review"):
        assert browser.texts("#list .why") == ["#482 PR target"]


def test_a_refresh_keeps_the_selection_the_focus_the_scroll_and_what_was_typed(site, browser):
    browser.open(site.url, width=360, height=640)
    browser.evaluate("""(() => {
        window.link = document.querySelectorAll('#queue a')[1];
        link.focus();
        const [first, last] = [link.firstChild.firstChild, document.querySelector('#landing .time').firstChild];
        getSelection().setBaseAndExtent(first, 7, last, 2);
        scrollTo(0, 500);
    })()""")
    kept = (
        "[getSelection().toString().slice(0, 12), getSelection().focusOffset, document.activeElement == link, scrollY]"
    )
    before = browser.texts("#running .time")
    browser.until(lambda: browser.texts("#running .time") != before)
    assert browser.evaluate(kept) == ["invoices-csv", 2, True, 500]

    # Its row moves to the top.
    site.gate.admit("export-invoices-csv", priority=9)
    browser.until(lambda: browser.texts("#queue .name")[0] == "export-invoices-csv")
    site.gate.admit("export-invoices-csv", priority=0)
    assert browser.evaluate(kept)[:3] == ["invoices-csv", 2, True]

    browser.open(site.url + "tasks")
    browser.driver.find_element("css selector", "#search input").send_keys("half typ")
    before = browser.texts("#moment time")
    browser.until(lambda: browser.texts("#moment time") != before)
    assert (browser.evaluate("document.activeElement.value"), browser.problems()) == ("half typ", [])


def test_the_page_of_a_suspended_server_says_how_old_it_is(site, browser):
    browser.open(site.url, width=360, height=640, scheme="dark")
    assert browser.texts("#offline") == []
    site.send_signal(signal.SIGSTOP)
    try:
        age = browser.until(lambda: browser.texts("#offline-age"))
        assert 4 <= int(age[0].removesuffix("s")) < 60
        browser.until(lambda: browser.texts("#offline-age") != age)
        assert fits_the_screen(browser, "#offline")
    finally:
        site.send_signal(signal.SIGCONT)
    browser.until(lambda: not browser.texts("#offline"))


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("task?name=nobody", 404, "nobody"),
        ("task.json?name=nobody", 404, "unknown_task"),
        ("task", 400, "must not be blank"),
        ("task.json?name=a%00", 400, "invalid_task_name"),
        ("tasks?name=" + "x" * 1025, 400, "at most 1,024 bytes"),
        ("tasks?state=asleep", 400, "there are merged"),
        ("tasks?page=2001", 400, "from 1 to 2,000"),
        ("tasks?name=%25%ff&page=2000", 200, "No task matches on this page"),
        ("log?before=" + "9" * 19, 400, "must be a number"),
        ("log?task=a%00", 400, "That cannot be looked up"),
        ("list?of=nothing", 400, "there are stuck"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_address_is_refused_with_its_cause(site, address, status, words):
    answer = ask(site.url + address)
    assert (answer.status, words in answer.data.decode()) == (status, True)


def test_others_text_stays_text_on_every_page_and_the_page_follows_the_store(gate, folder, serve, browser):
    gate.configure(limits())
    server = serve("--refresh", 1, "--forge-base", "https://github.com", "--store", folder)
    browser.open(server.url, width=320)
    gate.admit(HOSTILE, repository="acme/api", brief=f"</pre>{HOSTILE}", pull_request=7)
    with gate.job() as job:
        job.report(verdict="blocking", text=f"</pre></details>{HOSTILE}")
    gate.hold(HOSTILE, reason=HOSTILE)
    with arrivals(folder) as (join, _):
        join("ci", "acme/api", branch="<b/id=injected>")
        browser.until(lambda: browser.texts("#running-ci .why") == ["<b/id=injected>"])
    task = browser.evaluate("document.querySelector('#stuck a').href")
    for address in ("", "log", "list?of=holds", "tasks?" + urlencode({"name": HOSTILE}), task.removeprefix(server.url)):
        browser.open(server.url + address, width=320)
        assert HOSTILE in browser.texts(".name, .heading h2"), address
        assert (browser.evaluate("document.getElementById('injected')"), browser.overflows(), browser.problems()) == (
            None,
            False,
            [],
        )
    assert browser.evaluate("document.querySelector('.request').href") == "https://github.com/acme/api/pull/7"
    assert browser.texts("#next-steps code")[0].startswith(f"wipgate --store {folder} ")

    browser.open(server.url)
    moved = folder.rename(folder.with_name("moved"))
    assert "has no configuration" in browser.until(lambda: browser.texts("#error"))[0]
    assert browser.texts(".tile") == []
    moved.rename(folder)
    browser.until(lambda: browser.texts(".tile"))
    server.kill()
    browser.until(lambda: browser.texts("#offline"))


@pytest.mark.long
def test_with_ten_thousand_tasks_the_page_is_small_and_any_task_is_found(gate, folder, serve, browser, monkeypatch):
    gate.configure(limits(10_000, 10_000))
    gate.admit("waiting", repository="acme/api")
    gate.admit("landing", repository="acme/api", pull_request=7, priority=1)
    with gate.job():
        pass
    for name in ("running", "stuck", "merged"):
        gate.settle(gate.start(name, repository="acme/api").dispatch, "applied")
    gate.escalate("stuck", code="needs_review")
    gate.close_task("merged", outcome="merged")
    for name, count in {"waiting": 7000, "running": 500, "stuck": 500, "landing": 500, "merged": 1500}.items():
        copy_task(folder, name, count - 1)
    url = (server := serve("--refresh", 3600)).url
    keyed = urllib3.request("GET", url, headers={"Wipgate-Key": server.key}, timeout=120).data
    assert (b"Hold all" in keyed, len(keyed) < 200_000) == (True, True)

    browser.open(url, width=360, height=640)
    assert 0 < browser.evaluate("performance.getEntriesByType('navigation')[0].decodedBodySize") < 200_000
    assert browser.texts(".counts b")[:3] == ["500", "7,000", "500"]
    assert fits_the_screen(browser, "#stuck li")
    assert browser.evaluate("document.documentElement.scrollHeight / innerHeight") < 9
    assert browser.texts("#queue .more a") == ["and 6,992 more"]
    follow(browser, "#count-stuck")
    follow(browser, "#next")
    assert browser.texts(".match .name") == sorted(["stuck", *(f"stuck-{n}" for n in range(499))])[50:100]
    browser.open(url + "tasks")
    assert browser.texts(".pager .quiet") == ["1\N{EN DASH}50 of 10,000"]
    search(browser, "merged-1498")
    follow(browser, ".match a")
    assert browser.texts(".heading") == ["merged-1498 merged"]

    decoded, read = [], tasks.read
    monkeypatch.setattr(tasks, "read", lambda name, record: decoded.append(name) or read(name, record))
    found = search_tasks(gate._store, Search("waiting-6"))
    assert (found.matches[0].task.name, found.total, len(decoded)) == ("waiting-6", 1110, 50)
