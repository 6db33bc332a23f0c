"""The events of a change, read from the record before it and after it. So no change can be without its event."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import zip_longest
from operator import attrgetter
from typing import Any, NamedTuple

from .._config import Config, differences
from .._readiness import Breaker, Reading, Reason
from .._tasks import (
    REVIEW_LABEL,
    Allowance,
    Attendance,
    Delivery,
    Dispatch,
    Hold,
    JobOutcome,
    Landing,
    Link,
    Move,
    Phase,
    RoundCause,
    Seen,
    StuckReason,
    Task,
    has_nothing_to_land,
    holding,
    is_closed,
    is_from_old_brief,
    is_too_late,
    why_nothing_to_land,
)
from .._time import since_epoch
from .._update import Update
from .._wire import to_wire
from .event import Event, EventKind

K = EventKind

# What has no event of its own. The second sort is told only where nothing else happened.
_SETTINGS = {name: attrgetter(name) for name in ("link", "priority", "lane", "brief")}
_SIDE_EFFECTS: dict[str, Callable[[Task], object]] = {
    **{name: attrgetter(name) for name in ("repository", "plan", "setbacks", "workspace")},
    "obstacle": lambda task: why_nothing_to_land(task) or task.obstacle,
    "sightings": attrgetter("landing.sightings"),
    "branch_head": attrgetter("landing.head"),
}


class News(NamedTuple):
    """An event before the log has numbered it. `at` is the time in the record, where that has one."""

    kind: EventKind
    detail: dict[str, Any]
    at: datetime | None = None
    dispatch: str | None = None
    task: str | None = None
    repository: str | None = None

    def event(self, at: datetime, actor: str | None) -> Event:
        about = {"task": self.task, "repository": self.repository, "dispatch": self.dispatch}
        return Event(seq=0, at=at, kind=self.kind, actor=actor, detail=to_wire(self.detail), **about)


def news_of(update: Update[object], now: datetime) -> list[News]:
    match update:
        case Update(_, Task() | None as before, Task() as after):
            return _of_task(before or Task(after.name), after, now)
        case Update(number, Config() | None as before, Config() as after):
            return [News(K.CONFIGURED, {"revision": int(number), "changes": differences(before, after)})]
        case Update(_, _, Reading() as reading):
            return [News(K.QUOTA, _fields(reading, but="at schema_version"))]
        case Update(task, _, Allowance() as granted):
            return [News(K.ALLOWED, _fields(granted, but="task"), task=task)]
        case Update(task, Allowance() as granted, None):
            return [News(K.REVOKED, _fields(granted, but="task"), task=task)]
        case Update(kind, Breaker() | None as before, Breaker() | None as after):
            return _of_breaker(kind, before, after)
        case Update(_, Hold() | None as before, Hold() | None as after):
            return list(_of_holds([before] if before else [], [after] if after else [], now))
    raise TypeError(f"There is no event for {update!r}.")


def rebuilt_events(task: Task) -> list[Event]:
    """What a record says of its own past. Whatever it gives no time for is left out, and so is the actor."""
    found = [
        news._replace(task=task.name, repository=life.repository)
        for number, life in enumerate(task.lives)
        for news in (*([_afresh(life)] if number else []), *_of_life(Task(task.name), life))
    ]
    found += [_held(hold)._replace(task=task.name, repository=task.repository) for hold in task.holds]
    events = [news.event(news.at, None) for news in found if news.at]
    return sorted(events, key=lambda event: since_epoch(event.at))


def _of_task(before: Task, after: Task, now: datetime) -> list[News]:
    reopened = len(after.earlier) > len(before.earlier)
    found = [_afresh(after)] if reopened else []
    found += _of_life(Task(after.name) if reopened else before, after)
    for old, new in zip(before.earlier, after.earlier, strict=False):
        if old is not new:
            found += (news for jobs in zip(old.dispatches, new.dispatches, strict=True) for news in _of_spending(*jobs))
            found += _of_workspace(old, new)
    if not reopened:
        found += _of_workspace(before, after)
    if before.holds != after.holds:
        found += _of_holds(before.holds, after.holds, now)
    if after.obstacle and after.obstacle != before.obstacle:
        found.append(News(K.OBSTRUCTED, {"reason": after.obstacle}))
    if has_nothing_to_land(after) and after.landing.missed_at != before.landing.missed_at:
        found.append(News(K.OBSTRUCTED, {"reason": why_nothing_to_land(after)}))
    settings = _SETTINGS if found else _SETTINGS | _SIDE_EFFECTS
    if changed := {name: of(after) for name, of in settings.items() if of(after) != of(before)}:
        found.append(News(K.UPDATED, changed))
    return [News(*news[:4], after.name, after.repository) for news in found]


def _of_life(before: Task, after: Task) -> Iterator[News]:
    if after.registered_at and not before.registered_at:
        yield News(K.REGISTERED, {}, after.registered_at)
    for admission in after.admissions[len(before.admissions) :]:
        yield News(K.ADMITTED, _fields(admission), admission.at)
    for was, job in zip_longest(before.dispatches, after.dispatches):
        if job is not was:
            yield from _of_job(was, job)
    for work in after.work[len(before.work) :]:
        yield News(K.RECORDED, _fields(work), work.at)
    if after.landing.review_since and not before.landing.review_since:
        yield News(K.RECORDED, {"role": REVIEW_LABEL, "fix_round": 0}, after.landing.review_since)
    if after.landing is not before.landing:
        yield from _of_landing(before.landing, after.landing)
    if _is_merge_retried(before, after) or _is_old_work_accepted(before, after):
        yield News(K.RETRIED, {"phase": after.stage, "round": after.round})
    if after.enrollments is not before.enrollments:
        yield from _of_enrollments(before, after)
    yield from (News(K.EVIDENCE, _fields(each)) for each in after.evidence if each not in before.evidence)
    yield from (News(K.READBACK, _fields(each)) for each in after.readbacks[len(before.readbacks) :])
    for number in range(len(before.moves), len(after.moves)):
        yield from _of_move(after.moves[number - 1] if number else None, after.moves[number])
    for closure in (closures := after.closures[len(before.closures) :]):
        corrects = is_closed(before) and before.closures[-1].outcome is not closure.outcome
        late = [job.id for job in after.dispatches if is_too_late(after, job)] if closure is after.closures[-1] else []
        notes = {key: value for key, value in (("corrected", corrects), ("did_not_land", late)) if value}
        yield News(K.CLOSED, _fields(closure) | notes, closure.at)
    if after.closures and is_closed(before) and (withdrawn := after.closures[-1].withdrawn_at):
        yield News(K.REOPENED, {"afresh": False, "corrected": True}, withdrawn)
    elif after.closures and (closures or is_closed(before)) and not is_closed(after):
        # A developer's work that is later than the closure has undone it.
        at = max([work.at for work in after.work] + [job.at for job in after.dispatches])
        yield News(K.REOPENED, {"afresh": False}, at)


def _of_workspace(before: Task, after: Task) -> Iterator[News]:
    if (was := before.workspace) is None or (now := after.workspace) is None or was is now:
        return
    link = after.link or Link()
    if was.unpublished and not now.unpublished and now.accepted:
        yield News(K.PUSHED, {"branch": link.branch, "head": now.published})
    if now.requested and not was.requested:
        yield News(K.REQUESTED, {"base": now.base, "pull_request": link.pull_request})
    if now.problem and (now.refused != was.refused or not was.problem):
        reason = StuckReason.PUBLISH_REFUSED if now.refused else Reason.PUBLISH_PENDING
        yield News(K.OBSTRUCTED, {"reason": reason, "problem": now.problem})
    if was.refused and not now.refused and now.accepted and before.moves == after.moves and not is_closed(after):
        yield News(K.RETRIED, {"phase": after.stage, "round": after.round})
    yield from (News(K.WORK_KEPT, _fields(each)) for each in now.kept[len(was.kept) :])
    if was.path and not now.path:
        yield News(K.WORKSPACE_REMOVED, {"host": was.host, "path": was.path})


def _of_landing(was: Landing, now: Landing) -> Iterator[News]:
    """A reading that finds all as it was is no news. A repair is told by its move."""
    if now.seen and _gist(now.seen) != (was.seen and _gist(was.seen)):
        yield News(K.LANDING, _gist(now.seen))
    if now.seen and now.seen.stuck and now.seen.stuck != (was.seen and was.seen.stuck):
        yield News(K.OBSTRUCTED, {"reason": now.seen.stuck})
    for each in now.base_merges:
        if all(each.new != known.new for known in was.base_merges):
            yield News(K.BASE_MERGED, {"old_head": each.old, "head": each.new})
    if now.refusal and now.refusal.words != (was.refusal and was.refusal.words):
        yield News(K.MERGE_REFUSED, {"head": now.refusal.head, "problem": now.refusal.words})
    if was.report_due is not None and now.report_due is None:
        yield News(K.REPORT_POSTED, {"round": was.report_due})


def _is_merge_retried(before: Task, after: Task) -> bool:
    """Only `retry` ends a stuck reason with no new reading. If it has moved the task too, that move tells."""
    was, now = before.landing.seen, after.landing.seen
    is_freed = was and now and was.read_at == now.read_at and ((was.stuck and not now.stuck) or was.since != now.since)
    return bool(is_freed) and before.moves == after.moves


def _is_old_work_accepted(before: Task, after: Task) -> bool:
    return is_from_old_brief(before) and not is_from_old_brief(after) and before.moves == after.moves


def _gist(seen: Seen) -> dict[str, Any]:
    more = {"failing_checks": seen.failing, "conflicts": seen.conflicts, "waits_for": seen.waits_for}
    always = {"status": seen.status, "pull_request": seen.pull_request, "head": seen.head}
    return always | {key: value for key, value in more.items() if value}


def _afresh(life: Task) -> News:
    return News(K.REOPENED, {"afresh": True}, life.admissions[0].at)


def _of_job(was: Dispatch | None, job: Dispatch) -> Iterator[News]:
    """A job's status has no time of its own: all its work is dated by its reservation."""
    if was is None:
        detail = {"role": job.role, "fix_round": job.fix_round, "worker_kind": job.kind, "worker": job.worker}
        yield News(K.RESERVED, detail, job.at, job.id)
    if job.status is not (was.status if was else Delivery.RESERVED):
        kind = K.LAUNCHED if job.status is Delivery.SENDING else K.SETTLED
        yield News(kind, {"status": job.status, "worker": job.worker}, job.at, job.id)
    if job.attendance:
        yield from _of_requests(was.attendance if was else None, job.attendance, job.id)
    yield from _of_spending(was, job)
    verdict = {"verdict": job.report.verdict} if job.report else {}
    if job.end and not (was and was.end):
        yield News(K.JOB_ENDED, {"role": job.role, **_fields(job.end), **verdict}, job.end.at, job.id)
    elif job.report and not (was and was.report) and job.attendance:
        yield News(K.REPORTED, verdict, job.report.at, job.id)
    elif job.report and not (was and was.report):
        yield News(K.JOB_ENDED, {"role": job.role, "outcome": JobOutcome.SUCCEEDED, **verdict}, job.report.at, job.id)
    elif job.lost_at and not (was and was.lost_at):
        yield News(K.JOB_ENDED, {"role": job.role, "outcome": JobOutcome.LOST}, job.lost_at, job.id)


