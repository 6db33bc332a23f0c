"""What has happened, and what it says about limits."""

from .advice import Advice, PoolAdvice, TaskAdvice, advise
from .doubts import Doubt
from .estimate import Estimate, Likely
from .from_merges import FORGE_BLIND_SPOTS, Commit, merged_branches, repository_of, span_of_pull_request
from .from_records import FOREMAN_BLIND_SPOTS, RUN_BLIND_SPOTS, TASK_BLIND_SPOTS, spans_of_foreman_task, spans_of_task
from .history import Basis, History, RunSpan, TaskSpan, Unusable, last_in_force, with_landings
from .intervals import Spread
from .pressure import Band, Level, Moment, Pressure, bands
from .proposals import ENDED_MIN, Ground, Knee, Proposed, TaskLimits
from .replaying import BUDGETS_LEFT_OUT, Comparison, Figures, Replay, replay
