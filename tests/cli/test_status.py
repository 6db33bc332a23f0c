import os
import sys

import pytest

from wipgate.adapters import Gate, Pools
from wipgate.policy._status.status import level

from support import limits
from support.queues import arrivals

REVIEWS = {"review": {"buildCommand": "true", "trigger": {"onPullRequestTarget": True}}}


def pool(cli, name):
    return next(each for each in cli("status", "--json").json["pools"] if each["name"] == name)


def line(text, start):
    (found,) = [" ".join(each.split()) for each in text.splitlines() if each.startswith(start)]
    return found


def test_scenario_6_the_views_count_a_build_and_a_review_apart(gate, store, cli):
    gate.configure(limits(builds=REVIEWS))
    with (
        Pools.open(store) as pools,
        pools.build("default", repository="acme/api", branch="feature/x"),
        pools.build("review", repository="acme/api", pull_request=7),
    ):
        wire, text = cli("status", "--json").json, cli("status").out

    assert [(tile["pool"], tile["count"], tile["limit"], tile["level"]) for tile in wire["tiles"][:2]] == [
        ("ci", 1, 1, "critical"),
        ("review", 1, 2, "ok"),
    ]
    current = [(run["pool"], run["pullRequestTarget"]) for each in wire["pools"] for run in each["current"]]
    assert current == [("ci", False), ("review", True)]
    assert (line(text, "ci"), line(text, "review")) == ("ci (Builds) 1 of 1 (full) 0", "review (PR targets) 1 of 2 0")
    assert ["PR target" in line(text, run) for run in ("r-1", "r-2")] == [False, True]


def test_no_reason_a_waiter_is_shown_with_reason_count_limit_and_holders(gate, store, cli, clock):
    gate.configure(limits(pools={"gpu": {"global": 4, "per_repository": 2}}))
    with arrivals(store, clock) as (join, _):
        for repository, lane, weight in [
            ("acme/a", "x", 2),
            ("acme/b", "x", 1),
            ("acme/b", "x", 1),
            ("acme/a", "y", 1),
            ("acme/c", "x", 2),
            ("acme/d", "x", 1),
        ]:
            join("gpu", repository, lane, weight)
        clock.advance(seconds=90)
        queue, text = pool(cli, "gpu")["queue"], cli("status", "--now", clock().isoformat()).out

    assert [(run["id"], run["reason"], run["count"], run["limit"], run["holders"]) for run in queue] == [
        ("r-3", "lane_busy", 1, 1, ["r-2"]),
        ("r-4", "repository_pool_limit", 2, 2, ["r-1"]),
        ("r-5", "global_pool_limit", 3, 4, ["r-1", "r-2"]),
        ("r-6", "behind_earlier_run", 3, 4, ["r-5"]),
    ]
    assert line(text, "r-3").endswith(" 1 of 1; its lane is taken by r-2")
    assert line(text, "r-5").endswith("1m 30s 3 of 4 slots in the pool, and it needs 2; held by r-1, r-2")
    assert "2 of 2 slots in this repository; held" in line(text, "r-4")
    assert line(text, "gpu") == "gpu 3 of 4 (room is kept) 4"


def test_long_lists_say_how_many_are_left_out(gate, store, cli):
    gate.configure(limits(executor={"maxConcurrent": 7}))
    with arrivals(store) as (join, _):
        for _ in range(60):
            join("ci", "acme/api")
        text, queue = cli("status").out, pool(cli, "ci")["queue"]
    assert line(text, "r-8 ").endswith("r-4, r-5 and 2 more")
    assert (line(text, "and "), len(queue)) == ("and 43 more; --all lists all", 53)


