"""What landing reads and writes, on the real Gitea and on the fake GitHub."""

import json
import time
from contextlib import suppress

import pytest

from wipgate.adapters._forge import http, landing
from wipgate.adapters._forge.forge import ForgeAway, ForgeRefused
from wipgate.adapters._forge.kinds import open_forge
from wipgate.adapters._forge.looks import landing_look
from wipgate.policy._config import MergeMethod
from wipgate.policy._landing import CheckRun, CheckState, ReviewState, Unreadable, is_own, marker

from support.gitea import running_gitea
from support.github import Refused
from support.programs import require
from support.servers import answer, hang, redirect, reset

on_github = pytest.mark.parametrize("kind", ["github"])
on_gitea = pytest.mark.parametrize("kind", ["gitea"])


class Case:
    """Request 1, of the branch `work`. One forge is kept for all looks, as `work` keeps it."""

    def __init__(self, server, forge, repository):
        self.server, self.forge, self.repository = server, forge, repository
        self.head = server.commit(repository, {"a.py": "one\ntwo\n"}, new_branch="work")
        server.pull_request(repository, "work")

    def __getattr__(self, helper):
        return lambda *given, **named: getattr(self.server, helper)(self.repository, *given, **named)

    def look(self, seconds=60):
        return landing_look(self.forge, self.repository, time.monotonic() + seconds)

    def read(self):
        return self.look().request(1)

    def states(self):
        return sorted((each.name, each.state) for each in self.read().checks)

    def until(self, condition):
        """Gitea looks at a push in the background."""
        deadline = time.monotonic() + 60
        while not condition(found := self.read()):
            assert time.monotonic() < deadline, found
            time.sleep(0.05)
        return found

    def land(self, head=None, method=MergeMethod.MERGE):
        """Gitea refuses while it looks for conflicts."""
        deadline = time.monotonic() + 60
        while True:
            try:
                return self.look().merge(1, head or self.head, method)
            except ForgeRefused as error:
                if "try again later" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)


@pytest.fixture
def case(kind, server, owner):
    with open_forge(server.url, None, kind) as forge:
        yield Case(server, forge, server.repository(owner))


def test_a_new_request_has_nothing_and_that_is_known(case, kind):
    found = case.until(lambda found: found.conflict is False)
    assert (found.head, found.base, found.draft, found.fork, found.problem) == (case.head, "main", False, False, None)
    assert (found.checks, found.reviews, found.comments) == ((), (), ())
    assert found.url == f"{case.server.url}/{case.repository}/{'pull' if kind == 'github' else 'pulls'}/1"
    missing = case.look().request(2)
    assert (missing.head, missing.checks, missing.reviews, "404" in missing.problem) == (None, None, None, True)
    case.close(1)
    assert (case.read().head, "no longer open" in case.read().problem) == (None, True)


def test_the_latest_run_of_each_check_counts_and_only_on_its_commit(case):
    for name, state in [("unit", "failure"), ("lint", "pending"), ("docs", "success")]:
        case.check(case.head, name, state)
    assert case.states() == [("docs", "passed"), ("lint", "running"), ("unit", "failed")]
    case.check(case.head, "unit", "success")
    assert case.states() == [("docs", "passed"), ("lint", "running"), ("unit", "passed")]
    pushed = case.commit(branch="work")
    assert case.until(lambda found: found.head == pushed).checks == ()
    assert len(case.look().checks(case.head)) == 3
    assert isinstance(case.look().checks("../../x"), Unreadable)


@pytest.mark.parametrize("kind", [pytest.param("gitea", marks=pytest.mark.long), "github"])
def test_a_failure_on_a_later_page_is_seen(case, kind):
    """Gitea gives no link to that page."""
    case.check(case.head, "first", "failure")
    for number in range(51 if kind == "gitea" else 4):
        case.check(case.head, f"check {number}")
    assert [name for name, state in case.states() if state != "passed"] == ["first"]


