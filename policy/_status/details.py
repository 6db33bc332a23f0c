"""One task's whole story."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal

from attrs import evolve, field, frozen

from .._log import Event
from .._output import JobTexts
from .._readiness import Case, Offer, Situation, State, Why, retry_at, shared_holds, why_of
from .._sync import LandingDetails, landing_of
from .._tasks import (
    Claim,
    Delivery,
    Inputs,
    KeptWork,
    Link,
    Outcome,
    Phase,
    RoundCause,
    Task,
    Verdict,
    Workspace,
    asking_job,
    is_too_late,
    open_feedback,
    outcome,
    summarize,
)
from .._wire import UNWRITTEN, Versioned
from .jobs import JobDetails, job_details, with_kept
from .tasks import GrantedException, HoldStatus, age_of, granted_exceptions, hold_statuses


@frozen(kw_only=True)
class ReportDetails:
    """A report on a task: of the job `dispatch` with its `verdict`, or of the specialist for `domain`.

    One with no `path` is kept in the store; the latest of those have their `text`.
    """

    path: str | None
    sha256: str
    dispatch: str | None = None
    verdict: Verdict | None = None
    domain: str | None = None
    text: str | None = None


@frozen
class Dependency:
    """A task that another comes after. `outcome` is None until it is closed, and while it is not `known`."""

    task: str
    known: bool
    outcome: Outcome | None


@frozen
class Round:
    """A round after the first: its `number`, why it began, and when."""

    number: int
    cause: RoundCause
    began_at: datetime


@frozen(kw_only=True)
class TaskDetails(Versioned):
    """All that is known of one task, as `Gate.show` gives it.

    Attributes:
        task: Its name.
        repository: Its repository, if that is known.
        state: What it is doing.
        reason: Why it is stuck, or the first obstacle that it waits for.
        retry_at: When that obstacle ends, if time alone will end it.
        next: Commands that move it on, in order. They can be pasted as they are.
        offers: All that would move it on, in words. They say when each command of `next` is right.
        phase: Its phase.
        correction: Its round; 0 is the first.
        round_cause: Why that round began; None for the first.
        generation: How often it has been admitted.
        exception: The code that it was escalated with.
        age_seconds: Since its start, or else since it became known.
        claims: What keeps it in flight.
        inputs: What it was admitted with.
        priority: Higher goes first.
        lane: Tasks of one repository and lane are in flight one at a time.
        brief: What it is about.
        feedback: The texts given to `retry` that the jobs of this round get, oldest first.
        issue_url: The page of the issue that it was admitted from.
        link: The branch or pull request that `sync` follows.
        landing: What stands between its open request and the merge, as `sync` last read it.
        workspace: Its workspace, if it has one, and how far its work is published.
        kept: Work of its workspaces that never reached the forge, also from before it was reopened.
        dependencies: The tasks that it comes after.
        dependants: The tasks that come after it.
        holds: Those in force: its own, its repository's, and those on all tasks.
        capacity_exceptions: Those that name it.
        jobs: All that it has had, oldest first.
        reports: Those of its jobs and its specialists.
        events: The last of its events, oldest first.
        question: What its developer asks, while it is stuck for that.
        rounds: Those after the first, oldest first.
        cost: The sum of what its jobs have reported; None if none has.
        partial: Whether some job has given no cost, or only a part of it.
    """

    task: str
    repository: str | None
    state: State
    reason: str | None
    retry_at: datetime | None
    next: tuple[str, ...]
    offers: tuple[Offer, ...]
    phase: Phase
    correction: int
    round_cause: RoundCause | None
    generation: int | None
    exception: str | None
    age_seconds: float
    claims: tuple[Claim, ...]
    inputs: Inputs
    priority: int
    lane: str | None
    brief: str | None
    feedback: tuple[str, ...]
    link: Link | None
    landing: LandingDetails | None
    workspace: Workspace | None
    kept: tuple[KeptWork, ...]
    dependencies: tuple[Dependency, ...]
    dependants: tuple[str, ...]
    holds: tuple[HoldStatus, ...]
    capacity_exceptions: tuple[GrantedException, ...]
    jobs: tuple[JobDetails, ...]
    reports: tuple[ReportDetails, ...]
    events: tuple[Event, ...]
    issue_url: str | None = None
    question: str | None = None
    rounds: tuple[Round, ...] = ()
    cost: Decimal | None = None
    partial: bool = False
    _why: Why = field(factory=Why, eq=False, repr=False, metadata=UNWRITTEN)
    # While it is landing: the offer to send it back, or what must come before that.
    _sending_back: tuple[Offer, ...] = field(default=(), eq=False, repr=False, metadata=UNWRITTEN)


def task_details(
    case: Case,
    found: Situation,
    offers: Sequence[Offer],
    dependants: Sequence[str],
    events: Sequence[Event],
    texts: Mapping[str, str],
    kept: Mapping[str, JobTexts] | None = None,
    *,
    whole: bool = False,
) -> TaskDetails:
    """`texts` has its brief, its feedback and its latest reports, by digest. `kept` is by job."""
    task, facts, now = case.task, case.facts, case.facts.now
    jobs = [job for life in task.lives for job in life.dispatches]
    known, asking = facts.dependencies, asking_job(task)
    costs = [job.cost for job in jobs if job.cost is not None]
    limits = facts.config.backpressure if facts.config else None
    return TaskDetails(
        task=task.name,
        repository=task.repository,
        state=found.state,
        reason=found.reason,
        why=why_of(case, found),
        retry_at=retry_at(case) if found.state is State.WAITING else None,
        next=tuple(each.command for each in offers if each.command and each.pasteable),
        offers=tuple(offers),
        phase=case.phase,
        correction=task.round,
        round_cause=task.round_cause,
        generation=task.generation,
        exception=task.exception if case.phase is Phase.EXCEPTION else None,
        age_seconds=age_of(task, now),
        claims=summarize(task).claims,
        inputs=task.inputs,
        priority=task.priority,
        lane=task.lane,
        brief=texts.get(task.brief or ""),
        feedback=tuple(texts[key] for _, key in open_feedback(task, task.round)),
        issue_url=task.issue.url if task.issue else None,
        link=task.link,
        landing=landing_of(task),
        workspace=task.workspace,
        kept=tuple(each for life in task.lives if life.workspace for each in life.workspace.kept),
        dependencies=tuple(
            Dependency(name, name in known, outcome(known.get(name, Task(name)))) for name in task.inputs.after
        ),
        dependants=tuple(dependants),
        holds=(
            *hold_statuses(task.name, task.holds, now),
            *hold_statuses(None, shared_holds(facts, task.repository), now),
        ),
        capacity_exceptions=tuple(each for each in granted_exceptions(limits, facts) if each.task == task.name),
        jobs=tuple(with_kept(each, (kept or {}).get(each.dispatch, JobTexts()), whole=whole) for each in _jobs(case)),
        reports=(
            *(
                ReportDetails(
                    path=report.file.path or None,
                    sha256=report.file.sha256,
                    dispatch=job.id,
                    verdict=report.verdict,
                    text=texts.get(report.file.sha256),
                )
                for job in jobs
                if (report := job.report)
            ),
            *(
                ReportDetails(path=each.file.path, sha256=each.file.sha256, domain=each.domain)
                for each in task.evidence
            ),
        ),
        events=tuple(events),
        question=texts.get(asking.report.file.sha256) if asking and asking.report else None,
        rounds=tuple(Round(each.round, each.cause, each.at) for each in task.moves if each.cause),
        cost=sum(costs, Decimal(0)) if costs else None,
        partial=any(job.partial or job.cost is None for job in jobs if job.status is not Delivery.NOT_SENT),
    )


def _jobs(case: Case) -> Iterator[JobDetails]:
    late = "Its work did not land, unless it was pushed in time: the task was merged before this job had ended."
    for life in case.task.lives:
        for job in life.dispatches:
            found = job_details(job, case.facts)
            yield evolve(found, problem=f"{late} {found.problem or ''}".rstrip()) if is_too_late(life, job) else found
