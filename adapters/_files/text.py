"""From a file to its text, and the limits that the readers of JSON, YAML and TOML share."""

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
    if not left:
        raise InputError("file_too_large", f"{path}: is larger than the limit of {bytes_max / MIB:g} MiB.")
    return b"".join(parts)


def read_text(path: Path, bytes_max: int) -> str:
    return decode_text(read_bytes(path, bytes_max), path)


def read_prose(file: File, bytes_max: int) -> str:
    try:
        with open(file, "rb") as stream:
            return prose_from(stream, os.fspath(file), bytes_max)
    except (OSError, ValueError) as error:
        raise unreadable(Path(file), error) from error


def prose_from(stream: BinaryIO, name: str, bytes_max: int) -> str:
    """A brief or a report, which only people and agents read. It may be empty, and a bad byte spoils nothing."""
    # The limit is on its size in UTF-8. In UTF-32 it may be four times as long, and have a mark in front.
    data = stream.read(4 * bytes_max + 5)
    text = data.decode(json.detect_encoding(data), "replace")
    if len(text.encode()) > bytes_max:
        raise InputError("file_too_large", f"{name}: is larger than the limit of {bytes_max:,} bytes.")
    return text


def decode_text(data: bytes, path: Path) -> str:
    """With or without a byte-order mark, in UTF-8 or UTF-16, with any line ends."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = _with_newlines(error.object[: error.start].decode(encoding, "replace")).count("\n") + 1
        raise InputError("invalid_file", f"{path}: line {line}: is not UTF-8 or UTF-16. Save it as UTF-8.") from error
    if not text or text.isspace():
        raise InputError("invalid_file", f"{path}: is empty.")
    return _with_newlines(text)


def is_deeper(document: object, levels: int) -> bool:
    """Whether its lists and mappings are nested more than this deep."""
    layer: list[Any] = [document]
    for _ in range(levels + 1):
        if not (nested := [value for value in layer if isinstance(value, dict | list)]):
            return False
        layer = [child for value in nested for child in (value.values() if isinstance(value, dict) else value)]
    return True


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