def test_the_dead_neither_run_nor_wait_and_looking_changes_nothing(folder, cli, spawn):
    def files():
        return {
            file: file.is_file() and file.read_bytes() for file in folder.rglob("*") if file.suffix != ".sqlite3-shm"
        }

    with arrivals(folder) as (join, _):
        holder = spawn("run", "--pool", "ci", "--repo", "acme/api", "--", "cat")
        print("up", file=holder.stdin, flush=True)
        assert holder.stdout.readline() == "up\n"
        waiter = spawn("run", "--pool", "ci", "--repo", "acme/api", "--", "true")
        assert "must wait" in waiter.stderr.readline()
        join("ci", "acme/web")
        assert [run["id"] for run in pool(cli, "ci")["queue"]] == ["r-2", "r-3"]
        for process in (waiter, holder):
            process.kill()
            process.communicate()
        # Its streams close a moment before its lease does.
        while pool(cli, "ci")["current"][0]["id"] == "r-1":
            pass

        before, ci = files(), pool(cli, "ci")
        assert ([(run["id"], run["state"]) for run in ci["current"]], ci["queue"]) == ([("r-3", "starting")], [])
        assert files() == before


def test_a_store_with_only_runs_has_a_status_and_a_missing_one_is_not_made(folder, cli, tmp_path):
    ran = cli("status", "--json", "--html", tmp_path / "page.html")
    assert (ran.json["error"]["code"], list(tmp_path.iterdir())) == ("not_configured", [])

    with arrivals(folder) as (join, end):
        end(join("ci", "acme/api"), "failed", 3)
    wire = cli("status", "--json").json
    assert (wire["revision"], wire["tiles"][-1]["level"]) == (0, "no_limit")
    assert [(run["outcome"], run["exit_status"]) for run in wire["recent_runs"]] == [("failed", 3)]


def test_a_removed_pool_is_shown_while_it_is_held(store, cli):
    with Gate.open(store) as gate, arrivals(store) as (join, _):
        gate.configure(limits(pools={"gpu": {"global": 2}}))
        join("gpu", "acme/api", weight=2)
        gate.configure(limits(pools={}))
        gpu = pool(cli, "gpu")
    assert (gpu["used"], gpu["limits"]) == (2, None)


@pytest.mark.parametrize(
    ("count", "expected"),
    [(0, "ok"), (79, "ok"), (80, "warning"), (89, "warning"), (90, "critical"), (150, "critical")],
)
def test_one_colour_rule(count, expected):
    assert level(count, 100) == expected


@pytest.mark.usefixtures("one_slot")
@pytest.mark.sqlite_only
def test_the_page_replaces_a_file_whole_and_nothing_else(cli, tmp_path):
    page, link, pipe = (tmp_path / name for name in ("page.html", "link.html", "pipe"))
    page.write_text("old")
    link.symlink_to(page)
    os.mkfifo(pipe)
    with page.open() as reader:
        assert cli("status", "--html", link).status == 0
        assert reader.read() == "old"
    assert link.is_symlink()
    assert page.read_text().endswith("</html>")
    assert [cli("status", "--html", path).status for path in (pipe, tmp_path, tmp_path / "no" / "such")] == [2, 2, 1]


@pytest.mark.usefixtures("one_slot")
def test_a_dash_prints_the_page(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    now = ("--now", "2030-01-01T00:00:00Z")
    ran = cli("status", "--html", "-", *now)
    assert (ran.status, (tmp_path / "-").exists()) == (0, False)
    assert cli("status", "--html", "./-", *now).status == 0
    assert ran.out == (tmp_path / "-").read_text() + "\n"
    assert [cli("status", "--html", *more).status for more in (["-", "--json"], [""])] == [2, 2]


@pytest.mark.usefixtures("one_slot")
@pytest.mark.parametrize("arguments", [("serve", "--port", 0), ("status", "--html", "page.html")])
@pytest.mark.sqlite_only
def test_a_missing_extra_gives_the_install_command(cli, monkeypatch, tmp_path, arguments):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    ran = cli(*arguments)
    assert (ran.status, "pip install 'wipgate[web]'" in ran.err) == (1, True)
    assert cli("status").status == 0


def test_a_holder_has_its_link(gate, cli):
    gate.configure(limits(2, 2))
    gate.start("a", repository="acme/api", branch="agent/a")
    gate.start("b", repository="acme/api")
    links = {each["task"]: each["link"] for each in cli("status", "--json").json["tasks"]["holders"]}
    assert links == {"a": {"branch": "agent/a", "pull_request": None}, "b": None}
