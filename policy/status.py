"""What `Gate.status` and `Gate.show` return, and all that it holds."""

from ._queue import Trouble, TroubleCause, WorkerState
from ._readiness import Offer
from ._sync import IssueReason, NotAdmitted
from ._status import (
    AbandonedTask, Activity, AgeBand, AwaitedReview, CoverageStatus, CurrentRun, Dependency, ExecutorStatus,
    FinishedRun, FreshnessStatus, GrantedException, HoldStatus, JobDetails, Laggard, Level, Measure, OpenBreaker, Pause,
    Period, PoolStatus, QueuedRun, QuotaStatus, Recap, RecapTask, ReportDetails, RepositoryUsage, Round, RunState,
    Status, StuckTask, TaskDetails, TaskHolder, TaskStatus, Tile, Unserved, UnstartedTask, Usage, WorkerStatus,
)

__all__ = [
    "AbandonedTask", "Activity", "AgeBand", "AwaitedReview", "CoverageStatus", "CurrentRun", "Dependency",
    "ExecutorStatus", "FinishedRun", "FreshnessStatus", "GrantedException", "HoldStatus", "IssueReason", "JobDetails",
    "Laggard", "Level", "Measure", "NotAdmitted", "Offer", "OpenBreaker", "Pause", "Period", "PoolStatus", "QueuedRun",
    "QuotaStatus", "Recap", "RecapTask", "ReportDetails", "RepositoryUsage", "Round", "RunState", "Status", "StuckTask",
    "TaskDetails", "TaskHolder", "TaskStatus", "Tile", "Trouble", "TroubleCause", "Unserved", "UnstartedTask", "Usage",
    "WorkerState", "WorkerStatus",
]
