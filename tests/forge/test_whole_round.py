"""`work --workspace` from a brief to a merge, on each kind of forge."""

import pytest

from support import WIPGATE, run
from support.workshop import BRANCH, says

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def hosted(shop, kind, server, owner):
    shop.repository = server.repository(owner, private=True)
    shop.forge = ["--forge-base", server.url, "--forge", kind]
    return shop


def work(shop, script="exit 9", *more):
    return run(WIPGATE, "work", *shop.arguments(script, "--until-idle", *more))


def test_the_request_has_a_harmless_text_and_its_merge_closes_the_task(hosted, server, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-long-secret-of-the-agents")
    hosted.admit(brief="# Mend the login\n\nIt is loose.")
    assert work(hosted, f"touch a; {says('pass', 'Fixes #7, @kim: a-long-secret-of-the-agents')}").status == 0
    (request,) = server.pull_requests(hosted.repository)
    assert (request["title"], request["head"]["ref"]) == ("Mend the login", BRANCH)
    assert request["body"].startswith("Fixes #\u200b7, @\u200bkim: ")
    assert "a-long-secret" not in request["body"]
    server.merge(hosted.repository, 1)
    assert (work(hosted).status, hosted.situation(), len(hosted.runs())) == (0, ("merged", None), 1)


@pytest.mark.long
def test_a_token_that_only_reads_ends_work_before_any_agent_runs(hosted, server, owner, monkeypatch):
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", server.token(owner, read_only=True))
    hosted.admit()
    ran = work(hosted, "touch a", "--repo", hosted.repository)
    assert (ran.status, "Give a token that has" in ran.err, hosted.runs()) == (2, True, [])


@pytest.mark.parametrize(("squashes", "end"), [(True, ("merged", None)), (False, ("stuck", "branch_deleted"))])
def test_on_plain_git_a_published_branch_that_is_deleted_has_landed_or_needs_a_person(shop, squashes, end):
    shop.admit()
    shop.next("echo 1 >a")
    if squashes:
        shop.remote.commit({"a": "1\n"})
    shop.remote.delete(BRANCH)
    work(shop)
    assert (shop.situation(), len(shop.runs())) == (end, 1)
