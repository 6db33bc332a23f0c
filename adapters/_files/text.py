"""From a file to its text, and the limits that the readers of JSON, YAML and TOML share."""

import io
import json
import os
from pathlib import Path
from typing import Any, BinaryIO

from .._errors import InputError, unreadable
from .paths import File

MIB = 1024 * 1024
BYTES_MAX = 2 * MIB
LEVELS_MAX = 32
TOO_DEEP = f"is nested more than {LEVELS_MAX} levels deep"
ONLY_COMMENTS = "is empty but for comments"


class Malformed(Exception):
    """A document that cannot be read at all. The message starts with the place, where that is known."""


def read_bytes(path: Path, bytes_max: int) -> bytes:
    if (data := _read_within(path, bytes_max)) is None:
        raise InputError("file_too_large", f"{path}: is larger than the limit of {bytes_max / MIB:g} MiB.")
    return data


def read_text(path: Path, bytes_max: int) -> str:
    return decode_text(read_bytes(path, bytes_max), path)


def decode_text(data: bytes, path: Path) -> str:
    """With or without a byte-order mark, in UTF-8 or UTF-16, with any line ends."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("invalid_file", f"{path}: line {line}: is not UTF-8 or UTF-16. Save it as UTF-8.") from error
    if not text.strip():
        raise InputError("invalid_file", f"{path}: is empty.")
    return text


def read_prose(file: File, bytes_max: int) -> str:
    """A brief or a report, which only people and agents read. It may be empty, and a bad byte spoils nothing."""
    return _prose(_read_within(file, _widest(bytes_max)), os.fspath(file), bytes_max)


def prose_from(stream: BinaryIO, name: str, bytes_max: int) -> str:
    return _prose(stream.read(_widest(bytes_max) + 1), name, bytes_max)


def _widest(bytes_max: int) -> int:
    """The limit of prose is on its size in UTF-8. A file may take four bytes for each of those, and for its mark."""
    return 4 * (bytes_max + 1)


def _prose(data: bytes | None, name: str, bytes_max: int) -> str:
    if data is None or len((text := data.decode(json.detect_encoding(data), "replace")).encode()) > bytes_max:
        raise InputError("file_too_large", f"{name}: is larger than the limit of {bytes_max:,} bytes.")
    return text


def _read_within(path: File, bytes_max: int) -> bytes | None:
    """None if the file has more."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            # `read` reserves all that it is asked for, so it is not asked for the limit. A pipe has no size.
            parts, left = [], bytes_max + 1 if size <= bytes_max else 0
            while left and (part := file.read(min(left, max(size, MIB)))):
                parts.append(part)
                left -= len(part)
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
    return b"".join(parts) if left else None


def is_deeper(document: object, levels: int) -> bool:
    """Whether its lists and mappings are nested more than this deep."""
    layer: list[Any] = [document]
    for _ in range(levels + 1):
        if not (nested := [value for value in layer if isinstance(value, dict | list)]):
            return False
        layer = [child for value in nested for child in (value.values() if isinstance(value, dict) else value)]
    return True
