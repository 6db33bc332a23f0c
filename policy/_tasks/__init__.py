"""A task as a value, and its transitions."""

from .admission import admit, admit_to_start, close, link, place, register
from .audit import Audit, handles, task_problems
from .controls import (
    Allowance, Until, check_hold_name, hold, holding, holds_on, new_allowance, new_hold, resume, with_allowance,
    with_hold, without_hold,
)
from .dependencies import awaited, check_no_cycle, in_cycles, reachable
from .inputs import DEFAULT_EXECUTOR, Binding, BoundFile, Checkout, Inputs, Profile, ProfileName, recaptured, requested
from .jobs import check_job, conclude, confirm, enroll, find_dispatch, give_up, record, resolve, settle, with_dispatch
from .phases import TRANSITIONS, PhaseEnd, accepted_head, earlier_roles, phase_roles, prerequisites, unended_jobs
from .progress import bind_evidence, escalate, needs_head, readback, report, retry
from .pull_requests import Finding, Followed, Found, PullRequest, Sync, Watch, follow_up, match, watch
from .step import Step, StepStatus
from .summary import (
    Cause, Claim, TaskSummary, is_closed, markers, outcome, phase, records, revision_of, standing, started_at,
    starting_under, summarize,
)
from .task import (
    Delivery, Dispatch, Hold, Link, Move, Outcome, OutcomeName, Phase, PlannedJob, ReadbackPhase, Settlement, Task,
    Verdict, VerdictName, next_time,
)
