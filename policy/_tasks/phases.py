"""The phases and rounds of a task: who works in each, and what moves it on."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum

from attrs import evolve

from .._config import MAX_ROUNDS
from .dispatch import Dispatch, Verdict
from .inputs import BoundFile, Profile
from .summary import is_closed, revived_at
from .task import Move, Outcome, Phase, RoundCause, Task, next_time, with_closure

CORRECTION_LIMIT = "correction_limit"
WORKER_BLOCKED = "worker_blocked"


class PhaseEnd(StrEnum):
    PASSED = "passed"
    BLOCKED = "blocked"
    READ_BACK = "read_back"


TRANSITIONS: Mapping[tuple[Phase, PhaseEnd], Phase] = {
    (Phase.IMPLEMENT, PhaseEnd.PASSED): Phase.VERIFY,
    (Phase.IMPLEMENT, PhaseEnd.BLOCKED): Phase.IMPLEMENT,
    (Phase.VERIFY, PhaseEnd.PASSED): Phase.RELEASE,
    (Phase.VERIFY, PhaseEnd.BLOCKED): Phase.IMPLEMENT,
    (Phase.RELEASE, PhaseEnd.PASSED): Phase.MERGE,
    (Phase.RELEASE, PhaseEnd.BLOCKED): Phase.IMPLEMENT,
    (Phase.MERGE, PhaseEnd.READ_BACK): Phase.PUBLISH,
    (Phase.PUBLISH, PhaseEnd.READ_BACK): Phase.CLEANUP,
    (Phase.CLEANUP, PhaseEnd.READ_BACK): Phase.COMPLETE,
}

# The phases that have workers, in order.
ROLES: Mapping[Profile | None, Mapping[Phase, tuple[str, ...]]] = {
    None: {Phase.IMPLEMENT: ("developer",)},
    Profile.REVIEWED: {Phase.IMPLEMENT: ("developer",), Phase.VERIFY: ("reviewer",)},
    Profile.BOUNDED: {Phase.IMPLEMENT: ("developer",), Phase.VERIFY: ("reviewer",), Phase.RELEASE: ("release",)},
    Profile.FULL: {Phase.IMPLEMENT: ("developer",), Phase.VERIFY: ("reviewer", "tester"), Phase.RELEASE: ("release",)},
}


def phase_roles(task: Task) -> tuple[str, ...]:
    """A correction by `sync` creates no job."""
    return () if revived_at(task) else ROLES[task.inputs.profile].get(task.stage, ())


def open_roles(task: Task, *, by_name: bool = False) -> list[str]:
    """The roles of its phase that have no job, in order. Recorded work is done again only if asked for `by_name`."""
    roles = [role for role in phase_roles(task) if not task.job(role, task.round)]
    if task.work and not by_name:
        roles = [role for role in roles if not _is_recorded(task, role)]
    return [] if roles and is_closed(task) else roles


def _is_recorded(task: Task, role: str) -> bool:
    """A later job of the role, or a later move such as a retry, asks for the work anew."""
    asked = [job.at for job in task.dispatches if job.role == role] + [each.at for each in task.moves[-1:]]
    return any(work.role == role and all(at < work.at for at in asked) for work in task.work)


def earlier_roles(task: Task) -> list[str]:
    earlier: list[str] = []
    for phase, roles in ROLES[task.inputs.profile].items():
        if phase is task.stage:
            break
        earlier += roles
    return earlier


def accepted_head(task: Task) -> str | None:
    job = task.job("developer", task.round)
    return job.report.head if job and job.report else None


def last_developer(task: Task) -> Dispatch | None:
    return next((job for job in reversed(task.dispatches) if job.role == "developer" and not job.is_dropped), None)


def is_from_old_brief(task: Task) -> bool:
    """Whether its issue was edited after the job began whose work it offers, and no person has accepted that."""
    if task.issue is None or task.issue.outdated is None or (job := task.job("developer", task.round)) is None:
        return False
    return job.id == task.issue.outdated and job.report is not None and job.report.verdict is Verdict.PASS


def prerequisites(task: Task) -> list[BoundFile]:
    """The reports that the next worker builds on. Older rounds' files may be gone or overwritten."""
    correcting = task.stage is Phase.IMPLEMENT
    return [evidence.file for evidence in task.evidence] + [
        job.report.file
        for job in task.dispatches
        if job.report and job.report.file.path
        if (job.fix_round == task.round or (correcting and _blocks(job, task.round - 1)))
    ]


