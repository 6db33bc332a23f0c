"""Who counts as in flight, and whether one more task may start."""

from .accounting import NO_WORK, AssignmentRecord, DispatchRecord, ProgressRecord, Standing, TaskRecords, is_in_flight
from .decision import ANY_REPOSITORY, Backpressure, CapacityException, CapacityReason, Decision, Limit, decide_capacity
from .snapshot import Counts, Snapshot, Tally
