"""What only GitHub has. No test names a real host to anything that could send a request."""

import json
import re
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest
from jsonschema import ValidationError
from urllib3 import HTTPHeaderDict

from wipgate.adapters import InputError, WipgateError
from wipgate.adapters._forge import github as client
from wipgate.adapters._forge import http
from wipgate.adapters._forge.kinds import address, open_forge
from wipgate.adapters._forge.statuses import CommitStatuses
from wipgate.adapters._forge.transport import Reply
from wipgate.policy._pools import RunOutcome

from support import WIPGATE, limits, openapi
from support.github import Refused
from support.mirroring import Job, outcomes
from support.servers import answer

pytestmark = pytest.mark.sqlite_only

CLOUD, SERVER = ("GH_TOKEN", "GITHUB_TOKEN"), ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
DOTCOM = ("github", "https://github.com", "https://api.github.com", CLOUD)
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def soon(seconds=30):
    return time.monotonic() + seconds


@pytest.fixture
def forge(github):
    with open_forge(github.url, None, "github") as forge:
        yield forge


@pytest.fixture
def repository(github):
    return github.repository("acme", "api", empty=True)


@pytest.mark.parametrize(
    ("base", "kind", "expected"),
    [
        ("https://github.com", None, DOTCOM),
        (" HTTPS://WWW.GitHub.com.:443/ ", "github", DOTCOM),
        ("https://github.com", "gitea", ("gitea", "https://github.com", "https://github.com", ())),
        ("https://a.ghe.com", "github", ("github", "https://a.ghe.com", "https://api.a.ghe.com", CLOUD)),
        (
            "http://h.invalid:81/x",
            "github",
            ("github", "http://h.invalid:81/x", "http://h.invalid:81/x/api/v3", SERVER),
        ),
    ],
)
def test_an_address_gives_the_kind_the_api_and_the_variables(base, kind, expected):
    assert address(base, kind) == expected


@pytest.mark.parametrize(
    "base", ["https://github.com.invalid", "https://notgithub.com", "https://h.invalid/github.com"]
)
def test_a_host_that_only_looks_like_github_gets_no_token_of_its(base):
    assert address(base, None) == ("gitea", base, base, ())
    assert address(base, "github").gh_variables == SERVER


@pytest.mark.parametrize(
    ("base", "kind", "way_out"),
    [
        ("https://api.github.com", None, "alone: https://github.com"),
        ("https://github.com/acme", None, "alone: https://github.com"),
        ("http://github.com", None, "alone: https://github.com"),
        ("https://h.invalid/api/v3/", "github", "alone: https://h.invalid"),
        ("https://h.invalid", "gitlab", "github or gitea."),
    ],
)
def test_a_wrong_address_is_told_the_right_one(base, kind, way_out):
    with pytest.raises(InputError) as caught:
        address(base, kind)
    assert str(caught.value).endswith(way_out)


@pytest.mark.parametrize(
    ("kind", "variables", "sent"),
    [
        ("github", ["WIPGATE_FORGE_TOKEN", *SERVER], "Bearer WIPGATE_FORGE_TOKEN"),
        ("github", [*CLOUD, *SERVER], "Bearer GH_ENTERPRISE_TOKEN"),
        ("github", [*CLOUD, SERVER[1]], "Bearer GITHUB_ENTERPRISE_TOKEN"),
        ("github", CLOUD, None),
        (None, [*CLOUD, *SERVER], None),
    ],
)
def test_a_token_of_gh_goes_only_to_its_kind_of_host(serve, monkeypatch, kind, variables, sent):
    for name in variables:
        monkeypatch.setenv(name, name)
    server = serve(answer([]))
    with open_forge(server.url, None, kind) as forge:
        forge.repositories("acme", soon())
    assert [each.headers["Authorization"] for each in server.requests] == [sent]


