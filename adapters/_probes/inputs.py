"""A task's files, checkout and controller, as they are now. Reading may be slow, so it is done under no lock."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterable

from wipgate.policy._readiness import Session, Worktree, checkout_to_read, files_to_read
from wipgate.policy._tasks import BoundFile, Checkout, Task

from .._errors import unreadable
from .._files.paths import File
from .._system.host import host_name
from .executors import own_pane, read_session


def bind_file(file: File) -> BoundFile:
    path = os.path.abspath(file)
    try:
        return BoundFile(path, _sha256(path), host=host_name())
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error


def read_digest(path: str) -> str | None:
    try:
        return _sha256(path)
    except (OSError, ValueError):
        return None


def _sha256(path: str) -> str:
    # Opening a pipe would block, and a device may never end.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        return hashlib.file_digest(file, "sha256").hexdigest()


CHECKOUTS_AT_ONCE = 16


class Probes:
    """What one call has read. Each file and checkout is read once; those of another host stay unknown."""

    def __init__(self, *, shared: bool, ask_controller: bool = True) -> None:
        self._shared = shared
        self._digests: dict[str, str | None] = {}
        self._worktrees: dict[str, Worktree | None] = {}
        self._session_due = ask_controller and own_pane() is not None
        self.session: Session | None = None

    def covers(self, task: Task) -> bool:
        return not (self._session_due or self._unread_files([task]) or self._unread_checkouts([task]))

    def read(self, tasks: list[Task]) -> None:
        if self._session_due:
            self.session, self._session_due = read_session(), False
        self._digests |= {path: read_digest(path) for path in self._unread_files(tasks)}
        if paths := self._unread_checkouts(tasks):
            from concurrent.futures import ThreadPoolExecutor

            from .worktree import read_worktree

            with ThreadPoolExecutor(CHECKOUTS_AT_ONCE) as threads:
                self._worktrees |= zip(paths, threads.map(read_worktree, paths), strict=True)

    def digests(self, task: Task) -> dict[str, str | None]:
        files = files_to_read(task)
        here = {file.path: self._digests.get(file.path) for file in files}
        return here | {file.path: None for file in files if not self.is_here(file)}

    def worktree(self, task: Task) -> Worktree | None:
        checkout = checkout_to_read(task)
        return self._worktrees.get(checkout.path) if checkout and self.is_here(checkout) else None

    def sees_all(self, task: Task) -> bool:
        places = (*files_to_read(task), checkout_to_read(task))
        return all(self.is_here(place) for place in places if place)

    def is_here(self, place: BoundFile | Checkout) -> bool:
        # A folder serves one machine, whatever that is called today.
        return not self._shared or place.host == host_name()

    def _unread_files(self, tasks: Iterable[Task]) -> set[str]:
        return {
            file.path for task in tasks for file in files_to_read(task) if self.is_here(file)
        } - self._digests.keys()

    def _unread_checkouts(self, tasks: Iterable[Task]) -> list[str]:
        paths = {each.path for each in map(checkout_to_read, tasks) if each and self.is_here(each)}
        return list(paths - self._worktrees.keys())
