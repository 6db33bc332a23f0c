"""Which job goes next, and what its end means for its task and its worker kind."""

from .attempts import attempt_of, begin_trial, refund
from .choice import (
    QueuedJob, QueueOrder, Selection, can_go, check_selection, excepted, first_to_go, front, has_room_for_new, is_full,
    is_trial, jobs_of, no_start, outside_obstacle, queue_order, take_next, takes_new_tasks,
)
from .endings import FAILURES, Ending, end_job, ending_of, feedback_for, unless_quota_is_spent
from .idleness import Idleness, has_running_job, idleness
from .order import (
    NEVER_STARTED, NEW, Entry, after_start, entry_of, fairly, held_until, last_starts, priorities, share_of,
)
from .result import REPORT_BYTES_MAX, JobResult, overlaid, parse_result, text_problem
