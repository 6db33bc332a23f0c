"""A run's life in its pool."""

from .lanes import Placement, classify
from .lifecycle import Changes, Entry, Pool, arrive, cancel, change_limits, end_gone, is_overdue, leave, reap, starting
from .nesting import waits_for_ancestors
from .outcomes import CommitStatus, Exit, RunOutcome, final_status, outcome_of, outcome_of_waiter, pending_status
from .overtaking import later_run
from .record import RunRecord, Subject, check_run
from .rule import DEFAULT_LIMITS, Grants, PoolReason, Run, grant, misfit, pool_limits, verdicts
