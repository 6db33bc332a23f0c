"""The checks that decide whether a task may take a worker."""

from .checks import (
    Reason, applying, eligible_kinds, exhausting, goes_ahead, missing_evidence, ownerless_enrollments, retry_at,
    unfinished_dependencies, unknown_dependencies, unreported_roles,
)
from .executor import (
    BEAT_SECONDS, HERDR, LOCAL, ExecutorRecord, ExecutorState, Liveness, NativeProof, Probe, ProcessId, ProofReason,
    Session, executor_state, innermost_executor, is_wrong_caller, native_proof, new_executor,
)
from .facts import Case, Facts, Worktree, case_of, checkout_to_read, files_to_read, shared_holds
from .item import Item, assess, judge
from .page import LIMIT_DEFAULT, LIMIT_MAX, Page, PageCounts, Pagination, build_page, check_window
from .starting import launch, start
from .state import Situation, State, StuckReason, is_stalled, situation
from .workers import Reading, check_kind, check_worker, is_exhausted, new_reading
