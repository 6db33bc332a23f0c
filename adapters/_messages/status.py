"""The factory as a whole, in words."""

from wipgate.policy._readiness import State
from wipgate.policy._status import Health, Period, Status, TaskStatus, health_of

from .budgets import describe_unknown, figure
from .text import plural
from .workers import describe_trouble

_FINE = "No task needs a person."


def describe_stall(tasks: TaskStatus) -> str:
    if tasks.needs_worker:
        return "a job waits, and no work that runs would take it. Start wipgate work"
    causes = ["what is stuck"] * bool(tasks.attention) + ["a paused worker kind"] * bool(tasks.breakers)
    return f"tasks wait, and only {' or '.join(causes)} is in their way"


def describe_health(status: Status) -> tuple[str, str]:
    """A headline, and the sentence below it."""
    tasks = status.tasks
    running = tasks.states[State.RUNNING]
    meanwhile = f"{counting(running, 'other task', 'run')} meanwhile." if running else "No other task runs."
    stall = describe_stall(tasks)
    trouble = next((describe_trouble(each) for worker in tasks.workers for each in worker.troubles), "")
    return {
        Health.STALLED: ("The factory has stalled", f"{stall[0].upper()}{stall[1:]}."),
        Health.HINDERED: ("Work is hindered", trouble),
        Health.STUCK: (f"{counting(len(tasks.attention), 'task', 'need')} a person", meanwhile),
        Health.PAUSED: (f"{plural(len(tasks.breakers), 'worker kind')} paused", "Jobs have failed in a row."),
        Health.HELD: ("All tasks are on hold", "No job starts until the hold is lifted or ends."),
        Health.RATIONED: ("Work waits for budget or quota", _FINE),
        Health.WORKING: ("The factory is at work", _FINE),
        Health.WAITING: ("Work is open, and nothing runs", _FINE),
        Health.IDLE: ("The factory is idle", "Nothing runs, and nothing waits."),
    }[health_of(status)]


def counting(count: int, noun: str, verb: str) -> str:
    return f"{plural(count, noun)} {verb}{'s' * (count == 1)}"


def describe_period(period: Period) -> str:
    """Empty if nothing happened."""
    parts = [
        period.merged and f"{period.merged:,} merged",
        period.abandoned and f"{period.abandoned:,} abandoned",
        period.failed and plural(period.failed, "failed job"),
        period.cost is not None and f"cost {figure(period.cost)}{describe_unknown(period.jobs_without_cost)}",
        period.tokens is not None and plural(period.tokens, "token") + describe_unknown(period.jobs_without_tokens),
    ]
    return ", ".join(map(str, filter(None, parts)))


def describe_remaining(remaining: float) -> str:
    return f"{remaining:,.12g} left"
