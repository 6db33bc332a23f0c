"""The runner's only state: the receipts and, beside them, the log of fires and each job's attempt under way."""

import hashlib
import json
import math
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any

from wipgate.policy._config import Freshness
from wipgate.policy._freshness import Job, condensed_events, condensed_receipts, is_event, is_receipt

from .._errors import WipgateError
from .._files.text import MIB
from .._messages.text import with_more
from .._system.blocks import Block
from .._system.flush import flush, flush_folder
from .._system.locks import FileLock, locked
from .._system.ownership import make_file, make_folder
from ._summary import Summary, checksum, read_summary, version_of, write_summary

LINE_BYTES_MAX = 16 * MIB
LOCK_WAIT_SECONDS_MAX = 60
# Even after the deadline, a row waits this long for the appends of others.
LOCK_WAIT_SECONDS_MIN = 0.4
LINES_NAMED = 10


class Journal:
    def __init__(self, options: Freshness) -> None:
        # However the file is named, one job has one lock.
        self._path = os.path.realpath(str(options.receipts_path))
        self.receipts = Lines(Path(self._path), is_receipt)
        self.log = Lines(Path(f"{self._path}.fires"), is_event)

    def turn(self, job: Job) -> "_Turn":
        """Whether this is the job's only fire. The kernel frees the lock, so a killed one blocks nothing."""
        self.receipts.prepare()
        self.log.prepare()
        return _Turn(self._of_job(job, "lock"))

    def attempt(self, job: Job) -> "Lines":
        """Holds the receipt that the attempt under way is to get if its fire is killed."""
        return Lines(Path(self._of_job(job, "attempt")), is_receipt)

    def summarize(self, deadline: float) -> None:
        self.receipts.summarize(condensed_receipts, deadline)
        self.log.summarize(condensed_events, deadline)

    def _of_job(self, job: Job, suffix: str) -> str:
        name = hashlib.sha256(f"{job.definition_id}\n{job.target}".encode()).hexdigest()[:16]
        return f"{self._path}.{name}.{suffix}"


class _Turn(Block[bool]):
    def __init__(self, path: str) -> None:
        self._lock = FileLock(path, 0)

    def _begin(self) -> bool:
        try:
            return self._lock.try_take()
        except OSError as error:
            if error.errno is None:
                raise
            raise WipgateError("receipts_unavailable", f"{error.filename}: {error.strerror}.") from error

    def _release(self) -> None:
        self._lock.release()


