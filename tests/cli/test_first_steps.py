"""Help, the version and `init`."""

import re
from importlib.metadata import version

import pytest

from wipgate.adapters._cli.commands import COMMANDS, GROUPS

pytestmark = pytest.mark.sqlite_only

LIMITS = ("--in-flight", 4, "--integration", 2)


def test_help_leads_with_the_commands_of_a_night(cli):
    ran = cli("--help")
    assert ran.status == 0
    parts = {
        title: re.findall(r"(?m)^  (\S+(?: \w+)?)  ", rows)
        for title, rows in re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", ran.out)
    }
    assert list(parts)[:2] == ["Options", "A night's run"]
    assert parts["A night's run"][:5] == ["init", "configure", "admit", "work", "status"]
    assert len(parts["A night's run"]) <= 13
    assert ("run" in parts["Pools"], "freshness coverage" in parts["Freshness"]) == (True, True)
    assert {"start", "supervise", "progression-run"} <= set(parts["Your own foreman, or Herdr's"])
    assert cli()[:2] == (2, "")


@pytest.mark.parametrize("name", [*GROUPS, *(name for part in COMMANDS.values() for name in part)])
def test_every_command_has_help(cli, name):
    ran = cli(*name.split(), "--help")
    assert ran.status == 0
    assert ran.out.startswith(f"Usage: wipgate {name}")


def test_the_version_is_the_packages(cli):
    assert cli("--version") == (0, f"wipgate {version('wipgate')}\n", "")


def test_a_mistyped_command_gets_a_suggestion(cli):
    assert cli("strat") == (2, "", "wipgate: No such command 'strat'. Did you mean start? See wipgate --help.\n")
    assert "Did you mean receipts? See wipgate freshness --help." in cli("freshness", "reciepts").err


@pytest.mark.parametrize("name", ["wipgate.yaml", "wipgate.toml"])
@pytest.mark.parametrize("rationale", ["no", 'a: "b" # {c} \\U00000022 \\', "é\t😀\x1b\x7f"])
def test_init_writes_a_file_that_configure_reads_back_exactly(cli, gate, tmp_path, name, rationale):
    assert cli("init", tmp_path / name, *LIMITS, "--rationale", rationale).status == 0
    assert cli("configure", tmp_path / name).status == 0
    assert gate.status().tasks.rationale == rationale
    limits = cli("capacity", "t", "--repo", "a/b", "--json").json["limits"]
    assert limits["global"] == {"in_flight": 4, "integration": 2}


@pytest.mark.parametrize(
    "arguments",
    [
        ("--rationale", "No limits."),
        (*LIMITS, "--rationale", " "),
        ("--in-flight", 0, "--integration", 1, "--rationale", "Zero."),
        ("wipgate.json", *LIMITS, "--rationale", "No comments."),
    ],
)
def test_init_writes_nothing_from_bad_input(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    assert cli("init", *arguments).status == 2
    assert not list(tmp_path.iterdir())


def test_init_overwrites_only_when_forced(cli, tmp_path):
    file = tmp_path / "wipgate.yaml"
    file.write_text("mine")
    assert (cli("init", file, *LIMITS, "--rationale", "Why.").status, file.read_text()) == (2, "mine")
    assert cli("init", file, *LIMITS, "--rationale", "Why.", "--force").status == 0
    assert "in_flight: 4" in file.read_text()
