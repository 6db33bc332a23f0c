import itertools
import re
from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.adapters._web.report import advice_report, replay_report
from wipgate.adapters._web.report_svg import canvas, inline
from wipgate.policy import parse_config
from wipgate.policy.history import History, RunSpan, TaskSpan, Unusable, advise, replay
from wipgate.policy.pools import Run

from support import NOW, limits
from support.bottleneck import Plant, simulate
from support.browser import browser  # noqa: F401
from support.commits import shrinking, squashing

ODD = '</svg><i id="odd">$\\nope{$ & "x"\u202e'
TRIED = parse_config(limits(6, 4)).unwrap()
HOUR = timedelta(hours=1)


def crowded(pool="ci", **settings):
    runs = [
        RunSpan(run=Run(f"r-{n}", pool, "acme/api"), arrived_at=at, started_at=at, ended_at=at + 2.5 * HOUR)
        for n in range(40)
        if (at := NOW + n * HOUR)
    ]
    return evolve(simulate(Plant(2, 1.5, "even", tasks=300), 1, **settings), runs=tuple(runs))


def html_of(kind, history):
    if kind == "advice":
        return advice_report(advise(history), history).html
    return replay_report(replay(history, TRIED), history, ["pools"]).html


@pytest.fixture
def opened(browser, tmp_path):  # noqa: F811
    def open_page(html, **settings):
        (tmp_path / "report.html").write_text(html, encoding="utf-8")
        browser.open(tmp_path / "report.html", **settings)
        return browser

    return open_page


@pytest.mark.parametrize(("kind", "charts"), [("advice", 7), ("replay", 8)])
def test_it_stands_alone_fits_a_phone_and_follows_the_colour_scheme(opened, kind, charts):
    html, inks = html_of(kind, crowded()), set()
    for width, scheme in [(1200, "light"), (360, "dark")]:
        page = opened(html, width=width, scheme=scheme)
        labels = "[...document.querySelectorAll('svg text')]"
        assert len(page.texts("figure")) == charts
        assert (page.problems(), page.overflows()) == ([], False)
        assert page.evaluate("performance.getEntriesByType('resource').length") == 0
        assert page.evaluate(f"Math.min(...{labels}.map(each => each.getBoundingClientRect().height))") >= 10
        inks |= set(page.evaluate(f"{labels}.map(each => getComputedStyle(each).fill)"))
    assert inks == {"rgb(89, 99, 111)", "rgb(155, 167, 180)"}
    assert not re.search(r"https?:|<script| style=|#0000", html)


def conclusions(opened, html):
    """Its first words, which fit the first screen, on a desk and on a phone, in light and in dark."""
    seen = set()
    for width, scheme in itertools.product((1200, 360), ("light", "dark")):
        page = opened(html, width=width, scheme=scheme)
        first = "document.querySelector('main').firstElementChild"
        assert (page.problems(), page.overflows(), page.evaluate(f"{first}.id")) == ([], False, "conclusion")
        assert page.evaluate(f"{first}.getBoundingClientRect().bottom") < 800
        seen.add((page.evaluate(f"getComputedStyle({first}).backgroundColor"), page.texts("#conclusion")[0]))
    grounds, words = map(set, zip(*seen, strict=True))
    assert (len(grounds), len(words)) == (2, 1)
    return page, words.pop()


def test_a_replay_opens_with_its_estimate_and_its_table_ends_with_its_charts(opened):
    history = crowded()
    result = replay(history, TRIED)
    page, words = conclusions(opened, replay_report(result, history, []).html)
    rate, started = result.tasks.estimate.throughput_per_day, result.replayed_timeline[-1].started

    assert words.startswith("Limiting tasks to 6 in flight and 4 in integration, and pool ci to 1 slot: expect")
    assert f"expect {rate.value:.1f} ({rate.low:.1f} to {rate.high:.1f}) to end a day" in words
    assert "Budgets (task_budgets) and quota are left out" in words
    assert f"started 300 {started}" in page.texts("#tasks tr")
    assert started < result.tasks.replayed.started


