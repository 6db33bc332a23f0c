"""Which job goes next, and what its end means for its task and its worker kind."""

from .attempts import attempt_of, begin_trial, refund, resumed
from .backlog import Backlog, Candidate
from .changes import Changes, updates_of
from .choice import Terms, Unread, choose, take, take_next
from .endings import (
    FAILURES,
    Ending,
    after_commit,
    check_close_on,
    end_job,
    ending_of,
    passes,
    rejected,
    unless_quota_is_spent,
    unprepared,
    with_default_report,
)
from .feedback import check_feedback, feedback_for, last_failure, remarks_for
from .idleness import Idleness, has_running_job, idleness
from .listing import QueuedJob, QueueOrder, front, queue_order
from .order import NEW, Demand, Entry, entry_of, held_until, last_starts
from .prompt import prompt_for
from .recording import record_end
from .result import REPORT_BYTES_MAX, JobResult, overlaid, parse_result, text_problem
from .selection import selected_roles, Selection, check_selection, is_wanted, jobs_of
from .works import (
    SeenWork,
    Trouble,
    TroubleCause,
    WorkerState,
    WorkRecord,
    among,
    has_room,
    first_with_lost_worker,
    first_without_worker,
    remembered,
    replaced,
    superseded,
    unless_disk_is_full,
    with_troubles,
)
from .spending import charged
