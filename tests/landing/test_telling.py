"""What `sync` says of a request, on the fake GitHub."""

import pytest
from mcp_server.test_mcp import asker

from wipgate.adapters import Pools
from wipgate.adapters._mcp.tools import reading_tools

from support import WIPGATE, run
from support.ci import a_test
from support.landings import on

pytestmark = pytest.mark.sqlite_only


@on("github")
def test_sync_tells_each_step_in_words_and_an_idle_one_logs_nothing(project, cli):
    def sync(*more):
        where = ["--token-file", project.token_file, "--workspace-root", project.folder / "root"]
        return cli("sync", "--forge-base", project.server.url, "--forge", "github", *where, *more)

    def says(*more):
        return sync(*more).out.removeprefix("t: #1 is open; ").strip()

    project.configure(repair=[])
    project.admit("t", {"sums.py": "TOTAL = 3\n", **a_test("sums", "sums", "sums.TOTAL == 4")})
    project.work()
    assert says() == "put in integration; its checks have not ended"
    assert "its checks have not ended. These checks have not reported: ci." in cli("status").out
    project.test()
    assert says() == "a check has failed (ci); it needs a person"

    logged = project.gate.events().next_after
    (told,) = sync("--json").json["tasks"]
    assert (told["changed"], told["stuck"], told["landing"]["failing_checks"]) == (False, "checks_failed", ["ci"])
    assert project.gate.events().next_after == logged

    project.push({"sums.py": "TOTAL = 4\n"}, "wipgate/t")
    project.test()
    assert (says(), project.situation("t")) == ("it awaits a review", ("landing", None))

    project.configure()
    project.push({"sums.py": "TOTAL = 5\n"}, "wipgate/t")
    project.test()
    assert says("--dry-run") == "a check has failed (ci); would be sent back to its developer"
    assert says() == "a check has failed (ci); sent back to its developer"
    assert "round: 1 (after a failed check)" in cli("show", "t").out


@on("git")
def test_an_outage_is_one_line_for_all_its_tasks(project, cli):
    for name in "abc":
        project.admit(name, {name: "text\n"})
    project.work()
    project.server.bare(project.repository).folder.rename(project.folder / "away")
    (line,) = cli("sync", "--forge-base", project.server.url, "--forge", "git").err.splitlines()
    assert line.startswith("a, b, c: stays counted. ")
    told = run(WIPGATE, "work", *project.arguments("--until-idle")).out
    assert (told.count("sync: "), told.count("sync: a, b, c: ")) == (1, 1), told


@on("git")
def test_mcp_tells_what_stands_before_a_merge(project, store):
    project.admit("t", {"notes": "one\n"})
    project.turn()
    with Pools.open(store) as pools:
        told = asker(reading_tools(project.gate, pools))("show", task="t")["landing"]
    assert (told["status"], told["head"]) == ("awaiting_review", project.head("wipgate/t"))
