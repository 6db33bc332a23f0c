"""Commit statuses: on a real Gitea, and on local servers for faults."""

import signal
import subprocess
import threading

import pytest

from wipgate.adapters import Pools
from wipgate.adapters._forge import statuses, transport
from wipgate.adapters._forge.kinds import open_forge
from wipgate.adapters._system.background import FROM_OUTSIDE
from wipgate.policy._pools.outcomes import RunOutcome, final_status

from support import WIPGATE, run, servers
from support.pools import until
from support.servers import answer

HEAD = "a" * 40


def posting(url, repository="acme/api", head=HEAD):
    return "run", "--repo", repository, "--forge-base", url, "--head", head


def posted(gitea, repository, head):
    return [(row["context"], row["status"]) for row in gitea.statuses(repository, head)]


def test_only_a_success_is_shown_as_one():
    states = {outcome: final_status("r-1", outcome, 0).state for outcome in RunOutcome}
    assert [outcome for outcome, state in states.items() if state == "success"] == [RunOutcome.SUCCEEDED]
    assert set(states.values()) == {"success", "failure", "error"}
    assert final_status("r-1", RunOutcome.FAILED, None).state == "error"


@pytest.mark.sqlite_only
def test_on_gitea(gitea, cli, store, tmp_path, monkeypatch, subtests):
    """One test, so that one worker starts one Gitea for it."""
    owner = gitea.organization()
    repository = gitea.repository(owner, private=True)
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", gitea.admin_token)

    with subtests.test("pending and the result go to the head that was queued, and the command sees no token"):
        old = gitea.head(repository)
        new = gitea.commit(repository)
        ran = run(WIPGATE, *posting(gitea.url, repository, old), "--pool", "ci", "--", "env")
        assert (ran.status, ran.err, f"WIPGATE_HEAD={old}" in ran.out) == (0, "", True)
        assert gitea.admin_token not in ran.out
        assert posted(gitea, repository, old) == [("ci", "pending"), ("ci", "success")]
        assert posted(gitea, repository, new) == []

    with subtests.test("a failure, under a given context, with a token file, after a rename"):
        (file := tmp_path / "token").write_text(f"{gitea.token()}\n")
        renamed = gitea.edit(repository, name="renamed")
        options = "--pool", "ci", "--context", "unit tests", "--token-file", file
        ran = cli(*posting(gitea.url, repository, new), *options, "--", "sh", "-c", "exit 3")
        assert (ran.status, ran.err) == (3, "")
        assert posted(gitea, renamed, new) == [("unit tests", "pending"), ("unit tests", "failure")]
        assert gitea.statuses(renamed, new)[-1]["description"].endswith("failed with exit status 3")

    with subtests.test("a build is named after its definition; one that gives up is an error; SHA-256"):
        head = gitea.head(wide := gitea.repository(owner, sha256=True))
        (file := tmp_path / "builds.yaml").write_text("builds: {lint: {buildCommand: make, trigger: {onPush: true}}}")
        options = "--build", "lint", "--branch", "main", "--repo-config", file, "--timeout", 0
        with Pools.open(store) as pools, pools.slot("ci", repository=wide):
            assert cli(*posting(gitea.url, wide, head), *options, "--", "true").status == 75
        assert (len(head), posted(gitea, wide, head)) == (64, [("lint", "pending"), ("lint", "error")])

    with subtests.test("the later run's status stands, whichever run ends last"):
        head = gitea.commit(renamed)
        later = WIPGATE, *posting(gitea.url, renamed, head), "--pool", "review", "--context", "ci", "--", "false"
        earlier = [WIPGATE, *posting(gitea.url, renamed, head), "--pool", "ci", "--", "cat"]
        with subprocess.Popen(earlier, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            until(lambda: posted(gitea, renamed, head))
            assert run(*later).status == 1
            assert "the later run" in process.communicate()[1]
        assert posted(gitea, renamed, head) == [("ci", "pending"), ("ci", "pending"), ("ci", "failure")]
        assert cli(*earlier[1:-1], "true").status == process.returncode == 0
        assert posted(gitea, renamed, head)[-1] == ("ci", "success")

    with subtests.test("a read-only token costs two warnings and nothing else"):
        monkeypatch.setenv("WIPGATE_FORGE_TOKEN", token := gitea.token(read_only=True))
        ran = cli(*posting(gitea.url, renamed, old), "--pool", "ci", "--", "sh", "-c", "exit 4")
        assert (ran.status, ran.err.count("warning"), ran.err.count("answered 403")) == (4, 2, 2)
        assert token not in ran.err
        assert len(gitea.statuses(renamed, old)) == 2


def test_a_slow_forge_does_not_hold_up_the_run_and_the_result_still_comes_last(serve):
    stored, began, warnings = [], threading.Event(), []

    def store(handler):
        stored.append(handler.asked.json["state"])
        answer({}, 201)(handler)

    def busy(handler):
        began.wait()
        servers.broken(handler)

    posts = statuses.CommitStatuses(open_forge(serve(busy, store).url, None), "acme/api", HEAD, "ci", warnings.append)
    posts.begin("r-1")
    began.set()
    posts.end(RunOutcome.SUCCEEDED, 0)
    assert (stored, warnings) == (["pending", "success"], [])


def test_the_threads_that_post_leave_signals_to_the_main_thread(serve, monkeypatch):
    masks, read = [], transport._read

    def note_mask(*_):
        masks.append((threading.current_thread().name, signal.pthread_sigmask(signal.SIG_BLOCK, ())))

    monkeypatch.setattr(transport, "_read", lambda *arguments: note_mask() or read(*arguments))
    posts = statuses.CommitStatuses(open_forge(serve(answer({}, 403)).url, None), "acme/api", HEAD, "ci", note_mask)
    posts.begin("r-1")
    posts.end(RunOutcome.SUCCEEDED, 0)
    deaf = [name for name, mask in masks if mask >= set(FROM_OUTSIDE)]
    assert deaf == ["wipgate-http", "wipgate-status", "wipgate-http"]


@pytest.mark.parametrize("fault", [servers.hang, servers.reset, servers.html])
def test_a_faulty_forge_changes_neither_slot_nor_exit_status(serve, cli, monkeypatch, fault):
    monkeypatch.setattr(statuses, "POST_SECONDS", 0.2)
    ran = cli(*posting(serve(fault).url), "--pool", "ci", "--", "echo", "ran")
    assert (ran.status, ran.out, ran.err.count("was not posted")) == (0, "ran\n", 2)
    assert cli("run", "--pool", "ci", "--repo", "acme/api", "--timeout", 0, "--", "true").status == 0


@pytest.mark.parametrize("bad", [("--forge-base", "forge"), ("--token-file", "missing"), ("--context", "a\nb")])
def test_bad_settings_are_refused_before_anything_runs(serve, cli, bad):
    server = serve(answer({}, 201))
    ran = cli(*posting(server.url), "--pool", "ci", *bad, "--", "echo", "ran")
    assert (ran.status, ran.out, server.requests) == (2, "", [])


@pytest.mark.parametrize(
    ("context", "description", "posts"),
    [
        ("ci", "r-3 is queued or running", False),
        ("ci", "r-3 succeeded", False),
        ("ci", "r-1 is queued or running", False),
        ("ci", "r-1 succeeded", True),
        ("ci", "r-2 is queued or running", True),
        ("ci", "the command's own progress", True),
        ("lint", "r-3 succeeded", True),
        ("ci", 7, True),
    ],
)
def test_only_a_later_run_under_the_context_keeps_the_result_back(serve, context, description, posts):
    earlier = {"id": 1, "context": "ci", "description": "r-1 is queued or running"}
    listing = [{"id": 3, "context": context, "description": description}, earlier]
    server, said = serve(answer({"id": 2}, 201), answer(listing), answer({}, 201)), []
    run = statuses.CommitStatuses(open_forge(server.url, None), "acme/api", HEAD, "ci", said.append)
    run.begin("r-2")
    run.end(RunOutcome.SUCCEEDED, 0)
    assert [each.method for each in server.requests] == ["POST", "GET", *["POST"] * posts]
    assert bool(said) is (not posts or description == 7)
