"""Which tasks could take a worker now. The view and a start run the same checks."""

from ._budgets import BudgetUse, Ledger, ledger_of
from ._leases import ProcessId
from ._readiness import (
    ExecutorRecord, ExecutorState, Facts, Item, Liveness, NativeProof, Page, PageCounts, Pagination, Probe, ProofReason,
    Reading, Reason, Session, State, Worktree, assess, build_page, launch, start,
)

__all__ = [
    "BudgetUse", "ExecutorRecord", "ExecutorState", "Facts", "Item", "Ledger", "Liveness", "NativeProof", "Page",
    "PageCounts", "Pagination", "Probe", "ProcessId", "ProofReason", "Reading", "Reason", "Session", "State",
    "Worktree", "assess", "build_page", "launch", "ledger_of", "start",
]
