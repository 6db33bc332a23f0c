"""What `sync` knows of a task's pull request."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum, auto

from attrs import field, frozen

from .._time import age_seconds
from .._wire import OPTIONAL

# The log and the budgets' charges name all work by a role, and have this one for an open request.
REVIEW_LABEL = "reviewer#pull-request"
WAIT_SECONDS_MAX = 2 * 3600


class LandingStatus(StrEnum):
    """What stands between an open request and its merge. The first that applies is its status."""

    DRAFT = auto()
    CONFLICT = auto()
    CHANGES_REQUESTED = auto()
    CHECKS_FAILED = auto()
    BASE_FAILING = auto()
    UNKNOWN = auto()
    CHECKS_PENDING = auto()
    AWAITING_REVIEW = auto()
    READY_TO_MERGE = auto()

    @property
    def is_wait(self) -> bool:
        """Whether it should clear by itself, with no agent or person asked to do anything."""
        return self in (LandingStatus.BASE_FAILING, LandingStatus.UNKNOWN, LandingStatus.CHECKS_PENDING)


@frozen(kw_only=True)
class Seen:
    """A task's open request, as it was last read.

    Attributes:
        status: What stands between it and its merge.
        pull_request: Its number. Plain git has none.
        url: Its page.
        head: The commit that was judged; None if none could ever be read.
        read_at: When the reading began.
        since: Since when this head has had this status, or one wait after another.
        head_since: When this head was first seen.
        failing: The checks that have failed on the head, also those that do not count.
        checks: The `CheckState` of each check on the head, by name. None if they could not be read.
        reviews: The `ReviewState` of each approval and objection that counts, by author. Likewise.
        conflicts: The files that conflict with the base, if git has named them.
        waits_for: The task whose turn it is, to be repaired or merged.
        stuck: Why nothing follows without a person: the status, `base_moving` or `merge_refused`.
        detail: What the status leaves unsaid, in a sentence, such as the forge's own words.
        only_shown: Whether the task has neither a workspace nor a `task_landing`, and so is never stuck for this.
    """

    status: LandingStatus
    pull_request: int | None
    url: str | None
    head: str | None
    read_at: datetime
    since: datetime
    head_since: datetime
    failing: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    checks: Mapping[str, str] | None = field(default=None, hash=False, metadata=OPTIONAL)
    reviews: Mapping[str, str] | None = field(default=None, hash=False, metadata=OPTIONAL)
    conflicts: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    waits_for: str | None = field(default=None, metadata=OPTIONAL)
    stuck: str | None = field(default=None, metadata=OPTIONAL)
    detail: str | None = field(default=None, metadata=OPTIONAL)
    only_shown: bool = field(default=False, metadata=OPTIONAL)

    def why_stuck(self, now: datetime) -> str | None:
        """The reason, if its task has no job due or running. A wait becomes one after two hours."""
        if self.only_shown:
            return None
        is_overdue = self.status.is_wait and age_seconds(self.since, now) >= WAIT_SECONDS_MAX
        return self.stuck or (str(self.status) if is_overdue else None)


@frozen
class Repaired:
    """The head for which the last repair began, and what wipgate had published by then."""

    head: str
    published: str | None


@frozen
class Turn:
    """A repair of a conflict has begun. Others that conflict in these files wait until its task has landed."""

    files: tuple[str, ...]
    at: datetime


@frozen
class BaseMerge:
    """wipgate's own clean merge of the base into the head `old`. It is `in_line` if it was made in order to merge."""

    old: str
    new: str
    at: datetime
    in_line: bool


@frozen(kw_only=True)
class MergeRefusal:
    """The forge has refused `times` to merge or update this head, first at `since` and last `at`."""

    head: str
    words: str
    times: int
    since: datetime
    at: datetime


@frozen
class Sighting:
    """A pull request that `sync` has met: the branch that it came from, and whether its merge was stacked."""

    number: int
    branch: str | None = field(default=None, metadata=OPTIONAL)
    stacked: bool = field(default=False, metadata=OPTIONAL)


@frozen
class Asked:
    """The question of the job `dispatch` was posted on the request or the issue `number`."""

    dispatch: str
    number: int
    at: datetime


@frozen(kw_only=True)
class Landing:
    """All that is remembered of the way to a merge.

    Attributes:
        sightings: The requests that a renamed branch would hide.
        review_since: When a request was first seen open. From then on the task counts as in integration.
        missed_at: When the work was found to be done, with no request. Any later record of the task outdates that.
        merged_at: When the forge merged its request, which may be long before `sync` sees it.
        merged_url: The page of that request, if it was read while it was open.
        branch: On plain git, the branch that was last seen with work that had not landed.
        head: Its head then.
        seen: Its open request, as it was last read.
        answered: A key for each cause that a round has answered.
        causes_since: Since when causes have waited for a round.
        report_due: The round for a review whose report is yet to be posted.
        asked: The last question that was posted.
        claimed_at: When a `work` set about merging it, or posting on it.
        from_outsider: Whether its issue is by someone who is no writer, so that a merge always needs an approval.
    """

    sightings: tuple[Sighting, ...] = field(default=(), metadata=OPTIONAL)
    review_since: datetime | None = field(default=None, metadata=OPTIONAL)
    missed_at: datetime | None = field(default=None, metadata=OPTIONAL)
    merged_at: datetime | None = field(default=None, metadata=OPTIONAL)
    merged_url: str | None = field(default=None, metadata=OPTIONAL)
    branch: str | None = field(default=None, metadata=OPTIONAL)
    head: str | None = field(default=None, metadata=OPTIONAL)
    seen: Seen | None = field(default=None, metadata=OPTIONAL)
    answered: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    causes_since: datetime | None = field(default=None, metadata=OPTIONAL)
    repaired: Repaired | None = field(default=None, metadata=OPTIONAL)
    turn: Turn | None = field(default=None, metadata=OPTIONAL)
    base_merges: tuple[BaseMerge, ...] = field(default=(), metadata=OPTIONAL)
    refusal: MergeRefusal | None = field(default=None, metadata=OPTIONAL)
    report_due: int | None = field(default=None, metadata=OPTIONAL)
    asked: Asked | None = field(default=None, metadata=OPTIONAL)
    claimed_at: datetime | None = field(default=None, metadata=OPTIONAL)
    from_outsider: bool = field(default=False, metadata=OPTIONAL)
