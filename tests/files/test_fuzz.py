"""Each parser gives a value or an error of our own. FUZZ_SCALE=50 runs fifty times as many cases."""

import json
from contextlib import suppress
from datetime import UTC, datetime

import click
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from returns.pipeline import is_successful

from wipgate.adapters import InputError
from wipgate.adapters._cli.history.source import time_or_span
from wipgate.adapters._files.config import load_config, read_document
from wipgate.adapters._forge.http import _next_link
from wipgate.adapters._forge.transport import retry_after
from wipgate.adapters._store.location import open_store
from wipgate.adapters.foreman import read_snapshot
from wipgate.adapters.history import from_foreman
from wipgate.adapters.history._git import _commit, _has_loop
from wipgate.policy import Decision, Snapshot, decide_capacity, from_wire, parse_config, to_wire
from wipgate.policy._freshness.cron import on_calendar, read_cron
from wipgate.policy._history.from_merges import merged_branches
from wipgate.policy._time import parse_instant, parse_span

from support import NOW, ROOT, limits
from support.fuzzing import TIMES, damaged, fuzz, mistyped
from support.receipts import write_fire

pytestmark = [pytest.mark.sqlite_only, pytest.mark.filterwarnings("ignore::UserWarning")]

EXAMPLES = ROOT / "examples" / "config"
CONFIG = read_document(EXAMPLES / "wipgate.json", []) | read_document(EXAMPLES / "werkator.yml", [])
CONFIG["freshness"] |= {"forge_base": "https://forge.example", "forge_owner": "acme", "mirror": "m", "command": ["a/b"]}
ROW = {"id": "d", "task": "t", "role": "developer", "status": "applied", "fix_round": 1, "at": "2020-01-05T10:00:00Z"}
PROGRESSION = {"schema_version": 2, "phase": "review", "round": 1, "jobs": {"a": "d"}, "pending": {"job": {"id": "d"}}}
STATE = {
    "schema_version": 11,
    "assignments": [ROW, ROW | {"role": "reviewer", "at": "2020-01-05T11:00:00Z"}, ROW | {"task": "u"}],
    "recovery": {
        "tasks": {"t": {"progression": PROGRESSION, "authority": {"contract": {"path": "c.json", "sha256": "0"}}}},
        "dispatches": [dict(ROW)],
        "events": [{"kind": "task_closed", "task": "u", "at": "2020-01-05T12:00:00Z"}],
    },
}


@pytest.mark.parametrize("name", ["wipgate.json", "wipgate.toml", "wipgate.yaml", "werkator.yml"])
@fuzz(25)
@given(data=st.data())
def test_configuration_text(tmp_path, name, data):
    file = tmp_path / data.draw(st.sampled_from([name, "no-suffix"]))
    file.write_bytes(data.draw(mistyped((EXAMPLES / name).read_text())).encode(errors="surrogatepass"))
    assert str(file) in outcome(lambda: load_config(file)[0])


def outcome(read):
    try:
        return read()
    except InputError as error:
        return str(error)


@fuzz(60)
@given(damaged(CONFIG))
def test_configuration_data(document):
    assert is_successful(parse_config(CONFIG))
    assert outcome(lambda: load_config(document)[0]).startswith("the configuration")


@fuzz(60)
@given(data=st.data())
def test_wire_forms(tmp_path, data):
    (tmp_path / "state.json").write_text(json.dumps(STATE))
    snapshot, backpressure = read_snapshot(tmp_path / "state.json"), parse_config(limits(1, 1)).unwrap().backpressure
    decision = decide_capacity(snapshot, backpressure, task="new", repository="a/b", now=NOW)
    value, cls = data.draw(st.sampled_from([(snapshot, Snapshot), (decision, Decision)]))
    found = from_wire(data.draw(damaged(to_wire(value))), cls)
    assert isinstance(found.unwrap(), cls) if is_successful(found) else found.failure().code == "invalid_wire_form"


@fuzz(60)
@given(damaged(STATE))
def test_the_foremans_state(tmp_path, state):
    file = tmp_path / "state.json"
    file.write_text(json.dumps(state))
    for read in (read_snapshot, from_foreman):
        found = outcome(lambda read=read: read(file))
        assert not isinstance(found, str) or str(file) in found


@fuzz(12)
@given(data=st.data())
def test_receipts_and_the_log_of_fires(cli, gate, tmp_path, monkeypatch, data):
    files = [tmp_path / "receipts", tmp_path / "receipts.fires"]
    monkeypatch.setenv("RM_FRESHNESS_RECEIPTS_PATH", str(files[0]))
    gate.configure(limits())
    for file in files:
        file.write_text("")
    write_fire(files[0], [("a/b", 2), ("a/b", 1, "failed", "command_failed")], now=datetime(2020, 1, 5, tzinfo=UTC))
    receipts, log = ([json.loads(line) for line in file.read_text().splitlines()] for file in files)
    log += [log[0] | {"event": "end", "seconds": 999} for _ in range(2)]
    for file, rows in zip(files, (receipts, log), strict=True):
        file.write_text("".join(json.dumps(row) + "\n" for row in data.draw(damaged(rows))))
    for command in (["freshness", "coverage", "--sla", "9999d"], ["freshness", "receipts"], ["status"]):
        ran = cli(*command, "--json")
        assert "error" not in json.loads(ran.out, parse_constant=pytest.fail)
        assert cli(*command).status == ran.status


@fuzz(60)
@given(mistyped("postgresql://me:pa%40ss@[::1]:5432,db.example/db?schema=s&grace_seconds=5&sslmode=require"))
def test_store_urls(url):
    pytest.importorskip("psycopg")
    from wipgate.adapters._store.postgres.address import parse_address

    # Only parsed: nothing connects.
    with suppress(InputError):
        assert (
            parse_address(url).key("lock") if url.startswith("postgresql://") else open_store(url, None)
        ) is not None


@fuzz(60)
@given(mistyped("*/5 1-3,7 1 jan-mar mon", "0 0 * * 7"))
def test_cron_expressions(text):
    found = read_cron(text)
    assert on_calendar(found.unwrap(), "UTC") if is_successful(found) else found.failure().code == "invalid_cron"


@fuzz(60)
@given(mistyped('<a?page=1>; rel=prev, <a?page=3>; rel="next last"', "Tue, 05 Jan 2027 12:00:00 +0100", "1.5"))
def test_link_and_retry_after_headers(text):
    assert (link := _next_link(text)) is None or f"<{link}>" in text
    assert retry_after(text) >= 0


@fuzz(60)
@given(mistyped("a,,100,100,Root\nb,a,200,200,Work\nc,a b,300,300,Merge branch 'fix' into main"))
def test_git_logs(text):
    with suppress(InputError):
        commits = dict(map(_commit, text.split("\n")))
        parents = {parent for each in commits.values() for parent in each.parents}
        if "c" in commits and parents <= commits.keys() and not _has_loop(commits):
            found = merged_branches(commits, "c", branch="main", repository=None, shallow=False, until=NOW)
            assert len(list(found.rows)) <= sum(len(each.parents) for each in commits.values())


@fuzz(100)
@given(mistyped(*TIMES, "2027-01-05 23:59:60,5 UTC", "2027-01-05", "99999.5d"))
@example("99999.999999d")
def test_times_spans_and_since(text):
    time, span = parse_instant(text), parse_span(text)
    assert time is None or parse_instant(time.isoformat()) == time
    assert span is None or span >= 0
    try:
        found = time_or_span(text)
    except click.BadParameter as error:
        found = str(error)
    assert "is not a date" in found if isinstance(found, str) else found.utcoffset() is not None
