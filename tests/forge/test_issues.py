"""What is read of issues, on the real Gitea and on the fake GitHub."""

import time

import pytest

from wipgate.adapters import InputError, WipgateError
from wipgate.adapters._forge.kinds import open_forge
from wipgate.adapters._forge.looks import issue_look
from wipgate.adapters._forge.trial import try_issues
from wipgate.policy._landing import marker

from support.github import Refused

on_github = pytest.mark.parametrize("kind", ["github"])
on_gitea = pytest.mark.parametrize("kind", ["gitea"])


class Case:
    """A repository with the label `agent`. One forge is kept for all looks, as `work` keeps it."""

    def __init__(self, server, forge, owner):
        self.server, self.forge, self.owner, self.repository = server, forge, owner, server.repository(owner)
        self.new_label("agent")

    def __getattr__(self, helper):
        return lambda *given, **named: getattr(self.server, helper)(self.repository, *given, **named)

    def look(self):
        return issue_look(self.forge, self.repository, time.monotonic() + 60)

    def labelled(self, author=None, **text):
        self.label(number := self.issue(author or self.owner, **text), self.owner, "agent")
        return number

    def numbers(self, label="agent"):
        return [each.number for each in self.look().labelled(label)]

    def is_as_labelled(self, number):
        look = self.look()
        return look.labelling(number, "agent").at >= look.wording(number).since


@pytest.fixture
def case(server, kind, owner):
    with open_forge(server.url, None, kind) as forge:
        yield Case(server, forge, owner)


def next_second():
    """The forges' times have no finer grain."""
    time.sleep(1.01 - time.time() % 1)


def test_only_open_issues_with_the_label_are_listed_oldest_first(case):
    first, plain, closed = (
        case.labelled(title="Fix it", body="Soon. <!-- x -->"),
        case.issue(case.owner),
        case.labelled(),
    )
    case.edit_issue(closed, case.owner, state="closed")
    case.commit(new_branch="work")
    case.label(case.pull_request("work"), case.owner, "agent")
    later = [case.labelled(), case.labelled()]
    assert case.numbers() == case.numbers("AGENT") == [first, *later]
    assert case.numbers("unknown") == []
    found = case.look().labelled("agent")[0]
    assert (found.title, found.body, found.author) == ("Fix it", "Soon. <!-- x -->", case.owner)
    assert (found.url, found.labels) == (f"{case.server.url}/{case.repository}/issues/1", ("agent",))
    assert found == case.look().issue(first)
    assert [(each.open, each.labels) for each in map(case.look().issue, (plain, closed))] == [
        (True, ()),
        (False, ("agent",)),
    ]


def test_a_label_may_have_any_name(case):
    for name in ("a", "b", "a,b", "für & #1/?"):
        case.new_label(name)
        case.label(number := case.issue(case.owner), case.owner, name)
        assert case.numbers(name) == [number]
        try_issues(case.forge, [case.repository], name)


def test_the_last_labelling_is_told_with_whether_a_writer_gave_it(case):
    writer, number = case.member(), case.labelled()
    first = case.look().labelling(number, "agent")
    case.unlabel(number, case.owner, "agent")
    with pytest.raises(WipgateError, match="does not say who gave it the label"):
        case.look().labelling(number, "agent")
    case.label(number, writer, "agent")
    case.new_label("other")
    case.label(number, case.owner, "other")
    second = case.look().labelling(number, "agent")
    assert [(each.by, each.writer) for each in (first, second)] == [(case.owner, True), (writer, True)]
    assert first.id != second.id
    assert [case.look().may_push(each) for each in (writer, case.member(can_write=False))] == [True, False]


@on_gitea
def test_a_label_of_one_who_is_no_longer_a_writer_is_no_writers(case):
    case.label(number := case.issue(case.owner), user := case.member(), "agent")
    case.server.api("DELETE", f"/repos/{case.repository}/collaborators/{user}")
    assert not case.look().labelling(number, "agent").writer


