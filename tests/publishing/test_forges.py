"""From the command that the manual begins with to an open pull request, on each kind of forge."""

import os

import pytest

from support import WIPGATE, run
from support.factory import script
from support.workshop import BRANCH

pytestmark = pytest.mark.sqlite_only

ODD = ["PROJ-1: fix", "../x", "-f", "Same", "same", "a.lock", "日本"]
CLAUDE = """echo mended >login
echo '{"type": "result", "subtype": "success", "is_error": false, "result": "Mended, @someone."}'"""


@pytest.fixture(params=["gitea", "github"])
def server(request, shop, monkeypatch):
    found = request.getfixturevalue(request.param)
    shop.repository = found.repository(owner := found.user(), private=True)
    shop.owner, shop.forge = owner, ["--forge-base", found.url, "--forge", request.param]
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", found.token(owner))
    return found


def work(shop, script="exit 9", *more):
    return run(WIPGATE, "work", "--until-idle", *shop.arguments(script, *more))


def test_an_agents_own_command_ends_in_a_request(shop, server, monkeypatch):
    script(shop.folder / "bin" / "claude", CLAUDE)
    monkeypatch.setenv("PATH", f"{shop.folder / 'bin'}:{os.environ['PATH']}")
    shop.admit()
    ran = run(WIPGATE, "work", *shop.forge, "--workspace", "--agent", "claude", "--until-idle")
    assert (ran.status, "t: pull request 1 is open" in ran.out) == (0, True), ran
    (request,) = server.pull_requests(shop.repository)
    assert (request["title"], request["head"]["ref"], request["base"]["ref"]) == ("Mend the login.", BRANCH, "main")
    assert request["body"].startswith("Mended, ")
    assert server.head(shop.repository, BRANCH) == shop.gate.show("t").workspace.accepted


@pytest.mark.long
def test_odd_names_each_get_a_branch_and_a_request(shop, server):
    for name in ODD:
        shop.admit(name, brief=None)
    ran = work(shop, 'printf %s "$WIPGATE_TASK" >name', "--jobs", 3)
    assert ran.status == 0, ran
    requests = {each["number"]: each for each in server.pull_requests(shop.repository)}
    assert len({each["head"]["ref"].lower() for each in requests.values()}) == len(requests) == len(ODD)
    for name in ODD:
        link, workspace = shop.gate.show(name).link, shop.gate.show(name).workspace
        assert requests[link.pull_request]["head"]["ref"] == link.branch
        assert run("git", "-C", workspace.path, "show", f"{server.head(shop.repository, link.branch)}:name").out == name
        assert os.path.realpath(workspace.path).startswith(os.path.realpath(shop.folder / "root"))


@pytest.mark.long
def test_an_empty_repository_gets_a_clear_error_and_no_run(shop, server):
    shop.repository = server.repository(shop.owner, empty=True)
    shop.admit()
    assert ("Push a first commit" in shop.next(status=1).err, shop.runs()) == (True, [])


@pytest.mark.long
@pytest.mark.parametrize("server", ["gitea"], indirect=True)
def test_a_default_branch_that_is_renamed_meanwhile_gets_the_request(shop, server):
    shop.admit()
    shop.next("touch a; exit 1", status=1)
    server.branch(shop.repository, "trunk")
    server.edit(shop.repository, default_branch="trunk")
    server.api("DELETE", f"/repos/{shop.repository}/branches/main")
    shop.next("test -f a")
    assert [each["base"]["ref"] for each in server.pull_requests(shop.repository)] == ["trunk"]


@pytest.mark.long
@pytest.mark.parametrize("server", ["gitea"], indirect=True)
def test_a_protected_branch_needs_a_person_and_has_the_forges_words(shop, server):
    server.protect(shop.repository, "wipgate/*")
    shop.admit()
    ran = work(shop, "touch a")
    assert (ran.status, "protected branch" in ran.out) == (1, True), ran
    assert (shop.situation(), shop.runs()) == (("stuck", "publish_refused"), ["developer"])


@pytest.mark.parametrize("server", ["github"], indirect=True)
def test_a_plain_no_ends_work_before_any_job(shop, server, monkeypatch):
    shop.admit()
    missing = shop.cli("work", *shop.arguments("true", "--until-idle", "--repo", "acme/missing"))
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", server.token(shop.owner, read_only=True))
    weak = shop.cli("work", *shop.arguments("true", "--until-idle", "--repo", shop.repository))
    assert (missing.status, "acme/missing" in missing.err, weak.status, "push" in weak.err) == (2, True, 2, True)
    assert shop.gate.show("t").jobs == ()