def _of_spending(was: Dispatch | None, job: Dispatch) -> Iterator[News]:
    """What a job has streamed was saved with no event, and is told at its end."""
    is_untold = was is not None and was.attended and was.attended.streamed and not job.attended
    before = (was.cost, was.tokens, was.partial) if was else (None, None, False)
    if is_untold or (job.cost, job.tokens, job.partial) != before:
        detail = {"cost": job.cost, "tokens": job.tokens}
        yield News(K.SPENT, detail | {"partial": True} if job.partial else detail, dispatch=job.id)


def _of_requests(was: Attendance | None, now: Attendance, dispatch: str) -> Iterator[News]:
    if now.cancelling and not (was and was.cancelling):
        yield News(K.CANCELLED, {}, dispatch=dispatch)
    if now.handed_in and now.handed_in != (was.handed_in if was else None):
        yield News(K.REPORTED, {"verdict": now.handed_in.verdict}, now.handed_in.at, dispatch)


def _of_breaker(kind: str, before: Breaker | None, after: Breaker | None) -> list[News]:
    """The failures that lead up to it, and its trials, are told by their own jobs."""
    was, now = (each.paused_at if each else None for each in (before, after))
    if after is not None and now is not None and now != was:
        return [News(K.BREAKER_OPENED, {"worker_kind": kind, "failed_trials": after.failed_trials})]
    return [News(K.BREAKER_CLOSED, {"worker_kind": kind})] if was is not None and now is None else []


