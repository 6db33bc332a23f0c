import json
import os
import re
import signal
import sys
from itertools import accumulate
from pathlib import Path
from subprocess import PIPE, Popen

import psutil
import pytest

from wipgate.adapters import Gate

from support import PYTHON, ROOT, WIPGATE, run
from support.factory import script
from support.pools import until
from support.programs import require
from support.streams import claude_result

pytestmark = pytest.mark.sqlite_only

EXAMPLES = ROOT / "examples"
README = (ROOT / "README.md").read_text()
UNIT = EXAMPLES / "wipgate.service"


def most_at_once(lines, begins, ends):
    return max(accumulate(bool(re.search(begins, line)) - line.endswith(ends) for line in lines))


def test_the_first_run_retries_repairs_in_turn_asks_and_merges_the_rest_on_one_screen(tmp_path, folder):
    (example,) = re.findall(r"\.venv/bin/python (\S+)", README)
    (tmp_path / ".gitconfig").write_text("[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")

    ran = run(PYTHON, "-W", "error", ROOT / example, cwd=tmp_path, env={"HOME": str(tmp_path)})

    assert (ran.status, ran.err, os.listdir(tmp_path)) == (0, "", [".gitconfig"])
    lines, told = ran.out.splitlines(), re.findall(r"(?m)^[\d:]{8} (.*)$", re.sub(r" as d-\w+| after \w+", "", ran.out))
    assert (len(lines) <= 24, max(map(len, lines)) <= 105) == (True, True), ran.out
    first, second, third = (line.split(":")[0] for line in told if re.fullmatch("(tea|coffee|cocoa): merged", line))
    conflict = "it conflicts with its base (menu.txt)"
    assert [line for line in told if line.startswith((first, second, third)) and "turn" not in line] == [
        f"{first}: merged",
        f"{second}: {conflict}; sent back to its developer",
        f"{second}: developer started, round 1",
        f"{second}: merged",
        f"{third}: {conflict}; sent back to its developer",
        f"{third}: developer started, round 1",
        f"{third}: merged",
    ]
    assert f"{third}: {conflict}, and {second} has its turn first" in told
    assert [line for line in told if line.startswith("hours")] == [
        "hours: developer failed (exit 1)",
        "hours: developer started, attempt 2",
        "hours: merged",
    ]
    assert re.search(r"(?m)^STUCK .*\nprices .* In euros or in dollars\?\n\n", ran.out)
    assert sorted(lines[-2].split(": ")[1].split("; ")) == ["cocoa", "coffee", "tea", "water"]
    assert lines[-1] == "hours.txt on main: Weekdays, 8 to 18; Weekends, 10 to 16"


