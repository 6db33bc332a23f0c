"""The status reads a fire's summary in place of old lines, and says what it would say without one."""

import math
import os
import stat
import warnings

import pytest

from wipgate.adapters.freshness import _journal, _reading
from wipgate.policy import Config
from wipgate.policy._config import Freshness

from support import NOW
from support.receipts import write_fire

FLEET = [("acme/a", 12), ("acme/b", 72), ("acme/b", 1, "failed", "timed_out"), ("acme/c", 1, "refused", "no")]


def summarize(path):
    _journal.Journal(Freshness(receipts_path=str(path))).summarize(math.inf)


def status(path):
    _reading._read.cache_clear()
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        found = _reading.read_freshness(Config(freshness_receipts_path=str(path)), NOW)
    return found.coverage, [str(each.message) for each in told]


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def edit(path, old, new):
    """Only the time of the last change of its inode gives it away."""
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(path.read_bytes().replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def summary(path):
    return path.with_name(f".{path.name}.summary")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "receipts"
    for _ in range(2):
        write_fire(path, FLEET * 5)
        append(path, b"torn\n")
        summarize(path)
    return path


@pytest.fixture
def parsed(monkeypatch):
    """The receipts that are read from their own lines."""
    rows, is_receipt = [], _journal.is_receipt
    monkeypatch.setattr(_journal, "is_receipt", lambda row: is_receipt(row) and not rows.append(row))
    return rows


CHANGES = {
    "none": (lambda path: None, 0),
    "a fire": (lambda path: write_fire(path, [("acme/c", 0)]), 1),
    "another job's fire": (lambda path: write_fire(path, [("acme/a", 99)], job="other"), 1),
    "more damage": (lambda path: append(path, b"\nforeign\n{"), 0),
    "an edit of the same size": (lambda path: edit(path, b"acme/a", b"acme/z"), 40),
    "old lines moved away": (lambda path: path.write_text("".join(path.read_text().splitlines(True)[-3:])), 2),
    "a garbled summary": (lambda path: edit(summary(path), b"acme/a", b"acme/z"), 40),
    "an empty summary": (lambda path: summary(path).write_text(""), 40),
    "a pipe for a summary": (lambda path: summary(path).unlink() or os.mkfifo(summary(path)), 40),
}


@pytest.mark.parametrize(("change", "count"), CHANGES.values(), ids=CHANGES)
def test_only_what_the_summary_does_not_stand_for_is_parsed(path, parsed, change, count):
    change(path)
    found = status(path)
    assert len(parsed) == count
    for each in path.parent.glob("*.summary"):
        each.unlink()
    assert found == status(path)
    assert found[0].damaged_lines


def test_a_line_that_is_half_written_is_not_summed_up_as_damage(path):
    line = path.read_bytes().splitlines(keepends=True)[0].replace(b"acme/a", b"acme/b")
    append(path, line[:50])
    summarize(path)
    append(path, line[50:])
    found, _ = status(path)
    assert (found.covered, found.damaged_lines) == (2, 2)


def test_a_summary_is_as_private_as_its_file(tmp_path):
    write_fire(path := tmp_path / "receipts", FLEET)
    path.chmod(0o600)
    summarize(path)
    assert stat.S_IMODE(summary(path).stat().st_mode) == 0o600


def test_a_fire_leaves_a_summary_and_a_dry_run_does_not(job, forge, parsed):
    forge.heads["acme/a"] = None
    assert job.fire().status == 0
    summary(job.path).unlink()
    assert (job.fire("--dry-run").status, summary(job.path).exists()) == (0, False)
    assert job.fire().status == 0
    parsed.clear()
    assert (status(job.path)[0].states["empty"], parsed) == (1, [])


def test_a_summary_that_cannot_be_written_fails_no_fire(job, forge):
    forge.heads["acme/a"] = None
    summary(job.path).mkdir(parents=True)
    assert (job.fire().status, status(job.path)[0].states["empty"]) == (0, 1)
