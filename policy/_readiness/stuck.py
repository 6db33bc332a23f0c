"""The reasons that need a person and are no check: they hold whether or not the task has a job to start."""

from functools import partial

from .._capacity import Snapshot, Standing
from .._sync import still_seen
from .._tasks import (
    Dispatch,
    LandingStatus,
    Outcome,
    Seen,
    StuckReason,
    Task,
    awaited,
    is_closed,
    is_from_old_brief,
    is_lost,
    is_overdue,
    is_silent,
    jobs_out,
    outcome,
    reachable,
    standing,
    why_nothing_to_land,
)
from .._time import age_seconds
from .checks import ESCALATED, awaits_publishing, publishing_problem, unfinished_dependencies
from .executor import SILENCE_SECONDS_MAX, ExecutorState
from .facts import Case, Facts, capacity_of
from .remedies import drop_dependencies, drop_jobs, finish_each, for_each, for_task
from .rows import Action, Remedy, Row, always

_DEAD = frozenset({ExecutorState.STOPPED, ExecutorState.PROCESS_LOST, ExecutorState.LEASE_FREE})


def jobs_at_work(case: Case) -> list[Dispatch]:
    """One that has reported has done its part, and nobody will record its end if its wrapper has died."""
    return [job for job in jobs_out(case.task) if not (job.report and is_lost(job, case.facts.free_leases))]


def has_job(case: Case) -> bool:
    """Whether it has one to start. Work that was only recorded is done elsewhere."""
    return case.role is not None and (bool(case.task.admissions) or case.task.name not in case.facts.snapshot)


def _awaited(case: Case) -> list[str]:
    """The unfinished dependencies, if they are in the way of a job."""
    is_due = case.task.inputs.after and has_job(case) and not jobs_at_work(case)
    return unfinished_dependencies(case) if is_due else []


def _overdue_jobs(case: Case) -> list[str]:
    return [job.id for job in jobs_at_work(case) if is_overdue(job, case.facts.now)]


def _silent_jobs(case: Case) -> list[str]:
    return [job.id for job in jobs_at_work(case) if is_silent(job, case.facts.now)]


def _lost_jobs(case: Case) -> list[str]:
    return [job.id for job in jobs_at_work(case) if is_lost(job, case.facts.free_leases)]


def _orphaned_jobs(case: Case) -> list[str]:
    """The jobs that a dead executor left unsettled. One that was reserved after its end is someone else's."""
    if case.probe is None or case.executor not in _DEAD:
        return []
    last = case.probe.record
    silence = 0 if last.stopped else SILENCE_SECONDS_MAX
    return [job.id for job in case.task.unsettled if not job.attended and age_seconds(last.beat_at, job.at) <= silence]


def _is_refused(case: Case) -> bool:
    return case.task.workspace is not None and case.task.workspace.refused and awaits_publishing(case)


def _is_outdated(case: Case) -> bool:
    """A reviewer that is due judges the work by the new brief first."""
    return is_from_old_brief(case.task) and not (is_closed(case.task) or has_job(case) or jobs_at_work(case))


def _is_missed(reason: StuckReason, case: Case) -> bool:
    """A branch counts as deleted only once no job may run, but one that nobody attends stays out for ever."""
    return why_nothing_to_land(case.task) == reason and (reason is S.BRANCH_DELETED or not jobs_at_work(case))


def _request(case: Case) -> Seen | None:
    """Its open request, if that is all that the task waits for."""
    seen = still_seen(case.task)
    return None if seen is None or has_job(case) or jobs_at_work(case) or awaits_publishing(case) else seen


def _request_row(reason: StuckReason | LandingStatus, first: Action, *others: Action, named: str | None = None) -> Row:
    """`named` is the field of `Seen` that has its subjects."""
    return Row(
        reason,
        when=lambda c: c.task.landing.seen and (seen := _request(c)) and seen.why_stuck(c.facts.now) == reason,
        subjects=lambda c: getattr(c.task.landing.seen, named) if named else (),
        detail=lambda c: seen.detail if (seen := c.task.landing.seen) else None,
        remedy=for_task(first),
        otherwise=lambda c, _: [Remedy(each, c.task.name) for each in others],
        needs_person=always,
    )


def turn_awaited(case: Case) -> list[str]:
    return [seen.waits_for] if (seen := _request(case)) and seen.waits_for else []


def _cyclic_dependencies(case: Case) -> list[str]:
    return [name for name in _awaited(case) if name in case.cycles] if case.task.name in case.cycles else []


def _abandoned_dependencies(case: Case) -> list[str]:
    return [name for name in _awaited(case) if outcome(case.facts.dependencies[name]) is Outcome.ABANDONED]


