"""The rule for issues: which is admitted, and what its edits and its closing mean for its task."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from attrs import evolve, frozen
from returns.result import Failure

from .._landing import Unreadable
from .._sync import Followed, Found, IssueChange, IssueNews, IssueReason, NotAdmitted, follow_up, plain, watch
from .._tasks import (
    BRIEF_BYTES_MAX,
    ClosureCause,
    FromIssue,
    Inputs,
    Landing,
    Link,
    Outcome,
    Task,
    admit,
    is_closed,
    last_developer,
    outcome,
    stored_text,
    with_closure,
)
from .._time import age_seconds
from .hidden import brief_of
from .lookups import (
    IssueReading,
    IsWriter,
    Lookup,
    NotKnown,
    ReadBlockers,
    ReadIssue,
    ReadLabelling,
    ReadRequest,
    ReadWording,
)
from .reading import Issue, Labelling, Wording, is_among

# With its hidden text. GitHub takes no more.
BODY_LETTERS_MAX = 65_536
BLOCKERS_NAMED_MAX = 5
# A forge counts in seconds, so a second change within one may not show. A verdict is kept once it has outlasted that.
SETTLED_SECONDS = 2
KEPT_SECONDS = 3600

R = IssueReason
# Only a change of the issue ends these.
_LASTING = frozenset({R.LABELLED_BY_OUTSIDER, R.CHANGED_SINCE_LABELLED, R.TASK_CLOSED})
# Gitea cannot tell an edit from a comment.
_CHANGED = "Its author is no writer, and it may have changed since it was labelled. Read it, and label it anew."
_TOO_LONG = f"It is longer than the {BRIEF_BYTES_MAX // 1024} KiB of a brief. Shorten it."


@frozen
class IssuePlan:
    """Answer `lookup` and ask again; or else save `task`, store `brief`, and remember `passed`.

    An issue that its merge has `left_open` is to be closed. The rest of the plan stands only if that fails.
    """

    task: Task
    news: IssueNews | Followed | None = None
    brief: str = ""
    passed: NotAdmitted | None = None
    lookup: Lookup[Any] | None = None
    left_open: bool = False


def issue_name(repository: str, number: int) -> str:
    return f"{repository}#{number}"


def to_judge(reading: IssueReading, open_tasks: Iterable[Task]) -> list[int]:
    """The numbers of the issues. Those with a task come first, since a job may have to stop; then the oldest."""
    ours = (task for task in open_tasks if task.repository == reading.repository and not is_closed(task))
    followed = {task.issue.number for task in ours if task.issue}
    return sorted(followed) + sorted(reading.listed.keys() - followed)


def judge_issue(
    task: Task,
    number: int,
    reading: IssueReading,
    passed: NotAdmitted | None,
    *,
    inputs: Inputs,
    revision: int,
    now: datetime,
) -> IssuePlan:
    """Call it on the task as it is when you save: a reading that is late or repeated does no harm.

    `passed` is the last verdict against the issue, and `inputs` are what a task is admitted with.
    """
    case = _Case(task, reading, passed, now)
    if task.issue and reading.at < task.issue.noted_at:
        return IssuePlan(task, passed=passed)
    is_followed = task.issue is not None and not is_closed(task)
    try:
        if is_followed:
            return case.follow()
        return case.consider(reading.listed[number], inputs, revision) if number in reading.listed else IssuePlan(task)
    except NotKnown as lack:
        if lack.problem is None:
            return IssuePlan(task, passed=passed, lookup=lack.lookup)
        problem = plain(lack.problem, ())
        plan = IssuePlan(task) if is_followed else case.pass_over(reading.listed[number], R.UNREADABLE, problem)
        return evolve(plan, news=IssueNews(task.name, None, problem=problem))


@frozen
class _Case:
    task: Task
    reading: IssueReading
    passed: NotAdmitted | None
    now: datetime

    def follow(self) -> IssuePlan:
        task, known = self.task, self.task.issue
        assert known is not None
        # A list may miss an issue that moves between its pages.
        issue = self.reading.listed.get(known.number) or self.reading.ask(ReadIssue(known.number))
        if words := _why_dropped(issue, known.label):
            return self._landed() or self._abandon(issue, known, words)
        if task.landing.from_outsider:
            return IssuePlan(task)
        if (brief := _brief(issue)) is None:
            return self.pass_over(issue, R.TOO_LONG, f"{_TOO_LONG} Its task keeps the text that it had.")
        if (text := stored_text(brief).sha256) == known.text:
            return IssuePlan(task)
        job = last_developer(task)
        edited = evolve(known, text=text, noted_at=self.now, outdated=job.id if job else None)
        return IssuePlan(evolve(task, brief=text, issue=edited), IssueNews(task.name, IssueChange.EDITED), brief)

    def consider(self, issue: Issue, inputs: Inputs, revision: int) -> IssuePlan:
        task, ask, passed = self.task, self.reading.ask, self.passed
        if task != Task(task.name) and not is_closed(task):
            return self.pass_over(issue, R.TASK_IN_THE_WAY, "An open task has its name, and was not made from it.")
        if passed and self._still_holds(passed, issue):
            return IssuePlan(task, passed=passed)
        if passed and passed.reason is R.BLOCKED and (blocked := self._blocked(issue)):
            return blocked
        labelling = ask(ReadLabelling(issue.number, self.reading.label))
        if is_closed(task) and not _is_anew(task, labelling):
            words = f"Its task is closed as {outcome(task)}. To admit it again, take the label off and put it back."
            return evolve(self.pass_over(issue, R.TASK_CLOSED, words), left_open=_is_left_open(task, issue))
        if not labelling.writer:
            words = f"{plain(labelling.by, ())} has labelled it, and is no writer. A writer must label it anew."
            return self.pass_over(issue, R.LABELLED_BY_OUTSIDER, words)
        text: Issue | Wording = issue
        if from_outsider := issue.author is None or not ask(IsWriter(issue.author)):
            # The list is older than the labelling that was read, and may have a text that its giver never saw.
            text = ask(ReadWording(issue.number))
            if text.since > labelling.at:
                return self.pass_over(issue, R.CHANGED_SINCE_LABELLED, _CHANGED)
        if (brief := _brief(text)) is None:
            return self.pass_over(issue, R.TOO_LONG, _TOO_LONG)
        if instead := self._blocked(issue) or self._landed():
            return instead
        admitted = admit(
            task,
            repository=self.reading.repository,
            now=self.now,
            inputs=inputs,
            revision=revision,
            again=is_closed(task),
        )
        if isinstance(admitted, Failure):
            return self.pass_over(issue, R.TASK_IN_THE_WAY, admitted.failure().message)
        link, new = _kept_link(task), admitted.unwrap()
        known = FromIssue(
            number=issue.number,
            url=issue.url,
            label=self.reading.label,
            labelling=labelling.id,
            text=stored_text(brief).sha256,
            noted_at=self.now,
            goes_on_from=self.reading.at if link else None,
        )
        # Work that goes on may have followed an outsider's text, and has answered what stands on its request.
        had = task.landing if link else Landing()
        landing = Landing(from_outsider=from_outsider or had.from_outsider, answered=had.answered)
        new = evolve(new, issue=known, brief=known.text, link=link, landing=landing)
        return IssuePlan(new, IssueNews(task.name, IssueChange.ADMITTED), brief)

    def pass_over(self, issue: Issue, reason: IssueReason, words: str) -> IssuePlan:
        last = self.passed if self.passed and (self.passed.reason, self.passed.detail) == (reason, words) else None
        passed = NotAdmitted(
            issue=self.task.name,
            url=issue.url,
            reason=reason,
            detail=words,
            updated_at=issue.updated_at,
            since=last.since if last and last.updated_at == issue.updated_at else self.now,
            checked_at=self.reading.at,
        )
        news = None if last else IssueNews(self.task.name, IssueChange.NOT_ADMITTED, detail=words)
        return IssuePlan(self.task, news, passed=passed)

    def _still_holds(self, passed: NotAdmitted, issue: Issue) -> bool:
        is_settled = age_seconds(passed.since, passed.checked_at) >= SETTLED_SECONDS
        is_recent = age_seconds(passed.checked_at, self.now) < KEPT_SECONDS
        return passed.reason in _LASTING and passed.updated_at == issue.updated_at and is_settled and is_recent

    def _blocked(self, issue: Issue) -> IssuePlan | None:
        if not (blockers := sorted(self.reading.ask(ReadBlockers(issue.number)))):
            return None
        more = f" and {len(blockers) - BLOCKERS_NAMED_MAX:,} more" if len(blockers) > BLOCKERS_NAMED_MAX else ""
        named = plain(", ".join(blockers[:BLOCKERS_NAMED_MAX]), ())
        return self.pass_over(issue, R.BLOCKED, f"It is blocked by {named}{more}.")

    def _landed(self) -> IssuePlan | None:
        """Its request is read after its issue, so a merge that has closed the issue is never missed."""
        if (watched := watch(self.task, self.now)) is None:
            return None
        finding = self.reading.ask(lookup := ReadRequest(watched))
        if finding.found is Found.UNREADABLE:
            raise NotKnown(lookup, f"Its pull request could not be read. {finding.problem}")
        if finding.found is not Found.MERGED:
            return None
        return IssuePlan(*follow_up(self.task, watched, finding, now=self.now))

    def _abandon(self, issue: Issue, known: FromIssue, words: str) -> IssuePlan:
        cause = ClosureCause.LABEL_REMOVED if issue.open else ClosureCause.ISSUE_CLOSED
        closed = with_closure(self.task, Outcome.ABANDONED, self.now, provisional=True, cause=cause)
        return IssuePlan(
            evolve(closed, issue=evolve(known, dropped_at=issue.updated_at, noted_at=self.now)),
            IssueNews(closed.name, IssueChange.ABANDONED, detail=words),
        )


def present_brief(issue: Issue, label: str) -> str | Unreadable:
    """The answer to the landing rule's `ReadBrief`. It is empty if the issue is too long."""
    words = _why_dropped(issue, label)
    return Unreadable(f"{words} A sync of the issues abandons its task.") if words else _brief(issue) or ""


