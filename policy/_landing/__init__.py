"""From an open request to its merge: what stands in the way, and what to do about it."""

from .actions import Action, Merge, Plan, PostReport, Repair, UpdateBranch
from .claims import ACT_SECONDS, claim, claim_request, opens_request, release
from .found import branch_request, needs_base, unread_request
from .reading import (
    Answer, CheckRun, CheckState, Comment, Compare, Comparison, Question, ReadBrief, ReadChecks, Reading, ReadLog,
    Request, Review, ReviewState, Unreadable, is_own, marker,
)
from .recording import is_only_reread, note_refused, note_reported, note_update, same_work
from .reviews import command_of
from .rule import decide