def _dependencies_without_room(case: Case) -> list[str]:
    """Those that could not start even if this task were the only one in flight."""
    task, facts = case.task, case.facts
    if task.name not in facts.snapshot or not _awaited(case):
        return []
    alone = Snapshot.of([(task.name, task.repository, standing(task) is Standing.INTEGRATION)])
    config = facts.in_force or facts.config
    return [
        each.name
        for each in unstarted_dependencies(task, facts)
        if (decision := capacity_of(each, facts, alone, config)) is not None and not decision
    ]


def _dependencies_in_lane(case: Case) -> list[str]:
    task, facts = case.task, case.facts
    if task.lane is None or task.name not in facts.snapshot or not _awaited(case):
        return []
    ahead = unstarted_dependencies(task, facts)
    return [each.name for each in ahead if (each.repository, each.lane) == (task.repository, task.lane)]


def unstarted_dependencies(task: Task, facts: Facts) -> list[Task]:
    """The open tasks that it comes after, however indirectly, and that are not in flight."""
    known = facts.dependencies
    ahead = reachable(task.name, lambda name: awaited(task if name == task.name else known.get(name, Task(name))))
    return [
        known[name] for name in ahead if name in known and name not in facts.snapshot and not is_closed(known[name])
    ]


S, L, A = StuckReason, LandingStatus, Action
_stuck = partial(Row, needs_person=always)

# The first that applies is the task's reason, ahead of any check.
# fmt: off
STUCK = (
    ESCALATED,
    _stuck(S.WORKER_LOST, subjects=_lost_jobs, remedy=drop_jobs),
    _stuck(S.WORKER_OVERDUE, subjects=_overdue_jobs, remedy=drop_jobs),
    _stuck(S.WORKER_SILENT, subjects=_silent_jobs, remedy=drop_jobs),
    _stuck(S.EXECUTOR_LOST, subjects=_orphaned_jobs, remedy=drop_jobs),
    _stuck(S.DEPENDENCY_CYCLE, subjects=_cyclic_dependencies, remedy=drop_dependencies),
    _stuck(S.DEPENDENCY_ABANDONED, subjects=_abandoned_dependencies,
           remedy=for_each(A.REOPEN), otherwise=drop_dependencies),
    _stuck(S.DEPENDENCY_NEEDS_SLOT, subjects=_dependencies_without_room, remedy=for_each(A.ALLOW)),
    _stuck(S.DEPENDENCY_NEEDS_LANE, subjects=_dependencies_in_lane, remedy=for_each(A.LEAVE_LANE)),
    _stuck(S.BRIEF_CHANGED, when=_is_outdated, remedy=for_task(A.RETRY), otherwise=for_task(A.GIVE_FEEDBACK)),
    _stuck(S.PUBLISH_REFUSED, when=_is_refused, detail=publishing_problem,
           remedy=for_task(A.RETRY), otherwise=for_task(A.GIVE_FEEDBACK)),
    _stuck(S.NOTHING_TO_LAND, when=partial(_is_missed, S.NOTHING_TO_LAND),
           remedy=for_task(A.OPEN_REQUEST),
           otherwise=lambda c, _: [Remedy(each, c.task.name) for each in (A.ABANDON, A.GIVE_FEEDBACK)]),
    _stuck(S.BRANCH_DELETED, when=partial(_is_missed, S.BRANCH_DELETED),
           remedy=for_task(A.PUSH_AGAIN),
           otherwise=lambda c, _: [Remedy(each, c.task.name) for each in (A.GIVE_FEEDBACK, A.CLOSE_MERGED, A.ABANDON)]),
    _request_row(L.CONFLICT, A.RESOLVE_CONFLICT, A.GIVE_FEEDBACK, named="conflicts"),
    _request_row(L.CHANGES_REQUESTED, A.ANSWER_REVIEW, A.GIVE_FEEDBACK),
    _request_row(L.CHECKS_FAILED, A.MEND_CHECKS, A.GIVE_FEEDBACK, named="failing"),
    _request_row(L.BASE_FAILING, A.MEND_BASE, A.MERGE_BY_HAND, A.WAIT_LONGER, named="failing"),
    _request_row(L.UNKNOWN, A.MEND_READING, A.MERGE_BY_HAND, A.WAIT_LONGER),
    _request_row(L.CHECKS_PENDING, A.FINISH_CHECKS, A.MERGE_BY_HAND, A.WAIT_LONGER),
    _request_row(S.BASE_MOVING, A.RETRY, A.MERGE_BY_HAND),
    _request_row(S.MERGE_REFUSED, A.RETRY, A.MERGE_BY_HAND),
)
# fmt: on
STUCK_REASONS = frozenset(row.reason for row in STUCK if row is not ESCALATED)

# It needs no person, and stops no start.
TURN = Row("awaiting_turn", subjects=turn_awaited, remedy=finish_each)
