"""Only what was tested on the newest base is merged, on each kind of forge."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._gate.forge.landing import Lander
from wipgate.adapters.testing import Clock

from support import WIPGATE, run
from support.ci import CALLER, MEND_CALLER, RENAME, colour
from support.factory import script
from support.landings import on


def before_the_second_look(monkeypatch, deed):
    """The deed falls once between the claim of a merge and what follows."""
    merge, deeds = Lander._merge, [deed]

    def late(*arguments):
        while deeds:
            deeds.pop()()
        return merge(*arguments)

    monkeypatch.setattr(Lander, "_merge", late)


@on("git", long=["github", "gitea"])
@pytest.mark.parametrize(("method", "parents"), [("merge", 2), ("squash", 1)])
def test_a_request_that_is_behind_is_updated_with_no_job_and_then_merged(project, method, parents):
    project.admit("t", {"notes": "one\n"})
    project.turn()
    base = project.push({"other": "text\n"})
    project.turn()
    project.configure(merge="green", merge_method=method)
    project.sync()
    assert project.head() == base
    project.land("t")
    main, head = project.head(), project.head("wipgate/t")
    assert project.mirror.git("rev-parse", f"{main}^@").split() == [base, head][:parents]
    assert (project.mirror.git("diff", main, head), len(project.runs())) == ("", 1)
    assert project.ci is None or project.ci.verdicts[head]
    (told,) = project.gate.status(since=datetime.now(UTC) - timedelta(hours=1)).recap.merged
    assert project.ci is None or told.url.endswith(("/pull/1", "/pulls/1"))


@on(long=["github", "gitea"])
def test_two_that_are_each_green_do_not_break_the_base_together(project):
    project.configure(merge="green")
    project.admit("rename", RENAME, MEND_CALLER)
    project.admit("caller", CALLER, MEND_CALLER)
    project.land("rename", "caller")
    project.test()
    merges = project.ci.mirror.git("rev-list", "--first-parent", "-2", "main").split()
    assert ([project.ci.test(each)[0] for each in merges], len(project.runs())) == ([True, True], 3)


@on(long=["git", "github", "gitea"])
def test_three_that_conflict_cost_two_repairs(project):
    project.configure(merge="green")
    for name in "abc":
        project.admit(name, colour(name))
    project.land(*"abc")
    assert (len(project.runs()), project.text("colours.py").count("append")) == (5, 3)


@on("github", long=["gitea"])
def test_only_a_writers_approval_counts_and_it_outlasts_an_update(project):
    server, repository = project.server, project.repository
    project.configure(merge="approved")
    project.admit("t", {"notes": "one\n"})
    project.turn()
    server.review(repository, 1, server.member(repository, can_write=False), "approve")
    project.turn()
    assert project.status("t") == "awaiting_review"
    server.review(repository, 1, server.member(repository), "approve")
    project.push({"other": "text\n"})
    project.land("t")


@on(long=["git", "github", "gitea"])
def test_a_base_that_moves_at_the_last_moment_is_merged_in_first(project, monkeypatch):
    project.configure(merge="green")
    project.admit("t", {"notes": "one\n"})
    before_the_second_look(monkeypatch, lambda: project.push({"other": "text\n"}))
    project.land("t")
    assert project.text("other", "wipgate/t") == "text"


@on(long=["github", "gitea"])
def test_a_review_at_the_last_moment_stops_the_merge(project, monkeypatch):
    server, repository, base = project.server, project.repository, project.head()
    project.configure(merge="green", repair=[])
    project.admit("t", {"notes": "one\n"})
    before_the_second_look(monkeypatch, lambda: server.review(repository, 1, server.member(repository), "changes"))
    project.turn_until(lambda: project.situation("t") == ("stuck", "changes_requested"))
    assert project.head() == base


@on("git")
def test_the_claim_of_one_who_was_killed_stops_merges_until_it_has_run_out(project, store, monkeypatch):
    def die():
        raise KeyboardInterrupt

    base = project.head()
    project.configure(merge="green")
    project.admit("t", {"notes": "one\n"})
    before_the_second_look(monkeypatch, die)
    with pytest.raises(KeyboardInterrupt):
        project.turn()
    project.turn()
    assert project.head() == base
    with Gate.open(store, clock=Clock(datetime.now(UTC) + timedelta(minutes=2))) as project.gate:
        project.land("t")


@on(long=["git", "github", "gitea"])
def test_a_refusal_that_stays_needs_a_person(project, store):
    project.configure(merge="green")
    project.admit("t", {"notes": "one\n"})
    if project.ci:
        project.server.require_approval(project.repository)
    else:
        script(project.server.bare(project.repository).folder / "hooks" / "update", '[ "$1" != refs/heads/main ]')
    base = project.head()
    project.work()
    project.test()
    with Gate.open(store, clock=(clock := Clock(datetime.now(UTC)))) as project.gate:
        for seconds in (1, 1, 2, 4, 150, 1):
            assert project.situation("t")[0] == "landing"
            clock.now += timedelta(seconds=seconds)
            project.sync(land=True)
        assert (project.situation("t"), project.head()) == (("stuck", "merge_refused"), base)


@on("git")
def test_work_merges_only_in_its_own_repositories(project):
    other = project.server.repository("acme")
    project.admit("t", {"notes": "one\n"})
    project.turn()
    project.configure(merge="green")
    run(WIPGATE, "work", *project.arguments("--until-idle", "--repo", other))
    assert project.situation("t") == ("landing", None)
    ran = run(WIPGATE, "work", *project.arguments("--until-idle"))
    assert ("t: merged\n" in ran.out, project.situation("t")[0]) == (True, "merged"), ran


@on("git")
def test_until_idle_goes_on_while_a_repair_or_a_merge_is_due(project):
    project.configure(merge="green")
    for name in "ab":
        project.admit(name, colour(name))
    ran = run(WIPGATE, "work", *project.arguments("--until-idle", "--jobs", 2, "--sync-seconds", 3600))
    assert [project.situation(name)[0] for name in "ab"] == ["merged", "merged"], ran


@on("github")
@pytest.mark.parametrize("part", ["/pulls?", "/reviews"])
def test_a_read_that_hangs_holds_up_no_other_thread(project, monkeypatch, part):
    project.admit("t", {"notes": "one\n"})
    project.work()
    reply, both = project.server._reply, threading.Barrier(2, timeout=5)

    def wait_for_the_other(asked, *more):
        if part in asked.path:
            with suppress(threading.BrokenBarrierError):
                both.wait()
        return reply(asked, *more)

    monkeypatch.setattr(project.server, "_reply", wait_for_the_other)
    with ThreadPoolExecutor(2) as threads:
        assert all(threads.map(lambda _: project.sync(dry_run=True), range(2)))
    assert not both.broken


@on(long=["github"])
def test_a_repository_that_hangs_holds_up_no_other(project, monkeypatch):
    slow, over = project.server.repository(project.repository.partition("/")[0]), threading.Event()
    with project.gate.dispatch("a-slow", repository=slow, branch="slow"):
        pass
    project.admit("t", {"notes": "one\n"})
    project.turn()
    project.configure(merge="green")
    reply = project.server._reply

    def hang(asked, *more):
        if f"{slow}/" in asked.path:
            over.wait(50)
        return reply(asked, *more)

    monkeypatch.setattr(project.server, "_reply", hang)
    with subprocess.Popen([WIPGATE, "work", *project.arguments()], stdout=subprocess.PIPE, text=True) as work:
        try:
            assert any(line.endswith("t: merged\n") for line in work.stdout)
            assert not any(f"{slow}/" in path for path, _ in project.server.answered[-5:])
        finally:
            over.set()
            work.kill()
