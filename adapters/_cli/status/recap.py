"""The story of a period, for a terminal. It is in lines, not tables, so that no link is wrapped."""

from collections.abc import Iterator

from wipgate.policy._status import Pause, Recap, RecapTask
from wipgate.policy._time import age_seconds

from ..._messages.budgets import describe_unknown, money
from ..._messages.events import CLOSURE_CAUSES
from ..._messages.landing import STATUSES
from ..._messages.text import duration, moment

_PAUSES = {
    "hold": "a hold on {}",
    "breaker": "the worker kind {} was paused, since its jobs failed",
    "quota": "{} had no quota",
    "budget": "work waited for a budget",
    "forge": "the forge did not let wipgate read {}",
    "disk": "{} took no writes",
}


def describe_recap(recap: Recap) -> Iterator[str]:
    cut = f" (the log is too long, and was read back to {moment(recap.known_since)})" if recap.known_since else ""
    yield f"Since {moment(recap.since)}{cut}:"
    parts = {
        "Merged": [*map(_task, recap.merged)],
        "Abandoned": [*map(_task, recap.abandoned)],
        "Awaiting you": [*map(_task, recap.awaiting)],
        "Pauses": [*map(_pause, recap.pauses)],
    }
    for title, lines in parts.items():
        yield f"{title}: {len(lines) or 'none'}"
        yield from (f"  {line}" for line in lines)


def _task(task: RecapTask) -> str:
    unknown = describe_unknown(task.jobs_without_cost)
    cost = "cost unknown" if task.cost is None else f"cost {money(task.cost)}{unknown}"
    link = task.url or (task.pull_request and f"pull request {task.pull_request}")
    parts = [task.status and STATUSES[task.status], task.cause and CLOSURE_CAUSES[task.cause], cost, link]
    return f"{task.task} ({task.repository or 'no repository'}): {', '.join(map(str, filter(None, parts)))}"


def _pause(pause: Pause) -> str:
    span = f"for {duration(age_seconds(pause.since, pause.until))}" if pause.until else "until now"
    reason = f" ({pause.reason})" if pause.reason else ""
    return f"from {moment(pause.since)} {span}: {_PAUSES[pause.cause].format(pause.subject or 'all tasks')}{reason}"