@pytest.mark.parametrize("ours_too", [False, True])
def test_a_command_keeps_the_token_of_gh(cli, gate, github, tmp_path, monkeypatch, ours_too):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", token := github.token())
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", token if ours_too else "")
    head = github.head(repository := github.repository("acme", "api", private=True))
    github.repository("other", "api", empty=True)
    script = f'echo "$GH_ENTERPRISE_TOKEN/$WIPGATE_FORGE_TOKEN" >> {tmp_path}/seen'
    ran = Job(cli, tmp_path / "job", github.url).fire("--forge", "github", hook=script)
    assert outcomes(ran) == [("api", "applied")]
    assert token not in ran.out + ran.err
    gate.configure(limits())
    where = ["--repo", repository, "--head", head, "--forge-base", github.url, "--forge", "github"]
    assert cli("run", "--pool", "ci", *where, "--", "sh", "-c", script).status == 0
    assert (tmp_path / "seen").read_text().split() == [f"{token}/"] * 2


def test_the_token_is_redacted_as_git_sends_it_too(github, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", token := github.token())
    with open_forge(github.url, None, "github") as forge:
        assert forge.redacted(f"{token} {forge.git_authorization()}") == "[token] Basic [token]"


def test_a_schedule_keeps_the_kind_and_prints_no_token_of_gh(cli, github, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", token := github.token())
    where = ["--forge-base", github.url, "--forge", "github", "--forge-owner", "acme", "--mirror", "m"]
    ran = cli("freshness", "definition", "--format", "systemd", *where)
    assert "--forge github" in ran.out
    assert "GH_ENTERPRISE_TOKEN is not printed" in ran.err
    ran = cli("freshness", "definition", "--format", "systemd", *where, "--", "echo", token)
    assert (ran.status, token in ran.out + ran.err) == (2, False)


def test_the_kind_is_configured_with_its_address(cli, github, tmp_path):
    github.repository("acme", "api", empty=True)
    section = {"forge_base": github.url, "forge": "github", "forge_owner": "acme", "limit": 1, "max_seconds": 60}
    (config := tmp_path / "config.json").write_text(json.dumps({"freshness": section}))
    assert outcomes(cli("freshness", "run", "--config", config, "--mirror", tmp_path / "m", "--json")) == [
        ("api", "skipped")
    ]


@pytest.mark.parametrize("command", ["sync", "work -- true", "run --pool ci --repo a/b -- true", "advise"])
def test_the_kind_needs_an_address(cli, command):
    name, *rest = command.split()
    ran = cli(name, "--forge", "github", *rest)
    assert (ran.status, "--forge-base" in ran.err) == (2, True)


def test_a_repository_that_is_unavailable_is_not_empty(github, forge, repository):
    forge.repositories("acme", soon())
    github.refusals.append(Refused(409, "Repository is being migrated"))
    with pytest.raises(WipgateError, match="409"):
        forge.head(repository, soon())


def test_a_later_run_has_the_status_whatever_the_letter_case_of_its_context(github, forge, repository):
    said, head = [], "a" * 40
    first = CommitStatuses(forge, repository, head, "ci", said.append)
    first.begin("r-1")
    first._begun[1].join()
    for context, words in (("CI", "r-2 is queued or running"), ("other", None), ("other", None)):
        forge.post_status(repository, head, {"state": "pending", "context": context, "description": words}, soon())
    first.end(RunOutcome.SUCCEEDED, 0)
    assert said == ["r-1: its result is not posted, since the later run r-2 has the status"]


@pytest.mark.parametrize(
    ("status", "headers", "body", "seconds"),
    [
        (403, {"Retry-After": "7", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "99"}, b"", 7),
        (
            429,
            {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "99", "Date": "Thu, 01 Jan 1970 00:00:09 GMT"},
            b"",
            90,
        ),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "soon"}, b"", 60),
        (403, {"X-RateLimit-Remaining": "12"}, b"You have exceeded a secondary rate limit.", 60),
        (429, {}, b"", 60),
        (403, {"X-RateLimit-Remaining": "12"}, b"Resource not accessible by integration", None),
        (200, {"X-RateLimit-Remaining": "0"}, b"", None),
    ],
)
def test_a_refusal_says_how_long_to_wait(status, headers, body, seconds):
    assert client.rate_limit(Reply(status, HTTPHeaderDict(headers), body)) == seconds


def test_a_limit_that_ends_in_time_is_waited_out(github, forge, repository, monkeypatch):
    waits = []
    monkeypatch.setattr(http.time, "sleep", waits.append)
    github.limit(20)
    assert forge.pull_requests(repository, soon()).current(LONG_AGO) == []
    assert [status for _, status in github.answered] == [403, 200]
    assert waits == [pytest.approx(18, abs=2)]


