import os
import re
import signal
from itertools import accumulate
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from wipgate.adapters import Gate

from support import PYTHON, ROOT, WIPGATE, run
from support.pools import until
from support.programs import require

pytestmark = pytest.mark.sqlite_only

EXAMPLES = ROOT / "examples"
UNIT = EXAMPLES / "wipgate.service"


def most_at_once(lines, begins, ends):
    return max(accumulate(bool(re.search(begins, line)) - line.endswith(ends) for line in lines))


def test_the_factory_merges_all_but_its_hopeless_task_and_stays_within_its_limits(tmp_path):
    ran = run(PYTHON, "-W", "error", EXAMPLES / "factory.py", cwd=tmp_path)
    # Each task's first start, and its merge.
    turns = list(dict.fromkeys(re.findall(r"\S+: (?:developer started|merged)", ran.out)))
    order = turns.index

    def story(task):
        return re.findall(rf"(?m) {task}: (\w+ (?:succeeded|failed))", ran.out)

    assert (ran.status, ran.err) == (0, "")
    assert ran.out.count(": merged") == 8
    assert most_at_once(turns, "started", "merged") == 4
    for repository in ("api-", "web-", "docs-"):
        assert most_at_once([turn for turn in turns if turn.startswith(repository)], "started", "merged") <= 2

    assert order("api-3: developer started") < order("api-1: developer started")
    for first, second in [("api-2", "web-2"), ("api-3", "web-3"), ("docs-1", "docs-2")]:
        assert order(f"{first}: merged") < order(f"{second}: developer started")

    assert story("api-2") == ["developer failed", "developer succeeded", "reviewer succeeded", "release succeeded"]
    assert story("web-1").count("developer succeeded") == 2
    assert story("docs-3") == ["developer failed"] * 3
    assert re.search(r"(?m)^STUCK .*\ndocs-3 .*\n\n", ran.out)


def test_systemd_accepts_the_unit(tmp_path):
    (programs := tmp_path / "factory" / ".venv" / "bin").mkdir(parents=True)
    (programs / "wipgate").symlink_to(WIPGATE)
    (unit := tmp_path / UNIT.name).write_text(UNIT.read_text().replace("%h", str(tmp_path)))

    ran = run(require("systemd-analyze"), "verify", "--man=no", unit)

    assert (ran.status, ran.err) == (0, "")


def test_the_restart_of_the_unit_spares_a_job_and_its_stop_waits_for_one(store, gate, github, tmp_path):
    unit = dict(re.findall(r"(?m)^(\w+)=(.*)$", UNIT.read_text().replace("\\\n", "")))
    forge = f"{github.url} --forge github"
    command = [WIPGATE, *unit["ExecStart"].replace("https://github.com", forge).split()[1:]]
    repository = github.repository(owner := github.user())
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
        work = Popen(command, cwd=tmp_path, env=os.environ | variables, stdout=PIPE, text=True)
        assert f"{task}: developer started" in work.stdout.readline()
        return work

    assert unit["KillMode"] == "process"
    with work_on("before") as old:
        old.send_signal(signal.Signals[unit["RestartKillSignal"]])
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
