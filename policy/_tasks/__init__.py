"""A task as a value, and its transitions."""

from .admission import BRIEF_BYTES_MAX, admit, admit_to_start, arrange, check_base, close, link, place, register
from .attending import (
    DEFER_STATUS,
    JobState,
    attend,
    cancel,
    deadline_of,
    is_lost,
    is_overdue,
    is_too_late,
    job_state,
    must_stop,
    note_spawn,
    outcome_of_command,
    outcome_of_orphan,
)
from .audit import Audit, handles, task_problems
from .controls import (
    Allowance,
    Until,
    check_hold_name,
    end_time,
    hold,
    holding,
    holds_on,
    new_allowance,
    new_hold,
    resume,
    with_allowance,
    with_hold,
    without_hold,
)
from .dependencies import awaited, check_no_cycle, in_cycles, reachable
from .dispatch import (
    Attendance,
    CloseOn,
    Delivery,
    Dispatch,
    DispatchState,
    JobEnd,
    JobEvent,
    JobOutcome,
    Settlement,
    Verdict,
    VerdictName,
)
from .inputs import (
    DEFAULT_EXECUTOR,
    Binding,
    BoundFile,
    Checkout,
    Inputs,
    Profile,
    ProfileName,
    recaptured,
    requested,
    stored_text,
)
from .jobs import (
    check_job,
    confirm,
    drop,
    enroll,
    find_dispatch,
    give_up,
    record,
    resolve,
    settle,
    spend,
    with_dispatch,
)
from .landing import REVIEW_LABEL, Landing, Sighting
from .listening import is_silent, mind_silence, note_output
from .phases import (
    ROLES,
    TRANSITIONS,
    WORKER_BLOCKED,
    PhaseEnd,
    accepted_head,
    awaits_landing,
    earlier_roles,
    jobs_out,
    open_roles,
    phase_roles,
    prerequisites,
    unended_jobs,
)
from .progress import bind_evidence, escalate, needs_head, readback, report, with_setback
from .publishing import (
    REQUEST_SECONDS,
    Effect,
    Place,
    begin_work,
    check_own_branch,
    claim_request,
    due,
    has_branch,
    holder_of,
    in_life,
    is_at,
    last_report,
    note_conflict,
    note_kept,
    note_problem,
    note_pushed,
    note_removed,
    note_requested,
    opens_request,
    unpublished,
)
from .rounds import FEEDBACK_BYTES_MAX, open_feedback, retry, send_back
from .step import Step, StepStatus
from .summary import (
    Cause,
    Claim,
    TaskSummary,
    claims_of,
    has_nothing_to_land,
    why_nothing_to_land,
    is_closed,
    markers,
    outcome,
    phase,
    records,
    revision_of,
    revived_at,
    standing,
    started_at,
    starting_under,
    summarize,
)
from .task import (
    Admission,
    Hold,
    Link,
    Move,
    Outcome,
    OutcomeName,
    Phase,
    PlannedJob,
    ReadbackPhase,
    RoundCause,
    Setback,
    Task,
    next_time,
    with_closure,
)
from .waking import ANYTHING, EVERYONE, OTHER, Topics, passed_on, to_wake, topics_of, waits_for
from .workspace import KeptWork, Workspace
