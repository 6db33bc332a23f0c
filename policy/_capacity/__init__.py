"""Who counts as in flight, and whether one more task may start."""

from .accounting import (
    NO_WORK,
    AssignmentRecord,
    DispatchRecord,
    ProgressRecord,
    Standing,
    TaskRecords,
    has_started,
    is_closed,
    is_in_flight,
    standing,
)
from .decision import ANY_REPOSITORY, Backpressure, CapacityException, CapacityReason, Decision, Limit, decide_capacity
from .snapshot import Counts, Snapshot, Tally
