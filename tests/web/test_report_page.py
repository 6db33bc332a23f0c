"""The report of `advise` and `replay`, as the commands write it from a crowded store."""

import re

import pytest
import yaml

from wipgate.policy import parse_config

from support import limits
from support.bottleneck import Plant, simulate
from support.lived import live_through, paste

PLANT, SEED = Plant(2, 1.5, "even", 1.3, 150), 700


@pytest.fixture
def crowded(store):
    live_through(simulate(PLANT, SEED), store)


def replayed(screen, cli, file):
    """The headline and the throughput's range, once the conclusion, the table and the charts are seen to agree."""
    page = file.with_suffix(".html")
    assert cli("replay", "--config", file, "--html", page).status == 0
    screen.visit(page)
    expected = screen.texts("#conclusion li")[0]
    rate, time = re.search(r"expect (.*) to end a day, in a median of (.*) from admission", expected).groups()
    cells = screen.texts("#tasks td")
    table = dict(zip(cells[::3], cells[2::3], strict=True))
    bars = screen.evaluate("[...document.querySelectorAll('#tasks svg text')].map(each => each.textContent)")

    assert (table["ended a day"], table["admission to merge, median"]) == (rate, time)
    assert time.split(" (")[0] in bars
    assert f"closed: {rate.split()[0]} a day" in screen.texts("#time figcaption")[1]
    assert screen.problems() == []
    return screen.texts(".headline")[0], *map(float, re.findall(r"[\d.]+", rate)[1:])


def test_one_estimate_that_reruns_bear_out_and_a_command_to_paste(screen, cli, store, crowded, tmp_path):
    advised, one = tmp_path / "advised.yaml", tmp_path / "one.yaml"
    one.write_text(yaml.safe_dump(limits(1, 1)))
    assert cli("advise", "--store", store, "--out", advised, "--html", tmp_path / "advice.html").status == 0
    proposal = yaml.safe_load(advised.read_text())

    for file, verdict in [
        (advised, "expect about the same throughput, and about as long from admission to merge."),
        (one, "expect less throughput, and longer from admission to merge."),
    ]:
        headline, low, high = replayed(screen, cli, file)
        rerun = simulate(PLANT, SEED, parse_config(yaml.safe_load(file.read_text())).unwrap().backpressure)
        days = (rerun.until - rerun.tasks[0].admitted_at).total_seconds() / 86_400
        assert headline.endswith(verdict)
        assert low < sum(bool(each.closed_at) for each in rerun.tasks) / days < high

    screen.visit(tmp_path / "advice.html")
    command = screen.evaluate("document.querySelector('main > :last-child pre').innerText")
    assert paste(command, tmp_path / "elsewhere").status == 0
    assert cli("configure", "--show").json["backpressure"] == proposal["backpressure"]
