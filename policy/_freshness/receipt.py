"""A receipt, the job that it belongs to, and the proof of a primary without which there is none."""

from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import Any

from attrs import field, frozen, validators
from returns.result import Result, Success

from .._names import label_problem
from .._refusal import Refusal, refuse, shown

# A receipt or an event of the log, as it was read.
Row = Mapping[str, Any]

RECEIPT_SCHEMA = "repo-manager.freshness-receipt.v1"
FORGE = "forge"
NOT_PRIMARY = "target_not_primary"


@frozen(kw_only=True)
class Job:
    """Whose receipts count. None is any."""

    definition_id: str | None
    target: str | None = None
    label: str | None = None

    def owns(self, row: Row) -> bool:
        """Another runner's rows name no target, and are known by their label."""
        if self.definition_id is not None and row.get("definition_id") != self.definition_id:
            return False
        if self.target is not None and row.get("target", self.target) != self.target:
            return False
        return self.label is None or row.get("instance_label") in (self.label, None)


class Outcome(StrEnum):
    """How an attempt to refresh a repository ended. Only the first two make it fresh.

    Attributes:
        APPLIED: The verified primary is now at the forge's commit.
        NOOP: It was there already, by the last receipt.
        QUEUED: The target took the work, and has not finished it.
        FAILED: Something went wrong. The receipt's `reason` says what.
        REFUSED: The target declined the repository.
        SKIPPED: The repository is empty.
    """

    APPLIED = auto()
    NOOP = auto()
    QUEUED = auto()
    FAILED = auto()
    REFUSED = auto()
    SKIPPED = auto()


SUCCESSES = frozenset({Outcome.APPLIED, Outcome.NOOP})


@frozen
class Identity:
    """What a target says of itself. None is what it did not say."""

    primary: bool | None
    label: str | None


def doubt(identity: Identity, expected_label: str | None) -> str | None:
    """Why this is not the primary that was meant, in words."""
    if identity.primary is not True:
        return "is not the primary" if identity.primary is False else "does not say that it is the primary"
    if label_problem(identity.label):
        return "names no instance label"
    if expected_label not in (None, identity.label):
        return f"has the instance label {shown(identity.label)}, not {shown(expected_label)}"
    return None


@frozen
class Primary:
    """A verified target. `target` tells it from another with the same label."""

    target: str
    identity: Identity

    def __attrs_post_init__(self) -> None:
        if words := doubt(self.identity, None):
            raise ValueError(f"The target {words}.")

    @property
    def label(self) -> str:
        return str(self.identity.label)


def verify_primary(target: str, identity: Identity, expected_label: str | None) -> Result[Primary, Refusal]:
    if words := doubt(identity, expected_label):
        return refuse(NOT_PRIMARY, f"The target {words}. Nothing was written; check its address and label.")
    return Success(Primary(target, identity))


@frozen(kw_only=True)
class Stamp:
    """What all receipts of one fire have in common."""

    primary: Primary = field(validator=validators.instance_of(Primary))
    runner_revision: str
    definition_id: str
    definition_version: str
    fire_id: str

    @property
    def job(self) -> Job:
        return Job(definition_id=self.definition_id, target=self.primary.target, label=self.primary.label)

    def _write(self) -> dict[str, Any]:
        return {
            "primary": True,
            "instance_label": self.primary.label,
            "target": self.primary.target,
            "runner_revision": self.runner_revision,
            "definition_id": self.definition_id,
            "definition_version": self.definition_version,
            "fire_id": self.fire_id,
        }


@frozen(kw_only=True)
class Receipt:
    """The record of one attempt to refresh a repository. `to_wire` gives its line in the file of receipts.

    Attributes:
        repository: Its name, as `owner/name`.
        outcome: How the attempt ended.
        reason: A code for that, wipgate's or the target's own. None if it was applied.
        detail: The same in words.
        forge_commit: The head of its default branch, if that could be read.
        expected_commit: The commit that the target says it was asked for.
        derived_commit: The commit that the target says it has.
        started_at: When the attempt began.
        finished_at: When it ended.
    """

    repository: str
    outcome: Outcome
    reason: str | None = None
    detail: str | None = None
    forge_commit: str | None = None
    expected_commit: str | None = None
    derived_commit: str | None = None
    started_at: datetime
    finished_at: datetime
    _stamp: Stamp = field(validator=validators.instance_of(Stamp))

    def _write(self) -> dict[str, Any]:
        return {
            "schema": RECEIPT_SCHEMA,
            "repository": self.repository,
            "forge_commit": self.forge_commit,
            "expected_commit": self.expected_commit,
            "derived_commit": self.derived_commit,
            "outcome": str(self.outcome),
            "reason": self.reason,
            "detail": self.detail,
            "source": FORGE,
            **self._stamp._write(),
            "started_at": self.started_at.astimezone(UTC).isoformat(),
            "finished_at": self.finished_at.astimezone(UTC).isoformat(),
        }