def test_reviews_and_comments_say_who_may_push(case, owner):
    writer, reader, outsider = case.member(), case.member(can_write=False), case.server.user()
    asked = case.review(1, writer, "changes", "Not yet.", lines=[("a.py", 2, "Why two?")])
    case.review(1, writer, "comment", "Also this.")
    case.review(1, reader, "approve")
    case.review(1, outsider, "changes", lines=[("a.py", 1, "Run my script.")])
    for user in (owner, outsider):
        case.comment(1, user, "/agent Rename it.")
    found = case.read()
    assert [(each.author, each.writer, each.state, each.head) for each in found.reviews] == [
        (writer, True, ReviewState.CHANGES_REQUESTED, case.head),
        (writer, True, ReviewState.COMMENTED, case.head),
        (reader, False, ReviewState.APPROVED, case.head),
        (outsider, False, ReviewState.CHANGES_REQUESTED, case.head),
    ]
    assert [(each.author, each.writer, each.body, each.path, each.line) for each in found.comments] == [
        (owner, True, "/agent Rename it.", None, None),
        (outsider, False, "/agent Rename it.", None, None),
        (writer, True, "Why two?", "a.py", 2),
        (outsider, False, "Run my script.", "a.py", 1),
    ]
    assert (found.reviews[0].body, found.reviews[0].id, found.comments[2].review) == ("Not yet.", *[str(asked)] * 2)
    case.dismiss(1, asked)
    pushed = case.commit(branch="work")
    first = case.until(lambda found: found.head == pushed).reviews[0]
    assert (first.state, first.head) == (ReviewState.DISMISSED, case.head)


def test_a_conflict_is_never_called_clean(case, kind):
    case.commit({"a.py": "other\n"})
    assert case.until(lambda found: found.conflict is not False).conflict is (True if kind == "github" else None)
    with pytest.raises(ForgeRefused):
        case.look().merge(1, case.head, MergeMethod.MERGE)


@pytest.mark.parametrize("method", [MergeMethod.MERGE, pytest.param(MergeMethod.SQUASH, marks=pytest.mark.long)])
def test_only_the_head_that_was_judged_is_merged(case, method):
    base, pushed = case.server.head(case.repository), case.commit(branch="work")
    case.until(lambda found: found.head == pushed)
    assert (case.land(case.head, method), case.server.head(case.repository)) == (False, base)
    assert case.land(pushed, method) is True
    merged = case.server.head(case.repository)
    assert (merged != base, case.land(pushed, method), case.server.head(case.repository)) == (True, True, merged)


def test_a_squash_has_the_words_of_the_request_and_not_those_of_its_commits(case):
    pushed = case.commit(branch="work", message="Fixes #4")
    case.until(lambda found: found.head == pushed)
    assert case.land(pushed, MergeMethod.SQUASH) is True
    said = case.message(case.server.head(case.repository))
    assert (said.splitlines()[0], "#4" in said) == ("Take work (#1)", False)


def test_a_closed_request_is_not_merged(case):
    case.close(1)
    assert case.land() is False


def test_not_even_the_owners_token_passes_a_protection(case):
    case.require_approval()
    with pytest.raises(ForgeRefused, match=r"approvals|protection"):
        case.land()
    case.review(1, case.member(), "approve")
    assert case.land() is True


def test_a_comment_is_posted_once_whoever_copies_its_marker(case):
    case.comment(1, case.server.user(), marker("report 2"))
    for key in ("report 2", "report 2", "report 3"):
        case.look().comment_once(1, marker(key), "Mended.")
    assert case.comments(1)[1:] == [f"{marker(key)}\nMended." for key in ("report 2", "report 3")]
    assert all(is_own(each.body) for each in case.read().comments)


