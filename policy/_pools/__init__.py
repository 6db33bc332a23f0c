"""A run's life in its pool."""

from .commit_status import CommitStatus, final_status, pending_status
from .lanes import Placement, classify
from .record import RunOutcome, RunRecord, Subject, check_run, outcome_of_gone
from .rule import DEFAULT_LIMITS, Grants, PoolReason, Run, grant, misfit, pool_limits, verdicts
