"""The file that says which mirror a folder is."""

import json
import os
from pathlib import Path

from wipgate.policy._freshness import NOT_PRIMARY, Identity

from .._errors import InputError
from .._files.json_ import parse_record
from .._files.syntax import Malformed
from .._files.text import MIB, read_text
from .._files.write import write_file
from .._system.locks import locked
from ._target import TargetError

MARKER = ".wipgate-mirror.json"
DEFAULT_LABEL = "mirror"
# The name of a mirror that has no marker yet, and so no receipts.
UNUSED = "mirror:"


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
