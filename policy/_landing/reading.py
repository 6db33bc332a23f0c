"""What is read from a forge and from git. Whatever could not be read is None, and never empty."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum, auto

from attrs import field, frozen

_MARKER = "<!-- wipgate:"


class CheckState(StrEnum):
    """How a check stands, worst first. One that was cancelled, went stale or needs a person has `no_verdict`."""

    FAILED = auto()
    RUNNING = auto()
    NO_VERDICT = auto()
    PASSED = auto()


@frozen
class CheckRun:
    """The latest run of one check on one commit.

    Attributes:
        name: As `task_landing.checks` names it.
        state: How it stands.
        log: What the forge needs to find its log, if it has one.
        summary: Its own few words, which stand in for a log.
    """

    name: str
    state: CheckState
    log: str | None = field(default=None, kw_only=True)
    summary: str = field(default="", kw_only=True)


class ReviewState(StrEnum):
    """A review's verdict. `commented` is none, and leaves its author's earlier one standing."""

    APPROVED = auto()
    CHANGES_REQUESTED = auto()
    DISMISSED = auto()
    COMMENTED = auto()


@frozen(kw_only=True)
class Review:
    """A review that was submitted.

    Attributes:
        id: Unique among the request's reviews.
        author: A login.
        writer: Whether the author may push to the repository.
        state: Its verdict.
        head: The commit that was reviewed.
        at: When it was submitted.
        body: Its text.
    """

    id: str
    author: str
    writer: bool
    state: ReviewState
    head: str | None
    at: datetime
    body: str = ""


@frozen(kw_only=True)
class Comment:
    """A comment in the conversation or, with a `path`, on a file.

    Attributes:
        id: Unique among the comments of its kind.
        author: A login.
        writer: Whether the author may push to the repository.
        at: When it was made.
        body: Its text.
        path: The file.
        line: The line in that file.
        review: The id of the review that it is part of.
        resolved: Whether its thread is known to be resolved.
    """

    id: str
    author: str
    writer: bool
    at: datetime
    body: str
    path: str | None = None
    line: int | None = None
    review: str | None = None
    resolved: bool = False


@frozen(kw_only=True)
class Request:
    """An open pull request or, on plain git, a branch. `Request(number=7, problem="...")` is one that was unreadable.

    Attributes:
        number: None on plain git.
        url: Its page.
        head: Its newest commit.
        base: The branch that it is meant for.
        draft: Whether it is a draft.
        fork: Whether it comes from another repository.
        conflict: The forge's word. With None, git is asked.
        checks: Those of the head.
        reviews: Everyone's.
        comments: Everyone's.
        problem: Why something could not be read.
    """

    number: int | None
    url: str | None = None
    head: str | None = None
    base: str | None = None
    draft: bool = False
    fork: bool = False
    conflict: bool | None = None
    checks: tuple[CheckRun, ...] | None = None
    reviews: tuple[Review, ...] | None = None
    comments: tuple[Comment, ...] | None = None
    problem: str | None = None


@frozen(kw_only=True)
class Comparison:
    """What git says of a head and its base.

    Attributes:
        base_head: The base's newest commit.
        merge_base: The newest commit of the base that the head contains.
        conflicts: The files in which a merge of the two conflicts.
        changed: The files that the head changes since `merge_base`; a renamed one by both names.
    """

    base_head: str
    merge_base: str
    conflicts: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()

    @property
    def is_behind(self) -> bool:
        """Whether the head lacks the base's newest commit."""
        return self.merge_base != self.base_head


@frozen
class Compare:
    """A question for git, about a commit and the branch `base`. Its answer is a `Comparison`."""

    head: str
    base: str


@frozen
class ReadChecks:
    """A question for the forge, about a commit of the base. Its answer is a tuple of `CheckRun`."""

    commit: str


@frozen
class ReadLog:
    """A question for the forge, about a check that has a `log`. Its answer is the text."""

    check: CheckRun


@frozen
class ReadBrief:
    """A question for the forge, about the issue of a task that is about to be merged.

    Its answer is the brief that the issue gives now. One that is closed, or has lost its `label`, is `Unreadable`.
    """

    number: int
    label: str


@frozen
class Unreadable:
    """The answer to a question that could not be answered, with why."""

    problem: str


Question = Compare | ReadChecks | ReadLog | ReadBrief
Answer = Comparison | tuple[CheckRun, ...] | str | Unreadable


@frozen
class Reading:
    """What was read of one repository.

    Attributes:
        at: When the reading began. What a task has met since then outdates it.
        requests: The open requests, by the names of their tasks.
        answers: To the questions that `decide` has asked so far; at first none.
    """

    at: datetime
    requests: Mapping[str, Request] = field(hash=False)
    answers: Mapping[Question, Answer] = field(hash=False)


def marker(key: str) -> str:
    """The line by which wipgate knows a comment as its own, and posts it only once. A forge does not show it."""
    return f"{_MARKER} {key} -->"


def is_own(body: str) -> bool:
    """A reply that quotes one of wipgate's comments is not."""
    return any(line.startswith(_MARKER) for line in body.splitlines())
