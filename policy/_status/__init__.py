"""What the factory is doing, as one value for every view."""

from .activity import COUNTED_KINDS, WEEK, AbandonedTask, Activity, Figure, Period, activity_of, tasks_behind
from .details import Dependency, ReportDetails, Round, TaskDetails, task_details
from .discreet import event_without_output, why_without_output, without_output
from .freshness import AgeBand, CoverageStatus, FreshnessStatus, Laggard
from .health import Health, findings_of
from .jobs import JobDetails
from .pools import (
    CurrentRun, FinishedRun, PoolStatus, QueuedRun, RunState, ShownRun, finished_runs, pool_statuses, queued_runs,
)
from .quota import QuotaStatus, quota_statuses
from .recap import PAUSE_KINDS, Pause, Recap, RecapTask, recap_of
from .reviews import AwaitedReview
from .search import (
    PAGE_ROWS, Described, Listed, Match, Matches, Search, find_tasks, has_words, is_part, parse_page, parse_search,
)
from .status import Level, Measure, Status, Tile, is_room_kept, level, pools_in_use, tiles
from .tasks import (
    OPEN_STATES, ExecutorStatus, GrantedException, HoldStatus, OpenBreaker, RepositoryUsage, StuckTask, TaskHolder,
    TaskStatus, UnstartedTask, Usage, age_of, hold_statuses, task_status,
)
from .workers import Unserved, WorkerStatus
