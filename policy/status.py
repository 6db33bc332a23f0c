"""The `Status` that `Gate.status` returns, and all that it holds."""

from ._status import (
    AgeBand, CoverageStatus, CurrentRun, FinishedRun, FreshnessStatus, HoldStatus, Laggard, Level, Measure, PoolStatus,
    QueuedRun, RepositoryUsage, RunState, Status, TaskHolder, TaskStatus, Tile, UnstartedTask, Usage,
)

__all__ = [
    "AgeBand", "CoverageStatus", "CurrentRun", "FinishedRun", "FreshnessStatus", "HoldStatus", "Laggard", "Level",
    "Measure", "PoolStatus", "QueuedRun", "RepositoryUsage", "RunState", "Status", "TaskHolder", "TaskStatus", "Tile",
    "UnstartedTask", "Usage",
]
