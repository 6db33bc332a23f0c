"""Which job goes next, and what its end means: a retry, an escalation, or a pause of its worker kind."""

from ._queue import (
    Changes, Ending, JobResult, QueuedJob, QueueOrder, Selection, feedback_for, queue_order, record_end, take_next,
)
from ._readiness import Breaker, FailedAttempt

__all__ = [
    "Breaker", "Changes", "Ending", "FailedAttempt", "JobResult", "QueueOrder", "QueuedJob", "Selection",
    "feedback_for", "queue_order", "record_end", "take_next",
]