def test_a_limit_that_names_no_wait_is_given_ever_longer(serve, monkeypatch):
    waits, limited = [], answer({"message": "You have exceeded a secondary rate limit."}, 403)
    monkeypatch.setattr(http.time, "sleep", waits.append)
    server = serve(limited, limited, limited, answer({}), limited, answer({}))
    with http.Http(server.url, rate_limit=client.rate_limit) as asking:
        for _ in range(2):
            asking.get("/a", deadline=http.time.monotonic() + 3600)
    # The clock has stood still, so the second call first waits as the last one did.
    assert waits == pytest.approx([60, 120, 240, 240, 60], abs=10)


def test_a_limit_that_never_lifts_is_not_asked_for_ever(github, forge, repository, monkeypatch):
    monkeypatch.setattr(http, "LIMIT_SECONDS_MIN", 0)
    for _ in range(9):
        github.limit(-5)
    with pytest.raises(WipgateError, match="rate limit"):
        forge.head(repository, soon())
    assert len(github.answered) == 4


@pytest.mark.parametrize("status", [403, 429])
def test_a_longer_limit_is_named_and_nothing_more_is_sent(cli, gate, github, status):
    gate.configure(limits(9, 9))
    for name in ("a", "b"):
        with gate.dispatch(name, repository=github.repository("acme", name, empty=True), branch="work"):
            pass
    github.limit(1800, status)
    ran = cli("sync", "--forge-base", github.url, "--forge", "github", "--json")
    assert (ran.status, len(github.answered), len(gate.status().tasks.holders)) == (1, 1, 2)
    [problem] = {each["problem"] for each in ran.json["tasks"]}
    ends = datetime.fromisoformat(re.search(r"rate limit ends at (\S+);", problem)[1])
    assert abs(ends - datetime.now(UTC) - timedelta(minutes=30)) < timedelta(minutes=1)


def test_a_fire_stops_at_the_limit_and_the_rest_keep_their_turn(cli, github, tmp_path):
    owner = github.organization()
    for name in "ab":
        github.repository(owner, name, empty=True)
    github.refusals.append(None)
    github.limit(1800)
    ran = Job(cli, tmp_path / "job", github.url, owner).fire("--forge", "github")
    assert (ran.status, outcomes(ran)) == (1, [("a", "failed")])
    assert (ran.json["stopped_by"], ran.json["not_reached"]) == ("rate_limited", [f"{owner}/b"])
    assert "rate limit ends at" in ran.out


def read_all(forge, repository):
    look = forge.pull_requests(repository, soon())
    ended = sorted(each.number for each in look.current(LONG_AGO + timedelta(days=1)) if each.closed_at)
    return look.default_branch(), look.numbered(1).title, ended


@pytest.fixture
def busy(github, repository):
    """Of its six requests the first three were closed long ago."""
    for number in range(1, 7):
        github.pull_request(repository, f"b{number}")
        day = f"2020-01-01T00:00:0{number}Z"
        github.change(repository, number, updated_at=day, **{"state": "closed", "closed_at": day} if number < 4 else {})
    return repository


def test_while_nothing_changes_one_conditional_request_answers_everything(github, forge, busy):
    assert read_all(forge, busy) == ("main", "Take b1", [])
    assert not any("closed" in path for path, _ in github.answered)
    github.answered.clear()
    assert read_all(forge, busy) == ("main", "Take b1", [])
    assert [status for _, status in github.answered] == [304]
    github.change(busy, 1, title="Other")
    for number in (4, 5, 6):
        github.merge(busy, number)
    assert read_all(forge, busy) == ("main", "Other", [1, 4, 5, 6])


def test_a_change_that_leaves_no_trace_is_seen_in_the_end(github, forge, busy, monkeypatch):
    read_all(forge, busy)
    github.change(busy, 1, title="Other", updated_at="2020-01-01T00:00:01Z")
    assert read_all(forge, busy)[1] == "Take b1"
    monkeypatch.setattr(client, "TRUST_SECONDS", 0)
    assert read_all(forge, busy)[1] == "Other"


