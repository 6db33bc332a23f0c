"""Pushing a branch and opening its pull request, on the real Gitea and on the fake GitHub."""

import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters import InputError
from wipgate.adapters._forge.forge import ForgeAway, ForgeRefused
from wipgate.adapters._forge.kinds import open_any_forge, open_forge
from wipgate.adapters._forge.trial import try_out
from wipgate.adapters._workspace import BareCopy
from wipgate.policy import _workspace as workspace
from wipgate.policy._sync import RequestText, request_text

from support.github import Refused
from support.servers import answer, broken, hang, html, redirect, reset

TEXT = RequestText("Mend the gate", "It was **loose**.")
EARLIER = datetime.now(UTC) - timedelta(hours=1)


def opened(forge, repository, branch="work", base="main", text=TEXT, since=EARLIER, seconds=60):
    return forge.open_request(repository, branch, base, text, since=since, deadline=time.monotonic() + seconds)


@pytest.fixture
def repository(server, owner):
    server.commit(name := server.repository(owner, private=True), new_branch="work")
    return name


@pytest.fixture
def client(kind, server, owner):
    with open_forge(server.url, None, kind) as forge:
        yield forge


def test_a_request_is_opened_once_whatever_becomes_of_it(client, server, repository):
    server.fork(repository, organization := server.organization())
    server.pull_request(repository, f"{organization}:work")
    renamed = server.edit(repository, name="renamed")
    assert [opened(client, repository), opened(client, repository)] == [2, 2]
    server.close(renamed, 2)
    assert opened(client, repository) == 2
    _, own = server.pull_requests(renamed)
    assert (own["title"], own["body"], own["base"]["ref"]) == (*TEXT, "main")
    # One that ended before the task began is not its own.
    assert opened(client, repository, since=datetime.now(UTC) + timedelta(hours=1)) == 3
    assert opened(client, repository) == 3


def test_one_that_another_opens_in_between_is_taken(client, server, repository, monkeypatch):
    post = client.http.post

    def too_late(*arguments, **options):
        server.pull_request(repository, "work")
        return post(*arguments, **options)

    monkeypatch.setattr(client.http, "post", too_late)
    assert (opened(client, repository), len(server.pull_requests(repository))) == (1, 1)


def test_a_refusal_has_the_forges_words(client, kind, server, owner, repository, monkeypatch):
    with pytest.raises(ForgeRefused, match={"github": "422.*Validation Failed: base invalid", "gitea": "404"}[kind]):
        opened(client, repository, base="gone")
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", server.token(owner, read_only=True))
    words = {"github": "not accessible by personal access token", "gitea": "write:repository"}[kind]
    with open_forge(server.url, None, kind) as reader, pytest.raises(ForgeRefused, match=f"403.*{words}"):
        opened(reader, repository)
    assert server.pull_requests(repository) == []


def test_the_longest_text_is_taken_whole(client, server, repository):
    text = request_text("t", "語" * 999, "語" * 99_999, ())
    opened(client, repository, text=text)
    assert [(each["title"], each["body"]) for each in server.pull_requests(repository)] == [text]


@pytest.mark.parametrize("is_harmless", [False, True])
def test_gitea_tells_nobody_and_closes_nothing(gitea, monkeypatch, is_harmless):
    """The same words, as they were written, show that Gitea would have."""
    author, other = gitea.user(), gitea.user()
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", gitea.token(author))
    gitea.commit(repository := gitea.repository(author), new_branch="work")
    for _ in range(3):
        gitea.api("POST", f"/repos/{repository}/issues", {"title": "An issue"})
    words = "Fixes #1", f"Ask @{other} now.\n\nCloses: {repository}#2\n\n**Resolves** #3"
    with open_forge(gitea.url, None) as forge:
        number = opened(forge, repository, text=request_text("t", *words, ()) if is_harmless else RequestText(*words))
    mentions = gitea.api("GET", f"/repos/{repository}/issues?mentioned_by={other}")
    gitea.merge(repository, number)
    closed = gitea.api("GET", f"/repos/{repository}/issues?state=closed&type=issues")
    assert (bool(mentions), bool(closed)) == (not is_harmless, not is_harmless)


