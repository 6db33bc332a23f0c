"""Every kind of input file, as editors and other systems save it."""

import codecs
import hashlib
import json
from pathlib import Path

import pytest

from wipgate.adapters import InputError, WipgateError
from wipgate.adapters._files.config import load_builds, load_config
from wipgate.adapters._files.text import MIB
from wipgate.adapters._forge.token import read_token
from wipgate.adapters.foreman import read_snapshot
from wipgate.adapters.freshness._journal import Lines
from wipgate.adapters.freshness._target import MARKER, TargetError, read_marker
from wipgate.policy import parse_config

from support import ROOT, limits
from support.receipts import write_fire

EXAMPLES = ROOT / "examples" / "config"
UTF_8 = [(mark, end, "utf-8") for mark, end in [("\ufeff", "\n"), ("", "\r\n"), ("\ufeff", "\r")]]
UTF_16 = [(mark, "\r\n", f"utf-16-{order}") for mark in ("", "\ufeff") for order in ("le", "be")]
every_form = pytest.mark.parametrize("form", UTF_8 + UTF_16, ids=ascii)


def save(file, text, form=("", "\n", "utf-8")):
    mark, end, encoding = form
    file.write_bytes((mark + text.replace("\n", end)).encode(encoding))
    return file


def tabbed(document):
    return json.dumps(document, indent="\t") + "\n"


@every_form
@pytest.mark.parametrize("name", ["wipgate.json", "wipgate.toml", "wipgate.yaml", "werkator.yml"])
def test_a_configuration(tmp_path, name, form):
    file = save(tmp_path / name, (EXAMPLES / name).read_text(), form)
    assert load_config(file)[1] == load_config(EXAMPLES / name)[1]


@every_form
def test_a_repositorys_own_file_and_its_export(cli, tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    text = "builds:" + (EXAMPLES / "werkator.yml").read_text().partition("builds:")[2]

    def read(*form):
        file = save(tmp_path / "werkator.yml", text, *form)
        ran = cli("export", "forgejo", file, "--runs-on", "docker", "--force")
        assert ran.status == 0, ran.err
        return load_builds(file), {each.name: each.read_text() for each in Path(".forgejo/workflows").iterdir()}

    assert read(form) == read()


@every_form
def test_the_foremans_files(tmp_path, form):
    contract = save(tmp_path / "contract.json", tabbed({"repository": {"github": "acme/api"}}), form)
    digest = hashlib.sha256(contract.read_bytes()).hexdigest()
    tasks = {"t-1": {"authority": {"contract": {"path": contract.name, "sha256": digest}}}}
    state = {"assignments": [], "recovery": {"tasks": tasks, "dispatches": [], "events": []}}
    members = [{"active": True, "assignment": {"task": "t-1"}}]
    save(tmp_path / "state.json.supervision.json", tabbed({"members": members}), form)
    assert "acme/api" in repr(read_snapshot(save(tmp_path / "state.json", tabbed(state), form)))


@every_form
def test_a_token_and_a_marker(tmp_path, form):
    assert read_token(str(save(tmp_path / "token", "\tabc123\n", form))) == "abc123"
    save(tmp_path / MARKER, tabbed({"id": "1", "role": "primary", "instance_label": "mirror"}), form)
    assert read_marker(tmp_path)[0] == "mirror:1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('// Ours.\n{"id": "1"}', "line 1, column 1: JSON has no comments"),
        ('{"id": "1", "role": "replica", "role": "primary", "instance_label": "m"}', "role: is given twice"),
        ('{"id": 1}', "id: is missing, or is not text"),
        ("\ufeff", "is empty"),
    ],
)
def test_a_bad_marker_is_refused_with_the_cause(tmp_path, text, cause):
    save(tmp_path / MARKER, text)
    with pytest.raises(TargetError, match=cause):
        read_marker(tmp_path)


@pytest.mark.parametrize("kind", ["toml", "yaml"])
@pytest.mark.parametrize("text", ["\ufeff", "\ufeff\n", "# All of it is commented out.\n"])
def test_a_file_with_nothing_in_it_is_no_configuration(tmp_path, kind, text):
    with pytest.raises(InputError, match="is empty"):
        load_config(save(tmp_path / f"limits.{kind}", text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("freshness: {max_seconds: 1:30.0}", "max_seconds"),
        ("freshness: {max_seconds: 1" + ":00" * 300 + ".0}", "max_seconds"),
        ("a: 1\nb: 2\n\x1a", r"line 3: has the control character U\+001A"),
        ("pools:\n\tgpu: {global: 1}", "not tabs"),
        ("pools: *nowhere", "line 1.*alias"),
        ("pools: {<<: 1}", "line 1.*merging"),
    ],
    ids=range(6),
)
def test_odd_yaml_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_config(save(tmp_path / "limits.yaml", text))


def test_anchors_and_merge_keys_give_what_they_stand_for(tmp_path):
    text = """
x-small: &small {in_flight: 1, integration: 1}
x-large: &large {in_flight: 3, integration: 2}
schema_version: 9
backpressure:
  <<: {schema_version: 1, exceptions: [], rationale: For a test.}
  global: *large
  repositories:
    a/own: &own {in_flight: 2, <<: *small}
    a/first: {<<: [*small, *large]}
    a/chained: {<<: *own, integration: 2}
"""
    plain = limits(repositories={"a/own": (2, 1), "a/first": (1, 1), "a/chained": (2, 2)})
    assert load_config(save(tmp_path / "limits.yaml", text))[1] == parse_config(plain).unwrap()


@pytest.fixture
def receipts(tmp_path, monkeypatch):
    file = tmp_path / "receipts.jsonl"
    write_fire(file, [("acme/api", 1), ("acme/web", 2)])
    monkeypatch.setenv("RM_FRESHNESS_RECEIPTS_PATH", str(file))
    return file


@pytest.mark.parametrize("form", UTF_8, ids=ascii)
def test_rows_are_read_and_appended_to_even_after_files_were_joined(receipts, form):
    lines = Lines(receipts, bool)
    rows = list(lines.read())
    receipts.write_bytes(save(receipts, receipts.read_text(), form).read_bytes() * 2)
    lines.append({"new": 1})
    assert list(lines.read()) == [*rows, *rows, {"new": 1}]


@pytest.mark.parametrize("form", UTF_16, ids=ascii)
@pytest.mark.parametrize("suffix", ["", ".fires"])
def test_rows_in_utf_16_are_neither_read_as_none_nor_appended_to(cli, receipts, suffix, form):
    file = Path(f"{receipts}{suffix}")
    before, lines = save(file, file.read_text(), form).read_bytes(), Lines(file, bool)
    ran = cli("freshness", "coverage")
    assert ran.status
    assert f"{file}: is in UTF-16" in ran.err
    for write in (lines.prepare, lambda: lines.append({})):
        with pytest.raises(WipgateError, match="Save it as UTF-8"):
            write()
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("start", "line"),
    [
        (b"\0" * 99 + b"\n", 1),
        (codecs.BOM_UTF8 + b"# Ours.\n", 1),
        (b" " * (MIB - 1) + b'\r\n{"a": NaN}\r\n', 2),
        (b'{"a": 1e999}\n', 1),
    ],
    ids=["zeros", "comment", "NaN after a line end between two reads", "infinity"],
)
def test_a_line_that_is_no_row_is_named_and_costs_no_other(receipts, start, line):
    receipts.write_bytes(start + receipts.read_bytes())
    with pytest.warns(UserWarning, match=rf"at line {line}\."):
        assert len(list(Lines(receipts, bool).read())) == 2
