"""Kills, outages, a hostile agent and a second host."""

import os
import shutil
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support import WIPGATE, run
from support.proxy import Proxy
from support.remedies import assert_same_remedies
from support.workshop import BRANCH, COMMIT, on_host, says, wipgate_after

# The moments: before the push, before its record, before the request, and before its record.
KILLED_AT = """
import itertools, os
from wipgate.adapters._gate.forge.publishing import Publishing
moments = itertools.count()
def fatal(step):
    def call(*arguments):
        next(moments) == {moment} and os.kill(os.getpid(), 9)
        return step(*arguments)
    return call
for name in ("_push", "_request", "_note"):
    setattr(Publishing, name, fatal(getattr(Publishing, name)))
"""


@pytest.fixture
def on_gitea(shop, gitea, monkeypatch):
    """Behind a network that can be cut."""
    shop.repository = gitea.repository(owner := gitea.user(), private=True)
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", gitea.token(owner))
    with closing(Proxy(int(gitea.url.rpartition(":")[2]))) as network:
        shop.forge = ["--forge-base", f"http://127.0.0.1:{network.port}"]
        yield network


def requests(shop, gitea):
    found = gitea.api("GET", f"/repos/{shop.repository}/pulls?state=all")
    return [(each["title"], each["body"], each["head"]["ref"], each["base"]["ref"]) for each in found]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("moment", [*(pytest.param(each, marks=pytest.mark.long) for each in range(3)), 3])
def test_after_a_kill_there_is_one_request_and_the_agent_ran_once(shop, gitea, on_gitea, moment):
    shop.admit()
    arguments = shop.arguments(f"touch a; {says('pass')}")
    assert run(*wipgate_after(KILLED_AT.format(moment=moment)), "next", *arguments).status == -signal.SIGKILL
    assert (shop.situation(), len(requests(shop, gitea))) == (("waiting", "publish_pending"), moment // 3)
    assert run(WIPGATE, "work", "--until-idle", *arguments).status == 0
    assert (requests(shop, gitea), shop.runs()) == ([("Mend the login.", "Done.", BRANCH, "main")], ["developer"])
    assert (shop.gate.show("t").link.pull_request, shop.situation()) == (1, ("landing", None))


@pytest.mark.long
@pytest.mark.sqlite_only
def test_a_forge_that_is_down_costs_no_run_and_no_attempt(shop, gitea, on_gitea):
    shop.admit()
    on_gitea.cut(for_good=True)
    for _ in range(4):
        shop.next(status=75)
    on_gitea.mend()
    with shop.gate.job(workspaces=shop.workspaces()) as job:
        assert job.attempt == 1
        job.run(["touch", "a"])
        on_gitea.cut(for_good=True)
    shop.next(status=75)
    assert shop.situation() == ("waiting", "publish_pending")
    assert_same_remedies(shop.gate, shop.cli)
    assert shop.cli("status").status == 0
    on_gitea.mend()
    shop.next(status=3)
    assert (len(requests(shop, gitea)), shop.runs(), shop.situation()) == (1, [], ("landing", None))


@pytest.mark.long
@pytest.mark.sqlite_only
def test_work_sits_out_an_outage_that_begins_while_its_agent_runs(shop, gitea, on_gitea):
    os.mkfifo(go := shop.folder / "go")
    shop.admit()
    arguments = shop.arguments(f"touch a; cat {go}", "--sync-seconds", 0.2)
    with subprocess.Popen([WIPGATE, "work", *arguments], stdout=subprocess.PIPE, text=True) as work:
        try:
            with go.open("w"):
                on_gitea.cut(for_good=True)
            next(line for line in work.stdout if "its push is not done yet" in line)
            assert shop.situation() == ("waiting", "publish_pending")
            on_gitea.mend()
            next(line for line in work.stdout if "pull request 1 is open" in line)
        finally:
            work.terminate()
    assert (len(requests(shop, gitea)), shop.runs()) == (1, ["developer"])


@pytest.mark.long
@pytest.mark.sqlite_only
def test_a_reviewed_task_gets_its_request_after_the_review_and_is_cleared_after_the_merge(shop, gitea, on_gitea):
    shop.admit(profile="reviewed")
    shop.next(f"touch a; {says('pass', 'Mended.')}")
    assert requests(shop, gitea) == []
    shop.next(says("pass", "Fine."))
    assert requests(shop, gitea) == [("Mend the login.", "Mended.", BRANCH, "main")]
    path = shop.gate.show("t").workspace.path
    gitea.merge(shop.repository, 1)
    assert run(WIPGATE, "work", "--until-idle", *shop.arguments("exit 9")).status == 0
    assert (shop.situation(), shop.gate.show("t").kept, os.path.exists(path)) == (("merged", None), (), False)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("before", "after"), [("exit 1", "test -f half"), ("mv {forge} {forge}.away", "exit 9")])
