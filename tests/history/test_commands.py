import json
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from wipgate.adapters import Gate, Pools
from wipgate.adapters._messages.history import figure
from wipgate.adapters.history import from_store
from wipgate.adapters.testing import Clock
from wipgate.policy._history import bands
from wipgate.policy.history import advise

from support import PYTHON, ROOT, WIPGATE, limits, run
from support.bottleneck import Plant, simulate
from support.commits import Commits
from support.lived import live_through, paste

GUIDE = (ROOT / "docs" / "limits.md").read_text()
RUN = r"([\d.]+) merged a day, in ([\d.]+) h from admission, ([\d.]+) h in flight"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example's crowded store, and what the example printed."""
    store = tmp_path_factory.mktemp("example") / "crowded"
    ran = run(PYTHON, "-W", "error", ROOT / "examples" / "limits.py", store)
    assert (ran.status, ran.err) == (0, "")
    return store, ran.out


@pytest.fixture
def crowded(example, monkeypatch):
    monkeypatch.setenv("WIPGATE_STORE", str(example[0]))
    return example[0]


@pytest.fixture
def written(tmp_path):
    def write(document, name="try.yaml"):
        (tmp_path / name).write_text(yaml.safe_dump(document))
        return tmp_path / name

    return write


@pytest.fixture
def young(store):
    """Three tasks that overlap for an hour, ten days ago, and one run."""
    clock = Clock(datetime.now(UTC) - timedelta(days=10))
    with Gate.open(store, clock=clock) as gate, Pools.open(store, clock=clock) as pools:
        gate.configure(limits(5, 5, pools={"gpu": {"global": 4}}))
        for task in "abc":
            with gate.dispatch(task, repository="acme/api"):
                clock.advance(seconds=1)
        with pools.slot("gpu", repository="acme/api", weight=3):
            clock.advance(hours=1)
        for task in "abc":
            gate.close_task(task, outcome="merged")


def merged_branches(folder, count, *, misdated):
    """One a day, each merged after an hour. The misdated were begun decades from now."""
    commit = Commits()
    tip = commit(0)
    for day in range(1, count + misdated + 1):
        work = commit(24 * day if day <= count else 600_000, tip)
        tip = commit(24 * day + 1, tip, work, subject=f"Merge branch 'topic-{day}'")
    return commit.write(folder, trunk=tip)


def outline(line):
    """A store's window runs to the present, so its rates and replayed medians drift while the test runs."""
    if "median" in line:
        line = re.sub(r"(\d+)h (\d\d)m", lambda found: f"{int(found[1]) + int(found[2]) / 60:.1f}", line)
    return re.sub(r"\d+\.\d| *#+", "", line), [float(each) for each in re.findall(r"\d+\.\d", line)]


def cells(out, name):
    return re.split(r"  +", re.search(rf"(?m)^{name}  +(.*)$", out)[1])


@pytest.mark.long
def test_the_example_keeps_its_throughput_and_halves_its_time_under_the_advice(example):
    (merged, _, hours), _, (merged_after, _, hours_after) = re.findall(RUN, example[1])
    assert float(merged_after) >= 0.95 * float(merged)
    assert float(hours_after) <= float(hours) / 2


def test_both_open_with_an_estimate_that_the_examples_rerun_bears_out(example, cli, crowded, tmp_path):
    merged, whole, hours = map(float, re.findall(RUN, example[1])[-1])
    advised = cli("advise", "--out", tmp_path / "new.yaml").out.splitlines()
    replayed = cli("replay", "--config", tmp_path / "new.yaml").out.splitlines()
    found = cli("replay", "--config", tmp_path / "new.yaml", "--json").json
    keys = ("throughput_per_day", "median_lead_seconds", "median_seconds")
    rate, lead, time = (found["tasks"]["estimate"][key] for key in keys)

    assert rate["low"] < merged < rate["high"]
    assert lead["low"] < 3600 * whole < lead["high"]
    assert time["low"] < 3600 * hours < time["high"]
    assert (rate["value"], time["value"]) == pytest.approx((merged, 3600 * hours), rel=0.08)
    # With no more builds at once than cores, each takes its own time, 1.1 hours.
    assert found["pools"]["ci"]["estimate"]["median_seconds"]["value"] == pytest.approx(1.1 * 3600, rel=0.05)
    assert advised[0] == "Limit tasks to 10 in flight and 10 in integration, and pool ci to 2 slots."
    assert replayed[0].endswith("about the same throughput, and about as long from admission to merge.")
    for lines in (advised, replayed):
        assert outline(lines[1])[1][:3] == pytest.approx([rate["value"], rate["low"], rate["high"]], abs=0.11)
    assert "Budgets (task_budgets) and quota are left out" in replayed[4]
    assert replayed[4].removeprefix("  - ") in found["assumptions"]


