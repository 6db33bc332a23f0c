"""Which job goes next: finish first, then priority, then a fair share for each repository."""

from ._queue import QueuedJob, QueueOrder, Selection, queue_order, take_next
from ._readiness import Breaker, FailedAttempt

__all__ = ["Breaker", "FailedAttempt", "QueueOrder", "QueuedJob", "Selection", "queue_order", "take_next"]