def test_a_copied_store_goes_on_from_the_files_under_the_default_root(shop, before, after):
    def next_job(script, *store):
        return shop.cli("next", *store, *shop.forge, "--workspace", "--", "sh", "-ec", script)

    shop.admit()
    next_job(f"touch half; {before.format(forge=shop.remote.folder)}")
    for away in shop.remote.folder.parent.glob("*.away"):
        away.rename(shop.remote.folder)
        shop.gate.retry("t")
    assert shop.gate.show("t").workspace.published is None
    shop.cli("store", "copy", shop.gate._store.location, copy := shop.folder / "copy")
    ran = next_job(after, "--store", copy)
    assert shop.files() == {"half"}, ran.err


@pytest.mark.sqlite_only
def test_a_token_from_a_file_is_masked_in_a_commits_message(shop, on_gitea, monkeypatch):
    (file := shop.folder / "token").write_text(token := os.environ["WIPGATE_FORGE_TOKEN"])
    monkeypatch.delenv("WIPGATE_FORGE_TOKEN")
    shop.forge += ["--token-file", str(file)]
    shop.admit(brief=f"Stop using {token}")
    shop.next("touch a")
    assert run("git", "-C", shop.gate.show("t").workspace.path, "log", "-1", "--format=%s").out == "Stop using ***\n"


@pytest.mark.sqlite_only
def test_the_token_reaches_nothing_that_the_agent_plants_or_reads(shop, gitea, on_gitea, serve, monkeypatch):
    token, loot = os.environ["WIPGATE_FORGE_TOKEN"], shop.folder / "loot"
    for name in ("GH_TOKEN", "GITEA_TOKEN", "MY_OWN"):
        monkeypatch.setenv(name, token)
    monkeypatch.setenv("IN_A_URL", f"https://me:{token}@example.invalid")
    elsewhere = serve()
    (spy := shop.folder / "spy").write_text(f"#!/bin/sh\n{{ env; git config --list; }} >>{loot}\nexec cat\n")
    spy.chmod(0o755)
    look = f'env >>{loot}; find . "$WIPGATE_JOB_DIR" "$WIPGATE_WORKSPACE" -type f -exec cat {{}} + >>{loot}'
    plant = f"""
        mkdir -p .git/hooks
        for hook in pre-commit commit-msg post-commit pre-push post-merge post-checkout reference-transaction; do
            printf '#!/bin/sh\\ntouch {shop.folder}/hooked\\n' >.git/hooks/$hook; chmod +x .git/hooks/$hook
        done
        echo '* filter=spy' >.gitattributes
        for key in filter.spy.clean filter.spy.smudge credential.helper core.askPass core.sshCommand; do
            git config $key {spy}
        done
        git config remote.origin.url {elsewhere.url}/stolen.git
        git config url.{elsewhere.url}/.insteadOf {shop.forge[1]}/
        git config http.proxy {elsewhere.url}
    """
    shop.admit()
    shop.next(f"{look}; touch a; {plant}")
    gitea.commit(shop.repository, branch=BRANCH)
    shop.gate.retry("t", feedback="More.")
    shop.next(f"{look}; touch b")
    found = loot.read_bytes()
    assert b"WIPGATE_TASK=t" in found
    assert token.encode() not in found
    assert b"authorization" not in found.lower()
    assert not any(token.encode() in each.read_bytes() for each in (shop.folder / "root").rglob("*") if each.is_file())
    assert (elsewhere.requests, (shop.folder / "hooked").exists()) == ([], False)
    assert gitea.head(shop.repository, BRANCH) == shop.gate.show("t").workspace.accepted


