"""What a fire needs of a mirror or a hub, and the marker file that says which mirror a folder is."""

import json
import os
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from wipgate.policy._freshness import NOT_PRIMARY, Answer, Candidate, Identity

from .._errors import InputError, WipgateError
from .._files.json_ import parse_record
from .._files.text import MIB, Malformed, read_text
from .._files.write import write_file
from .._system.locks import locked

if TYPE_CHECKING:
    from .._forge.client import Head

UNREACHABLE = "target_unreachable"

MARKER = ".wipgate-mirror.json"
DEFAULT_LABEL = "mirror"
# The name of a mirror that has no marker yet, and so no receipts.
UNUSED = "mirror:"


class TargetError(WipgateError):
    """The mirror or hub cannot be refreshed.

    Attributes:
        code: `target_not_primary` if it is not the verified primary, `target_unreachable` if it cannot be reached.
    """


class Target(Protocol):
    def identify(self, deadline: float, *, create: bool) -> tuple[str, Identity]:
        """A name that tells it from every other target, and what it says of itself."""

    def repositories(self, deadline: float) -> list[Candidate]:
        """The active ones."""

    def backing_times(self, repositories: list[str], deadline: float) -> dict[str, datetime]:
        """When its data on each was last synced, as far as it says so in time."""

    def reconcile(self, repository: str, head: "Head", fire_id: str, deadline: float) -> Answer: ...

    def close(self) -> None: ...


def read_marker(folder: Path) -> tuple[str, Identity] | None:
    """Its id is random, so a mirror that was lost and made again does not inherit the receipts of the old one."""
    try:
        os.lstat(folder / MARKER)
    except FileNotFoundError:
        return None
    try:
        marker = parse_record(read_text(folder / MARKER, MIB))
        for key in ("id", "role", "instance_label"):
            if not isinstance(marker.get(key), str):
                raise Malformed(f"{key}: is missing, or is not text")
    except (InputError, Malformed) as error:
        cause = str(error).removeprefix(f"{folder / MARKER}: ").rstrip(".")
        raise TargetError(NOT_PRIMARY, f"{folder / MARKER} is no readable marker: {cause}. Restore it.") from error
    return f"mirror:{marker['id']}", Identity(marker["role"] == "primary", marker["instance_label"])


def write_marker(folder: Path, label: str, wait_seconds_max: float) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder / f"{MARKER}.lock", wait_seconds_max):
        if read_marker(folder) is None:
            marker = {"schema_version": 1, "id": os.urandom(8).hex(), "role": "primary", "instance_label": label}
            write_file(folder / MARKER, json.dumps(marker, indent=2) + "\n", overwrite=False)
