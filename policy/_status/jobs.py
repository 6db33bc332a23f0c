from datetime import datetime
from decimal import Decimal

from attrs import evolve, frozen

from .._output import JobTexts
from .._readiness import Facts
from .._tasks import Delivery, Dispatch, JobOutcome, JobState, Verdict, job_state


@frozen(kw_only=True)
class JobDetails:
    """One job of a task.

    Attributes:
        dispatch: Its id.
        role: What it is for.
        fix_round: Its round; 0 is the first.
        worker_kind: The kind of worker that was planned for it.
        worker: Its worker's alias or identity.
        status: How far its dispatch has got.
        state: What is known of it.
        outcome: How it ended.
        reserved_at: When it was reserved.
        ended_at: When it ended, if that is recorded.
        verdict: What its report concludes.
        deadline: When its time limit is over.
        exit_status: That of its command.
        problem: How it failed, where the exit status does not say.
        host: Where wipgate runs it.
        log: The file on that host that has its output.
        cost: What it has reported; None is unknown.
        tokens: Likewise.
        partial: Whether it has used more than those figures say, as when one of its runs gave none.
        denied_tools: The tools that its agent was not allowed to use.
        last_output_at: While it runs, when it last printed something; for an agent, one of its events.
        last_lines: The end of its output, if it is among its task's last five jobs and has not succeeded.
        report: Likewise, what it reported. That of a job which succeeded is among the task's `reports`.
        output: All that is kept of its output, if `show` was asked for that.
    """

    dispatch: str
    role: str
    fix_round: int
    worker_kind: str
    worker: str
    status: Delivery
    state: JobState
    outcome: JobOutcome | None
    reserved_at: datetime
    ended_at: datetime | None
    verdict: Verdict | None
    deadline: datetime | None
    exit_status: int | None
    problem: str | None
    host: str | None
    log: str | None
    cost: Decimal | None
    tokens: int | None
    partial: bool = False
    denied_tools: tuple[str, ...] = ()
    last_output_at: datetime | None = None
    last_lines: str | None = None
    report: str | None = None
    output: str | None = None


def job_details(job: Dispatch, facts: Facts) -> JobDetails:
    state, outcome = job_state(job, facts.free_leases, facts.now)
    return JobDetails(
        dispatch=job.id,
        role=job.role,
        fix_round=job.fix_round,
        worker_kind=job.kind,
        worker=job.worker,
        status=job.status,
        state=state,
        outcome=outcome,
        reserved_at=job.at,
        ended_at=job.end.at if job.end else job.report.at if job.report else job.lost_at,
        verdict=job.report.verdict if job.report else None,
        deadline=job.deadline,
        exit_status=job.end.exit_status if job.end else None,
        problem=job.end.problem if job.end else None,
        host=job.attendance.wrapper.space.partition(" ")[0] if job.attendance and job.attendance.wrapper else None,
        log=job.attendance.log if job.attendance and job.attendance.wrapper else None,
        cost=job.cost,
        tokens=job.tokens,
        partial=job.partial,
        denied_tools=job.denied,
        last_output_at=job.attended.output_at if job.attended else None,
    )


def with_kept(job: JobDetails, kept: JobTexts, *, whole: bool) -> JobDetails:
    last_lines = "" if job.outcome is JobOutcome.SUCCEEDED else kept.last_lines
    return evolve(job, last_lines=last_lines or None, report=kept.report or None, output=kept.output if whole else None)
