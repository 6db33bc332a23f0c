"""What is kept fresh."""

from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from wipgate.policy._freshness import Answer, Candidate, Identity

from .._errors import WipgateError

if TYPE_CHECKING:
    from .._forge.client import Head

UNREACHABLE = "target_unreachable"


class TargetError(WipgateError):
    """The target is not the verified primary (`target_not_primary`) or cannot be reached (`target_unreachable`)."""


class Target(Protocol):
    def identify(self, deadline: float, *, create: bool) -> tuple[str, Identity]:
        """A name that tells it from every other target, and what it says of itself."""

    def repositories(self, deadline: float) -> list[Candidate]:
        """The active ones."""

    def backing_times(self, repositories: list[str], deadline: float) -> dict[str, datetime]:
        """When its data on each was last synced, as far as it says so in time."""

    def reconcile(self, repository: str, head: "Head", fire_id: str, deadline: float) -> Answer: ...

    def close(self) -> None: ...
