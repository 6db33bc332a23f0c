"""One task with its request: what is remembered of the reading, and which causes a round would answer."""

from datetime import datetime

from attrs import frozen

from .._config import LandingSettings, RepairKind
from .._sync import is_unfinished, plain
from .._tasks import LandingStatus, Phase, RoundCause, Seen, Task, jobs_out, standing
from .._time import age_seconds, since_epoch
from .asking import Asking
from .checks import by_name
from .judging import Judged, judge
from .reading import CheckRun, CheckState, Reading, Request
from .recording import WORDS_LETTERS_MAX, knowing
from .reviews import judge_reviews

FORGE_LAG_SECONDS = 15 * 60
NAMES_MAX = 100


@frozen(kw_only=True)
class Case:
    """`task` has what was seen. `causes` are the unanswered ones that may be repaired, each with its keys."""

    task: Task
    seen: Seen
    request: Request
    judged: Judged
    asking: Asking
    causes: dict[RoundCause, list[str]]
    is_landing: bool

    @property
    def head(self) -> str:
        return self.request.head or ""

    @property
    def is_behind(self) -> bool:
        git = self.asking.comparison()
        return git is None or git.is_behind


def case_of(task: Task, reading: Reading, section: LandingSettings | None, now: datetime) -> Case | None:
    """None if its request was not read, or if something newer is known."""
    if (request := reading.requests.get(task.name)) is None or _is_outdated(task, request, reading.at, now):
        return None
    settings, asking, last = section or LandingSettings(), Asking(request, reading.answers), task.landing.seen
    task = _with_retry_as_answer(task, request, settings)
    # An outage says nothing of the head, and so restarts no clock.
    same = last if last and request.head in (None, last.head) else None
    head_since = same.head_since if same else now
    judged = judge(task, request, settings, asking, head_since, now)
    status = judged.status
    seen = Seen(
        status=status,
        pull_request=request.number,
        url=request.url or (same.url if same else None),
        head=same.head if same else request.head,
        read_at=reading.at,
        since=same.since if same and (same.status is status or (same.status.is_wait and status.is_wait)) else now,
        head_since=head_since,
        failing=tuple(plain(each, ()) for each in judged.checks.failing[:NAMES_MAX]),
        checks=_check_states(request),
        reviews=_review_states(request, judged),
        conflicts=tuple(plain(each, ()) for each in (judged.conflicts or ())[:NAMES_MAX]),
        detail=judged.detail and plain(judged.detail, ())[:WORDS_LETTERS_MAX],
        only_shown=section is None and task.workspace is None,
    )
    causes = _causes(task, request, judged, repairs(task, settings))
    # Nor may a check that flaps, or an outage, put a round off for ever.
    waited = task.landing.causes_since if same and (causes or status.is_wait) else None
    noted = knowing(task, seen=seen, causes_since=waited or (now if causes else None))
    return Case(
        task=noted,
        seen=seen,
        request=request,
        judged=judged,
        asking=asking,
        causes=causes,
        is_landing=is_landing(task, now),
    )


def _check_states(request: Request) -> dict[str, str] | None:
    """Of very many, the worst are kept."""
    if request.checks is None:
        return None
    ranked = sorted(by_name(request.checks).values(), key=lambda each: (list(CheckState).index(each.state), each.name))
    return {plain(each.name, ()): str(each.state) for each in ranked[:NAMES_MAX]}


def _review_states(request: Request, judged: Judged) -> dict[str, str] | None:
    if request.reviews is None or request.head is None or request.draft:
        return None
    counted = (*judged.reviews.objections, *judged.reviews.approvals)
    return {plain(each.author, ()): str(each.state) for each in counted[:NAMES_MAX]}


def is_landing(task: Task, now: datetime) -> bool:
    """Whether it has started, no job is due or running, nothing is unpublished, and no merge has been read back."""
    is_busy = is_unfinished(task, now) or jobs_out(task)
    return bool(standing(task)) and not is_busy and task.stage not in (Phase.PUBLISH, Phase.CLEANUP)


def repairs(task: Task, settings: LandingSettings) -> tuple[RepairKind, ...]:
    """A script with no workspace may start from nothing, and so is asked to repair only if that is written out."""
    if settings.repair is not None:
        return settings.repair
    return tuple(RepairKind) if task.workspace else ()


def _with_retry_as_answer(task: Task, request: Request, settings: LandingSettings) -> Task:
    """A person who sends back a task that is stuck on a review answers what had been read of it, and no more."""
    seen, answered = task.landing.seen, task.landing.answered
    if seen is None or seen.stuck != LandingStatus.CHANGES_REQUESTED:
        return task
    read_at, retries = since_epoch(seen.read_at), (each for each in task.moves if each.cause is RoundCause.RETRY)
    if not any(each.feedback and since_epoch(each.at) >= read_at for each in retries):
        return task
    remarks = judge_reviews(request, settings.reviewers, answered).remarks
    return knowing(task, answered=(*answered, *(each.key for each in remarks if since_epoch(each.said.at) <= read_at)))


def _causes(task: Task, request: Request, judged: Judged, kinds: tuple[RepairKind, ...]) -> dict[RoundCause, list[str]]:
    """A conflict or a failure is the same for as long as the head is, however the base moves or a check flaps."""
    answered, reviews = set(task.landing.answered), judged.reviews
    found = (
        (RepairKind.CONFLICT, RoundCause.CONFLICT, [f"conflict {request.head}"] * (judged.conflicts is not None)),
        (RepairKind.REVIEW, RoundCause.CHANGES_REQUESTED, [each.key for each in reviews.remarks if each.asks]),
        (RepairKind.CHECKS, RoundCause.CHECKS_FAILED, [check_key(request, each) for each in judged.checks.own]),
    )
    unanswered = {cause: [key for key in keys if key not in answered] for kind, cause, keys in found if kind in kinds}
    return {cause: keys for cause, keys in unanswered.items() if keys}


def check_key(request: Request, check: CheckRun) -> str:
    return f"check {request.head} {plain(check.name, ())}"


def _is_outdated(task: Task, request: Request, read_at: datetime, now: datetime) -> bool:
    """Whether another reading or a job's end came after this began, or the forge does not show the last push yet."""
    seen, repaired = task.landing.seen, task.landing.repaired
    ends = [each.at for job in task.dispatches[-1:] for each in (job.report, job.end) if each]
    times = [*ends, seen.read_at] if seen else ends
    # A time after `now` is from a clock that has stepped back, and would stop all landing until it comes again.
    if any(since_epoch(read_at) < since_epoch(at) <= since_epoch(now) for at in times):
        return True
    published = task.workspace and task.workspace.published
    is_left = repaired and request.head == repaired.head and published not in (repaired.published, repaired.head)
    return bool(is_left and ends and age_seconds(max(ends), read_at) < FORGE_LAG_SECONDS)
