"""What stands between an open request and its merge, and what follows: a repair, a merge, or a wait."""

from ._config import LandingSettings, MergeMethod, MergeWhen, RepairKind
from ._landing import (
    CheckRun, CheckState, Comment, Compare, Comparison, Merge, Plan, PostReport, ReadBrief, ReadChecks, Reading,
    ReadLog, Repair, Request, Review, ReviewState, Unreadable, UpdateBranch, decide, note_refused, note_reported,
    note_update,
)
from ._tasks import LandingStatus, Seen

__all__ = [
    "CheckRun", "CheckState", "Comment", "Compare", "Comparison", "LandingSettings", "LandingStatus", "Merge",
    "MergeMethod", "MergeWhen", "Plan", "PostReport", "ReadBrief", "ReadChecks", "ReadLog", "Reading", "Repair",
    "RepairKind", "Request", "Review", "ReviewState", "Seen", "Unreadable", "UpdateBranch", "decide", "note_refused",
    "note_reported", "note_update",
]
