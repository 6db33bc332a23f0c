"""A task as a value, and its transitions."""

from .admission import admit, admit_to_start, close, link, place, register
from .audit import Audit, handles, task_problems
from .inputs import (
    DEFAULT_EXECUTOR, NO_INPUTS, Binding, BoundFile, Checkout, Inputs, Profile, ProfileName, check_profile, recaptured,
    requested,
)
from .jobs import check_job, conclude, confirm, enroll, find_dispatch, give_up, record, resolve, settle, with_dispatch
from .phases import TRANSITIONS, PhaseEnd, accepted_head, earlier_roles, phase_roles, prerequisites, unended_jobs
from .progress import bind_evidence, escalate, hold, needs_head, new_hold, readback, report, resume, retry
from .pull_requests import Finding, Followed, Found, PullRequest, Sync, Watch, follow_up, match, watch
from .step import Step, StepStatus
from .summary import (
    Cause, Claim, TaskSummary, is_closed, markers, outcome, phase, records, revision_of, standing, started_at,
    starting_under, summarize,
)
from .task import (
    Delivery, Dispatch, Hold, Link, Outcome, OutcomeName, Phase, PlannedJob, ReadbackPhase, Settlement, Task, Verdict,
    VerdictName, next_time,
)
