"""What a fire leaves beside a file of lines, so that the status need not parse it all. It may be lost at any time."""

import json
import os
import stat
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from wipgate.policy._freshness import SUMMARY_SCHEMA

from .._files.text import MIB
from .._store.records import seal, unseal
from .._system.ownership import open_or_make


class Summary(NamedTuple):
    """`rows` stand for the file's first `size` bytes, which are whole `lines`. `version` is the file's at that time."""

    version: Sequence[int] = ()
    size: int = 0
    checksum: int = 0
    lines: int = 0
    damaged: Sequence[int] = ()
    damaged_count: int = 0
    rows: Sequence[Any] = ()


def version_of(found: os.stat_result) -> tuple[int, ...]:
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def read_summary(path: Path, descriptor: int) -> Summary:
    """That of the file which is open as `descriptor`, if it still begins with the same bytes. Else an empty one."""
    try:
        with open(os.open(_beside(path), os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), encoding="ascii") as file:
            summary = Summary(**unseal(file.read())[SUMMARY_SCHEMA])
    except (KeyError, OSError, RecursionError, TypeError, ValueError):
        return Summary()
    is_untouched = tuple(summary.version) == version_of(os.fstat(descriptor))
    return summary if is_untouched or checksum(descriptor, Summary(), summary.size) == summary.checksum else Summary()


def write_summary(path: Path, summary: Summary) -> None:
    """It is neither locked nor flushed: one that is torn fails its seal."""
    text = seal(json.dumps({SUMMARY_SCHEMA: summary._asdict()}, separators=(",", ":")))
    flags, mode = os.O_WRONLY | os.O_TRUNC | os.O_NONBLOCK | os.O_NOFOLLOW, stat.S_IMODE(path.stat().st_mode)
    with open(open_or_make(_beside(path), flags, mode), "w", encoding="ascii") as file:
        file.write(text)


def checksum(descriptor: int, known: Summary, size: int) -> int:
    """Of the first `size` bytes, going on from those that are `known`."""
    found = known.checksum
    for start in range(known.size, size, MIB):
        found = zlib.crc32(os.pread(descriptor, min(MIB, size - start), start), found)
    return found


def _beside(path: Path) -> Path:
    """Hidden, so that a script which takes `receipts.jsonl*` finds only lines."""
    return path.with_name(f".{path.name}.summary")