def _why_dropped(issue: Issue, label: str) -> str | None:
    if not issue.open:
        return "Its issue is closed."
    return None if is_among(label, issue.labels) else "Its issue has lost its label."


def _brief(text: Issue | Wording) -> str | None:
    """None if it is too long."""
    if len(text.body) > BODY_LETTERS_MAX:
        return None
    brief = brief_of(text.title, text.body)
    return brief if len(brief.encode()) <= BRIEF_BYTES_MAX else None


def _is_anew(task: Task, labelling: Labelling) -> bool:
    """A sync may close a task long after the cause, so the forge's time of that counts where it is known."""
    known = task.issue
    closed_at = task.landing.merged_at or (known.dropped_at if known else None) or task.closures[-1].at
    return labelling.at >= closed_at.replace(microsecond=0) and not (known and known.labelling == labelling.id)


def _is_left_open(task: Task, issue: Issue) -> bool:
    """As by Gitea, when the call that merges is cut off. One that has changed since may have been reopened."""
    merged_at = task.landing.merged_at if task.issue and outcome(task) is Outcome.MERGED else None
    return merged_at is not None and issue.updated_at < merged_at


def _kept_link(task: Task) -> Link | None:
    """The branch finds its request if that is still open. A number would also find one that was closed."""
    if outcome(task) is not Outcome.ABANDONED or task.link is None:
        return None
    return Link(task.link.branch) if task.link.branch else task.link