@pytest.mark.parametrize(
    ("project", "status", "said"),
    [
        (squashing, 3, ["Nothing is proposed.", "97 % of the", "stale", "--forge-base"]),
        (shrinking, 0, ["Limit tasks to 29 in flight", "days alone give 16", "--since 365d", "the period from"]),
    ],
)
def test_a_dash_prints_the_report_which_opens_with_its_doubts(
    opened, cli, tmp_path, monkeypatch, project, status, said
):
    monkeypatch.chdir(tmp_path)
    ran = cli("advise", "--git", project(tmp_path / "clone"), "--html", "-")
    page, words = conclusions(opened, ran.out)

    assert (ran.status, ran.out[:15], ran.out.split()[-1]) == (status, "<!doctype html>", "</html>")
    assert not (tmp_path / "-").exists()
    assert [each for each in said if each not in words] == []
    assert bool(page.texts("#proposed")) == (status == 0)


def test_the_proposal_is_drawn_at_its_count_within_its_interval(opened):
    history = crowded()
    found = advise(history).tasks.global_.in_flight
    page = opened(html_of("advice", history))

    def across(selector):
        boxes = "[...document.querySelector('#tasks svg').querySelectorAll(arguments[0])]"
        return page.evaluate(f"{boxes}.map(e => [e.textContent, e.getBBox().x, e.getBBox().width])", selector)

    (_, zero), (step, first), *_ = [(text, x + width / 2) for text, x, width in across("text")]
    [(_, line, _)], [(_, left, width)] = across(".stroke-accent"), across(".fill-accent")
    counts = [round((x - zero) / (first - zero) * int(step)) for x in (left, line, left + width)]

    assert counts == [found.low, found.limit, found.high]
    assert page.texts("#proposed b")[0] == str(found.limit)
    assert f"proposed: {found.limit}" in page.texts("#time figcaption")[1]


def test_what_is_not_known_is_not_drawn_as_zero(opened):
    history = crowded(sees_integration=False)
    history = evolve(history, tasks=tuple(evolve(each, admitted_at=None) for each in history.tasks if each.started_at))
    page = opened(html_of("replay", history))

    assert "peak in integration unknown unknown" in page.texts("#tasks tr")
    assert "wait, median unknown" in " ".join(page.texts("#tasks tr"))
    assert page.texts("#tasks h3")[0].startswith("From recorded start to merge")
    assert not re.search("integration|waiting", page.texts("#time figcaption")[0])
    assert "kept as last in force: pools" in page.texts("#tried")[0]


@pytest.mark.parametrize("kind", ["advice", "replay"])
def test_text_from_others_stays_text(opened, kind):
    history = evolve(crowded(ODD), source=ODD, blind_spots=(ODD,), unusable=(Unusable(ODD, ODD),))
    page, shown = opened(html_of(kind, history)), ODD.replace("\u202e", "\\u202e")

    assert (page.evaluate("document.querySelector('#odd')"), page.problems()) == (None, [])
    assert page.texts("#unusable li") == [f"{shown}: {shown}"]
    assert shown in page.evaluate("document.querySelector('.pool svg').ariaLabel")


def test_text_within_a_chart_is_neither_markup_nor_mathematics(opened):
    with canvas() as axes:
        axes.set_xlabel(text := ODD[:-1])
        page = opened(inline(axes, "A chart"))
    assert text in page.evaluate("[...document.querySelectorAll('text')].map(each => each.textContent)")


@pytest.mark.parametrize("kind", ["advice", "replay"])
@pytest.mark.parametrize(
    "tasks",
    [
        [],
        [TaskSpan(task="open", started_at=NOW)],
        [TaskSpan(task="instant", started_at=NOW - HOUR, closed_at=NOW - HOUR)],
        [TaskSpan(task="old", started_at=NOW.replace(year=1971), closed_at=NOW)],
    ],
    ids=["none", "open", "instant", "old"],
)
def test_a_thin_history_still_gives_a_page(kind, tasks):
    html = html_of(kind, History.of(tasks, until=NOW))
    assert ("Cumulative flow" in html) == bool(tasks)
    assert ("Nothing is proposed" in html) == (kind == "advice")


def test_the_commands_write_it_beside_their_usual_output(cli, gate, tmp_path):
    (tmp_path / "try.yaml").write_text("executor: {maxConcurrent: 2}")
    gate.configure(limits())
    gate.start("t-1", repository="acme/api")

    advised = cli("advise", "--html", tmp_path / "a.html", "--json")
    replayed = cli("replay", "--config", tmp_path / "try.yaml", "--html", tmp_path / "r.html")

    assert (advised.status, advised.json["proposal"], replayed.status) == (3, None, 0)
    assert "in force: 3" in (tmp_path / "a.html").read_text()
    assert "tried: 3" in (tmp_path / "r.html").read_text()
    assert cli("replay", "--config", tmp_path / "try.yaml", "--html", "-").out.split()[-1] == "</html>"