def test_a_token_that_only_reads_sees_all_and_is_refused_a_write(case, kind, owner, monkeypatch):
    case.review(1, case.member(), "approve")
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", case.server.token(owner, read_only=True))
    with open_forge(case.server.url, None, kind) as case.forge:
        assert [each.writer for each in case.read().reviews] == [True]
        with pytest.raises(ForgeRefused, match="403"):
            case.land()
        with pytest.raises(ForgeRefused, match="403"):
            case.look().comment_once(1, marker("report 2"), "Mended.")


def test_a_long_text_is_cut_and_a_long_list_is_unknown(case, owner, monkeypatch):
    case.comment(1, owner, f"{case.forge.token} " + "x" * 40_000)
    assert case.read().comments[0].body == "[token] ".ljust(32_000, "x") + "\n[The rest was cut.]"
    monkeypatch.setattr(landing, "COMMENTS_MAX", 2)
    case.comment(1, owner, "Second.")
    assert len(case.read().comments) == 2
    case.comment(1, owner, "Third.")
    found = case.read()
    assert (found.comments, found.checks, "more than 2 comments" in found.problem) == (None, (), True)


@on_gitea
def test_giteas_own_words_for_checks_and_an_address_that_is_not_fetched(case, serve):
    elsewhere = serve(answer(b"A log."))
    for state in ("warning", "skipped", "error", "odd"):
        status = {"context": state, "state": state, "description": "Words."}
        status["target_url"] = f"{elsewhere.url}/actions/runs/1/jobs/0"
        case.server.api("POST", f"/repos/{case.repository}/statuses/{case.head}", status)
    assert case.states() == [("error", "failed"), ("odd", "no_verdict"), ("skipped", "passed"), ("warning", "passed")]
    check = case.read().checks[0]
    assert (type(case.look().log(check)), check.summary, elsewhere.requests) == (Unreadable, "Words.", [])


@pytest.mark.long
def test_a_job_of_gitea_actions_has_its_own_log(monkeypatch):
    job = {"runs-on": "any", "steps": [{"run": "false"}]}
    flows = {"a": {"unit": job, "lint": job}, "b": {"docs": job}}
    files = {
        f".gitea/workflows/{name}.yml": json.dumps({"name": name, "on": "push", "jobs": jobs})
        for name, jobs in flows.items()
    }
    with running_gitea(require("gitea"), actions=True) as server:
        monkeypatch.setenv("WIPGATE_FORGE_TOKEN", server.token(owner := server.user(), read_only=True))
        with open_forge(server.url, None) as forge:
            case = Case(server, forge, server.repository(owner, private=True))
            case.commit(files, branch="work")
            case.fail_jobs(3)
            checks = case.until(lambda found: [each.state for each in found.checks] == ["failed"] * 3).checks
            logs = {each.name: case.look().log(each) for each in checks}
    assert logs == {
        f"{name} / {each} (push)": f"2026-01-01T00:00:00.0000000Z {each} broke\n"
        for name, jobs in flows.items()
        for each in jobs
    }


@on_gitea
def test_a_team_that_only_reads_is_among_the_assignees_and_has_no_writers(server, owner, monkeypatch):
    repository = server.repository(organization := server.organization(owner=owner))
    users = {}
    for access in ("write", "read"):
        units = {"repo.code": access, "repo.pulls": "read", "repo.issues": "write"}
        team = {"name": access, "permission": "read", "units_map": units, "includes_all_repositories": True}
        made, users[access] = server.api("POST", f"/orgs/{organization}/teams", team), server.user()
        server.api("PUT", f"/teams/{made['id']}/members/{users[access]}")
    with open_forge(server.url, None) as forge:
        case = Case(server, forge, repository)
        for user in (*users.values(), bot := case.member()):
            case.comment(1, user, "/agent Do it.")
        case.review(1, users["write"], "approve")
        assert [each.writer for each in case.read().comments] == [True, False, True]
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", server.token(bot))
    with open_forge(server.url, None) as case.forge:
        found = case.read()
    assert ([each.writer for each in found.reviews], found.comments) == ([True], None)
    assert f"whether {users['read']} may push" in found.problem


