"""Which repositories a bounded run refreshes, and what it may claim of each."""

from ._config import Freshness, HubPaths
from ._freshness import Candidate, Finding, Fire, Outcome, Receipt, StopReason, rank

__all__ = ["Candidate", "Finding", "Fire", "Freshness", "HubPaths", "Outcome", "Receipt", "StopReason", "rank"]