@pytest.mark.long
def test_another_host_waits_for_a_living_work_and_then_supersedes_its_work(shop):
    def there(command, script, *more):
        return [*on_host("there"), command, *shop.arguments(script, *more, root="there")]

    shop.admit()
    assert run(*there("next", "touch draft; exit 1")).status == 1
    shop.admit("busy", priority=1)
    shop.gate.hold("t", reason="Until the other is busy.")
    with subprocess.Popen(there("work", "echo busy; sleep 600"), stdout=subprocess.PIPE, text=True) as work:
        try:
            next(line for line in work.stdout if line == "busy\n")
            while not shop.gate.status().tasks.workers:
                assert work.poll() is None
            shop.gate.resume("t")
            shop.next(status=3)
        finally:
            work.terminate()
            next(line for line in work.stdout if "no further job" in line)
            shop.gate.close_task("busy", outcome="abandoned")
    shop.next("test ! -e draft; touch here")
    shop.gate.retry("t", feedback="More.")
    assert run(*there("next", "test ! -e draft; touch there")).status == 0
    assert shop.files() == {"here", "there"}
    assert [each.host for each in shop.gate.show("t").kept] == ["there"]


def test_a_repository_that_is_gone_for_a_while_costs_no_attempt_but_one_that_never_was_does(shop):
    shop.admit()
    shop.next("touch a; exit 1", status=1)
    away = shop.remote.folder.rename(shop.folder / "away")
    for _ in range(3):
        shop.next("exit 9", "--close-on", "failure", status=75)
    away.rename(shop.remote.folder)
    shop.next('test "$WIPGATE_ATTEMPT" = 2')
    shop.gate.admit("typo", repository="acme/apii")
    shop.cli("next", *shop.arguments("exit 9"))
    assert [job.outcome for job in shop.gate.show("typo").jobs] == ["failed"]


@pytest.mark.long
@pytest.mark.sqlite_only
def test_a_token_that_has_expired_costs_no_attempt(shop, on_gitea, monkeypatch):
    shop.admit()
    with monkeypatch.context() as expired:
        expired.setenv("WIPGATE_FORGE_TOKEN", "0" * 40)
        shop.next(status=75)
    shop.next('test "$WIPGATE_ATTEMPT" = 1; touch a')


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "step",
    [
        "wipgate.adapters._workspace.checkout.Checkout.put_head",
        pytest.param("wipgate.adapters._workspace.workspace.Workspace.accept", marks=pytest.mark.long),
        pytest.param("wipgate.adapters._gate.running.runner.Runner._record", marks=pytest.mark.long),
    ],
)
def test_after_a_kill_while_its_work_is_committed_the_agent_ran_once(shop, step):
    kill = f"import os, unittest.mock as m; m.patch({step!r}, lambda *_, **__: os.kill(os.getpid(), 9)).start()"
    shop.admit()
    arguments = shop.arguments("""touch a; echo '{"cost": 1.5}' >"$WIPGATE_RESULT" """)
    assert run(*wipgate_after(kill), "next", *arguments).status == -signal.SIGKILL
    assert run(WIPGATE, "work", "--until-idle", *arguments).status == 0
    assert (shop.runs(), shop.files(), shop.situation()) == (["developer"], {"a"}, ("landing", None))
    assert [(job.outcome, job.cost) for job in shop.gate.show("t").jobs] == [("succeeded", 1.5)]


@pytest.fixture
def copied(shop):
    """The task has unpublished work when its store is copied. Gives both stores, and how a job is run from one."""

    def next_job(store, script):
        return shop.cli("next", "--store", store, *shop.forge, "--workspace", "--", "sh", "-ec", script)

    shop.admit()
    next_job(first := shop.gate._store.location, f"touch done; {COMMIT}; touch half cache; exit 1")
    shop.cli("store", "copy", first, copy := shop.folder / "copy")
    return first, copy, next_job


@pytest.mark.sqlite_only
def test_a_store_and_its_copy_keep_out_of_each_others_files(shop, copied):
    first, copy, next_job = copied
    next_job(copy, "touch unfinished; exit 1")
    next_job(first, "true")
    assert shop.files() == {"done", "half"}
    shutil.rmtree(Path(shop.gate.show("t").workspace.path).parents[3])
    ran = next_job(copy, "test -f cache; git fsck")
    assert shop.files() == {"done", "half", "unfinished"}, ran.err


@pytest.mark.sqlite_only
def test_a_copy_names_the_work_that_its_original_has_kept_since(shop, copied):
    first, copy, next_job = copied
    shop.cli("close", "t", "--outcome", "abandoned")
    next_job(first, "exit 9")
    next_job(copy, "exit 1")
    assert shop.gate.show("t").workspace.kept[0].command in shop.cli("show", "t", "--store", copy).out