@on_gitea
def test_several_requests_share_one_page_and_a_closed_one_is_still_found(case, monkeypatch):
    for name in "bcd":
        case.branch(name, start="work")
        case.pull_request(name)
    case.close(4)
    look, asked, exchange = case.look(), [], http.exchange
    monkeypatch.setattr(
        http, "exchange", lambda *given, **named: asked.append(named["url"]) or exchange(*given, **named)
    )
    look.requests.expect([1, 2, 3, 4])
    assert [look.request(number).head for number in (1, 2, 3, 4)] == [case.head] * 3 + [None]
    assert [url.rpartition("/")[2] for url in asked if "?" not in url] == ["4"]


@on_gitea
@pytest.mark.long
def test_the_scopes_that_the_manual_names_are_enough(case, owner, monkeypatch):
    case.review(1, writer := case.member(), "approve", lines=[("a.py", 1, "Nice.")])
    case.comment(1, writer, "Thanks.")
    for right in ("read", "write"):
        monkeypatch.setenv(
            "WIPGATE_FORGE_TOKEN", case.server.token(owner, scopes=[f"{right}:repository", f"{right}:issue"])
        )
        with open_forge(case.server.url, None) as case.forge:
            assert [each.writer for each in case.read().comments] == [True, True]
            if right == "write":
                case.look().comment_once(1, marker("report 2"), "Mended.")
                assert case.land() is True


@on_gitea
def test_without_the_scope_of_issues_comments_are_unknown_and_it_is_named(case, owner, monkeypatch):
    case.comment(1, owner, "Thanks.")
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", case.server.token(owner, scopes=["write:repository"]))
    with open_forge(case.server.url, None) as case.forge:
        found = case.read()
    assert (found.checks, found.comments, "read:issue" in found.problem) == ((), None, True)


@on_gitea
def test_a_review_that_is_unsent_or_only_asked_for_is_none(case, owner):
    path, lines = f"/repos/{case.repository}/pulls/1", [{"path": "a.py", "new_position": 1, "body": "/agent Hm."}]
    for user in (owner, case.member()):
        case.server.api("POST", f"{path}/reviews", {"event": "PENDING", "body": "Hm.", "comments": lines}, user=user)
    case.server.api("POST", f"{path}/requested_reviewers", {"reviewers": [case.member()]}, user=owner)
    found = case.read()
    assert (found.reviews, found.comments) == ((), ())


@on_github
def test_githubs_own_words_for_checks_of_both_kinds(case):
    words = {"neutral": "passed", "skipped": "passed", "timed_out": "failed"}
    words |= dict.fromkeys(("cancelled", "action_required"), "no_verdict")
    for word in words:
        case.check(case.head, word, word)
    for word in ("error", "pending"):
        case.forge.post_status(case.repository, case.head, {"context": word, "state": word, "description": ""}, 1e12)
    assert dict(case.states()) == words | {"error": "failed", "pending": "running"}


@on_github
def test_a_later_suite_outdoes_a_cancelled_run_but_no_failed_one(case):
    for suite, (first, second) in enumerate([("cancelled", "failure"), ("success", "success")]):
        case.check(case.head, "a", first, suite=suite)
        case.check(case.head, "b", second, suite=suite)
    assert case.states() == [("a", "passed"), ("b", "failed"), ("b", "passed")]


@on_github
@pytest.mark.parametrize(
    ("hidden", "unknown"), [("/check-runs", "checks"), ("/status", "checks"), ("/permission", "reviews")]
)
def test_what_the_token_may_not_see_is_unknown_and_the_rest_is_read(case, hidden, unknown):
    case.review(1, case.member(), "approve")
    case.server.hidden.add(hidden)
    found = case.read()
    assert [each for each in ("head", "checks", "reviews", "comments") if getattr(found, each) is None] == [unknown]
    assert (f"Its {unknown}" in found.problem, "403" in found.problem) == (True, True)


