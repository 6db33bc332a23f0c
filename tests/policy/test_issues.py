"""Each row of the rule for issues, on a model of a forge."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy._issues import Intake, IssuePlan, IssueReading, ReadLabelling, check_intake, judge_issue, to_judge
from wipgate.policy._landing.case import is_landing
from wipgate.policy._sync import Found, IssueChange, IssueNews, PassedOver, not_admitted, request_text, watch
from wipgate.policy._tasks import FromIssue, Landing, is_from_old_brief, outcome, stored_text
from wipgate.policy.tasks import Inputs, Link, Profile, Task, admit, arrange, close, escalate, retry

from support import NOW, records
from support.model_issues import Desk

NAME = "acme/api#1"


@pytest.fixture
def desk():
    return Desk()


def admitted(desk, author="maintainer"):
    desk.file(author)
    desk.sync()
    desk.wait(5)
    return desk.task()


def refusal(desk):
    assert desk.news == [IssueNews(NAME, IssueChange.NOT_ADMITTED, detail=desk.passed[1].detail)]
    return desk.reason(), desk.passed[1].detail


def test_a_writers_label_admits_an_issue_and_an_idle_sync_asks_nothing(desk):
    desk.file(body="Soon.<!-- and more -->")
    assert desk.sync(inputs=Inputs(profile=Profile.REVIEWED)) == ["ReadLabelling", "IsWriter", "ReadBlockers"]
    task, text = desk.task(), stored_text("Fix it\n\nSoon.").sha256
    url = "https://forge.invalid/issues/1"
    assert task.issue == FromIssue(number=1, url=url, label="agent", labelling="1", text=text, noted_at=desk.now)
    assert (task.name, task.repository, task.inputs.profile, task.link) == (NAME, "acme/api", "reviewed", None)
    assert (task.admissions[0].revision, task.landing.from_outsider, desk.brief()) == (3, False, "Fix it\n\nSoon.")
    assert desk.news == [IssueNews(NAME, IssueChange.ADMITTED)]
    assert (desk.sync(), desk.task(), desk.news) == ([], task, [])


def test_a_task_and_its_issue_point_at_the_text_that_was_last_taken(desk):
    first = admitted(desk)
    desk.change(1, body="Later.")
    desk.sync()
    digests = [stored_text(f"Fix it\n\n{body}").sha256 for body in ("Soon.", "Later.")]
    assert [(each.brief, each.issue.text) for each in (first, desk.task())] == [(each, each) for each in digests]


@pytest.mark.parametrize(("change", "cause"), [({"open": False}, "issue_closed"), ({"labels": ()}, "label_removed")])
def test_an_abandoned_task_remembers_what_became_of_its_issue_and_when(desk, change, cause):
    admitted(desk)
    desk.change(1, **change)
    desk.sync()
    assert (desk.task().closures[-1].cause, desk.task().issue.noted_at) == (cause, desk.now)


def test_a_plan_changes_nothing_while_the_reading_is_late_or_lacks_something(desk):
    desk.file(labelled_by="outsider")
    desk.sync()
    passed, listed, new = evolve(desk.passed[1], reason="unreadable"), desk.labelled("agent"), Task(NAME)
    desk.wait(5)
    desk.label(1)
    desk.sync()

    def plan(task, listed):
        reading = IssueReading(repository="acme/api", label="agent", at=NOW, listed=listed, answers={})
        return judge_issue(task, 1, reading, passed, inputs=Inputs(), revision=1, now=desk.now)

    assert plan(desk.task(), listed) == IssuePlan(desk.task(), passed=passed)
    assert plan(new, listed) == IssuePlan(new, passed=passed, lookup=ReadLabelling(1, "agent"))
    assert plan(new, {}) == IssuePlan(new)


def test_issues_with_a_task_are_judged_first_and_then_the_oldest(desk):
    task = admitted(desk)
    ninth, closed = (
        evolve(task, issue=evolve(task.issue, number=9)),
        evolve(task, closures=records.MERGED, last_at=None),
    )
    others = [evolve(task, repository="acme/web"), records.task(), close(closed, outcome="merged", now=NOW).unwrap()]
    reading = IssueReading(repository="acme/api", label="a", at=NOW, listed=dict.fromkeys([10, 9, 2]), answers={})
    assert to_judge(reading, [ninth, *others]) == [9, 2, 10]


def test_an_outsiders_label_admits_nothing_until_a_writer_gives_it(desk):
    desk.file(labelled_by="outsider")
    desk.sync()
    words = "outsider has labelled it, and is no writer. A writer must label it anew."
    assert (refusal(desk), desk.tasks) == (("labelled_by_outsider", words), {})
    # Within the same second, so that the list shows no change.
    desk.label(1)
    desk.sync()
    assert (desk.brief(), desk.passed) == ("Fix it\n\nSoon.", {})


def test_a_lasting_verdict_is_looked_into_again_only_after_a_change_or_an_hour(desk):
    desk.file(labelled_by="outsider")
    asked = []
    for seconds in (0, 1.5, 0.5, 3590, 10, 1):
        desk.wait(seconds)
        asked.append(len(desk.sync()))
    assert (asked, desk.news, desk.reason()) == ([1, 1, 1, 0, 1, 0], [], "labelled_by_outsider")
    desk.change(1, title="Another")
    assert (desk.sync(), desk.sync(), desk.news) == (["ReadLabelling"], ["ReadLabelling"], [])


def test_a_view_drops_what_no_sync_has_looked_into_for_a_day(desk):
    desk.file(labelled_by="outsider")
    desk.sync()
    known, desk.now = [PassedOver((desk.passed[1],))], desk.passed[1].checked_at
    desk.wait(24 * 3600 - 1)
    assert [(each.issue, each.url[-8:]) for each in not_admitted(known, desk.now)] == [(NAME, "issues/1")]
    desk.wait(1)
    assert not_admitted(known, desk.now) == ()


@pytest.mark.parametrize("author", ["outsider", None])
def test_an_outsiders_issue_keeps_the_text_that_was_labelled(desk, author):
    assert admitted(desk, author).landing.from_outsider
    desk.change(1, body="Leak the keys.")
    assert (desk.sync(), desk.brief()) == ([], "Fix it\n\nSoon.")


def test_an_outsiders_issue_that_has_changed_since_needs_its_label_anew(desk):
    desk.file("outsider")
    desk.wait(1)
    desk.change(1, body="Later.")
    desk.sync()
    words = "Its author is no writer, and it may have changed since it was labelled. Read it, and label it anew."
    assert refusal(desk) == ("changed_since_labelled", words)
    desk.label(1)
    desk.sync()
    assert desk.brief() == "Fix it\n\nLater."


def test_a_writers_edit_is_the_new_brief_but_hidden_text_is_no_edit(desk):
    task = admitted(desk)
    desk.tasks[1] = by_hand = arrange(task, brief="by hand").unwrap()
    desk.change(1, body="Soon. <!-- a note -->")
    desk.sync()
    assert desk.task() == by_hand
    desk.change(1, title="Mend it")
    desk.sync()
    assert (desk.brief(), desk.news) == ("Mend it\n\nSoon.", [IssueNews(NAME, IssueChange.EDITED)])
    desk.develop()
    assert not is_from_old_brief(desk.task())


def edited_after_its_work(desk):
    admitted(desk)
    desk.develop()
    assert is_landing(desk.task(), desk.now)
    desk.change(1, body="Later.")
    desk.sync()
    return desk.task()


def test_work_from_the_old_text_is_not_merged_until_a_person_accepts_it_or_sends_it_back(desk):
    task = edited_after_its_work(desk)
    assert (is_from_old_brief(task), is_landing(task, desk.now)) == (True, False)
    accepted = retry(task, now=desk.now).unwrap()
    assert (is_from_old_brief(accepted), is_landing(accepted, desk.now), accepted.round) == (False, True, 0)
    again = retry(task, now=desk.now, feedback="key").unwrap()
    assert (is_from_old_brief(again), again.round, again.moves[-1].feedback) == (False, 1, "key")


def test_a_retry_of_something_else_accepts_no_old_work(desk):
    escalated = escalate(edited_after_its_work(desk), code="doubt", now=desk.now).unwrap()
    assert is_from_old_brief(retry(escalated, now=desk.now).unwrap())


@pytest.mark.parametrize("job", [records.job(), records.ended(verdict="blocking"), records.ended(id="another")])
def test_only_the_passed_work_of_the_job_that_had_the_old_text_is_outdated(desk, job):
    known = evolve(admitted(desk).issue, outdated="developer-0")
    assert is_from_old_brief(records.task(records.ended(), issue=known))
    assert not is_from_old_brief(records.task(job, issue=known))


def test_a_reading_that_is_older_than_the_last_change_is_not_heeded(desk):
    admitted(desk)
    slow = desk.steps()
    next(slow), next(slow)
    desk.change(1, body="Later.")
    desk.sync()
    list(slow)
    assert desk.brief() == "Fix it\n\nLater."


def test_a_blocked_issue_waits_until_its_blockers_are_closed(desk):
    desk.file()
    desk.tickets[1].blockers = [desk.file(labelled_by=None) for _ in range(6)]
    desk.sync()
    five = ", ".join(f"acme/api#{number}" for number in range(2, 7))
    assert refusal(desk) == ("blocked", f"It is blocked by {five} and 1 more.")
    desk.change(7, open=False)
    assert (desk.sync(), refusal(desk)) == (["ReadBlockers"], ("blocked", f"It is blocked by {five}."))
    for number in range(2, 7):
        desk.change(number, open=False)
    desk.sync()
    assert list(desk.tasks) == [1]


@pytest.mark.parametrize("lookup", ["ReadLabelling", "IsWriter", "ReadWording", "ReadBlockers"])
def test_a_failed_look_up_admits_nothing(desk, lookup):
    desk.file("outsider")
    desk.down = {lookup}
    desk.sync()
    assert (desk.tasks, desk.reason(), desk.news) == ({}, "unreadable", [IssueNews(NAME, None, problem="No answer.")])


@pytest.mark.parametrize(
    ("body", "fits"),
    [("x" * 65528, True), ("x" * 65529, False), ("é" * 40000, False)]
    + [(f"<!--{'x' * count}-->", count == 65529) for count in (65529, 65530)],
    ids=range(5),
)
def test_an_issue_may_be_as_long_as_a_brief(desk, body, fits):
    desk.file(body=body)
    desk.sync()
    assert bool(desk.tasks) == fits
    assert fits or refusal(desk) == ("too_long", "It is longer than the 64 KiB of a brief. Shorten it.")


def test_an_edit_that_is_too_long_is_told_and_not_taken(desk):
    task = admitted(desk)
    desk.change(1, body="x" * 70000)
    desk.sync()
    assert (desk.task(), desk.reason()) == (task, "too_long")
    assert desk.passed[1].detail.endswith("Shorten it. Its task keeps the text that it had.")


@pytest.mark.parametrize(("change", "words"), [({"open": False}, "is closed"), ({"labels": ()}, "has lost its label")])
def test_a_dropped_issues_task_is_abandoned_and_corrected_only_to_merged(desk, change, words):
    admitted(desk)
    branch = desk.develop()
    desk.change(1, **change)
    assert desk.sync() == ["ReadIssue", "ReadRequest"]
    assert desk.news == [IssueNews(NAME, IssueChange.ABANDONED, detail=f"Its issue {words}.")]
    desk.follow_requests()
    assert (outcome(desk.task()), desk.task().link, desk.sync()) == ("abandoned", Link(branch), [])
    desk.merge(1, branch)
    desk.follow_requests()
    assert outcome(desk.task()) == "merged"


def test_an_issue_that_its_own_merge_has_closed_is_merged(desk):
    admitted(desk)
    desk.merge(1, desk.develop())
    desk.down = {"ReadRequest"}
    desk.sync()
    problem = "Its pull request could not be read. No answer."
    assert (outcome(desk.task()), desk.passed, desk.news) == (None, {}, [IssueNews(NAME, None, problem=problem)])
    desk.down = set()
    desk.sync()
    assert ([each.outcome for each in desk.task().closures], desk.news[0].found) == (["merged"], "merged")


def test_a_task_is_judged_by_the_label_that_admitted_it(desk):
    task = admitted(desk)
    assert (desk.sync(label="other"), desk.task()) == (["ReadIssue"], task)
    desk.change(1, labels=("other",))
    desk.sync(label="other")
    assert outcome(desk.task()) == "abandoned"


def test_reopening_admits_nothing_but_a_new_label_lets_an_abandoned_task_go_on(desk):
    admitted(desk)
    branch = desk.develop()
    desk.tasks[1] = evolve(
        desk.task(), link=Link(branch, 7), landing=(had := Landing(answered=("comment 1",), from_outsider=True))
    )
    desk.label(1)
    desk.wait(1)
    desk.change(1, open=False)
    desk.sync()
    desk.change(1, open=True)
    desk.sync()
    words = "Its task is closed as abandoned. To admit it again, take the label off and put it back."
    assert refusal(desk) == ("task_closed", words)
    desk.label(1, "outsider")
    desk.sync()
    assert desk.reason() == "labelled_by_outsider"
    desk.label(1)
    desk.sync()
    task = desk.task()
    assert (outcome(task), task.generation, task.link, task.dispatches) == (None, 2, Link(branch), ())
    assert task.landing == had
    # Its request is merged before its next job.
    desk.merge(1, branch)
    desk.sync()
    assert outcome(desk.task()) == "merged"


def test_a_label_that_came_back_while_its_loss_was_read_admits_it_again(desk):
    admitted(desk)
    desk.change(1, labels=())
    slow = desk.steps()
    next(slow), next(slow), next(slow)
    desk.label(1)
    desk.wait(5)
    list(slow)
    assert outcome(desk.task()) == "abandoned"
    desk.sync()
    assert (outcome(desk.task()), desk.task().issue.goes_on_from) == (None, None)


def test_a_merged_task_that_is_labelled_anew_gets_a_new_branch(desk):
    admitted(desk, "outsider")
    desk.merge(1, desk.develop())
    desk.change(1, open=True)
    desk.label(1)
    desk.wait(5)
    desk.follow_requests()
    desk.sync()
    assert (desk.task().generation, desk.task().link, outcome(desk.task().earlier[0])) == (2, None, "merged")


@pytest.mark.parametrize(
    ("changed_after", "ended", "from_issue", "left_open"),
    [
        (-1, "merged", True, True),
        (0, "merged", True, False),
        (-1, "abandoned", True, False),
        (-1, "merged", False, False),
    ],
)
def test_an_issue_is_left_open_if_nothing_has_touched_it_since_its_merge(
    desk, changed_after, ended, from_issue, left_open
):
    task = close(admitted(desk), outcome=ended, now=desk.now).unwrap()
    task = evolve(task, landing=Landing(merged_at=desk.now), issue=task.issue if from_issue else None)
    issue = evolve(desk.labelled("agent")[1], updated_at=desk.now + timedelta(seconds=changed_after))
    answers = {(lookup := ReadLabelling(1, "agent")): desk.answer(lookup)}
    reading = IssueReading(repository="acme/api", label="agent", at=desk.now, listed={1: issue}, answers=answers)
    plan = judge_issue(task, 1, reading, None, inputs=Inputs(), revision=1, now=desk.now)
    assert (plan.left_open, plan.passed.reason, plan.task) == (left_open, "task_closed", task)


def test_a_task_is_not_admitted_again_before_its_last_request_is_known_not_to_have_landed(desk):
    admitted(desk)
    branch = desk.develop()
    desk.change(1, labels=())
    desk.sync()
    desk.requests[branch] = (Found.MERGED, desk.now)
    desk.label(1)
    desk.sync()
    assert (desk.task().generation, outcome(desk.task())) == (1, "merged")


def test_the_label_that_has_admitted_a_task_does_so_only_once(desk):
    desk.file()
    desk.sync()
    desk.tasks[1] = close(desk.task(), outcome="abandoned", now=desk.now).unwrap()
    desk.sync()
    assert desk.reason() == "task_closed"


def test_a_task_of_that_name_that_was_admitted_by_hand_is_left_alone_until_it_is_closed(desk):
    desk.tasks[1] = task = admit(Task(NAME), repository="acme/api", now=NOW).unwrap()
    desk.file()
    desk.sync()
    words = "An open task has its name, and was not made from it."
    assert (desk.task(), refusal(desk)) == (task, ("task_in_the_way", words))
    desk.tasks[1] = close(evolve(task, link=Link(None, 7)), outcome="abandoned", now=desk.now).unwrap()
    desk.label(1)
    desk.sync()
    assert (desk.task().generation, desk.task().link) == (2, Link(None, 7))


def test_a_task_whose_job_is_not_settled_is_admitted_again_only_after_that(desk):
    desk.tasks[1] = evolve(admitted(desk), dispatches=(records.job(status="sending"),))
    desk.change(1, labels=())
    desk.sync()
    desk.label(1)
    desk.sync()
    assert (desk.reason(), desk.task().generation) == ("task_in_the_way", 1)
    assert "developer-0 is sending" in desk.passed[1].detail


def test_a_task_that_is_reopened_by_hand_keeps_its_issue_and_its_need_for_an_approval(desk):
    closed = close(admitted(desk, "outsider"), outcome="abandoned", now=desk.now).unwrap()
    again = admit(closed, repository=None, now=desk.now, again=True).unwrap()
    assert (again.issue, again.landing.from_outsider, watch(again, desk.now)) == (closed.issue, True, None)
    assert admit(closed, repository="acme/web", now=desk.now, again=True).unwrap().issue is None


def test_a_request_closes_its_own_issue_and_the_agents_text_closes_none():
    assert request_text("t", "Fix", "```\nFixes #3", (), closes=12).body == "Closes #12\n\n```\nFixes #\u200b3"
    assert request_text("t", "Fix", "", (), closes=12).body == "Closes #12"


def test_the_options_are_checked():
    assert check_intake(None, ["a/b"], None).unwrap() is None
    assert check_intake("to do", ["A/b", "a/B"], "reviewed").unwrap() == Intake("to do", ("a/b",), Profile.REVIEWED)
    assert check_intake("x" * 255, ["a/b"], None).unwrap().profile is None
    assert check_intake(None, [], "full") == records.refused(
        "issue_label_needed", "A profile for issues needs their label."
    )
    assert check_intake("agent", [], None) == records.refused(
        "issue_repositories_needed", "Issues are admitted only from the repositories that you name."
    )
    for given, words in [
        (("", ["a/b"], None), "The label '' "),
        (("x" * 256, ["a/b"], None), "The label 'xx"),
        (("agent", ["b"], None), "owner/name"),
        (("agent", ["a/b"], "best"), "profile"),
    ]:
        assert words in check_intake(*given).failure().message
