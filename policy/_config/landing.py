"""The section `task_landing`: what is repaired, and what is merged."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Any

from attrs import evolve, field, frozen


class RepairKind(StrEnum):
    """What may begin a repair: a failed check, a request for changes, or a conflict with the base."""

    CHECKS = auto()
    REVIEW = auto()
    CONFLICT = auto()


class MergeWhen(StrEnum):
    """When `work` merges: never, once the checks have passed and a writer has approved, or on the checks alone."""

    NEVER = auto()
    APPROVED = auto()
    GREEN = auto()


class MergeMethod(StrEnum):
    """How a request is merged: with a merge commit, or as one commit."""

    MERGE = auto()
    SQUASH = auto()


@frozen(kw_only=True)
class LandingSettings:
    """The section `task_landing`. It holds at once for all tasks, also those in flight.

    Attributes:
        repair: What begins a round. None is everything for a task with a workspace, and nothing for any other.
        max_rounds: After so many further rounds, for reviews and repairs together, a task is escalated.
        checks: The names of the checks that count. None is all that report, and merges nothing.
        reviewers: Bots whose reviews are heard, though they approve nothing.
        settle_seconds: A repair waits until no comment is newer than this.
        merge: When `work` merges.
        merge_method: How it does.
        repositories: By `owner/name` in lower case, the fields that differ there.
    """

    repair: tuple[RepairKind, ...] | None = None
    max_rounds: int = 5
    checks: tuple[str, ...] | None = None
    reviewers: tuple[str, ...] = ()
    settle_seconds: float = 60.0
    merge: MergeWhen = MergeWhen.NEVER
    merge_method: MergeMethod = MergeMethod.MERGE
    repositories: Mapping[str, Mapping[str, Any]] = field(factory=dict, hash=False)

    def of(self, repository: str | None) -> "LandingSettings":
        """As they hold in that repository."""
        return evolve(self, **self.repositories.get(repository or "", {}), repositories={})
