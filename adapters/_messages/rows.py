"""A task's row in any view: why it is stuck or waits, and what its age counts."""

from datetime import datetime

from wipgate.policy import CapacityReason, Decision
from wipgate.policy._queue import FAILURES, QueuedJob
from wipgate.policy._readiness import Obstacle, Reason, Why
from wipgate.policy._status import HoldStatus, StuckTask, TaskDetails, TaskHolder, UnstartedTask
from wipgate.policy._tasks import WORKER_BLOCKED, Dispatch, JobEnd, JobOutcome
from wipgate.policy._time import age_seconds

from .budgets import describe_shortage
from .decision import describe_condition, describe_decision
from .reasons import NAMES_SHOWN, REASONS, describe_escalation, meaning_of
from .text import as_sentence, duration, first_few, times, with_cause

Row = StuckTask | QueuedJob | UnstartedTask | TaskHolder | TaskDetails

OBSTACLES_SHOWN = 3

# The escalations that the last job's own words explain.
_OF_A_JOB = frozenset({"attempt_limit", "deferral_limit", "trial_limit", WORKER_BLOCKED})
_ENDS = {JobOutcome.TIMED_OUT: "it ran out of time", JobOutcome.LOST: "its process died"}


def sentence(row: Row, said: str | None = None) -> str:
    """Empty if it has no reason. `said` is its agent's last line or question, which not every reader may see."""
    return as_sentence(describe_why(row._why, said)) if row.reason else ""


def age(row: StuckTask | UnstartedTask | TaskHolder | TaskDetails | HoldStatus, now: datetime) -> str:
    span = duration(row.age_seconds)
    match row:
        case HoldStatus():
            return f"held for {span}"
        case TaskHolder():
            return f"in flight for {span}"
        case UnstartedTask():
            return f"admitted {span} ago"
    if since := row._why.escalated_at:
        return f"stuck for {duration(age_seconds(since, now))}"
    return f"{'started' if row._why.has_started else 'added'} {span} ago"


def last_words(task: TaskDetails) -> str | None:
    """What `sentence` quotes, as far as these details have it."""
    id = task._why.job.id if task._why.job else None
    report = next((each.text for each in task.reports if id and each.dispatch == id), None)
    return next((quoted(report, job.last_lines) for job in task.jobs if job.dispatch == id), None)


def quoted(question: str | None, output: str | None) -> str | None:
    return question or (output or "").strip().rpartition("\n")[2] or None


def describe_why(why: Why, said: str | None = None) -> str:
    if why.capacity is not None:
        return f"it waits for room: {describe_decision(why.capacity)}"
    if why.job and (why.reason == Reason.RETRY_DELAY or _code(why) in _OF_A_JOB):
        return with_cause(describe_cause(why), _how_it_ended(why.job, said))
    return "; ".join(dict.fromkeys(map(describe_obstacle, why.obstacles[:OBSTACLES_SHOWN]))) or describe_cause(why)


def describe_cause(why: Why) -> str:
    """With names, but with none of others' longer words, as for a headline."""
    if why.reason is None:
        return "nothing is in its way"
    if why.reason == Reason.RETRY_DELAY and why.job:
        has_failed = why.failures and not (why.job.end and why.job.end.outcome not in FAILURES)
        return f"it will be tried again, after {f'failing {times(why.failures)}' if has_failed else 'it was put off'}"
    if why.reason == Reason.TASK_EXCEPTION:
        is_counted = _code(why) == "attempt_limit" and why.failures
        return f"failed {times(why.failures)}" if is_counted else describe_escalation(_code(why))
    return meaning_of(why.reason, _subjects(why))


def describe_obstacle(each: Obstacle, capacity: Decision | None = None) -> str:
    if each.reason == Reason.OPERATOR_HOLD:
        whose = f"the tasks of {each.hold.repository}" if each.hold and each.hold.repository else "all tasks"
        return with_cause("it is on hold" if each.subjects else f"{whose} are on hold", each.detail)
    if each.reason == Reason.TASK_EXCEPTION:
        return describe_escalation(next(iter(each.subjects), None))
    if each.reason not in REASONS and capacity is not None:
        words = f"it waits for room: {describe_condition(CapacityReason(each.reason), capacity)}"
        return f"{words} ({first_few(each.subjects, NAMES_SHOWN)})" if each.subjects else words
    if each.reason == Reason.DEPENDENCY_UNFINISHED and each.detail:
        return f"{meaning_of(each.reason, each.subjects)}, but {each.detail}"
    more = describe_shortage(each.budget) if each.budget else each.detail
    if each.reason == Reason.EXECUTOR_HEALTH_UNVERIFIED and more:
        more = more.replace("_", " ")
    return with_cause(meaning_of(each.reason, each.subjects), more)


def _subjects(why: Why) -> list[str]:
    return [subject for each in why.obstacles for subject in each.subjects]


def _code(why: Why) -> str | None:
    return next(iter(_subjects(why)), None) if why.reason == Reason.TASK_EXCEPTION else None


def _how_it_ended(job: Dispatch, said: str | None) -> str | None:
    """What wipgate has found wrong goes before what the agent happened to print last, but not before its question."""
    end = job.end or JobEnd(JobOutcome.LOST, job.at)
    if job.report:
        return said or end.problem
    return (
        end.problem or _ENDS.get(end.outcome) or said or (f"exit status {end.exit_status}" if end.exit_status else None)
    )
