"""Those who wait for a change of tasks, in order of arrival: as FIFOs in a folder, or within one process."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from wipgate.policy._tasks import ANYTHING, EVERYONE, Topics, passed_on, to_wake

from .doorbell import Doorbell, FifoDoorbell, ring

Ring = Callable[[Topics], object]


class TaskBell(Doorbell, Protocol):
    """It rings for every change, until it is aimed."""

    def aim(self, topics: Topics) -> None:
        """From now on, ring only for these. If they are new, it rings once for what may have passed meanwhile."""

    def crowd(self) -> int:
        """How many wait, as far as it can tell."""


class FolderBell(FifoDoorbell):
    """Its name has its place in the line and its topics, so a writer opens only the bells that it must ring."""

    def __init__(self, folder: Path, leases: Path) -> None:
        self._place, self._topics = f"{time.time_ns():016x}{os.urandom(4).hex()}", ANYTHING
        super().__init__(folder / self._place, leases)

    def aim(self, topics: Topics) -> None:
        if topics != self._topics:
            with suppress(OSError):
                self._path = self._path.rename(self._path.with_name("-".join([self._place, *topics])))
            left, self._topics = self._topics - topics, topics
            ring_folder(self._path.parent, passed_on(left))
            self.ring()

    def crowd(self) -> int:
        return len(_names(self._path.parent))

    def close(self) -> None:
        super().close()
        ring_folder(self._path.parent, passed_on(self._topics))


def ring_folder(folder: Path | str, topics: Topics) -> None:
    waiters = {name: name.split("-")[1:] for name in sorted(_names(folder))} if topics else {}
    # What was offered to one that has died goes to the next.
    while dead := [name for name in to_wake(waiters.items(), topics) if not ring(os.path.join(folder, name), topics)]:
        for name in dead:
            del waiters[name]


def _names(folder: Path | str) -> list[str]:
    # Nobody has ever waited. Finding that out by an exception would take 3 % of a write.
    if os.access(folder, os.F_OK):
        with suppress(OSError):
            return [name for name in os.listdir(folder) if not name.endswith(".new")]
    return []


class Line:
    """The waiters of one process, each known by the call that wakes it. Any thread may ring."""

    def __init__(self) -> None:
        self._waiters: dict[Ring, Topics] = {}

    def __len__(self) -> int:
        return len(self._waiters)

    def join(self, waiter: Ring) -> None:
        self._waiters[waiter] = ANYTHING

    def aim(self, waiter: Ring, topics: Topics) -> None:
        if topics != (had := self._waiters[waiter]):
            self._waiters[waiter] = topics
            self.ring(passed_on(had - topics))
            waiter(EVERYONE)

    def leave(self, waiter: Ring) -> None:
        self.ring(passed_on(self._waiters.pop(waiter, ANYTHING)))

    def ring(self, topics: Topics = EVERYONE) -> None:
        for waiter in to_wake(self._waiters.copy().items() if topics else (), topics):
            waiter(topics)