@on_github
@pytest.mark.parametrize("user", ["outsider", "labeler[bot]", None])
def test_a_label_through_a_template_or_of_a_bot_or_a_ghost_is_no_writers(case, user):
    case.label(number := case.issue(user), user, "agent")
    assert not case.look().labelling(number, "agent").writer
    assert case.look().issue(number).author == (user if user == "outsider" else None)


@pytest.mark.long
@on_gitea
def test_a_labelling_after_a_long_timeline_and_a_blocker_after_many_closed_ones_are_found(case):
    number = case.issue(case.owner)
    for _ in range(51):
        case.block(number, case.repository, blocker := case.issue(case.owner))
        case.edit_issue(blocker, case.owner, state="closed")
    case.label(number, case.owner, "agent")
    assert (case.look().labelling(number, "agent").by, case.look().blockers(number)) == (case.owner, ())
    for each in (number + 1, blocker):
        case.edit_issue(each, case.owner, state="open")
        assert case.look().blockers(number) == (f"{case.repository}#{each}",)
        case.edit_issue(each, case.owner, state="closed")


def test_an_edit_after_the_label_shows_though_a_comment_follows(case, kind):
    outsider = case.server.user()
    kept, body, title, talked = numbers = [case.issue(outsider, body="Old.") for _ in range(4)]
    case.edit_issue(kept, outsider, title="Seen", body="As seen.")
    next_second()
    for number in numbers:
        case.label(number, case.owner, "agent")
    next_second()
    case.edit_issue(body, outsider, body="New.")
    case.edit_issue(title, outsider, title="New")
    for number in (body, title, talked):
        case.comment(number, case.owner, "Thanks.")
    # Gitea cannot tell a comment from an edit and a comment.
    assert list(map(case.is_as_labelled, numbers)) == [True, False, False, kind == "github"]
    assert [(each.title, each.body) for each in map(case.look().wording, (kept, body))] == [
        ("Seen", "As seen."),
        ("Do it", "New."),
    ]
    next_second()
    case.unlabel(body, case.owner, "agent")
    case.label(body, case.owner, "agent")
    assert case.is_as_labelled(body)


@on_github
def test_an_edit_that_graphql_fails_to_tell_is_unknown(case):
    number, case.server.graphql_errors = case.labelled("outsider"), [{"message": "Something went wrong"}]
    with pytest.raises(WipgateError, match="does not say when it was last edited"):
        case.look().wording(number)


def test_only_open_blockers_are_named_from_any_repository(case):
    number, near, other = case.labelled(), case.issue(case.owner), case.server.repository(case.owner)
    assert case.look().blockers(number) == ()
    case.block(number, case.repository, near)
    case.block(number, other, far := case.server.issue(other, case.owner))
    assert set(case.look().blockers(number)) == {f"{case.repository}#{near}", f"{other}#{far}"}
    case.edit_issue(near, case.owner, state="closed")
    assert case.look().blockers(number) == (f"{other}#{far}",)
    case.server.edit_issue(other, far, case.owner, state="closed")
    assert case.look().blockers(number) == ()


def test_a_blocker_that_the_token_may_not_see_is_not_none(case, kind):
    number = case.labelled()
    if kind == "gitea":
        secret = case.server.repository(stranger := case.server.user(), private=True)
        case.block(number, secret, case.server.issue(secret, stranger))
    else:
        counts = {"blocked_by": 1, "total_blocked_by": 1, "blocking": 0, "total_blocking": 0}
        case.change(number, issue_dependencies_summary=counts)
    (look := case.look()).labelled("agent")
    with pytest.raises(WipgateError, match="the token may not see"):
        look.blockers(number)


def test_a_failed_look_up_of_blockers_is_not_none(case):
    with pytest.raises(WipgateError, match="404"):
        case.look().blockers(99)


@on_gitea
def test_with_dependencies_turned_off_nothing_blocks(case):
    case.edit(has_issues=True, internal_tracker={"enable_issue_dependencies": False})
    assert case.look().blockers(case.labelled()) == ()