def _of_enrollments(before: Task, after: Task) -> Iterator[News]:
    had = {each.id: each for each in before.enrollments}
    for each in after.enrollments:
        if each.id not in had:
            yield News(K.ENROLLED, {"enrollment": each.id}, each.at, each.dispatch)
        if each.resolved_at and each != had.get(each.id):
            yield News(K.RESOLVED, {"enrollment": each.id}, each.resolved_at, each.dispatch)


def _of_move(last: Move | None, move: Move) -> Iterator[News]:
    phase, fix_round, code = (last.phase, last.round, last.code) if last else (Phase.IMPLEMENT, 0, None)
    stays = (move.phase, move.round, move.code) == (phase, fix_round, code)
    if stays and not move.feedback:
        return
    by_request = stays or phase is Phase.EXCEPTION or move.cause is RoundCause.RETRY
    kind = K.ESCALATED if move.phase is Phase.EXCEPTION else K.RETRIED if by_request else K.MOVED
    yield News(kind, _fields(move, but="at generation"), move.at)


def _of_holds(before: Sequence[Hold], after: Sequence[Hold], now: datetime) -> Iterable[News]:
    """One that has ended by itself goes without a word, and one that is replaced needs no second."""
    names = {hold.name for hold in after}
    lifted = [_held(hold)._replace(kind=K.RESUMED) for hold in holding(before, now) if hold.name not in names]
    return lifted + [_held(hold) for hold in after if hold not in before]


def _held(hold: Hold) -> News:
    detail = {"reason": hold.reason, "name": hold.name, "until": hold.until}
    return News(K.HELD, detail, hold.at, repository=hold.repository)


def _fields(value: object, but: str = "at") -> dict[str, Any]:
    return {key: each for key, each in to_wire(value).items() if key not in but.split()}
