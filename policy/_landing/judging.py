"""One request: what stands between it and its merge."""

import re
from datetime import datetime

from attrs import field, frozen

from .._config import LandingSettings, MergeWhen
from .._tasks import LandingStatus, Profile, Task, accepted_head, stored_text
from .._time import age_seconds
from .asking import Asking
from .checks import Checks, judge_checks
from .reading import Request
from .recording import same_work
from .reviews import Reviews, judge_reviews

NO_CI_SECONDS = 15 * 60

# Whoever changes these decides what "green" means, or who must review.
_GUARDED = re.compile(
    r"""
      \.(github|gitea|forgejo)/(workflows|actions)/.*
    | \.(ci|circleci|buildkite|woodpecker|gitlab/ci)/.*
    | (\.(gitlab-ci|woodpecker|drone|travis)|azure-pipelines)\.ya?ml
    | (.*/)?(CODEOWNERS|Jenkinsfile)
    """,
    re.DOTALL | re.VERBOSE,
)


@frozen(kw_only=True)
class Judged:
    """`conflicts` is None if there is none, and empty if only the forge has said that there is."""

    status: LandingStatus
    detail: str | None = None
    conflicts: tuple[str, ...] | None = None
    checks: Checks = field(factory=Checks)
    reviews: Reviews = field(factory=Reviews)
    is_whole: bool = False


def judge(
    task: Task, request: Request, settings: LandingSettings, asking: Asking, head_since: datetime, now: datetime
) -> Judged:
    if request.draft:
        return Judged(status=LandingStatus.DRAFT)
    if request.head is None:
        return Judged(status=LandingStatus.UNKNOWN, detail=request.problem)
    reviews = judge_reviews(request, settings.reviewers, set(task.landing.answered))
    checks = judge_checks(request.checks, settings.checks, asking)
    wants_git = request.conflict is not False or merges(task, request, settings)
    comparison = asking.comparison() if wants_git else None
    # Without a workspace the forge's word will do, since no round depends on git.
    takes_word = comparison is None and request.conflict is True and task.workspace is None
    conflicts = () if takes_word else (comparison and comparison.conflicts) or None
    lacks_git = wants_git and comparison is None and not takes_word
    is_whole = not (lacks_git or checks.unknown or request.reviews is None or request.comments is None)
    pending = _awaited_checks(request, settings, checks, age_seconds(head_since, now))
    awaited = _awaited_review(task, request, settings, reviews, comparison.changed if comparison else ())
    statuses = (
        (LandingStatus.CONFLICT, conflicts is not None),
        (LandingStatus.CHANGES_REQUESTED, reviews.ask_for_changes),
        (LandingStatus.CHECKS_FAILED, checks.own),
        (LandingStatus.BASE_FAILING, checks.inherited and settings.checks is not None),
        (LandingStatus.UNKNOWN, not is_whole),
        (LandingStatus.CHECKS_PENDING, pending),
        (LandingStatus.AWAITING_REVIEW, awaited),
    )
    status = next((status for status, applies in statuses if applies), LandingStatus.READY_TO_MERGE)
    details = {
        LandingStatus.UNKNOWN: asking.problem,
        LandingStatus.CHECKS_PENDING: pending,
        LandingStatus.AWAITING_REVIEW: awaited,
        LandingStatus.READY_TO_MERGE: why_left_to_people(task, request, settings),
    }
    is_due = status is LandingStatus.READY_TO_MERGE and merges(task, request, settings)
    doubt = _doubt_of_issue(task, asking) if is_due else None
    return Judged(
        status=LandingStatus.UNKNOWN if doubt else status,
        detail=doubt or details.get(status),
        conflicts=conflicts,
        checks=checks,
        reviews=reviews,
        is_whole=is_whole,
    )


def merges(task: Task, request: Request, settings: LandingSettings) -> bool:
    return why_left_to_people(task, request, settings) is None


def why_left_to_people(task: Task, request: Request, settings: LandingSettings) -> str | None:
    if settings.merge is MergeWhen.NEVER or settings.checks is None:
        return "A person merges it, since task_landing does not ask wipgate to."
    if task.inputs.profile in (Profile.FULL, Profile.BOUNDED):
        return f"A {task.inputs.profile} task has its own release, so wipgate does not merge it."
    return "It comes from a fork, so a person merges it." if request.fork else None


def _doubt_of_issue(task: Task, asking: Asking) -> str | None:
    """Whoever merges asks, since it may not be the one that follows the issues."""
    if task.issue is None:
        return None
    if (brief := asking.brief(task.issue)) is None:
        return asking.problem or "Its issue has not been read."
    if task.landing.from_outsider or stored_text(brief).sha256 == task.issue.text:
        return None
    return "Its issue was edited. A sync of the issues takes the new text, unless that is too long."


def _awaited_checks(request: Request, settings: LandingSettings, checks: Checks, head_seconds: float) -> str | None:
    """Which are still wanted, in a sentence. A name that is misspelt shows beside the right one."""
    if checks.missing:
        reported = ", ".join(sorted({each.name for each in request.checks or ()})) or "none"
        return f"These checks have not reported: {', '.join(checks.missing)}. These have: {reported}."
    if checks.pending:
        return f"These checks have no verdict yet: {', '.join(sorted(set(checks.pending)))}."
    may_have_ci = settings.checks is None and request.checks == () and request.number is not None
    return "No check has reported yet." if may_have_ci and head_seconds < NO_CI_SECONDS else None


def _awaited_review(
    task: Task, request: Request, settings: LandingSettings, reviews: Reviews, changed: tuple[str, ...]
) -> str | None:
    """Whose word is still wanted, in a sentence."""
    work = same_work(task, request.head or "")
    is_approved = any(each.head in work for each in reviews.approvals)
    # A bot may never come back to lift its objection, so a writer's approval outweighs it.
    if objection := next((each for each in reviews.objections if each.writer or not is_approved), None):
        return f"The changes that {objection.author} asked for were answered, but that review still stands."
    if settings.merge is not MergeWhen.GREEN and not reviews.approvals:
        return "No writer has approved it." if request.number else "Plain git has no approvals: merge it yourself."
    if not merges(task, request, settings):
        return None
    if task.inputs.profile is Profile.REVIEWED and accepted_head(task) not in work:
        return "Its reviewer has not passed this head. Merge it yourself, or retry the task with a new round."
    guarded = next(filter(_GUARDED.fullmatch, changed), None)
    needs = (
        (settings.merge is MergeWhen.APPROVED, "It has changed since it was approved."),
        (guarded, f"It changes {guarded}, so a writer must approve this head."),
        (task.landing.from_outsider, "Its issue is by someone who is no writer, so a writer must approve this head."),
    )
    return None if is_approved else next((why for applies, why in needs if applies), None)