@pytest.mark.parametrize(
    ("behaviour", "error"),
    [
        *((each, ForgeAway) for each in (broken, reset, hang, html, answer(status=408), answer(status=429))),
        (answer({}, 201), ForgeAway),
        *((answer({"message": "no"}, status), ForgeRefused) for status in (401, 403, 404, 409, 422, 423)),
        (redirect("/round/and/round", 303), ForgeRefused),
    ],
)
def test_an_outage_is_told_from_a_refusal_and_nothing_is_posted_twice(serve, behaviour, error):
    server = serve(lambda handler: (behaviour if handler.command == "POST" else answer([]))(handler))
    with open_forge(server.url, None) as forge, pytest.raises(error):
        opened(forge, "acme/api", seconds=1 if behaviour is hang else 60)
    assert [each.method for each in server.requests].count("POST") == 1


def test_githubs_rate_limit_is_an_outage_and_its_errors_are_told(github, monkeypatch):
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", github.token(user := github.user()))
    github.branch(repository := github.repository(user), "work")
    with open_forge(github.url, None, "github") as forge:
        with pytest.raises(ForgeRefused, match="Validation Failed: No commits between main and work"):
            opened(forge, repository)
        github.refusals += [None, Refused(403, "You have exceeded a secondary rate limit", Retry_After=600)]
        with pytest.raises(ForgeAway, match="rate limit ends"):
            opened(forge, repository)


def test_git_pushes_with_the_token_and_keeps_its_copy_through_a_rename(client, server, repository, tmp_path):
    before = BareCopy(tmp_path, client.remote(repository))
    renamed = server.edit(repository, name="renamed")
    bare = BareCopy(tmp_path, client.remote(repository))
    head = bare.fetch(bare.heads(), "work").branches["work"]
    assert (bare.path, bare.push(head, "wipgate/t", None, receipt="refs/pushed/t")) == (before.path, None)
    assert (server.head(renamed, "wipgate/t"), opened(client, repository, "wipgate/t")) == (head, 1)
    assert not [path for path in bare.home.rglob("*") if path.is_file() and client.token.encode() in path.read_bytes()]


def test_a_protected_branch_is_a_refusal_in_giteas_words(gitea, monkeypatch, tmp_path):
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", gitea.token(user := gitea.user()))
    gitea.protect(repository := gitea.repository(user), "wipgate/*")
    with open_forge(gitea.url, None) as forge:
        bare = BareCopy(tmp_path, forge.remote(repository))
    refused = bare.push(bare.fetch(bare.heads(), "main").branches["main"], "wipgate/t", None, receipt="refs/pushed/t")
    assert isinstance(refused, workspace.Refused)
    assert "Not allowed to push to protected branch wipgate/t" in refused.words


def test_the_trial_passes_what_can_take_work_and_changes_nothing(client, server, owner, repository, tmp_path):
    try_out(client, [repository, server.repository(owner, empty=True)])
    assert set(BareCopy(tmp_path, client.remote(repository)).heads().branches) == {"main", "work"}
    assert server.pull_requests(repository) == []


def test_the_trial_names_the_way_out_of_each_plain_no(kind, server, owner, monkeypatch):
    def refusal(token, *repositories, path=""):
        monkeypatch.setenv("WIPGATE_FORGE_TOKEN", token)
        with open_forge(server.url + path, None, kind) as forge, pytest.raises(InputError) as caught:
            try_out(forge, repositories)
        assert not token or token not in str(caught.value)
        return str(caught.value)

    token, own = server.token(owner), server.repository(owner)
    assert "Set WIPGATE_FORGE_TOKEN" in refusal("")
    assert "check the token" in refusal("mistaken")
    assert f"Check the name {owner}/missing" in refusal(token, own, f"{owner}/missing")
    assert re.search("403.*Give a token that has .*write", refusal(server.token(owner, read_only=True), own))
    if kind == "gitea":
        assert "Check the forge's address" in refusal(token, path="/elsewhere")
        for scopes in (["write:repository"], ["write:repository", "read:issue"]):
            assert re.search("403.*write:issue.*Give a token", refusal(server.token(owner, scopes=scopes), own))
        assert "only read" in refusal(server.token(server.user()), own)
        assert "turned off" in refusal(token, server.edit(own, has_pull_requests=False))
    assert "is archived" in refusal(token, server.edit(own, archived=True))


@pytest.mark.parametrize("behaviour", [broken, reset, hang, html])
@pytest.mark.parametrize("kind", ["gitea", "git"])
def test_an_outage_fails_no_trial(serve, monkeypatch, kind, behaviour):
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", "t" * 40)
    monkeypatch.setattr("wipgate.adapters._forge.trial.TRIAL_SECONDS", 0.5)
    with open_any_forge((server := serve(behaviour)).url, None, kind) as forge:
        try_out(forge, ["acme/api"])
    assert server.requests