def test_four_commands_of_the_readme_take_an_issue_to_its_pull_request(folder, github, tmp_path):
    (commands,) = re.findall(r"(?ms)^```sh\n(\. \.venv/bin/activate\n.*?)^```", README.replace("\\\n", ""))
    repository = github.repository(owner := github.user())
    github.new_label(repository, "agent")
    github.label(repository, github.issue(repository, owner, "Mend the login"), owner, "agent")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    script(tmp_path / "bin" / "gh", f"echo {github.token(owner)}")
    script(tmp_path / "bin" / "claude", f"echo mended > login; echo '{json.dumps(claude_result())}'")
    typed = commands.replace("https://github.com", f"{github.url} --forge github").replace("acme/api", repository)
    variables = {"XDG_DATA_HOME": str(tmp_path), "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}

    ran = run("sh", "-ec", f"{typed.strip()} --until-idle", cwd=tmp_path, env=variables)

    assert (len(commands.splitlines()), ran.status) == (4, 0), ran
    (request,) = github.pull_requests(repository)
    assert (request["title"], f"{repository}#1: pull request 2 is open" in ran.out) == ("Mend the login", True)
    assert github.bare(repository).git("show", f"{request['head']['ref']}:login") == "mended"
    assert re.search(r"--repo .* --agent \w+", commands)[0] in UNIT.read_text()


def test_systemd_accepts_the_unit(tmp_path):
    (programs := tmp_path / "factory" / ".venv" / "bin").mkdir(parents=True)
    (programs / "wipgate").symlink_to(WIPGATE)
    (unit := tmp_path / UNIT.name).write_text(UNIT.read_text().replace("%h", str(tmp_path)))

    ran = run(require("systemd-analyze"), "verify", "--man=no", unit)

    assert (ran.status, ran.err) == (0, "")


def test_the_restart_of_the_unit_spares_a_job_and_its_stop_waits_for_one(store, gate, github, tmp_path):
    unit = dict(re.findall(r"(?m)^(\w+)=(.*)$", UNIT.read_text().replace("\\\n", "")))
    forge = f"{github.url} --forge github"
    repository = github.repository(owner := github.user())
    github.new_label(repository, "agent")
    _, *arguments = unit["ExecStart"].replace("https://github.com", forge).replace("acme/api", repository).split()
    (tmp_path / "token").write_text(github.token(owner))
    (agent := tmp_path / "claude").write_text(f'#!/bin/sh\ncat "{tmp_path}/$WIPGATE_TASK" > new\n')
    variables = {
        "WIPGATE_STORE": str(store),
        "XDG_DATA_HOME": str(tmp_path),
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
    }
    agent.chmod(0o755)
    gate.configure({"schema_version": 9})

    def work_on(task):
        os.mkfifo(tmp_path / task)
        gate.admit(task, repository=repository)
        work = Popen([WIPGATE, *arguments], cwd=tmp_path, env=os.environ | variables, stdout=PIPE, text=True)
        assert f"{task}: developer started" in work.stdout.readline()
        return work

    def processes_of_work():
        return sum(github.url in (each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))

    assert unit["KillMode"] == "process"
    with work_on("before") as old:
        old.send_signal(signal.Signals[unit["RestartKillSignal"]])
    # A wrapper that was just looking for a job could still take the next. Only the running job's stays.
    until(lambda: processes_of_work() == 1, seconds=120)
    with work_on("after") as new:
        new.terminate()
        assert "letting those that run finish" in new.stdout.readline()
        for task in ("before", "after"):
            (tmp_path / task).write_text("go\n")
        assert new.wait() == 0

    until(lambda: gate.show("before").state != "running")
    assert [[job.outcome for job in gate.show(task).jobs] for task in ("before", "after")] == [["succeeded"]] * 2


def test_the_shell_foreman_lands_five_tasks_at_most_two_at_a_time():
    ran = run("sh", EXAMPLES / "foreman.sh", env={"PATH": f"{Path(WIPGATE).parent}:{os.environ['PATH']}"})

    assert ran.status == 0, ran.err
    assert ran.out.count("reviewer at work") == ran.out.count("landed") == 5
    assert most_at_once(ran.out.splitlines(), "developer at work", "landed") <= 2


def test_three_reviews_come_and_go_while_one_build_runs():
    ran = run(PYTHON, "-W", "error", EXAMPLES / "builds.py")

    assert (ran.status, ran.err) == (0, "")
    assert re.findall(r"(?m)^((?:build|review) \w+ \S+) .*?(starts|ends|\w+_limit)", ran.out) == [
        ("build api main", "starts"),
        ("build web main", "global_pool_limit"),
        ("review api #7", "starts"),
        ("review api #8", "repository_pool_limit"),
        ("review web #3", "starts"),
        ("review api #7", "ends"),
        ("review api #8", "starts"),
        ("review web #3", "ends"),
        ("review api #8", "ends"),
        ("build api main", "ends"),
        ("build web main", "starts"),
        ("build web main", "ends"),
    ]


def test_the_orchestrator_backs_off_and_escalates_without_importing_an_adapter():
    ran = run(PYTHON, "-X", "importtime", EXAMPLES / "orchestrator.py")

    assert ran.out.splitlines() == [
        "22:00:05 driver failed. The agent reported an error: No module named psycopg2.",
        "22:00:10 schema succeeded. It used 1000 tokens.",
        "22:00:15 report failed. The agent reported an error: You've hit your usage limit.",
        "22:00:15 driver waits until 22:05:15: quota_exhausted",
        "22:05:20 report succeeded. It used 1000 tokens.",
        "22:05:25 driver failed. The agent reported an error: No module named psycopg2.",
        "22:05:25 driver waits until 22:05:45: retry_delay",
        "22:05:50 driver failed. The agent reported an error: No module named psycopg2.",
        "driver: escalated as attempt_limit",
        "schema: merged",
        "report: merged",
    ]
    assert "wipgate.policy" in ran.err
    assert "wipgate.adapters" not in ran.err


def test_a_batch_is_judged_over_ones_own_database_without_importing_an_adapter():
    ran = run(PYTHON, "-X", "importtime", EXAMPLES / "own_database.py")

    assert ran.out.splitlines() == [
        "from triples: Counts(in_flight=2, integration=1)",
        "from records: Counts(in_flight=2, integration=1)",
        "t-3: ready True, dispatchable None, executor_health_unverified",
        "its page: 1 ready, 5 not examined",
        "t-3 starts: capacity_available",
        "t-4 waits: repository_in_flight_limit",
        "t-5 starts: capacity_available",
        "t-6 waits: global_in_flight_limit",
        "after the batch: Counts(in_flight=4, integration=1)",
        "runs that start: review-7, review-3",
        "build-2 waits: global_pool_limit",
        "review-8 waits: repository_pool_limit",
        "refresh next: acme/docs, acme/web",
    ]
    assert "wipgate.policy" in ran.err
    assert "wipgate.adapters" not in ran.err


@pytest.mark.parametrize("suffix", ["json", "toml"])
def test_the_example_configurations_say_the_same(store, suffix):
    with Gate.open(store) as gate:
        first = gate.configure(EXAMPLES / "config" / "wipgate.yaml")
        assert gate.configure(EXAMPLES / "config" / f"wipgate.{suffix}").revision == first.revision


@pytest.mark.parametrize("suffix", ["yaml", "json", "toml"])
@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        (lambda text: f"```\n{text}```\n", "Markdown fence"),
        (lambda text: text.replace(" 9", "\xa09", 1), "no-break space"),
    ],
    ids=["fence", "no-break space"],
)
def test_a_badly_pasted_example_configuration_is_refused_with_the_cause(cli, tmp_path, suffix, pasted, cause):
    file = tmp_path / f"wipgate.{suffix}"
    file.write_text(pasted((EXAMPLES / "config" / file.name).read_text()), encoding="utf-8")
    ran = cli("configure", file)
    assert ran.status == 2
    assert cause in ran.err
