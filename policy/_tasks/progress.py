"""What moves a task through its phases, and what stops it: reports, proofs and escalations."""

from datetime import datetime

from attrs import evolve
from returns.result import Result, Success

from .._config import MAX_ROUNDS
from .._names import checked, label_problem, line_problem
from .._refusal import Refusal, refuse, shown
from .dispatch import Dispatch, JobEvent, Report, Verdict, VerdictName
from .inputs import BoundFile
from .jobs import end_enrollments, find_dispatch, with_dispatch
from .phases import TRANSITIONS, PhaseEnd, advance, follow, move
from .summary import is_closed
from .summary import phase as phase_of
from .task import Evidence, Phase, Readback, ReadbackPhase, Setback, Task, next_time

PROOF_BYTES_MAX = 4096


def needs_head(task: Task, dispatch: str, verdict: str) -> bool:
    """Whether this report would accept the head of the checkout or the workspace."""
    job = task.dispatch(dispatch)
    accepts = job is not None and job.role == "developer" and job.report is None and not job.is_dropped
    walks = task.inputs.profile is not None and task.inputs.checkout is not None
    return accepts and (walks or task.workspace is not None) and not is_closed(task) and verdict == Verdict.PASS


def report(
    task: Task,
    dispatch: str,
    file: BoundFile,
    *,
    verdict: VerdictName,
    now: datetime,
    head: str | None = None,
    max_rounds: int = MAX_ROUNDS,
) -> Result[Task, Refusal]:
    """End a job and its enrollment with a report. A task with a profile then moves on, once its phase is decided.

    For a job from the queue whose command still runs, the report is kept, and takes effect when that ends.

    Args:
        task: The task.
        dispatch: The job's dispatch id.
        file: The report. It must keep its bytes, since later workers build on it.
        verdict: `pass` or `blocking`.
        now: The time, with a zone.
        head: The commit that the task's checkout is at. A developer's pass accepts it.
        max_rounds: That of `task_landing`, should a blocking report now begin a round.

    Returns:
        The task, or a refusal: `unknown_dispatch`, `invalid_verdict`, `already_reported`, `late_report` (the job was
        dropped) or `head_unverified` (`head` is needed).
    """
    if verdict not in tuple(Verdict):
        return refuse("invalid_verdict", f"The verdict must be pass or blocking, not {shown(verdict)}.")

    def end(job: Dispatch) -> Result[Task, Refusal]:
        if job.report is not None:
            if (job.report.file, job.report.verdict) == (file, verdict):
                return Success(task)
            return refuse("already_reported", f"The job {job.id} has ended with another report, which is final.")
        if not job.can(JobEvent.REPORT) or job not in task.dispatches:
            return refuse("late_report", f"The job {job.id} was given up or not sent, so its report is not taken.")
        at = next_time(task, now)
        if (attended := job.attended) and attended.queued:
            if (had := attended.handed_in) and (had.file, had.verdict) == (file, verdict):
                return Success(task)
            kept = evolve(attended, handed_in=Report(file, Verdict(verdict), at))
            return Success(with_dispatch(evolve(task, last_at=at), evolve(job, attendance=kept)))
        if head is None and needs_head(task, dispatch, verdict):
            return refuse(
                "head_unverified",
                f"A pass accepts the head of the checkout {task.inputs.checkout and task.inputs.checkout.path}, which "
                "git cannot read from here. It must be the top of a working tree with a commit, on this host.",
            )
        ended = job.after(JobEvent.REPORT, report=Report(file, Verdict(verdict), at, head))
        reported = with_dispatch(with_setback(evolve(task, last_at=at), job.role, None), ended)
        if task.workspace and needs_head(task, dispatch, verdict):
            reported = evolve(reported, workspace=evolve(task.workspace, accepted=head))
        return Success(advance(end_enrollments(reported, job.id, now), now, max_rounds))

    return find_dispatch(task, dispatch).bind(end)


def with_setback(task: Task, role: str, setback: Setback | None) -> Task:
    others = tuple(each for each in task.setbacks if each.role != role)
    return evolve(task, setbacks=others if setback is None else (*others, setback))


def bind_evidence(task: Task, domain: str, file: BoundFile) -> Result[Task, Refusal]:
    """Bind a specialist's report, in place of any earlier one for that domain.

    Args:
        task: The task.
        domain: One of the specialists that it was admitted with.
        file: The report.

    Returns:
        The task, or the refusal `unknown_domain`.
    """
    if domain not in task.inputs.specialists:
        declared = ", ".join(task.inputs.specialists) or "none"
        return refuse("unknown_domain", f"{shown(task.name)} has no specialist {shown(domain)}; it has {declared}.")
    bound = {each.domain: each for each in task.evidence} | {domain: Evidence(domain, file)}
    return Success(evolve(task, evidence=tuple(bound.values()), obstacle=None))


def readback(task: Task, phase: ReadbackPhase, *, evidence: str, now: datetime) -> Result[Task, Refusal]:
    """Record the caller's own proof that a merge, a publication or a clean-up is done. The last closes the task.

    Args:
        task: The task.
        phase: The phase that it is in: `merge`, `publish` or `cleanup`.
        evidence: The proof in one line, such as the merge commit.
        now: The time, with a zone.

    Returns:
        The task in its next phase, or a refusal: `wrong_phase` or `invalid_evidence`.
    """

    def record(_: str) -> Result[Task, Refusal]:
        if any((each.phase, each.evidence) == (phase, evidence) for each in task.readbacks):
            return Success(task)
        if (current := phase_of(task)) != phase or (current, PhaseEnd.READ_BACK) not in TRANSITIONS:
            return refuse("wrong_phase", f"{shown(task.name)} is in {current}, so it takes no proof of {shown(phase)}.")
        proved = evolve(task, readbacks=(*task.readbacks, Readback(current, evidence)))
        return Success(follow(proved, PhaseEnd.READ_BACK, now))

    return checked("evidence", evidence, line_problem(evidence, PROOF_BYTES_MAX)).bind(record)


def escalate(task: Task, *, code: str, now: datetime) -> Result[Task, Refusal]:
    """Put a task in the phase `exception`, where it gets no job until it is retried.

    Args:
        task: An admitted, open task.
        code: Why, in a word or two.
        now: The time, with a zone.

    Returns:
        The task, or a refusal: `wrong_phase` or `invalid_code`.
    """
    if not task.admissions or is_closed(task):
        return refuse("wrong_phase", f"{shown(task.name)} is {'closed' if task.admissions else 'not admitted'}.")
    repeat = task.exception == code
    return checked("code", code, label_problem(code)).map(
        lambda _: task if repeat else move(task, Phase.EXCEPTION, now, code=code)
    )