def test_a_deleted_issue_is_not_open_but_a_hidden_one_is_unknown(case):
    kept, deleted = case.labelled(), case.labelled()
    case.delete_issue(deleted)
    assert not case.look().issue(deleted).open
    case.edit(has_issues=False)
    with pytest.raises(WipgateError, match="has issues turned off"):
        case.look().issue(kept)
    case.delete()
    with pytest.raises(WipgateError, match="404"):
        case.look().issue(kept)


def test_an_issue_outlasts_its_repositorys_renaming(case):
    number = case.labelled()
    case.edit(name="renamed")
    assert (case.numbers(), case.look().issue(number).open) == ([number], True)


@on_github
def test_a_transferred_issue_is_not_open_though_it_has_its_number_there_too(case):
    case.transfer_issue(number := case.labelled(), case.server.repository(case.owner))
    assert not case.look().issue(number).open


def test_a_question_is_posted_once_and_the_answers_say_who_is_a_writer(case):
    number, outsider, line = case.labelled(), case.server.user(), marker("question")
    for _ in range(2):
        case.look().comment_once(number, line, "Which?")
    case.comment(number, outsider, "/agent Mine.")
    case.comment(number, case.owner, "/agent Blue.")
    assert [(each.writer, each.body) for each in case.look().comments(number)] == [
        (True, f"{line}\nWhich?"),
        (False, "/agent Mine."),
        (True, "/agent Blue."),
    ]


def test_the_token_is_taken_out_of_an_issue(case):
    number = case.labelled(case.server.user(), body=f"Use {case.forge.token}.")
    assert case.look().issue(number).body == case.look().wording(number).body == "Use [token]."


@on_github
def test_a_look_that_finds_no_change_is_not_counted(case):
    number = case.labelled("outsider")
    for _ in range(2):
        case.server.answered.clear()
        look = case.look()
        look.labelled("agent"), look.labelling(number, "agent"), look.wording(number)
        look.blockers(number), look.comments(number)
    assert {status for _, status in case.server.answered} == {304}


def test_the_start_names_a_missing_label_a_hidden_repository_and_issues_that_are_off(case, kind):
    def refusal(repository, label):
        with pytest.raises(InputError) as caught:
            try_issues(case.forge, [repository], label)
        return str(caught.value)

    try_issues(case.forge, [case.repository], "Agent")
    assert refusal(case.repository, "agnet") == f"{case.repository} has no label 'agnet'. Did you mean 'agent'?"
    assert refusal(case.repository, "robot").endswith("Create it there first.")
    hidden = case.server.repository(case.server.user(), private=True) if kind == "gitea" else "no/such"
    assert f"Check the name {hidden}, and that the token may read" in refusal(hidden, "agent")
    case.edit(has_issues=False)
    assert refusal(case.repository, "agent").endswith("has issues turned off. Turn them on, or leave it out.")


@on_github
def test_the_start_refuses_a_token_with_no_right_to_issues_but_not_an_outage(case):
    case.server.refusals.append(Refused(429, "Slow down", Retry_After=3000))
    try_issues(case.forge, [case.repository], "unknown")
    case.server.hidden.add("/issues")
    with open_forge(case.server.url, None, "github") as forge, pytest.raises(InputError, match="and its issues"):
        try_issues(forge, [case.repository], "agent")


@on_gitea
def test_an_organizations_label_serves_too(case, monkeypatch):
    gitea = case.server
    case.repository = gitea.repository(organization := gitea.organization(owner=case.owner))
    gitea.api("POST", f"/orgs/{organization}/labels", {"name": "agent", "color": "#336699"})
    case.issue(case.owner)
    assert [case.labelled()] == case.numbers()
    try_issues(case.forge, [case.repository], "agent")
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", gitea.token(case.owner, scopes=("write:repository", "write:issue")))
    with open_forge(gitea.url, None, "gitea") as forge, pytest.raises(InputError, match="scope read:organization"):
        try_issues(forge, [case.repository], "agent")
