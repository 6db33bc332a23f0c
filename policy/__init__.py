"""wipgate's rules, with no I/O, clock or state: time and identifiers arrive as arguments.

This module has the configuration and the capacity decision. Each other part has a module of its own.
"""

from ._capacity import (
    AssignmentRecord, Backpressure, BlockingTasks, CapacityException, CapacityExceptionStatus, CapacityReason, Counts,
    Decision, DispatchRecord, Limit, ProgressRecord, ScopedCounts, ScopedLimits, Snapshot, TaskRecords, decide_capacity,
)
from ._config import (
    Budget, Build, Config, Fault, LandingSettings, Measure, MergeMethod, MergeWhen, QueueSettings, RepairKind, Revision,
    SettingChange, Trigger, WorkerKind, parse_config,
)
from ._refusal import Refusal
from ._wire import from_wire, to_wire

__all__ = [
    "AssignmentRecord", "Backpressure", "BlockingTasks", "Budget", "Build", "CapacityException",
    "CapacityExceptionStatus", "CapacityReason", "Config", "Counts", "Decision", "DispatchRecord", "Fault",
    "LandingSettings", "Limit", "Measure", "MergeMethod", "MergeWhen", "ProgressRecord", "QueueSettings", "Refusal",
    "RepairKind", "Revision", "ScopedCounts", "ScopedLimits", "SettingChange", "Snapshot", "TaskRecords", "Trigger",
    "WorkerKind", "decide_capacity", "from_wire", "parse_config", "to_wire",
]
