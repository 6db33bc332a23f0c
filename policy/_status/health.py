"""The whole status in one word."""

from enum import StrEnum, auto

from .._readiness import OF_BUDGETS, Reason, State
from .status import Status

_FOR_MEANS = frozenset({*OF_BUDGETS, Reason.QUOTA_EXHAUSTED}) - {Reason.JOB_LIMIT}


class Health(StrEnum):
    """The first of these that is true of the factory."""

    STALLED = auto()
    HINDERED = auto()
    STUCK = auto()
    PAUSED = auto()
    HELD = auto()
    RATIONED = auto()
    WORKING = auto()
    WAITING = auto()
    IDLE = auto()


def health_of(status: Status) -> Health:
    tasks = status.tasks
    holds = {
        Health.STALLED: tasks.stalled,
        Health.HINDERED: any(each.troubles for each in tasks.workers),
        Health.STUCK: tasks.attention,
        Health.PAUSED: tasks.breakers,
        Health.HELD: any(hold.task is None and hold.repository is None for hold in tasks.holds),
        Health.RATIONED: any(job.reason in _FOR_MEANS for job in tasks.queue),
        Health.WORKING: tasks.states[State.RUNNING] or any(pool.current for pool in status.pools),
        Health.WAITING: any(tasks.states.values()) or any(pool.queue for pool in status.pools),
    }
    return next((word for word, is_true in holds.items() if is_true), Health.IDLE)
