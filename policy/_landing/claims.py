"""Who may write to the forge, where two at the same moment would do harm."""

from collections.abc import Iterable
from datetime import datetime

from attrs import evolve

from .._tasks import Effect, Task, is_closed, unpublished
from .._time import age_seconds
from .recording import knowing

# A claim's holder calls the forge only within this time. The claim lasts longer, since a call may arrive late.
ACT_SECONDS = 60
CLAIM_SECONDS = 2 * ACT_SECONDS


def claim(task: Task, in_flight: Iterable[Task], now: datetime) -> Task:
    """One `work` at a time merges in a repository, so that no base moves between another's last look and its merge.

    Gives the task as it was, if it or another of its repository is claimed. A claim ends when its task is closed.
    """
    rivals = (each for each in in_flight if each.repository == task.repository and not is_closed(each))
    if is_closed(task) or any(_lasts(each.landing.claimed_at, now) for each in (task, *rivals)):
        return task
    return knowing(task, claimed_at=now)


def release(task: Task, claimed_at: datetime | None) -> Task:
    """Once no call of that claim can still arrive."""
    return knowing(task, claimed_at=None) if task.landing.claimed_at == claimed_at else task


def claim_request(task: Task, host: str, now: datetime) -> Task:
    """A forge may take two requests for one branch if they come at the same moment. So one host asks at a time."""
    if (known := task.workspace) is None or unpublished(task) is not Effect.REQUEST:
        return task
    if known.opener != host and _lasts(known.opener_at, now):
        return task
    return evolve(task, workspace=evolve(known, opener=host, opener_at=now))


def opens_request(task: Task, host: str) -> bool:
    return task.workspace is not None and task.workspace.opener == host and unpublished(task) is Effect.REQUEST


def _lasts(claimed_at: datetime | None, now: datetime) -> bool:
    return claimed_at is not None and age_seconds(claimed_at, now) < CLAIM_SECONDS