def test_a_limit_below_the_knee_is_said_to_cost_throughput(cli, crowded, written):
    assert "expect less throughput" in cli("replay", "--config", written(limits(3, 3))).out.splitlines()[0]


def test_a_dash_prints_the_proposal_alone_and_never_beside_json(cli, crowded, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    ran = cli("advise", "--out", "-")
    assert (yaml.safe_load(ran.out)["backpressure"]["global"]["in_flight"], Path("-").exists()) == (10, False)
    assert ran.err.startswith("Limit tasks to 10")
    assert ran.err.endswith(" configure /dev/stdin\n")
    for arguments in ("advise --out -", "advise --html -", "replay --config try.yaml --html -"):
        assert "both print to standard output" in cli(*arguments.split(), "--json").json["error"]["message"]


def test_the_example_leaves_an_existing_store_alone(crowded):
    ran = run(PYTHON, ROOT / "examples" / "limits.py", crowded)
    assert (ran.status, "exists already" in ran.err) == (1, True)


def test_the_guides_commands_run_and_print_what_it_quotes(example, tmp_path):
    (tmp_path / "crowded").symlink_to(example[0])
    commands = re.findall(r"(?m)^wipgate .*--store crowded.*$", GUIDE)
    path = {"PATH": f"{Path(WIPGATE).parent}:{os.environ['PATH']}"}

    ran = run("sh", "-ec", "\n".join(commands), cwd=tmp_path, env=path)

    assert (ran.status, len(commands)) == (0, 2), ran.err
    quoted = "".join(re.findall(r"(?ms)^```text\n(.*?)^```", GUIDE.split("## Sources")[0])).splitlines()
    assert len(quoted) > 10
    printed = [outline(line) for line in (example[1] + ran.out).splitlines()]
    for words, figures in map(outline, quoted):
        assert (words, pytest.approx(figures, rel=0.03)) in printed


@pytest.mark.parametrize("options", [[], ["--out", "it's new.yaml"], ["--html", "advice.html"]], ids=" ".join)
def test_the_advice_ends_with_a_command_that_applies_it_in_a_new_terminal(cli, store, tmp_path, monkeypatch, options):
    live_through(simulate(Plant(2, 1.5, "even", 1.3, 60), 1), store, pools={"gpu": {"global": 4}})
    monkeypatch.chdir(tmp_path)
    proposal = cli("advise", "--json").json["proposal"]
    out = cli("advise", "--store", store, *options).out
    assert cli("configure", "--show").json != proposal

    pasted = paste(out.split("To apply the proposal:\n")[1], tmp_path / "elsewhere")

    assert (pasted.status, pasted.err) == (0, "")
    in_force = cli("configure", "--show").json
    assert in_force["backpressure"]["global"] == proposal["backpressure"]["global"]
    assert in_force["pools"] == proposal["pools"]


def test_the_written_proposal_is_that_of_the_json(cli, crowded, tmp_path):
    cli("advise", "--out", tmp_path / "new.yaml")
    assert yaml.safe_load((tmp_path / "new.yaml").read_text()) == cli("advise", "--json").json["proposal"]


def test_the_bands_of_counts_add_up_to_the_whole(crowded):
    pressure = advise(from_store(crowded)).tasks.pressure
    rows = bands(pressure)

    assert 3 < len(rows) <= 10
    assert [row.least for row in rows] + [pressure.peak + 1] == [1] + [row.most + 1 for row in rows]
    assert min(row.ended for row in rows) >= 8
    assert sum(row.throughput_per_day * row.share_of_time for row in rows) == pytest.approx(pressure.throughput_per_day)


def test_out_overwrites_only_with_force(cli, crowded, written):
    file = written({"mine": 1})
    refused = cli("advise", "--out", file)
    assert (refused.status, "--force" in refused.err, file.read_text()) == (2, True, "mine: 1\n")
    assert cli("advise", "--out", file, "--force").status == 0
    assert "backpressure" in file.read_text()


def test_too_little_history_proposes_nothing_and_says_how_much_is_needed(cli, young, tmp_path):
    ran = cli("advise", "--out", tmp_path / "new.yaml")
    assert ran.status == 3
    assert "27 more tasks must close" in ran.out
    assert "29 more runs must end" in ran.out
    assert not (tmp_path / "new.yaml").exists()
    assert cli("advise", "--json").json["proposal"] is None


def test_replay_sets_both_sides_and_changes_nothing(cli, young, written):
    before = cli("advise", "--json").json["tasks"]["in_force"]
    ran = cli("replay", "--config", written(limits(1, 1)))

    assert ran.status == 0
    assert cells(ran.out, "peak in flight") == ["3", "1"]
    assert cells(ran.out, "wait, longest") == ["0s", "2h 00m"]
    assert cells(ran.out, "commonest reason") == ["nothing", "global_in_flight_limit (2)"]
    assert "Arrivals stay as they were" in ran.out
    assert cli("advise", "--json").json["tasks"]["in_force"] == before == {"in_flight": 5, "integration": 5}


def test_a_section_that_the_files_lack_stays_as_it_was_and_is_named(cli, young, written):
    tasks, pools = written(limits(1, 1)), written({"pools": {"gpu": {"global": 2}}}, "pools.yaml")

    kept, both = cli("replay", "--config", tasks, "--json").json, cli("replay", "--config", tasks, pools, "--json").json

    assert (kept["kept_sections"], kept["pools"]["gpu"]["replayed"]["started"]) == (["pools"], 1)
    assert (both["kept_sections"], both["pools"]["gpu"]["replayed"]["started"]) == ([], 0)
    assert "kept as last in force: backpressure." in cli("replay", "--config", pools).out


@pytest.mark.parametrize(("since", "tasks", "status"), [("11d", 3, 0), ("9d", 0, 3), ("2001-01-01", 3, 0)])
def test_since_takes_a_span_or_a_date(cli, young, written, since, tasks, status):
    ran = cli("replay", "--config", written(limits()), "--since", since, "--json")
    assert (ran.status, ran.json["basis"]["tasks"]) == (status, tasks)


def test_what_git_cannot_see_is_unknown_and_unusable_rows_are_named(cli, written, tmp_path):
    source = ["--git", merged_branches(tmp_path / "clone", 35, misdated=12), "--branch", "trunk", "--repo", "acme/api"]

    advised, replayed = cli("advise", *source), cli("replay", "--config", written(limits()), *source)

    assert (advised.status, replayed.status) == (0, 0)
    assert "No knee shows" in advised.out
    assert "If your configuration has other sections" in advised.out
    assert re.search(r"integration +unknown +1 +unknown +not measured", advised.out)
    assert cells(replayed.out, "wait, median") == ["unknown", "0s"]
    assert cells(replayed.out, "recorded start to merge, median")[0] == "1h 00m"
    assert cells(replayed.out, "peak in integration") == ["unknown", "unknown"]
    basis = cli("advise", *source, "--json").json["basis"]
    for out in (advised.out, replayed.out):
        assert "Left out: 12 unusable rows" in out
        assert "and 2 more" in out
        assert basis["unusable"][0]["name"] in out
        assert basis["blind_spots"][0] in out


def test_a_foremans_state_is_a_source(cli, tmp_path):
    work = {"task": "t-1", "role": "developer", "status": "applied", "fix_round": None, "at": "2024-03-01T09:00:00Z"}
    recovery = {"tasks": {}, "dispatches": [], "events": []}
    (tmp_path / "state.json").write_text(json.dumps({"assignments": [work], "recovery": recovery}))
    ran = cli("advise", "--foreman-state", tmp_path / "state.json")
    assert (ran.status, "None ended, and 1 open." in ran.out) == (3, True)


def test_the_pull_requests_of_several_repositories_are_a_source(cli, gitea, written, tmp_path):
    owner = gitea.user()
    (tmp_path / "token").write_text(gitea.token(owner, read_only=True))
    source = ["--forge-base", gitea.url, "--token-file", tmp_path / "token", "--since", "1d"]
    for repository in (gitea.repository(owner, private=True), gitea.repository(owner)):
        gitea.commit(repository, new_branch="work")
        gitea.pull_request(repository, "work")
        source += ["--repo", repository]
    ran = cli("replay", "--config", written(limits(1, 1)), *source)
    assert (ran.status, cells(ran.out, "peak in flight")) == (0, ["2", "1"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("advise --git . --foreman-state s.json", "Name one of"),
        ("advise --git . --store here", "Name one of"),
        ("advise --branch main", "--branch goes with --git"),
        ("advise --repo a/b", "--repo goes with"),
        ("advise --timeout 5", "go with --forge-base"),
        ("advise --git . --repo a/b --repo a/c", "give --repo once"),
        ("advise --since yesterday", "is not a date"),
        ("advise --out new.toml", "name it .yaml"),
        ("advise --html .", "no regular file"),
        ("advise --html - --out -", "both print to standard output"),
        ("advise --html=", "needs a file's name"),
        ("advise --html x --out x", "named twice"),
        ("advise --foreman-state try.yaml --out try.yaml --force", "named twice"),
        ("advise --foreman-state missing.json", "missing.json"),
        ("replay", "--config"),
        ("replay --config try.yaml", "no limits to try"),
        ("replay --config try.yaml", "leaves budgets out"),
        ("replay --config try.yaml --html try.yaml", "named twice"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, written, monkeypatch, arguments, cause):
    monkeypatch.chdir(written({"other": 1}).parent)
    ran = cli(*arguments.split())
    assert (ran.status, cause in ran.err, ran.out) == (2, True, ""), ran.err


def test_only_the_report_needs_the_extra(cli, crowded, monkeypatch, tmp_path):
    monkeypatch.setattr("wipgate.adapters._extras.find_spec", lambda _: None)
    ran = cli("advise", "--html", tmp_path / "report.html")
    assert (ran.status, "pip install 'wipgate[report]'" in ran.err) == (1, True)
    assert "matplotlib" not in run(PYTHON, "-X", "importtime", WIPGATE, "advise").err


def test_a_store_with_only_runs_had_the_default_limits_and_speaks_of_no_task(store, cli):
    clock = Clock(datetime.now(UTC) - timedelta(days=2))
    with Pools.open(store, clock=clock) as pools:
        for _ in range(30):
            with pools.slot("ci", repository="acme/api"):
                clock.advance(hours=1)

    out = cli("advise").out

    assert out.startswith("Limit pool ci to 1 slot.\n")
    assert "\n30 runs from" in out
    assert cells(out, "pool ci")[:3] == ["slots", "1", "1"]
    assert ("A run whose" in out, "A task that" in out) == (True, False)


def test_since_says_what_it_leaves_out(young, cli):
    assert "--since leaves out what began earlier (3 tasks and 1 run)" in cli("advise", "--since", "1d").out


def test_with_all_tasks_open_no_figure_passes_for_a_measurement(gate, cli, written):
    gate.configure(limits(5, 5))
    for task in "abc":
        gate.start(task, repository="acme/api")
    assert "None ended, and 3 open." in cli("advise").out
    assert "times leave out the 2 not started by the history's end" in cli("replay", "--config", written(limits(1))).out


def test_a_tiny_figure_has_no_exponent():
    assert [figure(each) for each in (0, 7e-11, 0.001, 0.666)] == ["0.0", "under 0.001", "0.001", "0.67"]
