"""`freshness definition`, against systemd's own tools, cronsim and a shell."""

import json
import os
import random
import re
import shlex
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
import yaml
from cronsim import CronSim

from wipgate.adapters.freshness._fire_times import fire_times
from wipgate.policy._freshness.cron import on_calendar, read_cron

from support import NOW, WIPGATE, limits, run
from support.programs import require

JOB = ("--forge-base", "http://127.0.0.1:9", "--forge-owner", "acme", "--mirror", "mirror")
AWKWARD = ["50%", "a b", "$HOME", "${X}", "%h", "it's", '"', "\\", "\\\\", "\\%", ";", "", "é", "#", "`id`"]
DEFAULTS = """
id: repo-manager-bounded-freshness
name: Repo Manager Bounded Freshness
type: activity-definition
version: "0.1"
enabled: false
status: proposed
owner: repo-manager
governance: custodian
trigger: {type: cron, cron_expression: "40 */2 * * *", timezone: UTC, misfire_policy: skip}
context_sources:
  - {type: repo-manager, query: freshness_run, operation: repo_manager_freshness, required: true,
     params: {limit: 6, max_seconds: 240, apply: true}, bind_to: context.freshness}
"""


@pytest.fixture
def define(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: cli("freshness", "definition", *arguments)


def elapses(calendars, since, count):
    options = [f"--base-time=@{int(since.timestamp())}", f"--iterations={count}"]
    ran = run(require("systemd-analyze"), "calendar", *options, *calendars, env={"TZ": "UTC", "LC_ALL": "C"})
    assert ran.status == 0, ran.err
    found = re.findall(r"(?:Next elapse|Iter\w*\.? #\d+): \w+ (\S+ \S+) UTC", ran.out)
    return sorted({int(datetime.fromisoformat(f"{each}Z").timestamp()) for each in found})[:count]


def expression(chance):
    def field(low, high, names=""):
        def word(number):
            named = names.split()[number - low :][:1]
            return chance.choice([str(number), *named, *map(str.upper, named)])

        def term():
            first, last = map(word, sorted(chance.choices(range(low, high + 1), k=2)))
            step = chance.randint(1, high)
            return chance.choice([first, f"{first}-{last}", f"{first}-{last}/{step}", f"*/{step}"])

        return "*" if chance.random() < 0.25 else ",".join(term() for _ in range(chance.randint(1, 2)))

    # Few times a day, so that the comparison spans many days.
    times = [field(0, 59), field(0, 23)] if chance.random() < 0.4 else ["40", "12"]
    months = field(1, 12, "jan feb mar apr may jun jul aug sep oct nov dec")
    return " ".join([*times, field(1, 31), months, field(0, 7, "sun mon tue wed thu fri sat")])


def test_the_default_is_the_agreed_definition_and_nothing_is_written(define, tmp_path):
    ran = define("--fleet-size", 141)
    assert json.dumps(yaml.safe_load(ran.out)) == json.dumps(yaml.safe_load(DEFAULTS))
    assert (ran.status, "24 fires: up to 48h" in ran.err, "no margin" in ran.err) == (0, True, True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.sqlite_only
def test_options_go_before_the_configuration(define, gate):
    gate.configure(limits(freshness={"limit": 9, "max_seconds": 30, "definition_id": "sbom", "sla": "1d"}))
    wire = define("--limit", 7, "--name", "No: yes", "--owner", "ops", "--fleet-size", 141, "--json").json
    found = yaml.safe_load(wire["files"]["definition.yaml"])
    assert (found, found["id"], found["name"], found["owner"]) == (wire["definition"], "sbom", "No: yes", "ops")
    assert found["context_sources"][0]["params"] == {
        "limit": 7,
        "max_seconds": 30,
        "definition_id": "sbom",
        "apply": True,
    }
    assert "longer than the SLA of 24h" in wire["warnings"][0]


@pytest.mark.parametrize("seed", range(4))
def test_the_timer_and_the_crontab_line_mean_the_times_of_the_definition(define, seed):
    chance = random.Random(seed)
    for cron in [expression(chance) for _ in range(10)] + ["0 0 1 * 7", "0 0 1-31 * 0"][seed : seed + 1]:
        zone = chance.choice(["UTC", "Asia/Kathmandu", "America/Phoenix"])
        timer, table = (
            define("--format", form, "--cron", cron, "--timezone", zone, *JOB, "--json").json
            for form in ("systemd", "crontab")
        )
        trigger = timer["definition"]["trigger"]
        fires = CronSim(trigger["cron_expression"], NOW.astimezone(ZoneInfo(trigger["timezone"])))
        calendars = re.findall(r"OnCalendar=(.*)", "".join(timer["files"].values()))
        expected = [int(each.timestamp()) for each in islice(fires, 40) if each.year < 2150]
        assert elapses(calendars, NOW, len(expected)) == expected, cron
        *_, variable, entry = table["files"]["crontab"].splitlines()
        assert (variable, entry.split()[:5]) == (f"#CRON_TZ={zone}", f"#{cron}".split())


@pytest.mark.parametrize("cron", ["30 2 * * *", "40 */2 * * 0"])
def test_the_rotation_counts_the_fires_that_systemd_makes_when_the_clock_changes(cron):
    read, zone = read_cron(cron).unwrap(), ZoneInfo("Europe/Berlin")
    times = fire_times(read, zone, NOW)[:700]
    assert elapses(on_calendar(read, zone.key), datetime.fromtimestamp(times[0] - 1, UTC), 700) == times


@pytest.mark.parametrize(
    ("cron", "zone", "size", "hours"),
    [
        ("40 */2 * * *", "UTC", 138, 46),
        ("40 */2 * * *", "UTC", 139, 48),
        ("0 9-17 * * mon-fri", "UTC", 6, 64),
        ("0 12 * * *", "Europe/Berlin", 1, 25),
        ("30 2 * * *", "Europe/Berlin", 1, 47),
        ("0 0 31 * *", "UTC", 1, 61 * 24),
        ("* * * 1-11 *", "UTC", 360, 31 * 24 + 1),
    ],
)
@pytest.mark.long
def test_the_worst_rotation(define, cron, zone, size, hours):
    wire = define("--cron", cron, "--timezone", zone, "--fleet-size", size, "--now", NOW.isoformat(), "--json").json
    assert (wire["rotation"]["worst_seconds"], bool(wire["warnings"])) == (hours * 3600, hours >= 48)


@pytest.mark.parametrize("escapes", [r"\\([%\\])", r"\\(%)"], ids=["debian", "cronie"])
def test_each_word_survives_cron_and_the_shell(define, escapes):
    wire = define("--format", "crontab", *JOB, "--json", "--", "./hook", *AWKWARD).json
    line = wire["files"]["crontab"].splitlines()[-1].split(" ", 5)[5]
    assert not re.search(r"(?<!\\)%", line)
    words = run("sh", "-c", "printf '%s\\n' " + re.sub(escapes, r"\1", line)).out.splitlines()
    assert words == wire["command"]
    assert words[-len(AWKWARD) - 1 :] == [os.path.abspath("hook"), *AWKWARD]


def test_systemd_reads_the_units_and_each_word(define, tmp_path):
    files = define("--format", "systemd", "--name", "100%\\", *JOB, "--json", "--", "true", *AWKWARD, "a\nb").json[
        "files"
    ]
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    verify = [require("systemd-analyze"), "verify", "--man=no", *(tmp_path / name for name in files)]
    ran = run(*verify, env={"SYSTEMD_LOG_LEVEL": "debug"})
    assert (ran.status, "Persistent: no" in ran.out) == (0, True)
    line = next(each for each in ran.out.splitlines() if "Command Line:" in each and "freshness run" in each)
    words = [re.sub(r"\\([$`])", r"\1", word) for word in shlex.split(line)]
    # systemd turns $$ into $ only as it starts the program, and prints a line break as \n.
    assert words[-len(AWKWARD) - 1 :] == [*(each.replace("$", "$$") for each in AWKWARD), "a\\nb"]


def test_the_printed_command_fires_from_anywhere_and_holds_no_token(define, gitea, tmp_path, monkeypatch):
    owner, token = gitea.organization(), gitea.token(read_only=True)
    repository = gitea.repository(owner, private=True)
    (tmp_path / "token").write_text(token)
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", token)
    job = ["--format", "crontab", "--forge-base", gitea.url, "--forge-owner", owner, "--mirror", "a mirror"]
    assert "--token-file" in define(*job).err
    refused = define(*job, "--", "echo", token)
    assert (refused.status, token in refused.out + refused.err) == (2, False)

    printed = define(*job, "--token-file", "token", "--receipts-path", "receipts", "--", "test", "-f", "README.md").out
    assert token not in printed
    line = printed.splitlines()[-1].split(" ", 5)[5]
    ran = run("env", "-i", "PATH=/usr/bin:/bin", f"HOME={tmp_path}", "sh", "-c", line, cwd="/")
    assert ran.status == 0, ran
    receipt = json.loads((tmp_path / "receipts").read_text())
    assert (receipt["repository"], receipt["outcome"]) == (repository, "applied")


@pytest.mark.parametrize(("local", "warns"), [("UTC", False), ("Europe/London", True)])
def test_a_crontab_warns_where_the_machine_has_another_zone(local, warns):
    ran = run(WIPGATE, "freshness", "definition", "--format", "crontab", *JOB, env={"TZ": local})
    assert all(line.startswith("#") for line in ran.out.splitlines())
    assert (ran.status, "CRON_TZ" in ran.err) == (0, warns)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        *((["--cron", each], "five fields") for each in ("", "@daily", "0 0 0 * * *")),
        *((["--cron", f"{each} * * * *"], "minute") for each in ("60", "5/10", "*/0", "9-3", "1,", "٣")),
        (["--cron", "0 0 L * *"], "day of month"),
        (["--cron", "0 0 30 2 *"], "never fires"),
        (["--timezone", "../UTC"], "time zone must be a name"),
        (["--name", "a\nb"], "--name"),
        (["--limit", 0], "--limit"),
        (["--check-limit", 2], "--check-limit"),
        (["--cron", "0 0 1 1 *", "--fleet-size", 1000], "decades"),
        (["--format", "crontab"], "--forge-base"),
        (["--format", "crontab", *JOB, "--", "echo", "a\nb"], "cannot hold"),
        (["--format", "crontab", *JOB, "--", "echo", "a" * 999], "998"),
        (["--format", "systemd", *JOB, "--definition-id", "a/b"], "cannot name a unit"),
    ],
)
def test_bad_arguments(define, arguments, words):
    ran = define(*arguments)
    assert (ran.status, ran.out, words in ran.err) == (2, "", True), ran.err
