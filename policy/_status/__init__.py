"""What the factory is doing, as one value for every view."""

from .freshness import AgeBand, CoverageStatus, FreshnessStatus, Laggard
from .pools import (
    CurrentRun, FinishedRun, PoolStatus, QueuedRun, RunState, ShownRun, finished_runs, pool_statuses, queued_runs,
)
from .status import Level, Measure, Status, Tile, is_room_kept, level, tiles
from .tasks import HoldStatus, RepositoryUsage, TaskHolder, TaskStatus, UnstartedTask, Usage, task_status