class Lines:
    """A file of JSON lines that several processes share.

    `is_row` tells a row from damage. `damaged` has the numbers of the first lines that the last reading skipped.
    """

    def __init__(self, path: Path, is_row: Callable[[Any], bool]) -> None:
        self.path, self._is_row = path, is_row
        self.damaged: list[int] = []
        self.damaged_count = self._lines = 0

    def prepare(self) -> None:
        """Fail now, before work is done that could not be recorded."""
        with self._faults("written"):
            is_new = not self.path.exists()
            make_folder(self.path.parent, parents=True)
            make_file(self.path, 0o666)
            with self.path.open("a+b") as file:
                self._require_utf8(os.pread(file.fileno(), 4, 0))
            if is_new:
                flush_folder(self.path.parent)

    def append(self, row: object, deadline: float = math.inf) -> None:
        line = _line(row)
        wait = min(max(deadline - time.monotonic(), LOCK_WAIT_SECONDS_MIN), LOCK_WAIT_SECONDS_MAX)
        with self._faults("written"), locked(self.path, wait), self.path.open("a+b") as file:
            self._require_utf8(os.pread(file.fileno(), 4, 0))
            # A line that a crash tore is closed first, or it would take this one with it.
            torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            file.write(b"\n" + line if torn else line)
            file.flush()
            flush(file.fileno())

    def replace(self, row: object) -> None:
        """For a file that has one writer. It is not flushed: it has only to outlive that process."""
        with self._faults("written"):
            self.path.write_bytes(_line(row))

    def remove(self) -> None:
        with self._faults("removed"):
            self.path.unlink(missing_ok=True)

    def read(self, deadline: float = math.inf, *, condensed: bool = False) -> Iterator[Any]:
        """Every row, oldest first. A file that is not there has none. If `condensed`, a summary stands in for some."""
        self.damaged, self.damaged_count = [], 0
        with self._faults("read"):
            try:
                file = self.path.open("rb")
            except FileNotFoundError:
                return
            with file:
                known = read_summary(self.path, file.fileno()) if condensed else Summary()
                yield from self._rows(file, known, deadline)
        if self.damaged:
            lines = with_more(list(map(str, self.damaged)), self.damaged_count - LINES_NAMED)
            warnings.warn(f"{self.path}: skipped what is torn or foreign, at line {lines}.", stacklevel=2)

    def summarize(self, condense: Callable[[Iterable[Any]], list[Any]], deadline: float) -> None:
        """If that fails, or another process writes meanwhile, the last summary stays."""
        with suppress(OSError, RecursionError, WipgateError), self.path.open("rb") as file:
            descriptor = file.fileno()
            version, known = version_of(os.fstat(descriptor)), read_summary(self.path, descriptor)
            rows = condense(self._rows(file, known, deadline))
            size = file.tell()
            found = checksum(descriptor, known, size)
            if size and os.pread(descriptor, 1, size - 1) == b"\n" and version_of(os.fstat(descriptor)) == version:
                summary = Summary(version, size, found, self._lines, self.damaged, self.damaged_count, rows)
                write_summary(self.path, summary)

    def _rows(self, file: BufferedReader, known: Summary, deadline: float) -> Iterator[Any]:
        decode, is_row = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode, self._is_row
        self._require_utf8(file.peek(4))
        self.damaged, self.damaged_count, number = list(known.damaged), known.damaged_count, known.lines
        yield from known.rows
        if known.size:
            file.seek(known.size)
        for batch in _batches(file):
            if number > known.lines and time.monotonic() >= deadline:
                raise WipgateError("deadline", f"Reading {self.path} took the whole budget. Archive its old lines.")
            for line in batch:
                number += 1
                try:
                    row = decode(line)
                except (RecursionError, ValueError):
                    row = None
                if is_row(row):
                    yield row
                elif line.strip():
                    self._skip(number)
        # What follows the last line end was counted too.
        self._lines = number - 1

    def _require_utf8(self, start: bytes) -> None:
        """Rows in another encoding would all seem damaged, and ours after them would spoil the file for any editor."""
        # Zeros with no byte-order mark look like UTF-32, but are what a crash leaves.
        if (encoding := json.detect_encoding(start)) not in ("utf-8", "utf-8-sig", "utf-32-le", "utf-32-be"):
            raise WipgateError("receipts_unavailable", f"{self.path}: is in {encoding.upper()}. Save it as UTF-8.")

    def _skip(self, number: int) -> None:
        self.damaged_count += 1
        if self.damaged_count <= LINES_NAMED:
            self.damaged.append(number)

    @contextmanager
    def _faults(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or "another process kept it locked"
            raise WipgateError("receipts_unavailable", f"{self.path}: cannot be {verb}: {cause}.") from error


def _line(row: object) -> bytes:
    return json.dumps(row, separators=(",", ":")).encode() + b"\n"


def _finite(text: str) -> float:
    """Rows are shown again as JSON, which has no NaN and no infinity."""
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _batches(file: BufferedReader) -> Iterator[list[str]]:
    """Of a line that is too long, only a stump is kept, which is no row."""
    rest = b""
    while chunk := file.read(MIB):
        if b"\r" in chunk:
            if chunk.endswith(b"\r") and file.peek(1).startswith(b"\n"):
                chunk += file.read(1)
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        whole, newline, rest = (rest + chunk).rpartition(b"\n")
        if newline:
            yield _split(whole)
        if len(rest) > LINE_BYTES_MAX:
            rest = b"\0"
    yield _split(rest)


def _split(data: bytes) -> list[str]:
    """Files that were joined have byte-order marks in the middle too."""
    return data.decode("utf-8-sig", errors="replace").replace("\n\ufeff", "\n").split("\n")
