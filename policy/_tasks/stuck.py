"""The names of what stops a task until a person acts."""

from enum import StrEnum, auto


class StuckReason(StrEnum):
    """Why a task needs a person, where neither a `Reason` of the checks nor its `LandingStatus` says it."""

    WORKER_LOST = auto()
    WORKER_OVERDUE = auto()
    WORKER_SILENT = auto()
    EXECUTOR_LOST = auto()
    DEPENDENCY_CYCLE = auto()
    DEPENDENCY_ABANDONED = auto()
    DEPENDENCY_NEEDS_SLOT = auto()
    DEPENDENCY_NEEDS_LANE = auto()
    BRIEF_CHANGED = auto()
    NOTHING_TO_LAND = auto()
    PUBLISH_REFUSED = auto()
    BRANCH_DELETED = auto()
    BASE_MOVING = auto()
    MERGE_REFUSED = auto()


# Nothing is wrong with the work, so `retry` tries the merge again, with no round.
MERGE_GIVEN_UP = (StuckReason.BASE_MOVING, StuckReason.MERGE_REFUSED)
