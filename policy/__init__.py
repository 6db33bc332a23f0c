"""wipgate's rules, with no I/O, clock or state: time and identifiers arrive as arguments.

This module has the configuration and the capacity decision. Each other part has a package of its own.
"""

from ._capacity import (
    AssignmentRecord,
    Backpressure,
    CapacityReason,
    Decision,
    DispatchRecord,
    Limit,
    ProgressRecord,
    Snapshot,
    TaskRecords,
    decide_capacity,
)
from ._config import Config, Fault, parse_config
from ._refusal import Refusal
from ._wire import from_wire, to_wire

__all__ = [
    "AssignmentRecord",
    "Backpressure",
    "CapacityReason",
    "Config",
    "Decision",
    "DispatchRecord",
    "Fault",
    "Limit",
    "ProgressRecord",
    "Refusal",
    "Snapshot",
    "TaskRecords",
    "decide_capacity",
    "from_wire",
    "parse_config",
    "to_wire",
]
