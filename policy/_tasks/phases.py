"""The phases of a task with a profile: who works in each, and what moves it on."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum

from attrs import evolve

from .dispatch import Dispatch, Verdict
from .inputs import BoundFile, Profile
from .summary import is_closed, revived_at
from .task import Move, Outcome, Phase, Task, next_time, with_closure

ROUNDS_MAX = 5
CORRECTION_LIMIT = "correction_limit"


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
    Profile.BOUNDED: {Phase.IMPLEMENT: ("developer",), Phase.VERIFY: ("reviewer",), Phase.RELEASE: ("release",)},
    Profile.FULL: {Phase.IMPLEMENT: ("developer",), Phase.VERIFY: ("reviewer", "tester"), Phase.RELEASE: ("release",)},
}


def phase_roles(task: Task) -> tuple[str, ...]:
    """A correction by `sync` creates no job."""
    return () if revived_at(task) else ROLES[task.inputs.profile].get(task.stage, ())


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


def prerequisites(task: Task) -> list[BoundFile]:
    """The reports that the next worker builds on. Older rounds' files may be gone or overwritten."""
    correcting = task.stage is Phase.IMPLEMENT
    return [evidence.file for evidence in task.evidence] + [
        job.report.file
        for job in task.dispatches
        if job.report and job.report.file.path
        if (job.fix_round == task.round or (correcting and _blocks(job, task.round - 1)))
    ]


def advance(task: Task, now: datetime) -> Task:
    """Move on for as long as the reports of the phase decide it."""
    while task.inputs.profile is not None and (event := _decided(task)) and not is_closed(task):
        if event is PhaseEnd.BLOCKED and task.round >= ROUNDS_MAX:
            return move(task, Phase.EXCEPTION, now, code=CORRECTION_LIMIT)
        task = follow(task, event, now)
    return task


def follow(task: Task, event: PhaseEnd, now: datetime) -> Task:
    phase = TRANSITIONS[task.stage, event]
    if phase is Phase.COMPLETE:
        return with_closure(task, Outcome.MERGED, now)
    return move(task, phase, now, next_round=event is PhaseEnd.BLOCKED)


def move(task: Task, phase: Phase, now: datetime, *, next_round: bool = False, code: str | None = None) -> Task:
    at = next_time(task, now)
    entered = Move(phase, task.round + next_round, task.generation or 0, at, code)
    plan = tuple(each for each in task.plan if each.fix_round >= entered.round)
    # The jobs of a new round are new, and have all their attempts.
    setbacks = () if next_round else task.setbacks
    return evolve(task, moves=(*task.moves, entered), plan=plan, setbacks=setbacks, obstacle=None, last_at=at)


def unended_jobs(task: Task) -> list[Dispatch]:
    return [job for job in task.dispatches if job.fix_round == task.round and not job.is_dropped and not job.report]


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
