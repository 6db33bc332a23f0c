"""The freshness part of the status, in each of its forms."""

import json
import os
from datetime import timedelta

import pytest

from wipgate.adapters._store.location import state_folder
from wipgate.adapters._web.metrics import metrics
from wipgate.adapters.freshness._journal import Lines
from wipgate.policy import to_wire

from support import NOW, PYTHON, limits, run
from support.receipts import write_fire

pytestmark = pytest.mark.sqlite_only

HOSTILE = "<b id=injected>x</b>"
FLEET = [
    ("acme/a", 12),
    ("acme/b", 24, "noop"),
    ("acme/c", 72),
    ("acme/c", 1, "failed", "timed_out"),
    ("acme/d", 1, "failed", "forge_error"),
    ("acme/e", 1, "refused", HOSTILE),
    ("acme/f", 1, "skipped"),
]
AT = ("--now", NOW.isoformat())


@pytest.fixture
def receipts(gate, tmp_path):
    gate.configure(limits(freshness_receipts_path=str(tmp_path / "receipts")))
    return tmp_path / "receipts"


@pytest.fixture
def show(cli, browser, tmp_path):
    def open_page(**view):
        assert cli("status", "--html", tmp_path / "page.html", *AT).status == 0
        browser.open(tmp_path / "page.html", **view)

    return open_page


def test_every_form_agrees_with_the_coverage_command(receipts, gate, cli, show, browser):
    write_fire(receipts, FLEET)
    write_fire(receipts, [("acme/d", 1)], active=[f"acme/{each}" for each in "abcdef"], source="checkout")
    whole = cli("freshness", "coverage", "--offline", "--definition-id", "nightly", "--json", *AT).json
    part = cli("status", "--json", *AT).json["freshness"]["coverage"]
    same = ["ok", "covered", "counted", "share", "median_age_seconds", "worst_age_seconds", "sla_seconds"]
    assert [part[key] for key in same] == [whole[key] for key in same] == [False, 2, 4, 0.5, 86400, 259200, 172800]

    text = " ".join(cli("status", *AT).out.split())
    assert "Freshness of nightly on mirror: 2 of 4 (50 %)" in text
    assert "Kill criterion met (source_not_forge)" in text
    assert f"acme/d no success forge_error acme/c 3d 0h timed_out HOLE AGE WHY acme/e no success {HOSTILE}" in text
    assert {
        "wipgate_freshness_coverage_ratio 0.5",
        "wipgate_freshness_ok 0.0",
        'wipgate_freshness_repositories{state="refused"} 1.0',
        'wipgate_freshness_kill_criterion{criterion="source_not_forge"} 1.0',
        'wipgate_freshness_kill_criterion{criterion="unverified_primary"} 0.0',
    } <= set(metrics(gate.status(now=NOW)).splitlines())

    show(width=320)
    assert browser.texts("#holes li") == [f"acme/e {HOSTILE} no success"]
    assert "source_not_forge" in browser.texts("#freshness .notice")[0]
    floor = "document.querySelector('.ages').getBoundingClientRect().bottom"
    tops = f"[...document.querySelectorAll('.ages rect, line.sla')].map(e => {floor} - e.getBoundingClientRect().top)"
    *bars, sla = browser.evaluate(tops)
    assert [each / sla for each in bars] == pytest.approx([0.25, 0.5, 1.5, 1.5], abs=0.02)
    assert (browser.overflows(), browser.problems()) == (False, [])


def test_one_stale_repository_shows_among_ten_thousand_and_the_part_stays_small(receipts, gate, show, browser):
    write_fire(receipts, [(f"acme/r{n}", n / 250) for n in range(9_999)] + [("acme/old", 949)])
    part = to_wire(gate.status(now=NOW))["freshness"]
    assert sum(band["repositories"] for band in part["coverage"]["ages"]) == 10_000
    assert len(json.dumps(part)) < 20_000
    show()
    assert browser.evaluate("document.querySelector('rect.stale').getBoundingClientRect().width") > 3
    assert browser.texts("#behind li") == ["acme/old 39d 13h"]


@pytest.mark.filterwarnings("ignore:.*torn or foreign")
@pytest.mark.parametrize("damage", [os.mkdir, os.mkfifo, lambda path: path.write_bytes(b"\xff\0junk")])
def test_an_unreadable_file_is_unknown_and_the_rest_is_shown(receipts, gate, cli, show, browser, damage):
    damage(receipts)
    ran = cli("status")
    assert (ran.status, f"Freshness is unknown: {receipts}" in ran.out) == (0, True)
    samples = [line for line in metrics(gate.status()).splitlines() if line.startswith("wipgate_freshness")]
    assert samples == ["wipgate_freshness_known 0.0"]
    show()
    assert (browser.texts("#freshness .state"), len(browser.texts(".tile"))) == (["Unknown"], 2)


def test_unchanged_files_are_read_once_while_ages_grow(receipts, gate, monkeypatch):
    write_fire(receipts, [("acme/a", 47)])
    readings, read = [], Lines.read
    monkeypatch.setattr(Lines, "read", lambda self, **how: readings.append(self.path) or read(self, **how))
    later = NOW + timedelta(hours=2)
    assert [gate.status(now=now).freshness.coverage.ok for now in (NOW, later)] == [True, False]
    assert readings.count(receipts) == 1
    write_fire(receipts, [("acme/a", 0)])
    assert gate.status(now=later).freshness.coverage.ok


@pytest.mark.parametrize("source", ["variable", "section", "state folder"])
def test_the_file_is_found_where_the_runner_writes_it(gate, tmp_path, monkeypatch, source):
    path = state_folder() / "freshness-receipts.jsonl" if source == "state folder" else tmp_path / "receipts"
    section = {"freshness": {"receipts_path": str(path), "definition_id": "first"}} if source == "section" else {}
    gate.configure(limits(**section))
    if source == "variable":
        monkeypatch.setenv("RM_FRESHNESS_RECEIPTS_PATH", str(path))
    assert gate.status().freshness is None
    for job in ("first", "last"):
        write_fire(path, FLEET, job=job)
    assert gate.status().freshness.coverage.definition_id == ("first" if section else "last")


def test_without_receipts_the_runner_is_not_imported(receipts):
    code = "import sys; from wipgate.adapters._cli.main import main; main(['status']); print(*sys.modules)"
    modules = set(run(PYTHON, "-c", code).out.split())
    assert "wipgate.adapters._gate.status" in modules
    assert not modules & {"wipgate.adapters.freshness._journal", "wipgate.policy._freshness"}


def test_receipts_are_shown_without_a_store_and_none_is_made(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("RM_FRESHNESS_RECEIPTS_PATH", str(tmp_path / "receipts"))
    assert cli("status").status == 2
    write_fire(tmp_path / "receipts", FLEET)
    ran = cli("status", *AT)
    assert (ran.status, folder.exists()) == (0, False)
    assert "has no configuration" in ran.out
    assert "2 of 4 (50 %)" in ran.out
    assert "No configuration" in cli("status", "--html", "-").out
    assert cli("status", "--store", "mysql://x").status == 2
