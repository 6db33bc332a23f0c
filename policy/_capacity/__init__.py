"""Who counts as in flight, and whether one more task may start."""

from .accounting import (
    NO_WORK, AssignmentRecord, DispatchRecord, ProgressRecord, Standing, TaskRecords, has_started, is_closed,
    is_in_flight, standing,
)
from .decision import (
    ANY_REPOSITORY, Backpressure, BlockingTasks, CapacityException, CapacityExceptionStatus, CapacityReason, Decision,
    Limit, ScopedCounts, ScopedLimits, decide_capacity,
)
from .snapshot import NAMES_SHOWN, Counts, Snapshot, Tally, can_be_shown, counted
