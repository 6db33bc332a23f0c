"""The page that `status --html` writes, in a real Chromium."""

from datetime import timedelta

import pytest
from benchmarks.harness import copy_task

from support import limits
from support.queues import arrivals
from support.shift import paste

BRANCH = "<b/id=injected>x</b></style><script>document.title=1</script>&amp;\"'{{7}}"
TASK = '<img id="injected" src="x" onerror="document.title=1"> {{ 7 * 7 }}'


@pytest.fixture
def page(cli, tmp_path):
    def write(*options):
        assert cli("status", "--html", tmp_path / "status.html", *options).status == 0
        return tmp_path / "status.html"

    return write


@pytest.mark.sqlite_only
def test_scenario_6_the_page_counts_a_build_and_a_review_apart(gate, store, page, browser):
    gate.configure(limits(5, 2))
    for number in range(4):
        gate.start(f"t-{number}", repository="acme/api")
    with arrivals(store) as (join, _):
        join("ci", "acme/api", branch="feature/x")
        join("review", "acme/api", pull_request=7)
        join("ci", "acme/web", branch="main")
        browser.open(page())

    assert browser.texts(".tile") == [
        "Tasks in flight 4 of 5 filling up",
        "In integration 0 of 2 has room",
        "Builds 1 of 1 full 1 waiting",
        "PR targets 1 of 2 has room",
    ]
    colours = browser.evaluate("[...document.querySelectorAll('.tile .state')].map(e => getComputedStyle(e).color)")
    assert (len(set(colours)), colours[1]) == (3, colours[3])
    assert [browser.texts(f"#running-{pool} .why") for pool in ("ci", "review")] == [["feature/x"], ["#7 PR target"]]
    assert browser.texts("#waiting-ci .why") == ["1 of 1 slots in the pool; held by r-1"]
    assert browser.evaluate("[document.scripts.length, performance.getEntriesByType('resource').length]") == [0, 0]
    assert (browser.texts("a, button"), browser.problems()) == ([], [])


@pytest.mark.sqlite_only
def test_markup_in_names_stays_text_and_fits_a_phone_in_light_and_dark(gate, store, page, browser, cli):
    gate.configure(limits(1, 1))
    gate.start(TASK, repository="acme/api")
    gate.start("w" * 300 + "\u202e", repository="acme/" + "r" * 100)
    assert cli("hold", "--reason", TASK).status == 0
    with arrivals(store) as (join, end):
        end(join("ci", "acme/api", branch=BRANCH))
        join("ci", "acme/api", branch=BRANCH)
        join("ci", "acme/api", branch=BRANCH)
        path = page()

    backgrounds = set()
    for scheme, width in [("light", 320), ("dark", 320), ("light", 800)]:
        browser.open(path, width=width, scheme=scheme)
        backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert not browser.overflows()
    assert len(backgrounds) == 2
    for part, name in [
        ("#running-ci", BRANCH),
        ("#waiting-ci", BRANCH),
        ("#recent", BRANCH),
        ("#running", TASK),
        ("#holds", TASK),
    ]:
        assert name in browser.texts(part)[0]
    assert "w\\u202e" in browser.texts("#queue")[0]
    assert browser.evaluate("document.querySelectorAll('#injected, script').length") == 0
    assert browser.problems() == []


@pytest.mark.sqlite_only
def test_the_timeline_draws_waits_and_runs_to_scale(store, clock, page, browser):
    with arrivals(store, clock) as (join, end):
        first, second, third = (join("ci", "acme/api") for _ in range(3))
        clock.advance(minutes=1)
        end(third, "gave_up")
        end(first)
        clock.advance(minutes=3)
        end(second, "failed", 2)
    browser.open(page())

    assert browser.texts("#recent .state") == ["gave up", "failed (exit 2)", "succeeded"]
    share = "e => e.getBoundingClientRect().width / e.ownerSVGElement.clientWidth"
    widths = browser.evaluate(f"[...document.querySelectorAll('#recent rect')].map({share})")
    assert widths == pytest.approx([0.25, 0, 0.25, 0.75, 0, 0.25], abs=0.01)


@pytest.mark.sqlite_only
def test_a_run_of_a_moment_is_a_sliver(store, clock, page, browser):
    with arrivals(store, clock) as (join, end):
        run = join("ci", "acme/api")
        clock.advance(seconds=0.3)
        end(run)
    browser.open(page())
    share = "e => e.getBoundingClientRect().width / e.ownerSVGElement.clientWidth"
    assert 0 < browser.evaluate(f"({share})(document.querySelector('#recent .ran'))") < 0.02


@pytest.mark.sqlite_only
def test_a_tile_says_when_its_room_is_kept_for_a_heavy_run(gate, store, page, browser):
    gate.configure(limits(pools={"kept": {"global": 4}, "lane": {"global": 4}}))
    with arrivals(store) as (join, _):
        for pool, lane, weight in [("kept", "a", 3), ("kept", "b", 2), ("lane", "a", 3), ("lane", "a", 1)]:
            join(pool, "acme/api", lane, weight)
        browser.open(page())
    assert browser.texts(".tile.ok")[2:] == ["kept 3 of 4 room is kept 1 waiting", "lane 3 of 4 has room 1 waiting"]


