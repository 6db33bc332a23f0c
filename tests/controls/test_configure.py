"""`configure --show` and `--dry-run`."""

import json

from support import limits


def test_what_is_shown_is_taken_back_unchanged(cli, gate, tmp_path):
    exception = {"task": "né 1", "until": "2099-01-01T00:00:00+01:00", "reason": 'A "quote".'}
    gate.configure(limits(repositories={"*": (2, 1)}, exceptions=[exception], worker_kinds=[{"name": "deep"}]))
    (shown := tmp_path / "shown.json").write_text(cli("configure", "--show").out)
    assert json.loads(shown.read_text())["backpressure"]["exceptions"] == [exception]
    assert cli("configure", shown).out == "Revision 1 is in force; no setting changed.\n"


def test_a_dry_run_prints_the_difference_and_changes_nothing(cli, gate, tmp_path):
    gate.configure(limits(3))
    (wider := tmp_path / "wider.json").write_text(json.dumps(limits(4)))
    before = gate.events()
    assert cli("configure", wider, "--dry-run").out == (
        "Revision 2 would be in force:\n  backpressure.global.in_flight: 3 -> 4\n"
    )
    assert (gate.status().revision, gate.events()) == (1, before)
    assert gate.configure(wider, dry_run=True) == gate.configure(wider)


def test_a_dry_run_refuses_what_a_real_one_would(cli, gate, tmp_path):
    gate.configure(limits(worker_kinds=[{"name": "deep"}]))
    (fewer := tmp_path / "fewer.json").write_text(json.dumps(limits()))
    dry = cli("configure", fewer, "--dry-run")
    assert (dry.status, dry) == (2, cli("configure", fewer))


def test_neither_makes_a_store(cli, folder, tmp_path):
    (first := tmp_path / "first.json").write_text(json.dumps(limits()))
    assert cli("configure", first, "--dry-run").out.startswith("Revision 1 would be in force:")
    assert [cli("configure", *each).status for each in (["--show"], [], [first, "--show"])] == [2, 2, 2]
    assert not folder.exists()