def test_a_list_that_broke_off_is_not_taken_for_whole(github, forge, busy):
    forge.pull_requests(busy, soon()).default_branch()
    look = forge.pull_requests(busy, soon())
    look.default_branch()
    github.refusals.append(Refused(404, "Not Found"))
    with pytest.raises(WipgateError, match="404"):
        look.current(LONG_AGO)
    assert len(forge.pull_requests(busy, soon()).current(LONG_AGO)) == 6


def test_the_repository_that_was_unused_longest_is_forgotten(github, forge, monkeypatch):
    monkeypatch.setattr(client, "KEPT_REQUESTS_MAX", 4)
    for name in "abc":
        github.pull_request(github.repository("acme", name, empty=True), "work")
    for name in "abacab":
        forge.pull_requests(f"acme/{name}", soon()).numbered(1)
    assert [status for _, status in github.answered] == [200, 200, 304, 200, 304, 200]


def test_in_work_a_sync_without_news_sends_only_conditional_requests(gate, github, busy, tmp_path):
    gate.configure(limits(9, 9))
    other = github.repository("acme", "web", empty=True)
    tasks = {
        "open": (busy, {"branch": "b4"}),
        "numbered": (busy, {"pull_request": 5}),
        "merged": (busy, {"branch": "b6"}),
        "stacked": (busy, {"branch": "upper"}),
        "abandoned": (other, {"branch": "given-up"}),
        "not-yet": (other, {"branch": "later"}),
    }
    for task, (repository, link) in tasks.items():
        with gate.dispatch(task, repository=repository, **link):
            pass
    later = f"{datetime.now(UTC) + timedelta(seconds=1):%Y-%m-%dT%H:%M:%SZ}"
    github.change(busy, 6, state="closed", closed_at=later, merged_at=later, updated_at=later)
    upper = github.pull_request(busy, "upper", base="b4")
    github.change(busy, upper, state="closed", closed_at=later, merged_at=later, updated_at=later)
    github.change(other, github.pull_request(other, "given-up"), state="closed", closed_at=later, updated_at=later)
    (token := tmp_path / "token").write_text(github.token())
    source = ["--forge-base", github.url, "--forge", "github", "--token-file", token, "--sync-seconds", "0.02"]

    def until(condition):
        deadline = soon()
        while not condition():
            assert time.monotonic() < deadline, github.answered[-9:]
            time.sleep(0.02)

    def counted():
        return {each.task: each.integration for each in gate.status().tasks.holders}

    with subprocess.Popen([WIPGATE, "work", *source, "--", "true"], stdout=subprocess.DEVNULL) as work:
        try:
            until(lambda: counted() == {"open": True, "numbered": True, "stacked": True, "not-yet": False})
            until(lambda: all(each.landing for each in map(gate.show, ("open", "numbered"))))
            first = len(github.answered)

            def quiet():
                return [(path.split("/")[5], status) for path, status in github.answered[first:] if "/pulls?" in path]

            until(lambda: min(quiet().count((name, 304)) for name in ("api", "web")) >= 3)
            assert {status for _, status in github.answered[first:]} == {304}
            # An app's token lasts an hour, so its file is written anew.
            token.with_suffix(".new").write_text(renewed := github.token())
            token.with_suffix(".new").rename(token)
            github.merge(busy, 5)
            until(lambda: "numbered" not in counted())
            until(lambda: github.requests[-1].headers["Authorization"] == f"Bearer {renewed}")
        finally:
            work.terminate()


def test_the_description_refuses_what_github_would_not_take_or_send():
    pulls = "get /repos/{owner}/{repo}/pulls"
    with pytest.raises(AssertionError, match="no operation"):
        openapi.operation_of("GET", "/repos/acme/api/statuses/abc")
    with pytest.raises(AssertionError, match="takes no limit"):
        openapi.check_request(pulls, {}, {"limit": "50"}, b"")
    with pytest.raises(ValidationError, match="recentupdate"):
        openapi.check_request(pulls, {}, {"sort": "recentupdate"}, b"")
    with pytest.raises(ValidationError, match="warning"):
        openapi.check_request("post /repos/{owner}/{repo}/statuses/{sha}", {}, {}, b'{"state": "warning"}')
    with pytest.raises(ValidationError, match="not of type 'integer'"):
        openapi.check_reply(pulls, 200, openapi.filled(pulls, 200, [{"number": "1"}]))
