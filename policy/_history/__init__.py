"""What has happened, and what it says about limits."""

from .advice import Advice, advise
from .findings import ENDED_MIN, Ground, Proposed
from .from_commits import Commit, merged_branches, repository_of
from .from_pulls import FORGE_BLIND_SPOTS, span_of_pull_request
from .from_records import FOREMAN_BLIND_SPOTS, RUN_BLIND_SPOTS, TASK_BLIND_SPOTS, spans_of_foreman_task, spans_of_task
from .history import Basis, History, RunSpan, TaskSpan, Unusable
from .pressure import Level, Pressure
from .replaying import Comparison, Figures, Replay, replay
from .stays import Spread
from .timeline import Moment
