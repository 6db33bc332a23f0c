"""The checks that decide whether a task may take a worker."""

from .backoff import Breaker, FailedAttempt, next_trial_at
from .checks import (
    OF_BUDGETS, PROBED, QUEUE_ONLY, Reason, applying, earlier_jobs_running, ends_at, exhausting, goes_ahead,
    lane_holders, missing_evidence, obstacles, ownerless_enrollments, quota_back_at, retry_at, short_of,
    unfinished_dependencies, unknown_dependencies, unreported_roles,
)
from .executor import (
    BEAT_SECONDS, HERDR, LOCAL, ExecutorRecord, ExecutorState, Liveness, NativeProof, Probe, ProofReason, Session,
    callers_executor, executor_state, innermost_executor, is_wrong_caller, native_proof, new_executor,
)
from .facts import (
    Case, Facts, Worktree, books_of, capacity_of, case_of, checkout_to_read, files_to_read, open_roles, queue_settings,
    shared_holds,
)
from .item import Item, assess, judge
from .page import (
    LIMIT_DEFAULT, LIMIT_MAX, OFFSET_MAX, PAGE_BYTES_MAX, Page, PageCounts, Pagination, build_page, check_window,
)
from .starting import launch, reserve, start, waiting_step
from .state import Situation, State, StuckReason, is_stalled, jobs_out, situation
from .workers import (
    INDEPENDENT_ROLES, Reading, check_kind, check_worker, headroom, is_exhausted, lapses_at, new_reading, spent_quota,
)