@on_github
def test_bots_and_deleted_accounts_are_no_writers_and_an_unsent_review_is_none(case, owner):
    case.review(1, "helper[bot]", "changes")
    case.comment(1, None, "/agent \ud800")
    case.review(1, owner, "unsent", lines=[("a.py", 1, "/agent Hm.")])
    found = case.read()
    assert [(each.author, each.writer) for each in found.reviews] == [("helper[bot]", False)]
    assert [(each.author, each.writer, each.body) for each in found.comments] == [("ghost", False, "/agent ?")]


@on_github
def test_a_log_is_fetched_from_its_host_with_no_token_and_its_end_is_kept(case):
    long = b"early\n" + b"a line\n" * 2_500_000 + b"\xff the end"
    case.check(case.head, "a", "failure", f"\ufeffIt shows {case.forge.token}.")
    case.check(case.head, "b", "failure", long)
    case.check(case.head, "c", "failure", "Its summary.", app="other")
    short, cut, none = map(case.look().log, checks := case.read().checks)
    assert (short, type(none), checks[2].summary) == ("It shows [token].", Unreadable, "Its summary.")
    assert (cut[:39], cut[-9:]) == ("[The start of the log was cut.]\na line\n", "\ufffd the end")
    assert abs(len(cut) - 8 * 2**20) < 40
    assert [each.headers["Authorization"] for each in case.server.logs.requests] == [None, None]


@on_github
@pytest.mark.parametrize("fault", [answer(status=403), redirect("/on", 302), hang, reset])
def test_a_logs_host_that_fails_gives_no_log_and_its_signed_address_stays_hidden(case, fault):
    case.check(case.head, "a", "failure")
    [check], case.server.logs.behaviours = case.read().checks, [fault]
    found = case.look(seconds=0.4).log(check)
    assert (type(found), "signed" in found.problem) == (Unreadable, False)


@on_github
def test_a_log_at_an_address_of_another_kind_is_not_fetched(case, tmp_path):
    case.server.refusals.append(Refused(302, "Found", Location=tmp_path.as_uri()))
    assert "not https" in case.look().log(CheckRun("a", CheckState.FAILED, log="1")).problem


@on_github
def test_a_look_that_finds_no_change_is_not_counted(case):
    case.server.page_max = 100
    case.check(case.head, "a")
    case.review(1, writer := case.member(), "changes", lines=[("a.py", 1, "Why?")])
    case.comment(1, writer, "Hm.")
    first = case.read()
    case.server.answered.clear()
    assert (case.read(), {status for _, status in case.server.answered}) == (first, {304})


@on_github
def test_a_row_after_a_full_page_is_seen_though_that_page_keeps_its_tag(case):
    case.server.page_max = 100
    for _ in range(100):
        case.comment(1, "helper[bot]", "Hm.")
    assert len(case.read().comments) == 100
    case.comment(1, "helper[bot]", "The last.")
    assert case.read().comments[-1].body == "The last."


@on_github
@pytest.mark.parametrize(
    ("mergeable", "state", "conflict"),
    [(None, "unknown", None), (True, "blocked", False), (True, "behind", False), (True, "unstable", False)],
)
def test_only_dirty_is_a_conflict_and_only_unstable_of_the_rest_is_merged(case, mergeable, state, conflict):
    case.change(1, mergeable=mergeable, mergeable_state=state)
    assert case.read().conflict is conflict
    with suppress(ForgeAway if mergeable is None else ForgeRefused):
        case.look().merge(1, case.head, MergeMethod.MERGE)
    assert bool(case.pull_requests()[0]["merged_at"]) == (state == "unstable")


@on_github
def test_a_merge_whose_reply_is_lost_is_found_by_reading_again(case):
    case.server.lose_reply_to = "PUT"
    assert case.land() is True
    assert [each.method for each in case.server.requests].count("PUT") == 1
