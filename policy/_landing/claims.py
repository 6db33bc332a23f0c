"""One `work` at a time merges in a repository, so that no base moves between another's last look and its merge."""

from collections.abc import Iterable
from datetime import datetime

from .._tasks import Task, is_closed
from .._time import age_seconds
from .recording import knowing

# Its holder calls the forge only within this time. The claim lasts longer, since a call may arrive late.
ACT_SECONDS = 60
CLAIM_SECONDS = 2 * ACT_SECONDS


def claim(task: Task, in_flight: Iterable[Task], now: datetime) -> Task:
    """The task as it was, if it or another of its repository is claimed. A claim ends when its task is closed."""
    rivals = (each for each in in_flight if each.repository == task.repository and not is_closed(each))
    claims = (each.landing.claimed_at for each in (task, *rivals))
    if is_closed(task) or any(at is not None and age_seconds(at, now) < CLAIM_SECONDS for at in claims):
        return task
    return knowing(task, claimed_at=now)


def release(task: Task, claimed_at: datetime | None) -> Task:
    """Once no call of that claim can still arrive."""
    return knowing(task, claimed_at=None) if task.landing.claimed_at == claimed_at else task
