"""What `sync` says of a request, on the fake GitHub."""

import pytest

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
    assert "round 1 (after a failed check)" in cli("show", "t").out
