"""Which pull request is a task's, and what its fate means for the task."""

from .branches import BranchHead, bases_of, match_branch, own_heads, why_not_followed
from .issues import IssueChange, IssueNews, IssueReason, NotAdmitted, PassedOver, not_admitted
from .matching import Survey, check_bases, match, merged_into, standing_request
from .pull_requests import (
    Finding, Followed, Found, PullRequest, Sync, Watch, follow_up, followed_until, is_unfinished, watch, with_landing,
)
from .seeing import LandingDetails, landing_of, last_seen, still_seen
from .text import RequestText, harmless, plain, request_text
