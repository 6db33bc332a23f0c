"""A task as a value, and its transitions. Each gives a new task, or the same one when it is a repeat.

`start` and `launch`, which must pass the checks, are in `wipgate.policy.readiness`.
"""

from ._sync import Followed, Found, IssueChange, IssueNews, LandingDetails, Sync
from ._tasks import (
    Allowance, Audit, Binding, BoundFile, Cause, Checkout, Claim, Delivery, Hold, Inputs, JobOutcome, JobState,
    KeptWork, LandingStatus, Link, Outcome, Phase, Profile, RoundCause, Step, StepStatus, Task, TaskSummary, Verdict,
    Workspace, admit, arrange, bind_evidence, close, enroll, escalate, give_up, hold, readback, record, records,
    register, report, resolve, resume, retry, settle, spend, summarize,
)

__all__ = [
    "Allowance", "Audit", "Binding", "BoundFile", "Cause", "Checkout", "Claim", "Delivery", "Followed", "Found", "Hold",
    "Inputs", "IssueChange", "IssueNews", "JobOutcome", "JobState", "KeptWork", "LandingDetails", "LandingStatus",
    "Link", "Outcome", "Phase", "Profile", "RoundCause", "Step", "StepStatus", "Sync", "Task", "TaskSummary", "Verdict",
    "Workspace", "admit", "arrange", "bind_evidence", "close", "enroll", "escalate", "give_up", "hold", "readback",
    "record", "records", "register", "report", "resolve", "resume", "retry", "settle", "spend", "summarize",
]
