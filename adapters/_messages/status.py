"""The factory as a whole, in words."""

from decimal import Decimal
from typing import NamedTuple

from wipgate.policy._queue import WorkerState
from wipgate.policy._readiness import State
from wipgate.policy._status import (
    AwaitedReview,
    Figure,
    Health,
    HoldStatus,
    Period,
    Status,
    TaskStatus,
    Unserved,
    findings_of,
)

from .budgets import describe_shortage, describe_unknown, figure, money
from .commands import addressed, resume_command
from .tasks import describe_hold, hold_scope
from .text import first_few, moment, plural
from .workers import describe_absence, describe_trouble, work_command

NAMES_SHOWN = 3
_START = "Start wipgate work, with your usual options and command:"


class Finding(NamedTuple):
    """One thing that is true of the whole factory, and what to type about it."""

    health: Health
    headline: str
    detail: str
    command: str | None = None


def describe_findings(status: Status, store: str | None) -> list[Finding]:
    """The first is the headline of the page and of the text."""
    return [Finding(health, *_describe(health, status, store)) for health in findings_of(status)]


def _describe(health: Health, status: Status, store: str | None) -> tuple[str, str, str | None]:
    tasks = status.tasks
    match health:
        case Health.UNSERVED if tasks.unserved:
            return _unserved(tasks, tasks.unserved, store)
        case Health.STALLED:
            causes = ["what is stuck"] * bool(tasks.attention) + ["a paused worker kind"] * bool(tasks.breakers)
            return "The factory has stalled", f"Tasks wait, and only {' or '.join(causes)} is in their way.", None
        case Health.HINDERED:
            troubles = [trouble for worker in tasks.workers for trouble in worker.troubles]
            return "Work is hindered", describe_trouble(troubles[0]), None
        case Health.STUCK:
            names = first_few([each.task for each in tasks.attention], NAMES_SHOWN)
            return f"{counting(len(tasks.attention), 'task', 'need')} a person", f"Stuck: {names}.", None
        case Health.PAUSED:
            names = first_few([each.worker_kind for each in tasks.breakers], NAMES_SHOWN)
            return (
                f"{plural(len(tasks.breakers), 'worker kind')} paused",
                f"Jobs have failed in a row on {names}.",
                None,
            )
        case Health.HELD if hold := widest_hold(tasks):
            return _held(tasks, hold, store)
        case Health.REVIEW:
            return _review(tasks)
        case Health.RATIONED:
            short = [describe_shortage(use) for use in status.budgets if not use.has_room]
            spent = [f"the quota of {each.worker_kind}" for each in status.quota if each.relief_at]
            causes = [*short, *spent][:NAMES_SHOWN]
            return (
                "Work waits for budget or quota",
                f"No room in {'; '.join(causes)}." if causes else _at_ease(tasks),
                None,
            )
        case Health.WORKING:
            return "The factory is at work", _at_ease(tasks), None
        case Health.WAITING if not tasks.workers and any(job.reason is None for job in tasks.queue):
            return (
                "Work is open, and no job runs",
                f"A job can start, and no work runs here. {_START}",
                addressed(work_command(None), store),
            )
        case Health.WAITING:
            return "Work is open, and no job runs", _at_ease(tasks), None
        case _:
            return "The factory is idle", "Nothing runs, and nothing waits.", None


def _unserved(tasks: TaskStatus, left: Unserved, store: str | None) -> tuple[str, str, str]:
    is_partial = any(each.state is WorkerState.LIVE for each in tasks.workers)
    headline, worker = "Nothing takes some of the jobs" if is_partial else "Nothing takes jobs", left.worker
    why = describe_absence(worker) if worker else "No work that runs would take its job."
    said = f"{left.task} has been left waiting since {moment(left.since)}. {why}"
    if worker and worker.state is WorkerState.SUSPENDED:
        return headline, f"{said} Continue it on that host:", f"kill -CONT {worker.pid}"
    return headline, f"{said} {_START}", addressed(work_command(worker), store)


def widest_hold(tasks: TaskStatus) -> HoldStatus | None:
    """The one that the headline names."""
    return min(
        (each for each in tasks.holds if each.task is None), key=lambda each: bool(each.repository), default=None
    )


def _held(tasks: TaskStatus, first: HoldStatus, store: str | None) -> tuple[str, str, str]:
    others = [hold_scope(each) for each in tasks.holds if each.task is None and each is not first]
    headline = f"{first.repository} is on hold" if first.repository else "All tasks are on hold"
    also = f" Also held: {first_few(others, NAMES_SHOWN)}." if others else ""
    return headline, f"{describe_hold(first).rstrip('.')}.{also}", addressed(resume_command(None, first), store)


def _review(tasks: TaskStatus) -> tuple[str, str, None]:
    goes_on = tasks.states[State.RUNNING] or any(job.reason is None for job in tasks.queue)
    headline = "Some work waits for your review" if goes_on else "The factory waits for your review"
    names = first_few(
        [name_request(each) for each in tasks.awaiting_review if each.holds_up]
        or [name_request(each) for each in tasks.awaiting_review],
        NAMES_SHOWN,
    )
    return headline, f"{counting(tasks.behind_review, 'task', 'queue')} behind {names}.", None


def name_request(review: AwaitedReview) -> str:
    number = review.link and review.link.pull_request
    return f"{review.task} (#{number})" if number else review.task


def _at_ease(tasks: TaskStatus) -> str:
    if tasks.awaiting_review:
        return f"{counting(len(tasks.awaiting_review), 'task', 'await')} your review."
    return "No task needs a person."


def counting(count: int, noun: str, verb: str) -> str:
    return f"{plural(count, noun)} {verb}{'s' * (count == 1)}"


def describe_period(period: Period) -> str:
    """Empty if nothing happened."""
    parts = [
        period.merged and f"{period.merged:,} merged",
        period.abandoned and f"{period.abandoned:,} abandoned",
        period.failed and plural(period.failed, "failed job"),
        period.cost is not None and f"cost {money(period.cost)}{describe_unknown(period.jobs_without_cost)}",
        period.tokens is not None and plural(period.tokens, "token") + describe_unknown(period.jobs_without_tokens),
    ]
    return ", ".join(map(str, filter(None, parts)))


def describe_figure(counted: Figure) -> str:
    what = {"failed": "A job failed", "spent": "Spent on"}.get(counted.measure, counted.measure.capitalize())
    return f"{what} in the last {'24 hours' if counted.period == 'day' else '7 days'}"


def describe_remaining(remaining: float) -> str:
    return f"{figure(Decimal(str(remaining)).normalize())} left"
