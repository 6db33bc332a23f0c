"""The whole status in a few words."""

from enum import StrEnum, auto

from .._readiness import OF_BUDGETS, Reason, State
from .status import Status

_FOR_MEANS = frozenset({*OF_BUDGETS, Reason.QUOTA_EXHAUSTED}) - {Reason.JOB_LIMIT}


class Health(StrEnum):
    """What may be true of the factory, the gravest first."""

    UNSERVED = auto()
    STALLED = auto()
    HINDERED = auto()
    STUCK = auto()
    PAUSED = auto()
    HELD = auto()
    REVIEW = auto()
    RATIONED = auto()
    WORKING = auto()
    WAITING = auto()
    IDLE = auto()


def findings_of(status: Status) -> list[Health]:
    """All that hinders the factory, so that no one thing hides another. If nothing does, how it is getting on."""
    tasks = status.tasks
    hindrances = {
        Health.UNSERVED: tasks.needs_worker,
        Health.STALLED: tasks.stalled and not tasks.needs_worker,
        Health.HINDERED: any(each.troubles for each in tasks.workers),
        Health.STUCK: tasks.attention,
        Health.PAUSED: tasks.breakers,
        Health.HELD: any(hold.task is None for hold in tasks.holds),
        Health.REVIEW: tasks.behind_review,
        Health.RATIONED: any(job.reason in _FOR_MEANS for job in tasks._unstuck.jobs),
    }
    if found := [word for word, is_true in hindrances.items() if is_true]:
        return found
    # A build does not make up for a job that nobody takes.
    is_building = any(pool.current for pool in status.pools) and all(job.reason for job in tasks.queue)
    if tasks.states[State.RUNNING] or is_building:
        return [Health.WORKING]
    return [Health.WAITING if any(tasks.states.values()) or any(pool.queue for pool in status.pools) else Health.IDLE]
