"""A task's row in any view: why it is stuck or waits, and what its age counts."""

from collections.abc import Sequence
from datetime import datetime

from wipgate.policy import CapacityReason, Decision
from wipgate.policy._queue import QueuedJob
from wipgate.policy._readiness import Obstacle, Reason, Why
from wipgate.policy._status import HoldStatus, StuckTask, TaskDetails, TaskHolder, UnstartedTask
from wipgate.policy._tasks import WORKER_BLOCKED, JobOutcome
from wipgate.policy._time import age_seconds

from .budgets import describe_shortage
from .decision import describe_condition, describe_decision
from .reasons import REASONS, describe_escalation, meaning_of
from .text import as_sentence, duration, one_line, times

Row = StuckTask | QueuedJob | UnstartedTask | TaskHolder | TaskDetails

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
    if why.reason is None:
        return "nothing is in its way"
    if why.capacity is not None:
        return f"it waits for room: {describe_decision(why.capacity)}"
    if why.reason == Reason.RETRY_DELAY and why.job:
        has_failed = why.failures and not (why.job.end and why.job.end.outcome is JobOutcome.DEFERRED)
        what = f"after failing {times(why.failures)}" if has_failed else "after it was put off"
        return _with(f"it is tried again soon, {what}", _how_it_ended(why, said))
    if why.reason == Reason.TASK_EXCEPTION and (code := next(iter(_subjects(why.obstacles)), None)) in _OF_A_JOB:
        is_counted = code == "attempt_limit" and why.failures
        return _with(
            f"failed {times(why.failures)}" if is_counted else describe_escalation(code), _how_it_ended(why, said)
        )
    return "; ".join(dict.fromkeys(map(describe_obstacle, why.obstacles[:3]))) or meaning_of(why.reason)


def describe_obstacle(each: Obstacle, capacity: Decision | None = None) -> str:
    if each.reason == Reason.OPERATOR_HOLD:
        whose = f"the tasks of {each.hold.repository}" if each.hold and each.hold.repository else "all tasks"
        return _with("it is on hold" if each.subjects else f"{whose} are on hold", each.detail)
    if each.reason == Reason.TASK_EXCEPTION:
        return describe_escalation(next(iter(each.subjects), None))
    if each.reason not in REASONS and capacity is not None:
        return _with(describe_condition(CapacityReason(each.reason), capacity), ", ".join(each.subjects))
    detail = each.detail.replace("_", " ") if each.detail and each.reason == Reason.EXECUTOR_HEALTH_UNVERIFIED else None
    more = describe_shortage(each.budget) if each.budget else detail or each.detail
    return _with(meaning_of(each.reason, each.subjects), more)


def _subjects(obstacles: Sequence[Obstacle]) -> list[str]:
    return [subject for each in obstacles for subject in each.subjects]


def _how_it_ended(why: Why, said: str | None) -> str | None:
    """What wipgate has found wrong goes before what the agent happened to print last."""
    if why.job is None or why.job.report:
        return said or (why.job.end.problem if why.job and why.job.end else None)
    if (end := why.job.end) is None:
        return _ENDS[JobOutcome.LOST]
    status = f"exit status {end.exit_status}" if end.exit_status else None
    return end.problem or _ENDS.get(end.outcome) or said or status


def _with(words: str, more: str | None) -> str:
    return f"{words}: {one_line(more)}" if more else words
