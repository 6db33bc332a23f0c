"""What the factory is doing, as one value for every view."""

from .details import Dependency, ReportDetails, TaskDetails, task_details
from .freshness import AgeBand, CoverageStatus, FreshnessStatus, Laggard
from .jobs import JobDetails
from .pools import (
    CurrentRun, FinishedRun, PoolStatus, QueuedRun, RunState, ShownRun, finished_runs, pool_statuses, queued_runs,
)
from .status import Level, Measure, Status, Tile, is_room_kept, level, tiles
from .tasks import (
    ExecutorStatus, GrantedException, HoldStatus, OpenBreaker, RepositoryUsage, StuckTask, TaskHolder, TaskStatus,
    UnstartedTask, Usage, hold_statuses, task_status,
)
