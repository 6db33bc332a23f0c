"""Paths as users give them. This imports little, since nearly every command needs it."""

import os
from pathlib import Path

from .._errors import InputError

File = str | os.PathLike[str]


def absolute(path: File) -> str:
    return os.path.abspath(os.path.expanduser(path))


def replaceable(file: str) -> Path:
    """Where a result goes that takes this file's place. A link is followed, so it stays a link."""
    if os.path.exists(file) and not os.path.isfile(file):
        raise InputError("invalid_file", f"{file} is no regular file, so it cannot be replaced.")
    return Path(os.path.realpath(file))
