"""Fair pools for builds and reviews: limits, holders and waiters in; grants and reasons out."""

from ._config import PoolLimit
from ._pools import Grants, Placement, PoolReason, Run, RunOutcome, Subject, classify, grant, pool_limits

__all__ = [
    "Grants", "Placement", "PoolLimit", "PoolReason", "Run", "RunOutcome", "Subject", "classify", "grant",
    "pool_limits",
]