@pytest.mark.sqlite_only
def test_long_lists_say_how_many_are_left_out(gate, store, page, browser):
    gate.configure(limits(25, 1, executor={"maxConcurrent": 26}, pools={f"p{n}": {"global": 1} for n in range(24)}))
    for number in range(54):
        gate.start(f"t-{number}", repository="acme/api")
    with arrivals(store) as (join, _):
        for number in range(24):
            join(f"p{number}", "acme/api")
        for _ in range(56):
            join("ci", "acme/api")
        browser.open(page())

    cut = {name: browser.texts(f"#{name} .more") for name in ("queue", "running", "running-ci", "waiting-ci", "limits")}
    assert cut == {name: [f"and {count} more"] for name, count in zip(cut, (5, 1, 2, 6, 3), strict=True)}
    browser.open(page("--all"))
    assert (len(browser.texts("#queue li")), browser.texts(".more")) == (29, [])


def test_what_is_said_of_waiting_is_true_of_tasks_and_of_runs(gate, store, page, views):
    gate.configure(limits())
    for browser in views(page()):
        assert browser.texts(".verdict, #queue .empty") == [
            "The factory is idle Nothing runs, and nothing waits.",
            "No task waits.",
        ]
    gate.register("known", repository="acme/api")
    browser.open(page())
    assert browser.texts("#queue .empty") == ["1 task waits to be admitted."]
    gate.admit("known")
    for browser in views(page()):
        assert browser.texts("#queue .name, #pools *") == ["known"]
        assert "nothing waits" not in browser.texts("body")[0].lower()


def test_a_long_build_that_ends_last_is_recent(gate, store, clock, page, views):
    gate.configure(limits(executor={"maxConcurrent": 2}))
    with arrivals(store, clock) as (join, end):
        long = join("ci", "acme/long")
        for _ in range(12):
            clock.advance(seconds=1)
            end(join("ci", "acme/short"))
        clock.advance(seconds=0.5)
        end(long, "failed", 1)
    for browser in views(page()):
        assert browser.texts("#recent li b") == ["acme/short"] * 11 + ["acme/long"]
        assert browser.texts("#recent .critical .state") == ["failed (exit 1)"]


def test_no_pool_hides_another(gate, store, page, views):
    gate.configure(limits(executor={"maxConcurrent": 24}))
    with arrivals(store) as (join, _):
        for _ in range(24):
            join("ci", "acme/api")
        join("review", "acme/web", pull_request=7)
        path = page()
    for browser in views(path):
        assert (len(browser.texts("#running-ci li")), browser.texts("#running-review .why")) == (24, ["#7 PR target"])


def test_the_hold_of_the_51st_unstarted_task_is_shown(gate, store, page, views):
    gate.configure(limits())
    gate.admit("t", repository="acme/api")
    copy_task(store, "t", 49)
    gate.admit("z-last", repository="acme/api")
    gate.hold("z-last", reason="Awaits a design")
    for browser in views(page()):
        assert browser.texts("#holds .who, #holds .why") == ["z-last", "Awaits a design"]


def test_with_200_tasks_the_summary_fits_the_first_screen(gate, store, page, views):
    gate.configure(limits())
    gate.admit("t", repository="acme/api")
    copy_task(store, "t", 199)
    for browser in views(page()):
        assert browser.texts(".counts li")[1] == "Waiting 200"
        assert browser.evaluate("document.getElementById('summary').getBoundingClientRect().bottom <= innerHeight")


def test_names_are_shown_as_written_unless_they_could_deceive(gate, page, views):
    written = [
        "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",
        "\u753b\u9762\u3000\u4fee\u6b63",
        "\U0001f469\u200d\U0001f4bb",
    ]
    gate.configure(limits())
    for name in (*written, "ad\u200dmin", "a\u202eb"):
        gate.admit(name, repository="acme/api")
    for browser in views(page()):
        shown = browser.evaluate("[...document.querySelectorAll('#queue bdi.name')].map(e => e.textContent)")
        assert shown == [*written, "ad\\u200dmin", "a\\u202eb"]


def test_an_open_breaker_is_shown_with_the_command_that_closes_it(shift, cli, page, views):
    shift.admit("a", "b", "c")
    for _ in range(3):
        shift.fail()
    at = ("--now", (shift.clock.now + timedelta(seconds=60)).isoformat())
    for browser in views(page(*at)):
        assert browser.texts(".verdict p") == ["Tasks wait, and only a paused worker kind is in their way."]
        assert "Its jobs fail; the next trial is in 4m 00s" in browser.texts("#breakers .why")[0]
    assert cli("status", *at).out.startswith("The factory has stalled. Tasks wait, and only a paused worker kind is")
    paste(cli, browser.texts("#breakers .command"))
    assert shift.gate.status().tasks.breakers == ()
