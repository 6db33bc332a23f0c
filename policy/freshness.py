"""Which repositories a bounded run refreshes, and what it may claim of each."""

from ._freshness import Candidate, Fire, Outcome, Receipt, rank

__all__ = ["Candidate", "Fire", "Outcome", "Receipt", "rank"]
