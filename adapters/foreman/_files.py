"""The foreman's files: its state, the supervision file beside it, the tasks' contracts, and its lock."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from attrs import evolve

from wipgate.policy import Snapshot, TaskRecords
from wipgate.policy._capacity import is_in_flight
from wipgate.policy._names import repository_problem

from .._errors import InputError, StoreError
from .._files.json_ import parse_record
from .._files.paths import File
from .._files.text import MIB, Malformed, decode_text, read_bytes, read_text
from .._system.blocks import holding
from .._system.locks import FileLock, StayedLocked, holder_of
from ._state import Damaged, enrolled_tasks, task_records

STATE_BYTES_MAX = 512 * MIB
CONTRACT_BYTES_MAX = 16 * MIB


def read_snapshot(state_file: File) -> Snapshot:
    """Read the tasks in flight from a foreman's files.

    It takes no lock, so the foreman may start a task a moment later. To act on the answer, use `locked_snapshot`.

    Args:
        state_file: The foreman's state. `STATE_FILE.supervision.json` is read too, if it exists. A task's repository
            comes from its contract file, and is unknown if that is missing or was changed. A symbolic link stands for
            the file that it leads to.

    Raises:
        InputError: A file cannot be read or is too large, or its content is damaged (`foreman_state_damaged`).

    Example:
        >>> from wipgate.adapters.foreman import read_snapshot
        >>> snapshot = read_snapshot("state.json")  # doctest: +SKIP
    """
    path = _followed(state_file)
    state, tasks = read_state(path)
    return Snapshot.from_records(with_repositories(filter(is_in_flight, tasks), state, path))


def read_state(path: Path) -> tuple[dict[str, Any], list[TaskRecords]]:
    """The checked state, and its tasks with no repository yet."""
    path = _followed(path)
    state = _read_json(path)
    supervision = Path(f"{path}.supervision.json")
    with _naming(supervision):
        enrolled = enrolled_tasks(_read_json(supervision) if os.path.lexists(supervision) else None)
    with _naming(path):
        return state, list(task_records(state, enrolled, {}))


def with_repositories(tasks: Iterable[TaskRecords], state: dict[str, Any], path: Path) -> Iterator[TaskRecords]:
    """A task's repository is that of its contract, if the contract still has the digest that the state records."""
    read_contract, folder = cache(_read_contract), _followed(path).parent

    def repository(task: str) -> str | None:
        try:
            contract = state["recovery"]["tasks"][task]["authority"]["contract"]
            digest, name = read_contract(folder / contract["path"])
            return name if digest == contract["sha256"].lower() else None
        except (AttributeError, KeyError, TypeError):
            return None

    return (evolve(records, repository=repository(records.task)) for records in tasks)


@holding
def locked_snapshot(state_file: File, *, timeout: float = 60) -> Iterator[Snapshot]:
    """Hold the foreman's lock for a `with` block, and give it the tasks in flight.

    The foreman starts nothing during the block, so a script can decide and then write its own reservation.

    Args:
        state_file: The foreman's state, as for `read_snapshot`. The lock is `STATE_FILE.lock`. For a symbolic link,
            both its own and its target's are held, since the foreman may know the file by either name.
        timeout: The seconds to wait for the lock.

    Raises:
        StoreError: The lock stayed taken (`store_busy`).
        InputError: The lock cannot be opened, or `read_snapshot` refuses a file.
    """
    path, deadline = _followed(state_file), time.monotonic() + timeout
    targets, links = (os.path.realpath(f"{os.fspath(name)}.lock") for name in (path, state_file))
    with (
        _ForemansLock(targets, deadline, timeout),
        nullcontext() if links == targets else _ForemansLock(links, deadline, timeout),
    ):
        yield read_snapshot(path)


class _ForemansLock(FileLock):
    def __init__(self, path: str, deadline: float, timeout: float) -> None:
        super().__init__(path, deadline - time.monotonic())
        self._timeout = timeout

    def _begin(self) -> None:
        try:
            self.take()
        except StayedLocked as error:
            held = f" It is held by {holder}." if (holder := holder_of(self._path)) else ""
            words = f"{self._path} stayed locked for {self._timeout:g} seconds.{held}"
            raise StoreError("store_busy", words) from error
        except OSError as error:
            if error.errno is None:
                raise
            raise InputError("file_unreadable", f"{self._path}: cannot be locked: {error.strerror}.") from error


def _followed(state_file: File) -> Path:
    """The foreman keeps its other files beside the state itself, and not beside a link to it."""
    return Path(os.path.realpath(state_file) if os.path.islink(state_file) else state_file)


def _read_json(path: Path) -> dict[str, Any]:
    with _naming(path):
        return parse_record(read_text(path, STATE_BYTES_MAX))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (Damaged, Malformed) as error:
        raise InputError("foreman_state_damaged", f"{path}: {error}. Repair or restore the file.") from error


def _read_contract(path: Path) -> tuple[str | None, str | None]:
    """Its digest and its repository, as far as they are known."""
    try:
        if not path.is_file():
            return None, None
        data = read_bytes(path, CONTRACT_BYTES_MAX)
        name = parse_record(decode_text(data, path))["repository"]["github"]
    except (InputError, KeyError, Malformed, OSError, TypeError, ValueError):
        return None, None
    return hashlib.sha256(data).hexdigest(), None if repository_problem(name) else name
