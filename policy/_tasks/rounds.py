"""Sending a task back to its developer, and letting an escalated one go on."""

from datetime import datetime

from attrs import evolve
from returns.result import Result, Success

from .._refusal import Refusal, refuse, shown
from .dispatch import Verdict
from .phases import (
    PhaseEnd,
    advance,
    begin_round,
    follow,
    is_blocked,
    is_from_old_brief,
    jobs_out,
    move,
    open_roles,
    unended_jobs,
)
from .stuck import MERGE_GIVEN_UP
from .summary import is_closed, phase, standing
from .task import Phase, RoundCause, Task

FEEDBACK_BYTES_MAX = 64 * 1024


def send_back(task: Task, cause: RoundCause, *, now: datetime, feedback: str | None = None) -> Result[Task, Refusal]:
    """Begin a round from any phase. The task keeps its slot and its link."""
    # A later round counts as started, so it must not be a way past capacity.
    if is_closed(task) or not standing(task):
        state = "is closed" if is_closed(task) else "has not started"
        return refuse("wrong_phase", f"Only a started, open task gets a new round, and {shown(task.name)} {state}.")
    if out := unended_jobs(task) if task.inputs.profile else jobs_out(task):
        return refuse("job_out", f"The job {out[0].id} has not ended. Report it first, or give it up as lost.")
    return Success(begin_round(task, cause, now, feedback=feedback))


def retry(task: Task, *, now: datetime, new_round: bool = False, feedback: str | None = None) -> Result[Task, Refusal]:
    """End an escalation: into one more round if the task's phase was blocked, else back to that phase.

    If the forge has refused to take the task's work, only the publishing is tried again. Likewise the merge, of a
    task that is stuck as `merge_refused` or `base_moving`. With `brief_changed`, its work is accepted as it is.
    A request that has waited too long for its checks or its base gets that time again.

    Args:
        task: The task.
        now: The time, with a zone.
        new_round: Go back to `implement` from any phase, as when the accepted head or a report is gone.
        feedback: A key to a text for its next job, wherever you keep that. With this the task need not be
            escalated, and one that has no job left to start gets a new round.

    Returns:
        The task, or a refusal: `wrong_phase`, `invalid_feedback`, or `job_out` if a new round must wait for a job.
    """
    if feedback is not None and not (isinstance(feedback, str) and feedback.strip()):
        return refuse("invalid_feedback", f"The feedback must be text that is not blank, not {shown(feedback)}.")
    task = evolve(task, setbacks=())
    is_escalated = phase(task) is Phase.EXCEPTION
    if (freed := _tried_again(task, now)) != task:
        task = freed
        if not (is_escalated or new_round or feedback):
            return Success(task)
    if not (is_escalated or new_round or feedback):
        return refuse(
            "wrong_phase",
            f"{shown(task.name)} is in {phase(task)}, and is not escalated. To develop it again, ask for a new round.",
        )
    going = _restored(task, now) if is_escalated else task
    if new_round or (feedback and not (task.admissions and open_roles(going))):
        return send_back(task, RoundCause.RETRY, now=now, feedback=feedback)
    if not is_escalated:
        if task.moves and (task.moves[-1].feedback, task.moves[-1].at) == (feedback, task.last_at):
            return Success(task)
        going = move(task, task.stage, now)
    return Success(evolve(going, moves=(*going.moves[:-1], evolve(going.moves[-1], feedback=feedback))))


def _tried_again(task: Task, now: datetime) -> Task:
    """Without what has stopped its publishing or its merge."""
    if is_closed(task):
        return task
    if task.issue and is_from_old_brief(task) and task.stage is not Phase.EXCEPTION:
        task = evolve(task, issue=evolve(task.issue, outdated=None))
    if task.workspace and task.workspace.refused:
        task = evolve(task, workspace=evolve(task.workspace, problem=None, refused=False))
    if (seen := task.landing.seen) and seen.status.is_wait and seen.why_stuck(now):
        return evolve(task, landing=evolve(task.landing, seen=evolve(seen, since=now)))
    if seen is None or seen.stuck not in MERGE_GIVEN_UP:
        return task
    uncounted = tuple(evolve(each, in_line=False) for each in task.landing.base_merges)
    cleared = evolve(seen, stuck=None, detail=None)
    return evolve(task, landing=evolve(task.landing, seen=cleared, base_merges=uncounted, refusal=None))


def open_feedback(task: Task, fix_round: int) -> list[tuple[datetime, str]]:
    """The time and key of what the jobs of a round must get: its own feedback, and any that no job has met."""
    passed = (job for job in task.dispatches if job.report and job.report.verdict is Verdict.PASS)
    met = max((job.at for job in passed if job.fix_round < fix_round), default=None)
    return [(each.at, each.feedback) for each in task.moves if each.feedback and (met is None or each.at > met)]


def release(task: Task, now: datetime, max_rounds: int) -> Task:
    """End an escalation whose cause has gone. Unlike a person's `retry`, that grants no round."""
    return advance(_back_in_its_phase(task, now), now, max_rounds)


def _back_in_its_phase(task: Task, now: datetime) -> Task:
    left = next((each.phase for each in reversed(task.moves) if each.phase is not Phase.EXCEPTION), Phase.IMPLEMENT)
    return move(task, left, now)


def _restored(task: Task, now: datetime) -> Task:
    restored = _back_in_its_phase(task, now)
    if task.inputs.profile is not None and is_blocked(restored):
        return follow(restored, PhaseEnd.BLOCKED, now)
    return advance(restored, now, task.round + 1)
