"""What `sync` knows of a task's pull request."""

from datetime import datetime

from attrs import field, frozen

from .._wire import OPTIONAL

# The log and the budgets' charges name all work by a role, and have this one for an open request.
REVIEW_LABEL = "reviewer#pull-request"
NOTHING_TO_LAND = "nothing_to_land"
BRANCH_DELETED = "branch_deleted"


@frozen
class Sighting:
    """A pull request that `sync` has met: the branch that it came from, and whether its merge was stacked."""

    number: int
    branch: str | None = field(default=None, metadata=OPTIONAL)
    stacked: bool = field(default=False, metadata=OPTIONAL)


@frozen(kw_only=True)
class Landing:
    """Only `sync` adds to it.

    Attributes:
        sightings: The requests that a renamed branch would hide.
        review_since: When a request was first seen open. From then on the task counts as in integration.
        missed_at: When the work was found to be done, with no request. Any later record of the task outdates that.
        merged_at: When the forge merged its request, which may be long before `sync` sees it.
        branch: On plain git, the branch that was last seen with work that had not landed.
        head: Its head then.
    """

    sightings: tuple[Sighting, ...] = field(default=(), metadata=OPTIONAL)
    review_since: datetime | None = field(default=None, metadata=OPTIONAL)
    missed_at: datetime | None = field(default=None, metadata=OPTIONAL)
    merged_at: datetime | None = field(default=None, metadata=OPTIONAL)
    branch: str | None = field(default=None, metadata=OPTIONAL)
    head: str | None = field(default=None, metadata=OPTIONAL)
