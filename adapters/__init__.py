"""wipgate on a real machine: the classes that keep a store, and their errors."""

import os
from typing import TYPE_CHECKING

from ._lazy import lazy_names

if os.name != "posix":
    raise ImportError("wipgate.adapters needs Linux or macOS. The rules in wipgate.policy run anywhere.")

__all__ = [
    "AsyncGate",
    "Cancellation",
    "Gate",
    "InputError",
    "Job",
    "MustWait",
    "NothingToStart",
    "Pools",
    "Slot",
    "StoreError",
    "WipgateError",
    "Workspaces",
]

if TYPE_CHECKING:
    from ._errors import InputError, MustWait, NothingToStart, StoreError, WipgateError
    from ._gate.async_gate import AsyncGate
    from ._gate.gate import Gate
    from ._gate.jobs import Job
    from ._gate.workspaces.options import Workspaces
    from ._pools.grants import Cancellation
    from ._pools.pools import Pools
    from ._pools.slot import Slot
else:
    _HOMES = dict.fromkeys(__all__, "._errors") | {
        "AsyncGate": "._gate.async_gate",
        "Cancellation": "._pools.grants",
        "Gate": "._gate.gate",
        "Job": "._gate.jobs",
        "Pools": "._pools.pools",
        "Slot": "._pools.slot",
        "Workspaces": "._gate.workspaces.options",
    }
    __getattr__, __dir__ = lazy_names(__name__, _HOMES)