def advance(task: Task, now: datetime, max_rounds: int = MAX_ROUNDS) -> Task:
    """Move on for as long as the reports of the phase decide it."""
    while task.inputs.profile is not None and (event := _decided(task)) and not is_closed(task):
        if awaits_landing(task):
            break
        if event is PhaseEnd.BLOCKED and _developer_asks(task):
            return move(task, Phase.EXCEPTION, now, code=WORKER_BLOCKED)
        if event is PhaseEnd.BLOCKED and not has_round_left(task, max_rounds):
            return at_round_limit(task, now)
        task = follow(task, event, now)
    return task


def has_round_left(task: Task, max_rounds: int) -> bool:
    """Reviews and repairs share the limit. A person who ends the escalation for it grants one round more."""
    was_stopped = any((each.code, each.round) == (CORRECTION_LIMIT, task.round) for each in task.moves)
    return task.round < max_rounds or (was_stopped and task.stage is not Phase.EXCEPTION)


def at_round_limit(task: Task, now: datetime) -> Task:
    return move(task, Phase.EXCEPTION, now, code=CORRECTION_LIMIT)


def awaits_landing(task: Task) -> bool:
    """With no release job, a task stays in its last phase once that has passed, until something closes it."""
    phases = ROLES[task.inputs.profile]
    return Phase.RELEASE not in phases and task.stage is list(phases)[-1] and _decided(task) is PhaseEnd.PASSED


def _developer_asks(task: Task) -> bool:
    """The queue would hand a developer's question back to a developer. A foreman can answer it between the rounds."""
    job = task.job("developer", task.round)
    return bool(job and job.attendance and job.attendance.queued and _blocks(job, task.round))


def follow(task: Task, event: PhaseEnd, now: datetime) -> Task:
    phase = TRANSITIONS[task.stage, event]
    if phase is Phase.COMPLETE:
        return with_closure(task, Outcome.MERGED, now)
    return begin_round(task, RoundCause.BLOCKING_REPORT, now) if event is PhaseEnd.BLOCKED else move(task, phase, now)


def begin_round(task: Task, cause: RoundCause, now: datetime, *, feedback: str | None = None) -> Task:
    """Every round but the first begins here. Its jobs are new, and have all their attempts."""
    # With no profile, a caller may have named later rounds for its jobs.
    number = 1 + max([task.round, *(job.fix_round for job in task.dispatches)])
    first = Move(Phase.IMPLEMENT, number, task.generation or 0, next_time(task, now), cause=cause, feedback=feedback)
    return _entered(evolve(task, setbacks=()), first)


def move(task: Task, phase: Phase, now: datetime, *, code: str | None = None) -> Task:
    return _entered(task, Move(phase, task.round, task.generation or 0, next_time(task, now), code))


def _entered(task: Task, entry: Move) -> Task:
    plan = tuple(each for each in task.plan if each.fix_round >= entry.round)
    return evolve(task, moves=(*task.moves, entry), plan=plan, obstacle=None, last_at=entry.at)


def unended_jobs(task: Task) -> list[Dispatch]:
    return [job for job in task.dispatches if job.fix_round == task.round and not job.is_dropped and not job.report]


def jobs_out(task: Task) -> list[Dispatch]:
    """Closing a task ends the jobs that it was sent, unless a worker is still enrolled for one."""
    # With a profile, a command that has exited may have only sent its job on: the phase awaits the report.
    unreported = unended_jobs(task) if task.inputs.profile else ()
    out = [job for job in task.dispatches if job.is_out or job in unreported]
    if not out or not ((revived := revived_at(task)) or is_closed(task)):
        return out
    enrolled = {enrollment.dispatch for enrollment in task.active_enrollments}
    later = {job.id for job in out if revived and job.at > revived}
    return [job for job in out if not job.is_settled or job.runs_from_queue or job.id in enrolled | later]


def is_blocked(task: Task) -> bool:
    return _decided(task) is PhaseEnd.BLOCKED


def _blocks(job: Dispatch, fix_round: int) -> bool:
    blocking = job.report is not None and job.report.verdict is Verdict.BLOCKING
    return blocking and job.fix_round == fix_round and not job.is_dropped


def _decided(task: Task) -> PhaseEnd | None:
    """Every job of the round has its say, also one that a change of profile has made needless."""
    if not (roles := phase_roles(task)) or unended_jobs(task):
        return None
    if any(_blocks(job, task.round) for job in task.dispatches):
        return PhaseEnd.BLOCKED
    return PhaseEnd.PASSED if all(task.job(role, task.round) for role in roles) else None


def asking_job(task: Task) -> Dispatch | None:
    """The developer's job whose report is a question that is still open."""
    if task.exception != WORKER_BLOCKED or is_closed(task):
        return None
    job = next((each for each in reversed(task.dispatches) if each.role == "developer"), None)
    return job if job and job.report and job.report.verdict is Verdict.BLOCKING else None
