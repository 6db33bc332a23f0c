"""The checks that decide whether a task may take a worker."""

from .checks import (
    Reason, applying, eligible_kinds, goes_ahead, missing_evidence, ownerless_enrollments, unfinished_dependencies,
    unknown_dependencies, unreported_roles,
)
from .executor import (
    BEAT_SECONDS, HERDR, LOCAL, ExecutorRecord, ExecutorState, Liveness, NativeProof, Probe, ProcessId, ProofReason,
    Session, innermost_executor, is_wrong_caller, native_proof, new_executor,
)
from .facts import Case, Facts, Worktree, case_of, checkout_to_read, files_to_read
from .item import Item, assess, judge
from .page import LIMIT_DEFAULT, LIMIT_MAX, Page, PageCounts, Pagination, build_page, check_window
from .starting import launch, start
from .workers import Reading, check_kind, check_worker, headroom, is_exhausted, new_reading, roster
