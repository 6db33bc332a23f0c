"""The checks that decide whether a task may take a worker."""

from .backoff import Breaker, FailedAttempt, is_within, next_trial_at
from .checks import OF_BUDGETS, OTHER_CALLER, PROBED, Reason, applying, goes_ahead, obstacles, retry_at
from .executor import (
    BEAT_SECONDS, HERDR, LOCAL, ExecutorRecord, ExecutorState, Liveness, NativeProof, Probe, ProofReason, Session,
    callers_executor, executor_state, innermost_executor, is_wrong_caller, native_proof, new_executor,
)
from .facts import (
    Case, Facts, Worktree, books_of, capacity_of, case_of, checkout_to_read, files_to_read, queue_settings,
    shared_holds,
)
from .item import Item, assess, judge
from .limits import LIMITS, count_and_limit, unplaced
from .moving import ROWS, next_steps, obstacles_in, remedies_for, remedies_of, sending_back, tasks_in_the_way
from .page import (
    LIMIT_DEFAULT, LIMIT_MAX, OFFSET_MAX, PAGE_BYTES_MAX, Page, PageCounts, Pagination, build_page, check_window,
)
from .remedies import finishing
from .rows import FOR_OTHER_TASKS, Action, Obstacle, Offer, Remedy, Row, Setting
from .starting import launch, reserve, start, waiting_step
from .state import Situation, State, halted_by, is_stalled, situation, situations
from .stuck import STUCK_REASONS, TURN
from .why import Why, why_of
from .workers import (
    INDEPENDENT_ROLES, Reading, check_kind, check_worker, headroom, is_exhausted, lapses_at, new_reading, spent_quota,
)
